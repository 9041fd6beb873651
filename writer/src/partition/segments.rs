//! Encoding sorted rows as segments, many at a time.

use std::ops::Range;
use std::sync::Arc;

use dally_format::error::Result;
use dally_format::metadata::StripeEntry;

use super::sorted::{SortedRows, Span};
use crate::{MapLayout, StripeBuilder, WriteOptions};

/// In fewer rows, a stream for each key costs more in metadata and time than it saves.
const LEAST_FLAT_ROWS: usize = 1024;
/// Small segments are encoded together up to this weight, so that they share their set-up.
const JOB_WEIGHT: usize = 512 << 10;

/// Encoded stripes, one after another, and the partition of each.
#[derive(Default)]
pub(super) struct Segments {
    pub bytes: Vec<u8>,
    pub entries: Vec<(u32, StripeEntry)>,
}

/// The weight at which a partition's rows are cut, so that encoding keeps within the budget.
fn segment_weight(options: &WriteOptions) -> usize {
    (options.memory / 16).clamp(1, 256 << 20)
}

/// Ranges of spans, in waves that are small enough to be held encoded all at once.
fn plan(rows: &SortedRows, options: &WriteOptions) -> Vec<Vec<Range<usize>>> {
    let (mut waves, mut wave) = (Vec::new(), Vec::new());
    let (mut start, mut job_weight, mut wave_weight) = (0, 0, 0);
    let mut end = 0;
    for spans in rows.spans.chunk_by(|a, b| a.partition == b.partition) {
        let weight: usize = spans.iter().map(|span| rows.expected_weight(span)).sum();
        let even_share = weight.div_ceil(weight.div_ceil(segment_weight(options)).max(1));
        let (last, mut segment) = (end + spans.len(), 0);
        for span in spans {
            (end, segment) = (end + 1, segment + rows.expected_weight(span));
            if end < last && segment < even_share {
                continue;
            }
            job_weight += std::mem::take(&mut segment);
            if end < last || job_weight >= JOB_WEIGHT || end == rows.spans.len() {
                wave.push(std::mem::replace(&mut start, end)..end);
                wave_weight += std::mem::take(&mut job_weight);
            }
            if wave_weight >= options.memory / 4 {
                waves.push(std::mem::take(&mut wave));
                wave_weight = 0;
            }
        }
    }
    waves.push(wave);
    waves
}

/// Encodes all `rows`, and gives the segments to `write` in the order of their partitions.
pub(super) fn encode(
    rows: SortedRows,
    options: &WriteOptions,
    mut write: impl FnMut(Segments) -> Result<()>,
) -> Result<()> {
    let rows = Arc::new(rows);
    for jobs in plan(&rows, options) {
        let threads = (options.threads / jobs.len().max(1)).max(1);
        let (rows, own) = (rows.clone(), options.clone().threads(threads));
        let work = move |spans: Range<usize>| Encoder::new(&rows, &own).run(&rows.spans[spans]);
        dally_threads::for_each_in_order(options.threads, jobs, work, |done| write(done?))?;
    }
    Ok(())
}

struct Encoder<'a> {
    rows: &'a SortedRows,
    options: &'a WriteOptions,
    /// For large segments and for small ones.
    builders: [Option<StripeBuilder>; 2],
    out: Segments,
}

impl<'a> Encoder<'a> {
    fn new(rows: &'a SortedRows, options: &'a WriteOptions) -> Self {
        Self { rows, options, builders: [None, None], out: Segments::default() }
    }

    fn run(mut self, spans: &[Span]) -> Result<Segments> {
        for spans in spans.chunk_by(|a, b| a.partition == b.partition) {
            self.partition(spans)?;
        }
        Ok(self.out)
    }

    fn partition(&mut self, mut spans: &[Span]) -> Result<()> {
        let rows: usize = spans.iter().map(|span| span.rows as usize).sum();
        let is_small = rows < LEAST_FLAT_ROWS && self.options.maps == MapLayout::Auto;
        let builder = match &mut self.builders[usize::from(is_small)] {
            Some(builder) => builder,
            none => {
                let maps = if is_small { MapLayout::Plain } else { self.options.maps };
                // Segments are cut here, so the builder can take each batch in one step.
                let options = self.options.clone().maps(maps).memory(usize::MAX);
                none.insert(StripeBuilder::new(self.rows.schema.clone(), options)?)
            }
        };
        let (partition, Segments { bytes, entries }) = (spans[0].partition, &mut self.out);
        let mut finish = |builder: &mut StripeBuilder| -> Result<()> {
            if builder.rows() > 0 {
                entries.push((partition, builder.finish(bytes)?));
            }
            Ok(())
        };
        // The plan went by averages, which a partition of unusually heavy rows can pass by far.
        let (most, mut held) = (2 * segment_weight(self.options), 0);
        while !spans.is_empty() {
            let ((batch, weight), mut done) = (self.rows.gather(&mut spans, most - held)?, 0);
            while done < batch.num_rows() {
                match builder.push(&batch, done)? {
                    0 => finish(builder)?,
                    taken => done += taken,
                }
            }
            drop(batch);
            held += weight;
            if held >= most || spans.is_empty() {
                finish(builder)?;
                held = 0;
            }
        }
        Ok(())
    }
}
