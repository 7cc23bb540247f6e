//! The slab allocator: `kmalloc` and the caches of objects.

use std::io::{self, Write};

use foldhash::HashMap;
use perfdig_parser::Header;
use serde_json::json;

use super::{By, Options, SortKey, write_ruled};
use crate::error::Error;
use crate::profile::Profile;
use crate::system::Nodes;
use crate::system::required::{Required, tracepoints};
use crate::system::walk::{Hit, Roles};
use crate::table::Table;
use crate::text::printable;
use crate::tracepoint::Field;

const REQUIRED: Required<'_> =
    Required { report: "kmem --slab", record: "perf record -e 'kmem:kmalloc*,kmem:kfree,kmem:kmem_cache_*' COMMAND" };

pub(super) enum Role {
    Allocate { pointer: Field, caller: Field, requested: Field, allocated: Field, node: Option<Field> },
    Free { pointer: Field },
}

#[derive(Clone, Copy, Default)]
struct Sums {
    requested: u64,
    allocated: u64,
    hits: u64,
    /// Frees on another CPU than the allocation's.
    ping_pongs: u64,
}

impl Sums {
    fn add(&mut self, requested: u64, allocated: u64) {
        self.requested = self.requested.saturating_add(requested);
        self.allocated = self.allocated.saturating_add(allocated);
        self.hits += 1;
    }

    fn fragmentation(&self) -> f64 {
        if self.allocated == 0 { 0.0 } else { 100.0 - 100.0 * self.requested as f64 / self.allocated as f64 }
    }
}

/// One address: all its allocations, and the latest.
#[derive(Default)]
struct Slot {
    sums: Sums,
    caller: u64,
    size: u64,
    cpu: Option<u32>,
    is_shown: bool,
}

pub(super) struct Slab {
    pub roles: Roles<Role>,
    nodes: Nodes,
    slots: HashMap<u64, Slot>,
    callers: HashMap<u64, Sums>,
    total: Sums,
    freed: u64,
    on_other_nodes: u64,
    pub unmatched_frees: u64,
}

impl Slab {
    pub fn new(header: &Header) -> Result<Self, Error> {
        let mut roles = Roles::new();
        let all = |names: &[&str]| -> Vec<_> {
            names.iter().filter_map(|name| tracepoints(header, &format!("kmem:{name}")).next()).collect()
        };
        for (event, format) in all(&["kmalloc", "kmalloc_node", "kmem_cache_alloc", "kmem_cache_alloc_node"]) {
            let field = |name| REQUIRED.field(format, name);
            let (pointer, caller, node) = (field("ptr")?, field("call_site")?, format.field("node"));
            let (requested, allocated) = (field("bytes_req")?, field("bytes_alloc")?);
            roles.set(event, Role::Allocate { pointer, caller, requested, allocated, node });
        }
        if !roles.any(|_| true) {
            REQUIRED.tracepoint(header, "kmem:kmalloc")?;
        }
        for (event, format) in all(&["kfree", "kmem_cache_free"]) {
            roles.set(event, Role::Free { pointer: REQUIRED.field(format, "ptr")? });
        }
        let (slots, callers, total, freed, on_other_nodes, unmatched_frees) = Default::default();
        Ok(Self { roles, nodes: Nodes::of(header), slots, callers, total, freed, on_other_nodes, unmatched_frees })
    }

    #[inline]
    pub fn hit(&mut self, hit: &Hit<'_>) -> Option<()> {
        let (read, cpu) = (|field: &Field| field.integer(hit.payload).map(|value| value as u64), hit.sample.cpu);
        match self.roles.of(hit) {
            Some(Role::Allocate { pointer, caller, requested, allocated, node }) => {
                let (caller, requested, size) = (read(caller)?, read(requested)?, read(allocated)?);
                let slot = self.slots.entry(read(pointer)?).or_default();
                *slot = Slot { sums: slot.sums, caller, size, cpu, is_shown: hit.is_shown };
                if hit.is_shown {
                    let sums = [&mut slot.sums, self.callers.entry(caller).or_default(), &mut self.total];
                    sums.into_iter().for_each(|sums| sums.add(requested, size));
                    // A negative node leaves the choice to the allocator.
                    let node = node.and_then(|node| u32::try_from(node.integer(hit.payload)?).ok());
                    self.on_other_nodes +=
                        u64::from(node.zip(cpu).is_some_and(|(node, cpu)| self.nodes.of_cpu(cpu) != node));
                }
            }
            Some(Role::Free { pointer }) => self.free(read(pointer)?, hit),
            None => {}
        }
        Some(())
    }

