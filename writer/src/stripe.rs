//! Filling one stripe at a time.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::SchemaRef;
use dally_format::error::{Error, Result, invalid, over_limit};
use dally_format::layout::{Layout, Variants};
use dally_format::limits::MAX_WEIGHT;
use dally_format::metadata::schema;
use dally_format::values::{Refusal, weigh};
use dally_memory::Claim;

use crate::buffer::{Buffer, Piece, SEGMENT_WEIGHT, Segment, segment_weight};
use crate::description::describe_all;
use crate::flatmap::SEGMENT_ROWS;
use crate::flush::{BUDGETED_THREADS, flush};
use crate::options::WriteOptions;
use crate::placement::{Output, Placer, Written};
use crate::reservation::Reservation;
use crate::target::{Target, Targets};

/// For each row that a stripe may have, it repeats this much of an unordered dictionary that the
/// batches share. More would make a file grow with its stripes times its dictionary.
const REPEATED_ROW_BYTES: usize = 32;
/// A stripe is taken to have at least this many rows, so that short ones keep a category too.
const LEAST_REPEATING_ROWS: usize = 4096;

/// About what a row takes while it is sorted or indexed, beside its values.
const TARGET_ROW_BYTES: usize = 32;
/// And an entry of a map whose keys are indexed.
const INDEXED_ENTRY_BYTES: usize = 16;

/// Copies rows until a stripe is full, and then encodes them.
pub struct StripeBuilder {
    schema: SchemaRef,
    fingerprint: u64,
    nodes: usize,
    options: WriteOptions,
    targets: Targets,
    /// One for each node, in their order.
    buffers: Vec<Buffer>,
    rows: usize,
    held_bytes: usize,
    /// What encoding the open stripe will take beside the bytes held.
    working_bytes: usize,
    /// The open stripe keeps an unordered dictionary whole up to this weight.
    whole_bytes: usize,
    /// The dictionaries of the first rows, which the next stripe would need all over again.
    unavoidable_bytes: usize,
    /// Keeps one stripe's memory for the next.
    _claim: Claim,
    reservation: Reservation,
}

fn repeated_bytes(options: &WriteOptions) -> usize {
    REPEATED_ROW_BYTES.saturating_mul(options.stripe_rows.max(LEAST_REPEATING_ROWS))
}

/// Each node's array, and the rows that are not hidden from it. `buffers` are those of all nodes.
fn flatten(
    buffers: &[Buffer],
    array: &ArrayRef,
    outer: Option<&NullBuffer>,
    out: &mut Vec<(ArrayRef, Option<NullBuffer>)>,
) {
    let Some(parent) = array.as_struct_opt().filter(|_| buffers[out.len()].description.is_struct())
    else {
        return out.push((array.clone(), outer.cloned()));
    };
    let visible = NullBuffer::union(parent.nulls(), outer);
    out.push((array.clone(), visible.clone()));
    parent.columns().iter().for_each(|child| flatten(buffers, child, visible.as_ref(), out));
}

impl StripeBuilder {
    /// Fails if the schema cannot be stored, or the options do not suit it.
    pub fn new(schema: SchemaRef, options: WriteOptions) -> Result<Self> {
        let claim = Claim::new(options.budget() / 4 * 3);
        // The first stripe has room for more, so that a whole table keeps a large category too.
        let whole_bytes = repeated_bytes(&options).max(options.budget() / 8);
        Self::with_claim(schema, options, claim, whole_bytes)
    }

    /// As [`Self::new`], for stripes whose unordered dictionaries have only the values that they use.
    pub fn without_unused_values(schema: SchemaRef, options: WriteOptions) -> Result<Self> {
        let claim = Claim::new(options.budget() / 4 * 3);
        Self::with_claim(schema, options, claim, 0)
    }

    /// For a caller that has a budget of its own, and ends each stripe in time.
    pub(crate) fn without_budget(schema: SchemaRef, options: WriteOptions) -> Result<Self> {
        Self::with_claim(schema, options.without_budget(), Claim::new(0), 0)
    }

    fn with_claim(
        schema: SchemaRef,
        options: WriteOptions,
        claim: Claim,
        whole_bytes: usize,
    ) -> Result<Self> {
        options.check()?;
        let (_, fingerprint) = schema::write(&schema, Variants::ByPath)?;
        let layout = Layout::new(&schema, Variants::ByPath);
        let descriptions = describe_all(&schema, &layout, &options)?;
        let descriptions = Vec::from_iter(descriptions.into_iter().map(Arc::new));
        let targets = Targets::new((&schema, &layout), &descriptions, &options)?;
        let buffers = descriptions.into_iter().map(|one| Buffer::new(one, whole_bytes)).collect();
        let nodes = layout.nodes();
        Ok(Self {
            schema,
            fingerprint,
            nodes,
            _claim: claim,
            reservation: Reservation::new(&options),
            options,
            targets,
            buffers,
            rows: 0,
            held_bytes: 0,
            working_bytes: 0,
            whole_bytes,
            unavoidable_bytes: 0,
        })
    }

