//! One comparison for each value of some labels, such as each host's runs before against that host's runs after.
//!
//! Runs of one side are taken for repeats, so a label cannot be a key of rows: most runs would count as zeros there.

use std::collections::BTreeMap;

use super::{Comparison, NamedInput, Options, compare};
use crate::error::Error;
use crate::text::count_of;

/// The runs that agree in the labels.
pub struct Group {
    /// Each label's key, and its value unless the runs lack it.
    pub labels: Vec<(String, Option<String>)>,
    /// What changed among them.
    pub comparison: Comparison,
}

/// The comparisons, in the order of their labels. There is at least one.
pub struct Groups {
    /// Those that have runs on both sides.
    pub groups: Vec<Group>,
    /// Which were left out, and the notes of the others.
    pub notes: Vec<String>,
}

fn title(labels: &[(String, Option<String>)]) -> String {
    let spell = |(key, value): &(String, Option<String>)| {
        value.as_ref().map_or(format!("no {key}"), |value| format!("{key}={value}"))
    };
    labels.iter().map(spell).collect::<Vec<_>>().join(", ")
}

impl Group {
    /// As in `host=web1, zone=a`.
    pub fn title(&self) -> String {
        title(&self.labels)
    }
}

impl Groups {
    /// Groups the runs by the labels called `keys`, and compares each group on its own.
    pub fn compare(sides: [Vec<NamedInput>; 2], keys: &[String], options: &Options) -> Result<Self, Error> {
        let mut sorted: BTreeMap<Vec<_>, [Vec<NamedInput>; 2]> = BTreeMap::new();
        for (side, runs) in sides.into_iter().enumerate() {
            for run in runs {
                let labels = keys.iter().map(|key| (key.clone(), run.1.label(key).map(str::to_owned))).collect();
                sorted.entry(labels).or_default()[side].push(run);
            }
        }
        let (paired, lone): (Vec<_>, Vec<_>) =
            sorted.into_iter().partition(|(_, sides)| sides.iter().all(|runs| !runs.is_empty()));
        if paired.is_empty() {
            return Err(Error::Unanswerable(format!("the two sides have no {} in common", keys.join(" and "))));
        }
        let left_out = |(labels, _): &(Vec<_>, _)| {
            format!(
                "{} with runs on one side only left out, such as {}",
                count_of(lone.len() as u64, "group"),
                title(labels)
            )
        };
        let (mut groups, mut notes) = (Vec::new(), Vec::from_iter(lone.first().map(left_out)));
        for (labels, [before, after]) in paired {
            let group = Group { labels, comparison: compare(before, after, options)? };
            notes.extend(group.comparison.notes.iter().map(|note| format!("{}: {note}", group.title())));
            groups.push(group);
        }
        Ok(Self { groups, notes })
    }

    /// The first group's [`Comparison::regression_above`] that is one, after its title.
    pub fn regression_above(&self, percent: f64) -> Option<String> {
        let of = |group: &Group| Some(format!("{}: {}", group.title(), group.comparison.regression_above(percent)?));
        self.groups.iter().find_map(of)
    }
}
