//! Covered bytes, arguments and size, as ratios to stock's.

use crate::Inputs;
use mirpipe_tests::{Result, Statistics, Target, assert_same_code, compile, corpus};
use rayon::prelude::*;
use std::path::Path;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The pipeline to measure
    #[arg(long, default_value = "o2-debug")]
    pipeline: String,
    /// An option for the pipeline, as for `mirpipe run`
    #[arg(long, value_name = "PASS.OPTION=VALUE")]
    set: Vec<String>,
    /// An argument that the stock compile needs in order to match the pipeline's
    #[arg(long, allow_hyphen_values = true)]
    stock_arg: Vec<String>,
}

/// Stock's figures, then ours.
type Pair = [Statistics; 2];

pub fn run(args: &Args) -> Result<()> {
    for &target in &args.inputs.target {
        let programs = args.inputs.programs(target)?;
        let pairs = programs.par_iter().map(|(_, ir)| measure(args, ir, target));
        let pairs = pairs.collect::<Result<Vec<_>>>()?;
        let rows = || programs.iter().map(|(name, _)| name.as_str()).zip(&pairs);
        let total = |prefix: &str| {
            let chosen = || rows().filter(|(name, _)| name.starts_with(prefix));
            [0, 1].map(|side| chosen().map(|(_, pair)| pair[side]).sum())
        };
        let titles = ["Covered bytes", "Without entry values", "Arguments", "Linked size"];
        println!("| {target:16} |{}", titles.map(|title| format!(" {title:>20} |")).concat());
        println!("|{:-<18}|{}", "", format!("{:->22}|", ":").repeat(titles.len()));
        rows().for_each(|(name, pair)| print_row(name, pair));
        if rows().any(|(name, _)| name.starts_with("stb_")) {
            print_row("stb", &total("stb_"));
        }
        print_row("all", &total(""));
        println!();
    }
    Ok(())
}

fn measure(args: &Args, ir: &Path, target: Target) -> Result<Pair> {
    let folder = tempfile::tempdir()?;
    let ours = folder.path().join("ours.o");
    let options: Vec<_> = args.set.iter().flat_map(|it| ["--set", it]).collect();
    compile(&args.pipeline, ir, &options, &ours)?;
    let stock_arguments: Vec<_> = args.stock_arg.iter().map(String::as_str).collect();
    let stock = corpus::stock_object(ir, &stock_arguments)?;
    assert_same_code(&stock, &ours).map_err(|error| format!("{}: {error}", ir.display()))?;
    Ok([Statistics::of(&stock, target)?, Statistics::of(&ours, target)?])
}

fn print_row(name: &str, pair: &Pair) {
    let [stock, ours] =
        pair.map(|it| [it.covered, it.covered_directly, it.arguments, it.linked_size]);
    let cells = stock.into_iter().zip(ours).map(|(stock, ours)| match stock {
        0 => format!(" {:>20} |", format!("{ours} for none")),
        _ => format!(" {:>20} |", format!("{:.3} of {stock}", ours as f64 / stock as f64)),
    });
    println!("| {name:16} |{}", cells.collect::<String>());
}
