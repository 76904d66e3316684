//! The copies of captured functions that make up this one, and where an instruction is in each.

use crate::position::Position;
use mirpipe_analysis::source::{
    Assignments, Body, Site, is_call, is_coroutine, is_jump, is_position,
};
use mirpipe_plugin_api::facts::{Captures, SourceValue};
use mirpipe_plugin_api::ir::{Loc, Scope, ScopeKind, Var};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::cell::OnceCell;
use std::collections::BTreeMap;

/// A position in [`Copies::all`].
pub type CopyId = usize;

/// The function itself, or one that was inlined into it.
pub struct Copy<'a> {
    pub assignments: &'a Assignments,
    pub globals: &'a [SourceValue],
    variables: &'a [Var],
    pub scope: Scope,
    /// The copy that it was inlined into, and the one call there that it can stem from.
    pub call: Option<(CopyId, u32)>,
    capture: usize,
}

impl Copy<'_> {
    /// What a captured variable is called here, or [`Var::NONE`].
    pub fn variable(&self, captured: Var) -> Var {
        self.variables.get(captured.index()).copied().unwrap_or_default()
    }
}

/// A captured function's sites, by line and column.
type Index = BTreeMap<(u32, u32), SmallVec<[u32; 2]>>;

pub struct Copies<'a> {
    body: &'a Body<'a>,
    pub all: Vec<Copy<'a>>,
    by_scope: Vec<Option<CopyId>>,
    /// By copy and call, the copy that was inlined there, unless there are several.
    inlined: FxHashMap<(CopyId, u32), Option<CopyId>>,
    indexes: Vec<Index>,
    /// The calls that no instruction has as its origin, since they were merged or deleted.
    orphans: Vec<u32>,
    is_recursive: OnceCell<bool>,
    /// Whether the function is a coroutine that has yet to be split.
    pub is_unsplit: bool,
}

impl<'a> Copies<'a> {
    pub fn new(body: &'a Body<'a>, captures: &'a Captures, assignments: &'a [Assignments]) -> Self {
        let all = captures.copies.iter().map(|copy| Copy {
            assignments: &assignments[copy.function as usize],
            globals: &captures.functions[copy.function as usize].globals,
            variables: &copy.variables,
            scope: copy.scope,
            call: None,
            capture: copy.function as usize,
        });
        let (all, indexes) = (all.collect(), assignments.iter().map(index).collect());
        let (by_scope, inlined, orphans, is_recursive) = Default::default();
        let is_unsplit = is_coroutine(body.source, body.metadata);
        let mut copies =
            Self { body, all, by_scope, inlined, indexes, orphans, is_recursive, is_unsplit };
        copies.assign_scopes();
        copies.link_calls();
        copies.find_orphans();
        copies
    }

    fn assign_scopes(&mut self) {
        let scopes = &self.body.metadata.scopes;
        self.by_scope = vec![None; scopes.len()];
        for (id, copy) in self.all.iter().enumerate() {
            self.by_scope[copy.scope.index()] = Some(id);
        }
        for (index, scope) in scopes.iter().enumerate() {
            let outer = scope.parent.get().and_then(|parent| self.by_scope[parent.index()]);
            let inherits = |&outer: &CopyId| {
                scope.kind == ScopeKind::Block || self.all[outer].assignments.has_origins
            };
            self.by_scope[index] = self.by_scope[index].or(outer.filter(inherits));
        }
    }

    fn link_calls(&mut self) {
        for id in 0..self.all.len() {
            let Some((outer, location)) = self.caller(id) else { continue };
            let (mut sites, name) =
                (self.sites_at(outer, location, true), self.all[id].assignments.name);
            let callee = |site: u32| self.site(outer, site).call.as_ref().and_then(|it| it.callee);
            if sites.len() > 1 {
                sites.retain(|&mut site| callee(site).is_none_or(|it| it == name));
            }
            let &[site] = &sites[..] else { continue };
            let place = &self.body.metadata[location];
            if self.site(outer, site).place == (place.line, place.column) {
                self.all[id].call = Some((outer, site));
                self.inlined
                    .entry((outer, site))
                    .and_modify(|only| *only = None)
                    .or_insert(Some(id));
            }
        }
    }

    fn find_orphans(&mut self) {
        let Some(copy) = self.all.iter().find(|copy| copy.assignments.has_origins) else { return };
        let mut sites: Vec<_> = copy.assignments.sites.iter().map(Option::as_ref).collect();
        for origin in
            self.body.instructions().filter_map(|index| self.body.instruction(index).origin)
        {
            sites.get_mut(origin as usize).map(Option::take);
        }
        let calls =
            (0..).zip(sites).filter(|(_, site)| site.is_some_and(|site| site.call.is_some()));
        self.orphans = calls.map(|(number, _)| number).collect();
    }

