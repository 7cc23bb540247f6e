//! Small real binaries, described by binutils, and made-up recordings of them.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;

use perfdig_testdata::{EventSpec, Recorder, SampleSpec, field, mode};

use crate::support::{Sandbox, data_lines};

pub const PID: i32 = 4_100_000;
pub const BASE: u64 = 0x5555_0000_0000;
pub const KERNEL: u64 = 0xffff_ffff_9a00_0000;
pub const KERNEL_ID: &str = "00112233445566778899aabbccddeeff00112233";

/// Runs a shell script in the sandbox, and returns what it printed.
#[track_caller]
pub fn shell(sandbox: &Sandbox, script: &str) -> String {
    let mut command = Command::new("bash");
    command
        .args(["-ec", script])
        .current_dir(sandbox.path(""))
        .env("HOME", sandbox.path(""))
        .env("DEBUGINFOD_URLS", "");
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap()
}

pub fn id_bytes(id: &str) -> Vec<u8> {
    (0..id.len()).step_by(2).map(|at| hex(&id[at..at + 2]) as u8).collect()
}

/// A linked file as it was when it was built.
pub struct Program {
    pub path: PathBuf,
    /// In hexadecimal; empty if it has none.
    pub id: String,
    /// The file offset, address and size of its code segment.
    code: (u64, u64, u64),
    labels: Vec<(String, u64)>,
}

impl Program {
    /// Builds a program whose only function but `main` is called `function`, with a line on which code is inlined.
    pub fn with_function(sandbox: &Sandbox, name: &str, function: &str, flags: &str) -> Self {
        // GNU ld leaves names out of the build id, so the code must differ too.
        let value = function.as_bytes()[0];
        let source = format!(
            "volatile int sink;\nstatic inline void inlined(void) {{ sink = {value}; }}\n\
             __attribute__((noinline)) void {function}(void) {{ inlined(); }}\nint main(void) {{ {function}(); }}\n"
        );
        Self::build(sandbox, name, &format!("{function}.c"), &source, flags)
    }

    pub fn build(sandbox: &Sandbox, name: &str, source_name: &str, source: &str, flags: &str) -> Self {
        let source = sandbox.write(format!("src/{source_name}"), source);
        let compiler = if source_name.ends_with(".cc") { "c++" } else { "cc" };
        shell(
            sandbox,
            &format!("mkdir -p $(dirname {name}); {compiler} -O1 -Wl,--build-id {source:?} -o {name} {flags}"),
        );
        let headers = shell(sandbox, &format!("readelf -Wln {name}"));
        let id = headers.split("Build ID: ").nth(1).and_then(|rest| rest.lines().next()).unwrap_or_default().into();
        let code = headers.lines().find(|line| line.contains("LOAD") && line.contains("R E")).unwrap();
        let code: Vec<u64> = code.split_whitespace().skip(1).take(5).map(hex).collect();
        let labels = shell(sandbox, &format!("nm --defined-only --synthetic {name}"));
        let label = |line: &str| (line.rsplit(' ').next().unwrap().into(), hex(line.split(' ').next().unwrap()));
        Self {
            path: sandbox.path(name),
            id,
            code: (code[0], code[1], code[4]),
            labels: labels.lines().map(label).collect(),
        }
    }

    /// The address that the linker gave a symbol.
    #[track_caller]
    pub fn linked(&self, symbol: &str) -> u64 {
        self.labels.iter().find(|(name, _)| name == symbol).unwrap_or_else(|| panic!("no symbol {symbol}")).1
    }

    pub fn address(&self, symbol: &str) -> u64 {
        BASE + self.linked(symbol)
    }

    /// The start, length and file offset of its code as a loader maps it.
    fn mapping(&self) -> [u64; 3] {
        let (offset, address, size) = self.code;
        let start = address & !0xfff;
        [BASE + start, (address + size).next_multiple_of(0x1000) - start, offset & !0xfff]
    }

    pub fn map(&self, recorder: &mut Recorder, path: &str, id: &str) {
        let [start, length, offset] = self.mapping();
        recorder.map(PID, start..start + length, offset, path.as_bytes(), &id_bytes(id));
    }

    /// A recording with its build id and a sample at each address, under a path that this machine lacks.
    pub fn recording(&self, addresses: &[u64]) -> Recorder {
        let mut recorder = recorder();
        self.map(&mut recorder, "/opt/made-up/app", &self.id);
        sample(recorder, addresses)
    }

