//! What a run says on standard error: findings and times.

use crate::input::Loaded;
use crate::runner::Finished;
use crate::{Error, terminal};
use mirpipe_plugin_api::Stage;
use std::fmt::Write;
use std::time::Duration;

/// Each function's dumps, then its findings with their lines of the input.
pub fn render(input: &Loaded, functions: &[Finished]) -> String {
    let any = functions.iter().any(|function| !function.report.findings.is_empty());
    let text = match input {
        Loaded::Mir(file) if any => str::from_utf8(&file.bytes).unwrap_or(""),
        _ => "",
    };
    let lines: Vec<_> = text.lines().collect();
    let color = terminal::stderr_has_color();
    let mut all = String::new();
    for Finished { report, dumps, .. } in functions {
        all += dumps;
        for finding in &report.findings {
            let (pass, stage) = (&finding.pass, finding.stage);
            let function = mirpipe_report::names::short(&report.name);
            let mut note = format!("found by `{pass}` in `{function}` at {stage}");
            if let Some(culprit) = &finding.after {
                let _ = write!(note, ", after the edits of `{culprit}`");
            }
            let number = finding.line.unwrap_or(0) as usize;
            let error = Error::new(&finding.message);
            let error = match (lines.get(number.wrapping_sub(1)), &finding.instruction) {
                (Some(line), _) => {
                    let span = line.len() - line.trim_start().len()..line.trim_end().len();
                    error.on_line(input.name(), number, line, span)
                }
                (None, Some(instruction)) => {
                    let _ = write!(note, ", at {instruction}");
                    error.context(input.name())
                }
                (None, None) => error.context(input.name()),
            };
            let _ = writeln!(all, "{}", error.note(note).render(color));
        }
    }
    all
}

/// The time of each pass at each stage, over all functions and threads.
#[derive(Default)]
pub struct Times(Vec<(Stage, String, Duration)>);

impl Times {
    pub fn add(&mut self, function: &Finished) {
        for (run, &time) in function.report.runs.iter().zip(&function.times) {
            match self.0.iter_mut().find(|row| row.0 == run.stage && row.1 == run.pass) {
                Some(row) => row.2 += time,
                None => self.0.push((run.stage, run.pass.clone(), time)),
            }
        }
    }

    pub fn table(&self, wall: Duration) -> String {
        let total: Duration = self.0.iter().map(|row| row.2).sum();
        let millis = |time: Duration| time.as_secs_f64() * 1e3;
        let mut table = format!("{:>10} {:>6}  pass\n", "CPU ms", "share");
        for (stage, pass, time) in &self.0 {
            let share = 100.0 * time.div_duration_f64(total.max(Duration::from_nanos(1)));
            let _ = writeln!(table, "{:>10.2} {share:>5.1}%  {pass} ({stage})", millis(*time));
        }
        let (total, wall) = (millis(total), millis(wall));
        table + &format!("{total:>10.2} 100.0%  all passes, in a run of {wall:.0} ms\n")
    }
}
