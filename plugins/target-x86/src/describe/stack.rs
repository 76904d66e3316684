//! Instructions that move the stack pointer without naming it.

use super::operands::RegMemImm;
use crate::IMPLIED;
use mirpipe_plugin_api::Formula;
use mirpipe_plugin_api::describe::{Describer, constant};

pub fn describe(d: &mut Describer, name: &str) -> Option<()> {
    match name {
        "PUSH64r" | "PUSH64rmr" | "PUSHP64r" => push(d, [d.value(0)]),
        "PUSH64i8" => push(d, [RegMemImm::Immediate(0, 8).read(d, 64)]),
        "PUSH64i32" => push(d, [RegMemImm::Immediate(0, 32).read(d, 64)]),
        "PUSH64rmm" => push(d, [RegMemImm::Memory(0).read(d, 64)]),
        "PUSHF64" => push(d, [None]),
        "PUSH2" | "PUSH2P" => push(d, [d.value(0), d.value(1)]),
        "POP64r" | "POP64rmr" | "POPP64r" => pop(d, 1),
        "POP2" | "POP2P" => pop(d, 2),
        "POPF64" | "POP64rmm" => d.write_implied(IMPLIED.rsp, word(1)),
        "LEAVE64" => {
            let frame = Formula::reg(IMPLIED.rbp);
            d.write_implied(IMPLIED.rsp, frame.clone() + constant(8));
            d.write_implied(IMPLIED.rbp, frame.load(8))
        }
        _ => None,
    }
}

/// The address of the stack's word number `index`, from the top.
fn word(index: i64) -> Formula {
    Formula::reg(IMPLIED.rsp) + constant(8 * index)
}

fn push<const COUNT: usize>(d: &mut Describer, values: [Option<Formula>; COUNT]) -> Option<()> {
    for (depth, value) in (1..).zip(values) {
        d.store(word(-depth), 8, value);
    }
    d.write_implied(IMPLIED.rsp, word(-(COUNT as i64)))
}

fn pop(d: &mut Describer, count: usize) -> Option<()> {
    for index in 0..count {
        d.write(index, word(index as i64).load(8));
    }
    let into_itself = d.instruction.reg(0)?.reg == IMPLIED.rsp;
    if into_itself { Some(()) } else { d.write_implied(IMPLIED.rsp, word(count as i64)) }
}
