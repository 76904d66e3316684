//! Reads a linked file's DWARF into a form in which two compiles of the same code compare.

#![allow(non_upper_case_globals, reason = "DWARF's names appear in patterns")]

use crate::{Result, Target, run, tool};
use gimli::constants::*;
use gimli::{AttributeValue, EndianSlice, LittleEndian, UnitRef};
use object::{Object, ObjectSection};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

type Reader<'a> = EndianSlice<'a, LittleEndian>;
type Die<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// Addresses from the first up to the second. Neither lies in padding, which LLVM counts with the
/// code before it or after it according to where it has put labels.
pub type Span = (u64, u64);

#[derive(Debug, Default)]
pub struct Summary {
    /// The address, file, line and column of each `is_stmt` row.
    pub statements: Vec<(u64, String, u64, u64)>,
    /// The variables, parameters, labels and blocks; several may share an identity.
    pub entities: BTreeMap<Identity, Vec<Entity>>,
}

/// What stays the same about a DIE from one compile to another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    /// The function, inlined or not, that it is in.
    pub function: String,
    pub name: String,
    pub line: u64,
    pub tag: DwTag,
    /// The code of a block; of anything else, the code of its function.
    pub code: Vec<Span>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entity {
    /// Where in its scope a variable has a location, in order.
    pub locations: Vec<Span>,
    /// Whether one location or constant stands for the whole scope.
    pub is_single: bool,
    /// A label's address.
    pub address: Option<u64>,
}

/// What a DIE's children inherit.
#[derive(Clone, Default)]
struct Context {
    function: String,
    function_code: Vec<Span>,
    scope: Vec<Span>,
}

impl Summary {
    /// Links `object` by itself with lld, and reads the result.
    pub fn of_object(object: &Path, target: Target) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let library = folder.path().join("library.so");
        target.link_with_lld(object, &library)?;
        Self::read(&library)
    }

    pub fn read(linked: &Path) -> Result<Self> {
        let bytes = std::fs::read(linked)?;
        let file = object::File::parse(&*bytes)?;
        let dwarf = gimli::Dwarf::load(|id| {
            let data = file.section_by_name(id.name()).map_or(Ok(&[][..]), |it| it.data());
            data.map(|data| Reader::new(data, LittleEndian))
        })?;
        let listing = run(tool("llvm-objdump-22").args(["-d", "--no-show-raw-insn"]).arg(linked))?;
        let code = Instructions::of(&listing);
        let (mut summary, mut headers) = (Self::default(), dwarf.units());
        while let Some(header) = headers.next()? {
            let unit = dwarf.unit(header)?;
            summary.read_lines(unit.unit_ref(&dwarf))?;
            summary.read_dies(unit.unit_ref(&dwarf), &code)?;
        }
        Ok(summary)
    }

    /// Fails unless `self` has exactly the `is_stmt` rows of `stock`.
    pub fn assert_same_rows(&self, stock: &Self) -> Result<()> {
        if self.statements == stock.statements {
            return Ok(());
        }
        let first = stock.statements.iter().zip(&self.statements).find(|(a, b)| a != b);
        Err(format!("the is_stmt rows differ, first as (stock, ours) {first:x?}").into())
    }

    /// Fails unless `self` has an `is_stmt` row for each line that has one in `stock`, all of its
    /// DIEs, and an address for each label that has one there.
    pub fn assert_keeps(&self, stock: &Self) -> Result<()> {
        if let Some((file, line)) = stock.lines().difference(&self.lines()).next() {
            return Err(format!("{file}:{line} has lost its breakpoint").into());
        }
        let placed = |all: &[Entity]| all.iter().filter(|it| it.address.is_some()).count();
        let is_lost = |(identity, theirs): &(&Identity, &Vec<Entity>)| {
            let suffice =
                |ours: &[Entity]| ours.len() >= theirs.len() && placed(ours) >= placed(theirs);
            !self.entities.get(identity).is_some_and(|ours| suffice(ours))
                && !suffice(&self.counterparts(identity, stock))
        };
        let lost: Vec<_> = stock.entities.iter().filter(is_lost).map(|it| it.0).collect();
        match &lost[..lost.len().min(4)] {
            [] => Ok(()),
            first => {
                Err(format!("{} of stock's DIEs are lost, such as {first:?}", lost.len()).into())
            }
        }
    }

    fn lines(&self) -> BTreeSet<(&str, u64)> {
        self.statements.iter().map(|(_, file, line, _)| (file.as_str(), *line)).collect()
    }

    /// What we have for `identity` of `stock`. LLVM may give a copy that it sinks the scope of a
    /// debug instruction beside it, which moves a scope's edge by that instruction.
    fn counterparts(&self, identity: &Identity, stock: &Self) -> Vec<Entity> {
        let anywhere = |identity: &Identity| Identity { code: Vec::new(), ..identity.clone() };
        let wanted = anywhere(identity);
        let overlaps = |a: &Span| identity.code.iter().any(|b| a.0 < b.1 && b.0 < a.1);
        let alike = self.entities.range(&wanted..).take_while(|it| anywhere(it.0) == wanted);
        let near = alike.filter(|(ours, _)| *ours == identity || ours.code.iter().any(overlaps));
        // Of a neighbour, only those that stock's own do not account for.
        let taken =
            |ours| if ours == identity { 0 } else { stock.entities.get(ours).map_or(0, Vec::len) };
        near.flat_map(|(ours, entities)| entities.iter().skip(taken(ours))).cloned().collect()
    }

    fn read_lines(&mut self, unit: UnitRef<Reader>) -> Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let mut rows = program.rows();
        while let Some((header, row)) = rows.next_row()? {
            if let Some(file) = row.file(header).filter(|_| row.is_stmt() && !row.end_sequence()) {
                let file = unit.attr_string(file.path_name())?.to_string_lossy().into_owned();
                let column = match row.column() {
                    gimli::ColumnType::LeftEdge => 0,
                    gimli::ColumnType::Column(column) => column.get(),
                };
                self.statements.push((
                    row.address(),
                    file,
                    row.line().map_or(0, u64::from),
                    column,
                ));
            }
        }
        Ok(())
    }

    fn read_dies(&mut self, unit: UnitRef<Reader>, instructions: &Instructions) -> Result<()> {
        let (mut entries, mut contexts) = (unit.entries(), vec![(-1, Context::default())]);
        while let Some(die) = entries.next_dfs()? {
            contexts.retain(|(depth, _)| *depth < die.depth());
            let around = &contexts[contexts.len() - 1].1;
            let (tag, function) = (die.tag(), around.function.clone());
            if let DW_TAG_subprogram | DW_TAG_inlined_subroutine = tag {
                let (function, scope) = (name(unit, die)?, instructions.snap(code(unit, die)?));
                contexts
                    .push((die.depth(), Context { function, function_code: scope.clone(), scope }));
            } else if tag == DW_TAG_lexical_block {
                let scope = instructions.snap(code(unit, die)?);
                let identity =
                    Identity { function, name: String::new(), line: 0, tag, code: scope.clone() };
                self.entities.entry(identity).or_default().push(Entity::default());
                contexts.push((die.depth(), Context { scope, ..around.clone() }));
            } else if let DW_TAG_variable | DW_TAG_formal_parameter | DW_TAG_label = tag {
                let line = inherited(unit, die, DW_AT_decl_line)?.and_then(|it| it.udata_value());
                let (name, code) = (name(unit, die)?, around.function_code.clone());
                let identity = Identity { function, name, line: line.unwrap_or(0), tag, code };
                let address =
                    die.attr_value(DW_AT_low_pc).map_or(Ok(None), |it| unit.attr_address(it))?;
                let locations = instructions.snap(locations(unit, die, &around.scope)?);
                let is_single = die.attr(DW_AT_const_value).is_some()
                    || matches!(die.attr_value(DW_AT_location), Some(AttributeValue::Exprloc(_)));
                let entity = Entity { locations, is_single, address };
                self.entities.entry(identity).or_default().push(entity);
            }
        }
        Ok(())
    }
}

