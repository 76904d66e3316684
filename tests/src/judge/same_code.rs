//! Whether the real command makes clang's code. Only digests are kept, so a campaign stays small
//! and goes on where it was interrupted.

use super::{Build, Compiler, Program};
use crate::code::{Digests, digests};
use crate::{Result, cached, fingerprint, verify_dwarf};
use std::collections::BTreeSet;
use std::fs;

/// The functions to which `build` gives code that clang makes neither with `-g` nor without.
pub fn differing_functions(program: &Program, build: &Build) -> Result<Vec<String>> {
    let stock = Build::new(Compiler::Stock, build.level, build.target);
    let ours = compile(program, build, &[])?;
    if ours == compile(program, &stock, &[])? || ours == compile(program, &stock, &["-g0"])? {
        return Ok(Vec::new());
    }
    // One longer function would move all those after it, and change every call between them.
    let apart = "-ffunction-sections";
    let forms = [compile(program, &stock, &[apart])?, compile(program, &stock, &[apart, "-g0"])?];
    let ours = compile(program, build, &[apart])?;
    if forms.contains(&ours) {
        return Ok(vec!["(only without -ffunction-sections)".into()]);
    }
    let names: BTreeSet<_> = ours.keys().chain(forms[0].keys()).collect();
    let differs = |name: &&String| forms.iter().all(|form| form.get(*name) != ours.get(*name));
    Ok(names.into_iter().filter(differs).cloned().collect())
}

fn compile(program: &Program, build: &Build, flags: &[&str]) -> Result<Digests> {
    let program = program.with_flags(flags);
    // The definition of identical code is part of what a digest means.
    let key =
        fingerprint((build.key(&program.source, &program.flags)?, include_str!("../code.rs")));
    let path = cached(&format!("digests/{}-{key}.json", program.name), |path| {
        let object = path.with_extension("o");
        build.compile(&program, &object)?;
        if build.compiler == Compiler::Mirpipe {
            verify_dwarf(&object)?;
        }
        Ok(fs::write(path, serde_json::to_vec(&digests(&object)?)?)?)
    })?;
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}
