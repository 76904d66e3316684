//! Gives the names of version 1 their whole meaning, after the passes behind them were split.

use super::{Entry, Setting, Spec};
use crate::{Error, Result};
use mirpipe_plugin_api::{OptionValue, Stage};
use serde::Deserialize;
use std::sync::LazyLock;

/// The splits. `splits.toml` describes the keys.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Splits {
    #[serde(default)]
    split: Vec<Split>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Split {
    pub pass: String,
    pub stages: Vec<Stage>,
    parts: Vec<Part>,
    #[serde(default)]
    retired: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    name: String,
    #[serde(default)]
    options: Vec<String>,
    switch: Option<String>,
}

pub(super) static SPLITS: LazyLock<Splits> = LazyLock::new(|| {
    toml::from_str(include_str!("splits.toml")).expect("the built-in table is well formed")
});

impl Splits {
    fn of(&self, pass: &str) -> Option<&Split> {
        self.split.iter().find(|split| split.pass == pass)
    }

    /// Whether `name` is `pass`, or was split from it.
    pub fn covers(&self, pass: &str, name: &str) -> bool {
        pass == name || self.of(pass).is_some_and(|it| it.parts.iter().any(|it| it.name == name))
    }

    /// The pass that now has what was the option `option` of `pass`.
    pub fn owner<'a>(&'a self, pass: &'a str, option: &str) -> &'a str {
        let mut parts = self.of(pass).into_iter().flat_map(|split| &split.parts);
        parts.find(|part| part.options.iter().any(|it| it == option)).map_or(pass, |it| &it.name)
    }

    /// The passes that stand for what was the option `option` of `pass`.
    pub fn switched(&self, pass: &str, option: &str) -> Vec<&str> {
        let parts = self.of(pass).into_iter().flat_map(|split| &split.parts);
        let parts = parts.filter(|part| part.switch.as_deref() == Some(option));
        parts.map(|part| part.name.as_str()).collect()
    }

    /// Hands a setting of `pass` to those of `entries` that it now concerns.
    pub fn apply(&self, pass: &str, setting: &Setting, entries: &mut [Entry]) -> Result<()> {
        if self.of(pass).is_some_and(|split| split.retired.contains(&setting.name)) {
            return Ok(());
        }
        let (switched, owner) =
            (self.switched(pass, &setting.name), self.owner(pass, &setting.name));
        if switched.is_empty() {
            let owners = entries.iter_mut().filter(|entry| entry.name == owner);
            owners.for_each(|entry| entry.settings.push(setting.clone()));
            return Ok(());
        }
        let OptionValue::Bool(on) = setting.value else {
            return Err(Error::new(format!(
                "pass `{pass}`: `{}` takes true or false",
                setting.name
            )));
        };
        let entries = entries.iter_mut().filter(|entry| switched.contains(&entry.name.as_str()));
        entries.for_each(|entry| entry.enabled = on);
        Ok(())
    }
}

impl Spec {
    /// Replaces each pass that was split by its parts. A list that names a new part was written
    /// with the split in mind, and is left as it is.
    pub(super) fn migrate(&mut self) -> Result<()> {
        let splits = self.splits;
        let mut entries = Vec::new();
        for entry in &self.entries {
            let is_new_part =
                |it: &Entry| it.name != entry.name && splits.covers(&entry.name, &it.name);
            let split = splits.of(&entry.name).filter(|_| !self.entries.iter().any(is_new_part));
            let first = entries.len();
            let bare = Entry { settings: Vec::new(), split, ..entry.clone() };
            match split {
                Some(split) => entries.extend(
                    split.parts.iter().map(|it| Entry { name: it.name.clone(), ..bare.clone() }),
                ),
                None => entries.push(bare),
            }
            for setting in &entry.settings {
                let applied = splits.apply(&entry.name, setting, &mut entries[first..]);
                applied.map_err(|error| self.locate(error, &setting.span))?;
            }
        }
        self.entries = entries;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::path::Path;

    static TABLE: LazyLock<Splits> = LazyLock::new(|| {
        let parts = "[{ name = 'early', switch = 'more' }, { name = 'old' }, \
                     { name = 'late', switch = 'more', options = ['depth'] }]";
        toml::from_str(&format!("[[split]]\npass = 'old'\nstages = ['isel']\nparts = {parts}"))
            .unwrap()
    });

    fn migrated(passes: &str) -> Spec {
        let text = format!("version = 2\npasses = [{passes}]");
        let mut spec = Spec { splits: &TABLE, ..Spec::parse("p", &text, Path::new("")).unwrap() };
        spec.migrate().unwrap();
        spec
    }

    fn names(spec: &Spec) -> String {
        let entries = spec.entries.iter().filter(|entry| entry.enabled).map(|entry| {
            entry.settings.iter().fold(entry.name.clone(), |text, it| format!("{text}.{}", it.name))
        });
        entries.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_split_pass_becomes_its_parts_and_each_gets_its_options() {
        assert_eq!(names(&migrated("'a', 'old', 'z'")), "a early old late z");
        let options = "{ name = 'old', options = { depth = 1, kept = 2, more = true } }";
        assert_eq!(names(&migrated(options)), "early old.kept late.depth");
        assert_eq!(names(&migrated("{ name = 'old', options.more = false }")), "old");
        assert_eq!(names(&migrated("'old', 'late'")), "old late");
    }

    #[test]
    fn on_the_command_line_an_old_name_stands_for_all_its_parts() {
        let changed = |change: fn(&mut Spec) -> Result<()>| {
            let mut spec = migrated("'a', 'old', 'z'");
            change(&mut spec).unwrap();
            names(&spec)
        };
        assert_eq!(changed(|spec| spec.skip("old")), "a z");
        assert_eq!(changed(|spec| spec.skip("late")), "a early old z");
        assert_eq!(changed(|spec| spec.stop_after("old")), "a early old late");
        assert_eq!(changed(|spec| spec.set("old.more=false", &Default::default())), "a old z");
    }

    #[test]
    fn each_built_in_split_keeps_its_name_in_one_part() {
        for split in &SPLITS.split {
            assert_eq!(split.parts.iter().filter(|part| part.name == split.pass).count(), 1);
        }
    }
}