    /// Rows in the open stripe.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Whether the stripe has all the rows or bytes that the options allow.
    pub fn is_full(&self) -> bool {
        let (memory, row_bytes) =
            (self.options.budget(), self.held_bytes.saturating_sub(self.unavoidable_bytes));
        let holds_half = self.held_bytes >= memory / 2 && row_bytes >= memory / 4;
        // The rest is for the next step's rows, and for what the pool keeps idle.
        let is_too_heavy = row_bytes + self.working_bytes >= memory / 8 * 7;
        self.rows >= self.options.stripe_rows
            || self.rows > 0 && (holds_half || is_too_heavy || self.reservation.is_wanted_back())
    }

    /// Has the stripe that is about to start, which will have about `rows` rows, keep the unordered
    /// dictionaries that so many rows repay.
    pub(crate) fn expect_rows(&mut self, rows: usize) {
        self.whole_bytes = REPEATED_ROW_BYTES * rows.max(LEAST_REPEATING_ROWS / 16);
        self.take_buffers();
    }

    fn take_buffers(&mut self) -> Vec<Buffer> {
        self.buffers.iter_mut().map(|buffer| buffer.take(self.whole_bytes)).collect()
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

    /// Copies a [checked](Self::check) batch's rows from `done` on, and counts them in `done`. Says
    /// whether the stripe must end, after which the caller asks again.
    pub fn fill(&mut self, batch: &RecordBatch, done: &mut usize) -> Result<bool> {
        while *done < batch.num_rows() {
            let taken = self.push(batch, *done)?;
            *done += taken;
            if taken == 0 || self.is_full() {
                return Ok(true);
            }
        }
        Ok(false)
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
            self.take_buffers();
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
        let most = (self.options.budget() / 16).min(MAX_WEIGHT / 8);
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
        batch.columns().iter().for_each(|column| flatten(&self.buffers, column, None, &mut arrays));
        let (mut jobs, mut job, mut job_weight) = (Vec::new(), Vec::new(), 0);
        for (node, (buffer, (array, visible))) in self.buffers.iter_mut().zip(arrays).enumerate() {
            let description = &buffer.description;
            let weight = if description.is_struct() { 0 } else { weigh(&array, rows.clone()) };
            let pieces =
                weight.div_ceil(segment_weight(description)).max(rows.len().div_ceil(SEGMENT_ROWS));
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
        let done = self.options.workers().map(self.jobs(batch, rows.clone()), work);
        // Joining segments can add bitmaps, so only a lone row may come near the limit.
        let most = if self.rows + rows.len() == 1 { MAX_WEIGHT } else { MAX_WEIGHT / 2 };
        let (mut segments, mut refused, mut sum) = (Vec::new(), None, (usize::MAX, 0));
        for (node, lowered, lowerer) in done.flatten() {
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
        let mut heaviest = [0; BUDGETED_THREADS];
        for buffer in &self.buffers {
            heaviest[0] = heaviest[0].max(buffer.working_bytes(self.rows, &self.options));
            heaviest.sort_unstable();
        }
        self.working_bytes = heaviest.iter().sum::<usize>().max(self.bytes_for_targets());
        self.reservation.resize(self.held_bytes + self.working_bytes);
        Ok(())
    }

    /// What sorting the open stripe or indexing it will take, which is over before it is encoded.
    fn bytes_for_targets(&self) -> usize {
        let Targets { indexed, sorted_by } = &self.targets;
        let weight = |target: &Target| match target.order {
            Some(_) => TARGET_ROW_BYTES * self.rows,
            None => {
                let segments = self.buffers[target.buffer].segments.iter();
                INDEXED_ENTRY_BYTES * segments.map(Segment::entries).sum::<usize>()
            }
        };
        let moved = self.buffers.iter().take_while(|_| !sorted_by.is_empty());
        let sorting = moved.map(|buffer| buffer.weight + TARGET_ROW_BYTES * self.rows);
        indexed.iter().map(|one| BUDGETED_THREADS * weight(one)).chain(sorting).max().unwrap_or(0)
    }

    /// Encodes the open stripe, which has rows, and starts another.
    pub fn finish(&mut self, sink: &mut dyn Write) -> Result<Written> {
        let (rows, mut placer) = (self.rows, Placer::new(sink, self.nodes));
        self.drain(&|_| true, &mut |output| placer.place(output))?;
        placer.finish(rows as u32, self.fingerprint)
    }

    /// As [`Self::finish`], but hands over the parts, and only of the nodes that are to be stored.
    pub(crate) fn drain(
        &mut self,
        is_stored: &dyn Fn(usize) -> bool,
        place: &mut dyn FnMut(Output) -> Result<()>,
    ) -> Result<()> {
        self.whole_bytes = self.whole_bytes.min(repeated_bytes(&self.options));
        let (buffers, rows) = (self.take_buffers(), std::mem::take(&mut self.rows));
        (self.held_bytes, self.working_bytes) = (0, 0);
        let flushed = flush(buffers, rows, (&self.options, &self.targets), is_stored, place);
        self.reservation.resize(0);
        flushed
    }
}
