//! Picks recordings by their labels.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::str::FromStr;

/// How many of a label's values an error lists.
const LISTED_VALUES: usize = 10;

type Labels = BTreeMap<String, String>;

/// `KEY=VALUE`, `KEY=VALUE,VALUE` or `KEY!=VALUE`, where the key is a label, `host`, `recording` or `source`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    key: String,
    values: String,
    is_negated: bool,
}

impl FromStr for Condition {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (left, values) = text.split_once('=').ok_or("write it as KEY=VALUE or KEY!=VALUE")?;
        let key = left.strip_suffix('!').unwrap_or(left);
        Ok(Self { key: key.into(), values: values.into(), is_negated: key != left })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}={}", self.key, if self.is_negated { "!" } else { "" }, self.values)
    }
}

impl Condition {
    /// The id that it asks for, if it asks for one.
    pub(super) fn recording(&self) -> Option<&str> {
        (self.key == "recording" && !self.is_negated).then_some(&self.values)
    }

    fn has_value(&self, labels: &Labels, wanted: &str) -> bool {
        let is_file_name = |path: &str| self.key == "source" && Path::new(path).file_name() == Some(wanted.as_ref());
        labels.get(&self.key).is_some_and(|value| value == wanted || is_file_name(value))
    }

    pub(super) fn holds(&self, labels: &Labels) -> bool {
        // A value may have commas of its own.
        let mut listed = [&*self.values].into_iter().chain(self.values.split(','));
        listed.any(|value| self.has_value(labels, value)) != self.is_negated
    }

    /// An error if none of these recordings has its label, which is then likely misspelled.
    pub(super) fn check_key<'all>(&self, mut recordings: impl Iterator<Item = &'all Labels>) -> Result<(), String> {
        let is_known = recordings.any(|labels| labels.contains_key(&self.key));
        if is_known { Ok(()) } else { Err(format!("no recording has the label `{}`", self.key)) }
    }

    /// An error if it holds for none of these recordings.
    pub(super) fn check<'all>(&self, recordings: impl Iterator<Item = &'all Labels> + Clone) -> Result<(), String> {
        let is_met = recordings.clone().any(|labels| self.holds(labels));
        if is_met { Ok(()) } else { Err(self.absence(&self.to_string(), recordings)) }
    }

    /// A note on the values that none of these recordings has. They may be misspelled, or meant for another dataset.
    pub(super) fn unknown_values<'all>(
        &self,
        recordings: impl Iterator<Item = &'all Labels> + Clone,
    ) -> Option<String> {
        let is_known = |value: &str| recordings.clone().any(|labels| self.has_value(labels, value));
        let unknown: Vec<&str> = self.values.split(',').filter(|value| !is_known(value)).collect();
        (!unknown.is_empty() && !is_known(&self.values))
            .then(|| self.absence(&format!("{}={}", self.key, unknown.join(",")), recordings))
    }

    fn absence<'all>(&self, sought: &str, recordings: impl Iterator<Item = &'all Labels>) -> String {
        let known: BTreeSet<&str> = recordings.filter_map(|labels| Some(&**labels.get(&self.key)?)).collect();
        let more = if known.len() > LISTED_VALUES { ", ..." } else { "" };
        let listed = Vec::from_iter(known.into_iter().take(LISTED_VALUES)).join(", ");
        format!("no recording has {sought}{}{listed}{more}", if listed.is_empty() { "" } else { ", but some have " })
    }
}
