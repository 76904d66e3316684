//! Damaged files are refused with a place, or read as functions that passes can rely on.

use crate::generate::Generator;
use crate::invariants::check_input;
use crate::{FEATURES, TARGET, TYPED_POINTERS};
use fastrand::Rng;

const TOKENS: [&str; 30] = [
    "0",
    "1",
    "7",
    "-",
    "4294967295",
    "18446744073709551615",
    "!",
    "!4",
    "!17",
    "%",
    "%0",
    "$",
    "$noreg",
    "@",
    "\"",
    "'",
    "(",
    ")",
    "{",
    "}",
    "[",
    "<",
    ",",
    ":",
    ";",
    " ",
    "\n",
    "é",
    "\\",
    "/*",
];

fn mutate(rng: &mut Rng, text: &str) -> String {
    let mut text = text.to_owned();
    for _ in 0..rng.usize(1..3) {
        let mut span = |most| {
            let start = text.floor_char_boundary(rng.usize(..text.len()));
            start..text.floor_char_boundary(start + rng.usize(..most))
        };
        let (short, long, other) = (span(4), span(60), span(60));
        let copy = text[other].to_owned();
        match rng.u8(..4) {
            0 => text.replace_range(long, ""),
            1 => text.replace_range(short, &copy),
            _ => text.replace_range(short, TOKENS[rng.usize(..TOKENS.len())]),
        }
    }
    text
}

/// `MIRPIPE_MUTATIONS` asks for a longer run.
fn check_mutations(text: &str) {
    assert!(check_input(text.as_bytes(), &*TARGET));
    let count = std::env::var("MIRPIPE_MUTATIONS").map_or(2000, |count| count.parse().unwrap());
    let accepted = (0..count).filter(|&seed| {
        let text = mutate(&mut Rng::with_seed(seed), text);
        std::panic::catch_unwind(|| check_input(text.as_bytes(), &*TARGET))
            .unwrap_or_else(|_| panic!("seed {seed} fails:\n{text}"))
    });
    let accepted = accepted.count() as u64;
    assert!(accepted > count / 100 && accepted < count, "{accepted} of {count} were accepted");
}

#[test]
fn final_code() {
    check_mutations(FEATURES);
}

#[test]
fn embedded_ir() {
    let ir: String = TYPED_POINTERS.lines().map(|line| format!("  {line}\n")).collect();
    let body =
        "stack:\n  - { id: 0, name: cell }\nbody: |\n  bb.0.entry:\n    %0:gr32 = COPY $esi\n";
    check_mutations(&format!("--- |\n{ir}...\n---\nname: sum\n{body}...\n"));
}

#[test]
fn a_recording() {
    let function = Generator(Rng::with_seed(3)).function();
    check_mutations(&mirpipe_mir::record(&function, &*TARGET, "x86_64"));
}
