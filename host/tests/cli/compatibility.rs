//! Plugins and hosts that were built against different versions of plugin-api.
//!
//! Each test builds an edited copy of the crate, with a plugin and a small host on top of it.

use crate::support::{Scratch, library, repository};
use mirpipe_plugin_api::abi::VERSION;
use std::sync::{Mutex, PoisonError};

const MANIFEST: &str = r#"
[package]
name = "other"
edition = "2024"

[lib]
crate-type = ["cdylib"]

[dependencies]
libloading.workspace = true
mirpipe-plugin-api.workspace = true
serde.workspace = true
tracing.workspace = true
"#;

/// A host that runs every pass of the libraries that it is given.
const HOST: &str = r#"
use mirpipe_plugin_api::abi::{Logger, Plugin};
use mirpipe_plugin_api::{Options, Output, ir::Function};

struct Quiet;

impl Logger for Quiet {
    fn enabled(_: tracing::Level, _: &str) -> bool { false }
    fn log(_: tracing::Level, _: &str, _: &str) {}
}

fn main() {
    let (mut passes, mut targets) = (Vec::new(), Vec::new());
    for path in std::env::args().skip(1) {
        let plugin = unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(&path).unwrap()));
            Plugin::from_symbol::<Quiet>(*library.get(Plugin::SYMBOL.as_bytes()).unwrap()).unwrap()
        };
        println!("{path} {} {}", plugin.version(), plugin.has_addition());
        let (infos, own) = plugin.contents().unwrap();
        passes.extend(infos.into_iter().filter(|info| info.name == "act").map(|i| (plugin, i)));
        targets.extend(own);
    }
    for (plugin, info) in passes {
        let pass = plugin.new_pass(&info.name, &Options::defaults(&info)).unwrap();
        for target in &targets {
            let function = Function::default();
            let mut output = Output::new(&function);
            pass.run(&function, target, &mut output).unwrap();
            println!("{:?}", output.counts().collect::<Vec<_>>());
        }
    }
}
"#;

/// In a file of plugin-api, some text and what replaces it.
type Edit = (&'static str, &'static str, &'static str);

/// A new function in the root table and in the targets' table, and a new manifest key.
const ADDITIONS: &[Edit] = &[
    ("abi/tables.rs", "Answer<RawTarget>,\n}", "Answer<RawTarget>, pub added: u32 }"),
    ("abi/tables.rs", "ROption<Relocations>>,\n}", "ROption<Relocations>>, pub added: u32 }"),
    ("abi/export.rs", "Root { manifest", "Root { added: 1, manifest"),
    ("abi/export.rs", "TargetTable { supports", "TargetTable { added: 1, supports"),
    ("pass.rs", "pub struct PassInfo {", "pub struct PassInfo { pub added: Vec<u32>,"),
    (
        "abi/import.rs",
        "impl Plugin {",
        "impl Plugin { pub fn has_addition(&self) -> bool { self.root.added().is_some() }",
    ),
];

/// Builds the test plugin as `other.so` against an edited plugin-api, and with `host` a `./host`.
fn build(version: &str, edits: &[Edit], host: bool) -> Scratch {
    static BUILD_FOLDER: Mutex<()> = Mutex::new(());
    let scratch = Scratch::new();
    scratch.ok("mkdir -p other/src && cp -r \"$REPOSITORY\"/{plugin-api,Cargo.lock} . \
                && cp \"$REPOSITORY\"/host/tests/plugin/src/*.rs other/src");
    let mut workspace: toml::Table =
        std::fs::read_to_string(repository().join("Cargo.toml")).unwrap().parse().unwrap();
    workspace.remove("profile");
    workspace["workspace"]["members"] = vec!["plugin-api", "other"].into();
    workspace["workspace"]["package"]["version"] = version.into();
    scratch.write("Cargo.toml", workspace.to_string());
    scratch.write("other/Cargo.toml", MANIFEST);
    if host {
        scratch.write("other/src/main.rs", HOST);
    }
    for (file, old, new) in edits {
        let name = format!("plugin-api/src/{file}");
        let text = scratch.read(&name);
        assert!(text.contains(old), "{file} has no `{old}`");
        scratch.write(&name, text.replacen(old, new, 1));
    }
    let _alone = BUILD_FOLDER.lock().unwrap_or_else(PoisonError::into_inner);
    let (cargo, folder) = (env!("CARGO"), concat!(env!("CARGO_TARGET_TMPDIR"), "/compatibility"));
    // Cargo judges by modification time, and another test may have built these names just now.
    scratch.ok(&format!(
        "touch plugin-api/src/lib.rs other/src/* && CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0 \
         '{cargo}' build --offline --target-dir '{folder}' && cp '{folder}/debug/libother.so' other.so"
    ));
    if host {
        scratch.ok(&format!("cp '{folder}/debug/other' host"));
    }
    scratch
}

#[test]
fn after_compatible_additions_old_plugins_load_in_any_order_and_new_ones_need_the_new_host() {
    let (release, patch) = VERSION.rsplit_once('.').unwrap();
    let next = format!("{release}.{}", patch.parse::<u32>().unwrap() + 1);
    let scratch = build(&next, ADDITIONS, true);
    std::os::unix::fs::symlink(library("mirpipe_target_x86"), scratch.path("x86.so")).unwrap();
    let (old, new) = (format!("./test.so {VERSION} false"), format!("./other.so {next} true"));
    for order in ["test,x86,other", "other,test,x86", "x86,other,test", "test,other,x86"] {
        let ran = scratch.ok(&format!("./host ./{{{order}}}.so")).prints(&[&old, &new]);
        // Each of two passes ran with each of three targets.
        assert_eq!(ran.stdout.matches("[(\"things\", 1)]").count(), 6);
    }
    scratch.refused("mirpipe plugins --plugin other.so", &["other.so", "newer", &next, VERSION]);
}

#[test]
fn a_plugin_of_an_earlier_release_is_refused_with_both_versions() {
    let words = ["other.so", "rebuild the plugin", "0.1.0", VERSION];
    build("0.1.0", &[], false).refused("mirpipe plugins --plugin other.so", &words);
}

#[test]
fn a_changed_layout_is_refused_even_under_the_same_version() {
    let grown = ("ir/frame.rs", "pub struct Frame {", "pub struct Frame { pub added: u64,");
    let words = ["other.so", "incompatible", VERSION];
    build(VERSION, &[grown], false).refused("mirpipe plugins --plugin other.so", &words);
}
