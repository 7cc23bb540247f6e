//! Unwinding, on dumps of every instruction of `testdata/unwind/program.c`. Expected stacks come from its source.

pub mod capture;

use perfdig_testdata::{Capture, EventSpec, Recorder, SampleSpec, field};

use self::capture::{script, script_of, stacks};
use crate::support::{Outcome, Sandbox};

/// Each path from `main` in the program's call tree, but for signals.
const CALLS: [&str; 8] = [
    "ordinary frameless",
    "leaves_early seldom",
    "large keeps_floats below_floats",
    "variable realigned clobbers below_clobbers",
    "uses_library library_entry called_back",
    "above_untabled untabled below_untabled",
    "ends_in_call finish",
    "raises restorer handler in_handler",
];

/// The one stack that the program can have with this leaf. `None` for a stub, which is not in the source.
fn true_stack(leaf: &str) -> Option<Vec<&'static str>> {
    CALLS.iter().find_map(|calls| {
        let path: Vec<_> = ["_start", "main"].into_iter().chain(calls.split(' ')).collect();
        let depth = path.iter().position(|&name| name == leaf)?;
        Some(path[..=depth].iter().rev().copied().collect())
    })
}

#[track_caller]
fn assert_true_stacks(target: &str, outcome: &Outcome, count: usize) {
    let stacks = stacks(outcome);
    assert_eq!(stacks.len(), count, "{target}");
    for (index, stack) in stacks.iter().enumerate() {
        let stack: Vec<_> = stack.iter().map(|name| name.trim_start_matches("old_")).collect();
        let expected = match stack[0] {
            // While a function sets up its frame pointer, that is still a caller's, or none at all.
            "untabled" if stack.len() == 1 || stack[1..] == true_stack("main").unwrap() => continue,
            // The fixture's own way into the handler, which overwrites its return address.
            "enter_handler" => continue,
            leaf => true_stack(leaf).unwrap_or_else(|| [vec![leaf], true_stack("uses_library").unwrap()].concat()),
        };
        assert_eq!(stack, expected, "{target}, sample {index}");
    }
}

#[test]
fn every_instruction_of_every_architecture_unwinds_to_the_root() {
    for target in Capture::TARGETS {
        let capture = Capture::of(target);
        let outcome = script_of(&capture, 8192);
        assert_true_stacks(target, &outcome, capture.samples.len());
        // There, the frame pointer is junk until `untabled` has set it.
        assert!(target == "riscv64" || !outcome.stderr.contains("cut off"), "{target}: {}", outcome.stderr);
        let leaves: Vec<_> = stacks(&outcome).iter().map(|stack| stack[0]).collect();
        assert!(leaves.contains(&"called_back") && leaves.contains(&"below_clobbers"), "{target}");
        assert!(leaves.contains(&"in_handler") || target == "ppc64le", "{target}");
    }
}

#[test]
fn the_architecture_is_found_when_the_header_has_none() {
    for target in Capture::TARGETS {
        let capture = Capture { kernel: String::new(), ..Capture::of(target) };
        assert_true_stacks(target, &script_of(&capture, 8192), capture.samples.len());
    }
}

#[test]
fn a_32_bit_process_unwinds_on_a_64_bit_kernel() {
    let mut i386 = Capture { kernel: "x86_64".into(), mask: 0xff_0fff, ..Capture::of("i386") };
    i386.samples.iter_mut().for_each(|sample| sample.registers.resize(20, 0));
    assert_true_stacks("i386", &script_of(&i386, 8192), i386.samples.len());

    let mut thumb = Capture { kernel: "aarch64".into(), mask: 0x1_ffff_ffff, ..Capture::of("thumb") };
    for sample in &mut thumb.samples {
        sample.registers.resize(32, 0);
        sample.registers.push(sample.ip);
    }
    assert_true_stacks("thumb", &script_of(&thumb, 8192), thumb.samples.len());
}

#[test]
fn signatures_are_removed_when_addresses_are_narrow_and_the_vector_length_is_recorded() {
    let mut capture = Capture::of("aarch64");
    let is_signed = |word: u64| word >> 48 != 0 && capture.maps[0].addresses.contains(&(word & 0xffff_ffff_ffff));
    let mut signed = 0;
    for sample in &mut capture.samples {
        // With 39-bit addresses, a signature also takes bits 39 to 47.
        let widen = |word: u64| if is_signed(word) { word | 0xa580_0000_0000 } else { word };
        for word in sample.stack.as_chunks_mut().0 {
            signed += usize::from(is_signed(u64::from_le_bytes(*word)));
            *word = widen(u64::from_le_bytes(*word)).to_le_bytes();
        }
        sample.registers[30] = widen(sample.registers[30]);
        sample.registers.push(4);
    }
    capture.mask |= 1 << 46;
    assert!(signed > 100, "the fixture must sign its return addresses");
    assert_true_stacks("aarch64", &script_of(&capture, 8192), capture.samples.len());
}

