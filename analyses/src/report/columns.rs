//! Turns `--sort`, `--fields` and their kin into a plan's keys, columns and order.

use perfdig_parser::{Attr, Event, Header, SampleFormat};

use super::collect::Collected;
use super::keys::{Key, Kind, Measure};
use super::parallelism;
use super::payload::{FieldName, field_names};
use super::plan::{Column, LatencyNeed, Plan, Weighing, any_attr, has_stacks};
use crate::error::Error;
use crate::profile::Profile;

const MEMORY_KEYS: &str =
    "local_weight,mem,symbol,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked,local_ins_lat,local_p_stage_cyc";

const LATENCIES: [Column; 2] = [Column::Measure(Measure::Latency), Column::Measure(Measure::ChildrenLatency)];

fn has_only_tracepoints(header: &Header) -> bool {
    header.tracing.is_some()
        && !any_attr(header, |attr| attr.kind != Attr::TRACEPOINT || !attr.samples(SampleFormat::RAW))
}

impl Plan {
    pub(super) fn choose_columns(&mut self, header: &Header) -> Result<(), Error> {
        let fields = self.options.fields.clone().unwrap_or_default();
        let fields = self.parse_list(fields.trim_start_matches('+'), header)?;
        let sort = self.parse_list(&self.sort_list(header), header)?;
        let named = [&fields[..], &sort].concat();
        if named.is_empty() {
            return Err(Error::Usage("--sort and --fields need a key, as in `--sort dso,symbol`".into()));
        }
        if named.contains(&Column::Measure(Measure::Ratio)) && self.ratio.is_none() {
            return Err(Error::Usage("the `ratio` column needs --ratio EVENT/EVENT".into()));
        }
        self.choose_children(&named, header)?;
        self.choose_latency(&named, header)?;

        let (mut shares, mut counts) = (self.shares(), self.counts());
        if self.options.lists_all_fields() {
            shares.retain(|&share| share == Column::Measure(Measure::Children) && !named.contains(&share));
            counts.retain(|count| !named.contains(count));
        }
        self.columns = without_repeats([&shares[..], &counts, &named].concat());
        // Shares order the rows, unless the user has given them another place among the keys.
        if sort.iter().any(|column| shares.contains(column) || *column == Column::Measure(Measure::Ratio)) {
            shares.clear();
        }
        shares.retain(|share| LATENCIES.contains(share) == self.options.latency);
        self.order = without_repeats([&shares[..], &sort, &self.columns].concat());
        Ok(())
    }

    fn sort_list(&self, header: &Header) -> String {
        let usual = match self.weighing {
            Weighing::Branches => "comm,dso_from,symbol_from,symbol_to,cycles",
            Weighing::Memory => MEMORY_KEYS,
            Weighing::Period if has_only_tracepoints(header) => "trace",
            _ => "comm,dso,symbol",
        };
        let list = match self.options.sort.as_deref() {
            Some(list) => list.strip_prefix('+').map_or_else(|| list.to_owned(), |added| format!("{usual},{added}")),
            None if self.options.lists_all_fields() => String::new(),
            None => usual.to_owned(),
        };
        if self.options.parent.is_some() || self.options.exclude_other { list + ",parent" } else { list }
    }

    fn choose_children(&mut self, named: &[Column], header: &Header) -> Result<(), Error> {
        let options = &self.options;
        let is_usual = matches!(self.weighing, Weighing::Period | Weighing::Field(_))
            && !options.lists_all_fields()
            && !options.hierarchy;
        let is_named =
            [Measure::Children, Measure::ChildrenLatency].iter().any(|&m| named.contains(&Column::Measure(m)));
        let is_wanted = is_named || options.children.unwrap_or(is_usual);
        if is_wanted && self.weighing == Weighing::Branches {
            return Err(Error::Unanswerable("branches have no Children; add --no-branch-stack".into()));
        }
        if options.hierarchy && (is_wanted || options.fields.is_some() || self.keys.is_empty()) {
            return Err(Error::Usage(
                "--hierarchy needs sort keys, and works with neither --children nor --fields".into(),
            ));
        }
        self.has_children = is_wanted && has_stacks(header);
        Ok(())
    }

