//! The blocks of a function's body.

use super::{HIDDEN, LAYOUT_ORDER, Reader};
use crate::error::{Parsed, expected, fail};
use crate::text::{self, Cursor};
use mirpipe_plugin_api::facts::LayoutOrder;
use mirpipe_plugin_api::ir::{BasicBlock, Block, Flags, Inst, Operand, Sym};
use rustc_hash::FxHashSet;

/// A line that is neither empty nor a comment.
#[derive(Clone, Copy)]
struct Line<'a> {
    whole: &'a str,
    content: &'a str,
    number: u32,
}

impl Line<'_> {
    fn starts_block(&self) -> bool {
        self.content.starts_with("bb.")
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn body(&mut self) -> Parsed<()> {
        let lines = self.lines();
        match lines.first() {
            None if self.function.stage.is_ir() => return Ok(()),
            None => return fail(self.document.keys.field("name"), "this function has no block"),
            Some(first) if !first.starts_block() => {
                return expected("a block such as `bb.0:`", first.content);
            }
            _ => {}
        }
        // Instructions name blocks that come later.
        for header in lines.iter().filter(|line| line.starts_block()) {
            self.block_header(header.content)?;
        }
        self.function.instructions.reserve(lines.len());
        self.places.instructions.reserve(lines.len());
        for (index, lines) in lines.chunk_by(|_, next| !next.starts_block()).enumerate() {
            self.block_contents(Block::new(index), lines)?;
        }
        Ok(())
    }

    fn lines(&mut self) -> Vec<Line<'a>> {
        let body = self.document.body;
        let mut lines = Vec::new();
        for (whole, number) in text::lines(body).zip(self.document.section.line_of(body)..) {
            let content = whole.trim_ascii();
            match content.strip_prefix(HIDDEN).unwrap_or(content) {
                LAYOUT_ORDER => self.function.facts.set(&LayoutOrder),
                content if content.is_empty() || content.starts_with([';', '#']) => {}
                content => lines.push(Line { whole, content, number }),
            }
        }
        lines
    }

    /// Reads `bb.N.name (attributes):`. LLVM prints the name unquoted, whatever it holds.
    fn block_header(&mut self, line: &'a str) -> Parsed<()> {
        let is_end = |&colon: &usize| matches!(Cursor::new(&line[colon + 1..]).peek(), 0 | b';');
        // A quoted name may hold a colon. The comment that may follow rarely holds a quote.
        let quoted = line.ends_with(':').then(|| line.rfind('"')).flatten().unwrap_or(0);
        let colons = line.match_indices(':').map(|found| found.0);
        let Some(colon) = colons.filter(|&colon| colon > quoted).find(is_end) else {
            return expected("`:` after the block's name", &line[line.len()..]);
        };
        let mut cursor = Cursor::new(&line["bb.".len()..colon]);
        let mut block = BasicBlock { number: cursor.number()?, ..BasicBlock::default() };
        if cursor.eat(".") {
            let name = if cursor.peek() == b'"' {
                cursor.name()?
            } else {
                let attributes = cursor.rest.rfind(" (").filter(|_| cursor.rest.ends_with(')'));
                cursor.take(attributes.unwrap_or(cursor.rest.len())).trim_ascii_end().into()
            };
            block.name = self.tables.intern(name);
        }
        let mut attributes = Cursor::new(if cursor.peek() == b'(' { cursor.group()? } else { "" });
        cursor.finish()?;
        while let Some(attribute) = attributes.element()? {
            match attribute.strip_prefix("%ir-block.") {
                Some(name) if block.name == Sym::NONE => {
                    block.name = self.tables.intern(Cursor::new(name).name()?);
                }
                _ => {
                    let abnormal =
                        ["landing-pad", "ehfunclet-entry", "inlineasm-br-indirect-target"];
                    block.abnormal_entry |= abnormal.contains(&attribute);
                }
            }
        }
        if self.blocks.insert(block.number, Block::new(self.function.blocks.len())).is_some() {
            return fail(line, format!("`bb.{}` is defined twice", block.number));
        }
        self.function.blocks.push(block);
        Ok(())
    }

    fn block_contents(&mut self, block: Block, lines: &[Line<'a>]) -> Parsed<()> {
        let first = self.function.instructions.len();
        let (mut successors, mut live_ins) = (None, Vec::new());
        let mut bundle = None;
        for line in &lines[1..] {
            let mut cursor = Cursor::new(line.content);
            if cursor.eat("successors:") {
                self.successors(&mut cursor, successors.get_or_insert_default())?;
            } else if cursor.eat("liveins:") {
                while cursor.peek() == b'$' {
                    live_ins.push(self.physical_register(&mut cursor)?);
                    if cursor.eat(":") {
                        cursor.word();
                    }
                    cursor.eat(",");
                }
            } else if !matches!(cursor.peek(), 0 | b'}') {
                self.instruction(&mut cursor, line.whole, line.number, bundle.is_some())?;
            }
            match (cursor.peek(), bundle) {
                (b'{', None) => bundle = Some(cursor.take(1)),
                (b'}', Some(_)) => (bundle, _) = (None, cursor.take(1)),
                _ => {}
            }
            if !cursor.rest.is_empty() && cursor.peek() != b';' {
                return expected("`,` or the end of the line", cursor.rest);
            }
        }
        if let Some(brace) = bundle {
            return fail(brace, "this bundle is never closed");
        }
        let entry = &mut self.function.blocks.as_mut_slice()[block.index()];
        entry.insts = (first..self.function.instructions.len()).map(Inst::new).collect();
        entry.live_ins = live_ins.into();
        let successors = successors.unwrap_or_else(|| self.infer_successors(block));
        self.function.blocks.as_mut_slice()[block.index()].successors = successors.into();
        self.places.block_ends.extend(lines.last().map(|line| line.whole));
        Ok(())
    }

    fn successors(&self, cursor: &mut Cursor<'a>, successors: &mut Vec<Block>) -> Parsed<()> {
        while cursor.eat("%bb.") {
            successors.push(self.block(cursor)?);
            if cursor.peek() == b'(' {
                cursor.group()?;
            }
            cursor.eat(",");
        }
        Ok(())
    }

    /// The blocks that its instructions name, and the next one unless it ends in a barrier.
    fn infer_successors(&self, block: Block) -> Vec<Block> {
        let function = &self.function;
        let code = || function.block_insts(block).map(|(_, inst)| inst).filter(|i| !i.is_debug());
        let is_phi = |opcode| matches!(&self.tables.metadata[opcode], "PHI" | "G_PHI");
        let operands = code().filter(|inst| !is_phi(inst.opcode)).flat_map(|inst| &inst.operands);
        let named = operands.filter_map(|operand| match operand {
            Operand::Block(target) => Some(*target),
            _ => None,
        });
        let falls = !code().next_back().is_some_and(|last| last.is(Flags::BARRIER));
        let next = (falls && block.index() + 1 < function.blocks.len()).then(|| Block(block.0 + 1));
        let mut seen = FxHashSet::default();
        named.chain(next).filter(|&successor| seen.insert(successor)).collect()
    }

    /// Reads the `N` or `N.name` of a block.
    pub(super) fn block(&self, cursor: &mut Cursor<'a>) -> Parsed<Block> {
        let start = *cursor;
        let number = cursor.number()?;
        if cursor.eat(".") {
            cursor.name()?;
        }
        match self.blocks.get(&number) {
            Some(&block) => Ok(block),
            None => fail(cursor.since(start), format!("there is no block `bb.{number}`")),
        }
    }
}