    /// A recording made on this machine, which knows the file by its inode alone.
    pub fn local_recording(&self, symbol: &str) -> Recorder {
        let (mut recorder, file) = (on_this_machine(), self.path.metadata().unwrap());
        let device = file.dev();
        let (major, minor) = ((device >> 8 & 0xfff) as u32, (device & 0xff | device >> 12 & 0xff_ff00) as u32);
        let body =
            recorder.fields().i32(PID).i32(PID).words(&self.mapping()).u32(major).u32(minor).words(&[file.ino(), 0]);
        recorder.side(10, mode::USER, (PID, PID), body.u32(5).u32(2).padded(self.path.as_os_str().as_encoded_bytes()));
        sample(recorder, &[self.address(symbol)])
    }
}

pub fn recorder() -> Recorder {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
    recorder.comm(PID, PID, b"app");
    recorder
}

/// A recording that begins now.
pub fn on_this_machine() -> Recorder {
    let mut recorder = Recorder::new(vec![EventSpec::cpu_clock().with(field::CALLCHAIN)]);
    let uptime = std::fs::read_to_string("/proc/uptime").unwrap();
    // The uptime is rounded down to hundredths, here and where the program reads it.
    recorder.time = ((uptime.split(' ').next().unwrap().parse::<f64>().unwrap() + 0.03) * 1e9) as u64;
    recorder.comm(PID, PID, b"app");
    for (feature, name) in [(3, "hostname"), (4, "osrelease")] {
        let value = std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap();
        recorder.features.insert(feature, recorder.fields().string(value.trim()).bytes);
    }
    recorder
}

/// Adds a sample at each address, in the kernel or not as the address suggests.
pub fn sample(mut recorder: Recorder, addresses: &[u64]) -> Recorder {
    for &address in addresses {
        let user = SampleSpec::user(PID, &[address]);
        let callchain = vec![perfdig_testdata::context::KERNEL, address];
        recorder.sample(&if address >> 63 == 0 { user } else { SampleSpec { mode: mode::KERNEL, callchain, ..user } });
    }
    recorder
}

/// Lists a kernel's or module's build id in the recording's table.
pub fn list_kernel_id(recorder: &mut Recorder, path: &str, id: &str) {
    list_id(recorder, mode::KERNEL, path, id);
}

/// Lists any build id in the recording's table.
pub fn list_id(recorder: &mut Recorder, mode: u16, path: &str, id: &str) {
    let body = recorder.fields().i32(-1).raw(&id_bytes(id)).u32(0).padded(path.as_bytes()).bytes;
    let row = recorder.fields().u32(0).u16(mode).u16(body.len() as u16 + 8).raw(&body);
    recorder.features.entry(2).or_default().extend(row.bytes);
}

/// A recording of a kernel with this build id that ran at [`KERNEL`].
pub fn kernel_recorder(id: &str) -> Recorder {
    let mut recorder = recorder();
    recorder.kernel_map(KERNEL..KERNEL + 0x10_0000, b"[kernel.kallsyms]_text");
    list_kernel_id(&mut recorder, "[kernel.kallsyms]", id);
    recorder
}

/// Files `source` in the build-id cache `cache` as perf does.
pub fn cache_file(sandbox: &Sandbox, cache: &str, source: &str, (path, id, leaf): (&str, &str, &str)) {
    let (build, links) = (format!("{}/{id}", path.trim_start_matches('/')), format!("{cache}/.build-id/{}", &id[..2]));
    let link = format!("ln -sfn '../../{build}' {links}/{}", &id[2..]);
    shell(sandbox, &format!("mkdir -p '{cache}/{build}' {links}; cp {source} '{cache}/{build}/{leaf}'; {link}"));
}

/// The name that each sample of `perf.data` gets, and the notes.
#[track_caller]
pub fn names_and_notes(sandbox: &Sandbox, flags: &str) -> (Vec<String>, String) {
    let args: Vec<_> = "script -G -F ip,sym --unnamed address".split(' ').chain(flags.split_whitespace()).collect();
    let outcome = sandbox.run(&args);
    assert_eq!(outcome.status, Some(0), "{flags}: {}", outcome.stderr);
    (data_lines(&outcome.stdout).iter().map(|line| line.split_once(' ').unwrap().1.into()).collect(), outcome.stderr)
}

#[track_caller]
pub fn names(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    names_and_notes(sandbox, flags).0
}

/// Lets the file system's coarse clock move on.
pub fn tick() {
    std::thread::sleep(std::time::Duration::from_millis(30));
}
