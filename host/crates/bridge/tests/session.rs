//! The bridge inside a real llc: what it sends, what it does with edits, and how it stops.

use mirpipe_bridge::{
    Client, Error, Exit, Layout, Process, Request, Session, Toolchain, decode_stream,
};
use mirpipe_plugin_api::facts::{Allocation, PhiTable, Positions, SourceFunction, SourceValue};
use mirpipe_plugin_api::ir::{
    Block, Constant, DebugForm, DebugOperand, DebugValue, Expression, Flags, Function, Loc, Reg,
    SubReg, Var,
};
use mirpipe_plugin_api::{Anchor, Output, Stage};
use mirpipe_target_x86::X86;
use std::process::Command;
use std::sync::Mutex;

const SOURCE: &str = r#"
int table[4];
void use(const char *, double);
int sum(signed char step, int count) {
  int total = 0;
  for (int i = 0; i < count; i++) {
    use("step", 1.5);
    total += table[i & 3] * step;
  }
  return total;
}"#;

fn ir(source: &str) -> Vec<u8> {
    let mut clang = Command::new("clang-22");
    clang.args(["--target=x86_64-linux-gnu", "-O2", "-g", "-S", "-emit-llvm", "-xc", "-", "-o-"]);
    clang.stdin(Process::input(source.as_bytes()).unwrap());
    let exit = Process::start(clang).unwrap().wait().unwrap();
    assert!(exit.status.success(), "{}", String::from_utf8_lossy(&exit.messages));
    exit.output
}

fn llc(source: &str) -> Command {
    let toolchain = Toolchain::find().unwrap();
    let mut llc = Command::new(toolchain.program());
    llc.args(["-O2", "-emit-call-site-info", "-verify-machineinstrs", "-filetype=obj", "-load"]);
    llc.arg(toolchain.bridge().unwrap()).stdin(Process::input(&ir(source)).unwrap());
    llc
}

/// Keeps each function that it is shown, and then lets `pass` edit it.
struct Spy<F> {
    seen: Mutex<Vec<Function>>,
    pass: F,
}

impl<F: Fn(&Function, &mut Output) -> Result<(), Error> + Sync> Client for Spy<F> {
    type State = ();
    type Done = ();
    type Error = Error;

    fn edit(&self, function: &mut Function, (): &mut ()) -> Result<(), Error> {
        self.seen.lock().unwrap().push(function.clone());
        let mut output = Output::new(function);
        (self.pass)(function, &mut output)?;
        output.apply(function).unwrap();
        Ok(())
    }

    fn finish(&self, mut function: Function, (): ()) -> Result<(), Error> {
        self.edit(&mut function, &mut ())
    }
}

struct Compile {
    stages: Vec<Function>,
    layout: Layout,
    stream: Vec<u8>,
    exit: Exit,
}

fn compile(
    source: &str,
    replaces: &[&str],
    pass: impl Fn(&Function, &mut Output) -> Result<(), Error> + Sync,
) -> Result<Compile, Error> {
    serve(source, &request(replaces), pass)
}

fn request(replaces: &[&str]) -> Request {
    let replaces = replaces.iter().map(ToString::to_string).collect();
    Request {
        stages: Stage::MACHINE.into(),
        markers: true,
        collects: false,
        hides: true,
        replaces,
        strips: false,
        culprits: false,
        threads: 2,
    }
}

fn serve(
    source: &str,
    request: &Request,
    pass: impl Fn(&Function, &mut Output) -> Result<(), Error> + Sync,
) -> Result<Compile, Error> {
    let spy = Spy { seen: Mutex::default(), pass };
    let (exit, mut served) = mirpipe_bridge::run(llc(source), request, |mut session: Session| {
        session.keep_stream();
        let mut generated = session.serve(&X86, &spy)?.unwrap();
        let stream = session.stream().to_vec();
        session.deliver(&generated.object).map(|()| (generated.functions.remove(0).1, stream))
    })?;
    let (layout, stream) = served.remove(0)?;
    assert!(exit.status.success(), "{}", String::from_utf8_lossy(&exit.messages));
    Ok(Compile { stages: spy.seen.into_inner().unwrap(), layout, stream, exit })
}

