//! Tests a pass on a MIR snippet in a few lines. Everything here panics on an error.
//!
//! ```
//! # use mirpipe_plugin_api::{Options, Output, Pass, PassInfo, Result, Stage, Target, ir::Function};
//! # struct Strip;
//! # impl Pass for Strip {
//! #     fn info() -> PassInfo { PassInfo::new("strip", "", &[Stage::Final]) }
//! #     fn new(_: &Options) -> Result<Self> { Ok(Self) }
//! #     fn run(&self, f: &Function, _: &dyn Target, out: &mut Output) -> Result<()> {
//! #         f.insts().filter(|each| each.1.is_debug()).for_each(|each| out.remove(each.0));
//! #         Ok(())
//! #     }
//! # }
//! use mirpipe_mir::testing::Snippet;
//! use mirpipe_target_x86::X86;
//!
//! let mut test = Snippet::body(X86, "
//!     bb.0:
//!       DBG_VALUE $edi, $noreg, !10, !DIExpression(), debug-location !5
//!       RET64 debug-location !5
//! ");
//! assert!(test.print().contains(r#"DBG_VALUE $edi, $noreg, !"a""#));
//! assert!(test.run::<Strip>().findings().is_empty());
//! assert!(!test.write().contains("DBG_VALUE"));
//! ```

use crate::{Error, Module};
use mirpipe_plugin_api::abi::PassEntry;
use mirpipe_plugin_api::ir::Function;
use mirpipe_plugin_api::{OptionValue, Options, Output, Pass, Stage, Target};

/// What [`Snippet::body`] puts before a body.
const PRELUDE: &str = r#"--- |
  define void @f() !dbg !4 {
    ret void
  }
  declare void @g()
  !llvm.dbg.cu = !{!0}
  !llvm.module.flags = !{!2}
  !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
  !1 = !DIFile(filename: "test.c", directory: "")
  !2 = !{i32 2, !"Debug Info Version", i32 3}
  !3 = !DISubroutineType(types: !{})
  !4 = distinct !DISubprogram(name: "f", file: !1, line: 1, type: !3, spFlags: DISPFlagDefinition, unit: !0)
  !5 = !DILocation(line: 2, column: 1, scope: !4)
  !6 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
  !7 = !DIBasicType(name: "unsigned long", size: 64, encoding: DW_ATE_unsigned)
  !10 = !DILocalVariable(name: "a", arg: 1, scope: !4, file: !1, line: 1, type: !6)
  !11 = !DILocalVariable(name: "b", scope: !4, file: !1, line: 2, type: !6)
  !12 = !DILocalVariable(name: "c", scope: !4, file: !1, line: 2, type: !7)
  !13 = !DILabel(name: "out", scope: !4, file: !1, line: 3)
...
---
name: f
body: |
"#;

/// One function, and the text and target that it was read with.
pub struct Snippet<T> {
    /// The function, with the edits of the passes run so far.
    pub function: Function,
    /// Its target.
    pub target: T,
    text: String,
}

impl<T: Target> Snippet<T> {
    /// The first function of a whole MIR file, at the stage that its content shows.
    #[track_caller]
    pub fn file(target: T, text: &str) -> Self {
        Self::read(target, text.into(), None)
    }

    /// The function `f` with these blocks. They may use the function `@g`, the location `!5`,
    /// the label `!13` (`out`) and the variables `!10` (the parameter `int a`), `!11` (`int b`)
    /// and `!12` (`unsigned long c`).
    #[track_caller]
    pub fn body(target: T, blocks: &str) -> Self {
        let lines = blocks.lines().map(|line| format!("  {}\n", line.trim()));
        Self::read(target, format!("{PRELUDE}{}...\n", lines.collect::<String>()), None)
    }

    /// The same text, read afresh at `stage`.
    #[track_caller]
    pub fn at(self, stage: Stage) -> Self {
        Self::read(self.target, self.text, Some(stage))
    }

    #[track_caller]
    fn read(target: T, text: String, stage: Option<Stage>) -> Self {
        let functions = Module::parse(&text).and_then(|module| module.functions(&target, stage));
        let function = expect(functions, &text).into_iter().next();
        Self { function: function.expect("the text has a function"), target, text }
    }

    /// Runs the pass `P` with its default options, and applies its edits.
    #[track_caller]
    pub fn run<P: Pass>(&mut self) -> Output {
        self.run_with::<P>(&[])
    }

    /// Runs the pass `P` with these options, and applies its edits.
    #[track_caller]
    pub fn run_with<P: Pass>(&mut self, options: &[(&str, OptionValue)]) -> Output {
        let mut all = Options::defaults(&P::info());
        all.0.extend(options.iter().map(|(name, value)| (name.to_string(), value.clone())));
        let mut output = Output::new(&self.function);
        let pass = PassEntry::of::<P>().instantiate(&all).expect("the pass accepts its options");
        pass.run(&self.function, &self.target, &mut output).expect("the pass succeeds");
        output.apply(&mut self.function).expect("the pass's edits are valid");
        output
    }

    /// The function as [`print`](crate::print) shows it.
    pub fn print(&self) -> String {
        crate::print(&self.function, &self.target)
    }

    /// The MIR text with the edits so far.
    #[track_caller]
    pub fn write(&self) -> String {
        let functions = std::slice::from_ref(&self.function);
        let written = Module::parse(&self.text).and_then(|m| m.write(functions, &self.target));
        expect(written, &self.text)
    }
}

#[track_caller]
fn expect<T>(result: Result<T, Error>, text: &str) -> T {
    match result {
        Ok(value) => value,
        Err(error) => {
            panic!("{error}\n{}", text.lines().nth(error.line as usize - 1).unwrap_or(""))
        }
    }
}
