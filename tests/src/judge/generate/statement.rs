//! Statements: declarations, assignments, control flow, calls and stops.

use super::expression::as_integer;
use super::types::Type;
use super::{Generator, STOPS_PER_CALL, Variable};

const MAX_DEPTH: usize = 2;

impl Generator {
    pub(super) fn statement(&mut self, depth: usize) {
        self.clock += 1;
        match self.rng.u32(..100) {
            0..30 => self.declaration(),
            30..48 => self.assignment(),
            48..62 => self.stop(),
            62..74 => self.call_statement(),
            74..83 if depth < MAX_DEPTH => self.branch(depth),
            83..89 if depth < MAX_DEPTH => self.counted_loop(depth),
            89..91 if depth < MAX_DEPTH => self.switch(depth),
            91..93 => self.escape(),
            93..96 => {
                let (index, value) = (self.operand(), self.operand());
                self.line(&format!("table[{index} & 15] = {value};"));
            }
            _ => {
                let value = self.operand();
                self.line(&format!("output = {value};"));
            }
        }
    }

    /// Declares more long-lived values than there are preserved registers.
    pub(super) fn pressure(&mut self) {
        for _ in 0..self.rng.usize(6..14) {
            self.declaration();
            if let Some(variable) = self.scope.last_mut() {
                variable.dies += 12;
            }
        }
    }

    fn declaration(&mut self) {
        let ty = self.any_type();
        let value = self.value(ty);
        self.declare(ty, &value);
    }

    fn declare(&mut self, ty: Type, value: &str) {
        let variable = self.variable("v", ty);
        self.line(&format!("{} {} = {value};", ty.name(), variable.name));
        self.scope.push(variable);
    }

    fn assignable(&mut self) -> Option<Variable> {
        let live: Vec<_> =
            self.scope.iter().filter(|v| v.assignable && v.dies > self.clock).collect();
        self.rng.choice(live).cloned()
    }

    fn assignment(&mut self) {
        let Some(variable) = self.assignable() else { return self.declaration() };
        let (name, ty) = if self.percent(25) {
            (variable.name, variable.ty)
        } else {
            self.pick(&variable.ty.scalars(&variable.name))
        };
        let value = self.value(ty);
        if matches!(ty, Type::Integer { .. }) && self.percent(40) {
            self.line(&format!("{name} += (u64){value};"));
        } else {
            self.line(&format!("{name} = {value};"));
        }
    }

    /// Lets another unit change a variable, which puts it in memory.
    fn escape(&mut self) {
        match self.assignable() {
            Some(Variable { name, ty: Type::Integer { .. }, .. }) => {
                self.line(&format!("change(&{name});"))
            }
            _ => self.declaration(),
        }
    }

    fn facts(&mut self, callee: &str) {
        let scalars = self.scope.iter().flat_map(|variable| variable.ty.scalars(&variable.name));
        let list: String = scalars
            .map(|(name, ty)| match ty {
                Type::Float => format!(" FLOAT({name})"),
                Type::Double => format!(" DOUBLE({name})"),
                Type::Pointer => format!(" POINTER({name})"),
                _ => format!(" INTEGER({name})"),
            })
            .collect();
        self.line(&format!("FACTS({}, {callee},{list})", self.current));
    }

    pub(super) fn stop(&mut self) {
        if self.stops + self.repeats <= STOPS_PER_CALL {
            self.stops += self.repeats;
            self.facts("stop");
            self.line("stop();");
        }
    }

    /// A function that fits in what remains of the budget of stops.
    fn callee(&mut self, wanted: impl Fn(Type) -> bool) -> Option<usize> {
        let fits = |&n: &usize| {
            wanted(self.functions[n].result)
                && self.stops + self.repeats * self.functions[n].stops <= STOPS_PER_CALL
        };
        let candidates: Vec<_> = (0..self.functions.len()).filter(fits).collect();
        self.rng.choice(candidates)
    }

    /// Writes the facts for a call, and returns the call.
    pub(super) fn call(&mut self, callee: usize) -> String {
        self.functions[callee].called = true;
        let signature = self.functions[callee].clone();
        self.stops += self.repeats * signature.stops;
        let arguments: Vec<_> = signature.parameters.iter().map(|&ty| self.argument(ty)).collect();
        self.facts(&signature.name);
        format!("{}({})", signature.name, arguments.join(", "))
    }

    fn call_statement(&mut self) {
        let Some(callee) = self.callee(|_| true) else { return self.stop() };
        let call = self.call(callee);
        self.declare(self.functions[callee].result, &call);
    }

    fn block(&mut self, head: &str, depth: usize, last: Option<&str>) {
        self.line(&format!("{head} {{"));
        self.indent += 1;
        let outer = self.scope.len();
        for _ in 0..self.rng.usize(2..6) {
            self.statement(depth + 1);
        }
        if let Some(sum) = self.sum(outer, |variable| !variable.used) {
            self.line(&format!("output = {sum};"));
        }
        if let Some(last) = last {
            self.line(last);
        }
        self.scope.truncate(outer);
        self.indent -= 1;
        self.line("}");
    }

    fn branch(&mut self, depth: usize) {
        let condition = self.condition();
        self.block(&format!("if ({condition})"), depth, None);
        if self.rng.bool() {
            self.block("else", depth, None);
        }
    }

    fn switch(&mut self, depth: usize) {
        let selector = self.operand();
        self.line(&format!("switch ({selector} & 3) {{"));
        for label in ["case 0:", "case 1:", "default:"] {
            let last = self.percent(75).then_some("break;");
            self.block(label, depth, last);
        }
        self.line("}");
    }

    fn counted_loop(&mut self, depth: usize) {
        let ty =
            self.pick(&[Type::INT, Type::INT, Type::LONG, Type::unsigned(32), Type::unsigned(8)]);
        let (trips, bound) = if self.rng.bool() {
            (2, "2".into())
        } else {
            (3, format!("2 + ({} & 1)", self.operand()))
        };
        let counter = Variable { assignable: false, dies: usize::MAX, ..self.variable("n", ty) };
        let head = format!(
            "for ({} {name} = 0; {name} < {bound}; {name}++)",
            ty.name(),
            name = counter.name
        );
        let last = self.percent(20).then(|| format!("if ({}) break;", self.condition()));
        self.scope.push(counter);
        self.repeats *= trips;
        self.block(&head, depth, last.as_deref());
        self.repeats /= trips;
        self.scope.pop();
    }

    /// The sum of the chosen variables, from the `first` in scope on.
    fn sum(&self, first: usize, chosen: impl Fn(&Variable) -> bool) -> Option<String> {
        let scalars =
            self.scope[first..].iter().filter(|v| chosen(v)).flat_map(|v| v.ty.scalars(&v.name));
        let terms: Vec<_> =
            scalars.map(|(name, ty)| format!("(u64){}", as_integer(&name, ty))).collect();
        (!terms.is_empty()).then(|| terms.join(" + "))
    }

    /// Uses the variables that still live, and returns, at times by a tail call.
    pub(super) fn finish(&mut self, result: Type) {
        if let Some(sum) = self.sum(0, |variable| variable.dies > self.clock) {
            self.line(&format!("output = {sum};"));
        }
        let callee = if self.percent(45) { self.callee(|ty| ty == result) } else { None };
        let value = match callee {
            Some(callee) => self.call(callee),
            None => self.value(result),
        };
        self.line(&format!("return {value};"));
    }
}