/// The address and text of a line of llvm-objdump's.
fn instruction(line: &str) -> Option<(u64, &str)> {
    let (address, text) = line.trim_start().split_once(':')?;
    Some((u64::from_str_radix(address, 16).ok()?, text))
}

/// The address of each instruction that does something, in order.
struct Instructions(Vec<u64>);

impl Instructions {
    fn of(listing: &str) -> Self {
        let address =
            |line| instruction(line).filter(|(_, text)| !text.contains("\tnop")).map(|it| it.0);
        let mut addresses: Vec<_> = listing.lines().filter_map(address).collect();
        addresses.sort();
        Self(addresses)
    }

    /// The same instructions as `spans` hold, in order and in as few spans as possible.
    fn snap(&self, mut spans: Vec<Span>) -> Vec<Span> {
        let next = |at| self.0.get(self.0.partition_point(|&it| it < at)).map_or(at, |&it| it);
        spans = spans.into_iter().map(|(start, end)| (next(start), next(end))).collect();
        spans.retain(|(start, end)| start < end);
        spans.sort();
        spans.chunk_by(|a, b| a.1 == b.0).map(|run| (run[0].0, run[run.len() - 1].1)).collect()
    }
}

/// An attribute of `die`, or of the DIE that it is an instance or the definition of.
fn inherited<'a>(
    unit: UnitRef<Reader<'a>>,
    die: &Die<'a>,
    name: DwAt,
) -> Result<Option<AttributeValue<Reader<'a>>>> {
    let origin = die.attr_value(DW_AT_abstract_origin).or(die.attr_value(DW_AT_specification));
    match (die.attr_value(name), origin) {
        (None, Some(AttributeValue::UnitRef(at))) => inherited(unit, &unit.entry(at)?, name),
        (value, _) => Ok(value),
    }
}

fn name<'a>(unit: UnitRef<Reader<'a>>, die: &Die<'a>) -> Result<String> {
    let name = inherited(unit, die, DW_AT_name)?.map(|it| unit.attr_string(it)).transpose()?;
    Ok(name.map(|it| it.to_string_lossy().into_owned()).unwrap_or_default())
}

fn code<'a>(unit: UnitRef<Reader<'a>>, die: &Die<'a>) -> Result<Vec<Span>> {
    let (mut ranges, mut spans) = (unit.die_ranges(die)?, Vec::new());
    while let Some(range) = ranges.next()? {
        spans.push((range.begin, range.end));
    }
    Ok(spans)
}

fn locations<'a>(unit: UnitRef<Reader<'a>>, die: &Die<'a>, scope: &[Span]) -> Result<Vec<Span>> {
    let mut entries = Vec::new();
    match die.attr_value(DW_AT_location) {
        None => entries.extend(die.attr(DW_AT_const_value).map(|_| (0, u64::MAX))),
        Some(AttributeValue::Exprloc(_)) => entries.push((0, u64::MAX)),
        Some(list) => {
            let mut list = unit.attr_locations(list)?.ok_or("a location has an unknown form")?;
            while let Some(entry) = list.next()? {
                if !entry.data.0.is_empty() {
                    entries.push((entry.range.begin, entry.range.end));
                }
            }
        }
    }
    let clipped = entries.into_iter().flat_map(|(start, end)| {
        scope.iter().map(move |&(from, to)| (start.max(from), end.min(to)))
    });
    Ok(clipped.filter(|(start, end)| start < end).collect())
}
