//! What the blocking and the async reader share: a query, and the settings it is read with.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::{DataType, FieldRef, Fields, Schema};
use arrow_select::filter::filter_record_batch;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderBuilder, ArrowReaderMetadata, ArrowReaderOptions, RowSelection, RowSelectionPolicy,
};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
use serde::Deserialize;

use crate::filter::{Condition, all_hold, row_filter};

#[derive(Deserialize)]
pub struct Query {
    /// All columns if empty.
    columns: Vec<String>,
    pub conditions: Vec<Condition>,
    /// Row numbers, ascending. All rows if empty.
    rows: Vec<usize>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    batch_rows: Option<usize>,
    pub mapped: bool,
    /// Read with the async reader, over a modelled network.
    pub round_trip_ms: Option<u64>,
    pub connections: Option<usize>,
    /// On the network, ranges this near share a request.
    pub max_gap: Option<u64>,
    /// On the network, larger requests are split.
    pub max_request: Option<u64>,
    /// On the network, neither time nor count opening the file and reading this row first.
    pub after_row: Option<usize>,
    /// Strings as `Utf8View`.
    views: bool,
    /// Skip rows with selectors, however short the runs.
    selectors: bool,
    /// Read all rows, and filter the batches.
    afterwards: bool,
    /// Skip the row groups that a Bloom filter rules out.
    pub bloom: bool,
}

impl Query {
    pub fn of_row(row: usize) -> Self {
        Self { columns: Vec::new(), conditions: Vec::new(), rows: vec![row] }
    }

    pub fn skips_rows(&self) -> bool {
        !self.conditions.is_empty() || !self.rows.is_empty()
    }

    /// Whether the query goes by numbers, and none is in this group.
    pub fn skips_group(&self, metadata: &ParquetMetaData, group: usize) -> bool {
        self.selection(metadata, group).is_some_and(|rows| !rows.selects_any())
    }

    /// The offset index is what skips pages. Without it, a page of a file that is not in memory
    /// also takes a second read, for its header. No query here can use the column index.
    pub fn metadata_options(&self, options: &Options) -> ArrowReaderOptions {
        let reads_pages = !options.mapped && options.round_trip_ms.is_none();
        let is_needed = reads_pages || self.skips_rows();
        let policy = if is_needed { PageIndexPolicy::Optional } else { PageIndexPolicy::Skip };
        ArrowReaderOptions::new().with_offset_index_policy(policy)
    }

    /// The rows of a group that are wanted by number, if the query goes by numbers.
    fn selection(&self, metadata: &ParquetMetaData, group: usize) -> Option<RowSelection> {
        if self.rows.is_empty() {
            return None;
        }
        let first = metadata.row_groups()[..group].iter().map(|g| g.num_rows() as usize).sum();
        let count = metadata.row_group(group).num_rows() as usize;
        let [start, end] = [first, first + count].map(|at| self.rows.partition_point(|&r| r < at));
        let ranges = self.rows[start..end].iter().map(|row| row - first..row - first + 1);
        Some(RowSelection::from_consecutive_ranges(ranges, count))
    }

    /// Sets up the reader of one row group.
    pub fn apply<T>(
        &self,
        reader: ArrowReaderBuilder<T>,
        group: usize,
        options: &Options,
    ) -> Result<ArrowReaderBuilder<T>> {
        let mut reader =
            reader.with_row_groups(vec![group]).with_batch_size(options.batch_rows.unwrap_or(8192));
        if !self.columns.is_empty() {
            let tested = self.conditions.iter().map(|condition| &condition.column);
            let names = self.columns.iter().chain(tested.filter(|_| options.afterwards));
            let roots = names.map(|name| reader.schema().index_of(name));
            let roots = roots.collect::<Result<Vec<_>, _>>()?;
            let projection = ProjectionMask::roots(reader.parquet_schema(), roots);
            reader = reader.with_projection(projection);
        }
        if !self.conditions.is_empty() && !options.afterwards {
            let filter = row_filter(&self.conditions, reader.parquet_schema());
            reader = reader.with_row_filter(filter);
        }
        if let Some(selection) = self.selection(reader.metadata(), group) {
            reader = reader.with_row_selection(selection);
        }
        if options.selectors {
            reader = reader.with_row_selection_policy(RowSelectionPolicy::Selectors);
        }
        Ok(reader)
    }

    /// Does to a batch what [`Self::apply`] left undone.
    pub fn finish(&self, batch: RecordBatch, options: &Options) -> Result<RecordBatch> {
        if !options.afterwards || self.conditions.is_empty() {
            return Ok(batch);
        }
        let passes = all_hold(&self.conditions, &batch)?;
        let is_output = |place: &usize| {
            self.columns.is_empty()
                || self.columns.contains(batch.schema_ref().field(*place).name())
        };
        let output: Vec<_> = (0..batch.num_columns()).filter(is_output).collect();
        Ok(filter_record_batch(&batch.project(&output)?, &passes)?)
    }
}

impl Options {
    /// The metadata, with the types that strings are to be read as.
    pub fn retype(&self, metadata: ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
        if !self.views {
            return Ok(metadata);
        }
        let fields: Fields = metadata.schema().fields().iter().map(with_views).collect();
        let settings = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        Ok(ArrowReaderMetadata::try_new(metadata.metadata().clone(), settings)?)
    }
}

fn with_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::List(item) => DataType::List(with_views(item)),
        DataType::Map(entries, sorted) => DataType::Map(with_views(entries), *sorted),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(with_views).collect()),
        other => other.clone(),
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
