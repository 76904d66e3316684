//! The options that turn a pipeline into a runner.

use crate::pipeline::Spec;
use crate::runner::{Runner, Settings};
use crate::{Error, Result};
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// Changes to a pipeline, and how it is run.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Pipeline")]
pub struct Setup {
    /// Set an option of a pass
    #[arg(long, value_name = "PASS.OPTION=VALUE")]
    set: Vec<String>,
    /// Leave a pass out
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    skip: Vec<String>,
    /// Leave out the passes that are listed after this one
    #[arg(long, value_name = "PASS")]
    stop_after: Option<String>,
    /// The target's name or triple, in place of the input's
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// Add an argument for llc
    #[arg(long = "llc-arg", value_name = "ARG", allow_hyphen_values = true)]
    llc_args: Vec<String>,
    /// The number of threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

/// More threads than this only use up memory.
const MAX_JOBS: usize = 256;

impl Setup {
    /// Sizes the thread pool. Call it once, before any work.
    pub fn start_threads(&self) -> Result<()> {
        let jobs = self.jobs.map_or(0, |jobs| jobs.get().min(MAX_JOBS));
        rayon::ThreadPoolBuilder::new().num_threads(jobs).build_global().map_err(Error::new)
    }

    /// The same, without the changes that name a pass.
    pub fn without_passes(&self) -> Self {
        Self { set: Vec::new(), skip: Vec::new(), stop_after: None, ..self.clone() }
    }

    /// Loads the plugins, then changes and checks `spec`.
    pub fn runner(
        &self,
        mut spec: Spec,
        plugins: &[PathBuf],
        settings: Settings,
    ) -> Result<Runner> {
        let registry = spec.registry(plugins)?;
        self.set.iter().try_for_each(|assignment| spec.set(assignment, &registry))?;
        self.stop_after.iter().try_for_each(|name| spec.stop_after(name))?;
        self.skip.iter().try_for_each(|name| spec.skip(name))?;
        spec.llc_args.extend_from_slice(&self.llc_args);
        let pipeline = spec.check(&registry)?;
        Runner::new(registry, pipeline, Settings { target: self.target.clone(), ..settings })
    }
}
