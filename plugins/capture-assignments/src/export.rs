//! Writes out the terms that the variables need, in a form that outlasts the function's own ids.

use crate::finals::Finals;
use crate::removed::Removed;
use mirpipe_analysis::source::{
    Assignments, Call, Counter, Leaf, LeafKind, Loops, Objects, Reaching, Resident, Site, Step,
    Term, TermId, Terms, Timeline, Unit, is_call, is_jump, is_position, is_write, name_digest,
};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::{Block, Fragment, Loc, Location, Reg, Sym, Var};
use mirpipe_plugin_api::value::{BinaryOp, Formula, Node, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// A variable or a fragment, and its values.
type Solved = (Var, Option<Fragment>, Reaching);

pub struct Exporter<'a> {
    pub terms: Terms<'a>,
    loops: Loops,
    has_origins: bool,
    pub is_coroutine: bool,
    removed: Removed,
    /// The values to write, by their number.
    wanted: Vec<Value>,
    numbers: FxHashMap<Value, TermId>,
    /// Each global's position among the function's, and whether the module defines it.
    globals: FxHashMap<Sym, (Sym, bool)>,
    /// By object, its first variable. It is filled when first needed.
    residents: Option<FxHashMap<SourceValue, Resident>>,
}

impl<'a> Exporter<'a> {
    pub fn new(
        terms: Terms<'a>,
        (has_origins, is_coroutine): (bool, bool),
        removed: Removed,
    ) -> Self {
        let loops = Loops::new(&terms.body.cfg, &terms.body.dominators);
        let symbols = terms.body.metadata.symbols.iter().zip(0..);
        let globals =
            symbols.map(|(symbol, at)| (symbol.name, (Sym(at), symbol.defined))).collect();
        Self {
            is_coroutine,
            terms,
            loops,
            has_origins,
            removed,
            wanted: Vec::new(),
            numbers: FxHashMap::default(),
            globals,
            residents: None,
        }
    }

    /// The fact, and the leaves that need a shadow.
    pub fn export(
        mut self,
        name: &str,
        units: Vec<Solved>,
    ) -> (Assignments, FxHashMap<SourceValue, TermId>) {
        let finals = (!self.has_origins).then(|| Finals::new(&mut self.terms, &self.loops));
        let equalities = self.terms.equalities.clone();
        let unit = |(var, fragment, mut values): Solved| {
            finals.iter().for_each(|it| it.apply(&mut self.terms, &mut values));
            equalities.iter().for_each(|it| it.apply(&mut self.terms, &mut values));
            Unit { var, fragment, values: values.map(|it| self.number(it)) }
        };
        let units = units.into_iter().map(unit).collect();
        let sites = self.sites();
        let last = sites.iter().flatten().map(|site| site.step).max().unwrap_or(0);
        let result = self.result();
        let stored = if self.has_origins { Vec::new() } else { crate::memory::export(&mut self) };
        let (writes, headers) =
            if stored.is_empty() { Default::default() } else { (self.writes(), self.headers()) };
        let (mut terms, mut leaves) = (Vec::new(), FxHashMap::default());
        while let Some(&value) = self.wanted.get(terms.len()) {
            let leaf = self.terms.leaf(value);
            leaves.extend(leaf.map(|leaf| (leaf, terms.len() as TermId)));
            terms.push(match leaf {
                Some(leaf) => Term::Leaf(self.leaf(value, leaf)),
                None => Term::Computed(self.last_step(value)),
            });
        }
        let (scopes, has_origins, body) = (self.scopes(), self.has_origins, self.terms.body);
        let entry = body.first_position(Block(0)).map(|index| body.step(index));
        (
            Assignments {
                has_origins,
                is_coroutine: self.is_coroutine,
                name: name_digest(name),
                terms,
                units,
                selectors: Vec::new(),
                stored,
                writes,
                headers,
                sites,
                scopes,
                loops: self.loops.tree,
                entry,
                last,
                result,
            },
            leaves,
        )
    }

    pub fn number(&mut self, value: Value) -> Option<TermId> {
        (value != Value::NOTHING).then(|| {
            *self.numbers.entry(value).or_insert_with(|| {
                self.wanted.push(value);
                self.wanted.len() as TermId - 1
            })
        })
    }

    pub fn operand(&mut self, operand: SourceValue) -> Option<TermId> {
        let (value, _) = self.terms.of(operand);
        self.number(value)
    }

