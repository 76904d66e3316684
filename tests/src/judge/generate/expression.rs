//! Expressions. Integer arithmetic that could overflow is unsigned, and real arithmetic never
//! grows a value by more than a constant, so every conversion is defined.

use super::Generator;
use super::types::Type;

impl Generator {
    /// An expression of type `ty`. It may call `opaque`, whose result depends on its argument alone.
    pub(super) fn value(&mut self, ty: Type) -> String {
        match ty {
            Type::Integer { bits, .. } => format!("({})({})", ty.name(), self.integer(bits)),
            Type::Bool => self.condition(),
            Type::Float | Type::Double => format!("({})({})", ty.name(), self.real()),
            Type::Pointer if self.percent(30) => format!("&table[{}]", self.rng.u32(..16)),
            Type::Pointer => format!("&table[{} & 15]", self.operand()),
            Type::Record(_) => self.live(|other| other == ty).unwrap_or_else(|| {
                let fields: Vec<_> =
                    ty.scalars("").into_iter().map(|(_, field)| self.value(field)).collect();
                format!("({}){{{}}}", ty.name(), fields.join(", "))
            }),
        }
    }

    /// Arguments are more often plain variables and constants than other values are.
    pub(super) fn argument(&mut self, ty: Type) -> String {
        let plain = match (self.rng.u32(..100), ty) {
            (0..45, _) => self.live(|other| other == ty),
            (45..60, Type::Integer { .. }) => Some(format!("({}){}", ty.name(), self.constant())),
            _ => None,
        };
        plain.unwrap_or_else(|| self.value(ty))
    }

    pub(super) fn condition(&mut self) -> String {
        let left = self.operand();
        match self.rng.u32(..3) {
            0 => format!("({left} & {}) != 0", 1 << self.rng.u32(..4)),
            1 => format!("{left} % 3 != 0"),
            _ => format!("(i64){left} < (i64){}", self.operand()),
        }
    }

    fn integer(&mut self, bits: u32) -> String {
        let wide = if bits == 64 { "u64" } else { "u32" };
        let choice = self.rng.u32(..100);
        if choice < 6 {
            return self.constant();
        }
        let left = self.operand();
        match choice {
            0..12 => left,
            12..30 => format!("opaque({left})"),
            30..42 => {
                format!("({wide}){left} {} {}", self.pick(&["+", "+", "-"]), self.rng.u32(1..200))
            }
            42..50 => format!(
                "({wide}){left} {} ({wide}){}",
                self.pick(&["*", "&", "|", "^"]),
                self.unsigned_constant()
            ),
            50..74 => format!(
                "({wide}){left} {} ({wide}){}",
                self.pick(&["+", "+", "-", "*", "^", "&", "|"]),
                self.operand()
            ),
            74..78 => format!(
                "({wide}){left} + ({wide}){} * {}",
                self.operand(),
                self.pick(&[2, 4, 8, 11])
            ),
            78..81 => format!("({wide}){left} << {}", self.rng.u32(1..20)),
            81..85 => format!("{left} >> {}", self.rng.u32(1..8)),
            85..88 => format!("{left} {} {}", self.pick(&["/", "%"]), self.rng.u32(2..12)),
            88..91 => format!("{}({wide}){left}", self.pick(&["-", "~"])),
            91..96 => format!("table[{left} & 15]"),
            _ => format!("{} ? (i64){left} : (i64){}", self.condition(), self.operand()),
        }
    }

    fn real(&mut self) -> String {
        let constant =
            format!("{:?}", f64::from(self.rng.i32(-400..400)) / self.pick(&[1.0, 8.0, 10.0]));
        if self.percent(12) {
            return constant;
        }
        let Some(left) = self.live_scalar(Type::is_real) else {
            return format!("(i16){} * 0.25", self.operand());
        };
        match self.rng.u32(..5) {
            0 => format!("{left} + {constant}"),
            1 => format!("-{left}"),
            2 => format!("{left} * 0.75f"),
            3 => format!("{left} - (i8){}", self.operand()),
            _ => format!("({left} + {}) / 2", self.live_scalar(Type::is_real).unwrap_or(constant)),
        }
    }

    fn constant(&mut self) -> String {
        match self.rng.u32(..10) {
            0..2 => "0".into(),
            2..7 => self.rng.i32(-20..300).to_string(),
            _ => self.unsigned_constant(),
        }
    }

    fn unsigned_constant(&mut self) -> String {
        let random = self.rng.u64(..);
        format!(
            "{:#x}u",
            self.pick(&[random & 0xff, random & 0xff, random >> 32, random, 0xff00, 0x7fff_ffff])
        )
    }

    /// An integer read from a live variable, or from the volatile `input` when there is none.
    pub(super) fn operand(&mut self) -> String {
        let Some(index) = self.choose(|_| true) else { return "input".into() };
        let scalars = self.scope[index].ty.scalars(&self.scope[index].name);
        let (name, ty) = self.pick(&scalars);
        as_integer(&name, ty)
    }

    fn live_scalar(&mut self, wanted: fn(Type) -> bool) -> Option<String> {
        let index = self.choose(|ty| ty.scalars("").iter().any(|&(_, scalar)| wanted(scalar)))?;
        let mut scalars = self.scope[index].ty.scalars(&self.scope[index].name);
        scalars.retain(|&(_, ty)| wanted(ty));
        Some(self.pick(&scalars).0)
    }

    fn live(&mut self, wanted: impl Fn(Type) -> bool) -> Option<String> {
        self.choose(wanted).map(|index| self.scope[index].name.clone())
    }

    /// Picks a live variable. Unused ones come first, because real code uses what it computes.
    fn choose(&mut self, wanted: impl Fn(Type) -> bool) -> Option<usize> {
        let mut live: Vec<_> = (0..self.scope.len())
            .filter(|&n| self.scope[n].dies >= self.clock && wanted(self.scope[n].ty))
            .collect();
        if live.iter().any(|&n| !self.scope[n].used) && self.percent(70) {
            live.retain(|&n| !self.scope[n].used);
        }
        let index = self.rng.choice(live)?;
        self.scope[index].used = true;
        Some(index)
    }
}

pub(super) fn as_integer(scalar: &str, ty: Type) -> String {
    match ty {
        Type::Float | Type::Double => format!("(i64){scalar}"),
        Type::Pointer => format!("(*{scalar})"),
        _ => scalar.to_owned(),
    }
}
