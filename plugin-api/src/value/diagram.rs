//! Boolean functions as reduced, ordered decision diagrams, so that equal ones have equal ids.

use rustc_hash::FxHashMap;

/// How many nodes one proof may combine. Some functions have only exponentially large diagrams.
const MAX_STEPS: usize = 20_000;

/// A Boolean function of the variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bit(u32);

impl Bit {
    pub const FALSE: Self = Self(0);
    pub const TRUE: Self = Self(1);

    /// Whether it is true when all variables are false. Its negation differs in this alone.
    pub fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn is_constant(self) -> bool {
        self.0 < 2
    }

    pub fn negated_if(self, condition: bool) -> Self {
        Self(self.0 ^ u32::from(condition))
    }
}

impl std::ops::Not for Bit {
    type Output = Self;
    fn not(self) -> Self {
        self.negated_if(true)
    }
}

/// A variable, with the functions that remain if it is false and if it is true.
type Decision = (u32, Bit, Bit);

#[derive(Default)]
pub struct Diagram {
    decisions: Vec<Decision>,
    interned: FxHashMap<Decision, Bit>,
    choices: FxHashMap<[Bit; 3], Bit>,
}

impl Diagram {
    /// Whether it has given up, so that its results mean nothing.
    pub fn is_exhausted(&self) -> bool {
        self.choices.len() > MAX_STEPS
    }

    /// The variable `number`. Higher ones are decided first.
    pub fn variable(&mut self, number: u32) -> Bit {
        self.decide((number + 1, Bit::FALSE, Bit::TRUE))
    }

    /// Whether `bit` is a constant, a variable or the negation of one.
    pub fn is_literal(&self, bit: Bit) -> bool {
        let (_, no, yes) = self.decision(bit);
        no.is_constant() && yes.is_constant()
    }

    pub fn and(&mut self, a: Bit, b: Bit) -> Bit {
        self.choose(a, b, Bit::FALSE)
    }

    pub fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        self.choose(a, !b, b)
    }

    /// `yes` where `condition` holds, and `no` elsewhere.
    pub fn choose(&mut self, condition: Bit, yes: Bit, no: Bit) -> Bit {
        let all = [condition, yes, no];
        match all {
            [Bit::TRUE, ..] => return yes,
            [Bit::FALSE, ..] => return no,
            [_, Bit::TRUE, Bit::FALSE] => return condition,
            _ if yes == no || self.is_exhausted() => return yes,
            _ if let Some(&known) = self.choices.get(&all) => return known,
            _ => {}
        }
        let decisions = all.map(|bit| self.decision(bit));
        let first = decisions.iter().fold(0, |first, decision| decision.0.max(first));
        let [if_false, if_true] = [false, true].map(|side| {
            let [a, b, c] = [0, 1, 2].map(|at| match decisions[at] {
                (variable, ..) if variable != first => all[at],
                (_, no, yes) => [no, yes][usize::from(side)],
            });
            self.choose(a, b, c)
        });
        let result = self.decide((first, if_false, if_true));
        self.choices.insert(all, result);
        result
    }

    fn decision(&self, bit: Bit) -> Decision {
        let Some(index) = (bit.0 as usize / 2).checked_sub(1) else { return (0, bit, bit) };
        let (variable, no, yes) = self.decisions[index];
        (variable, no.negated_if(bit.is_negated()), yes.negated_if(bit.is_negated()))
    }

    fn decide(&mut self, (variable, no, yes): Decision) -> Bit {
        if no == yes {
            return no;
        }
        let negated = no.is_negated();
        let decision = (variable, no.negated_if(negated), yes.negated_if(negated));
        let known = *self.interned.entry(decision).or_insert_with(|| {
            self.decisions.push(decision);
            Bit(2 * self.decisions.len() as u32)
        });
        known.negated_if(negated)
    }
}
