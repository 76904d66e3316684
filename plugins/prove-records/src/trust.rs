//! Which values the optimiser cannot have changed in place.
//!
//! It rewrites arithmetic and `phi`s wherever their users cannot tell, and leaves the records on them.
//! This decides for the values that no captured term can be held against.

use crate::demand::read_whole;
use mirpipe_analysis::source::{Body, Terms};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::value::{Node, Value};
use rustc_hash::FxHashSet;

pub struct Trust {
    /// The values of which the program reads every bit, and that are no step of a longer sum.
    whole: FxHashSet<Value>,
    /// Those of them that are `phi`s and are only tested for zero.
    tested: FxHashSet<Value>,
}

impl Trust {
    pub fn new(terms: &mut Terms) -> Self {
        let body = terms.body;
        let (is_read, is_step) = (read_whole(body), steps_of_sums(body));
        let is_tested = only_tested(body);
        let whole = body.instructions().filter(|&at| is_read[at as usize] && !is_step[at as usize]);
        let tested = whole.filter(|&at| is_tested[at as usize] && body.opcode(at) == "phi");
        let tested = tested.map(|at| terms.of(SourceValue::Instruction(at)).0).collect();
        let whole = body.instructions().filter(|&at| is_read[at as usize] && !is_step[at as usize]);
        Self { whole: whole.map(|at| terms.of(SourceValue::Instruction(at)).0).collect(), tested }
    }

    /// `value` if it can be trusted, and else nothing.
    pub fn filter(&self, terms: &Terms, value: Value) -> Value {
        let is_trusted = is_constant(terms, value)
            || self.whole.contains(&value)
            || is_unchangeable(terms, value)
            || self.whole_phi(terms, value, terms.graph.width(value)).is_some();
        let (base, _) = terms.graph.strip(value, terms.graph.width(value));
        if is_trusted && !self.tested.contains(&base) { value } else { Value::NOTHING }
    }

    /// Whether `value` is a `phi` or a `select` that has the value which it was made with.
    pub fn is_intact_choice(&self, terms: &Terms, value: Value) -> bool {
        terms.is_choice(value) && self.filter(terms, value) != Value::NOTHING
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

/// The instructions that are only tested for zero. LLVM may give such a `phi` any other number for an
/// input that is not zero.
fn only_tested(body: &Body) -> Vec<bool> {
    let mut is_tested = vec![true; body.count()];
    for user in body.instructions() {
        let is_zero =
            |it: &SourceValue| matches!(it, SourceValue::Constant(it) if it.words == [0; 2]);
        let tests = match body.opcode(user) {
            "icmp eq" | "icmp ne" => body.instruction(user).operands.iter().any(is_zero),
            opcode => opcode == "or",
        };
        computed_operands(body, user).for_each(|operand| is_tested[operand as usize] &= tests);
    }
    is_tested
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
