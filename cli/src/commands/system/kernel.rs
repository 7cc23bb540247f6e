//! `perfdig lock`, `kmem` and `kvm`.

use anyhow::Result;
use clap::{Args, Subcommand};
use perfdig_analyses::Error;
use perfdig_analyses::system::lock::{Grouping, Layout, Measure};
use perfdig_analyses::system::{kmem, kvm, lock};
use perfdig_analyses::table::Format;

use super::{CommonArgs, anywhere};

const LOCK_EXAMPLES: &str = "Examples:
  perfdig lock contention -i perf.data
  perfdig lock contention --threads -Y mutex
  perfdig lock report -k wait_max";

#[derive(Args)]
#[command(after_help = LOCK_EXAMPLES, mut_args = anywhere)]
#[command(mut_arg("pid", |arg| arg.short('p')), mut_arg("cpu", |arg| arg.short('C')))]
pub struct LockArgs {
    #[command(subcommand)]
    command: LockCommand,
    /// A row for each thread
    #[arg(short, long)]
    threads: bool,
    /// A row for each lock
    #[arg(short, long, conflicts_with = "threads")]
    lock_addr: bool,
    /// What orders the rows: acquired, contended, avg_wait, wait_total, wait_max or wait_min
    #[arg(short, long, value_name = "FIGURE")]
    key: Option<Measure>,
    /// The columns of the text, by the same names
    #[arg(short = 'F', long, value_name = "FIGURE,...", value_delimiter = ',')]
    field: Vec<Measure>,
    /// Show at most this many rows
    #[arg(short = 'E', long, value_name = "N")]
    entries: Option<usize>,
    /// Only these types of lock, such as spinlock, mutex, rwsem or rwsem:W
    #[arg(short = 'Y', long, value_name = "TYPE,...", value_delimiter = ',')]
    type_filter: Vec<String>,
    /// Only the locks with these addresses or names
    #[arg(short = 'L', long, value_name = "LOCK,...", value_delimiter = ',')]
    lock_filter: Vec<String>,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Subcommand)]
enum LockCommand {
    /// Sum the waits by the function that took the lock
    #[command(after_help = LOCK_EXAMPLES, alias = "con")]
    Contention,
    /// Sum the waits by lock
    #[command(after_help = LOCK_EXAMPLES)]
    Report,
}

impl LockArgs {
    pub fn run(self) -> Result<()> {
        if !self.field.is_empty() && self.common.format.format() != Format::Text {
            return Err(Error::Usage("--field is for text; CSV and JSON have every figure".into()).into());
        }
        let layout = if matches!(self.command, LockCommand::Report) { Layout::Report } else { Layout::Contention };
        let grouping = match (self.threads, self.lock_addr || layout == Layout::Report) {
            (true, _) => Grouping::Thread,
            (_, true) => Grouping::Address,
            _ => Grouping::Caller,
        };
        let Self { key: order, field: columns, entries: limit, type_filter: types, lock_filter: locks, .. } = self;
        let options = lock::Options { grouping, layout, order, columns, limit, types, locks };
        self.common.show(&lock::Locks::build(self.common.open()?, &options)?)
    }
}

const KMEM_EXAMPLES: &str = "Examples:
  perfdig kmem stat -i perf.data --caller -s bytes -l 20
  perfdig kmem stat --page --live --caller";

#[derive(Args)]
#[command(after_help = KMEM_EXAMPLES, mut_args = anywhere)]
pub struct KmemArgs {
    #[command(subcommand)]
    _command: KmemCommand,
    /// The slab allocator [default, unless only pages were recorded]
    #[arg(long)]
    slab: bool,
    /// The page allocator
    #[arg(long)]
    page: bool,
    /// Add a table by the code that allocated
    #[arg(long)]
    caller: bool,
    /// Add a table by the address of the memory
    #[arg(long)]
    alloc: bool,
    /// In the tables of pages, only those that were not freed
    #[arg(long)]
    live: bool,
    /// What orders the rows: ptr, callsite, bytes, hit, pingpong, frag, page, order, migtype or gfp
    #[arg(short, long, value_name = "KEY,...", value_delimiter = ',')]
    sort: Vec<kmem::SortKey>,
    /// Show at most this many rows in a table
    #[arg(short, long, value_name = "N")]
    line: Option<usize>,
    /// Show callers as addresses
    #[arg(long)]
    raw_ip: bool,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Subcommand)]
enum KmemCommand {
    /// Sum the allocations and frees
    #[command(after_help = KMEM_EXAMPLES)]
    Stat,
}

impl KmemArgs {
    pub fn run(self) -> Result<()> {
        let tables = (usize::from(self.caller) + usize::from(self.alloc)) << usize::from(self.slab && self.page);
        if tables == 0 && (self.live || self.raw_ip || self.line.is_some() || !self.sort.is_empty()) {
            let advice = "--live, --raw-ip, --line and --sort are about a table; add --caller or --alloc";
            return Err(Error::Usage(advice.into()).into());
        } else if tables > 1 && self.common.format.format() != Format::Text {
            let advice = "CSV and JSON hold one table; choose --slab or --page, and --caller or --alloc";
            return Err(Error::Usage(advice.into()).into());
        }
        let options = kmem::Options {
            slab: self.slab,
            pages: self.page,
            by_caller: self.caller,
            by_address: self.alloc,
            live: self.live,
            order: self.sort,
            limit: self.line,
            raw_addresses: self.raw_ip,
        };
        self.common.show(&kmem::Allocations::build(self.common.open()?, &options)?)
    }
}

const KVM_EXAMPLES: &str = "Examples:
  perfdig kvm stat report -i perf.data.guest
  perfdig kvm stat report -i perf.data.guest --event mmio --vcpu 0";

#[derive(Args)]
#[command(after_help = KVM_EXAMPLES, mut_args = anywhere, mut_arg("pid", |arg| arg.short('p')))]
#[command(mut_arg("event", |arg| arg.help("What to time [default: vmexit]").value_parser(["vmexit", "mmio", "ioport"])))]
pub struct KvmArgs {
    #[command(subcommand)]
    _command: KvmCommand,
    /// Only the virtual CPUs with this number
    #[arg(long, value_name = "N")]
    vcpu: Option<u32>,
    /// What orders the rows: their count, or their mean time
    #[arg(short, long, value_parser = ["sample", "time"], default_value = "sample")]
    key: String,
    /// Print text (always so; for scripts written for perf)
    #[arg(long)]
    stdio: bool,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(Subcommand)]
enum KvmCommand {
    /// The exits that `perf kvm stat record` recorded
    #[command(subcommand, after_help = KVM_EXAMPLES)]
    Stat(KvmStatCommand),
}

#[derive(Subcommand)]
enum KvmStatCommand {
    /// Sum the times outside the guest by their reason
    #[command(after_help = KVM_EXAMPLES)]
    Report,
}

impl KvmArgs {
    pub fn run(mut self) -> Result<()> {
        // Where `perf kvm stat record` writes.
        let (path, usual) = (&mut self.common.input.path, std::path::Path::new("perf.data.guest"));
        if path.as_os_str() == "perf.data" && !path.exists() && usual.exists() {
            *path = usual.into();
        }
        let mut input = self.common.open()?;
        let subject = match std::mem::take(&mut input.filter.events).last().map(String::as_str) {
            Some("mmio") => kvm::Subject::Mmio,
            Some("ioport") => kvm::Subject::Ports,
            _ => kvm::Subject::Exits,
        };
        let options = kvm::Options { subject, vcpu: self.vcpu, by_time: self.key == "time" };
        self.common.show(&kvm::Exits::build(input, &options)?)
    }
}
