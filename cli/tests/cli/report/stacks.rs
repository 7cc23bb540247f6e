//! Children and call graphs.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

#[test]
fn recursion_counts_once_under_any_key() {
    let sandbox = sandbox(&with_stacks(&[&[HASH, PARSE, PARSE, PARSE + 1, MAIN], &[PARSE, PARSE, MAIN]]).file());
    let by_symbol = ["100.00% 0.00% [.] main", "100.00% 50.00% [.] parse", "50.00% 50.00% [.] hash"];
    assert_eq!(rows(&sandbox, "-g none -s sym"), by_symbol);
    assert_eq!(rows(&sandbox, "-g none -s dso"), ["100.00% 100.00% [JIT] tid 7"]);
    // perf counts the sampled line twice, and prints shares over 100%.
    assert!(rows(&sandbox, "-g none -s srcline").contains(&"50.00% 50.00% hash+16".to_owned()));
}

/// perf decides before it has read a pipe's events, and then drops Children even if they were asked for.
#[test]
fn a_pipe_has_children_too() {
    let sandbox = sandbox(&with_stacks(&[&[HASH, MAIN]]).pipe());
    assert_eq!(rows(&sandbox, "--children -g none -s sym"), ["100.00% 0.00% [.] main", "100.00% 100.00% [.] hash"]);
}

/// perf cuts the names in a call graph at 1,023 bytes.
#[test]
fn a_long_name_stays_whole_in_a_graph() {
    let (sandbox, name) = (sandbox(&with_stacks(&[&[MAIN]]).file()), "long".repeat(500));
    sandbox.write("perf-7.map", format!("1000 100 {name}\n"));
    assert_eq!(rows(&sandbox, "-F comm")[2], format!("---{name}"));
}

/// perf drops the first frame even where it is not the row's own.
#[test]
fn a_graph_keeps_its_root_when_the_symbol_is_the_first_key() {
    let sandbox = sandbox(&with_stacks(&[&[HASH, MAIN]]).file());
    assert_eq!(rows(&sandbox, "--no-children -G -s sym"), ["100.00% [.] hash", "|", "---main", "hash"]);
}

/// perf adds to a stack all those that extend it.
#[test]
fn a_flat_stack_has_only_its_own_samples() {
    let sandbox = sandbox(&with_stacks(&[&[HASH, MAIN], &[HASH, MAIN], &[MAIN]]).file());
    assert_eq!(rows(&sandbox, "-F comm -g flat,count"), ["demo", "2", "main", "hash", "1", "main"]);
}

#[test]
fn stacks_are_cut_only_on_request_and_then_at_the_root() {
    let deep: Vec<u64> = [HASH].into_iter().chain([PARSE; 3000]).chain([MAIN]).collect();
    let sandbox = sandbox(&with_stacks(&[&deep]).file());
    assert_eq!(rows(&sandbox, "-g none -s sym")[0], "100.00% 0.00% [.] main");
    assert_eq!(rows(&sandbox, "-F comm -g folded --max-stack 3")[1], "100.00% parse;parse;hash");
}

#[test]
fn unknown_code_is_one_row_unless_addresses_are_asked_for() {
    let sandbox = sandbox(&with_stacks(&[&[0x9000, MAIN, 0xdead_0000], &[0x9001, MAIN, 0xbeef_0000]]).file());
    let gathered = ["100.00% 0.00% [.] main", "100.00% 100.00% [.] [JIT] tid 7"];
    assert_eq!(rows(&sandbox, "-g none -s sym"), gathered);
    let by_address = rows(&sandbox, "-g none -s sym --unnamed address");
    assert!(by_address.contains(&"50.00% 50.00% [.] 0x0000000000009001".to_owned()), "{by_address:?}");
    assert!(by_address.contains(&"50.00% 0.00% [.] 0x00000000dead0000".to_owned()), "{by_address:?}");
}

#[test]
fn folded_stacks_keep_their_callers_though_they_have_no_mappings() {
    let sandbox = Sandbox::with_recording(b"demo;main;hash 3\ndemo;main 1\n");
    let found = rows(&sandbox, "-g none -s sym");
    assert!(found.contains(&"100.00% 25.00% [.] main".to_owned()), "{found:?}");
}

