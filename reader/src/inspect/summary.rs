//! What the directories say of whole columns, for an engine's planner.

use std::cmp::{max_by, min_by};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, PrimitiveArray, downcast_primitive,
};
use arrow_buffer::{Buffer, ScalarBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, FieldRef};
use dally_format::error::Result;
use dally_format::statistics::{BOUND_PREFIX, Order};
use dally_format::stream::compare_bounds;
use dally_memory::Scratch;

use crate::catalog::metadata_workers;
use crate::column::{ResolvedColumn, Resolving, StripeDirectory};
use crate::query::Delivery;
use crate::scan::Scan;

/// One column. All that is given is exact, except `bytes`.
#[derive(Clone, Debug)]
pub struct Summary {
    /// How many rows are null.
    pub nulls: Option<u64>,
    /// The least and the greatest value, as an array of two. Floats have none, as a bound does not
    /// tell zeros or NaNs apart, and neither have dictionaries or strings whose bounds were cut.
    pub bounds: Option<ArrayRef>,
    /// About how many bytes it takes in Arrow.
    pub bytes: u64,
}

/// A column in some stripes.
struct Tally {
    nulls: Option<u64>,
    /// `None` if they are unknown, and `Some(None)` if there is no value.
    bounds: Option<Option<[Vec<u8>; 2]>>,
    bytes: f64,
}

/// Describes each column of `scan` over all rows, whatever it filters. Reads only directories.
pub fn summarize(scan: &Scan) -> Result<Vec<Summary>> {
    let run = scan.prepare(Delivery::Lazy)?;
    let (catalog, fields) = (&run.catalog, run.query.output.schema.fields());
    let empty = || Tally { nulls: Some(0), bounds: Some(None), bytes: 0.0 };
    let mut totals: Vec<_> = fields.iter().map(|_| empty()).collect();
    let workers = metadata_workers(&run.scope, catalog.is_remote());
    for file in 0..catalog.files() {
        let file = catalog.open(file, &run.scope)?;
        let (stripes, fetcher, columns) = (
            file.view.stripes.to_vec(),
            file.fetcher(&run.scope),
            run.query.output.columns.clone(),
        );
        let tally = move |stripe: usize| -> Result<Vec<Tally>> {
            let mut resolving =
                Resolving::new(StripeDirectory::new(file.view.clone(), stripe, 0), columns.clone());
            let resolved = fetcher.drive(&mut resolving, &mut Scratch::default());
            let resolved = resolved.map_err(|error| resolving.directory.locate(error))?;
            Ok(resolved
                .iter()
                .map(|column| Tally::of(column, resolving.directory.rows()))
                .collect())
        };
        for tallies in workers.map(stripes, tally).ahead(2 * workers.count()) {
            for ((total, tally), field) in totals.iter_mut().zip(tallies?).zip(fields) {
                total.add(tally, Order::of(field.data_type()));
            }
        }
    }
    let summary = |(total, field): (Tally, &FieldRef)| Summary {
        nulls: total.nulls,
        bounds: total.bounds.flatten().and_then(|bounds| to_array(&bounds, field.data_type())),
        bytes: total.bytes as u64,
    };
    Ok(totals.into_iter().zip(fields).map(summary).collect())
}

impl Tally {
    fn of(column: &ResolvedColumn, rows: usize) -> Self {
        let bytes = column.row_bytes * rows as f64;
        let Some((stream, _)) = column.sole_stream() else {
            let is_missing = column.constant().is_some_and(|one| one.logical_null_count() == 1);
            let (nulls, bounds) = is_missing.then_some((rows as u64, None)).unzip();
            return Self { nulls, bounds, bytes };
        };
        let known = stream.statistics();
        let bounds = match known.bounds {
            _ if known.nulls == known.rows => Some(None),
            bounds => bounds.map(|(least, greatest)| Some([least.into(), greatest.into()])),
        };
        Self { nulls: Some(known.nulls.into()), bounds, bytes }
    }

    fn add(&mut self, more: Self, order: Option<Order>) {
        self.bytes += more.bytes;
        self.nulls = self.nulls.zip(more.nulls).map(|(own, more)| own + more);
        let by = |a: &Vec<u8>, b: &Vec<u8>| compare_bounds(a, b, order.unwrap_or(Order::Bytes));
        self.bounds = self.bounds.take().zip(more.bounds).map(|pair| match pair {
            (Some([a, b]), Some([c, d])) => Some([min_by(a, c, by), max_by(b, d, by)]),
            (own, more) => own.or(more),
        });
    }
}

fn to_array(bounds: &[Vec<u8>; 2], data_type: &DataType) -> Option<ArrayRef> {
    macro_rules! numbers_of {
        ($native:ty) => {
            numbers::<$native>(bounds, data_type)
        };
    }
    match Order::of(data_type)? {
        Order::Float => None,
        Order::Bytes if bounds.iter().any(|bound| bound.len() >= BOUND_PREFIX) => None,
        Order::Bytes => {
            let strict = CastOptions { safe: false, ..Default::default() };
            cast_with_options(&BinaryArray::from_iter_values(bounds), data_type, &strict).ok()
        }
        _ if *data_type == DataType::Boolean => Some(Arc::new(BooleanArray::from(
            bounds.each_ref().map(|bound| bound != &[0]).to_vec(),
        ))),
        _ => downcast_primitive! {
            data_type => (numbers_of),
            _ => None,
        },
    }
}

fn numbers<T: ArrowPrimitiveType>(bounds: &[Vec<u8>; 2], to: &DataType) -> Option<ArrayRef> {
    bounds.iter().all(|bound| bound.len() == size_of::<T::Native>()).then(|| {
        let values = ScalarBuffer::new(Buffer::from_slice_ref(bounds.concat()), 0, 2);
        Arc::new(PrimitiveArray::<T>::new(values, None).with_data_type(to.clone())) as ArrayRef
    })
}
