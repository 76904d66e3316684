//! Runs a pipeline on a MIR file.

use super::{Input, Outcome, Request, mir_error};
use crate::Result;
use crate::runner::{Runner, Trace};
use mirpipe_mir::Module;
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::ir::Function;
use mirpipe_report::Unit;
use rayon::prelude::*;

pub fn run(runner: &Runner, input: &Input, request: Request<'_>) -> Result<Outcome> {
    let name = &input.name;
    let text = mirpipe_mir::decode(&input.bytes)
        .map_err(|error| mir_error(name, &String::from_utf8_lossy(&input.bytes), error))?;
    let located = |error| mir_error(name, text, error);
    let module = Module::parse(text).map_err(located)?;
    let target = runner.target(module.triple()).map_err(|error| error.context(name))?;
    let mut functions = module.functions(&target, request.stage).map_err(located)?;
    if !request.output {
        functions.retain(|function| runner.selects(&function.name));
    }
    if let Some(first) = functions.first()
        && !functions.iter().any(|function| runner.uses(function.stage))
    {
        tracing::warn!("{name} is at the {} stage, where the pipeline has no pass", first.stage);
    }
    let process = |mut function: Function| {
        let mut trace = Trace::default();
        let edited = runner.run(&mut function, &target, &mut trace)?;
        let finished = runner.finish(&function, &target, trace, None);
        Ok((finished, (edited && request.output).then_some(function)))
    };
    // Collecting every result first makes the error that of the first function, on any thread.
    let results: Vec<Result<_>> = functions.into_par_iter().map(process).collect();
    let (finished, edited): (Vec<_>, Vec<_>) =
        results.into_iter().collect::<Result<_>>().map_err(|error| error.context(name))?;
    let edited: Vec<_> = edited.into_iter().flatten().collect();
    let output = request.output.then(|| module.write(&edited, &target)).transpose();
    Ok(Outcome {
        target: target.name().into(),
        unit: Unit::Instructions,
        functions: finished.into_iter().flatten().collect(),
        output: output.map_err(located)?.map(String::into_bytes),
    })
}
