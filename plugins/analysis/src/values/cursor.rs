//! The cells' contents at one point, and which of them hold a value.

use super::{Cell, Graph, Value, Write};

/// Follows a [`Trace`](super::Trace) through its blocks and writes.
#[derive(Clone, Debug)]
pub struct Cursor {
    contents: Vec<Value>,
    /// By family, the first of the cells that hold one of its values. They link through `next`.
    first: Vec<u32>,
    next: Vec<u32>,
    /// By cell, a rank for how long it keeps its contents.
    lasts: Vec<u32>,
}

const END: u32 = u32::MAX;

impl Cursor {
    /// A cursor at which all `cells` hold nothing, for the values that `graph` has so far.
    pub fn new(graph: &Graph, cells: usize) -> Self {
        let contents = vec![Value::NOTHING; cells];
        Self {
            contents,
            first: vec![END; graph.count()],
            next: vec![END; cells],
            lasts: vec![0; cells],
        }
    }

    /// By cell, what it holds.
    #[inline]
    pub fn contents(&self) -> &[Value] {
        &self.contents
    }

    /// Makes a write. Of two cells that hold a value, the one with the higher `lasts` is preferred.
    #[inline]
    pub fn write(&mut self, graph: &Graph, Write { cell, value }: Write, lasts: u32) {
        self.lasts[cell.index()] = lasts;
        let old = graph.family(std::mem::replace(&mut self.contents[cell.index()], value));
        let new = graph.family(value);
        if old == new {
            return;
        }
        if old != Value::NOTHING {
            let after = self.next[cell.index()];
            let before = self.holders(old).find(|holder| self.next[holder.index()] == cell.0);
            match before {
                Some(before) => self.next[before.index()] = after,
                None => self.first[old.index()] = after,
            }
        }
        if new != Value::NOTHING {
            self.next[cell.index()] = std::mem::replace(&mut self.first[new.index()], cell.0);
        }
    }

    /// The cells that hold a value of `family`.
    #[inline]
    pub fn holders(&self, family: Value) -> impl Iterator<Item = Cell> + use<'_> {
        let link = |index: u32| (index != END).then_some(Cell(index));
        let first = self.first.get(family.index()).copied().and_then(link);
        std::iter::successors(first, move |cell| link(self.next[cell.index()]))
    }

    /// The rank that the latest write gave `cell`.
    #[inline]
    pub fn lasts(&self, cell: Cell) -> u32 {
        self.lasts[cell.index()]
    }
}
