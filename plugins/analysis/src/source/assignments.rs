//! What `capture-assignments` hands to `prove-records`.

use super::{Body, Loop, LoopTree, Step, Timeline};
use mirpipe_plugin_api::ir::{Fragment, Var};
use mirpipe_plugin_api::{Fact, Formula};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A position in [`Assignments::terms`]. A leaf's is also the number of its shadow.
pub type TermId = u32;

/// What a function's variables held at each of its instructions, when its records were exact.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Assignments {
    /// Whether each later instruction names the one that it stems from. If not, its source location
    /// must tell, and the function may have been inlined.
    pub has_origins: bool,
    /// Whether it is a coroutine, whose values and objects may since have moved into its frame.
    pub is_coroutine: bool,
    /// The [digest](name_digest) of the function's name.
    pub name: u64,
    /// The values.
    pub terms: Vec<Term>,
    /// The variables.
    pub units: Vec<Unit>,
    /// The helpers of the variables that have a value without a place.
    pub selectors: Vec<Selector>,
    /// The variables that live in memory.
    pub stored: Vec<Stored>,
    /// If there are any: the step of the nearest [write](super::is_write) before each step on all paths.
    pub writes: Timeline<Step>,
    /// Likewise: the steps that lie in the header of a loop.
    pub headers: Timeline<()>,
    /// By instruction, where it stands, unless its location says nothing.
    pub sites: Vec<Option<Site>>,
    /// For each scope with calls: its first line, and the steps of its first and last call.
    pub scopes: Vec<(u32, Step, Step)>,
    /// How the loops nest.
    pub loops: LoopTree,
    /// The step at which the parameters have their first values.
    pub entry: Option<Step>,
    /// The step of its last instruction that can be reached.
    pub last: Step,
    /// What the function returns.
    pub result: Option<TermId>,
}

impl Assignments {
    /// The variables in memory whose address is a leaf, each with that leaf.
    pub fn objects(&self) -> impl Iterator<Item = (&Stored, TermId)> {
        let addresses = self.terms.iter().zip(0..).filter_map(|(term, id)| match term {
            &Term::Leaf(Leaf { kind: LeafKind::Object(var, byte), .. }) => {
                Some(((var, 8 * u64::from(byte)), id))
            }
            _ => None,
        });
        let addresses: FxHashMap<_, TermId> = addresses.collect();
        self.stored.iter().filter_map(move |stored| {
            Some((stored, *addresses.get(&(stored.var, stored.cells.first()?.bits.start))?))
        })
    }
}

impl Fact for Assignments {
    const NAME: &'static str = "assignments";
}

/// A value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Term {
    /// Register `i` stands for term `i`, and symbol `i` for the function's global `i`.
    Computed(Formula),
    /// A shadow record follows it through the optimiser.
    Leaf(Leaf),
}

/// A value that is not computed from others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leaf {
    /// Its width.
    pub bits: u16,
    /// The innermost loop that makes it anew.
    pub inside: Option<Loop>,
    /// What else is known about it.
    pub kind: LeafKind,
}

/// Where a leaf comes from. An unknown value is `None`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LeafKind {
    /// The parameter at this position.
    Parameter(u32),
    /// The result of the call at this index of [`Assignments::sites`].
    Call(u32),
    /// The result of the load at this index.
    Load(u32),
    /// A `phi`.
    Phi {
        /// The values on its edges.
        inputs: Vec<Option<TermId>>,
        /// For each edge, the line and column of the last instruction before it, or zeroes.
        after: Vec<(u32, u32)>,
        /// The same value, chosen by the conditions that lead to it.
        gated: Option<TermId>,
        /// How many of the last edges come round a loop.
        latches: u32,
        /// How it follows from the number of iterations.
        counter: Option<Counter>,
    },
    /// A member of a struct or an array, which is how a small one is passed and returned.
    Member {
        /// The whole.
        of: Option<TermId>,
        /// Its position there.
        index: u32,
    },
    /// A struct or an array in which one member is replaced.
    Filled {
        /// What has the other members.
        rest: Option<TermId>,
        /// The member's position.
        index: u32,
        /// Its value.
        with: Option<TermId>,
    },
    /// Anything else.
    Opaque,
    /// The address of a stack object that has this variable, from this byte on.
    Object(Var, u32),
}

/// A value that each iteration of its loop changes by the same amount.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Counter {
    /// Its value in the first iteration.
    pub start: TermId,
    /// What each one adds.
    pub stride: TermId,
}

/// A helper whose value is a small number, which says what a variable stands for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Selector {
    /// The helper's purpose.
    pub purpose: String,
    /// The variable.
    pub beside: Var,
    /// The number at each step.
    pub numbers: Timeline<u64>,
}

/// A variable, or a fragment of one that no record splits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    /// The variable, as the function numbered it at the capture.
    pub var: Var,
    /// The fragment.
    pub fragment: Option<Fragment>,
    /// Its value at each step.
    pub values: Timeline<TermId>,
}

/// An instruction's place in the function and in the source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Site {
    /// Its step.
    pub step: Step,
    /// Its line and column.
    pub place: (u32, u32),
    /// Its innermost loop.
    pub inside: Option<Loop>,
    /// For a call, what it calls.
    pub call: Option<Call>,
}

