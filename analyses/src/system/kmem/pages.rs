//! The page allocator.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;
use perfdig_parser::{Header, SampleFormat};
use serde_json::json;

use super::{By, Options, SortKey, write_ruled};
use crate::error::Error;
use crate::profile::{FrameId, Id, Profile};
use crate::system::callers::Callers;
use crate::system::required::{Required, tracepoints};
use crate::system::walk::{Hit, Roles};
use crate::table::Table;
use crate::text::printable;
use crate::tracepoint::{Field, KernelSymbols, Printer, Tracepoint};

const REQUIRED: Required<'_> =
    Required { report: "kmem --page", record: "perf record -g -e kmem:mm_page_alloc,kmem:mm_page_free COMMAND" };

/// How the names of the page allocator's functions start.
const ALLOCATING: &[&str] =
    &["alloc_page", "alloc_frozen_page", "get_free_page", "get_zeroed_page", "folio_alloc", "vma_alloc_folio"];

/// Orders from this one up are damage: no allocator has them.
const ORDERS: usize = 32;
/// perf always shows so many.
const USUAL_ORDERS: usize = 11;

pub(super) enum Role {
    Allocate { page: Field, order: Field, flags: Field, migration: Field },
    Free { page: Field, order: Field },
}

/// What tells the rows of a table apart. That by caller leaves `page` at 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Kind {
    page: u64,
    caller: Option<FrameId>,
    flags: u64,
    order: u8,
    migration: u8,
}

#[derive(Clone, Copy, Default)]
struct Amount {
    count: u64,
    bytes: u64,
}

impl Amount {
    fn add(&mut self, bytes: u64) {
        *self = Self { count: self.count + 1, bytes: self.bytes.saturating_add(bytes) };
    }

    fn without(self, part: Self) -> Self {
        Self { count: self.count.saturating_sub(part.count), bytes: self.bytes.saturating_sub(part.bytes) }
    }
}

pub(super) struct Pages {
    pub roles: Roles<Role>,
    printer: Printer,
    page_size: u64,
    /// What a failed allocation has for its page.
    no_page: u64,
    migration_types: [&'static str; 5],
    /// By page; `None` if the filter hid the allocation.
    live: HashMap<u64, Option<Kind>>,
    /// The number of allocations, if a table will show them.
    kinds: Option<HashMap<Kind, u64>>,
    keeps_pages: bool,
    callers: Callers,
    flag_names: BTreeMap<u64, String>,
    by_order: [[u64; 5]; ORDERS],
    allocated: Amount,
    failed: Amount,
    freed: Amount,
    freed_only: Amount,
}

/// Linux 4.4 swapped the second and third.
fn migration_types(header: &Header) -> [&'static str; 5] {
    let release = header.features.os_release.as_deref().unwrap_or_default();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    let mut types = ["Unmovable", "Movable", "Reclaimable", "Reserved", "CMA/Isolated"];
    if !version.is_empty() && version[..] < [4, 4][..] {
        types.swap(1, 2);
    }
    types
}

impl Pages {
    pub fn new(header: &Header, options: &Options) -> Result<Self, Error> {
        // Before Linux 4.1 pages went by the address of their description.
        let page = |format: Tracepoint<'_>| format.field("page").map_or_else(|| REQUIRED.field(format, "pfn"), Ok);
        let (event, format) = REQUIRED.tracepoint(header, "kmem:mm_page_alloc")?;
        if options.by_caller && !header.events[event.index()].attr.samples(SampleFormat::CALLCHAIN) {
            return Err(Required { report: "kmem --page --caller", ..REQUIRED }.missing("stacks"));
        }
        let field = |name| REQUIRED.field(format, name);
        let (order, flags, migration) = (field("order")?, field("gfp_flags")?, field("migratetype")?);
        let mut roles = Roles::new();
        roles.set(event, Role::Allocate { page: page(format)?, order, flags, migration });
        if let Some((event, format)) = tracepoints(header, "kmem:mm_page_free").next() {
            roles.set(event, Role::Free { page: page(format)?, order: REQUIRED.field(format, "order")? });
        }
        let all_ones = if format.tracing.long_size == 4 { u32::MAX.into() } else { u64::MAX };
        let (live, flag_names, by_order, allocated, failed, freed, freed_only) = Default::default();
        Ok(Self {
            roles,
            printer: Printer::new(format),
            page_size: format.tracing.page_size.into(),
            no_page: if format.field("page").is_some() { 0 } else { all_ones },
            migration_types: migration_types(header),
            kinds: (options.tables().next().is_some() && !options.live).then(HashMap::default),
            keeps_pages: options.by_address,
            live,
            callers: Callers::new(ALLOCATING),
            flag_names,
            by_order,
            allocated,
            failed,
            freed,
            freed_only,
        })
    }

