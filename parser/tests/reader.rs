//! The reader, on made-up recordings whose contents are known from how they were written.

use std::io::{Cursor, Write};

use perfdig_parser::sample::Sample;
use perfdig_parser::{Damage, Error, Reader, RecordKind, Statistics};
use perfdig_testdata::{EventSpec, Recorder, SampleSpec, context, field, mode};

/// What the tests compare of a sample.
#[derive(Clone, Debug, PartialEq)]
struct Seen {
    event: usize,
    time: u64,
    tid: i32,
    period: u64,
    chain: Vec<u64>,
}

fn read(mut reader: Reader) -> (Vec<Seen>, Statistics) {
    let mut seen = Vec::new();
    while let Some(run) = reader.next_run().unwrap() {
        for record in run.records().filter(|record| record.kind == RecordKind::SAMPLE) {
            let sample = Sample::new(&run.header().events[record.event], record.body, run.header().endian);
            let chain = sample.tail().map(|tail| tail.callchain.iter().collect()).unwrap_or_default();
            let (event, time, tid) = (record.event, record.time.unwrap_or(0), record.tid);
            seen.push(Seen { event, time, tid, period: record.period, chain });
        }
    }
    (seen, reader.statistics().clone())
}

fn read_bytes(bytes: &[u8]) -> (Vec<Seen>, Statistics) {
    read(Reader::from_bytes(bytes.to_vec().into()).unwrap())
}

fn events() -> Vec<EventSpec> {
    vec![EventSpec::cpu_clock().with(field::CALLCHAIN), EventSpec::new("page-faults", 1, 2).with(field::ADDR)]
}

/// Two CPUs' buffers, dumped in turn for each round, and the samples in time order.
fn two_cpus(seed: u64, rounds: u64, big_endian: bool) -> (Recorder, Vec<Seen>) {
    let (mut random, mut expected) = (fastrand::Rng::with_seed(seed), Vec::new());
    let mut recorder = Recorder::for_machine(events(), "s390x", big_endian);
    for round in 0..rounds {
        for cpu in 0..2 {
            for step in 0..random.u64(1..40) {
                let stack: Vec<u64> = (0..random.usize(1..100)).map(|_| random.u64(1..1 << 47)).collect();
                let (event, tid, period) = (random.usize(..2), random.i32(1..5), random.u64(1..9999));
                // The second CPU's buffer reaches into the time of the next round.
                recorder.time = 1000 + round * 100 + step * 4 + cpu;
                let sample = SampleSpec { event, tid, period, ..SampleSpec::user(1, &stack) };
                let chain = if event == 0 { sample.callchain.clone() } else { Vec::new() };
                recorder.time += (round % 2) * 2;
                expected.push(Seen { event, time: recorder.time, tid, period, chain });
                recorder.sample(&sample);
            }
        }
        recorder.round();
    }
    expected.sort_by_key(|seen| seen.time);
    (recorder, expected)
}

/// Records that tie keep file order, which containers that deal records out do not share.
fn by_time_and_period(mut seen: Vec<Seen>) -> Vec<Seen> {
    seen.sort_by_key(|seen| (seen.time, seen.period));
    seen
}

#[test]
fn every_container_and_byte_order_gives_the_samples() {
    for (seed, big_endian) in [(1, false), (2, true)] {
        let (recorder, expected) = two_cpus(seed, 12, big_endian);
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(&recorder.file()).unwrap();
        let mut version_1 = recorder.file();
        version_1[..8].copy_from_slice(b"PERFFILE");
        for (name, bytes) in [
            ("file", recorder.file()),
            ("version 1", version_1),
            ("pipe", recorder.pipe()),
            ("records that straddle payloads", recorder.compressed(81, 333).file()),
            ("compressed with lengths", recorder.compressed(83, 20_000).file()),
            ("compressed pipe", recorder.compressed(83, 777).pipe()),
            ("gzip", gzip.finish().unwrap()),
            ("zstd pipe", zstd::encode_all(&recorder.pipe()[..], 1).unwrap()),
        ] {
            for (seen, statistics) in
                [read_bytes(&bytes), read(Reader::from_stream(Cursor::new(bytes.clone())).unwrap())]
            {
                assert_eq!(by_time_and_period(seen), by_time_and_period(expected.clone()), "{name}");
                assert_eq!((statistics.damage, statistics.unreadable_records), (vec![], 0), "{name}");
            }
        }
        let mut files = recorder.directory(3).into_iter().map(|(_, bytes)| bytes.into());
        let (seen, _) = read(Reader::from_parts(files.next().unwrap(), files.collect()).unwrap());
        assert!(seen.is_sorted_by_key(|seen| seen.time));
        assert_eq!(by_time_and_period(seen), by_time_and_period(expected));
    }
}

