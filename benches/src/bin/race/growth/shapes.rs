//! Made-up recordings, each of which is large in one way.

use std::fmt::Write as _;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};

const PID: i32 = 100;
const CODE: u64 = 0x7f00_0000_0000;
const FUNCTION_BYTES: u64 = 64;
const SAMPLES_IN_A_ROUND: u64 = 10_000;

pub struct Shape {
    pub name: &'static str,
    /// How many it has of what it is named after.
    pub size: u64,
    fill: fn(&mut Sketch, u64),
}

pub const SHAPES: [Shape; 4] = [
    Shape { name: "processes", size: 100_000, fill: processes },
    Shape { name: "maps", size: 100_000, fill: maps },
    Shape { name: "jit-symbols", size: 1_000_000, fill: jit_symbols },
    Shape { name: "stack-depth", size: 1000, fill: deep_stacks },
];

struct Sketch {
    recorder: Recorder,
    perf_map: String,
    random: fastrand::Rng,
    samples: u64,
}

impl Shape {
    /// Writes the recording of this size if it is not there yet, and returns its folder.
    pub fn write(&self, size: u64, parent: &Path) -> Result<PathBuf> {
        let folder = parent.join(format!("{}-{size}", self.name));
        if !folder.join("perf.data").exists() {
            let recorder = Recorder::new(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
            let mut sketch =
                Sketch { recorder, perf_map: String::new(), random: fastrand::Rng::with_seed(1), samples: 0 };
            sketch.recorder.comm(PID, PID, b"parent");
            (self.fill)(&mut sketch, size);
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(format!("perf-{PID}.map")), sketch.perf_map)?;
            fs::write(folder.join("perf.data"), sketch.recorder.file())?;
        }
        Ok(folder)
    }
}

impl Sketch {
    fn sample(&mut self, pid: i32, stack: &[u64]) {
        self.recorder.sample(&SampleSpec::user(pid, stack));
        self.samples += 1;
        if self.samples.is_multiple_of(SAMPLES_IN_A_ROUND) {
            self.recorder.round();
        }
    }

    /// Adds this many functions of generated code.
    fn name_functions(&mut self, count: u64) {
        self.recorder.jit_map(PID, CODE..CODE + count * FUNCTION_BYTES);
        for index in 0..count {
            let _ = writeln!(self.perf_map, "{:x} {FUNCTION_BYTES:x} function_{index}", CODE + index * FUNCTION_BYTES);
        }
    }

    /// An address in one of the first `count` functions.
    fn any_function(&mut self, count: u64) -> u64 {
        CODE + self.random.u64(..count) * FUNCTION_BYTES + 8
    }
}

/// Each places three libraries at random, and is sampled five times.
fn processes(sketch: &mut Sketch, count: u64) {
    for pid in (PID + 1..).take(count as usize) {
        sketch.recorder.fork((PID, PID), (pid, pid)).comm(pid, pid, format!("worker-{}", pid % 50).as_bytes());
        let starts = [1, 2, 3].map(|library| (library << 40) + (sketch.random.u64(..1 << 20) << 12));
        for (library, start) in starts.into_iter().enumerate() {
            sketch.recorder.map(pid, start..start + 0x1000, 0, format!("/lib/lib{library}.so").as_bytes(), &[]);
        }
        for _ in 0..5 {
            let stack = starts.map(|start| start + sketch.random.u64(..0x1000));
            sketch.sample(pid, &stack);
        }
        sketch.recorder.exit(pid, pid);
    }
}

/// One process maps file after file in no order, and is sampled between any two.
fn maps(sketch: &mut Sketch, count: u64) {
    let mut starts: Vec<u64> = (0..count).map(|index| CODE + index * 0x2000).collect();
    sketch.random.shuffle(&mut starts);
    for (index, &start) in starts.iter().enumerate() {
        sketch.recorder.map(PID, start..start + 0x1000, 0, format!("/lib/plugin{index}.so").as_bytes(), &[]);
        for _ in 0..3 {
            let stack = [start, starts[sketch.random.usize(..=index)], starts[0]].map(|start| start + 8);
            sketch.sample(PID, &stack);
        }
    }
}

/// There are as many samples as symbols.
fn jit_symbols(sketch: &mut Sketch, count: u64) {
    sketch.name_functions(count);
    for _ in 0..count {
        let stack = [count, count, 100, 1].map(|among| sketch.any_function(among));
        sketch.sample(PID, &stack);
    }
}

/// Each stack keeps the outer part of the one before, as in a recursive walk.
fn deep_stacks(sketch: &mut Sketch, depth: u64) {
    const FUNCTIONS: u64 = 2000;
    sketch.name_functions(FUNCTIONS);
    let mut stack = vec![CODE + 8; depth as usize];
    for _ in 0..20_000 {
        let changed = sketch.random.usize(1..stack.len() / 10);
        stack[..changed].iter_mut().for_each(|address| *address = sketch.any_function(FUNCTIONS));
        sketch.sample(PID, &stack);
    }
}
