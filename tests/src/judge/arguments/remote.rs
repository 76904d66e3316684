//! Just enough of gdb's remote protocol to stop a program under qemu and read it.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use crate::debugger::Emulator;
use crate::{Result, Target};

/// csmith programs need not end. One that runs this long between breakpoints is left there.
const PATIENCE: Duration = Duration::from_secs(10);

/// The low 64 bits of each register, by DWARF number.
#[derive(Clone)]
pub(super) struct Registers {
    pub(super) pc: u64,
    values: Vec<(u16, u64)>,
}

impl Registers {
    pub(super) fn get(&self, register: u16) -> Option<u64> {
        self.values.iter().find(|&&(number, _)| number == register).map(|&(_, value)| value)
    }
}

pub(super) struct Remote {
    target: Target,
    stream: BufReader<UnixStream>,
    _emulator: Emulator,
}

impl Remote {
    pub(super) fn start(target: Target, executable: &Path) -> Result<Self> {
        let emulator = Emulator::start(target, executable, false)?;
        // The socket exists a moment before qemu listens on it.
        let mut attempts = (0..200).map(|attempt| {
            std::thread::sleep(Duration::from_millis(attempt));
            UnixStream::connect(&emulator.socket)
        });
        let stream =
            attempts.find_map(|attempt| attempt.ok()).ok_or("qemu does not accept a debugger")?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let mut remote = Remote { target, stream: BufReader::new(stream), _emulator: emulator };
        // qemu gives single registers only to a client that has asked for their description.
        remote.ask("qXfer:features:read:target.xml:0,ffb")?;
        Ok(remote)
    }

    fn ask(&mut self, request: &str) -> std::io::Result<String> {
        let checksum = request.bytes().fold(0, u8::wrapping_add);
        // The plus acknowledges the previous reply.
        self.stream.get_mut().write_all(format!("+${request}#{checksum:02x}").as_bytes())?;
        let mut reply = Vec::new();
        self.stream.skip_until(b'$')?;
        self.stream.read_until(b'#', &mut reply)?;
        self.stream.read_exact(&mut [0; 2])?;
        reply.pop();
        Ok(String::from_utf8_lossy(&reply).into_owned())
    }

    pub(super) fn set_breakpoint(&mut self, address: u64, wanted: bool) -> Result<()> {
        match &*self.ask(&format!("{}0,{address:x},1", if wanted { 'Z' } else { 'z' }))? {
            "OK" => Ok(()),
            reply => Err(format!("qemu answers {reply:?} to a breakpoint at {address:#x}").into()),
        }
    }

    /// Runs one instruction, or to the next breakpoint. False once the program has no more to show.
    pub(super) fn resume(&mut self, step: bool) -> Result<bool> {
        match self.ask(if step { "s" } else { "c" }) {
            Ok(reply) if reply.starts_with("T05") => Ok(true),
            Ok(reply) if reply.starts_with('W') => Ok(false),
            Ok(reply) => Err(format!("the program stopped with {reply:?}").into()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub(super) fn registers(&mut self) -> Result<Registers> {
        let all = self.ask("g")?;
        let word = |index: usize| {
            all.get(index * 16..).and_then(little_endian).ok_or("qemu sent too few registers")
        };
        // DWARF's numbers in the stub's order; then the first vector register, in both numberings.
        let (order, stub_vector, dwarf_vector): (Vec<u16>, _, _) = match self.target {
            Target::X86_64 => ([0, 3, 2, 1].into_iter().chain(4..16).collect(), 49, 17),
            Target::Aarch64 => ((0..32).collect(), 34, 64),
        };
        let pc = word(order.len())?;
        let mut values = Vec::new();
        for (index, number) in order.into_iter().enumerate() {
            values.push((number, word(index)?));
        }
        // Eight carry arguments, and AArch64 preserves eight more.
        for n in 0..if self.target == Target::Aarch64 { 16 } else { 8 } {
            let value = little_endian(&self.ask(&format!("p{:x}", stub_vector + n))?);
            values.push((dwarf_vector + n, value.ok_or("qemu sent no vector register")?));
        }
        Ok(Registers { pc, values })
    }

    /// Up to eight bytes, if they are mapped.
    pub(super) fn memory(&mut self, address: u64, size: u8) -> Option<u64> {
        let reply = self.ask(&format!("m{address:x},{size:x}")).ok()?;
        (reply.len() == usize::from(size) * 2).then(|| little_endian(&format!("{reply:0<16}")))?
    }
}

fn little_endian(hex: &str) -> Option<u64> {
    u64::from_str_radix(hex.get(..16)?, 16).ok().map(u64::swap_bytes)
}
