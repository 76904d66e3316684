//! Runs llc or clang with the bridge loaded, and the pipeline inside it.

use super::functions::{Passes, Served};
use crate::recording::Recorder;
use crate::runner::Runner;
use crate::{Error, Result, heap};
use mirpipe_bridge::{Greeting, Request, Session};
use mirpipe_plugin_api::facts::History;
use mirpipe_plugin_api::{Stage, Target};
use std::process::Command;

/// A compiler that needs nothing more from the host, and may not have ended yet.
pub struct Run {
    pub session: Session,
    pub verdict: Verdict,
}

/// What mirpipe did in a compile.
pub enum Verdict {
    /// The bridge never spoke, or not to the end. If the compiler failed, that is why.
    Unheard,
    /// No plugin serves the target. The object is LLVM's own.
    NoTarget(Error),
    /// The compile is one that must be left to LLVM, and the object is LLVM's own.
    Declined { triple: String, why: String },
    /// The pipeline ran, and the object awaits its results.
    Served(Served),
}

/// Why serving stopped early.
pub enum Stop {
    /// The compiler has gone, and will say why itself.
    Closed,
    Failed(Error),
}

impl From<mirpipe_bridge::Error> for Stop {
    fn from(error: mirpipe_bridge::Error) -> Self {
        match error {
            mirpipe_bridge::Error::Closed => Self::Closed,
            error => Self::Failed(error.into()),
        }
    }
}

/// Runs `command`, which loads the bridge. If a pass fails, the compiler is ended.
pub fn supervise(
    runner: &Runner,
    recorder: Option<&Recorder>,
    mut command: Command,
) -> Result<Run> {
    heap::tune_child(&mut command);
    let mut session = Session::start(command)?;
    let verdict = match serve(&mut session, runner, recorder) {
        Ok(verdict) => verdict,
        Err(Stop::Closed) => Verdict::Unheard,
        Err(Stop::Failed(error)) => return Err(error),
    };
    Ok(Run { session, verdict })
}

fn serve(
    session: &mut Session,
    runner: &Runner,
    recorder: Option<&Recorder>,
) -> Result<Verdict, Stop> {
    let Greeting { triple, obstacle } = session.greeting()?;
    let target = match (runner.target(Some(&triple)), obstacle) {
        (_, Some(why)) => Err(Verdict::Declined { triple: triple.clone(), why }),
        (Ok(target), _) if target.supports(&triple) => Ok(target),
        (Ok(target), _) => {
            let message = format!("the code is for {triple}, not for {}", target.name());
            Err(Verdict::NoTarget(Error::new(message)))
        }
        (Err(error), _) => Err(Verdict::NoTarget(error)),
    };
    let target = match target {
        Ok(target) => target,
        Err(verdict) => return Ok(session.decline().map(|()| verdict)?),
    };
    let replaces = runner.pipeline.replaces();
    let request = Request {
        stages: Stage::ALL.into_iter().filter(|&stage| runner.uses(stage)).collect(),
        // Without either, LLVM's own locations are whole and no pass offers others.
        markers: runner.pipeline.provides::<History>() || replaces.contains("livedebugvalues"),
        collects: runner.pipeline.collects(),
        replaces: replaces.into_iter().map(Into::into).collect(),
        // LLVM keeps one core busy, and must not have to share it.
        threads: rayon::current_num_threads() - 1,
    };
    let passes = Passes { runner, recorder, target: &target, triple: &triple };
    let functions = session.serve(&request, &target, &passes)?;
    Ok(Verdict::Served(Served { target, functions, has_markers: request.markers }))
}
