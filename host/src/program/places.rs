//! DWARF expressions in the notation of reports.

use super::Fallible;
use super::elf::Reader;
use gimli::{Encoding, Expression, Operation};
use mirpipe_report::Extent;
use std::collections::HashMap;

/// A longer term is cut, since an expression can double its text at each step.
const MAX_TEXT: usize = 400;

/// What a place or a value needs to be written.
#[derive(Clone, Copy)]
pub struct Notation<'a> {
    /// By DWARF number.
    pub registers: &'a HashMap<u16, String>,
    pub encoding: Encoding,
    /// What `DW_OP_fbreg` counts from.
    pub frame: &'a str,
}

/// The state of one piece of an expression.
#[derive(Default)]
struct Piece {
    stack: Vec<String>,
    register: Option<String>,
    is_value: bool,
    /// Whether the stack has stopped saying what the piece computes.
    is_opaque: bool,
    entry_values: Vec<String>,
}

impl Piece {
    fn pop(&mut self) -> String {
        self.stack.pop().unwrap_or_else(|| "?".into())
    }

    fn operand(&mut self) -> String {
        let term = self.pop();
        let mut depth = 0;
        let is_compound = term.chars().any(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c == ' ' && depth == 0
        });
        if is_compound { format!("({term})") } else { term }
    }

    fn infix(&mut self, sign: &str) -> String {
        let right = self.operand();
        format!("{} {sign} {right}", self.operand())
    }

    /// Its place, or `None` if it is empty.
    fn place(mut self) -> Option<String> {
        let top = match self.is_opaque {
            true => Some(format!("computed({})", self.entry_values.join(", "))),
            false => self.stack.pop(),
        };
        let wrap = |top| if self.is_value { format!("= {top}") } else { format!("[{top}]") };
        self.register.or(top.map(wrap))
    }
}

impl Notation<'_> {
    fn register(self, register: gimli::Register) -> String {
        let unknown = || match register.0.checked_sub(mirpipe_object::REMOVED_ARGUMENTS) {
            Some(position @ ..=255) => format!("removed argument {}", position + 1),
            _ => format!("$dwarf{}", register.0),
        };
        self.registers.get(&register.0).cloned().unwrap_or_else(unknown)
    }

    /// Each piece that has a place, with its bits unless it is the whole variable.
    pub fn places(self, expression: Expression<Reader>) -> Fallible<Vec<(Option<Extent>, String)>> {
        let (mut places, mut piece, mut start) = (Vec::new(), Piece::default(), 0u64);
        let mut operations = expression.operations(self.encoding);
        while let Some(operation) = operations.next()? {
            if let Operation::Piece { size_in_bits, .. } = operation {
                let bits = Extent { start, end: start.saturating_add(size_in_bits) };
                places.extend(std::mem::take(&mut piece).place().map(|place| (Some(bits), place)));
                start = bits.end;
            } else if let Some(term) = self.apply(operation, &mut piece)? {
                piece.is_opaque |= term.len() > MAX_TEXT;
                piece.stack.push(if term.len() > MAX_TEXT { "?".into() } else { term });
            }
        }
        places.extend(piece.place().map(|place| (None, place)));
        Ok(places)
    }

    /// The register that `expression` names, or the value that it computes.
    pub fn value(self, expression: Expression<Reader>) -> Fallible<Option<String>> {
        let bare = |place: &str| place.trim_start_matches("= ").trim_matches(['[', ']']).into();
        Ok(self.places(expression)?.first().map(|(_, place)| bare(place)))
    }

    /// Applies `operation`, and returns the term that it pushes.
    fn apply(self, operation: Operation<Reader>, piece: &mut Piece) -> Fallible<Option<String>> {
        use Operation::*;
        Ok(Some(match operation {
            UnsignedConstant { value } => number(value as i64),
            SignedConstant { value } => number(value),
            RegisterOffset { register, offset, .. } => plus(self.register(register), offset),
            FrameOffset { offset } => plus(self.frame.into(), offset),
            CallFrameCFA => "cfa".into(),
            Address { .. } | AddressIndex { .. } | ConstantIndex { .. } => "@global".into(),
            PlusConstant { value } => plus(piece.operand(), value as i64),
            Deref { size, .. } => format!("load{}({})", u32::from(size) * 8, piece.pop()),
            Neg => format!("-{}", piece.operand()),
            Not => format!("~{}", piece.operand()),
            Abs => format!("abs({})", piece.pop()),
            Convert { .. } => format!("convert({})", piece.pop()),
            Reinterpret { .. } => piece.pop(),
            TypedLiteral { value, .. } => bytes(&value),
            Pick { index } => {
                piece.stack.iter().rev().nth(index.into()).cloned().unwrap_or_else(|| "?".into())
            }
            Swap => {
                let (top, below) = (piece.pop(), piece.pop());
                piece.stack.push(top);
                below
            }
            EntryValue { expression } => {
                let inner = match Expression(expression).operations(self.encoding).next()? {
                    Some(Register { register } | RegisterOffset { register, .. }) => register,
                    _ => gimli::Register(u16::MAX),
                };
                piece.entry_values.push_mut(format!("entry({})", self.register(inner))).clone()
            }
            ParameterRef { offset } => {
                piece.entry_values.push_mut(format!("entry({})", parameter(offset))).clone()
            }
            ImplicitValue { data } => {
                piece.is_value = true;
                bytes(&data)
            }
            ImplicitPointer { .. } => {
                piece.is_value = true;
                "<synthetic pointer>".into()
            }
            other => match sign(&other) {
                Some(sign) => piece.infix(sign),
                None => {
                    match other {
                        Register { register } => piece.register = Some(self.register(register)),
                        StackValue => piece.is_value = true,
                        Drop => drop(piece.pop()),
                        Nop | Uninitialized => {}
                        _ => piece.is_opaque = true,
                    }
                    return Ok(None);
                }
            },
        }))
    }
}

/// What stands for the register of a parameter that GCC has removed from a clone.
pub fn parameter(die: gimli::UnitOffset) -> String {
    format!("parameter{:x}", die.0)
}

fn sign(operation: &Operation<Reader>) -> Option<&'static str> {
    Some(match operation {
        Operation::Plus => "+",
        Operation::Minus => "-",
        Operation::Mul => "*",
        Operation::Div => "/s",
        Operation::Mod => "%u",
        Operation::And => "&",
        Operation::Or => "|",
        Operation::Xor => "^",
        Operation::Shl => "<<",
        Operation::Shr => ">>u",
        Operation::Shra => ">>s",
        Operation::Eq => "==",
        Operation::Ne => "!=",
        Operation::Lt => "<s",
        Operation::Le => "<=s",
        Operation::Gt => ">s",
        Operation::Ge => ">=s",
        _ => return None,
    })
}

fn number(value: i64) -> String {
    if value.unsigned_abs() < 1 << 16 { value.to_string() } else { format!("{value:#x}") }
}

fn plus(base: String, offset: i64) -> String {
    match offset {
        0 => base,
        ..0 => format!("{base} - {}", offset.unsigned_abs()),
        _ => format!("{base} + {offset}"),
    }
}

/// A constant as it lies in memory.
pub fn bytes(data: &[u8]) -> String {
    format!("bytes({})", data.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}
