//! The tables of frames and stacks that each of the Firefox Profiler's threads carries.

use rayon::prelude::*;
use serde::Serialize;

use crate::export::paths::{Labels, Steps, paths_of};
use crate::export::sorted_paths::{self, Rooted};
use crate::export::tracks::{Point, Track, Tracks};
use crate::numbering::Numbering;
use crate::profile::{BinaryId, FileId, Origin, Profile};

/// The name and colour of each category.
pub(super) const CATEGORIES: [(&str, &str); 4] =
    [("Other", "grey"), ("User", "yellow"), ("Kernel", "orange"), ("JIT", "green")];
const LIBRARY_RESOURCE: u8 = 1;
const POINTS_PER_TASK: usize = 4096;

/// A line of a function: what the viewer calls a frame.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Site {
    /// The default is the label of missing callers.
    label: u32,
    binary: BinaryId,
    file: FileId,
    line: u32,
    inline_depth: u32,
}

/// The sites of all threads.
pub(super) struct Sites {
    labels: Labels,
    sites: Numbering<Site>,
    steps: Steps<u32>,
}

impl Sites {
    pub fn new(profile: &Profile) -> Self {
        let (mut labels, mut sites) = (Labels::default(), Numbering::default());
        labels.catch_up(profile);
        let mut steps = Steps::new(sites.id(&Site::default()));
        steps.catch_up(profile, |call, inline_depth| {
            let (label, binary) = (labels.of(call.function), profile.functions[call.function].binary);
            sites.id(&Site { label, binary, file: call.file, line: call.line, inline_depth })
        });
        Self { labels, sites, steps }
    }
}

/// A call tree, as a list of nodes in which parents come first.
#[derive(Default)]
pub(super) struct StackTable {
    /// Each node's parent plus one, or 0.
    pub parents: Vec<u32>,
    pub node_frames: Vec<u32>,
    /// The node of each of the track's samples.
    pub of_sample: Vec<u32>,
    /// The site of each frame.
    frames: Numbering<u32>,
}

impl StackTable {
    /// Once paths are sorted, each shares all its known nodes with the one before, so no node is ever looked up.
    pub fn new(tracks: &Tracks, track: &Track, sites: &Sites) -> Self {
        let mut ids: Vec<u32> = track.points.iter().map(|point| point.path).collect();
        ids.par_sort_unstable();
        ids.dedup();
        ids.shrink_to_fit();
        let order = order_from_root(tracks, &ids, sites);
        let (mut table, mut leaves) = (Self::default(), vec![0; ids.len()]);
        // The sites and nodes of the last path, from the root.
        let mut branch: Vec<(u32, u32)> = Vec::new();
        for (path, &number) in
            paths_of(&tracks.profile, &order, |&number| tracks.place(ids[number as usize])).zip(&order)
        {
            let mut depth = 0;
            sites.steps.along(path).rev().for_each(|site| {
                if branch.get(depth).is_none_or(|&(known, _)| known != site) {
                    branch.truncate(depth);
                    table.parents.push(branch.last().map_or(0, |&(_, parent)| parent + 1));
                    table.node_frames.push(table.frames.id(&site));
                    branch.push((site, (table.parents.len() - 1) as u32));
                }
                depth += 1;
            });
            leaves[number as usize] = branch[depth - 1].1;
        }
        let leaf = |point: &Point| leaves[ids.partition_point(|&id| id < point.path)];
        Self { of_sample: track.points.par_iter().with_min_len(POINTS_PER_TASK).map(leaf).collect(), ..table }
    }

