//! The figures that follow from counts: ratios between events, and rates.

use super::{Counter, Reading};

/// One event divided by another, as a percentage unless the words say `per`.
const RATIOS: [(&str, &str, &str); 10] = [
    ("instructions", "cycles", "insn per cycle"),
    ("branch-misses", "branches", "of all branches"),
    ("cache-misses", "cache-references", "of all cache refs"),
    ("stalled-cycles-frontend", "cycles", "frontend cycles idle"),
    ("stalled-cycles-backend", "cycles", "backend cycles idle"),
    ("L1-dcache-load-misses", "L1-dcache-loads", "of all L1-dcache accesses"),
    ("L1-icache-load-misses", "L1-icache-loads", "of all L1-icache accesses"),
    ("LLC-load-misses", "LLC-loads", "of all LL-cache accesses"),
    ("dTLB-load-misses", "dTLB-loads", "of all dTLB cache accesses"),
    ("iTLB-load-misses", "iTLB-loads", "of all iTLB cache accesses"),
];

/// Each access of a memory controller moves one line.
const LINE_BYTES: f64 = 64.0;

/// A figure, such as 1.25 instructions per cycle.
#[derive(Clone, Copy)]
pub(super) struct Figure {
    pub value: f64,
    pub words: &'static str,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Ratio,
    Percentage,
    /// Shown in thousands, millions or billions.
    Rate,
    Other,
}

impl Figure {
    pub fn unit(&self) -> String {
        format!("{}{}", if self.kind == Kind::Percentage { "% " } else { "" }, self.words)
    }

    /// Whether it says anything that the count and the time do not.
    pub fn is_telling(&self) -> bool {
        self.kind != Kind::Rate
    }
}

impl std::fmt::Display for Figure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { value, words, kind } = *self;
        match kind {
            Kind::Ratio => write!(out, "{value:7.2}  {words}"),
            Kind::Percentage => write!(out, "{value:7.2}% {words}"),
            Kind::Other => write!(out, "{value:8.3} {words}"),
            Kind::Rate => {
                let larger = [(1e9, "G"), (1e6, "M"), (1e3, "K")].into_iter().find(|&(size, _)| value > size);
                let (size, prefix) = larger.unwrap_or((1.0, ""));
                write!(out, "{:8.3} {prefix}{words}", value / size)
            }
        }
    }
}

/// An event's PMU, its own name and its modifiers, from `cycles:u` or `cpu_core/cycles/u`.
fn parts(name: &str) -> (&str, &str, &str) {
    let (pmu, rest) = name.split_once('/').unwrap_or(("", name));
    let (event, modifiers) = rest.split_once(['/', ':']).unwrap_or((rest, ""));
    let event = match event {
        "cpu-cycles" => "cycles",
        "branch-instructions" => "branches",
        "task-clock" | "cpu-clock" => "clock",
        other => other,
    };
    (pmu, event, modifiers)
}

/// The bytes of memory traffic in one unit of a counter.
fn bytes_in_unit(counter: &Counter) -> Option<f64> {
    let name = counter.name.to_ascii_lowercase();
    match counter.unit.as_str() {
        "MiB" => Some(1_048_576.0),
        "MB" => Some(1e6),
        "Bytes" | "B" => Some(1.0),
        "" if name.contains("cas_count") || name.contains("umc_cas_cmd") => Some(LINE_BYTES),
        _ => None,
    }
}

/// What a count is divided by.
#[derive(Clone, Copy)]
enum Divisor {
    /// The count of the counter at this position.
    Counter(usize),
    ElapsedSeconds,
}

/// One way to get a figure: the count over so many times a divisor.
#[derive(Clone, Copy)]
pub(super) struct Formula(Divisor, f64, Kind, &'static str);

/// The ways to get the figure beside the counter at `index`, best first.
pub(super) fn formulas(counters: &[Counter], index: usize) -> Vec<Formula> {
    let (counter, (pmu, event, modifiers)) = (&counters[index], parts(&counters[index].name));
    // The nearest one, since an event may be counted again in each group.
    let other = |is_wanted: &dyn Fn((&str, &str, &str)) -> bool| {
        let found = (0..counters.len()).filter(|&other| is_wanted(parts(&counters[other].name)));
        found.min_by_key(|other| other.abs_diff(index)).map(Divisor::Counter)
    };
    let ratio = RATIOS.iter().find(|(over, ..)| *over == event).and_then(|&(_, under, words)| {
        let (times, kind) = if words.contains(" per ") { (1.0, Kind::Ratio) } else { (0.01, Kind::Percentage) };
        Some(Formula(other(&|name| name == (pmu, under, modifiers))?, times, kind, words))
    });
    let per_elapsed = |times, words| Some(Formula(Divisor::ElapsedSeconds, times, Kind::Other, words));
    // A clock counts milliseconds.
    let clock = other(&|name| name.1 == "clock");
    let rate = match (event, bytes_in_unit(counter)) {
        ("clock", _) => per_elapsed(1e3, "CPUs utilized"),
        ("cycles", _) => clock.map(|clock| Formula(clock, 1e6, Kind::Other, "GHz")),
        (_, Some(bytes)) => per_elapsed(1e6 / bytes, "MB/s"),
        _ if counter.unit == "Joules" => per_elapsed(1.0, "Watts"),
        _ => clock.map(|clock| Formula(clock, 1e-3, Kind::Rate, "/sec")),
    };
    ratio.into_iter().chain(rate).collect()
}

/// The figure that stands beside the counter at `index`.
pub(super) fn figure(counters: &[Counter], reading: &Reading, index: usize) -> Option<Figure> {
    let count = reading.sums[index]?.counted()?;
    counters[index].formulas.iter().find_map(|&Formula(divisor, times, kind, words)| {
        let divisor = match divisor {
            Divisor::Counter(other) => reading.sums[other]?.counted()?,
            Divisor::ElapsedSeconds => reading.length as f64 / 1e9,
        };
        (divisor > 0.0).then(|| Figure { value: count / (divisor * times), words, kind })
    })
}
