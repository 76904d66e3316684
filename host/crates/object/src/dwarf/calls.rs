//! Gives each call site its target and parameters, and adds the sites that LLVM left out.
//!
//! A site is added when it has an argument to tell, and for every tail call: a debugger that does
//! not know of one may take an entry value from the wrong caller.

use super::tree::{Attribute, DieId};
use super::{Function, Owners, Writer};
use crate::append::Append;
use crate::encode::Call;
use crate::{Address, Error};
use gimli::constants::*;
use rustc_hash::FxHashMap;

/// The names of DWARF 5, or of the GNU extension that it came from.
struct Dialect {
    site: DwTag,
    parameter: DwTag,
    return_pc: DwAt,
    origin: DwAt,
    target: DwAt,
    clobbered_target: DwAt,
    tail_call: DwAt,
    value: DwAt,
    all_calls: DwAt,
    all_tail_calls: DwAt,
}

const STANDARD: Dialect = Dialect {
    site: DW_TAG_call_site,
    parameter: DW_TAG_call_site_parameter,
    return_pc: DW_AT_call_return_pc,
    origin: DW_AT_call_origin,
    target: DW_AT_call_target,
    clobbered_target: DW_AT_call_target_clobbered,
    tail_call: DW_AT_call_tail_call,
    value: DW_AT_call_value,
    all_calls: DW_AT_call_all_calls,
    all_tail_calls: DW_AT_call_all_tail_calls,
};

const GNU: Dialect = Dialect {
    site: DW_TAG_GNU_call_site,
    parameter: DW_TAG_GNU_call_site_parameter,
    return_pc: DW_AT_low_pc,
    origin: DW_AT_abstract_origin,
    target: DW_AT_GNU_call_site_target,
    clobbered_target: DW_AT_GNU_call_site_target_clobbered,
    tail_call: DW_AT_GNU_tail_call,
    value: DW_AT_GNU_call_site_value,
    all_calls: DW_AT_GNU_all_call_sites,
    all_tail_calls: DW_AT_GNU_all_tail_call_sites,
};

/// The DIE that stands for a callee, by unit and name.
type Callees<'a> = FxHashMap<(usize, &'a str), DieId>;

/// A call, and LLVM's DIE for it.
struct Site<'a> {
    function: &'a Function<'a>,
    subprogram: DieId,
    call: &'a Call,
    return_address: Address,
    die: Option<DieId>,
}

