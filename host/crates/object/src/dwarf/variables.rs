//! Replaces each marker by its variable's location.

use super::lists::{Entry, Lists, NewList};
use super::old_lists::OldList;
use super::tree::{Attribute, DieId};
use super::{Function, Writer, operators};
use crate::Error;
use crate::append::Append;
use crate::encode::{Expression, Location};
use gimli::constants::*;
use mirpipe_plugin_api::facts::Span;
use mirpipe_plugin_api::ir::Var;
use rustc_hash::FxHashMap;

type Markers<'a> = FxHashMap<u64, (&'a Function<'a>, Var)>;

/// What is shared while the variables are written.
struct State<'a> {
    lists: &'a mut Lists,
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
        self.find_marked(&markers, lists)?;
        let mut state = State { lists, list: NewList::default() };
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

    /// A pointer may come before the variable that it points at.
    fn find_marked(&mut self, markers: &Markers, lists: &Lists) -> Result<(), Error> {
        for die in 0..self.tree.read {
            let Some(old) = self.tree.attribute(die, DW_AT_location) else { continue };
            let list = OldList::read(&lists.old, &self.tree, die, old)?;
            self.marked
                .extend(self.marker(die, old, list.as_ref(), lists, markers).map(|it| (it, die)));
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
        let list = OldList::read(&state.lists.old, &self.tree, die, old)?;
        let marker = self.marker(die, old, list.as_ref(), state.lists, markers);
        let new = match (marker.map(|it| markers[&it]), list) {
            (Some((function, var)), _) => match function.encoded.variables.get(&var) {
                Some(location) => self.location(die, location, function, state)?,
                None => None,
            },
            (None, Some(list)) => {
                let offset = state.lists.keep(&list, &self.tree, die)?;
                Some(self.list_attribute(name, offset, state.lists))
            }
            (None, None) => return Ok(()),
        };
        self.tree.edit(die, &[name], new);
        Ok(())
    }

    fn marker(
        &self,
        die: DieId,
        attribute: &Attribute,
        list: Option<&OldList>,
        lists: &Lists,
        markers: &Markers,
    ) -> Option<u64> {
        if !matches!(self.tree.dies[die].tag, DW_TAG_variable | DW_TAG_formal_parameter) {
            return None;
        }
        let encoding = self.tree.unit(die).encoding;
        let search =
            |bytes| operators::constants(bytes, encoding).find(|it| markers.contains_key(it));
        match (list, attribute.expression()) {
            (Some(list), _) => {
                list.expressions.iter().find_map(|at| search(&lists.old.bytes[at.clone()]))
            }
            (None, Some(range)) => search(&self.tree.data.bytes[range]),
            (None, None) => Some(attribute.number).filter(|it| markers.contains_key(it)),
        }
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
                self.expression(die, DW_AT_location, expression, function)
            }
            Location::List(ref entries) => {
                self.resolve(die, entries, function, &mut state.list)?;
                if state.list.entries.is_empty() {
                    return Ok(None);
                }
                let offset = self.add_list(die, &state.list, state.lists)?;
                Some(self.list_attribute(DW_AT_location, offset, state.lists))
            }
        })
    }

    /// Writes `entries` over `list`, with addresses for points. They are cut where the function
    /// goes on in another section, and those that are empty are left out.
    fn resolve(
        &mut self,
        die: DieId,
        entries: &[(Span, Expression)],
        function: &Function,
        list: &mut NewList,
    ) -> Result<(), Error> {
        list.entries.clear();
        list.expressions.clear();
        let mut last = None;
        for (span, expression) in entries {
            if function.parts.last().is_some_and(|part| part.end < span.end) {
                return Err(function.mismatch());
            }
            let parts =
                &function.parts[function.parts.partition_point(|it| it.end <= span.start)..];
            for &part in parts.iter().take_while(|part| part.start < span.end) {
                let [start, end] =
                    function.placement.bounds(*span, part).ok_or_else(|| function.mismatch())?;
                let part = function.start(part);
                let previous = list.entries.last_mut().filter(|it| it.part == part);
                let reached =
                    previous.as_ref().map(|it| it.end).filter(|it| it.offset() >= start.offset());
                let start = reached.unwrap_or(start);
                match previous {
                    _ if start.offset() >= end.offset() || start.offset() < part.offset => {}
                    Some(entry) if reached.is_some() && last == Some(expression) => entry.end = end,
                    _ if self.fill(die, expression, function).is_none() => {}
                    _ => {
                        last = Some(expression);
                        let from = list.expressions.len();
                        let expression = from..list.expressions.append(&self.scratch).len();
                        list.entries.push(Entry { part, start, end, expression });
                    }
                }
            }
        }
        Ok(())
    }
}
