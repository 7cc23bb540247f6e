//! An attr's fields as perf words them.

use perfdig_parser::{Attr, Event, Header};

const TYPES: [&str; 6] = ["HARDWARE", "SOFTWARE", "TRACEPOINT", "HW_CACHE", "RAW", "BREAKPOINT"];
const HARDWARE: &str = "CPU_CYCLES INSTRUCTIONS CACHE_REFERENCES CACHE_MISSES BRANCH_INSTRUCTIONS BRANCH_MISSES \
    BUS_CYCLES STALLED_CYCLES_FRONTEND STALLED_CYCLES_BACKEND REF_CPU_CYCLES";
const SOFTWARE: &str = "CPU_CLOCK TASK_CLOCK PAGE_FAULTS CONTEXT_SWITCHES CPU_MIGRATIONS PAGE_FAULTS_MIN \
    PAGE_FAULTS_MAJ ALIGNMENT_FAULTS EMULATION_FAULTS DUMMY BPF_OUTPUT CGROUP_SWITCHES";

// These list the bits from the lowest up.
const SAMPLE_TYPE: &str = "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER \
    STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE CODE_PAGE_SIZE \
    WEIGHT_STRUCT";
const READ_FORMAT: &str = "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST";
const BRANCH_SAMPLE_TYPE: &str = "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND \
    CALL_STACK IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS";
/// `-` is the second bit of `precise_ip`.
const FLAGS: &str = "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap comm \
    freq inherit_stat enable_on_exec task watermark precise_ip - mmap_data sample_id_all exclude_host exclude_guest \
    exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid context_switch write_backward \
    namespaces ksymbol bpf_event aux_output cgroup text_poke build_id inherit_thread remove_on_exec sigtrap \
    defer_callchain defer_output";

fn set_bits(names: &'static str, bits: u64) -> impl Iterator<Item = &'static str> {
    names.split(' ').enumerate().filter(move |(bit, _)| bits >> bit & 1 != 0).map(|(_, name)| name)
}

fn with_name(number: String, name: Option<String>) -> String {
    name.map_or(number.clone(), |name| format!("{number} ({name})"))
}

fn config(event: &Event) -> String {
    let Attr { kind, config, .. } = event.attr;
    let constant =
        |prefix, names: &str| Some(format!("PERF_COUNT_{prefix}_{}", names.split(' ').nth(config as u32 as usize)?));
    let name = match kind {
        Attr::HARDWARE => constant("HW", HARDWARE),
        Attr::SOFTWARE => constant("SW", SOFTWARE),
        Attr::TRACEPOINT => Some(event.name.clone()),
        _ => None,
    };
    with_name(if config == 0 { "0".into() } else { format!("{config:#x}") }, name)
}

/// The names and values of the fields that are set.
pub(super) fn fields(header: &Header, event: &Event) -> Vec<(&'static str, String)> {
    let attr = &event.attr;
    let pmu = header.features.pmus.iter().find(|(kind, _)| *kind == attr.kind).map(|(_, name)| name.clone());
    let kind = TYPES.get(attr.kind as usize).map(|name| format!("PERF_TYPE_{name}")).or(pmu);
    let decimal = |value: i128| (value != 0).then(|| value.to_string());
    let hex = |value: u64| (value != 0).then(|| format!("{value:#x}"));
    let bits = |names, bits: u64| (bits != 0).then(|| set_bits(names, bits).collect::<Vec<_>>().join("|"));
    let before_flags = [
        ("type", Some(with_name(attr.kind.to_string(), kind))),
        ("size", decimal(attr.size.into())),
        ("config", Some(config(event))),
        ("{ sample_period, sample_freq }", decimal(attr.sample_period.into())),
        ("sample_type", bits(SAMPLE_TYPE, attr.sample_type.bits())),
        ("read_format", bits(READ_FORMAT, attr.read_format.bits())),
    ];
    let flags = FLAGS.split(' ').enumerate().map(|(bit, name)| match name {
        "precise_ip" => (name, decimal(attr.precise_ip().into())),
        "-" => (name, None),
        _ => (name, decimal((attr.flags.bits() >> bit & 1).into())),
    });
    let after_flags = [
        ("{ wakeup_events, wakeup_watermark }", decimal(attr.wakeup_events.into())),
        ("bp_type", decimal(attr.bp_type.into())),
        ("{ bp_addr, config1 }", hex(attr.config1)),
        ("{ bp_len, config2 }", hex(attr.config2)),
        ("branch_sample_type", bits(BRANCH_SAMPLE_TYPE, attr.branch_sample_type.bits())),
        ("sample_regs_user", hex(attr.sample_regs_user)),
        ("sample_stack_user", decimal(attr.sample_stack_user.into())),
        ("clockid", decimal(attr.clockid.into())),
        ("sample_regs_intr", hex(attr.sample_regs_intr)),
        ("aux_watermark", decimal(attr.aux_watermark.into())),
        ("sample_max_stack", decimal(attr.sample_max_stack.into())),
        ("aux_sample_size", decimal(attr.aux_sample_size.into())),
        ("aux_action", hex(attr.aux_action.into())),
        ("sig_data", decimal(attr.sig_data.into())),
        ("config3", hex(attr.config3)),
        ("config4", hex(attr.config4)),
    ];
    let all = before_flags.into_iter().chain(flags).chain(after_flags);
    all.filter_map(|(name, value)| Some((name, value?))).collect()
}

/// The fields on one line, each with `separator` between its name and its value.
pub(super) fn line(header: &Header, event: &Event, separator: &str) -> String {
    fields(header, event).iter().map(|(name, value)| format!("{name}{separator}{value}")).collect::<Vec<_>>().join(", ")
}
