//! `perf kmem stat`: what the kernel took from its slab and page allocators, and gave back.

mod pages;
mod slab;

use std::io::{self, Write};

use perfdig_parser::Header;
use serde_json::{Map, Value};

use self::pages::Pages;
use self::slab::Slab;
use super::SystemReport;
use super::walk::{Hit, Walker, walk};
use crate::error::Error;
use crate::input::Input;
use crate::needs::Needs;
use crate::profile::Profile;
use crate::system::required::{has_tracepoint, require_one_recording};
use crate::table::Table;

const RULE_WIDTH: usize = 105;

/// What to show of the allocations.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The slab allocator. With neither allocator, it is chosen unless only pages were recorded.
    pub slab: bool,
    /// The page allocator.
    pub pages: bool,
    /// Adds a table by the code that allocated.
    pub by_caller: bool,
    /// Adds a table by the address of the memory.
    pub by_address: bool,
    /// The tables of pages show only those that were never freed.
    pub live: bool,
    /// What orders the rows, largest first.
    pub order: Vec<SortKey>,
    /// The most rows in a table.
    pub limit: Option<usize>,
    /// Shows callers as addresses.
    pub raw_addresses: bool,
}

/// Something that orders rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKey {
    /// The address or page frame of the memory.
    Address,
    /// The address of the caller.
    Caller,
    /// The bytes allocated.
    Bytes,
    /// The number of allocations.
    Hits,
    /// The frees on another CPU, for slabs.
    PingPong,
    /// The share that was not asked for, for slabs.
    Fragmentation,
    /// The order, for pages.
    Order,
    /// The migration type, for pages.
    Migration,
    /// The flags, for pages.
    Flags,
}

impl std::str::FromStr for SortKey {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(match name {
            "ptr" | "page" => Self::Address,
            "callsite" => Self::Caller,
            "bytes" => Self::Bytes,
            "hit" => Self::Hits,
            "pingpong" => Self::PingPong,
            "frag" => Self::Fragmentation,
            "order" => Self::Order,
            "migtype" => Self::Migration,
            "gfp" => Self::Flags,
            _ => return Err("choose from ptr, callsite, bytes, hit, pingpong, frag, page, order, migtype and gfp"),
        })
    }
}

/// The two tables that each allocator has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum By {
    Caller,
    Address,
}

impl Options {
    fn tables(&self) -> impl Iterator<Item = By> {
        [self.by_caller.then_some(By::Caller), self.by_address.then_some(By::Address)].into_iter().flatten()
    }

