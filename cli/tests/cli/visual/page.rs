//! The HTML report in a browser. Its numbers are checked against `perfdig report`.

use std::collections::BTreeMap;

use perfdig_testdata::EventSpec;
use serde_json::Value;

use super::browser::Browser;
use super::{MILLISECOND, Program, demo, run, two_phases};
use crate::support::Sandbox;

/// Self and Children of each function, in percent.
type Shares = BTreeMap<String, [f64; 2]>;

fn reported(sandbox: &Sandbox, flags: &str) -> Shares {
    let command = format!("report --format json -g none --sort symbol --percentage relative {flags}");
    let report: Value = serde_json::from_str(&run(sandbox, &command)).unwrap();
    let row = |row: &Value| {
        let name =
            format!("{}{}", row["symbol"].as_str().unwrap(), if row["inlined"] == true { " (inlined)" } else { "" });
        (name, ["overhead", "children"].map(|share| row[share].as_f64().unwrap()))
    };
    report["rows"].as_array().unwrap().iter().map(row).collect()
}

fn number(cell: &str) -> f64 {
    if cell.is_empty() { 0.0 } else { cell.trim_matches(['≥', '%']).parse().unwrap() }
}

/// The table must have the report's rows and numbers. One marked `≥` may be lower.
#[track_caller]
fn assert_agrees(browser: &mut Browser, sandbox: &Sandbox, flags: &str) {
    let (expected, rows) = (reported(sandbox, flags), browser.rows("#functions tbody tr"));
    assert_eq!(rows.len(), expected.len(), "{flags}: {rows:?} {expected:?}");
    for row in rows {
        for (cell, share) in [&row[0], &row[2]].into_iter().zip(expected[&row[4]]) {
            let is_bound = cell.starts_with('≥') && number(cell) < share;
            assert!(is_bound || (number(cell) - share).abs() < 0.0051, "{flags}: {row:?}, not {share}");
        }
    }
}

/// Drags between two fractions of the timeline, and gives the flag that the page offers for that range.
fn select_range(browser: &mut Browser, from: f64, to: f64) -> String {
    let [x, y, width, _] = browser.place(".track", "");
    browser.drag((x + from * width, y + 8.0), (x + to * width, y + 8.0));
    browser.text(".summary code")
}

/// The tooltip of the frame at a depth and a fraction of the width.
fn frame_at(browser: &mut Browser, depth: u32, across: f64) -> String {
    let [x, y, width, _] = browser.place("#graph canvas", "");
    browser.tooltip_at((x + across * width, y + 19.0 * f64::from(depth) + 9.0))
}

fn names(browser: &mut Browser) -> Vec<String> {
    browser.rows("#functions tbody tr").into_iter().map(|mut row| row.remove(4)).collect()
}

fn calls(browser: &mut Browser) -> [String; 2] {
    [1, 2].map(|table| browser.text(&format!(".calls .table:nth-child({table}) tbody")))
}

#[test]
fn every_view_follows_the_range_the_threads_and_the_event() {
    let (sandbox, mut browser) = (two_phases(), Browser::start());
    run(&sandbox, "html -o out.html");
    browser.open(&sandbox.path("out.html"));
    assert_eq!(browser.text("summary"), "made-up, x86_64 · 0.700 s");
    assert_agrees(&mut browser, &sandbox, "--event cpu-clock");
    browser.click("#functions td", "parse");
    assert_eq!(calls(&mut browser), ["40.00% load 10.00% parse", "10.00% hash 10.00% parse"]);
    browser.click(".calls td", "hash");
    assert_eq!(calls(&mut browser), ["20.00% render 10.00% parse", ""]);
    assert!(frame_at(&mut browser, 3, 0.1).starts_with("load [JIT] Total 40.00% 400 ms"));

    let range = select_range(&mut browser, 0.3, 0.8);
    assert_agrees(&mut browser, &sandbox, &format!("--event cpu-clock {range}"));
    let range = select_range(&mut browser, 0.95, 0.7);
    assert_agrees(&mut browser, &sandbox, &format!("--event cpu-clock {range}"));
    assert_eq!(calls(&mut browser)[0].split_once(' ').unwrap().1, "render");
    assert!(frame_at(&mut browser, 3, 0.1).starts_with("render"));
    browser.click("button", "Show all");

    browser.click(".lane button", "app 7");
    browser.click(".lane button", "worker 9");
    assert_agrees(&mut browser, &sandbox, "--event cpu-clock --tid 7,9");
    browser.click("button", "Show all");

    browser.eval("document.querySelector('#event').focus()");
    browser.press("ArrowDown");
    assert_agrees(&mut browser, &sandbox, "--event page-faults");
    assert!(browser.text(".summary").starts_with("2.50k events in 100 samples"));
}

