//! Takes the terminal over, and gives it back however the program ends or stops.

use std::io::{self, BufWriter, IsTerminal, Stdout};
use std::sync::atomic::{AtomicBool, Ordering};

use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use ratatui::crossterm::{cursor, execute, style};
use ratatui::{Frame, Terminal};

/// Both change only while standard output is locked, so no frame is drawn on a terminal that was given back.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);
static WAS_RESUMED: AtomicBool = AtomicBool::new(false);

/// Keys come from the controlling terminal when the recording comes through standard input.
pub fn has_keyboard() -> bool {
    cfg!(windows) || io::stdin().is_terminal() || std::fs::File::open("/dev/tty").is_ok()
}

/// The whole terminal, for as long as this lives.
pub struct Screen(Terminal<CrosstermBackend<BufWriter<Stdout>>>);

impl Screen {
    pub fn open() -> io::Result<Self> {
        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report_panic(panic);
        }));
        #[cfg(unix)]
        watch_for_stops()?;
        let screen = Self(blank()?);
        take()?;
        Ok(screen)
    }

    /// Whether the program was stopped and goes on, so that all must be drawn anew.
    pub fn was_resumed(&self) -> bool {
        WAS_RESUMED.load(Ordering::SeqCst)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        let _only_writer = io::stdout().lock();
        if WAS_RESUMED.swap(false, Ordering::SeqCst) {
            self.0 = blank()?;
        }
        if IS_TAKEN.load(Ordering::SeqCst) {
            self.0.draw(draw)?;
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

fn blank() -> io::Result<Terminal<CrosstermBackend<BufWriter<Stdout>>>> {
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))
}

fn take() -> io::Result<()> {
    let mut out = io::stdout().lock();
    terminal::enable_raw_mode()?;
    IS_TAKEN.store(true, Ordering::SeqCst);
    execute!(out, EnterAlternateScreen, Clear(ClearType::All))
}

/// Returns whether there was anything to give back.
pub fn give_back() -> bool {
    let mut out = io::stdout().lock();
    let was_taken = IS_TAKEN.swap(false, Ordering::SeqCst);
    if was_taken {
        // These fail only if the terminal is gone.
        let _ = execute!(out, style::ResetColor, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
    was_taken
}

/// Does what Ctrl+Z does outside raw mode: it stops the whole job, of which this program can be a part.
pub fn suspend() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
    #[cfg(all(unix, not(target_os = "linux")))]
    let _ = signal_hook::low_level::raise(signal_hook::consts::SIGTSTP);
}

/// [`crate::signals`] sees to the signals that end the program.
#[cfg(unix)]
fn watch_for_stops() -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([signal_hook::consts::SIGTSTP])?;
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let _only_writer = io::stdout().lock();
            let was_taken = give_back();
            // This returns once the program is continued.
            let _ = signal_hook::low_level::emulate_default_handler(signal);
            if was_taken && take().is_ok() {
                WAS_RESUMED.store(true, Ordering::SeqCst);
            }
        }
    });
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::tui::worker::Worker;

    const NAME: &str = "tui::terminal::tests::a_panic_is_reported_on_a_restored_terminal";
    const PLACE: &str = "PERFDIG_TEST_PANIC_IN";

    fn panic_in(place: &str) {
        let mut screen = Screen::open().unwrap();
        if place == "worker" {
            Worker::start().unwrap().run_anyway(|| panic!("planted fault"));
            std::thread::sleep(std::time::Duration::from_secs(30));
        } else {
            screen.draw(|_| panic!("planted fault")).unwrap();
        }
    }

    /// Runs itself again in a terminal, where it panics.
    #[test]
    fn a_panic_is_reported_on_a_restored_terminal() {
        if let Ok(place) = std::env::var(PLACE) {
            return panic_in(&place);
        }
        for place in ["drawing", "worker"] {
            let folder = tempfile::tempdir().unwrap();
            let script = format!(
                "stty -g >before; \"$TEST\" --exact {NAME} --nocapture; echo status $?; stty -g >after
                 tmux display -p '#{{alternate_on}} #{{cursor_flag}}' >state; tmux capture-pane -pS - >screen
                 tmux wait-for -S done"
            );
            let mut tmux = Command::new("tmux");
            tmux.current_dir(&folder)
                .env(PLACE, place)
                .env("TEST", std::env::current_exe().unwrap())
                .env_remove("TMUX");
            tmux.args(["-f", "/dev/null", "-S"]).arg(folder.path().join("socket"));
            tmux.args(["new-session", "-d", "sh", "-c", &script, ";", "wait-for", "done"]);
            tmux.output().expect("tmux is missing; run the tests with ./run-tests");
            let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
            assert_eq!((read("state"), read("after")), ("0 1\n".into(), read("before")), "{place}");
            let screen = read("screen");
            // What was written before the terminal was given back would be gone, or not start its line.
            assert!(screen.contains("\nplanted fault\n") && screen.contains("status 101"), "{place}: {screen}");
        }
    }
}
