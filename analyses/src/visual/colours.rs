//! The colours of frames. All are light enough to carry dark text, so they serve on light and dark pages alike.

use std::fmt;

use serde::{Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::labels::{Kind, Label};

/// How many shades tell neighbours of one kind apart.
const SHADES: u64 = 8;

/// Red, green and blue. It is shown and serialised as `#rrggbb`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Colour(pub [u8; 3]);

impl Colour {
    pub(super) const fn hex(rgb: u32) -> Self {
        Self([(rgb >> 16) as u8, (rgb >> 8) as u8, rgb as u8])
    }

    /// The colour `share` of the way from this one to `other`.
    pub(super) fn towards(self, other: Self, share: f64) -> Self {
        let mix = |from: u8, to: u8| (f64::from(from) + (f64::from(to) - f64::from(from)) * share).round() as u8;
        Self(std::array::from_fn(|channel| mix(self.0[channel], other.0[channel])))
    }

    /// The hue tells the kind of frame. The shade comes from the name, so a function looks the same in every picture.
    pub fn of(label: &Label) -> Self {
        shade(label.kind, label.is_off_cpu, (xxh3_64(label.name.as_bytes()) % SHADES) as f64 / (SHADES - 1) as f64)
    }
}

fn shade(kind: Kind, is_off_cpu: bool, share: f64) -> Colour {
    let (light, dark) = match kind {
        Kind::All | Kind::Thread => (0xccd3dc, 0xbcc5d1),
        Kind::Merged => (0xc2bfb9, 0xc2bfb9),
        Kind::Truncated => (0xe3b4b4, 0xe3b4b4),
        Kind::Kernel if is_off_cpu => (0x93b4f5, 0x7a9cec),
        _ if is_off_cpu => (0xb4e0f7, 0x86c6ee),
        Kind::User => (0xfbbf66, 0xf59459),
        Kind::Kernel => (0xd3bcf5, 0xb79ce8),
        Kind::Jit => (0xb5e08a, 0x7fc98a),
        Kind::Inlined => (0xfcefb4, 0xf7e08e),
        Kind::Unnamed => (0xdfcdb8, 0xcdb79f),
    };
    Colour::hex(light).towards(Colour::hex(dark), share)
}

/// What the colours of these labels mean.
pub(super) fn legend<'a>(labels: impl Iterator<Item = &'a Label> + Clone) -> Vec<(&'static str, Colour)> {
    let meanings = [
        ("user", Kind::User, false),
        ("inlined", Kind::Inlined, false),
        ("JIT", Kind::Jit, false),
        ("kernel", Kind::Kernel, false),
        ("no symbol", Kind::Unnamed, false),
        ("off CPU", Kind::User, true),
        ("off CPU, kernel", Kind::Kernel, true),
    ];
    let is_used = |kind, is_off_cpu| labels.clone().any(|label| (label.kind, label.is_off_cpu) == (kind, is_off_cpu));
    let used = meanings.into_iter().filter(|&(_, kind, is_off_cpu)| is_used(kind, is_off_cpu));
    used.map(|(meaning, kind, is_off_cpu)| (meaning, shade(kind, is_off_cpu, 0.5))).collect()
}

impl fmt::Display for Colour {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(out, "#{red:02x}{green:02x}{blue:02x}")
    }
}

impl Serialize for Colour {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
