//! Which values selection may have computed only in part.
//!
//! Where the users of a node read only some of its bits, LLVM replaces it by any node that agrees
//! on those, such as `x` for `x | 0x100` under a mask of `0xff`, and moves the debug values along.
//! The masks here err towards fewer bits, so a node that passes was computed in full.

use crate::dag::{Dag, Kind, Node, Order, State, order_of};
use mirpipe_plugin_api::facts::SourceValue;

/// By node, whether the register that LLVM gives for it may differ from it in some bits.
pub fn suspects(dag: &Dag) -> Vec<bool> {
    let mut demanded = vec![0u64; dag.nodes.len()];
    for (order, node) in dag.nodes.iter().enumerate() {
        for operand in dag.operands(order as Order).filter_map(order_of) {
            let leaves_its_block = |defined: &Node| defined.block != node.block;
            if dag
                .nodes
                .get(operand as usize)
                .is_some_and(|it| node.kind == Kind::Phi || leaves_its_block(it))
            {
                demanded[operand as usize] = u64::MAX;
            }
        }
    }
    for (order, node) in dag.nodes.iter().enumerate().rev() {
        if node.state != State::Live {
            continue;
        }
        for (index, operand) in dag.operands(order as Order).enumerate() {
            let read = reads(dag, order as Order, index, demanded[order]);
            if let Some(bits) = order_of(operand).and_then(|at| demanded.get_mut(at as usize)) {
                *bits |= read;
            }
        }
    }
    let mut suspects = Vec::with_capacity(dag.nodes.len());
    for (order, node) in dag.nodes.iter().enumerate() {
        let is_suspect = |operand: Order| suspects.get(operand as usize) == Some(&true);
        let bits = node.source.bits;
        suspects.push(match node.state {
            // LLVM describes a dead node by its operands.
            State::Deleted => dag.operands(order as Order).filter_map(order_of).any(is_suspect),
            _ => {
                can_be_simplified(node.opcode)
                    && (2..=64).contains(&bits)
                    && !demanded[order] & mask(bits) != 0
            }
        });
    }
    suspects
}

/// The low `bits` of a word.
pub fn mask(bits: u32) -> u64 {
    u64::MAX.checked_shr(64u32.saturating_sub(bits)).unwrap_or(0)
}

fn can_be_simplified(opcode: &str) -> bool {
    matches!(
        opcode,
        "add"
            | "sub"
            | "mul"
            | "and"
            | "or"
            | "xor"
            | "shl"
            | "lshr"
            | "ashr"
            | "udiv"
            | "urem"
            | "srem"
            | "trunc"
            | "zext"
            | "sext"
            | "select"
    )
}

/// The bits of operand `index` that a node certainly reads to compute its bits `wanted`.
fn reads(dag: &Dag, order: Order, index: usize, wanted: u64) -> u64 {
    let node = &dag.nodes[order as usize];
    if node.kind != Kind::Pure || !(1..=64).contains(&node.source.bits) {
        return u64::MAX;
    }
    let wanted = wanted & mask(node.source.bits);
    let other = match dag.operand(order, index ^ 1) {
        Some(SourceValue::Constant(constant)) => Some(constant.words[0]),
        _ => None,
    };
    let shift = other.and_then(|amount| u32::try_from(amount).ok()).filter(|&amount| amount < 64);
    match (node.opcode, index) {
        ("trunc" | "zext" | "sext" | "ptrtoint" | "inttoptr" | "add" | "sub" | "xor", _) => wanted,
        ("and", _) => wanted & other.unwrap_or(0),
        ("or", _) => wanted & !other.unwrap_or(u64::MAX),
        ("mul", _) => wanted >> other.map_or(0, |factor| factor.trailing_zeros().min(63)),
        ("shl", 0) => shift.map_or(0, |amount| wanted >> amount),
        ("lshr" | "ashr", 0) => shift.map_or(0, |amount| wanted << amount),
        ("shl" | "lshr" | "ashr", _) => 0,
        ("select", 1..) | ("getelementptr", 0) => wanted,
        ("getelementptr", _) => {
            let stride = node.source.strides.get(index - 1);
            stride.map_or(0, |stride| wanted >> stride.trailing_zeros().min(63))
        }
        ("icmp eq" | "icmp ne", _) => u64::MAX,
        (opcode, 0)
            if other.is_some()
                && (opcode.starts_with("icmp")
                    || opcode.ends_with("div")
                    || opcode.ends_with("rem")) =>
        {
            0
        }
        _ => u64::MAX,
    }
}
