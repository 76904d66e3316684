//! Seeded C programs that know their own variables' values.
//!
//! A `FACTS` line precedes each call that can reach `stop()`. It lists the variables in scope, and
//! expands to nothing except in the reference build, which prints them (see `runtime/judge.h`).
//! Functions call only earlier ones, so a name identifies a frame. No program has undefined
//! behaviour, and none depends on the target.

mod expression;
mod statement;
mod types;

use fastrand::Rng;
use types::{RECORDS, Type};

const FUNCTIONS: usize = 10;
/// The most stops that one call of a function may make.
const STOPS_PER_CALL: usize = 16;

/// The C source of the program with this seed.
pub fn program(seed: u64) -> String {
    let mut generator = Generator { rng: Rng::with_seed(seed), ..Generator::default() };
    generator.line("#include \"judge.h\"");
    for record in &RECORDS {
        generator.line(&record.definition());
    }
    for index in 0..FUNCTIONS {
        generator.function(index);
    }
    generator.main();
    generator.text
}

#[derive(Clone)]
struct Signature {
    name: String,
    result: Type,
    parameters: Vec<Type>,
    /// An upper bound on the stops of one call.
    stops: usize,
    called: bool,
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: Type,
    /// The last statement that may use it. It stays in scope afterwards, as in real code.
    dies: usize,
    used: bool,
    /// Loop counters are never assigned.
    assignable: bool,
}

#[derive(Default)]
struct Generator {
    rng: Rng,
    text: String,
    indent: usize,
    functions: Vec<Signature>,
    /// The name of the function being written, and the variables now in scope.
    current: String,
    scope: Vec<Variable>,
    names: usize,
    /// Statements written so far: the time in which lifetimes are measured.
    clock: usize,
    /// An upper bound on the function's stops so far.
    stops: usize,
    /// How often the statement being written runs in one call.
    repeats: usize,
}

impl Generator {
    fn line(&mut self, text: &str) {
        self.text.extend(std::iter::repeat_n("  ", self.indent).chain([text, "\n"]));
    }

    fn percent(&mut self, chance: u32) -> bool {
        self.rng.u32(..100) < chance
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// A new variable, not yet in scope. Some die at once, and some last to the function's end.
    fn variable(&mut self, prefix: &str, ty: Type) -> Variable {
        self.names += 1;
        let life = if self.percent(LONG_LIVED_PERCENT) { 1000 } else { self.rng.usize(1..12) };
        Variable {
            name: format!("{prefix}{}", self.names),
            ty,
            dies: self.clock + life,
            used: false,
            assignable: true,
        }
    }

    fn begin(&mut self, name: &str) {
        self.current = name.to_owned();
        self.scope.clear();
        (self.names, self.stops, self.repeats) = (0, 0, 1);
        self.line("");
    }

    fn function(&mut self, index: usize) {
        let name = format!("f{index}");
        self.begin(&name);
        let inlined = index < FUNCTIONS - 2 && self.percent(35);
        let linkage = if inlined {
            "INLINE"
        } else {
            self.pick(&["NOINLINE", "NOINLINE", "static NOINLINE"])
        };
        // Neither target has registers for more than eight integer arguments.
        let count = if self.percent(15) { self.rng.usize(8..14) } else { self.rng.usize(1..5) };
        for _ in 0..count {
            let ty = self.any_type();
            let parameter = self.variable("p", ty);
            self.scope.push(parameter);
        }
        let parameters = self.scope.iter().map(|parameter| parameter.ty).collect();
        let list: Vec<_> =
            self.scope.iter().map(|p| format!("{} {}", p.ty.name(), p.name)).collect();
        let result = if self.percent(60) { Type::LONG } else { self.scalar_type() };
        self.line(&format!("{linkage} {} {name}({}) {{", result.name(), list.join(", ")));
        self.indent += 1;
        let statements = if inlined { self.rng.usize(3..8) } else { self.rng.usize(6..22) };
        if !inlined && self.percent(25) {
            self.pressure();
        }
        for _ in 0..statements {
            self.statement(0);
        }
        if self.stops == 0 {
            self.stop();
        }
        self.finish(result);
        self.indent -= 1;
        self.line("}");
        self.functions.push(Signature {
            name,
            result,
            parameters,
            stops: self.stops,
            called: false,
        });
    }

    /// Calls each function that no other calls.
    fn main(&mut self) {
        self.begin("main");
        self.line("int main(void) {");
        self.indent += 1;
        for callee in (0..FUNCTIONS).rev() {
            if !self.functions[callee].called {
                let call = self.call(callee);
                self.line(&format!("{call};"));
            }
        }
        self.line("return 0;");
        self.indent -= 1;
        self.line("}");
    }
}

/// Set on stock LLVM alone, so that it shows 60 to 75% of the values.
const LONG_LIVED_PERCENT: u32 = 70;
