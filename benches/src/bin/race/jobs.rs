//! The table of jobs. Commands are for bash, in the folder of a `perf.data`, with `$OUT` an empty folder.

use crate::answer::Check;
use crate::peers::Peer;
use crate::readers;
use crate::workload::{
    COUNTERS, DEEP, DWARF_C, DWARF_RUST, GUEST_EXITS, KERNEL_MEMORY, LARGE_BINARY, LOCKS, MANY, MEMORY_ACCESSES,
    OTHER_PROGRAMS, SCHEDULER, SMALL, SYSTEM_CALLS, Workload,
};

pub struct Job {
    pub name: &'static str,
    /// A command that is run once beforehand, untimed. What it leaves in `$KEPT` stays there for the job.
    pub prepare: Option<&'static str>,
    /// perfdig's arguments.
    pub perfdig: &'static str,
    /// With the likely winner first, since the others are stopped when they fall behind it.
    pub peers: &'static [Peer],
    /// The workloads, each with how many times as fast as the fastest peer perfdig means to be.
    targets: &'static [(&'static Workload, f64)],
    pub check: Check,
}

const LEAST_TARGET: f64 = 2.0;

impl Job {
    pub fn target_on(&self, workload: &Workload) -> Option<f64> {
        let own = |name: &str| self.targets.iter().find(|(on, _)| on.name == name).map(|&(_, target)| target);
        let is_other_program = OTHER_PROGRAMS.iter().any(|other| other.name == workload.name);
        let reads_any_profile = own(DEEP.name).is_some() || own(LARGE_BINARY.name).is_some();
        own(workload.name).or((is_other_program && reads_any_profile).then_some(LEAST_TARGET))
    }
}

pub const PERF_SCRIPT: Peer = Peer::Perf("$PERF script --no-inline");

/// The ways to get every stack with names and inline frames out of a recording.
const FULL_STACKS: &[Peer] = &[
    Peer::Other { program: "hotspot", command: "$PEER --input perf.data --max-frames 1024" },
    Peer::Perf("$PERF script"),
];

/// A job that perf does with the same arguments. The two must agree on the sum of what `$pattern` captures.
macro_rules! as_in_perf {
    ($name:literal, $workload:ident, $arguments:literal, $pattern:expr) => {
        Job {
            name: $name,
            prepare: None,
            perfdig: $arguments,
            peers: &[Peer::Perf(concat!("$PERF ", $arguments, " 2>&1"))],
            targets: &[($workload, 2.0)],
            check: Check::of_output(|text| readers::sum(text, $pattern))
                .against(concat!("$PERF ", $arguments, " 2>&1")),
        }
    };
}

/// The count that comes before a row's first time.
const CONTENDED: &str = r"(\d+) +[\d.]+ [num]?s ";

