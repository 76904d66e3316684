//! Works through several inputs at once, with progress on a terminal.

use crate::terminal;
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// How long a run goes before it shows progress, and how often that is redrawn.
const QUIET_TIME: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// The stack of a thread that does the work of the main thread.
const STACK_BYTES: usize = 8 << 20;

/// Calls `work` on each of `items`, on as many threads as the pool has, and hands the results to
/// `done` in order. `status` adds to the progress line.
///
/// These threads are not the pool's: they wait for LLVM while the pool runs the passes.
pub fn for_each<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
    status: impl Fn() -> String,
    mut done: impl FnMut(R),
) {
    let next = AtomicUsize::new(0);
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        for _ in 0..rayon::current_num_threads().min(items.len()) {
            let (sender, next, work) = (sender.clone(), &next, &work);
            let worker = move || {
                loop {
                    let index = next.fetch_add(1, Ordering::Relaxed);
                    let Some(item) = items.get(index) else { break };
                    let _ = sender.send((index, work(item)));
                }
            };
            let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
            if builder.spawn_scoped(scope, worker.clone()).is_err() {
                worker();
            }
        }
        drop(sender);
        let mut progress = Progress { start: Instant::now(), length: items.len(), bar: None };
        let (mut waiting, mut handed) = (BTreeMap::new(), 0);
        loop {
            match receiver.recv_timeout(TICK) {
                Ok((index, result)) => _ = waiting.insert(index, result),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
            while let Some(result) = waiting.remove(&handed) {
                progress.aside(|| done(result));
                handed += 1;
            }
            progress.show(handed + waiting.len(), &status);
        }
    });
}

/// A line on standard error, which is cleared when this is dropped.
struct Progress {
    start: Instant,
    length: usize,
    bar: Option<ProgressBar>,
}

impl Progress {
    fn show(&mut self, position: usize, status: impl Fn() -> String) {
        if self.start.elapsed() < QUIET_TIME || !terminal::stderr_is_interactive() {
            return;
        }
        let bar = self.bar.get_or_insert_with(|| {
            let template = "{spinner} [{bar:24}] {pos}/{len} inputs, {msg} ({elapsed})";
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            let bar = ProgressBar::new(self.length as u64).with_elapsed(QUIET_TIME);
            bar.with_style(style.progress_chars("=> "))
        });
        bar.set_message(status());
        bar.set_position(position as u64);
        bar.tick();
    }

    /// Runs `work`, which may print, with the line out of the way.
    fn aside(&self, work: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(work),
            None => work(),
        }
    }
}
