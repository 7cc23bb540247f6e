//! Names system calls and their errors as the recording's architecture does. The file holds only numbers.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use perfdig_parser::side::SideRecord;
use perfdig_parser::{Header, RecordKind};
use regex::Regex;
use syscalls::Errno;

use crate::error::Error;
use crate::profile::{Profile, SideEvent, ThreadId};

/// The records that tell which processes are 32-bit.
pub(super) const RECORD_KINDS: [RecordKind; 3] = [RecordKind::MMAP, RecordKind::MMAP2, RecordKind::FORK];

const SIGNATURES: &str = include_str!("signatures.txt");

/// How an argument is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Int,
    /// A file descriptor, or the one that stands for the working folder.
    Folder,
    Size,
    /// 64 bits on every architecture.
    Offset,
    Flags,
    Octal,
    Pointer,
}

/// One system call.
pub(super) struct SystemCall {
    pub name: Cow<'static, str>,
    /// `None` if they are not known.
    pub parameters: Option<Vec<(&'static str, Style)>>,
    pub returns_address: bool,
    /// Whether the user asked for it.
    pub is_chosen: bool,
}

type Lookup = fn(usize) -> Option<&'static str>;

macro_rules! table {
    ($architecture:ident) => {
        (|number| syscalls::$architecture::Sysno::new(number).map(|call| call.name())) as Lookup
    };
}

/// The tables for an architecture's own processes and for its 32-bit ones.
fn tables(architecture: &str) -> Option<[Lookup; 2]> {
    Some(match architecture {
        "x86_64" | "amd64" => [table!(x86_64), table!(x86)],
        "x86" | "i386" | "i486" | "i586" | "i686" => [table!(x86); 2],
        "aarch64" | "aarch64_be" | "arm64" | "armv8l" => [table!(aarch64), table!(arm)],
        "s390x" => [table!(s390x); 2],
        "riscv64" => [table!(riscv64), table!(riscv32)],
        "riscv32" => [table!(riscv32); 2],
        "loongarch64" => [table!(loongarch64); 2],
        "ppc64" | "ppc64le" => [table!(powerpc64), table!(powerpc)],
        "ppc" => [table!(powerpc); 2],
        "mips64" => [table!(mips64), table!(mips)],
        "mips" => [table!(mips); 2],
        "sparc64" => [table!(sparc64), table!(sparc)],
        "sparc" => [table!(sparc); 2],
        arm if arm.starts_with("arm") => [table!(arm); 2],
        _ => return None,
    })
}

/// The system calls met so far, each with a dense id.
pub(super) struct Names {
    pub calls: Vec<SystemCall>,
    ids: HashMap<(bool, i64), u32>,
    architecture: String,
    tables: Option<[Lookup; 2]>,
    is_narrow_kernel: bool,
    narrow_processes: HashSet<i32>,
    /// A pattern, and whether it names the calls to leave out.
    choice: Option<(Regex, bool)>,
}

impl Names {
    pub fn new(header: &Header, choice: Option<&str>) -> Result<Self, Error> {
        let architecture = header.features.arch.clone().unwrap_or_default();
        let mut names = Self {
            calls: Vec::new(),
            ids: HashMap::default(),
            tables: tables(&architecture),
            architecture,
            is_narrow_kernel: header.tracing.as_ref().is_some_and(|tracing| tracing.long_size == 4),
            narrow_processes: HashSet::default(),
            choice: None,
        };
        names.choice = choice.map(|list| names.parse_choice(list)).transpose()?;
        Ok(names)
    }

    fn parse_choice(&self, list: &str) -> Result<(Regex, bool), Error> {
        // MIPS starts its numbers in the thousands.
        const NUMBERS: usize = 7000;
        let pattern = |list: &str| {
            let alternatives: Vec<_> = list.split(',').map(|name| regex::escape(name.trim())).collect();
            Regex::new(&format!("^({})$", alternatives.join("|").replace(r"\*", ".*")))
                .map_err(|_| Error::Usage("the list of system calls is too long".into()))
        };
        let known: Vec<_> = (0..NUMBERS)
            .flat_map(|number| [false, true].map(|is_narrow| self.name(is_narrow, number)))
            .flatten()
            .collect();
        let names = list.strip_prefix('!').unwrap_or(list);
        for name in names.split(',') {
            let wanted = pattern(name)?;
            if !known.iter().any(|known| wanted.is_match(known)) {
                return Err(Error::Unanswerable(format!("{} has no system call `{name}`", self.architecture)));
            }
        }
        Ok((pattern(names)?, list.starts_with('!')))
    }

