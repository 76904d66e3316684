//! Finds where a debugger would stop for a line or an address.

use super::{Program, Row};
use crate::{Error, Result};
use mirpipe_report::{FunctionReport, Stop, names};
use std::collections::{BTreeSet, HashSet};
use std::path::{Component, Path};
use std::str::FromStr;

/// A place in a program.
#[derive(Clone)]
pub enum At {
    Address(u64),
    Line(String, u32),
}

impl FromStr for At {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let address = || u64::from_str_radix(text.strip_prefix("0x")?, 16).ok().map(Self::Address);
        let line = || {
            let (file, line) = text.rsplit_once(':').filter(|(file, _)| !file.is_empty())?;
            Some(Self::Line(file.into(), line.parse().ok().filter(|&line| line > 0)?))
        };
        address().or_else(line).ok_or("expected FILE:LINE or 0xADDRESS")
    }
}

impl Program {
    /// The stops for `at` in `functions`, which are the program's own. A line has one in each
    /// function and inlined call with code for it, and without any it stands for the next line.
    pub fn stops(&self, functions: &[FunctionReport], at: &At) -> Result<Vec<Stop<'_>>> {
        match at {
            At::Address(address) => self.stops_at_address(functions, *address),
            At::Line(file, line) => self.stops_at_line(functions, file, *line),
        }
    }

    fn stops_at_address(&self, functions: &[FunctionReport], given: u64) -> Result<Vec<Stop<'_>>> {
        // Each section of an object starts at 0.
        let addresses: Vec<_> = (self.sections.iter())
            .filter_map(|(extent, own)| {
                extent.start.checked_add(given.checked_sub(*own)?).filter(|&it| extent.contains(it))
            })
            .collect();
        let mut stops = Vec::new();
        for (index, function) in functions.iter().enumerate() {
            for &address in addresses.iter().filter(|&&it| self.code[index].offset(it).is_some()) {
                let rows = self.rows(index, function).filter(|row| row.address <= address);
                let nearest = rows.max_by_key(|row| row.address);
                let (file, line) = nearest.map_or((0, 0), |row| (row.file, row.line));
                stops.extend(self.stop(index, function, address, file, line));
            }
        }
        if stops.is_empty() {
            return Err(Error::new(format!("no function with debug info is at {given:#x}"))
                .help("for a running program, subtract the address at which it was loaded"));
        }
        Ok(stops)
    }

    fn stops_at_line(
        &self,
        functions: &[FunctionReport],
        file: &str,
        line: u32,
    ) -> Result<Vec<Stop<'_>>> {
        let (wanted, real) = (parts(file), Path::new(file).canonicalize().ok());
        let is_wanted = |path: &String| {
            parts(path).ends_with(&wanted)
                || (real.is_some() && Path::new(path).canonicalize().ok() == real)
        };
        let all: BTreeSet<_> = self.units.iter().flat_map(|unit| &unit.files).collect();
        let matching: HashSet<_> = all.iter().copied().filter(|path| is_wanted(path)).collect();
        if matching.is_empty() {
            let known = self.units.iter().filter_map(|unit| unit.source.file_name()?.to_str());
            return Err(Error::unknown_of_many("source file", file, known));
        }
        let mut found = Vec::new();
        for (index, function) in functions.iter().enumerate() {
            let files = &self.units[function.compilation_unit].files;
            let fits = |row: &&Row| {
                row.is_statement
                    && row.line >= line
                    && files.get(row.file).is_some_and(|it| matching.contains(it))
            };
            found.extend(self.rows(index, function).filter(fits).map(|row| (index, row)));
        }
        let nearest = found.iter().map(|(_, row)| row.line).min();
        let nearest = nearest
            .ok_or_else(|| Error::new(format!("{file} has no code at or after line {line}")))?;
        let mut seen = HashSet::new();
        let stop = |(index, row): (usize, &Row)| {
            let (function, code) = (&functions[index], &self.code[index]);
            let offset = code.offset(row.address)?;
            let call =
                code.inlined.iter().rposition(|it| it.code.iter().any(|it| it.contains(offset)));
            seen.insert((index, call)).then_some(())?;
            // A debugger runs past the prologue.
            let body =
                self.rows(index, function).find(|row| row.ends_prologue).filter(|_| offset == 0);
            self.stop(index, function, body.unwrap_or(row).address, row.file, row.line)
        };
        Ok(found.into_iter().filter(|(_, row)| row.line == nearest).filter_map(stop).collect())
    }

    fn stop(
        &self,
        index: usize,
        function: &FunctionReport,
        address: u64,
        file: usize,
        line: u32,
    ) -> Option<Stop<'_>> {
        let (section, own) = self.sections.iter().find(|section| section.0.contains(address))?;
        Some(Stop {
            address: (address - section.start).wrapping_add(*own),
            offset: self.code[index].offset(address)?,
            file: self.units[function.compilation_unit].files.get(file).map_or("", String::as_str),
            line,
            function: index,
        })
    }

    fn rows(&self, index: usize, function: &FunctionReport) -> impl Iterator<Item = &Row> {
        let rows = &self.units[function.compilation_unit].rows;
        self.code[index].parts.iter().flat_map(|part| {
            let first = rows.partition_point(|row| row.address < part.start);
            rows[first..].iter().take_while(|row| row.address < part.end)
        })
    }

    /// The symbols of the inlined calls around `stop`.
    pub fn inlined_at(&self, stop: Stop<'_>) -> impl Iterator<Item = &str> {
        let calls = self.code[stop.function].inlined.iter();
        calls
            .filter(move |it| it.code.iter().any(|it| it.contains(stop.offset)))
            .map(|it| &*it.symbol)
    }

    /// What two compiles of a function share if they made the same code from the same source: its
    /// size, and the offset of each line. The bytes themselves change in a link.
    pub fn outline(&self, index: usize, function: &FunctionReport) -> impl PartialEq + use<> {
        let files = &self.units[function.compilation_unit].files;
        let row = |row: &Row| {
            let file = files.get(row.file).map(|file| names::file_name(file).to_owned());
            (self.code[index].offset(row.address), file, row.line)
        };
        let mut rows: Vec<_> = self.rows(index, function).map(row).collect();
        rows.dedup_by(|a, b| (&a.1, a.2) == (&b.1, b.2));
        (function.size, rows)
    }
}

/// The parts of `path`, with `.` and `..` resolved.
fn parts(path: &str) -> Vec<Component<'_>> {
    let mut parts = Vec::new();
    for part in Path::new(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts
}