impl Writer<'_> {
    pub(super) fn write_calls(
        &mut self,
        functions: &[Function],
        owners: &Owners,
    ) -> Result<(), Error> {
        let sites = self.match_sites(functions, owners)?;
        let mut callees = self.callees(functions, &sites);
        for site in &sites {
            let dialect = self.dialect(site.subprogram);
            if let Some(die) = site.die.or_else(|| self.add_site(site, dialect, &mut callees)) {
                self.describe(die, site, dialect);
            }
        }
        Ok(())
    }

    /// Pairs the calls with LLVM's DIEs, each of which first loses what LLVM said of its values.
    fn match_sites<'a>(
        &mut self,
        functions: &'a [Function],
        owners: &Owners,
    ) -> Result<Vec<Site<'a>>, Error> {
        let (mut by_return, mut by_start) = (FxHashMap::default(), FxHashMap::default());
        for (die, &owner) in owners.iter().enumerate() {
            let Some(owner) = owner.filter(|&it| functions[it].encoded.calls.is_some()) else {
                continue;
            };
            let tag = self.tree.dies[die].tag;
            let Some(dialect) = [STANDARD, GNU].into_iter().find(|it| it.site == tag) else {
                continue;
            };
            let key = |name| Some(((owner, self.address(die, name)?), die));
            by_return.extend(key(dialect.return_pc));
            by_start.extend(key(DW_AT_call_pc));
            self.tree.dies[die].children.clear();
            self.tree.edit(die, &[dialect.target], []);
        }
        let mut sites = Vec::new();
        for (owner, function) in functions.iter().enumerate() {
            let Some(subprogram) = function.die else { continue };
            // A call within outlined code has its site there.
            let calls = function.encoded.calls.iter().flatten();
            for call in calls.filter(|it| !function.placement.is_continued(it.ordinal)) {
                let code = function.placement.instruction(call.ordinal);
                let code = code.ok_or_else(|| function.mismatch())?;
                let return_address = code.after();
                let die = by_return
                    .remove(&(owner, return_address))
                    .or_else(|| by_start.remove(&(owner, code.first())));
                sites.push(Site { function, subprogram, call, return_address, die });
            }
        }
        Ok(sites)
    }

    fn callees<'a>(&self, functions: &'a [Function], sites: &[Site<'a>]) -> Callees<'a> {
        let called = sites.iter().filter_map(|site| {
            let origin = self.tree.attribute(site.die?, self.dialect(site.subprogram).origin)?;
            Some((site.call.callee.as_deref()?, self.tree.referent(origin)?))
        });
        let defined = functions.iter().filter_map(|it| Some((it.encoded.name.as_str(), it.die?)));
        called.chain(defined).map(|(name, die)| ((self.tree.dies[die].unit, name), die)).collect()
    }

    /// LLVM uses the standard's names in DWARF 4 too, when it tunes for lldb.
    fn dialect(&self, subprogram: DieId) -> &'static Dialect {
        let says_so = self.tree.attribute(subprogram, STANDARD.all_calls).is_some();
        if says_so || self.encoding.version >= 5 { &STANDARD } else { &GNU }
    }

    fn add_site<'a>(
        &mut self,
        site: &Site<'a>,
        dialect: &Dialect,
        callees: &mut Callees<'a>,
    ) -> Option<DieId> {
        let Site { call, subprogram, .. } = *site;
        let has = |name| self.tree.attribute(subprogram, name).is_some();
        let lists_calls = has(dialect.all_calls) || has(dialect.all_tail_calls);
        let tells = !call.parameters.is_empty() && (call.callee.is_some() || call.target.is_some());
        // A function without either is from a compile that asked for line tables only.
        let is_wanted = lists_calls || !site.function.encoded.variables.is_empty();
        if !is_wanted || !(tells || call.tail) {
            return None;
        }
        if !lists_calls {
            self.tree.edit(subprogram, &[], [Attribute::flag(dialect.all_tail_calls)]);
        }
        let origin = call.callee.as_deref().map(|name| {
            let key = (self.tree.dies[subprogram].unit, name);
            let die = *callees.entry(key).or_insert_with(|| self.declare(subprogram, name));
            Attribute::reference(dialect.origin, die)
        });
        let tail = call.tail.then(|| Attribute::flag(dialect.tail_call));
        Some(self.tree.add(subprogram, dialect.site, origin.into_iter().chain(tail)))
    }

    /// Declares the function `name` in the unit of `die`, for a debugger to look its symbol up.
    fn declare(&mut self, die: DieId, name: &str) -> DieId {
        // LLVM's mark for a name that is a symbol's already.
        let name = name.trim_start_matches('\x01').as_bytes();
        let is_mangled = name.starts_with(b"_Z") || name.starts_with(b"_R");
        let kind = if is_mangled { DW_AT_linkage_name } else { DW_AT_name };
        let name = self.tree.value(kind, DW_FORM_string, |it| it.raw(name).raw(&[0]));
        let flags = [DW_AT_declaration, DW_AT_external].map(Attribute::flag);
        self.tree.add(self.tree.unit(die).root, DW_TAG_subprogram, [name].into_iter().chain(flags))
    }

    fn describe(&mut self, die: DieId, site: &Site, dialect: &Dialect) {
        // LLVM gives a tail call only `DW_AT_call_pc`, and gdb ignores a site without this one.
        if self.tree.attribute(die, dialect.return_pc).is_none() {
            self.set_address(die, dialect.return_pc, site.return_address);
        }
        if self.tree.attribute(die, dialect.origin).is_none()
            && let Some(target) = &site.call.target
            && let Some(target) = self.expression(die, dialect.target, target, site.function)
        {
            self.tree.edit(die, &[dialect.clobbered_target], [target]);
        }
        let callee = site.function.globals.get(&site.call.symbol);
        let widths = callee.map_or(&[][..], |it| &it.float_parameters);
        for parameter in &site.call.parameters {
            // The entries after a typed one are safe only if gdb finds that one first.
            let mut add = |(register, value)| {
                let value = self.expression(die, dialect.value, &value, site.function)?;
                let register = self.expression(die, DW_AT_location, &register, site.function)?;
                Some(self.tree.add(die, dialect.parameter, [register, value]))
            };
            parameter.entries(widths).try_for_each(|entry| add(entry).map(drop));
        }
    }
}
