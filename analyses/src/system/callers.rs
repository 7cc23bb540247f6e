//! Finds the kernel code that asked for a service, such as a lock or a page, in a tracepoint's stack.

use crate::profile::{FrameId, Id, Origin, Profile, StackId};

/// How the names of the functions that fire tracepoints start.
const TRACING: [&str; 4] = ["perf_trace_", "traceiter_", "trace_", "bpf_trace_"];

pub(super) struct Callers {
    /// How the names of the service's own functions start, underscores aside.
    service: &'static [&'static str],
    /// By stack, once it has been looked at.
    found: Vec<Option<Option<FrameId>>>,
}

impl Callers {
    pub fn new(service: &'static [&'static str]) -> Self {
        Self { service, found: Vec::new() }
    }

    /// The innermost kernel frame outside the service. `None` if there is none, or names are missing on the way to it.
    #[inline]
    pub fn of(&mut self, profile: &Profile, stack: StackId) -> Option<FrameId> {
        let is_inside = |frame: &FrameId| {
            let name = profile.function_at(*frame).name.trim_start_matches('_');
            self.service.iter().chain(&TRACING).any(|prefix| name.starts_with(prefix))
        };
        let is_known = |&frame: &FrameId| {
            profile.function_at(frame).is_named() && profile.binary_at(frame).origin == Origin::Kernel
        };
        self.found.resize(profile.stacks.count(), None);
        let search = || profile.stacks.frames(stack).iter().find(|frame| !is_inside(frame)).filter(is_known);
        *self.found[stack.index()].get_or_insert_with(search)
    }
}
