//! Floating-point operators, on typed values.
//!
//! gdb computes as IEEE 754 says, except that it gives zero for a subnormal result. So a result
//! counts only if it is larger than zero, or if the operands show that it is exactly zero.
//!
//! Of DWARF's typed operators, LLVM 22's tools decode only `DW_OP_convert` and `DW_OP_regval_type`,
//! and `llvm-dwarfdump --verify` fails on a location that has another. So a variable's location
//! builds numbers from integers. lldb evaluates none of this, and shows nothing.

use super::expression::{BaseType, Expression, Hole};
use crate::append::Append;
use gimli::DwOp;
use gimli::constants::*;
use mirpipe_plugin_api::value::{FloatOp, Format};

/// The largest power of two that is a positive generic value.
const MOST_SHIFT: i64 = 62;

fn base_type(format: Format) -> BaseType {
    match format {
        Format::Signed => BaseType::Signed64,
        Format::Float => BaseType::Float,
        Format::Double => BaseType::Double,
    }
}

/// How many bits of a number are its fraction, and the bias of its exponent.
fn fields(format: Format) -> (i64, i64) {
    if format == Format::Float { (23, 127) } else { (52, 1023) }
}

impl Expression {
    /// Pushes the number that a register holds, or held on entry.
    pub(super) fn float_register(
        &mut self,
        number: u16,
        on_entry: bool,
        format: Format,
    ) -> &mut Self {
        if on_entry {
            // Comparing fails if the caller gave untyped bits, as clang does.
            self.entry_value(number).op(DW_OP_dup).zero(format).op(DW_OP_eq).op(DW_OP_drop)
        } else {
            self.op(DW_OP_regval_type).uleb(number.into()).hole(Hole::Type(base_type(format)))
        }
    }

    /// Pushes the number that has these `bits`, if it is an integer over a power of two.
    pub(super) fn float_constant(&mut self, bits: i64, format: Format) -> bool {
        let number =
            |bits| format.convert(Format::Double, bits).map(|it| f64::from_bits(it as u64));
        let fraction = (0..=MOST_SHIFT).find_map(|shift| {
            let (number, denominator) = (number(bits)?, 1i64 << shift);
            let numerator = (number * denominator as f64) as i64;
            let is_exact = (numerator as f64 / denominator as f64).to_bits() == number.to_bits();
            (is_exact && numerator < i64::MAX).then_some((numerator, denominator))
        });
        let Some((numerator, denominator)) = fraction else { return false };
        self.constant(numerator).float_conversion(Format::Signed, format);
        if denominator > 1 {
            self.constant(denominator).scale(DW_OP_div, format);
        }
        true
    }

    /// Replaces a generic value by the number that has its low bits.
    pub(super) fn reinterpret(&mut self, format: Format) -> &mut Self {
        if format == Format::Float {
            self.typed(DW_OP_convert, BaseType::Unsigned32);
        }
        self.typed(DW_OP_reinterpret, base_type(format))
    }

    /// Likewise, by exact arithmetic. The result is unavailable unless it is zero, or its exponent
    /// is within [`MOST_SHIFT`] of zero.
    pub(super) fn decode(&mut self, format: Format) -> &mut Self {
        let ((fraction, bias), width) = (fields(format), i64::from(format.bits()));
        // The stack gets: the bits, whether the number is not zero, and its exponent from 0.
        self.op(DW_OP_dup).by(65 - width, DW_OP_shl).by(0, DW_OP_ne);
        self.op(DW_OP_over).by(fraction, DW_OP_shr).by(2 * bias + 1, DW_OP_and);
        self.by(bias - MOST_SHIFT, DW_OP_minus).op(DW_OP_over).op(DW_OP_mul);
        self.op(DW_OP_dup)
            .op(DW_OP_dup)
            .by(2 * MOST_SHIFT + 1, DW_OP_mod)
            .op(DW_OP_eq)
            .hole(Hole::Require);
        // The exponent, the bits, and the significand.
        self.op(DW_OP_rot).by(fraction, DW_OP_shl);
        self.op(DW_OP_over)
            .by((1 << fraction) - 1, DW_OP_and)
            .op(DW_OP_or)
            .typed(DW_OP_convert, base_type(format));
        // The exponent, and the number with its sign and the least exponent.
        self.op(DW_OP_swap)
            .by(width - 1, DW_OP_shr)
            .by(1, DW_OP_and)
            .by(-2, DW_OP_mul)
            .by(1, DW_OP_plus);
        self.float_conversion(Format::Signed, format).op(DW_OP_mul);
        for shift in [fraction, MOST_SHIFT] {
            self.constant(1).by(shift, DW_OP_shl).scale(DW_OP_div, format);
        }
        // Each half of the exponent makes a factor.
        for (fetch, rounding) in [(DW_OP_over, 0), (DW_OP_swap, 1)] {
            self.op(fetch).by(rounding, DW_OP_plus).by(1, DW_OP_shr);
            self.by(1, DW_OP_swap).op(DW_OP_shl).scale(DW_OP_mul, format);
        }
        self
    }

