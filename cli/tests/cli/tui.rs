//! The browser, driven in a real terminal. Its numbers are checked against those that `report` prints.

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field, mode};
use serde_json::Value;

use crate::support::{Sandbox, data_lines};
use crate::terminal::{Terminal, body};

fn demo() -> Sandbox {
    let sandbox = Sandbox::new();
    for (from, to) in [("perf.data", "perf.data"), ("logstat", "logstat"), ("logstat.c", "testdata/demo/logstat.c")] {
        sandbox.write(to, std::fs::read(perfdig_testdata::path("demo").join(from)).unwrap());
    }
    sandbox
}

/// Two threads with a binary each, the kernel, a second event, a loss, and a name that would clear the screen.
fn mixed() -> Sandbox {
    let events = [EventSpec::cpu_clock(), EventSpec::new("page-faults", 1, 2)];
    let mut recorder = Recorder::new(events.map(|event| event.with(field::CALLCHAIN)).into());
    recorder.comm(7, 7, b"first").comm(8, 8, b"odd\x1b[2J\xff").jit_map(7, 0x1000..0x9000).jit_map(8, 0x1000..0x9000);
    let kernel = 0xffff_ffff_8100_0000;
    recorder.kernel_map(kernel..kernel + 0x1000, b"[kernel.kallsyms]_text");
    for (pid, event, period, stack) in [
        (7, 0, 50, &[0x1010, 0x2010, 0x1010, 0x3010][..]),
        (7, 0, 20, &[0x2010, 0x1010, 0x3010]),
        (8, 0, 20, &[0x1010, 0x3010]),
        (8, 1, 5, &[0x2010, 0x3010]),
    ] {
        recorder.sample(&SampleSpec { event, period, ..SampleSpec::user(pid, stack) });
    }
    recorder.sample(&SampleSpec { mode: mode::KERNEL, ip: kernel, period: 10, ..SampleSpec::user(7, &[0x3010]) });
    recorder.side(2, 0, (7, 7), recorder.fields().u64(1).u64(3));
    let sandbox = Sandbox::with_recording(&recorder.file());
    for pid in [7, 8] {
        sandbox.write(format!("perf-{pid}.map"), "1000 100 parse\n2000 100 Lexer::next\n3000 100 main\n");
    }
    sandbox
}

fn printed_rows(sandbox: &Sandbox, flags: &[&str]) -> Vec<String> {
    data_lines(&sandbox.stdout(&[&["report", "-g", "none"], flags].concat()))
}

/// The rows, each followed by its whole graph.
fn printed_graphs(sandbox: &Sandbox, flags: &[&str], order: &str) -> Vec<String> {
    let json = sandbox.stdout(&[&["report", "--format", "json", "-g", order], flags].concat());
    let (json, mut lines): (Value, _) = (serde_json::from_str(&json).unwrap(), Vec::new());
    for (text, row) in printed_rows(sandbox, flags).into_iter().zip(json["rows"].as_array().unwrap()) {
        lines.push(text);
        for node in row["call_graph"].as_array().unwrap() {
            let mut frames = node["frames"].as_array().unwrap().iter().map(|frame| frame.as_str().unwrap().to_owned());
            lines.push(format!("{:.2}% {}", node["overhead"].as_f64().unwrap(), frames.next().unwrap()));
            lines.extend(frames);
        }
    }
    lines
}

#[test]
fn rows_and_graphs_in_both_orders_are_the_reports() {
    for (sandbox, flags, orders) in [
        (demo(), &["--percent-limit", "1"][..], ["caller", "callee"]),
        (demo(), &["--percent-limit", "1", "--no-children"], ["callee", "caller"]),
        (mixed(), &["--event", "cpu-clock", "--children"], ["caller", "callee"]),
    ] {
        let terminal = Terminal::start(&sandbox, (120, 600), &format!("$P report {}", flags.join(" ")));
        terminal.shows(&printed_rows(&sandbox, flags));
        terminal.press(&["E"]).shows(&printed_graphs(&sandbox, flags, orders[0]));
        terminal.press(&["v"]).shows(&printed_graphs(&sandbox, flags, orders[1]));
        terminal.press(&["C"]).shows(&printed_rows(&sandbox, flags));
    }
}