#[test]
fn rounds_release_what_is_older_than_the_round_before() {
    let mut recorder = Recorder::new(events());
    for round in [&[30, 10][..], &[20, 40, 40], &[25, 50]] {
        for (&time, period) in round.iter().zip(1..) {
            recorder.time = time;
            recorder.sample(&SampleSpec { period, ..SampleSpec::user(1, &[1]) });
        }
        recorder.round();
    }
    let (seen, statistics) = read_bytes(&recorder.file());
    let order: Vec<_> = seen.iter().map(|seen| (seen.time, seen.period)).collect();
    // 25 comes after the second round has released everything up to 30. The two at 40 keep file order.
    assert_eq!(order, [(10, 2), (20, 1), (30, 1), (25, 1), (40, 2), (40, 3), (50, 2)]);
    assert_eq!(statistics.late_records, 1);
}

#[test]
fn payloads_that_look_like_records_do_not_mislead_parallel_framing() {
    let mut decoy = Recorder::new(events());
    (0..700).for_each(|_| _ = decoy.sample(&SampleSpec::user(9, &[9])));
    let raw = [&[0; 4][..], &decoy.records.concat()].concat();
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock().with(field::RAW)]);
    for period in 1..=400 {
        recorder.sample(&SampleSpec { period, raw: raw.clone(), ..SampleSpec::user(1, &[1]) });
    }
    let periods: Vec<u64> = read_bytes(&recorder.file()).0.iter().map(|seen| seen.period).collect();
    assert_eq!(periods, Vec::from_iter(1..=400));
}

#[test]
fn a_cut_at_any_byte_keeps_the_complete_samples_and_says_so() {
    let mut recorder = Recorder::new(events());
    for period in 1..=6 {
        recorder.sample(&SampleSpec { period, ..SampleSpec::user(1, &[1, 2, 3]) });
    }
    let (file, sample_size) = (recorder.file(), recorder.records[0].len());
    let first_record = file.windows(sample_size).position(|window| window == recorder.records[0]).unwrap();
    for length in 0..file.len() {
        let Ok(reader) = Reader::from_bytes(file[..length].to_vec().into()) else {
            assert!(length < first_record, "refused at {length} bytes");
            continue;
        };
        let (seen, statistics) = read(reader);
        assert_eq!(seen.len(), ((length - first_record) / sample_size).min(6), "at {length} bytes");
        assert_eq!(statistics.damage.len(), 1, "at {length} bytes");
    }
    for whole in [recorder.pipe(), recorder.compressed(83, 100).pipe(), recorder.compressed(81, 100).file()] {
        let all = read_bytes(&whole).0;
        for reader in
            (0..whole.len()).filter_map(|length| Reader::from_stream(Cursor::new(whole[..length].to_vec())).ok())
        {
            assert!(all.starts_with(&read(reader).0));
        }
    }
}

#[test]
fn a_killed_recorder_loses_no_sample() {
    let (recorder, expected) = two_cpus(3, 3, false);
    let mut file = recorder.file();
    let word = |at: usize| u64::from_le_bytes(file[at..at + 8].try_into().unwrap()) as usize;
    file.truncate(word(40) + word(48));
    file[48..56].fill(0);
    let (seen, statistics) = read_bytes(&file);
    assert_eq!((seen.len(), statistics.damage), (expected.len(), vec![Damage::Unfinished]));
}

#[test]
fn reading_goes_on_after_damaged_unknown_and_trace_records() {
    let mut recorder = Recorder::new(events());
    let add_samples = |recorder: &mut Recorder| (0..10).for_each(|_| _ = recorder.sample(&SampleSpec::user(1, &[1])));
    add_samples(&mut recorder);
    recorder.records.push(vec![0; 21]);
    add_samples(&mut recorder);
    recorder.plain(200, 0, recorder.fields().u64(7));
    recorder.plain(71, 0, recorder.fields().words(&[300, 0, 0, 0, 0]));
    recorder.records.push(vec![9; 300]);
    recorder.plain(9, mode::USER, recorder.fields().words(&[77, 0, 0, 0, 0, 0]));
    add_samples(&mut recorder);
    for bytes in [recorder.file(), recorder.pipe()] {
        let (seen, statistics) = read_bytes(&bytes);
        assert_eq!(seen.len(), 30);
        assert!(matches!(statistics.damage[..], [Damage::Skipped { bytes: 21, .. }]), "{:?}", statistics.damage);
        assert_eq!((statistics.hardware_trace_bytes, statistics.unreadable_records), (300, 1));
        assert_eq!(statistics.records[&RecordKind(200)], 1);
    }
}

