//! Writes the comparisons of several groups as one text, rectangle or document.

use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::{Format, Presentation, data, prose};
use crate::diff::groups::{Group, Groups};
use crate::table;
use crate::text::printable;

impl Groups {
    /// Writes each comparison under its labels, which in CSV are the first columns.
    pub fn write(&self, presentation: &Presentation, out: &mut impl Write) -> io::Result<()> {
        match presentation.format {
            Format::Text | Format::Markdown => self.write_prose(presentation, out),
            Format::Csv => self.write_csv(out),
            Format::Json => {
                let document = |group: &Group| {
                    let labels: Map<_, _> =
                        group.labels.iter().map(|(key, value)| (key.clone(), json!(value))).collect();
                    data::merge([
                        json!({ "labels": labels }),
                        data::document(&group.comparison, presentation.fail_above),
                    ])
                };
                table::write_json(&json!({ "groups": self.groups.iter().map(document).collect::<Value>() }), out)
            }
        }
    }

    fn write_prose(&self, presentation: &Presentation, out: &mut impl Write) -> io::Result<()> {
        for (index, group) in self.groups.iter().enumerate() {
            let (gap, title) = (if index == 0 { "" } else { "\n" }, group.title());
            let title =
                if presentation.format == Format::Text { printable(&title).into() } else { prose::code(&title) };
            writeln!(out, "{gap}## {title}\n")?;
            group.comparison.write(presentation, out)?;
        }
        Ok(())
    }

    fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        let keys = self.groups[0].labels.iter().map(|(key, _)| key.clone());
        let rows = self.groups.iter().flat_map(|group| {
            let labels = || group.labels.iter().map(|(_, value)| json!(value));
            data::rows(&group.comparison).map(move |cells| labels().chain(cells).collect::<Vec<_>>())
        });
        table::write_csv(&keys.chain(data::columns()).collect::<Vec<_>>(), rows, out)
    }
}
