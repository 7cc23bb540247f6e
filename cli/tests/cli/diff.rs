//! `perfdig diff` on made-up runs, whose true changes are known. The statistics have simulations of their own.

mod folded;
mod judged;
mod matching;
mod perf_table;

use fastrand::Rng;
use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};
use serde_json::Value;

use crate::support::Sandbox;

/// Stacks, as in `main;parse`, each with its number of samples.
type Work<'text> = [(&'text str, usize)];

const BASE: [(&str, usize); 4] =
    [("main;load;decode", 1000), ("main;transform", 1500), ("main;store;compress", 1250), ("main;store;checksum", 750)];

/// A run of generated code, which a map beside the recording names.
struct Run {
    event: EventSpec,
    period: u64,
    /// In time order.
    stacks: Vec<String>,
}

impl Run {
    /// The samples come in a random order.
    fn of(work: &Work<'_>) -> Self {
        let each = |&(stack, samples): &(&str, usize)| std::iter::repeat_n(stack.to_owned(), samples);
        let mut stacks: Vec<String> = work.iter().flat_map(each).collect();
        Rng::with_seed(stacks.len() as u64).shuffle(&mut stacks);
        Self { event: EventSpec::cpu_clock().with(field::CALLCHAIN), period: 1000, stacks }
    }

    /// [`BASE`] with every count multiplied, and `more` added.
    fn like_base(factor: f64, more: &Work<'_>) -> Self {
        let scaled = BASE.map(|(stack, samples)| (stack, (samples as f64 * factor) as usize));
        Self::of(&[&scaled, more].concat())
    }

    /// Each run has a pid and addresses of its own.
    fn recorder(&self, sandbox: &Sandbox) -> Recorder {
        let pid = 100 + std::fs::read_dir(sandbox.path("")).unwrap().count() as i32;
        let start = 0x10_0000 * pid as u64;
        let mut names: Vec<&str> = self.stacks.iter().flat_map(|stack| stack.split(';')).collect();
        names.sort_unstable();
        names.dedup();
        let address = |name: &str| start + 0x100 * names.binary_search(&name).unwrap() as u64;
        let map: String = names.iter().map(|name| format!("{:x} 100 {name}\n", address(name))).collect();
        sandbox.write(format!("perf-{pid}.map"), map);
        let mut recorder = Recorder::new(vec![self.event.clone()]);
        recorder.comm(pid, pid, b"app").jit_map(pid, start..start + 0x10_0000);
        for stack in &self.stacks {
            let addresses: Vec<u64> = stack.rsplit(';').map(|name| address(name) + 8).collect();
            recorder.sample(&SampleSpec { period: self.period, ..SampleSpec::user(pid, &addresses) });
        }
        recorder
    }

    fn save(&self, sandbox: &Sandbox, name: &str) {
        sandbox.write(name, self.recorder(sandbox).file());
    }
}

/// A sandbox with the files `a` and `b`.
fn pair(before: Run, after: Run) -> Sandbox {
    let sandbox = Sandbox::new();
    before.save(&sandbox, "a");
    after.save(&sandbox, "b");
    sandbox
}

fn arguments(line: &str) -> Vec<&str> {
    ["diff"].into_iter().chain(line.split_whitespace()).collect()
}

#[track_caller]
fn json(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&sandbox.stdout(&arguments(&format!("--format json {line}")))).unwrap()
}

/// The rows beyond noise, in their order, as in `parse slower`.
fn findings(answer: &Value) -> Vec<String> {
    let changed = answer["rows"].as_array().unwrap().iter().filter(|row| row["verdict"] != "unclear");
    let name =
        |row: &Value| ["srcline", "symbol", "dso", "comm"].iter().find_map(|key| row[key].as_str()).unwrap().to_owned();
    changed.map(|row| format!("{} {}", name(row), row["verdict"].as_str().unwrap())).collect()
}

#[track_caller]
fn row<'answer>(answer: &'answer Value, symbol: &str) -> &'answer Value {
    answer["rows"].as_array().unwrap().iter().find(|row| row["symbol"] == symbol).unwrap()
}
