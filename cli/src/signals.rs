//! Ends the program tidily on a signal: the terminal is given back, and no unfinished file stays.
#![allow(unsafe_code, reason = "signal-hook can neither ask what is ignored nor keep Rust's handler from SIGBUS")]

use std::ffi::c_int;

use libc::{SIGBUS, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use perfdig_symbolizer::unfinished::remove_all_and;
use signal_hook::iterator::Signals;
use signal_hook::low_level::{emulate_default_handler, exit};

use crate::{console, progress, tui};

const FILE_SHRANK: &str = "a file got shorter while it was being read, or its disk failed; run this again when \
    nothing is writing to the input or its symbols";

/// Holds until the program ends.
pub fn watch() {
    // SAFETY: see the handler.
    unsafe { libc::signal(SIGBUS, on_missing_page as extern "C" fn(c_int) as libc::sighandler_t) };
    let endings = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
    let Ok(mut signals) = Signals::new(endings) else { return };
    std::thread::spawn(move || {
        for signal in signals.forever() {
            tui::give_back();
            progress::end_unless_busy();
            remove_all_and(|| drop(emulate_default_handler(signal)));
        }
    });
}

/// `nohup`, and a script that starts a job in the background, ask for the program to outlive some signals.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and a call without a new action changes nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Runs on a thread that has read a page of a mapped file which the file no longer has.
///
/// That is never inside the allocator or under a lock that is taken here, so this may do what any function may. It does
/// not return, and other threads that come here wait until the first has ended the program.
extern "C" fn on_missing_page(_: c_int) {
    tui::give_back();
    progress::end_unless_busy();
    remove_all_and(|| {
        console::error(&anyhow::anyhow!(FILE_SHRANK));
        exit(1);
    });
}
