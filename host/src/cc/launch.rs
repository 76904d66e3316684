//! Runs a command with the bridge loaded, and runs it again if mirpipe cannot finish a module.
//!
//! By then the module has lost LLVM's own debug info, so the compiler is stopped before it writes
//! anything. The second run leaves that module to LLVM, and a third leaves it the whole command.

use super::{Options, REFUSED};
use crate::error::contain;
use crate::live::module::{self, Stop};
use crate::runner::Runner;
use crate::{Error, Result, output};
use mirpipe_bridge::{Exit, Object, Process, Session};
use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

/// A command that generates code with LLVM.
pub trait Compiler: Sync {
    /// What a message about the whole command calls it.
    fn subject(&self) -> &str;
    fn bridge(&self) -> &Path;
    /// The command as the user gave it.
    fn alone(&self) -> Result<Command>;
    /// The command with the bridge loaded.
    fn loaded(&self, variant: Variant) -> Result<Command>;
    /// Takes the launcher's flags out of what the last run has recorded of its command line.
    fn unrecord(&self, _: Option<&mut Exit>) -> Result<()> {
        Ok(())
    }
}

/// How one run differs from the user's command.
#[derive(Clone, Copy, Default)]
pub struct Variant<'a> {
    /// More flags for the compiler.
    pub flags: &'a [&'a str],
    /// Whether it only shows what the compiler makes without the pipeline.
    pub is_reference: bool,
    /// Whether a linker may keep its objects, and use those that it has kept.
    pub may_cache: bool,
}

/// Says whether the finished object of the module with this name may be written.
pub type Accept<'a> = &'a (dyn Fn(&str, &Object) -> bool + Sync);

/// What became of one module.
enum Outcome {
    /// It has nothing to gain.
    Ignored,
    /// The compiler has its finished object.
    Delivered,
    /// The compiler left it before the code generator, to write bitcode or because it failed.
    Left,
    /// The compiler ended while it generated the code.
    Lost,
    /// LLVM compiled it alone, for this reason.
    Declined(String),
    /// The compiler was stopped, for this reason.
    Stopped(String),
    /// The compiler was stopped because the object was not accepted.
    Rejected,
}

/// How a command ended.
pub struct Built {
    /// `None` if the launcher stopped it for good.
    pub exit: Option<Exit>,
    /// By name, why a module keeps LLVM's debug info.
    pub left: BTreeMap<String, String>,
}

pub struct Launch<'a> {
    pub options: &'a Options,
    pub runner: &'a Runner,
    pub compiler: &'a dyn Compiler,
    /// The messages of an earlier run of the command, to show in place of those of a success.
    pub messages: Option<Vec<u8>>,
}

