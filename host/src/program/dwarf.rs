//! Reads the functions of one unit: their variables' places, and what their calls pass.
#![allow(non_upper_case_globals, reason = "DWARF's names appear in patterns")]

use super::elf::{Elf, Reader, Symbols};
use super::places::{self, Notation};
use super::units::{Die, Unit};
use super::{Code, Fallible, Inlined, Program};
use gimli::constants::*;
use gimli::{AttributeValue, Expression, Operation};
use mirpipe_plugin_api::Stage;
use mirpipe_report::{
    ArgumentReport, Blame, CallReport, Extent, FunctionReport, RangeReport, VariableReport,
};
use std::collections::{HashMap, HashSet};

/// Reads units into a program.
pub struct Functions<'r> {
    pub elf: &'r Elf<'r>,
    pub symbols: Symbols<'r>,
    pub registers: HashMap<u16, String>,
    /// By entry address, the name of each function that has been read. A linker may point the
    /// DWARF of each copy of an inline function at the one that it kept.
    pub names: HashMap<u64, String>,
    pub program: Program,
}

/// A DIE with code, which is open while its children are read.
#[derive(Clone, Default)]
struct Scope<'u, 'a> {
    depth: isize,
    /// Its function's place in the program.
    function: usize,
    frame: String,
    /// Its code from the function's start, in order.
    code: Vec<Extent>,
    inlined: Vec<String>,
    inlined_files: Vec<String>,
    /// The variables of its abstract DIE that it has not listed so far.
    absent: Vec<Die<'u, 'a>>,
}

