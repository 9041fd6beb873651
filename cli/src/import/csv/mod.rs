//! CSV and TSV. Several files are joined by column name.

mod cells;
mod layout;
mod quotes;
mod rows;
mod survey;

use std::iter;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

pub use self::cells::NULL_MARKS;
use self::cells::RowKind;
use self::layout::Layout;
use self::rows::{Block, Cell};
use self::survey::Survey;
use super::input::Input;
use super::values::{Conventions, Notation, ScalarBuilder};
use super::{Import, ImportOptions};
use crate::terminal::quoted;
use crate::units::counted;
use crate::{background, spelling};

pub fn open(inputs: Vec<Input>, options: &ImportOptions) -> Result<Import> {
    let mut survey = Survey::default();
    let (mut files, mut empty) = (Vec::new(), Vec::new());
    for input in inputs {
        match survey.read(&input, options).with_context(|| input.name.clone())? {
            Some(layout) => files.push((input, layout)),
            None => empty.push(input.name),
        }
    }
    let Survey { mut columns, mut notes } = survey;
    let empty_files = counted(empty.len() as u64, "empty file");
    match (&empty[..], files.is_empty()) {
        ([], _) => {}
        ([name], true) => bail!("{name}: the file is empty: it has no header"),
        (_, true) => bail!("the input has {empty_files} and no header"),
        ([name], false) => notes.push(format!("{name}: skipped, because it is empty")),
        ([name, ..], false) => notes.push(format!("skipped {empty_files}, such as {name}")),
    }
    columns.retain(|_, column| column.is_used);

    let declared = options.schema.clone().unwrap_or_default();
    if let Some(name) = declared.names().find(|&name| !columns.contains_key(name)) {
        let (hint, name) = (spelling::hint(name, columns.keys()), quoted(name));
        bail!("--schema names the column {name}, which the input does not have{hint}");
    }
    let delimiters: Vec<_> = files.iter().map(|(_, layout)| layout.dialect.delimiter).collect();
    let typed = columns.iter().filter(|(name, _)| declared.get(name) != Some(&DataType::Utf8));
    let evidence: Vec<_> = typed.map(|(_, column)| &column.evidence).collect();
    let conventions = Conventions::new(&evidence, options, &delimiters);

    let (mut fields, mut notations) = (Vec::new(), Vec::new());
    for (name, column) in &columns {
        let mut note = |remark| notes.push(format!("column {}: {remark}", quoted(name)));
        let (data_type, notation) = (column.evidence)
            .resolve(declared.get(name), &conventions, &mut note)
            .and_then(|(data_type, notation)| {
                ScalarBuilder::new(&data_type, notation, 0).map(|_| (data_type, notation))
            })
            .with_context(|| format!("column {}", quoted(name)))?;
        column.remarks(&data_type, options).for_each(note);
        fields.push(Field::new(name, data_type, true));
        notations.push(notation);
    }

    let schema = Arc::new(Schema::new(fields));
    let table = Arc::new(Table { schema: schema.clone(), notations, options: options.clone() });
    let batches = super::chain(files, move |input, layout| {
        let place = |column: &layout::Column| columns.get_index_of(&column.name);
        let places: Vec<_> = layout.columns.iter().map(place).collect();
        let (mut blocks, table) = (layout.reopen(input, &table.options)?, table.clone());
        let blocks = iter::from_fn(move || blocks.next_block().transpose());
        Ok(Box::new(background::map(blocks, move |block| table.build(&block, &layout, &places))))
    });
    Ok(Import { schema, batches, notes })
}

/// What the first pass decided.
struct Table {
    schema: SchemaRef,
    notations: Vec<Notation>,
    options: ImportOptions,
}

impl Table {
    /// `places` says where in the table each of the file's columns goes.
    fn build(
        &self,
        block: &Block,
        layout: &Layout,
        places: &[Option<usize>],
    ) -> Result<RecordBatch> {
        let builder = |place: usize| {
            let data_type = self.schema.field(place).data_type();
            ScalarBuilder::new(data_type, self.notations[place], block.len())
        };
        let builders = places.iter().map(|place| place.map(builder).transpose());
        let mut builders = builders.collect::<Result<Vec<_>>>()?;

        let mut rows = 0;
        for row in block.rows() {
            let RowKind::Data = cells::classify(row, layout, &self.options)? else { continue };
            let mut cells = row.cells();
            for (index, builder) in builders.iter_mut().enumerate() {
                let is_given = |cell: &Cell| !(layout.quotes_all && cell.raw.is_empty());
                let cell = cells.next().filter(is_given).unwrap_or_default();
                let Some(builder) = builder else { continue };
                self.push(builder, cell).with_context(|| {
                    let name = quoted(&layout.columns[index].name);
                    format!("line {}, column {} ({name})", row.line, index + 1)
                })?;
            }
            rows += 1;
        }

        let mut arrays = vec![None; self.notations.len()];
        for (place, builder) in places.iter().flatten().zip(builders.into_iter().flatten()) {
            arrays[*place] = Some(builder.finish()?);
        }
        let arrays = (arrays.into_iter().zip(self.schema.fields()))
            .map(|(array, field)| array.unwrap_or_else(|| new_null_array(field.data_type(), rows)));
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), arrays.collect(), &options)?)
    }

    #[inline]
    fn push(&self, builder: &mut ScalarBuilder, cell: Cell) -> Result<()> {
        if builder.is_text() {
            if let Some(text) = cells::text(cell, &self.options) {
                return builder.push(&text);
            }
        } else if let Some(text) = cells::value(cell, &self.options) {
            return builder.push(text);
        }
        builder.push_null();
        Ok(())
    }
}
