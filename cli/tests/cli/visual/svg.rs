//! Flame graphs in a browser.

use perfdig_testdata::EventSpec;
use serde_json::json;

use super::browser::Browser;
use super::{MILLISECOND, PID, Program, demo, run, two_phases};
use crate::support::Sandbox;

/// A frame's width, as a whole percentage of the graph's.
fn width(browser: &mut Browser, name: &str) -> f64 {
    (100.0 * browser.place(".frame", name)[2] / browser.place(".flame-sheet", "")[2]).round()
}

fn tooltip(browser: &mut Browser, name: &str) -> String {
    let point = browser.middle(".frame", name);
    browser.tooltip_at(point)
}

fn frame_names(browser: &mut Browser) -> Vec<String> {
    serde_json::from_value(browser.eval("[...document.querySelectorAll('.frame')].map((e) => e.textContent)")).unwrap()
}

#[test]
fn the_graph_zooms_searches_and_follows_the_keyboard() {
    let (sandbox, mut browser) = (two_phases(), Browser::start());
    run(&sandbox, "flamegraph -o out.svg");
    browser.open(&sandbox.path("out.svg"));
    assert_eq!(tooltip(&mut browser, "render"), "render [JIT] Total 30.00% 300 ms 200 samples Self 10.00% 100 ms");
    assert_eq!(width(&mut browser, "render"), 30.0);
    browser.click(".frame", "render");
    assert_eq!(frame_names(&mut browser), ["all", "app", "main", "render", "hash"]);
    assert_eq!([width(&mut browser, "render"), width(&mut browser, "hash")], [100.0, 67.0]);
    browser.click("button", "Reset zoom");
    assert_eq!(width(&mut browser, "render"), 30.0);

    // Recursion, and a match that calls another, count once.
    for (query, matched) in
        [("parse", "Matched 40.00%"), ("^(parse|hash)$", "Matched 60.00%"), ("PARSE", "No match"), ("(", "No match")]
    {
        assert_eq!(browser.search(query), matched, "{query}");
    }
    browser.press("Escape");
    assert_eq!(browser.text(".matched"), "");

    browser.press("Tab");
    browser.tooltip_at((5.0, 5.0));
    ["ArrowUp", "ArrowRight", "ArrowUp", "Enter"].into_iter().for_each(|key| browser.press(key));
    assert!(browser.text(".tooltip").starts_with("start [JIT] Total 30.00%"));
    assert_eq!(frame_names(&mut browser), ["all", "worker", "start", "compress"]);
    browser.press("Escape");
    assert_eq!(width(&mut browser, "compress"), 30.0);

    // `hash` is in two frames of 10% and 20%, which are both merged here.
    run(&sandbox, "flamegraph -o merged.svg --min-width 25");
    browser.open(&sandbox.path("merged.svg"));
    assert_eq!(browser.search("hash"), "Matched 30.00%");
    assert_eq!(browser.search("hash|compress|parse"), "Matched 70.00% to 90.00%");
}

#[test]
fn long_names_keep_their_telling_end() {
    let qualifier = "a_long_module_name::".repeat(12);
    let stack = format!("<{qualifier}Type<u8> as core::Trait>::method;{qualifier}vector<{qualifier}T>::operator<< 1\n");
    let (sandbox, mut browser) = (Sandbox::with_recording(stack.as_bytes()), Browser::start());
    run(&sandbox, "flamegraph -o out.svg");
    browser.open(&sandbox.path("out.svg"));
    assert_eq!(frame_names(&mut browser), ["all", "Type::method", "vector::operator<<"]);
}

