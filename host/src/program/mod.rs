//! An object or a linked program from any compiler, read from its DWARF.

mod dwarf;
mod elf;
mod places;
mod stops;
mod units;

pub use stops::At;

use crate::plugins::Registry;
use crate::{Error, Result};
use elf::{Elf, Reader};
use gimli::{DwarfPackageSections, DwarfSections};
use mirpipe_plugin_api::{Register, Target};
use mirpipe_report::{Extent, FunctionReport, InputReport};
use object::Object;
use std::collections::HashMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use units::{Die, Unit};

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// What the DWARF of a file says.
#[derive(Default)]
pub struct Program {
    /// Its target's name, or the architecture if no plugin serves that.
    pub target: String,
    /// The functions, whose extents count from each one's start.
    pub functions: Vec<FunctionReport>,
    /// Where each of them is.
    code: Vec<Code>,
    pub units: Vec<CompilationUnit>,
    /// As [`Elf::code`].
    sections: Vec<(Extent, u64)>,
}

/// What one compile made.
pub struct CompilationUnit {
    pub source: PathBuf,
    /// The name of the pipeline, if mirpipe wrote it.
    pub pipeline: Option<String>,
    files: Vec<String>,
    rows: Vec<Row>,
}

/// A row of a line table.
#[derive(Clone, Copy)]
struct Row {
    address: u64,
    file: usize,
    line: u32,
    is_statement: bool,
    ends_prologue: bool,
}

/// The addresses of a function.
struct Code {
    /// The entry comes first. Offsets count as if the parts were one.
    parts: Vec<Extent>,
    /// An inlined call follows the calls around it.
    inlined: Vec<Inlined>,
}

struct Inlined {
    symbol: String,
    /// From the function's start.
    code: Vec<Extent>,
}

impl Code {
    /// What the function has of the addresses `extent`, from its start.
    fn within(&self, extent: Extent) -> Vec<Extent> {
        let mut before = 0u64;
        let clip = |part: &Extent| {
            let (start, end) = (extent.start.max(part.start), extent.end.min(part.end));
            let shift = before.wrapping_sub(part.start);
            before = before.wrapping_add(part.size());
            (start < end)
                .then(|| Extent { start: start.wrapping_add(shift), end: end.wrapping_add(shift) })
        };
        self.parts.iter().filter_map(clip).collect()
    }

    fn offset(&self, address: u64) -> Option<u64> {
        Some(self.within(Extent { start: address, end: address.checked_add(1)? }).first()?.start)
    }
}

/// The first bytes of the ordinary file at `path`. A pipe keeps its bytes for whoever reads it.
pub fn start_of(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(Ok(file)) = path.is_file().then(|| std::fs::File::open(path)) {
        let _ = file.take(4096).read_to_end(&mut bytes);
    }
    bytes
}

/// Whether a file that starts so is for [`Program::load`].
pub fn is_compiled(start: &[u8]) -> bool {
    start.starts_with(b"\x7fELF") || start.starts_with(b"!<arch>\n")
}

