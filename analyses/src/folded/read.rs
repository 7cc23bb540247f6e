//! Reads folded stacks as a profile with one event, no times and no binaries.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use perfdig_parser::input::{self, Stream, Wrapper};
use perfdig_parser::{Attr, CpuMode, Endian, Event, Header, Progress, SampleFormat};
use perfdig_symbolizer::unwind::StackEnd;

use super::EVENT_KIND;
use crate::delivery::Delivery;
use crate::error::Error;
use crate::input::Source;
use crate::needs::{Needs, Unnamed};
use crate::profile::{
    Batch, BinaryId, Call, Frame, FrameId, Function, FunctionKind, Id, NameId, Profile, Sample, Samples, Thread,
    ThreadId, ThreadName,
};
use crate::text::count_of;

/// Weights that add up to more than this are taken for periods, and not for counts of samples.
const MOST_SAMPLES: u128 = 10_000_000;
const MAX_LINE: usize = 64 << 20;
const MAX_DEPTH: usize = 1 << 16;
const BATCH_SAMPLES: usize = 8192;
/// Weights are kept in thousandths, since some tools write fractions.
const PARTS: u128 = 1000;
const IN_THOUSANDTHS: &str = "some weights have fractions, so all are shown in thousandths";
/// How much of the text decides whether it is folded stacks: enough to see a long first line.
pub(crate) const PEEK_SIZE: usize = 64 << 10;

/// The stack of a line, and its weight in thousandths.
fn split(line: &str) -> Option<(&str, u128)> {
    let (stack, weight) = line.rsplit_once([' ', '\t'])?;
    let (whole, fraction) = weight.split_once('.').unwrap_or((weight, ""));
    let is_number = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    let whole: u64 = whole.parse().ok().filter(|_| is_number)?;
    let digits = fraction.bytes().chain([b'0'; 3]).take(3);
    Some((stack.trim_end(), digits.fold(whole.into(), |sum, digit| sum * 10 + u128::from(digit - b'0'))))
}

/// The lines that are neither blank nor comments. A thread's name can start with `#` too, but a stack then follows it.
fn stack_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
    lines.filter(|line| !line.is_empty() && (!line.starts_with('#') || line.contains(';')))
}

fn unwrapped(stream: Stream) -> io::Result<Stream> {
    let (start, stream) = input::peek(stream, 8)?;
    match Wrapper::detect(&start) {
        Some(wrapper) => wrapper.unwrap(stream),
        None => Ok(stream),
    }
}

/// Whether a file with this start is folded stacks: text in which most lines end in a number.
pub(crate) fn recognizes(start: &[u8]) -> bool {
    let mut text = Vec::new();
    // The start of a compressed file ends in an error, after all that it holds has been read.
    let _ = unwrapped(Box::new(Cursor::new(start.to_vec())))
        .and_then(|stream| stream.take(PEEK_SIZE as u64).read_to_end(&mut text));
    if text.contains(&0) {
        return false;
    }
    let is_cut = text.len() == PEEK_SIZE;
    let text = String::from_utf8_lossy(&text);
    let mut lines: Vec<&str> = stack_lines(&text).collect();
    let cut_line = lines.pop_if(|_| is_cut);
    let stacks = lines.iter().filter(|line| split(line).is_some()).count();
    2 * stacks > lines.len() || (lines.is_empty() && cut_line.is_some_and(|line| line.contains(';')))
}

pub(crate) fn open(name: &Path, text: Stream) -> Result<Box<dyn Source>, Error> {
    let mut attr = [0; 64];
    attr[..4].copy_from_slice(&EVENT_KIND.to_le_bytes());
    attr[24..32].copy_from_slice(&(SampleFormat::CALLCHAIN | SampleFormat::PERIOD).bits().to_le_bytes());
    let mut event = Event::new(Attr::parse(&attr, Endian::Little).expect("64 bytes are a whole attr"));
    event.name = "weight".into();
    let mut header = Header::default();
    header.events.push(event);
    let text = unwrapped(text).map_err(|cause| Error::read(name, cause))?;
    Ok(Box::new(FoldedText { name: name.to_owned(), text, header: Arc::new(header) }))
}

struct FoldedText {
    name: PathBuf,
    text: Stream,
    header: Arc<Header>,
}

impl Source for FoldedText {
    fn header(&self) -> &Arc<Header> {
        &self.header
    }

    fn stream(self: Box<Self>, _: &Needs, _: Unnamed, delivery: &mut Delivery<'_>) -> Result<Profile, Error> {
        let mut reader = LineReader::new(Profile::new(self.header));
        reader.read(BufReader::new(self.text)).map_err(|cause| Error::read(&self.name, cause))?;
        let LineReader { mut profile, lines, .. } = reader;
        let mut samples = to_samples(&lines, &mut profile.remarks).map_err(|cause| Error::read(&self.name, cause))?;
        loop {
            let rows: Vec<Sample> = samples.by_ref().take(BATCH_SAMPLES).collect();
            if rows.is_empty() {
                return Ok(profile);
            }
            let batch = Batch { samples: Samples::from_rows(&rows), ..Batch::default() };
            delivery.deliver(&mut profile, &mut [batch], Progress::default())?;
        }
    }
}