    fn name(&self, is_narrow: bool, number: usize) -> Option<&'static str> {
        // The crate spells one name as the kernel's generic header does, and not as its tracepoints do.
        self.tables?[usize::from(is_narrow)](number).map(|name| if name == "fstatat" { "newfstatat" } else { name })
    }

    /// A 64-bit kernel gives 32-bit processes other numbers, and maps its own pages for them below 4 GB.
    pub fn absorb(&mut self, profile: &Profile, side: &SideEvent) {
        let (pid, is_narrow) = match side.decode(profile.header.endian) {
            Ok(SideRecord::Mmap(map)) if matches!(map.path, b"[vdso]" | b"[sigpage]") => {
                (map.pid, map.start >> 32 == 0)
            }
            Ok(SideRecord::Fork { task, was_running: false }) => {
                (task.pid, self.narrow_processes.contains(&task.parent_pid))
            }
            _ => return,
        };
        if is_narrow {
            self.narrow_processes.insert(pid);
        } else {
            self.narrow_processes.remove(&pid);
        }
    }

    /// The position in [`Self::calls`] of what `thread` means by `number`.
    #[inline]
    pub fn id(&mut self, profile: &Profile, thread: ThreadId, number: i64) -> u32 {
        let is_narrow = self.is_narrow_kernel || self.narrow_processes.contains(&profile.threads[thread].pid);
        self.ids.get(&(is_narrow, number)).copied().unwrap_or_else(|| self.add(is_narrow, number))
    }

    #[cold]
    fn add(&mut self, is_narrow: bool, number: i64) -> u32 {
        let known = usize::try_from(number).ok().and_then(|number| self.name(is_narrow, number));
        let name = known.map_or_else(|| Cow::Owned(format!("syscall_{number}")), Cow::Borrowed);
        // These pass some arguments in a structure or in two registers.
        let is_passed_otherwise = |parameters: &Vec<(&str, Style)>| {
            (is_narrow && parameters.iter().any(|&(_, style)| style == Style::Offset))
                || (name == "mmap" && self.architecture == "s390x")
        };
        self.calls.push(SystemCall {
            parameters: known.and_then(parameters).filter(|parameters| !is_passed_otherwise(parameters)),
            returns_address: matches!(&*name, "brk" | "mmap" | "mmap2" | "mremap" | "shmat"),
            is_chosen: self.choice.as_ref().is_none_or(|(pattern, leaves_out)| pattern.is_match(&name) != *leaves_out),
            name,
        });
        let id = self.calls.len() as u32 - 1;
        self.ids.insert((is_narrow, number), id);
        id
    }

    /// The name of an error, and what it means.
    pub fn error(&self, number: i64) -> (Cow<'static, str>, &'static str) {
        // MIPS and SPARC keep only the numbers of the first Unix, and those that never leave the kernel.
        let has_own_numbers = ["mips", "sparc"].iter().any(|family| self.architecture.starts_with(family));
        let known = Errno::new(number as i32).name_and_description();
        match known.filter(|_| !(has_own_numbers && (35..512).contains(&number))) {
            Some((name, meaning)) => (name.into(), meaning),
            None => (format!("E{number}").into(), "Unknown error"),
        }
    }

    pub fn note(&self) -> Option<String> {
        self.tables.is_none().then(|| match self.architecture.as_str() {
            "" => "the recording does not name its architecture, so system calls go by number".into(),
            other => format!("the system calls of {other} are not known, so they go by number"),
        })
    }
}

fn parameters(name: &str) -> Option<Vec<(&'static str, Style)>> {
    let mut lines = SIGNATURES.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(':'));
    let (_, list) = lines.find(|(names, _)| names.split(' ').any(|other| other == name))?;
    let parameter = |word: &'static str| match word.split_at(1) {
        ("@", name) => (name, Style::Folder),
        ("#", name) => (name, Style::Size),
        ("+", name) => (name, Style::Offset),
        ("|", name) => (name, Style::Flags),
        ("0", name) => (name, Style::Octal),
        ("*", name) => (name, Style::Pointer),
        _ => (word, Style::Int),
    };
    Some(list.split_whitespace().map(parameter).collect())
}