    #[inline]
    pub fn hit(&mut self, profile: &Profile, hit: &Hit<'_>) -> Option<()> {
        let read = |field: &Field| field.integer(hit.payload).map(|value| value as u64);
        let read_order = |field| read(field).filter(|&order| order < ORDERS as u64).map(|order| order as u8);
        match self.roles.of(hit) {
            Some(Role::Allocate { page, order, flags, migration }) => {
                let (page, order, flags) = (read(page)?, read_order(order)?, read(flags)?);
                let kind = Kind { page, caller: None, flags, order, migration: read(migration)?.min(4) as u8 };
                self.allocate(profile, hit, kind);
            }
            Some(Role::Free { page, order }) => {
                let bytes = self.page_size << read_order(order)?;
                match self.live.remove(&read(page)?) {
                    Some(Some(_)) if hit.is_in_time => self.freed.add(bytes),
                    Some(kind @ Some(Kind { page, .. })) => drop(self.live.insert(page, kind)),
                    None if hit.is_shown => {
                        [&mut self.freed, &mut self.freed_only].into_iter().for_each(|sum| sum.add(bytes))
                    }
                    _ => {}
                }
            }
            None => {}
        }
        Some(())
    }

    fn allocate(&mut self, profile: &Profile, hit: &Hit<'_>, kind: Kind) {
        let (bytes, stack) = (self.page_size << kind.order, hit.sample.stack);
        if !hit.is_shown {
            self.live.entry(kind.page).or_default();
            return;
        }
        self.allocated.add(bytes);
        if kind.page == self.no_page {
            return self.failed.add(bytes);
        }
        let kind = Kind { caller: self.callers.of(profile, stack), ..kind };
        self.live.insert(kind.page, Some(kind));
        self.by_order[usize::from(kind.order)][usize::from(kind.migration)] += 1;
        self.flag_names.entry(kind.flags).or_insert_with(|| {
            let mut text = Vec::new();
            self.printer.print(hit.payload, &KernelSymbols::default(), &mut text);
            let text = String::from_utf8_lossy(&text);
            text.split_once("gfp_flags=").map_or_else(|| format!("{:#x}", kind.flags), |(_, names)| names.into())
        });
        if let Some(kinds) = &mut self.kinds {
            *kinds.entry(Kind { page: if self.keeps_pages { kind.page } else { 0 }, ..kind }).or_default() += 1;
        }
    }

    /// The rows with their callers' names, and whether the limit cut some off.
    fn rows(&self, by: By, profile: &Profile, options: &Options) -> (Vec<(Kind, Amount, String)>, bool) {
        let live = self.live.values().flatten().filter(|_| options.live).map(|kind| (kind, &1));
        let mut sums: HashMap<_, (Kind, Amount)> = HashMap::default();
        for (&kind, &count) in live.chain(self.kinds.iter().flatten()) {
            let kind = Kind { page: if by == By::Address { kind.page } else { 0 }, ..kind };
            let function = kind.caller.map(|frame| profile.frames[frame].call.function);
            let (first, sum) =
                sums.entry((Kind { caller: None, ..kind }, function)).or_insert((kind, Amount::default()));
            first.caller = first.caller.min(kind.caller);
            sum.count += count;
            sum.bytes = sum.count.saturating_mul(self.page_size << kind.order);
        }
        let mut rows: Vec<_> = sums.into_values().collect();
        let address = |kind: &Kind| kind.caller.map_or(0, |frame| profile.frames[frame].address);
        let is_cut = options.arrange(&mut rows, &[SortKey::Bytes, SortKey::Hits], |(kind, sum), key| match key {
            SortKey::Address => kind.page,
            SortKey::Caller => address(kind),
            SortKey::Bytes => sum.bytes,
            SortKey::Hits => sum.count,
            SortKey::Order => kind.order.into(),
            SortKey::Migration => kind.migration.into(),
            SortKey::Flags => kind.flags,
            SortKey::PingPong | SortKey::Fragmentation => 0,
        });
        let label = |kind: &Kind| match kind.caller {
            Some(_) if options.raw_addresses => format!("{:#x}", address(kind)),
            caller => profile.function_at(caller.unwrap_or_default()).name.clone(),
        };
        (rows.into_iter().map(|(kind, sum)| (kind, sum, label(&kind))).collect(), is_cut)
    }

