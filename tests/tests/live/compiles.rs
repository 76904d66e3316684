//! `mirpipe run` on IR of every form, and on compiles that stay LLVM's.

use crate::{Project, assert_has, stderr};
use mirpipe_tests::{Result, Target, assert_same_code, run, stock, verify_dwarf};
use std::fs::{self, File};

fn project(target: Target, clang_arguments: &[&str]) -> Result<Project> {
    let project = Project::new()?;
    target.emit_ir(&project.at("work.c"), clang_arguments, &project.at("work.ll"))?;
    Ok(project)
}

#[test]
fn every_form_of_ir_gives_the_same_object() -> Result<()> {
    for target in Target::ALL {
        let project = project(target, &[])?;
        stock(&project.at("work.ll"), &[], &project.at("stock.o"))?;
        run(&mut project.mirpipe("run o2-debug work.ll -o text.o"))?;
        assert_same_code(&project.at("stock.o"), &project.at("text.o"))?;
        verify_dwarf(&project.at("text.o"))?;
        assert!(project.read("text.o")? != project.read("stock.o")?);

        let ir = fs::read_to_string(project.at("work.ll"))?;
        fs::write(project.at("marked.ll"), format!("\u{feff}{}", ir.replace('\n', "\r\n")))?;
        fs::write(project.at("@odd.ll"), &ir)?;
        run(&mut project.tool("llvm-as-22", "work.ll -o work.bc"))?;
        for input in
            ["marked.ll", "@odd.ll", "-", "/dev/stdin", "work.ll --jobs 1", "work.ll --jobs 7"]
        {
            let mut command = project.mirpipe(&format!("run o2-debug {input} -o other.o"));
            run(command.stdin(File::open(project.at("work.ll"))?))?;
            assert!(project.read("text.o")? == project.read("other.o")?, "{target}, {input}");
        }
        run(&mut project.mirpipe("run o2-debug work.bc -o bitcode.o"))?;
        assert_same_code(&project.at("stock.o"), &project.at("bitcode.o"))?;
    }
    Ok(())
}

#[test]
fn what_mirpipe_cannot_improve_is_stocks_object() -> Result<()> {
    let cases: [(Target, &[&str], &[&str], &str); 5] = [
        (Target::X86_64, &["-g0"], &[], ""),
        (Target::Aarch64, &["-gline-tables-only"], &[], ""),
        (Target::X86_64, &[], &["-x86-pad-max-prefix-size=5"], "padding"),
        (Target::X86_64, &[], &["-regalloc=basic"], "allocator"),
        (
            Target::X86_64,
            &["-gdwarf-3"],
            &[],
            "version 3; the report shows results that the object",
        ),
    ];
    for (target, clang_arguments, llc_arguments, why) in cases {
        let project = project(target, clang_arguments)?;
        stock(&project.at("work.ll"), llc_arguments, &project.at("stock.o"))?;
        let mut command = project.mirpipe("run o2-debug work.ll -o work.o");
        let output =
            command.args(llc_arguments.iter().map(|it| format!("--llc-arg={it}"))).output()?;
        assert!(output.status.success(), "{}", stderr(&output));
        assert_has(&stderr(&output), why);
        assert_eq!(stderr(&output).lines().count(), usize::from(!why.is_empty()));
        assert!(project.read("stock.o")? == project.read("work.o")?, "{clang_arguments:?} {why}");
    }
    Ok(())
}

#[test]
fn a_pipeline_of_checks_leaves_llvms_locations() -> Result<()> {
    let project = project(Target::X86_64, &[])?;
    stock(&project.at("work.ll"), &[], &project.at("stock.o"))?;
    run(&mut project.mirpipe("run --passes verify-substitutions work.ll -o work.o"))?;
    let dump =
        |name| run(project.tool("llvm-dwarfdump-22", "-").stdin(File::open(project.at(name))?));
    assert_eq!(dump("stock.o")?, dump("work.o")?);
    Ok(())
}

#[test]
fn the_named_target_serves_ir_without_one_and_refuses_another() -> Result<()> {
    let project = project(Target::Aarch64, &[])?;
    let refused = project.mirpipe("run o2-debug work.ll --target x86_64").output()?;
    assert_eq!(refused.status.code(), Some(2));
    assert_has(&stderr(&refused), "not for x86_64");

    fs::write(project.at("bare.ll"), "define void @f() {\n  ret void\n}\n")?;
    run(&mut project.mirpipe("run o2-debug bare.ll --target aarch64 -o bare.o"))?;
    assert_has(&run(&mut project.tool("llvm-objdump-22", "-f bare.o"))?, "aarch64");
    Ok(())
}

#[test]
fn a_recording_that_ends_between_two_functions_is_refused() -> Result<()> {
    let project = project(Target::X86_64, &[])?;
    run(&mut project.mirpipe("run o2-debug work.ll --record whole"))?;
    for stage in ["isel", "pre-regalloc", "post-regalloc", "final"] {
        let name = format!("whole/{stage}.mir");
        let text = fs::read_to_string(project.at(&name))?;
        let last = text.rfind("\n---\n").ok_or("there is only one function")?;
        fs::write(project.at(&name), &text[..=last])?;
        let output = project.mirpipe("run o2-debug whole").output()?;
        assert_eq!(output.status.code(), Some(2));
        assert_has(&stderr(&output), &format!("{name}: the file is cut short"));
        fs::write(project.at(&name), text)?;
    }
    run(&mut project.mirpipe("run o2-debug whole")).map(drop)
}
