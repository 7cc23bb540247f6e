//! `-c`. The expected figures follow from the formulas in perf-diff(1), and the layout is that of perf 7.2.

use serde_json::json;

use super::{Run, arguments, json};
use crate::support::{Sandbox, data_lines};

fn three_files() -> Sandbox {
    let sandbox = Sandbox::new();
    Run::of(&[("kept", 60), ("shrunk", 30), ("dropped", 10)]).save(&sandbox, "a");
    Run::of(&[("kept", 130), ("shrunk", 30), ("added", 40)]).save(&sandbox, "b");
    Run::of(&[("kept", 30), ("dropped", 20)]).save(&sandbox, "c");
    sandbox
}

#[test]
fn figures_blanks_and_order_are_perfs() {
    let sandbox = three_files();
    for (line, expected) in [
        (
            "-c delta a b",
            &["+20.00% [.] added", "60.00% +5.00% [.] kept", "30.00% -15.00% [.] shrunk", "10.00% [.] dropped"][..],
        ),
        (
            "-c delta-abs a b",
            &["+20.00% [.] added", "30.00% -15.00% [.] shrunk", "60.00% +5.00% [.] kept", "10.00% [.] dropped"],
        ),
        (
            "-c ratio a b",
            &["60.00% 2.166667 [.] kept", "30.00% 1.000000 [.] shrunk", "N/A [.] added", "10.00% [.] dropped"],
        ),
        ("-c wdiff:2,1 -b a b", &["66.67% 10000 [.] kept", "33.33% -30000 [.] shrunk"]),
        (
            "-c ratio -p -F -b a c",
            &[
                "14.29% 10000 2.000000 20000 / 10000 20000 [.] dropped",
                "85.71% 60000 0.500000 30000 / 60000 30000 [.] kept",
            ],
        ),
        (
            "-c ratio -o 2 -b a b c",
            &["10.00% 2.000000 [.] dropped", "60.00% 2.166667 0.500000 [.] kept", "30.00% 1.000000 [.] shrunk"],
        ),
        ("-c delta -S kept a b", &["60.00% +5.00% [.] kept"]),
        ("-c delta -S kept --percentage relative a b", &["100.00% +0.00% [.] kept"]),
    ] {
        assert_eq!(data_lines(&sandbox.stdout(&arguments(&format!("-s symbol {line}")))), expected, "{line}");
    }
}

#[test]
fn headings_number_the_files_when_there_are_three() {
    let text = three_files().stdout(&arguments("-c delta-abs -s comm a b c"));
    let expected = "\
# Event 'cpu-clock'
#
# Data files:
#  [0] a (Baseline)
#  [1] b
#  [2] c
#
# Baseline/0  Delta Abs/1  Delta Abs/2  Command
# ..........  ...........  ...........  .......
#
     100.00%       +0.00%       +0.00%  app
";
    assert_eq!(text, expected);
}

#[test]
fn the_table_comes_as_json() {
    let expected = json!({
        "event": "cpu-clock", "symbol": "added", "baseline": null, "period_0": null, "delta_1": 20.0, "period_1": 40_000
    });
    assert_eq!(json(&three_files(), "-c delta -s symbol a b")["rows"][0], expected);
}
