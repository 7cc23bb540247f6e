//! Writes trace events. Each kind of track is drawn with these.

use serde::Serialize;

use crate::export::sink::{push_json, push_number};

/// A row of the viewer. The numbers need not be those of a real thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Lane {
    pub pid: i64,
    pub tid: i64,
}

/// What an event is called.
pub(super) trait Name {
    fn put(&self, out: &mut Vec<u8>);
}

impl Name for str {
    fn put(&self, out: &mut Vec<u8>) {
        push_json(out, &self);
    }
}

/// A name that is used so often that it is escaped once.
pub(super) struct Quoted(Vec<u8>);

impl Quoted {
    pub fn new(name: &str) -> Self {
        let mut text = Vec::new();
        name.put(&mut text);
        Self(text)
    }
}

impl Name for Quoted {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0);
    }
}

/// The elements of `traceEvents`, each after a comma.
#[derive(Default)]
pub(super) struct Events {
    pub text: Vec<u8>,
    /// What is added to a sample time to get the trace's, in nanoseconds.
    pub offset: i64,
}

impl Events {
    #[inline]
    fn push(&mut self, text: &str) {
        self.text.extend_from_slice(text.as_bytes());
    }

    fn nanoseconds(&self, time: u64) -> i128 {
        i128::from(time) + i128::from(self.offset)
    }

    /// Viewers add and compare times as floats, in which only whole numbers keep a child inside its parent.
    fn microseconds(&self, time: u64) -> i64 {
        self.nanoseconds(time).div_euclid(1000) as i64
    }

    #[inline]
    fn start(&mut self, phase: &str, category: &str, lane: Lane, name: &(impl Name + ?Sized)) {
        self.push(",\n{\"ph\":\"");
        self.push(phase);
        self.push(r#"","cat":""#);
        self.push(category);
        self.push(r#"","name":"#);
        name.put(&mut self.text);
        self.number("pid", lane.pid);
        self.number("tid", lane.tid);
    }

    #[inline(always)]
    fn number(&mut self, key: &str, number: i64) {
        self.push(",\"");
        self.push(key);
        self.push("\":");
        push_number(&mut self.text, number);
    }

    fn end(&mut self, arguments: &impl Serialize) {
        self.push(r#","args":"#);
        push_json(&mut self.text, arguments);
        self.push("}");
    }

    #[inline]
    pub fn slice(
        &mut self,
        category: &str,
        lane: Lane,
        name: &(impl Name + ?Sized),
        (start, end): (u64, u64),
        arguments: &impl Serialize,
    ) {
        self.start("X", category, lane, name);
        let start = self.microseconds(start);
        self.number("ts", start);
        self.number("dur", self.microseconds(end) - start);
        self.end(arguments);
    }

    pub fn instant(&mut self, category: &str, lane: Lane, name: &str, time: u64, arguments: &impl Serialize) {
        self.start("i", category, lane, name);
        self.push(r#","s":"t","ts":"#);
        let microseconds = self.nanoseconds(time) as f64 / 1000.0;
        push_json(&mut self.text, &microseconds);
        self.end(arguments);
    }

    /// An arrow from the slice that is open at `from` to the one that starts at `to`.
    pub fn arrow(&mut self, name: &str, id: i64, from: (Lane, u64), to: (Lane, u64)) {
        for (phase, (lane, time)) in [("s", from), ("f", to)] {
            self.start(phase, name, lane, name);
            self.number("id", id);
            self.number("ts", self.microseconds(time));
            self.push("}");
        }
    }

    /// A step of a process's counter, which holds until the next one.
    pub fn counter(&mut self, pid: i64, name: &str, time: u64, value: u64) {
        self.start("C", "counter", Lane { pid, tid: pid }, name);
        self.number("ts", self.microseconds(time));
        self.end(&serde_json::json!({ "value": value }));
    }

    pub fn name_lane(&mut self, lane: Lane, name: &str) {
        self.name("thread_name", lane, name);
    }

    pub fn name_process(&mut self, pid: i64, name: &str) {
        self.name("process_name", Lane { pid, tid: pid }, name);
    }

    fn name(&mut self, what: &str, lane: Lane, name: &str) {
        self.start("M", "__metadata", lane, what);
        self.number("ts", 0);
        self.end(&serde_json::json!({ "name": name }));
    }
}
