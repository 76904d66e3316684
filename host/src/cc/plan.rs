//! Reads what `clang -###` prints.

use super::job::{Job, is_any};
use mirpipe_bridge::Process;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::process::Command;

/// What the driver would do.
#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// Its jobs, in order.
    pub jobs: Vec<Job>,
    /// Its own warnings, such as those about unused arguments.
    pub warnings: Vec<u8>,
}

impl Plan {
    /// Asks the driver. There is no plan for a command that it rejects.
    pub fn of(compiler: &OsStr, arguments: &[OsString]) -> Option<Self> {
        let mut command = Command::new(compiler);
        // Standard input is inherited, because it may be a response file.
        command.arg("-###").args(arguments);
        let exit = Process::start(command).and_then(Process::wait).ok()?;
        // Anything on standard output is the answer to a question such as `--version`.
        (exit.status.success() && exit.output.is_empty()).then(|| Self::parse(&exit.messages))?
    }

    fn parse(mut text: &[u8]) -> Option<Self> {
        let mut plan = Self::default();
        while !text.is_empty() {
            let mut words = Vec::new();
            while let Some(rest) = text.strip_prefix(b" \"") {
                text = rest;
                words.push(quoted(&mut text)?);
            }
            let length = text.iter().position(|&byte| byte == b'\n')? + 1;
            let line = text.split_off(..length)?;
            let says = |kind: &str| line.windows(kind.len()).any(|each| each == kind.as_bytes());
            if says("error: ") {
                return None;
            } else if ["warning: ", "note: ", "remark: "].into_iter().any(says) {
                plan.warnings.extend(line);
            }
            unrecord_listing(&mut words);
            plan.jobs.extend((!words.is_empty()).then_some(Job(words)));
        }
        Some(plan)
    }
}

/// Takes `-###` out of the driver's command line where a job puts that into the object.
fn unrecord_listing(words: &mut [OsString]) {
    const FLAG: &[u8] = b" -###";
    for index in 1..words.len() {
        if is_any(&words[index - 1], &["-record-command-line", "-dwarf-debug-flags"]) {
            let mut line = std::mem::take(&mut words[index]).into_vec();
            if let Some(start) = line.windows(FLAG.len()).position(|each| each == FLAG) {
                line.drain(start..start + FLAG.len());
            }
            words[index] = OsString::from_vec(line);
        }
    }
}

/// Takes the text up to and with the closing quote.
fn quoted(text: &mut &[u8]) -> Option<OsString> {
    let mut word = Vec::new();
    loop {
        match *text.split_off_first()? {
            b'"' => return Some(OsString::from_vec(word)),
            b'\\' => word.push(*text.split_off_first()?),
            byte => word.push(byte),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn jobs_and_warnings_are_told_from_the_banner() {
        let warning = "clang: warning: -lm: 'linker' input unused\n";
        let jobs = " (in-process)\n \"cc\" \"-DA=\\\"\\$ \\\\\" \"two\nlines\" \"\"\n \"ld\"\n";
        let plan = Plan::parse(format!("clang version 22\n{warning}{jobs}").as_bytes()).unwrap();
        let job = |words: &[&str]| Job(words.iter().map(Into::into).collect());
        assert_eq!(plan.jobs, [job(&["cc", "-DA=\"$ \\", "two\nlines", ""]), job(&["ld"])]);
        assert_eq!(plan.warnings, warning.as_bytes());
    }

    #[test]
    fn errors_and_broken_text_give_no_plan() {
        assert_eq!(Plan::parse(b"clang: error: no input files\n"), None);
        assert_eq!(Plan::parse(b" \"cc\" \"-c"), None);
    }
}