    /// The tables that describe its frames.
    pub fn code<'a>(&self, profile: &'a Profile, sites: &'a Sites) -> Code<'a> {
        let (mut code, mut strings) = (Code::default(), Numbering::<&str>::default());
        let (mut functions, mut binaries) = (Numbering::default(), Numbering::default());
        for &site in self.frames.iter() {
            let Site { label, binary, file, line, inline_depth } = sites.sites[site as usize];
            let function = functions.id(&(label, binary));
            if function as usize == code.func_table.length {
                let resource = if binary == BinaryId::default() { -1 } else { binaries.id(&binary).into() };
                let file = (file != FileId::default()).then(|| strings.id(&profile.files[file].as_str()));
                code.func_table.push(strings.id(&sites.labels.names[label as usize].as_str()), resource, file);
            }
            code.frame_table.push(function, category(profile.binaries[binary].origin), line, inline_depth);
        }
        for &binary in binaries.iter() {
            code.resource_table.push(binary, strings.id(&profile.binaries[binary].name.as_str()));
        }
        Code { string_array: strings.to_vec(), ..code }
    }
}

/// The positions in `ids`, sorted by their paths. The paths take twelve times that room, and go before the tree grows.
fn order_from_root(tracks: &Tracks, ids: &[u32], sites: &Sites) -> Vec<u32> {
    let rooted = |(&id, number)| Rooted { root: 0, path: tracks.path(id), number };
    let mut paths: Vec<Rooted<'_>> = ids.iter().zip(0..).map(rooted).collect();
    sorted_paths::sort(&mut paths, &sites.steps);
    paths.iter().map(|rooted| rooted.number).collect()
}

fn category(origin: Origin) -> u8 {
    match origin {
        Origin::Unknown => 0,
        Origin::User => 1,
        Origin::Kernel => 2,
        Origin::Jit => 3,
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Code<'profile> {
    frame_table: FrameTable,
    func_table: FunctionTable,
    resource_table: ResourceTable,
    string_array: Vec<&'profile str>,
}

/// In this and the next two tables, a column of `()` is all null.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct FrameTable {
    length: usize,
    address: Vec<i8>,
    inline_depth: Vec<u32>,
    category: Vec<u8>,
    subcategory: Vec<u8>,
    func: Vec<u32>,
    native_symbol: Vec<()>,
    #[serde(rename = "innerWindowID")]
    inner_window_id: Vec<u8>,
    line: Vec<Option<u32>>,
    column: Vec<()>,
}

impl FrameTable {
    fn push(&mut self, function: u32, category: u8, line: u32, inline_depth: u32) {
        self.length += 1;
        self.address.push(-1);
        self.inline_depth.push(inline_depth);
        self.category.push(category);
        self.subcategory.push(0);
        self.func.push(function);
        self.native_symbol.push(());
        self.inner_window_id.push(0);
        self.line.push((line != 0).then_some(line));
        self.column.push(());
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct FunctionTable {
    length: usize,
    name: Vec<u32>,
    #[serde(rename = "isJS")]
    is_js: Vec<bool>,
    #[serde(rename = "relevantForJS")]
    relevant_for_js: Vec<bool>,
    resource: Vec<i64>,
    file_name: Vec<Option<u32>>,
    line_number: Vec<()>,
    column_number: Vec<()>,
}

impl FunctionTable {
    fn push(&mut self, name: u32, resource: i64, file: Option<u32>) {
        self.length += 1;
        self.name.push(name);
        self.is_js.push(false);
        self.relevant_for_js.push(false);
        self.resource.push(resource);
        self.file_name.push(file);
        self.line_number.push(());
        self.column_number.push(());
    }
}

#[derive(Default, Serialize)]
struct ResourceTable {
    length: usize,
    lib: Vec<u32>,
    name: Vec<u32>,
    host: Vec<()>,
    #[serde(rename = "type")]
    kind: Vec<u8>,
}

impl ResourceTable {
    fn push(&mut self, binary: BinaryId, name: u32) {
        self.length += 1;
        // The list of libraries leaves out the default binary.
        self.lib.push(binary.0 - 1);
        self.name.push(name);
        self.host.push(());
        self.kind.push(LIBRARY_RESOURCE);
    }
}
