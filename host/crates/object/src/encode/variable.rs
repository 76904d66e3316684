//! From a variable's ranges to the entries of its location list.

use super::expression::{Expression, Hole};
use super::formula::{Machine, Use};
use crate::append::Append;
use gimli::constants::*;
use mirpipe_plugin_api::Op;
use mirpipe_plugin_api::facts::{Indirect, IndirectRange, Place, Point, Range, Span};
use mirpipe_plugin_api::ir::{Constant, Reg, Variable};

/// A variable's whereabouts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Location {
    /// One value throughout its scope.
    Signed(i64),
    /// Likewise.
    Unsigned(u64),
    /// One place throughout its scope.
    Single(Expression),
    /// Places by address, which may be none.
    List(Vec<(Span, Expression)>),
}

/// The bits of an x87 number, and of the padding that follows one in memory.
const X87: (u64, u64) = (80, 48);

/// A range whose place is encoded.
struct Part {
    span: Span,
    /// Its first bit in the variable.
    offset: u64,
    /// How many bits it gives, or 0 for all of a variable whose size is unknown.
    bits: u64,
    expression: Expression,
}

/// The location of `variable`, whose DIE is valid for the code in `scope`.
pub(super) fn location(
    machine: Machine,
    variable: &Variable,
    (ranges, indirect): (&[Range], &[IndirectRange]),
    scope: &[Span],
) -> Location {
    let mut parts = Vec::with_capacity(ranges.len());
    let mut is_complete = indirect.is_empty();
    for range in ranges {
        is_complete &= add_parts(machine, variable, range, &mut parts).is_some();
    }
    for &IndirectRange { span, fragment, ref value, .. } in indirect {
        match *value {
            Indirect::Pointer(target, bytes) => {
                let mut expression = Expression::default();
                expression.hole(Hole::Pointer(target, bytes));
                parts.push(Part {
                    span,
                    offset: fragment.map_or(0, |it| it.offset),
                    bits: 64,
                    expression,
                });
            }
            Indirect::Removed(ref formula) => {
                let range = Range { span, fragment, place: Place::Value(formula.clone()) };
                add_parts(machine, variable, &range, &mut parts);
            }
        }
    }
    parts.sort_by_key(|part| part.span.start);
    let mut entries = merge(parts, variable.bits);
    if !is_one_place_throughout(&entries, scope) {
        return Location::List(entries);
    }
    let value = ranges.first().filter(|_| is_complete).and_then(|it| constant(variable, it));
    value.unwrap_or_else(|| Location::Single(entries.swap_remove(0).1))
}

fn is_one_place_throughout(entries: &[(Span, Expression)], scope: &[Span]) -> bool {
    let Some((_, first)) = entries.first() else { return false };
    let covered = |code: &Span| {
        let after = entries.partition_point(|(span, _)| span.start <= code.start);
        after > 0 && code.end <= entries[after - 1].0.end
    };
    // lldb takes a variable whose one location names a symbol for a static, and does not list it.
    // llvm-dwarfdump's statistics notice an entry value only in a list.
    first.holes.iter().all(|(_, hole)| !matches!(hole, Hole::Address(_) | Hole::EntryValue))
        && !scope.is_empty()
        && entries.iter().all(|(_, expression)| expression == first)
        && scope.iter().all(covered)
}

/// The `DW_AT_const_value` that says what `range` does.
fn constant(variable: &Variable, range: &Range) -> Option<Location> {
    let unused = 64u64.checked_sub(variable.bits).filter(|&unused| unused < 64)?;
    let value = match (&range.place, range.fragment) {
        (Place::Constant(constant), None) => constant.words[0] as i64,
        (Place::Value(formula), None) => match *formula.ops() {
            [Op::Const(value)] => value,
            _ => return None,
        },
        _ => return None,
    };
    Some(if variable.signed {
        Location::Signed(value << unused >> unused)
    } else {
        Location::Unsigned((value as u64) << unused >> unused)
    })
}

