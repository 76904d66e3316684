//! Everything that a pass can do. None of it changes the code.

use crate::facts::{FactTable, SourceFunction, declared};
use crate::ir::{
    Block, DebugLabel, DebugPhi, DebugValue, Flags, Function, Inst, InstKind, Instruction, Label,
    Loc, Substitution,
};
use crate::{Error, Fact, List, Result, Substitutions, Text};
use abi_stable::StableAbi;
use abi_stable::std_types::Tuple2;

/// Where a new debug instruction goes. Those with the same anchor keep their order.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, StableAbi)]
#[non_exhaustive]
pub enum Anchor {
    /// Just before an instruction, or where it was if the pass removes it.
    Before(Inst),
    /// After the last instruction of a block.
    End(Block),
}

/// A fault that a pass found in its input.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, StableAbi)]
pub struct Finding {
    /// What is wrong.
    pub message: Text,
    /// The instruction at fault, or [`Inst::NONE`].
    pub inst: Inst,
    /// The line at fault in the MIR text, or 0 for that of `inst`.
    pub line: u32,
}

/// A text that a pass made for people, such as a graph. The host shows or saves it.
#[repr(C)]
#[derive(Clone, Debug, PartialEq, Eq, StableAbi)]
pub struct Artifact {
    /// Its kind, as a file name such as `dag.dot`.
    pub name: Text,
    /// Its contents.
    pub text: Text,
}

#[repr(C)]
#[derive(Clone, Debug, StableAbi)]
struct Insertion {
    at: Anchor,
    location: Loc,
    kind: InstKind,
}

/// One run's edits, facts, findings and counts. The edits take effect when the pass returns.
#[repr(C)]
#[derive(Clone, Debug, StableAbi)]
pub struct Output {
    inserted: List<Insertion>,
    removed: List<Inst>,
    /// By [`Inst`], its new number or 0. It is empty until there is one.
    numbers: List<u32>,
    last_number: u32,
    substitutions: List<Substitution>,
    use_instr_refs: bool,
    facts: FactTable,
    findings: List<Finding>,
    counts: List<Tuple2<Text, u64>>,
    artifacts: List<Artifact>,
}

impl Output {
    /// An empty output for a run on `function`.
    pub fn new(function: &Function) -> Self {
        Self {
            inserted: List::new(),
            removed: List::new(),
            numbers: List::new(),
            last_number: function.last_number,
            substitutions: List::new(),
            use_instr_refs: false,
            facts: FactTable::default(),
            findings: List::new(),
            counts: List::new(),
            artifacts: List::new(),
        }
    }

    /// Inserts a variable assignment.
    #[inline]
    pub fn insert_value(&mut self, at: Anchor, value: DebugValue, location: Loc) {
        self.insert(at, InstKind::Value(value), location);
    }

    /// Inserts a `DBG_LABEL`.
    pub fn insert_label(&mut self, at: Anchor, label: Label, location: Loc) {
        self.insert(at, InstKind::Label(DebugLabel { label }), location);
    }

    /// Inserts a `DBG_PHI`.
    pub fn insert_phi(&mut self, at: Anchor, phi: DebugPhi) {
        self.insert(at, InstKind::Phi(phi), Loc::NONE);
    }

    #[inline]
    fn insert(&mut self, at: Anchor, kind: InstKind, location: Loc) {
        self.inserted.push(Insertion { at, location, kind });
    }

    /// Removes a debug instruction. Naming any other instruction fails the pass.
    #[inline]
    pub fn remove(&mut self, inst: Inst) {
        self.removed.push(inst);
    }

    /// A number that the function has never used, for a `DBG_PHI` or a substitution's source.
    pub fn fresh_number(&mut self) -> Result<u32> {
        let next = self.last_number.checked_add(1);
        self.last_number =
            next.ok_or_else(|| Error::new("the debug instruction numbers have run out"))?;
        Ok(self.last_number)
    }

    /// The number of `inst`, which gets a fresh one if it has none.
    pub fn number(&mut self, function: &Function, inst: Inst) -> Result<u32> {
        if function[inst].is(Flags::META) {
            return Err(Error::new("a meta instruction cannot have a debug instruction number"));
        }
        let known = function[inst].number.max(*self.numbers.get(inst.index()).unwrap_or(&0));
        if known != 0 {
            return Ok(known);
        }
        let number = self.fresh_number()?;
        if self.numbers.is_empty() {
            self.numbers = vec![0; function.instructions.len()].into();
        }
        self.numbers[inst.index()] = number;
        Ok(number)
    }

    /// Adds a substitution. One that breaks a rule of [`Substitutions`] fails the pass.
    pub fn substitute(&mut self, substitution: Substitution) {
        self.substitutions.push(substitution);
    }

    /// Switches the function to instruction references.
    pub fn use_instr_refs(&mut self) {
        self.use_instr_refs = true;
    }

