//! Does slow work while the screen goes on answering.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, OnceLock};

use anyhow::Result;

static HAS_NEWS: AtomicBool = AtomicBool::new(false);

/// Whether any work was finished since the last call.
pub fn take_news() -> bool {
    HAS_NEWS.swap(false, Ordering::SeqCst)
}

/// A result that a [`Worker`] will deliver. Work that has not begun is called off when the last clone is dropped.
pub type Later<T> = Arc<OnceLock<T>>;

/// Does one job after the other.
pub struct Worker(Sender<Box<dyn FnOnce() + Send>>);

impl Worker {
    pub fn start() -> Result<Self> {
        // The global pool counts on the main thread, which waits for keys now. And in a shared pool, a short job of
        // one worker would wait for a long job of another.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build()?;
        let (sender, jobs) = channel::<Box<dyn FnOnce() + Send>>();
        std::thread::spawn(move || {
            for job in jobs {
                // The panic has been reported, and the terminal given back. Nothing can be shown any more.
                if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| pool.install(job))).is_err() {
                    std::process::exit(101);
                }
            }
        });
        Ok(Self(sender))
    }

    pub fn run<T: Send + Sync + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> Later<T> {
        let later = Later::default();
        let wanted = Arc::downgrade(&later);
        let deliver = move || {
            if let Some(later) = wanted.upgrade() {
                later.get_or_init(job);
                HAS_NEWS.store(true, Ordering::SeqCst);
            }
        };
        self.run_anyway(deliver);
        later
    }

    /// For work that nobody waits for yet.
    pub fn run_anyway(&self, job: impl FnOnce() + Send + 'static) {
        self.0.send(Box::new(job)).expect("the worker lives as long as the program");
    }
}
