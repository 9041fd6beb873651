//! Filling one stripe at a time.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::SchemaRef;
use dally_format::error::{Error, Result, invalid, over_limit};
use dally_format::layout::Layout;
use dally_format::limits::MAX_WEIGHT;
use dally_format::memory::Claim;
use dally_format::metadata::{StripeEntry, schema};
use dally_format::values::{Refusal, weigh};

use crate::buffer::{Buffer, Piece, SEGMENT_WEIGHT};
use crate::description::describe_all;
use crate::flatmap::SEGMENT_ROWS;
use crate::flush::flush;
use crate::options::WriteOptions;
use crate::placement::Placer;

/// Copies rows until a stripe is full, and then encodes them.
pub struct StripeBuilder {
    schema: SchemaRef,
    fingerprint: u64,
    nodes: usize,
    options: WriteOptions,
    /// One for each node, in their order.
    buffers: Vec<Buffer>,
    rows: usize,
    held_bytes: usize,
    /// The dictionaries of the first rows, which the next stripe would need all over again.
    unavoidable_bytes: usize,
    /// Keeps one stripe's memory for the next.
    _claim: Claim,
}

/// Each node's array, and the rows that are not hidden from it.
fn flatten(
    array: &ArrayRef,
    outer: Option<&NullBuffer>,
    out: &mut Vec<(ArrayRef, Option<NullBuffer>)>,
) {
    let Some(parent) = array.as_struct_opt() else {
        return out.push((array.clone(), outer.cloned()));
    };
    let visible = NullBuffer::union(parent.nulls(), outer);
    out.push((array.clone(), visible.clone()));
    parent.columns().iter().for_each(|child| flatten(child, visible.as_ref(), out));
}

impl StripeBuilder {
    /// Fails if the schema cannot be stored, or the options do not suit it.
    pub fn new(schema: SchemaRef, options: WriteOptions) -> Result<Self> {
        let claim = Claim::new(options.memory / 4 * 3);
        Self::with_claim(schema, options, claim)
    }

    /// For a caller that has a budget of its own, and ends each stripe in time.
    pub(crate) fn without_budget(schema: SchemaRef, options: WriteOptions) -> Result<Self> {
        Self::with_claim(schema, options.memory(usize::MAX), Claim::new(0))
    }

    fn with_claim(schema: SchemaRef, mut options: WriteOptions, claim: Claim) -> Result<Self> {
        options.check()?;
        options.threads = dally_threads::count(options.threads);
        let (_, fingerprint) = schema::write(&schema)?;
        let layout = Layout::new(&schema);
        let descriptions = describe_all(&schema, &layout, &options)?;
        let buffers = descriptions.into_iter().map(Arc::new).map(Buffer::new).collect();
        let nodes = layout.nodes();
        Ok(Self {
            schema,
            fingerprint,
            nodes,
            _claim: claim,
            options,
            buffers,
            rows: 0,
            held_bytes: 0,
            unavoidable_bytes: 0,
        })
    }

    /// Rows in the open stripe.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Whether the stripe has all the rows or bytes that the options allow.
    pub fn is_full(&self) -> bool {
        self.rows >= self.options.stripe_rows
            || self.rows > 0
                && self.held_bytes
                    >= (self.options.memory / 2)
                        .max(self.unavoidable_bytes + self.options.memory / 4)
    }

    /// Fails unless `batch` has the schema's names and types, and nulls only where it allows them.
    pub fn check(&self, batch: &RecordBatch) -> Result<()> {
        let (ours, theirs) = (self.schema.fields(), batch.schema_ref().fields());
        if ours.len() != theirs.len() {
            let (ours, theirs) = (ours.len(), theirs.len());
            return Err(invalid(format!(
                "the batch has {theirs} columns, but the file has {ours}"
            )));
        }
        for ((ours, theirs), array) in ours.iter().zip(theirs).zip(batch.columns()) {
            let (name, expected, found) = (ours.name(), ours.data_type(), array.data_type());
            let fault = if name != theirs.name() {
                format!("is named {:?} in the batch", theirs.name())
            } else if expected != found {
                format!("is {expected} in the file but {found} in the batch")
            } else if !ours.is_nullable() && array.null_count() > 0 {
                "is not nullable but holds a null".to_owned()
            } else {
                continue;
            };
            return Err(invalid(format!("column {name:?} {fault}")));
        }
        Ok(())
    }

    /// Copies some of a [checked](Self::check) batch's rows, from `start`, and says how many.
    /// If none, the stripe must end first.
    pub fn push(&mut self, batch: &RecordBatch, start: usize) -> Result<usize> {
        if self.is_full() {
            return Ok(0);
        }
        let mut count = self.step(batch, start);
        loop {
            match self.copy(batch, start..start + count) {
                Ok(()) => return Ok(count),
                Err((_, Refusal::Overflow)) if self.rows > 0 => return Ok(0),
                Err((_, Refusal::Overflow)) if count > 1 => count /= 2,
                Err((node, refusal)) => return Err(self.explain(node, refusal)),
            }
            self.buffers.iter_mut().for_each(|buffer| drop(buffer.take()));
        }
    }

