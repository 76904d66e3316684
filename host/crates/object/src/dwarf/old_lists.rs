//! Finds the extent and the expressions of LLVM's own location lists.

use super::files::Part;
use super::tree::{Attribute, DieId, Tree};
use crate::data::{Data, Reader};
use crate::{Error, Unsupported};
use gimli::Reader as _;
use gimli::constants::*;
use std::ops::Range;

/// One of LLVM's lists, as ranges of its section.
pub(super) struct OldList {
    pub bytes: Range<usize>,
    pub expressions: Vec<Range<usize>>,
}

/// An entry of a list, up to its expression.
enum Step {
    End,
    Base,
    Expression(usize),
}

impl OldList {
    /// The list in `section` that `attribute` of `die` names, if it names one.
    pub fn read(
        section: &Data,
        tree: &Tree,
        die: DieId,
        attribute: &Attribute,
    ) -> Result<Option<Self>, Error> {
        let encoding = tree.unit(die).encoding;
        let start = match (attribute.form, attribute.name) {
            (DW_FORM_sec_offset, DW_AT_location | DW_AT_frame_base) => {
                tree.data.section_offset(attribute.bytes.start)?
            }
            (DW_FORM_loclistx, _) => {
                // LLVM's units share one table, whose offsets follow its header.
                let base = usize::from(encoding.format.initial_length_size()) + 8;
                let entry =
                    (attribute.number as usize).saturating_mul(encoding.format.word_size().into());
                base.saturating_add(section.section_offset(base.saturating_add(entry))?)
            }
            _ => return Ok(None),
        };
        let mut rest = section.reader(start)?;
        let mut expressions = Vec::new();
        loop {
            let step = match (encoding.version, tree.part) {
                (5.., _) => step(&mut rest)?,
                (_, Part::Main) => pair_step(section, &mut rest)?,
                (_, Part::Split) => gnu_step(&mut rest)?,
            };
            let at = section.position(&rest);
            match step {
                Step::End => return Ok(Some(Self { bytes: start..at, expressions })),
                Step::Base => {}
                Step::Expression(length) => {
                    rest.skip(length)?;
                    expressions.push(at..at + length);
                }
            }
        }
    }
}

fn step(rest: &mut Reader) -> Result<Step, Error> {
    let kind = DwLle(rest.read_u8()?);
    let (addresses, numbers) = match kind {
        DW_LLE_end_of_list => return Ok(Step::End),
        DW_LLE_base_addressx => (0, 1),
        DW_LLE_base_address => (1, 0),
        DW_LLE_startx_endx | DW_LLE_startx_length | DW_LLE_offset_pair => (0, 2),
        DW_LLE_default_location => (0, 0),
        DW_LLE_start_end => (2, 0),
        DW_LLE_start_length => (1, 1),
        _ => return Err(Unsupported::Construct(kind.to_string()).into()),
    };
    rest.skip(addresses * 8)?;
    (0..numbers).try_for_each(|_| rest.skip_leb128())?;
    Ok(match kind {
        DW_LLE_base_addressx | DW_LLE_base_address => Step::Base,
        _ => Step::Expression(rest.read_uleb128_u32()? as usize),
    })
}

/// An entry of DWARF 4.
fn pair_step(section: &Data, rest: &mut Reader) -> Result<Step, Error> {
    let is_relocated = section.target(section.position(rest)).is_some();
    Ok(match (rest.read_u64()?, rest.read_u64()?) {
        (0, 0) if !is_relocated => Step::End,
        (u64::MAX, _) => Step::Base,
        _ => Step::Expression(rest.read_u16()?.into()),
    })
}

/// An entry of the GNU extension that splits DWARF 4.
fn gnu_step(rest: &mut Reader) -> Result<Step, Error> {
    match DwLle(rest.read_u8()?) {
        DW_LLE_end_of_list => Ok(Step::End),
        DW_LLE_startx_length => {
            rest.skip_leb128()?;
            rest.skip(4)?;
            Ok(Step::Expression(rest.read_u16()?.into()))
        }
        kind => Err(Unsupported::Construct(kind.to_string()).into()),
    }
}
