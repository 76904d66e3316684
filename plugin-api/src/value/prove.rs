//! Proves two values equal where their normal forms differ.
//!
//! A word is seen in two ways. As *bits*, each is a Boolean function, which settles masks, shifts,
//! extensions and logic. As a *sum* of such functions times constants, modulo a power of two, it
//! settles any regrouping of additions and scalings. What neither view can express, such as a
//! carry or a quotient, becomes a variable that is named by its operator and operands.
//!
//! This is sound because each variable stands for one definite function of the opaque values, and
//! two forms count as equal only if they are equal whatever the variables are.

use super::BinaryOp::{self, *};
use super::diagram::{Bit, Diagram};
use super::{FloatOp, Format, Graph, Node, Value, mask, wrap};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// How many values one attempt looks into. The others are opaque to it.
const MAX_OPENED: usize = 96;
/// On how many conditions a proof may split into cases.
const MAX_CASES: usize = 2;

/// The low bits of a word, lowest first.
type Bits = Rc<[Bit]>;
/// Terms in order, of which none is negated but the constant [`Bit::TRUE`].
type Sum = Vec<(Bit, i64)>;

/// What a variable is one bit of.
#[derive(PartialEq, Eq, Hash)]
enum Unknown {
    Opaque(Value),
    Sum(Sum),
    Binary(BinaryOp, Vec<Bits>),
    Float(FloatOp, Format, [Bits; 2]),
    Convert(Format, Format, Bits),
}

impl Graph {
    /// Whether the low `bits` of two values are shown to be equal. `false` says nothing.
    pub fn proves_equal(&mut self, a: Value, b: Value, bits: u16) -> bool {
        if a == Value::NOTHING || b == Value::NOTHING || self.agree(a, b, bits) {
            return self.agree(a, b, bits);
        }
        if bits > 64 {
            let ([a, a_high], [b, b_high]) = (self.words(a), self.words(b));
            return bits <= 128
                && self.proves_equal(a, b, 64)
                && self.proves_equal(a_high, b_high, bits - 64);
        }
        // What both are made from rarely matters, and leaving it closed is much quicker.
        let [of_a, of_b] = [a, b].map(|value| self.parts(value));
        let is_cast = |&it: &Value| matches!(self.node(it), Node::Low(..) | Node::SignExtend(..));
        let apart = of_a.symmetric_difference(&of_b).copied();
        let few = apart.chain(of_a.iter().copied().filter(is_cast)).collect::<FxHashSet<_>>();
        let all = &of_a | &of_b;
        let attempt = |opened| Prover::new(self, opened).cases([a, b], bits.into());
        attempt(&few) || (few.len() < all.len() && attempt(&all))
    }

    /// The computed values nearest to `value` among those that it is made from.
    fn parts(&self, value: Value) -> FxHashSet<Value> {
        let (mut found, mut queue) = (FxHashSet::default(), std::collections::VecDeque::new());
        queue.push_back(value);
        while let Some(next) = queue.pop_front().filter(|_| found.len() < MAX_OPENED) {
            if self.node(next).operands().next().is_some() && found.insert(next) {
                queue.extend(self.node(next).operands());
            }
        }
        found
    }
}

struct Prover<'a> {
    graph: &'a Graph,
    opened: &'a FxHashSet<Value>,
    diagram: Diagram,
    /// The number of each unknown word, whose bits are the variables from 64 times it on.
    unknowns: FxHashMap<Unknown, u32>,
    bits: FxHashMap<Value, Bits>,
    sums: FxHashMap<(Value, usize), Sum>,
    /// The conditions that choose between values, and those that hold in the present case.
    conditions: Vec<Bit>,
    assumed: Vec<Bit>,
}

impl<'a> Prover<'a> {
    fn new(graph: &'a Graph, opened: &'a FxHashSet<Value>) -> Self {
        let (diagram, unknowns, bits, sums, conditions, assumed) = Default::default();
        Self { graph, opened, diagram, unknowns, bits, sums, conditions, assumed }
    }

