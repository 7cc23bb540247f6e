//! How time and memory grow with the input: each command on a recording, and on one ten times as large.

mod shapes;

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use self::shapes::SHAPES;
use crate::measure::{Shell, Timing};
use crate::table::{line, megabytes, seconds};
use crate::workload::DEEP;

/// The scales of `deep-stacks` that come to 1 GB and to 10 GB.
const REAL_SCALES: [f64; 2] = [1.0, 11.5];
/// In the unit of `ulimit -d`, which bounds the heap and not the mapped files.
const HEAP_KILOBYTES: u64 = 4 << 20;
const LONGEST: Duration = Duration::from_secs(600);

/// Each job's name and arguments. `$IN` is the input, and `diff` also reads the file itself.
const JOBS: [(&str, &str); 13] = [
    ("report-self", "report --stdio --no-children -g none -i $IN"),
    ("report", "report --stdio -i $IN"),
    ("script", "script -i $IN"),
    ("diff", "diff perf.data $IN"),
    ("folded", "export --to folded -o - -i $IN"),
    ("pprof", "export --to pprof -o - -i $IN"),
    ("parquet", "export --to parquet -o - -i $IN"),
    ("arrow", "export --to arrow -o - -i $IN"),
    ("dataset", "export --to dataset -o $OUT/dataset -i $IN"),
    ("chrome", "export --to chrome -o - -i $IN"),
    ("firefox", "export --to firefox -o - -i $IN"),
    ("speedscope", "export --to speedscope -o - -i $IN"),
    ("flamegraph", "flamegraph -o - -i $IN"),
];

const COLUMNS: &str = "\
| Input | Job | Smaller | Larger | Its heap | Throughput kept |
| --- | --- | ---: | ---: | ---: | ---: |";

/// Two recordings that differ in size alone.
struct Pair {
    name: &'static str,
    folders: [PathBuf; 2],
    is_piped: bool,
}

/// Prints a row for each `INPUT/JOB` that `is_chosen` takes. Returns whether all of them ran.
pub fn run(shell: &Shell, work: &Path, tools: &Path, is_chosen: impl Fn(&str) -> bool) -> Result<bool> {
    let jobs_on = |input: &str| JOBS.iter().filter(|(job, _)| is_chosen(&format!("{input}/{job}"))).collect::<Vec<_>>();
    let mut pairs = Vec::new();
    for shape in SHAPES.iter().filter(|shape| !jobs_on(shape.name).is_empty()) {
        let [smaller, larger] = [shape.size / 10, shape.size].map(|size| shape.write(size, &work.join("shapes")));
        pairs.push(Pair { name: shape.name, folders: [smaller?, larger?], is_piped: false });
    }
    for (name, is_piped) in [("10-gb", false), ("10-gb-piped", true)].into_iter().filter(|it| !jobs_on(it.0).is_empty())
    {
        let [smaller, larger] = REAL_SCALES.map(|scale| DEEP.first_run().record(work, tools, scale));
        pairs.push(Pair { name, folders: [smaller?, larger?], is_piped });
    }
    println!("{COLUMNS}");
    let mut all_ran = true;
    for pair in &pairs {
        for (job, arguments) in jobs_on(pair.name) {
            let cells = pair.compare(shell, arguments).inspect_err(|_| all_ran = false);
            let cells = cells.unwrap_or_else(|error| vec![format!("**failed**: {error:#}")]);
            println!("{}", line([pair.name.into(), (*job).into()].into_iter().chain(cells)));
        }
    }
    Ok(all_ran)
}

impl Pair {
    fn compare(&self, shell: &Shell, arguments: &str) -> Result<Vec<String>> {
        let [smaller, larger] = self.folders.each_ref().map(|folder| self.time(shell, folder, arguments));
        let ((smaller, smaller_bytes), (larger, larger_bytes)) = (smaller?, larger?);
        let rate = |timing: Timing, bytes: u64| bytes as f64 / timing.time.as_secs_f64();
        let kept = 100.0 * rate(larger, larger_bytes) / rate(smaller, smaller_bytes);
        Ok(vec![seconds(smaller.time), seconds(larger.time), megabytes(larger.heap), format!("{kept:.0}%")])
    }

    /// Also returns the recording's size.
    fn time(&self, shell: &Shell, folder: &Path, arguments: &str) -> Result<(Timing, u64)> {
        let bytes = io::copy(&mut File::open(folder.join("perf.data"))?, &mut io::sink())?;
        let mut command = format!("IN=perf.data; $PERFDIG {arguments}");
        if self.is_piped {
            let (start, length) = write_pipe_start(folder)?;
            let records = format!("dd if=perf.data bs=1M iflag=skip_bytes,count_bytes skip={start} count={length}");
            command = format!("IN=-; (cat pipe-start; {records} status=none) | $PERFDIG {arguments} --symbols-from .");
        }
        let timing = shell.best_time(folder, &format!("ulimit -d {HEAP_KILOBYTES}; {command}"), LONGEST)?;
        Ok((timing, bytes))
    }
}

/// Writes what `perf record -o -` would put before the records of the folder's recording, which has one event.
/// Returns the start and length of those records.
fn write_pipe_start(folder: &Path) -> Result<(u64, u64)> {
    const ATTR_RECORD: u32 = 64;
    /// In the file, each attr is followed by the place of its ids.
    const IDS_PLACE: usize = 16;
    let (mut file, mut header) = (File::open(folder.join("perf.data"))?, [[0; 8]; 7]);
    file.read_exact(header.as_flattened_mut())?;
    let [_, _, attr_size, attrs_start, _, start, length] = header.map(u64::from_ne_bytes);
    let mut attr = vec![0; (attr_size as usize).checked_sub(IDS_PLACE).context("the recording has no attr")?];
    file.seek(SeekFrom::Start(attrs_start))?;
    file.read_exact(&mut attr)?;
    let record_header = [&ATTR_RECORD.to_ne_bytes()[..], &[0; 2], &(8 + attr.len() as u16).to_ne_bytes()].concat();
    fs::File::create(folder.join("pipe-start"))?
        .write_all(&[&header[0][..], &16_u64.to_ne_bytes(), &record_header, &attr].concat())?;
    Ok((start, length))
}