    /// The copy that has `scope`.
    pub fn of(&self, scope: Scope) -> Option<CopyId> {
        *self.by_scope.get(scope.index())?
    }

    /// The copy that has `location`.
    pub fn at(&self, location: Loc) -> Option<CopyId> {
        self.of(self.body.metadata[location].scope)
    }

    /// The function itself, if it was captured.
    pub fn own(&self) -> Option<CopyId> {
        (0..self.all.len()).find(|&copy| !self.is_inlined(copy))
    }

    /// Whether `copy` is one of the functions that a coroutine has been cut into.
    pub fn is_part(&self, copy: CopyId) -> bool {
        self.all[copy].assignments.is_coroutine && (self.is_inlined(copy) || !self.is_unsplit)
    }

    pub fn is_inlined(&self, copy: CopyId) -> bool {
        self.body.metadata[self.all[copy].scope].inlined_at != Loc::NONE
    }

    /// Whether the function called itself. That may have become a loop, which may be gone too, so a
    /// parameter need not be what it was on entry.
    pub fn is_recursive(&self) -> bool {
        *self.is_recursive.get_or_init(|| self.calls_itself())
    }

    fn calls_itself(&self) -> bool {
        let name = self.own().map(|own| self.all[own].assignments.name);
        let mut captures = FxHashSet::default();
        let distinct = self.all.iter().filter(|copy| captures.insert(copy.capture));
        let mut sites = distinct.flat_map(|copy| copy.assignments.sites.iter().flatten());
        sites.any(|site| site.call.as_ref().is_some_and(|it| name.is_some() && it.callee == name))
    }

    /// The copy that `inner` was inlined into, and where.
    pub fn caller(&self, inner: CopyId) -> Option<(CopyId, Loc)> {
        let location = self.body.metadata[self.all[inner].scope].inlined_at.get()?;
        Some((self.at(location)?, location))
    }

    /// The copy that replaced the call `site` of `outer`.
    pub fn inlined_at(&self, outer: CopyId, site: u32) -> Option<CopyId> {
        *self.inlined.get(&(outer, site))?
    }

