//! Compiles an IR file, and prints what the bridge sends: as a `stream` or as a `recording`.

// cargo-fuzz instruments this program too, and libFuzzer defines the hooks.
use libfuzzer_sys as _;
use mirpipe_bridge::{Client, Error, Request, Session, Toolchain, decode_stream};
use mirpipe_fuzz::TARGET;
use mirpipe_plugin_api::{Stage, ir::Function};
use std::io::Write;
use std::process::Command;

struct Idle;

impl Client for Idle {
    type State = ();
    type Done = ();
    type Error = Error;

    fn edit(&self, _: &mut Function, _: &mut ()) -> Result<(), Error> {
        Ok(())
    }

    fn finish(&self, _: Function, _: ()) -> Result<(), Error> {
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, kind, input] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: seed stream|recording FILE.ll".into());
    };
    let (toolchain, object) = (Toolchain::find()?, tempfile::NamedTempFile::new()?);
    let mut llc = Command::new(toolchain.program());
    llc.arg("-load").arg(toolchain.bridge()?).arg(input).arg("-o").arg(object.path());
    llc.args(["-filetype=obj", "-emit-call-site-info"]);
    let request = Request { stages: Stage::MACHINE.into(), threads: 1, ..Request::default() };
    let (_, mut streams) = mirpipe_bridge::run(llc, &request, |mut session: Session| {
        session.keep_stream();
        session.serve(&*TARGET, &Idle).map(|_| session.stream().to_vec())
    })?;
    let stream = &streams.pop().ok_or("llc did not run the bridge")??;
    if kind == "stream" {
        return Ok(std::io::stdout().write_all(stream)?);
    }
    for function in decode_stream(stream, &*TARGET)? {
        print!("{}", mirpipe_mir::record(&function, &*TARGET, "x86_64"));
    }
    Ok(())
}
