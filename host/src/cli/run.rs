//! `mirpipe run`

use super::Status;
use super::destination::{self, Destination};
use super::diagnostics::{self, Times};
use super::setup::Setup;
use crate::input::{self, Loaded, Outcome, Request, Source};
use crate::pipeline::{Spec, parse_stage};
use crate::recording::Recording;
use crate::runner::{Runner, Settings};
use crate::{Error, Result, batch, output, terminal};
use mirpipe_plugin_api::Stage;
use mirpipe_report::{Detail, InputReport, Report, names};
use std::path::{Path, PathBuf};
use std::time::Instant;

#[derive(clap::Args)]
#[command(override_usage = "mirpipe run [OPTIONS] <PIPELINE> [INPUT]...\n       \
                            mirpipe run [OPTIONS] --passes <PASS,...> [INPUT]...")]
pub struct Args {
    /// A pipeline's file, or a name from `mirpipe pipelines`
    #[arg(required_unless_present = "passes")]
    pipeline: Option<PathBuf>,
    /// .ll, .bc or .mir files, recordings, folders of them, or `-` [default: the embedded sample]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Run these passes in place of a pipeline
    #[arg(long, value_name = "PASS,...", value_delimiter = ',', num_args = 1)]
    passes: Option<Vec<String>>,
    /// The stage that a MIR file is at: isel, pre-regalloc, post-regalloc or final
    #[arg(long, value_parser = parse_stage)]
    stage: Option<Stage>,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    outputs: Outputs,
    #[command(flatten)]
    debugging: Debugging,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
struct Outputs {
    /// Write the object of IR, or the edited text of MIR; a folder for several inputs
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The report's form
    #[arg(long, value_name = "FORM", default_value = "summary")]
    report: Form,
    /// Write the report to a file instead of standard output
    #[arg(long, value_name = "FILE")]
    report_file: Option<PathBuf>,
    /// Dump and report only this function
    #[arg(long, value_name = "FUNCTION", value_delimiter = ',')]
    filter: Vec<String>,
    /// Save what each stage of a live compile receives, to run on later without LLVM
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    /// Save the graphs and listings that passes make
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Debugging (to standard error)")]
struct Debugging {
    /// Dump each function before this pass
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    print_before: Vec<String>,
    /// Dump each function after this pass
    #[arg(long, value_name = "PASS", value_delimiter = ',')]
    print_after: Vec<String>,
    /// Dump each function after every pass
    #[arg(long)]
    print_after_all: bool,
    /// Dump each function after every pass that edits it
    #[arg(long)]
    print_changed: bool,
    /// Run the checking passes on each stage's input and after every edit
    #[arg(long)]
    verify_each: bool,
    /// Show the time of each pass
    #[arg(long)]
    time_passes: bool,
    /// Show every count that the passes keep
    #[arg(long)]
    stats: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq, Eq)]
enum Form {
    /// A few lines for each input
    Summary,
    /// Every variable's ranges, every label and every call
    Text,
    /// The same as data
    Json,
    /// One page that shows source, instructions, ranges and gaps
    Html,
    /// No report
    None,
}

impl Form {
    fn detail(self) -> Detail {
        match self {
            Self::Summary | Self::None => Detail::Totals,
            Self::Text | Self::Json => Detail::Full,
            Self::Html => Detail::Listing,
        }
    }

