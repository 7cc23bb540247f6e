//! What the frames of a picture stand for.

use std::sync::OnceLock;

use foldhash::HashMap;
use serde::Serialize;

use crate::profile::{Dictionary, FunctionId, FunctionKind, Id, Origin, Profile, TRUNCATED};
use crate::text::printable;

/// A row of [`Labels`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LabelId(pub u32);

impl LabelId {
    /// The root of every tree.
    pub const ALL: Self = Self(0);
    /// Stands for frames that are each too narrow to keep.
    pub const MERGED: Self = Self(1);
    /// Gathers the stacks whose callers are missing.
    pub const TRUNCATED: Self = Self(2);
}

crate::profile::impl_id!(LabelId);

/// What kind of thing a frame stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// The root.
    All,
    /// Frames too narrow to keep.
    Merged,
    /// Missing callers.
    Truncated,
    /// A thread, or a group of threads.
    Thread,
    /// A function of a program or library.
    User,
    /// A function of the kernel or a module.
    Kernel,
    /// Generated code.
    Jit,
    /// A function inlined into its caller.
    Inlined,
    /// User code with no symbol.
    Unnamed,
}

impl Kind {
    pub(super) fn of(function: FunctionKind, origin: Origin) -> Self {
        match (function, origin) {
            (FunctionKind::Inlined { .. }, _) => Self::Inlined,
            (_, Origin::Kernel) => Self::Kernel,
            (FunctionKind::Symbol, Origin::Jit) => Self::Jit,
            (FunctionKind::Symbol | FunctionKind::Data, _) => Self::User,
            _ => Self::Unnamed,
        }
    }
}

/// A function, a thread or a marker. Its text is safe to print.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label {
    /// Whether it stands for time spent waiting. Such frames sort after the others.
    pub is_off_cpu: bool,
    /// What the frame says.
    pub name: String,
    /// The binary that holds the function, or nothing.
    pub binary: String,
    /// What it stands for.
    pub kind: Kind,
    /// Tells overloads and other namesakes apart, as the report does.
    pub namesake: u32,
}

impl Label {
    /// A label that belongs to no binary.
    pub fn new(name: &str, kind: Kind) -> Self {
        Self { is_off_cpu: false, name: printable(name).into_owned(), binary: String::new(), kind, namesake: 0 }
    }

    /// The label of a function.
    ///
    /// Generated code goes by its name alone: a runtime compiles one function many times, and in every process.
    pub fn of(profile: &Profile, id: FunctionId) -> Self {
        let function = &profile.functions[id];
        let binary = &profile.binaries[function.binary];
        let kind = Kind::of(function.kind, binary.origin);
        let label = Self::new(&profile.label(id), kind);
        match kind {
            Kind::Jit => Self { binary: "[JIT]".into(), ..label },
            _ if binary.origin == Origin::Unknown => label,
            _ => Self { binary: printable(&binary.name).into_owned(), namesake: id.0, ..label },
        }
    }
}

/// The labels of one picture, each once.
#[derive(Clone, Debug)]
pub struct Labels {
    rows: Dictionary<LabelId, Label>,
    ids: HashMap<Label, LabelId>,
    /// Kept because a browser builds many small trees with the same labels.
    ranks: OnceLock<Vec<u32>>,
}

impl Default for Labels {
    fn default() -> Self {
        let mut labels = Self { rows: Dictionary::default(), ids: HashMap::default(), ranks: OnceLock::new() };
        for (name, kind) in [("all", Kind::All), ("[merged]", Kind::Merged), (TRUNCATED, Kind::Truncated)] {
            labels.intern(Label::new(name, kind));
        }
        labels
    }
}

impl Labels {
    /// The id of `label`, which is added if it is new.
    pub fn intern(&mut self, label: Label) -> LabelId {
        self.ranks.take();
        *self.ids.entry(label).or_insert_with_key(|label| self.rows.push(label.clone()))
    }

    /// For each label, its place in alphabetical order.
    pub(super) fn ranks(&self) -> &[u32] {
        self.ranks.get_or_init(|| {
            let mut order: Vec<usize> = (0..self.rows.len()).collect();
            order.sort_unstable_by_key(|&index| &self.rows[LabelId::from_index(index)]);
            let mut ranks = vec![0; order.len()];
            order.into_iter().zip(0..).for_each(|(index, rank)| ranks[index] = rank);
            ranks
        })
    }
}

impl std::ops::Deref for Labels {
    type Target = Dictionary<LabelId, Label>;

    fn deref(&self) -> &Self::Target {
        &self.rows
    }
}
