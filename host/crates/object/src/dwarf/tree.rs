//! `.debug_info` as an editable tree. An attribute keeps its form, bytes and relocations.

use super::files::Part;
use crate::append::Append;
use crate::data::{Data, Reader};
use crate::encode::BaseType;
use crate::{Error, Unsupported};
use gimli::constants::*;
use gimli::{AttributeValue, DebugAbbrev, DebugInfo, Encoding, LittleEndian, UnitType};
use std::ops::Range;

/// An index into [`Tree::dies`]. The DIEs that were read come first, in order.
pub(super) type DieId = usize;

pub(super) struct Tree {
    pub part: Part,
    /// The section, followed by the values of new attributes.
    pub data: Data,
    /// Without the type units, which come first and are left as they are.
    pub units: Vec<Unit>,
    pub dies: Vec<Die>,
    /// How many of `dies` were read.
    pub read: usize,
    attributes: Vec<Attribute>,
}

pub(super) struct Unit {
    pub header: Range<usize>,
    pub encoding: Encoding,
    pub root: DieId,
    /// What pairs a skeleton with its split unit.
    pub split_id: Option<u64>,
    /// The DIE that was added for each [`BaseType`].
    pub own_types: [Option<DieId>; BaseType::COUNT],
}

impl Unit {
    pub fn has_own_types(&self) -> bool {
        self.own_types.iter().any(Option::is_some)
    }
}

pub(super) struct Die {
    pub tag: DwTag,
    pub unit: usize,
    /// Where it was read from.
    pub offset: usize,
    pub parent: Option<DieId>,
    pub children: Vec<DieId>,
    attributes: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Attribute {
    pub name: DwAt,
    pub form: DwForm,
    /// Its value in [`Tree::data`].
    pub bytes: Range<usize>,
    /// A constant or an index; for `DW_FORM_ref4`, a [`DieId`]; for `DW_FORM_exprloc`, the length.
    pub number: u64,
}

impl Attribute {
    pub fn flag(name: DwAt) -> Self {
        Self { name, form: DW_FORM_flag_present, bytes: 0..0, number: 0 }
    }

    /// A reference to a DIE of the same unit.
    pub fn reference(name: DwAt, to: DieId) -> Self {
        Self { name, form: DW_FORM_ref4, bytes: 0..0, number: to as u64 }
    }

    /// The operators of a `DW_FORM_exprloc`.
    pub fn expression(&self) -> Option<Range<usize>> {
        (self.form == DW_FORM_exprloc)
            .then(|| self.bytes.end - self.number as usize..self.bytes.end)
    }
}

impl Tree {
    pub fn parse(part: Part, info: Data, abbreviations: &[u8]) -> Result<Self, Error> {
        let (data, units, dies, attributes) = Default::default();
        let mut tree = Self { part, data, units, dies, read: 0, attributes };
        let mut headers = DebugInfo::new(&info.bytes, LittleEndian).units();
        while let Some(header) = headers.next()? {
            if matches!(header.type_(), UnitType::SplitType { .. }) && tree.units.is_empty() {
                continue;
            }
            tree.parse_unit(&info, &header, DebugAbbrev::new(abbreviations, LittleEndian))?;
        }
        (tree.data, tree.read) = (info, tree.dies.len());
        for index in 0..tree.attributes.len() {
            if tree.attributes[index].form == DW_FORM_ref4 {
                let die = tree.die_at(tree.attributes[index].number as usize)?;
                tree.attributes[index].number = die as u64;
            }
        }
        Ok(tree)
    }

