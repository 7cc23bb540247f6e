//! Settles, once for each event, what its lines hold, and from that what must be loaded.

use perfdig_parser::{Attr, Event, Header, RecordKind};

use super::fields::{self, Fields, records_stacks};
use super::{Options, registers};
use crate::needs::{Grain, Needs, StackNeed};
use crate::profile::{EventId, Id};
use crate::text::printable;
use crate::tracepoint::{Printer, Tracepoint};

/// `page-faults`, `minor-faults` and `major-faults`.
const PAGE_FAULTS: [u64; 3] = [2, 5, 6];

/// How the samples of one event are printed.
pub(super) struct Layout {
    /// False if the user turned this type of event off.
    pub is_shown: bool,
    pub fields: Fields,
    /// Whether a call stack takes the place of the sampled address.
    pub has_stack: bool,
    /// Whether the data address gets a symbol and a binary.
    pub describes_address: bool,
    /// The event's name, aligned and with its colon.
    pub label: String,
    pub payload: Option<Printer>,
    pub user_registers: Vec<String>,
    pub interrupt_registers: Vec<String>,
}

/// A layout for each event.
pub(super) fn layouts(header: &Header, options: &Options) -> Vec<Layout> {
    let width = header.events.iter().map(|event| printable(&event.name).chars().count()).max().unwrap_or(0);
    let arch = header.features.arch.as_deref().unwrap_or_default();
    let layout = |(index, Event { name, attr, .. }): (usize, &Event)| {
        let chosen = fields::for_event(&options.fields, attr, header, options.call_graphs);
        let fields = chosen.unwrap_or_default();
        let tracepoint = Tracepoint::of(header, EventId::from_index(index)).filter(|_| fields.has(Fields::TRACE));
        let name = printable(name);
        Layout {
            is_shown: chosen.is_some(),
            fields,
            has_stack: options.call_graphs && fields.has(Fields::IP) && records_stacks(attr),
            describes_address: fields.has(Fields::ADDR)
                && fields.has(Fields::SYM.with(Fields::DSO))
                && attr.kind == Attr::SOFTWARE
                && PAGE_FAULTS.contains(&attr.config),
            label: format!("{}{name}: ", " ".repeat(width - name.chars().count())),
            payload: tracepoint.map(Printer::new),
            user_registers: registers::names(arch, attr.sample_regs_user),
            interrupt_registers: registers::names(arch, attr.sample_regs_intr),
        }
    };
    header.events.iter().enumerate().map(layout).collect()
}

/// The fields that any event prints.
pub(super) fn all_fields(layouts: &[Layout]) -> Fields {
    layouts.iter().fold(Fields::default(), |all, layout| all.with(layout.fields))
}

/// The least that fills these layouts.
pub(super) fn needs(layouts: &[Layout], options: &Options) -> Needs {
    let (fields, has_stacks) = (all_fields(layouts), layouts.iter().any(|layout| layout.has_stack));
    let (inlined, lines) = (has_stacks && options.inline, fields.has(Fields::SRCLINE));
    let names_addresses = options.records.contains(&RecordKind::TEXT_POKE)
        || layouts.iter().flat_map(|layout| &layout.payload).any(Printer::names_addresses);
    Needs {
        grain: Grain::Address,
        stack_stride: 1,
        symbols: fields.has(Fields::SYM.with(Fields::BRSTACKSYM)) || inlined || lines || names_addresses,
        stacks: if has_stacks { StackNeed::Passing } else { StackNeed::None },
        inlined,
        lines,
        details: fields.has(Fields::of(&[Fields::MEMORY, Fields::MISC, Fields::CGROUP])),
        data_symbols: layouts.iter().any(|layout| layout.describes_address),
        branches: fields.has(Fields::BRANCHES),
        payloads: fields.has(Fields::TRACE.with(Fields::BPF_OUTPUT)),
        registers: fields.has(Fields::IREGS.with(Fields::UREGS)),
        side: options.records.clone(),
    }
}
