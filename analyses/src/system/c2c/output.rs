//! The tables of `c2c report`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde_json::{Value, json};

use super::access::{CLASSES, Class, Counts};
use super::{CacheLines, Contention, Line, Site, Split};
use crate::system::{Nodes, SystemReport, counted_notes};
use crate::table::{Format, Table};
use crate::text::{percent, printable};

/// The columns of the table of lines that follow those of contention.
const LINE_COLUMNS: [(&str, Class); 12] = [
    ("Records", Class::Any),
    ("Loads", Class::Load),
    ("Stores", Class::Store),
    ("StL1Hit", Class::StoreL1Hit),
    ("StL1Miss", Class::StoreL1Miss),
    ("FB", Class::FillBufferHit),
    ("L1", Class::L1Hit),
    ("L2", Class::L2Hit),
    ("LclHit", Class::LastLevelHit),
    ("RmtHit", Class::RemoteHit),
    ("LclDram", Class::LocalMemory),
    ("RmtDram", Class::RemoteMemory),
];

fn write_banner(title: &str, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "{0}\n{title:^49}\n{0}", "=".repeat(49))
}

fn share(part: &Counts, whole: &Counts, classes: &[Class]) -> Value {
    json!(format!("{:6.2}%", percent(part.of(classes), whole.of(classes))))
}

impl Site {
    /// In the order of [`Site::latencies`].
    fn mean_latencies(&self) -> [Option<u64>; 3] {
        self.latencies.map(|(count, sum)| sum.checked_div(count))
    }
}

impl CacheLines {
    fn word(&self) -> &'static str {
        if self.contention == Contention::Peer { "Peer" } else { "Hitm" }
    }

    /// The variable in a line, or else the file or area that holds it.
    fn data_name(&self, line: &Line) -> String {
        self.profile.label(self.profile.frames[line.data].call.function).into_owned()
    }

    /// The code's address, function, binary and source line, and the nodes that it ran on.
    fn describe(&self, site: &Site, nodes: &Nodes) -> [Value; 5] {
        let (profile, frame) = (&self.profile, &self.profile.frames[site.frame]);
        let call = profile.calls(site.frame).next().unwrap_or(frame.call);
        let file = profile.files[call.file].rsplit('/').next().unwrap_or_default();
        let nodes: BTreeSet<u32> = site.cpus.iter().map(|&cpu| nodes.of_cpu(cpu)).collect();
        [
            json!(format!("{:#x}", frame.address)),
            json!(profile.function_at(site.frame).name),
            json!(profile.binary_at(site.frame).name),
            json!((call.line > 0).then(|| format!("{file}:{}", call.line))),
            json!(nodes.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")),
        ]
    }

    fn line_table(&self) -> Table {
        let (word, [local, remote]) = (self.word(), self.contention.sides());
        let first = format!("Index Address {word} Total Lcl{word} Rmt{word}");
        let mut table = Table::new(first.split(' ').chain(LINE_COLUMNS.map(|(title, _)| title)).chain(["Data"]));
        for (index, line @ Line { address, counts, .. }) in self.lines.iter().enumerate() {
            let mut row = vec![json!(index), json!(format!("{address:#x}"))];
            row.push(share(counts, &self.total, self.contention.classes()));
            row.extend([&[local, remote][..], &[local], &[remote]].map(|classes| json!(counts.of(classes))));
            row.extend(LINE_COLUMNS.map(|(_, class)| json!(counts.of(&[class]))));
            row.push(json!(self.data_name(line)));
            table.rows.push(row);
        }
        table
    }

    fn site_table(&self, line: &Line, nodes: &Nodes) -> Table {
        let (word, [local, remote]) = (self.word(), self.contention.sides());
        let task = if self.options.split == Split::Thread { "Tid" } else { "Pid" };
        let shares = format!("Rmt{word} Lcl{word} StL1Hit StL1Miss");
        let rest = "RmtCycles LclCycles LoadCycles Records CPUs Code Symbol Object Source:Line Node";
        let row = |site: &Site| {
            let classes = [remote, local, Class::StoreL1Hit, Class::StoreL1Miss];
            let mut row = classes.map(|class| share(&site.counts, &line.counts, &[class])).to_vec();
            let [local, remote, other] = site.mean_latencies().map(|mean| mean.unwrap_or(0));
            row.extend([json!(format!("{:#x}", site.offset)), json!(site.tid.or(site.pid))]);
            row.extend([remote, local, other, site.counts.of(&[Class::Any]), site.cpus.len() as u64].map(Value::from));
            row.extend(self.describe(site, nodes));
            row
        };
        let columns = format!("{shares} Offset {task} {rest}");
        Table { rows: line.sites.iter().map(row).collect(), ..Table::new(columns.split(' ')) }
    }
}

impl SystemReport for CacheLines {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        write_banner("Trace Event Information", out)?;
        let shared = ("Total Shared Cache Lines", self.lines.len() as u64 + self.hidden_lines);
        // Only here does perf count the contended loads among the hits.
        let mut totals = self.total.0;
        totals[Class::LastLevelHit as usize] += totals[Class::LocalHitm as usize];
        for (label, count) in CLASSES.iter().map(|&(label, _)| label).zip(totals).chain([shared]) {
            writeln!(out, "  {label:<34}: {count:10}")?;
        }
        if self.options.totals_only || self.lines.is_empty() {
            return Ok(());
        }
        writeln!(out)?;
        write_banner("Shared Data Cache Line Table", out)?;
        self.line_table().write(Format::Text, out)?;
        writeln!(out)?;
        write_banner("Shared Cache Line Distribution Pareto", out)?;
        let nodes = Nodes::of(&self.profile.header);
        for (index, line) in self.lines.iter().enumerate() {
            writeln!(out, "\nLine {index} at {:#x}, in {}", line.address, printable(&self.data_name(line)))?;
            self.site_table(line, &nodes).write(Format::Text, out)?;
        }
        Ok(())
    }

    /// A row for each instruction and offset in each line.
    fn table(&self) -> Table {
        let columns = "line address data offset pid tid code_address symbol dso source_line nodes cpus \
            local_cycles remote_cycles load_cycles";
        let classes = &CLASSES[..Class::NoAddress as usize];
        let mut table = Table::new(columns.split(' ').chain(classes.iter().map(|&(_, name)| name)));
        let nodes = Nodes::of(&self.profile.header);
        for (index, line) in self.lines.iter().enumerate() {
            for site in &line.sites {
                let mut row = vec![json!(index), json!(format!("{:#x}", line.address)), json!(self.data_name(line))];
                row.extend([json!(site.offset), json!(site.pid), json!(site.tid)]);
                row.extend(self.describe(site, &nodes));
                row.push(json!(site.cpus.len()));
                row.extend(site.mean_latencies().map(Value::from));
                row.extend(site.counts.0[..classes.len()].iter().copied().map(Value::from));
                table.rows.push(row);
            }
        }
        table
    }

    fn summary(&self) -> Option<Value> {
        Some(CLASSES.iter().map(|&(_, name)| name).zip(self.total.0).collect())
    }

    fn notes(&self) -> Vec<String> {
        let hidden = "hidden, each with under 0.1% of the contention; --show-all shows all";
        let mut notes = counted_notes([(self.hidden_lines, "cache line", hidden)]);
        let is_calm = self.lines.is_empty() && self.hidden_lines == 0;
        notes.extend(is_calm.then(|| "no sampled load found its line in another core's cache".into()));
        notes
    }
}
