//! Builds one function's [`Metadata`] from the nodes that it names, with inlining resolved.
//!
//! A scope, variable or label is a node together with the location it was inlined at. Chains of
//! scopes, locations and types are walked in loops, so their length costs no stack.

use super::Ir;
use super::node::{Node, number_or_zero};
use crate::error::{Parsed, fail};
use crate::expression;
use crate::limits::MAX_NESTING;
use crate::text::Cursor;
use mirpipe_plugin_api::ir::{
    Expression, Label, LabelInfo, Loc, Location, Metadata, Scope, ScopeInfo, ScopeKind, Sym,
    SymbolInfo, Var, Variable,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

/// A node in one inlined copy.
type Instance<'a> = (&'a str, Loc);

/// How the text spells each location, variable and label, by id.
#[derive(Default)]
pub struct Spellings<'a> {
    pub locations: Vec<Cow<'a, str>>,
    pub variables: Vec<&'a str>,
    pub labels: Vec<&'a str>,
}

pub struct Tables<'a, 'm> {
    pub metadata: Metadata,
    pub spellings: Spellings<'a>,
    ir: &'m Ir<'a>,
    /// The most scopes that there may be.
    budget: usize,
    strings: FxHashMap<Cow<'a, str>, Sym>,
    symbols: FxHashSet<Sym>,
    files: FxHashMap<&'a str, Sym>,
    types: FxHashMap<&'a str, (u64, bool)>,
    locations: FxHashMap<&'a str, Loc>,
    /// Each scope, with the file of the locations in it.
    scopes: FxHashMap<Instance<'a>, (Scope, Sym)>,
    variables: FxHashMap<Instance<'a>, Var>,
    labels: FxHashMap<Instance<'a>, Label>,
}

impl<'a, 'm> Tables<'a, 'm> {
    pub fn new(ir: &'m Ir<'a>, budget: usize) -> Self {
        Self {
            metadata: Metadata::default(),
            spellings: Spellings::default(),
            ir,
            budget,
            strings: FxHashMap::default(),
            symbols: FxHashSet::default(),
            files: FxHashMap::default(),
            types: FxHashMap::default(),
            locations: FxHashMap::default(),
            scopes: FxHashMap::default(),
            variables: FxHashMap::default(),
            labels: FxHashMap::default(),
        }
    }

    pub fn intern(&mut self, text: impl Into<Cow<'a, str>>) -> Sym {
        let strings = &mut self.metadata.strings;
        *self.strings.entry(text.into()).or_insert_with_key(|text| {
            strings.push(text.as_ref().into());
            Sym::new(strings.len() - 1)
        })
    }

    /// How many nodes it has resolved, counting each inlined copy.
    pub fn resolved(&self) -> usize {
        self.scopes.len() + self.locations.len() + self.variables.len() + self.types.len()
    }

    /// Interns the name of a global, and notes what the IR says of it.
    pub fn global(&mut self, name: Cow<'a, str>) -> Sym {
        let name = self.intern(name);
        if self.symbols.insert(name) {
            let global = self.ir.global(&self.metadata[name]);
            let (defined, fixed_address) = global.map_or((false, false), |global| global.linkage());
            self.metadata.symbols.push(SymbolInfo { name, defined, fixed_address });
        }
        name
    }

    pub fn expression(&self, reference: &'a str) -> Parsed<Expression> {
        expression::parse(self.ir.node_of("DIExpression", reference)?.contents)
    }

    /// The scope of the function itself.
    pub fn subprogram(&mut self, reference: &'a str) -> Parsed<Scope> {
        self.ir.node_of("DISubprogram", reference)?;
        Ok(self.scope(reference, Loc::NONE)?.0)
    }

