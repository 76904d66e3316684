//! Reads a recording's tables, checking every id. The body is read as any other.

use super::Reader;
use super::debug::recorded_id;
use crate::error::{Parsed, excerpt, expected, fail};
use crate::recording::{SLOT_KINDS, VERSION};
use crate::text::{self, Cursor};
use crate::yaml::Node;
use mirpipe_plugin_api::Stage;
use mirpipe_plugin_api::ir::{
    CallInfo, Inst, Instruction, LabelInfo, Loc, Location, PoolEntry, RegMask, Scope, ScopeInfo,
    ScopeKind, Slot, StackVariable, Sym, SymbolInfo, Var, Variable,
};

/// The id under `key`, into a table of `length` entries; `u32::MAX` if there is none.
pub fn optional_id(entry: &Node, key: &str, length: usize) -> Parsed<u32> {
    entry.get(key).map_or(Ok(u32::MAX), |id| recorded_id(id.text, length, key))
}

pub fn required_id(entry: &Node, key: &str, length: usize) -> Parsed<u32> {
    recorded_id(entry.require(key)?.text, length, key)
}

pub fn is_set(entry: &Node, key: &str) -> Parsed<bool> {
    Ok(entry.flag(key)? == Some(true))
}

pub fn hex_bytes(digits: &str) -> Parsed<Vec<u8>> {
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    let bytes: Option<_> = (0..digits.len()).step_by(2).map(byte).collect();
    bytes.map_or_else(|| expected("pairs of hexadecimal digits", digits), Ok)
}

impl<'a, 'm> Reader<'a, 'm> {
    pub(super) fn recorded_function(&mut self) -> Parsed<()> {
        let keys = &self.document.keys;
        let version = keys.require("recording")?;
        if !(1..=VERSION).contains(&version.number()?) {
            let message = format!("this mirpipe reads recordings up to version {VERSION}");
            return fail(version.text, message);
        }
        let stage = keys.require("stage")?.scalar();
        let Some(stage) = Stage::ALL.into_iter().find(|known| known.name() == stage) else {
            return expected("a stage", stage);
        };
        self.function.stage = stage;
        self.recorded_scopes()?;
        self.recorded_entities()?;
        self.recorded_frame()?;
        self.recorded_registers()?;
        self.body()?;
        self.recorded_ids()?;
        for entry in keys.list("callSites")? {
            let inst = Inst(required_id(entry, "inst", self.function.instructions.len())?);
            let arguments = self.call_arguments(entry)?;
            self.function.calls.push(CallInfo { inst, arguments });
        }
        self.substitutions()?;
        self.settle_numbers()?;
        self.function.last_number =
            self.function.last_number.max(keys.number_or_zero("lastNumber")?);
        keys.list("facts")?.iter().try_for_each(|fact| self.recorded_fact(fact))
    }