/// With `--symbols`, perf drops the column that tells the callers apart.
#[test]
fn callers_keep_their_names_under_a_filter() {
    let sandbox = sandbox(&with_stacks(&[&[HASH, MAIN], &[MIX, MAIN]]).file());
    let expected = ["50.00% 0.00% demo [.] main", "50.00% 50.00% demo [.] hash"];
    assert_eq!(rows(&sandbox, "-g none -s comm,sym -S hash"), expected);
}

#[test]
fn inlined_functions_earn_children_but_no_self() {
    let demo = perfdig_testdata::path("demo/perf.data");
    let report =
        |flag| Sandbox::new().stdout(&["report", "-i", demo.to_str().unwrap(), "-g", "none", "-s", "sym", flag]);
    let (inlined, others): (Vec<_>, Vec<_>) =
        data_lines(&report("--inline")).into_iter().partition(|row| row.ends_with(" (inlined)"));
    assert!(!inlined.is_empty() && inlined.iter().all(|row| row.contains("% 0.00% [.]")), "{inlined:?}");
    assert_eq!(BTreeSet::from_iter(others), BTreeSet::from_iter(data_lines(&report("--no-inline"))));
}

/// Every row's folded graph, against sums made one sample at a time.
#[test]
fn graphs_of_random_stacks_add_up_for_any_number_of_threads() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut recorder = with_stacks(&[]);
    let mut expected: BTreeMap<(String, String), u64> = BTreeMap::new();
    for _ in 0..12_000 {
        let from_root: Vec<usize> = (0..random.usize(1..9)).map(|_| random.usize(..NAMES.len())).collect();
        let stack: Vec<u64> = from_root.iter().rev().map(|&f| MAIN + 0x100 * f as u64 + random.u64(..3)).collect();
        let period = random.u64(1..50);
        recorder.sample(&SampleSpec { period, ..SampleSpec::user(PID, &stack) });
        let names: Vec<&str> = from_root.iter().map(|&function| NAMES[function]).collect();
        for row in BTreeSet::from_iter(&names) {
            let start = if Some(row) == names.last() { 0 } else { names.iter().position(|name| name == row).unwrap() };
            *expected.entry((row.to_string(), names[start..].join(";"))).or_default() += period;
        }
    }
    let sandbox = sandbox(&recorder.file());
    let (mut row, mut found) = (String::new(), BTreeMap::new());
    for line in rows(&sandbox, "-s sym -g folded,0,period --jobs 3") {
        match (line.split_once("[.] "), line.split_once(' ').unwrap()) {
            (Some((_, name)), _) => row = name.to_owned(),
            (None, (period, stack)) => {
                assert!(found.insert((row.clone(), stack.into()), period.parse().unwrap()).is_none())
            }
        }
    }
    assert!(found == expected);
    let graphs = |jobs| sandbox.stdout(&["report", "-g", "graph,0.05,address", "--jobs", jobs]);
    assert!(graphs("1") == graphs("4"));
}

#[test]
fn graphs_tell_apart_more_functions_than_fit_in_16_bits() {
    let sandbox = sandbox(&{
        let address = |function: u64| 0x2010 + function * 0x20;
        let stacks: Vec<Vec<u64>> =
            (0..700).map(|stack| (0..100).map(|at| address(stack * 100 + at)).collect()).collect();
        let late = [[address(69_001), address(69_999)], [address(69_002), address(69_999)]];
        let late = late.iter().flat_map(|stack| [&stack[..]; 100]);
        with_stacks(&stacks.iter().map(Vec::as_slice).chain(late).collect::<Vec<_>>()).file()
    });
    let line = |function| format!("{:x} 20 f{function}\n", 0x2000 + function * 0x20);
    sandbox.write("perf-7.map", (0..70_000).map(line).collect::<String>());
    assert_eq!(rows(&sandbox, "-F comm -g folded,5,count"), ["demo", "100 f69999;f69001", "100 f69999;f69002"]);
}