#[test]
fn the_page_zooms_sorts_searches_and_follows_the_keyboard() {
    let (sandbox, mut browser) = (two_phases(), Browser::start());
    run(&sandbox, "html -o out.html");
    browser.open(&sandbox.path("out.html"));
    let [x, y, width, _] = browser.place("#graph canvas", "");
    let render = (x + 0.5 * width, y + 3.5 * 19.0);
    browser.drag(render, render);
    assert_eq!(browser.text("#detail h2"), "render");
    assert!(frame_at(&mut browser, 4, 0.1).starts_with("hash [JIT] Total 20.00%"));
    browser.click("button", "Bottom up");
    assert!(frame_at(&mut browser, 1, 0.4).starts_with("hash [JIT] Total 30.00%"));
    assert!(frame_at(&mut browser, 2, 0.35).starts_with("parse [JIT] Total 10.00%"));

    browser.click("#functions th button", "Total %");
    assert_eq!(names(&mut browser)[..3], ["main", "load", "parse"]);
    browser.click("#functions th button", "Function");
    browser.click("#functions th button", "Function");
    assert_eq!(names(&mut browser)[..2], ["start", "render"]);
    assert_eq!(browser.search("parse|hash"), "Matched 60.00%");
    assert_eq!(names(&mut browser), ["parse", "hash"]);

    // From the search box: the theme, the two ends of the range, and on to the table.
    ["Tab", "Tab", "Tab", "ArrowLeft", "ArrowLeft"].into_iter().for_each(|key| browser.press(key));
    assert_eq!(browser.text(".summary code"), "--time 1,1.671999999");
    while browser.eval("document.activeElement.tagName") != "TR" {
        browser.press("Tab");
    }
    browser.press("ArrowDown");
    assert_eq!(browser.text("#detail h2"), "hash");

    let background = "getComputedStyle(document.body).backgroundColor";
    let light = browser.eval(background);
    browser.click("#theme", "");
    assert_ne!(browser.eval(background), light);
}

#[test]
fn totals_stay_exact_when_frames_are_merged() {
    let (mut random, mut program) = (fastrand::Rng::with_seed(1), Program::new(vec![EventSpec::cpu_clock()]));
    let (mut all, mut a_calls_b) = (0, 0);
    for _ in 0..9000 {
        let functions: Vec<String> = (0..40).map(|_| random.lowercase().to_string()).collect();
        let (stack, period) = (functions.join(" "), random.u64(1..MILLISECOND));
        (all, a_calls_b) = (all + period, a_calls_b + if stack.contains("a b") { period } else { 0 });
        program.run(0, random.i32(0..3), stack, period);
    }
    let (sandbox, mut browser) = (program.save(), Browser::start());
    for command in ["flamegraph", "html"] {
        let [one, three] = [1, 3].map(|jobs| run(&sandbox, &format!("{command} -o - --jobs {jobs}")));
        assert!(one == three, "{command} depends on --jobs");
        sandbox.write("out.html", one);
    }
    browser.open(&sandbox.path("out.html"));
    assert!(browser.text("#remark").contains("are merged"));
    assert!(!browser.text("#functions").contains('≥'));
    assert_agrees(&mut browser, &sandbox, "");
    assert_eq!(browser.search("^b$"), format!("Matched {:.2}%", reported(&sandbox, "")["b"][1]));
    assert!(calls(&mut browser)[0].contains(&format!("{:.2}% a", 100.0 * a_calls_b as f64 / all as f64)));
    browser.press("Escape");

    let range = select_range(&mut browser, 0.2, 0.6);
    assert!(browser.rows("#functions tbody tr").iter().all(|row| !row[0].contains('≥') && row[2].contains('≥')));
    assert_agrees(&mut browser, &sandbox, &range);
}

#[test]
fn a_real_recording_shows_inlined_functions_and_source_only_on_request() {
    let (sandbox, mut browser) = (demo(), Browser::start());
    for flag in ["--no-inline", "--inline"] {
        run(&sandbox, &format!("html -o out.html {flag}"));
        browser.open(&sandbox.path("out.html"));
        assert_agrees(&mut browser, &sandbox, flag);
        assert_eq!(browser.eval("document.querySelector('.source')"), Value::Null);
    }

    let notes = sandbox.run(&["html", "-o", "out.html", "--source"]).stderr;
    assert!(notes.contains("such as ./testdata/demo/logstat.c; --source-map"), "{notes}");
    let recorded = "./testdata/demo/";
    run(&sandbox, &format!("html -o out.html --source-map {recorded}=."));
    browser.open(&sandbox.path("out.html"));
    browser.click("#functions td", "find_page");
    browser.click("button", "Source");
    let source = std::fs::read_to_string(sandbox.path("logstat.c")).unwrap().replace('\t', "    ");
    let lines = browser.rows(".source tr");
    for line in &lines {
        assert_eq!(Some(line[2].as_str()), source.lines().nth(number(&line[1]) as usize - 1));
    }
    let sum: f64 = lines.iter().map(|line| number(&line[0])).sum();
    assert!((sum - reported(&sandbox, "")["find_page"][0]).abs() < 0.05, "{lines:?}");
    assert!(!browser.text(".source").contains("does not match"));

    // A bundle brings the text along.
    sandbox.write(format!("{recorded}logstat.c"), &source);
    run(&sandbox, "bundle create --sources -o demo.bundle");
    sandbox.write(format!("{recorded}logstat.c"), "int main;\n");
    run(&sandbox, "html -i demo.bundle -o bundled.html --source");
    browser.open(&sandbox.path("bundled.html"));
    browser.click("#functions td", "find_page");
    assert_eq!(browser.rows(".source tr"), lines);

    run(&sandbox, "html -o stale.html --source");
    browser.open(&sandbox.path("stale.html"));
    browser.click("button", "Source");
    assert!(browser.text(".source").contains("does not match the build"));
}
