//! The fuzz targets. `fuzz/run` puts them under libFuzzer, and the tests below keep them working.

mod archives;
mod commands;
mod datasets;
mod filters;
mod jitdump;
mod lines;
mod recordings;
mod scene;
mod tracing;
mod unwinder;

use std::path::Path;

pub use recordings::recordings_below;

/// Something that must not panic, hang or run out of memory, whatever its input.
pub trait Target: Send + Sync {
    /// Tries one input.
    fn run(&self, input: &[u8]);

    /// Small sound inputs to start from.
    fn seeds(&self) -> Vec<Vec<u8>>;

    /// More of them, made from a real recording.
    fn seeds_from(&self, _recording: &[u8]) -> Vec<Vec<u8>> {
        Vec::new()
    }
}

/// Makes a target, which keeps its files in an empty folder.
pub type Make = fn(&Path) -> Box<dyn Target>;

/// Each target with its name.
pub const TARGETS: [(&str, Make); 10] = [
    ("recordings", recordings::target),
    ("tracing", tracing::target),
    ("archives", archives::target),
    ("datasets", datasets::target),
    ("kallsyms", lines::kallsyms),
    ("perf-maps", lines::perf_maps),
    ("folded", lines::folded),
    ("jitdump", jitdump::target),
    ("filters", filters::target),
    ("unwinder", unwinder::target),
];

fn fixture(relative: &str) -> Vec<u8> {
    std::fs::read(perfdig_testdata::path(relative)).expect("a file in testdata")
}

#[test]
fn every_target_takes_its_seeds_whole_and_cut() {
    for (name, make) in TARGETS {
        let folder = tempfile::tempdir().unwrap();
        let target = make(folder.path());
        let seeds = target.seeds();
        assert!(!seeds.is_empty(), "{name}");
        for seed in seeds.iter().step_by(1 + seeds.len() / 40) {
            target.run(seed);
            target.run(&seed[..seed.len() / 2]);
        }
    }
}

#[test]
fn what_fuzzing_has_found_does_no_harm() {
    let mut tried = 0;
    for (name, make) in TARGETS {
        let folder = tempfile::tempdir().unwrap();
        for finding in
            Path::new(env!("CARGO_MANIFEST_DIR")).join("findings").join(name).read_dir().into_iter().flatten()
        {
            make(folder.path()).run(&std::fs::read(finding.unwrap().path()).unwrap());
            tried += 1;
        }
    }
    assert!(tried > 0);
}