    /// `value` in terms of its operands.
    fn last_step(&mut self, value: Value) -> Formula {
        let node = self.terms.graph.node(value);
        let is_constant =
            |graph: &mirpipe_plugin_api::value::Graph, it| graph.as_constant(it).is_some();
        for operand in node.operands() {
            if !is_constant(&self.terms.graph, operand) {
                self.number(operand);
                // Words that are joined are written apart.
                if let Node::Pair(low, _) = self.terms.graph.node(operand) {
                    self.number(low);
                }
            }
        }
        let mut name = |part: Value| match node {
            Node::Symbol(name) => {
                Some(Op::Symbol(self.globals.get(&name).map_or(Sym::NONE, |it| it.0)).into())
            }
            _ => self.numbers.get(&part).filter(|_| part != value).map(|&it| Formula::reg(Reg(it))),
        };
        self.terms.graph.flatten(value, &mut name).unwrap_or_default()
    }

    fn leaf(&mut self, value: Value, leaf: SourceValue) -> Leaf {
        let (body, bits) = (self.terms.body, self.terms.graph.width(value));
        let (inside, kind) = match leaf {
            // The functions that it is cut into have other parameters.
            SourceValue::Parameter(_) if self.is_coroutine => (None, LeafKind::Opaque),
            // The copy that `byval` makes has another address than the caller's argument.
            SourceValue::Parameter(at) if !body.source.parameters[at as usize].byval => {
                (None, LeafKind::Parameter(at))
            }
            SourceValue::Instruction(index) => (
                self.loops.of(body.block(index)),
                match body.opcode(index) {
                    "phi" => self.phi(value, index),
                    "load" => LeafKind::Load(index),
                    _ if is_call(body, index) => LeafKind::Call(index),
                    "alloca"
                        if !self.has_origins
                            && let Some(object) = self.object(leaf) =>
                    {
                        object
                    }
                    _ => self.aggregate(index).unwrap_or(LeafKind::Opaque),
                },
            ),
            _ => (None, LeafKind::Opaque),
        };
        Leaf { bits, inside, kind }
    }

    fn object(&mut self, alloca: SourceValue) -> Option<LeafKind> {
        let body = self.terms.body;
        let residents = self.residents.get_or_insert_with(|| {
            Objects::new(body).residents.into_iter().rev().map(|it| (it.object, it)).collect()
        });
        let resident = residents.get(&alloca)?;
        Some(LeafKind::Object(resident.var, (resident.bits(body).start / 8).try_into().ok()?))
    }

    /// Only inlining puts arithmetic in the place of a member.
    fn aggregate(&mut self, index: u32) -> Option<LeafKind> {
        let body = self.terms.body;
        let (opcode, own) = (body.opcode(index), body.instruction(index));
        let index = own.offset.filter(|_| !self.has_origins)?.try_into().ok()?;
        match (opcode, &own.operands[..]) {
            ("extractvalue", &[of]) => Some(LeafKind::Member { of: self.operand(of), index }),
            ("insertvalue", &[rest, with]) => {
                Some(LeafKind::Filled { rest: self.operand(rest), index, with: self.operand(with) })
            }
            _ => None,
        }
    }

    fn phi(&mut self, value: Value, phi: u32) -> LeafKind {
        let edges = self.terms.edges(phi);
        let gated = self.terms.gated(self.terms.body.block(phi), &edges);
        LeafKind::Phi {
            inputs: edges.iter().map(|edge| self.number(edge.1)).collect(),
            after: edges.iter().map(|edge| self.terms.body.last_place(edge.0)).collect(),
            gated: gated.and_then(|gated| self.number(gated)),
            latches: self.terms.body.cfg.forward_and_back(self.terms.body.block(phi)).1.len()
                as u32,
            counter: if self.has_origins { self.counter(value, phi) } else { None },
        }
    }

    fn counter(&mut self, value: Value, phi: u32) -> Option<Counter> {
        let (start, next) = self.terms.recurrence(phi)?;
        let (graph, bits) = (&mut self.terms.graph, self.terms.body.instruction(phi).bits as u16);
        let stride =
            match (graph.distance(value, next, bits), graph.node(graph.strip(next, bits).0)) {
                _ if bits > 64 => return None,
                (Some(distance), _) => graph.constant(distance),
                (_, Node::Binary(BinaryOp::Add | BinaryOp::Sub, ..)) => {
                    self.invariant_stride(value, next, bits)?
                }
                _ => return None,
            };
        let header = self.terms.body.start(self.terms.body.block(phi));
        self.terms.is_ready(stride, header).then_some(())?;
        Some(Counter { start: self.number(start)?, stride: self.number(stride)? })
    }

