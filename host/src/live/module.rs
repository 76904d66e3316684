//! Runs the pipeline on one module, in whichever compiler or linker holds it.

use super::functions::{Passes, Served};
use crate::error::contain;
use crate::recording::Recorder;
use crate::runner::Runner;
use crate::{Error, Result};
use mirpipe_bridge::{Generated, Object, Request, Session};
use mirpipe_plugin_api::abi::LoadedTarget;
use mirpipe_plugin_api::facts::History;
use mirpipe_plugin_api::{Stage, Target};
use mirpipe_report::Detail;

/// Why a module was not served to the end.
pub enum Stop {
    /// The compiler has gone, and will say why itself.
    Closed,
    /// The compile is one that must be left to LLVM, for this reason.
    Obstacle(String),
    Failed(Error),
}

impl From<mirpipe_bridge::Error> for Stop {
    fn from(error: mirpipe_bridge::Error) -> Self {
        match error {
            mirpipe_bridge::Error::Closed => Self::Closed,
            mirpipe_bridge::Error::Obstacle(why) => Self::Obstacle(why),
            error => Self::Failed(error.into()),
        }
    }
}

/// What the pipeline needs of the bridge.
pub fn request(runner: &Runner) -> Request {
    let replaces = runner.pipeline.replaces();
    let is_needed = |&stage: &Stage| stage == Stage::Final || runner.uses(stage);
    Request {
        stages: Stage::ALL.into_iter().filter(is_needed).collect(),
        markers: leaves_markers(runner),
        collects: runner.pipeline.collects(),
        replaces: replaces.into_iter().map(Into::into).collect(),
        hides: runner.pipeline.edits_for_llvm(),
        strips: false,
        culprits: runner.settings.detail > Detail::Totals,
        // LLVM keeps one core busy, and must not have to share it.
        threads: rayon::current_num_threads() - 1,
    }
}

/// If not, LLVM's own locations are whole and no pass offers others.
fn leaves_markers(runner: &Runner) -> bool {
    runner.pipeline.provides::<History>() || runner.pipeline.replaces().contains("livedebugvalues")
}

/// The plugin that serves `triple`.
pub fn target(runner: &Runner, triple: &str) -> Result<LoadedTarget> {
    let target = runner.target(Some(triple))?;
    if !target.supports(triple) {
        return Err(Error::new(format!("the code is for {triple}, not for {}", target.name())));
    }
    Ok(target)
}

/// Runs the passes, and returns their results with the object that awaits them, unless the compile
/// generates no code.
pub fn serve(
    session: &mut Session,
    runner: &Runner,
    recorder: Option<&Recorder>,
    target: LoadedTarget,
) -> Result<Option<(Served, Object)>, Stop> {
    let triple = session.greeting.triple.clone();
    let passes = Passes { runner, recorder, target: &target, triple: &triple };
    let generated = contain(|| session.serve(&target, &passes)).map_err(Stop::Failed)??;
    Ok(generated.map(|Generated { functions, object }| {
        (Served { target, functions, has_markers: leaves_markers(runner) }, object)
    }))
}
