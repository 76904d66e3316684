//! Measures each variable's coverage, and counts described arguments, in DWARF.

use super::elf::{self, Reader};
use gimli::{AttributeValue, DebuggingInformationEntry, Range, Reader as _, UnitRef};
use mirpipe_report::{FunctionReport, VariableReport};
use std::collections::HashMap;

type Entry<'a> = DebuggingInformationEntry<Reader<'a>>;

/// A DIE with code, which is open while its children are read.
struct Scope {
    depth: isize,
    ranges: Vec<Range>,
    inlined: Vec<String>,
    /// Its function's place in the result.
    function: usize,
}

pub fn functions(
    file: &object::File<'_>,
) -> Result<Vec<FunctionReport>, Box<dyn std::error::Error>> {
    let (dwarf, names) = (elf::load(file)?, elf::function_names(file));
    let mut functions = Vec::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next()? {
        let unit = dwarf.unit(header)?;
        read_unit(unit.unit_ref(&dwarf), &names, &mut functions)?;
    }
    Ok(functions)
}

/// Adds the unit's functions that have a name in `names`, which is by address.
fn read_unit(
    unit: UnitRef<'_, Reader<'_>>,
    names: &HashMap<u64, &str>,
    functions: &mut Vec<FunctionReport>,
) -> gimli::Result<()> {
    let (mut entries, mut scopes) = (unit.entries(), Vec::<Scope>::new());
    while let Some(entry) = entries.next_dfs()? {
        let depth = entry.depth();
        scopes.truncate(scopes.partition_point(|scope| scope.depth < depth));
        match (entry.tag(), scopes.last()) {
            (gimli::DW_TAG_subprogram, _) => {
                let (ranges, function) = (code(unit, entry)?, functions.len());
                if let Some(&name) = ranges.first().and_then(|range| names.get(&range.begin)) {
                    scopes.push(Scope { depth, ranges, inlined: Vec::new(), function });
                    functions.push(FunctionReport { name: name.into(), ..Default::default() });
                }
            }
            (gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine, Some(outer)) => {
                scopes.push(inner_scope(unit, entry, outer)?);
            }
            (gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter, Some(scope)) => {
                if let Some(variable) = variable(unit, entry, scope)? {
                    let function = &mut functions[scope.function];
                    function.totals.covered += variable.covered;
                    function.variables.push(variable);
                }
            }
            (
                gimli::DW_TAG_call_site_parameter | gimli::DW_TAG_GNU_call_site_parameter,
                Some(scope),
            ) => functions[scope.function].totals.described += 1,
            _ => {}
        }
    }
    Ok(())
}

fn inner_scope<'a>(
    unit: UnitRef<'_, Reader<'a>>,
    entry: &Entry<'a>,
    outer: &Scope,
) -> gimli::Result<Scope> {
    let mut inlined = outer.inlined.clone();
    if entry.tag() == gimli::DW_TAG_inlined_subroutine {
        let [line, column] = [gimli::DW_AT_call_line, gimli::DW_AT_call_column]
            .map(|name| number(entry.attr_value(name)));
        inlined.insert(0, format!("{} at {line}:{column}", name(unit, entry)?));
    }
    Ok(Scope {
        depth: entry.depth(),
        ranges: code(unit, entry)?,
        inlined,
        function: outer.function,
    })
}

/// The report on a variable's DIE, unless it is a static local, which no pass describes.
fn variable<'a>(
    unit: UnitRef<'_, Reader<'a>>,
    entry: &Entry<'a>,
    scope: &Scope,
) -> gimli::Result<Option<VariableReport>> {
    let overlap = |a: Range| {
        scope
            .ranges
            .iter()
            .map(|b| a.end.min(b.end).saturating_sub(a.begin.max(b.begin)))
            .sum::<u64>()
    };
    let whole = overlap(Range { begin: 0, end: u64::MAX });
    let mut covered = 0;
    match entry.attr_value(gimli::DW_AT_location) {
        Some(AttributeValue::Exprloc(expression)) if is_static(&expression.0.to_slice()?) => {
            return Ok(None);
        }
        Some(AttributeValue::Exprloc(_)) => covered = whole,
        Some(list) => {
            if let Some(mut locations) = unit.attr_locations(list)? {
                while let Some(location) = locations.next()? {
                    covered += overlap(location.range);
                }
            }
        }
        None if entry.has_attr(gimli::DW_AT_const_value) => covered = whole,
        None => {}
    }
    Ok(Some(VariableReport {
        name: name(unit, entry)?,
        line: number(inherited(unit, entry, gimli::DW_AT_decl_line)?) as u32,
        inlined: scope.inlined.clone(),
        scope_size: whole,
        covered,
        ..VariableReport::default()
    }))
}

fn is_static(expression: &[u8]) -> bool {
    let operator = |byte: Option<&u8>| byte.map(|&byte| gimli::DwOp(byte));
    matches!(
        operator(expression.first()),
        Some(gimli::DW_OP_addr | gimli::DW_OP_addrx | gimli::DW_OP_const8u)
    )
}

fn code<'a>(unit: UnitRef<'_, Reader<'a>>, entry: &Entry<'a>) -> gimli::Result<Vec<Range>> {
    let mut ranges = unit.die_ranges(entry)?;
    std::iter::from_fn(|| ranges.next().transpose()).collect()
}

fn number(value: Option<AttributeValue<Reader<'_>>>) -> u64 {
    value.and_then(|value| value.udata_value()).unwrap_or(0)
}

fn name<'a>(unit: UnitRef<'_, Reader<'a>>, entry: &Entry<'a>) -> gimli::Result<String> {
    let Some(value) = inherited(unit, entry, gimli::DW_AT_name)? else { return Ok(String::new()) };
    Ok(unit.attr_string(value)?.to_string_lossy()?.into_owned())
}

/// An attribute of `entry`, or of the abstract DIE or declaration that it completes.
fn inherited<'a>(
    unit: UnitRef<'_, Reader<'a>>,
    entry: &Entry<'a>,
    name: gimli::DwAt,
) -> gimli::Result<Option<AttributeValue<Reader<'a>>>> {
    let origin = entry
        .attr_value(gimli::DW_AT_abstract_origin)
        .or(entry.attr_value(gimli::DW_AT_specification));
    match (entry.attr_value(name), origin) {
        (None, Some(AttributeValue::UnitRef(offset))) => {
            inherited(unit, &unit.entry(offset)?, name)
        }
        (own, _) => Ok(own),
    }
}
