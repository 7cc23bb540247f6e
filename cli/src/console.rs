//! Everything that goes to standard error: notes, errors and progress.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use perfdig_analyses::text::printable;
use perfdig_parser::Progress;

/// Work that ends sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(700);

fn say(label: &str, message: &str) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "{label}: {}", printable(message));
}

/// Tells the user something about a result, unless that has been said.
pub fn note(message: &str) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().unwrap_or_else(PoisonError::into_inner).insert(message.into()) {
        say("note", message);
    }
}

/// Tells why the command failed, on one line.
pub fn error(error: &anyhow::Error) {
    let mut line = String::new();
    // Many errors already word their cause.
    for cause in error.chain().map(ToString::to_string) {
        if !line.contains(&cause) {
            line = if line.is_empty() { cause } else { format!("{line}: {cause}") };
        }
    }
    say("error", &line);
}

/// The libraries turn the panics of Polars and of the Parquet decoder into errors, which are told in the usual way.
pub fn silence_caught_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let is_in = |name: &&str| panic.location().is_some_and(|place| place.file().contains(name));
        if !["polars-", "parquet-"].iter().any(is_in) {
            report(panic);
        }
    }));
}

/// A bar that appears once work has taken a while, if standard error is a terminal, and goes when dropped.
pub struct LateBar {
    started: Instant,
    bar: OnceLock<ProgressBar>,
}

impl LateBar {
    pub fn start() -> Self {
        Self { started: Instant::now(), bar: OnceLock::new() }
    }

    pub fn show(&self, Progress { done, total }: Progress) {
        if self.started.elapsed() < PATIENCE {
            return;
        }
        let bar = self.bar.get_or_init(|| {
            let template = if total.is_some() { "{wide_bar} {bytes}/{total_bytes} {eta}" } else { "{spinner} {bytes}" };
            let style = ProgressStyle::with_template(template).expect("the template is constant");
            total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style)
        });
        bar.set_position(done);
    }

    pub fn clear(&self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for LateBar {
    fn drop(&mut self) {
        self.clear();
    }
}
