//! `mirpipe explain`

use super::Status;
use super::setup::Setup;
use crate::input::{Loaded, Request};
use crate::pipeline::Spec;
use crate::runner::Settings;
use crate::{Error, Result, output};
use mirpipe_plugin_api::Fact;
use mirpipe_plugin_api::facts::{CallSites, History};
use mirpipe_report::{Detail, FunctionReport, Question};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A pipeline's file, or a name from `mirpipe pipelines`
    pipeline: PathBuf,
    /// A .ll, .bc or final .mir file, a recording, or `-`
    input: PathBuf,
    /// The function, by its name in the IR or by a part that no other has
    #[arg(long, value_name = "NAME")]
    function: String,
    /// The variable whose gaps to explain [default: all, and all arguments without a value]
    #[arg(long, value_name = "NAME")]
    variable: Option<String>,
    /// Explain the arguments of the calls to this function
    #[arg(long, value_name = "CALLEE")]
    call: Option<String>,
    #[command(flatten)]
    setup: Setup,
}

pub fn run(args: Args, plugins: &[PathBuf]) -> Result<Status> {
    let settings = Settings { detail: Detail::Full, ..Settings::default() };
    let runner = args.setup.runner(Spec::load(&args.pipeline)?, plugins, settings)?;
    let needed = if args.call.is_some() { CallSites::NAME } else { History::NAME };
    let mut provided = runner.pipeline.steps.iter().flat_map(|step| &step.info.provides);
    if !provided.any(|fact| fact == needed) {
        return Err(Error::new(format!(
            "no pass of the pipeline provides `{needed}`, so there is nothing to explain"
        )));
    }
    args.setup.start_threads()?;
    let outcome = Loaded::read(&args.input)?.run(&runner, Request::default())?;
    let functions: Vec<_> = outcome.functions.iter().map(|function| &function.report).collect();
    let function = choose(&functions, &args.function)?;
    let question = Question { variable: args.variable.as_deref(), callee: args.call.as_deref() };
    let variables = function.variables.iter().map(|each| each.name.as_str());
    check_name("variable", question.variable, variables)?;
    let callees = function.calls.iter().filter_map(|each| each.callee.as_deref());
    check_name("callee", question.callee, callees)?;
    output::print(function.explain(question, outcome.unit)).map(|()| Status::Success)
}

fn choose<'a>(functions: &[&'a FunctionReport], name: &str) -> Result<&'a FunctionReport> {
    if let Some(exact) = functions.iter().find(|function| function.name == name) {
        return Ok(exact);
    }
    let inlines = |function: &FunctionReport| {
        let mut calls = function.variables.iter().flat_map(|variable| &variable.inlined);
        calls.any(|call| call.rsplit_once(" at ").is_some_and(|(callee, _)| callee == name))
    };
    let alike: Vec<_> = functions
        .iter()
        .filter(|function| function.name.contains(name) || inlines(function))
        .collect();
    match alike.as_slice() {
        [only] => Ok(only),
        [] => Err(Error::unknown(
            "function",
            name,
            functions.iter().map(|function| function.name.as_str()),
        )),
        several => {
            let names: Vec<&str> =
                several.iter().take(10).map(|function| function.name.as_str()).collect();
            let message =
                format!("{} functions have `{name}` in their name or inline it", several.len());
            Err(Error::new(message).help(format!("name one, such as {}", names.join(", "))))
        }
    }
}

fn check_name<'a>(
    kind: &str,
    wanted: Option<&str>,
    known: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let known: std::collections::BTreeSet<&str> = known.collect();
    match wanted {
        Some(name) if !known.contains(name) => Err(Error::unknown(kind, name, known)),
        _ => Ok(()),
    }
}
