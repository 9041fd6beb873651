//! Encoding sorted rows as segments, many at a time.

use std::ops::Range;
use std::sync::Arc;

use dally_format::error::Result;
use dally_format::metadata::StripeEntry;
use dally_format::stream::Effort;

use super::direct::Direct;
use super::sorted::{Gathered, SortedRows, Span};
use crate::{MapLayout, StripeBuilder, WriteOptions};

/// In fewer rows, a stream for each key costs more in metadata and time than it saves.
const LEAST_FLAT_ROWS: usize = 1024;
/// Below this for each column, trying encodings costs more than using them.
const BRIEF_COLUMN_WEIGHT: usize = 128 << 10;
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
    (options.budget() / 16).clamp(1, 256 << 20)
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
            if wave_weight >= options.budget() / 4 {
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
    direct: &Option<Arc<Direct>>,
    options: &WriteOptions,
    mut write: impl FnMut(Segments) -> Result<()>,
) -> Result<()> {
    let rows = Arc::new(rows);
    for jobs in plan(&rows, options) {
        let threads = (options.workers().count() / jobs.len().max(1)).max(1);
        let (rows, direct, own) = (rows.clone(), direct.clone(), options.clone().threads(threads));
        let work = move |spans: Range<usize>| {
            let (direct, (builders, out)) = (direct.as_deref(), Default::default());
            Encoder { rows: &rows, direct, options: &own, builders, out }.run(&rows.spans[spans])
        };
        options.workers().map(jobs, work).try_for_each(|done| write(done?))?;
    }
    Ok(())
}

struct Encoder<'a> {
    rows: &'a SortedRows,
    direct: Option<&'a Direct>,
    options: &'a WriteOptions,
    /// By whether maps are plain, and whether the effort is brief.
    builders: [[Option<StripeBuilder>; 2]; 2],
    out: Segments,
}

impl Encoder<'_> {
    fn run(mut self, spans: &[Span]) -> Result<Segments> {
        let mut brief = self.options.clone();
        brief.effort = Effort::Brief;
        for spans in spans.chunk_by(|a, b| a.partition == b.partition) {
            let rows: usize = spans.iter().map(|span| span.rows as usize).sum();
            let weight: usize = spans.iter().map(|span| self.rows.expected_weight(span)).sum();
            let is_brief = weight < BRIEF_COLUMN_WEIGHT * self.rows.schema.fields().len();
            let options =
                if is_brief && self.options.effort == Effort::Fast { &brief } else { self.options };
            let is_plain = match options.maps {
                MapLayout::Auto => rows < LEAST_FLAT_ROWS,
                other => other == MapLayout::Plain,
            };
            match self.direct.filter(|direct| is_plain || !direct.has_maps) {
                Some(direct) if rows <= options.stripe_rows => {
                    self.directly(direct, spans, options)?
                }
                _ => self.through_arrow(spans, is_plain, options)?,
            }
        }
        Ok(self.out)
    }

    /// The plan went by averages, which a partition of unusually heavy rows can pass by far.
    fn most_weight(&self) -> usize {
        2 * segment_weight(self.options)
    }

    fn directly(
        &mut self,
        direct: &Direct,
        mut spans: &[Span],
        options: &WriteOptions,
    ) -> Result<()> {
        while let Some(&Span { partition, .. }) = spans.first() {
            let Gathered { columns, rows, .. } = self.rows.gather(&mut spans, self.most_weight());
            let entry = direct.encode(columns, rows, options, &mut self.out.bytes)?;
            self.out.entries.push((partition, entry));
        }
        Ok(())
    }

    fn through_arrow(
        &mut self,
        mut spans: &[Span],
        is_plain: bool,
        options: &WriteOptions,
    ) -> Result<()> {
        let (partition, most, mut held) = (spans[0].partition, self.most_weight(), 0);
        let builder = match &mut self.builders[usize::from(is_plain)]
            [usize::from(options.effort == Effort::Brief)]
        {
            Some(builder) => builder,
            none => {
                let maps = if is_plain { MapLayout::Plain } else { options.maps };
                // Segments are cut here, so the builder can take each batch in one step.
                let options = options.clone().maps(maps);
                none.insert(StripeBuilder::without_budget(self.rows.schema.clone(), options)?)
            }
        };
        builder.expect_rows(spans.iter().map(|span| span.rows as usize).sum());
        let mut finish = |builder: &mut StripeBuilder| -> Result<()> {
            if builder.rows() > 0 {
                self.out.entries.push((partition, builder.finish(&mut self.out.bytes)?.entry));
            }
            Ok(())
        };
        while !spans.is_empty() {
            let gathered = self.rows.gather(&mut spans, most - held);
            held += gathered.weight;
            let (batch, mut done) = (self.rows.raise(gathered)?, 0);
            while done < batch.num_rows() {
                match builder.push(&batch, done)? {
                    0 => finish(builder)?,
                    taken => done += taken,
                }
            }
            drop(batch);
            if held >= most || spans.is_empty() {
                finish(builder)?;
                held = 0;
            }
        }
        Ok(())
    }
}
