//! Ties each run's frames and threads to the rows of the comparison.

use foldhash::{HashMap, HashSet};

use super::Catalog;
use super::inlining::{Fate, Inlining};
use crate::diff::Key;
use crate::diff::model::{Estimate, Row};
use crate::diff::samples::{Hit, Run};
use crate::needs::Unnamed;
use crate::numbering::Numbering;
use crate::profile::{Frame, FrameId, Frames, FunctionId, FunctionKind, Id, NameId, Origin, Profile, StackId};

/// Marks a frame's entry as a position in [`RowMap::irregular`].
const IRREGULAR: u32 = 1 << 31;

/// A row but for its thread's name.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Place {
    family: Option<usize>,
    symbol: Option<String>,
    srcline: Option<String>,
}

/// The rows, and the way to them from each run.
pub struct Grouping {
    pub maps: Vec<RowMap>,
    places: Vec<Place>,
    /// Each family's name, if it has one, and its kind.
    families: Vec<(Option<String>, Origin)>,
    /// If threads are told apart, each row's thread name and place. Otherwise the rows are the places.
    threaded: Option<Vec<(String, u32)>>,
    /// The place of each function of the catalog that has one to itself.
    place_of_function: Vec<Option<u32>>,
}

impl Grouping {
    pub fn new(runs: &[Run], catalog: &Catalog, inlining: &Inlining, keys: &[Key]) -> Self {
        let place_of_function = vec![None; catalog.functions.len()];
        let mut placer = Placer { catalog, keys, places: Numbering::default(), place_of_function };
        let mut maps: Vec<RowMap> =
            runs.iter().enumerate().map(|(index, run)| placer.map(index, run, inlining)).collect();
        find_thread_frames(runs, &mut maps);
        let threaded = keys.contains(&Key::Comm).then(|| split_by_thread(runs, &mut maps));
        let is_named =
            |family: &super::Family| family.origin != Origin::Unknown || !runs.iter().any(|run| run.input.is_folded());
        let families =
            catalog.families.iter().map(|family| (is_named(family).then(|| family.name.clone()), family.origin));
        let Placer { places, place_of_function, .. } = placer;
        Self { maps, places: places.into(), families: families.collect(), threaded, place_of_function }
    }

    pub fn row_count(&self) -> usize {
        self.threaded.as_ref().map_or(self.places.len(), Vec::len)
    }

    /// The row of a function of the catalog, if rows are functions.
    pub(super) fn row_of(&self, function: u32) -> Option<usize> {
        self.place_of_function[function as usize].map(|place| place as usize)
    }

    pub fn row(&self, row: usize, self_cost: Estimate, children: Option<Estimate>) -> Row {
        let (comm, place) =
            self.threaded.as_ref().map_or((None, row), |rows| (Some(rows[row].0.clone()), rows[row].1 as usize));
        let Place { family, symbol, srcline } = self.places[place].clone();
        let (dso, origin) = family.map_or((None, Origin::Unknown), |family| self.families[family].clone());
        Row { symbol, dso, comm, srcline, origin, self_cost, children, is_spread: false, paths: Vec::new() }
    }
}

struct Placer<'all> {
    catalog: &'all Catalog,
    keys: &'all [Key],
    places: Numbering<Place>,
    place_of_function: Vec<Option<u32>>,
}

