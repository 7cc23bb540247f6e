//! Where an event's records keep their fixed fields, worked out once for each event.

use crate::attr::{Attr, AttrFlags, SampleFormat};

/// Byte offsets of the fields that have a fixed place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Offsets {
    pub ip: Option<u8>,
    pub tid: Option<u8>,
    pub time: Option<u8>,
    pub address: Option<u8>,
    pub id: Option<u8>,
    pub cpu: Option<u8>,
    pub period: Option<u8>,
    /// The length of all these fields.
    pub length: u8,
}

/// The fixed start of a sample, and the trailer at the end of every other kernel record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Layout {
    pub sample: Offsets,
    pub trailer: Offsets,
}

impl Layout {
    pub fn new(attr: &Attr) -> Self {
        use SampleFormat as F;
        let sample = [F::IDENTIFIER, F::IP, F::TID, F::TIME, F::ADDR, F::ID, F::STREAM_ID, F::CPU, F::PERIOD];
        let trailer = [F::TID, F::TIME, F::ID, F::STREAM_ID, F::CPU, F::IDENTIFIER];
        let has_trailer = attr.flags.contains(AttrFlags::SAMPLE_ID_ALL);
        Self {
            sample: Offsets::new(attr, &sample),
            trailer: if has_trailer { Offsets::new(attr, &trailer) } else { Offsets::default() },
        }
    }
}

impl Offsets {
    fn new(attr: &Attr, order: &[SampleFormat]) -> Self {
        let present = || order.iter().filter(|&&field| attr.samples(field));
        let offset = |wanted| present().position(|&field| field == wanted).map(|index| index as u8 * 8);
        Self {
            ip: offset(SampleFormat::IP),
            tid: offset(SampleFormat::TID),
            time: offset(SampleFormat::TIME),
            address: offset(SampleFormat::ADDR),
            id: offset(SampleFormat::IDENTIFIER).or(offset(SampleFormat::ID)),
            cpu: offset(SampleFormat::CPU),
            period: offset(SampleFormat::PERIOD),
            length: present().count() as u8 * 8,
        }
    }
}