/// Adds what `range` says to `parts`, if DWARF can express it.
fn add_parts(
    machine: Machine,
    variable: &Variable,
    range: &Range,
    parts: &mut Vec<Part>,
) -> Option<()> {
    let (offset, bits) = range.fragment.map_or((0, variable.bits), |it| (it.offset, it.bits));
    let fits = variable.bits == 0 || offset.checked_add(bits)? <= variable.bits;
    let is_empty = range.span.start >= range.span.end || (range.fragment.is_some() && bits == 0);
    if !fits || is_empty {
        return None;
    }
    let part = |place: &Place, offset, bits: u64| {
        let (expression, most) = self::place(machine, place, if bits == 0 { 64 } else { bits })?;
        Some(Part { span: range.span, offset, bits: bits.min(most), expression })
    };
    match &range.place {
        // gdb 13 computes with no more than 64 bits.
        Place::Value(formula) if formula.is_wide() && bits > 64 => {
            let [low, high] = machine.words(formula.ops())?.map(Place::Value);
            let rest = (bits - 64).min(64);
            parts.extend([part(&low, offset, 64)?, part(&high, offset + 64, rest)?]);
        }
        place => parts.push(part(place, offset, bits)?),
    }
    Some(())
}

/// The location of a value of `bits`, and how many bits it can give at most.
fn place(machine: Machine, place: &Place, bits: u64) -> Option<(Expression, u64)> {
    let in_memory = |address| Some((machine.value(address, 64, Use::Operand)?, u64::MAX));
    match place {
        Place::Register(reg) => in_register(machine, *reg, bits),
        Place::Memory(address) => in_memory(address.ops()),
        Place::Constant(constant) if bits > 64 => Some(wide_constant(constant, bits)),
        Place::Constant(constant) => {
            computed(machine, &[Op::Const(constant.words[0] as i64)], bits)
        }
        Place::Value(formula) => match formula.ops() {
            &[Op::Reg(reg)] => in_register(machine, reg, bits),
            [address @ .., Op::Load(bytes)] if u64::from(*bytes) * 8 >= bits => in_memory(address),
            ops => computed(machine, ops, bits),
        },
    }
}

fn in_register(machine: Machine, reg: Reg, bits: u64) -> Option<(Expression, u64)> {
    let register = machine.register(reg)?;
    let held = u64::from(register.bits);
    if register.offset > 0 || held < bits.min(64) {
        return computed(machine, &[Op::Reg(reg)], bits);
    }
    let mut expression = Expression::default();
    expression.register(register.dwarf);
    // A register of an odd size, such as the x87's, holds a type that is padded in memory.
    Some((expression, if held.is_power_of_two() { held } else { held.next_power_of_two() }))
}

fn computed(machine: Machine, ops: &[Op], bits: u64) -> Option<(Expression, u64)> {
    let mut expression = machine.value(ops, bits.min(64) as u32, Use::Variable)?;
    expression.op(DW_OP_stack_value);
    Some((expression, 64))
}

fn wide_constant(constant: &Constant, bits: u64) -> (Expression, u64) {
    let value = u128::from(constant.words[0]) | u128::from(constant.words[1]) << 64;
    let bytes = bits.div_ceil(8).min(16);
    let mut expression = Expression::default();
    expression.op(DW_OP_implicit_value).uleb(bytes).raw(&value.to_le_bytes()[..bytes as usize]);
    (expression, bytes * 8)
}

/// Cuts `parts`, which are in order of their starts, into entries that do not overlap.
fn merge(parts: Vec<Part>, variable_bits: u64) -> Vec<(Span, Expression)> {
    let mut entries: Vec<(Span, Expression)> = Vec::with_capacity(parts.len());
    let mut waiting = parts.into_iter().peekable();
    let mut live: Vec<Part> = Vec::new();
    let mut start = Point::default();
    loop {
        live.retain(|part| part.span.end > start);
        while let Some(part) = waiting.next_if(|part| part.span.start <= start) {
            live.insert(live.partition_point(|other| other.offset < part.offset), part);
        }
        let ends = live.iter().map(|part| part.span.end);
        let Some(end) = ends.chain(waiting.peek().map(|part| part.span.start)).min() else {
            return entries;
        };
        if let Some(expression) = compose(&live, variable_bits) {
            match entries.last_mut() {
                Some((last, same)) if last.end == start && *same == expression => last.end = end,
                _ => entries.push((Span { start, end }, expression)),
            }
        }
        start = end;
    }
}

