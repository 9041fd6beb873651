//! Turning a map's rows into a stream for each common key, and buckets for the rest.
//!
//! Each segment is [sorted](SortedMap) by key as it arrives. When the stripe ends, rows that
//! [repeat](repeats) may be dropped, a [`KeyLayout`] gives the common keys their slots,
//! each segment works out its [`Remainder`], and every stream
//! is joined from its runs in all segments and encoded.

mod layout;
mod numbering;
mod order;
mod remainder;
mod repeats;
mod sorted;
mod streams;

use std::sync::Arc;

use arrow_schema::DataType;
use dally_format::error::Result;
use dally_format::values::Values;

use self::layout::{Census, KeyLayout};
use self::remainder::Remainder;
pub(crate) use self::repeats::MapSegment;
use self::repeats::rows_to_store;
pub(crate) use self::sorted::{Change, SEGMENT_ROWS, SortedMap};
pub(crate) use self::streams::KEY_CHUNK_BYTES;
use self::streams::Streams;
use crate::buffer::Segment;
use crate::description::Description;
use crate::flush::Job;
use crate::options::{MapLayout, WriteOptions};

/// In less than this, the directory entries of keys would outweigh what they save.
const LEAST_ROWS: usize = 256;
const LEAST_WEIGHT: usize = 32 << 10;

/// Whether to look at the keys of a map of this size at all.
pub(crate) fn is_worth_trying(rows: usize, weight: usize, options: &WriteOptions) -> bool {
    options.maps == MapLayout::Flat || rows >= LEAST_ROWS && weight >= LEAST_WEIGHT
}

/// The jobs that write the map flat, or its segments again if it is better left plain.
pub(crate) fn jobs(
    description: &Arc<Description>,
    segments: Vec<Segment>,
    options: &WriteOptions,
) -> Result<Result<Vec<Job>, Vec<Segment>>> {
    let Some(fields) = description.map.clone() else { return Ok(Err(segments)) };
    let sort = {
        let fields = fields.clone();
        move |segment| match segment {
            Segment::Sorted(map) => Ok(vec![*map]),
            Segment::Plain(values) => {
                cut(values).into_iter().map(|rows| MapSegment::new(rows, &fields)).collect()
            }
        }
    };
    let sorted = options.workers().map(segments, sort).collect::<Result<Vec<_>>>()?;
    let segments = Vec::from_iter(sorted.into_iter().flatten());
    let (sorted, repeats) = rows_to_store(segments, &fields, &options.workers())?;
    let is_sorted = matches!(description.node.field.data_type(), DataType::Map(_, true));
    let map = Census { segments: &sorted, times: repeats.as_ref().map(|all| &all.times[..]) };
    let keeps_order = options.keeps_key_order || is_sorted;
    let Some(layout) = KeyLayout::new(map, &fields, keeps_order, options).map(Arc::new) else {
        let segment = |map| Segment::Sorted(Box::new(MapSegment::of_sorted(map)));
        return Ok(Err(sorted.into_iter().map(segment).collect()));
    };
    let split = {
        let (layout, fields) = (layout.clone(), fields.clone());
        move |mut map: SortedMap| Remainder::new(&mut map, &layout, &fields).map(|rest| (map, rest))
    };
    let segments = options.workers().map(sorted, split).collect::<Result<_>>()?;
    Ok(Ok(Streams::new(segments, repeats, layout, fields, options.effort).jobs(description)))
}

/// Cuts rows into runs that are short enough to sort.
fn cut(values: Values) -> Vec<Values> {
    if values.len() <= SEGMENT_ROWS {
        return vec![values];
    }
    let run = |start: usize| values.sliced(start..values.len().min(start + SEGMENT_ROWS));
    (0..values.len()).step_by(SEGMENT_ROWS).map(run).collect()
}
