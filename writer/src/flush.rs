//! Encoding a stripe's buffers on several threads.

use std::sync::Arc;

use arrow_schema::Field;
use dally_format::error::{Result, over_limit};
use dally_format::layout::{bounds_order, presence_shape};
use dally_format::limits::MAX_WEIGHT;
use dally_format::statistics::Order;
use dally_format::stream::{Effort, Encoded, Settings, bounds_of, encode};
use dally_format::values::{Lowerer, Shape, Values};
use dally_runtime::Workers;

use crate::buffer::{Buffer, Segment};
use crate::description::Description;
use crate::options::WriteOptions;
use crate::placement::Output;
use crate::sort::sort;
use crate::target::{Target, Targets};
use crate::{flatmap, index, row_copy};

pub(crate) const CHUNK_BYTES: usize = 4 << 10;

/// A stripe ends in time for this many streams to be encoded at once, whatever the number of
/// threads, which must not change the file. More are encoded at once where they fit.
pub(crate) const BUDGETED_THREADS: usize = 2;

/// Makes one part of a stripe.
pub(crate) type Job = Box<dyn FnOnce() -> Result<Output> + Send>;

/// Gives `place` any row copy and indexes, and then the streams of the `buffers`, in their order.
/// Those of a node are left out unless it `is_stored`.
pub(crate) fn flush(
    mut buffers: Vec<Buffer>,
    rows: usize,
    (options, targets): (&WriteOptions, &Targets),
    is_stored: &dyn Fn(usize) -> bool,
    place: &mut dyn FnMut(Output) -> Result<()>,
) -> Result<()> {
    let held: usize = buffers.iter().map(Buffer::capacity).sum();
    let heaviest = buffers.iter().map(|buffer| buffer.working_bytes(rows, options)).max();
    let fitting = options.budget().saturating_sub(held) / heaviest.unwrap_or(0).max(1);
    let workers = options.workers().at_most(fitting.max(BUDGETED_THREADS));
    if !targets.sorted_by.is_empty() {
        sort(&mut buffers, (&targets.sorted_by, rows), &workers)?;
    }
    let buffers = Arc::new(buffers);
    let lookups = lookup_jobs(&buffers, rows, (options, targets), &workers)?;
    let mut outputs = workers.map(lookups, |job| job()).ahead(2 * workers.count());
    outputs.try_for_each(|output| place(output?))?;
    let mut jobs = Vec::new();
    let buffers = Arc::into_inner(buffers).expect("only jobs that have ended shared them");
    for buffer in buffers.into_iter().filter(|buffer| is_stored(buffer.description.node.number)) {
        let description = buffer.description.clone();
        let own = node_jobs(buffer, rows, options).map_err(|error| description.locate(error))?;
        jobs.extend(own.into_iter().map(|job| (description.clone(), job)));
    }
    let work = |(description, job): (Arc<Description>, Job)| {
        job().map_err(|error| description.locate(error))
    };
    workers.map(jobs, work).try_for_each(|output| place(output?))
}

fn lookup_jobs(
    buffers: &Arc<Vec<Buffer>>,
    rows: usize,
    (options, targets): (&WriteOptions, &Targets),
    workers: &Workers,
) -> Result<Vec<Job>> {
    let job = |target: &Target| -> Job {
        let (buffers, target) = (buffers.clone(), target.clone());
        Box::new(move || {
            let buffer = &buffers[target.buffer];
            let pages =
                index::build(&target, buffer).map_err(|error| buffer.description.locate(error));
            Ok(Output::Index(target.subject, pages?))
        })
    };
    let mut jobs = Vec::from_iter(targets.indexed.iter().map(job));
    if options.has_row_copy && !buffers.is_empty() {
        jobs.extend(row_copy::jobs(buffers, (rows, options.budget()), workers)?);
    }
    Ok(jobs)
}

fn node_jobs(buffer: Buffer, rows: usize, options: &WriteOptions) -> Result<Vec<Job>> {
    let (Buffer { description, segments, lowerer, weight, .. }, effort) = (buffer, options.effort);
    let mut jobs: Vec<Job> = Vec::new();
    let used = lowerer.as_ref().map_or(Vec::new(), Lowerer::used_keys);
    let dictionaries = lowerer.into_iter().flat_map(Lowerer::into_dictionaries).zip(used);
    for ((values, used), (number, field)) in dictionaries.zip(description.node.dictionaries()) {
        let encode = move || encode_dictionary(&values, &used, &field, effort);
        jobs.push(Box::new(move || Ok(Output::Node(number, encode()?))));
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
            (&*description, join(segments, weight, &description)?);
        if description.is_struct() {
            return Ok(Output::Node(node.number, encode_presence(&values, effort)?));
        }
        let order = bounds_order(node.field.data_type());
        Ok(Output::Node(node.number, checked_encode(&values, shape, effort, CHUNK_BYTES, order)?))
    }));
    Ok(jobs)
}

/// The bounds leave out unused values, which would keep a filter from ruling the stripe out.
fn encode_dictionary(
    values: &Values,
    used: &[u32],
    field: &Field,
    effort: Effort,
) -> Result<Encoded> {
    let order = bounds_order(field.data_type());
    let mut encoded = checked_encode(values, &Shape::of(field), effort, CHUNK_BYTES, order)?;
    if let Some(order) = order.filter(|_| used.len() < values.len()) {
        let mut in_use = values.empty_like();
        in_use.extend_rows(values, used)?;
        encoded.stream.bounds = bounds_of(&in_use, order).or(encoded.stream.bounds);
    }
    Ok(encoded)
}

/// The stream of a struct or a flat map, which has none if no row is missing.
pub(crate) fn encode_presence(presence: &Values, effort: Effort) -> Result<Encoded> {
    let (shape, has_gaps) = (presence_shape(), presence.present().1.len() < presence.len());
    let encoded = has_gaps.then(|| checked_encode(presence, &shape, effort, CHUNK_BYTES, None));
    Ok(encoded.transpose()?.unwrap_or_default())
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
pub(crate) fn join(
    segments: Vec<Segment>,
    weight: usize,
    description: &Description,
) -> Result<Values> {
    let (count, mut all) = (segments.len(), Values::new(&description.shape));
    for (number, segment) in segments.into_iter().enumerate() {
        let values = match segment {
            Segment::Plain(values) => values,
            Segment::Sorted(map) if description.node.has_gaps => map.into_plain()?,
            Segment::Sorted(map) => map.into_plain()?.into_parts().1,
        };
        if count == 1 {
            return Ok(values);
        }
        if number == 0 {
            // Growing step by step would hold the old buffer beside one of twice its size.
            let share = weight as f64 / values.weight().max(values.len()) as f64;
            all.reserve_like(&values, 1.02 * share);
        }
        all.append(&values);
    }
    Ok(all)
}
