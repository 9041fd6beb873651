//! Gives each dictionary field one dictionary that only ever grows, as an Arrow file requires.

use std::collections::HashMap;
use std::slice;

use anyhow::{Context, Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::{
    AnyDictionaryArray, Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt64Array, make_array,
};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_data::ArrayData;
use arrow_row::{RowConverter, SortField};
use arrow_schema::{DataType, Field};
use arrow_select::concat::concat;
use arrow_select::take::take;

use crate::terminal::quoted;

/// In the order in which a walk of the schema meets them.
#[derive(Default)]
pub struct Dictionaries(Vec<Dictionary>);

struct Dictionary {
    values: ArrayRef,
    /// Made when a second dictionary is met.
    index: Option<Index>,
    /// The latest other dictionary, and the place of each of its values.
    latest: Option<(ArrayData, ArrayRef)>,
}

struct Index {
    converter: RowConverter,
    places: HashMap<Box<[u8]>, u64>,
}

impl Dictionaries {
    pub fn unify(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut met = 0;
        let unify = |(field, column): (&arrow_schema::FieldRef, &ArrayRef)| {
            let changed = self.visit(field, &column.to_data(), &mut met);
            let changed = changed.with_context(|| format!("column {}", quoted(field.name())))?;
            Ok(changed.map_or_else(|| column.clone(), make_array))
        };
        let columns = batch.schema_ref().fields().iter().zip(batch.columns()).map(unify);
        let columns = columns.collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
    }

    /// The array with its dictionaries replaced, unless it needs no change.
    fn visit(
        &mut self,
        field: &Field,
        data: &ArrayData,
        met: &mut usize,
    ) -> Result<Option<ArrayData>> {
        use DataType::*;
        let fields: Vec<_> = match field.data_type() {
            Dictionary(..) => {
                let array = make_array(data.clone());
                let array = array.as_any_dictionary();
                *met += 1;
                let Some(known) = self.0.get_mut(*met - 1) else {
                    let values = array.values().clone();
                    self.0.push(self::Dictionary { values, index: None, latest: None });
                    return Ok(None);
                };
                return known.adopt(array, field.dict_is_ordered() == Some(true));
            }
            Struct(fields) => fields.iter().collect(),
            Union(fields, _) => fields.iter().map(|(_, field)| field).collect(),
            RunEndEncoded(ends, values) => vec![ends, values],
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) => vec![item],
            FixedSizeList(item, _) | Map(item, _) => vec![item],
            _ => return Ok(None),
        };
        let (mut children, mut is_changed) = (data.child_data().to_vec(), false);
        for (field, child) in fields.into_iter().zip(&mut children) {
            if let Some(changed) = self.visit(field, child, met)? {
                (*child, is_changed) = (changed, true);
            }
        }
        Ok(is_changed
            .then(|| data.clone().into_builder().child_data(children).build())
            .transpose()?)
    }
}

impl Dictionary {
    fn adopt(
        &mut self,
        array: &dyn AnyDictionaryArray,
        is_ordered: bool,
    ) -> Result<Option<ArrayData>> {
        let (own, other) = (self.values.to_data(), array.values().to_data());
        if own.ptr_eq(&other) || own == other {
            return Ok(None);
        }
        let places = match self.latest.take().filter(|(latest, _)| latest.ptr_eq(&other)) {
            Some((_, places)) => places,
            None => {
                let (places, key_type) = (self.extend(array.values())?, array.keys().data_type());
                ensure!(!is_ordered || places.values().is_sorted(), "its orders differ");
                let strictly = CastOptions { safe: false, ..CastOptions::default() };
                cast_with_options(&places, key_type, &strictly)
                    .ok()
                    .with_context(|| format!("it has too many values for keys of {key_type}"))?
            }
        };
        let keys = take(&places, array.keys(), None)?.into_data().into_builder();
        self.latest = Some((other, places));
        let keys = keys.data_type(array.data_type().clone());
        Ok(Some(keys.child_data(vec![self.values.to_data()]).build()?))
    }

    /// Adds those of `values` that are new, and gives the place of each.
    fn extend(&mut self, values: &ArrayRef) -> Result<UInt64Array> {
        let Index { converter, places } = match &mut self.index {
            Some(index) => index,
            none => {
                let converter =
                    RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
                let rows = converter.convert_columns(slice::from_ref(&self.values))?;
                let places = rows.iter().map(|row| row.data().into()).zip(0..).collect();
                none.insert(Index { converter, places })
            }
        };
        let (rows, mut fresh) = (converter.convert_columns(slice::from_ref(values))?, Vec::new());
        let found = rows.iter().zip(0u64..).map(|(row, number)| {
            *places.entry(row.data().into()).or_insert_with(|| {
                fresh.push(number);
                (self.values.len() + fresh.len() - 1) as u64
            })
        });
        let found = UInt64Array::from_iter_values(found);
        if !fresh.is_empty() {
            self.values = concat(&[&self.values, &take(values, &UInt64Array::from(fresh), None)?])?;
        }
        Ok(found)
    }
}
