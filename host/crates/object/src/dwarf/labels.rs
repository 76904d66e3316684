//! Gives each label's DIE its address.
//!
//! A label has no marker: its name, its line and the calls that it was inlined through find it.
//! Where two labels agree in all of those, LLVM's addresses stay.

use super::tree::{Attribute, DieId};
use super::{Function, Owners, Writer};
use crate::Error;
use crate::data::Data;
use crate::encode::LabelKey;
use gimli::constants::*;
use gimli::{Reader as _, SectionId};
use rustc_hash::FxHashMap;

impl Writer<'_> {
    pub(super) fn write_labels(
        &mut self,
        functions: &[Function],
        owners: &Owners,
    ) -> Result<(), Error> {
        if functions.iter().all(|function| function.encoded.labels.is_empty()) {
            return Ok(());
        }
        let read = |section| self.files.read(self.tree.part, section);
        let strings = (read(SectionId::DebugStrOffsets)?, read(SectionId::DebugStr)?);
        let mut dies = FxHashMap::<_, Vec<DieId>>::default();
        for (die, &owner) in owners.iter().enumerate() {
            if let (DW_TAG_label, Some(owner)) = (self.tree.dies[die].tag, owner) {
                let Some(key) = self.label_key(die, &strings) else { continue };
                dies.entry((owner, key)).or_default().push(die);
            }
        }
        for (owner, function) in functions.iter().enumerate() {
            for (key, point) in &function.encoded.labels {
                let Some(&[die]) = dies.get(&(owner, key.clone())).map(Vec::as_slice) else {
                    continue;
                };
                let code = function.placement.label(*point).ok_or_else(|| function.mismatch())?;
                self.set_address(die, DW_AT_low_pc, code);
            }
        }
        Ok(())
    }

    fn label_key(&self, die: DieId, strings: &(Data, Data)) -> Option<LabelKey> {
        let tree = &self.tree;
        let number = |die, name| tree.inherited(die, name).map_or(0, |it| it.number);
        let scopes = std::iter::successors(Some(die), |&it| tree.dies[it].parent);
        let calls = scopes.filter(|&it| tree.dies[it].tag == DW_TAG_inlined_subroutine);
        let calls = calls.map(|it| (number(it, DW_AT_call_line), number(it, DW_AT_call_column)));
        let name = self.string(tree.inherited(die, DW_AT_name)?, strings)?;
        Some(LabelKey { name, line: number(die, DW_AT_decl_line), inlined_at: calls.collect() })
    }

    fn string(&self, attribute: &Attribute, strings: &(Data, Data)) -> Option<Vec<u8>> {
        let (info, (offsets, strings)) = (&self.tree.data, strings);
        let mut text = match attribute.form {
            DW_FORM_string => info.reader(attribute.bytes.start),
            DW_FORM_strp => strings.reader(info.section_offset(attribute.bytes.start).ok()?),
            _ => {
                // LLVM's units share one table, which has a header only in DWARF 5.
                let (word, has_header) =
                    (usize::from(self.encoding.format.word_size()), self.encoding.version >= 5);
                let entry =
                    (attribute.number as usize).checked_add(if has_header { 2 } else { 0 })?;
                let field = entry.checked_mul(word)?;
                strings.reader(offsets.section_offset(field).ok()?)
            }
        }
        .ok()?;
        Some(text.read_null_terminated_slice().ok()?.to_vec())
    }
}