#[test]
fn graphs_open_level_by_level_and_pages_turn_both_ways() {
    let (sandbox, flags) = (demo(), ["--percent-limit", "1"]);
    let (rows, all) = (printed_rows(&sandbox, &flags), printed_graphs(&sandbox, &flags, "caller"));
    let first_open: Vec<_> = all.iter().take_while(|line| **line != rows[1]).chain(&rows[1..]).collect();
    let terminal = Terminal::start(&sandbox, (100, 13), "$P report --percent-limit 1");
    terminal.shows(&rows[..10]);
    // The first stretch of calls, and the heads of the three branches under it.
    let heads = ["% count_requests", "% generate_log", "% percentile"];
    let heads = heads.map(|head| all.iter().find(|line| line.ends_with(head)).unwrap().clone());
    terminal.press(&["Enter"]).shows(&[&all[..4], &heads, &rows[1..4]].concat());
    terminal.press(&["Down", "+"]).shows(&[&all[..2], &rows[1..9]].concat());
    terminal.press(&["Up", "+"]).shows(&rows[..10]);
    terminal.press(&["e"]).shows(&all[..10]);
    terminal.press(&["NPage"]).shows(&first_open[10..20]);
    terminal.press(&["PPage"]).shows(&all[..10]);
    terminal.press(&["c", "End"]).shows(&rows[rows.len() - 10..]);
    terminal.press(&["Home"]).shows(&rows[..10]);
}

#[test]
fn zooms_keep_rows_and_shares_and_losses_stay_in_sight() {
    let sandbox = mixed();
    let rows = printed_rows(&sandbox, &["--no-children", "--event", "cpu-clock"]);
    let with = |text: &str| rows.iter().filter(|row| row.contains(text)).collect::<Vec<_>>();
    assert_eq!(with("odd\\x1b[2J\u{fffd}").len(), 1);
    let terminal =
        Terminal::start(&sandbox, (100, 20), "cat perf.data | $P report --no-children -i - --symbols-from .");
    terminal.shows(&rows);
    terminal.press(&["t"]).shows(&with("first"));
    terminal.press(&["/", "lexer", "Enter"]).shows(&with("Lexer"));
    terminal.press(&["Escape"]).shows(&with("first"));
    terminal.press(&["k"]).shows(&with("[k]"));
    terminal.press(&["k", "t", "Home", "d"]).shows(&with("tid 7"));
    terminal.press(&["m"]).wait_for("Zoom out of binary");
    terminal.press(&["d", "Tab"]).shows(&printed_rows(&sandbox, &["--no-children", "--event", "page-faults"]));
    for (key, title) in [("BTab", "cpu-clock (event 1 of 2)"), ("f", "Flame graph"), ("?", "Keys")] {
        let screen = terminal.press(&[key]).wait_for(title);
        assert!(screen.iter().any(|line| line.starts_with("note: the kernel lost 3 samples")), "{screen:#?}");
    }
}

#[test]
fn a_hierarchy_opens_to_the_printed_one() {
    let (sandbox, flags) = (mixed(), ["-H", "--event", "cpu-clock"]);
    let rows = printed_rows(&sandbox, &flags);
    let terminal = Terminal::start(&sandbox, (100, 30), "$P report -g none -H --event cpu-clock");
    terminal.shows(&["80.00% first", "20.00% odd\\x1b[2J\u{fffd}"]);
    terminal.press(&["E"]).shows(&rows);
    terminal.press(&["/", "next", "Enter"]).shows(&[&rows[0], &rows[1], &rows[3]]);
}

#[test]
fn the_flame_graph_has_the_reports_shares() {
    let sandbox = demo();
    let rows = printed_rows(&sandbox, &["-s", "sym"]);
    let shares =
        |name: &str| rows.iter().find(|row| row.ends_with(name)).unwrap().split(' ').take(2).collect::<Vec<_>>();
    let terminal = Terminal::start(&sandbox, (120, 30), "$P report");
    terminal.wait_for("Children");
    terminal.press(&["f"]).wait_for("100.00% (1207 samples), self 0.00%: all");
    // Down through the thread, _start, main and process_batch.
    let screen = terminal.press(&["Down"; 5]).wait_for(": count_requests in logstat");
    let [children, own] = shares("] count_requests")[..] else { panic!() };
    assert!(
        screen.iter().any(|line| line.starts_with(children) && line.contains(&format!("self {own}"))),
        "{screen:#?}"
    );
    terminal.press(&["Enter"]).wait_until(|lines| !lines.concat().contains("generate_log"));
    terminal.press(&["Escape"]).wait_for("generate_log");
    terminal.press(&["/", "put_number", "Enter"]).wait_for(&format!("matched {}", shares("] put_number")[0]));
    terminal.press(&["v"]).wait_for("reversed");
    terminal.press(&["Down"]).wait_for(&format!("{} (270 samples)", shares("] merge")[1]));
    terminal.press(&["a"]).wait_for("merge in logstat");
}

