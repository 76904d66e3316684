//! `mirpipe explain PROGRAM`

use super::{Args, check_variable, choose};
use crate::cc::database::Database;
use crate::cc::repeat::Compile;
use crate::pipeline::Spec;
use crate::program::{At, Program, canonical_registers};
use crate::runner::Settings;
use crate::{Error, Result, terminal};
use mirpipe_report::{Detail, FunctionReport, Question, Report, Stop, Unit, names};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// A line of a header may be inlined in thousands of places.
const MAX_STOPS: usize = 10;

pub fn explain(args: &Args, plugins: &[PathBuf]) -> Result<String> {
    let registry = Spec::of_passes(&[]).registry(plugins)?;
    let database = args.build.as_deref().map(Database::load).transpose()?;
    let mut program = Program::load(&args.subject, &registry)?;
    let mut report = Report::new("", vec![program.report("")]);
    let canonical = canonical_registers(&registry);
    let callers = report.discount_entry_values(&canonical);
    let functions = &mut report.inputs[0].functions;
    let causes = Causes { args, plugins, program: &program, database: database.as_ref() };
    let variable = args.variable.as_deref();

    if args.at.is_empty() {
        let name = args.function.as_deref().ok_or_else(|| {
            Error::new("say where in the program to look")
                .help("add --at FILE:LINE or --function NAME")
        })?;
        let index = choose(functions, name)?;
        check_variable(variable, &functions[index].variables)?;
        causes.add(functions, [index]);
        return Ok(functions[index].explain(Question { variable, callee: None }, Unit::Bytes));
    }
    let (mut shown, mut omitted) = (Vec::new(), 0);
    for stops in narrowed(args, &program, functions)? {
        omitted += stops.len().saturating_sub(MAX_STOPS);
        shown.extend(stops.into_iter().take(MAX_STOPS));
    }
    let has_gap = |stop: &&Stop| {
        let asked = functions[stop.function].in_scope(stop.offset);
        let asked = asked.filter(|it| variable.is_none_or(|name| it.name == name));
        asked.flat_map(|it| &it.gaps).any(|gap| gap.extent.contains(stop.offset))
    };
    let lacking: Vec<_> = shown.iter().filter(has_gap).map(|stop| stop.function).collect();
    causes.add(functions, lacking);
    let texts =
        shown.iter().map(|&stop| functions[stop.function].explain_at(stop, variable, &callers));
    let mut text = texts.collect::<Vec<_>>().join("\n");
    if omitted > 0 {
        text += &format!("\nThere are {omitted} more copies; choose with --function.\n");
    }
    Ok(text)
}

/// For each `--at`, its stops that fit `--function` and `--variable`.
fn narrowed<'a>(
    args: &Args,
    program: &'a Program,
    functions: &[FunctionReport],
) -> Result<Vec<Vec<Stop<'a>>>> {
    let mut all: Vec<_> =
        args.at.iter().map(|at| stops(program, functions, at)).collect::<Result<_>>()?;
    if let Some(wanted) = &args.function {
        let frames = |stop: &Stop| {
            program.inlined_at(*stop).chain([&*functions[stop.function].name]).collect::<Vec<_>>()
        };
        let fit =
            |stop: &Stop| frames(stop).into_iter().filter_map(|it| names::fit(it, wanted)).max();
        let Some(best) = all.iter().flatten().filter_map(fit).max() else {
            let known: Vec<_> = all.iter().flatten().flat_map(frames).map(names::short).collect();
            return Err(Error::unknown_of_many("function", wanted, known.iter().map(|it| &**it)));
        };
        all.iter_mut().for_each(|stops| stops.retain(|stop| fit(stop) == Some(best)));
    }
    let in_scope = |stop: &Stop| functions[stop.function].in_scope(stop.offset);
    check_variable(args.variable.as_deref(), all.iter().flatten().flat_map(in_scope))?;
    if let Some(name) = &args.variable {
        let has_it = |stop: &Stop| in_scope(stop).any(|it| it.name == *name);
        all.iter_mut().for_each(|stops| stops.retain(has_it));
    }
    Ok(all)
}

fn stops<'a>(program: &'a Program, functions: &[FunctionReport], at: &At) -> Result<Vec<Stop<'a>>> {
    let stops = program.stops(functions, at)?;
    if let (At::Line(file, line), Some(first)) = (at, stops.first())
        && first.line != *line
    {
        terminal::note(&format!(
            "note: no statement starts at {file}:{line}, so this is the next that does\n"
        ));
    }
    Ok(stops)
}

/// Finds the causes of a program's gaps.
struct Causes<'a> {
    args: &'a Args,
    plugins: &'a [PathBuf],
    program: &'a Program,
    database: Option<&'a Database>,
}

impl Causes<'_> {
    /// Adds them to the `chosen` functions, or says why it cannot.
    fn add(&self, functions: &mut [FunctionReport], chosen: impl IntoIterator<Item = usize>) {
        let mut by_unit = BTreeMap::<_, BTreeSet<_>>::new();
        for index in chosen {
            by_unit.entry(functions[index].compilation_unit).or_default().insert(index);
        }
        let Some(database) = self.database else {
            if !by_unit.is_empty() {
                terminal::note(
                    "note: for the causes, name the folder of compile_commands.json with -p\n",
                );
            }
            return;
        };
        for (unit, chosen) in by_unit {
            let source = &self.program.units[unit].source;
            let mut outcome =
                Err(Error::new(format!("{} does not list it", database.path.display())));
            for entry in database.compiles_of(source) {
                outcome = outcome
                    .or_else(|_| self.repeat(&Compile::of(entry)?, unit, functions, &chosen));
            }
            if let Err(why) = outcome {
                terminal::note(&format!(
                    "note: the causes in {} are unknown: {why}\n",
                    source.display()
                ));
            }
        }
    }

    fn repeat(
        &self,
        compile: &Compile,
        unit: usize,
        functions: &mut [FunctionReport],
        chosen: &BTreeSet<usize>,
    ) -> Result<()> {
        let stamped = self.program.units[unit].pipeline.as_deref();
        // A pipeline's file can load code, so a name in the program may only choose a shipped one.
        let spec = match self.args.pipeline.as_ref().or(compile.pipeline.as_ref()) {
            Some(path) => Spec::load(path)?,
            None => Spec::shipped(stamped.unwrap_or("o2-debug")).map_err(|_| {
                Error::new("it was built with a pipeline of its own")
                    .help("name that with --pipeline")
            })?,
        };
        let filter = chosen.iter().map(|&index| functions[index].name.clone()).collect();
        let settings = Settings { detail: Detail::Listing, filter, ..Settings::default() };
        let runner = self.args.setup.runner(spec, self.plugins, settings)?;
        let repeated = compile.repeat(&runner)?;
        let object =
            Program::read(&repeated.object, "the repeated object".as_ref(), &runner.registry)?;
        for &index in chosen {
            let function = &mut functions[index];
            let outline = self.program.outline(index, function);
            let is_same = |(index, it): (usize, &FunctionReport)| {
                it.name == function.name && object.outline(index, it) == outline
            };
            let twin = repeated.functions.iter().find(|it| it.name == function.name);
            let twin = twin.filter(|_| object.functions.iter().enumerate().any(is_same));
            let twin = twin.ok_or_else(|| {
                let name = names::short(&function.name);
                Error::new(format!("`{name}` now compiles to other code"))
                    .help("build the program again")
            })?;
            function.adopt_causes(twin, stamped.is_some());
        }
        Ok(())
    }
}
