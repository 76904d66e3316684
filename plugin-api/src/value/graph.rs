//! The table of values.

use super::{BinaryOp, FloatOp, Format};
use crate::ir::{Reg, Sym};
use rustc_hash::FxHashMap;

/// A string of bits, zero beyond its width. Equal ids mean equal bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(super) u32);

impl Value {
    /// Bits about which nothing is known, not even that they equal themselves.
    pub const NOTHING: Self = Self(0);
    /// The constant 0, of which every constant is an offset.
    pub const ZERO: Self = Self(1);

    /// Its position, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// How a value comes about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// It is not computed from others: it comes from a join, a load, a call or the like.
    Opaque,
    /// A 64-bit constant.
    Const(i64),
    /// A symbol's address.
    Symbol(Sym),
    /// What a root register held on entry to the function.
    Entry(Reg),
    /// The low bits of a value.
    Low(Value, u16),
    /// The low bits of a value, sign-extended to 64.
    SignExtend(Value, u8),
    /// An operator on the low 64 bits of two values.
    Binary(BinaryOp, Value, Value),
    /// The flags from comparing the low bits of two values.
    Compare(u8, Value, Value),
    /// Whatever is at an address when the debugger looks. No cell ever holds one.
    Load(Value, u8),
    /// A value of 128 bits, from its low word and its high word.
    Pair(Value, Value),
    /// The high word of a value of 128 bits that is no pair.
    High(Value),
    /// A floating-point operator.
    Float(FloatOp, Format, Value, Value),
    /// A number in the first format, converted to the second.
    Convert(Format, Format, Value),
}

impl Node {
    /// The values that it is made from.
    pub fn operands(self) -> impl Iterator<Item = Value> {
        let (first, second) = match self {
            Self::Opaque | Self::Const(_) | Self::Symbol(_) | Self::Entry(_) => (None, None),
            Self::Low(a, _) | Self::SignExtend(a, _) | Self::Load(a, _) => (Some(a), None),
            Self::High(a) | Self::Convert(.., a) => (Some(a), None),
            Self::Binary(_, a, b) | Self::Compare(_, a, b) => (Some(a), Some(b)),
            Self::Pair(a, b) | Self::Float(.., a, b) => (Some(a), Some(b)),
        };
        first.into_iter().chain(second)
    }
}

/// Says that a value's low `bits` are those of `parent + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub(super) parent: Value,
    pub(super) offset: i64,
    pub(super) bits: u16,
}

impl Link {
    const NONE: Self = Self { parent: Value::NOTHING, offset: 0, bits: 0 };

    /// The low `bits` are those of `parent`.
    pub fn low(parent: Value, bits: u16) -> Option<Self> {
        Some(Self { parent, offset: 0, bits })
    }
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    node: Node,
    link: Link,
    family: Value,
    /// The head of this family's list in `Graph::uses`.
    last_use: u32,
    width: u16,
}

/// Interns values, and knows which differ only by a constant or in their upper bits.
#[derive(Clone, Debug)]
pub struct Graph {
    entries: Vec<Entry>,
    /// After a rewind, it may name a value that is gone or is now another.
    interned: FxHashMap<Node, Value>,
    uses: Vec<Use>,
}

/// A sum, difference or exclusive or, from which an operand of `family` can be recovered.
#[derive(Clone, Copy, Debug)]
struct Use {
    user: Value,
    family: Value,
    /// The family's use before this one.
    previous: u32,
}

const NO_USE: u32 = u32::MAX;

/// The size that a graph once had.
#[derive(Clone, Copy)]
pub struct Mark {
    entries: usize,
    uses: usize,
}

impl Default for Graph {
    fn default() -> Self {
        let (entries, interned, uses) = Default::default();
        let mut graph = Self { entries, interned, uses };
        graph.push(Node::Opaque, u16::MAX, None);
        graph.intern(Node::Const(0), 0, None);
        graph
    }
}

impl AsMut<Self> for Graph {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl Graph {
    /// Makes room for about as many values as these `instructions` make.
    pub fn reserve(&mut self, instructions: usize) {
        self.entries.reserve(2 * instructions);
        self.interned.reserve(instructions);
    }

    /// Its present size, for [`Self::rewind`].
    pub fn mark(&self) -> Mark {
        Mark { entries: self.entries.len(), uses: self.uses.len() }
    }

    /// Forgets the values made since `mark`.
    pub fn rewind(&mut self, mark: Mark) {
        for Use { family, previous, .. } in self.uses.drain(mark.uses..).rev() {
            self.entries[family.index()].last_use = previous;
        }
        self.entries.truncate(mark.entries);
    }

