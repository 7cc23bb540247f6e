//! Reads one field from payloads.

use std::borrow::Cow;
use std::fmt;

use perfdig_parser::Endian;
use perfdig_parser::tracing::{self, Shape, TracingData};

use super::c_type::Integer;

/// What a field holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    /// A number with a sign.
    Signed,
    /// A number without one.
    Unsigned,
    /// An address.
    Pointer,
    /// Characters, up to a NUL.
    Text,
    /// Numbers of more than a byte each.
    Array,
    /// Bytes, or a structure that the format does not describe.
    Bytes,
}

/// Where a field is and how to read it. Each method gives `None` if the payload is too short.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    kind: FieldKind,
    shape: Shape,
    offset: usize,
    pub(super) size: usize,
    pub(super) element: Integer,
    pub(super) endian: Endian,
}

/// The value of a field; see [`FieldKind`]. It displays as in `name=value` pairs, with text not yet made printable.
#[allow(missing_docs)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value<'payload> {
    Signed(i64),
    Unsigned(u64),
    Pointer(u64),
    Text(Cow<'payload, str>),
    SignedArray(Vec<i64>),
    UnsignedArray(Vec<u64>),
    Bytes(&'payload [u8]),
}

impl Field {
    pub(super) fn new(declared: &tracing::Field, tracing: &TracingData) -> Self {
        let &tracing::Field { ref c_type, offset, size, signed, shape, .. } = declared;
        let named = Integer::named(c_type, tracing.long_size);
        let element_size = match shape {
            Shape::Scalar => Some(size),
            Shape::Array { length: Some(length) } if size != 0 => size.checked_div(length),
            _ => named.map(|named| named.size.into()),
        };
        let element_size = element_size.filter(|size| matches!(size, 1 | 2 | 4 | 8));
        let is_char = c_type.trim_start_matches("const ") == "char";
        let kind = match (shape, element_size) {
            // Old kernels declare text that runs to the end as a `char` of no size.
            (_, Some(1) | None) if is_char && (shape != Shape::Scalar || size == 0) => FieldKind::Text,
            (Shape::Scalar, Some(_)) if c_type.ends_with('*') => FieldKind::Pointer,
            (Shape::Scalar, Some(_)) if signed => FieldKind::Signed,
            (Shape::Scalar, Some(_)) => FieldKind::Unsigned,
            (_, Some(1) | None) => FieldKind::Bytes,
            _ => FieldKind::Array,
        };
        let element = Integer { size: element_size.unwrap_or(1) as u8, signed: signed && kind != FieldKind::Pointer };
        Self { kind, shape, offset: offset as usize, size: size as usize, element, endian: tracing.endian }
    }

    /// What it holds.
    pub fn kind(&self) -> FieldKind {
        self.kind
    }

    /// Whether it holds one number or address.
    #[inline]
    pub fn is_number(&self) -> bool {
        matches!(self.kind, FieldKind::Signed | FieldKind::Unsigned | FieldKind::Pointer)
    }

    /// Its number, widened with its sign; cast an unsigned one of 64 bits to `u64`. `None` if it is no number.
    #[inline]
    pub fn integer(&self, payload: &[u8]) -> Option<i64> {
        self.is_number().then(|| read(payload, self.offset, self.element, self.endian))?.map(|bits| bits as i64)
    }

    /// Its bytes, wherever in the payload they are.
    #[inline]
    pub fn bytes<'payload>(&self, payload: &'payload [u8]) -> Option<&'payload [u8]> {
        let base = match self.shape {
            Shape::Scalar | Shape::Array { .. } if self.size == 0 => return payload.get(self.offset..),
            Shape::Scalar | Shape::Array { .. } => return payload.get(self.offset..)?.get(..self.size),
            Shape::DataLocation => 0,
            Shape::RelativeLocation => self.offset.checked_add(4)?,
        };
        let location = self.endian.u32_at(payload, self.offset)? as usize;
        payload.get(base..)?.get(location & 0xffff..)?.get(..location >> 16)
    }

    /// Its bytes before the first NUL.
    #[inline]
    pub fn text_bytes<'payload>(&self, payload: &'payload [u8]) -> Option<&'payload [u8]> {
        self.bytes(payload).map(until_nul)
    }

    /// The same as text, which is not yet made printable.
    pub fn text<'payload>(&self, payload: &'payload [u8]) -> Option<Cow<'payload, str>> {
        self.text_bytes(payload).map(String::from_utf8_lossy)
    }

    /// An array's element at `index`, in the form of [`Self::integer`].
    #[inline]
    pub fn element(&self, payload: &[u8], index: usize) -> Option<i64> {
        let offset = index.checked_mul(self.element.size.into())?;
        read(self.bytes(payload)?, offset, self.element, self.endian).map(|bits| bits as i64)
    }

    /// All of an array's elements, in the form of [`Self::integer`].
    pub fn elements<'payload>(&self, payload: &'payload [u8]) -> Option<impl Iterator<Item = i64> + use<'payload>> {
        Some(numbers(self.bytes(payload)?, self.element, self.endian).map(|bits| bits as i64))
    }

    /// Its value, of whatever kind.
    pub fn value<'payload>(&self, payload: &'payload [u8]) -> Option<Value<'payload>> {
        Some(match self.kind {
            FieldKind::Signed => Value::Signed(self.integer(payload)?),
            FieldKind::Unsigned => Value::Unsigned(self.integer(payload)? as u64),
            FieldKind::Pointer => Value::Pointer(self.integer(payload)? as u64),
            FieldKind::Text => Value::Text(self.text(payload)?),
            FieldKind::Array if self.element.signed => Value::SignedArray(self.elements(payload)?.collect()),
            FieldKind::Array => Value::UnsignedArray(self.elements(payload)?.map(|bits| bits as u64).collect()),
            FieldKind::Bytes => Value::Bytes(self.bytes(payload)?),
        })
    }
}

#[inline]
pub(super) fn read(bytes: &[u8], offset: usize, integer: Integer, endian: Endian) -> Option<u64> {
    // Most fields have eight bytes of room, and then take one path whatever their size.
    if let Some(word) = endian.u64_at(bytes, offset) {
        return Some(integer.convert(if endian == Endian::Big { word >> (64 - 8 * integer.size) } else { word }));
    }
    Some(integer.convert(match integer.size {
        1 => (*bytes.get(offset)?).into(),
        2 => endian.u16_at(bytes, offset)?.into(),
        4 => endian.u32_at(bytes, offset)?.into(),
        _ => endian.u64_at(bytes, offset)?,
    }))
}

/// `bytes` as an array of `integer`s.
pub(super) fn numbers(bytes: &[u8], integer: Integer, endian: Endian) -> impl Iterator<Item = u64> {
    bytes.chunks(integer.size.into()).filter_map(move |bytes| read(bytes, 0, integer, endian))
}

#[inline]
pub(super) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())]
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signed(number) => number.fmt(out),
            Self::Unsigned(number) => number.fmt(out),
            Self::Pointer(address) => write!(out, "{address:#x}"),
            Self::Text(text) => text.fmt(out),
            Self::SignedArray(numbers) => write!(out, "ARRAY{numbers:?}"),
            Self::UnsignedArray(numbers) => write!(out, "ARRAY{numbers:?}"),
            Self::Bytes(bytes) => write!(out, "ARRAY{bytes:02x?}"),
        }
    }
}
