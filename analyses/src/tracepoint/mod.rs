//! Decodes the payloads of tracepoints, kprobes, uprobes and USDT probes from the formats in the recording.
//!
//! Look a field up by name once, then read it from each of [`crate::Batch::payloads`]:
//!
//! ```
//! use perfdig_analyses::tracepoint::Tracepoint;
//! use perfdig_analyses::{Batch, Profile, profile::EventId};
//!
//! fn woken_threads(profile: &Profile, batch: &Batch, waking: EventId) -> Option<Vec<i64>> {
//!     let pid = Tracepoint::of(&profile.header, waking)?.field("pid")?;
//!     let rows = batch.samples.iter().enumerate().filter(|(_, sample)| sample.event == waking);
//!     rows.map(|(row, _)| pid.integer(batch.payloads.get(row))).collect()
//! }
//! ```

mod c_type;
mod columns;
mod field;
mod predicate;
mod print;

pub use field::{Field, FieldKind, Value};
use perfdig_parser::tracing::{Format, TracingData};
use perfdig_parser::{Attr, Header};
pub use predicate::{BindError, BoundPredicate, Predicate};
pub use print::{KernelSymbols, Printer};

use crate::profile::{EventId, Id};

/// The format of one event, with what is known of the kernel that wrote its payloads.
#[derive(Clone, Copy, Debug)]
pub struct Tracepoint<'header> {
    /// Its name and declarations.
    pub format: &'header Format,
    /// What all formats share.
    pub tracing: &'header TracingData,
}

impl<'header> Tracepoint<'header> {
    /// `None` if the event is no tracepoint, or the recording lacks its format.
    pub fn of(header: &'header Header, event: EventId) -> Option<Self> {
        let attr = Some(&header.events.get(event.index())?.attr).filter(|attr| attr.kind == Attr::TRACEPOINT)?;
        let tracing = header.tracing.as_deref()?;
        Some(Self { format: tracing.format(attr.config)?, tracing })
    }

    /// The field called `name`, which may be one of the `common_` ones.
    pub fn field(&self, name: &str) -> Option<Field> {
        let declared = self.format.fields.iter().find(|field| field.name == name)?;
        Some(Field::new(declared, self.tracing))
    }

    /// Its own fields with their names, in the format's order.
    pub fn fields(&self) -> impl Iterator<Item = (&'header str, Field)> + use<'header> {
        let (own, tracing) = (self.format.fields.iter().filter(|field| !field.is_common()), self.tracing);
        own.map(move |field| (field.name.as_str(), Field::new(field, tracing)))
    }
}
