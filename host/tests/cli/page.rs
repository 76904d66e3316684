//! The HTML page, as someone uses it in Chromium.

use crate::browser::Browser;
use crate::support::Scratch;
use serde_json::json;

const SOURCE: &str = r#"#include "gone.h"
template <class T> struct Store { static long Diff(T); };
#define TEN(x) x x x x x x x x x x
template <class T> long Store<T>::Diff(T kept) {
  long lost = 0;
  TEN(TEN(put(1);))
  lost = get();
  put(lost);
  put(kept + 1); // </script><b>text</b>
  if (get()) hidden(kept);
  return kept;
}
template struct Store<long>;
long small(long given) { put(given); return 0; }
void large() { TEN(TEN(TEN(put(2);))) }
"#;

/// The elements whose text does not fit them.
const CUT_OFF: &str = "all('body, main, main *').filter((it) => it.clientWidth && \
    !it.closest('.bar') && it.scrollWidth > it.clientWidth + 1).map((it) => it.outerHTML)";

/// Makes `page.html`, without the function `large` unless `is_large`.
fn page(is_large: bool) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("a.cpp", SOURCE);
    scratch
        .write("gone.h", "long get(); void put(long);\ninline void hidden(long n) { put(n); }\n");
    let filter = if is_large { "" } else { "--filter Diff,small" };
    scratch.ok(&format!(
        "clang-22 --target=x86_64-linux-gnu -O2 -g -fPIC -S -emit-llvm a.cpp && rm gone.h && \
         mirpipe run o2-debug a.ll {filter} --report html --report-file page.html"
    ));
    scratch
}

#[test]
fn a_large_page_leads_from_the_largest_loss_to_its_reason_and_back() {
    let scratch = page(true);
    assert!(scratch.read("page.html").len() < 60_000);
    let mut page = Browser::open(&scratch, "page.html");
    let diff = "Store<…>::Diff(long)";
    assert_eq!(page.texts(".rows a"), [diff, "small(long)", "large()"]);
    assert!(page.texts(".head button").contains(&"Lost ▼".into()));
    page.click(".head button", "Size");
    assert_eq!(page.texts(".rows a"), ["large()", diff, "small(long)"]);
    page.click(".head button", "Size ▼");
    assert_eq!(page.texts(".rows a"), ["small(long)", diff, "large()"]);
    page.click(".causes button", "the last copy");
    assert_eq!(page.texts(".rows a"), [diff]);
    page.click(".causes button", "the last copy");
    page.filter("store::DIFF");
    assert_eq!(page.texts(".rows a"), [diff]);
    assert_eq!(page.value(CUT_OFF), json!([]));

    page.click(".rows a", "Store");
    page.click(".variables button", "lost");
    assert!(page.texts(".reason").concat().contains("not assigned on every path"));
    page.click(".reason button", "Gap 1 of 2");
    let reason = page.texts(".reason").concat();
    for part in ["the last copy of the value was overwritten", "@put, csr_64, a.cpp:8", "Try:"] {
        assert!(reason.contains(part), "{reason}");
    }
    let current = page.texts(".current").concat();
    assert!(
        current.contains("CALL64") && current.contains("during the call, the last"),
        "{current}"
    );
    let top = page.value("all('.current')[0].getBoundingClientRect().top").as_f64().unwrap();
    assert!((100.0..600.0).contains(&top), "{top}");
    assert_eq!(page.value(CUT_OFF), json!([]));

    page.value("all('[aria-pressed=true]')[0].focus()");
    page.press_tab();
    assert!(page.texts(":focus").concat().starts_with("kept"));
    assert!(page.texts("[aria-pressed=true]").concat().starts_with("lost"));

    page.value(
        "new Promise((done) => { addEventListener('hashchange', () => done()); history.back(); })",
    );
    assert_eq!(page.value("all('input')[0].value"), "store::DIFF");
    assert_eq!(page.texts(".rows a"), [diff]);
    assert!(page.texts(".head button").contains(&"Size ▲".into()));
}

#[test]
fn the_listing_has_blocks_files_and_arguments_and_users_text_stays_text() {
    let scratch = page(false);
    let mut page = Browser::open(&scratch, "page.html");
    page.click(".rows a", "Store");
    assert_eq!(page.texts(".label")[..2], ["bb.0:", "bb.1:"]);
    let text = page.texts("main").concat();
    for part in [
        "a.cpp:9 put(kept + 1); // </script><b>text</b>",
        "gone.h:2 (source not available) in hidden, inlined at a.cpp:10",
        "gone.h could not be read",
        "$rdi = $rbx + 1",
    ] {
        assert!(text.contains(part), "no `{part}` in {text}");
    }
}
