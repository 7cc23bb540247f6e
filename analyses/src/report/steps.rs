//! Boils stacks down to paths, whose steps keep only what rows and call graphs tell apart.

use super::keys::Aspect;
use super::options::{GraphKey, Order};
use super::paths::{Step, Unit, push_step};
use super::plan::Plan;
use super::sites::{SiteId, Sites, Spot};
use crate::needs::Unnamed;
use crate::numbering::Numbering;
use crate::profile::{FrameId, FunctionId, Id, Lists, Profile};

/// What one step of a path is to the rows and to the call graphs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Meaning {
    pub site: SiteId,
    /// One of [`Steps::nodes`].
    pub node: SiteId,
}

/// Turns frames into steps.
pub(super) struct Steps {
    pub meanings: Numbering<Meaning>,
    /// What call graphs tell apart.
    pub nodes: Sites,
    /// The step of the function that holds each frame.
    outer: Vec<Step>,
    /// All steps of each frame, innermost first. Filled only if there can be more than one.
    with_inlined: Option<Lists<Step>>,
}

impl Steps {
    pub fn new(plan: &Plan) -> Self {
        let aspects = match plan.graph.key {
            _ if !plan.has_graphs() => vec![],
            GraphKey::Function => vec![Aspect::Symbol],
            GraphKey::Address => vec![Aspect::SymbolOffset],
            GraphKey::SourceLine => vec![Aspect::Symbol, Aspect::SourceLine],
        };
        let (meanings, outer) = Default::default();
        let with_inlined = plan.needs().inlined.then(Lists::default);
        Self { meanings, nodes: Sites::for_graphs(aspects, plan), outer, with_inlined }
    }

    /// Finds the steps of the frames that are new. `sites` must have caught up.
    pub fn add_frames(&mut self, profile: &Profile, sites: &mut Sites) {
        self.nodes.catch_up(profile);
        for frame in (self.outer.len()..profile.frames.len()).map(FrameId::from_index) {
            let mut step_of = |call| {
                let spot = Spot { frame, call, is_on_stack: true };
                self.meanings
                    .id(&Meaning { site: sites.of_spot(profile, spot), node: self.nodes.of_spot(profile, spot) })
            };
            self.outer.push(step_of(profile.frames[frame].call));
            if let Some(lists) = &mut self.with_inlined {
                lists.push(profile.calls(frame).map(step_of));
            }
        }
    }

    /// Replaces `path` with the steps of `frames`, which are leaf first.
    #[inline]
    pub fn fill(&self, profile: &Profile, frames: &[FrameId], order: Order, path: &mut Vec<Unit>) {
        path.clear();
        fn push_all(steps: impl DoubleEndedIterator<Item = Step>, order: Order, path: &mut Vec<Unit>) {
            match order {
                Order::Callee => steps.for_each(|step| push_step(step, path)),
                Order::Caller => steps.rev().for_each(|step| push_step(step, path)),
            }
        }
        match &self.with_inlined {
            Some(lists) if !profile.inlined.is_empty() => {
                push_all(frames.iter().flat_map(|frame| lists.get(frame.index())).copied(), order, path)
            }
            _ => push_all(frames.iter().map(|frame| self.outer[frame.index()]), order, path),
        }
    }
}

/// The part of a stack that the report goes by.
#[inline]
pub(super) fn used_frames<'stack>(profile: &Profile, plan: &Plan, frames: &'stack [FrameId]) -> &'stack [FrameId] {
    let mut frames = &frames[..frames.len().min(plan.options.max_stack.unwrap_or(usize::MAX))];
    // A chain of frame pointers tends to end in words that are no addresses at all.
    while let [callees @ .., root] = frames
        && !callees.is_empty()
        && plan.unnamed == Unnamed::Function
        && profile.frames[*root].call.function == FunctionId::default()
    {
        frames = callees;
    }
    frames
}
