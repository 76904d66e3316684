//! Which values selection may have computed only in part.
//!
//! Where the users of a node read only some of its bits, LLVM replaces it by any node that agrees
//! on those, such as `x` for `x | 0x100` under a mask of `0xff`, and moves the debug values along.
//! It narrows a load in the same way. The masks here err towards fewer bits, and a node that is
//! read in part is suspect unless it is of a kind that selection cannot change.

use mirpipe_analysis::selection::{Context, Dag, Kind, Match, Node, Order, State, order_of};
use mirpipe_plugin_api::facts::SourceValue;
use mirpipe_plugin_api::ir::Slot;
use rustc_hash::FxHashSet;

/// By node, whether the register that LLVM gives for it may differ from it in some bits.
pub fn suspects(context: &Context, matches: &[Match]) -> Vec<bool> {
    let dag = &context.dag;
    let opaque = opaque_nodes(context, matches);
    let demanded = demanded_bits(dag, &opaque);
    let is_partial = |order: usize| {
        let Node { state, source, kind, opcode, .. } = &dag.nodes[order];
        // What is known of a call's result is a node of its own, which may be replaced too.
        let is_whole = opaque[order] && *kind != Kind::Call;
        let is_exempt = *state == State::Deleted || is_whole || source.bits <= 1;
        // A narrow value is extended by a mask, which leaves out the bits that are known to be zero.
        let is_narrow = source.bits < 32 && matches!(*opcode, "and" | "xor" | "or" | "add" | "sub");
        // Where no user can tell the sign of a zero, `0 - x` becomes `-x`, and `x + 0` becomes `x`.
        let is_zero = |it| matches!(it, SourceValue::Constant(it) if it.words[0] == 0);
        let has_zero =
            matches!(*opcode, "fadd" | "fsub") && dag.operands(order as Order).any(is_zero);
        !is_exempt && (is_narrow || has_zero || !demanded[order] & mask(source.bits) != 0)
    };
    let mut suspects: Vec<bool> = (0..dag.nodes.len()).map(is_partial).collect();
    let shape = |order: usize| {
        let node = &dag.nodes[order];
        (node.block, node.opcode, node.source.bits)
    };
    let shapes: FxHashSet<_> = (0..suspects.len()).filter(|&at| suspects[at]).map(shape).collect();
    // LLVM describes a dead node by its operands, or by a live one that computes the same.
    // Any node of its shape is taken for such a twin.
    for order in (0..dag.nodes.len()).filter(|&at| dag.nodes[at].state == State::Deleted) {
        let is_suspect = |operand: Order| suspects.get(operand as usize) == Some(&true);
        suspects[order] = shapes.contains(&shape(order))
            || dag.operands(order as Order).filter_map(order_of).any(is_suspect);
    }
    suspects
}

/// The loads that one `select` chooses between. LLVM may choose between their addresses instead, and
/// then describes both by the one load that is left.
pub fn chosen_loads(dag: &Dag) -> FxHashSet<Order> {
    let is_only_chosen = |&order: &Order| {
        dag.nodes.get(order as usize).is_some_and(|it| it.kind == Kind::Load && it.uses == 1)
    };
    let selects =
        (0..dag.nodes.len() as Order).filter(|&at| dag.nodes[at as usize].opcode == "select");
    let arms = |select| [1, 2].map(|at| order_of(dag.operand(select, at)?).filter(is_only_chosen));
    selects.map(arms).filter_map(|[yes, no]| Some([yes?, no?])).flatten().collect()
}

/// By node, the bits that selection certainly computes.
fn demanded_bits(dag: &Dag, opaque: &[bool]) -> Vec<u64> {
    let mut demanded = vec![0u64; dag.nodes.len()];
    for (order, node) in dag.nodes.iter().enumerate() {
        let is_exported = |defined: &Node| is_remote(node, defined) && !is_narrow_cast(defined);
        for operand in dag.operands(order as Order).filter_map(order_of) {
            if dag.nodes.get(operand as usize).is_some_and(is_exported) {
                demanded[operand as usize] = u64::MAX;
            }
        }
    }
    // A user that bypasses a value leaves it to the others, so such users count only if there are no
    // others, and only for what they all read.
    let (mut shared, mut is_needed) = (vec![None; demanded.len()], vec![false; demanded.len()]);
    // Any one user of a cast may bypass it in turn, and then be all that is left of them.
    let mut least = vec![u64::MAX; demanded.len()];
    let scaled = scaled_oddly(dag);
    for (order, node) in dag.nodes.iter().enumerate().rev().filter(|it| it.1.state == State::Live) {
        if !is_needed[order] {
            demanded[order] |= shared[order].unwrap_or(0);
        }
        for (index, operand) in dag.operands(order as Order).enumerate() {
            let Some(at) = order_of(operand).map(|at| at as usize).filter(|&at| at < shared.len())
            else {
                continue;
            };
            if is_remote(node, &dag.nodes[at]) && is_narrow_cast(&dag.nodes[at]) {
                continue;
            }
            let read = match node.kind {
                Kind::Call if !opaque[order] => 0,
                _ if matches!(node.opcode, "add" | "sub" | "mul") && scaled.contains(&at) => 0,
                _ => reads(dag, order as Order, index, demanded[order]),
            };
            let fewest = match is_cast(node) {
                true => reads(dag, order as Order, index, demanded[order] & least[order]),
                false => read,
            };
            least[at] &= fewest;
            if may_bypass(dag, order as Order, &dag.nodes[at]) {
                shared[at] = Some(shared[at].unwrap_or(u64::MAX) & fewest);
            } else {
                demanded[at] |= read;
                is_needed[at] = true;
            }
        }
    }
    demanded
}

