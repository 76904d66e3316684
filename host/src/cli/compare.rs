//! `mirpipe compare`

use super::Status;
use super::setup::Setup;
use crate::input::{self, Input, Loaded, Request};
use crate::pipeline::Spec;
use crate::runner::{Runner, Settings};
use crate::{Error, Result, batch, output, stock};
use mirpipe_report::{Comparison, Detail, InputReport, Report};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// The baseline: a pipeline, `stock` for LLVM alone, or a saved .json report
    a: PathBuf,
    /// The candidate, likewise
    b: PathBuf,
    /// .ll, .bc or .mir files, recordings, or folders of them
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// How much less than A's coverage B may have, in percent of A's
    #[arg(long, value_name = "PERCENT", default_value = "0", value_parser = parse_percent)]
    tolerance: f64,
    /// The comparison's form
    #[arg(long, value_name = "FORM", default_value = "text")]
    report: Form,
    #[command(flatten)]
    setup: Setup,
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum Form {
    /// The largest gains and losses
    Text,
    /// The same as tables
    Markdown,
    /// Every gain and loss, as data
    Json,
}

/// Where one side's figures come from.
enum Side {
    Saved(Report),
    Stock(Runner),
    Pipeline(Runner),
}

pub fn run(args: Args, plugins: &[PathBuf]) -> Result<Status> {
    let sides = [args.side(&args.a, plugins)?, args.side(&args.b, plugins)?];
    if args.inputs.is_empty() && !sides.iter().all(|side| matches!(side, Side::Saved(_))) {
        return Err(
            Error::new("there is no input to compare on").help("only two saved reports need none")
        );
    }
    args.setup.start_threads()?;
    let sources = input::find(&args.inputs)?;
    // Each input is read once for both sides, as it may be a pipe.
    let work = |source: &input::Source| {
        let input = Loaded::read(&source.path)?;
        Ok([sides[0].measure(&input)?, sides[1].measure(&input)?])
    };
    let mut results = Vec::new();
    batch::for_each(&sources, work, || "both sides".into(), |result| results.push(result));
    let (a, b): (Vec<_>, Vec<_>) =
        results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().map(<(_, _)>::from).unzip();
    let [side_a, side_b] = sides;
    let (a, b) = (side_a.report(&args.a, a), side_b.report(&args.b, b));
    let comparison = Comparison::new(&a, &b, args.tolerance).map_err(Error::new)?;
    output::print(match args.report {
        Form::Text => comparison.text(),
        Form::Markdown => comparison.markdown(),
        Form::Json => comparison.json(),
    })?;
    Ok(if comparison.regressed { Status::Findings } else { Status::Success })
}

impl Args {
    fn side(&self, name: &Path, plugins: &[PathBuf]) -> Result<Side> {
        let settings = Settings { detail: Detail::Full, ..Settings::default() };
        if name.extension().is_some_and(|extension| extension == "json") {
            saved(name).map(Side::Saved)
        } else if name == "stock" {
            self.setup
                .without_passes()
                .runner(Spec::of_passes(&[]), plugins, settings)
                .map(Side::Stock)
        } else {
            self.setup.runner(Spec::load(name)?, plugins, settings).map(Side::Pipeline)
        }
    }
}

impl Side {
    fn measure(&self, input: &Loaded) -> Result<Option<InputReport>> {
        match (self, input) {
            (Self::Saved(_), _) => Ok(None),
            (Self::Stock(runner), Loaded::Ir(input)) => stock::report(runner, input).map(Some),
            (Self::Stock(_), _) => {
                Err(Error::new("`stock` needs LLVM IR to compile").context(input.name()))
            }
            (Self::Pipeline(runner), _) => {
                let outcome = input.run(runner, Request::default())?;
                let functions =
                    outcome.functions.into_iter().map(|function| function.report).collect();
                Ok(Some(InputReport::new(input.name(), &outcome.target, outcome.unit, functions)))
            }
        }
    }

    fn report(self, name: &Path, measured: Vec<Option<InputReport>>) -> Report {
        let inputs = match self {
            Self::Saved(report) => report.inputs,
            _ => measured.into_iter().flatten().collect(),
        };
        Report::new(&name.display().to_string(), inputs)
    }
}

fn saved(path: &Path) -> Result<Report> {
    let Input { name, bytes, .. } = Input::read(path)?;
    let text = String::from_utf8_lossy(&bytes);
    Report::from_json(text.trim_start_matches('\u{feff}')).map_err(|error| {
        Error::new(format!("this is not a report of `--report json`: {error}")).context(&name)
    })
}

fn parse_percent(text: &str) -> Result<f64, String> {
    let percent =
        text.trim_end_matches('%').parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.ok_or_else(|| "expected a number from 0 to 100".into())
}