    fn choose_latency(&mut self, named: &[Column], header: &Header) -> Result<(), Error> {
        let obstacle = if !parallelism::is_recorded(header) {
            Some("context switches; record with --latency or --switch-events")
        } else if self.filter.times.is_some() || self.filter.cpus.is_some() {
            Some("all context switches, which --time and --cpu hide")
        } else {
            (self.weighing != Weighing::Period).then_some("the periods of samples")
        };
        let is_named =
            self.options.latency || self.has_key(Kind::Parallelism) || LATENCIES.iter().any(|c| named.contains(c));
        // Time off the CPU is not shared among running threads.
        let is_off_cpu = self.filter.events.iter().any(|name| name == Event::OFF_CPU_TIME);
        self.latency = match obstacle {
            Some(obstacle) if is_named => {
                return Err(Error::Unanswerable(format!("Latency and parallelism need {obstacle}")));
            }
            None if is_named => LatencyNeed::Always,
            None if !self.options.lists_all_fields() && !is_off_cpu => LatencyNeed::IfParallel,
            _ => LatencyNeed::Never,
        };
        Ok(())
    }

    /// As perf does, drops the Latency that nobody asked for if it would only repeat the overhead.
    pub(super) fn drop_idle_latency(&mut self, profile: &Profile, collected: &Collected) {
        let samples = |least: u16| -> u64 {
            collected.groups.iter().filter(|group| group.parallelism >= least).map(|group| group.cost.samples).sum()
        };
        if self.latency == LatencyNeed::IfParallel
            && (samples(2) * 100 <= samples(1) || self.hides_part_of_base(profile))
        {
            self.columns.retain(|column| !LATENCIES.contains(column));
            self.order.retain(|column| !LATENCIES.contains(column));
        }
    }

    /// The columns that come first unless `--fields` says otherwise.
    fn shares(&self) -> Vec<Column> {
        let has_latency = self.latency != LatencyNeed::Never;
        let mut children =
            [(Measure::Children, self.has_children), (Measure::ChildrenLatency, self.has_children && has_latency)];
        let mut own = [(Measure::Overhead, true), (Measure::Latency, has_latency)];
        if self.options.latency {
            children.reverse();
            own.reverse();
        }
        chosen(&[children, own].concat())
    }

    /// The columns that flags add.
    fn counts(&self) -> Vec<Column> {
        let (options, has_guests) = (&self.options, self.filter.guests);
        chosen(&[
            (Measure::Mode(0), options.show_modes),
            (Measure::Mode(1), options.show_modes),
            (Measure::Mode(2), options.show_modes && has_guests),
            (Measure::Mode(3), options.show_modes && has_guests),
            (Measure::Samples, options.show_samples),
            (Measure::Period, options.show_period),
            (Measure::Ratio, self.ratio.is_some()),
        ])
    }

    fn parse_list(&mut self, list: &str, header: &Header) -> Result<Vec<Column>, Error> {
        list.split([',', ' ']).filter(|name| !name.is_empty()).map(|name| self.column(name, header)).collect()
    }

    fn column(&mut self, name: &str, header: &Header) -> Result<Column, Error> {
        let lower = name.to_ascii_lowercase();
        let (is_it, starts_so) = (|full: &str| full == lower, |full: &str| full.starts_with(&lower));
        let field = FieldName::new(name);
        let field = field.find_all(header).next().map(|_| Key::field(name, field.field));
        let label = self.labels.iter().any(|label| label == name).then(|| Key::label(name));
        // A whole name wins over a field's or a label's, and that over a shortened one.
        let key = match (Key::find(is_it), Measure::find(is_it)) {
            (None, Some(measure)) => return Ok(Column::Measure(measure)),
            (key, _) => key.or(field).or(label).or_else(|| Key::find(starts_so)),
        };
        let Some(key) = key else {
            return Measure::find(starts_so)
                .map(Column::Measure)
                .ok_or_else(|| unknown_key(name, header, &self.labels));
        };
        if key.kind.is_about_branches() && self.weighing != Weighing::Branches {
            let advice = "record with -b, and report with --branch-stack";
            return Err(Error::Unanswerable(format!("the key `{}` is about branches; {advice}", key.name)));
        }
        Ok(Column::Key(self.keys.iter().position(|known| known.name == key.name).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        })))
    }
}

fn chosen(measures: &[(Measure, bool)]) -> Vec<Column> {
    measures.iter().filter(|(_, is_on)| *is_on).map(|&(measure, _)| Column::Measure(measure)).collect()
}

fn without_repeats(columns: Vec<Column>) -> Vec<Column> {
    columns.iter().enumerate().filter(|&(index, column)| !columns[..index].contains(column)).map(|(_, &c)| c).collect()
}

fn unknown_key(name: &str, header: &Header, labels: &[String]) -> Error {
    let known = [
        Key::names().chain(Measure::names()).collect(),
        field_names(header),
        labels.iter().map(String::as_str).collect(),
    ]
    .concat();
    Error::Usage(format!("`{name}` is not a key that perfdig has; the keys are {}", known.join(", ")))
}
