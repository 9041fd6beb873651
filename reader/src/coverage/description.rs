//! What describing a scan gives.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{Field, FieldRef};
use dally_format::error::Result;
use dally_format::key::MapKey;
use dally_format::variant::{VariantType, split_key, variant_field};

use super::describe_key;
use super::subject::{Findings, Subject};
use super::tally::{Scale, Tally};
use crate::filter::variant::operand_type;
use crate::types::unencoded;

/// What [`Scan::describe`](crate::Scan::describe) found.
#[derive(Clone, Debug)]
pub struct Description {
    rows: u64,
    pub(crate) summaries: Vec<Summary>,
}

/// The values of a column, a struct's field, a map's key, or a Variant's path with one of its types.
#[derive(Clone, Debug)]
pub struct Summary {
    column: String,
    key: Option<MapKey>,
    variant_type: Option<&'static str>,
    field: FieldRef,
    rows: u64,
    nulls: u64,
    range: Option<[ArrayRef; 2]>,
}

impl Description {
    /// How many rows the scan gives.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }

    /// In the order of the columns, and within a map or a Variant the most common key first.
    pub fn summaries(&self) -> &[Summary] {
        &self.summaries
    }

    pub(crate) fn new(rows: u64, subjects: &[Subject], findings: Vec<Findings>) -> Result<Self> {
        let mut summaries = Vec::new();
        for (subject, found) in subjects.iter().zip(findings) {
            let own = Summary::all(subject, found);
            summaries
                .extend(own.map_err(|error| error.context(format!("column {}", subject.name)))?);
        }
        Ok(Self { rows, summaries })
    }
}

impl Summary {
    /// The column or the field, as a filter names it. A path or an alias that is a column of the output
    /// has that column's name.
    pub fn column(&self) -> &str {
        &self.column
    }

    /// The key or the path, as in [`KeyCoverage::key`](crate::KeyCoverage::key).
    pub fn key(&self) -> Option<&MapKey> {
        self.key.as_ref()
    }

    /// For a Variant: the type that these rows have at the path.
    pub fn variant_type(&self) -> Option<&str> {
        self.variant_type
    }

    /// The field of the values. For a Variant's nulls, objects and arrays it is a Variant.
    pub fn field(&self) -> &FieldRef {
        &self.field
    }

    /// How many rows have the key, whether its value is null or not. All rows have a column or a field.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }

    /// In how many of those rows the value is null.
    pub fn null_count(&self) -> u64 {
        self.nulls
    }

    /// The least value, as an array of one row that is not a dictionary or run-end array. `None` if
    /// all are null, or the type has no order.
    pub fn min(&self) -> Option<&ArrayRef> {
        self.range.as_ref().map(|[min, _]| min)
    }

    /// The greatest value, as for [`min`](Self::min). As in filters, NaN is above all numbers.
    pub fn max(&self) -> Option<&ArrayRef> {
        self.range.as_ref().map(|[_, max]| max)
    }

    fn new(subject: &Subject, field: FieldRef, tally: Tally, scale: Scale) -> Result<Self> {
        let array = |value: Vec<u8>| scale.array(&value, unencoded(field.data_type()));
        let range = match tally.range {
            Some((min, max)) => Some([array(min)?, array(max)?]),
            None => None,
        };
        let (column, rows, nulls) = (subject.name.clone(), tally.rows, tally.nulls);
        Ok(Self { column, key: None, variant_type: None, field, rows, nulls, range })
    }

    fn all(subject: &Subject, found: Findings) -> Result<Vec<Self>> {
        let Some(measure) = &subject.keys else {
            let scale = Scale::of(subject.field.data_type());
            return Ok(vec![Self::new(subject, subject.field.clone(), found.own, scale)?]);
        };
        let (mut keys, (key_type, values)) = (BTreeMap::new(), measure.map.clone().unzip());
        for (key, field) in measure.named.iter().flatten().zip(values.iter().cycle()) {
            keys.insert(
                (key.clone(), None),
                (field.clone(), Tally::default(), Scale::of(field.data_type())),
            );
        }
        for (stored, mut tally) in found.keys.into_tallies() {
            let field = match &values {
                Some(field) => field.clone(),
                None => Arc::new(match split_key(&stored)?.1 {
                    VariantType::Null => {
                        tally.nulls = tally.rows;
                        variant_field("")
                    }
                    own if own < VariantType::Object => Field::new("", operand_type(own), true),
                    _ => variant_field(""),
                }),
            };
            // Arrays of several stored types count as one.
            let (scale, key) = (measure.scale(&stored), describe_key(key_type, &stored)?);
            keys.entry(key).or_insert((field, Tally::default(), scale)).1.add(tally, scale);
        }
        let each = keys.into_iter().map(|((key, variant_type), (field, tally, scale))| {
            Ok(Self { key: Some(key), variant_type, ..Self::new(subject, field, tally, scale)? })
        });
        let mut all: Vec<_> = each.collect::<Result<_>>()?;
        all.sort_by_key(|one| Reverse(one.rows));
        Ok(all)
    }
}
