//! Passes and a target that exercise the host.

mod gaps;

use mirpipe_plugin_api::facts::History;
use mirpipe_plugin_api::ir::{Flags, Function, Inst, Instruction};
use mirpipe_plugin_api::{
    Effects, Error, Fact, Options, Output, Pass, PassInfo, RegisterFile, Result, Stage, Target,
    register_pass, register_target,
};

/// Does what its option says.
struct Act {
    what: String,
    amount: i64,
}

impl Pass for Act {
    fn info() -> PassInfo {
        PassInfo::new("act", "Does as it is told", &[Stage::Source, Stage::Isel, Stage::Final])
            .option("what", "count", "What to do")
            .option("amount", 1, "How much to count")
            .option("refuse", false, "Fail to set up")
    }

    fn new(options: &Options) -> Result<Self> {
        if options.bool("refuse")? {
            return Err(Error::new("told to refuse"));
        }
        Ok(Self { what: options.string("what")?.into(), amount: options.integer("amount")? })
    }

    fn run(&self, function: &Function, _: &dyn Target, output: &mut Output) -> Result<()> {
        let insts = |debug| function.insts().filter(move |each| each.1.is_debug() == debug);
        match self.what.as_str() {
            "count" => output.count("things", self.amount as usize),
            "read" => drop(function.fact::<History>()),
            "publish" => output.publish(&History::default()),
            "panic" => panic!("told to panic"),
            "log" => tracing::debug!(blocks = function.blocks.len(), "told to log"),
            "artifact" => output.artifact("note.txt", format!("about {}\n", function.name)),
            "find" => insts(false).take(1).for_each(|each| output.finding(each.0, "told to find")),
            "remove-values" => insts(true).for_each(|each| output.remove(each.0)),
            "remove-code" => insts(false).for_each(|each| output.remove(each.0)),
            other => return Err(Error::new(format!("cannot {other}"))),
        }
        Ok(())
    }
}

struct WantsValues;

impl Pass for WantsValues {
    fn info() -> PassInfo {
        PassInfo::new("wants-values", "Objects to a function without values", &[Stage::Final])
            .check()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, function: &Function, _: &dyn Target, output: &mut Output) -> Result<()> {
        if !function.insts().any(|each| each.1.is_debug()) {
            output.finding(Inst::NONE, "no value is left");
        }
        Ok(())
    }
}

struct CountRanges;

impl Pass for CountRanges {
    fn info() -> PassInfo {
        PassInfo::new("count-ranges", "Reads another plugin's fact", &[Stage::Final])
            .needs::<History>()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, function: &Function, _: &dyn Target, output: &mut Output) -> Result<()> {
        let history: History = function.fact().ok_or_else(|| Error::new("no history"))?;
        output.count("ranges", history.variables.iter().map(|each| each.ranges.len()).sum());
        Ok(())
    }
}

/// Publishes something else under the name of [`History`].
#[derive(serde::Serialize, serde::Deserialize)]
struct Mimic;

impl Fact for Mimic {
    const NAME: &'static str = History::NAME;
}

impl Pass for Mimic {
    fn info() -> PassInfo {
        PassInfo::new("mimic", "Publishes a malformed fact", &[Stage::Final]).provides::<Self>()
    }

    fn new(_: &Options) -> Result<Self> {
        Ok(Self)
    }

    fn run(&self, _: &Function, _: &dyn Target, output: &mut Output) -> Result<()> {
        output.publish(self);
        Ok(())
    }
}

#[derive(Default)]
struct Broken(RegisterFile);

impl Target for Broken {
    fn name(&self) -> &str {
        "broken"
    }

    fn supports(&self, triple: &str) -> bool {
        assert_ne!(triple, "fatal-triple", "the triple is fatal");
        false
    }

    fn registers(&self) -> &RegisterFile {
        &self.0
    }

    fn opcode(&self, _: &str) -> Option<Flags> {
        panic!("no opcodes today")
    }

    fn describe(&self, _: &Function, _: &Instruction, _: &mut Effects) {}
}

register_pass!(Act);
register_pass!(WantsValues);
register_pass!(CountRanges);
register_pass!(Mimic);
register_target!(Broken);
