//! The payloads of tracepoints.

use perfdig_testdata::{EventSpec, Fields, Recorder, SampleSpec, TracepointSpec, field, mode};

use super::{KERNEL, arguments, assert_prints_as_perf, sandbox};

const FIELDS: &str = "int ret:4,unsigned int bits:4,unsigned long site:8,const char * what:8,char name[4]:4,\
    u16 ports[2]:4,u8 address[16]:16,__data_loc char[] path:4,__rel_loc char[] note:4,__data_loc cpumask_t cpus:4";

fn payload(common: Fields) -> Vec<u8> {
    let fixed = common.i32(-2).u32(0x1_0005).u64(KERNEL + 0x312).u64(0x1000).raw(b"full");
    let address = [0x20, 1, 0x0d, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xab, 1];
    let located = fixed.u16(80).u16(443).raw(&address).u32(5 << 16 | 76).u32(3 << 16 | 17).u32(8 << 16 | 68);
    located.u64(0x10f).raw(b"/etc\0hi\0").bytes
}

/// A recording with one sample of each format, whose payload `change` has had its hands on.
fn recording(formats: &[&str], big_endian: bool, mut change: impl FnMut(&mut Vec<u8>)) -> Vec<u8> {
    let describe = |(format, id): (&&str, u32)| TracepointSpec::new(&format!("demo:e{id}"), FIELDS).printing(format);
    let tracepoints: Vec<_> = formats.iter().zip(1..).map(describe).collect();
    let mut recorder = Recorder::of_tracepoints(&tracepoints, 0, "x86_64", big_endian);
    recorder.describe_tracepoints(&tracepoints, "0x1000 : \"a constant\\n\"\n");
    recorder.kernel_map(KERNEL..KERNEL + 0x1000, b"[kernel.kallsyms]_text");
    for event in 0..formats.len() {
        let mut raw = payload(recorder.payload(event, 0, 9));
        change(&mut raw);
        recorder.sample(&SampleSpec { event, mode: mode::KERNEL, raw, ..SampleSpec::user(9, &[KERNEL + 0x100]) });
    }
    recorder.file()
}

const FORMATS: [&str; 16] = [
    r#""%d %u %x %hhd %lu %llx %o %X 100%%", REC->ret, REC->ret, REC->ret, REC->ret, REC->site, REC->site, REC->bits, REC->ret"#,
    r#""[%5d] [%-5d] [%05d] [%#x] [%#010x] [%.8u] [%#o] [%*d]", REC->ret, REC->ret, REC->ret, REC->bits, REC->bits, REC->bits, REC->bits, 6, REC->ret"#,
    r#""%s " "%s %s [%8s] [%-8s] [%.2s] [%.*s]", REC->name, __get_str(path), __get_rel_str(note), REC->name, REC->name, REC->name, 3, __get_str(path)"#,
    r#""%u %u %u %u", (REC->bits >> 16) + 2 * 3, (REC->bits & ((1U << 4) - 1)) % 3, (unsigned char)REC->bits, REC->ports[1] / 2"#,
    r#""%s %s", REC->bits & 2 ? "two" : REC->bits & 4 ? "four" : "none", REC->bits && REC->site ? "yes" : "no""#,
    r#""%s", __print_flags(REC->bits, "|", { (1 << 0), "A" }, { 0x2, "B" }, { ( gfp_t)4, "C" }, { 0, ((void *)0) })"#,
    r#""%s %s", __print_symbolic(REC->ports[0], { 80, "http" }), __print_symbolic(REC->ports[1], { UNRESOLVED, "other" })"#,
    r#""%ps %pS %pS %p %p", (void *)REC->site, (void *)REC->site, REC->what, REC->what, ((void *)0)"#,
    r#""%s", REC->what"#,
    r#""%pI6 %pI6c", REC->address, REC->address"#,
    r#""%pU %pUL", REC->address, REC->address"#,
    r#""%s / %s", __print_hex(REC->address, 4), __print_hex_str(REC->address, 3)"#,
    r#""%s %u", __print_array(REC->ports, 2, 2), __get_dynamic_array_len(path)"#,
    r#""%s", __get_cpumask(cpus)"#,
    r#""%s", __get_bitmask(cpus)"#,
    r#""page=%p", (((struct page *)vmemmap_base) + (REC->bits))"#,
];

fn texts(recording: &[u8]) -> Vec<String> {
    sandbox(recording).stdout(&arguments("-F trace")).lines().map(str::to_owned).collect()
}

#[test]
fn formats_print_as_in_perf() {
    assert_prints_as_perf("tracepoints", &recording(&FORMATS, false, |_| ()), &["", "-F trace:event,ip,sym"]);
}

#[test]
fn byte_order_changes_nothing() {
    assert_eq!(texts(&recording(&FORMATS, true, |_| ())), texts(&recording(&FORMATS, false, |_| ())));
}

