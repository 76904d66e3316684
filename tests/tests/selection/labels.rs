//! Labels, in a program that is full of them.

use mirpipe_tests::dwarf::Summary;
use mirpipe_tests::{
    Result, Target, assert_same_code, compile, corpus, gdb, mirpipe, run, stock, tool,
};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

/// Labels in the order in which the interpreter first reaches them.
const STOPS: [(&str, &str); 12] = [
    ("threaded", "do_push"),
    ("threaded", "do_mul"),
    ("threaded", "do_emit"),
    ("threaded", "do_branch"),
    ("threaded", "do_max"),
    ("threaded", "do_halt"),
    ("pipeline", "fetch"),
    ("pipeline", "decode"),
    ("pipeline", "execute"),
    ("pipeline", "retire"),
    ("settle", "chosen"),
    ("settle", "release"),
];

#[test]
fn gdb_stops_at_labels_and_none_loses_its_address() -> Result<()> {
    for target in Target::ALL {
        let folder = tempfile::tempdir()?;
        let at = |name: &str| folder.path().join(name);
        let ir = corpus::ir("interpreter", target)?;
        stock(&ir, &[], &at("stock.o"))?;
        compile("o2-debug", &ir, &["--verify-each"], &at("ours.o"))?;
        assert_same_code(&at("stock.o"), &at("ours.o"))?;
        let [stock, ours] = ["stock", "ours"].map(|name| -> Result<_> {
            let library = at(&format!("{name}.so"));
            target.link_with_lld(&at(&format!("{name}.o")), &library)?;
            let entities = Summary::read(&library)?.entities.into_iter();
            let mut copies = BTreeMap::<_, usize>::new();
            for (identity, all) in entities {
                let placed = all.iter().filter(|it| it.address.is_some()).count();
                *copies.entry((identity.function, identity.name)).or_default() += placed;
            }
            copies.retain(|_, placed| *placed > 0);
            Ok(copies)
        });
        let (stock, ours) = (stock?, ours?);
        assert!(stock.len() >= 25, "{target}: only {} labels", stock.len());
        let lost = stock.iter().find(|&(label, copies)| ours.get(label) < Some(copies));
        assert_eq!(lost, None, "{target}");

        target.link(&[&at("ours.o")], &at("program"))?;
        let step = |(function, label)| {
            [format!("tbreak {function}:{label}"), "continue".into(), "info symbol $pc".into()]
        };
        let commands: Vec<_> = STOPS.into_iter().flat_map(step).collect();
        let commands: Vec<_> = commands.iter().map(String::as_str).collect();
        let shown = gdb(target, &at("program"), "main", &commands)?;
        let stops: Vec<_> = shown.lines().filter(|line| line.contains(" in section ")).collect();
        let functions: Vec<_> = stops.iter().filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(functions, STOPS.map(|stop| stop.0), "{target}:\n{shown}");
        assert_eq!(stops.iter().collect::<BTreeSet<_>>().len(), STOPS.len(), "{target}:\n{shown}");
    }
    Ok(())
}

/// Each `DBG_LABEL` with its function, its block, and how many calls and stores precede it there.
fn places(mir: &str) -> BTreeSet<(&str, &str, usize, &str)> {
    let (mut function, mut block, mut effects) = ("", "", 0);
    let mut all = BTreeSet::new();
    for line in mir.lines() {
        if let Some(name) = line.strip_prefix("name:") {
            function = name.trim();
        } else if line.starts_with("  bb.") {
            (block, effects) = (line.trim(), 0);
        } else if let Some(label) = line.trim().strip_prefix("DBG_LABEL ") {
            all.insert((function, block, effects, label));
        } else if line.contains(", csr_") || line.contains("store (") {
            effects += 1;
        }
    }
    all
}

#[test]
fn labels_return_to_where_llvm_had_them() -> Result<()> {
    for target in Target::ALL {
        let mut llc = tool("llc-22");
        llc.args(["-O2", "-relocation-model=pic", "-stop-after=finalize-isel", "-o", "-"]);
        let selected = run(llc.arg(corpus::ir("interpreter", target)?))?;
        let stripped: Vec<_> = selected.lines().filter(|it| !it.contains("DBG_LABEL")).collect();
        let file = tempfile::Builder::new().suffix(".mir").tempfile()?;
        fs::write(&file, stripped.join("\n"))?;
        let arguments = ["run", "--passes=sdag-labels", "--report=none", "-o", "-"];
        let ours = run(mirpipe().args(arguments).arg(file.path()))?;
        assert!(places(&selected).len() >= 25);
        assert_eq!(places(&ours), places(&selected), "{target}");
    }
    Ok(())
}