    pub fn site(&self, copy: CopyId, site: u32) -> &'a Site {
        self.all[copy].assignments.sites[site as usize].as_ref().expect("only sites are indexed")
    }

    /// Whether something at this line and column of `copy` is in a loop.
    pub fn is_in_loop(&self, copy: CopyId, place: (u32, u32)) -> bool {
        let mut sites = self.indexes[self.all[copy].capture].get(&place).into_iter().flatten();
        sites.any(|&site| self.site(copy, site).inside.is_some())
    }

    /// The sites of `copy` that something at `location` may stem from. Instructions that were merged
    /// keep what their locations have in common.
    pub fn sites_at(&self, copy: CopyId, location: Loc, calls: bool) -> SmallVec<[u32; 2]> {
        let (index, place) = (&self.indexes[self.all[copy].capture], &self.body.metadata[location]);
        let mut sites: SmallVec<[u32; 2]> = match index.get(&(place.line, place.column)) {
            _ if place.line == 0 => return SmallVec::new(),
            Some(exact) if place.column != 0 => exact.clone(),
            _ => index
                .range((place.line, 0)..=(place.line, u32::MAX))
                .flat_map(|it| it.1)
                .copied()
                .collect(),
        };
        let is_call = |&site: &u32| self.site(copy, site).call.is_some();
        if calls && sites.iter().any(is_call) {
            sites.retain(|site| is_call(site));
        }
        sites
    }

    /// The sites of `copy` that `instruction` may stem from, given its `location` in that copy.
    pub fn sites(&self, copy: CopyId, instruction: u32, location: Loc) -> SmallVec<[u32; 2]> {
        let (own, assignments) = (self.body.instruction(instruction), self.all[copy].assignments);
        if !assignments.has_origins {
            return self.sites_at(
                copy,
                location,
                location != own.location || is_call(self.body, instruction),
            );
        }
        let origin = own
            .origin
            .filter(|&at| assignments.sites.get(at as usize).is_some_and(Option::is_some));
        if !is_call(self.body, instruction) {
            return origin.map_or_else(|| self.twins(copy, instruction), |it| [it][..].into());
        }
        // A call that is still there may also stand for one that it was merged with.
        let mut sites = self.sites_at(copy, own.location, true);
        sites.retain(|&mut site| self.site(copy, site).call.is_some());
        if origin.is_some() {
            sites.retain(|site| self.orphans.binary_search(site).is_ok());
        } else if sites.is_empty() {
            sites.extend_from_slice(&self.orphans);
        }
        sites.extend(origin);
        sites
    }

    /// The sites of an instruction that the back end has made. CodeGenPrepare repeats one next to its
    /// users, and computes an address next to its access, where they make code of their line.
    fn twins(&self, copy: CopyId, instruction: u32) -> SmallVec<[u32; 2]> {
        let (body, own) = (self.body, self.body.instruction(instruction));
        if own.bits == 0 || is_free(body.opcode(instruction), own.bits) {
            return SmallVec::new();
        }
        let sites = self.sites_at(copy, own.location, false);
        let next = (instruction..body.instructions_of(body.block(instruction)).end).take(4);
        let user = next.filter_map(|it| body.instruction(it).origin).find(|it| sites.contains(it));
        match user {
            Some(user) => [user][..].into(),
            None if sites.len() == 1 => sites,
            None => SmallVec::new(),
        }
    }

    /// Where `instruction` is in `copy`. It is empty if a debugger would not stop there.
    pub fn position(&self, copy: CopyId, instruction: u32, location: Loc) -> Position {
        let (sites, assignments) =
            (self.sites(copy, instruction, location), self.all[copy].assignments);
        let metadata = self.body.metadata;
        let has_line = metadata[self.body.instruction(instruction).location].line != 0;
        let is_seen = is_call(self.body, instruction) || (has_line && !assignments.has_origins);
        if !sites.is_empty() || !is_seen {
            return Position::of(sites.into_iter().map(|site| self.site(copy, site).step));
        }
        let line = metadata[metadata[location].scope].line;
        match assignments.scopes.binary_search_by_key(&line, |scope| scope.0) {
            Ok(at) if metadata[location].line == 0 => {
                Position::between(assignments.scopes[at].1, assignments.scopes[at].2)
            }
            _ => self.anywhere(copy),
        }
    }

    /// The position that has only the values which never change.
    pub fn anywhere(&self, copy: CopyId) -> Position {
        let Assignments { entry, last, .. } = *self.all[copy].assignments;
        Position::between(entry.unwrap_or(0), last)
    }

    /// An instruction's scopes from the innermost out, each with the location that it has there.
    pub fn scopes(&self, instruction: u32) -> impl Iterator<Item = (Scope, Loc)> + use<'a> {
        let own = self.body.instruction(instruction).location.get();
        self.outwards(own.filter(|_| is_position(self.body, instruction)))
    }

    /// The same for a debugger, which also stops at the jump of a `break`.
    pub fn stops(&self, instruction: u32) -> impl Iterator<Item = (Scope, Loc)> + use<'a> {
        let own = self.body.instruction(instruction).location.get();
        let is_statement = |&location: &Loc| {
            let place = &self.body.metadata[location];
            let index = self.of(place.scope).map(|copy| &self.indexes[self.all[copy].capture]);
            is_jump(self.body, instruction)
                && index.is_some_and(|it| it.contains_key(&(place.line, place.column)))
        };
        self.outwards(own.filter(|it| is_position(self.body, instruction) || is_statement(it)))
    }

    fn outwards(&self, own: Option<Loc>) -> impl Iterator<Item = (Scope, Loc)> + use<'a> {
        let metadata = self.body.metadata;
        std::iter::successors(
            own.map(|own| (metadata[own].scope, own)),
            move |&(scope, location)| {
                let info = &metadata[scope];
                Some((
                    info.parent.get()?,
                    if info.kind == ScopeKind::Block { location } else { info.inlined_at },
                ))
            },
        )
    }
}

/// Calls that were merged from different lines have none.
pub fn is_merged_call(body: &Body, index: u32) -> bool {
    let location = body.instruction(index).location.get();
    location.is_some_and(|it| body.metadata[it].line == 0) && is_call(body, index)
}

/// A narrow value is extended again in its register.
fn is_free(opcode: &str, bits: u32) -> bool {
    matches!(opcode, "getelementptr" | "bitcast" | "ptrtoint" | "inttoptr")
        || (opcode == "trunc" && bits >= 32)
}

fn index(assignments: &Assignments) -> Index {
    let mut index = Index::new();
    for (site, number) in assignments.sites.iter().zip(0..) {
        if let Some(site) = site {
            index.entry(site.place).or_default().push(number);
        }
    }
    index
}
