//! The variables that were in memory at the capture, and that the optimiser has since put in registers.
//!
//! The source says what was last stored. After inlined code has written through a pointer, only
//! LLVM's records know the value, and those count only where they can be [trusted](crate::trust).

use crate::copies::{Copies, CopyId};
use crate::position::Position;
use crate::resolve::Resolver;
use mirpipe_analysis::source::{
    Cell, Reaching, Records, Step, Terms, bits_of, unit_bits, units, value_records,
};
use mirpipe_plugin_api::ir::{Fragment, Var};
use mirpipe_plugin_api::value::Value;

/// How many of the source's earlier values a record is held against.
const MAX_EARLIER: usize = 4;

/// A piece of such a variable.
pub struct Promoted<'a> {
    pub copy: CopyId,
    pub var: Var,
    pub fragment: Option<Fragment>,
    /// The cell that it lies in, and how far into that.
    pub cell: Option<(&'a Cell, u64)>,
    /// Whether a loop stores to it. LLVM gives whatever was equal to a loop's counter the counter's
    /// last value, which is one step too far.
    pub is_looped: bool,
    /// Whether LLVM has kept a record for each store that it deleted.
    pub is_tracked: bool,
    /// What LLVM's records say.
    pub recorded: Reaching,
}

impl Promoted<'_> {
    /// What LLVM has `recorded` at `step`, unless the optimiser may have changed it. It has not if
    /// that is still a value which the source stored shortly before `position`.
    pub fn trusted(
        &self,
        resolver: &mut Resolver,
        recorded: Value,
        (position, step): (&Position, Step),
    ) -> Value {
        if recorded == Value::NOTHING
            || self.is_looped && resolver.terms.graph.as_constant(recorded).is_some()
        {
            return Value::NOTHING;
        }
        let is_sure = !self.is_looped || resolver.terms.leaf(recorded).is_some();
        let trusted =
            resolver.trust.filter(&resolver.terms, if is_sure { recorded } else { Value::NOTHING });
        let Some((cell, offset)) = self.cell.filter(|_| trusted == Value::NOTHING) else {
            return trusted;
        };
        let bits = unit_bits(&resolver.terms.body.metadata[self.var], self.fragment);
        let earlier =
            &cell.values.0[..cell.values.0.partition_point(|it| it.0 <= position.first())];
        let is_stored = earlier.iter().rev().take(MAX_EARLIER).any(|&(_, term)| {
            let stored = resolver.value(self.copy, term, step);
            let stored = resolver.terms.graph.field(stored, offset as u16, bits);
            stored != Value::NOTHING && resolver.terms.proves_equal(recorded, stored, bits)
        });
        if is_stored { recorded } else { Value::NOTHING }
    }
}

pub fn promoted<'a>(terms: &mut Terms, copies: &Copies<'a>) -> Vec<Promoted<'a>> {
    let (body, mut all) = (terms.body, Vec::new());
    // LLVM salvages what it may have changed before.
    let plain = |records: Option<_>| records.map(Records::plain);
    let records = std::cell::LazyCell::new(|| {
        Vec::from_iter(value_records(body, false).into_iter().map(plain))
    });
    for (id, copy) in copies.all.iter().enumerate().filter(|it| !copies.is_part(it.0)) {
        for parts in copy.assignments.stored.chunk_by(|a, b| a.var == b.var) {
            let (var, cells) =
                (copy.variable(parts[0].var), || parts.iter().flat_map(|part| &part.cells));
            let Some(Some(records)) = records.get(var.index()) else { continue };
            let cuts: Vec<_> = cells().map(|cell| cell.bits.clone()).collect();
            let mut stores = parts.iter().flat_map(|part| &part.regular);
            let is_looped = stores.any(|&place| copies.is_in_loop(id, place));
            for (fragment, recorded) in units(terms, var, records, &cuts) {
                let start = bits_of(body, var, fragment).start;
                let cell = cells().find(|cell| cell.bits.contains(&start));
                let cell = cell.map(|cell| (cell, start - cell.bits.start));
                let is_tracked = parts[0].is_tracked;
                all.push(Promoted {
                    copy: id,
                    var,
                    fragment,
                    cell,
                    is_looped,
                    is_tracked,
                    recorded,
                });
            }
        }
    }
    all
}