impl Program {
    /// Reads the file at `path`, which must have functions with debug info.
    pub fn load(path: &Path, registry: &Registry) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|error| Error::io("read", path, error))?;
        if bytes.starts_with(b"!<") {
            return Err(Error::new(format!("{} is an archive", path.display()))
                .help("name one of its objects, or the program that it is linked into"));
        }
        let program = Self::read(&bytes, path, registry)?;
        if program.functions.is_empty() {
            return Err(Error::new(format!(
                "{} has no debug info on any function",
                path.display()
            ))
            .help("build it with -g, or name the file that holds its debug info"));
        }
        Ok(program)
    }

    /// Reads `bytes`, which are those of `path`.
    pub fn read(bytes: &[u8], path: &Path, registry: &Registry) -> Result<Self> {
        let program = Self::parse(bytes, path, registry);
        program.map_err(|error| Error::io("read the debug info of", path, error))
    }

    /// Moves the functions into a report.
    pub fn report(&mut self, name: &str) -> InputReport {
        let functions = std::mem::take(&mut self.functions);
        InputReport::new(name, &self.target, mirpipe_report::Unit::Bytes, functions)
    }

    fn parse(bytes: &[u8], path: &Path, registry: &Registry) -> Fallible<Self> {
        let elf = Elf::parse(bytes)?;
        let architecture = format!("{:?}", elf.file.architecture()).to_lowercase();
        let plugin = registry.target(&architecture).ok();
        let target = plugin.as_ref().map_or(architecture, |it| it.name().into());
        let mut functions = dwarf::Functions {
            elf: &elf,
            symbols: elf.symbols(),
            registers: plugin.map(|it| register_names(&it)).unwrap_or_default(),
            names: HashMap::new(),
            program: Self { target, sections: elf.code.clone(), ..Self::default() },
        };
        let sections = DwarfSections::load(|id| elf.section(Some(id.name())))?;
        let dwarf = sections.borrow(|bytes| Reader::new(bytes, elf.endian()));
        let package = path.with_added_extension("dwp");
        let package = package.is_file().then(|| std::fs::read(package)).transpose()?;
        let package = package.as_deref().map(Elf::parse).transpose()?;
        let package = package.map(|it| DwarfPackageSections::load(|id| it.section(id.dwo_name())));
        let package = package.transpose()?;
        let empty = Reader::new(&[], elf.endian());
        let package =
            package.as_ref().map(|it| it.borrow(|it| Reader::new(it, elf.endian()), empty));
        let package = package.transpose()?;

        let units = Unit::all(&dwarf)?;
        for unit in &units {
            let root =
                Die { all: &units, unit, entry: unit.unit.entry(unit.unit.header.root_offset())? };
            let stamp = root.text(gimli::DW_AT_description)?;
            functions.program.units.push(CompilationUnit {
                source: unit.path(root.name()?),
                pipeline: stamp.and_then(|it| Some(mirpipe_object::Stamp::parse(&it)?.pipeline)),
                files: unit.files.clone(),
                rows: unit.rows(&elf)?,
            });
            match (unit.unit.dwo_id, &package) {
                (None, _) => functions.read(&units, unit)?,
                (Some(id), Some(package)) => {
                    let split = package.find_cu(id, &dwarf)?.ok_or("its .dwp file lacks a unit")?;
                    read_split(&mut functions, unit, &split)?;
                }
                (Some(_), None) => {
                    let bytes = split_file(unit, path)?;
                    let file = Elf::parse(&bytes)?;
                    let sections = DwarfSections::load(|id| file.section(id.dwo_name()))?;
                    let mut split = sections.borrow(|bytes| Reader::new(bytes, elf.endian()));
                    split.make_dwo(&dwarf);
                    read_split(&mut functions, unit, &split)?;
                }
            }
        }
        Ok(functions.finish())
    }
}

/// The `.dwo` file of `skeleton`, from where it was built or from beside `program`.
fn split_file(skeleton: &Unit, program: &Path) -> Fallible<Vec<u8>> {
    let name = skeleton.text(skeleton.unit.dwo_name()?.ok_or("a skeleton unit names no file")?)?;
    let beside = program.with_file_name(Path::new(&name).file_name().unwrap_or_default());
    let path = [skeleton.path(&name), beside].into_iter().find(|path| path.is_file());
    Ok(std::fs::read(
        path.ok_or_else(|| format!("{} is missing", skeleton.path(&name).display()))?,
    )?)
}

fn read_split<'a>(
    functions: &mut dwarf::Functions,
    skeleton: &Unit,
    split: &'a gimli::Dwarf<Reader<'a>>,
) -> Fallible<()> {
    let mut units = Unit::all(split)?;
    let index = units.iter().position(|it| it.unit.dwo_id == skeleton.unit.dwo_id);
    let index = index.ok_or("a .dwo file is from another build")?;
    units[index].unit.copy_relocated_attributes(&skeleton.unit);
    units[index].files.clone_from(&skeleton.files);
    if let (Some(name), Some(last)) = (units[index].unit.name, functions.program.units.last_mut()) {
        last.source = skeleton.path(&*name.to_string_lossy());
    }
    functions.read(&units, &units[index])
}

/// By DWARF number, the name of the whole register.
fn register_names(target: &dyn Target) -> HashMap<u16, String> {
    let registers = &target.registers().registers;
    let mut numbered: Vec<_> =
        registers.iter().filter(|it| it.dwarf != Register::NO_DWARF).collect();
    numbered.sort_by_key(|register| (register.bits <= 128, register.bits));
    numbered.into_iter().map(|it| (it.dwarf, format!("${}", it.name))).collect()
}

/// Gives the registers of a target that DWARF does not tell apart one name.
pub fn canonical_registers(registry: &Registry) -> impl Fn(&str, &str) -> String {
    let mut numbers = HashMap::new();
    for target in registry.targets.iter().map(|entry| &entry.0) {
        let numbered =
            target.registers().registers.iter().filter(|it| it.dwarf != Register::NO_DWARF);
        let own: HashMap<_, _> = numbered.map(|it| (format!("${}", it.name), it.dwarf)).collect();
        numbers.entry(target.name().to_owned()).or_insert(own);
    }
    move |target, register| {
        let number = numbers.get(target).and_then(|own| own.get(register));
        number.map_or_else(|| register.into(), u16::to_string)
    }
}
