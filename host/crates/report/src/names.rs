//! C++ and Rust symbols as the source names them.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};
use std::borrow::Cow;

/// The default is too little for the standard library's templates.
const MAX_DEPTH: u32 = 256;

/// The source name of `symbol`, with its template arguments and parameters.
pub fn demangled(symbol: &str) -> Cow<'_, str> {
    demangle(symbol, DemangleOptions::new()).map_or(symbol.into(), Cow::Owned)
}

/// The same without parameters, and with `<…>` for template arguments.
pub fn short(symbol: &str) -> String {
    folded(demangle(symbol, DemangleOptions::new().no_params()).as_deref().unwrap_or(symbol))
}

/// The source name of `symbol`, if that is not `symbol` itself.
pub(crate) fn source_name(symbol: &str) -> Option<String> {
    demangle(symbol, DemangleOptions::new())
}

fn demangle(symbol: &str, options: DemangleOptions) -> Option<String> {
    // The demanglers would also take a C name such as `f` for a type.
    (symbol.starts_with("_Z") || symbol.starts_with("_R")).then_some(())?;
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return Some(format!("{rust:#}"));
    }
    let parsing = ParseOptions::default().recursion_limit(MAX_DEPTH);
    let parsed = Symbol::new_with_options(symbol, &parsing).ok()?;
    parsed.demangle_with_options(&options.no_return_type().recursion_limit(MAX_DEPTH)).ok()
}

/// A source name with `<…>` for each list of template arguments.
pub fn folded(name: &str) -> String {
    const OPERATORS: [&str; 11] =
        ["<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"];
    let (mut text, mut depth, mut at) = (String::new(), 0, 0);
    while let Some(next) = name[at..].chars().next() {
        let (before, rest) = name.split_at(at);
        let is_operator =
            |sign: &&str| rest.starts_with(sign) && (before.ends_with("operator") || *sign == "->");
        let token = OPERATORS.into_iter().find(is_operator).unwrap_or(&rest[..next.len_utf8()]);
        match token {
            "<" | ">" if before.ends_with("operator") => {
                text += if depth == 0 { token } else { "" }
            }
            // Rust's `<T as Trait>::f` starts with no template.
            "<" if at > 0 => {
                text += if depth == 0 { "<…>" } else { "" };
                depth += 1;
            }
            ">" if depth > 0 => depth -= 1,
            _ if depth == 0 => text += token,
            _ => {}
        }
        at += token.len();
    }
    text
}

/// `text`, such as an instruction, with each `@symbol` by its short name.
pub(crate) fn within(text: &str) -> String {
    let mut parts = text.split('@');
    let mut all = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (quote, part) = part.split_at(usize::from(part.starts_with('"')));
        let ends = |c: char| !c.is_ascii_alphanumeric() && !"_$.".contains(c);
        let (symbol, rest) = part.split_at(part.find(ends).unwrap_or(part.len()));
        all.extend(["@", quote, &short(symbol), rest]);
    }
    all
}

/// How well a name that a user gave fits a function. A better fit compares greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// It is a part of the name, in any letter case.
    Part,
    /// It is the source name without some of its namespaces.
    Unqualified,
    /// It is the source name, with or without template arguments and parameters.
    Source,
    /// It is the symbol.
    Symbol,
}

/// How well `wanted` fits the function with this symbol or source name, if at all.
pub fn fit(symbol: &str, wanted: &str) -> Option<Fit> {
    if symbol == wanted {
        return Some(Fit::Symbol);
    }
    let whole = demangled(symbol);
    let plain = demangle(symbol, DemangleOptions::new().no_params());
    let plain = plain.as_deref().unwrap_or(symbol);
    let forms = [&whole, plain].into_iter().flat_map(|name| {
        let folded = folded(name);
        [name.to_owned(), folded.replace("::<…>", "").replace("<…>", ""), folded]
    });
    let lower = wanted.to_lowercase();
    let rate = |form: String| match form.strip_suffix(wanted) {
        Some("") => Some(Fit::Source),
        Some(outer) if outer.ends_with("::") => Some(Fit::Unqualified),
        _ => form.to_lowercase().contains(&lower).then_some(Fit::Part),
    };
    forms.chain([symbol.to_owned()]).filter_map(rate).max()
}

/// Whether `wanted` is the symbol or the source name of a function, and not just a part of it.
pub fn is_called(symbol: &str, wanted: &str) -> bool {
    fit(symbol, wanted) > Some(Fit::Part)
}

/// `symbol` without the suffix that a compiler gives to a clone or a part of a function.
pub(crate) fn original(symbol: &str) -> &str {
    let suffixes = [".constprop.", ".isra.", ".part.", ".cold", ".lto_priv.", ".llvm."];
    &symbol[..suffixes.iter().filter_map(|it| symbol.find(it)).min().unwrap_or(symbol.len())]
}

/// The last part of `path`, and its folder too where Rust's conventions leave that part ambiguous.
pub fn file_name(path: &str) -> &str {
    let parts = if path.ends_with("/mod.rs") { 2 } else { 1 };
    path.rmatch_indices('/').nth(parts - 1).map_or(path, |(slash, _)| &path[slash + 1..])
}

#[cfg(test)]
mod tests {
    use super::*;

    const PUSH: &str = "_ZNSt6vectorIiSaIiEE9push_backERKi";

    #[test]
    fn symbols_read_as_in_the_source() {
        for (symbol, name) in [
            ("f", "f"),
            ("_Zoo", "operator||"),
            ("_Z", "_Z"),
            (PUSH, "std::vector<…>::push_back"),
            ("_ZN1AIiEltERKS0_", "A<…>::operator<"),
            ("_ZN1AIiEptEv", "A<…>::operator->"),
            ("_ZN4demo4work17h0123456789abcdefE", "demo::work"),
            ("_RNvCs1234_4demo4work", "demo::work"),
        ] {
            assert_eq!(short(symbol), name);
        }
        assert_eq!(folded("<a::B<fn() -> u8> as C>::d"), "<a::B<…> as C>::d");
        assert_eq!(within(&format!("CALL @{PUSH}, 1")), "CALL @std::vector<…>::push_back, 1");
    }

    #[test]
    fn a_name_fits_with_or_without_its_template_arguments() {
        for (wanted, expected) in [
            (PUSH, Some(Fit::Symbol)),
            ("std::vector::push_back", Some(Fit::Source)),
            ("push_back(int const&)", Some(Fit::Unqualified)),
            ("VECTOR::PUSH", Some(Fit::Part)),
            ("vector<int", Some(Fit::Part)),
            ("pop_back", None),
        ] {
            assert_eq!(fit(PUSH, wanted), expected, "{wanted}");
        }
    }
}