/// One expression for `parts`, which are in order of their offsets. `None` if there are none, or
/// if two claim the same bits.
fn compose(parts: &[Part], variable_bits: u64) -> Option<Expression> {
    match parts {
        [] => return None,
        [whole] if whole.offset == 0 && whole.bits == variable_bits => {
            return Some(whole.expression.clone());
        }
        _ => {}
    }
    let mut expression = Expression::default();
    let mut done = 0;
    for (index, part) in parts.iter().enumerate() {
        (done <= part.offset && part.bits > 0).then_some(())?;
        expression.gap(done..part.offset).append(&part.expression);
        match part.expression.holes[..] {
            // It may turn out empty, and lldb fills an empty `DW_OP_piece` with zeros.
            [(_, Hole::Pointer(..))] => expression.op(DW_OP_bit_piece).uleb(part.bits).uleb(0),
            _ => expression.piece(part.bits),
        };
        done = part.offset + part.bits;
        let next = parts.get(index + 1).map_or(variable_bits, |next| next.offset);
        if part.bits == X87.0 && next >= done + X87.1 {
            expression.gap(done..done + X87.1);
            done += X87.1;
        }
    }
    // gdb does not mark the bits after the last piece as optimized out.
    expression.gap(done..variable_bits);
    Some(expression)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encode::tests::{BH, EBX, R12, RBX, XMM0, with_machine};
    use mirpipe_plugin_api::Formula;
    use mirpipe_plugin_api::ir::{Fragment, Loc, Scope, Sym};

    fn span(start: u32, end: u32) -> Span {
        Span { start: Point::before(start), end: Point::before(end) }
    }

    fn range(start: u32, end: u32, part: Option<(u64, u64)>, place: Place) -> Range {
        let fragment = part.map(|(offset, bits)| Fragment { offset, bits });
        Range { span: span(start, end), fragment, place }
    }

    /// The location of a signed variable whose scope is instructions 2 to 4 and 6 to 8.
    fn locate(bits: u64, ranges: &[Range]) -> Location {
        let (name, scope, location) = (Sym::NONE, Scope::NONE, Loc::NONE);
        let variable =
            Variable { name, scope, location, line: 0, argument: 0, node: 0, bits, signed: true };
        with_machine(|machine| {
            super::location(machine, &variable, (ranges, &[]), &[span(2, 4), span(6, 8)])
        })
    }

    fn code(bytes: &[u8]) -> Expression {
        Expression { bytes: bytes.into(), holes: Vec::new() }
    }

    fn in_register(number: u16, bytes: u64) -> Expression {
        Expression::default().register(number).piece(bytes * 8).clone()
    }

    #[test]
    fn one_place_needs_no_list_only_if_it_covers_the_scope() {
        let in_rbx = |start, end| range(start, end, None, Place::Register(RBX));
        let rbx = code(&[DW_OP_reg3.0]);
        assert_eq!(
            locate(64, &[in_rbx(2, 3), in_rbx(3, 4), in_rbx(5, 8)]),
            Location::Single(rbx.clone())
        );
        assert_eq!(locate(64, &[in_rbx(2, 7)]), Location::List(vec![(span(2, 7), rbx)]));
        let constant = range(0, 9, None, Place::Value(Formula::constant(0xfe)));
        assert_eq!(locate(8, &[constant]), Location::Signed(-2));
    }

    #[test]
    fn fragments_become_pieces_with_their_gaps() {
        let low = range(0, 5, Some((0, 32)), Place::Register(EBX));
        let high = range(3, 6, Some((64, 64)), Place::Register(R12));
        let (ebx, r12) = (in_register(3, 4), in_register(12, 8));
        let entries = vec![
            (span(0, 3), ebx.clone().gap(32..128).clone()),
            (span(3, 5), ebx.clone().gap(32..64).append(&r12).clone()),
            (span(5, 6), code(&[]).gap(0..64).append(&r12).clone()),
        ];
        assert_eq!(locate(128, &[low, high]), Location::List(entries));
    }

    #[test]
    fn a_place_gives_no_more_bits_than_it_has() {
        let single = |bits, reg| locate(bits, &[range(0, 9, None, Place::Register(reg))]);
        assert_eq!(single(128, XMM0), Location::Single(code(&[DW_OP_reg17.0])));
        assert_eq!(single(128, RBX), Location::Single(in_register(3, 8).gap(64..128).clone()));
        let shifted = [DW_OP_breg3.0, 0, DW_OP_lit8.0, DW_OP_shr.0, DW_OP_stack_value.0];
        assert_eq!(single(8, BH), Location::Single(code(&shifted)));
    }

    #[test]
    fn fragments_that_clash_or_lie_outside_give_nothing() {
        let part = |offset, reg| range(0, 9, Some((offset, 32)), Place::Register(reg));
        assert_eq!(locate(64, &[part(0, RBX), part(16, R12)]), Location::List(Vec::new()));
        assert_eq!(locate(64, &[part(48, RBX)]), Location::List(Vec::new()));
    }
}
