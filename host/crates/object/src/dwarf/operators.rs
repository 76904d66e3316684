//! What matters inside LLVM's own expressions: markers, and references to DIEs that move.

use super::layout::Moves;
use super::tree::{Tree, Unit};
use crate::data::{Data, Reader};
use crate::{Error, Unsupported};
use gimli::constants::*;
use gimli::{Encoding, LittleEndian, Operation};
use std::ops::Range;

/// The operand of a `DW_OP_convert`.
pub(super) struct BaseType {
    /// Its ULEB128, which LLVM pads.
    field: Range<usize>,
    /// The offset in the old `.debug_info` that it means.
    die: usize,
}

/// The constants that an expression pushes.
pub(super) fn constants(expression: &[u8], encoding: Encoding) -> impl Iterator<Item = u64> {
    let mut rest = Reader::new(expression, LittleEndian);
    let operations = std::iter::from_fn(move || Operation::parse(&mut rest, encoding).ok());
    operations.filter_map(|operation| match operation {
        Operation::UnsignedConstant { value } => Some(value),
        Operation::SignedConstant { value } => Some(value as u64),
        _ => None,
    })
}

/// Adds the base types that the expression at `range` names to `found`.
pub(super) fn find_base_types(
    data: &Data,
    range: Range<usize>,
    unit: &Unit,
    found: &mut Vec<BaseType>,
) -> Result<(), Error> {
    let mut rest = Reader::new(&data.bytes[range.clone()], LittleEndian);
    while let Some(&code) = rest.first() {
        let operand = range.end - rest.len() + 1;
        let refused = || Unsupported::Construct(DwOp(code).to_string());
        match Operation::parse(&mut rest, unit.encoding).map_err(|_| refused())? {
            Operation::Convert { base_type } if base_type.0 != 0 => {
                let field = operand..range.end - rest.len();
                found.push(BaseType { field, die: unit.header.start.saturating_add(base_type.0) });
            }
            _ if NAME_A_DIE.contains(&DwOp(code)) => return Err(refused().into()),
            _ => {}
        }
    }
    Ok(())
}

/// The other operators with an offset in a unit. LLVM writes none of them.
const NAME_A_DIE: [DwOp; 12] = [
    DW_OP_call2,
    DW_OP_call4,
    DW_OP_const_type,
    DW_OP_regval_type,
    DW_OP_deref_type,
    DW_OP_xderef_type,
    DW_OP_reinterpret,
    DW_OP_GNU_const_type,
    DW_OP_GNU_regval_type,
    DW_OP_GNU_deref_type,
    DW_OP_GNU_reinterpret,
    DW_OP_GNU_parameter_ref,
];

/// Points each of `base_types` at its DIE's new place, within the bytes that it has.
pub(super) fn update_base_types(
    data: &mut Data,
    base_types: &[BaseType],
    tree: &Tree,
    moves: &Moves,
) -> Result<(), Error> {
    for BaseType { field, die } in base_types {
        let mut rest = moves.in_unit(tree, tree.die_at(*die)?)?;
        for at in field.clone() {
            data.bytes[at] = rest as u8 & 0x7f | u8::from(at + 1 < field.end) << 7;
            rest >>= 7;
        }
        if rest != 0 {
            return Err(Unsupported::Construct("an unpadded DW_OP_convert".into()).into());
        }
    }
    Ok(())
}
