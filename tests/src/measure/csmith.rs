//! Compiles random programs, and demands identical code and valid DWARF every time.

use mirpipe_tests::dwarf::Summary;
use mirpipe_tests::{Result, Target, assert_same_code, compile, corpus, stock, verify_dwarf};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};

const LEVELS: [&str; 4] = ["-O1", "-O2", "-O3", "-Os"];
const FRAME_POINTERS: [&str; 2] = ["-fomit-frame-pointer", "-fno-omit-frame-pointer"];

#[derive(clap::Args)]
pub struct Args {
    /// How many programs to compile for each target
    #[arg(long, default_value_t = 300)]
    count: u64,
    /// The first program's seed, which also picks its options
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The targets
    #[arg(long, value_delimiter = ',', default_value = "x86_64,aarch64")]
    target: Vec<Target>,
    /// Keep the files of each failure in this folder
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let seeds = (0..args.count).into_par_iter().map(|index| args.seed.wrapping_add(index));
    let failed: usize = seeds.map(|seed| failures(args, seed)).sum::<Result<_>>()?;
    let summary = format!("{failed} of {} compiles failed", args.count * args.target.len() as u64);
    if failed > 0 {
        return Err(summary.into());
    }
    println!("{summary}");
    Ok(())
}

/// On how many targets the program of `seed` fails.
fn failures(args: &Args, seed: u64) -> Result<usize> {
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("program.c");
    corpus::csmith(seed, &source)?;
    let options = [LEVELS[seed as usize % 4], FRAME_POINTERS[seed as usize / 4 % 2]];
    let mut failed = 0;
    for &target in &args.target {
        let Err(error) = check(&source, target, options) else { continue };
        eprintln!("seed {seed}, {target}, {}: {error}", options.join(" "));
        failed += 1;
        if let Some(kept) = args.keep.as_ref().map(|it| it.join(format!("{seed}-{target}"))) {
            fs::create_dir_all(&kept)?;
            for file in folder.path().read_dir()?.flatten() {
                fs::copy(file.path(), kept.join(file.file_name()))?;
            }
        }
    }
    Ok(failed)
}

fn check(source: &Path, target: Target, options: [&str; 2]) -> Result<()> {
    let [ir, ours, theirs] = ["ll", "o", "stock.o"].map(|it| source.with_extension(it));
    target.emit_ir(source, &[corpus::CSMITH_FLAGS, options].concat(), &ir)?;
    stock(&ir, &[], &theirs)?;
    compile("o2-debug", &ir, &["--jobs=1"], &ours)?;
    if fs::read(&ours)? == fs::read(&theirs)? {
        return Err("the compile was left to LLVM".into());
    }
    assert_same_code(&theirs, &ours)?;
    verify_dwarf(&ours)?;
    Summary::of_object(&ours, target)?.assert_keeps(&Summary::of_object(&theirs, target)?)
}
