//! What is mended in the final code. There `<N` and `>N` are the markers of block `N`.

use super::Outline;
use mirpipe_mir::testing::Snippet;
use mirpipe_plugin_api::ir::DebugOperand;
use mirpipe_plugin_api::{Stage, Target};
use mirpipe_target_x86::X86;

/// Reads a listing whose lines are separated by `/`. `b = X` and `c = X` are assignments.
fn read(listing: &str, stage: Stage) -> Snippet<X86> {
    let spell = |line: &str| match (line.split_at(1), line[1..].parse::<u32>()) {
        (("<", _), Ok(block)) => format!("DBG_PHI $noreg, {}\n", 101 + 2 * block),
        ((">", _), Ok(block)) => format!("DBG_PHI $noreg, {}\n", 102 + 2 * block),
        ((name, rest), _) if rest.starts_with(" = ") => {
            let var = if name == "b" { 11 } else { 12 };
            format!(
                "DBG_VALUE {}, $noreg, !{var}, !DIExpression(), debug-location !5\n",
                &rest[3..]
            )
        }
        _ => format!("{line}\n"),
    };
    Snippet::body(X86, &listing.split('/').map(str::trim).map(spell).collect::<String>()).at(stage)
}

/// Outlines a diamond with these sides, and mends `folded`. In `expected`, `|` starts a block.
#[track_caller]
fn check(left: &str, right: &str, folded: &str, expected: &str) {
    let diamond = format!(
        "bb.0: / successors: %bb.1, %bb.2 / b = 0 / c = 0 / {BRANCH} \
         / bb.1: / successors: %bb.3 / {left} / bb.2: / successors: %bb.3 / {right} / bb.3: / RET64"
    );
    let mut outline = Outline::default();
    for stage in [Stage::PreRegalloc, Stage::PostRegalloc] {
        let mut snippet = read(&diamond, stage);
        outline.received(&mut snippet.function).unwrap();
        outline.edited(&snippet.function, snippet.target.registers());
    }
    let folded =
        format!("bb.0: / successors: %bb.1, %bb.2 / <0 / b = 0 / c = 0 / >0 / {BRANCH} / {folded}");
    let mut function = read(&folded, Stage::Final).function;
    outline.received(&mut function).unwrap();

    let mut words = Vec::new();
    for block in function.block_ids() {
        words.push("|".to_owned());
        words.extend(function.block_insts(block).map(|(_, instruction)| {
            let Some(value) = instruction.debug_value() else {
                return function.opcode(instruction).to_owned();
            };
            let name = &function.metadata[function.metadata[value.var].name];
            match value.operands[0] {
                DebugOperand::Imm(constant) => format!("[{constant} {name}]"),
                _ => format!("[$noreg {name}]"),
            }
        }));
    }
    assert_eq!(words.join(" "), format!("| [0 b] [0 c] JCC_1 {expected}"));
}

const BRANCH: &str = "JCC_1 %bb.2, 4, implicit undef $eflags";

#[test]
fn blocks_that_were_left_alone_only_lose_their_markers() {
    check(
        "NOOP / b = 1",
        "INT3 / b = 2",
        "bb.1: / successors: %bb.3 / <1 / NOOP / b = 1 / >1 /
         bb.2: / successors: %bb.3 / <2 / INT3 / b = 2 / >2 / bb.3: / <3 / >3 / RET64",
        "| NOOP [1 b] | INT3 [2 b] | RET64",
    );
}

#[test]
fn a_duplicated_tail_is_no_harm_even_if_its_markers_were_shuffled() {
    check(
        "NOOP / b = 1",
        "INT3 / b = 2",
        "bb.1: / <1 / >3 / NOOP / b = 1 / >1 / <3 / RET64 / bb.2: / <2 / INT3 / b = 2 / >2 / <3 / >3 / RET64",
        "| NOOP [1 b] RET64 | INT3 [2 b] RET64",
    );
}

#[test]
fn markers_that_the_scheduler_swapped_or_moved_past_assignments_are_no_harm() {
    check(
        "NOOP / b = 1",
        "INT3 / b = 2",
        "bb.1: / successors: %bb.3 / >1 / NOOP / b = 1 / <1 /
         bb.2: / successors: %bb.3 / <2 / >2 / INT3 / b = 2 / bb.3: / >3 / <3 / RET64",
        "| NOOP [1 b] | INT3 [2 b] | RET64",
    );
}

#[test]
fn an_assignment_in_a_deleted_block_ends_the_old_value() {
    check(
        "NOOP",
        "b = 2",
        "bb.1: / successors: %bb.2 / <1 / NOOP / >1 / bb.2: / <3 / >3 / RET64",
        "| NOOP | [$noreg b] RET64",
    );
}

#[test]
fn a_merged_tail_keeps_neither_path_s_assignment() {
    check(
        "NOOP / PAUSE / b = 1",
        "INT3 / PAUSE / c = 2",
        "bb.1: / successors: %bb.3 / <1 / NOOP / bb.2: / successors: %bb.3 / <2 / INT3 /
         bb.3: / PAUSE / b = 1 / >1 / <3 / >3 / RET64",
        "| NOOP | INT3 | [$noreg c] PAUSE [$noreg b] RET64",
    );
}

#[test]
fn a_merged_tail_keeps_what_both_paths_assign_and_the_heads_keep_their_own() {
    check(
        "NOOP / c = 1 / PAUSE / b = 5",
        "INT3 / c = 2 / PAUSE / b = 5",
        "bb.1: / successors: %bb.3 / <1 / NOOP / c = 1 / bb.2: / successors: %bb.3 / <2 / INT3 / c = 2 /
         bb.3: / PAUSE / b = 5 / >1 / <3 / >3 / RET64",
        "| NOOP [1 c] | INT3 [2 c] | PAUSE [5 b] RET64",
    );
}

#[test]
fn a_merged_tail_that_was_duplicated_again_is_mended_on_the_other_path_only() {
    check(
        "NOOP / PAUSE / b = 1",
        "INT3 / PAUSE / b = 2",
        "bb.1: / <1 / NOOP / PAUSE / b = 1 / >1 / <3 / >3 / RET64 /
         bb.2: / <2 / INT3 / PAUSE / b = 1 / >1 / <3 / >3 / RET64",
        "| NOOP PAUSE [1 b] RET64 | INT3 PAUSE [$noreg b] RET64",
    );
}

#[test]
fn a_block_that_now_runs_for_its_twin_loses_its_own_assignment() {
    check(
        "b = 1 / PAUSE",
        "b = 2 / PAUSE",
        "bb.1: / successors: %bb.2 / bb.2: / <1 / b = 1 / PAUSE / >1 / <3 / >3 / RET64",
        "| | [$noreg b] [$noreg b] PAUSE RET64",
    );
}