    /// `next - value`, where `next` is the sum or difference of `value` and something else.
    fn invariant_stride(&mut self, value: Value, next: Value, bits: u16) -> Option<Value> {
        let graph = &mut self.terms.graph;
        let (sum, 0) = graph.strip(next, bits) else { return None };
        match graph.node(sum) {
            Node::Binary(BinaryOp::Add, other, own) | Node::Binary(BinaryOp::Add, own, other)
                if own == value =>
            {
                Some(other)
            }
            Node::Binary(BinaryOp::Sub, own, other) if own == value => {
                Some(graph.binary(BinaryOp::Sub, Value::ZERO, other))
            }
            _ => None,
        }
    }

    fn sites(&mut self) -> Vec<Option<Site>> {
        let body = self.terms.body;
        let positions =
            body.instructions().filter(|&it| !self.has_origins && is_position(body, it));
        let taken = positions.map(|it| body.instruction(it).location).collect();
        (0..body.count() as u32).map(|index| self.site(index, &taken)).collect()
    }

    fn site(&mut self, index: u32, taken: &FxHashSet<Loc>) -> Option<Site> {
        let body = self.terms.body;
        // A loop's jumps share the location of its test, which would then tell less.
        let is_statement =
            is_jump(body, index) && !taken.contains(&body.instruction(index).location);
        (is_position(body, index) || is_statement).then_some(())?;
        body.cfg.is_reachable(body.block(index)).then_some(())?;
        let Location { line, column, .. } = self.own_location(index)?;
        let call = is_call(body, index).then(|| self.call(index));
        let inside = self.loops.of(body.block(index));
        Some(Site { step: body.step(index), place: (line, column), inside, call })
    }

    fn call(&mut self, index: u32) -> Call {
        let body = self.terms.body;
        let Some((&SourceValue::Global(callee, 0), arguments)) =
            body.instruction(index).operands.split_last().filter(|_| !self.has_origins)
        else {
            let removed = self.removed.remove(&index).into_iter().flatten();
            return Call { callee: None, arguments: removed.map(|it| self.number(it)).collect() };
        };
        let may_be_inlined = self.globals.get(&callee).is_some_and(|global| global.1);
        let arguments = arguments.iter().take_while(|_| may_be_inlined);
        Call {
            callee: Some(name_digest(&body.metadata[callee])),
            arguments: arguments.map(|&argument| self.operand(argument)).collect(),
        }
    }

    /// Where an instruction is in the captured text. Inlined code that is not captured is at its call.
    pub fn own_location(&self, index: u32) -> Option<Location> {
        let metadata = self.terms.body.metadata;
        let own = self.terms.body.instruction(index).location.get();
        let outwards =
            std::iter::successors(own, |&at| metadata[metadata[at].scope].inlined_at.get());
        outwards.take(if self.has_origins { 1 } else { usize::MAX }).last().map(|at| metadata[at])
    }

    fn scopes(&self) -> Vec<(u32, Step, Step)> {
        let body = self.terms.body;
        let mut calls = BTreeMap::new();
        for index in body.instructions().filter(|&index| !self.has_origins && is_call(body, index))
        {
            let own = self.own_location(index).map(|location| location.scope);
            for scope in std::iter::successors(own, |&scope| body.metadata[scope].parent.get()) {
                let step = body.step(index);
                calls.entry(body.metadata[scope].line).or_insert((step, step)).1 = step;
            }
        }
        calls.into_iter().map(|(line, (first, last))| (line, first, last)).collect()
    }

    fn writes(&self) -> Timeline<Step> {
        let body = self.terms.body;
        let writes = body.instructions().filter(|&index| is_write(body, index));
        let steps: Vec<Step> = writes.map(|index| body.step(index)).collect();
        Timeline::nearest(body, steps.iter().map(|step| step + 1)).map(|at| Some(steps[at]))
    }

    fn headers(&self) -> Timeline<()> {
        let body = self.terms.body;
        let steps = self.loops.headers.iter().map(|&it| (body.start(it), body.end(it)));
        let mut steps: Vec<_> = steps.collect();
        steps.sort_unstable();
        Timeline(steps.into_iter().flat_map(|it| [(it.0, Some(())), (it.1, None)]).collect())
    }

    fn result(&mut self) -> Option<TermId> {
        let body = self.terms.body;
        let mut returns = body.instructions().filter(|&index| body.opcode(index) == "ret");
        let only = returns.next().filter(|_| !self.has_origins && returns.next().is_none())?;
        self.operand(*body.instruction(only).operands.first()?)
    }
}
