//! Finds the x87's numbers in a variable's type. One fills ten of its sixteen bytes, and gdb shows
//! nothing of it if the other six are missing.

use super::tree::{DieId, Tree};
use gimli::constants::*;

const SIZE: u64 = 16;
/// Only guards against a cycle of types.
const DEEPEST: usize = 100;

/// Whether a `long double` starts `offset` bytes into `variable`.
pub(super) fn is_long_double(tree: &Tree, variable: DieId, mut offset: u64) -> bool {
    let number = |die, name| tree.attribute(die, name).map(|it| it.number);
    let mut holder = variable;
    for _ in 0..DEEPEST {
        let Some(die) = tree.inherited(holder, DW_AT_type).and_then(|it| tree.referent(it)) else {
            break;
        };
        // An array repeats its element.
        offset %= number(die, DW_AT_byte_size).filter(|&size| size > 0).unwrap_or(u64::MAX);
        holder = match tree.dies[die].tag {
            DW_TAG_base_type => {
                let encoding = number(die, DW_AT_encoding).map(|it| DwAte(it as u8));
                let size = match encoding {
                    Some(DW_ATE_float) => SIZE,
                    Some(DW_ATE_complex_float) => 2 * SIZE,
                    _ => break,
                };
                return number(die, DW_AT_byte_size) == Some(size) && offset.is_multiple_of(SIZE);
            }
            DW_TAG_structure_type | DW_TAG_class_type => {
                let start =
                    |&member: &DieId| Some((number(member, DW_AT_data_member_location)?, member));
                let members = tree.dies[die].children.iter().filter_map(start);
                let Some((start, member)) = members.filter(|it| it.0 <= offset).max() else {
                    break;
                };
                offset -= start;
                member
            }
            DW_TAG_typedef | DW_TAG_const_type | DW_TAG_volatile_type | DW_TAG_atomic_type
            | DW_TAG_array_type => die,
            _ => break,
        };
    }
    false
}
