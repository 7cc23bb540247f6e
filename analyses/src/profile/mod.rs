//! The profile: the dictionaries that every view and export reads, so that they cannot disagree.

mod batch;
mod ids;
mod recordings;
mod rows;
mod samples;
mod stacks;
mod totals;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use batch::{Batch, Branch, Lists, SampleDetail, SideEvent};
pub(crate) use ids::impl_id;
pub use ids::{BinaryId, Dictionary, EventId, FileId, FrameId, FunctionId, Id, MappingId, NameId, StackId, ThreadId};
use perfdig_parser::{Event, Header, Statistics};
use perfdig_symbolizer::{KernelMaps, Machine};
pub use recordings::Recording;
pub use rows::{Binary, Call, Frame, Function, FunctionKind, Mapping, Origin, Thread, ThreadName};
pub(crate) use samples::SampleColumns;
pub use samples::{Sample, Samples};
pub(crate) use stacks::StackHash;
pub use stacks::{Frames, Stacks};
pub use totals::{Cost, EventTotals, Totals};

/// The frame under which pictures and exports gather stacks whose callers are known to be missing.
pub const TRUNCATED: &str = "[truncated]";

/// `perf record --off-cpu` appends its totals as samples with times from here up, which belong on no timeline.
pub const MADE_UP_TIMES: u64 = 0xffff_ffff_0000_0000;

/// The dictionaries that [`Batch`]es refer to. They only grow, and always cover the batches delivered so far.
pub struct Profile {
    /// What the recording says about itself.
    pub header: Arc<Header>,
    /// For a dataset, the recordings so far.
    pub recordings: Vec<Recording>,
    /// Every thread mentioned.
    pub threads: Dictionary<ThreadId, Thread>,
    /// Their names.
    pub names: Dictionary<NameId, ThreadName>,
    /// The binaries in which frames lie.
    pub binaries: Dictionary<BinaryId, Binary>,
    /// The mappings in which frames lie.
    pub mappings: Dictionary<MappingId, Mapping>,
    /// The functions of frames.
    pub functions: Dictionary<FunctionId, Function>,
    /// The paths of source files.
    pub files: Dictionary<FileId, String>,
    /// The distinct addresses.
    pub frames: Dictionary<FrameId, Frame>,
    /// The inlined calls of all frames; see [`Frame::inlined`].
    pub inlined: Vec<Call>,
    /// The call stacks.
    pub stacks: Stacks,
    /// The path of each cgroup, by its id.
    pub cgroups: BTreeMap<u64, String>,
    /// Sums and losses so far.
    pub totals: Totals,
    /// Record counts and damage. Filled in when loading ends.
    pub statistics: Statistics,
    /// What else the user should know about the input, a sentence each. See [`Self::notes`].
    pub remarks: Vec<String>,
    /// The recorded machine's maps at the end, once a recording has been loaded.
    pub machine: Option<Machine>,
    pub(crate) kernel_maps: KernelMaps,
    /// A dataset has no maps, but the answers of [`Self::kernel_symbol`] for the addresses in its payloads.
    pub(crate) stored_kernel_symbols: BTreeMap<u64, (String, u64)>,
}

impl Profile {
    /// A profile with only the rows that the default ids stand for.
    pub fn new(header: Arc<Header>) -> Self {
        let (path, name) = ("[unknown]".to_owned(), "[unknown]".to_owned());
        let nowhere = Binary { path, name, build_id: None, origin: Origin::Unknown, symbols: None, files: None };
        let unmapped = Mapping { binary: BinaryId::default(), addresses: 0..u64::MAX, file_offset: 0 };
        Self {
            totals: Totals { events: vec![EventTotals::default(); header.events.len()], ..Totals::default() },
            header,
            recordings: Vec::new(),
            threads: Dictionary::default(),
            names: Dictionary::default(),
            binaries: [nowhere].into_iter().collect(),
            mappings: [unmapped].into_iter().collect(),
            functions: [Function::unknown(BinaryId::default())].into_iter().collect(),
            files: [String::new()].into_iter().collect(),
            frames: [Frame::default()].into_iter().collect(),
            inlined: Vec::new(),
            stacks: Stacks::default(),
            cgroups: BTreeMap::new(),
            statistics: Statistics::default(),
            remarks: Vec::new(),
            machine: None,
            kernel_maps: KernelMaps::default(),
            stored_kernel_symbols: BTreeMap::new(),
        }
    }

