//! Boils each form of output down to an [`Answer`].

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result};
use flate2::bufread::MultiGzDecoder;
use parquet::file::metadata::ParquetMetaDataReader;
use prost::Message;
use regex::Regex;
use serde::Deserialize;

use crate::answer::{Answer, Shares};

/// `report --stdio`, of either program.
pub fn report(text: &mut dyn BufRead) -> Result<Answer> {
    let row = Regex::new(r"^ +(?:([\d.]+)% +)?([\d.]+)% +(?:(\d+) )?(?:.*?\[[.k]\] (.*\S))?")?;
    let mut answer = Answer::default();
    for_each_line(text, |line| {
        if let Some(period) = line.strip_prefix("# Event count (approx.): ") {
            *answer.period.get_or_insert(0) += period.parse::<u64>()?;
        } else if let Some(row) = row.captures(line) {
            if let Some(samples) = row.get(3) {
                *answer.samples.get_or_insert(0) += samples.as_str().parse::<u64>()?;
            }
            let Some(name) = row.get(4) else { return Ok(()) };
            add(&mut answer.self_shares, name.as_str(), row[2].parse()?);
            if let Some(children) = row.get(1) {
                add(&mut answer.children_shares, name.as_str(), children.as_str().parse()?);
            }
        }
        Ok(())
    })?;
    Ok(answer)
}

/// A report whose rows are inlined functions, which the reference does not have.
pub fn report_totals(text: &mut dyn BufRead) -> Result<Answer> {
    Ok(Answer { period: report(text)?.period, ..Answer::default() })
}

/// In percent. Beyond this, frames are missing for another reason than junk frame pointers.
const MOST_UNPLACED: f64 = 0.5;

/// `script`: a line for each sample, then its frames from the leaf, each after a tab.
pub fn script(text: &mut dyn BufRead) -> Result<Answer> {
    let (mut samples, mut leaves, mut is_leaf) = (0, Shares::new(), false);
    for_each_line(text, |line| {
        match line.strip_prefix('\t') {
            Some(frame) if std::mem::take(&mut is_leaf) => {
                let (_address, place) = frame.trim_start().split_once(' ').context("a frame has no symbol")?;
                add(&mut leaves, place.rsplit_once("+0x").map_or(place, |(name, _)| name), 1.0);
            }
            None if !line.is_empty() => (samples, is_leaf) = (samples + 1, true),
            _ => {}
        }
        Ok(())
    })?;
    // As in perf, a chain that is corrupt gets no frames.
    let self_shares = percentages(leaves, samples);
    let unplaced_share = (100.0 - self_shares.values().sum::<f64>()).min(MOST_UNPLACED);
    Ok(Answer { samples: Some(samples), self_shares, unplaced_share, ..Answer::default() })
}

pub fn folded(text: &mut dyn BufRead) -> Result<Answer> {
    let (mut period, mut leaves) = (0, Shares::new());
    for_each_line(text, |line| {
        let (stack, weight) = line.rsplit_once(' ').context("a stack has no weight")?;
        let weight: u64 = weight.parse()?;
        period += weight;
        add(&mut leaves, stack.rsplit_once(';').map_or(stack, |(_, leaf)| leaf), weight as f64);
        Ok(())
    })?;
    Ok(Answer { period: Some(period), self_shares: percentages(leaves, period), ..Answer::default() })
}

pub fn flame_graph(svg: &mut dyn BufRead) -> Result<Answer> {
    let svg = io::read_to_string(svg)?;
    let count = Regex::new(r"([0-9]+) samples")?;
    let root = count.captures_iter(&svg).filter_map(|count| count[1].parse().ok()).max();
    Ok(Answer { samples: root, ..Answer::default() })
}

/// A pprof profile, whose first two values are the count and the period.
pub fn pprof(gzip: &mut dyn BufRead) -> Result<Answer> {
    #[derive(Message)]
    struct Profile {
        #[prost(message, repeated, tag = "2")]
        samples: Vec<Sample>,
    }
    #[derive(Message)]
    struct Sample {
        #[prost(uint64, repeated, tag = "2")]
        values: Vec<u64>,
    }
    let mut bytes = Vec::new();
    MultiGzDecoder::new(gzip).read_to_end(&mut bytes)?;
    let profile = Profile::decode(&bytes[..])?;
    let total = |column| profile.samples.iter().map(|sample| sample.values.get(column)).sum();
    Ok(Answer { samples: total(0), period: total(1), ..Answer::default() })
}