    fn write_table(&self, by: By, profile: &Profile, options: &Options, out: &mut impl Write) -> io::Result<()> {
        let (rows, is_cut) = self.rows(by, profile, options);
        let page =
            |text: &dyn std::fmt::Display| if by == By::Address { format!(" {text:>16} |") } else { String::new() };
        let size = if options.live { "Live alloc (KB)" } else { "Total alloc (KB)" };
        let title = format!("{} {size:>16} |      Hits | Order |     Mig.type | GFP flags | Callsite", page(&"PFN"));
        let line = |(kind, Amount { count, bytes }, caller): (Kind, Amount, String)| {
            let (Kind { order, flags, .. }, migration) = (kind, self.migration_types[usize::from(kind.migration)]);
            let (page, size, caller) = (page(&kind.page), bytes / 1024, printable(&caller));
            format!("{page} {size:16} | {count:9} | {order:5} | {migration:>12} |  {flags:08x} | {caller}")
        };
        write_ruled(&title, rows.into_iter().map(line), is_cut, out)
    }

    pub fn write_text(&self, profile: &Profile, options: &Options, out: &mut impl Write) -> io::Result<()> {
        if options.tables().next().is_some() {
            writeln!(out, "#\n# GFP flags\n# ---------")?;
            self.flag_names.iter().try_for_each(|(flags, names)| writeln!(out, "# {flags:08x}: {names}"))?;
        }
        options.tables().try_for_each(|by| self.write_table(by, profile, options, out))?;
        let matched = self.freed.without(self.freed_only);
        writeln!(out, "\nSUMMARY (page allocator)\n========================")?;
        for (what, Amount { count, bytes }, gap) in [
            ("allocation requests", self.allocated, ""),
            ("free requests", self.freed, "\n"),
            ("alloc+freed requests", matched, ""),
            ("alloc-only requests", self.allocated.without(matched), ""),
            ("free-only requests", self.freed_only, "\n"),
            ("allocation failures", self.failed, "\n"),
        ] {
            writeln!(out, "Total {what:<24}: {count:16}   [ {:16} KB ]{gap}", bytes / 1024)?;
        }
        let cells = |cells: [String; 5]| cells.map(|cell| format!("  {cell:>12}")).concat();
        writeln!(out, "Order{}\n-----{}", cells(self.migration_types.map(Into::into)), "  ------------".repeat(5))?;
        for (order, counts) in self.by_order.iter().enumerate() {
            if order < USUAL_ORDERS || *counts != [0; 5] {
                writeln!(
                    out,
                    "{order:5}{}",
                    cells(counts.map(|count| if count == 0 { ".".into() } else { count.to_string() }))
                )?;
            }
        }
        Ok(())
    }

    pub fn table(&self, by: By, profile: &Profile, options: &Options) -> Table {
        let skipped = usize::from(by == By::Caller);
        let row = |(kind, sum, caller): (Kind, Amount, String)| {
            let (migration, flags) = (self.migration_types[usize::from(kind.migration)], &self.flag_names[&kind.flags]);
            let cells = [json!(kind.page), json!(caller), json!(sum.bytes), json!(sum.count), json!(kind.order)];
            cells.into_iter().chain([json!(migration), json!(flags)]).skip(skipped).collect()
        };
        let columns = "pfn caller bytes hits order migration_type gfp_flags".split(' ').skip(skipped);
        Table { rows: self.rows(by, profile, options).0.into_iter().map(row).collect(), ..Table::new(columns) }
    }

    pub fn summary(&self) -> Vec<(&'static str, u64)> {
        vec![
            ("allocations", self.allocated.count),
            ("allocated_bytes", self.allocated.bytes),
            ("frees", self.freed.count),
            ("freed_bytes", self.freed.bytes),
            ("unmatched_frees", self.freed_only.count),
            ("unmatched_freed_bytes", self.freed_only.bytes),
            ("failures", self.failed.count),
            ("failed_bytes", self.failed.bytes),
        ]
    }
}
