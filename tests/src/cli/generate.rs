//! Inputs that are large in one way each.

const DECLARATIONS: &str = "extern volatile long flag;\nvoid use(long);\n";

fn repeat(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

/// C with `count` functions, each with `loops` loops around a call.
pub fn functions(count: usize, loops: usize) -> String {
    let body = "for (int i = 0; i < count; i++) {
                  long item = items[i];
                  use(item + sum);
                  sum += item;
                }\n"
    .repeat(loops);
    let function = |n| {
        format!("long f{n}(long *items, int count) {{\nlong sum = {n};\n{body}return sum;\n}}\n")
    };
    DECLARATIONS.to_owned() + &repeat(count, function)
}

/// C with one function whose `variables` all stay known across `branches` conditional calls.
pub fn branches(variables: usize, branches: usize) -> String {
    let variables = repeat(variables, |n| format!("long v{n} = base + {n};\n"));
    let branches = repeat(branches, |n| format!("if (flag == {n}) use({n});\n"));
    format!("{DECLARATIONS}void large(long base) {{\n{variables}{branches}use(base);\n}}\n")
}

/// C with one function into which another is inlined `copies` times.
pub fn inlined(copies: usize) -> String {
    let calls = "mix(w, x, y, z);\n".repeat(copies);
    format!(
        "{DECLARATIONS}
         static void mix(long w, long x, long y, long z) {{ use(w ^ x ^ y ^ z); }}
         void large(long w, long x, long y, long z) {{\n{calls}}}\n"
    )
}

/// Final MIR with one chain of `count` substitutions, and a reference to each link.
pub fn substitutions(count: usize) -> String {
    let link = |n| {
        format!("  - {{ srcinst: {}, srcop: 0, dstinst: {}, dstop: 0, subreg: 0 }}\n", n + 2, n + 1)
    };
    let reference = |n| {
        let operands = format!("!DIExpression(DW_OP_LLVM_arg, 0), dbg-instr-ref({}, 0)", n + 2);
        format!("    DBG_INSTR_REF !5, {operands}, debug-location !3\n    NOOP debug-location !3\n")
    };
    let (links, references) = (repeat(count, link), repeat(count, reference));
    format!(
        r#"--- |
  target triple = "x86_64-unknown-linux-gnu"
  define void @large() !dbg !2 {{
    ret void
  }}
  !llvm.dbg.cu = !{{!0}}
  !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
  !1 = !DIFile(filename: "large.c", directory: "")
  !2 = distinct !DISubprogram(name: "large", file: !1, spFlags: DISPFlagDefinition, unit: !0)
  !3 = !DILocation(line: 1, scope: !2)
  !4 = !DIBasicType(name: "long", size: 64, encoding: DW_ATE_signed)
  !5 = !DILocalVariable(name: "x", scope: !2, file: !1, line: 1, type: !4)
...
---
name: large
debugInstrRef: true
debugValueSubstitutions:
{links}body: |
  bb.0:
    $rax = MOV64rr $rdi, debug-instr-number 1, debug-location !3
{references}    RET64 debug-location !3
...
"#
    )
}
