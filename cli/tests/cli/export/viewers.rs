//! The Firefox Profiler and speedscope read their formats.

use std::process::Command;
use std::time::{Duration, Instant};

use perfdig_analyses::text::printable;
use regex::Regex;
use serde_json::{Value, json};

use super::{awkward, of_clock, output_of, read_json, recorded, recordings, reported, sum, words};
use crate::support::{Sandbox, tool};

const PATIENCE: Duration = Duration::from_secs(120);

/// A profile that the Firefox Profiler's command line has loaded into its background process.
struct Firefox<'sandbox>(&'sandbox Sandbox);

impl<'sandbox> Firefox<'sandbox> {
    fn load(sandbox: &'sandbox Sandbox, name: &str) -> Self {
        let (firefox, started) = (Self(sandbox), Instant::now());
        // On a busy machine this gives up on the background process, which then still starts.
        let loading = firefox.command(&format!("load {name}")).output().unwrap();
        while !firefox.command("thread list").output().unwrap().status.success() {
            assert!(started.elapsed() < PATIENCE, "{loading:?}");
        }
        firefox
    }

    fn command(&self, args: &str) -> Command {
        let mut command = Command::new(tool("viewers/node_modules/.bin/profiler-cli"));
        command.args(words(args)).current_dir(self.0.path(""));
        command.env("PROFILER_CLI_SESSION_DIR", self.0.path("firefox")).env("PROFILER_CLI_NO_SYMBOLICATE", "1");
        command
    }

    fn ask(&self, args: &str) -> Value {
        serde_json::from_str(&output_of(&mut self.command(&format!("{args} --json")))).unwrap()
    }
}

impl Drop for Firefox<'_> {
    fn drop(&mut self) {
        // A second panic would hide the first.
        let _ = self.command("stop").output();
    }
}

#[test]
fn the_firefox_profiler_finds_the_reports_totals() {
    for sandbox in recordings() {
        sandbox.stdout(&words("export --no-inline -o p.firefox.json.gz"));
        let (expected, firefox, mut found) =
            (reported(&sandbox, "perf.data"), Firefox::load(&sandbox, "p.firefox.json.gz"), Vec::new());
        for thread in firefox.ask("thread list")["threads"].as_array().unwrap() {
            let mut events = expected.keys().map(|(event, _)| event);
            let is_named = |event: &&String| thread["name"].as_str().unwrap().ends_with(&format!(" ({event})"));
            let event = events.clone().find(is_named).or(events.next()).unwrap();
            let handle = thread["threadHandle"].as_str().unwrap();
            let answer = firefox.ask(&format!("thread functions --limit 100 --thread {handle}"));
            let scale = if answer["weightType"] == "tracing-ms" { 1e6 } else { 1.0 };
            found.extend(answer["functions"].as_array().unwrap().iter().map(|function| {
                let own = (function["selfSamples"].as_f64().unwrap() * scale).round() as u64;
                (event.clone(), function["name"].as_str().unwrap().to_owned(), own)
            }));
        }
        assert_eq!(sum(found), expected);
    }
}

/// The Self time and name in each row of speedscope's Sandwich view of the first profile.
fn sandwich(sandbox: &Sandbox, name: &str) -> Vec<(String, String)> {
    // This is how speedscope's own command hands it a file.
    let base64 = output_of(Command::new("base64").stdin(std::fs::File::open(sandbox.path(name)).unwrap()));
    let script = sandbox
        .write("load.js", format!("speedscope.loadFileFromBase64('{name}', {})", json!(base64.replace('\n', ""))));
    let page = tool("viewers/node_modules/speedscope/dist/release/index.html");
    let flags = "--headless --disable-quic --no-first-run --disable-background-networking --disable-component-update \
        --disable-sync --enable-unsafe-swiftshader --window-size=1200,1000 --virtual-time-budget=60000 --dump-dom";
    let mut chromium = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    // Chromium refuses to run as root with its sandbox on.
    chromium.args((output_of(Command::new("id").arg("-u")).trim() == "0").then_some("--no-sandbox"));
    chromium.args(flags.split_whitespace()).arg("--host-resolver-rules=MAP * ~NOTFOUND");
    chromium.arg(format!("--user-data-dir={}", sandbox.path("chromium").display()));
    let document = output_of(chromium.arg(format!(
        "file://{}#localProfilePath={}&view=sandwich",
        page.display(),
        script.display()
    )));
    let row = Regex::new(r"</td><td[^>]*>([^ <]+) \([^)]*\)<div.*?</span>([^<]*)</td></tr>").unwrap();
    let text = |html: &str| printable(&html.replace("&lt;", "<").replace("&gt;", ">")).into_owned();
    row.captures_iter(&document).map(|cells| (cells[1].to_owned(), text(&cells[2]))).collect()
}

#[test]
fn speedscope_shows_the_reports_totals() {
    let sandbox = recorded("demo/perf.data");
    sandbox.stdout(&words("export --no-inline -o p.speedscope.json"));
    let rows = sandwich(&sandbox, "p.speedscope.json");
    for ((_, symbol), period) in of_clock(reported(&sandbox, "perf.data")) {
        assert!(rows.contains(&(format!("{:.2}ms", period as f64 / 1e6), symbol.clone())), "{symbol}: {rows:?}");
    }
}

#[test]
fn speedscope_gets_a_profile_for_each_thread_and_event_with_the_heaviest_first() {
    let sandbox = awkward();
    sandbox.stdout(&words("export -o p.speedscope.json"));
    let rows = sandwich(&sandbox, "p.speedscope.json");
    let expected =
        [("7.00ms", "bad\u{fffd}\u{fffd}utf8"), ("5.00ms", "esc\\x1b[31m"), ("4.00ms", "a;b \"quoted\" \\ <i>")];
    assert_eq!(rows.get(..3), Some(&expected.map(|(own, name)| (own.into(), name.into()))[..]));
    let profiles = read_json(&sandbox, "p.speedscope.json")["profiles"].take();
    let brief = |profile: &Value| json!([profile["unit"], profile["endValue"]]);
    let expected = json!([["nanoseconds", 16_000_000], ["nanoseconds", 11_000_000], ["none", 6], ["none", 3]]);
    assert_eq!(profiles.as_array().unwrap().iter().map(brief).collect::<Value>(), expected);
}