#[test]
fn hostile_names_stay_text() {
    let names: [(&[u8], &str); 5] = [
        (b"</script><script>alert(1)</script>", "</script><script>alert(1)</script>"),
        (b"<img/src='x'onerror=\"alert(1)\">", "<img/src='x'onerror=\"alert(1)\">"),
        (b"]]>&amp;<!--<script>", "]]>&amp;<!--<script>"),
        (b"\x1b[2J\xff\xe2\x80\xae", "\\x1b[2J\u{fffd}\\u{202e}"),
        ("\u{ffff}__proto__".as_bytes(), "\u{ffff}__proto__"),
    ];
    let event = EventSpec { name: "</title><b>\x07".into(), ..EventSpec::cpu_clock() };
    let mut program = Program::new(vec![event]);
    program.recorder.comm(PID, PID, b"</title><i>\n\"'");
    let host = program.recorder.fields().string("</style><u>\x01");
    program.recorder.features.insert(3, host.bytes);
    let sandbox = program.run(0, 0, names.map(|(name, _)| name).join(&b' '), MILLISECOND).save();
    let mut browser = Browser::start();
    for command in ["flamegraph -o", "diff perf.data perf.data --flamegraph"] {
        run(&sandbox, &format!("{command} out.svg"));
        browser.open(&sandbox.path("out.svg"));
        assert_eq!(frame_names(&mut browser)[1], "</title><i>\\n\"'", "{command}");
        assert_eq!(frame_names(&mut browser)[2..], names.map(|(_, shown)| shown), "{command}");
        assert!(tooltip(&mut browser, "img").starts_with(names[1].1));
        assert_eq!(browser.eval("document.querySelectorAll('img, b, u, parsererror').length"), 0);
    }
    for command in ["html -o", "diff perf.data perf.data --html"] {
        run(&sandbox, &format!("{command} out.html"));
        browser.open(&sandbox.path("out.html"));
        let cells = browser.rows("#functions tbody tr").concat();
        assert!(names.iter().all(|(_, shown)| cells.contains(&(*shown).to_owned())), "{command}: {cells:?}");
        assert_eq!(browser.eval("document.querySelectorAll('img, b, u').length"), 0);
    }
}

/// Whether each of these frames is red, blue or grey.
fn hues<const N: usize>(browser: &mut Browser, names: [&str; N]) -> [&'static str; N] {
    names.map(|name| {
        let frame = format!("[...document.querySelectorAll('.frame')].find((e) => e.textContent === {})", json!(name));
        let fill = browser.eval(&format!("{frame}.firstChild.getAttribute('fill')"));
        let channel = |at: usize| i32::from_str_radix(&fill.as_str().unwrap()[at..at + 2], 16).unwrap();
        match channel(1) - channel(5) {
            ..-15 => "blue",
            16.. => "red",
            _ => "grey",
        }
    })
}

#[test]
fn a_differential_graph_colours_real_changes_and_keeps_vanished_code() {
    let (sandbox, mut browser) = (Sandbox::new(), Browser::start());
    let steady = "main;one 4000\nmain;two 4000\nmain;three 4000\n";
    sandbox.write("before", format!("{steady}main;noisy 2000\nmain;grows 2000\nmain;vanishes 2000\n"));
    sandbox.write("after", format!("{steady}main;noisy 2030\nmain;grows 3970\n"));
    run(&sandbox, "diff before after --flamegraph out.svg");
    browser.open(&sandbox.path("out.svg"));
    let names = ["main", "one", "noisy", "grows", "vanishes"];
    assert_eq!(hues(&mut browser, names), ["grey", "grey", "grey", "red", "blue"]);
    let vanished = tooltip(&mut browser, "vanish");
    assert!(vanished.contains("(−100.0%)") && vanished.ends_with("Verdict gone"), "{vanished}");
    browser.click("button", "Before");
    assert_eq!([width(&mut browser, "grows"), width(&mut browser, "vanishes")], [11.0, 11.0]);
    browser.click("button", "After");
    assert_eq!(width(&mut browser, "grows"), 22.0);
    assert!(!frame_names(&mut browser).contains(&"vanishes".to_owned()));

    let sandbox = demo();
    run(&sandbox, "diff perf.data slower/perf.data --flamegraph out.svg --html out.html");
    browser.open(&sandbox.path("out.svg"));
    assert_eq!(hues(&mut browser, ["find_page"]), ["red"]);
    browser.open(&sandbox.path("out.html"));
    let first = browser.rows("#functions tbody tr").remove(0);
    assert_eq!((first[0].as_str(), first[5].as_str()), ("slower", "find_page"));
    assert!(browser.text("#headline").contains("find_page"));
    assert_eq!(browser.rows(".calls tbody tr")[0], [first[4].as_str(), "count_requests"]);
}
