//! Runs the target `FUZZ_TARGET` under libFuzzer, with its files and seeds in the empty folder `FUZZ_SCRATCH`.
#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use perfdig_fuzz::{TARGETS, Target, recordings_below};

/// The program's own, which is also much the faster with large buffers that live for one input.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

static TARGET: LazyLock<Box<dyn Target>> = LazyLock::new(|| {
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    let (_, make) = TARGETS.iter().find(|(own, _)| *own == name).expect("FUZZ_TARGET names a target");
    make(&scratch("files"))
});

fn scratch(name: &str) -> PathBuf {
    let folder = PathBuf::from(env::var_os("FUZZ_SCRATCH").expect("FUZZ_SCRATCH names a folder")).join(name);
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn start() {
    // libfuzzer-sys aborts at any panic. Without its hook, only one that perfdig does not catch is a finding.
    drop(std::panic::take_hook());
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let folders: Vec<PathBuf> = env::var_os("FUZZ_RECORDINGS").iter().flat_map(env::split_paths).collect();
    let recordings = folders.iter().flat_map(|folder| recordings_below(folder));
    let borrowed = recordings.flat_map(|path| TARGET.seeds_from(&fs::read(path).unwrap()));
    let seeds = scratch("seeds");
    for (number, seed) in TARGET.seeds().into_iter().chain(borrowed).enumerate() {
        fs::write(seeds.join(number.to_string()), seed).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| TARGET.run(input));
