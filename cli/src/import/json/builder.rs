//! The second pass over JSON: builds arrays as planned.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use arrow_array::{ArrayRef, ListArray, MapArray, StructArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::{DataType, Field};
use dally::internal::variant::VariantWriter;
use dally::internal::variant::encoding::ObjectBuilder;

use super::plan::{Plan, StructPlan};
use super::records::Record;
use super::value::{Content, Entry, Value};
use super::variant;
use crate::import::values::{Notation, ScalarBuilder};
use crate::terminal::quoted;

enum Builder<'a> {
    Scalar(ScalarBuilder),
    List(Lengths, Box<Builder<'a>>),
    Map(Lengths, ScalarBuilder, Box<Builder<'a>>),
    Struct(StructBuilder<'a>),
    Variant(Box<VariantWriter>),
}

struct Lengths {
    lengths: Vec<usize>,
    nulls: NullBufferBuilder,
}

impl Lengths {
    fn new() -> Self {
        Self { lengths: Vec::new(), nulls: NullBufferBuilder::new(0) }
    }

    fn push(&mut self, length: Option<usize>) {
        self.lengths.push(length.unwrap_or(0));
        self.nulls.append(length.is_some());
    }
}

impl<'a> Builder<'a> {
    fn new(plan: &'a Plan) -> Result<Self> {
        Ok(match plan {
            Plan::Scalar(data_type, notation) => {
                Self::Scalar(ScalarBuilder::new(data_type, *notation, 0)?)
            }
            Plan::List(item) => Self::List(Lengths::new(), Self::new(item)?.into()),
            Plan::Map(key, value) => {
                let keys = ScalarBuilder::new(key, Notation::default(), 0)?;
                Self::Map(Lengths::new(), keys, Self::new(value)?.into())
            }
            Plan::Struct(plan) => Self::Struct(StructBuilder::new(plan)?),
            Plan::Variant => Self::Variant(Box::default()),
        })
    }

    fn push(&mut self, value: &Value, record: &Record) -> Result<()> {
        let place = || record.place(value);
        match (self, &value.content) {
            (Self::Variant(rows), _) => rows.push(|state| variant::write(value, record, state))?,
            (builder, Content::Null) => builder.push_null(),
            (Self::Scalar(scalars), Content::String(text)) => {
                scalars.push(text).with_context(place)?
            }
            (Self::Scalar(scalars), _) => scalars.push(value.raw).with_context(place)?,
            (Self::List(lengths, builder), Content::List(items)) => {
                items.iter().try_for_each(|item| builder.push(item, record))?;
                lengths.push(Some(items.len()));
            }
            (Self::Struct(builder), Content::Object(entries)) => builder.push(entries, record)?,
            (map @ Self::Map(..), Content::Object(entries)) => map.push_entries(entries, record)?,
            (Self::List(..), _) => bail!("{}: {} is not an array", place(), quoted(value.raw)),
            _ => bail!("{}: {} is not an object", place(), quoted(value.raw)),
        }
        Ok(())
    }

    fn push_entries<'e>(
        &mut self,
        entries: impl IntoIterator<Item = &'e Entry<'e>>,
        record: &Record,
    ) -> Result<()> {
        let Self::Map(lengths, keys, values) = self else { bail!("only a map takes entries") };
        let mut length = 0;
        for (key, value) in entries {
            keys.push(key).with_context(|| record.place(value))?;
            values.push(value, record)?;
            length += 1;
        }
        lengths.push(Some(length));
        Ok(())
    }

    fn push_null(&mut self) {
        match self {
            Self::Scalar(scalars) => scalars.push_null(),
            Self::List(lengths, _) | Self::Map(lengths, ..) => lengths.push(None),
            Self::Struct(builder) => builder.push_null(),
            Self::Variant(rows) => rows.push_null(),
        }
    }

    fn finish(self) -> Result<ArrayRef> {
        Ok(match self {
            Self::Scalar(scalars) => scalars.finish()?,
            Self::List(Lengths { lengths, mut nulls }, items) => {
                let (items, offsets) = (items.finish()?, OffsetBuffer::from_lengths(lengths));
                let item = Field::new_list_field(items.data_type().clone(), true);
                Arc::new(ListArray::try_new(item.into(), offsets, items, nulls.finish())?)
            }
            Self::Map(Lengths { lengths, mut nulls }, keys, values) => {
                let (keys, values) = (keys.finish()?, values.finish()?);
                let entry = crate::import::types::map_entry(keys.data_type(), values.data_type());
                let field = Field::new("entries", DataType::Struct(entry.clone()), false);
                let entries = StructArray::try_new(entry, vec![keys, values], None)?;
                let offsets = OffsetBuffer::from_lengths(lengths);
                Arc::new(MapArray::try_new(field.into(), offsets, entries, nulls.finish(), false)?)
            }
            Self::Struct(builder) => Arc::new(builder.finish()?),
            Self::Variant(rows) => rows.finish(&Plan::Variant.data_type())?,
        })
    }
}

pub struct StructBuilder<'a> {
    plan: &'a StructPlan,
    /// With the number of values in each.
    fields: Vec<(Builder<'a>, usize)>,
    others: Option<Box<Builder<'a>>>,
    nulls: NullBufferBuilder,
}

impl<'a> StructBuilder<'a> {
    pub fn new(plan: &'a StructPlan) -> Result<Self> {
        let fields = plan.fields.values().map(|plan| Ok((Builder::new(plan)?, 0)));
        let others = plan.others.as_ref().map(|(_, plan)| Builder::new(plan).map(Box::new));
        let (fields, others) = (fields.collect::<Result<_>>()?, others.transpose()?);
        Ok(Self { plan, fields, others, nulls: NullBufferBuilder::new(0) })
    }

    pub fn len(&self) -> usize {
        self.nulls.len()
    }

    pub fn push(&mut self, entries: &[Entry], record: &Record) -> Result<()> {
        let (row, names) = (self.len(), &self.plan.fields);
        if let (true, [(Builder::Variant(rows), length)]) =
            (self.plan.is_whole, &mut self.fields[..])
        {
            rows.push(|state| {
                variant::write_object(entries, record, ObjectBuilder::new(state, true))
            })?;
            *length += 1;
            self.end_row(true);
            return Ok(());
        }
        let mut others = Vec::new();
        for (position, entry @ (key, value)) in entries.iter().enumerate() {
            let in_place = names.get_index(position).is_some_and(|(name, _)| name == key);
            let index = if in_place { Some(position) } else { names.get_index_of(&**key) };
            let Some((builder, length)) = index.map(|index| &mut self.fields[index]) else {
                others.push(entry);
                continue;
            };
            ensure!(
                *length == row,
                "{}: a struct cannot have the key {} twice",
                record.place(value),
                quoted(key)
            );
            builder.push(value, record)?;
            *length += 1;
        }
        match (&mut self.others, others.first()) {
            (Some(map), _) => map.push_entries(others, record)?,
            (None, Some((key, value))) => {
                bail!("{}: the schema has no field {}", record.place(value), quoted(key))
            }
            (None, None) => {}
        }
        self.end_row(true);
        Ok(())
    }

    fn push_null(&mut self) {
        self.others.iter_mut().for_each(|map| map.push_null());
        self.end_row(false);
    }

    fn end_row(&mut self, is_valid: bool) {
        let row = self.len();
        for (builder, length) in self.fields.iter_mut().filter(|(_, length)| *length == row) {
            builder.push_null();
            *length += 1;
        }
        self.nulls.append(is_valid);
    }

    pub fn finish(mut self) -> Result<StructArray> {
        let (rows, fields) = (self.len(), self.plan.arrow_fields());
        let builders = self.fields.into_iter().map(|(builder, _)| builder);
        let arrays = builders.chain(self.others.map(|map| *map)).map(Builder::finish);
        let arrays = arrays.collect::<Result<_>>()?;
        Ok(StructArray::try_new_with_length(fields, arrays, self.nulls.finish(), rows)?)
    }
}
