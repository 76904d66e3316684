//! Covered bytes, arguments and size, as ratios to stock's.

use crate::Inputs;
use mirpipe_tests::judge::{Build, Compiler, Level, Program};
use mirpipe_tests::{Result, Statistics, Target, corpus};
use rayon::prelude::*;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[arg(long, default_value = "O2")]
    level: Level,
    /// mirpipe's pipeline, if not its default
    #[arg(long)]
    pipeline: Option<String>,
}

/// Stock's figures, then ours.
type Pair = [Statistics; 2];

pub fn run(args: &Args) -> Result<()> {
    let programs = args.inputs.programs(&corpus::CLANG)?;
    for &target in &args.inputs.target {
        let pairs = programs.par_iter().map(|program| measure(args, program, target));
        let pairs = pairs.collect::<Result<Vec<_>>>()?;
        let titles = ["Covered bytes", "Without entry values", "Arguments", "Linked size"];
        println!("| {target:16} |{}", titles.map(|title| format!(" {title:>20} |")).concat());
        println!("|{:-<18}|{}", "", format!("{:->22}|", ":").repeat(titles.len()));
        programs.iter().zip(&pairs).for_each(|(program, pair)| print_row(&program.name, pair));
        print_row("all", &[0, 1].map(|side| pairs.iter().map(|pair| pair[side]).sum()));
        println!();
    }
    Ok(())
}

fn measure(args: &Args, program: &Program, target: Target) -> Result<Pair> {
    let stock = Build::new(Compiler::Stock, args.level, target);
    let ours = Build { compiler: Compiler::Mirpipe, pipeline: args.pipeline.clone(), ..stock };
    Ok([
        Statistics::of(&stock.object(program)?, target)?,
        Statistics::of(&ours.object(program)?, target)?,
    ])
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
