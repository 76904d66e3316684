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
        // A pointer may come before the variable that it points at, so all are found first.
        let mut marked = Vec::new();
        for die in 0..self.tree.read {
            for name in [DW_AT_const_value, DW_AT_location, DW_AT_frame_base] {
                let marker = self.find_marker(die, name, &markers, lists)?;
                marked.extend(marker.map(|it| (die, name, markers[&it])));
                self.marked.extend(marker.filter(|_| name == DW_AT_location).map(|it| (it, die)));
            }
        }
        let mut state = State { lists, list: NewList::default() };
        for (die, name, (function, var)) in marked {
            let location = function.encoded.variables.get(&var);
            let new =
                location.map(|it| self.location(die, it, function, &mut state)).transpose()?;
            self.tree.edit(die, &[name], new.flatten());
        }
        for unit in 0..self.tree.units.len() {
            self.tree.edit(self.tree.units[unit].root, &[DW_AT_loclists_base], []);
        }
        Ok(())
    }

    /// The marker that the attribute `name` holds. If it is another list, that is moved.
    fn find_marker(
        &mut self,
        die: DieId,
        name: DwAt,
        markers: &Markers,
        lists: &mut Lists,
    ) -> Result<Option<u64>, Error> {
        let Some(old) = self.tree.attribute(die, name) else { return Ok(None) };
        let list = OldList::read(&lists.old, &self.tree, die, old)?;
        let marker = self.marker(die, old, list.as_ref(), lists, markers);
        if let (None, Some(list)) = (marker, list) {
            let offset = lists.keep(&list, &self.tree, die)?;
            let moved = self.list_attribute(name, offset, lists);
            self.tree.edit(die, &[name], [moved]);
        }
        Ok(marker)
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
