//! A small program whose comments state what a debugger must show. See `docs/judges.md`.

use super::observe::{Request, observe};
use super::{Build, Check, Compiler, Level, Outcome, Program, Tally};
use crate::{Debugger, Result, Target};
use clap::ValueEnum;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Case {
    pub program: Program,
    pub level: Level,
    pub targets: Vec<Target>,
    /// The debuggers that must show what the case demands.
    pub debuggers: Vec<Debugger>,
    /// Whether stock must be wrong, on at least one target.
    pub stock_is_wrong: bool,
    checks: Vec<Check>,
    claims: Vec<Claim>,
}

struct Claim {
    function: String,
    expression: String,
    /// Without one, the truth comes from the case's checks.
    value: Option<String>,
    may_be_absent: bool,
}

/// What is amiss in one build of a case.
#[derive(Default)]
pub struct Faults {
    pub wrong: Vec<String>,
    pub missing: Vec<String>,
}

impl Case {
    /// The cases in `folder`.
    pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
        let paths = folder.read_dir()?.flatten().map(|entry| entry.path());
        let mut paths: Vec<_> =
            paths.filter(|it| it.extension().is_some_and(|it| it == "c" || it == "cpp")).collect();
        paths.sort();
        Ok(paths)
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path).map_err(|error| format!("{}: {error}", path.display()).into())
    }

    fn parse(path: &Path) -> Result<Self> {
        let (path, text) = (fs::canonicalize(path)?, fs::read_to_string(path)?);
        let stated = |key: &str| {
            let prefix = format!("// {key}: ");
            text.lines().filter_map(|line| line.strip_prefix(&prefix)).collect::<Vec<_>>()
        };
        let words =
            |key| stated(key).join(" ").split_whitespace().map(String::from).collect::<Vec<_>>();
        let is_hosted = path.extension() == Some("cpp".as_ref()) || !words("link").is_empty();
        let mut program = Program::written(&path, is_hosted.then(|| words("link")))?;
        for (key, compiler) in [("with gcc", Compiler::Gcc), ("with clang", Compiler::Stock)] {
            let unit = |name| (compiler, path.with_file_name(name), program.flags.clone());
            program.units.extend(words(key).into_iter().map(unit));
        }
        program.flags.extend(words("flags"));
        let mut checks = choices(words("check"), &[])?;
        if text.contains("FACTS(") || text.contains("STOP(") {
            checks.extend([Check::Variables, Check::Arguments]);
        }
        let mut claims = Vec::new();
        for (key, may_be_absent) in [("shows", false), ("right or absent", true)] {
            for text in stated(key) {
                claims.extend(Claim::parse(text, may_be_absent)?);
            }
        }
        if claims.is_empty() && checks.is_empty() {
            return Err("the case demands nothing".into());
        }
        Ok(Self {
            program,
            level: choices(words("level"), &[Level::O2])?[0],
            targets: choices(words("only"), &Target::ALL)?,
            debuggers: choices(words("debuggers"), &[Debugger::Gdb])?,
            stock_is_wrong: text.contains("// stock shows a wrong value"),
            checks,
            claims,
        })
    }

    /// A debugger that the case does not name may leave anything absent.
    pub fn judge(&self, build: &Build, debugger: Debugger) -> Result<Faults> {
        let (mut faults, executable) = (Faults::default(), build.executable(&self.program)?);
        let (mut tallies, mut right) = (Vec::new(), 0);
        for check in self.checks.iter().filter(|it| it.applies(build, debugger)) {
            let tally = check.tally(&self.program, build, debugger, &executable)?;
            faults.wrong.extend(tally.wrong().map(|(place, score)| format!("{place} {score}")));
            right += tally.sum(|it| it.right);
            if *check != Check::Arguments {
                if tally.places.is_empty() {
                    return Err("no variable was judged".into());
                }
                tallies.push(tally);
            }
        }
        self.confirm()?;
        let mut answers = self.ask(debugger, build.target, &executable)?.into_iter();
        for claim in &self.claims {
            let outcome = match claim.value {
                Some(_) => answers.next().ok_or("the debugger left a question open")?,
                None => claim.worst(&tallies)?,
            };
            let name = format!("{}.{}", claim.function, claim.expression);
            match outcome {
                Outcome::Right => right += 1,
                Outcome::Wrong { shown, truth } => {
                    faults.wrong.push(format!("{name} shows {shown}, is {truth}"))
                }
                _ if claim.may_be_absent || !self.debuggers.contains(&debugger) => {}
                Outcome::Absent => faults.missing.push(format!("{name} is not shown")),
                Outcome::Unreadable(why) => {
                    faults.missing.push(format!("{name} is not shown: {why}"))
                }
            }
        }
        if right == 0
            && faults.wrong.is_empty()
            && faults.missing.is_empty()
            && self.debuggers.contains(&debugger)
        {
            faults
                .missing
                .push("nothing at all is shown: add a claim that `shows` something".into());
        }
        Ok(faults)
    }

    /// A claim that allows absence would pass with a misspelt name, so the unoptimised program must
    /// show it. That program has no entry values.
    fn confirm(&self) -> Result<()> {
        let is_doubtful = |it: &Claim| it.may_be_absent && !it.expression.contains("@entry");
        if !self.stated().any(is_doubtful) {
            return Ok(());
        }
        let target = self.targets[0];
        let executable =
            Build::new(Compiler::Stock, Level::O0, target).executable(&self.program)?;
        let outcomes = self.stated().zip(self.ask(Debugger::Gdb, target, &executable)?);
        match outcomes
            .into_iter()
            .find(|(it, outcome)| is_doubtful(it) && *outcome != Outcome::Right)
        {
            Some((claim, outcome)) => {
                Err(format!("even at -O0, {} is {outcome:?}", claim.expression).into())
            }
            None => Ok(()),
        }
    }

    fn stated(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|it| it.value.is_some())
    }

    /// The outcome of each claim that states a value.
    fn ask(&self, debugger: Debugger, target: Target, executable: &Path) -> Result<Vec<Outcome>> {
        let question =
            |it: &Claim| Some([it.function.clone(), it.expression.clone(), it.value.clone()?]);
        let questions: Vec<_> = self.claims.iter().filter_map(question).collect();
        if questions.is_empty() {
            return Ok(Vec::new());
        }
        let request = Request { function: Some("stopped"), questions, ..Request::default() };
        let stops = observe(debugger, target, executable, &request)?;
        let answers = &stops.first().ok_or("the program never calls stop()")?.answers;
        let outcome = |(shown, [.., value]): (&Option<String>, &[String; 3])| {
            Outcome::of(shown.as_ref(), value)
        };
        Ok(answers.iter().zip(&request.questions).map(outcome).collect())
    }
}

