//! Whether a physical register that a debug instruction names still holds what it did.
//!
//! Debug instructions do not keep a register alive, so the allocator may hand out an argument's
//! register ahead of the `DBG_VALUE` that names it.

use mirpipe_analysis::allocation::Homes;
use mirpipe_analysis::{SlotIndex, SlotIndexes};
use mirpipe_plugin_api::RegisterFile;
use mirpipe_plugin_api::ir::{Block, Function, Reg};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// The writes of one register in one block: the index before each, and the index before the
/// first of the allocator's writes since the code last wrote the register by name.
type Writes = Vec<(SlotIndex, Option<SlotIndex>)>;

/// The writes of physical registers, found when first asked for.
pub struct Contents<'a> {
    function: &'a Function,
    registers: &'a RegisterFile,
    indexes: &'a SlotIndexes,
    homes: &'a Homes<'a>,
    writes: RefCell<FxHashMap<(Block, Reg), Writes>>,
}

impl<'a> Contents<'a> {
    pub fn new(
        function: &'a Function,
        registers: &'a RegisterFile,
        indexes: &'a SlotIndexes,
        homes: &'a Homes<'a>,
    ) -> Self {
        Self { function, registers, indexes, homes, writes: RefCell::default() }
    }

    /// If the allocator has overwritten `reg` by `index`, the last index before it did.
    pub fn lost_at(&self, reg: Reg, index: SlotIndex) -> Option<SlotIndex> {
        self.indexes.preceding(index)?;
        let block = self.indexes.block(index);
        let mut known = self.writes.borrow_mut();
        let writes = known.entry((block, reg)).or_insert_with(|| self.find_writes(block, reg));
        writes[..writes.partition_point(|&(at, _)| at < index)].last()?.1
    }

    fn find_writes(&self, block: Block, reg: Reg) -> Writes {
        let mut writes = Writes::new();
        let overlaps =
            |other| self.homes.physical(other).is_some_and(|it| self.registers.overlap(it, reg));
        for (inst, instruction) in self.function.block_insts(block) {
            for (_, def) in instruction.defs().filter(|(_, def)| overlaps(def.reg)) {
                let at = self.indexes.before(inst);
                if def.reg.is_physical() {
                    writes.push((at, None));
                } else if self.homes.copied(instruction).is_none_or(|(to, from)| to != from) {
                    writes.push((at, writes.last().and_then(|last| last.1).or(Some(at))));
                }
            }
        }
        writes
    }
}
