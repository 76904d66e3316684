//! Spells an assignment whose operands have been given registers and spill slots.

use mirpipe_analysis::allocation::Home;
use mirpipe_plugin_api::ir::{DebugForm, DebugOperand, DebugValue, ExprOp, Expression, SubReg, dw};
use smallvec::SmallVec;

/// An operand after allocation.
#[derive(Clone, Copy, PartialEq)]
pub enum Rewritten {
    /// It named no virtual register.
    Kept(DebugOperand),
    Placed(Home),
}

pub type Operands = SmallVec<[Rewritten; 2]>;

/// `value` with these operands, unless it computes with a spilled value too wide for DWARF.
pub fn rewrite(value: &DebugValue, operands: &[Rewritten]) -> Option<DebugValue> {
    let spelled = operands.iter().map(|operand| match *operand {
        Rewritten::Kept(operand) => operand,
        Rewritten::Placed(Home::Register(reg)) => DebugOperand::Reg(reg, SubReg::NONE),
        Rewritten::Placed(Home::Spilled { slot, .. }) => DebugOperand::Slot(slot),
    });
    let spill = |index: usize| match *operands.get(index)? {
        Rewritten::Placed(Home::Spilled { offset, bits, .. }) => Some((offset, bits)),
        _ => None,
    };
    if let (Some((offset, _)), true) = (spill(0), is_its_operand(value)) {
        let expression = Expression::new(step(offset)).with_fragment(value.expression.fragment());
        return Some(DebugValue::new(value.var, DebugForm::Indirect, expression, spelled));
    }
    let load = |index: usize, elements: &mut Vec<u64>| {
        if let Some((offset, bits)) = spill(index) {
            elements.extend(step(offset));
            match bits {
                64 => elements.push(dw::DEREF),
                8 | 16 | 32 => elements.extend([dw::DEREF_SIZE, u64::from(bits / 8)]),
                _ => return None,
            }
        }
        Some(())
    };
    let mut elements = Vec::new();
    if matches!(value.form, DebugForm::Direct | DebugForm::Indirect) {
        load(0, &mut elements)?;
    }
    for ExprOp { code, args } in value.expression.ops() {
        elements.push(code);
        elements.extend(args);
        if let (dw::LLVM_ARG, &[index]) = (code, args) {
            load(index as usize, &mut elements)?;
        }
    }
    Some(DebugValue::new(value.var, value.form, Expression::new(elements), spelled))
}

/// Moves an address on by `offset` bits.
fn step(offset: u16) -> impl Iterator<Item = u64> {
    [dw::PLUS_UCONST, u64::from(offset / 8)].into_iter().filter(move |_| offset != 0)
}

/// Whether the variable is simply its one operand.
fn is_its_operand(value: &DebugValue) -> bool {
    let mut ops = value
        .expression
        .ops()
        .filter(|op| ![dw::LLVM_FRAGMENT, dw::STACK_VALUE].contains(&op.code));
    let pushed = match value.form {
        DebugForm::Direct => true,
        DebugForm::Indirect => false,
        DebugForm::List | DebugForm::InstrRef => {
            ops.next() == Some(ExprOp { code: dw::LLVM_ARG, args: &[0] })
        }
    };
    pushed && ops.next().is_none() && value.operands.len() == 1
}