impl Functions<'_> {
    /// Adds the functions of `unit`, which is one of `all` and the last of the program's units.
    pub fn read<'u, 'a>(&mut self, all: &'u [Unit<'a>], unit: &'u Unit<'a>) -> Fallible<()> {
        let (mut entries, mut scopes) = (unit.unit.entries(), Vec::<Scope>::new());
        // The depth of a function without code, whose children say nothing.
        let mut skipped = isize::MAX;
        while let Some(entry) = entries.next_dfs()? {
            let (depth, tag) = (entry.depth(), entry.tag());
            while let Some(scope) = scopes.pop_if(|scope| scope.depth >= depth) {
                self.close(&scope)?;
            }
            skipped = if depth <= skipped { isize::MAX } else { skipped };
            let die = || Die { all, unit, entry: entry.clone() };
            let outer = scopes.last_mut().filter(|scope| depth < skipped || scope.depth > skipped);
            match (tag, outer) {
                (DW_TAG_subprogram, _) => match self.function(&die())? {
                    Some(scope) => scopes.push(Scope { depth, ..scope }),
                    None => skipped = skipped.min(depth),
                },
                (DW_TAG_lexical_block | DW_TAG_inlined_subroutine, Some(outer)) => {
                    let scope = self.inner_scope(&die(), outer)?;
                    scopes.push(Scope { depth, ..scope });
                }
                (DW_TAG_variable | DW_TAG_formal_parameter, Some(scope)) => {
                    let die = die();
                    if let Some(origin) = die.follow(&[DW_AT_abstract_origin])? {
                        scope.absent.retain(|it| it.entry.offset() != origin.entry.offset());
                    }
                    // The parameters of a function type are no variables.
                    if depth == scope.depth + 1 || entry.has_attr(DW_AT_location) {
                        self.variable(&die, scope)?;
                    }
                }
                (DW_TAG_call_site | DW_TAG_GNU_call_site, Some(scope)) => {
                    self.call(&die(), scope)?
                }
                _ => {}
            }
        }
        scopes.iter().try_for_each(|scope| self.close(scope))
    }

    /// A debugger also lists the variables that only the abstract DIE has.
    fn close(&mut self, scope: &Scope) -> Fallible<()> {
        scope.absent.iter().try_for_each(|die| self.variable(die, scope))
    }

    fn notation<'n>(&'n self, die: &Die, frame: &'n str) -> Notation<'n> {
        Notation { registers: &self.registers, encoding: die.unit.unit.encoding(), frame }
    }

    /// The symbol at `address`, which of several is the one that `die` names.
    fn name(&self, die: &Die, address: u64) -> Fallible<String> {
        let own = die.symbol()?;
        let symbols = self.symbols.by_address.get(&address).filter(|it| !it.contains(&&*own));
        Ok(symbols.map_or(own, |symbols| symbols[0].into()))
    }

    fn function<'u, 'a>(&mut self, die: &Die<'u, 'a>) -> Fallible<Option<Scope<'u, 'a>>> {
        let parts = die.code()?;
        let is_new = |start: &u64| self.elf.is_code(*start) && !self.names.contains_key(start);
        let Some(start) = parts.first().map(|part| part.start).filter(is_new) else {
            return Ok(None);
        };
        let (name, code) = (self.name(die, start)?, Code { parts, inlined: Vec::new() });
        let base = die.entry.attr_value(DW_AT_frame_base).and_then(|it| it.exprloc_value());
        let frame = base.map(|base| self.notation(die, "?").value(base)).transpose()?.flatten();
        let size = code.parts.iter().fold(0u64, |sum, part| sum.saturating_add(part.size()));
        self.names.insert(start, name.clone());
        self.program.code.push(code);
        self.program.functions.push(FunctionReport {
            name,
            file: die.file(DW_AT_decl_file)?,
            stage: Stage::Final,
            size,
            compilation_unit: self.program.units.len() - 1,
            ..FunctionReport::default()
        });
        Ok(Some(Scope {
            function: self.program.functions.len() - 1,
            frame: frame.unwrap_or_else(|| "frame".into()),
            code: vec![Extent { start: 0, end: size }],
            absent: abstract_variables(die)?,
            ..Scope::default()
        }))
    }

    fn inner_scope<'u, 'a>(
        &mut self,
        die: &Die<'u, 'a>,
        outer: &Scope<'u, 'a>,
    ) -> Fallible<Scope<'u, 'a>> {
        let whole = &mut self.program.code[outer.function];
        let mut code: Vec<_> = die.code()?.into_iter().flat_map(|it| whole.within(it)).collect();
        code.sort();
        let (mut inlined, mut inlined_files) = (outer.inlined.clone(), outer.inlined_files.clone());
        if die.entry.tag() == DW_TAG_inlined_subroutine {
            let (line, column) = (die.number(DW_AT_call_line)?, die.number(DW_AT_call_column)?);
            inlined.insert(0, format!("{} at {line}:{column}", die.name()?));
            inlined_files.insert(0, die.file(DW_AT_call_file)?);
            whole.inlined.push(Inlined { symbol: die.symbol()?, code: code.clone() });
        }
        let (function, frame, absent) =
            (outer.function, outer.frame.clone(), abstract_variables(die)?);
        Ok(Scope { depth: 0, function, frame, code, inlined, inlined_files, absent })
    }

    fn variable(&mut self, die: &Die, scope: &Scope) -> Fallible<()> {
        let location = die.entry.attr_value(DW_AT_location);
        let expression = location.and_then(|it| it.exprloc_value());
        if die.entry.has_attr(DW_AT_declaration) || expression.is_some_and(|it| is_static(die, it))
        {
            return Ok(());
        }
        let mut variable = VariableReport {
            name: die.name()?,
            file: die.file(DW_AT_decl_file)?,
            line: die.number(DW_AT_decl_line)?,
            parameter: die.entry.tag() == DW_TAG_formal_parameter,
            inlined: scope.inlined.clone(),
            inlined_files: scope.inlined_files.clone(),
            scope: scope.code.clone(),
            ranges: self.ranges(die, scope)?,
            ..VariableReport::default()
        };
        variable.measure(&Blame::default());
        let function = &mut self.program.functions[scope.function];
        function.totals.variables += 1;
        function.totals.located += u64::from(variable.covered > 0);
        function.totals.scope_size += variable.scope_size;
        function.totals.covered += variable.covered;
        function.variables.push(variable);
        Ok(())
    }

    fn ranges(&self, die: &Die, scope: &Scope) -> Fallible<Vec<RangeReport>> {
        let (notation, code) =
            (self.notation(die, &scope.frame), &self.program.code[scope.function]);
        let mut ranges = Vec::new();
        let mut add = |extents: &[Extent], places: Vec<(Option<Extent>, String)>| {
            for (fragment, place) in places {
                let range = |&extent| RangeReport { extent, fragment, place: place.clone() };
                ranges.extend(extents.iter().map(range));
            }
        };
        match die.entry.attr_value(DW_AT_location) {
            Some(AttributeValue::Exprloc(whole)) => add(&scope.code, notation.places(whole)?),
            Some(list) => {
                let mut entries = die.unit.get().attr_locations(list)?;
                while let Some(entry) = entries.as_mut().map_or(Ok(None), |it| it.next())? {
                    let extent = Extent { start: entry.range.begin, end: entry.range.end };
                    add(&code.within(extent), notation.places(entry.data)?);
                }
            }
            None => {
                let text = |(_, value)| (None, format!("= {}", constant(value)));
                add(&scope.code, die.holder(DW_AT_const_value)?.map(text).into_iter().collect());
            }
        }
        Ok(ranges)
    }

    fn call(&mut self, die: &Die, scope: &Scope) -> Fallible<()> {
        let notation = self.notation(die, &scope.frame);
        let value = |die: &Die, names: &[DwAt]| {
            let expression = names.iter().find_map(|&it| die.entry.attr_value(it)?.exprloc_value());
            expression.map_or(Ok(None), |expression| notation.value(expression))
        };
        let mut call = CallReport::default();
        for (position, argument) in (0..).zip(die.children()?) {
            let removed = argument.follow(&[DW_AT_call_parameter, DW_AT_abstract_origin])?;
            let removed = removed.map(|it| places::parameter(it.entry.offset()));
            call.arguments.push(ArgumentReport {
                position,
                register: value(&argument, &[DW_AT_location])?.or(removed).unwrap_or_default(),
                value: value(&argument, &[DW_AT_call_value, DW_AT_GNU_call_site_value])?,
                ..ArgumentReport::default()
            });
        }
        if let Some(callee) = die.follow(&[DW_AT_call_origin, DW_AT_abstract_origin])? {
            call.callee = Some(match callee.code()?.first() {
                Some(part) if self.elf.is_code(part.start) => self.name(&callee, part.start)?,
                _ => callee.symbol()?,
            });
        }
        let function = &mut self.program.functions[scope.function];
        function.totals.calls += 1;
        function.totals.arguments += call.arguments.len() as u64;
        function.totals.described += call.arguments.iter().flat_map(|it| &it.value).count() as u64;
        function.calls.push(call);
        Ok(())
    }

    /// The program, in which a call to an alias names the function itself.
    pub fn finish(mut self) -> Program {
        let defined: HashSet<_> = self.names.values().collect();
        for call in self.program.functions.iter_mut().flat_map(|function| &mut function.calls) {
            let alias = call.callee.as_ref().filter(|name| !defined.contains(name));
            let address = alias.and_then(|name| self.symbols.global.get(name.as_str()));
            if let Some(name) = address.and_then(|address| self.names.get(address)) {
                call.callee = Some(name.clone());
            }
        }
        self.program
    }
}