#[test]
fn a_frame_pointer_that_an_s390x_leaf_parked_in_a_stale_register_is_done_without() {
    let mut capture = Capture::of("s390x");
    capture.samples.iter_mut().for_each(|sample| sample.registers[16..32].fill(0x3ff_dead_0000));
    assert_true_stacks("s390x", &script_of(&capture, 8192), capture.samples.len());
}

/// Asserts that the stacks of `cut` are leaf ends of those of `whole`, and returns how many are shorter.
#[track_caller]
fn count_cut_stacks(target: &str, cut: &Outcome, whole: &Outcome) -> usize {
    let (cut, whole) = (stacks(cut), stacks(whole));
    assert_eq!(cut.len(), whole.len(), "{target}");
    for (index, (cut, whole)) in cut.iter().zip(&whole).enumerate() {
        assert!(!cut.is_empty() && whole.starts_with(cut), "{target}, sample {index}: {cut:?} is not in {whole:?}");
    }
    cut.iter().zip(&whole).filter(|(cut, whole)| cut.len() < whole.len()).count()
}

#[test]
fn a_small_dump_cuts_stacks_and_says_so() {
    for target in Capture::TARGETS {
        let capture = Capture::of(target);
        let cut = script_of(&capture, 64);
        assert!(count_cut_stacks(target, &cut, &script_of(&capture, 8192)) > 20, "{target}");
        assert!(cut.stderr.contains("--call-graph dwarf,"), "{target}: {}", cut.stderr);
        assert!(!cut.stderr.contains("junk"), "{target}: {}", cut.stderr);
    }
}

#[test]
fn a_stack_ends_at_a_binary_that_is_missing() {
    let capture = Capture::of("x86_64");
    let sandbox = Sandbox::with_recording(&capture.recorder(8192).file());
    let outcome = script(&sandbox, &[capture.folder.join("program").to_str().unwrap()]);
    let stacks = stacks(&outcome);
    let below_library: Vec<_> = stacks.iter().filter(|stack| stack[0] == "called_back").collect();
    assert!(!below_library.is_empty() && below_library.iter().all(|stack| stack[1..] == ["[unknown]"]), "{stacks:?}");
    assert!(outcome.stderr.contains("a binary that was not found"), "{}", outcome.stderr);
}

#[test]
fn a_binary_that_is_replaced_at_the_same_addresses_brings_its_own_tables() {
    let [arm, thumb] = ["arm", "thumb"].map(Capture::of);
    assert_eq!(arm.maps[0].addresses, thumb.maps[0].addresses);
    let mut recorder = arm.recorder(8192);
    [&thumb, &arm].into_iter().for_each(|capture| capture.add_to(&mut recorder));
    let places = [&arm, &thumb].map(|capture| capture.folder.to_str().unwrap());
    let outcome = script(&Sandbox::with_recording(&recorder.file()), &places);
    assert_true_stacks("arm, thumb, arm", &outcome, 2 * arm.samples.len() + thumb.samples.len());
}

#[test]
fn a_frame_pointer_chain_on_aarch64_gets_the_caller_of_a_leaf() {
    let whole = Capture::of("aarch64");
    let mut chains = Capture { mask: 1 << 30, ..whole.clone() };
    for sample in &mut chains.samples {
        // As the kernel does it: from the frame pointer, along the records, without signatures.
        let (mut fp, sp) = (sample.registers[29], sample.registers[31]);
        let word = |at: u64| u64::from_le_bytes(*sample.stack[(at - sp) as usize..].first_chunk().unwrap());
        let mut chain = vec![sample.ip];
        while (sp..sp + sample.stack.len() as u64).contains(&fp) {
            chain.push(word(fp + 8) & 0xffff_ffff_ffff);
            fp = word(fp);
        }
        *sample = SampleSpec { registers: vec![sample.registers[30]], ..SampleSpec::user(sample.pid, &chain) };
    }
    let event = EventSpec::cpu_clock().with(field::CALLCHAIN | field::REGS_USER);
    let mut recorder = Recorder::for_machine(vec![EventSpec { register_mask: chains.mask, ..event }], "aarch64", false);
    chains.add_to(&mut recorder);
    let outcome = script(&Sandbox::with_recording(&recorder.file()), &[whole.folder.to_str().unwrap()]);
    let stacks = stacks(&outcome);
    // The first two have no frame record, and the others must not get a caller twice.
    for leaf in ["frameless", "called_back", "ordinary", "clobbers"] {
        let stacks: Vec<_> = stacks.iter().filter(|stack| stack[0] == leaf).collect();
        let right = stacks.iter().filter(|stack| ***stack == true_stack(leaf).unwrap()).count();
        // Between storing its record and pointing at it, a function has its caller in neither place.
        let least = if matches!(leaf, "frameless" | "called_back") { stacks.len() } else { stacks.len() * 3 / 4 };
        assert!(right >= least.max(1), "{stacks:?}");
    }
}

