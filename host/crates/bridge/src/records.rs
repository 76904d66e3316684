//! The stages before instruction selection: what passes do to a function's debug records, and the
//! facts that they leave for the next such stage. `cpp/records.cpp` applies the edits.

use crate::wire::Writer;
use crate::{Error, Result};
use mirpipe_plugin_api::Fact;
use mirpipe_plugin_api::facts::{
    Helper, Helpers, RecordKind, SUPPLIED, SourceFunction, SourceRecord, SourceValue,
};
use mirpipe_plugin_api::ir::{Expression, Function, dw};

/// What LLVM has of a function, against which edits are checked.
pub struct Received {
    records: usize,
    parameters: usize,
    /// By instruction, whether a record may stand before it, and whether it has a value.
    instructions: Vec<(bool, bool)>,
}

impl Received {
    pub fn of(source: &SourceFunction, function: &Function) -> Self {
        let all = || source.blocks.iter().flat_map(|block| &block.instructions);
        let kinds = all().map(|instruction| {
            let opcode = &function.metadata[instruction.opcode];
            (
                !matches!(opcode, "phi" | "landingpad"),
                !matches!(opcode, "store" | "br" | "ret" | "switch"),
            )
        });
        let records = all().map(|instruction| instruction.records.len()).sum();
        Self { records, parameters: source.parameters.len(), instructions: kinds.collect() }
    }

    /// The answer for a function that has been through its passes: the edits, and then its facts.
    pub fn answer(&self, function: &Function) -> Result<Writer> {
        let refuse = |what| Error::Edit { function: function.name.to_string(), what };
        let source = function.facts.decode::<SourceFunction>().ok().flatten();
        let source = source.ok_or_else(|| refuse("IR that cannot be read"))?;
        let instructions = source.blocks.iter().flat_map(|block| &block.instructions);
        let (mut removed, mut new) = (vec![true; self.records], Vec::new());
        for (instruction, index) in instructions.zip(0..) {
            // A new record goes before the next one that is kept, or else last.
            let is_kept =
                |it: &SourceRecord| it.origin.is_some_and(|at| (at as usize) < self.records);
            for run in instruction.records.split_inclusive(is_kept) {
                let kept = run.last().filter(|it| is_kept(it)).and_then(|it| it.origin);
                kept.inspect(|&origin| removed[origin as usize] = false);
                new.extend(run.iter().filter(|it| !is_kept(it)).map(|it| (index, kept, it)));
            }
        }
        let mut out = Writer::new();
        let removed = (0..).zip(&removed).filter(|(_, removed)| **removed);
        out.count(removed.clone().count());
        removed.for_each(|(index, _)| out.id(index));
        out.count(new.len());
        for (before, kept, record) in new {
            out.number(kept.map_or(0, |origin| origin + 1));
            self.record(&mut out, function, before, record).map_err(refuse)?;
        }
        let helpers = function.facts.decode().map_err(|_| refuse("helpers that cannot be read"))?;
        let Helpers(helpers) = helpers.unwrap_or_default();
        out.count(helpers.len());
        helpers.iter().try_for_each(|it| self.helper(&mut out, function, it)).map_err(refuse)?;
        let is_used_up = |name| name == Helpers::NAME || SUPPLIED.iter().any(|it| it.0 == name);
        let own: Vec<_> = function.facts.encoded().filter(|fact| !is_used_up(fact.0)).collect();
        out.count(own.len());
        for (name, bytes) in own {
            out.bytes(name.as_bytes());
            out.bytes(bytes);
        }
        Ok(out)
    }

    fn record(
        &self,
        out: &mut Writer,
        function: &Function,
        before: u32,
        record: &SourceRecord,
    ) -> Result<(), &'static str> {
        match record.kind {
            RecordKind::Value(var) if var.index() < function.metadata.variables.len() => {
                out.number(0u8);
                out.id(var.0);
            }
            RecordKind::Shadow(number) => {
                out.number(4u8);
                out.id(number);
            }
            _ => return Err("a new record that is neither a known variable's value nor a shadow"),
        }
        self.value(out, function, (before, &record.operands, &record.expression))
    }

    fn helper(
        &self,
        out: &mut Writer,
        function: &Function,
        helper: &Helper,
    ) -> Result<(), &'static str> {
        let is_known =
            helper.beside.get().is_none_or(|it| it.index() < function.metadata.variables.len());
        is_known.then_some(()).ok_or("a helper beside an unknown variable")?;
        out.bytes([Helper::PREFIX, &helper.purpose].concat().as_bytes());
        out.number(helper.beside.get().map_or(0, |var| var.0 + 1));
        out.count(helper.records.len());
        helper.records.iter().try_for_each(|it| self.value(out, function, (it.0, &it.1, &it.2)))
    }

    fn value(
        &self,
        out: &mut Writer,
        function: &Function,
        (before, operands, expression): (u32, &[SourceValue], &Expression),
    ) -> Result<(), &'static str> {
        let may_stand = self.instructions.get(before as usize).is_some_and(|it| it.0);
        may_stand.then_some(()).ok_or("a record where none may stand")?;
        let is_list = expression.has(dw::LLVM_ARG);
        (is_list || operands.len() == 1).then_some(()).ok_or("the wrong number of operands")?;
        out.id(before);
        out.count(operands.len());
        operands.iter().try_for_each(|&operand| self.operand(out, function, operand))?;
        out.count(expression.0.len());
        expression.0.iter().for_each(|&element| out.number(element));
        out.number(is_list);
        Ok(())
    }

    fn operand(
        &self,
        out: &mut Writer,
        function: &Function,
        operand: SourceValue,
    ) -> Result<(), &'static str> {
        let (tag, id) = match operand {
            SourceValue::Instruction(at)
                if self.instructions.get(at as usize).is_some_and(|it| it.1) =>
            {
                (0u8, at)
            }
            SourceValue::Parameter(at) if (at as usize) < self.parameters => (1, at),
            // A constant with an offset would be a new user of the global, which code can depend on.
            SourceValue::Global(name, 0)
                if function.metadata.symbols.iter().any(|it| it.name == name) =>
            {
                (3, name.0)
            }
            SourceValue::Constant(constant) if (1..=128).contains(&constant.bits) => {
                [2, constant.bits.into(), constant.words[0], constant.words[1]]
                    .into_iter()
                    .for_each(|it| out.number(it));
                return Ok(());
            }
            SourceValue::Undef => {
                out.number(4u8);
                return Ok(());
            }
            _ => return Err("an operand that a new record cannot have"),
        };
        out.number(tag);
        out.id(id);
        Ok(())
    }
}
