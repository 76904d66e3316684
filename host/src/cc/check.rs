//! `mirpipe cc --check-code`: compiles without the pipeline too, and compares the objects.
//!
//! The references come first, so every file that the command writes is last written by the real
//! compile, and an object that differs is never written at all.

use super::code::Code;
use super::launch::{Launch, Variant};
use crate::live::module;
use crate::{Result, terminal};
use mirpipe_bridge::{Client, Error, Object, Request, Session};
use mirpipe_plugin_api::ir::Function;
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

/// With these, one function's code does not depend on the size of another.
const APART: [&str; 3] = ["-ffunction-sections", "-fdata-sections", "-funique-section-names"];

/// The code of each module, with its name. Several may share one.
struct Reference(Vec<(String, Code)>);

impl Reference {
    fn of(&self, module: &str) -> impl Iterator<Item = &Code> {
        self.0.iter().filter(move |(name, _)| name == module).map(|(_, code)| code)
    }
}

/// By module, the first thing that differs.
type Differences = BTreeMap<String, String>;

/// Builds, and returns the exit status.
pub fn run(launch: &Launch, links_bitcode: bool) -> Result<u8> {
    let check = Check { launch, links_bitcode };
    let stock = check.reference(&[], false)?;
    let (built, mut found) = check.build(&[], |module, ours| ours.difference(stock.of(module)))?;
    if found.is_empty() {
        return launch.finish(built);
    }

    // clang's own code for some functions depends on `-g`, and then either form counts.
    let with = check.reference(&APART, false)?;
    let without = check.reference(&[&APART[..], &["-g0"]].concat(), true)?;
    let judge = |module: &str, ours: &Code| match ours.difference(with.of(module)) {
        Some(_) => ours.difference_from_all(with.of(module).chain(without.of(module))),
        // Then `-g` does not explain what was found.
        None => found.get(module).cloned(),
    };
    let built;
    (built, found) = check.build(&APART, judge)?;
    if found.is_empty() {
        return launch.finish(launch.build(&|_, _| true)?);
    }
    for (module, what) in found {
        terminal::note(&format!("mirpipe: error: {module}: {what} differs from the compiler's\n"));
    }
    launch.finish(built)
}

struct Check<'a> {
    launch: &'a Launch<'a>,
    links_bitcode: bool,
}

impl Check<'_> {
    /// Builds with the pipeline, and stops at each object in which `judge` finds a difference.
    fn build(
        &self,
        flags: &[&str],
        judge: impl Fn(&str, &Code) -> Option<String> + Sync,
    ) -> Result<(super::launch::Built, Differences)> {
        let found = Mutex::new(Differences::new());
        let accept = |module: &str, object: &Object| {
            let what = match Code::read(&object.elf) {
                Ok(ours) => judge(module, &ours),
                Err(error) => Some(format!("the object, which cannot be read ({error}),")),
            };
            let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
            what.map(|what| found.insert(module.into(), what)).is_none()
        };
        let built = self.launch.build_as(Variant { flags, ..Variant::default() }, &accept)?;
        Ok((built, found.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }

    /// The compiler's own objects. The bridge adds no pass, and only takes them.
    fn reference(&self, flags: &[&str], strips: bool) -> Result<Reference> {
        let take = |mut session: Session| {
            let target = module::target(self.launch.runner, &session.greeting.triple).ok()?;
            let object = session.serve(&target, &Bystander).ok()??.object;
            let taken = (session.greeting.name.clone(), Code::read(&object.elf).ok()?);
            // clang goes on to its next source after one is stopped, but a linker does not.
            if self.links_bitcode {
                session.deliver(&object).ok()?;
            }
            Some(taken)
        };
        let variant = Variant { flags, is_reference: true, may_cache: false };
        let request = Request { strips, ..Request::default() };
        let (_, taken) =
            mirpipe_bridge::run(self.launch.compiler.loaded(variant)?, &request, take)?;
        Ok(Reference(taken.into_iter().flatten().collect()))
    }
}

/// The client of a session that asks for no stage.
struct Bystander;

impl Client for Bystander {
    type State = ();
    type Done = ();
    type Error = Error;

    fn edit(&self, _: &mut Function, (): &mut ()) -> Result<(), Error> {
        Ok(())
    }

    fn finish(&self, _: Function, (): ()) -> Result<(), Error> {
        Ok(())
    }
}
