//! Writing a stripe's row copy, a band at a time, so that the stripe is never held twice.

use std::ops::Range;
use std::sync::Arc;

use dally_format::error::Result;
use dally_format::row_copy::{Census, Pool, pooled_shape};
use dally_format::stream::{Effort, Encoded};
use dally_format::values::{Shape, Values};
use dally_runtime::Workers;

use crate::buffer::Buffer;
use crate::flush::{Job, checked_encode};
use crate::placement::Output;

/// Small enough to decode for one row, and large enough for zstd and for a short list of blocks.
const BLOCK_BYTES: usize = 10 << 10;
/// A block has at least this much for each node, so that their framing stays a small part of it.
const NODE_BYTES: usize = 96;
const POOL_CHUNK_BYTES: usize = 1 << 10;
/// A band repays choosing its encodings, and is a small part of the writer's budget.
const BAND_WEIGHT: usize = 8 << 20;
/// The pool is chosen from one row in this many, and from at most this much of a node.
const SAMPLE_SHARE: usize = 8;
const SAMPLE_WEIGHT: usize = 6 << 20;
/// Short stripes are sampled whole.
const LEAST_SAMPLED_ROWS: usize = 1024;

/// The jobs that write the copy of the `rows` in `buffers`, in the order of their bytes.
pub(crate) fn jobs(
    buffers: &Arc<Vec<Buffer>>,
    (rows, budget): (usize, usize),
    workers: &Workers,
) -> Result<Vec<Job>> {
    let nodes = Vec::from_iter((0..buffers.len()).map(|node| (buffers.clone(), node)));
    let count =
        move |(buffers, node): (Arc<Vec<Buffer>>, usize)| census(&buffers[node], rows, budget);
    let pool = Arc::new(Pool::new(workers.map(nodes, count).collect::<Result<_>>()?));
    let shapes = buffers.iter().map(|buffer| pooled_shape(&buffer.description.shape));
    let shape = Arc::new(Shape::Struct(shapes.collect()));
    let mut jobs: Vec<Job> = Vec::new();
    for rows in cut(buffers, rows, BAND_WEIGHT.min(budget / 32)) {
        let (buffers, pool, shape) = (buffers.clone(), pool.clone(), shape.clone());
        jobs.push(Box::new(move || band(&buffers, rows, (&pool, &shape)).map(Output::Band)));
    }
    let weight = buffers.iter().map(|buffer| buffer.weight as u64).sum();
    jobs.push(Box::new(move || {
        let encode =
            || checked_encode(&pool.values, &Shape::Bytes, Effort::Alone, POOL_CHUNK_BYTES, None);
        let pool = (!pool.values.is_empty()).then(encode).transpose()?.unwrap_or_default();
        Ok(Output::EndOfRowCopy { pool, weight })
    }));
    Ok(jobs)
}

/// From the first rows of each segment, which are the quickest to get at.
fn census(buffer: &Buffer, rows: usize, budget: usize) -> Result<Census> {
    let (description, most) = (&buffer.description, SAMPLE_WEIGHT.min(budget / 64).max(1));
    let share =
        (rows / LEAST_SAMPLED_ROWS).clamp(1, SAMPLE_SHARE).max(buffer.weight.div_ceil(most));
    let (mut sample, mut owed) = (Values::new(&description.shape), 0);
    for segment in &buffer.segments {
        owed += segment.rows();
        sample.append(&segment.slice(0..(owed / share).min(segment.rows()), description)?);
        owed %= share;
    }
    Ok(Census::new(&sample, &description.shape))
}

/// Cuts `rows` into runs of about `weight`, taking the rows of a segment to weigh alike.
fn cut(buffers: &[Buffer], rows: usize, weight: usize) -> Vec<Range<usize>> {
    let mut changes = Vec::new();
    for buffer in buffers {
        let mut start = 0;
        for segment in &buffer.segments {
            let each = segment.weight() as f64 / segment.rows().max(1) as f64;
            changes.extend([(start, each), (start + segment.rows(), -each)]);
            start += segment.rows();
        }
    }
    changes.sort_by_key(|(row, _)| std::cmp::Reverse(*row));
    let (mut bands, mut start, mut each, mut sum) = (Vec::new(), 0, 0.0, 0.0);
    for row in 0..rows {
        while let Some((_, change)) = changes.pop_if(|(at, _)| *at <= row) {
            each += change;
        }
        sum += each;
        if sum >= weight.max(BLOCK_BYTES) as f64 || row + 1 == rows {
            bands.push(std::mem::replace(&mut start, row + 1)..row + 1);
            sum = 0.0;
        }
    }
    bands
}

fn band(buffers: &[Buffer], rows: Range<usize>, (pool, shape): (&Pool, &Shape)) -> Result<Encoded> {
    let field = |(node, buffer): (usize, &Buffer)| {
        let (description, mut all, mut start) = (&buffer.description, None::<Values>, 0);
        for segment in &buffer.segments {
            let end = start + segment.rows();
            let own = rows.start.clamp(start, end) - start..rows.end.clamp(start, end) - start;
            start = end;
            if own.is_empty() {
                continue;
            }
            let apply =
                |first_leaf, values, shape: &Shape| pool.apply((node, first_leaf), values, shape);
            let share = rows.len() as f64 / own.len() as f64;
            let values = segment.slice_with(own, description, &apply)?;
            if all.is_none() && share > 1.0 {
                let mut room = values.empty_like();
                let most = BAND_WEIGHT as f64 / values.weight().max(1) as f64;
                room.reserve_like(&values, 1.1 * share.min(most));
                all = Some(room);
            }
            match &mut all {
                Some(all) => all.append(&values),
                None => all = Some(values),
            }
        }
        Ok(all.unwrap_or_else(|| Values::new(&pooled_shape(&description.shape))))
    };
    let fields = Values::Struct(buffers.iter().enumerate().map(field).collect::<Result<_>>()?);
    let block_bytes = BLOCK_BYTES.max(NODE_BYTES * buffers.len());
    checked_encode(&fields, shape, Effort::Alone, block_bytes, None)
        .map_err(|error| error.context("the row copy"))
}
