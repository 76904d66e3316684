//! `mirpipe explain`

mod built;

use super::Status;
use super::setup::Setup;
use crate::input::{Loaded, Request};
use crate::pipeline::Spec;
use crate::program::{self, At};
use crate::runner::Settings;
use crate::{Error, Result, output};
use mirpipe_plugin_api::Fact;
use mirpipe_plugin_api::facts::{CallSites, History};
use mirpipe_report::names::{self, Fit};
use mirpipe_report::{Detail, FunctionReport, InputReport, Question, Report, VariableReport};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(
    override_usage = "mirpipe explain [OPTIONS] <PROGRAM> --at <WHERE> [-p <BUILD>]\n       \
                            mirpipe explain [OPTIONS] <PIPELINE> <INPUT> --function <NAME>"
)]
pub struct Args {
    /// An object or linked program; or a pipeline's file, or a name from `mirpipe pipelines`
    #[arg(value_name = "PROGRAM|PIPELINE")]
    subject: PathBuf,
    /// For a pipeline: a .ll, .bc or final .mir file, a recording, or `-`
    #[arg(requires = "function", conflicts_with_all = ["at", "build", "pipeline"])]
    input: Option<PathBuf>,
    /// The place in the program: FILE:LINE or 0xADDRESS. Repeat it for several
    #[arg(long, value_name = "WHERE")]
    at: Vec<At>,
    /// The build's compile_commands.json, or its folder, to find the causes with
    #[arg(short = 'p', long, value_name = "BUILD")]
    build: Option<PathBuf>,
    /// The pipeline that built the program [default: the one that the build names]
    #[arg(long, value_name = "PIPELINE")]
    pipeline: Option<PathBuf>,
    /// The function, by its source name, its symbol, or a part that no other has
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The variable to explain [default: all, and all arguments without a value]
    #[arg(long, value_name = "NAME")]
    variable: Option<String>,
    /// Explain the arguments of the calls to this function
    #[arg(long, value_name = "CALLEE", requires = "input")]
    call: Option<String>,
    #[command(flatten)]
    setup: Setup,
}

pub fn run(args: Args, plugins: &[PathBuf]) -> Result<Status> {
    args.setup.start_threads()?;
    let text = match (&args.input, &args.function) {
        (Some(input), Some(function)) => compiled(&args, input, function, plugins)?,
        _ if args.at.is_empty() && !program::is_compiled(&program::start_of(&args.subject)) => {
            return Err(Error::new(format!("{} is no object or program", args.subject.display()))
                .help(
                    "a pipeline needs an input, as in `mirpipe explain o2-debug a.ll --function f`",
                ));
        }
        _ => built::explain(&args, plugins)?,
    };
    output::print(text).map(|()| Status::Success)
}

/// Explains what the pipeline makes of the function `name` in `input`.
fn compiled(args: &Args, input: &Path, name: &str, plugins: &[PathBuf]) -> Result<String> {
    let settings = Settings { detail: Detail::Listing, ..Settings::default() };
    let runner = args.setup.runner(Spec::load(&args.subject)?, plugins, settings)?;
    let needed = if args.call.is_some() { CallSites::NAME } else { History::NAME };
    let mut provided = runner.pipeline.steps.iter().flat_map(|step| &step.info.provides);
    if !provided.any(|fact| fact == needed) {
        return Err(Error::new(format!(
            "no pass of the pipeline provides `{needed}`, so there is nothing to explain"
        )));
    }
    let outcome = Loaded::read(input)?.run(&runner, Request::default())?;
    let functions = outcome.functions.into_iter().map(|function| function.report).collect();
    let mut report =
        Report::new("", vec![InputReport::new("", &outcome.target, outcome.unit, functions)]);
    report.discount_entry_values(&program::canonical_registers(&runner.registry));
    let functions = &report.inputs[0].functions;
    let function = &functions[choose(functions, name)?];
    let question = Question { variable: args.variable.as_deref(), callee: args.call.as_deref() };
    check_variable(question.variable, &function.variables)?;
    let callees = || function.calls.iter().filter_map(|each| each.callee.as_deref());
    if let Some(name) =
        question.callee.filter(|name| !callees().any(|it| names::is_called(it, name)))
    {
        let known: Vec<_> = callees().map(names::short).collect();
        return Err(Error::unknown_of_many("callee", name, known.iter().map(|it| &**it)));
    }
    Ok(function.explain(question, outcome.unit))
}

/// The place of the one function that `name` fits best.
fn choose(functions: &[FunctionReport], name: &str) -> Result<usize> {
    let fit = |function: &FunctionReport| {
        let calls = function.variables.iter().filter_map(|variable| variable.inlined.first());
        let mut callees = calls.filter_map(|call| Some(call.rsplit_once(" at ")?.0));
        // An inlined function's name has no namespace.
        let last = name.rsplit("::").next().unwrap_or(name);
        let mut inlines = || callees.any(|it| it == name || it.split('<').next() == Some(last));
        names::fit(&function.name, name).or_else(|| inlines().then_some(Fit::Part))
    };
    let fits: Vec<_> = functions.iter().map(fit).collect();
    let best = fits.iter().copied().max().flatten();
    let alike: Vec<_> =
        (0..fits.len()).filter(|&index| best.is_some() && fits[index] == best).collect();
    match alike.as_slice() {
        [only] => Ok(*only),
        [] => {
            let known: Vec<_> = functions.iter().map(|it| names::short(&it.name)).collect();
            Err(Error::unknown_of_many("function", name, known.iter().map(|it| &**it)))
        }
        several => {
            let line = |&index: &usize| {
                let symbol = &functions[index].name;
                match names::folded(&names::demangled(symbol)) {
                    source if source == *symbol => format!("\n{symbol}"),
                    source => format!("\n{source}, whose symbol is {symbol}"),
                }
            };
            let choices: String = several.iter().take(10).map(line).collect();
            let message =
                format!("{} functions have `{name}` in their name or inline it", several.len());
            Err(Error::new(message).help(format!("name one, such as{choices}")))
        }
    }
}

fn check_variable<'a>(
    wanted: Option<&str>,
    variables: impl IntoIterator<Item = &'a VariableReport>,
) -> Result<()> {
    let known: Vec<_> = variables.into_iter().map(|variable| variable.name.as_str()).collect();
    match wanted {
        Some(name) if !known.contains(&name) => {
            Err(Error::unknown_of_many("variable", name, known))
        }
        _ => Ok(()),
    }
}
