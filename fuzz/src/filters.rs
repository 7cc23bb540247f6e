//! The little languages of flags. Every input is tried as each of them, on a recording of tracepoints.

use std::path::Path;

use perfdig_analyses::visual::{self, Sampling};
use perfdig_analyses::{Filter, Needs, report, script};

use crate::recordings::shortened;
use crate::scene::{Subject, write};
use crate::{Target, commands, fixture};

const SEEDS: [&str; 12] = [
    r#"prev_state != 0 && prev_comm ~ "l[a-o]?*""#,
    r#"!(pid >= 0x10 || (prio & 7)) && comm == 'a' || cpu < -1"#,
    r#"next_comm ~ "[!x]\*" && common_pid <= 017"#,
    "0,2-5",
    "1.5,13 20,",
    "10%/2,80%-100%",
    "trace:comm,pid,time,trace",
    "+srcline,-period",
    "overhead,comm,dso,sym,time",
    "+sched_switch.prev_pid,trace_fields",
    "fractal,0.5,3,callee,srcline,count",
    "prev_prio",
];

struct Filters(Subject);

pub fn target(folder: &Path) -> Box<dyn Target> {
    let subject = Subject::new(folder.join("perf.data"));
    write(&subject.path, &shortened(&fixture("recordings/sched.data")).unwrap());
    Box::new(Filters(subject))
}

impl Target for Filters {
    fn run(&self, input: &[u8]) {
        let Ok(text) = str::from_utf8(input) else { return };
        let open = &|| self.0.open();
        let (fields, cpus, times) = (text.parse().ok(), text.parse().ok(), text.parse().ok());
        if fields.is_some() || cpus.is_some() || times.is_some() {
            let mut input = open().unwrap();
            input.filter = Filter { fields, cpus, times, ..Filter::default() };
            input.load(&Needs::default(), |_, _| Ok(())).ok();
        }
        if let Ok(fields) = text.parse() {
            commands::script_with(open, &script::Options { fields: vec![fields], ..Default::default() }).ok();
        }
        if let Ok(graph) = text.parse() {
            commands::report_with(open, &report::Options { graph: Some(graph), ..Default::default() }).ok();
        }
        // These two are checked against the recording, which is slow, so they get only what could be names.
        if text.chars().all(|c| c.is_alphanumeric() || "+,._:/*".contains(c)) {
            commands::report_with(open, &report::Options { sort: Some(text.into()), ..Default::default() }).ok();
            let Ok(weight) = text.parse();
            let options =
                visual::FlameOptions { sampling: Sampling { weight, ..Default::default() }, ..Default::default() };
            visual::write_flame_graph(open().unwrap(), &options, &mut std::io::sink()).ok();
        }
    }

    fn seeds(&self) -> Vec<Vec<u8>> {
        SEEDS.map(Into::into).into()
    }
}
