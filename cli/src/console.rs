//! Notes and errors, which go to standard error.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

use perfdig_analyses::text::printable;

use crate::progress;

fn say(label: &str, message: &str) {
    // With standard error closed there is nobody to tell.
    let _ = progress::above(|| writeln!(std::io::stderr(), "{label}: {}", printable(message)));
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
