//! Fills the holes of an expression with what depends on the object.

use super::files::Part;
use super::padding::{self, Content};
use super::tree::{Attribute, DieId};
use super::{Function, Writer, operators};
use crate::Address;
use crate::append::Append;
use crate::data::{Data, Target};
use crate::encode::{Expression, Hole};
use gimli::constants::*;
use mirpipe_plugin_api::ir::{Sym, Var};
use std::ops::Range;

/// A register that no machine has, so that no caller passes anything in it.
const NO_REGISTER: [u8; 3] = [DW_OP_regx.0, 0xff, 0x7f];

/// The largest address that a linker gives for what it has left out.
const TOMBSTONE: Target = Target { symbol: 0, addend: 1 };

impl Writer<'_> {
    /// A new attribute for `die` that holds `expression`, if the object can express it.
    pub(super) fn expression(
        &mut self,
        die: DieId,
        name: DwAt,
        expression: &Expression,
        function: &Function,
    ) -> Option<Attribute> {
        self.fill(die, expression, function)?;
        Some(self.tree.expression(name, &self.scratch))
    }

    /// Writes `expression`, which belongs to `die`, over [`Writer::scratch`]. `None` if the object
    /// cannot express it.
    pub(super) fn fill(
        &mut self,
        die: DieId,
        expression: &Expression,
        function: &Function,
    ) -> Option<()> {
        self.scratch.clear();
        let mut done = 0;
        for &(at, hole) in &expression.holes {
            self.scratch.raw(&expression.bytes[done..at]);
            done = at;
            match hole {
                Hole::Address(symbol) => self.push_address(symbol, function)?,
                Hole::EntryValue => _ = self.entry_value(),
                Hole::Pointer(target, bytes) => _ = self.point_at(target, bytes, function),
                Hole::Require => self.require(),
                // gdb 13 looks a split unit's types up at the offset of its skeleton.
                Hole::Type(_) if self.tree.part == Part::Split => return None,
                Hole::Type(base) => {
                    operators::name_type(&mut self.tree, die, base, &mut self.scratch)
                }
                Hole::Gap { offset, bits } => self.gap(die, offset..offset + bits),
            }
        }
        self.scratch.raw(&expression.bytes[done..]);
        Some(())
    }

    fn gap(&mut self, variable: DieId, bits: Range<u64>) {
        let (mut piece, count) = (Expression::default(), bits.end - bits.start);
        let known = self.gaps.entry((variable, bits.clone()));
        match known.or_insert_with(|| padding::content(&self.tree, variable, bits)) {
            Content::Padding => piece.piece(count),
            // gdb shows nothing of a number if these are missing.
            Content::AfterX87 => piece.op(DW_OP_lit0).op(DW_OP_stack_value).piece(count),
            // lldb fills an empty `DW_OP_piece` with zeros, but shows nothing after this.
            Content::Data => piece.op(DW_OP_bit_piece).uleb(count).uleb(0),
        };
        self.scratch.raw(&piece.bytes);
    }

    fn entry_value(&mut self) -> &mut Data {
        let op = if self.encoding.version >= 5 { DW_OP_entry_value } else { DW_OP_GNU_entry_value };
        self.scratch.raw(&[op.0])
    }

    /// The relocation has the DIE's old offset, and follows it like any other. A split unit has none.
    fn point_at(&mut self, target: Var, bytes: i64, function: &Function) -> Option<()> {
        let &(marker, _) =
            function.placement.markers.get(target.index()).filter(|it| it.1 == target)?;
        let die = *self.marked.get(&marker).filter(|_| self.tree.part == Part::Main)?;
        let object = &mut self.files.object;
        let start = Address { section: object.find(".debug_info")? as u32, offset: 0 };
        let symbol = object.symbols.in_section(start).symbol;
        let is_standard = self.encoding.version >= 5;
        self.scratch.raw(&[if is_standard {
            DW_OP_implicit_pointer
        } else {
            DW_OP_GNU_implicit_pointer
        }
        .0]);
        let target = Target { symbol, addend: self.tree.dies[die].offset as i64 };
        self.addresses.section_offset(target, &mut self.scratch).sleb(bytes);
        Some(())
    }

    /// An entry value that cannot be found is the one failure that gdb shows as "optimized out".
    fn require(&mut self) {
        self.scratch.raw(&[DW_OP_bra.0, 2 + NO_REGISTER.len() as u8, 0]);
        self.entry_value().uleb(NO_REGISTER.len() as u64).raw(&NO_REGISTER);
    }

    fn push_address(&mut self, symbol: Sym, function: &Function) -> Option<()> {
        let global =
            function.globals.get(&symbol).filter(|_| function.encoded.fixed.contains(&symbol))?;
        let symbols = &mut self.files.object.symbols;
        let reference = self.globals.reference(global, function, symbols)?;
        let code = self.addresses.code(symbols, function.start(*function.parts.first()?));
        // lldb computes with addresses as they are in the file. Reading the function's code through
        // such an address fails where the program was loaded elsewhere, and lldb then shows nothing.
        self.scratch.raw(&[DW_OP_lit0.0]);
        self.addresses.push(code, &mut self.scratch);
        self.scratch.raw(&[DW_OP_plus.0, DW_OP_deref_size.0, 1, DW_OP_drop.0]);
        self.addresses.push(reference.target, &mut self.scratch);
        if reference.may_vanish {
            // gdb adds the load address to a tombstone too.
            self.scratch.raw(&[DW_OP_dup.0]);
            self.addresses.push(TOMBSTONE, &mut self.scratch);
            self.scratch.raw(&[DW_OP_gt.0]);
            self.require();
        }
        Some(())
    }
}