#[test]
fn junk_in_a_stack_ends_it_without_inventing_frames() {
    let mut random = fastrand::Rng::with_seed(3);
    for target in Capture::TARGETS {
        let mut capture = Capture::of(target);
        let whole = script_of(&capture, 8192);
        for word in capture.samples.iter_mut().flat_map(|sample| sample.stack.chunks_mut(8)) {
            if random.u8(..5) == 0 {
                random.fill(word);
            }
        }
        let damaged = script_of(&capture, 8192);
        assert!(count_cut_stacks(target, &damaged, &whole) > 20, "{target}");
        assert!(damaged.stderr.contains("junk"), "{target}: {}", damaged.stderr);
    }
}

#[test]
fn junk_in_a_binary_never_loops_or_leads_outside_the_code() {
    let mut random = fastrand::Rng::with_seed(4);
    for target in Capture::TARGETS {
        let (original, sandbox) = (Capture::of(target), Sandbox::new());
        let program = std::fs::read(original.folder.join("program")).unwrap();
        let id_at = program.windows(8).position(|bytes| original.maps[0].build_id.starts_with(bytes)).unwrap();
        let mut recorder = Capture { samples: Vec::new(), ..original.clone() }.recorder(2048);
        for copy in 0..60 {
            let (mut capture, mut bytes) = (original.clone(), program.clone());
            (0..1 + 2 * copy).for_each(|_| bytes[random.usize(id_at + 20..program.len())] = random.u8(..));
            (bytes[id_at], capture.maps[0].build_id[0]) = (copy, copy);
            sandbox.write(format!("copies/{copy}"), bytes);
            capture.samples.retain(|_| random.u8(..4) == 0);
            capture.add_to(&mut recorder);
        }
        sandbox.write("perf.data", recorder.file());
        let outcome = script(&sandbox, &["copies", original.folder.to_str().unwrap()]);
        assert!(outcome.stderr.contains("junk"), "{target}: {}", outcome.stderr);
        for sample in outcome.stdout.split_terminator("\n\n") {
            let frames: Vec<_> = sample.lines().filter(|line| line.starts_with('\t')).collect();
            assert!(frames.len() < 16 && frames.iter().all(|frame| frame.contains("(/fixture/")), "{target}: {sample}");
        }
    }
}

#[test]
fn code_with_no_symbols_is_grouped_by_its_unwind_table() {
    let capture = Capture::of("x86_64");
    let sandbox = Sandbox::with_recording(&capture.recorder(8192).file());
    let mut program = std::fs::read(capture.folder.join("program")).unwrap();
    // No section headers, and so no symbols: `e_shoff`, then `e_shnum` and `e_shstrndx`.
    [0x28..0x30, 0x3c..0x40].into_iter().for_each(|field| program[field].fill(0));
    sandbox.write("stripped/program", program);
    let counts = |place: &str, is_wanted: fn(&str) -> bool| {
        let args = ["report", "--stdio", "--no-children", "-g", "none", "-n", "--sort", "sym", "--dsos", "program"];
        let report = sandbox.stdout(&[&args[..], &["--symbols-from", place]].concat());
        let rows = crate::support::data_lines(&report);
        let rows = rows.iter().map(|row| row.split(' ').collect::<Vec<_>>()).filter(|row| is_wanted(row[3]));
        rows.map(|row| row[1].parse().unwrap()).collect::<Vec<u32>>()
    };
    let has_table = |name: &str| true_stack(name).is_some() && !["_start", "restorer", "untabled"].contains(&name);
    let named = counts(capture.folder.to_str().unwrap(), has_table);
    let mut grouped = counts("stripped", |name| name.starts_with("program+0x"));
    assert!(named.len() > 15, "{named:?}");
    for count in named {
        grouped.remove(grouped.iter().position(|&other| other == count).expect("a row for each function"));
    }
    assert_eq!(grouped.len(), 1, "only the stubs are left");
}
