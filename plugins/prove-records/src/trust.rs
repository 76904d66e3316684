//! Which values the optimiser cannot have changed in place.
//!
//! It rewrites arithmetic and `phi`s wherever their users cannot tell, and leaves the records on them.
//! This decides for the values that no captured term can be held against.

use crate::demand::read_whole;
use mirpipe_analysis::source::{Body, Terms};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::value::{Node, Value};
use rustc_hash::FxHashSet;

/// How many `phi`s behind a value are searched for the constants of a folded one.
const MAX_PHIS: usize = 4;

pub struct Trust {
    /// The values of which the program reads every bit, and that are no step of a longer sum.
    whole: FxHashSet<Value>,
    stored: FxHashSet<Value>,
}

impl Trust {
    pub fn new(terms: &mut Terms) -> Self {
        let body = terms.body;
        let (is_read, is_step) = (read_whole(body), steps_of_sums(body));
        let whole = body.instructions().filter(|&at| is_read[at as usize] && !is_step[at as usize]);
        let whole = whole.map(|at| terms.of(SourceValue::Instruction(at)).0).collect();
        let stores = body.instructions().filter(|&at| body.opcode(at) == "store");
        let stored = stores.filter_map(|at| body.instruction(at).operands.first());
        Self { whole, stored: stored.map(|&operand| terms.of(operand).0).collect() }
    }

    /// `value` if it can be trusted, and else nothing.
    pub fn filter(&self, terms: &Terms, value: Value) -> Value {
        let is_trusted = is_constant(terms, value)
            || self.whole.contains(&value)
            || is_unchangeable(terms, value)
            || self.whole_phi(terms, value, terms.graph.width(value)).is_some();
        if is_trusted { value } else { Value::NOTHING }
    }

    /// The same for what stands for a load, whose constants something must store.
    pub fn filter_loaded(&self, terms: &mut Terms, value: Value) -> Value {
        let value = self.filter(terms, value);
        let is_stored = |constant: Value| self.stored.contains(&constant);
        if has_only(terms, value, &is_stored) { value } else { Value::NOTHING }
    }

    /// The `phi` whose low `bits` are `value`, if the program reads all of it.
    pub fn whole_phi(&self, terms: &Terms, value: Value, bits: u16) -> Option<u32> {
        let (base, 0) = terms.graph.strip(value, bits) else { return None };
        let Some(SourceValue::Instruction(index)) = terms.leaf(base) else { return None };
        let is_wide = terms.body.instruction(index).bits >= bits.into();
        (terms.body.opcode(index) == "phi" && is_wide && self.whole.contains(&base))
            .then_some(index)
    }
}

/// Whether each constant that the `phi`s and `select`s behind `value` take is `allowed`. LLVM folds the
/// user of a `phi` into its inputs if some of those are constant, and leaves the records on the result.
pub fn has_only(terms: &mut Terms, value: Value, allowed: &dyn Fn(Value) -> bool) -> bool {
    let (body, mut seen, mut pending) = (terms.body, FxHashSet::default(), vec![value]);
    while let Some(value) = pending.pop() {
        let Some((phi, inputs)) = terms.choice(value).filter(|it| seen.insert(it.0)) else {
            continue;
        };
        for &input in inputs {
            let (value, _) = terms.of(input);
            match input {
                // Folding rarely makes a zero, and never a null pointer.
                _ if value == Value::ZERO
                    && (seen.len() > 1 || body.instruction(phi).bits == 64) => {}
                SourceValue::Constant(_) if !allowed(value) => return false,
                SourceValue::Instruction(_) if seen.len() < MAX_PHIS => pending.push(value),
                _ => {}
            }
        }
    }
    true
}

/// By instruction, whether it is arithmetic whose one user is more of it. LLVM regroups that in place.
fn steps_of_sums(body: &Body) -> Vec<bool> {
    let regroups =
        |at: u32| matches!(body.opcode(at), "add" | "sub" | "xor" | "or" | "mul" | "fadd" | "fmul");
    let mut is_step = vec![None; body.count()];
    for user in body.instructions() {
        for operand in computed_operands(body, user) {
            let own = &mut is_step[operand as usize];
            *own = Some(own.is_none() && regroups(user) && regroups(operand));
        }
    }
    is_step.into_iter().map(|own| own == Some(true)).collect()
}

fn computed_operands<'a>(body: &Body<'a>, user: u32) -> impl Iterator<Item = u32> + use<'a> {
    body.instruction(user).operands.iter().filter_map(|operand| match *operand {
        SourceValue::Instruction(index) => Some(index),
        _ => None,
    })
}

fn is_constant(terms: &Terms, value: Value) -> bool {
    match terms.graph.node(value) {
        Node::Pair(low, high) => is_constant(terms, low) && is_constant(terms, high),
        _ => terms.graph.as_constant(value).is_some(),
    }
}

/// Whether `value` is an address in an object, or is neither arithmetic nor a `phi`. A truncation
/// is arithmetic: its operand may have been replaced by one that agrees in the bits that are read.
fn is_unchangeable(terms: &Terms, value: Value) -> bool {
    let (base, offset) = terms.graph.strip(value, terms.graph.width(value));
    match terms.leaf(base) {
        Some(_) if terms.graph.width(base) > terms.graph.width(value) => false,
        Some(SourceValue::Instruction(index)) => match terms.body.opcode(index) {
            "alloca" => true,
            opcode => offset == 0 && opcode != "phi",
        },
        Some(_) => offset == 0,
        None => matches!(terms.graph.node(base), Node::Symbol(_)),
    }
}
