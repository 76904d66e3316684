//! What matters inside written expressions: markers, and references to DIEs that move.

use super::layout::Moves;
use super::tree::{DieId, Tree};
use crate::append::Append;
use crate::data::{Data, Reader};
use crate::encode::BaseType;
use crate::{Error, Unsupported};
use gimli::constants::*;
use gimli::{Encoding, LittleEndian, Operation};
use std::ops::Range;

/// The operand of an operator that names a type.
pub(super) struct TypeOperand {
    /// Its ULEB128, which is padded.
    field: Range<usize>,
    /// The base type that it means.
    die: DieId,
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

/// Writes an operand that names `base` for an expression of `die`, whose unit gets that type.
///
/// Until the layout is known, the operand counts the unit's own types from 1. No DIE has so low an
/// offset. The types come first in the unit, so that two bytes are enough.
pub(super) fn name_type(tree: &mut Tree, die: DieId, base: BaseType, out: &mut Data) {
    let (unit, root) = (tree.dies[die].unit, tree.unit(die).root);
    if tree.units[unit].own_types[base as usize].is_none() {
        let (encoding, bytes) = base.encoding();
        let name = format!("{encoding}_{}\0", bytes * 8);
        let attributes = [
            tree.value(DW_AT_name, DW_FORM_string, |it| it.raw(name.as_bytes())),
            tree.value(DW_AT_encoding, DW_FORM_data1, |it| it.raw(&[encoding.0])),
            tree.value(DW_AT_byte_size, DW_FORM_data1, |it| it.raw(&[bytes])),
        ];
        tree.units[unit].own_types[base as usize] =
            Some(tree.add(root, DW_TAG_base_type, attributes));
        tree.dies[root].children.rotate_right(1);
    }
    out.raw(&[0x80 | (base as u8 + 1), 0]);
}

/// Adds the types that the expression of `die` at `range` names to `found`.
pub(super) fn find_types(
    data: &Data,
    range: Range<usize>,
    tree: &Tree,
    die: DieId,
    found: &mut Vec<TypeOperand>,
) -> Result<(), Error> {
    let (unit, mut rest) = (tree.unit(die), Reader::new(&data.bytes[range.clone()], LittleEndian));
    while let Some(&code) = rest.first() {
        let operand = range.end - rest.len() + 1;
        let refused = || Unsupported::Construct(DwOp(code).to_string());
        let operation = Operation::parse(&mut rest, unit.encoding).map_err(|_| refused())?;
        let mut field = operand..range.end - rest.len();
        let offset = match operation {
            Operation::Convert { base_type } | Operation::Reinterpret { base_type } => base_type.0,
            Operation::RegisterOffset { base_type, .. } if DwOp(code) == DW_OP_regval_type => {
                // The type follows the register's last byte.
                field.start +=
                    data.bytes[operand..].iter().take_while(|&&byte| byte >= 0x80).count() + 1;
                base_type.0
            }
            _ if NAME_A_DIE.contains(&DwOp(code)) => return Err(refused().into()),
            _ => continue,
        };
        let die = match offset.checked_sub(1).map(|index| unit.own_types.get(index)) {
            None => continue,
            Some(Some(&Some(own))) => own,
            Some(_) => tree.die_at(unit.header.start.saturating_add(offset))?,
        };
        found.push(TypeOperand { field, die });
    }
    Ok(())
}

/// The other operators with an offset in a unit. LLVM writes none of them.
const NAME_A_DIE: [DwOp; 9] = [
    DW_OP_call2,
    DW_OP_call4,
    DW_OP_const_type,
    DW_OP_deref_type,
    DW_OP_xderef_type,
    DW_OP_GNU_const_type,
    DW_OP_GNU_regval_type,
    DW_OP_GNU_deref_type,
    DW_OP_GNU_parameter_ref,
];

/// Points each of `types` at its DIE's new place, within the bytes that it has.
pub(super) fn update_types(
    data: &mut Data,
    types: &[TypeOperand],
    moves: &Moves,
) -> Result<(), Error> {
    for TypeOperand { field, die } in types {
        let mut rest = moves.in_unit(*die)?;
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
