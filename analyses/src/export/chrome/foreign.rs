//! Another tool's trace, to which ours is added, and the step from our clock to its.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use foldhash::HashSet;
use perfdig_parser::input::Wrapper;
use perfdig_parser::{AttrFlags, Header};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::Error;

const CLOCK_REALTIME: i32 = 0;
const CLOCK_MONOTONIC: i32 = 1;
/// The year 2001 in nanoseconds. No machine has been up for that long, so later times are the wall clock's.
const WALL_CLOCK_TIMES: f64 = 1e18;

/// An event, kept as text since that takes a tenth of the memory.
#[derive(Deserialize)]
#[serde(from = "Value")]
pub(super) struct ForeignEvent {
    pub text: String,
    pid: Option<i64>,
    /// Its start and end in microseconds.
    span: Option<(f64, f64)>,
}

impl From<Value> for ForeignEvent {
    fn from(event: Value) -> Self {
        let start = event["ts"].as_f64().filter(|_| event["ph"] != "M");
        let span = start.map(|start| (start, start + event["dur"].as_f64().unwrap_or(0.0)));
        Self { text: event.to_string(), pid: event["pid"].as_i64(), span }
    }
}

#[derive(Default, Deserialize)]
pub(super) struct ForeignTrace {
    #[serde(rename = "traceEvents")]
    pub events: Vec<ForeignEvent>,
    #[serde(flatten)]
    pub other_members: Map<String, Value>,
}

fn contents(path: &Path) -> std::io::Result<Vec<u8>> {
    let (start, stream) = perfdig_parser::input::peek(Box::new(File::open(path)?), 8)?;
    let mut stream = match Wrapper::detect(&start) {
        Some(wrapper) => wrapper.unwrap(stream)?,
        None => stream,
    };
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl ForeignTrace {
    /// Reads either form of trace: an object with `traceEvents`, or that array alone.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = contents(path).map_err(|cause| Error::read(path, cause))?;
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim_start();
        let trace = if text.starts_with('[') {
            serde_json::from_str(text).map(|events| Self { events, ..Self::default() })
        } else {
            serde_json::from_str(text)
        };
        let trace: Self = trace.map_err(|cause| Error::read(path, format!("not a Chrome trace: {cause}")))?;
        trace.span().ok_or_else(|| Error::read(path, "the trace has no events with a time"))?;
        Ok(trace)
    }

    pub fn pids(&self) -> HashSet<i64> {
        self.events.iter().filter_map(|event| event.pid).collect()
    }

    /// Its first and last time, in nanoseconds.
    fn span(&self) -> Option<(f64, f64)> {
        let spans = self.events.iter().filter_map(|event| event.span);
        spans.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1))).map(|(start, end)| (start * 1e3, end * 1e3))
    }

    /// What to add to a sample time to get the trace's.
    pub fn offset(&self, header: &Header) -> Result<i64, Error> {
        // PyTorch counts from a recent date, to keep its numbers short.
        let base = self.other_members.get("baseTimeNanoseconds").and_then(Value::as_i64).unwrap_or(0);
        let is_on_wall_clock = self.span().is_some_and(|(_, end)| base as f64 + end > WALL_CLOCK_TIMES);
        let attr = header.events.first().map(|event| &event.attr);
        let clock = attr.filter(|attr| attr.flags.contains(AttrFlags::USE_CLOCKID)).map(|attr| attr.clockid);
        let (offset, lack) = if is_on_wall_clock {
            let offset = crate::export::wall_time(header, 0).or((clock == Some(CLOCK_REALTIME)).then_some(0));
            (offset, "the trace is on the wall clock, and the recording does not say how its times relate to that")
        } else {
            let offset = (clock == Some(CLOCK_MONOTONIC)).then_some(0);
            (offset, "the trace is on the monotonic clock, and the recording is not")
        };
        let refusal = || Error::Unanswerable(format!("{lack}; record with `perf record -k CLOCK_MONOTONIC`"));
        offset.map(|offset| offset.wrapping_sub(base)).ok_or_else(refusal)
    }

    /// Refuses samples from `first` to `last` if they all lie outside the trace.
    pub fn check_overlap(&self, (first, last): (u64, u64), offset: i64) -> Result<(), Error> {
        let Some((start, end)) = self.span() else { return Ok(()) };
        let on_trace_clock = |time: u64| (i128::from(time) + i128::from(offset)) as f64;
        let gap = (start - on_trace_clock(last)).max(on_trace_clock(first) - end);
        if gap <= 0.0 {
            return Ok(());
        }
        let advice = "take both during the same run, with a trace on the wall clock or the monotonic one";
        Err(Error::Unanswerable(format!("the recording and the trace are {:.3} s apart; {advice}", gap / 1e9)))
    }
}
