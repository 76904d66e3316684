//! Which values the optimiser cannot have changed in place.
//!
//! It rewrites arithmetic and `phi`s wherever their users cannot tell, and leaves the records on them.
//! This decides for the values that no captured term can be held against.

use crate::demand::{computed_operands, only_tested, read_whole};
use crate::frame::is_in_frame;
use mirpipe_analysis::source::{Body, Terms};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::value::{Node, Value};
use rustc_hash::FxHashSet;

pub struct Trust {
    /// The values of which the program reads every bit, and that are no step of a longer sum.
    whole: FxHashSet<Value>,
}

impl Trust {
    pub fn new(terms: &mut Terms) -> Self {
        let body = terms.body;
        let (is_read, is_step, is_tested) =
            (read_whole(body), steps_of_sums(body), only_tested(body));
        let is_whole = |&index: &u32| {
            let at = index as usize;
            is_read[at] && !is_step[at] && !(is_tested[at] && body.opcode(index) == "phi")
        };
        let whole = body.instructions().filter(is_whole);
        Self { whole: whole.map(|at| terms.of(SourceValue::Instruction(at)).0).collect() }
    }

    /// `value` if it can be trusted, and else nothing.
    pub fn filter(&self, terms: &Terms, value: Value) -> Value {
        let is_trusted = is_constant(terms, value)
            || self.whole.contains(&value)
            || is_unchangeable(terms, value)
            || self.is_of_whole_phi(terms, value)
            || is_in_frame(terms, value);
        if is_trusted { value } else { Value::NOTHING }
    }

    /// Whether `value` is the low bits of a `phi` that the program reads whole.
    fn is_of_whole_phi(&self, terms: &Terms, value: Value) -> bool {
        let (base, offset) = terms.graph.strip(value, terms.graph.width(value));
        offset == 0
            && terms.leaf(base).is_some()
            && terms.is_choice(base)
            && self.whole.contains(&base)
    }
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
