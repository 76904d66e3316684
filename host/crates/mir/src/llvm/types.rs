//! IR types: their widths, and their layout on a 64-bit target with natural alignment.

use super::Ir;
use super::constant::scalar_type;
use crate::error::{Parsed, expected};
use crate::limits::MAX_NESTING;
use crate::text::Cursor;
use rustc_hash::FxHashMap;

/// Takes one token: a bracketed group, a name with any sigil, or a single other character.
pub fn token<'a>(cursor: &mut Cursor<'a>) -> Parsed<&'a str> {
    let start = *cursor;
    match cursor.peek() {
        b'(' | b'[' | b'{' | b'<' => _ = cursor.group()?,
        b'%' | b'@' => _ = (cursor.take(1), cursor.name()?),
        b'"' => _ = cursor.name()?,
        _ if cursor.rest.is_empty() => return expected("more of the instruction", cursor.rest),
        _ if cursor.word().is_empty() => _ = cursor.take(1),
        _ => {}
    }
    Ok(cursor.since(start))
}

/// Takes any keywords and attributes, then a type. For a function type it returns the result's.
pub fn next_type<'a>(cursor: &mut Cursor<'a>) -> Parsed<&'a str> {
    const WORDS: [&str; 8] =
        ["ptr", "void", "label", "metadata", "token", "target", "x86_amx", "x86_mmx"];
    let start = loop {
        let start = *cursor;
        let first = token(cursor)?;
        if first.starts_with(['%', '[', '{', '<'])
            || WORDS.contains(&first)
            || scalar_type(first).is_some()
        {
            break start;
        }
    };
    let mut text = cursor.since(start);
    loop {
        if cursor.eat("*") {
            text = cursor.since(start);
        } else if cursor.eat("addrspace") || cursor.peek() == b'(' {
            cursor.group()?;
        } else {
            return Ok(text);
        }
    }
}

/// The width of an integer, pointer or floating-point type, and whether it is the last of these.
pub fn scalar(text: &str) -> Option<(u32, bool)> {
    if text == "ptr" || text.ends_with('*') { Some((64, false)) } else { scalar_type(text) }
}

/// The width of a scalar type, or 0.
pub fn width(text: &str) -> u32 {
    scalar(text).map_or(0, |scalar| scalar.0)
}

struct Layout<'a> {
    size: u64,
    alignment: u64,
    /// The type of an array's or a vector's elements.
    element: Option<&'a str>,
    /// The offset and type of a structure's fields.
    fields: Vec<(u64, &'a str)>,
}

/// The layouts worked out so far. A type that is opaque, scalable or too deep has none.
pub struct Layouts<'a, 'm> {
    ir: &'m Ir<'a>,
    known: FxHashMap<&'a str, Option<Layout<'a>>>,
}

impl<'a, 'm> Layouts<'a, 'm> {
    pub fn new(ir: &'m Ir<'a>) -> Self {
        Self { ir, known: FxHashMap::default() }
    }

    /// The bytes that a `getelementptr` on `of` adds.
    pub fn offset(&mut self, mut of: &'a str, indices: &[i64]) -> Option<i64> {
        let Some((&first, inner)) = indices.split_first() else { return Some(0) };
        let mut offset = first.wrapping_mul(self.get(of, 0)?.size as i64);
        for &index in inner {
            let (step, member) = self.member(of, index)?;
            (offset, of) = (offset.wrapping_add(step), member);
        }
        Some(offset)
    }

    /// The offset and type of one field or element.
    pub fn member(&mut self, of: &'a str, index: i64) -> Option<(i64, &'a str)> {
        let layout = self.get(of, 0)?;
        match layout.element {
            Some(element) => Some((index.wrapping_mul(self.get(element, 0)?.size as i64), element)),
            None => layout.fields.get(usize::try_from(index).ok()?).map(|f| (f.0 as i64, f.1)),
        }
    }

    fn get(&mut self, text: &'a str, depth: usize) -> Option<&Layout<'a>> {
        if !self.known.contains_key(text) {
            let layout = if depth < MAX_NESTING { self.compute(text, depth + 1) } else { None };
            self.known.insert(text, layout);
        }
        self.known[text].as_ref()
    }

    fn compute(&mut self, text: &'a str, depth: usize) -> Option<Layout<'a>> {
        let packed_bits = |bits: u64, element, most: u64| {
            let alignment = bits.div_ceil(8).checked_next_power_of_two()?.min(most);
            let size = bits.div_ceil(8).checked_next_multiple_of(alignment)?;
            Some(Layout { size, alignment, element, fields: Vec::new() })
        };
        if let Some((bits, _)) = scalar(text) {
            return packed_bits(bits.into(), None, 16);
        }
        let mut cursor = Cursor::new(text);
        if cursor.eat("%") {
            cursor = Cursor::new(self.ir.types.get(&cursor.name().ok()?)?);
        }
        let open = cursor.peek();
        let mut inside = Cursor::new(cursor.group().ok()?);
        match (open, inside.peek()) {
            (b'{', _) => self.structure(inside, false, depth),
            (b'<', b'{') => self.structure(Cursor::new(inside.group().ok()?), true, depth),
            _ => {
                let count: u64 = inside.number().ok()?;
                let element = next_type(&mut inside).ok()?;
                if open == b'<' {
                    let bits = count.checked_mul(width(element).into())?;
                    return packed_bits(bits, Some(element), u64::MAX);
                }
                let &Layout { size, alignment, .. } = self.get(element, depth)?;
                let size = size.checked_mul(count)?;
                Some(Layout { size, alignment, element: Some(element), fields: Vec::new() })
            }
        }
    }

    fn structure(
        &mut self,
        mut list: Cursor<'a>,
        packed: bool,
        depth: usize,
    ) -> Option<Layout<'a>> {
        let mut layout = Layout { size: 0, alignment: 1, element: None, fields: Vec::new() };
        while let Some(field) = list.element().ok()? {
            let field = next_type(&mut Cursor::new(field)).ok()?;
            let &Layout { size, alignment, .. } = self.get(field, depth)?;
            let alignment = if packed { 1 } else { alignment };
            let offset = layout.size.checked_next_multiple_of(alignment)?;
            layout.fields.push((offset, field));
            layout.size = offset.checked_add(size)?;
            layout.alignment = layout.alignment.max(alignment);
        }
        layout.size = layout.size.checked_next_multiple_of(layout.alignment)?;
        Some(layout)
    }
}