    fn cases(&mut self, [a, b]: [Value; 2], count: usize) -> bool {
        self.bits.clear();
        self.sums.clear();
        self.conditions.clear();
        if self.sum(a, count) == self.sum(b, count) || self.bits(a, count) == self.bits(b, count) {
            return !self.diagram.is_exhausted();
        }
        let open = self.conditions.iter().copied().find(|condition| !condition.is_constant());
        open.filter(|_| self.assumed.len() < MAX_CASES).is_some_and(|condition| {
            [condition, !condition].into_iter().all(|case| {
                self.assumed.push(case);
                let holds = self.cases([a, b], count);
                self.assumed.pop();
                holds
            })
        })
    }

    fn node(&self, value: Value) -> Node {
        let node = self.graph.node(value);
        if matches!(node, Node::Const(_)) || self.opened.contains(&value) {
            node
        } else {
            Node::Opaque
        }
    }

    /// `value` modulo 2 to the `count`.
    fn sum(&mut self, value: Value, count: usize) -> Sum {
        if let Some(known) = self.sums.get(&(value, count)) {
            return known.clone();
        }
        let terms =
            self.arithmetic(value, count).unwrap_or_else(|| terms(&self.bits(value, count)));
        let sum = normalised(terms, count);
        self.sums.insert((value, count), sum.clone());
        sum
    }

    /// The terms of `value`, if they follow from those of its operands.
    fn arithmetic(&mut self, value: Value, count: usize) -> Option<Sum> {
        let (op, a, b) = match self.node(value) {
            Node::Low(inner, bits) if count <= bits.into() => return Some(self.sum(inner, count)),
            Node::SignExtend(inner, bits) if count <= bits.into() => {
                return Some(self.sum(inner, count));
            }
            Node::Binary(op, a, b) => (op, a, b),
            _ => return None,
        };
        let is_full = |constant: i64| wrap(constant, count as u16) == -1;
        Some(match (op, self.graph.as_constant(b)) {
            (Add, _) => [self.sum(a, count), self.sum(b, count)].concat(),
            (Sub, _) => [self.sum(a, count), scaled(self.sum(b, count), -1)].concat(),
            (Mul, _) => self.scaling(a, b, count).or_else(|| self.scaling(b, a, count))?,
            (Shl, Some(by)) => scaled(self.sum(a, count), 1 << by),
            (And, Some(constant)) if is_full(constant) => self.sum(a, count),
            (Xor, Some(constant)) if is_full(constant) => {
                scaled([self.sum(a, count), vec![(Bit::TRUE, 1)]].concat(), -1)
            }
            (LShr | AShr, Some(by)) if count + by as usize <= 64 => {
                self.shifted(a, by as usize, count)
            }
            (Or | Xor, _) => {
                let (left, right) = (self.bits(a, count), self.bits(b, count));
                let mut pairs = left.iter().zip(right.iter());
                pairs.all(|(&a, &b)| a == Bit::FALSE || b == Bit::FALSE).then_some(())?;
                [self.sum(a, count), self.sum(b, count)].concat()
            }
            _ => return None,
        })
    }

    /// `value * factor`, if the factor is a constant in the present case.
    fn scaling(&mut self, value: Value, factor: Value, count: usize) -> Option<Sum> {
        if self.graph.width(factor) == 1 {
            let condition = self.bits(factor, 1)[0];
            self.conditions.push(condition);
        }
        match self.sum(factor, count)[..] {
            [] => Some(Sum::new()),
            [(Bit::TRUE, constant)] => Some(scaled(self.sum(value, count), constant)),
            _ => None,
        }
    }

    /// `value >> by`. Multiples of 2 to the `by` come through the shift as they are.
    fn shifted(&mut self, value: Value, by: usize, count: usize) -> Sum {
        let (mut whole, mut rest) = (Sum::new(), Sum::new());
        for (bit, factor) in self.sum(value, count + by) {
            let below = factor & mask(by as u16);
            if below == 0 || bit == Bit::TRUE {
                whole.push((bit, factor >> by));
                rest.push((bit, below));
            } else {
                rest.push((bit, factor));
            }
        }
        [whole, terms(&self.digits(&rest, count + by)[by..])].concat()
    }

    /// The low `count` bits of `value`.
    fn bits(&mut self, value: Value, count: usize) -> Bits {
        let needed = count.min(self.graph.width(value).into());
        let known = self.bits.get(&value).filter(|known| known.len() >= needed).cloned();
        let known = known.unwrap_or_else(|| {
            let found = if needed == 0 { Vec::new() } else { self.logic(value, needed) };
            let found: Bits = found.into_iter().map(|bit| self.in_this_case(bit)).collect();
            self.bits.insert(value, found.clone());
            found
        });
        (0..count).map(|at| *known.get(at).unwrap_or(&Bit::FALSE)).collect()
    }