    /// Filters choose allocations. Who frees one does not matter, but when does.
    fn free(&mut self, pointer: u64, hit: &Hit<'_>) {
        match self.slots.get_mut(&pointer) {
            Some(slot) if slot.is_shown && hit.is_in_time => {
                self.freed = self.freed.saturating_add(slot.size);
                if slot.cpu.take() != hit.sample.cpu {
                    slot.sums.ping_pongs += 1;
                    self.callers.entry(slot.caller).or_default().ping_pongs += 1;
                }
            }
            Some(_) => {}
            None => self.unmatched_frees += u64::from(hit.is_shown && pointer != 0),
        }
    }

    /// The rows with their labels, and whether the limit cut some off.
    fn rows(&self, by: By, profile: &Profile, options: &Options) -> (Vec<(String, Sums)>, bool) {
        let mut rows: Vec<(u64, u64, Sums)> = match by {
            By::Caller => self.callers.iter().map(|(&caller, &sums)| (0, caller, sums)).collect(),
            By::Address => self.slots.iter().map(|(&address, slot)| (address, slot.caller, slot.sums)).collect(),
        };
        rows.retain(|(.., sums)| sums.hits > 0);
        let usual = [SortKey::Fragmentation, SortKey::Hits, SortKey::Bytes];
        let is_cut = options.arrange(&mut rows, &usual, |&(address, caller, sums), key| match key {
            SortKey::Address => address,
            SortKey::Caller => caller,
            SortKey::Bytes => sums.allocated,
            SortKey::Hits => sums.hits,
            SortKey::PingPong => sums.ping_pongs,
            // The bits of numbers that are not negative order as the numbers do.
            SortKey::Fragmentation => sums.fragmentation().max(0.0).to_bits(),
            SortKey::Order | SortKey::Migration | SortKey::Flags => 0,
        });
        let label = |address: u64, caller: u64| match by {
            By::Address => format!("{address:#x}"),
            By::Caller => match profile.kernel_symbol(caller).filter(|_| !options.raw_addresses) {
                Some((name, offset)) => format!("{name}+{offset:x}"),
                None => format!("{caller:#x}"),
            },
        };
        (rows.into_iter().map(|(address, caller, sums)| (label(address, caller), sums)).collect(), is_cut)
    }

    pub fn write_text(&self, profile: &Profile, options: &Options, out: &mut impl Write) -> io::Result<()> {
        let line = |(label, sums): (String, Sums)| {
            let (Sums { requested, allocated, hits, ping_pongs }, waste) = (sums, sums.fragmentation());
            let sizes = format!("{allocated:9}/{:<5} | {requested:9}/{:<5}", allocated / hits, requested / hits);
            format!(" {:<34} | {sizes} | {hits:8} | {ping_pongs:9} | {waste:6.3}%", printable(&label))
        };
        for by in options.tables() {
            let (rows, is_cut) = self.rows(by, profile, options);
            let key = if by == By::Caller { "Callsite" } else { "Alloc Ptr" };
            let title = format!(" {key:<34} | Total_alloc/Per | Total_req/Per   | Hit      | Ping-pong | Frag");
            write_ruled(&title, rows.into_iter().map(line), is_cut, out)?;
        }
        let (Sums { requested, allocated, hits, .. }, freed) = (self.total, self.freed);
        writeln!(out, "\nSUMMARY (SLAB allocator)\n========================")?;
        writeln!(out, "Total bytes requested: {requested}\nTotal bytes allocated: {allocated}")?;
        writeln!(out, "Total bytes freed:     {freed}")?;
        if allocated > freed {
            writeln!(out, "Net total bytes allocated: {}", allocated - freed)?;
        }
        writeln!(out, "Total bytes wasted on internal fragmentation: {}", allocated.saturating_sub(requested))?;
        writeln!(out, "Internal fragmentation: {:.6}%", self.total.fragmentation())?;
        writeln!(out, "Cross CPU allocations: {}/{hits}", self.on_other_nodes)
    }

    pub fn table(&self, by: By, profile: &Profile, options: &Options) -> Table {
        let key = if by == By::Caller { "caller" } else { "address" };
        let row = |(label, sums): (String, Sums)| {
            let counts = [sums.allocated, sums.requested, sums.hits, sums.ping_pongs].map(|count| json!(count));
            [json!(label)].into_iter().chain(counts).chain([json!(sums.fragmentation())]).collect()
        };
        let columns = [key, "allocated_bytes", "requested_bytes", "hits", "ping_pongs", "fragmentation_percent"];
        Table { rows: self.rows(by, profile, options).0.into_iter().map(row).collect(), ..Table::new(columns) }
    }

    pub fn summary(&self) -> Vec<(&'static str, u64)> {
        vec![
            ("allocations", self.total.hits),
            ("requested_bytes", self.total.requested),
            ("allocated_bytes", self.total.allocated),
            ("freed_bytes", self.freed),
            ("allocations_on_other_nodes", self.on_other_nodes),
            ("unmatched_frees", self.unmatched_frees),
        ]
    }
}
