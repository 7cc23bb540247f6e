//! `perfdig mem` and `c2c`.

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field};

use super::{assert_agrees, lines, perf_s_answers, rows};
use crate::support::{Sandbox, data_lines};

/// `perf_mem_data_src` for a load that hit at this level, with this answer from the other caches.
const fn load(level: u64, snoop: u64) -> u64 {
    2 | (2 | level) << 5 | snoop << 19
}

const L1_LOAD: u64 = load(0x8, 0x2);
const L3_LOAD: u64 = load(0x40, 0x4);
const RAM_LOAD: u64 = load(0x80, 0x8);
const LOCAL_HITM: u64 = load(0x40, 0x10);
const REMOTE_HITM: u64 = load(0x400, 0x10);
const STORE_HIT: u64 = 4 | 0xa << 5;
const STORE_MISS: u64 = 4 | 0xc << 5;

fn recorder() -> Recorder {
    let fields = field::ADDR | field::WEIGHT | field::DATA_SRC | field::PHYS_ADDR;
    let mut recorder = Recorder::new(vec![EventSpec::new("mem-loads", 4, 0x1cd).with(fields)]);
    recorder.memory_nodes(&["0-3", "4-7"]);
    recorder.comm(7, 7, b"server").map(7, 0x1000..0x2000, 0, b"/demo/server", &[]);
    recorder.map(7, 0x10000..0x20000, 0x1000, b"/demo/server", &[]);
    recorder
}

fn accesses() -> Sandbox {
    let mut recorder = recorder();
    for (count, ip, address, data_source, weight, cpu) in [
        (6, 0x1010, 0x10000, LOCAL_HITM, 90, 0),
        (2, 0x1010, 0x10000, REMOTE_HITM, 300, 4),
        (3, 0x1010, 0x10000, L1_LOAD, 5, 1),
        (4, 0x1020, 0x10008, LOCAL_HITM, 70, 2),
        (5, 0x1030, 0x10008, STORE_HIT, 0, 2),
        (1, 0x1030, 0x10008, STORE_MISS, 0, 2),
        (3, 0x1040, 0x11078, REMOTE_HITM | 2 << 24, 400, 5),
        (2, 0x1040, 0x11078, L3_LOAD, 40, 5),
        (7, 0x1050, 0x12000, RAM_LOAD, 200, 3),
    ] {
        let sample = SampleSpec { address, data_source, weight, cpu, ..SampleSpec::user(7, &[ip]) };
        (0..count).for_each(|_| _ = recorder.sample(&sample));
    }
    Sandbox::with_recording(&recorder.file())
}

#[test]
fn accesses_are_weighed_by_latency_as_in_perf() {
    let commands = ["mem report --stdio -s mem", "mem report --stdio -s snoop,locked"];
    assert_agrees("mem", &accesses(), &commands, data_lines);
}

/// The two layouts differ, so each number is looked up by its position in perf's.
#[test]
fn cache_lines_have_perf_s_numbers() {
    let sandbox = accesses();
    let perf = data_lines(&perf_s_answers("c2c", &sandbox, &["c2c report --stdio"])[0]);
    let ours = lines(&sandbox, "c2c report --stdio");
    let totals = ours.iter().filter(|line| line.contains(" : ") && !line.starts_with("No data address"));
    assert_eq!(totals.inspect(|line| assert!(perf.contains(line), "{line}")).count(), 19);
    let pick = |lines: &[String], marks: [&str; 2], positions: &[usize]| -> Vec<String> {
        let rows = lines.iter().filter(|line| line.contains('%') && marks.iter().any(|mark| line.contains(mark)));
        let cells = rows.map(|line| line.split(' ').collect::<Vec<_>>());
        cells.map(|cells| positions.iter().map(|&at| cells[at]).collect::<Vec<_>>().join(" ")).collect()
    };
    let addresses = ["0 0x10000 ", "1 0x11040 "];
    let of_lines = pick(&perf, addresses, &[0, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 15, 16, 17, 19, 21, 22]);
    assert_eq!((pick(&ours, addresses, &(0..18).collect::<Vec<_>>()), 2), (of_lines.clone(), of_lines.len()));
    let of_sites = pick(&perf, [" server "; 2], &[0, 1, 2, 3, 5, 9, 10, 11, 12, 13, 8]);
    assert_eq!(
        (pick(&ours, [" server "; 2], &[0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11]), 4),
        (of_sites.clone(), of_sites.len())
    );
}

#[test]
fn processes_share_a_line_only_if_they_share_its_memory() {
    let mut recorder = recorder();
    for (pid, address, physical_address) in [(7, 0x10000, 0x5000), (9, 0x30008, 0x5008), (9, 0x10000, 0x6000)] {
        let access =
            SampleSpec { address, physical_address, data_source: LOCAL_HITM, ..SampleSpec::user(pid, &[0x1010]) };
        recorder.sample(&access);
    }
    let sandbox = Sandbox::with_recording(&recorder.file());
    assert_eq!(rows(&sandbox, "c2c report", "line offset pid"), ["0 0 7", "0 8 9", "1 0 9"]);
}

#[test]
fn accesses_add_up_by_page() {
    let pages = lines(&accesses(), "mem report -s dpage");
    let counts: Vec<_> = pages.iter().map(|line| line.split_once(' ').unwrap().1).collect();
    assert_eq!(counts, ["21 0x0000000000010000", "7 0x0000000000012000", "5 0x0000000000011000"]);
}
