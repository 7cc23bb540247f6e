//! The line that shows progress, in a real terminal.

use crate::support::Sandbox;
use crate::terminal::Terminal;

/// Runs `command` on a pipe that is held back until the spinner has shown. Gives the screen, less the typed line.
fn screen_after_waiting(command: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    let recording = std::fs::read(perfdig_testdata::path("demo/perf.data")).unwrap();
    sandbox.write("perf.data", recording);
    let line = format!("clear; (read key; cat perf.data) | $P {command} -i -");
    let terminal = Terminal::start(&sandbox, (200, 100), &line);
    terminal.wait_for("busy for");
    // The end of input is not echoed, so the cursor stays on the line of the spinner.
    terminal.press(&["C-d"]);
    terminal.wait_until(|lines| lines.iter().rfind(|line| !line.is_empty()).is_some_and(|line| line == "ready>"))
}

#[test]
fn the_spinner_gives_way_to_results_notes_and_errors() {
    for (command, expected) in [
        ("report --stdio -g none", "# Samples:"),
        ("export -o out.folded", "note:"),
        ("annotate --stdio -s absent", "error:"),
    ] {
        let screen = screen_after_waiting(command);
        assert!(screen.iter().any(|line| line.starts_with(expected)), "{command}: {screen:#?}");
        assert!(!screen.iter().any(|line| line.contains("busy for")), "{command}: {screen:#?}");
    }
}