fn abstract_variables<'u, 'a>(die: &Die<'u, 'a>) -> Fallible<Vec<Die<'u, 'a>>> {
    let origin = die.follow(&[DW_AT_abstract_origin])?;
    let mut children = origin.map_or(Ok(Vec::new()), |origin| origin.children())?;
    children.retain(|it| matches!(it.entry.tag(), DW_TAG_variable | DW_TAG_formal_parameter));
    Ok(children)
}

/// Whether it is the place of a static or thread-local variable, which no pass describes.
fn is_static(die: &Die, expression: Expression<Reader>) -> bool {
    let mut operations = expression.operations(die.unit.unit.encoding());
    match [operations.next(), operations.next()].map(|it| it.ok().flatten()) {
        [_, Some(Operation::TLS)] => true,
        [Some(Operation::Address { .. } | Operation::AddressIndex { .. }), next] => {
            let is_value = expression.0.last() == Some(&DW_OP_stack_value.0);
            next.is_none() || !is_value
        }
        _ => false,
    }
}

fn constant(value: AttributeValue<Reader>) -> String {
    match value {
        AttributeValue::Sdata(signed) => signed.to_string(),
        AttributeValue::Block(data) => places::bytes(&data),
        other => other.udata_value().map_or("a constant".into(), |it| it.to_string()),
    }
}
