//! Updates what points into `.debug_info`: relocations, name indexes and address tables.

use super::layout::Moves;
use super::tree::Tree;
use crate::data::{Data, Reader};
use crate::elf::{Elf, Symbols};
use crate::{Error, Unsupported};
use gimli::Reader as _;
use gimli::constants::*;
use rustc_hash::FxHashMap;

pub(super) struct Update<'a> {
    pub tree: &'a Tree,
    pub moves: &'a Moves,
    /// The index of the `.debug_info` section.
    pub info: u32,
}

/// What one abbreviation of `.debug_names` says an entry holds.
type Fields = Vec<(DwIdx, DwForm)>;

impl Update<'_> {
    /// Updates the relocations of `data` against `.debug_info`.
    pub fn relocations(&self, data: &mut Data, symbols: &Symbols) -> Result<(), Error> {
        for relocation in &mut data.relocations {
            if let Some(old) =
                symbols.address(relocation.target).filter(|it| it.section == self.info)
            {
                let new = self.moves.offset(self.tree, old.offset as usize)?;
                relocation.target.addend += new as i64 - old.offset as i64;
            }
        }
        Ok(())
    }

    pub fn indexes(&self, elf: &mut Elf) -> Result<(), Error> {
        for kind in ["aranges", "names", "pubnames", "pubtypes", "gnu_pubnames", "gnu_pubtypes"] {
            let name = format!(".debug_{kind}");
            let Some(section) = elf.find(&name) else { continue };
            let mut data = elf.read(&name)?;
            match kind {
                "aranges" => {}
                "names" => self.names(&mut data)?,
                _ => self.public_names(&mut data, kind.starts_with("gnu"))?,
            }
            self.relocations(&mut data, &elf.symbols)?;
            elf.replace(section, data);
        }
        Ok(())
    }

    /// Updates the field at `at`, which is an offset in the unit that was at `unit`.
    fn die_offset(&self, data: &mut Data, at: usize, unit: usize) -> Result<(), Error> {
        let die = self.tree.die_at(unit.saturating_add(data.section_offset(at)?))?;
        data.set_u32(at, self.moves.in_unit(self.tree, die)?)
    }

    fn public_names(&self, data: &mut Data, has_flags: bool) -> Result<(), Error> {
        let mut set = 0;
        while set < data.len() {
            let unit = data.section_offset(set + 6)?;
            let mut at = set + 14;
            while data.section_offset(at)? != 0 {
                self.die_offset(data, at, unit)?;
                let mut rest = data.reader(at + 4 + usize::from(has_flags))?;
                rest.read_null_terminated_slice()?;
                at = data.position(&rest);
            }
            data.set_u32(set + 10, self.moves.unit(self.tree, unit)?.len())?;
            set = at + 4;
        }
        Ok(())
    }

    fn names(&self, data: &mut Data) -> Result<(), Error> {
        if data.section_offset(0)?.saturating_add(4) != data.len() {
            return Err(Unsupported::Construct("several name indexes".into()).into());
        }
        let mut rest = data.reader(8)?;
        let mut header = [0; 7];
        for field in &mut header {
            *field = rest.read_u32()? as usize;
        }
        let [units, local_types, foreign_types, buckets, names, abbreviations, augmentation] =
            header;
        rest.skip(augmentation)?;
        let unit_list = data.position(&rest);
        let hashes = if buckets > 0 { names } else { 0 };
        rest.skip(4 * (units + local_types + 2 * foreign_types + buckets + hashes + 2 * names))?;
        let abbreviations = name_abbreviations(rest.split(abbreviations)?)?;

        let mut fields = Vec::new();
        while !rest.is_empty() {
            // Each name's entries end with code 0, and the pool is padded with it.
            let Some(abbreviation) = abbreviations.get(&rest.read_uleb128()?) else { continue };
            let (mut unit, mut die, mut is_in_type_unit) = (0, None, false);
            for &(index, form) in abbreviation {
                let (at, value) = (data.position(&rest), name_field(&mut rest, form)?);
                match index {
                    DW_IDX_compile_unit => unit = value,
                    DW_IDX_type_unit => is_in_type_unit = true,
                    DW_IDX_die_offset if form == DW_FORM_ref4 => die = Some(at),
                    DW_IDX_die_offset => {
                        return Err(Unsupported::Construct(form.to_string()).into());
                    }
                    _ => {}
                }
            }
            fields.extend(die.filter(|_| !is_in_type_unit).map(|at| (at, unit)));
        }
        fields.into_iter().try_for_each(|(at, unit)| {
            let unit = data.section_offset(unit_list + 4 * unit)?;
            self.die_offset(data, at, unit)
        })
    }
}

fn name_abbreviations(mut rest: Reader) -> Result<FxHashMap<u64, Fields>, Error> {
    let mut table = FxHashMap::<_, Fields>::default();
    while let code @ 1.. = rest.read_uleb128()? {
        rest.skip_leb128()?;
        let fields = table.entry(code).or_default();
        while let (index @ 1.., form) = (rest.read_uleb128_u16()?, rest.read_uleb128_u16()?) {
            fields.push((DwIdx(index), DwForm(form)));
        }
    }
    Ok(table)
}

fn name_field(rest: &mut Reader, form: DwForm) -> Result<usize, Error> {
    Ok(match form {
        DW_FORM_flag_present => 0,
        DW_FORM_data1 => rest.read_u8()?.into(),
        DW_FORM_data2 => rest.read_u16()?.into(),
        DW_FORM_data4 | DW_FORM_ref4 => rest.read_u32()? as usize,
        _ => return Err(Unsupported::Construct(form.to_string()).into()),
    })
}