fn var(function: &Function, name: &str) -> Var {
    let named = |each: &mirpipe_plugin_api::ir::Variable| &function.metadata[each.name] == name;
    Var::new(function.metadata.variables.iter().position(named).unwrap())
}

/// A pass that, at selection, gives `total` the value `operand` at the end of the last block.
fn assign(
    operand: impl Fn(&Function) -> DebugOperand,
) -> impl Fn(&Function, &mut Output) -> Result<(), Error> {
    move |function, output| {
        if function.stage == Stage::Isel {
            let value = DebugValue::new(
                var(function, "total"),
                DebugForm::Direct,
                Expression::default(),
                [operand(function)],
            );
            let returns = |&block: &Block| {
                function.block_insts(block).any(|(_, each)| each.is(Flags::RETURN))
            };
            output.insert_value(
                Anchor::End(function.block_ids().find(returns).unwrap()),
                value,
                Loc::NONE,
            );
        }
        Ok(())
    }
}

fn has_operand(function: &Function, operand: DebugOperand) -> bool {
    function
        .insts()
        .any(|(_, each)| each.debug_value().is_some_and(|it| it.operands.contains(&operand)))
}

#[test]
fn each_stage_has_its_facts_and_the_tables_only_grow() {
    let Compile { stages, layout, .. } = compile(SOURCE, &[], |_, _| Ok(())).unwrap();
    let [isel, before, after, last] = &stages[..] else { panic!("{} stages", stages.len()) };
    for pair in stages.windows(2) {
        let (old, new) = (&pair[0].metadata, &pair[1].metadata);
        assert!(new.strings.starts_with(&old.strings) && new.variables.starts_with(&old.variables));
        assert!(new.scopes.starts_with(&old.scopes) && new.locations.starts_with(&old.locations));
    }
    let step = isel.metadata[var(isel, "step")];
    assert_eq!((step.bits, step.signed, step.argument), (8, true, 1));

    let source: SourceFunction = isel.fact().unwrap();
    let mut operands =
        source.blocks.iter().flat_map(|it| &it.instructions).flat_map(|it| &it.operands);
    assert!(
        operands.any(
            |it| matches!(it, SourceValue::Global(name, 0) if &isel.metadata[*name] == "table")
        )
    );
    assert!(before.fact::<SourceFunction>().is_none());
    assert!(!before.fact::<PhiTable>().unwrap().0.is_empty());

    let positions: Positions = before.fact().unwrap();
    let allocation: Allocation = after.fact().unwrap();
    assert_eq!(allocation.moved.len(), positions.instructions.len() + positions.blocks.len());
    assert!(allocation.moved.is_sorted_by(|a, b| a.0 < b.0 && a.1 < b.1));
    let mut used = after
        .insts()
        .flat_map(|(_, each)| each.defs())
        .filter_map(|(_, it)| it.reg.virtual_number());
    assert!(used.all(|number| allocation.registers[number as usize].physical != Reg::NONE));

    assert!(last.pool.iter().any(|entry| *entry.bytes == 1.5f64.to_le_bytes()));
    assert_eq!(last.calls[0].arguments.len(), 2);
    assert!(layout.code[0].start == 0 && layout.code.is_sorted_by(|a, b| a.end <= b.start));
    let defined =
        |name| layout.symbols.iter().find(|it| it.1.name == name).unwrap().1.place.is_some();
    assert_eq!(["table", ".L.str", "use"].map(defined), [true, true, false]);
}

#[test]
fn constants_reach_the_final_stage() {
    let wide = Constant { words: [1, 2], bits: 128, float: false };
    let float = Constant { words: [2.5f32.to_bits().into(), 0], bits: 32, float: true };
    for operand in
        [DebugOperand::Imm(-77), DebugOperand::Constant(wide), DebugOperand::Constant(float)]
    {
        assert!(has_operand(
            &compile(SOURCE, &[], assign(|_| operand)).unwrap().stages[3],
            operand
        ));
    }
}

#[test]
fn a_symbol_lasts_only_if_llvms_own_pass_is_off() {
    let symbol = |function: &Function| DebugOperand::Symbol(function.metadata.symbols[0].name, 4);
    for (replaces, lasts) in [(&["livedebugvalues"][..], true), (&[], false)] {
        let last = &compile(SOURCE, replaces, assign(symbol)).unwrap().stages[3];
        assert_eq!(has_operand(last, symbol(last)), lasts);
    }
}

