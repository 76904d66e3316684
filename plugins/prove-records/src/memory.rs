//! Says where the memory of a variable is up to date.
//!
//! The optimiser deletes, shortens, merges and sinks stores wherever the program cannot tell. Memory
//! is trusted on one of two grounds: the same stores reach the instruction as in the source, or a call
//! may read the memory, so that the optimiser had to leave it right.

use crate::copies::{Copies, Copy, CopyId};
use crate::displaced::Displaced;
use crate::position::Position;
use crate::resolve::Resolver;
use mirpipe_analysis::source::{
    Body, Cell, MAX_CELLS, Objects, Resident, Step, Stored, Stores, TermId, Timeline, Uses,
    bits_of, pieces,
};
use mirpipe_plugin_api::facts::{RecordKind, SourceValue};
use mirpipe_plugin_api::ir::{Fragment, Loc, Var};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// A variable whose memory is not always up to date.
pub struct Lagging<'a> {
    pub copy: CopyId,
    pub resident: Resident,
    pub pieces: Vec<Piece<'a>>,
    /// If it is in a coroutine's frame or nowhere: the leaf that is its address, and the stores that
    /// this function still has.
    pub framed: Option<(TermId, Stores)>,
    /// Whether a call may get its address.
    is_shared: bool,
    /// Whether the stores that have no number are all still there.
    has_irregular: bool,
    /// The calls that get the address and may read through it.
    readers: FxHashSet<u32>,
    /// The steps after which any call may know the address.
    escaped: Vec<Range<Step>>,
}

/// Bits of a variable that no store, in the source or now, writes a part of.
pub struct Piece<'a> {
    pub bits: Range<u64>,
    pub cell: &'a Cell,
    stores: Timeline<Stores>,
    /// Since a call that could read it: the steps without a store, in the source and now.
    synced: (Range<Step>, Range<Step>),
}

impl<'a> Piece<'a> {
    fn new(bits: Range<u64>, cell: &'a Cell, stores: Timeline<Stores>) -> Self {
        Self { bits, cell, stores, synced: (0..0, 0..0) }
    }
}

/// What a piece is at one instruction.
pub enum Content {
    Memory,
    Term(Option<TermId>),
}

/// Something that happens to a variable's bits at a step.
type Event = (Step, Range<u64>, Write);

#[derive(Clone, Copy)]
enum Write {
    /// The optimiser's own, or one whose store is gone.
    Unknown,
    Regular(usize),
    /// By inlined code, for the call at this step of the source.
    Inlined(Step),
    /// By the caller, which fills a parameter.
    Outside,
}

/// The variables in memory for which LLVM's description cannot stand.
pub fn lagging<'a>(resolver: &Resolver<'a>, displaced: &[Displaced]) -> Vec<Lagging<'a>> {
    let (body, copies) = (resolver.terms.body, resolver.copies);
    let mut sources = FxHashMap::<Var, Vec<(CopyId, &Stored)>>::default();
    for (id, copy) in copies.all.iter().enumerate() {
        for stored in &copy.assignments.stored {
            sources.entry(copy.variable(stored.var)).or_default().push((id, stored));
        }
    }
    if sources.is_empty() {
        return Vec::new();
    }
    let mut detached = FxHashMap::<Var, Vec<Event>>::default();
    for (step, record) in body.records().filter(|(_, record)| record.is_detached) {
        if let RecordKind::Assign(var) = record.kind {
            let bits = bits_of(body, var, record.expression.fragment());
            detached.entry(var).or_default().push((step, bits, Write::Unknown));
        }
    }
    let survey = Survey {
        body,
        copies,
        objects: Objects::new(body),
        written: written(resolver),
        detached,
        displaced,
    };
    let lagging = |resident: &Resident| {
        let bits = resident.bits(body);
        let has = |(_, stored): &&(CopyId, &Stored)| {
            stored.cells[0].bits.start <= bits.start
                && stored.cells.iter().any(|it| it.bits.end >= bits.end)
        };
        let &(copy, stored) = sources.get(&resident.var)?.iter().find(has)?;
        survey.lagging(copy, stored, resident)
    };
    let on_stack = survey.objects.residents.iter().filter_map(lagging);
    let mut all: Vec<_> = on_stack.collect();
    let known: FxHashSet<_> =
        all.iter().map(|it| (it.resident.var, it.resident.bits(body).start)).collect();
    for (id, copy) in copies.all.iter().enumerate().filter(|it| copies.is_part(it.0)) {
        let framed = copy
            .assignments
            .objects()
            .map(|(stored, leaf)| framed(&survey, (id, copy), stored, leaf));
        let is_new =
            |it: &Lagging| !known.contains(&(it.resident.var, it.resident.bits(body).start));
        all.extend(framed.flatten().filter(is_new));
    }
    all
}

