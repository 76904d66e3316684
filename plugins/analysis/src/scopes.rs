//! Which code belongs to which lexical scope, as the scope's DIE will state it.

use mirpipe_plugin_api::facts::{Point, Span};
use mirpipe_plugin_api::ir::{Block, Function, Loc, Scope};

/// The code of each scope, its children's included.
///
/// An instruction without a location continues the scope before it in its block. The function's
/// own scope has all the code.
#[derive(Clone, Debug)]
pub struct Scopes {
    spans: Vec<Vec<Span>>,
    /// The ordinal that starts each block, then the number of instructions.
    block_starts: Vec<u32>,
}

impl Scopes {
    /// The scopes of `function`, at any stage.
    pub fn new(function: &Function) -> Self {
        let mut builder = Builder::new(function);
        let mut block_starts = Vec::with_capacity(function.blocks.len() + 1);
        let mut ordinal = 0;
        for block in function.block_ids() {
            block_starts.push(ordinal);
            let mut located = false;
            for (_, instruction) in function.block_insts(block).filter(|(_, i)| i.emits_code()) {
                if let Some(location) = instruction.location.get() {
                    builder.enter(function.metadata[location].scope, ordinal);
                    located = true;
                }
                ordinal += 1;
                if located {
                    builder.end = ordinal;
                }
            }
        }
        block_starts.push(ordinal);
        builder.enter(Scope::NONE, ordinal);
        let mut spans = builder.spans;
        if let Some(own) = spans.get_mut(function.scope.index()).filter(|_| ordinal > 0) {
            *own = vec![Span { start: Point::before(0), end: Point::before(ordinal) }];
        }
        Self { spans, block_starts }
    }

    /// The code of `scope`, in order.
    pub fn spans(&self, scope: Scope) -> &[Span] {
        self.spans.get(scope.index()).map_or(&[], Vec::as_slice)
    }

    /// The blocks that the spans of `scope` touch, in layout order.
    pub fn blocks(&self, scope: Scope) -> Vec<Block> {
        let block_of =
            |ordinal: u32| self.block_starts.partition_point(|&start| start <= ordinal) - 1;
        let touched =
            |span: &Span| block_of(span.start.ordinal())..=block_of(span.end.ordinal() - 1);
        let mut blocks: Vec<Block> =
            self.spans(scope).iter().flat_map(touched).map(Block::new).collect();
        blocks.dedup();
        blocks
    }

    /// The end of the function.
    pub fn end(&self) -> Point {
        Point::before(self.block_starts.last().copied().unwrap_or(0))
    }
}

/// Whether `scope` is in an inlined copy of a function.
pub fn is_inlined(function: &Function, scope: Scope) -> bool {
    function.metadata.scopes.get(scope.index()).is_some_and(|it| it.inlined_at != Loc::NONE)
}

/// Keeps the spans of the current scope and its ancestors open.
struct Builder<'a> {
    function: &'a Function,
    spans: Vec<Vec<Span>>,
    current: Scope,
    /// The ordinal after the last instruction that belongs to `current`.
    end: u32,
}

impl<'a> Builder<'a> {
    fn new(function: &'a Function) -> Self {
        let spans = vec![Vec::new(); function.metadata.scopes.len()];
        Self { function, spans, current: Scope::NONE, end: 0 }
    }

    fn enter(&mut self, scope: Scope, ordinal: u32) {
        let (mut left, mut entered) = (std::mem::replace(&mut self.current, scope), scope);
        // A parent's id is lower than its children's, so the higher one is never the ancestor.
        while left != entered {
            if left.get() > entered.get() {
                if let Some(span) = self.spans[left.index()].last_mut() {
                    span.end = Point::before(self.end);
                }
                left = self.function.metadata[left].parent;
            } else {
                let start = Point::before(ordinal);
                self.spans[entered.index()].push(Span { start, end: start });
                entered = self.function.metadata[entered].parent;
            }
        }
    }
}