    /// Replaces two numbers in `format` by the result of `op`.
    pub(super) fn float_operation(&mut self, op: FloatOp, format: Format) -> &mut Self {
        // Each test compares two of these, by their depth, and may negate the second.
        const RESULT: u8 = 1;
        const RIGHT: u8 = 2;
        const LEFT: u8 = 3;
        let (code, tests): (_, &[_]) = match op {
            FloatOp::Add => (DW_OP_plus, &[(LEFT, RIGHT, true)]),
            FloatOp::Sub => (DW_OP_minus, &[(LEFT, RIGHT, false)]),
            FloatOp::Mul => (DW_OP_mul, &[(LEFT, RESULT, false), (RIGHT, RESULT, false)]),
            FloatOp::Div => (DW_OP_div, &[(LEFT, RESULT, false)]),
        };
        self.op(DW_OP_over).op(DW_OP_over).op(code).test_magnitude(format);
        for &(first, second, negated) in tests {
            self.raw(&[DW_OP_pick.0, first, DW_OP_pick.0, second + 1]);
            self.raw(if negated { &[DW_OP_neg.0] } else { &[] }).op(DW_OP_eq).op(DW_OP_or);
        }
        self.hole(Hole::Require).op(DW_OP_rot).op(DW_OP_drop).op(DW_OP_drop)
    }

    /// Converts a number as C does. An integer is generic, before and after.
    pub(super) fn float_conversion(&mut self, from: Format, to: Format) -> &mut Self {
        let (old, new) = (base_type(from), base_type(to));
        match (from, to) {
            (Format::Double, Format::Float) => {
                self.op(DW_OP_dup).typed(DW_OP_convert, new).test_magnitude(to);
                self.raw(&[DW_OP_pick.0, 2]).zero(from).op(DW_OP_eq).op(DW_OP_or);
                self.hole(Hole::Require).op(DW_OP_swap).op(DW_OP_drop)
            }
            (_, Format::Signed) => self.typed(DW_OP_convert, new).op(DW_OP_convert).uleb(0),
            (Format::Signed, _) => self.typed(DW_OP_convert, old).typed(DW_OP_convert, new),
            _ => self.typed(DW_OP_convert, new),
        }
    }

    /// Pushes whether the top value is neither zero nor a NaN, whose bits gdb does not keep.
    fn test_magnitude(&mut self, format: Format) -> &mut Self {
        self.op(DW_OP_dup).op(DW_OP_abs).zero(format).op(DW_OP_gt)
    }

    /// Applies `op` to the top value and `operand`.
    fn by(&mut self, operand: i64, op: DwOp) -> &mut Self {
        self.constant(operand).op(op)
    }

    /// Applies `op` to a number and a positive generic value.
    fn scale(&mut self, op: DwOp, format: Format) -> &mut Self {
        self.typed(DW_OP_convert, base_type(format)).op(op)
    }

    fn typed(&mut self, op: DwOp, to: BaseType) -> &mut Self {
        self.op(op).hole(Hole::Type(to))
    }

    fn zero(&mut self, format: Format) -> &mut Self {
        self.op(DW_OP_lit0).typed(DW_OP_convert, base_type(format))
    }
}
