//! Reads a pipeline's TOML, keeping the place of everything that a later check may reject.

use super::{Entry, Setting, Span, Spec, VERSION};
use crate::{Error, Result};
use mirpipe_plugin_api::{OptionValue, Stage};
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

type Value<'a> = Spanned<DeValue<'a>>;

impl Spec {
    /// Reads `text`, which messages call `name`. Its plugins' paths start from `folder`.
    pub fn parse(name: &str, text: &str, folder: &Path) -> Result<Self> {
        let mut spec = Self { text: text.into(), ..Self::empty(name) };
        let root = DeTable::parse(text)
            .map_err(|error| spec.locate(syntax_error(&error, text), &error.span()))?;
        let reader = Reader { name, text };
        let root = root.get_ref();
        // A later version's keys are not mistakes, so the version is judged first.
        let version = root.get("version").map_or(Ok(1), |version| reader.version(version))?;
        for (key, value) in root {
            match key.get_ref().as_ref() {
                "version" => {}
                "description" => spec.description = reader.string(value)?,
                "plugins" => {
                    let path = |value| Ok((folder.join(reader.string(value)?), Some(value.span())));
                    spec.plugins = reader.list(value, path)?;
                }
                "llc-args" => spec.llc_args = reader.list(value, |value| reader.string(value))?,
                "passes" => spec.entries = reader.list(value, |value| reader.entry(value))?,
                other => {
                    let keys = ["version", "description", "plugins", "llc-args", "passes"];
                    return Err(reader.at(key, Error::unknown("key", other, keys)));
                }
            }
        }
        if root.get("passes").is_none() {
            return Err(Error::new(format!("{name} is not a pipeline: it has no `passes`"))
                .help("list the passes in order, as in passes = [\"first\", \"second\"]"));
        }
        if version == 1 {
            spec.migrate()?;
        }
        Ok(spec)
    }
}

/// Text pasted from a web page brings characters that look like TOML's, so those are named.
fn syntax_error(error: &toml::de::Error, text: &str) -> Error {
    let start = text.floor_char_boundary(error.span().unwrap_or_default().start);
    let line = text[..start].rsplit('\n').take(1).chain(text[start..].lines().take(1));
    let lookalike = |c: &char| (c.is_whitespace() && !c.is_ascii()) || "“”‘’".contains(*c);
    let error = Error::new(error.message());
    match line.flat_map(str::chars).find(lookalike) {
        Some(c) => error.help(format!("replace U+{:04X} by a plain space or quote", u32::from(c))),
        None => error,
    }
}

struct Reader<'a> {
    name: &'a str,
    text: &'a str,
}

impl Reader<'_> {
    fn at<T>(&self, item: &Spanned<T>, error: Error) -> Error {
        error.at(self.name, self.text, item.span())
    }

    fn expected(&self, what: &str, value: &Value<'_>) -> Error {
        self.at(value, Error::new(format!("expected {what}, found {}", value.get_ref().type_str())))
    }

    fn version(&self, value: &Value<'_>) -> Result<i64> {
        match self.integer(value)? {
            version @ 1..=VERSION => Ok(version),
            other => Err(self.at(
                value,
                Error::new(format!(
                    "this mirpipe reads pipelines up to version {VERSION}, not {other}"
                )),
            )),
        }
    }

    fn integer(&self, value: &Value<'_>) -> Result<i64> {
        let digits =
            value.get_ref().as_integer().ok_or_else(|| self.expected("an integer", value))?;
        i64::from_str_radix(digits.as_str(), digits.radix())
            .map_err(|error| self.at(value, Error::new(error)))
    }

    fn string(&self, value: &Value<'_>) -> Result<String> {
        value.get_ref().as_str().map(Into::into).ok_or_else(|| self.expected("a string", value))
    }

    fn list<'v, T>(
        &self,
        value: &'v Value<'v>,
        item: impl Fn(&'v Value<'v>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let items = value.get_ref().as_array().ok_or_else(|| self.expected("an array", value))?;
        items.iter().map(item).collect()
    }

    fn entry(&self, value: &Value<'_>) -> Result<Entry> {
        let table = match value.get_ref() {
            DeValue::String(name) => return Ok(Entry::new(name, Some(value.span()))),
            DeValue::Table(table) => table,
            _ => return Err(self.expected("a pass's name or table", value)),
        };
        let mut entry = Entry::new("", None);
        for (key, value) in table {
            match key.get_ref().as_ref() {
                "name" => (entry.name, entry.span) = (self.string(value)?, Some(value.span())),
                "stages" => entry.stages = Some(self.list(value, |value| self.stage(value))?),
                "options" => entry.settings = self.settings(value)?,
                other => {
                    let error = Error::unknown("key", other, ["name", "stages", "options"]);
                    return Err(self.at(key, error));
                }
            }
        }
        match entry.span {
            Some(_) => Ok(entry),
            None => Err(self.at(value, Error::new("this pass has no `name`"))),
        }
    }

    fn stage(&self, value: &Value<'_>) -> Result<(Stage, Span)> {
        let stage = super::parse_stage(&self.string(value)?);
        Ok((stage.map_err(|error| self.at(value, error))?, Some(value.span())))
    }

    fn settings(&self, value: &Value<'_>) -> Result<Vec<Setting>> {
        let table = value.get_ref().as_table().ok_or_else(|| self.expected("a table", value))?;
        let setting = |(key, value): (&Spanned<std::borrow::Cow<'_, str>>, &Value<'_>)| {
            let value = match value.get_ref() {
                DeValue::Boolean(flag) => OptionValue::Bool(*flag),
                DeValue::Integer(_) => OptionValue::Integer(self.integer(value)?),
                DeValue::String(text) => OptionValue::String(text.to_string()),
                _ => return Err(self.expected("a boolean, an integer or a string", value)),
            };
            Ok(Setting { name: key.get_ref().to_string(), value, span: Some(key.span()) })
        };
        table.iter().map(setting).collect()
    }
}
