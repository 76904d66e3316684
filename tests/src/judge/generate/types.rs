//! The types of generated variables.

use super::Generator;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Integer {
        bits: u32,
        signed: bool,
    },
    Bool,
    Float,
    Double,
    /// Points into the global `table`.
    Pointer,
    /// An index into [`RECORDS`].
    Record(usize),
}

pub(super) struct Record {
    name: &'static str,
    fields: &'static [Type],
}

/// Passed in two registers, packed in one, in both register files, in vector registers, in memory.
pub(super) const RECORDS: [Record; 5] = [
    Record { name: "struct pair", fields: &[Type::LONG, Type::LONG] },
    Record { name: "struct packed", fields: &[Type::INT, Type::signed(16), Type::unsigned(8)] },
    Record { name: "struct mixed", fields: &[Type::Double, Type::INT] },
    Record { name: "struct point", fields: &[Type::Float, Type::Float] },
    Record {
        name: "struct large",
        fields: &[Type::LONG, Type::unsigned(32), Type::Double, Type::LONG],
    },
];

impl Record {
    pub(super) fn definition(&self) -> String {
        let fields: Vec<_> =
            self.fields.iter().enumerate().map(|(n, ty)| format!("{} m{n};", ty.name())).collect();
        format!("{} {{ {} }};", self.name, fields.join(" "))
    }
}

impl Type {
    pub(super) const INT: Type = Type::signed(32);
    pub(super) const LONG: Type = Type::signed(64);

    const fn signed(bits: u32) -> Type {
        Type::Integer { bits, signed: true }
    }

    pub(super) const fn unsigned(bits: u32) -> Type {
        Type::Integer { bits, signed: false }
    }

    pub(super) fn name(self) -> String {
        match self {
            Type::Integer { bits, signed } => format!("{}{bits}", if signed { 'i' } else { 'u' }),
            Type::Bool => "_Bool".into(),
            Type::Float => "float".into(),
            Type::Double => "double".into(),
            Type::Pointer => "slot".into(),
            Type::Record(index) => RECORDS[index].name.into(),
        }
    }

    pub(super) fn is_real(self) -> bool {
        matches!(self, Type::Float | Type::Double)
    }

    /// The scalars of a variable of this type, as C expressions.
    pub(super) fn scalars(self, variable: &str) -> Vec<(String, Type)> {
        match self {
            Type::Record(index) => RECORDS[index]
                .fields
                .iter()
                .enumerate()
                .map(|(n, &ty)| (format!("{variable}.m{n}"), ty))
                .collect(),
            _ => vec![(variable.to_owned(), self)],
        }
    }
}

impl Generator {
    pub(super) fn scalar_type(&mut self) -> Type {
        match self.rng.u32(..100) {
            0..25 => Type::INT,
            25..45 => Type::LONG,
            45..60 => Type::unsigned(self.pick(&[32, 64])),
            60..78 => Type::Integer { bits: self.pick(&[8, 16]), signed: self.rng.bool() },
            78..81 => Type::Bool,
            81..88 => Type::Double,
            88..92 => Type::Float,
            _ => Type::Pointer,
        }
    }

    pub(super) fn any_type(&mut self) -> Type {
        if self.percent(8) {
            Type::Record(self.rng.usize(..RECORDS.len()))
        } else {
            self.scalar_type()
        }
    }
}
