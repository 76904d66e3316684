//! What a range's place holds at one moment, and whether that is what its variable means.

use crate::claims::Visit;
use crate::machine::Machine;
use crate::terms::Comparison;
use crate::variables::Meaning;
use mirpipe_plugin_api::facts::Place;
use mirpipe_plugin_api::value::Value;

pub struct Reading {
    /// The range's index.
    pub range: usize,
    pub visit: Visit,
    shown: Value,
    /// How many bits the variable has, and how many of them the place gives.
    size: u16,
    given: u16,
    address: Option<Value>,
}

impl Reading {
    /// Reads `size` bits from `place`, where 0 is an unknown size.
    pub fn new(
        range: usize,
        visit: Visit,
        (place, size): (&Place, u64),
        machine: &mut Machine<'_>,
    ) -> Self {
        let size = if size == 0 { 8 } else { size.min(128) as u16 };
        let (shown, given, address) = match place {
            Place::Register(reg) => (machine.register_and_above(*reg, size), 128, None),
            Place::Value(formula) => {
                (machine.evaluate(formula), if formula.is_wide() { 128 } else { 64 }, None)
            }
            Place::Constant(constant) => (machine.constant(*constant), constant.bits, None),
            Place::Memory(formula) => {
                let address = machine.evaluate(formula);
                (machine.load(address, size.div_ceil(8)), 128, Some(address))
            }
        };
        Self { range, visit, shown, size, given: given.min(size), address }
    }

    /// Whether it is `meaning`. If it `is_old`, memory may have changed since it was read.
    pub fn compare(
        &self,
        meaning: Meaning,
        is_old: bool,
        machine: &mut Machine<'_>,
    ) -> Option<Comparison> {
        let (truth, known) = match (meaning, self.address) {
            (Meaning::Unassigned | Meaning::Unknown | Meaning::Awaiting(_), _) => return None,
            (Meaning::Ended, _) => return Some(Comparison::Different),
            (_, Some(own)) if self.visit.point.is_in_call() && machine.is_below_stack(own) => {
                return Some(Comparison::Different);
            }
            (Meaning::Memory(address), Some(own)) if is_old => {
                return machine.terms.compare(own, address, 64);
            }
            (Meaning::Memory(address), _) => {
                (machine.load(address, self.size.div_ceil(8)), self.size)
            }
            (Meaning::Bits(bits), _) => (bits.value, bits.known()),
        };
        machine.terms.compare(self.shown, truth, self.given.min(known))
    }
}
