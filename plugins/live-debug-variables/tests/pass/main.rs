//! Both sides of an allocation, written as one listing.

mod emission;

use mirpipe_live_debug_variables::{LiveDebugVariables, NoteReaders};
use mirpipe_mir::testing::Snippet;
use mirpipe_plugin_api::facts::{Allocation, Assignment, PhiPosition, PhiTable, Positions};
use mirpipe_plugin_api::ir::{Block, Function, Reg, Slot, SubReg};
use mirpipe_plugin_api::{OptionValue, Output, Stage, Target};
use mirpipe_recover_numbers::RecoverNumbers;
use mirpipe_target_x86::X86;

const STACK: &str = "stack:\n  - { id: 0, type: spill-slot, size: 8 }\n";

/// One run of the allocator. In the listing, `+` starts a line that it adds, `-` one that it
/// deletes, and `=>` separates a line from what it becomes. `b = X` and `c = X` are assignments.
#[derive(Default)]
struct Case<'a> {
    listing: &'a str,
    /// Each virtual register with its origin, and its physical register or `slot`.
    placed: &'a [(u32, u32, &'a str)],
    /// Each lowered PHI's number, block, register and sub-register index.
    phis: &'a [(u32, u32, u32, u32)],
    options: &'a [(&'a str, bool)],
    /// The function as it was selected, if that matters.
    selected: Option<&'a str>,
    /// Whether `note-readers` is left out.
    unnoted: bool,
}

impl Case<'_> {
    /// The function after the pass has emitted.
    fn run(&self) -> Snippet<X86> {
        let options: Vec<_> =
            self.options.iter().map(|&(name, on)| (name, OptionValue::Bool(on))).collect();
        let (mut before, old) = self.side(Stage::PreRegalloc);
        let phis = self.phis.iter().map(|&(number, block, reg, sub)| PhiPosition {
            number,
            block: Block(block),
            reg: Reg::new_virtual(reg),
            sub: SubReg::from_llvm(sub),
        });
        let mut selected = read(self.selected.unwrap_or("bb.0:"), Stage::Isel);
        if !self.unnoted {
            selected.run::<NoteReaders>();
        }
        selected.run::<RecoverNumbers>();
        before.function.facts.merge(selected.function.facts);
        before.function.facts.set(&PhiTable(phis.collect()));
        before.run_with::<LiveDebugVariables>(&options);
        before.run::<RecoverNumbers>();
        assert!(!before.print().contains("DBG_"));

        let (mut after, _) = self.side(Stage::PostRegalloc);
        remove_debug(&mut after.function);
        let own = std::mem::replace(&mut after.function.facts, before.function.facts);
        after.function.facts.merge(own);
        after.function.last_number = 100;

        let registers = self.placed.iter().map(|&(reg, origin, place)| Assignment {
            reg: Reg::new_virtual(reg),
            origin: Reg::new_virtual(origin),
            physical: after.target.registers().find(place).unwrap_or(Reg::NONE),
            slot: if place == "slot" { Slot(0) } else { Slot::NONE },
        });
        let moved = old.iter().map(|&position| (position, position * 2)).collect();
        after.function.facts.set(&Allocation { registers: registers.collect(), moved });
        after.run_with::<LiveDebugVariables>(&options);
        after.run::<RecoverNumbers>();
        after
    }

    /// One side of the listing, with its positions: the line numbers, doubled by allocation.
    fn side(&self, stage: Stage) -> (Snippet<X86>, Vec<u32>) {
        let is_after = stage == Stage::PostRegalloc;
        let (mut text, mut positions) = (String::new(), Vec::new());
        for (line, position) in self.listing.lines().map(str::trim).zip(1..) {
            let (old, new) = match line.split_at_checked(2) {
                Some(("+ ", added)) => ("", added),
                Some(("- ", deleted)) => (deleted, ""),
                _ => line.split_once(" => ").unwrap_or((line, line)),
            };
            let line = expand(if is_after { new } else { old });
            if !line.is_empty()
                && !["bb.", "successors", "DBG_"].iter().any(|it| line.starts_with(it))
            {
                positions.push(if is_after { position * 2 } else { position });
            }
            text += &(line + "\n");
        }
        let mut snippet = read(&text, stage);
        let code = snippet.function.insts().filter(|(_, it)| !it.is_debug()).map(|(inst, _)| inst);
        let instructions = code.zip(positions.iter().copied()).collect();
        snippet.function.facts.set(&Positions { instructions, blocks: Vec::new() });
        (snippet, positions)
    }

    /// Checks the function after emission.
    #[track_caller]
    fn gives(&self, expected: &str) -> Function {
        let after = self.run();
        assert_outline(&after, expected);
        after.function
    }
}

fn read(body: &str, stage: Stage) -> Snippet<X86> {
    let empty = Snippet::body(X86, "bb.0:").write();
    let head = empty.split("body: |").next().unwrap_or("");
    let lines: String = body.lines().map(|line| format!("  {line}\n")).collect();
    let text = format!("{head}{STACK}body: |\n{lines}");
    Snippet::file(X86, &text).at(stage)
}

/// Spells out `b = X` and `b = X; EXPRESSION`, where `X` may be `ref(N)`.
fn expand(line: &str) -> String {
    let (var, rest) = match line.split_at_checked(4) {
        Some(("b = ", rest)) => ("!11", rest),
        Some(("c = ", rest)) => ("!12", rest),
        _ => return line.into(),
    };
    let (operand, expression) = rest.split_once("; ").unwrap_or((rest, ""));
    let start = match operand.strip_prefix("ref(").and_then(|it| it.strip_suffix(')')) {
        Some(number) => format!(
            "DBG_INSTR_REF {var}, !DIExpression(DW_OP_LLVM_arg, 0), dbg-instr-ref({number}, 0)"
        ),
        None => format!("DBG_VALUE {operand}, $noreg, {var}, !DIExpression({expression})"),
    };
    start + ", debug-location !5"
}

fn remove_debug(function: &mut Function) {
    let mut output = Output::new(function);
    function.insts().filter(|(_, it)| it.is_debug()).for_each(|(inst, _)| output.remove(inst));
    output.apply(function).unwrap();
}

/// Compares the function with `expected`: `|` starts a block, code is its opcode, and a debug
/// instruction is in brackets.
#[track_caller]
fn assert_outline(snippet: &Snippet<X86>, expected: &str) {
    let function = &snippet.function;
    let mut words = Vec::new();
    for block in function.block_ids() {
        words.push("|".to_owned());
        words.extend(function.block_insts(block).map(|(inst, instruction)| {
            if !instruction.is_debug() {
                return function.opcode(instruction).to_owned();
            }
            let text = mirpipe_mir::print_instruction(function, inst, &snippet.target);
            let text = text.split(", debug-location").next().unwrap_or("");
            let noise =
                ["DBG_VALUE_LIST ", "DBG_VALUE ", "DBG_INSTR_REF ", "DBG_", " $noreg,", "DW_OP_"];
            let more = [
                ", !DIExpression()",
                ", !DIExpression(LLVM_arg, 0)",
                "!DIExpression",
                "dbg-instr-",
                "!",
                "\"",
                ",",
            ];
            format!(
                "[{}]",
                noise.iter().chain(&more).fold(text.to_owned(), |it, word| it.replace(word, ""))
            )
        }));
    }
    assert_eq!(words.join(" "), expected.split_whitespace().collect::<Vec<_>>().join(" "));
}
