//! The filters that all commands share.

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};

use crate::export::{recorded, words};
use crate::support::{Sandbox, data_lines};

const MAIN: u64 = 0x1010;
const PARSE: u64 = 0x1110;
const HASH: u64 = 0x1210;

/// Five samples, a second apart from 10 s on, whose periods are their numbers.
fn sandbox() -> Sandbox {
    let events = [EventSpec::new("cycles:u", 0, 0), EventSpec::new("cpu_core/instructions/", 0, 1)];
    let mut recorder = Recorder::new(events.map(|event| event.with(field::CALLCHAIN)).into());
    recorder.comm(7, 7, b"server").comm(7, 8, b"worker").jit_map(7, 0x1000..0x2000);
    recorder.comm(9, 9, b"client").map(9, 0x1000..0x2000, 0, b"/bin/client", &[]);
    let samples = [
        SampleSpec::user(7, &[HASH, PARSE, MAIN]),
        SampleSpec { tid: 8, cpu: 1, ..SampleSpec::user(7, &[HASH, MAIN]) },
        SampleSpec { cpu: 2, ..SampleSpec::user(7, &[PARSE, MAIN]) },
        SampleSpec { cpu: 3, ..SampleSpec::user(9, &[MAIN]) },
        SampleSpec { event: 1, ..SampleSpec::user(7, &[MAIN]) },
    ];
    for (sample, period) in samples.into_iter().zip(1..) {
        recorder.time = (9 + period) * 1_000_000_000;
        recorder.sample(&SampleSpec { period, ..sample });
    }
    recorder.features.insert(21, recorder.fields().words(&[10_000_000_000, 14_000_000_000]).bytes);
    let sandbox = Sandbox::with_recording(&recorder.file());
    sandbox.write("perf-7.map", "1000 100 main\n1100 100 parse\n1200 100 map<int, long>::hash\n");
    sandbox.write("names.txt", "\u{feff}worker\r\n\r\nclient\r\n");
    sandbox
}

#[test]
fn each_filter_keeps_its_samples() {
    let sandbox = sandbox();
    for (filter, kept) in [
        (&["--event", "cycles"][..], "1234"),
        (&["--event", "instructions"], "5"),
        (&["--comms", "worker,client"], "24"),
        (&["--comms", "file://names.txt"], "24"),
        (&["--pid", "7"], "1235"),
        (&["--tid", "8,9"], "24"),
        (&["--dsos", "client"], "4"),
        (&["--dsos", "/bin/client"], "4"),
        (&["--symbols", "parse"], "3"),
        (&["--symbols", "map<int, long>::hash,main"], "125"),
        (&["--symbols", "operator<,parse,operator>"], "3"),
        (&["--symbols", "operator<< <char>,map<int, long>::hash"], "12"),
        (&["--comms", "Thread-1 (worke,client"], "4"),
        (&["--cpu", "0,2-3"], "1345"),
        (&["--time", "11,12"], "23"),
        (&["--time", ",10.5 13.000000001,"], "15"),
        (&["--time", "0%-50%"], "12"),
        (&["--time", "50%/2"], "345"),
        (&["--focus", "^pa"], "13"),
        (&["--ignore", "hash|client"], "35"),
        (&["--focus", "parse", "--ignore", "hash"], "3"),
        (&["--hide-unresolved"], "1235"),
    ] {
        assert_eq!(
            data_lines(&sandbox.stdout(&[&["script", "-F", "period"], filter].concat())).concat(),
            kept,
            "{filter:?}"
        );
    }
}

#[test]
fn only_time_and_cpu_shrink_the_base_of_percentages() {
    let sandbox = sandbox();
    for (filter, row) in [(["--tid", "8"], "20.00% worker"), (["--cpu", "1"], "100.00% worker")] {
        let report = ["report", "--stdio", "--no-children", "-g", "none", "--sort", "comm", "--event", "cycles"];
        assert_eq!(data_lines(&sandbox.stdout(&[&report[..], &filter].concat())), [row]);
    }
}

#[test]
fn a_filter_that_makes_no_sense_is_refused() {
    let sandbox = sandbox();
    for (filter, status, advice) in [
        (["--event", "cycle"], 1, "it has cycles:u, cpu_core/instructions/"),
        (["--cpu", "3-1"], 2, "such as 0,2-5"),
        (["--time", "12,11"], 2, "START,STOP"),
        (["--time", "60%/2"], 2, "START,STOP"),
        (["--focus", "("], 2, "unclosed group"),
        (["--comms", "file://absent"], 1, "cannot read the list absent"),
    ] {
        let outcome = sandbox.run(&[&["script"][..], &filter].concat());
        assert_eq!(outcome.status, Some(status), "{filter:?}");
        assert!(outcome.stderr.contains(advice), "{filter:?}: {}", outcome.stderr);
    }
}

#[test]
fn focus_and_ignore_see_inlined_functions_whatever_is_printed() {
    let sandbox = recorded("demo/perf.data");
    let lines = |args: &[&str], filter: &str| data_lines(&sandbox.stdout(&[args, &words(filter)].concat()));
    let stacks = sandbox.stdout(&["script"]);
    let (all, inlined) = (stacks.matches("cpu-clock").count(), stacks.matches(" put_text").count());
    assert!(inlined > 0);
    for (filter, kept) in [("--focus put_text", inlined), ("--ignore put_text", all - inlined)] {
        assert_eq!(lines(&words("script -F tid"), filter).len(), kept);
        assert_eq!(lines(&words("report -g none --fields sample,comm"), filter), [format!("{kept} logstat")]);
        assert_eq!(lines(&["query", "SELECT COUNT(*) FROM samples"], filter)[1], kept.to_string());
    }
    for command in ["script -G -F ip,sym,srcline", "report -g none --no-children --sort sym,srcline"] {
        assert_eq!(lines(&words(command), "--ignore absent"), lines(&words(command), "--inline"), "{command}");
    }
}
