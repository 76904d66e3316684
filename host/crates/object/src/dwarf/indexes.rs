//! Updates what points into `.debug_info`: relocations, name indexes and address tables.

use super::layout::Moves;
use crate::data::{Data, Reader};
use crate::elf::Elf;
use crate::{Error, Unsupported};
use gimli::Reader as _;
use gimli::constants::*;
use rustc_hash::FxHashMap;

pub(super) struct Update<'a> {
    pub main: &'a Moves<'a>,
    /// The split units. An index names one by its skeleton, and then gives offsets in it.
    pub split: Option<&'a Moves<'a>>,
}

const INDEXES: [&str; 6] = [
    ".debug_aranges",
    ".debug_names",
    ".debug_pubnames",
    ".debug_pubtypes",
    ".debug_gnu_pubnames",
    ".debug_gnu_pubtypes",
];

/// What one abbreviation of `.debug_names` says an entry holds.
type Fields = Vec<(DwIdx, DwForm)>;

impl Update<'_> {
    pub fn indexes(&self, elf: &mut Elf) -> Result<(), Error> {
        for name in INDEXES {
            if elf.find(name).is_none() {
                continue;
            }
            let mut data = elf.read(name)?;
            match name {
                ".debug_aranges" => {}
                ".debug_names" => self.names(&mut data)?,
                _ => self.public_names(&mut data, name.contains("gnu"))?,
            }
            self.main.update_relocations(&mut data, elf)?;
            elf.replace(name, data)?;
        }
        Ok(())
    }

    /// Updates the field at `at`, which is an offset in the main unit with the index `unit`.
    fn die_offset(&self, data: &mut Data, at: usize, unit: usize) -> Result<(), Error> {
        let unit = &self.main.tree.units[unit];
        let split = self.split.and_then(|moves| Some((moves, moves.tree.partner(unit)?)));
        let (moves, unit) = split.unwrap_or((self.main, unit));
        let die = moves.tree.die_at(unit.header.start.saturating_add(data.section_offset(at)?))?;
        data.set_u32(at, moves.in_unit(die)?)
    }

    fn public_names(&self, data: &mut Data, has_flags: bool) -> Result<(), Error> {
        let mut set = 0;
        while set < data.len() {
            let mut header = data.reader(set)?;
            let word = usize::from(header.read_initial_length()?.1.word_size());
            // The version is followed by the unit's offset and its size.
            let fields = data.position(&header) + 2;
            let unit = self.main.tree.unit_at(data.section_offset(fields)?)?;
            data.set_u32(fields + word, self.main.units[unit].len())?;
            let mut at = fields + 2 * word;
            while data.section_offset(at)? != 0 {
                self.die_offset(data, at, unit)?;
                let mut rest = data.reader(at + word + usize::from(has_flags))?;
                rest.read_null_terminated_slice()?;
                at = data.position(&rest);
            }
            set = at + word;
        }
        Ok(())
    }

    fn names(&self, data: &mut Data) -> Result<(), Error> {
        let mut rest = data.reader(0)?;
        let (length, format) = rest.read_initial_length()?;
        if length != rest.len() {
            return Err(Unsupported::Construct("several name indexes".into()).into());
        }
        let word = usize::from(format.word_size());
        // The version, and padding.
        rest.skip(4)?;
        let mut header = [0; 7];
        for field in &mut header {
            *field = rest.read_u32()? as usize;
        }
        let [units, local_types, foreign_types, buckets, names, abbreviations, augmentation] =
            header;
        rest.skip(augmentation)?;
        let unit_list = data.position(&rest);
        let hashes = if buckets > 0 { names } else { 0 };
        rest.skip(
            word * (units + local_types + 2 * names) + 8 * foreign_types + 4 * (buckets + hashes),
        )?;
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
            let unit = self.main.tree.unit_at(data.section_offset(unit_list + word * unit)?)?;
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
