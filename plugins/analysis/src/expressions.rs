//! Editing a `DIExpression`.

use mirpipe_plugin_api::ir::{DebugForm, DebugValue, ExprOp, Expression, dw};
use smallvec::SmallVec;

/// An expression that is being written.
pub type Elements = SmallVec<[u64; 16]>;

/// The operators that do something to the operands' values, with those that push an operand
/// other than a leading first one.
#[inline]
pub fn computation(expression: &Expression) -> impl Iterator<Item = ExprOp<'_>> {
    let ignored = [dw::LLVM_FRAGMENT, dw::LLVM_TAG_OFFSET, dw::STACK_VALUE];
    let mut ops = expression.ops().filter(move |op| !ignored.contains(&op.code)).peekable();
    ops.next_if(|op| op.code == dw::LLVM_ARG && op.args == [0]);
    ops
}

/// Whether the variable is anything but the first operand itself.
pub fn computes(expression: &Expression) -> bool {
    computation(expression).next().is_some()
}

/// Whether `op` extracts a bit-field. Given a memory location it reads that first, and its result is
/// always a value.
pub fn is_extraction(op: ExprOp<'_>) -> bool {
    matches!(op.code, dw::LLVM_EXTRACT_BITS_SEXT | dw::LLVM_EXTRACT_BITS_ZEXT)
}

/// How many bytes of memory the extraction `op` reads.
pub fn bytes_extracted_from(op: ExprOp<'_>) -> u64 {
    op.args.iter().fold(0, |bits, &more| more.saturating_add(bits)).div_ceil(8)
}

/// The operator that converts to an integer of `bits`.
pub fn convert(bits: u32, signed: bool) -> [u64; 3] {
    [dw::LLVM_CONVERT, bits.into(), if signed { dw::ATE_SIGNED } else { dw::ATE_UNSIGNED }]
}

/// The expression of `value` in the form of a list, with `after` appending operators wherever
/// the operand of that index has been pushed.
pub fn rewrite_arguments(
    value: &DebugValue,
    mut after: impl FnMut(usize, &mut Elements),
) -> Expression {
    let is_list = matches!(value.form, DebugForm::List | DebugForm::InstrRef);
    let indirect = value.form == DebugForm::Indirect;
    let push = |index: usize, elements: &mut Elements| {
        elements.extend([dw::LLVM_ARG, index as u64]);
        after(index, elements);
        Some(())
    };
    replace_arguments(&value.expression, is_list, indirect, push).unwrap_or_default()
}

/// `expression` with `push` writing the operators that push each operand. An `indirect`
/// expression, which makes an address, becomes one that loads from it.
pub fn replace_arguments(
    expression: &Expression,
    is_list: bool,
    mut indirect: bool,
    mut push: impl FnMut(usize, &mut Elements) -> Option<()>,
) -> Option<Expression> {
    let mut elements = Elements::new();
    if !is_list {
        push(0, &mut elements)?;
    }
    for op in expression.ops() {
        if is_extraction(op) && std::mem::take(&mut indirect) {
            elements.extend([dw::DEREF_SIZE, bytes_extracted_from(op)]);
        }
        match (op.code, op.args) {
            (dw::LLVM_ARG, &[index]) => push(index as usize, &mut elements)?,
            (dw::LLVM_FRAGMENT | dw::STACK_VALUE, _) => {}
            (code, args) => elements.extend(std::iter::once(code).chain(args.iter().copied())),
        }
    }
    let mut result = Expression(elements[..].into());
    if expression.has(dw::STACK_VALUE) || (!indirect && !computes(expression) && computes(&result))
    {
        result.0.push(dw::STACK_VALUE);
    } else if indirect {
        result.0.push(dw::DEREF);
    }
    Some(result.with_fragment(expression.fragment()))
}