struct LineReader {
    profile: Profile,
    frames: HashMap<String, FrameId>,
    /// By the root frame.
    threads: HashMap<FrameId, ThreadId>,
    /// A sample for each line, and its weight in thousandths.
    lines: Vec<(Sample, u128)>,
}

impl LineReader {
    fn new(profile: Profile) -> Self {
        Self { profile, frames: HashMap::default(), threads: HashMap::default(), lines: Vec::new() }
    }

    fn read(&mut self, mut text: impl BufRead) -> io::Result<()> {
        let (mut skipped, mut first_skipped, mut frames, mut line) = (0, None, Vec::new(), Vec::new());
        for number in 1_u64.. {
            line.clear();
            match text.by_ref().take(MAX_LINE as u64).read_until(b'\n', &mut line)? {
                0 => break,
                MAX_LINE => return Err(io::Error::other(format!("line {number} is past the size limit of 64 MB"))),
                _ => {}
            }
            for line in stack_lines(&String::from_utf8_lossy(&line)) {
                let Some((stack, weight)) = split(line) else {
                    (skipped, first_skipped) = (skipped + 1, first_skipped.or(Some(number)));
                    continue;
                };
                frames.clear();
                let names = stack.rsplit(';').filter(|name| !name.is_empty());
                frames.extend(names.take(MAX_DEPTH + 1).map(|name| self.frame(name)));
                if frames.len() > MAX_DEPTH {
                    return Err(io::Error::other(format!("line {number} is past the limit of {MAX_DEPTH} frames")));
                }
                self.add(&frames, weight);
            }
        }
        let remark = |first| format!("{} with no weight skipped, from line {first}", count_of(skipped, "line"));
        self.profile.remarks.extend(first_skipped.map(remark));
        Ok(())
    }

    fn frame(&mut self, name: &str) -> FrameId {
        self.frames.get(name).copied().unwrap_or_else(|| {
            let function = Function::new(name.into(), BinaryId::default(), FunctionKind::Symbol);
            let call = Call { function: self.profile.functions.push(function), ..Call::default() };
            let frame = self.profile.frames.push(Frame { call, mode: CpuMode::User, ..Frame::default() });
            self.frames.insert(name.into(), frame);
            frame
        })
    }

    fn add(&mut self, frames: &[FrameId], weight: u128) {
        let profile = &mut self.profile;
        let (frame, root) = (frames.first().copied().unwrap_or_default(), frames.last().copied().unwrap_or_default());
        let thread = *self.threads.entry(root).or_insert_with(|| {
            let (text, settled) = (profile.function_at(root).name.clone(), NameId::from_index(profile.names.len()));
            profile.threads.push(Thread { pid: -1, tid: -1, name: profile.names.push(ThreadName { text, settled }) })
        });
        let (name, stack) = (profile.threads[thread].name, profile.stacks.intern(frames, StackEnd::Recorded));
        self.lines.push((Sample { thread, name, mode: CpuMode::User, frame, stack, ..Sample::default() }, weight));
    }
}

/// The weight that a period of 1 stands for. The remark that tells it, which a dataset keeps too, is removed.
pub(crate) fn take_weight_of_period(profile: &mut Profile) -> f64 {
    let is_in_thousandths = profile.remarks.extract_if(.., |remark| remark == IN_THOUSANDTHS).count() > 0;
    if is_in_thousandths { 1.0 / PARTS as f64 } else { 1.0 }
}

fn greatest_common_divisor(left: u128, right: u128) -> u128 {
    if right == 0 { left } else { greatest_common_divisor(right, left % right) }
}

/// Splits the lines into the samples that they stand for, as far as that can be told: `diff` judges noise by them.
fn to_samples<'lines>(
    lines: &'lines [(Sample, u128)],
    remarks: &mut Vec<String>,
) -> Result<impl Iterator<Item = Sample> + use<'lines>, &'static str> {
    let has_fractions = lines.iter().any(|(_, weight)| weight % PARTS != 0);
    let unit = if has_fractions { 1 } else { PARTS };
    let weights = || lines.iter().map(move |(_, weight)| weight / unit);
    let total: u128 = weights().sum();
    if total > u128::from(u64::MAX) {
        return Err("the weights add up to more than 64 bits hold");
    }
    let periods: [u128; 2] = [1, weights().fold(0, greatest_common_divisor)];
    let period = periods.into_iter().find(|period| !has_fractions && total / period <= MOST_SAMPLES);
    if has_fractions {
        remarks.push(IN_THOUSANDTHS.into());
    }
    if period.is_none() {
        remarks.push("the weights are not counts of samples, so each line is taken for one sample".into());
    }
    let weighted = lines.iter().zip(weights()).filter(|&(_, weight)| weight > 0);
    Ok(weighted.flat_map(move |((sample, _), weight)| {
        let period = period.unwrap_or(weight);
        std::iter::repeat_n(Sample { period: period as u64, ..*sample }, (weight / period) as usize)
    }))
}