#[test]
fn a_wrong_size_costs_no_sample_beside_its_own() {
    let mut recorder = Recorder::new(events());
    (1..=100).for_each(|period| _ = recorder.sample(&SampleSpec { period, ..SampleSpec::user(1, &[1]) }));
    // Too short, into the middle of a later record, and past the end.
    for size in [16_u16, 1001, 3004, 60_000] {
        let mut damaged = recorder.clone();
        damaged.records[9][6..8].copy_from_slice(&size.to_le_bytes());
        for bytes in [damaged.file(), damaged.pipe()] {
            let (seen, statistics) = read_bytes(&bytes);
            assert_eq!(seen.iter().filter(|seen| seen.period != 10).count(), 99, "{size}");
            assert!(matches!(statistics.damage[..], [Damage::Skipped { .. }]), "{size}: {:?}", statistics.damage);
        }
    }
}

#[test]
fn what_only_looks_like_a_header_does_not_jump_over_sound_records() {
    let mut recorder = Recorder::new(events());
    (1..=100).for_each(|period| _ = recorder.sample(&SampleSpec { period, ..SampleSpec::user(1, &[1]) }));
    let size = 8 + 20 * recorder.records[0].len() as u16;
    let damage = recorder.fields().u64(0).u32(3).u16(0).u16(size).bytes;
    recorder.records.insert(10, damage);
    assert_eq!(read_bytes(&recorder.file()).0.len(), 100);
}

#[test]
fn a_word_that_all_samples_share_does_not_pass_for_a_chain_of_records() {
    let mut recorder = Recorder::new(events());
    let length = recorder.clone().sample(&SampleSpec::user(1, &[1, 2])).records[0].len() as u64;
    // As a header, it leads to the same word twenty samples on.
    let word = (20 * length) << 48 | 3;
    (0..400).for_each(|_| _ = recorder.sample(&SampleSpec::user(1, &[1, word])));
    recorder.records[10][..8].fill(0);
    assert_eq!(read_bytes(&recorder.file()).0.len(), 399);
}

#[test]
fn reading_goes_on_among_the_records_of_simpleperf() {
    let mut recorder = Recorder::new(events());
    for _ in 0..100 {
        recorder.sample(&SampleSpec::user(1, &[1])).plain(32775, 0, Recorder::new(events()).fields().u64(0));
    }
    recorder.records[10][..8].fill(0);
    assert_eq!(read_bytes(&recorder.file()).0.len(), 99);
}

#[test]
fn the_rows_of_a_damaged_branch_stack_do_not_pass_for_attr_records() {
    let mut recorder = Recorder::new(events());
    (1..=100).for_each(|period| _ = recorder.sample(&SampleSpec { period, ..SampleSpec::user(1, &[1]) }));
    // The last seems to end at a true record, three samples on.
    let last_size = 24 + 3 * recorder.records[0].len() as u16;
    let row = |size| recorder.fields().u32(64).u16(0).u16(size).words(&[u64::MAX; 2]).bytes;
    let damage = [vec![0; 8], row(24).repeat(9), row(last_size)].concat();
    recorder.records.insert(10, damage);
    assert_eq!(read_bytes(&recorder.file()).0.len(), 100);
}

#[test]
fn corrupt_bytes_never_panic() {
    let (recorder, _) = two_cpus(4, 2, false);
    let mut random = fastrand::Rng::with_seed(5);
    let mut readable = 0;
    for whole in [recorder.file(), recorder.pipe(), recorder.compressed(83, 500).file()] {
        for _ in 0..700 {
            let mut bytes = whole.clone();
            let reach = if random.bool() { 800 } else { bytes.len() };
            (0..random.usize(1..6))
                .for_each(|_| bytes[random.usize(..reach)] = [0, 0xff, random.u8(..)][random.usize(..3)]);
            readable += Reader::from_bytes(bytes.into()).map_or(0, |reader| usize::from(!read(reader).0.is_empty()));
        }
    }
    assert!(readable > 1000, "most damage leaves samples to read, but only {readable} files gave any");
}

