//! A real terminal: a tmux server of the test's own, with a shell in it.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::Sandbox;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Terminal<'sandbox>(&'sandbox Sandbox);

impl<'sandbox> Terminal<'sandbox> {
    /// Types `command` into a shell, in which `$P` is the program. A sandbox has room for one terminal.
    pub fn start(sandbox: &'sandbox Sandbox, (width, height): (u16, u16), command: &str) -> Self {
        let (terminal, width, height) = (Self(sandbox), width.to_string(), height.to_string());
        terminal.tmux(&["new-session", "-d", "-x", &width, "-y", &height, "env", "PS1=ready> ", "sh", "-i"]);
        terminal.wait_for("ready>");
        terminal.press(&[command, "Enter"]);
        terminal
    }

    fn command(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.0.path(""));
        tmux.env("LANG", "C.UTF-8").env("P", env!("CARGO_BIN_EXE_perfdig")).current_dir(self.0.path(""));
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.path("tmux.socket"));
        tmux
    }

    pub fn tmux(&self, args: &[&str]) -> String {
        let output = self.command().args(args).output().expect("tmux is missing; run the tests with ./run-tests");
        assert!(output.status.success(), "tmux {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Each is tmux's name of a key, or else text to type.
    pub fn press(&self, keys: &[&str]) -> &Self {
        self.tmux(&[&["send-keys", "--"], keys].concat());
        self
    }

    /// Waits until the screen has settled on something that passes `test`. Gives its lines, with single spaces.
    #[track_caller]
    pub fn wait_until(&self, test: impl Fn(&[String]) -> bool) -> Vec<String> {
        let (start, mut previous) = (Instant::now(), Vec::new());
        loop {
            let screen = self.tmux(&["capture-pane", "-p"]);
            let lines: Vec<String> = screen.lines().map(single_spaced).collect();
            if lines == previous && !screen.contains("working…") && test(&lines) {
                return lines;
            }
            assert!(start.elapsed() < PATIENCE, "the screen stays at:\n{screen}");
            std::thread::sleep(Duration::from_millis(20));
            previous = lines;
        }
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> Vec<String> {
        self.wait_until(|lines| lines.iter().any(|line| line.contains(text)))
    }

    /// Waits until the lines between the titles and the footer are these.
    #[track_caller]
    pub fn shows(&self, expected: &[impl AsRef<str> + std::fmt::Debug]) {
        println!("waiting for {expected:#?}");
        self.wait_until(|lines| body(lines).eq(expected.iter().map(AsRef::as_ref)));
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        // A server whose shell has ended is gone already.
        let _ = self.command().arg("kill-server").output();
    }
}

pub fn single_spaced(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The rows on a screen, without the marks that tell whether they are open.
pub fn body(lines: &[String]) -> impl Iterator<Item = &str> {
    let rows = lines[2..lines.len() - 1].iter().filter(|line| !line.is_empty() && !line.starts_with("note:"));
    rows.map(|line| line.trim_start_matches(['+', '-', ' ']))
}
