//! Unsimplified terms, with their meaning for the graph and for z3.

use mirpipe_plugin_api::value::BinaryOp::{self, *};
use mirpipe_plugin_api::value::{FloatOp, Format, Graph, Node, Value};
use std::io::Write;
use std::process::{Command, Stdio};

const INPUTS: [(&str, u16); 6] =
    [("a", 64), ("b", 64), ("x", 128), ("y", 128), ("h", 16), ("p", 1)];
const OPERATORS: [BinaryOp; 21] = [
    Add, Sub, Mul, SDiv, URem, And, Or, Xor, Shl, LShr, AShr, Eq, Ne, Slt, Sle, Sgt, Sge, Ult, Ule,
    Ugt, Uge,
];

#[derive(Clone, Debug)]
pub struct Term(String, Vec<Term>);

impl Term {
    pub fn parse(text: &str) -> Self {
        let mut open = vec![Vec::new()];
        for word in text.replace('(', "( ").replace(')', " )").split_whitespace() {
            let term = match word {
                "(" => {
                    open.push(Vec::new());
                    continue;
                }
                ")" => {
                    let mut parts: Vec<Self> = open.pop().unwrap();
                    let mut term = Self(parts.remove(0).0, parts);
                    term.encode_fraction();
                    term
                }
                _ => Self(word.into(), Vec::new()),
            };
            open.last_mut().unwrap().push(term);
        }
        open[0].remove(0)
    }

    /// A term of operators that a solver is quick with.
    pub fn random(random: &mut fastrand::Rng, depth: u32) -> Self {
        let pick = |random: &mut fastrand::Rng, words: &str| {
            random.choice(words.split(' ').collect::<Vec<_>>()).unwrap().to_owned()
        };
        let leaf = |word| Self(word, Vec::new());
        if depth == 0 {
            return leaf(pick(random, "a a b h h p 0 1 -1 255 256 -128 4294967295"));
        }
        let (count, first) =
            (leaf(pick(random, "1 3 8 16 32 63")), Self::random(random, depth - 1));
        match random.u32(..8) {
            0 | 1 => Self(pick(random, "low sext"), vec![count, first]),
            2 => Self(pick(random, "shl lshr ashr mul"), vec![first, count]),
            _ => {
                let second = Self::random(random, random.clone().u32(..depth));
                Self(pick(random, "add add sub and or xor eq slt sge ult ugt"), vec![first, second])
            }
        }
    }

    /// Replaces a last operand that has a decimal point by its bits.
    fn encode_fraction(&mut self) {
        if let [width, _, Self(word, _)] = &mut self.1[..]
            && word.contains('.')
        {
            let number: f64 = word.parse().unwrap();
            let bits =
                if width.0 == "32" { (number as f32).to_bits().into() } else { number.to_bits() };
            *word = (bits as i64).to_string();
        }
    }

    fn count(&self) -> u16 {
        self.1[0].0.parse().unwrap()
    }

    /// It as a vector of 128 bits.
    pub fn smt(&self) -> String {
        let parts: Vec<_> = self.1.iter().map(Self::smt).collect();
        match (self.0.as_str(), &parts[..]) {
            (word, []) => word.parse().map_or(word.into(), |number: i64| constant(number)),
            ("low", [_, a]) => low(a, self.count()),
            ("sext", [_, a]) => sign_extended(a, self.count()),
            ("pair", [a, b]) => pair(a, b),
            ("high", [a]) => high(a),
            ("select", [c, a, b]) => format!("(ite (= {} #b1) {a} {b})", cut(c, 1)),
            (name, [_, a, b]) if name.starts_with("float_") => float(name, self.count(), a, b),
            (name, [_, a, b]) => binary(operator(name), self.count(), a, b),
            (name, [a, b]) => binary(operator(name), 64, a, b),
            _ => panic!("{self:?} is malformed"),
        }
    }
}

fn operator(name: &str) -> BinaryOp {
    let name = name.trim_start_matches("integer_");
    OPERATORS.into_iter().find(|op| format!("{op:?}").eq_ignore_ascii_case(name)).unwrap()
}

fn float(name: &str, bits: u16, a: &str, b: &str) -> String {
    let format = if bits == 32 { "8 24" } else { "11 53" };
    let [a, b] = [a, b].map(|operand| format!("((_ to_fp {format}) {})", cut(operand, bits)));
    let result = format!("({} RNE {a} {b})", name.replace("float_", "fp."));
    let word = format!("((_ zero_extend {}) (fp.to_ieee_bv {result}))", 128 - bits);
    format!("(ite (fp.isNaN {result}) {} {word})", constant(-1))
}

fn constant(number: i64) -> String {
    format!("(_ bv{} 128)", number as u64)
}

fn cut(a: &str, bits: u16) -> String {
    format!("((_ extract {} 0) {a})", bits - 1)
}

fn low(a: &str, bits: u16) -> String {
    if bits == 0 {
        constant(0)
    } else {
        format!("((_ zero_extend {}) {})", 128 - bits, cut(a, bits))
    }
}

fn sign_extended(a: &str, bits: u16) -> String {
    low(&format!("((_ sign_extend {}) {})", 128 - bits, cut(a, bits)), 64)
}

