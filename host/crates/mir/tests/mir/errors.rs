//! Bad input gets a message with its place; deep and long input needs no stack.

use crate::{FEATURES, block, changed, read, try_read};
use mirpipe_mir::decode;

#[track_caller]
fn refused(text: &str, message: &str) -> mirpipe_mir::Error {
    let error = try_read(text).map(drop).expect_err(message);
    assert!(error.message.contains(message), "`{error}` lacks `{message}`");
    error
}

#[test]
fn each_fault_is_named_at_its_place() {
    let faults = [
        ("$edi, 2", "$edx9, 2", "$edx9", "has no register `$edx9`"),
        ("%bb.1, 4", "%bb.8, 4", "8", "there is no block `bb.8`"),
        ("%stack.1 +", "%stack.5 +", "%stack.5", "`stack` has no object 5"),
        ("%const.0", "%const.1", "1", "`constants` has no entry 1"),
        ("DBG_LABEL !16", "DBG_LABEL !99", "!99", "`!99` is not defined"),
        (
            "DBG_LABEL !16",
            "DBG_LABEL !13",
            "!13",
            "expected a DILabel, but this is a DILocalVariable",
        ),
        ("$noreg, !13", "$noreg, <0x55d0>", "<0x55d0>", "llc printed an address"),
        ("DW_OP_plus,", "DW_OP_pluss,", "DW_OP_pluss", "expected a DWARF operator"),
        ("fragment, 0, 32)", "fragment, 0)", ")", "lacks an argument"),
        ("arg, 1, DW", "arg, 2, DW", "DBG_VALUE_LIST", "uses operand 2"),
        ("number 1,", "number 4294967296,", "4294967296", "out of range"),
        ("line: 11", "line: 99999999999999999999", "99999999999999999999", "out of range"),
        ("offset: 9", "offset: 8", "8", "has no call at this offset"),
        ("bb.2:", "bb.1:", "bb.1:", "defined twice"),
        ("    }\n", "", "{", "never closed"),
        ("nop\", 9", "nop, 9", "\"", "never closed"),
        ("name: f\n", "name: h\n", "h", "the IR has no function `h`"),
        ("(scope: !4, file", "(scope: !7, file", "!6", "cyclic"),
        ("column: 7, scope: !7)", "scope: !7, inlinedAt: !20)", "!20", "cyclic"),
        ("\"s16\", baseType: !9", "\"s16\", baseType: !11", "!10", "cyclic"),
    ];
    for (old, new, at, message) in faults {
        let text = changed(FEATURES, old, new);
        let error = refused(&text, message);
        assert_eq!(&text[error.span.clone()], at, "{error}");
        let line = text.lines().nth(error.line as usize - 1).unwrap();
        assert!(line[error.column as usize - 1..].starts_with(at), "{error}");
    }
}

#[test]
fn columns_count_characters() {
    let error = refused(&block("CALL64pcrel32 @\"größe\", $nope"), "no register");
    assert_eq!((error.line, error.column), (5, 29));
}

#[test]
fn other_kinds_of_file_are_named() {
    refused("", "empty");
    refused(" \r\n", "empty");
    refused("# RUN: llc\n", "only comments");
    refused("#include <stdio.h>\nint main(void) { return 0; }\n", "C or C++ source");
    refused("int f(int x) {\n  return x;\n}\n", "C or C++ source");
    refused("; ModuleID = 'a.c'\n", "LLVM IR");
    refused("\t.text\n", "assembly");
    refused(&FEATURES.replace('\n', "\r"), "bare CR");
    refused(&format!("$ cat a.mir\n{FEATURES}"), "only comments may stand before");
    refused(&changed(FEATURES, "DBG_PHI $edi", "DBG_PHI\u{a0}$edi"), "no-break space");
    refused("Dear reader\n", "starts with a `---` line");
    for (bytes, message) in [
        (&b"\x7fELF\x02\x01"[..], "ELF object"),
        (b"BC\xc0\xde", "bitcode"),
        (b"\xff\xfe-\0-\0", "UTF-16"),
        (b"\x01\0\x02", "binary"),
        (b"---\nname: gr\xf6\xdfe", "2:9: the text is not UTF-8"),
    ] {
        assert!(decode(bytes).unwrap_err().to_string().contains(message), "{message}");
    }
}