impl Launch<'_> {
    pub fn build(&self, accept: Accept) -> Result<Built> {
        self.build_as(Variant { may_cache: true, ..Variant::default() }, accept)
    }

    pub fn build_as(&self, mut variant: Variant, accept: Accept) -> Result<Built> {
        let request = module::request(self.runner);
        let mut left = BTreeMap::new();
        let mut cause = String::new();
        for _ in 0..2 {
            let serve = |it: Session| (it.greeting.name.clone(), self.serve(it, &left, accept));
            let (exit, outcomes) =
                mirpipe_bridge::run(self.compiler.loaded(variant)?, &request, serve)?;
            let (mut is_suspect, mut stopped, mut rejected) =
                (self.blames_bridge(&exit), None, false);
            for (name, outcome) in outcomes {
                match outcome {
                    Outcome::Ignored => {}
                    Outcome::Delivered => is_suspect |= has_crashed(&exit),
                    Outcome::Left => is_suspect |= !has_reached_linker(&exit),
                    Outcome::Lost => is_suspect = true,
                    Outcome::Rejected => rejected = true,
                    Outcome::Declined(why) => drop(left.insert(name, why)),
                    Outcome::Stopped(why) => drop(left.insert(name, stopped.insert(why).clone())),
                }
            }
            if rejected || (stopped.is_some() && self.options.strict) {
                return Ok(Built { exit: None, left });
            } else if let Some(why) = stopped {
                cause = why;
                variant.may_cache = false;
            } else if exit.status.success() || !is_suspect {
                return Ok(Built { exit: Some(exit), left });
            } else {
                cause = format!("with the bridge, the compiler failed ({})", exit.status);
                if self.options.strict {
                    return Ok(Built { exit: Some(exit), left });
                }
                break;
            }
        }
        // A command that also fails alone does so in its own words.
        let exit = Process::start(self.compiler.alone()?)?.wait()?;
        let left = exit.status.success().then(|| (self.compiler.subject().into(), cause));
        Ok(Built { exit: Some(exit), left: left.into_iter().collect() })
    }

    /// Shows the compiler's messages and the launcher's, and returns the exit status.
    pub fn finish(&self, Built { mut exit, left }: Built) -> Result<u8> {
        if let Some(exit) = exit.as_mut().filter(|exit| exit.status.success())
            && let Some(messages) = &self.messages
        {
            exit.messages.clone_from(messages);
        }
        self.compiler.unrecord(exit.as_mut())?;
        let status = exit.as_ref().map_or(Ok(REFUSED), show)?;
        if status == 0 || exit.is_none() {
            left.iter().for_each(|(name, why)| self.options.notice(name, why));
        }
        Ok(status)
    }

    /// Whether the compiler complains of the library itself, as when it cannot load it.
    fn blames_bridge(&self, exit: &Exit) -> bool {
        let name = self.compiler.bridge().file_name().unwrap_or_default();
        String::from_utf8_lossy(&exit.messages).contains(&*name.to_string_lossy())
    }

    fn serve(&self, session: Session, left: &BTreeMap<String, String>, accept: Accept) -> Outcome {
        let greeting = &session.greeting;
        let target = match left.get(&greeting.name) {
            _ if !greeting.is_optimised => Err(Outcome::Ignored),
            Some(why) => Err(Outcome::Declined(why.clone())),
            None => module::target(self.runner, &greeting.triple)
                .map_err(|error| Outcome::Declined(error.to_string())),
        };
        match target {
            Ok(target) => match self.improve(session, target, accept) {
                Ok(outcome) => outcome,
                Err(Stop::Closed) => Outcome::Lost,
                Err(Stop::Obstacle(why)) => Outcome::Stopped(why),
                Err(Stop::Failed(error)) => Outcome::Stopped(error.to_string()),
            },
            Err(Outcome::Declined(why)) if self.options.strict => Outcome::Stopped(why),
            Err(outcome) => {
                let _ = session.decline();
                outcome
            }
        }
    }

    fn improve(
        &self,
        mut session: Session,
        target: mirpipe_plugin_api::abi::LoadedTarget,
        accept: Accept,
    ) -> Result<Outcome, Stop> {
        tracing::info!("running {} on {}", self.runner.pipeline.name, session.greeting.name);
        let Some((served, object)) = module::serve(&mut session, self.runner, None, target)? else {
            return Ok(Outcome::Left);
        };
        served.check().map_err(Stop::Failed)?;
        let rewrite =
            || served.rewriter().rewrite(object, &self.runner.pipeline.name).map_err(Error::new);
        let object = contain(rewrite).flatten().map_err(Stop::Failed)?;
        if !accept(&session.greeting.name, &object) {
            return Ok(Outcome::Rejected);
        }
        session.deliver(&object)?;
        Ok(Outcome::Delivered)
    }
}

/// A compiler that reports an error exits with a low status. LLVM's fatal errors give 70, Rust's
/// panics 101, and signals more.
fn has_crashed(exit: &Exit) -> bool {
    exit.status.code().is_none_or(|code| code >= 70)
}

/// Whether clang's linker has reported an error, which shows that every compile succeeded.
fn has_reached_linker(exit: &Exit) -> bool {
    String::from_utf8_lossy(&exit.messages).contains("linker command failed with exit code 1 ")
}

/// Passes on what a compiler wrote, and returns its status as a shell would report it.
pub fn show(exit: &Exit) -> Result<u8> {
    let _ = std::io::stderr().write_all(&exit.messages);
    output::print(&exit.output)?;
    Ok(exit.status.code().unwrap_or(128 + exit.status.signal().unwrap_or(0)) as u8)
}
