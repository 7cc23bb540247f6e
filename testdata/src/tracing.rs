//! Writes made-up tracing data: the formats that describe the payloads of tracepoints.

use crate::recorder::{Fields, Recorder};
use crate::spec::{EventSpec, field};

pub(crate) const TRACING_DATA: u32 = 1;
const TRACEPOINT: u32 = 2;

const PAGE_HEADER: &str = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;
\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;
\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;
\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;
";
const COMMON_FIELDS: &str =
    "unsigned short common_type:2,unsigned char common_flags:1,unsigned char common_preempt_count:1,int common_pid:4";
const SIGNED_TYPES: [&str; 4] = ["int", "long", "pid_t", "short"];

/// A tracepoint's format.
#[derive(Clone)]
pub struct TracepointSpec {
    name: String,
    fields: String,
    print: String,
}

impl TracepointSpec {
    /// One that prints nothing. `name` is as in `sched:sched_waking`.
    ///
    /// `fields` lists declarations with their sizes, as in `char comm[16]:16,pid_t pid:4`. A bare name is a `long`.
    /// They follow the common fields and each other with no padding.
    pub fn new(name: &str, fields: &str) -> Self {
        Self { name: name.into(), fields: fields.into(), print: r#""""#.into() }
    }

    /// The same with this `print fmt`.
    pub fn printing(self, print: &str) -> Self {
        Self { print: print.into(), ..self }
    }

    fn system_and_name(&self) -> (&str, &str) {
        self.name.split_once(':').expect("a name with its system")
    }

    fn text(&self, id: u64) -> String {
        let mut offset = 0;
        let mut line = |field: &str| {
            let (declaration, size) = match field.split_once(':') {
                Some((declaration, size)) => (declaration.to_owned(), size.parse().expect("a size")),
                None => (format!("long {field}"), 8_u32),
            };
            let signed = u8::from(declaration.split(' ').next().is_some_and(|word| SIGNED_TYPES.contains(&word)));
            offset += size;
            format!("\tfield:{declaration};\toffset:{};\tsize:{size};\tsigned:{signed};\n", offset - size)
        };
        let [common, own] =
            [COMMON_FIELDS, &self.fields].map(|list| list.split(',').map(&mut line).collect::<String>());
        format!("name: {}\nID: {id}\nformat:\n{common}\n{own}\nprint fmt: {}\n", self.system_and_name().1, self.print)
    }
}

impl Recorder {
    /// A recording whose events are `tracepoints`. Its samples have payloads, and these other `fields`.
    pub fn of_tracepoints(tracepoints: &[TracepointSpec], fields: u64, arch: &str, big_endian: bool) -> Self {
        let event = |(tracepoint, id): (&TracepointSpec, u64)| {
            EventSpec::new(&tracepoint.name, TRACEPOINT, id).with(field::RAW | fields)
        };
        let mut recorder = Self::for_machine(tracepoints.iter().zip(1..).map(event).collect(), arch, big_endian);
        recorder.describe_tracepoints(tracepoints, "");
        recorder
    }

    /// Sets the tracing data. Ids count from 1, and `constants` has lines such as `0x1000 : "text"`.
    pub fn describe_tracepoints(&mut self, tracepoints: &[TracepointSpec], constants: &str) -> &mut Self {
        let sized = |fields: Fields, text: &str| fields.u64(text.len() as u64).raw(text.as_bytes());
        let mut data = self.fields().raw(b"\x17\x08\x44tracing0.6\0").raw(&[self.big_endian.into(), 8]).u32(4096);
        data = sized(sized(data.raw(b"header_page\0"), PAGE_HEADER).raw(b"header_event\0"), "");
        data = data.u32(0).u32(tracepoints.len() as u32);
        for (tracepoint, id) in tracepoints.iter().zip(1..) {
            data = sized(data.raw(tracepoint.system_and_name().0.as_bytes()).raw(&[0]).u32(1), &tracepoint.text(id));
        }
        data = data.u32(0).u32(constants.len() as u32).raw(constants.as_bytes()).u64(0);
        self.features.insert(TRACING_DATA, data.bytes);
        self
    }

    /// The common fields that start a payload of the tracepoint at index `event`, written while `tid` ran.
    pub fn payload(&self, event: usize, flags: u8, tid: i32) -> Fields {
        self.fields().u16(event as u16 + 1).raw(&[flags, 0]).i32(tid)
    }
}
