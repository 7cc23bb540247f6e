//! What perfdig's commands do with an input, with the output thrown away.

use std::io::sink;

use perfdig_analyses::export::{self, Format};
use perfdig_analyses::report::{self, Report};
use perfdig_analyses::system::{SystemReport, c2c, kmem, kvm, lock, stat, trace};
use perfdig_analyses::table::Format::Text;
use perfdig_analyses::{Error, Input, annotate, describe, diff, scheduler, script, visual};
use perfdig_parser::RecordKind;

pub type Open<'a> = &'a dyn Fn() -> Result<Input, Error>;
pub type Command = fn(Open<'_>) -> Result<(), Error>;

/// New ones go at the end, since inputs choose by position.
pub const ALL: [Command; 28] = [
    script,
    script_with_records,
    report,
    report_by_details,
    info,
    annotate,
    diff,
    |open| export(open, Format::Pprof),
    |open| export(open, Format::Arrow),
    |open| export(open, Format::Chrome),
    |open| export(open, Format::Firefox),
    |open| export(open, Format::Speedscope),
    |open| export(open, Format::Folded),
    |open| visual::write_flame_graph(open()?, &Default::default(), &mut sink()).map(drop),
    |open| visual::write_page(open()?, &Default::default(), &mut sink()).map(drop),
    |open| scheduler::write_latency(open()?, &Default::default(), &mut sink()).map(drop),
    |open| scheduler::write_map(open()?, &Default::default(), &mut sink()).map(drop),
    |open| scheduler::write_off_cpu(open()?, &Default::default(), &mut sink()).map(drop),
    |open| scheduler::write_timechart(open()?, &Default::default(), &mut sink()).map(drop),
    timehist,
    |open| {
        trace::write(open()?, &trace::Options { parts: trace::Parts::Both, ..Default::default() }, &mut sink())
            .map(drop)
    },
    |open| show(lock::Locks::build(open()?, &Default::default())?),
    |open| show(kmem::Allocations::build(open()?, &kmem::Options { by_caller: true, ..Default::default() })?),
    |open| show(kvm::Exits::build(open()?, &Default::default())?),
    |open| show(c2c::CacheLines::build(open()?, &Default::default())?),
    |open| show(stat::Counts::build(open()?, &Default::default())?),
    |open| report_with(open, &report::Options { memory: true, ..Default::default() }),
    script_with_lines,
];

fn show(report: impl SystemReport) -> Result<(), Error> {
    Ok(report.write_text(&mut sink())?)
}

pub fn script_with(open: Open<'_>, options: &script::Options) -> Result<(), Error> {
    script::write(open()?, options, &mut sink()).map(|profile| drop(profile.notes()))
}

pub fn script(open: Open<'_>) -> Result<(), Error> {
    script_with(open, &Default::default())
}

pub fn script_with_lines(open: Open<'_>) -> Result<(), Error> {
    script_with(open, &script::Options { fields: vec!["+srcline".parse().unwrap()], ..Default::default() })
}

pub fn script_with_records(open: Open<'_>) -> Result<(), Error> {
    let fields = "+misc,+tod,+addr,+data_src,+weight,+cgroup,+iregs,+uregs,+brstack,+brstacksym,+phys_addr";
    let records = (1..=20).map(RecordKind).filter(|&kind| kind != RecordKind::SAMPLE).collect();
    script_with(open, &script::Options { fields: vec![fields.parse().unwrap()], records, ..Default::default() })
}

pub fn report_with(open: Open<'_>, options: &report::Options) -> Result<(), Error> {
    Ok(Report::build(open()?, options)?.write_text(&Default::default(), &mut sink())?)
}

pub fn report(open: Open<'_>) -> Result<(), Error> {
    report_with(open, &Default::default())
}

fn report_by_details(open: Open<'_>) -> Result<(), Error> {
    let sort = Some("time,cpu,pid,srcline".into());
    report_with(open, &report::Options { sort, hierarchy: true, group: Some(true), ..Default::default() })
}

pub fn info(open: Open<'_>) -> Result<(), Error> {
    let input = open()?;
    describe::write_header(input.header(), true, &mut sink())?;
    let detail = describe::EventDetail { frequency: true, attr: true, groups: true, trace_fields: true };
    describe::write_events(input.header(), detail, &mut sink())?;
    Ok(describe::Info::load(input)?.write(Text, &mut sink())?)
}

pub fn annotate(open: Open<'_>) -> Result<(), Error> {
    let (profile, hits) = annotate::Hits::load(open()?)?;
    let (annotations, _) = annotate::annotate(&profile, &hits, &Default::default(), &Default::default())?;
    Ok(annotations.iter().try_for_each(|annotation| annotation.write_text(&Default::default(), &mut sink()))?)
}

pub fn diff(open: Open<'_>) -> Result<(), Error> {
    let side = || open().map(|input| vec![(String::new(), input)]);
    Ok(diff::compare(side()?, side()?, &Default::default())?.write(&Default::default(), &mut sink())?)
}

pub fn export(open: Open<'_>, format: Format) -> Result<(), Error> {
    export::write(open()?, format, &Default::default(), &mut sink(), &|_| ())
}

pub fn timehist(open: Open<'_>) -> Result<(), Error> {
    let (summary, max_stack) = (scheduler::Summary::After, 5);
    let options = scheduler::TimehistOptions { summary, wakeups: true, state: true, max_stack, ..Default::default() };
    scheduler::write_timehist(open()?, &options, &mut sink()).map(drop)
}
