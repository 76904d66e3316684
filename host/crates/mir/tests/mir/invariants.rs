//! What must hold for any input at all. The fuzz targets check the same.

use mirpipe_mir::{Error, Module, decode, print, record};
use mirpipe_plugin_api::Target;
use mirpipe_plugin_api::facts::{RecordKind, SourceFunction, SourceValue};
use mirpipe_plugin_api::ir::{DebugOperand, Function, InstKind, Instruction, Operand, Reg};

/// Reads `bytes`, and checks the error or the functions. Returns whether they were accepted.
pub fn check_input(bytes: &[u8], target: &dyn Target) -> bool {
    let Ok(text) = decode(bytes) else { return false };
    let read = Module::parse(text).and_then(|m| Ok((m.functions(target, None)?, m)));
    let Ok((functions, module)) = read.inspect_err(|error| check_error(error, text)) else {
        return false;
    };
    for function in &functions {
        check_ids(function, target);
        check_recording(function, target);
        assert!(print(function, target).ends_with("...\n"));
    }
    let written = module.write(&functions, target).unwrap();
    assert!(module.is_recording() || written == text, "an unedited file changed");
    true
}

fn check_error(error: &Error, text: &str) {
    let at = text.get(error.span.clone()).expect("the span is a slice of the text");
    assert!(!at.contains('\n'));
    assert_eq!(error.line as usize, 1 + text[..error.span.start].matches('\n').count());
}

pub fn without_lines(mut function: Function) -> Function {
    function.instructions.iter_mut().for_each(|instruction| instruction.line = 0);
    function.substitutions.iter_mut().for_each(|substitution| substitution.line = 0);
    function
}

/// A recording of `function` reads back as an equal function.
pub fn check_recording(function: &Function, target: &dyn Target) {
    let text = record(function, target, "some-triple");
    let again = Module::parse(&text).and_then(|module| module.functions(target, None));
    let again = again.unwrap_or_else(|error| panic!("{error}\n{text}")).remove(0);
    let (again, function) = (without_lines(again), without_lines(function.clone()));
    assert!(again == function, "{text}\nbecame\n{}", record(&again, target, "some-triple"));
}

/// Every id is in range; indexing panics if one is not.
fn check_ids(function: &Function, target: &dyn Target) {
    let metadata = &function.metadata;
    for (index, scope) in metadata.scopes.iter().enumerate() {
        assert!(scope.parent.get().is_none_or(|parent| parent.index() < index));
        _ = scope.inlined_at.get().map(|call| metadata[call]);
    }
    metadata.locations.iter().for_each(|location| _ = metadata[location.scope]);
    metadata.variables.iter().for_each(|var| _ = (metadata[var.scope], metadata[var.location]));
    metadata.labels.iter().for_each(|label| _ = metadata[label.scope]);
    function.frame.variables.iter().for_each(|each| _ = (metadata[each.var], function[each.slot]));
    function.calls.iter().for_each(|call| _ = &function[call.inst]);
    let successors = function.blocks.iter().flat_map(|block| &block.successors);
    successors.for_each(|&next| _ = &function[next]);
    function.insts().for_each(|(_, instruction)| check_instruction(function, instruction, target));
    if let Some(source) = function.fact() {
        check_source(function, &source);
    }
}

fn check_instruction(function: &Function, instruction: &Instruction, target: &dyn Target) {
    let metadata = &function.metadata;
    let register = |reg: Reg| match reg.virtual_number() {
        Some(number) => assert!((number as usize) < function.classes.len()),
        None => _ = reg.get().map(|reg| &target.registers()[reg]),
    };
    let debug_operand = |operand: &DebugOperand| match *operand {
        DebugOperand::Reg(reg, _) => register(reg.get().expect("a register")),
        DebugOperand::Slot(slot) => _ = function[slot],
        DebugOperand::Ref(reference) => assert!(reference.number <= function.last_number),
        _ => {}
    };
    _ = instruction.location.get().map(|location| metadata[location]);
    assert!(instruction.number <= function.last_number);
    match &instruction.kind {
        InstKind::Code => {}
        InstKind::Label(label) => _ = metadata[label.label],
        InstKind::Phi(phi) => debug_operand(&phi.place),
        InstKind::Value(value) => {
            _ = value.var.get().map(|var| metadata[var]);
            value.operands.iter().for_each(debug_operand);
        }
    }
    for operand in &instruction.operands {
        match *operand {
            Operand::Reg(operand) => register(operand.reg),
            Operand::Block(block) => _ = &function[block],
            Operand::Slot(slot) => _ = function[slot],
            Operand::Pool { index, .. } => assert!((index as usize) < function.pool.len()),
            Operand::Mask(index) => assert!((index as usize) < function.masks.len()),
            _ => {}
        }
    }
    let slots = instruction.memory.iter().filter_map(|access| access.slot.get());
    slots.for_each(|slot| _ = function[slot]);
}

fn check_source(function: &Function, source: &SourceFunction) {
    let instructions = || source.blocks.iter().flat_map(|block| &block.instructions);
    let records = || instructions().flat_map(|instruction| &instruction.records);
    let count = instructions().count();
    let operands = instructions().flat_map(|instruction| &instruction.operands);
    for value in operands.chain(records().flat_map(|record| &record.operands)) {
        match *value {
            SourceValue::Instruction(index) => assert!((index as usize) < count),
            SourceValue::Parameter(index) => assert!((index as usize) < source.parameters.len()),
            _ => {}
        }
    }
    for record in records() {
        match record.kind {
            RecordKind::Shadow(_) => {}
            RecordKind::Label(label) => _ = function.metadata[label],
            RecordKind::Value(var) | RecordKind::Declare(var) | RecordKind::Assign(var) => {
                _ = function.metadata[var]
            }
        }
    }
    source.blocks.iter().flat_map(|block| &block.selected).for_each(|&block| _ = &function[block]);
}
