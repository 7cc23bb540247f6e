//! Where an event's records keep their fixed fields, worked out once for each event.

use crate::attr::{Attr, AttrFlags, SampleFormat};

/// The place of a field that is not recorded. It is past all others, so a read needs only the test of its bounds.
pub(crate) const ABSENT: u8 = u8::MAX;

/// Which 64-bit word holds each of the fields that have a fixed place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Places {
    pub ip: u8,
    pub tid: u8,
    pub time: u8,
    pub address: u8,
    pub id: u8,
    pub cpu: u8,
    pub period: u8,
    /// The length of all these fields, in bytes.
    pub length: u8,
}

/// The fixed start of a sample, and the trailer at the end of every other kernel record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub sample: Places,
    pub trailer: Places,
}

impl Layout {
    pub fn new(attr: &Attr) -> Self {
        use SampleFormat as F;
        let sample = [F::IDENTIFIER, F::IP, F::TID, F::TIME, F::ADDR, F::ID, F::STREAM_ID, F::CPU, F::PERIOD];
        let trailer = [F::TID, F::TIME, F::ID, F::STREAM_ID, F::CPU, F::IDENTIFIER];
        let has_trailer = attr.flags.contains(AttrFlags::SAMPLE_ID_ALL);
        Self {
            sample: Places::new(attr, &sample),
            trailer: Places::new(attr, if has_trailer { &trailer } else { &[] }),
        }
    }
}

impl Places {
    fn new(attr: &Attr, order: &[SampleFormat]) -> Self {
        let present = || order.iter().filter(|&&field| attr.samples(field));
        let place = |wanted| present().position(|&field| field == wanted).map_or(ABSENT, |index| index as u8);
        Self {
            ip: place(SampleFormat::IP),
            tid: place(SampleFormat::TID),
            time: place(SampleFormat::TIME),
            address: place(SampleFormat::ADDR),
            id: place(if attr.samples(SampleFormat::IDENTIFIER) { SampleFormat::IDENTIFIER } else { SampleFormat::ID }),
            cpu: place(SampleFormat::CPU),
            period: place(SampleFormat::PERIOD),
            length: present().count() as u8 * 8,
        }
    }
}
