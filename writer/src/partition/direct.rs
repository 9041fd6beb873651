//! Encoding gathered values as they are, without their going through Arrow and back.

use std::io::Write;
use std::sync::Arc;

use arrow_schema::Schema;
use dally_format::error::Result;
use dally_format::layout::{Layout, Variants};
use dally_format::metadata::StripeEntry;
use dally_format::values::Values;

use crate::WriteOptions;
use crate::buffer::{Buffer, Segment};
use crate::description::Description;
use crate::flush::flush;
use crate::placement::Placer;
use crate::target::Targets;

/// Makes stripes with plain maps, of a schema in which each column is one stream.
pub(super) struct Direct {
    columns: Vec<Arc<Description>>,
    fingerprint: u64,
    pub has_maps: bool,
}

impl Direct {
    /// `None` if a column is a struct or a Variant, or holds dictionaries or runs.
    pub fn new(schema: &Schema, fingerprint: u64) -> Option<Self> {
        let layout = Layout::new(schema, Variants::AsStructs);
        let describe = |column| {
            let (node, path) = (layout.column(schema, column), schema.field(column).name().clone());
            let description = Description::new(node, path, false);
            (description.is_stateless && !description.is_struct()).then(|| Arc::new(description))
        };
        let columns: Vec<_> = (0..schema.fields().len()).map(describe).collect::<Option<_>>()?;
        let has_maps = columns.iter().any(|column| column.node.map_fields().is_some());
        Some(Self { columns, fingerprint, has_maps })
    }

    pub fn encode(
        &self,
        columns: Vec<Values>,
        rows: usize,
        options: &WriteOptions,
        sink: &mut dyn Write,
    ) -> Result<StripeEntry> {
        let fill = |(values, description): (Values, &Arc<Description>)| {
            let values = if description.node.has_gaps { values } else { values.into_parts().1 };
            let (mut buffer, weight) = (Buffer::new(description.clone(), 0), values.weight());
            buffer.push(Segment::Plain(values), weight).map(|()| buffer)
        };
        let buffers = columns.into_iter().zip(&self.columns).map(fill).collect::<Result<_>>()?;
        let mut placer = Placer::new(sink, self.columns.len());
        flush(buffers, rows, (options, &Targets::default()), &|_| true, &mut |output| {
            placer.place(output)
        })?;
        Ok(placer.finish(rows as u32, self.fingerprint)?.entry)
    }
}
