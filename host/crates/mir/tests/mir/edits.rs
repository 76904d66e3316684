//! Random edits, for any function.

use fastrand::Rng;
use mirpipe_plugin_api::ir::{Block, DebugValue, Flags, Function};
use mirpipe_plugin_api::{Anchor, Output};

pub fn random(rng: &mut Rng, function: &Function, output: &mut Output) {
    let values: Vec<_> =
        function.insts().filter(|(_, each)| each.debug_value().is_some()).collect();
    for (inst, instruction) in function.insts() {
        let block = Block::new(rng.usize(..function.blocks.len()));
        let anchor = if instruction.is(Flags::BUNDLED) || rng.bool() {
            Anchor::End(block)
        } else {
            Anchor::Before(inst)
        };
        match (rng.u8(..4), rng.choice(&values)) {
            (0, _) if instruction.is_debug() && !instruction.is(Flags::BUNDLED) => {
                output.remove(inst)
            }
            (0, _) if instruction.emits_code() => _ = output.number(function, inst).unwrap(),
            (1, Some((_, model))) => {
                let value =
                    DebugValue { for_call: rng.bool(), ..model.debug_value().unwrap().clone() };
                output.insert_value(anchor, value, model.location);
            }
            _ => {}
        }
    }
}
