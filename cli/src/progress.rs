//! Shows on one line that long work goes on, if standard error is a terminal.
//!
//! Work that has a measure gets a bar. The rest, such as sorting rows or running a query, gets a spinner.

use std::io::IsTerminal;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use perfdig_parser::Progress;

/// A command that ends sooner shows nothing.
const PATIENCE: Duration = Duration::from_millis(700);
const TICK: Duration = Duration::from_millis(100);

struct Status {
    measured: Option<Progress>,
    /// What is on the screen, and its template. Dropping it clears it.
    line: Option<(ProgressBar, &'static str)>,
    /// Whether a pipe has yet to bring input. Its writer may be asking for a password on this line.
    awaits_pipe: bool,
    has_ended: bool,
}

static STATUS: Mutex<Status> = Mutex::new(Status { measured: None, line: None, awaits_pipe: false, has_ended: false });

fn status() -> MutexGuard<'static, Status> {
    STATUS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Status {
    /// Returns whether to go on.
    fn draw(&mut self, started: Instant) -> bool {
        if self.has_ended || self.awaits_pipe {
            return !self.has_ended;
        }
        let (done, total) = self.measured.map_or((0, None), |progress| (progress.done, progress.total));
        let template = match self.measured {
            None => "{spinner} busy for {elapsed}",
            Some(_) if total.is_none() => "{spinner} {bytes}",
            // On a full line, the echo of Ctrl+C would move the cursor to the next, and leave the bar behind.
            Some(_) => "{bar:40} {bytes}/{total_bytes} {eta}",
        };
        self.line.take_if(|(line, shown)| *shown != template || line.length() != total);
        let (line, _) = self.line.get_or_insert_with(|| {
            let style = ProgressStyle::with_template(template).expect("the templates are constant");
            let line = total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style);
            (line.with_elapsed(started.elapsed()).with_finish(ProgressFinish::AndClear), template)
        });
        line.set_position(done);
        true
    }

    fn end(&mut self) {
        (self.line, self.has_ended) = (None, true);
    }
}

/// Holds until [`end`].
pub fn start() {
    if std::io::stderr().is_terminal() {
        let started = Instant::now();
        status().awaits_pipe = !std::io::stdin().is_terminal();
        std::thread::spawn(move || {
            std::thread::sleep(PATIENCE);
            while status().draw(started) {
                std::thread::sleep(TICK);
            }
        });
    }
}

/// Clears the line, and shows it no more.
pub fn end() {
    status().end();
}

/// The same for a signal, which must not wait for a write that is stuck.
#[cfg(unix)]
pub fn end_unless_busy() {
    if let Ok(mut status) = STATUS.try_lock() {
        status.end();
    }
}

/// Lets `write` put whole lines on standard error.
pub fn above<T>(write: impl FnOnce() -> T) -> T {
    let mut status = status();
    status.line = None;
    write()
}

/// Work that has a measure. The bar follows whichever moved last, until that is dropped.
#[derive(Default)]
pub struct Bar {
    has_moved: AtomicBool,
}

impl Bar {
    pub fn show(&self, progress: Progress) {
        self.has_moved.store(true, Ordering::Relaxed);
        let mut status = status();
        (status.measured, status.awaits_pipe) = (Some(progress), false);
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if *self.has_moved.get_mut() {
            status().measured = None;
        }
    }
}
