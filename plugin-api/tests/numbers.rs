//! Properties of substitutions, instruction numbers and clones, on seeded random inputs.

use fastrand::Rng;
use mirpipe_plugin_api::ir::{
    BasicBlock, Flags, Function, Inst, InstrRef, Instruction, SubReg, Substitution,
};
use mirpipe_plugin_api::{Output, RegisterFile, SubRegIndex, Substitutions};
use std::collections::{HashMap, HashSet};

const SEEDS: std::ops::Range<u64> = 0..300;

/// The offset and width of each sub-register index.
const PARTS: [(u16, u16); 6] = [(0, 8), (8, 8), (0, 16), (16, 16), (0, 32), (32, 32)];

fn registers() -> RegisterFile {
    let index = |&(offset, bits)| SubRegIndex { offset, bits, ..SubRegIndex::default() };
    RegisterFile { sub_indices: PARTS.iter().map(index).collect(), ..RegisterFile::default() }
}

fn link(source: InstrRef, destination: InstrRef, sub: SubReg) -> Substitution {
    Substitution { source, destination, sub, line: 0 }
}

fn result_of(number: u32) -> InstrRef {
    InstrRef { number, operand: 0 }
}

fn random_links(rng: &mut Rng) -> Vec<Substitution> {
    let reference = |rng: &mut Rng| {
        let operand = [0, 0, 0, 1, InstrRef::MEMORY][rng.usize(..5)];
        InstrRef { number: rng.u32(..10), operand }
    };
    let sub = |rng: &mut Rng| SubReg::from_llvm(rng.u32(..=PARTS.len() as u32));
    (0..40).map(|_| link(reference(rng), reference(rng), sub(rng))).collect()
}

fn random_function(rng: &mut Rng) -> Function {
    let mut function = Function::default();
    for _ in 0..rng.usize(1..30) {
        let mut instruction = Instruction::default();
        match rng.u8(..4) {
            0 => instruction.flags = Flags::META,
            1 => {
                function.last_number += rng.u32(1..5);
                instruction.number = function.last_number;
            }
            _ => {}
        }
        function.instructions.push(instruction);
    }
    let insts = (0..function.instructions.len()).map(Inst::new).collect();
    function.blocks.push(BasicBlock { insts, ..BasicBlock::default() });
    function
}

/// Numbers some instructions and adds substitutions. Returns the new numbers in order.
fn edit(function: &mut Function, rng: &mut Rng) -> Vec<u32> {
    let mut output = Output::new(function);
    let mut given = HashMap::new();
    let mut fresh = Vec::new();
    for _ in 0..20 {
        let inst = Inst::new(rng.usize(..function.instructions.len()));
        let number = output.number(function, inst);
        assert_eq!(number.is_err(), function[inst].is(Flags::META));
        let Ok(number) = number else { continue };
        match given.insert(inst, number).or(Some(function[inst].number).filter(|&n| n != 0)) {
            Some(earlier) => assert_eq!(number, earlier),
            None => fresh.push(number),
        }
        if rng.bool() {
            let source = output.fresh_number().unwrap();
            output.substitute(link(result_of(source), result_of(number), SubReg::NONE));
            fresh.push(source);
        }
    }
    output.apply(function).unwrap();
    assert!(given.iter().all(|(&inst, &number)| function[inst].number == number));
    fresh
}

#[test]
fn a_substitution_is_refused_exactly_when_it_breaks_a_rule() {
    for seed in SEEDS {
        let mut table = Substitutions::default();
        let mut model = HashMap::new();
        for new in random_links(&mut Rng::with_seed(seed)) {
            let Substitution { source, destination, .. } = new;
            let mut chain = std::iter::successors(Some(destination), |at| model.get(at).copied());
            let valid = source.number != 0
                && destination.number != 0
                && source.number != destination.number
                && source.operand != InstrRef::MEMORY
                && !model.contains_key(&source)
                && !chain.any(|at| at == source);
            assert_eq!(table.add(new).is_ok(), valid, "seed {seed}: {new:?}");
            if valid {
                model.insert(source, destination);
            }
            assert_eq!(table.get(source).map(|known| &known.destination), model.get(&source));
        }
    }
}

#[test]
fn resolving_selects_the_bits_that_each_link_would_in_turn() {
    let registers = registers();
    for seed in SEEDS {
        let links = random_links(&mut Rng::with_seed(seed));
        let table = Substitutions::of(&links);
        for start in links.iter().map(|link| link.source) {
            let chain: Vec<_> =
                std::iter::successors(table.get(start), |at| table.get(at.destination)).collect();
            let mut bits: Vec<u16> = (0..64).collect();
            for link in chain.iter().rev().filter(|link| link.sub != SubReg::NONE) {
                let (offset, width) = PARTS[link.sub.index()];
                bits = bits.into_iter().skip(offset.into()).take(width.into()).collect();
            }
            let end = chain.last().map_or(start, |link| link.destination);
            let expected = bits.first().map(|&first| (end, first, bits.len() as u16));
            let found = table.resolve(start, &registers);
            let found = found.map(|it| (it.definition, it.offset, it.bits.unwrap_or(64)));
            assert_eq!(found, expected, "seed {seed}: {chain:?}");
        }
    }
}

#[test]
fn a_long_chain_is_built_resolved_and_kept_from_closing() {
    const LENGTH: u32 = 200_000;
    let mut table = Substitutions::default();
    for number in 1..LENGTH {
        table.add(link(result_of(number + 1), result_of(number), SubReg::NONE)).unwrap();
    }
    assert_eq!(table.resolve(result_of(LENGTH), &registers()).unwrap().definition, result_of(1));
    let closing = table.add(link(result_of(1), result_of(LENGTH), SubReg::NONE));
    assert!(closing.unwrap_err().to_string().contains("closes a cycle"));
}

#[test]
fn numbers_rise_past_those_present_and_are_never_reused() {
    for seed in SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut function = random_function(&mut rng);
        let mut all = vec![function.last_number];
        for _ in 0..3 {
            all.extend(edit(&mut function, &mut rng));
        }
        assert!(all.is_sorted_by(|a, b| a < b), "seed {seed}: {all:?}");
        assert_eq!(all.last(), Some(&function.last_number));
        let mut seen = HashSet::new();
        let mut numbered = function.instructions.iter().filter(|each| each.number != 0);
        assert!(numbered.all(|each| seen.insert(each.number) && !each.is(Flags::META)));
    }
}

#[test]
fn running_out_of_numbers_is_an_error() {
    let function = Function { last_number: u32::MAX - 1, ..Function::default() };
    let mut output = Output::new(&function);
    assert_eq!(output.fresh_number(), Ok(u32::MAX));
    assert!(output.fresh_number().unwrap_err().to_string().contains("run out"));
}

#[test]
fn a_clone_keeps_numbers_counter_and_substitutions_and_is_independent() {
    for seed in SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut original = random_function(&mut rng);
        edit(&mut original, &mut rng);
        let before = format!("{original:?}");
        let mut clone = original.clone();
        assert_eq!(format!("{clone:?}"), before);
        let in_clone = edit(&mut clone, &mut rng.clone());
        assert_eq!(format!("{original:?}"), before);
        assert_eq!(edit(&mut original, &mut rng), in_clone);
        assert_eq!(original, clone);
    }
}