#[test]
fn deferred_user_stacks_join_their_samples_in_place() {
    let mut recorder =
        Recorder::new(vec![EventSpec { flags: vec![38], ..EventSpec::cpu_clock().with(field::CALLCHAIN) }]);
    let waiting = |tid, cookie| SampleSpec {
        tid,
        mode: mode::KERNEL,
        callchain: vec![context::KERNEL, 0xf0, context::USER_DEFERRED, cookie],
        ..SampleSpec::user(1, &[0xf0])
    };
    recorder.sample(&waiting(1, 71)).sample(&waiting(2, 72)).sample(&waiting(1, 71)).sample(&SampleSpec::user(3, &[5]));
    recorder.side(22, 0, (1, 1), recorder.fields().words(&[71, 2, 0x10, 0x20]));
    let chains: Vec<_> = read_bytes(&recorder.file()).0.into_iter().map(|seen| seen.chain).collect();
    let whole = vec![context::KERNEL, 0xf0, context::USER, 0x10, 0x20];
    assert_eq!(chains, [whole.clone(), waiting(2, 72).callchain, whole, vec![context::USER, 5]]);
}

#[test]
fn every_sample_field_is_found_in_either_byte_order() {
    const ALL_BUT_PLAIN_WEIGHT: u64 = 0x1ff_ffff & !(field::WEIGHT | 1 << 6 | 1 << 9);
    for big_endian in [false, true] {
        let event = EventSpec { register_mask: 0b1010, stack_size: 16, flags: vec![1, 26], ..EventSpec::cpu_clock() };
        let mut recorder = Recorder::for_machine(vec![event.with(ALL_BUT_PLAIN_WEIGHT)], "s390x", big_endian);
        // Predicted, after 0x123 cycles.
        let flags = if big_endian { 1 << 62 | 0x123 << 44 } else { 2 | 0x123 << 4 };
        recorder.sample(&SampleSpec {
            cpu: 3,
            address: 4,
            counters: vec![(0, 5)],
            raw: vec![6; 4],
            branches: vec![[7, 8, flags]],
            registers: vec![9, 10],
            stack: vec![11; 8],
            weight: 12 | 13 << 32 | 14 << 48,
            data_source: 15,
            transaction: 16,
            physical_address: 17,
            cgroup: 18,
            data_page_size: 19,
            code_page_size: 20,
            aux: vec![21; 8],
            ..SampleSpec::user(1, &[2])
        });
        let run = Reader::from_bytes(recorder.file().into()).unwrap().next_run().unwrap().unwrap();
        let event = &run.header().events[0];
        assert_eq!(event.attr.flags.bits(), 1 << 1 | 1 << 18 | 1 << 26);
        let sample = Sample::new(event, run.record(0).body, run.header().endian);
        let tail = sample.tail().unwrap();
        assert_eq!((run.record(0).ip, run.record(0).cpu, sample.address()), (2, Some(3), 4));
        assert_eq!(Vec::from_iter(tail.counters.iter()), [(Some(1), 5)]);
        assert_eq!(
            (tail.raw, tail.user_stack, tail.aux, tail.rest),
            (&[6; 4][..], &[11; 8][..], &[21; 8][..], &[][..])
        );
        let branch = tail.branches.iter().next().unwrap();
        assert_eq!((branch.from, branch.to, branch.flags.predicted(), branch.flags.cycles()), (7, 8, true, 0x123));
        assert_eq!([1, 2, 3].map(|number| tail.user_registers.get(number)), [Some(9), None, Some(10)]);
        assert_eq!((tail.weight, tail.instruction_latency, tail.retire_latency), (12, 13, 14));
        assert_eq!([tail.data_source, tail.transaction, tail.physical_address], [15, 16, 17]);
        assert_eq!([tail.cgroup, tail.data_page_size, tail.code_page_size], [18, 19, 20]);
    }
}

#[test]
fn a_big_endian_32_bit_writer_s_features_are_found() {
    let mut file = Recorder::for_machine(events(), "ppc", true).file();
    // Its bitmap has 32-bit words, so each half of a 64-bit word is in the other's place.
    file[72..104].chunks_mut(8).for_each(|word| word.rotate_left(4));
    let reader = Reader::from_bytes(file.into()).unwrap();
    assert_eq!(reader.header().features.arch.as_deref(), Some("ppc"));
}

#[test]
fn the_data_file_of_a_folder_is_not_taken_for_an_empty_recording() {
    let (_, data) = two_cpus(6, 1, false).0.directory(2).remove(0);
    assert!(matches!(Reader::from_stream(Cursor::new(data)), Err(Error::MissingParts)));
}