    pub fn location(&mut self, reference: &'a str) -> Parsed<Loc> {
        let mut chain = Vec::new();
        let mut next = reference;
        let mut outer = Loc::NONE;
        while !next.is_empty() {
            if let Some(&known) = self.locations.get(next) {
                outer = known;
                break;
            }
            let node = self.ir.node_of("DILocation", next)?;
            let [line, column, scope, inlined_at] =
                node.fields(["line", "column", "scope", "inlinedAt"])?;
            chain.push((next, line, column, node.required("scope", scope)?));
            self.check_cycle(chain.len(), || chain.iter().map(|link| link.0), "is inlined at")?;
            next = inlined_at;
        }
        for (reference, line, column, scope) in chain.into_iter().rev() {
            let (scope, file) = self.scope(scope, outer)?;
            let (line, column) = (number_or_zero(line)?, number_or_zero(column)?);
            outer = self.add_location(Location { scope, file, line, column }, reference.into());
            self.locations.insert(reference, outer);
        }
        Ok(outer)
    }

    fn add_location(&mut self, location: Location, spelling: Cow<'a, str>) -> Loc {
        self.metadata.locations.push(location);
        self.spellings.locations.push(spelling);
        Loc::new(self.metadata.locations.len() - 1)
    }

    /// Fails if a chain has come back to a node. Looking only when its length has doubled keeps
    /// the cost linear.
    fn check_cycle<I: DoubleEndedIterator<Item = &'a str>>(
        &self,
        length: usize,
        chain: impl FnOnce() -> I,
        relation: &str,
    ) -> Parsed<()> {
        if length < MAX_NESTING || !length.is_power_of_two() {
            return Ok(());
        }
        let mut chain = chain();
        match chain.next_back() {
            Some(last) if chain.any(|earlier| earlier == last) => {
                fail(last, format!("the metadata is cyclic: this node {relation} itself"))
            }
            _ => Ok(()),
        }
    }

    fn scope(&mut self, reference: &'a str, inlined_at: Loc) -> Parsed<(Scope, Sym)> {
        let mut chain: Vec<(Node, [&str; 3])> = Vec::new();
        let mut next = reference;
        let mut outer = loop {
            if let Some(&known) = self.scopes.get(&(next, inlined_at)) {
                break known;
            }
            let node = self.ir.node(next)?;
            if !matches!(node.kind, "DISubprogram" | "DILexicalBlock" | "DILexicalBlockFile") {
                return node.is_not("a subprogram or a lexical block");
            }
            let [parent, name, file, line] = node.fields(["scope", "name", "file", "line"])?;
            chain.push((node, [name, file, line]));
            if node.kind == "DISubprogram" {
                let caller = inlined_at.get().map(|call| self.metadata[call].scope);
                break (caller.unwrap_or_default(), Sym::NONE);
            }
            self.check_cycle(
                chain.len(),
                || chain.iter().map(|link| link.0.reference),
                "encloses",
            )?;
            next = node.required("scope", parent)?;
        };
        if self.scopes.len() + chain.len() > self.budget {
            return fail(reference, "inlining gives this function more scopes than the limit");
        }
        for (node, [name, file, line]) in chain.into_iter().rev() {
            outer.1 = self.file(file)?;
            if node.kind != "DILexicalBlockFile" {
                let block = node.kind == "DILexicalBlock";
                let kind = if block { ScopeKind::Block } else { ScopeKind::Subprogram };
                let (name, line) = (self.name(name)?, number_or_zero(line)?);
                let (parent, node) = (outer.0, node.number);
                outer.0 = Scope::new(self.metadata.scopes.len());
                self.metadata.scopes.push(ScopeInfo { kind, parent, inlined_at, name, line, node });
            }
            self.scopes.insert((node.reference, inlined_at), outer);
        }
        Ok(outer)
    }

    fn name(&mut self, field: &'a str) -> Parsed<Sym> {
        Ok(if field.is_empty() { Sym::NONE } else { self.intern(Cursor::new(field).name()?) })
    }

    fn file(&mut self, reference: &'a str) -> Parsed<Sym> {
        if reference.is_empty() {
            return Ok(Sym::NONE);
        }
        if let Some(&known) = self.files.get(reference) {
            return Ok(known);
        }
        let node = self.ir.node_of("DIFile", reference)?;
        let [name, directory] = node.fields(["filename", "directory"])?;
        let mut path = Cursor::new(node.required("filename", name)?).name()?;
        if !path.starts_with('/') && !matches!(directory, "" | "\"\"") {
            let directory = Cursor::new(directory).name()?;
            path = format!("{}/{path}", directory.trim_end_matches('/')).into();
        }
        let file = self.intern(path);
        self.files.insert(reference, file);
        Ok(file)
    }

    fn inlined_at(&self, location: Loc) -> Loc {
        location.get().map_or(Loc::NONE, |at| self.metadata[self.metadata[at].scope].inlined_at)
    }

    /// The variable that a debug instruction at `location` means.
    pub fn variable(&mut self, reference: &'a str, mut location: Loc) -> Parsed<Var> {
        let inlined_at = self.inlined_at(location);
        if let Some(&known) = self.variables.get(&(reference, inlined_at)) {
            return Ok(known);
        }
        let node = self.ir.node_of("DILocalVariable", reference)?;
        let [name, parent, line, argument, of_type] =
            node.fields(["name", "scope", "line", "arg", "type"])?;
        let (scope, file) = self.scope(node.required("scope", parent)?, inlined_at)?;
        if location == Loc::NONE {
            let spelling = format!("!DILocation(line: 0, scope: {parent})").into();
            location = self.add_location(Location { scope, file, line: 0, column: 0 }, spelling);
        }
        let (name, (bits, signed)) = (self.name(name)?, self.size_and_sign(of_type)?);
        let (line, argument, node) =
            (number_or_zero(line)?, number_or_zero(argument)?, node.number);
        let var = Var::new(self.metadata.variables.len());
        let variable = Variable { name, scope, location, line, argument, node, bits, signed };
        self.metadata.variables.push(variable);
        self.spellings.variables.push(reference);
        self.variables.insert((reference, inlined_at), var);
        Ok(var)
    }

    /// The label that a debug instruction at `location` means.
    pub fn label(&mut self, reference: &'a str, location: Loc) -> Parsed<Label> {
        let inlined_at = self.inlined_at(location);
        if let Some(&known) = self.labels.get(&(reference, inlined_at)) {
            return Ok(known);
        }
        let node = self.ir.node_of("DILabel", reference)?;
        let [name, parent, line] = node.fields(["name", "scope", "line"])?;
        let (scope, _) = self.scope(node.required("scope", parent)?, inlined_at)?;
        let (name, line) = (self.name(name)?, number_or_zero(line)?);
        let label = Label::new(self.metadata.labels.len());
        self.metadata.labels.push(LabelInfo { name, scope, line, node: node.number });
        self.spellings.labels.push(reference);
        self.labels.insert((reference, inlined_at), label);
        Ok(label)
    }

    /// The size of a type and whether it is signed, through typedefs, qualifiers and enumerations.
    fn size_and_sign(&mut self, reference: &'a str) -> Parsed<(u64, bool)> {
        let mut chain = Vec::new();
        let mut next = reference;
        let (mut bits, mut signed) = (0, false);
        while next.starts_with('!') && !next.starts_with("!\"") {
            if let Some(&known) = self.types.get(next) {
                (bits, signed) = known;
                break;
            }
            let [tag, size, base, encoding] =
                self.ir.node(next)?.fields(["tag", "size", "baseType", "encoding"])?;
            // A size that is itself metadata is known only at run time.
            chain.push((next, if size.starts_with('!') { 0 } else { number_or_zero(size)? }));
            self.check_cycle(
                chain.len(),
                || chain.iter().map(|link| link.0),
                "is a type based on",
            )?;
            signed = matches!(encoding, "DW_ATE_signed" | "DW_ATE_signed_char");
            next = match tag.trim_start_matches("DW_TAG_") {
                "typedef" | "const_type" | "volatile_type" | "restrict_type" | "atomic_type"
                | "immutable_type" | "template_alias" | "member" | "enumeration_type" => base,
                _ => "",
            };
        }
        for (reference, size) in chain.into_iter().rev() {
            bits = if size == 0 { bits } else { size };
            self.types.insert(reference, (bits, signed));
        }
        Ok((bits, signed))
    }
}
