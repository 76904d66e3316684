//! Finds an instruction that computes a value. Samples propose one, and only a proof accepts it.

use mirpipe_analysis::source::{Step, Terms, as_debug_value, spell};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{Constant, DebugOperand, Expression, Fragment, Reg, Var};
use mirpipe_plugin_api::value::{BinaryOp, Formula, Value, mask};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many look-alikes before a step, and after it, are considered.
const NEARBY: usize = 6;
/// The widths at which an instruction's low bits may serve.
const WIDTHS: [u16; 4] = [64, 32, 16, 8];

/// An instruction, and a term that it equals.
type Candidates = SmallVec<[(u32, Value); 1]>;

/// By default it knows only the leaves.
#[derive(Default)]
pub struct Homes {
    exact: FxHashMap<Value, Candidates>,
    /// By width and sample. It is filled when first needed.
    alike: FxHashMap<(u16, i64), Candidates>,
    all: Vec<(u32, Value)>,
    /// The first step after which a search would have found more.
    pub until: Step,
}

impl Homes {
    pub fn new(terms: &mut Terms) -> Self {
        let body = terms.body;
        let (mut all, mut exact) = (Vec::new(), FxHashMap::<_, Candidates>::default());
        for index in body.instructions().filter(|&index| body.instruction(index).bits > 0) {
            let (own, _) = terms.of(SourceValue::Instruction(index));
            let value = if body.opcode(index) == "phi" {
                let edges = terms.edges(index);
                terms.gated(body.block(index), &edges)
            } else {
                Some(own).filter(|&own| terms.leaf(own).is_none())
            };
            all.extend(value.into_iter().chain(mirrored(terms, index)).map(|value| (index, value)));
        }
        all.iter().for_each(|&(index, value)| exact.entry(value).or_default().push((index, value)));
        Self { exact, alike: FxHashMap::default(), all, until: Step::MAX }
    }

    /// The operands and the expression of a record that gives `value` to a `unit` at `step`.
    pub fn spell(
        &mut self,
        terms: &mut Terms,
        unit @ (_, _, bits): (Var, Option<Fragment>, u16),
        value: Value,
        step: Step,
    ) -> Option<(Vec<SourceValue>, Expression)> {
        let mut operands = SmallVec::<[(SourceValue, u16); 4]>::new();
        let place = spell(terms, value, bits, &mut |terms, part, wanted| {
            let home = self.find(terms, part, wanted, step)?;
            let width = terms.of(home).1;
            // An expression can read only a word of its operands.
            (width <= 64 || terms.graph.agree(part, value, bits)).then_some(())?;
            let known =
                operands.iter().position(|operand| operand.0 == home).unwrap_or(operands.len());
            operands.extend((known == operands.len()).then_some((home, width)));
            Some(Formula::reg(Reg::new(known)))
        })?;
        let raised = as_debug_value(unit, place, |reg| operands[reg.index()].1);
        let operands = raised.operands.iter().map(|operand| match *operand {
            DebugOperand::Reg(reg, _) => operands[reg.index()].0,
            DebugOperand::Imm(number) => SourceValue::Constant(Constant {
                words: [number as u64, 0],
                bits: 64,
                float: false,
            }),
            DebugOperand::Constant(constant) => SourceValue::Constant(constant),
            DebugOperand::Symbol(name, offset) => SourceValue::Global(name, offset),
            _ => SourceValue::Undef,
        });
        Some((operands.collect(), raised.expression))
    }

    /// An operand that has the low `bits` of `value` at `step`.
    fn find(
        &mut self,
        terms: &mut Terms,
        value: Value,
        bits: u16,
        step: Step,
    ) -> Option<SourceValue> {
        let value = terms.graph.low(value, bits);
        let exact = nearby(terms, self.exact.get(&value), step);
        // Selection may compute only the bits that are read, so a truncation is the better home.
        let found = terms.leaf(value).or_else(|| self.choose(terms, &exact, value, bits, step));
        let (base, offset) = terms.graph.strip(value, bits);
        found.or(terms.leaf(base).filter(|_| offset == 0)).or_else(|| {
            let width = WIDTHS.into_iter().find(|&width| width <= bits).unwrap_or(8);
            let key = (width, terms.sample(value) & mask(width));
            let alike = self.alike(terms).get(&key);
            let alike = nearby(terms, alike, step);
            self.choose(terms, &alike, value, bits, step)
        })
    }

    fn alike(&mut self, terms: &mut Terms) -> &FxHashMap<(u16, i64), Candidates> {
        for (index, value) in self.all.drain(..) {
            let sample = terms.sample(value);
            for width in WIDTHS {
                self.alike.entry((width, sample & mask(width))).or_default().push((index, value));
            }
        }
        &self.alike
    }

    /// The first of `candidates` that has run by `step` and is proved to be `value`.
    fn choose(
        &mut self,
        terms: &mut Terms,
        candidates: &[(u32, Value)],
        value: Value,
        bits: u16,
        step: Step,
    ) -> Option<SourceValue> {
        let body = terms.body;
        let ahead = body.dominated(step);
        for &(index, own) in candidates {
            let defined = body.step(index);
            let has_run = defined < step && body.dominated(defined).contains(&step);
            if (has_run || ahead.contains(&defined)) && terms.proves_equal(value, own, bits) {
                if has_run {
                    return Some(SourceValue::Instruction(index));
                }
                self.until = self.until.min(defined + 1);
                return None;
            }
        }
        None
    }
}

/// A minimum or maximum as the choice that takes the other operand on a tie, which the prover cannot
/// tell to be the same.
fn mirrored(terms: &mut Terms, index: u32) -> Option<Value> {
    let relation = match terms.body.callee(index).get(..10)? {
        "llvm.smax." => BinaryOp::Slt,
        "llvm.smin." => BinaryOp::Sgt,
        "llvm.umax." => BinaryOp::Ult,
        "llvm.umin." => BinaryOp::Ugt,
        _ => return None,
    };
    let &[a, b, _] = &terms.body.instruction(index).operands[..] else { return None };
    let ((a, bits), (b, _)) = (terms.of(a), terms.of(b));
    let holds = terms.graph.integer(relation, bits, a, b);
    Some(terms.graph.select(holds, b, a))
}

/// The candidates nearest to `step`: first those before it, latest first, then those after it.
fn nearby(
    terms: &Terms,
    candidates: Option<&Candidates>,
    step: Step,
) -> SmallVec<[(u32, Value); 4]> {
    let all = candidates.map_or(&[][..], |all| all);
    let (before, after) = all.split_at(all.partition_point(|it| terms.body.step(it.0) < step));
    before.iter().rev().take(NEARBY).chain(after.iter().take(NEARBY)).copied().collect()
}