impl Placer<'_> {
    fn map(&mut self, index: usize, run: &Run, inlining: &Inlining) -> RowMap {
        let mut map = RowMap { threads: self.catalog.thread_names(run.profile()), ..RowMap::default() };
        for (id, frame) in run.profile().frames.entries() {
            let function = self.catalog.function_at(index, run, id);
            let own = self.of_frame(run, frame, function);
            map.is_unmapped.push(function == self.catalog.of_function[index][FunctionId::default().index()]);
            let (places, is_dissolved) = match inlining.fate(index, id, function) {
                Fate::Plain => {
                    map.by_frame.push(own);
                    continue;
                }
                Fate::Holds(inlined) => {
                    (inlined.iter().map(|&inner| self.of_function(inner)).chain([own]).collect(), false)
                }
                Fate::Dissolved => (vec![own], true),
            };
            map.by_frame.push(IRREGULAR | map.irregular.len() as u32);
            map.irregular.push(Irregular { places, is_dissolved });
        }
        map
    }

    fn place(&self, function: u32) -> Place {
        Place {
            family: self
                .keys
                .iter()
                .any(|&key| key != Key::Comm)
                .then(|| self.catalog.functions[function as usize].family),
            symbol: self.keys.contains(&Key::Symbol).then(|| self.catalog.name_of(function).to_owned()),
            srcline: self.keys.contains(&Key::Srcline).then(|| self.catalog.name_of(function).to_owned()),
        }
    }

    fn of_function(&mut self, function: u32) -> u32 {
        self.place_of_function[function as usize].unwrap_or_else(|| {
            let place = self.places.id(&self.place(function));
            *self.place_of_function[function as usize].insert(place)
        })
    }

    fn of_frame(&mut self, run: &Run, frame: &Frame, function: u32) -> u32 {
        let profile = run.profile();
        let goes_by_address = run.input.unnamed == Unnamed::Address
            && profile.functions[frame.call.function].kind == FunctionKind::Unknown
            && self.keys.contains(&Key::Symbol)
            && self.catalog.family_of(function).is_one_build();
        if frame.call.line != 0 && self.keys.contains(&Key::Srcline) {
            let file = profile.files[frame.call.file].rsplit('/').next().unwrap_or_default();
            self.places.id(&Place { srcline: Some(format!("{file}:{}", frame.call.line)), ..self.place(function) })
        } else if goes_by_address {
            let offset = profile.mappings[frame.mapping].place(frame.address).offset.0;
            self.places.id(&Place { symbol: Some(format!("{offset:#018x}")), ..self.place(function) })
        } else {
            self.of_function(function)
        }
    }
}

/// A folded stack starts with a thread or with a function, which only a recording can tell.
fn find_thread_frames(runs: &[Run], maps: &mut [RowMap]) {
    let (folded, recorded): (Vec<_>, Vec<_>) = runs.iter().zip(maps).partition(|(run, _)| run.input.is_folded());
    let threads: HashSet<&String> = recorded.iter().flat_map(|(_, map)| &map.threads).collect();
    for (_, map) in folded {
        map.is_thread_frame = map.threads.iter().map(|root| threads.contains(root)).collect();
    }
}

/// Gives each pair of a thread name and a place its own row.
fn split_by_thread(runs: &[Run], maps: &mut [RowMap]) -> Vec<(String, u32)> {
    let (mut comms, mut rows, mut path) = (Numbering::default(), Numbering::default(), Vec::new());
    for (run, map) in runs.iter().zip(maps) {
        let profile = run.profile();
        let comm_of_name: Vec<u32> = map.threads.iter().map(|name| comms.id(name)).collect();
        let mut by_thread = HashMap::default();
        for hit in run.hits() {
            map.path(profile, hit.name, hit.frame, hit.stack().unwrap_or_default(), &mut path);
            for &place in &path {
                by_thread.entry((hit.name, place)).or_insert_with(|| rows.id(&(comm_of_name[hit.name.index()], place)));
            }
        }
        map.by_thread = Some(by_thread);
    }
    rows.iter().map(|&(comm, place)| (comms[comm as usize].clone(), place)).collect()
}

/// A frame that is not simply one row.
struct Irregular {
    /// Innermost first.
    places: Vec<u32>,
    /// Whether it is left out of paths, so that its cost falls to its caller.
    is_dissolved: bool,
}

