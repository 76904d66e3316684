//! Spells a value in terms of those that have a home.

use mirpipe_plugin_api::facts::Place;
use mirpipe_plugin_api::ir::Constant;
use mirpipe_plugin_api::value::{Formula, Graph, Node, Op, Value};

/// How many parts one value may be computed from, which bounds the size of its DWARF.
const MAX_PARTS: u32 = 24;

/// Gives a formula that has the low bits of a value, if something holds those.
type Home<'a, G> = &'a mut dyn FnMut(&mut G, Value, u16) -> Option<Formula>;

/// The place of the low `bits` of `value`, made of the largest parts that have a `home`.
pub fn spell<G: AsMut<Graph>>(
    graph: &mut G,
    value: Value,
    bits: u16,
    home: Home<G>,
) -> Option<Place> {
    let mut speller = Speller { graph, home, parts: MAX_PARTS };
    match speller.graph.as_mut().node(value) {
        _ if value == Value::NOTHING => None,
        Node::Load(address, bytes) if u16::from(bytes) * 8 >= bits || bytes == u8::MAX => {
            speller.word(address, 64).map(Place::Memory)
        }
        _ if bits <= 64 => speller.word(value, bits).map(Place::Value),
        _ => speller.wide(value, bits),
    }
}

struct Speller<'a, 'g, G> {
    graph: &'g mut G,
    home: Home<'a, G>,
    parts: u32,
}

impl<G: AsMut<Graph>> Speller<'_, '_, G> {
    fn wide(&mut self, value: Value, bits: u16) -> Option<Place> {
        if self.graph.as_mut().width(value) > 64
            && let Some(held) = (self.home)(self.graph, value, bits)
        {
            return Some(Place::Value(held));
        }
        let [low, high] =
            self.graph.as_mut().words(value).map(|word| Some(word).filter(|_| bits <= 128));
        let (low, high) = (low?, high?);
        if let [Some(low), Some(high)] =
            [low, high].map(|word| self.graph.as_mut().as_constant(word))
        {
            let words = [low as u64, high as u64];
            return Some(Place::Constant(Constant { words, bits, float: false }));
        }
        self.parts *= 2;
        Some(Place::Value(self.word(low, 64)?.below(self.word(high, bits - 64)?)))
    }

    /// A formula with the low `bits` of `value`.
    fn word(&mut self, value: Value, bits: u16) -> Option<Formula> {
        self.parts = self.parts.checked_sub(1)?;
        let (base, offset) = self.graph.as_mut().strip(value, bits);
        let spelled = match self.graph.as_mut().node(base) {
            Node::Const(_) => return Some(Formula::constant(offset)),
            Node::Symbol(name) => Op::Symbol(name).into(),
            // A sum's own register tends to outlive its operand's.
            _ if offset != 0
                && let Some(held) = (self.home)(self.graph, value, bits) =>
            {
                return Some(held);
            }
            _ => (self.home)(self.graph, base, bits).or_else(|| self.computed(base, bits))?,
        };
        Some(if offset == 0 { spelled } else { spelled + Formula::constant(offset) })
    }

    fn computed(&mut self, value: Value, bits: u16) -> Option<Formula> {
        Some(match self.graph.as_mut().node(value) {
            Node::Low(inner, width) => self.word(inner, width)?.zero_extend(width as u8),
            Node::SignExtend(inner, from) => self.word(inner, from.into())?.sign_extend(from),
            Node::Binary(op, left, right) => {
                let (left_bits, right_bits) = self.graph.as_mut().demanded(op, bits, right);
                self.word(left, left_bits)?.binary(op, self.word(right, right_bits)?)
            }
            Node::Float(op, format, left, right) => {
                let left = self.word(left, format.bits())?;
                left.join(self.word(right, format.bits())?, Op::Float(op, format))
            }
            Node::Convert(from, to, number) => {
                self.word(number, from.bits())?.then(Op::Convert(from, to))
            }
            Node::Load(address, bytes @ ..=8) => self.word(address, 64)?.load(bytes),
            _ => return None,
        })
    }
}
