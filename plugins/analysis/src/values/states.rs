//! The cells' contents at the ends of each block.

use super::Value;
use mirpipe_plugin_api::ir::{Block, Function};
use rustc_hash::FxHashMap;

pub(super) struct States {
    cells: usize,
    /// A row of cells for the function's entry, then two for each block: its start and its end.
    rows: Vec<Value>,
    /// The state in which a block is left for a successor with an abnormal entry.
    early_exits: FxHashMap<Block, Vec<Value>>,
}

impl States {
    pub fn new(function: &Function, cells: usize) -> Self {
        let rows = vec![Value::NOTHING; (2 * function.blocks.len() + 1) * cells];
        Self { cells, rows, early_exits: FxHashMap::default() }
    }

    pub fn on_entry(&self) -> &[Value] {
        self.row(0)
    }

    #[inline]
    pub fn at_start(&self, block: Block) -> &[Value] {
        self.row(2 * block.index() + 1)
    }

    /// The state in which `block` is left, for a successor whose entry is `abnormal` or not.
    #[inline]
    pub fn leaving(&self, block: Block, abnormal: bool) -> &[Value] {
        match abnormal.then(|| self.early_exits.get(&block)).flatten() {
            Some(state) => state,
            None => self.row(2 * block.index() + 2),
        }
    }

    pub fn on_entry_mut(&mut self) -> &mut [Value] {
        self.row_mut(0)
    }

    pub fn at_start_mut(&mut self, block: Block) -> &mut [Value] {
        self.row_mut(2 * block.index() + 1)
    }

    pub fn at_end_mut(&mut self, block: Block) -> &mut [Value] {
        self.row_mut(2 * block.index() + 2)
    }

    pub fn set_early_exit(&mut self, block: Block, state: &[Value]) -> &mut [Value] {
        self.early_exits.entry(block).insert_entry(state.to_vec()).into_mut()
    }

    #[inline]
    fn row(&self, row: usize) -> &[Value] {
        &self.rows[row * self.cells..][..self.cells]
    }

    fn row_mut(&mut self, row: usize) -> &mut [Value] {
        &mut self.rows[row * self.cells..][..self.cells]
    }
}