/// The values with several users, of which one is a product with an odd constant. That becomes a
/// sum of shifts, so the value may cancel out of a larger sum, as from `x * 255 + x`.
fn scaled_oddly(dag: &Dag) -> FxHashSet<usize> {
    let scaled = |order: Order| match dag.operand(order, 1)? {
        SourceValue::Constant(factor) if factor.words[0] & 1 == 1 => {
            let value =
                dag.operand(order, 0).filter(|&it| dag.node(it).is_some_and(|it| it.uses > 1));
            Some(order_of(value?)? as usize)
        }
        _ => None,
    };
    (0..dag.nodes.len() as Order)
        .filter(|&at| dag.nodes[at as usize].opcode == "mul")
        .filter_map(scaled)
        .collect()
}

/// Whether selection may compute `user` from the operands of `defined`, as it does in moving an
/// extension or a constant inwards.
fn may_bypass(dag: &Dag, user: Order, defined: &Node) -> bool {
    let node = &dag.nodes[user as usize];
    let has_constant = dag.operands(user).any(|it| matches!(it, SourceValue::Constant(_)));
    // A conversion to floating point starts with an extension.
    let extends = matches!(node.opcode, "uitofp" | "sitofp") && defined.source.bits < 64;
    let is_simple = is_cast(node) || extends || has_constant || node.opcode == "getelementptr";
    node.kind == Kind::Pure && defined.kind == Kind::Pure && is_simple
}

/// Whether `user` gets `defined` through a register that leaves its block.
fn is_remote(user: &Node, defined: &Node) -> bool {
    user.kind == Kind::Phi || defined.block != user.block
}

/// Such a value leaves its block extended, and that extension may bypass it.
fn is_narrow_cast(node: &Node) -> bool {
    node.source.bits < 32 && is_cast(node)
}

fn is_extension(node: &Node) -> bool {
    matches!(node.opcode, "zext" | "sext")
}

fn is_cast(node: &Node) -> bool {
    node.opcode == "trunc" || is_extension(node)
}

/// The low `bits` of a word.
fn mask(bits: u32) -> u64 {
    u64::MAX.checked_shr(64u32.saturating_sub(bits)).unwrap_or(0)
}

/// By node, whether selection takes its operands and gives its result whole: a `phi`, a stack
/// object, or a call that stays one. Other calls, as of most intrinsics, become arithmetic.
fn opaque_nodes(context: &Context, matches: &[Match]) -> Vec<bool> {
    let Context { function, dag, .. } = context;
    let callee = |node: &Node| match node.source.operands.last() {
        Some(&SourceValue::Global(name, _)) => &function.metadata[name],
        _ => "",
    };
    let is_opaque = |node: &Node| match node.kind {
        Kind::Phi => true,
        // These have no result, and need their addresses in full even when expanded.
        Kind::Call => callee(node).starts_with("llvm.mem"),
        _ => node.source.slot != Slot::NONE,
    };
    let mut opaque: Vec<bool> = dag.nodes.iter().map(is_opaque).collect();
    for order in matches.iter().filter(|each| each.exact).filter_map(|each| each.order) {
        let node = &dag.nodes[order as usize];
        opaque[order as usize] |= node.kind == Kind::Call && !callee(node).starts_with("llvm.");
    }
    opaque
}

/// The bits of operand `index` that a node certainly reads to compute its bits `wanted`.
fn reads(dag: &Dag, order: Order, index: usize, wanted: u64) -> u64 {
    let node = &dag.nodes[order as usize];
    if node.kind != Kind::Pure || node.source.bits == 0 {
        return u64::MAX;
    }
    // Of a value wider than a mask, either all is read or nothing is certain.
    let is_wide = dag.operand(order, index).is_some_and(|operand| dag.bits(operand) > 64);
    if is_wide && matches!(node.opcode, "trunc" | "and" | "or" | "mul" | "shl" | "lshr" | "ashr") {
        return 0;
    }
    if node.source.bits > 64 {
        return wanted;
    }
    let wanted = wanted & mask(node.source.bits);
    let other = match dag.operand(order, index ^ 1) {
        Some(SourceValue::Constant(constant)) => Some(constant.words[0]),
        _ => None,
    };
    let shift = other.and_then(|amount| u32::try_from(amount).ok()).filter(|&amount| amount < 64);
    let is_masked = |operand: Option<SourceValue>| {
        let node = operand.and_then(|it| dag.node(it));
        node.is_some_and(|it| matches!(it.opcode, "and" | "lshr" | "shl") || is_extension(it))
    };
    let is_extended = |operand| {
        is_masked(Some(operand)) || dag.node(operand).is_some_and(|it| it.opcode == "ashr")
    };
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
        // A test of a masked value may read the value itself.
        ("icmp eq" | "icmp ne", 0) if other.is_some() && is_masked(dag.operand(order, 0)) => 0,
        // Two extended values are compared at their own width.
        (opcode, _) if opcode.starts_with("icmp") && dag.operands(order).all(is_extended) => 0,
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