#[test]
fn edits_at_every_place_leave_the_code_alone() {
    let everywhere = |function: &Function, output: &mut Output| {
        let undef = DebugValue::new(
            Var(0),
            DebugForm::Direct,
            Expression::default(),
            [DebugOperand::Undef],
        );
        let before = function.insts().map(|(inst, _)| Anchor::Before(inst));
        for anchor in before.chain(function.block_ids().map(Anchor::End)) {
            output.insert_value(anchor, undef.clone(), Loc::NONE);
        }
        for (inst, instruction) in function.insts() {
            if instruction.is_debug() {
                output.remove(inst);
            } else if instruction.emits_code() {
                output.number(function, inst).unwrap();
            }
        }
        Ok(())
    };
    let replaces = ["livedebugvalues"];
    let plain = compile(SOURCE, &replaces, |_, _| Ok(())).unwrap();
    let edited = compile(SOURCE, &replaces, everywhere).unwrap();
    assert!(edited.stages[1].last_number > plain.stages[1].last_number);
    assert!(plain.exit.output == edited.exit.output);
}

#[test]
fn an_edit_that_would_crash_llvm_is_refused() {
    let unknown = DebugOperand::Reg(Reg::new_virtual(1_000_000), SubReg::NONE);
    let error = compile(SOURCE, &[], assign(|_| unknown)).err().unwrap().to_string();
    assert_eq!(
        error,
        "function `sum`: a pass inserted a debug instruction with an unknown register"
    );
}

#[test]
fn a_failure_at_any_stage_ends_the_compile_with_the_first_functions_error() {
    // More functions than can wait for the final stage.
    let source: String =
        (0..400).map(|n| format!("int f{n}(int a) {{ return a + {n}; }}\n")).collect();
    for stage in Stage::MACHINE {
        let fail = |function: &Function, _: &mut Output| match function.stage == stage {
            true => Err(Error::Build(function.name.to_string())),
            false => Ok(()),
        };
        assert!(matches!(compile(&source, &[], fail), Err(Error::Build(name)) if name == "f0"));
    }
    let panics = |function: &Function, _: &mut Output| {
        assert_ne!(function.stage, Stage::Final);
        Ok(())
    };
    assert!(std::panic::catch_unwind(|| compile(&source, &[], panics).is_ok()).is_err());
}

#[test]
fn damaged_messages_are_errors_and_never_panics() {
    let Compile { stream, stages, .. } = compile(SOURCE, &[], |_, _| Ok(())).unwrap();
    let target = X86;
    assert!(decode_stream(&stream, &target).unwrap() == stages);
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..3000 {
        let mut damaged = stream.clone();
        for _ in 0..random.usize(1..4) {
            let byte = [0, 1, 0x7f, 0xff, random.u8(..)][random.usize(..5)];
            damaged[random.usize(..stream.len())] = byte;
        }
        refused += usize::from(decode_stream(&damaged, &target).is_err());
    }
    assert!(refused > 500, "only {refused} were refused");
}

#[test]
fn the_bridge_removes_what_a_client_collects_and_no_other_edit_is_accepted() {
    let request = Request { collects: true, ..request(&["livedebugvars"]) };
    let debug = |function: &Function| function.insts().filter(|each| each.1.is_debug()).count();
    let collect = |kept: usize, numbers: bool| {
        serve(SOURCE, &request, move |function, output| {
            if function.stage == Stage::PreRegalloc {
                let all = function.insts().filter(|each| each.1.is_debug());
                all.skip(kept).for_each(|each| output.remove(each.0));
                numbers.then(|| output.fresh_number());
            }
            Ok(())
        })
    };
    let stages = collect(0, false).unwrap().stages;
    assert!(debug(&stages[1]) > 1);
    assert_eq!([debug(&stages[2]), debug(&stages[3])], [0, 0]);
    assert!(matches!(collect(1, false), Err(Error::NotCollected(_))));
    assert!(matches!(collect(0, true), Err(Error::NotCollected(_))));
}
