//! Which values the optimiser cannot have changed in place.
//!
//! It rewrites arithmetic and `phi`s wherever their users cannot tell, and leaves the records on them.
//! This decides for the records that no captured term can be held against.

use mirpipe_analysis::source::{Terms, is_call};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::value::{Node, Value};
use rustc_hash::FxHashSet;

/// How many `phi`s deep the inputs are followed.
const MAX_DEPTH: u32 = 3;

/// The values that a store, a call or a return takes whole.
pub struct Trust(FxHashSet<Value>);

impl Trust {
    pub fn new(terms: &mut Terms) -> Self {
        let body = terms.body;
        let observes = |&at: &u32| matches!(body.opcode(at), "store" | "ret") || is_call(body, at);
        let operands =
            body.instructions().filter(observes).flat_map(|at| &body.instruction(at).operands);
        Self(operands.map(|&operand| terms.of(operand).0).collect())
    }

    /// `value` if it can be trusted, and else nothing.
    pub fn filter(&self, terms: &mut Terms, value: Value) -> Value {
        let is_constant = terms.graph.as_constant(value).is_some();
        if is_constant || self.accepts(terms, value, MAX_DEPTH) { value } else { Value::NOTHING }
    }

    fn accepts(&self, terms: &mut Terms, value: Value, depth: u32) -> bool {
        if self.0.contains(&value) || is_unchangeable(terms, value) {
            return true;
        }
        let body = terms.body;
        match terms.leaf(terms.graph.strip(value, terms.graph.width(value)).0) {
            Some(SourceValue::Instruction(phi)) if depth > 0 && body.opcode(phi) == "phi" => {
                body.instruction(phi).operands.iter().all(|&input| {
                    let (input, _) = terms.of(input);
                    input == value || self.accepts(terms, input, depth - 1)
                })
            }
            _ => false,
        }
    }
}

/// Whether `value` is an address in an object, or is neither arithmetic nor a `phi`.
pub fn is_unchangeable(terms: &Terms, value: Value) -> bool {
    let (base, offset) = terms.graph.strip(value, terms.graph.width(value));
    match terms.leaf(base) {
        Some(SourceValue::Instruction(index)) => match terms.body.opcode(index) {
            "alloca" => true,
            opcode => offset == 0 && opcode != "phi",
        },
        Some(_) => offset == 0,
        None => matches!(terms.graph.node(base), Node::Symbol(_)),
    }
}
