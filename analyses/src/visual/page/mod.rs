//! The one-file HTML report. `web/types.js` describes its data from the reader's side.

mod activity;
mod event;
mod listings;
mod outline;
mod packing;

use std::collections::BTreeMap;
use std::io::Write;

use event::{EventData, Material, PackedEvent};
use listings::{Listing, Sites, Spot};
pub(super) use packing::{Columns, write_html};
use serde::Serialize;

use super::facts;
use super::graph::Cast;
use super::labels::{Label, Labels};
use super::paths::{Direction, Paths};
use super::source::Sources;
use super::weighing::{Extras, Sampling, Weighed};
use crate::error::Error;
use crate::input::Input;
use crate::text::printable;

/// What to put in a page.
#[derive(Clone, Debug, Default)]
pub struct PageOptions {
    /// What to load.
    pub sampling: Sampling,
    /// Where to find source files, if their sampled lines are to be included.
    pub sources: Option<Sources>,
    /// Replaces the default title.
    pub title: Option<String>,
}

#[derive(Serialize)]
struct Page {
    title: String,
    facts: Vec<(&'static str, String)>,
    notes: Vec<String>,
    cast: Cast,
    events: Vec<PackedEvent>,
    /// For each site: its functions as rows of the cast, each with a file and a line.
    sites: Option<Vec<Vec<[u32; 3]>>>,
    files: BTreeMap<u32, Listing>,
}

/// Loads `input` and writes its page. Returns what the user should know beyond the profile's notes.
pub fn write_page(input: Input, options: &PageOptions, out: &mut impl Write) -> Result<Vec<String>, Error> {
    let weighed = Weighed::load(input, &options.sampling, Extras { moments: true, lines: options.sources.is_some() })?;
    let (profile, mut labels) = (&weighed.profile, Labels::default());
    let paths = [Direction::RootFirst, Direction::LeafFirst]
        .map(|direction| Paths::new(profile, direction, &mut labels, |function| Label::of(profile, function)));
    let roots = weighed.roots(&mut labels);
    let sites = options.sources.as_ref().map(|_| Sites::new(profile, &paths[0]));
    let material = Material { weighed: &weighed, labels: &labels, paths: &paths, roots: &roots, sites: sites.as_ref() };
    let events: Vec<EventData> = weighed.events.iter().map(|&event| material.event_data(event)).collect();

    let cast = Cast::new(&labels, events.iter().flat_map(EventData::labels));
    let listings = sites.as_ref().zip(options.sources.as_ref()).map(|(sites, from)| sites.listings(profile, from));
    let (files, source_note) = listings.unwrap_or_default();
    let own_notes: Vec<String> = weighed.notes.iter().cloned().chain(source_note).collect();
    let spot = |&(label, file, line): &Spot| [cast.row(label), file.0, line];
    let mut columns = Columns::default();
    let page = Page {
        title: facts::title(&weighed, options.title.as_deref()),
        facts: facts::all(profile),
        notes: profile.notes().iter().chain(&own_notes).map(|note| printable(note).into_owned()).collect(),
        events: events.into_iter().map(|event| event.pack(&weighed, &cast, &mut columns)).collect(),
        sites: sites.map(|sites| sites.spots.iter().map(|spots| spots.iter().map(spot).collect()).collect()),
        files,
        cast,
    };
    write_html(&page.title, &page, columns, out)?;
    Ok(own_notes)
}
