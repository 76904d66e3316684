//! The calls in an executable and the registers that carry their arguments, found without its
//! debug information: from the disassembly, the IR's signatures and the calling convention.

use std::collections::HashMap;
use std::path::Path;

use crate::{Result, Target, run, tool};

pub(super) struct Function {
    pub(super) name: String,
    pub(super) entry: u64,
    pub(super) calls: Vec<Call>,
}

pub(super) struct Call {
    pub(super) callee: String,
    pub(super) pc: u64,
    pub(super) return_pc: u64,
    pub(super) is_tail: bool,
    pub(super) arguments: Vec<Argument>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Argument {
    /// DWARF's number.
    pub(super) register: u16,
    /// How many of the register's bits the callee may rely on.
    pub(super) bits: u32,
}

/// The functions that `ir` defines, with their direct calls.
pub(super) fn find(target: Target, executable: &Path, ir: &str) -> Result<Vec<Function>> {
    let signatures: HashMap<_, _> = ir.lines().filter_map(|line| signature(target, line)).collect();
    let listing = run(tool("llvm-objdump-22").arg("-d").arg(executable))?;
    let mut functions: Vec<Function> = Vec::new();
    for line in listing.lines() {
        if let Some((address, name)) =
            line.strip_suffix(">:").and_then(|line| line.split_once(" <"))
        {
            functions.push(Function {
                name: name.into(),
                entry: u64::from_str_radix(address, 16)?,
                calls: Vec::new(),
            });
        } else if let (Some(function), Some(mut call)) = (functions.last_mut(), call(line))
            && let Some(signature) = signatures.get(&*call.callee)
            && call.callee != function.name
        {
            call.arguments.clone_from(&signature.arguments);
            function.calls.push(call);
        }
    }
    functions.retain(|function| {
        signatures.get(&*function.name).is_some_and(|signature| signature.is_defined)
    });
    Ok(functions)
}

/// Reads `  201234: e8 07 00 00 00 <tab>callq<tab>0x201240 <f3>`.
fn call(line: &str) -> Option<Call> {
    let (address, rest) = line.split_once(':')?;
    let mut columns = rest.split('\t');
    let size = columns.next()?.bytes().filter(u8::is_ascii_hexdigit).count() as u64 / 2;
    let is_tail =
        match columns.find(|column| !column.trim().is_empty() && column.trim() != "addr32")?.trim()
        {
            "callq" | "bl" => false,
            "jmp" | "b" => true,
            _ => return None,
        };
    let callee = columns.next()?.split_once('<')?.1.strip_suffix('>')?.into();
    let pc = u64::from_str_radix(address.trim(), 16).ok()?;
    Some(Call { callee, pc, return_pc: pc + size, is_tail, arguments: Vec::new() })
}

struct Signature {
    is_defined: bool,
    arguments: Vec<Argument>,
}

/// Reads a `define` or `declare` line, where clang has already split structs as the ABI wants.
fn signature(target: Target, line: &str) -> Option<(&str, Signature)> {
    let is_defined = line.starts_with("define ");
    if !is_defined && !line.starts_with("declare ") {
        return None;
    }
    let (name, list) = line.split_once('@')?.1.split_once('(')?;
    let (mut integers, mut vectors): (Vec<u16>, Vec<u16>) = match target {
        Target::X86_64 => (vec![5, 4, 1, 2, 8, 9], (17..25).collect()),
        Target::Aarch64 => ((0..8).collect(), (64..72).collect()),
    };
    let mut arguments = Vec::new();
    for parameter in parameters(list) {
        if parameter.contains("byval(")
            || (target == Target::Aarch64 && parameter.contains("sret("))
        {
            continue;
        }
        let Some((count, is_vector, bits)) = shape(parameter) else { break };
        let free = if is_vector { &mut vectors } else { &mut integers };
        if count > free.len() {
            free.clear();
        } else {
            arguments.extend(free.drain(..count).map(|register| Argument { register, bits }));
        }
    }
    Some((name, Signature { is_defined, arguments }))
}

/// Splits at the commas outside attributes' parentheses, up to the list's end.
fn parameters(list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut start, mut found) = (0, 0, Vec::new());
    for (index, character) in list.char_indices() {
        match character {
            ',' | ')' if depth == 0 => {
                found.push(list[start..index].trim());
                start = index + 1;
                if character == ')' {
                    break;
                }
            }
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
    }
    found.into_iter()
}

/// How many registers a parameter takes, whether they are vector registers, and their width.
fn shape(parameter: &str) -> Option<(usize, bool, u32)> {
    if parameter.starts_with("<2 x float>") {
        return Some((1, true, 64));
    }
    let (count, element) = match parameter.strip_prefix('[') {
        Some(array) => array
            .split_once(" x ")
            .and_then(|(count, element)| Some((count.parse().ok()?, element)))?,
        None => (1, parameter),
    };
    match element.split([' ', ']']).next()? {
        "ptr" => Some((count, false, 64)),
        "float" => Some((count, true, 32)),
        "double" => Some((count, true, 64)),
        integer => Some((
            count,
            false,
            integer.strip_prefix('i')?.parse().ok().filter(|&bits| bits <= 64)?,
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_take_registers_in_order() {
        let line = "define i64 @f(i8 range(i8 0, 2) %0, ptr byval(%s) %1, [2 x float] %2, [2 x i64] %3) #0 {";
        let found = signature(Target::Aarch64, line).unwrap().1.arguments;
        let found: Vec<_> =
            found.iter().map(|argument| (argument.register, argument.bits)).collect();
        assert_eq!(found, [(0, 8), (64, 32), (65, 32), (1, 64), (2, 64)]);
    }
}
