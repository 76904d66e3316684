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
    /// The sum of each process's peak resident memory.
    pub megabytes: f64,
}

/// Runs each of `commands` once for its memory, and then `runs` times in turn for its time.
pub fn measure<const N: usize>(mut commands: [Command; N], runs: u32) -> Result<[Cost; N]> {
    let mut costs = [Cost { seconds: f64::INFINITY, megabytes: 0.0 }; N];
    for (command, cost) in commands.iter_mut().zip(&mut costs) {
        cost.megabytes = peak_memory(command.stdin(Stdio::null()).stdout(Stdio::null()))?;
    }
    for _ in 0..runs {
        for (command, cost) in commands.iter_mut().zip(&mut costs) {
            let start = Instant::now();
            mirpipe_tests::run(command)?;
            cost.seconds = cost.seconds.min(start.elapsed().as_secs_f64());
        }
    }
    Ok(costs)
}

/// The kernel tells a parent only the peak of its largest descendant, so each one's is polled.
fn peak_memory(command: &mut Command) -> Result<f64> {
    let mut child = command.spawn().map_err(|error| format!("{command:?}: {error}"))?;
    let mut peaks = HashMap::new();
    while child.try_wait()?.is_none() {
        let mut pending = vec![child.id()];
        while let Some(process) = pending.pop() {
            peaks.extend(peak_kilobytes(process).map(|peak| (process, peak)));
            pending.extend(children(process));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(peaks.values().sum::<f64>() / 1024.0)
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