#[test]
fn a_truncated_file_is_refused() {
    let printed = changed(FEATURES, "tracksReg", "exposesReturnsTwice: false\ntracksReg");
    let known_as_printed = printed.find("\ntracksReg").unwrap();
    let whole = printed.rfind("\n...").unwrap() + 1;
    for end in 0..whole {
        let before = &printed[end.saturating_sub(20)..end];
        let error = try_read(&printed[..end]).map(drop).expect_err(before);
        assert!(
            end < known_as_printed || error.message.contains("cut short"),
            "{before:?}: {error}"
        );
    }
    assert!(try_read(&printed[..whole]).is_ok());
}

#[test]
fn ir_needs_machine_functions_only_if_it_defines_some() {
    let file = |function: &str| format!("--- |\n  {function}\n...\n");
    refused(&file("define void @f() { ret void }"), "no machine function follows");
    for function in ["declare void @f()", "define available_externally void @f() { ret void }"] {
        assert!(try_read(&file(function)).unwrap().is_empty());
    }
}

#[test]
fn nesting_and_register_numbers_have_limits() {
    let deep = |open: &str| open.repeat(100_000);
    refused(
        &changed(FEATURES, "stackSize: 24", &format!("stackSize: {}", deep("["))),
        "nests more",
    );
    refused(&changed(FEATURES, "stackSize: 24", &deep("- ")), "nests more");
    let location = format!("RET64 debug-location {}", deep("!DILocation(inlinedAt: "));
    refused(&block(&location), "nest more");
    refused(&block("%2000000000:gr32 = MOV32ri 1"), "virtual register numbers stop at");
    let sparse = |n| changed(&block("%900000:gr32 = MOV32ri 1"), "name: f", &format!("name: f{n}"));
    refused(&(0..1000).map(sparse).collect::<String>(), "than the limit");
}

/// `FEATURES` with more nodes, numbered from 100, and `!17` as given.
fn with_nodes(count: u32, node: impl Fn(u32) -> String, location: &str) -> String {
    let nodes: String = (100..100 + count).map(|n| format!("  !{n} = {}\n", node(n))).collect();
    let old = "  !17 = !DILocation(line: 11, column: 5, scope: !4)\n";
    changed(FEATURES, old, &format!("{nodes}  !99 = !DILocation(scope: !4)\n  !17 = {location}\n"))
}

fn nested_block(n: u32) -> String {
    format!("!DILexicalBlock(scope: !{})", if n == 100 { 4 } else { n - 1 })
}

#[test]
fn long_chains_need_no_stack() {
    let blocks = with_nodes(100_000, nested_block, "!DILocation(scope: !100099)");
    assert!(read(&blocks).metadata.scopes.len() > 100_000);
    let call = |n| format!("distinct !DILocation(scope: !5, inlinedAt: !{})", n - 1);
    let calls = with_nodes(100_000, call, "!DILocation(scope: !5, inlinedAt: !100099)");
    assert!(read(&calls).metadata.scopes.len() > 100_000);
    let typedef = |n| {
        format!(
            "!DIDerivedType(tag: DW_TAG_typedef, baseType: !{})",
            if n == 100 { 9 } else { n - 1 }
        )
    };
    let types = with_nodes(100_000, typedef, "!DILocation(scope: !4)");
    let metadata = read(&changed(&types, "type: !11", "type: !100099")).metadata;
    assert!(metadata.variables.iter().any(|var| var.argument == 1 && var.bits == 16));
}

#[test]
fn inlining_cannot_multiply_scopes_without_limit() {
    let node = |n| match n {
        ..2100 => nested_block(n),
        _ => format!(
            "distinct !DILocation(scope: !2099, inlinedAt: !{})",
            if n == 2100 { 99 } else { n - 1 }
        ),
    };
    refused(&with_nodes(4000, node, "!DILocation(scope: !4, inlinedAt: !4099)"), "than the limit");
}
