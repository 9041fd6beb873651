//! Putting a stripe together from the streams of another, and from new columns.

mod drop_keys;
mod map;
mod set_keys;
mod stored;

use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use dally_format::error::{Result, over_limit};
use dally_format::layout::Layout;
use dally_format::lookup::{Index, Subject};
use dally_format::metadata::Footer;

pub use self::map::KeyChange;
pub use self::stored::StoredStripe;
use crate::placement::{Output, Placer, Written};
use crate::{StripeBuilder, WriteOptions};

/// Which of the columns that it is given [`Splice::encode`] stores.
#[derive(Clone, Copy)]
pub enum Encode<'a> {
    /// All.
    All,
    /// All, without the values of unordered dictionaries that no row has.
    OnlyUsedValues,
    /// Those for which this is true. The others only go into the indexes and the row copy.
    Only(&'a [bool]),
}

/// The parts of a new stripe. Each column must be added once, in one way or another.
pub struct Splice {
    schema: SchemaRef,
    layout: Layout,
    fingerprint: u64,
    rows: u32,
    parts: Vec<Output>,
}

impl Splice {
    /// A stripe of `rows` for the file that has this footer.
    pub fn new(footer: &Footer, rows: u32) -> Self {
        let (schema, fingerprint) = (footer.schema.clone(), footer.fingerprint);
        Self { schema, layout: footer.layout(), fingerprint, rows, parts: Vec::new() }
    }

    /// Whether `column` has as many nodes as the `old` column, so that the one can be a copy of the
    /// other. A Variant of format 1 does not.
    pub fn can_copy(&self, column: usize, (from, old): (&StoredStripe, usize)) -> bool {
        self.layout.nodes_of(column).len() == from.layout.nodes_of(old).len()
    }

    /// Takes the streams of an `old` column of the same type for `column`.
    pub fn copy(&mut self, column: usize, (from, old): (&StoredStripe, usize)) -> Result<()> {
        let parts = from.column(old)?;
        self.add_moved(parts, column, (from, old));
        Ok(())
    }

    /// As [`Self::copy`] for a map, with a change to some keys. If that would touch most of its
    /// streams, it adds nothing and returns false.
    pub fn change_keys(
        &mut self,
        column: usize,
        (from, old): (&StoredStripe, usize),
        change: KeyChange,
    ) -> Result<bool> {
        let Some(parts) = from.changed_map(old, change)? else { return Ok(false) };
        self.add_moved(parts, column, (from, old));
        Ok(true)
    }

    /// Takes an index of the `old` column that still holds for `column`.
    pub fn copy_index(
        &mut self,
        column: usize,
        (from, old): (&StoredStripe, usize),
        index: &Index,
    ) -> Result<()> {
        let subject = Subject::clone(&index.subject);
        self.add_moved(vec![Output::Index(subject, from.index(index)?)], column, (from, old));
        Ok(())
    }

    fn add_moved(
        &mut self,
        parts: Vec<Output>,
        column: usize,
        (from, old): (&StoredStripe, usize),
    ) {
        let (before, after) = (from.layout.nodes_of(old).start, self.layout.nodes_of(column).start);
        self.parts.extend(parts.into_iter().map(|part| part.renumbered(|at| at - before + after)));
    }

    /// Encodes `batches`, which have the stripe's rows of these `columns`, with the indexes and the
    /// row copy that `options` ask for.
    pub fn encode(
        &mut self,
        columns: &[usize],
        batches: impl Iterator<Item = Result<RecordBatch>>,
        (options, encode): (WriteOptions, Encode),
    ) -> Result<()> {
        let schema = Arc::new(self.schema.project(columns)?);
        let options = options.stripe_rows(self.rows as usize);
        let mut builder = StripeBuilder::without_budget(schema, options)?;
        if !matches!(encode, Encode::OnlyUsedValues) {
            builder.expect_rows(self.rows as usize);
        }
        for batch in batches {
            let (batch, mut done) = (batch?, 0);
            builder.check(&batch)?;
            while done < batch.num_rows() {
                done += Some(builder.push(&batch, done)?).filter(|taken| *taken > 0).ok_or_else(
                    || {
                        over_limit(
                            "a column of one stripe would pass 2 GiB, or have more values than its \
                         keys can count; write the table with shorter stripes first",
                        )
                    },
                )?;
            }
        }
        let own_nodes = |(at, column): (usize, &usize)| {
            let is_stored = if let Encode::Only(stored) = encode { stored[at] } else { true };
            self.layout.nodes_of(*column).map(move |node| (node, is_stored))
        };
        let nodes = Vec::from_iter(columns.iter().enumerate().flat_map(own_nodes));
        builder.drain(&|node| nodes[node].1, &mut |part| {
            self.parts.push(part.renumbered(|node| nodes[node].0));
            Ok(())
        })
    }

    /// Writes the stripe.
    pub fn write(self, sink: &mut dyn Write) -> Result<Written> {
        let mut placer = Placer::new(sink, self.layout.nodes());
        let (lookups, columns): (Vec<_>, _) = self.parts.into_iter().partition(Output::is_lookup);
        lookups.into_iter().chain(columns).try_for_each(|part| placer.place(part))?;
        placer.finish(self.rows, self.fingerprint)
    }
}