/// The way from one run's samples to the rows.
#[derive(Default)]
pub struct RowMap {
    /// The matched form of each of the thread names.
    pub threads: Vec<String>,
    /// By name, for folded stacks.
    is_thread_frame: Vec<bool>,
    by_frame: Vec<u32>,
    /// By frame.
    is_unmapped: Vec<bool>,
    irregular: Vec<Irregular>,
    by_thread: Option<HashMap<(NameId, u32), u32>>,
}

impl RowMap {
    #[inline]
    fn row(&self, name: NameId, place: u32) -> u32 {
        self.by_thread.as_ref().map_or(place, |rows| rows[&(name, place)])
    }

    #[inline]
    fn entry(&self, frame: FrameId) -> Result<u32, &Irregular> {
        let entry = self.by_frame[frame.index()];
        if entry & IRREGULAR == 0 { Ok(entry) } else { Err(&self.irregular[(entry & !IRREGULAR) as usize]) }
    }

    /// Whether the stacks of this name have their thread as a frame at the root.
    #[inline]
    pub fn has_thread_frame(&self, name: NameId) -> bool {
        self.is_thread_frame.get(name.index()) == Some(&true)
    }

    /// How many rows at a stack's root are no callers: its thread, and the junk in which frame pointers tend to end.
    #[inline]
    fn false_roots(&self, name: NameId, callers: Frames<'_>) -> usize {
        let threads = usize::from(self.has_thread_frame(name));
        let from_root = (0..callers.len()).rev().skip(threads).filter_map(|depth| callers.get(depth));
        let junk = from_root.take_while(|frame| self.is_unmapped[frame.index()]);
        threads + junk.filter(|&frame| self.entry(frame).is_ok()).count()
    }

    /// Fills `rows` with a sample's, leaf first and never empty. Direct recursion counts once, which also joins a
    /// function with the pieces that a compiler split off it.
    pub fn path(&self, profile: &Profile, name: NameId, frame: FrameId, stack: StackId, rows: &mut Vec<u32>) {
        rows.clear();
        let callers = profile.callers(frame, stack);
        [frame].into_iter().chain(callers.iter()).for_each(|frame| match self.entry(frame) {
            Ok(place) => rows.push(place),
            Err(irregular) if irregular.is_dissolved => {}
            Err(irregular) => rows.extend(&irregular.places),
        });
        rows.truncate(rows.len().saturating_sub(self.false_roots(name, callers)));
        if rows.is_empty() {
            rows.push(self.entry(frame).unwrap_or_else(|irregular| irregular.places[0]));
        }
        rows.dedup();
        if self.by_thread.is_some() {
            rows.iter_mut().for_each(|place| *place = self.row(name, *place));
        }
    }

    pub fn leaves<'run>(&'run self, profile: &'run Profile) -> Leaves<'run> {
        Leaves { map: self, profile, heirs: HashMap::default(), path: Vec::new() }
    }
}

/// Finds the row of each sample's Self cost.
pub struct Leaves<'run> {
    map: &'run RowMap,
    profile: &'run Profile,
    /// The latest caller of each dissolved function, which stands in where a stack was passed over.
    heirs: HashMap<u32, u32>,
    path: Vec<u32>,
}

impl Leaves<'_> {
    #[inline]
    pub fn of(&mut self, hit: &Hit) -> u32 {
        match self.map.entry(hit.frame) {
            Ok(place) => self.map.row(hit.name, place),
            Err(irregular) if irregular.is_dissolved => self.heir(hit, irregular.places[0]),
            Err(irregular) => self.map.row(hit.name, irregular.places[0]),
        }
    }

    fn heir(&mut self, hit: &Hit, dissolved: u32) -> u32 {
        if let Some(stack) = hit.stack() {
            self.map.path(self.profile, hit.name, hit.frame, stack, &mut self.path);
            self.heirs.insert(dissolved, self.path[0]);
        }
        self.heirs.get(&dissolved).copied().unwrap_or(dissolved)
    }
}