    /// An event's name and attr.
    pub fn event(&self, event: EventId) -> &Event {
        &self.header.events[event.index()]
    }

    /// The events that have samples left after the filter.
    pub fn sampled_events(&self) -> impl Iterator<Item = EventId> + '_ {
        let sampled = self.totals.events.iter().enumerate().filter(|(_, totals)| totals.shown.samples > 0);
        sampled.map(|(index, _)| EventId::from_index(index))
    }

    /// Whether an event's periods are nanoseconds. Otherwise they are counts.
    pub fn counts_nanoseconds(&self, event: EventId) -> bool {
        let event = self.event(event);
        event.attr.is_clock() || event.name == Event::OFF_CPU_TIME
    }

    /// The name that totals go by: a thread's first real name also covers the time before it.
    pub fn settled_name(&self, name: NameId) -> &str {
        &self.names[self.names[name].settled].text
    }

    /// The kernel's symbol at an address from a payload, and how far into it the address is. Worth caching.
    pub fn kernel_symbol(&self, address: u64) -> Option<(String, u64)> {
        self.kernel_maps.symbol(address).or_else(|| self.stored_kernel_symbols.get(&address).cloned())
    }

    /// The function whose code holds a frame.
    #[inline]
    pub fn function_at(&self, frame: FrameId) -> &Function {
        &self.functions[self.frames[frame].call.function]
    }

    /// The binary that holds a frame.
    #[inline]
    pub fn binary_at(&self, frame: FrameId) -> &Binary {
        &self.binaries[self.mappings[self.frames[frame].mapping].binary]
    }

    /// All that runs at a frame: the inlined functions, innermost first, then the one whose code holds them.
    #[inline]
    pub fn calls(&self, frame: FrameId) -> impl DoubleEndedIterator<Item = Call> + Clone + '_ {
        let frame = &self.frames[frame];
        self.inlined[frame.inlined.start as usize..frame.inlined.end as usize].iter().copied().chain([frame.call])
    }

    /// A sample's frames for pictures and exports, leaf first. The first is always the sampled one, so that Self
    /// cost agrees with the report's even if there is no stack or, with precise events, it starts elsewhere.
    #[inline]
    pub fn path(&self, frame: FrameId, stack: StackId) -> impl DoubleEndedIterator<Item = FrameId> + Clone + '_ {
        [frame].into_iter().chain(self.callers(frame, stack).iter())
    }

    /// [`Self::path`] without its first frame.
    #[inline]
    pub fn callers(&self, frame: FrameId, stack: StackId) -> Frames<'_> {
        let function = |frame: FrameId| self.frames[frame].call.function;
        let frames = self.stacks.frames(stack);
        let is_leaf = frames.get(0).is_some_and(|first| first == frame || function(first) == function(frame));
        if is_leaf { frames.callers() } else { frames }
    }

    /// A function's name in pictures and exports, where unknown code goes by its binary: `[libc.so.6]`.
    pub fn label(&self, function: FunctionId) -> Cow<'_, str> {
        let function = &self.functions[function];
        match &self.binaries[function.binary].name {
            _ if function.kind != FunctionKind::Unknown => Cow::Borrowed(&function.name),
            binary if binary.starts_with('[') => Cow::Borrowed(binary),
            binary => Cow::Owned(format!("[{binary}]")),
        }
    }
}
