//! Moves tables between Arrow and Polars, without copying their numbers.
//!
//! Polars has its own implementation of Arrow. The two meet in the Arrow C data interface.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, to_ffi};
use arrow_array::{ArrayRef, ListArray, RecordBatch, RecordBatchOptions, StringViewArray, make_array};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use polars::prelude::{Column, CompatLevel, DataFrame, PolarsError, PolarsResult, Series};
use polars_arrow::ffi;

fn to_polars_error(error: ArrowError) -> PolarsError {
    PolarsError::ComputeError(error.to_string().into())
}

/// `batch` as a data frame. Text that is stored as a dictionary becomes plain text, on which all of SQL works.
pub fn to_polars(batch: &RecordBatch) -> PolarsResult<DataFrame> {
    let column = |(field, array): (&Arc<Field>, &ArrayRef)| {
        let array = export(&without_dictionaries(array).map_err(to_polars_error)?)?;
        Series::from_arrow(field.name().into(), array).map(Column::from)
    };
    let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(column);
    DataFrame::new(batch.num_rows(), columns.collect::<PolarsResult<_>>()?)
}

/// `frame` as one Arrow table.
pub fn from_polars(frame: &DataFrame) -> PolarsResult<RecordBatch> {
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for column in frame.columns() {
        let array = import(column.as_materialized_series().rechunk().to_arrow(0, CompatLevel::oldest()))?;
        fields.push(Field::new(column.name().as_str(), array.data_type().clone(), true));
        arrays.push(array);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(frame.height()));
    RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options).map_err(to_polars_error)
}

/// Each row gets a view of its text, which is how Polars holds text, so the characters are still stored once.
fn without_dictionaries(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    match array.data_type() {
        DataType::Dictionary(_, texts) if **texts == DataType::Utf8 => {
            let dictionary = array.as_any_dictionary();
            let views = StringViewArray::from(dictionary.values().as_string::<i32>());
            arrow_select::take::take(&views, dictionary.keys(), None)
        }
        DataType::List(_) => {
            let (element, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            let values = without_dictionaries(&values)?;
            let element = Arc::new(Field::new(element.name(), values.data_type().clone(), true));
            Ok(Arc::new(ListArray::try_new(element, offsets, values, nulls)?))
        }
        _ => Ok(array.clone()),
    }
}

#[allow(unsafe_code)]
fn export(array: &ArrayRef) -> PolarsResult<Box<dyn polars_arrow::array::Array>> {
    let (array, schema) = to_ffi(&array.to_data()).map_err(to_polars_error)?;
    // SAFETY: both crates declare the interface's two structs as `repr(C)`, field for field. These were just filled
    // from a valid array. Each is moved, so that its release callback runs once, when Polars is done with it.
    unsafe {
        let schema = std::mem::transmute::<FFI_ArrowSchema, ffi::ArrowSchema>(schema);
        let array = std::mem::transmute::<FFI_ArrowArray, ffi::ArrowArray>(array);
        ffi::import_array_from_c(array, ffi::import_field_from_c(&schema)?.dtype)
    }
}

#[allow(unsafe_code)]
fn import(array: Box<dyn polars_arrow::array::Array>) -> PolarsResult<ArrayRef> {
    let schema = ffi::export_field_to_c(&polars_arrow::datatypes::Field::new("".into(), array.dtype().clone(), true));
    let array = ffi::export_array_to_c(array);
    // SAFETY: as in `export`, with the two crates' roles swapped.
    let data = unsafe {
        let schema = std::mem::transmute::<ffi::ArrowSchema, FFI_ArrowSchema>(schema);
        from_ffi(std::mem::transmute::<ffi::ArrowArray, FFI_ArrowArray>(array), &schema)
    };
    data.map(make_array).map_err(to_polars_error)
}