/// A call, as far as inlining it matters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Call {
    /// The [digest](name_digest) of the callee's name, if the call is direct.
    pub callee: Option<u64>,
    /// Its arguments, if it may be inlined. After the optimiser, those that it no longer passes.
    pub arguments: Vec<Option<TermId>>,
}

/// What tells apart the callees of the calls that share a location, as in a macro. It is FNV-1a,
/// because bitcode stores it and so it must never change.
pub fn name_digest(name: &str) -> u64 {
    let mix = |digest: u64, byte: u8| (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    name.bytes().fold(0xcbf2_9ce4_8422_2325, mix)
}

/// The most cells into which the stores may cut one variable.
pub const MAX_CELLS: usize = 64;

/// A variable, or a part of one, that lives in memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stored {
    /// The variable, as the function numbered it at the capture.
    pub var: Var,
    /// Whether the caller fills it.
    pub is_passed: bool,
    /// Whether LLVM notes what becomes of the stores to it.
    pub is_tracked: bool,
    /// The lines and columns of the stores that [`Stores`] number, in order.
    pub regular: Vec<(u32, u32)>,
    /// Those of the other stores, such as one to an element with a variable index.
    pub irregular: Vec<(u32, u32)>,
    /// Its pieces, in order. No regular store writes just a part of one.
    pub cells: Vec<Cell>,
}

/// A piece of a variable in memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cell {
    /// Its bits of the variable.
    pub bits: Range<u64>,
    /// The stores that may have been the last one, at each step.
    pub stores: Timeline<Stores>,
    /// Its value, at the steps where nothing else can have changed it.
    pub values: Timeline<TermId>,
}

/// A set of a variable's regular stores.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stores(u64);

impl Stores {
    /// How many stores can be told apart.
    pub const MAX: usize = 62;
    /// No store yet: the memory is as the function got it.
    pub const FIRST: Self = Self(1 << Self::MAX);
    /// Something that the source does not have.
    pub const UNKNOWN: Self = Self(2 << Self::MAX);

    /// The store `number` alone.
    pub fn one(number: usize) -> Self {
        Self(1 << number)
    }

    /// Whether it has all of `others`.
    pub fn contains(self, others: Self) -> bool {
        self.0 & others.0 == others.0
    }

    /// All that is in any of `sets`.
    pub fn union(sets: impl Iterator<Item = Self>) -> Self {
        Self(sets.fold(0, |all, set| all | set.0))
    }

    /// Which of `first` and the `stores`, which are in order, may be the last at each step.
    pub fn reaching(
        body: &Body,
        first: Self,
        stores: impl Iterator<Item = (Step, Self)>,
    ) -> Timeline<Self> {
        let all: Vec<_> = [(0, first)].into_iter().chain(stores).collect();
        Timeline::solve(body, &all, Self::UNKNOWN, |_, edges| {
            Self::union(edges.iter().map(|edge| edge.1))
        })
    }
}

/// Bitcode stores this fact, and its encoding is positional. If this test fails, give the fact and
/// the bridge's format new names, so that a link does not misread an earlier compile's.
#[test]
fn the_encoding_is_the_one_that_bitcode_has() {
    use mirpipe_plugin_api::facts::FactTable;
    let counter = Some(Counter { start: 1, stride: 2 });
    let kinds = [
        LeafKind::Parameter(3),
        LeafKind::Call(4),
        LeafKind::Load(5),
        LeafKind::Phi {
            inputs: vec![Some(6)],
            after: vec![(7, 8)],
            gated: None,
            latches: 1,
            counter,
        },
        LeafKind::Member { of: Some(9), index: 10 },
        LeafKind::Filled { rest: None, index: 11, with: Some(12) },
        LeafKind::Opaque,
    ];
    let leaves = kinds.map(|kind| Term::Leaf(Leaf { bits: 13, inside: None, kind }));
    let values = Timeline(vec![(14, Some(15))]);
    let cells = vec![Cell { bits: 16..17, stores: Timeline::default(), values: values.clone() }];
    let (var, regular, irregular) = (Var(18), vec![(19, 20)], Vec::new());
    let mut table = FactTable::default();
    table.set(&Assignments {
        terms: leaves.into_iter().chain([Term::Computed(Formula::constant(21))]).collect(),
        units: vec![Unit { var, fragment: None, values }],
        stored: vec![Stored { var, is_passed: true, is_tracked: false, regular, irregular, cells }],
        sites: vec![Some(Site { step: 22, place: (23, 24), inside: None, call: None })],
        last: 25,
        ..Assignments::default()
    });
    let hex = |(_, bytes): (_, &[u8])| bytes.iter().map(|it| format!("{it:02x}")).collect();
    let pinned = "00000008010d000003010d000104010d000205010d00030101060107080001010102010d000401090a010d0005000b01\
                  0c010d00060001002a011200010e010f00011201000113140001101100010e010f0000010116171800000000001900";
    assert_eq!(table.encoded().map(hex).collect::<Vec<String>>(), [pinned]);
}