fn pair(a: &str, b: &str) -> String {
    format!("(concat {} {})", cut(b, 64), cut(a, 64))
}

fn high(a: &str) -> String {
    format!("(bvlshr {a} {})", constant(64))
}

fn binary(op: BinaryOp, bits: u16, a: &str, b: &str) -> String {
    let name = match op {
        Eq => "=".into(),
        Ne => "distinct".into(),
        _ => format!("bv{op:?}").to_lowercase(),
    };
    let result = format!("({name} {} {})", cut(a, bits), cut(b, bits));
    match op {
        _ if op.is_comparison() => format!("(ite {result} {} {})", constant(1), constant(0)),
        _ => format!("((_ zero_extend {}) {result})", 128 - bits),
    }
}

/// Collects claims of equality, and has z3 prove them in one run.
pub struct Solver {
    pub graph: Graph,
    inputs: [Value; 6],
    claims: Vec<(String, String)>,
}

impl Default for Solver {
    fn default() -> Self {
        let mut graph = Graph::default();
        Self { inputs: INPUTS.map(|(_, bits)| graph.opaque(bits, None)), graph, claims: Vec::new() }
    }
}

impl Solver {
    pub fn value(&mut self, term: &Term) -> Value {
        let parts: Vec<_> = term.1.iter().map(|part| self.value(part)).collect();
        let graph = &mut self.graph;
        match (term.0.as_str(), &parts[..]) {
            (word, []) => match INPUTS.iter().position(|input| input.0 == word) {
                Some(input) => self.inputs[input],
                None => graph.constant(word.parse().unwrap()),
            },
            ("low", &[_, a]) => graph.low(a, term.count()),
            ("sext", &[_, a]) => graph.sign_extend(a, term.count() as u8),
            ("pair", &[a, b]) => graph.pair(a, b),
            ("high", &[a]) => graph.high(a),
            ("select", &[c, a, b]) => graph.select(c, a, b),
            (name, &[_, a, b]) if let Some(name) = name.strip_prefix("float_") => {
                let all = [FloatOp::Add, FloatOp::Sub, FloatOp::Mul, FloatOp::Div];
                let op = all.into_iter().find(|op| format!("{op:?}").eq_ignore_ascii_case(name));
                graph.float(op.unwrap(), Format::floating(term.count().into()).unwrap(), a, b)
            }
            (name, &[_, a, b]) => graph.integer(operator(name), term.count(), a, b),
            (name, &[a, b]) => graph.binary(operator(name), a, b),
            _ => panic!("{term:?} is malformed"),
        }
    }

    fn smt(&self, value: Value) -> String {
        match self.graph.node(value) {
            Node::Const(number) => constant(number),
            Node::Low(a, bits) => low(&self.smt(a), bits),
            Node::SignExtend(a, bits) => sign_extended(&self.smt(a), bits.into()),
            Node::Binary(op, a, b) => binary(op, 64, &self.smt(a), &self.smt(b)),
            Node::Pair(a, b) => pair(&self.smt(a), &self.smt(b)),
            Node::High(a) => high(&self.smt(a)),
            _ => INPUTS[self.inputs.iter().position(|&it| it == value).unwrap()].0.into(),
        }
    }

    /// Claims that the low `bits` of two vectors are equal.
    pub fn claim(&mut self, name: &str, a: &str, b: &str, bits: u16) {
        self.claims.push((name.into(), format!("(distinct {} {})", cut(a, bits), cut(b, bits))));
    }

    /// Claims all that the graph says about `term`: its normal form, its width and its offsets.
    pub fn claim_normal_form(&mut self, term: &Term) {
        let (value, name) = (self.value(term), format!("{term:?}"));
        let mut said = vec![(low(&self.smt(value), self.graph.width(value)), 128)];
        for bits in [8, 32] {
            let (base, offset) = self.graph.strip(value, bits);
            if base != value {
                said.push((binary(Add, 64, &self.smt(base), &constant(offset)), bits));
            }
        }
        said.iter().for_each(|(form, bits)| self.claim(&name, &term.smt(), form, *bits));
    }

    pub fn prove(self) {
        let declare = |(name, bits): (&str, u16)| {
            let own = format!("(declare-const {name}0 (_ BitVec {bits}))");
            format!(
                "{own} (define-const {name} (_ BitVec 128) ((_ zero_extend {}) {name}0))",
                128 - bits
            )
        };
        let mut script = INPUTS.map(declare).join("\n");
        for (_, denial) in &self.claims {
            let logic = if denial.contains("fp.") { "qffp" } else { "qfbv" };
            script += &format!("\n(push) (assert {denial}) (check-sat-using {logic}) (pop)");
        }
        let mut z3 = Command::new("z3");
        let mut z3 =
            z3.arg("-in").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("z3");
        z3.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
        let answers = String::from_utf8(z3.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(answers.lines().count(), self.claims.len(), "{answers}");
        for (answer, (name, _)) in answers.lines().zip(&self.claims) {
            assert_eq!(answer, "unsat", "{name} is false");
        }
    }
}