    /// Publishes a fact, in place of any earlier one of its type. The pass fails unless it has
    /// declared the fact with [`PassInfo::provides`](crate::PassInfo::provides).
    pub fn publish<T: Fact>(&mut self, fact: &T) {
        declared::note_publication(T::NAME);
        self.facts.set(fact);
    }

    /// Reports a fault at an instruction, or at the function for [`Inst::NONE`].
    pub fn finding(&mut self, inst: Inst, message: impl Into<String>) {
        self.findings.push(Finding { message: message.into().into(), inst, line: 0 });
    }

    /// Reports a fault at a line of the MIR text that holds no instruction.
    pub fn finding_at_line(&mut self, line: u32, message: impl Into<String>) {
        self.findings.push(Finding { message: message.into().into(), inst: Inst::NONE, line });
    }

    /// Adds to the statistic called `name`.
    pub fn count(&mut self, name: &str, amount: usize) {
        match self.counts.iter_mut().find(|count| count.0 == name) {
            Some(count) => count.1 += amount as u64,
            None if amount > 0 => self.counts.push(Tuple2(name.into(), amount as u64)),
            None => {}
        }
    }

    /// Hands over a text for people to read.
    pub fn artifact(&mut self, name: &str, text: String) {
        self.artifacts.push(Artifact { name: name.into(), text: text.into() });
    }
}

/// The host's side.
impl Output {
    /// The faults reported.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The statistics counted.
    pub fn counts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.counts.iter().map(|count| (count.0.as_str(), count.1))
    }

    /// The texts handed over.
    pub fn artifacts(&self) -> &[Artifact] {
        &self.artifacts
    }

    /// Checks the edits, then moves them and the facts into `function`. Returns whether there
    /// was any edit. After an error the function is unchanged.
    pub fn apply(&mut self, function: &mut Function) -> Result<bool> {
        self.check(function)?;
        let moves = !self.inserted.is_empty() || !self.removed.is_empty();
        let edited = moves
            || self.facts.encoded().any(|fact| fact.0 == SourceFunction::NAME)
            || !self.numbers.is_empty()
            || !self.substitutions.is_empty()
            || (self.use_instr_refs && !function.uses_instr_refs);
        let numbered = function.instructions.iter_mut().zip(std::mem::take(&mut self.numbers));
        for (instruction, number) in numbered.filter(|&(_, number)| number != 0) {
            instruction.number = number;
        }
        function.last_number = function.last_number.max(self.last_number);
        function.substitutions.append(&mut self.substitutions);
        function.uses_instr_refs |= self.use_instr_refs;
        function.facts.merge(std::mem::take(&mut self.facts));
        if moves {
            self.splice(function);
        }
        Ok(edited)
    }

    fn check(&self, function: &Function) -> Result<()> {
        let instruction = |inst: Inst| function.instructions.get(inst.index());
        if !self.removed.iter().all(|&inst| instruction(inst).is_some_and(Instruction::is_debug)) {
            return Err(Error::new("only debug instructions can be removed"));
        }
        let in_place = |at: Anchor| match at {
            Anchor::Before(inst) => instruction(inst).is_some(),
            Anchor::End(block) => block.index() < function.blocks.len(),
        };
        if !self.inserted.iter().all(|new| in_place(new.at)) {
            return Err(Error::new("a debug instruction is anchored outside the function"));
        }
        if !self.substitutions.is_empty() {
            let mut table = Substitutions::of(&function.substitutions);
            self.substitutions.iter().try_for_each(|&new| table.add(new))?;
        }
        Ok(())
    }

    /// Rebuilds each block's order in one sweep.
    fn splice(&mut self, function: &mut Function) {
        let count = function.instructions.len();
        let key = |at: Anchor| match at {
            Anchor::Before(inst) => inst.index(),
            Anchor::End(block) => count + block.index(),
        };
        // The new instructions of each anchor form a list, linked in order through `next`.
        let mut first = vec![Inst::NONE; count + function.blocks.len()];
        let mut next = vec![Inst::NONE; self.inserted.len()];
        for (index, new) in self.inserted.iter().enumerate().rev() {
            next[index] = std::mem::replace(&mut first[key(new.at)], Inst::new(count + index));
        }
        let anchored = |at: Anchor| {
            std::iter::successors(first[key(at)].get(), |new| next[new.index() - count].get())
        };
        let mut kept = vec![true; count];
        for inst in std::mem::take(&mut self.removed) {
            kept[inst.index()] = false;
        }
        let mut order = Vec::new();
        for (index, block) in function.blocks.iter_mut().enumerate() {
            order.clear();
            for &inst in block.insts.iter() {
                order.extend(anchored(Anchor::Before(inst)));
                order.extend(kept[inst.index()].then_some(inst));
            }
            order.extend(anchored(Anchor::End(Block::new(index))));
            block.insts.clear();
            block.insts.extend_from_copy_slice(&order);
        }
        let inserted = std::mem::take(&mut self.inserted).into_iter();
        function
            .instructions
            .extend(inserted.map(|new| Instruction::debug(new.kind, new.location)));
    }
}
