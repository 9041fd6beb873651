//! The values of any Arrow array, in the few kinds that text formats tell apart.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::{Array, OffsetSizeTrait, RecordBatch, StructArray, downcast_run_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field};
use dally::internal::variant::is_variant;

use super::scalars::Formatter;
pub use super::scalars::Kind;
use crate::nested;
use crate::terminal::quoted;

pub struct Cells<'a> {
    nulls: Option<NullBuffer>,
    shape: Shape<'a>,
}

type Spans<'a> = Box<dyn Fn(usize) -> Range<usize> + 'a>;

enum Shape<'a> {
    Scalar(Kind, Formatter<'a>),
    List(Spans<'a>, Box<Cells<'a>>),
    Map(Spans<'a>, Box<[Cells<'a>; 2]>),
    Struct(Vec<(&'a str, Cells<'a>)>),
    Variant(&'a StructArray),
    /// Each value is at some row of one of these arrays.
    Indirect(Box<dyn Fn(usize) -> (usize, usize) + 'a>, Vec<Cells<'a>>),
}

#[derive(Clone)]
pub enum Cell<'a> {
    Null,
    Scalar(Scalar<'a>),
    List(&'a Cells<'a>, Range<usize>),
    /// The keys and the values, and the rows of the entries.
    Map(&'a [Cells<'a>; 2], Range<usize>),
    Struct(&'a [(&'a str, Cells<'a>)], usize),
    Variant(&'a StructArray, usize),
}

#[derive(Clone, Copy)]
pub struct Scalar<'a> {
    pub kind: Kind,
    formatter: &'a Formatter<'a>,
    row: usize,
}

impl Scalar<'_> {
    /// Fails for a date or a time that no calendar has.
    pub fn write(self, out: &mut String) -> Result<()> {
        self.formatter.write(self.row, out)
    }
}

impl<'a> Cells<'a> {
    /// Each column's name and values.
    pub fn of_batch(batch: &'a RecordBatch) -> Result<Vec<(&'a str, Self)>> {
        let fields = batch.schema_ref().fields().iter();
        let columns = fields.zip(batch.columns()).map(|(field, column)| {
            let cells = Self::new(column, field);
            Ok((
                &**field.name(),
                cells.with_context(|| format!("column {}", quoted(field.name())))?,
            ))
        });
        columns.collect()
    }

    pub fn are_variants(&self) -> bool {
        matches!(self.shape, Shape::Variant(_))
    }

    /// `field` is there for its extension type.
    fn new(array: &'a dyn Array, field: &Field) -> Result<Self> {
        use DataType::*;
        let children = nested::children(array.data_type());
        let list =
            |spans, items| anyhow::Ok(Shape::List(spans, Self::new(items, children[0])?.into()));
        let shape = match array.data_type() {
            List(_) => {
                let array = array.as_list::<i32>();
                list(between(array.offsets()), array.values())?
            }
            LargeList(_) => {
                let array = array.as_list::<i64>();
                list(between(array.offsets()), array.values())?
            }
            ListView(_) => {
                let array = array.as_list_view::<i32>();
                list(sized(array.offsets(), array.sizes()), array.values())?
            }
            LargeListView(_) => {
                let array = array.as_list_view::<i64>();
                list(sized(array.offsets(), array.sizes()), array.values())?
            }
            FixedSizeList(_, size) => {
                let span = |row| row * *size as usize..(row + 1) * *size as usize;
                list(Box::new(span), array.as_fixed_size_list().values())?
            }
            Map(..) => {
                let map = array.as_map();
                let (key, value) = map.entries_fields();
                let entries = [Self::new(map.keys(), key)?, Self::new(map.values(), value)?];
                Shape::Map(between(map.offsets()), entries.into())
            }
            Struct(_) if is_variant(field) => Shape::Variant(array.as_struct()),
            Struct(fields) => {
                let fields = fields.iter().zip(array.as_struct().columns());
                let fields =
                    fields.map(|(field, values)| Ok((&**field.name(), Self::new(values, field)?)));
                Shape::Struct(fields.collect::<Result<_>>()?)
            }
            Dictionary(..) => {
                let (array, values) =
                    (array.as_any_dictionary(), array.as_any_dictionary().values());
                let keys = if values.is_empty() { Vec::new() } else { array.normalized_keys() };
                Shape::Indirect(
                    Box::new(move |row| (0, keys[row])),
                    vec![Self::new(values, field)?],
                )
            }
            RunEndEncoded(..) => downcast_run_array! {
                array => {
                    let find = |row| (0, array.get_physical_index(row));
                    Shape::Indirect(Box::new(find), vec![Self::new(array.values(), children[0])?])
                },
                other => bail!("{other} is no valid type")
            },
            Union(fields, _) => {
                let (array, mut places) = (array.as_union(), [0; 128]);
                fields.iter().enumerate().for_each(|(place, (id, _))| places[id as usize] = place);
                let find =
                    move |row| (places[array.type_id(row) as usize], array.value_offset(row));
                let children = fields.iter().map(|(id, field)| Self::new(array.child(id), field));
                Shape::Indirect(Box::new(find), children.collect::<Result<_>>()?)
            }
            other => {
                let extension = field.extension_type_name();
                Shape::Scalar(Kind::of(other, extension), Formatter::new(array, extension)?)
            }
        };
        let nulls = if *array.data_type() == Null { array.logical_nulls() } else { None };
        Ok(Self { nulls: nulls.or_else(|| array.nulls().cloned()), shape })
    }

    pub fn get(&self, row: usize) -> Cell<'_> {
        match &self.shape {
            _ if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Cell::Null,
            Shape::Scalar(kind, formatter) => Cell::Scalar(Scalar { kind: *kind, formatter, row }),
            Shape::List(span, items) => Cell::List(items, span(row)),
            Shape::Map(span, entries) => Cell::Map(entries, span(row)),
            Shape::Struct(fields) => Cell::Struct(fields, row),
            Shape::Variant(variants) => Cell::Variant(variants, row),
            Shape::Indirect(find, arrays) => {
                let (array, row) = find(row);
                arrays[array].get(row)
            }
        }
    }
}

fn between<O: OffsetSizeTrait>(offsets: &[O]) -> Spans<'_> {
    Box::new(|row| offsets[row].as_usize()..offsets[row + 1].as_usize())
}

fn sized<'a, O: OffsetSizeTrait>(offsets: &'a [O], sizes: &'a [O]) -> Spans<'a> {
    Box::new(|row| offsets[row].as_usize()..(offsets[row] + sizes[row]).as_usize())
}