/// A coroutine's variable that is not on the stack. Its stores were compared before the split.
fn framed<'a>(
    Survey { body, written, .. }: &Survey,
    (id, copy): (CopyId, &Copy),
    stored: &'a Stored,
    leaf: TermId,
) -> Option<Lagging<'a>> {
    let var = copy.variable(stored.var).get()?;
    let bits = stored.cells.first()?.bits.start..stored.cells.last()?.bits.end;
    let part = Fragment { offset: bits.start, bits: bits.end - bits.start };
    let fragment = (bits != bits_of(body, var, None)).then_some(part);
    let piece = |cell: &'a Cell| Piece::new(cell.bits.clone(), cell, Timeline::default());
    let kept = stored.regular.iter().enumerate().filter(|it| written.contains(&(id, *it.1)));
    let kept = Stores::union(kept.map(|it| Stores::one(it.0)).chain([Stores::FIRST]));
    Some(Lagging {
        copy: id,
        resident: Resident { var, fragment, object: SourceValue::Undef, is_tracked: false },
        pieces: stored.cells.iter().map(piece).collect(),
        framed: Some((leaf, kept)),
        is_shared: true,
        has_irregular: true,
        readers: FxHashSet::default(),
        escaped: Vec::new(),
    })
}

/// The lines and columns of each copy at which something is still written, and as often.
fn written(resolver: &Resolver) -> FxHashSet<(CopyId, (u32, u32))> {
    let (body, copies) = (resolver.terms.body, resolver.copies);
    let writes = body.instructions().filter(|&index| {
        body.instruction(index).memory.writes && !resolver.lapses.has_left_its_loop(index)
    });
    let place = |(scope, location)| Some((copies.of(scope)?, place(body, location)));
    writes.filter_map(|index| copies.scopes(index).next()).filter_map(place).collect()
}

fn place(body: &Body, location: Loc) -> (u32, u32) {
    (body.metadata[location].line, body.metadata[location].column)
}

struct Survey<'s, 'a> {
    body: &'s Body<'s>,
    copies: &'s Copies<'a>,
    objects: Objects,
    written: FxHashSet<(CopyId, (u32, u32))>,
    /// By variable, the assignments that LLVM knows to have lost their store.
    detached: FxHashMap<Var, Vec<Event>>,
    displaced: &'s [Displaced],
}

impl<'a> Survey<'_, 'a> {
    fn lagging(
        &self,
        copy: CopyId,
        stored: &'a Stored,
        resident: &Resident,
    ) -> Option<Lagging<'a>> {
        let (body, uses, whole) =
            (self.body, self.objects.uses(resident), resident.bits(self.body));
        let events = self.events(copy, stored, resident);
        let cells = || stored.cells.iter().map(|cell| cell.bits.clone());
        let mut cuts = pieces(&whole, cells().chain(events.iter().map(|event| event.1.clone())));
        if cuts.len() > 2 * MAX_CELLS {
            cuts = pieces(&whole, cells());
        }
        // A caller need not fill what the function never reads.
        let is_filled = matches!(resident.object, SourceValue::Parameter(_))
            && (uses.is_loaded || !uses.escapes.is_empty());
        // The stack does not last through a suspension.
        let is_part = self.copies.is_part(copy);
        let first = if is_part || (stored.is_passed && !is_filled) {
            Stores::UNKNOWN
        } else {
            Stores::FIRST
        };
        let has_irregular =
            stored.irregular.iter().all(|&place| self.written.contains(&(copy, place)));
        let is_shared = !uses.escapes.is_empty();
        // A store that has left its loop keeps its place, so only LLVM's tracking would tell.
        let is_in_place = resident.is_tracked || stored.regular.is_empty();
        // Selection often drops LLVM's description of a variable-length array.
        let mut is_intact = has_irregular
            && is_in_place
            && !is_part
            && !resident.is_unsized(body)
            && self.displaced[copy].past_writes.is_empty();
        let mut writes = Vec::new();
        for bits in cuts {
            let cell =
                &stored.cells[stored.cells.partition_point(|cell| cell.bits.end <= bits.start)];
            let own =
                events.iter().filter(|event| event.1.start < bits.end && bits.start < event.1.end);
            let own: Vec<_> = own.map(|event| (event.0, stores(event, &bits, cell))).collect();
            let is_copied = own.first().is_some_and(|first| first.1 == Stores::FIRST);
            let present =
                Stores::union(own.iter().map(|it| it.1).chain((!is_copied).then_some(first)));
            let wanted = Stores::union(cell.stores.0.iter().filter_map(|change| change.1));
            is_intact &= !present.contains(Stores::UNKNOWN) && present.contains(wanted);
            writes.push((bits, cell, own));
        }
        let piece = |(bits, cell, own): (_, _, Vec<_>)| {
            Piece::new(bits, cell, Stores::reaching(body, first, own.into_iter()))
        };
        let pieces = (!is_intact).then(|| writes.into_iter().map(piece).collect())?;
        let (readers, escaped) = self.readers(uses);
        Some(Lagging {
            copy,
            resident: *resident,
            pieces,
            framed: None,
            is_shared,
            has_irregular,
            readers,
            escaped,
        })
    }

    fn events(&self, copy: CopyId, stored: &Stored, resident: &Resident) -> Vec<Event> {
        let start = resident.bits(self.body).start;
        let stores = self.objects.uses(resident).stores.iter().filter_map(|store| {
            let bits =
                store.bits.clone().map(|it| start + it.start..start.saturating_add(it.end))?;
            Some((self.body.step(store.index), bits, self.write(copy, stored, store.index)?))
        });
        let detached = self.detached.get(&resident.var).into_iter().flatten().cloned();
        let mut events: Vec<_> =
            self.unfilled(resident).into_iter().chain(stores).chain(detached).collect();
        events.sort_by_key(|event| event.0);
        events
    }

    /// A caller need not fill the part of a parameter that the function writes before it reads it.
    fn unfilled(&self, resident: &Resident) -> Option<Event> {
        let SourceValue::Parameter(index) = resident.object else { return None };
        let (first, end) = self.body.source.parameters[index as usize].overwritten;
        let bit = |byte: u32| resident.bits(self.body).start + 8 * u64::from(byte);
        (first < end).then(|| (0, bit(first)..bit(end), Write::Unknown))
    }

    /// What the store `index` is to the source, unless it is one that has no number.
    fn write(&self, copy: CopyId, stored: &Stored, index: u32) -> Option<Write> {
        let own = self.body.instruction(index).location;
        // The store that puts a parameter into its object has no location.
        if let (Loc::NONE, Ok(number)) = (own, stored.regular.binary_search(&(0, 0))) {
            return Some(Write::Regular(number));
        }
        let mut scopes = self.copies.scopes(index);
        let Some((_, location)) = scopes.find(|&(scope, _)| self.copies.of(scope) == Some(copy))
        else {
            return Some(if stored.is_passed { Write::Outside } else { Write::Unknown });
        };
        let place = place(self.body, location);
        match (
            stored.regular.binary_search(&place),
            &self.copies.sites_at(copy, location, true)[..],
        ) {
            (_, &[call]) if location != own => {
                Some(Write::Inlined(self.copies.site(copy, call).step))
            }
            (Ok(number), _) => Some(Write::Regular(number)),
            _ if stored.irregular.contains(&place) => None,
            _ => Some(Write::Unknown),
        }
    }

    fn readers(&self, uses: &Uses) -> (FxHashSet<u32>, Vec<Range<Step>>) {
        let body = self.body;
        let has = |mask: u32, position: usize| position < 32 && mask >> position & 1 == 1;
        let reads = uses
            .escapes
            .iter()
            .filter(|&&(index, at)| has(body.instruction(index).memory.reads, at));
        let mut escaped = Vec::<Range<Step>>::new();
        for &(index, position) in &uses.escapes {
            let is_kept = body.opcode(index) == "store"
                || has(body.instruction(index).memory.keeps, position);
            if is_kept && escaped.last().is_none_or(|known| known.end <= body.step(index)) {
                escaped.push(body.dominated(body.step(index) + 1));
            }
        }
        (reads.map(|escape| escape.0).collect(), escaped)
    }
}

