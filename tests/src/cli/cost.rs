//! The time and memory that a command takes.

use mirpipe_tests::Result;
use std::collections::HashMap;
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Cost {
    /// The wall time of the fastest run.
    pub seconds: f64,
    /// The least user and system time of a run, over all its processes.
    pub cpu_seconds: f64,
    /// The sum of each process's peak resident memory.
    pub megabytes: f64,
}

/// Runs `commands` in turn, `runs` times. The first run also gives the memory.
pub fn measure<const N: usize>(mut commands: [Command; N], runs: u32) -> Result<[Cost; N]> {
    let mut costs = [Cost { seconds: f64::MAX, cpu_seconds: f64::MAX, megabytes: 0.0 }; N];
    for run in 0..runs {
        for (command, cost) in commands.iter_mut().zip(&mut costs) {
            let (start, spent) = (Instant::now(), cpu_of_children()?);
            if run == 0 {
                cost.megabytes = peak_memory(command.stdin(Stdio::null()).stdout(Stdio::null()))?;
            } else {
                mirpipe_tests::run(command)?;
            }
            cost.seconds = cost.seconds.min(start.elapsed().as_secs_f64());
            cost.cpu_seconds = cost.cpu_seconds.min(cpu_of_children()? - spent);
        }
    }
    Ok(costs)
}

/// The seconds that all ended descendants have used, which Linux counts in hundredths.
fn cpu_of_children() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks = fields.skip(13).take(2).map(str::parse::<f64>);
    Ok(ticks.sum::<std::result::Result<f64, _>>()? / 100.0)
}

/// The kernel tells a parent only the peak of its largest descendant, so each one's is polled.
fn peak_memory(command: &mut Command) -> Result<f64> {
    let mut child = command.spawn().map_err(|error| format!("{command:?}: {error}"))?;
    let mut peaks = HashMap::new();
    loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(peaks.values().sum::<f64>() / 1024.0),
            Some(status) => return Err(format!("{command:?}: {status}").into()),
            None => {}
        }
        let mut pending = vec![child.id()];
        while let Some(process) = pending.pop() {
            peaks.extend(peak_kilobytes(process).map(|peak| (process, peak)));
            pending.extend(children(process));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn peak_kilobytes(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

fn children(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten();
    let lists =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists.collect::<String>().split_whitespace().filter_map(|id| id.parse().ok()).collect()
}