impl Claim {
    /// Reads `FUNCTION.EXPRESSION = VALUE`, or a list of `FUNCTION.VARIABLE`.
    fn parse(text: &str, may_be_absent: bool) -> Result<Vec<Self>> {
        let claim = |subject: &str, value: Option<&str>| {
            let (function, expression) =
                subject.split_once('.').ok_or(format!("`{subject}` names no function"))?;
            let (function, expression) = (function.into(), expression.into());
            Ok(Self { function, expression, value: value.map(String::from), may_be_absent })
        };
        match text.rsplit_once(" = ") {
            Some((subject, value)) => Ok(vec![claim(subject, Some(value.trim()))?]),
            None => text.split_whitespace().map(|it| claim(it, None)).collect(),
        }
    }

    /// The variable's worst outcome at any place.
    fn worst(&self, tallies: &[Tally]) -> Result<Outcome> {
        let places = tallies.iter().flat_map(|it| &it.places);
        let own =
            places.filter(|(it, _)| it.function == self.function && it.name == self.expression);
        let worst = own.filter_map(|(_, score)| score.worst.clone()).max();
        Ok(worst.ok_or(format!("nothing states the value of {}", self.expression))?.0)
    }
}

fn choices<T: ValueEnum>(words: Vec<String>, default: &[T]) -> Result<Vec<T>> {
    if words.is_empty() {
        return Ok(default.to_vec());
    }
    words.iter().map(|word| Ok(T::from_str(word.trim_start_matches('-'), false)?)).collect()
}