    /// How many values there are.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The values at `indices`, each after its operands.
    pub fn values(&self, indices: std::ops::Range<usize>) -> impl Iterator<Item = Value> + use<> {
        (indices.start as u32..indices.end.min(self.entries.len()) as u32).map(Value)
    }

    /// How `value` comes about.
    #[inline]
    pub fn node(&self, value: Value) -> Node {
        self.entries[value.index()].node
    }

    /// The bit from which `value` is known to be zero.
    #[inline]
    pub fn width(&self, value: Value) -> u16 {
        self.entries[value.index()].width
    }

    /// The representative of all values whose low bits differ from those of `value` by a constant.
    #[inline]
    pub fn family(&self, value: Value) -> Value {
        self.entries[value.index()].family
    }

    /// The value as a number, if it is a constant.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<i64> {
        match self.node(value) {
            Node::Const(constant) => Some(constant),
            _ => None,
        }
    }

    /// The earliest value and the offset whose sum has the same low `bits` as `value`.
    #[inline]
    pub fn strip(&self, mut value: Value, bits: u16) -> (Value, i64) {
        let mut offset = 0i64;
        loop {
            let link = self.entries[value.index()].link;
            if link.bits < bits.max(1) {
                return (value, wrap(offset, bits));
            }
            offset = offset.wrapping_add(link.offset);
            value = link.parent;
        }
    }

    /// The constant that turns the low `bits` of `from` into those of `to`, if there is one.
    #[inline]
    pub fn distance(&self, from: Value, to: Value, bits: u16) -> Option<i64> {
        let ((a, a_offset), (b, b_offset)) = (self.strip(from, bits), self.strip(to, bits));
        (a == b && a != Value::NOTHING).then(|| wrap(b_offset.wrapping_sub(a_offset), bits))
    }

    /// Whether two values are known to have the same low `bits`.
    pub fn agree(&self, a: Value, b: Value, bits: u16) -> bool {
        self.distance(a, b, bits) == Some(0)
    }

    /// The invertible operations on the family of `value`, latest first.
    pub fn invertible_uses(&self, value: Value) -> impl Iterator<Item = Value> {
        let first = self.entries[self.family(value).index()].last_use;
        let follow = |index: u32| self.uses.get(index as usize);
        std::iter::successors(follow(first), move |entry| follow(entry.previous))
            .map(|entry| entry.user)
    }

    pub(super) fn note_invertible_use(&mut self, operand: Value, user: Value) {
        let family = self.family(operand);
        let head = &mut self.entries[family.index()].last_use;
        let previous = std::mem::replace(head, self.uses.len() as u32);
        self.uses.push(Use { user, family, previous });
    }

    /// A new value of `width` bits.
    pub fn opaque(&mut self, width: u16, link: Option<Link>) -> Value {
        self.push(Node::Opaque, width, link)
    }

    /// What the root register `reg`, of `width` bits, held on entry to the function.
    pub fn entry(&mut self, reg: Reg, width: u16) -> Value {
        self.intern(Node::Entry(reg), width, None)
    }

    /// The address of a symbol.
    pub fn symbol(&mut self, name: Sym) -> Value {
        self.intern(Node::Symbol(name), 64, None)
    }

    #[inline]
    pub(super) fn intern(&mut self, node: Node, width: u16, link: Option<Link>) -> Value {
        let next = Value(self.entries.len() as u32);
        let known = self.interned.entry(node).or_insert(next);
        if self.entries.get(known.index()).is_some_and(|entry| entry.node == node) {
            return *known;
        }
        *known = next;
        self.push(node, width, link)
    }

    #[inline]
    fn push(&mut self, node: Node, width: u16, link: Option<Link>) -> Value {
        let value = Value(self.entries.len() as u32);
        // Linking past every parent that is as good keeps chains to one link for each width.
        let link = link.filter(|link| link.parent != Value::NOTHING).map(|link| {
            let (parent, offset) = self.strip(link.parent, link.bits);
            Link { parent, offset: offset.wrapping_add(link.offset), bits: link.bits }
        });
        let family = link.map_or(value, |link| self.family(link.parent));
        let link = link.unwrap_or(Link::NONE);
        self.entries.push(Entry { node, link, family, last_use: NO_USE, width });
        value
    }
}

/// The number nearest zero that has the low `bits` of `value`.
pub fn wrap(value: i64, bits: u16) -> i64 {
    match bits {
        1..64 => value << (64 - bits) >> (64 - bits),
        _ => value,
    }
}

/// The low `bits` set, up to 64.
pub fn mask(bits: u16) -> i64 {
    (-1i64).checked_shl(bits.into()).map_or(-1, |upper| !upper)
}
