//! Payloads as Arrow columns.

use std::sync::Arc;

use arrow_array::types::{Int64Type, UInt64Type};
use arrow_array::{ArrayRef, BinaryArray, Int64Array, ListArray, StringArray, UInt64Array};

use super::{Field, FieldKind, Tracepoint};

impl Field {
    /// A row for each payload, null where that is too short.
    ///
    /// The type is `Int64`, `UInt64`, `Utf8`, `Binary`, or a `List` of either kind of number.
    pub fn column<'payload>(&self, payloads: impl Iterator<Item = &'payload [u8]>) -> ArrayRef {
        match self.kind() {
            FieldKind::Signed => Arc::new(payloads.map(|payload| self.integer(payload)).collect::<Int64Array>()),
            FieldKind::Unsigned | FieldKind::Pointer => {
                Arc::new(payloads.map(|payload| Some(self.integer(payload)? as u64)).collect::<UInt64Array>())
            }
            FieldKind::Text => Arc::new(payloads.map(|payload| self.text(payload)).collect::<StringArray>()),
            FieldKind::Bytes => Arc::new(payloads.map(|payload| self.bytes(payload)).collect::<BinaryArray>()),
            FieldKind::Array if self.element.signed => {
                let lists = payloads.map(|payload| Some(self.elements(payload)?.map(Some)));
                Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))
            }
            FieldKind::Array => {
                let lists = payloads.map(|payload| Some(self.elements(payload)?.map(|bits| Some(bits as u64))));
                Arc::new(ListArray::from_iter_primitive::<UInt64Type, _, _>(lists))
            }
        }
    }
}

impl<'header> Tracepoint<'header> {
    /// The name and [`Field::column`] of each of its own fields. With no payloads, this gives the table's schema.
    pub fn columns(&self, payloads: &[&[u8]]) -> Vec<(&'header str, ArrayRef)> {
        self.fields().map(|(name, field)| (name, field.column(payloads.iter().copied()))).collect()
    }
}
