//! What a caller can ask of a report. Whatever is left open follows from the recording, as in perf.

use std::str::FromStr;

use regex::Regex;

/// The choices that change a report's numbers and rows.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// perf's `--sort`: names of keys and measures, between commas. A leading `+` adds them to the default.
    pub sort: Option<String>,
    /// perf's `--fields`: the columns, in the same form.
    pub fields: Option<String>,
    /// Adds a column of sample counts.
    pub show_samples: bool,
    /// Adds a column of period sums.
    pub show_period: bool,
    /// Adds columns for the kernel's and user space's shares.
    pub show_modes: bool,
    /// Orders the rows by Latency, their share of wall-clock time.
    pub latency: bool,
    /// Whether callers earn Children. By default they do if there are stacks.
    pub children: Option<bool>,
    /// The call graphs. By default there are some if there are stacks.
    pub graph: Option<GraphOptions>,
    /// Leaves inlined functions out of stacks.
    pub no_inline: bool,
    /// Keeps only this many frames at the sampled end of each stack.
    pub max_stack: Option<usize>,
    /// Whether events stand side by side. By default those of a recorded group do.
    pub group: Option<bool>,
    /// The event of a group whose costs order the rows.
    pub group_sort_index: usize,
    /// Whether branches are counted, and not samples. By default they are if they were recorded for that.
    pub branches: Option<bool>,
    /// Weighs samples by their latency, and sorts by the memory keys.
    pub memory: bool,
    /// Weighs samples by this field of their tracepoint.
    pub weight: Option<String>,
    /// Adds a column with the first event's period divided by the second's.
    pub ratio: Option<(String, String)>,
    /// Nests the rows by their keys. There are no Children then.
    pub hierarchy: bool,
    /// Hides rows with a smaller share.
    pub percent_limit: f64,
    /// Percentages are of the samples that pass the filters, and not of all.
    pub relative: bool,
    /// The functions that the `parent` key looks for on the stack.
    pub parent: Option<Regex>,
    /// Hides samples that have no such parent.
    pub exclude_other: bool,
    /// Nanoseconds in one step of the `time` key; by default 100 ms.
    pub time_quantum: Option<u64>,
    /// Names binaries by their whole paths, which keeps those with equal base names apart.
    pub full_binary_paths: bool,
    /// The same for source files.
    pub full_source_paths: bool,
}

impl Options {
    /// Whether `fields` replaces the usual columns.
    pub(super) fn lists_all_fields(&self) -> bool {
        self.fields.as_ref().is_some_and(|fields| !fields.starts_with('+'))
    }
}

/// perf's `--call-graph`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct GraphOptions {
    /// How graphs are drawn; by default as [`GraphStyle::Graph`].
    pub style: GraphStyle,
    /// The least percentage that a branch needs; by default the report's limit, or else 0.5.
    pub threshold: Option<f64>,
    /// The most branches shown under one node.
    pub print_limit: Option<usize>,
    /// By default callers come first, unless Children is turned off.
    pub order: Option<Order>,
    /// What tells nodes apart.
    pub key: GraphKey,
    /// What is shown of a branch's cost.
    pub value: GraphValue,
}

/// How call graphs are drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GraphStyle {
    /// A tree with shares of the event's total.
    #[default]
    Graph,
    /// A tree with shares of the node above.
    Fractal,
    /// Each whole stack, a frame on each line.
    Flat,
    /// Each whole stack on one line.
    Folded,
    /// Not at all.
    None,
}

/// Which end of a stack comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    /// The outermost caller.
    Caller,
    /// The sampled function.
    Callee,
}

/// What tells the nodes of a call graph apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GraphKey {
    /// Their function.
    #[default]
    Function,
    /// Their address.
    Address,
    /// Their source line.
    SourceLine,
}

/// What a call graph shows of a cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GraphValue {
    /// Its share.
    #[default]
    Percent,
    /// Its sum of periods.
    Period,
    /// Its number of samples.
    Count,
}

impl FromStr for GraphOptions {
    type Err = String;

    /// As in perf, words may come in any order and be cut short. The first number is the threshold.
    fn from_str(list: &str) -> Result<Self, String> {
        type Setter = fn(&mut GraphOptions);
        const WORDS: [(&str, Setter); 13] = [
            ("graph", |graph| graph.style = GraphStyle::Graph),
            ("flat", |graph| graph.style = GraphStyle::Flat),
            ("fractal", |graph| graph.style = GraphStyle::Fractal),
            ("folded", |graph| graph.style = GraphStyle::Folded),
            ("none", |graph| graph.style = GraphStyle::None),
            ("caller", |graph| graph.order = Some(Order::Caller)),
            ("callee", |graph| graph.order = Some(Order::Callee)),
            ("function", |graph| graph.key = GraphKey::Function),
            ("address", |graph| graph.key = GraphKey::Address),
            ("srcline", |graph| graph.key = GraphKey::SourceLine),
            ("percent", |graph| graph.value = GraphValue::Percent),
            ("period", |graph| graph.value = GraphValue::Period),
            ("count", |graph| graph.value = GraphValue::Count),
        ];
        let mut graph = Self::default();
        for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
            if let Some((_, set)) = WORDS.iter().find(|(name, _)| name.starts_with(word)) {
                set(&mut graph);
            } else if let (None, Ok(threshold @ 0.0..=100.0)) = (graph.threshold, word.parse()) {
                graph.threshold = Some(threshold);
            } else if let (Some(_), Ok(limit)) = (graph.threshold, word.parse()) {
                graph.print_limit = Some(limit).filter(|&limit| limit > 0);
            } else {
                let words = WORDS.map(|(name, _)| name).join(", ");
                return Err(format!("`{word}` is not a percentage, a print limit after one, or any of {words}"));
            }
        }
        Ok(graph)
    }
}
