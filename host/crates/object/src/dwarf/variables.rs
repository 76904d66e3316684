//! Replaces each marker by its variable's location.

use super::lists::{Bases, Entry, Lists, NewList, OldList};
use super::tree::{Attribute, DieId};
use super::{Function, Writer, operators};
use crate::append::Append;
use crate::data::Target;
use crate::encode::{Expression, Location};
use crate::{Error, Unsupported};
use gimli::constants::*;
use mirpipe_plugin_api::facts::Span;
use mirpipe_plugin_api::ir::Var;
use rustc_hash::FxHashMap;

type Markers<'a> = FxHashMap<u64, (&'a Function<'a>, Var)>;

/// What is shared while the variables are written.
struct State<'a> {
    lists: &'a mut Lists,
    /// [`Lists::symbol`], once a list needs it.
    symbol: Option<u32>,
    list: NewList,
}

impl Writer<'_> {
    pub(super) fn write_variables(
        &mut self,
        functions: &[Function],
        lists: &mut Lists,
    ) -> Result<(), Error> {
        let mut markers = Markers::default();
        for function in functions {
            markers
                .extend(function.placement.markers.iter().map(|&(it, var)| (it, (function, var))));
        }
        let mut state = State { lists, symbol: None, list: NewList::default() };
        for die in 0..self.tree.read {
            for name in [DW_AT_const_value, DW_AT_location, DW_AT_frame_base] {
                self.write_attribute(die, name, &markers, &mut state)?;
            }
        }
        for unit in 0..self.tree.units.len() {
            self.tree.edit(self.tree.units[unit].root, &[DW_AT_loclists_base], []);
        }
        Ok(())
    }

    /// Replaces the attribute `name` if it holds a marker, and moves it if it is another list.
    fn write_attribute(
        &mut self,
        die: DieId,
        name: DwAt,
        markers: &Markers,
        state: &mut State,
    ) -> Result<(), Error> {
        let Some(old) = self.tree.attribute(die, name) else { return Ok(()) };
        if self.tree.is_new(old) {
            return Ok(());
        }
        let list = state.lists.old(&self.tree, die, old)?;
        let new = match (self.marker(die, old, list.as_ref(), state.lists, markers), list) {
            (Some((function, var)), _) => match function.encoded.variables.get(&var) {
                Some(location) => self.location(die, location, function, state)?,
                None => None,
            },
            (None, Some(list)) => {
                let offset = state.lists.keep(&list, self.tree.unit(die))?;
                Some(self.list_attribute(name, offset, state))
            }
            (None, None) => return Ok(()),
        };
        self.tree.edit(die, &[name], new);
        Ok(())
    }

    fn marker<'a>(
        &self,
        die: DieId,
        attribute: &Attribute,
        list: Option<&OldList>,
        lists: &Lists,
        markers: &Markers<'a>,
    ) -> Option<(&'a Function<'a>, Var)> {
        if !matches!(self.tree.dies[die].tag, DW_TAG_variable | DW_TAG_formal_parameter) {
            return None;
        }
        let encoding = self.tree.unit(die).encoding;
        let search = |bytes| operators::constants(bytes, encoding).find_map(|it| markers.get(&it));
        match (list, attribute.expression()) {
            (Some(list), _) => lists.expressions(list).find_map(search),
            (None, Some(range)) => search(&self.tree.data.bytes[range]),
            (None, None) => markers.get(&attribute.number),
        }
        .copied()
    }

    fn location(
        &mut self,
        die: DieId,
        location: &Location,
        function: &Function,
        state: &mut State,
    ) -> Result<Option<Attribute>, Error> {
        Ok(match *location {
            Location::Signed(value) => {
                Some(self.tree.value(DW_AT_const_value, DW_FORM_sdata, |it| it.sleb(value)))
            }
            Location::Unsigned(value) => {
                Some(self.tree.value(DW_AT_const_value, DW_FORM_udata, |it| it.uleb(value)))
            }
            Location::Single(ref expression) => {
                self.expression(DW_AT_location, expression, function)
            }
            Location::List(ref entries) => {
                self.resolve(entries, function, &mut state.list)?;
                if state.list.entries.is_empty() {
                    return Ok(None);
                }
                let bases = self.bases(die, function, &state.list)?;
                let kind = self.elf.kinds.address;
                let offset = state.lists.add(&state.list, bases, &mut self.addresses, kind);
                Some(self.list_attribute(DW_AT_location, offset, state))
            }
        })
    }

    /// Writes `entries` over `list`, with addresses for points, and without those that are empty.
    fn resolve(
        &mut self,
        entries: &[(Span, Expression)],
        function: &Function,
        list: &mut NewList,
    ) -> Result<(), Error> {
        list.entries.clear();
        list.expressions.clear();
        let offset = |point| function.placement.boundary(point).ok_or_else(|| function.mismatch());
        let mut last = None;
        for (span, expression) in entries {
            let reached = list.entries.last().map_or(0, |entry| entry.code.end);
            let code = offset(span.start)?.max(reached)..offset(span.end)?;
            match list.entries.last_mut() {
                _ if code.is_empty() => {}
                Some(entry) if reached == code.start && last == Some(expression) => {
                    entry.code.end = code.end;
                }
                _ => {
                    let (globals, out) = (&function.globals, &mut self.scratch);
                    if let Some(filled) =
                        self.addresses.fill(expression, globals, self.version, out)
                    {
                        last = Some(expression);
                        let start = list.expressions.len();
                        let expression = start..list.expressions.append(filled).len();
                        list.entries.push(Entry { code, expression });
                    }
                }
            }
        }
        Ok(())
    }

    fn bases(&self, die: DieId, function: &Function, list: &NewList) -> Result<Bases, Error> {
        let unplaced = || Unsupported::Construct("a function without DW_AT_low_pc".into());
        let (_, start) = function.die.ok_or_else(unplaced)?;
        let first = list.entries[0].code.start;
        if first < start.addend as u64 {
            return Err(function.mismatch());
        }
        let unit = self.address(self.tree.unit(die).root, DW_AT_low_pc);
        let unit = unit.filter(|it| it.section == function.placement.section && it.offset <= first);
        Ok(Bases { unit, function: start })
    }

    fn list_attribute(&mut self, name: DwAt, offset: usize, state: &mut State) -> Attribute {
        let symbol = *state.symbol.get_or_insert_with(|| state.lists.symbol(&mut self.elf));
        let (kind, target) = (self.elf.kinds.offset, Target { symbol, addend: offset as i64 });
        self.tree.value(name, DW_FORM_sec_offset, |it| it.relocated(4, kind, target))
    }
}
