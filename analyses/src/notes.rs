//! What the user must know before trusting a profile: what was lost, damaged, cut off or left unnamed.

use perfdig_parser::{Attr, Damage, Header, RecordKind};
use perfdig_symbolizer::SymbolSource;
use perfdig_symbolizer::unwind::StackEnd;

use crate::profile::{Binary, BinaryId, Id, Profile};
use crate::text::{count_of, share};

/// How many binaries a note names.
const NAMED_BINARIES: usize = 3;
/// Over a century in nanoseconds, and close to where a sum wraps.
const IMPOSSIBLE_TOTAL: u64 = 1 << 62;

impl Profile {
    /// One sentence for each thing that makes the results less than whole. Show them with every result.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.notes_on_reading();
        notes.extend(self.losses());
        notes.extend(self.impossible_periods());
        notes.extend(self.remarks.iter().cloned());
        notes.extend([self.unverified_names(), self.unnamed_samples(), self.cut_stacks()].into_iter().flatten());
        notes
    }

    /// Those of them that tell what was damaged or skipped.
    pub(crate) fn notes_on_reading(&self) -> Vec<String> {
        self.statistics.damage.iter().map(ToString::to_string).chain(self.skipped_parts()).collect()
    }

    /// For each binary, the shown samples in it, and how many of those have no symbol.
    pub fn samples_by_binary(&self) -> Vec<(u64, u64)> {
        let mut counts = vec![(0, 0); self.binaries.len()];
        for (frame, &samples) in self.frames.iter().zip(&self.totals.samples_by_frame).filter(|(_, count)| **count > 0)
        {
            let function = &self.functions[frame.call.function];
            let (all, unnamed) = &mut counts[self.mappings[frame.mapping].binary.index()];
            *all += samples;
            *unnamed += if function.is_named() { 0 } else { samples };
        }
        counts
    }

    fn shown_samples(&self) -> u64 {
        self.totals.events.iter().map(|event| event.shown.samples).sum()
    }

    fn skipped_parts(&self) -> impl Iterator<Item = String> {
        let (statistics, features) = (&self.statistics, &self.header.features);
        let unknown_records = statistics.records.iter().filter(|(kind, _)| !kind.is_known()).map(|(_, count)| count);
        let unknown_features = features.sections.keys().filter(|feature| feature.name().is_none());
        let extends = |attr: &Attr| attr.raw.iter().skip(Attr::KNOWN_SIZE).any(|&byte| byte != 0);
        let longer_attrs = self.header.events.iter().filter(|event| extends(&event.attr));
        let notes: [(u64, &str, &str); 7] = [
            (statistics.unreadable_records, "damaged record", " could not be read in full"),
            (unknown_records.sum(), "record", " of an unknown kind skipped"),
            (unknown_features.count() as u64, "header section", " of an unknown kind skipped"),
            (longer_attrs.count() as u64, "event", " with settings newer than this program, which are ignored"),
            (statistics.late_records, "record", " out of time order; threads and maps may be slightly off around them"),
            (
                statistics.hardware_trace_bytes,
                "byte",
                " of hardware trace skipped; `perf inject --itrace` decodes them",
            ),
            (self.totals.hidden_guest_samples, "sample", " from virtual machines hidden; --guest shows them"),
        ];
        let notes = notes.into_iter().filter(|&(count, ..)| count > 0);
        notes.map(|(count, noun, rest)| count_of(count, noun) + rest).chain(damaged_sections(&self.header))
    }

    fn losses(&self) -> impl Iterator<Item = String> {
        let sum = |field: fn(&crate::profile::EventTotals) -> u64| {
            self.totals.events.iter().map(field).fold(0, u64::saturating_add)
        };
        // The two counts can describe the same loss, so the larger one is the least that was lost.
        let lost = sum(|event| event.lost_samples).max(sum(|event| event.lost_records));
        let all = lost.saturating_add(sum(|event| event.recorded.samples));
        let throttled = self.statistics.records.get(&RecordKind::THROTTLE).copied().unwrap_or(0);
        let lost = (lost > 0).then(|| {
            let remedy = "record with a larger buffer (-m) or a lower rate (-F)";
            format!("the kernel lost {} ({} of all); {remedy}", count_of(lost, "sample"), share(lost, all))
        });
        let throttled = (throttled > 0).then(|| {
            format!("the kernel paused sampling {}, so some time is not counted; lower -F", count_of(throttled, "time"))
        });
        lost.into_iter().chain(throttled)
    }

    fn impossible_periods(&self) -> impl Iterator<Item = String> {
        let events = self.header.events.iter().zip(&self.totals.events);
        events.filter(|(_, totals)| totals.recorded.period >= IMPOSSIBLE_TOTAL).map(|(event, _)| {
            format!("the periods of {} add up to more than any run counts, so some are damaged", event.name)
        })
    }

    fn unverified_names(&self) -> Option<String> {
        let is_unverified = |binary: &&Binary| matches!(binary.symbols, Some(SymbolSource::Unverified(_)));
        let names: Vec<&str> = self.binaries.iter().filter(is_unverified).map(|binary| binary.name.as_str()).collect();
        (!names.is_empty()).then(|| {
            format!("names in {} are unverified: the recording cannot prove that these files are the ones that ran; record with --buildid-mmap", list(&names))
        })
    }

    fn unnamed_samples(&self) -> Option<String> {
        // Without any source, names were not asked for.
        self.binaries.iter().find_map(|binary| binary.symbols.as_ref())?;
        let counts = self.samples_by_binary().into_iter().enumerate();
        let mut unnamed: Vec<_> = counts.map(|(index, (_, count))| (count, BinaryId::from_index(index))).collect();
        unnamed.retain(|&(count, _)| count > 0);
        unnamed.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
        let names: Vec<&str> = unnamed.iter().map(|&(_, binary)| self.binaries[binary].name.as_str()).collect();
        let share = share(unnamed.iter().map(|&(count, _)| count).sum(), self.shown_samples());
        (!names.is_empty()).then(|| {
            let remedy = "`perfdig symbols` tells why, and --symbols-from adds files";
            format!("{share} of samples have no function name, in {}; {remedy}", list(&names))
        })
    }

    fn cut_stacks(&self) -> Option<String> {
        let count = |end: StackEnd| self.totals.stack_ends[end as usize];
        let mut ends: Vec<_> = StackEnd::ALL.into_iter().filter(|&end| end.is_truncated() && count(end) > 0).collect();
        ends.sort_by_key(|&end| std::cmp::Reverse(count(end)));
        let all = self.shown_samples();
        let reasons: Vec<_> = ends.iter().map(|&end| format!("{} {}", share(count(end), all), remedy(end))).collect();
        (!ends.is_empty()).then(|| format!("some stacks are cut off: {}", reasons.join("; ")))
    }
}