    fn explain(&self, node: usize, refusal: Refusal) -> Error {
        let error = match refusal {
            Refusal::Failed(error) => error,
            Refusal::Overflow => over_limit(
                "one row passes 2 GiB, or has more values than its keys or run ends can count",
            ),
        };
        self.buffers[node].description.locate(error)
    }

    /// How many rows to copy at once, so that the budget is never passed by much.
    fn step(&self, batch: &RecordBatch, start: usize) -> usize {
        let most = (self.options.memory / 16).min(MAX_WEIGHT / 8);
        let mut count = (batch.num_rows() - start).min(self.options.stripe_rows - self.rows);
        while count > 1 {
            let weights = batch.columns().iter().map(|array| weigh(array, start..start + count));
            let weight = weights.fold(0, usize::saturating_add);
            if weight <= most {
                break;
            }
            // Rows can be so uneven that an even share would shed them one at a time.
            let share = (count as f64 * most as f64 / weight as f64) as usize;
            count = share.min(count - count.div_ceil(8)).max(1);
        }
        count
    }

    /// Cuts `rows` of each node into pieces, and gathers those into jobs worth a thread's while.
    fn jobs(&mut self, batch: &RecordBatch, rows: Range<usize>) -> Vec<Vec<(usize, Piece)>> {
        let mut arrays = Vec::with_capacity(self.buffers.len());
        batch.columns().iter().for_each(|column| flatten(column, None, &mut arrays));
        let (mut jobs, mut job, mut job_weight) = (Vec::new(), Vec::new(), 0);
        for (node, (buffer, (array, visible))) in self.buffers.iter_mut().zip(arrays).enumerate() {
            let description = &buffer.description;
            let weight = if description.is_struct() { 0 } else { weigh(&array, rows.clone()) };
            let pieces = weight.div_ceil(SEGMENT_WEIGHT).max(rows.len().div_ceil(SEGMENT_ROWS));
            let size = rows.len().div_ceil(if description.is_stateless { pieces } else { 1 });
            for start in rows.clone().step_by(size) {
                let piece = Piece {
                    description: description.clone(),
                    array: array.clone(),
                    visible: visible.clone(),
                    rows: start..rows.end.min(start + size),
                    lowerer: buffer.lowerer.take(),
                };
                job.push((node, piece));
                job_weight += weight / rows.len().div_ceil(size) + 256;
                if job_weight >= SEGMENT_WEIGHT / 4 {
                    jobs.push(std::mem::take(&mut job));
                    job_weight = 0;
                }
            }
        }
        jobs.extend((!job.is_empty()).then_some(job));
        jobs
    }

    /// Adds `rows` to every node, or to none.
    fn copy(&mut self, batch: &RecordBatch, rows: Range<usize>) -> Result<(), (usize, Refusal)> {
        let lower = |(node, mut piece): (usize, Piece)| (node, piece.lower(), piece.lowerer);
        let work = move |job: Vec<_>| job.into_iter().map(lower).collect::<Vec<_>>();
        let done = dally_threads::map(self.options.threads, self.jobs(batch, rows.clone()), work);
        // Joining segments can add bitmaps, so only a lone row may come near the limit.
        let most = if self.rows + rows.len() == 1 { MAX_WEIGHT } else { MAX_WEIGHT / 2 };
        let (mut segments, mut refused, mut sum) = (Vec::new(), None, (usize::MAX, 0));
        for (node, lowered, lowerer) in done.into_iter().flatten() {
            self.buffers[node].lowerer = lowerer;
            let before = if sum.0 == node { sum.1 } else { self.buffers[node].weight };
            match lowered {
                Ok((segment, weight)) if before + weight <= most => {
                    sum = (node, before + weight);
                    segments.push((node, segment, weight));
                }
                other => {
                    refused = refused.or(Some((node, other.err().unwrap_or(Refusal::Overflow))))
                }
            }
        }
        refused.map_or(Ok(()), Err)?;
        for (node, segment, weight) in segments {
            self.buffers[node].push(segment, weight).map_err(|error| (node, error.into()))?;
        }
        if self.rows == 0 {
            self.unavoidable_bytes = self.buffers.iter().map(Buffer::dictionary_bytes).sum();
        }
        self.rows += rows.len();
        self.held_bytes = self.buffers.iter().map(Buffer::capacity).sum();
        Ok(())
    }

    /// Encodes the open stripe, which has rows, and starts another. The entry has no offset yet.
    pub fn finish(&mut self, sink: &mut dyn Write) -> Result<StripeEntry> {
        let buffers = self.buffers.iter_mut().map(Buffer::take).collect();
        let (rows, mut placer) = (std::mem::take(&mut self.rows), Placer::new(sink, self.nodes));
        self.held_bytes = 0;
        flush(buffers, rows, &self.options, &mut placer)?;
        placer.finish(rows as u32, self.fingerprint)
    }
}