    /// Sorts by the user's keys or else the `usual` ones, and cuts to the limit. Returns whether rows were cut.
    fn arrange<Row>(&self, rows: &mut Vec<Row>, usual: &[SortKey], value: impl Fn(&Row, SortKey) -> u64) -> bool {
        const TIE_BREAKERS: [SortKey; 5] =
            [SortKey::Address, SortKey::Caller, SortKey::Order, SortKey::Migration, SortKey::Flags];
        let keys = [if self.order.is_empty() { usual } else { &self.order }, &TIE_BREAKERS].concat();
        rows.sort_unstable_by(|left, right| {
            let mut orders = keys.iter().map(|&key| value(right, key).cmp(&value(left, key)));
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        let all = rows.len();
        rows.truncate(self.limit.unwrap_or(all));
        rows.len() < all
    }

    /// Fills in the choice of allocators, and refuses what does not apply to them.
    fn settle(&self, header: &Header) -> Result<Self, Error> {
        let has = |name| has_tracepoint(header, name);
        let only_pages = has("kmem:mm_page_alloc") && !has("kmem:kmalloc") && !has("kmem:kmem_cache_alloc");
        let pages = self.pages || (!self.slab && (only_pages || self.live));
        let options = Self { pages, slab: self.slab || !pages, ..self.clone() };
        let is_foreign = |key: &SortKey| match key {
            SortKey::PingPong | SortKey::Fragmentation => !options.slab,
            SortKey::Order | SortKey::Migration | SortKey::Flags => !options.pages,
            _ => false,
        };
        if self.order.iter().any(is_foreign) || (self.live && !pages) {
            let advice = "pingpong and frag are for --slab; order, migtype, gfp and --live are for --page";
            return Err(Error::Usage(advice.into()));
        }
        Ok(options)
    }
}

/// Lines between rules, under a title.
fn write_ruled(title: &str, lines: impl Iterator<Item = String>, is_cut: bool, out: &mut impl Write) -> io::Result<()> {
    let rule = "-".repeat(RULE_WIDTH);
    writeln!(out, "{rule}\n{title}\n{rule}")?;
    lines.chain(is_cut.then(|| " ...".into())).try_for_each(|line| writeln!(out, "{line}"))?;
    writeln!(out, "{rule}")
}

struct Allocators {
    slab: Option<Slab>,
    pages: Option<Pages>,
}

impl Walker for Allocators {
    fn reads(&self, hit: &Hit<'_>) -> bool {
        self.slab.iter().any(|slab| slab.roles.of(hit).is_some())
            || self.pages.iter().any(|pages| pages.roles.of(hit).is_some())
    }

    #[inline]
    fn hit(&mut self, profile: &Profile, hit: &Hit<'_>) -> Option<()> {
        self.slab.as_mut().map_or(Some(()), |slab| slab.hit(hit))?;
        self.pages.as_mut().map_or(Some(()), |pages| pages.hit(profile, hit))
    }
}

/// The kernel's allocations, summed.
pub struct Allocations {
    profile: Profile,
    allocators: Allocators,
    options: Options,
}

impl Allocations {
    /// Loads `input` and matches its frees to its allocations.
    pub fn build(input: Input, options: &Options) -> Result<Self, Error> {
        let options = options.settle(input.header())?;
        let mut allocators = Allocators {
            slab: options.slab.then(|| Slab::new(input.header())).transpose()?,
            pages: options.pages.then(|| Pages::new(input.header(), &options)).transpose()?,
        };
        let needs = match options.tables().next() {
            Some(_) if options.pages => Needs::stacks(),
            Some(By::Caller) if !options.raw_addresses => Needs::symbols(),
            _ => Needs::no_code(),
        };
        let profile = walk(input, needs, &mut allocators)?;
        require_one_recording(&profile, "the allocations")?;
        Ok(Self { profile, allocators, options })
    }

    fn summaries(&self) -> impl Iterator<Item = (&'static str, Vec<(&'static str, u64)>)> {
        let Allocators { slab, pages } = &self.allocators;
        let slab = slab.iter().map(|slab| ("slab", slab.summary()));
        slab.chain(pages.iter().map(|pages| ("pages", pages.summary())))
    }
}

impl SystemReport for Allocations {
    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let (Allocators { slab, pages }, profile, options) = (&self.allocators, &self.profile, &self.options);
        slab.iter().try_for_each(|slab| slab.write_text(profile, options, out))?;
        pages.iter().try_for_each(|pages| pages.write_text(profile, options, out))
    }

    /// The first table that was asked for, or else the summaries.
    fn table(&self) -> Table {
        match (self.options.tables().next(), &self.allocators) {
            (Some(by), Allocators { slab: Some(slab), .. }) => slab.table(by, &self.profile, &self.options),
            (Some(by), Allocators { pages: Some(pages), .. }) => pages.table(by, &self.profile, &self.options),
            _ => {
                let rows = self.summaries().flat_map(|(allocator, figures)| {
                    figures.into_iter().map(move |(name, value)| vec![allocator.into(), name.into(), value.into()])
                });
                Table { rows: rows.collect(), ..Table::new(["allocator", "figure", "value"]) }
            }
        }
    }

    fn summary(&self) -> Option<Value> {
        let object = |figures: Vec<(&str, u64)>| figures.into_iter().collect::<Value>();
        Some(self.summaries().map(|(name, figures)| (name.into(), object(figures))).collect::<Map<_, _>>().into())
    }

    fn notes(&self) -> Vec<String> {
        let unmatched = self.allocators.slab.as_ref().map_or(0, |slab| slab.unmatched_frees);
        let unknown = "left out: the allocation was not recorded, so its size is unknown";
        let mut notes = super::counted_notes([(unmatched, "free", unknown)]);
        let has = |name| has_tracepoint(&self.profile.header, name);
        for (is_shown, allocation, free) in [
            (self.options.slab, "kmem:kmalloc", "kmem:kfree"),
            (self.options.slab, "kmem:kmem_cache_alloc", "kmem:kmem_cache_free"),
            (self.options.pages, "kmem:mm_page_alloc", "kmem:mm_page_free"),
        ] {
            let lacks_frees = is_shown && has(allocation) && !has(free);
            notes.extend(lacks_frees.then(|| format!("{free} was not recorded, so no {allocation} counts as freed")));
        }
        let is_empty = self.summaries().all(|(_, figures)| figures.contains(&("allocations", 0)));
        notes.extend(is_empty.then(|| "no allocation was recorded, or none passes the filters".into()));
        notes
    }
}
