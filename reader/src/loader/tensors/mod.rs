//! Batches as flat arrays of numbers.
//!
//! A scan gives each key an array of its own, so gathering shuffled rows from those would miss the
//! cache once for each key and row. Instead each batch of the scan is taken apart while it is fresh:
//! rows of numbers go straight to their places, and lists are noted down for their batches.

mod lists;
mod matrix;
mod numbers;
mod slabs;

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array};
use arrow_schema::{DataType, Field, Schema};
use dally_format::error::{Error, Result, invalid};

use self::lists::Lists;
use self::matrix::Matrix;
use super::loads::{Load, Reading, Shuffler};
use super::order::Place;

/// One column of a batch, as a model takes it. No array has nulls.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Tensor {
    /// A number for each row, from a column of numbers.
    Vector(ArrayRef),
    /// From chosen keys or fields that hold numbers, or from lists of a fixed size.
    #[non_exhaustive]
    Matrix {
        /// Row by row.
        values: ArrayRef,
        /// The numbers in a row.
        width: usize,
    },
    /// From chosen keys or fields that hold lists, or from one column of lists. This is the layout of
    /// TorchRec's `KeyedJaggedTensor`.
    #[non_exhaustive]
    KeyedLists {
        /// The names of the keys, or that of the column.
        keys: Arc<[String]>,
        /// The items of the first key in each row, then those of the second key, and so on.
        values: ArrayRef,
        /// How many those are, in the same order. An absent list has none.
        lengths: Int32Array,
        /// One for each of the values, if the items are pairs of an id and a weight.
        weights: Option<ArrayRef>,
    },
}

/// A batch of [`Loader::tensors`](crate::Loader::tensors).
#[derive(Clone, Debug, PartialEq)]
pub struct TensorBatch {
    names: Arc<[String]>,
    tensors: Vec<Tensor>,
    rows: usize,
}

impl TensorBatch {
    /// How many rows.
    pub fn num_rows(&self) -> usize {
        self.rows
    }

    /// Each column's name and tensor, in the scan's order.
    pub fn columns(&self) -> impl Iterator<Item = (&str, &Tensor)> {
        self.names.iter().map(String::as_str).zip(&self.tensors)
    }

    /// The tensor of the column with this name.
    pub fn column(&self, name: &str) -> Option<&Tensor> {
        self.columns().find(|(own, _)| *own == name).map(|(_, tensor)| tensor)
    }
}

/// How one column becomes a [`Tensor`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TensorOptions {
    data_type: Option<DataType>,
    fill: Option<f64>,
    key_fills: Vec<(String, f64)>,
    max_length: Option<usize>,
    keeps_last: bool,
    width: Option<usize>,
}

impl TensorOptions {
    /// The type of its numbers, or of its ids. By default it is their own, with booleans as `UInt8`,
    /// times as integers and decimals as `Float64`. An integer that it cannot hold is an error.
    pub fn data_type(self, data_type: DataType) -> Self {
        Self { data_type: Some(data_type), ..self }
    }

    /// What stands for a null. Without it, an absent or null key is 0 and any other null is an error.
    pub fn fill(self, fill: f64) -> Self {
        Self { fill: Some(fill), ..self }
    }

    /// The same for one key or field of a matrix, by the name of its field.
    pub fn fill_key(mut self, key: impl ToString, fill: f64) -> Self {
        self.key_fills.push((key.to_string(), fill));
        self
    }

    /// Keeps only the first so many items of each list.
    pub fn max_length(self, items: usize) -> Self {
        Self { max_length: Some(items), ..self }
    }

    /// Whether [`max_length`](Self::max_length) keeps the last items instead, as suits a history.
    pub fn keep_last(self, keep_last: bool) -> Self {
        Self { keeps_last: keep_last, ..self }
    }

    /// Makes a matrix of a column of lists, all of which must have this many items.
    pub fn width(self, items: usize) -> Self {
        Self { width: Some(items), ..self }
    }
}

trait Converter: Send + Sync {
    /// For a load whose batches have so many rows.
    fn start(self: Arc<Self>, sizes: &[usize]) -> Box<dyn LoadColumn>;
}

/// One column of all the batches of a load.
trait LoadColumn: Send {
    fn push(&mut self, array: &ArrayRef, places: &[Place]) -> Result<()>;

    fn bytes(&self) -> usize;

    /// Gives the next batch out, once all rows have been pushed.
    fn next(&mut self) -> Result<Tensor>;
}

fn converter(field: &Field, options: &TensorOptions) -> Result<Arc<dyn Converter>> {
    let members = match field.data_type() {
        DataType::Struct(fields) if !fields.is_empty() => fields.iter().map(|own| &**own).collect(),
        DataType::Map(..) => {
            return Err(invalid("name the keys of a map, or all of them with [*]"));
        }
        _ => vec![field],
    };
    let is_struct = matches!(field.data_type(), DataType::Struct(_));
    let is_matrix = options.width.is_some()
        || matches!(field.data_type(), DataType::FixedSizeList(..))
        || lists::item_of(members[0].data_type()).is_none();
    if is_matrix && options.max_length.is_some() || !is_matrix && !options.key_fills.is_empty() {
        return Err(invalid("only lists have a max_length, and only a matrix a fill for each key"));
    }
    Ok(match is_matrix {
        true => Arc::new(Matrix::new(&members, is_struct, options)?),
        false => Arc::new(Lists::new(&members, options)?),
    })
}

pub(super) fn shuffler(
    schema: &Schema,
    options: &[(&str, TensorOptions)],
) -> Result<Shuffler<TensorBatch>> {
    let names: Arc<[String]> = schema.fields().iter().map(|field| field.name().clone()).collect();
    if let Some((name, _)) = options.iter().find(|(name, _)| names.iter().all(|own| own != name)) {
        return Err(invalid(format!(
            "there are options for {name:?}, but the columns are {names:?}"
        )));
    }
    let locate =
        |name: &str, error: Error| error.context(format!("cannot make a tensor of {name:?}"));
    let make = |field: &Field| {
        let own =
            options.iter().rfind(|(name, _)| name == field.name()).map(|(_, own)| own.clone());
        converter(field, &own.unwrap_or_default()).map_err(|error| locate(field.name(), error))
    };
    let converters: Vec<_> =
        schema.fields().iter().map(|field| make(field)).collect::<Result<_>>()?;
    Ok(Arc::new(move |Reading { batches, mut places, sizes, .. }| {
        let mut columns = Vec::from_iter(converters.iter().map(|own| own.clone().start(sizes)));
        for batch in batches {
            let batch = batch?;
            let own = places.split_off(..batch.num_rows()).expect("only drawn rows are read");
            // The last to be decoded is the likeliest to be in the cache.
            for (at, array) in batch.columns().iter().enumerate().rev() {
                columns[at].push(array, own).map_err(|error| locate(&names[at], error))?;
            }
        }
        assert!(places.is_empty(), "all drawn rows are read");
        let (bytes, names) = (columns.iter().map(|own| own.bytes()).sum(), names.clone());
        let batch = move |rows| {
            let tensors = columns.iter_mut().map(|own| own.next()).collect::<Result<_>>()?;
            Ok(TensorBatch { names: names.clone(), tensors, rows })
        };
        Ok(Load { bytes, batches: Box::new(Vec::from(sizes).into_iter().map(batch)) })
    }))
}