    fn in_this_case(&self, bit: Bit) -> Bit {
        let settled = self.assumed.iter().find(|&&assumed| assumed == bit || assumed == !bit);
        settled.map_or(bit, |&assumed| Bit::TRUE.negated_if(assumed != bit))
    }

    fn logic(&mut self, value: Value, count: usize) -> Vec<Bit> {
        match self.node(value) {
            Node::Const(constant) => constant_bits(constant, count),
            Node::Low(inner, _) | Node::Pair(inner, _) => self.bits(inner, count).to_vec(),
            Node::SignExtend(inner, from) => {
                let bits = self.bits(inner, count.min(from.into()));
                (0..count).map(|at| bits[at.min(bits.len() - 1)]).collect()
            }
            Node::Binary(op, a, b) if op.is_comparison() => vec![self.comparison(op, a, b)],
            Node::Binary(op, a, b) => self.binary(value, op, [a, b], count),
            Node::Float(op, format, a, b) => {
                let mut operands = [a, b].map(|operand| self.bits(operand, 64));
                if op.commutes() {
                    operands.sort();
                }
                self.unknown(Unknown::Float(op, format, operands), count)
            }
            Node::Convert(from, to, inner) => {
                let operand = self.bits(inner, 64);
                self.unknown(Unknown::Convert(from, to, operand), count)
            }
            _ => self.unknown(Unknown::Opaque(value), count),
        }
    }

    fn binary(&mut self, value: Value, op: BinaryOp, [a, b]: [Value; 2], count: usize) -> Vec<Bit> {
        match (op, self.graph.as_constant(b)) {
            (And | Or | Xor, _) => {
                let (left, right) = (self.bits(a, count), self.bits(b, count));
                let combine = |(&a, &b): (&Bit, &Bit)| match op {
                    And => self.diagram.and(a, b),
                    Or => !self.diagram.and(!a, !b),
                    _ => self.diagram.xor(a, b),
                };
                left.iter().zip(right.iter()).map(combine).collect()
            }
            (Shl, Some(by)) => {
                let bits = self.bits(a, count.saturating_sub(by as usize));
                [&vec![Bit::FALSE; count - bits.len()], &bits[..]].concat()
            }
            (LShr | AShr, Some(by)) => {
                let bits = self.bits(a, 64.min(count + by as usize));
                let fill = if op == AShr { bits[bits.len() - 1] } else { Bit::FALSE };
                (0..count).map(|at| *bits.get(at + by as usize).unwrap_or(&fill)).collect()
            }
            (Add | Sub | Mul, _) if let Some(sum) = self.arithmetic(value, count) => {
                self.digits(&normalised(sum, count), count)
            }
            (Mul, _) => self.product(a, b, count),
            _ => {
                let operands =
                    vec![self.bits(a, if op == Shl { count } else { 64 }), self.bits(b, 64)];
                self.unknown(Unknown::Binary(op, operands), count)
            }
        }
    }

    /// Each bit of a product depends only on the bits of its factors up to there.
    fn product(&mut self, a: Value, b: Value, count: usize) -> Vec<Bit> {
        let factors = [a, b].map(|factor| self.bits(factor, count));
        let bit = |at: usize| {
            let mut lower: Vec<Bits> = factors.iter().map(|bits| bits[..=at].into()).collect();
            lower.sort();
            self.variable(Unknown::Binary(Mul, lower), at)
        };
        (0..count).map(bit).collect()
    }

    /// The bits of a sum. Bit `at` is the parity of the terms that weigh exactly that much, and of
    /// what the lighter ones carry into it.
    fn digits(&mut self, sum: &Sum, count: usize) -> Vec<Bit> {
        let digit = |at: usize| {
            let (mut parity, mut lighter, mut constant) = (Bit::FALSE, Sum::new(), 0i64);
            for &(bit, factor) in sum {
                match wrap(factor, at as u16 + 1) {
                    0 => {}
                    factor if bit == Bit::TRUE => constant = constant.wrapping_add(factor),
                    factor if factor == -1 << at => parity = self.diagram.xor(parity, bit),
                    factor @ 0.. => lighter.push((bit, factor)),
                    factor => {
                        constant = constant.wrapping_add(factor);
                        lighter.push((!bit, -factor));
                    }
                }
            }
            lighter.push((Bit::TRUE, constant & mask(at as u16)));
            let most: u128 = lighter.iter().map(|term| term.1 as u128).sum();
            if most >> at != 0 {
                let carry = self.variable(Unknown::Sum(lighter), at);
                parity = self.diagram.xor(parity, carry);
            }
            parity.negated_if(constant >> at & 1 == 1)
        };
        (0..count).map(digit).collect()
    }

