//! Runs a plan's jobs. What clang's own jobs write stays in files without a name until all of
//! them have succeeded, so neither an interrupt nor a failure leaves anything behind.

use super::job::{Job, Prospect};
use super::plan::Plan;
use crate::error::contain;
use crate::live::{Run, Verdict, supervise};
use crate::runner::Runner;
use crate::{Error, Result, output};
use mirpipe_bridge::{Exit, Process, Toolchain};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The pipeline's llc arguments that start with this also go to clang. The others choose the
/// code, which here is for clang's own arguments to do.
const DEBUG_OPTION: &str = "-experimental-debug-";

pub struct Build<'a> {
    pub toolchain: Toolchain,
    pub runner: Runner,
    /// Standard input, if a job reads it.
    pub stdin: Option<&'a [u8]>,
    /// Tells the user why a source gains nothing.
    pub notice: &'a dyn Fn(&OsStr, &str),
}

/// A file without a name, which other processes reach through this one's descriptor.
struct Scratch(File);

impl Scratch {
    fn new() -> Result<Self> {
        Ok(Self(Process::input(&[])?))
    }

    fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd()).into()
    }

    fn read(&self) -> Result<Vec<u8>> {
        fs::read(self.path()).map_err(|error| Error::io("read", &self.path(), error))
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        fs::write(self.path(), bytes).map_err(|error| Error::io("write", &self.path(), error))
    }
}

impl Build<'_> {
    /// Whether it succeeded. `None` leaves the command to the driver, to fail in its own words.
    pub fn run(&self, plan: Plan) -> Result<Option<bool>> {
        let Plan { mut jobs, warnings: mut messages } = plan;
        let (mut printed, mut results, mut intermediates) = (Vec::new(), Vec::new(), Vec::new());
        for index in 0..jobs.len() {
            let mut job = jobs[index].clone();
            let scratch = Scratch::new()?;
            let output = job.redirect(&scratch.path());
            let mut exit = match self.run_job(&job, &scratch) {
                Ok(exit) => exit,
                Err(error) => return Ok(self.give_up(&jobs, &error)),
            };
            printed.append(&mut exit.output);
            messages.append(&mut exit.messages);
            if !exit.status.success() {
                // Errors in the only source need not be found twice.
                let in_source =
                    jobs.len() == 1 && exit.status.code() == Some(1) && diagnoses(&messages);
                let Some(output) = output.filter(|_| in_source) else { return Ok(None) };
                remove_stale(output.as_ref());
                return show(&printed, &messages).map(|()| Some(false));
            }
            match output {
                Some(output) if feed(&mut jobs[index + 1..], &output, &scratch) => {
                    intermediates.push(scratch);
                }
                Some(output) => results.push((index, output, scratch.read()?)),
                None => {}
            }
        }
        for (index, path, bytes) in results {
            let write = if jobs[index].renames_output() { output::replace } else { output::write };
            if let Err(error) = write(path.as_ref(), bytes) {
                return Ok(self.give_up(&jobs, &error));
            }
        }
        show(&printed, &messages).map(|()| Some(true))
    }

    /// Leaves the command to the driver, and says so for each source that would have gained.
    fn give_up(&self, jobs: &[Job], error: &Error) -> Option<bool> {
        for job in jobs.iter().filter(|job| job.prospect() == Prospect::Gain) {
            (self.notice)(job.source(), &error.to_string());
        }
        None
    }

    fn run_job(&self, job: &Job, object: &Scratch) -> Result<Exit> {
        if job.prospect() == Prospect::Gain {
            match contain(|| self.improve(job, object)).flatten() {
                Ok(exit) => return Ok(exit),
                Err(error) => (self.notice)(job.source(), &error.to_string()),
            }
        }
        Ok(Process::start(self.command(job)?)?.wait()?)
    }

    /// After an error, `object` is of no use and the job must run again as it is.
    fn improve(&self, job: &Job, object: &Scratch) -> Result<Exit> {
        let mut loaded = job.clone();
        loaded.add([OsString::from("-load"), self.toolchain.bridge()?.into()]);
        let options = self.runner.pipeline.llc_args.iter();
        let options = options.filter(|each| each.starts_with(DEBUG_OPTION));
        loaded.add(options.flat_map(|each| ["-mllvm", each]));
        let Run { session, verdict } = supervise(&self.runner, None, self.command(&loaded)?)?;
        let exit = session.wait()?;
        match verdict {
            _ if exit.status.code() == Some(1) && diagnoses(&exit.messages) => {}
            _ if !exit.status.success() => {
                return Err(Error::new(format!("with the bridge, clang failed ({})", exit.status)));
            }
            Verdict::Served(served) => {
                served.check()?;
                object.write(&served.rewriter().rewrite(&object.read()?).map_err(Error::new)?)?;
            }
            Verdict::Declined { why, .. } => (self.notice)(job.source(), &why),
            Verdict::NoTarget(error) => (self.notice)(job.source(), &error.to_string()),
            Verdict::Unheard => return Err(Error::new("clang did not run the bridge")),
        }
        Ok(exit)
    }

    fn command(&self, job: &Job) -> Result<Command> {
        let mut command = job.command();
        if let Some(bytes) = self.stdin.filter(|_| job.reads_stdin()) {
            command.stdin(Process::input(bytes)?);
        }
        Ok(command)
    }
}

/// Whether clang got as far as counting the errors in a source. Otherwise the fault may lie in
/// how it was run.
fn diagnoses(messages: &[u8]) -> bool {
    let text = String::from_utf8_lossy(messages);
    text.ends_with(" generated.\n") && !text.contains("/proc/") && !text.contains("load plugin")
}

/// Has the `later` jobs read `scratch` in place of `output`, and returns whether any does.
fn feed(later: &mut [Job], output: &OsStr, scratch: &Scratch) -> bool {
    let path = scratch.path();
    output != "-" && later.iter_mut().fold(false, |any, job| job.feed(output, &path) | any)
}

/// Like clang, leaves no earlier object behind a failed compile.
fn remove_stale(output: &Path) {
    if output.is_file() && !output::is_standard_stream(output) {
        let _ = fs::remove_file(output);
    }
}

fn show(printed: &[u8], messages: &[u8]) -> Result<()> {
    let _ = std::io::stderr().write_all(messages);
    output::print(printed)
}
