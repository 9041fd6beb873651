//! Encoding a stripe's buffers on several threads.

use std::sync::Arc;

use dally_format::error::{Result, over_limit};
use dally_format::layout::{bounds_order, presence_shape};
use dally_format::limits::MAX_WEIGHT;
use dally_format::statistics::Order;
use dally_format::stream::{Effort, Encoded, Settings, encode};
use dally_format::values::{Shape, Values};

use crate::buffer::{Buffer, Segment};
use crate::description::Description;
use crate::flatmap;
use crate::options::WriteOptions;
use crate::placement::{Output, Placer};

const CHUNK_BYTES: usize = 4 << 10;

/// Makes one part of a stripe.
pub(crate) type Job = Box<dyn FnOnce() -> Result<Output> + Send>;

/// Writes the streams of all `buffers`, in their order.
pub(crate) fn flush(
    buffers: Vec<Buffer>,
    rows: usize,
    options: &WriteOptions,
    placer: &mut Placer,
) -> Result<()> {
    let mut jobs = Vec::new();
    for buffer in buffers {
        let description = buffer.description.clone();
        let own = node_jobs(buffer, rows, options).map_err(|error| description.locate(error))?;
        jobs.extend(own.into_iter().map(|job| (description.clone(), job)));
    }
    let work = |(description, job): (Arc<Description>, Job)| {
        job().map_err(|error| description.locate(error))
    };
    dally_threads::for_each_in_order(options.threads, jobs, work, |output| placer.place(output?))
}

fn node_jobs(buffer: Buffer, rows: usize, options: &WriteOptions) -> Result<Vec<Job>> {
    let (Buffer { description, segments, lowerer, weight, .. }, effort) = (buffer, options.effort);
    let mut jobs: Vec<Job> = Vec::new();
    let dictionaries = lowerer.into_iter().flat_map(|lowerer| lowerer.into_dictionaries());
    for (values, (number, field)) in dictionaries.zip(description.node.dictionaries()) {
        jobs.push(Box::new(move || {
            let (shape, order) = (Shape::of(&field), bounds_order(field.data_type()));
            Ok(Output::Node(number, checked_encode(&values, &shape, effort, CHUNK_BYTES, order)?))
        }));
    }
    let segments = if description.map.is_some() && flatmap::is_worth_trying(rows, weight, options) {
        match flatmap::jobs(&description, segments, options)? {
            Ok(flat) => return Ok(jobs.into_iter().chain(flat).collect()),
            Err(segments) => segments,
        }
    } else {
        segments
    };
    jobs.push(Box::new(move || {
        let (Description { node, shape, .. }, values) =
            (&*description, join(segments, &description)?);
        if description.is_struct() {
            return presence_output(node.number, &values, effort);
        }
        let order = bounds_order(node.field.data_type());
        Ok(Output::Node(node.number, checked_encode(&values, shape, effort, CHUNK_BYTES, order)?))
    }));
    Ok(jobs)
}

/// The stream of a struct or a flat map, which has none if no row is missing.
pub(crate) fn presence_output(node: usize, presence: &Values, effort: Effort) -> Result<Output> {
    let (shape, has_gaps) = (presence_shape(), presence.present().1.len() < presence.len());
    let encoded = has_gaps.then(|| checked_encode(presence, &shape, effort, CHUNK_BYTES, None));
    Ok(Output::Node(node, encoded.transpose()?.unwrap_or_default()))
}

pub(crate) fn checked_encode(
    values: &Values,
    shape: &Shape,
    effort: Effort,
    chunk_bytes: usize,
    order: Option<Order>,
) -> Result<Encoded> {
    if values.weight() > MAX_WEIGHT {
        return Err(over_limit("a stream passes 2 GiB"));
    }
    Ok(encode(values, shape, Settings { effort, chunk_bytes, order }))
}

/// Frees each segment as it is copied.
fn join(segments: Vec<Segment>, description: &Description) -> Result<Values> {
    let (count, mut all) = (segments.len(), Values::new(&description.shape));
    for (number, segment) in segments.into_iter().enumerate() {
        let values = match segment {
            Segment::Plain(values) => values,
            Segment::Sorted(map) => map.into_plain(description)?,
        };
        if count == 1 {
            return Ok(values);
        }
        if number == 0 {
            let share = (count as f64).min((64 << 20) as f64 / values.weight().max(1) as f64);
            all.reserve_like(&values, share);
        }
        all.append(&values);
    }
    Ok(all)
}