    /// The entries of a table, which must be in the order of their ids.
    fn table(&self, key: &str) -> Parsed<&'m [Node<'a>]> {
        let entries = self.document.keys.list(key)?;
        for (index, entry) in entries.iter().enumerate() {
            if entry.require("id")?.number::<usize>()? != index {
                return expected(&format!("the id {index}"), entry.field("id"));
            }
        }
        Ok(entries)
    }

    pub(super) fn sym(&mut self, entry: &Node<'a>, key: &str) -> Sym {
        entry.get(key).map_or(Sym::NONE, |text| self.tables.intern(text.string()))
    }

    pub(super) fn recorded_location(&self, entry: &Node) -> Parsed<Loc> {
        optional_id(entry, "location", self.tables.metadata.locations.len()).map(Loc)
    }

    pub(super) fn recorded_slot(&self, text: &'a str) -> Parsed<Slot> {
        self.slot(&mut Cursor::new(text))?.map_or_else(|| expected("a stack object", text), Ok)
    }

    fn recorded_scopes(&mut self) -> Parsed<()> {
        let keys = &self.document.keys;
        for (index, string) in keys.list("strings")?.iter().enumerate() {
            if self.tables.intern(string.string()).index() != index {
                return fail(string.text, "this string is listed twice");
            }
        }
        let (scopes, locations) = (self.table("scopes")?, self.table("locations")?);
        for entry in locations {
            let metadata = &mut self.tables.metadata;
            metadata.locations.push(Location {
                scope: Scope(required_id(entry, "scope", scopes.len())?),
                file: Sym(optional_id(entry, "file", metadata.strings.len())?),
                line: entry.number_or_zero("line")?,
                column: entry.number_or_zero("column")?,
            });
        }
        for (index, entry) in scopes.iter().enumerate() {
            let scope = ScopeInfo {
                kind: if entry.field("kind") == "block" {
                    ScopeKind::Block
                } else {
                    ScopeKind::Subprogram
                },
                parent: Scope(optional_id(entry, "parent", scopes.len())?),
                inlined_at: Loc(optional_id(entry, "inlinedAt", locations.len())?),
                name: self.sym(entry, "name"),
                line: entry.number_or_zero("line")?,
                node: entry.number_or_zero("node")?,
            };
            let caller = scope.inlined_at.get().map(|call| self.tables.metadata[call].scope);
            if scope.parent.get().max(caller).is_some_and(|outer| outer.index() >= index) {
                return fail(entry.text, "a scope must come after its parent and its caller");
            }
            self.tables.metadata.scopes.push(scope);
        }
        self.function.scope = Scope(optional_id(keys, "scope", scopes.len())?);
        Ok(())
    }

    fn recorded_entities(&mut self) -> Parsed<()> {
        let scopes = self.tables.metadata.scopes.len();
        for entry in self.table("variables")? {
            let variable = Variable {
                name: self.sym(entry, "name"),
                scope: Scope(required_id(entry, "scope", scopes)?),
                location: Loc(required_id(
                    entry,
                    "location",
                    self.tables.metadata.locations.len(),
                )?),
                line: entry.number_or_zero("line")?,
                argument: entry.number_or_zero("arg")?,
                node: entry.number_or_zero("node")?,
                bits: entry.number_or_zero("bits")?,
                signed: is_set(entry, "signed")?,
            };
            self.tables.metadata.variables.push(variable);
        }
        for entry in self.table("labels")? {
            let (name, scope) =
                (self.sym(entry, "name"), Scope(required_id(entry, "scope", scopes)?));
            let (line, node) = (entry.number_or_zero("line")?, entry.number_or_zero("node")?);
            self.tables.metadata.labels.push(LabelInfo { name, scope, line, node });
        }
        for entry in self.table("symbols")? {
            let name = self.sym(entry, "name");
            let (defined, fixed_address) =
                (is_set(entry, "defined")?, is_set(entry, "fixedAddress")?);
            self.tables.metadata.symbols.push(SymbolInfo { name, defined, fixed_address });
        }
        Ok(())
    }

    fn recorded_frame(&mut self) -> Parsed<()> {
        let keys = &self.document.keys;
        self.function.frame.stack_size = keys.number_or_zero("stackSize")?;
        self.function.frame.no_red_zone = is_set(keys, "noRedZone")?;
        for entry in keys.list("stack")? {
            let Some(kind) = SLOT_KINDS.iter().find(|kind| kind.1 == entry.field("type")) else {
                return expected("a type of stack object", entry.field("type"));
            };
            self.stack_object(entry, kind.0, is_set(entry, "fixed")?)?;
        }
        for entry in keys.list("stackVariables")? {
            let variable = StackVariable {
                var: Var(required_id(entry, "variable", self.tables.metadata.variables.len())?),
                slot: self.recorded_slot(entry.field("slot"))?,
                expression: self.tables.expression(entry.field("expression"))?,
                location: self.recorded_location(entry)?,
            };
            self.function.frame.variables.push(variable);
        }
        for (entry, id) in self.table("constants")?.iter().zip(0..) {
            self.pool.insert(id, id);
            self.function.pool.push(PoolEntry { bytes: hex_bytes(entry.field("bytes"))?.into() });
        }
        Ok(())
    }

    fn recorded_registers(&mut self) -> Parsed<()> {
        for entry in self.table("registers")? {
            let class = self.sym(entry, "class");
            self.function.classes.push(class);
        }
        self.live_ins()?;
        for (entry, index) in self.table("masks")?.iter().zip(0..) {
            let name = entry.require("name")?;
            let known =
                self.names.target.registers().masks.iter().find(|mask| mask.name == name.scalar());
            let mask = match (entry.get("preserved"), known) {
                (Some(listed), _) => RegMask {
                    name: name.string().as_ref().into(),
                    ..self.custom_mask(listed.scalar())?
                },
                (None, Some(known)) => known.clone(),
                _ => {
                    return fail(
                        name.text,
                        format!("the target has no mask {}", excerpt(name.text)),
                    );
                }
            };
            self.masks.entry(name.scalar()).or_insert(index);
            self.function.masks.push(mask);
        }
        Ok(())
    }

    /// Adds the instructions that are in no block, and gives each instruction its id.
    fn recorded_ids(&mut self) -> Parsed<()> {
        let keys = &self.document.keys;
        let removed = keys.field("removed");
        for line in text::lines(removed).filter(|line| !line.trim_ascii().is_empty()) {
            self.instruction(&mut Cursor::new(line), line, 0, false)?;
        }
        let Some(list) = keys.get("ids") else { return Ok(()) };
        let count = self.function.instructions.len();
        let ids =
            list.elements()?.iter().map(|id| recorded_id(id.text, count, "instruction").map(Inst));
        let ids = ids.collect::<Parsed<Vec<_>>>()?;
        let mut by_id: Vec<Option<Instruction>> = vec![None; count];
        for (instruction, id) in self.function.instructions.drain(..).zip(&ids) {
            by_id[id.index()] = Some(instruction);
        }
        let Some(instructions) = by_id.into_iter().collect() else {
            return fail(list.text, "`ids` must name each instruction once");
        };
        self.function.instructions = instructions;
        for inst in self.function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
            *inst = ids[inst.index()];
        }
        Ok(())
    }
}
