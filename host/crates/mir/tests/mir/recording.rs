//! A recording reads back as the function that was recorded.

use crate::generate::Generator;
use crate::invariants::check_recording;
use crate::{FEATURES, TARGET, changed, edits, read, try_read};
use fastrand::Rng;
use mirpipe_mir::{Module, record};
use mirpipe_plugin_api::ir::Inst;
use mirpipe_plugin_api::{Output, Stage};

#[test]
fn any_function_reads_back_equal_before_and_after_edits() {
    for seed in 0..1000 {
        let mut generator = Generator(Rng::with_seed(seed));
        let mut function = generator.function();
        check_recording(&function, &*TARGET);
        let mut output = Output::new(&function);
        edits::random(&mut generator.0, &function, &mut output);
        output.apply(&mut function).unwrap();
        check_recording(&function, &*TARGET);
    }
}

#[test]
fn joined_recordings_keep_their_stages_and_take_edits() {
    let mut function = read(FEATURES);
    let mut text = record(&function, &*TARGET, "x86_64-linux");
    function.stage = Stage::PostRegalloc;
    text += &record(&function, &*TARGET, "x86_64-linux");
    let module = Module::parse(&text).unwrap();
    assert_eq!((module.is_recording(), module.triple()), (true, Some("x86_64-linux")));
    assert_eq!(module.write(&try_read(&text).unwrap(), &*TARGET).unwrap(), text);

    let mut output = Output::new(&function);
    output.remove(Inst(1));
    output.apply(&mut function).unwrap();
    let again = try_read(&module.write(&[function], &*TARGET).unwrap()).unwrap();
    let shapes: Vec<_> = again.iter().map(|each| (each.stage, each.insts().count())).collect();
    assert_eq!(shapes, [(Stage::Final, 20), (Stage::PostRegalloc, 19)]);
}

#[test]
fn a_damaged_or_newer_recording_is_refused() {
    let text = record(&read(FEATURES), &*TARGET, "x86_64");
    for (old, new, message) in [
        ("recording: 2", "recording: 3", "up to version 2"),
        ("debug-location !1", "debug-location !100", "has no location"),
        ("parent: 0", "parent: 1", "after its parent"),
        ("inst: 9", "inst: 90", "has no inst 90"),
        ("\n...\n", "\n", "cut short"),
    ] {
        let error = try_read(&changed(&text, old, new)).map(drop).expect_err(message);
        assert!(error.message.contains(message), "{error}");
    }
}