pub fn parquet(bytes: &mut dyn BufRead) -> Result<Answer> {
    let mut file = tempfile::tempfile()?;
    io::copy(bytes, &mut file)?;
    let rows = ParquetMetaDataReader::new().parse_and_finish(&file)?.file_metadata().num_rows();
    Ok(Answer { samples: Some(rows.try_into()?), ..Answer::default() })
}

pub fn firefox(json: &mut dyn BufRead) -> Result<Answer> {
    #[derive(Deserialize)]
    struct Profile {
        threads: Vec<Thread>,
    }
    #[derive(Deserialize)]
    struct Thread {
        samples: Table,
    }
    #[derive(Deserialize)]
    struct Table {
        length: u64,
    }
    let profile: Profile = serde_json::from_reader(io::BufReader::new(json))?;
    Ok(Answer { samples: Some(profile.threads.iter().map(|thread| thread.samples.length).sum()), ..Answer::default() })
}

/// `diff --format json`, for the run before.
pub fn diff(json: &mut dyn BufRead) -> Result<Answer> {
    let diff: serde_json::Value = serde_json::from_reader(json)?;
    Ok(Answer { period: diff["total"]["before"].as_f64().map(|period| period.round() as u64), ..Answer::default() })
}

/// `sched latency`, of either program. Only the workload's row counts: perf also guesses at unrecorded tasks' delays.
pub fn sched_latency(text: &mut dyn BufRead) -> Result<Answer> {
    let (text, row) = (io::read_to_string(text)?, Regex::new(r"ms *\| *(\d+) \| avg")?);
    Ok(Answer { switches: row.captures_iter(&text).filter_map(|row| row[1].parse().ok()).max(), ..Answer::default() })
}

/// `sched timehist` or `sched map`, of either program: each line with a time is a switch.
pub fn sched_listing(text: &mut dyn BufRead) -> Result<Answer> {
    let (time, mut switches) = (Regex::new(r"\d\.\d{6} ")?, 0);
    for_each_line(text, |line| {
        switches += u64::from(time.is_match(line));
        Ok(())
    })?;
    Ok(Answer { switches: Some(switches), ..Answer::default() })
}

/// `trace`, of either program: a call with a duration stands for two samples.
pub fn trace(text: &mut dyn BufRead) -> Result<Answer> {
    let (mut samples, mut before) = (0, String::new());
    for_each_line(text, |line| {
        if let Some((times, call)) = line.split_once(" ms): ") {
            // Where `perf record` has written an exit twice, perf ends its call twice.
            samples += 2 * u64::from(times != before || !call.contains("[continued]"));
            times.clone_into(&mut before);
        }
        Ok(())
    })?;
    Ok(Answer { samples: Some(samples), ..Answer::default() })
}

/// The sum of the numbers that `pattern` captures, at most one in each line.
pub fn sum(text: &mut dyn BufRead, pattern: &str) -> Result<Answer> {
    let (pattern, mut sum) = (Regex::new(pattern)?, None);
    for_each_line(text, |line| {
        if let Some(found) = pattern.captures(line) {
            *sum.get_or_insert(0) += found[1].parse::<u64>()?;
        }
        Ok(())
    })?;
    Ok(Answer { sum, ..Answer::default() })
}

fn for_each_line(text: &mut dyn BufRead, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let mut line = Vec::new();
    while text.read_until(b'\n', &mut line)? > 0 {
        visit(String::from_utf8_lossy(&line).trim_end())?;
        line.clear();
    }
    Ok(())
}

/// Adds to a function's share. The newest perf prints parameter lists, which perfdig leaves out.
fn add(shares: &mut Shares, name: &str, amount: f64) {
    let name = name.replace("(anonymous namespace)", "");
    // A Go method has its receiver in brackets, after a dot.
    let parameters = name.match_indices('(').map(|(at, _)| at).find(|&at| !name[..at].ends_with('.'));
    *shares.entry(name[..parameters.unwrap_or(name.len())].into()).or_default() += amount;
}

fn percentages(amounts: Shares, total: u64) -> Shares {
    amounts.into_iter().map(|(name, amount)| (name, 100.0 * amount / total as f64)).collect()
}