/// The stores of the source that `event` stands for in the `bits` of `cell`.
fn stores((_, written, write): &Event, bits: &Range<u64>, cell: &Cell) -> Stores {
    match *write {
        _ if written.start > bits.start || written.end < bits.end => Stores::UNKNOWN,
        Write::Unknown => Stores::UNKNOWN,
        Write::Regular(number) => Stores::one(number),
        Write::Inlined(call) => cell.stores.at(call).0.unwrap_or(Stores::UNKNOWN),
        Write::Outside => Stores::FIRST,
    }
}

impl Lagging<'_> {
    /// What each piece is at the instruction `index`, which is at `position` in the source
    /// and may be [displaced](crate::displaced). A frame is exposed to a call that may read it.
    pub fn contents(
        &mut self,
        body: &Body,
        position: &Position,
        (index, is_displaced, is_exposed): (u32, bool, bool),
    ) -> Vec<Content> {
        let step = body.step(index);
        let escaped = &self.escaped[..self.escaped.partition_point(|steps| steps.start <= step)];
        let is_known = escaped.last().is_some_and(|steps| steps.contains(&step));
        let is_read = self.readers.contains(&index)
            || (is_known && body.instruction(index).memory.reads_escaped);
        let may_be_current = self.has_irregular && !(self.is_shared && is_displaced);
        let content = |piece: &mut Piece| {
            let ((wanted, source), (present, own)) =
                (position.at(&piece.cell.stores), piece.stores.at(step));
            if is_read {
                piece.synced = (source.clone(), step..own.end.min(body.dominated(step).end));
            }
            let is_synced =
                !source.is_empty() && piece.synced.0 == source && piece.synced.1.contains(&step);
            let is_same =
                wanted.is_some_and(|it| !it.contains(Stores::UNKNOWN)) && wanted == present;
            let is_kept = self
                .framed
                .is_some_and(|(_, kept)| is_exposed || wanted.is_some_and(|it| kept.contains(it)));
            match is_read || (may_be_current && (is_same || is_synced || is_kept)) {
                true => Content::Memory,
                false => Content::Term(position.at(&piece.cell.values).0),
            }
        };
        self.pieces.iter_mut().map(content).collect()
    }
}
