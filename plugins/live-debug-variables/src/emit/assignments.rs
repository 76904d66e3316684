//! Emits the assignments to variables.

use super::Emitter;
use crate::losses::Cause;
use crate::rewrite::{Operands, Rewritten, rewrite};
use crate::saved::Piece;
use crate::user_values::virtual_register;
use mirpipe_analysis::SlotIndex;
use mirpipe_analysis::allocation::Mark;
use mirpipe_plugin_api::ir::{DebugOperand, DebugValue, InstKind, Loc, Var};

impl Emitter<'_> {
    /// An assignment that names no live virtual register.
    pub(super) fn unchanged(&mut self, mut value: DebugValue, index: SlotIndex, location: Loc) {
        for position in 0..value.operands.len() {
            let operand = value.operands[position];
            let Some(kept) = self.keep(operand, index) else {
                let cause = if virtual_register(&operand).is_some() {
                    Cause::Dead
                } else {
                    Cause::Unplaced
                };
                return self.undef(&value, index, location, cause);
            };
            value.operands[position] = kept;
        }
        self.push(index, InstKind::Value(value), location);
    }

    /// An assignment from virtual registers: where it stood, at the start of each further block,
    /// and wherever one of its places changes.
    pub(super) fn allocated(
        &mut self,
        value: &DebugValue,
        pieces: &[Piece<Mark>],
        own: SlotIndex,
        at: Loc,
    ) {
        let mut current = self.locate(&pieces[0].operands, own).0;
        match current.as_ref().map(|operands| rewrite(value, operands)) {
            Some(Some(rewritten)) => self.push(own, InstKind::Value(rewritten), at),
            Some(None) => self.undef(value, own, at, Cause::TooWide),
            None => self.undef(value, own, at, Cause::Unplaced),
        }
        let mut block = pieces[0].start.block;
        for piece in pieces {
            if std::mem::replace(&mut block, piece.start.block) != block {
                current = None;
            }
            let limit = self.indexes.exit(block) + 1;
            let end = piece.end.map_or(limit, |end| self.find(end).min(limit));
            let mut index = self.find(piece.start);
            while index < end {
                let (operands, next) = self.locate(&piece.operands, index);
                let changed = operands.as_ref().filter(|_| operands != current);
                if let Some(rewritten) = changed.and_then(|operands| rewrite(value, operands)) {
                    self.push(index, InstKind::Value(rewritten), at);
                }
                (current, index) = (operands, next);
            }
        }
    }

    /// The places of all `operands` at `index`, and the next index at which they may differ.
    fn locate(&self, operands: &[DebugOperand], index: SlotIndex) -> (Option<Operands>, SlotIndex) {
        let (mut located, mut next) = (Operands::new(), SlotIndex::MAX);
        for &operand in operands {
            match operand {
                DebugOperand::Reg(reg, sub) if reg.is_virtual() => {
                    let Some((place, end)) = self.homes.find(reg, sub, index) else {
                        return (None, self.homes.next_start(reg, index).unwrap_or(SlotIndex::MAX));
                    };
                    located.push(Rewritten::Placed(place));
                    next = next.min(end);
                }
                // Nothing says how long a physical register keeps its value.
                DebugOperand::Reg(..) => return (None, SlotIndex::MAX),
                _ => match self.keep(operand, index) {
                    Some(kept) => located.push(Rewritten::Kept(kept)),
                    None => return (None, SlotIndex::MAX),
                },
            }
        }
        (Some(located), next)
    }

    fn undef(&mut self, value: &DebugValue, index: SlotIndex, location: Loc, cause: Cause) {
        self.lose(value.var, cause, location);
        self.push(index, InstKind::Value(value.to_undef()), location);
    }

    fn lose(&mut self, var: Var, cause: Cause, location: Loc) {
        let line = location.get().map_or(0, |location| self.function.metadata[location].line);
        self.losses.extend(var.get().map(|var| (var, cause, line)));
    }
}