    fn render(self, report: &Report) -> String {
        match self {
            Self::Summary => report.summary(),
            Self::Text => report.text(),
            Self::Json => report.json(),
            Self::Html => report.html(source_text),
            Self::None => String::new(),
        }
    }
}

/// The text of a source file that debug info names, unless it is gone or is no ordinary source.
fn source_text(path: &str) -> Option<String> {
    const MAX_BYTES: u64 = 64 << 20;
    std::fs::metadata(path)
        .ok()
        .filter(|file| file.is_file() && (1..MAX_BYTES).contains(&file.len()))?;
    Some(String::from_utf8_lossy(&std::fs::read(path).ok()?).into_owned())
}

/// One input, with its files written and its messages ready.
struct Done {
    name: String,
    outcome: Outcome,
    messages: String,
}

pub fn run(mut args: Args, plugins: &[PathBuf]) -> Result<Status> {
    let start = Instant::now();
    let runner = args.runner(plugins)?;
    let sources = args.sources()?;
    let several = sources.len() > 1 || sources.iter().flatten().any(|source| source.found);
    args.setup.start_threads()?;

    let (mut status, mut inputs, mut times) = (Status::Success, Vec::new(), Times::default());
    let work = |source: &Option<Source>| args.process(&runner, source.as_ref(), several);
    let progress = || format!("{} pass runs", runner.progress());
    batch::for_each(&sources, work, progress, |result| match result {
        Ok(Done { name, outcome: Outcome { target, unit, functions, .. }, messages }) => {
            terminal::note(&messages);
            functions.iter().for_each(|function| times.add(function));
            let functions = functions.into_iter().map(|function| function.report).collect();
            inputs.push(InputReport::new(&name, &target, unit, functions));
        }
        Err(error) => {
            terminal::show(&error);
            status = Status::Unusable;
        }
    });
    if inputs.is_empty() {
        return Ok(status);
    }

    let report = Report::new(&runner.pipeline.name, inputs);
    let absent = |name: &&String| !report.functions().any(|it| names::is_called(&it.name, name));
    if let Some(name) = args.outputs.filter.iter().find(absent) {
        return Err(Error::new(format!("--filter: there is no function `{name}`"))
            .help("give its name in the source, or its symbol"));
    }
    args.outputs.deliver(&report)?;
    if args.debugging.stats {
        terminal::note(&report.statistics());
    }
    if args.debugging.time_passes {
        terminal::note(&times.table(start.elapsed()));
    }
    let found = report.functions().any(|function| !function.findings.is_empty());
    Ok(if found { status.max(Status::Findings) } else { status })
}

impl Args {
    fn runner(&mut self, plugins: &[PathBuf]) -> Result<Runner> {
        let spec = match &self.passes {
            Some(names) => {
                self.inputs.splice(0..0, self.pipeline.take());
                Spec::of_passes(names)
            }
            None => Spec::load(self.pipeline.as_deref().unwrap_or(Path::new("")))?,
        };
        let Debugging { print_before, print_after, .. } = &self.debugging;
        print_before
            .iter()
            .chain(print_after)
            .try_for_each(|name| spec.position(name).map(drop))?;
        let settings = Settings {
            print_before: print_before.clone(),
            print_after: print_after.clone(),
            print_after_all: self.debugging.print_after_all,
            print_changed: self.debugging.print_changed,
            filter: self.outputs.filter.clone(),
            verify_each: self.debugging.verify_each,
            time_passes: self.debugging.time_passes,
            detail: self.outputs.report.detail(),
            ..Settings::default()
        };
        self.setup.runner(spec, plugins, settings)
    }

    /// The inputs, where `None` is the embedded sample.
    fn sources(&self) -> Result<Vec<Option<Source>>> {
        let sources = input::find(&self.inputs)?;
        let Outputs { output, record, artifacts, report_file, .. } = &self.outputs;
        if [output, record, artifacts].iter().any(|path| path.is_some()) {
            destination::check_distinct(&sources)?;
        }
        if sources.len() > 1 && self.outputs.takes_stdout() {
            return Err(Error::new("several inputs cannot share `-o -`").help("name a folder"));
        }
        if let Some(path) = report_file {
            destination::check_report_file(path, output.iter().chain(&self.pipeline), &sources)?;
        }
        Ok(if sources.is_empty() { vec![None] } else { sources.into_iter().map(Some).collect() })
    }

    fn process(&self, runner: &Runner, source: Option<&Source>, several: bool) -> Result<Done> {
        let (input, stem) = match source {
            Some(source) => (Loaded::read(&source.path)?, destination::stem(source)),
            None => (Loaded::Recording(Recording::sample()?), "sample".into()),
        };
        tracing::info!("running {} on {}", runner.pipeline.name, input.name());
        let destination = Destination { stem: &stem, several };
        let Outputs { output, record, artifacts, .. } = &self.outputs;
        let path = output.as_ref().map(|path| destination.output(path, &input)).transpose()?;
        if let Some(path) = &path {
            destination::check_output(path, &input, self.outputs.report_file.as_ref())?;
        }
        let record = record.as_ref().map(|folder| destination.folder(folder));
        let request =
            Request { stage: self.stage, output: path.is_some(), record: record.as_deref() };
        let mut outcome = input.run(runner, request)?;
        if let (Some(path), Some(bytes)) = (path, outcome.output.take()) {
            output::write(&path, bytes)?;
        }
        if let Some(folder) = artifacts {
            destination
                .save_artifacts(folder, outcome.functions.iter().map(|each| &each.report))?;
        }
        let messages = diagnostics::render(&input, &outcome.functions);
        Ok(Done { name: input.name().into(), outcome, messages })
    }
}

impl Outputs {
    fn takes_stdout(&self) -> bool {
        self.output.as_deref().is_some_and(output::is_standard_stream)
    }

    fn deliver(&self, report: &Report) -> Result<()> {
        let text = self.report.render(report);
        match &self.report_file {
            Some(path) => output::write(path, text),
            None if self.takes_stdout() => {
                terminal::note(&text);
                Ok(())
            }
            None => output::print(text),
        }
    }
}
