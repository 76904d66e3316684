//! `mirpipe compare`

use super::Status;
use super::setup::Setup;
use crate::input::{self, Input, Loaded, Request};
use crate::pipeline::Spec;
use crate::plugins::Registry;
use crate::program::{self, Program};
use crate::runner::{Runner, Settings};
use crate::{Error, Result, batch, output, stock};
use mirpipe_report::{Comparison, Detail, InputReport, Report};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// The baseline: an object or program, a saved JSON report, a pipeline, or `stock` for LLVM alone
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
    /// A saved report, or that of a program.
    Measured(Vec<InputReport>),
    Stock(Runner),
    Pipeline(Runner),
}

pub fn run(args: Args, plugins: &[PathBuf]) -> Result<Status> {
    let registry = Spec::of_passes(&[]).registry(plugins)?;
    let sides = [args.side(&args.a, &registry, plugins)?, args.side(&args.b, &registry, plugins)?];
    if args.inputs.is_empty() && !sides.iter().all(|side| matches!(side, Side::Measured(_))) {
        return Err(Error::new("there is no input to compare on")
            .help("only objects, programs and saved reports need none"));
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
    let (a, b) = (side_a.report(&args.a, a, &registry), side_b.report(&args.b, b, &registry));
    let comparison = Comparison::new(&a, &b, args.tolerance).map_err(Error::new)?;
    output::print(match args.report {
        Form::Text => comparison.text(),
        Form::Markdown => comparison.markdown(),
        Form::Json => comparison.json(),
    })?;
    Ok(if comparison.regressed { Status::Findings } else { Status::Success })
}

impl Args {
    fn side(&self, name: &Path, registry: &Registry, plugins: &[PathBuf]) -> Result<Side> {
        let settings = Settings { detail: Detail::Full, ..Settings::default() };
        let start = program::start_of(name);
        let text = start.strip_prefix(input::BYTE_ORDER_MARK).unwrap_or(&start).trim_ascii_start();
        // No pipeline starts with a brace. The name decides only for a file that says nothing.
        let is_named_json = name.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
        if program::is_compiled(&start) {
            Ok(Side::Measured(vec![
                Program::load(name, registry)?.report(&name.display().to_string()),
            ]))
        } else if text.starts_with(b"{") || (text.is_empty() && is_named_json) {
            Ok(Side::Measured(saved(name)?.inputs))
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
            (Self::Measured(_), _) => Ok(None),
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

    fn report(
        self,
        name: &Path,
        measured: Vec<Option<InputReport>>,
        registry: &Registry,
    ) -> Report {
        let measured = measured.into_iter().flatten().collect();
        let (inputs, registry) = match self {
            Self::Measured(inputs) => (inputs, registry),
            Self::Stock(ref runner) | Self::Pipeline(ref runner) => (measured, &runner.registry),
        };
        let mut report = Report::new(&name.display().to_string(), inputs);
        report.discount_entry_values(&program::canonical_registers(registry));
        report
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