/// perf reads every field as unsigned and lacks some helpers. These answers follow C and the kernel's printk-formats.
#[test]
fn expressions_follow_c() {
    let cases = [
        (r#""%s %ld", REC->ret < 0 ? "failed" : "fine", REC->ret"#, "failed -2"),
        (r#""%d %d %d", REC->ret / 2, REC->ret >> 1, 10 - 3 - 2"#, "-1 -1 5"),
        (r#""%d %d", REC->ret < 1U, REC->ret < sizeof(u16)"#, "0 0"),
        (r#""%s", __print_symbolic(REC->ret, { -2, "ENOENT" })"#, "ENOENT"),
        (r#""%d %x", __fswab16(REC->ports[0]), ((u8 *)REC->address)[3]"#, "20480 b8"),
        (r#""%c", !REC->bits || REC->ports[0] == 80 ? 'Y' : 'N'"#, "Y"),
        (r#""%pI4 %pi4", REC->address, REC->address"#, "32.1.13.184 032.001.013.184"),
        (r#""%pM %pmR", REC->address, REC->address"#, "20:01:0d:b8:00:00 0000b80d0120"),
        (r#""%*pbl %*phC", 4, __get_dynamic_array(cpus), 2, REC->address"#, "0-3 20:01"),
    ];
    assert_eq!(texts(&recording(&cases.map(|case| case.0), false, |_| ())), cases.map(|case| case.1));
}

#[test]
fn what_cannot_be_evaluated_gives_pairs() {
    let deep = format!("\"%d\", {}1{}", "(".repeat(50_000), ")".repeat(50_000));
    let long = format!("\"%d\", REC->ret{}", " + 1".repeat(50_000));
    let formats = [
        r#""%u", jiffies_to_msecs(REC->bits)"#,
        r#""%s", REC->bits == UNRESOLVED ? "a" : "b""#,
        r#""%d", REC->bits / (REC->ret + 2)"#,
        r#""%d", REC->ports[2]"#,
        r#""%d %d", REC->ret"#,
        r#""open"#,
        &deep,
        &long,
    ];
    let pairs = "[FAILED TO PARSE] ret=-2 bits=65541 site=0xffffffff81000312 what=0x1000 name=full ports=ARRAY[80, 443] \
                 address=ARRAY[20, 01, 0d, b8, 00, 00, 00, 00, 00, 00, 00, 00, 00, 00, ab, 01] path=/etc note=hi cpus=ARRAY[271]";
    assert_eq!(texts(&recording(&formats, false, |_| ())), [pairs; 8]);
}

#[test]
fn a_missing_format_is_noted() {
    let mut recorder = Recorder::new(vec![EventSpec::new("demo:lost", 2, 1).with(field::RAW)]);
    recorder.sample(&SampleSpec { raw: vec![0; 4], ..SampleSpec::user(9, &[1]) });
    let outcome = sandbox(&recorder.file()).run(&arguments("-F event,trace"));
    assert_eq!(outcome.stdout, "demo:lost: \n");
    assert!(outcome.stderr.contains("lacks the format of demo:lost,"), "{}", outcome.stderr);
}

#[test]
fn filters_test_fields() {
    let sandbox = sandbox(&recording(&FORMATS[..1], false, |_| ()));
    let run = |filter| sandbox.run(&["script", "-F", "tid", "--filter", filter]);
    for (filter, passes) in [
        ("ret < 0", true),
        ("ret >= -1", false),
        ("bits & 0x4 && bits > 65536", true),
        ("bits&2", false),
        ("site == 0xffffffff81000312", true),
        ("name == full && note != 'ho'", true),
        (r#"path ~ "/[a-f]?c*""#, true),
        (r#"path ~ "/[!e]*""#, false),
        (r#"path ~ ".etc""#, false),
        ("ret == -2 || ret == 1 && ret == 2", true),
        ("(ret == -2 || ret == 1) && ret == 2", false),
        ("!(common_pid != 011) && cpu == 0 && comm ~ :*", true),
    ] {
        let outcome = run(filter);
        assert_eq!((outcome.status, outcome.stdout.trim()), (Some(0), if passes { "9" } else { "" }), "{filter}");
    }
    for (filter, advice) in [
        ("ret >", "expected a value at the end"),
        ("ret = 1", "expected one of =="),
        ("(ret == 1", "expected `)`"),
        ("ret == 1 ret", "expected `&&` or `||` at `ret`"),
        ("name == 'full", "is not closed"),
        (&"(".repeat(1000), "nests more than"),
        ("size > 1", "demo:e1 has no field 'size'; it has ret, bits"),
        ("ret == many", "'many' is not"),
        ("bits == -1", "has no sign"),
        ("name > 1", "is text"),
        ("ports == 1", "is an array"),
    ] {
        let outcome = run(filter);
        assert!(outcome.status != Some(0) && outcome.stderr.contains(advice), "{filter}: {}", outcome.stderr);
    }
}

#[test]
fn damaged_formats_and_payloads_give_one_clean_line_each() {
    let mut random = fastrand::Rng::with_seed(8);
    let mut damage = |format: &str| {
        let mut text: Vec<char> = format.chars().collect();
        for _ in 0..random.usize(..3) {
            let position = random.usize(..text.len());
            text[position] = random.choice("%*.-~!&()[]{},?:\"'\\09lpsIé\x1b".chars().collect::<Vec<_>>()).unwrap();
        }
        String::from_iter(text)
    };
    let formats: Vec<String> = FORMATS.iter().cycle().take(3000).map(|format| damage(format)).collect();
    let change = |raw: &mut Vec<u8>| {
        (0..4).for_each(|_| raw[random.usize(..84)] = random.u8(..));
        raw.truncate(4 + 8 * random.usize(..30));
    };
    let lines = texts(&recording(&formats.iter().map(String::as_str).collect::<Vec<_>>(), false, change));
    assert_eq!(lines.len(), formats.len());
    assert_eq!(lines.iter().find(|line| line.contains(char::is_control)), None);
}