    fn parse_unit(
        &mut self,
        info: &Data,
        header: &gimli::UnitHeader<Reader>,
        abbreviations: DebugAbbrev<Reader>,
    ) -> Result<(), Error> {
        let (start, encoding, unit) = (header.offset().0, header.encoding(), self.units.len());
        check_unit(header)?;
        // LLVM's units share one table.
        let field = usize::from(encoding.format.initial_length_size())
            + if encoding.version >= 5 { 4 } else { 2 };
        if info.section_offset(start + field)? != 0 {
            return Err(Unsupported::Construct("several tables of abbreviations".into()).into());
        }
        let table = abbreviations.abbreviations(gimli::DebugAbbrevOffset(0))?;
        let root = self.dies.len();

        let mut entries = header.entries_raw(&table, None)?;
        let mut parent: Option<DieId> = None;
        while parent.is_some() || self.dies.len() == root {
            let offset = start + entries.next_offset().0;
            let Some(abbreviation) = entries.read_abbreviation()? else {
                parent = parent.and_then(|it| self.dies[it].parent);
                continue;
            };
            let first = self.attributes.len();
            for &specification in abbreviation.attributes() {
                let from = start + entries.next_offset().0;
                let value = entries.read_attribute_inline(specification)?.raw_value();
                let (name, form) = (specification.name(), specification.form());
                let bytes = from..start + entries.next_offset().0;
                let number = number(form, value, start)?;
                self.attributes.push(Attribute { name, form, bytes, number });
            }
            let (tag, attributes) = (abbreviation.tag(), first..self.attributes.len());
            let die =
                self.push(Die { tag, unit, offset, parent, children: Vec::new(), attributes });
            if abbreviation.has_children() {
                parent = Some(die);
            }
        }
        let split_id = match header.type_() {
            UnitType::Skeleton(id) | UnitType::SplitCompilation(id) => Some(id.0),
            _ => self.attribute(root, DW_AT_GNU_dwo_id).map(|it| it.number),
        };
        let (header, own_types) = (start..start + header.header_size(), Default::default());
        self.units.push(Unit { header, encoding, root, split_id, own_types });
        Ok(())
    }

    /// The encoding of every unit, unless there is none.
    pub fn encoding(&self) -> Result<Option<Encoding>, Unsupported> {
        let first = self.units.first().map(|unit| unit.encoding);
        if self.units.iter().any(|unit| Some(unit.encoding) != first) {
            return Err(Unsupported::Construct("units of several versions".into()));
        }
        Ok(first)
    }

    /// The offset of the first of [`Self::units`].
    pub fn start(&self) -> usize {
        self.units.first().map_or(0, |unit| unit.header.start)
    }

    /// The skeleton of a split unit, or the split unit of a skeleton, in this tree.
    pub fn partner(&self, of: &Unit) -> Option<&Unit> {
        self.units.iter().find(|it| it.split_id == of.split_id)
    }

    /// The index of the unit that was read from `offset`.
    pub fn unit_at(&self, offset: usize) -> Result<usize, Error> {
        let found = self.units.binary_search_by_key(&offset, |unit| unit.header.start);
        found.map_err(|_| Error::Malformed(format!("no unit starts at {offset:#x}")))
    }

    fn push(&mut self, die: Die) -> DieId {
        let id = self.dies.len();
        if let Some(parent) = die.parent {
            self.dies[parent].children.push(id);
        }
        self.dies.push(die);
        id
    }

    /// The DIE that was read from `offset`.
    pub fn die_at(&self, offset: usize) -> Result<DieId, Error> {
        let found = self.dies[..self.read].binary_search_by_key(&offset, |die| die.offset);
        found.map_err(|_| Error::Malformed(format!("no DIE starts at {offset:#x}")))
    }

    pub fn unit(&self, die: DieId) -> &Unit {
        &self.units[self.dies[die].unit]
    }

    pub fn attributes(&self, die: DieId) -> &[Attribute] {
        &self.attributes[self.dies[die].attributes.clone()]
    }

    pub fn attribute(&self, die: DieId, name: DwAt) -> Option<&Attribute> {
        self.attributes(die).iter().find(|attribute| attribute.name == name)
    }

