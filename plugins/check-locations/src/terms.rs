//! The values along the paths of one walk, and whether two of them are equal.

use mirpipe_plugin_api::value::{Graph, Link, Node, Value};
use rustc_hash::FxHashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// How many sets of numbers are tried in search of a counter-example.
const TRIES: u64 = 8;

/// What comparing two values shows.
#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    Different,
    Unproved,
}

/// What is known of an unknown, which the numbers of a counter-example must respect.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Constraint {
    /// It is `rest`, with `part` in place of some of its bits.
    Merged { rest: Value, part: Value, offset: u16, bits: u16 },
    /// It is the word that was at `address` during `era`.
    Memory { era: Value, address: Value },
}

pub struct Terms {
    pub graph: Graph,
    seed: u64,
    constraints: FxHashMap<Value, Constraint>,
    constrained: FxHashMap<Constraint, Value>,
    /// By value and try.
    numbers: FxHashMap<(Value, u64), Option<u128>>,
    compared: FxHashMap<(Value, Value, u16), Comparison>,
}

impl Terms {
    pub fn new(seed: u64) -> Self {
        let (graph, constraints, constrained, numbers, compared) = Default::default();
        Self { graph, seed, constraints, constrained, numbers, compared }
    }

    /// A pseudo-random number that depends on `name` and the walk's seed alone.
    pub fn random(&self, name: impl Hash) -> u128 {
        let mut hasher = DefaultHasher::new();
        (self.seed, name).hash(&mut hasher);
        u128::from(hasher.finish()).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
    }

    pub fn unknown(&mut self, bits: u16) -> Value {
        self.graph.opaque(bits.min(128), None)
    }

    /// `rest`, with `part` in place of its `bits` from `offset` on.
    pub fn merged(&mut self, rest: Value, part: Value, offset: u16, bits: u16) -> Value {
        let (part, width) = (self.graph.low(part, bits), self.graph.width(rest).min(128));
        if part == Value::NOTHING || (offset == 0 && width <= bits) {
            return part;
        }
        if offset == 64 && width <= 64 {
            return self.graph.pair(rest, part);
        }
        let link = if offset == 0 { Link::low(part, bits) } else { Link::low(rest, offset) };
        self.constrained(
            Constraint::Merged { rest, part, offset, bits },
            width.max(offset + bits),
            link,
        )
    }

    fn constrained(&mut self, constraint: Constraint, bits: u16, link: Option<Link>) -> Value {
        *self.constrained.entry(constraint).or_insert_with(|| {
            let value = self.graph.opaque(bits.min(128), link);
            self.constraints.insert(value, constraint);
            value
        })
    }

    /// The word at `address`, if nothing has been stored there during `era`.
    pub fn word(&mut self, era: Value, address: Value) -> Value {
        self.constrained(Constraint::Memory { era, address }, 64, None)
    }

    /// Compares the low `bits` of two values. `None` if one of them is undefined on this path.
    pub fn compare(&mut self, a: Value, b: Value, bits: u16) -> Option<Comparison> {
        if a == Value::NOTHING || b == Value::NOTHING {
            return None;
        }
        if self.graph.agree(a, b, bits) {
            return Some(Comparison::Equal);
        }
        if let Some(&known) = self.compared.get(&(a, b, bits)) {
            return Some(known);
        }
        let mut differ = |attempt| {
            let both = self.number(a, attempt).zip(self.number(b, attempt));
            both.is_some_and(|(a, b)| (a ^ b) & mask(bits) != 0)
        };
        let result = match (0..TRIES).any(&mut differ) {
            true => Comparison::Different,
            false if self.graph.proves_equal(a, b, bits) => Comparison::Equal,
            false => Comparison::Unproved,
        };
        Some(*self.compared.entry((a, b, bits)).or_insert(result))
    }

    /// What `value` is with one set of numbers. A term can be as deep as a path is long.
    fn number(&mut self, value: Value, attempt: u64) -> Option<u128> {
        let mut pending = vec![value];
        while let Some(&next) = pending.last() {
            let inputs = self.inputs(next);
            let is_missing = |input: &Value| !self.numbers.contains_key(&(*input, attempt));
            if let Some(input) = inputs.into_iter().flatten().find(is_missing) {
                pending.push(input);
                continue;
            }
            let inputs =
                inputs.map(|input| input.map_or(Some(0), |it| self.numbers[&(it, attempt)]));
            let number =
                inputs[0].zip(inputs[1]).and_then(|it| self.apply(next, it.into(), attempt));
            self.numbers.insert((next, attempt), number);
            pending.pop();
        }
        self.numbers[&(value, attempt)]
    }

    fn inputs(&self, value: Value) -> [Option<Value>; 2] {
        let mut operands = self.graph.node(value).operands();
        match self.constraints.get(&value) {
            Some(&Constraint::Merged { rest, part, .. }) => [Some(rest), Some(part)],
            Some(&Constraint::Memory { address, .. }) => [Some(address), None],
            None => [operands.next(), operands.next()],
        }
    }

    /// The number of `value`, given those of its inputs.
    fn apply(&mut self, value: Value, [a, b]: [u128; 2], attempt: u64) -> Option<u128> {
        match (self.constraints.get(&value), self.graph.node(value)) {
            _ if value == Value::NOTHING => None,
            (Some(&Constraint::Merged { offset, bits, .. }), _) => {
                let placed = |part: u128| part.unbounded_shl(offset.into());
                Some(a & !placed(mask(bits)) | placed(b))
            }
            // Two addresses that are written differently may overlap.
            (Some(&Constraint::Memory { era, .. }), _) => {
                let byte = |n| self.random((attempt, era, (a as u64).wrapping_add(n))) & 0xff;
                Some((0..8).map(|n| byte(n) << (8 * n)).sum())
            }
            (_, Node::Opaque | Node::Entry(_) | Node::Symbol(_)) => {
                Some(self.random((attempt, value)) & mask(self.graph.width(value)))
            }
            _ => {
                let operands = [a, b].map(|number| self.graph.wide_constant(number));
                let result = self.graph.remake(self.graph.node(value), operands);
                self.graph.as_wide_constant(result)
            }
        }
    }
}

fn mask(bits: u16) -> u128 {
    !u128::MAX.unbounded_shl(bits.into())
}