    fn comparison(&mut self, op: BinaryOp, a: Value, b: Value) -> Bit {
        let (basic, swapped, mut negated) = op.basic();
        let (mut a, mut b) = if swapped { (b, a) } else { (a, b) };
        let mut constant = self.graph.as_constant(b);
        // `c < x` is the negation of `x < c + 1`.
        let greatest = if basic == Slt { i64::MAX } else { -1 };
        if let Some(first) = self.graph.as_constant(a).filter(|&it| basic != Eq && it != greatest) {
            (a, b, constant, negated) = (b, a, Some(first.wrapping_add(1)), !negated);
        }
        let mut left = self.bits(a, 64).to_vec();
        let mut right =
            constant.map_or_else(|| self.bits(b, 64).to_vec(), |c| constant_bits(c, 64));
        if basic == Slt {
            (left[63], right[63]) = (!left[63], !right[63]);
        }
        // A bit decides nothing if both have it, or if the bit above it repeats it.
        let mut pairs: Vec<_> = left.into_iter().zip(right).filter(|(a, b)| a != b).collect();
        pairs.dedup();
        let is_simple = |&(a, b): &(Bit, Bit)| b.is_constant() && self.diagram.is_literal(a);
        let holds = if pairs.len() <= 2 || pairs.iter().all(is_simple) {
            pairs.into_iter().fold(Bit::FALSE.negated_if(basic == Eq), |by_lower, (a, b)| {
                let differ = self.diagram.xor(a, b);
                self.diagram.choose(differ, if basic == Eq { Bit::FALSE } else { b }, by_lower)
            })
        } else {
            let (left, right): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
            let mut operands: Vec<Bits> = vec![left.into(), right.into()];
            if basic == Eq {
                operands.sort();
            }
            self.variable(Unknown::Binary(if basic == Eq { Eq } else { Ult }, operands), 0)
        };
        holds.negated_if(negated)
    }

    fn unknown(&mut self, word: Unknown, count: usize) -> Vec<Bit> {
        let first = self.first_variable(word);
        (0..count as u32).map(|at| self.diagram.variable(first + at)).collect()
    }

    fn variable(&mut self, word: Unknown, at: usize) -> Bit {
        let first = self.first_variable(word);
        self.diagram.variable(first + at as u32)
    }

    fn first_variable(&mut self, word: Unknown) -> u32 {
        let next = self.unknowns.len() as u32;
        64 * *self.unknowns.entry(word).or_insert(next)
    }
}

fn constant_bits(constant: i64, count: usize) -> Vec<Bit> {
    (0..count).map(|at| Bit::FALSE.negated_if(constant >> at & 1 == 1)).collect()
}

fn terms(bits: &[Bit]) -> Sum {
    bits.iter().zip(0..).map(|(&bit, at)| (bit, 1 << at)).collect()
}

fn scaled(sum: Sum, by: i64) -> Sum {
    sum.into_iter().map(|(bit, factor)| (bit, factor.wrapping_mul(by))).collect()
}

fn normalised(terms: Sum, count: usize) -> Sum {
    let mut plain = Sum::with_capacity(terms.len());
    for (bit, factor) in terms {
        match bit {
            Bit::FALSE => {}
            _ if bit == Bit::TRUE || !bit.is_negated() => plain.push((bit, factor)),
            _ => plain.extend([(Bit::TRUE, factor), (!bit, factor.wrapping_neg())]),
        }
    }
    plain.sort_unstable();
    let total = |like: &[(Bit, i64)]| like.iter().fold(0, |all, term| term.1.wrapping_add(all));
    let merged = plain.chunk_by(|a, b| a.0 == b.0).map(|like| (like[0].0, total(like)));
    merged.map(|(bit, factor)| (bit, factor & mask(count as u16))).filter(|it| it.1 != 0).collect()
}