    /// An attribute of `die` or of its abstract origin.
    pub fn inherited(&self, die: DieId, name: DwAt) -> Option<&Attribute> {
        self.attribute(die, name).or_else(|| {
            let origin = self.attribute(die, DW_AT_abstract_origin)?;
            self.attribute(self.referent(origin)?, name)
        })
    }

    /// The DIE that `attribute` refers to.
    pub fn referent(&self, attribute: &Attribute) -> Option<DieId> {
        match attribute.form {
            DW_FORM_ref4 => Some(attribute.number as usize),
            DW_FORM_ref_addr => {
                self.die_at(self.data.section_offset(attribute.bytes.start).ok()?).ok()
            }
            _ => None,
        }
    }

    /// A new attribute, whose value `write` appends.
    pub fn value(
        &mut self,
        name: DwAt,
        form: DwForm,
        write: impl FnOnce(&mut Data) -> &mut Data,
    ) -> Attribute {
        let start = self.data.len();
        Attribute { name, form, bytes: start..write(&mut self.data).len(), number: 0 }
    }

    /// A new attribute of `DW_FORM_exprloc`.
    pub fn expression(&mut self, name: DwAt, operators: &Data) -> Attribute {
        let number = operators.len() as u64;
        let attribute = self.value(name, DW_FORM_exprloc, |it| it.uleb(number).append(operators));
        Attribute { number, ..attribute }
    }

    /// Takes the attributes called `old` from `die`, and gives it `new`.
    pub fn edit(&mut self, die: DieId, old: &[DwAt], new: impl IntoIterator<Item = Attribute>) {
        let start = self.attributes.len();
        for index in self.dies[die].attributes.clone() {
            if !old.contains(&self.attributes[index].name) {
                self.attributes.push(self.attributes[index].clone());
            }
        }
        self.attributes.extend(new);
        self.dies[die].attributes = start..self.attributes.len();
    }

    /// Adds a last child to `parent`.
    pub fn add(
        &mut self,
        parent: DieId,
        tag: DwTag,
        new: impl IntoIterator<Item = Attribute>,
    ) -> DieId {
        let start = self.attributes.len();
        self.attributes.extend(new);
        let (unit, attributes) = (self.dies[parent].unit, start..self.attributes.len());
        self.push(Die {
            tag,
            unit,
            offset: 0,
            parent: Some(parent),
            children: Vec::new(),
            attributes,
        })
    }
}

fn check_unit(header: &gimli::UnitHeader<Reader>) -> Result<(), Unsupported> {
    match (header.version(), header.type_()) {
        (version @ (..4 | 6..), _) => Err(Unsupported::Version(version)),
        _ if header.address_size() != 8 => Err(Unsupported::Format),
        (_, UnitType::Type { .. } | UnitType::SplitType { .. }) => {
            Err(Unsupported::Construct("type units among other units".into()))
        }
        _ => Ok(()),
    }
}

/// [`Attribute::number`], except that a reference is still an offset in the section.
fn number(form: DwForm, value: AttributeValue<Reader>, unit: usize) -> Result<u64, Unsupported> {
    Ok(match value {
        AttributeValue::UnitRef(offset) if form == DW_FORM_ref4 => (unit + offset.0) as u64,
        _ if form == DW_FORM_indirect => return Err(Unsupported::Construct(form.to_string())),
        AttributeValue::UnitRef(_) => return Err(Unsupported::Construct(form.to_string())),
        AttributeValue::Exprloc(expression) => expression.0.len() as u64,
        AttributeValue::DebugAddrIndex(index) => index.0 as u64,
        AttributeValue::DebugLocListsIndex(index) => index.0 as u64,
        AttributeValue::DebugRngListsIndex(index) => index.0 as u64,
        AttributeValue::DebugStrOffsetsIndex(index) => index.0 as u64,
        AttributeValue::Sdata(value) => value as u64,
        _ => value.udata_value().unwrap_or(0),
    })
}