#[test]
fn annotated_code_is_what_annotate_prints() {
    let printed = data_lines(&demo().stdout(&["annotate", "merge"]));
    let part = |rule: &str| -> Vec<String> {
        let without_rule = |line: &String| {
            let mut words: Vec<&str> = line.split(' ').collect();
            words.remove(words.iter().take(2).position(|&word| word == rule)?);
            Some(words.join(" "))
        };
        printed[2..].iter().filter_map(without_rule).collect()
    };
    for (command, keys) in [("$P report --no-children", &["a"][..]), ("$P annotate", &[])] {
        let sandbox = demo();
        let terminal = Terminal::start(&sandbox, (200, 200), command);
        terminal.wait_for("? help");
        terminal.press(keys).wait_for("merge in logstat");
        // Home takes the cursor off any jump, whose arrow would be drawn.
        terminal.press(&["Home"]).shows(&part(":"));
        terminal.press(&["s"]).shows(&part("|"));
    }
}

#[test]
fn jumps_are_drawn_and_followed() {
    let sandbox = crate::annotate::recorded("x86_64", &[(0x2d7, 1)]);
    let terminal = Terminal::start(&sandbox, (100, 50), "$P annotate --no-source");
    let screen = terminal.wait_for("100.00 └─ 2d7: jne 0x2c0 <work+0x10>");
    assert!(body(&screen).any(|line| line.starts_with("0.00 ┌> 2c0:")), "{screen:#?}");
    terminal.press(&["Enter"]).wait_for("100.00 2d7:");
    terminal.press(&["Escape"]).wait_for("100.00 └─ 2d7:");
}

#[test]
fn every_view_survives_every_size() {
    let sandbox = demo();
    let terminal = Terminal::start(&sandbox, (80, 24), "$P report");
    terminal.wait_for("Children");
    for (width, height) in [(1, 1), (2, 3), (12, 4), (30, 5), (250, 70)] {
        terminal.tmux(&["resize-window", "-x", &width.to_string(), "-y", &height.to_string()]);
        terminal.press(&["E", "NPage", "End", "m", "x", "Home", "a", "Tab", "s", "End", "?", "End", "q", "q"]);
        terminal.press(&["f", "End", "Enter", "Left", "/", "a", "Enter", "q", "Home", "C"]).wait_until(|_| true);
    }
    terminal.shows(&printed_rows(&sandbox, &[]));
}

#[test]
fn the_terminal_is_restored_however_the_browser_ends() {
    let is_restored = |terminal: &Terminal<'_>, sandbox: &Sandbox| {
        terminal.wait_until(|lines| !lines.concat().contains("? help"));
        terminal.press(&["stty -g >after; echo status $((1+1))", "Enter"]).wait_for("status 2");
        assert_eq!(terminal.tmux(&["display", "-p", "#{alternate_on} #{cursor_flag}"]).trim(), "0 1");
        assert_eq!(std::fs::read(sandbox.path("before")).unwrap(), std::fs::read(sandbox.path("after")).unwrap());
    };
    for ending in ["q", "C-c", "TERM", "HUP", "INT", "C-z"] {
        let sandbox = mixed();
        let terminal = Terminal::start(&sandbox, (100, 20), "stty -g >before; sh -c 'echo $$ >pid; exec $P report'");
        terminal.wait_for("? help");
        if ending.chars().all(char::is_uppercase) {
            let kill = format!("kill -{ending} $(cat pid)");
            assert!(
                std::process::Command::new("sh")
                    .args(["-c", &kill])
                    .current_dir(sandbox.path(""))
                    .status()
                    .unwrap()
                    .success()
            );
        } else {
            terminal.press(&[ending]);
        }
        is_restored(&terminal, &sandbox);
        terminal.wait_for("note: the kernel lost 3 samples");
        if ending == "C-z" {
            terminal.press(&["fg", "Enter"]).wait_for("? help");
            terminal.press(&["q"]);
            is_restored(&terminal, &sandbox);
        }
    }
}

#[test]
fn flags_for_text_print_on_a_terminal_too() {
    let sandbox = mixed();
    let commands = "for f in --stdio --format=text -t, -gfolded; do $P report $f; done";
    let terminal = Terminal::start(&sandbox, (150, 400), &format!("{commands}; $P report --tui -q; echo status $?"));
    let screen = terminal.wait_for("status 2");
    assert_eq!(screen.iter().filter(|line| line.starts_with("# Total Lost Samples")).count(), 4, "{screen:#?}");
}
