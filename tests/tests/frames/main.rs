//! Frames and calls in which a stack or register location easily goes wrong, read through gdb.

use mirpipe_tests::{Target, compile, gdb};

const PRELUDE: &str = r#"
#define KEEP extern "C" __attribute__((noinline))
KEEP void stop() { asm volatile("" ::: "memory"); }
KEEP void use(void *p) { asm volatile("" :: "r"(p) : "memory"); }
volatile long source = 40, sink;
KEEP void wide(long a, long b, long c, long d, long e, long f, long g, long h) {
  sink = a + b + c + d + e + f + g + h;
  if (a == 1) throw 1;
  if (a == 2) stop();
}
"#;

/// What gdb prints about the frame of `subject`, at the first call of `stop`.
fn frame(target: Target, flags: &[&str], source: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    std::fs::write(at("a.cpp"), format!("{PRELUDE}{source}")).unwrap();
    target.emit_ir(&at("a.cpp"), flags, &at("a.ll")).unwrap();
    compile("o2-debug", &at("a.ll"), &[], &at("a.o")).unwrap();
    target.link(&[&at("a.o")], &at("a")).unwrap();
    let commands = [
        "set print entry-values both",
        "set print frame-arguments all",
        "frame function subject",
        "info locals",
    ];
    gdb(target, &at("a"), "stop", &commands).unwrap()
}

#[track_caller]
fn assert_shows(target: Target, flags: &[&str], source: &str, expected: &str) {
    let transcript = frame(target, flags, source);
    assert!(transcript.contains(expected), "{target}: {transcript}");
}

#[test]
fn a_landing_pad_has_popped_the_arguments() {
    let source = "KEEP long subject(long n) { long x = 1234; use(&x);
          try { wide(n, n, n, n, n, n, source, source); } catch (...) { stop(); use(&x); }
          return x; }
        int main(int count, char **) { subject(count); }";
    assert_shows(Target::X86_64, &[], source, "\nx = 1234\n");
}

#[test]
fn stack_variables_outlast_many_pushes() {
    let source = "#define W(n) wide(n, 0, 0, 0, 0, 0, source, source);
        KEEP long subject() { long x = source; use(&x); W(3) W(4) W(5) W(6) W(2) W(7) return x; }
        int main() { subject(); }";
    assert_shows(Target::X86_64, &[], source, "\nx = 40\n");
}

#[test]
fn small_locals_are_found_in_realigned_and_probed_frames() {
    for buffer in ["alignas(4096) char buffer[64]", "char buffer[100000]"] {
        let source = format!(
            "KEEP int subject(int n) {{ {buffer}; int x = n; use(buffer); use(&x); stop(); return x + n; }}
             int main() {{ subject(source); }}"
        );
        for target in Target::ALL {
            assert_shows(target, &["-fstack-clash-protection"], &source, "\nx = 40\n");
        }
    }
}

#[test]
fn half_a_vector_is_no_entry_value() {
    let source = "typedef long Pair __attribute__((vector_size(16))); volatile Pair out;
        KEEP void subject(Pair v) { out = v; stop(); out = Pair{0, 0}; }
        int main() { subject(Pair{5, 6}); }";
    for target in Target::ALL {
        assert_shows(target, &[], source, "v@entry=<optimized out>");
    }
}
