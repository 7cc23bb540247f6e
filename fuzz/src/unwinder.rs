//! The unwinder of each architecture: an input stands in for the stack dumps, the program or its library.

use std::path::Path;

use perfdig_testdata::Capture;

use crate::scene::{Scene, Subject};
use crate::{Target, commands, fixture};

/// A dump has few bytes that matter and a binary is the same for all, so few samples serve.
const SAMPLES: usize = 12;
const STACK_SIZE: u32 = 768;

pub fn target(folder: &Path) -> Box<dyn Target> {
    let mut scene = Scene::new(&[commands::script]);
    for machine in Capture::TARGETS {
        let mut capture = Capture::of(machine);
        capture.samples = capture.samples.iter().step_by(1 + capture.samples.len() / SAMPLES).cloned().collect();
        let mut subject = Subject::new(folder.join(machine).join("perf.data"));
        let binaries = ["program", "libcall.so"];
        subject.symbols.symbols_from = binaries.map(|name| subject.path.with_file_name(name)).into();
        scene.add(subject.path.clone(), capture.recorder(STACK_SIZE).file(), &subject);
        for name in binaries {
            scene.add(subject.path.with_file_name(name), fixture(&format!("unwind/{machine}/{name}")), &subject);
        }
    }
    Box::new(scene)
}