/// The notes on damage that the header shows. Further reading changes none of them.
pub(crate) fn on_header(damage: &[Damage], header: &Header) -> Vec<String> {
    let is_final = |it: &&Damage| matches!(it, Damage::Unfinished | Damage::CutOff { .. } | Damage::FeaturesCutOff);
    damage.iter().filter(is_final).map(ToString::to_string).chain(damaged_sections(header)).collect()
}

fn damaged_sections(header: &Header) -> Option<String> {
    let damaged: Vec<_> = header.features.damaged.iter().filter_map(|feature| feature.name()).collect();
    (!damaged.is_empty()).then(|| format!("damaged header sections skipped: {}", damaged.join(", ")))
}

fn remedy(end: StackEnd) -> &'static str {
    match end {
        StackEnd::DumpTooSmall => "outgrew the stack dump (record with --call-graph dwarf,65528)",
        StackEnd::MissingBinary => "reached a binary that was not found (add it with --symbols-from)",
        StackEnd::NoUnwindTable => "reached code with no unwind table or frame pointer",
        StackEnd::Corrupt => "ran into a junk frame pointer, unwind table or stack",
        StackEnd::DepthLimit => "reached the depth limit (raise the sysctl kernel.perf_event_max_stack)",
        StackEnd::UserPartLost => "lack their user part, which the kernel could not supply",
        StackEnd::Recorded | StackEnd::Root => "are whole",
    }
}

fn list(names: &[&str]) -> String {
    match names.split_at_checked(NAMED_BINARIES) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
