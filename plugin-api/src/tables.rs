//! Reads the tables that `mirpipe target-tables` derives from LLVM.

use crate::ir::{Flags, Reg, RegMask, SubReg};
use crate::{Register, RegisterFile, SubRegIndex};
use std::cmp::Ordering;

const HEADER: &str = "mirpipe-target-tables 1\n";

/// The letters of the opcode properties, in the order of their bits in [`Flags`].
const LETTERS: &[u8] = b"mcrjtblse";

/// A target's generated tables, usually `TargetTables::new(include_str!("tables.txt"))`.
///
/// After a version line, the text has one entry a line. Registers and sub-register indices are
/// referred to by position, from 0.
///
/// ```text
/// index NAME OFFSET BITS
/// register NAME BITS ROOT OFFSET DWARF [INDEX:SUB-REGISTER]...
/// mask NAME [FIRST-LAST]...
/// class NAME BITS
/// opcodes
/// STEM [PROPERTIES:ENDING,ENDING...]...
/// ```
///
/// An opcode's stem ends before its first lower-case letter. The stems are sorted, and are
/// searched in place, so they cost nothing to load.
#[derive(Clone, Copy, Debug)]
pub struct TargetTables {
    registers: &'static str,
    opcodes: &'static str,
}

impl TargetTables {
    /// # Panics
    /// If `text` is not the generator's output, in the version that this crate reads.
    pub fn new(text: &'static str) -> Self {
        let parts = text.strip_prefix(HEADER).and_then(|body| body.split_once("\nopcodes\n"));
        let (registers, opcodes) = parts.expect("the target tables are of an unknown version");
        Self { registers, opcodes }
    }

    /// Builds the register file. The target adds what LLVM's tables do not say: the stack
    /// conventions, and each register's [`WriteKind`](crate::WriteKind).
    ///
    /// # Panics
    /// If a line is not as the generator wrote it.
    pub fn registers(&self) -> RegisterFile {
        let mut file = RegisterFile::default();
        for line in self.registers.lines().filter(|line| !line.starts_with('#')) {
            read_entry(line, &mut file).unwrap_or_else(|| panic!("bad target table entry: {line}"));
        }
        find_aliases(&mut file.registers);
        file
    }

    /// The properties of the opcode called `name`.
    pub fn opcode(&self, name: &str) -> Option<Flags> {
        let length = name.bytes().position(|byte| byte.is_ascii_lowercase());
        let (stem, ending) = name.split_at(length.unwrap_or(name.len()));
        let mut groups = self.groups(stem)?.split(' ').filter_map(|group| group.split_once(':'));
        let (letters, _) = groups.find(|(_, endings)| endings.split(',').any(|e| e == ending))?;
        let bits = letters.bytes().filter_map(|letter| LETTERS.iter().position(|&l| l == letter));
        Some(Flags(bits.map(|bit| 1 << bit).sum()))
    }

    /// The rest of the line that starts with `stem`, by bisecting the text.
    fn groups(&self, stem: &str) -> Option<&'static str> {
        let mut lines = self.opcodes;
        while !lines.is_empty() {
            let start = lines.get(..lines.len() / 2)?.rfind('\n').map_or(0, |end| end + 1);
            let (line, after) = lines[start..].split_once('\n')?;
            let (found, groups) = line.split_once(' ')?;
            lines = match stem.cmp(found) {
                Ordering::Equal => return Some(groups),
                Ordering::Less => &lines[..start],
                Ordering::Greater => after,
            };
        }
        None
    }
}

fn read_entry(line: &str, file: &mut RegisterFile) -> Option<()> {
    let (kind, rest) = line.split_once(' ')?;
    let (name, rest) = rest.split_once(' ').unwrap_or((rest, ""));
    let name = name.into();
    let fields = rest.as_bytes().split(|byte| !byte.is_ascii_digit());
    let mut numbers = fields.filter(|field| !field.is_empty()).map(|digits| {
        digits.iter().fold(0u16, |n, digit| n.wrapping_mul(10).wrapping_add((digit - b'0').into()))
    });
    let mut next = || numbers.next();
    match kind {
        "index" => file.sub_indices.push(SubRegIndex { name, offset: next()?, bits: next()? }),
        "register" => {
            let (bits, root, offset, dwarf) = (next()?, Reg(next()?.into()), next()?, next()?);
            let mut register = Register { name, bits, root, offset, dwarf, ..Register::default() };
            while let Some(index) = next() {
                register.sub_indices.push(SubReg(index.into()));
                register.sub_registers.push(Reg(next()?.into()));
            }
            file.registers.push(register);
        }
        "mask" => {
            let mut preserved = Vec::new();
            while let Some(first) = next() {
                preserved.extend((first..=next()?).map(|reg| Reg(reg.into())));
            }
            file.masks.push(RegMask { name, preserved: preserved.into() });
        }
        "class" => {
            file.class_names.push(name);
            file.class_bits.push(next()?);
        }
        _ => return None,
    }
    Some(())
}

/// Two registers overlap when some register is part of both.
fn find_aliases(registers: &mut [Register]) {
    let parts = |index: usize, register: &Register| {
        std::iter::once(index).chain(register.sub_registers.clone().into_iter().map(Reg::index))
    };
    // One row of bits for each register: those that it is part of.
    let words = registers.len().div_ceil(64);
    let mut containers = vec![0u64; registers.len() * words];
    for (index, register) in registers.iter().enumerate() {
        for part in parts(index, register) {
            containers[part * words + index / 64] |= 1 << (index % 64);
        }
    }
    let mut row = vec![0u64; words];
    for (index, register) in registers.iter_mut().enumerate() {
        for part in parts(index, register) {
            row.iter_mut().zip(&containers[part * words..]).for_each(|(all, more)| *all |= more);
        }
        row[index / 64] &= !(1 << (index % 64));
        let mut aliases = Vec::with_capacity(row.iter().map(|w| w.count_ones() as usize).sum());
        for (position, word) in row.iter_mut().enumerate() {
            while *word != 0 {
                aliases.push(Reg::new(position * 64 + word.trailing_zeros() as usize));
                *word &= *word - 1;
            }
        }
        register.aliases = aliases.into();
    }
}
