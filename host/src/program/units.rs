//! The compilation units of a file, and the attributes and lines that they hold.

use super::elf::{Elf, Reader};
use super::{Fallible, Row};
use gimli::{AttributeValue, DwAt, Dwarf, UnitOffset, UnitRef};
use mirpipe_report::Extent;
use std::path::{Path, PathBuf};

pub type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// Longer than any real chain of abstract origins and declarations, so that a cycle ends.
const MAX_ORIGINS: usize = 8;

pub struct Unit<'a> {
    pub dwarf: &'a Dwarf<Reader<'a>>,
    pub unit: gimli::Unit<Reader<'a>>,
    /// By the number that DWARF gives each.
    pub files: Vec<String>,
}

/// A DIE, with the unit that gives its attributes their meaning.
#[derive(Clone)]
pub struct Die<'u, 'a> {
    /// The units that it may refer to, in order.
    pub all: &'u [Unit<'a>],
    pub unit: &'u Unit<'a>,
    pub entry: Entry<'a>,
}

impl<'a> Unit<'a> {
    pub fn all(dwarf: &'a Dwarf<Reader<'a>>) -> Fallible<Vec<Self>> {
        let (mut headers, mut units) = (dwarf.units(), Vec::new());
        while let Some(header) = headers.next()? {
            let mut unit = Self { dwarf, unit: dwarf.unit(header)?, files: Vec::new() };
            unit.files = unit.read_files()?;
            units.push(unit);
        }
        Ok(units)
    }

    pub fn get(&self) -> UnitRef<'_, Reader<'a>> {
        self.unit.unit_ref(self.dwarf)
    }

    pub fn text(&self, value: AttributeValue<Reader<'a>>) -> Fallible<String> {
        Ok(self.get().attr_string(value)?.to_string_lossy().into_owned())
    }

    /// `path`, from the folder of the compile.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        Path::new(&*self.unit.comp_dir.map(|it| it.to_string_lossy()).unwrap_or_default())
            .join(path)
    }

    fn read_files(&self) -> Fallible<Vec<String>> {
        let Some(program) = &self.unit.line_program else { return Ok(Vec::new()) };
        let header = program.header();
        let path = |number| -> Fallible<String> {
            let Some(file) = header.file(number) else { return Ok(String::new()) };
            let folder = file.directory(header).filter(|_| file.directory_index() != 0);
            let folder = folder.map(|it| self.text(it)).transpose()?.unwrap_or_default();
            Ok(self.path(folder).join(self.text(file.path_name())?).display().to_string())
        };
        (0..=header.file_names().len() as u64).map(path).collect()
    }

    /// The line table by address, without the code that the linker has discarded.
    pub fn rows(&self, elf: &Elf) -> Fallible<Vec<Row>> {
        let Some(program) = self.unit.line_program.clone() else { return Ok(Vec::new()) };
        let (mut table, mut rows, mut is_kept) = (program.rows(), Vec::new(), None);
        while let Some((_, row)) = table.next_row()? {
            if row.end_sequence() {
                is_kept = None;
            } else if *is_kept.get_or_insert_with(|| elf.is_code(row.address())) {
                rows.push(Row {
                    address: row.address(),
                    file: row.file_index() as usize,
                    line: row.line().map_or(0, |line| line.get() as u32),
                    is_statement: row.is_stmt(),
                    ends_prologue: row.prologue_end(),
                });
            }
        }
        rows.sort_by_key(|row| row.address);
        Ok(rows)
    }
}

impl<'u, 'a> Die<'u, 'a> {
    pub fn at(&self, offset: UnitOffset) -> Fallible<Self> {
        Ok(Self { all: self.all, unit: self.unit, entry: self.unit.unit.entry(offset)? })
    }

    /// The DIE that the first of these attributes names.
    pub fn follow(&self, names: &[DwAt]) -> Fallible<Option<Self>> {
        match names.iter().find_map(|&name| self.entry.attr_value(name)) {
            Some(AttributeValue::UnitRef(offset)) => self.at(offset).map(Some),
            Some(AttributeValue::DebugInfoRef(offset)) => {
                let after = self.all.partition_point(|it| it.unit.header.offset().0 <= offset.0);
                let unit = self.all[..after].last();
                let found = unit.and_then(|it| Some((it, offset.to_unit_offset(&it.unit.header)?)));
                let (unit, offset) = found.ok_or("a reference lies outside every unit")?;
                Ok(Some(Self { all: self.all, unit, entry: unit.unit.entry(offset)? }))
            }
            _ => Ok(None),
        }
    }

    /// Itself, or the abstract DIE or declaration that it completes, whichever has `name`.
    pub fn holder(
        &self,
        name: DwAt,
    ) -> Fallible<Option<(&'u Unit<'a>, AttributeValue<Reader<'a>>)>> {
        let mut origin = None::<Self>;
        for _ in 0..MAX_ORIGINS {
            let die = origin.as_ref().unwrap_or(self);
            if let Some(value) = die.entry.attr_value(name) {
                return Ok(Some((die.unit, value)));
            }
            origin = die.follow(&[gimli::DW_AT_abstract_origin, gimli::DW_AT_specification])?;
            if origin.is_none() {
                break;
            }
        }
        Ok(None)
    }

    pub fn text(&self, name: DwAt) -> Fallible<Option<String>> {
        self.holder(name)?.map(|(unit, value)| unit.text(value)).transpose()
    }

    pub fn name(&self) -> Fallible<String> {
        Ok(self.text(gimli::DW_AT_name)?.unwrap_or_default())
    }

    pub fn symbol(&self) -> Fallible<String> {
        self.text(gimli::DW_AT_linkage_name)?.map_or_else(|| self.name(), Ok)
    }

    pub fn number(&self, name: DwAt) -> Fallible<u32> {
        Ok(self.holder(name)?.and_then(|(_, value)| value.udata_value()).unwrap_or(0) as u32)
    }

    pub fn file(&self, name: DwAt) -> Fallible<String> {
        Ok(match self.holder(name)? {
            Some((unit, AttributeValue::FileIndex(number))) => {
                unit.files.get(number as usize).cloned().unwrap_or_default()
            }
            _ => String::new(),
        })
    }

    pub fn code(&self) -> Fallible<Vec<Extent>> {
        let (mut ranges, mut code) = (self.unit.get().die_ranges(&self.entry)?, Vec::new());
        while let Some(range) = ranges.next()? {
            code.push(Extent { start: range.begin, end: range.end });
        }
        Ok(code)
    }

    pub fn children(&self) -> Fallible<Vec<Self>> {
        let mut tree = self.unit.unit.entries_tree(Some(self.entry.offset()))?;
        let (mut nodes, mut children) = (tree.root()?.children(), Vec::new());
        while let Some(node) = nodes.next()? {
            children.push(Self { all: self.all, unit: self.unit, entry: node.entry().clone() });
        }
        Ok(children)
    }
}