pub const JOBS: &[Job] = &[
    Job {
        name: "report-self",
        prepare: None,
        perfdig: "report --stdio --no-children -g none",
        peers: &[Peer::Perf("$PERF report --stdio --no-children -g none")],
        targets: &[(DEEP, 10.0), (MANY, 5.0), (DWARF_C, 3.0), (DWARF_RUST, 3.0)],
        check: Check::of_output(readers::report),
    },
    Job {
        name: "report-children",
        prepare: None,
        perfdig: "report --stdio --no-inline",
        peers: &[Peer::Perf("$PERF report --stdio --no-inline")],
        targets: &[(DEEP, 20.0), (MANY, 20.0), (DWARF_C, 10.0), (DWARF_RUST, 10.0)],
        check: Check::of_output(readers::report),
    },
    Job {
        name: "report-inline",
        prepare: None,
        perfdig: "report --stdio",
        peers: &[Peer::Perf("$PERF report --stdio")],
        targets: &[(DWARF_C, 20.0), (DWARF_RUST, 20.0), (LARGE_BINARY, 20.0)],
        check: Check::of_output(readers::report_totals),
    },
    Job {
        name: "report",
        prepare: None,
        perfdig: "report --stdio",
        peers: &[Peer::Perf("$PERF report --stdio")],
        targets: &[(SMALL, 3.0)],
        check: Check::of_output(readers::report),
    },
    Job {
        name: "script",
        prepare: None,
        perfdig: "script --no-inline",
        peers: &[PERF_SCRIPT],
        targets: &[(DEEP, 10.0), (MANY, 10.0), (DWARF_C, 10.0), (DWARF_RUST, 10.0), (SCHEDULER, 5.0)],
        check: Check::of_output(readers::script),
    },
    Job {
        name: "folded",
        prepare: None,
        perfdig: "export --no-inline --to folded -o -",
        peers: &[Peer::Inferno("$PERF script --no-inline | $PEER-collapse-perf")],
        targets: &[(DEEP, 20.0), (MANY, 10.0), (DWARF_C, 10.0), (DWARF_RUST, 10.0)],
        check: Check::of_output(readers::folded),
    },
    Job {
        name: "flamegraph",
        prepare: None,
        perfdig: "flamegraph --no-inline -o $OUT/graph.svg",
        peers: &[Peer::Inferno("$PERF script --no-inline | $PEER-collapse-perf | $PEER-flamegraph >$OUT/graph.svg")],
        targets: &[(DEEP, 20.0)],
        check: Check::after("cat $OUT/graph.svg", readers::flame_graph),
    },
    Job {
        name: "pprof",
        prepare: None,
        perfdig: "export -o $OUT/profile.pb.gz",
        peers: FULL_STACKS,
        targets: &[(DEEP, 5.0), (MANY, 10.0), (DWARF_C, 10.0), (DWARF_RUST, 10.0)],
        check: Check::after("cat $OUT/profile.pb.gz", readers::pprof),
    },
    Job {
        name: "dataset",
        prepare: None,
        perfdig: "export --to dataset -o $OUT/dataset",
        peers: FULL_STACKS,
        targets: &[(DEEP, 5.0), (MANY, 10.0), (DWARF_C, 10.0), (DWARF_RUST, 10.0)],
        check: Check::after("$PERFDIG report --stdio -n --no-inline -g none -i $OUT/dataset", readers::report),
    },
    Job {
        name: "parquet",
        prepare: None,
        perfdig: "export -o $OUT/samples.parquet",
        peers: FULL_STACKS,
        targets: &[(DEEP, 2.0), (MANY, 5.0), (DWARF_C, 5.0), (DWARF_RUST, 5.0)],
        check: Check::after("cat $OUT/samples.parquet", readers::parquet),
    },
    Job {
        name: "firefox",
        prepare: None,
        perfdig: "export --no-inline --to firefox -o $OUT/profile.json",
        peers: &[Peer::Other { program: "samply", command: "$PEER import --save-only -o $OUT/profile.json perf.data" }],
        targets: &[(DEEP, 10.0), (DWARF_C, 2.0), (DWARF_RUST, 2.0)],
        check: Check::after("cat $OUT/profile.json", readers::firefox),
    },
    Job {
        name: "diff",
        prepare: None,
        perfdig: "diff perf.data second.data",
        peers: &[Peer::Perf("$PERF diff perf.data second.data")],
        targets: &[(DEEP, 10.0), (MANY, 5.0)],
        check: Check::after("$PERFDIG diff --format json perf.data second.data", readers::diff),
    },
    Job {
        name: "sched-latency",
        prepare: None,
        perfdig: "sched latency",
        peers: &[Peer::Perf("$PERF sched latency")],
        targets: &[(SCHEDULER, 2.0)],
        check: Check::of_output(readers::sched_latency).against("$PERF sched latency"),
    },
    Job {
        name: "sched-timehist",
        prepare: None,
        perfdig: "sched timehist",
        peers: &[Peer::Perf("$PERF sched timehist")],
        targets: &[(SCHEDULER, 2.0)],
        check: Check::of_output(readers::sched_listing).against("$PERF sched timehist"),
    },
    Job {
        name: "sched-map",
        prepare: None,
        perfdig: "sched map",
        peers: &[Peer::Perf("$PERF sched map")],
        targets: &[(SCHEDULER, 2.0)],
        check: Check::of_output(readers::sched_listing).against("$PERF sched map"),
    },
    Job {
        name: "timechart",
        prepare: None,
        perfdig: "timechart -o $OUT/chart.svg",
        peers: &[Peer::Perf("$PERF timechart -o $OUT/chart.svg")],
        targets: &[(SCHEDULER, 2.0)],
        // Each delay of the workload's tasks is a span.
        check: Check::after("$PERFDIG timechart --format csv | grep -c '^waiting,.*,sched-pipe,'", |text| {
            readers::sum(text, r"(\d+)")
        })
        .against(r"$PERF sched latency | grep -oP 'sched-pipe.* \K\d+(?= \| avg)'"),
    },
    Job {
        name: "trace",
        prepare: None,
        perfdig: "trace",
        // Without a file, perf writes to standard error, which has no buffer.
        peers: &[Peer::Perf("$PERF trace -i perf.data -o $OUT/calls")],
        targets: &[(SYSTEM_CALLS, 2.0)],
        check: Check::of_output(readers::trace).against("$PERF trace -i perf.data 2>&1"),
    },
    Job {
        name: "trace-summary",
        prepare: None,
        perfdig: "trace --summary",
        peers: &[Peer::Perf("$PERF trace -i perf.data --summary 2>&1")],
        targets: &[(SYSTEM_CALLS, 2.0)],
        check: Check::of_output(|text| readers::sum(text, r", (\d+) events, "))
            .against("$PERF trace -i perf.data --summary 2>&1"),
    },
    as_in_perf!("kmem", KERNEL_MEMORY, "kmem -i perf.data --caller stat", r"^Total bytes allocated: (\d+)"),
    as_in_perf!("lock-contention", LOCKS, "lock contention", CONTENDED),
    as_in_perf!("lock-report", LOCKS, "lock report", CONTENDED),
    as_in_perf!("kvm", GUEST_EXITS, "kvm -i perf.data stat report --stdio", r"^Total Samples:(\d+)"),
    as_in_perf!("mem", MEMORY_ACCESSES, "mem report --stdio", r"^ +[\d.]+% +(\d+) "),
    as_in_perf!("c2c", MEMORY_ACCESSES, "c2c report --stdio", r"Load Local HITM +: +(\d+)"),
    Job {
        name: "stat",
        prepare: None,
        perfdig: "stat report",
        peers: &[Peer::Perf("$PERF stat report")],
        targets: &[(COUNTERS, 2.0)],
        // The newest perf cannot read such a file.
        check: Check::of_output(|text| readers::sum(text, r" (\d+) +instructions")).against("perf stat report 2>&1"),
    },
    Job {
        name: "bundle-create",
        prepare: None,
        perfdig: "bundle create --no-recording -o $OUT/symbols.perfdig",
        // It is a script around tar and bzip2 in every version, and writes beside the recording.
        peers: &[Peer::Other { program: "perf", command: "ln -s \"$PWD/perf.data\" $OUT && cd $OUT && $PEER archive" }],
        targets: &[(DWARF_RUST, 5.0)],
        check: Check::after(
            "$PERFDIG report --stdio -n --no-inline -g none --symbols-from $OUT/symbols.perfdig \
             --symfs $OUT --buildid-dir $OUT",
            readers::report,
        ),
    },
    Job {
        name: "bundle-report",
        prepare: Some("$PERFDIG bundle create -o $KEPT/run.perfdig"),
        perfdig: "report --stdio -i $KEPT/run.perfdig",
        peers: &[Peer::LocalFiles("$PERFDIG report --stdio")],
        targets: &[(DWARF_C, 1.0 / 1.5), (DWARF_RUST, 1.0 / 1.5)],
        check: Check::of_output(readers::report_totals),
    },
];
