//! Tracing data and `print fmt`.
//!
//! An input is a whole section, or else a byte that picks the kernel's byte order and word size, a `format` file, a NUL
//! and a payload. The second form has no lengths for a mutation to break.

use std::path::Path;

use perfdig_analyses::tracepoint::{KernelSymbols, Printer, Tracepoint};
use perfdig_parser::tracing::{Format, TracingData};
use perfdig_parser::{Endian, Reader};

use crate::{Target, fixture};

const FIELDS: &str = "name: e\nID: 1\nformat:
\tfield:int n;\toffset:0;\tsize:4;\tsigned:1;
\tfield:void * p;\toffset:8;\tsize:8;\tsigned:0;
\tfield:u8 a[16];\toffset:16;\tsize:16;\tsigned:0;
\tfield:__data_loc char[] s;\toffset:4;\tsize:4;\tsigned:0;
\tfield:__rel_loc u16[] r;\toffset:32;\tsize:4;\tsigned:0;
";
const PAYLOAD: &[u8] = b"\x03\0\0\0\x24\0\x04\0\0\x10\0\0\0\0\0\0\x02\0\0\x500123456789ab\0\0\x04\0abc\0";

const PRINT_FORMATS: [&str; 9] = [
    r#""%-5d %#010lx %hho %c %*.*s %%", REC->n, REC->p, REC->a[1], 'x', 4, REC->n, __get_str(s)"#,
    r#""%u %d", (REC->n >> 1) + 2 * 3 / REC->n % 5 - (1UL << 4), ~(s8)REC->n ^ sizeof(u16) | !-REC->n"#,
    r#""%s", REC->n & 2 && REC->p != 0 || REC->n <= 1 ? "a" "b" : REC->p"#,
    r#""%s %s", __print_flags(REC->n, "|", { 1, "A" }, { 0x2, "B" }), __print_symbolic(REC->n, { 3, "c" })"#,
    r#""%ps %pS %p %pI4 %pI6c %pISpc %pUL %pMR", REC->p, REC->p, REC->p, REC->a, REC->a, REC->a, REC->a, REC->a"#,
    r#""%*pbl %*phC", 4, __get_dynamic_array(s), REC->n, REC->a"#,
    r#""%s %s %s", __print_hex(REC->a, REC->n), __print_hex_str(REC->a, 3), __print_array(REC->a, REC->n, 2)"#,
    r#""%s %s %s %u", __get_cpumask(s), __get_bitmask(s), __get_rel_str(r), __get_dynamic_array_len(s)"#,
    r#""%d %x %llu", __fswab16(REC->n), ((u32 *)REC->a)[REC->n], __builtin_expect(REC->n, 0)"#,
];

struct Tracing;

pub fn target(_: &Path) -> Box<dyn Target> {
    Box::new(Tracing)
}

fn one_format(input: &[u8]) -> Option<(TracingData, &[u8])> {
    let (&machine, rest) = input.split_first()?;
    let mut parts = rest.splitn(2, |&byte| byte == 0);
    let tracing = TracingData {
        endian: if machine & 1 == 0 { Endian::Little } else { Endian::Big },
        long_size: machine >> 1,
        page_size: 4096,
        formats: vec![Format::parse("fuzz", String::from_utf8_lossy(parts.next()?).into()).ok()?],
        printk_formats: "0x1000 : \"constant\"\n".into(),
    };
    Some((tracing, parts.next().unwrap_or_default()))
}

fn seed(format: &str) -> Vec<u8> {
    [&[8 << 1], format.as_bytes(), &[0], PAYLOAD, PAYLOAD].concat()
}

impl Target for Tracing {
    fn run(&self, input: &[u8]) {
        let section = TracingData::parse(input).ok().map(|tracing| (tracing, input));
        let Some((ref tracing, payload)) = section.or_else(|| one_format(input)) else { return };
        for format in &tracing.formats {
            let (tracepoint, mut line) = (Tracepoint { format, tracing }, Vec::new());
            Printer::new(tracepoint).print(payload, &KernelSymbols::default(), &mut line);
            assert!(str::from_utf8(&line).is_ok_and(|line| !line.contains(char::is_control)), "{line:?}");
            tracepoint.columns(&[payload, &payload[..payload.len() / 2]]);
        }
    }

    fn seeds(&self) -> Vec<Vec<u8>> {
        let made_up = PRINT_FORMATS.map(|format| seed(&format!("{FIELDS}\nprint fmt: {format}\n")));
        let sched = fixture("recordings/sched.data");
        let reader = Reader::from_bytes(sched.clone().into()).unwrap();
        let section = reader.header().features.sections[&perfdig_parser::features::Feature::TRACING_DATA].to_vec();
        [made_up.into(), self.seeds_from(&sched), vec![section]].concat()
    }

    fn seeds_from(&self, recording: &[u8]) -> Vec<Vec<u8>> {
        let reader = Reader::from_bytes(recording.to_vec().into()).ok();
        let formats = reader.iter().flat_map(|reader| &reader.header().tracing).flat_map(|tracing| &tracing.formats);
        formats.filter(|format| format.text.len() < 4000).map(|format| seed(&format.text)).collect()
    }
}
