//! Logical values as Arrow arrays, either tidy or in any physical form that Arrow allows.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_data::ArrayData;
use dally::arrow::array::*;
use dally::arrow::buffer::{MutableBuffer, NullBuffer, OffsetBuffer};
use dally::arrow::datatypes::{DataType, Field, FieldRef, UnionFields, UnionMode};

use super::draw::draw_type;
use super::scalars::bounds;
use super::types::{map_fields, takes_null};
use super::value::from_le_bytes;
use super::{Random, Value};

/// The tidy array of `values`.
pub fn array_of(data_type: &DataType, values: &[Value]) -> ArrayRef {
    let mut builder = Arrays { random: &mut Random::new(0), mess: 0.0 };
    builder.build(data_type, &Vec::from_iter(values)).unwrap()
}

pub struct Arrays<'a> {
    pub random: &'a mut Random,
    /// The chance that an array is sliced, hides values under its nulls, is out of order and so on.
    pub mess: f64,
}

impl Arrays<'_> {
    /// `None` if the values overflow a dictionary's keys or an array's run ends.
    pub fn build(&mut self, data_type: &DataType, values: &[&Value]) -> Option<ArrayRef> {
        if !self.messy() {
            return self.unsliced(data_type, values);
        }
        let before = self.random.range(0..12);
        let padding = self.garbage(data_type, before + 2);
        let padded =
            padding[..before].iter().chain(values.iter().copied()).chain(&padding[before..]);
        Some(self.unsliced(data_type, &Vec::from_iter(padded))?.slice(before, values.len()))
    }

    fn messy(&mut self) -> bool {
        self.random.chance(self.mess)
    }

    fn garbage(&mut self, data_type: &DataType, count: usize) -> Vec<Value> {
        draw_type(self.random, data_type, false, count, count)
    }

    fn unsliced(&mut self, data_type: &DataType, values: &[&Value]) -> Option<ArrayRef> {
        match data_type {
            DataType::Null => return Some(Arc::new(NullArray::new(values.len()))),
            DataType::Union(fields, mode) => return self.union(fields, *mode, values),
            DataType::Dictionary(keys, entries) => return self.dictionary(keys, entries, values),
            DataType::RunEndEncoded(ends, runs) => return self.runs(ends, runs, values),
            _ => {}
        }
        let nulls = NullBuffer::from_iter(values.iter().map(|value| !value.is_null()));
        let hidden = match self.messy() {
            true => self.garbage(data_type, nulls.null_count().min(20)),
            false => vec![blank(data_type)],
        };
        let mut hidden = hidden.iter().cycle();
        let fill = |row| if nulls.is_null(row) { hidden.next().unwrap() } else { values[row] };
        let filled: Vec<_> = (0..values.len()).map(fill).collect();
        let nulls = (nulls.null_count() > 0 || self.messy()).then_some(nulls);
        self.masked(data_type, &filled, nulls)
    }

    /// An array that holds all of `values`, even under `nulls`.
    fn masked(
        &mut self,
        data_type: &DataType,
        values: &[&Value],
        nulls: Option<NullBuffer>,
    ) -> Option<ArrayRef> {
        use DataType::*;
        let rows = values.len();
        Some(match data_type {
            List(item) => self.list::<i32>(item, values, nulls)?,
            LargeList(item) => self.list::<i64>(item, values, nulls)?,
            ListView(item) => self.list_view::<i32>(item, values, nulls)?,
            LargeListView(item) => self.list_view::<i64>(item, values, nulls)?,
            FixedSizeList(item, size) => {
                let items: Vec<_> = values.iter().flat_map(|list| list.children()).collect();
                let items = self.build(item.data_type(), &items)?;
                let list = FixedSizeListArray::try_new_with_length(
                    item.clone(),
                    *size,
                    items,
                    nulls,
                    rows,
                );
                Arc::new(list.unwrap())
            }
            Struct(fields) => {
                let child = |(index, field): (usize, &FieldRef)| {
                    let values: Vec<_> = values.iter().map(|row| &row.children()[index]).collect();
                    self.build(field.data_type(), &values)
                };
                let children = fields.iter().enumerate().map(child).collect::<Option<_>>()?;
                let array = StructArray::try_new_with_length(fields.clone(), children, nulls, rows);
                Arc::new(array.unwrap())
            }
            Map(field, sorted) => {
                let (key, value) = map_fields(data_type);
                let entries = || values.iter().flat_map(|map| map.entries());
                let children = vec![
                    self.build(key.data_type(), &Vec::from_iter(entries().map(|e| &e.0)))?,
                    self.build(value.data_type(), &Vec::from_iter(entries().map(|e| &e.1)))?,
                ];
                let entries =
                    StructArray::new(vec![key.clone(), value.clone()].into(), children, None);
                let offsets = OffsetBuffer::from_lengths(values.iter().map(|m| m.entries().len()));
                Arc::new(MapArray::new(field.clone(), offsets, entries, nulls, *sorted))
            }
            _ => {
                let data = leaf(data_type, values).into_builder().nulls(nulls);
                make_array(data.build().unwrap())
            }
        })
    }

    fn list<O: OffsetSizeTrait>(
        &mut self,
        item: &FieldRef,
        values: &[&Value],
        nulls: Option<NullBuffer>,
    ) -> Option<ArrayRef> {
        let items: Vec<_> = values.iter().flat_map(|list| list.children()).collect();
        let items = self.build(item.data_type(), &items)?;
        let offsets = OffsetBuffer::<O>::from_lengths(values.iter().map(|v| v.children().len()));
        Some(Arc::new(GenericListArray::new(item.clone(), offsets, items, nulls)))
    }

    fn list_view<O: OffsetSizeTrait>(
        &mut self,
        item: &FieldRef,
        values: &[&Value],
        nulls: Option<NullBuffer>,
    ) -> Option<ArrayRef> {
        let mut order = Vec::from_iter(0..values.len());
        let overlap = self.messy();
        if self.messy() {
            self.random.shuffle(&mut order);
        }
        let mut items: Vec<&Value> = Vec::new();
        let mut offsets = vec![O::usize_as(0); values.len()];
        for row in order {
            let list = values[row].children();
            // A list starts inside the one before it if that ends as it begins.
            let shared = (0..=list.len().min(items.len()).min(if overlap { 12 } else { 0 }))
                .rfind(|&n| items[items.len() - n..].iter().copied().eq(&list[..n]))
                .unwrap();
            offsets[row] = O::usize_as(items.len() - shared);
            items.extend(&list[shared..]);
        }
        let sizes = values.iter().map(|list| O::usize_as(list.children().len())).collect();
        let items = self.build(item.data_type(), &items)?;
        Some(Arc::new(GenericListViewArray::new(item.clone(), offsets.into(), sizes, items, nulls)))
    }

    fn union(
        &mut self,
        fields: &UnionFields,
        mode: UnionMode,
        values: &[&Value],
    ) -> Option<ArrayRef> {
        let chosen = Vec::from_iter(values.iter().map(|value| match value {
            Value::Union(id, value) => (*id, &**value),
            other => panic!("{other:?} is not a union"),
        }));
        let mut offsets = vec![0; values.len()];
        let mut children = Vec::new();
        for (id, field) in fields.iter() {
            let filler = self.garbage(field.data_type(), 1);
            let keep_gaps = mode == UnionMode::Sparse || self.messy();
            let mut child = Vec::new();
            for (row, &(chosen_id, value)) in chosen.iter().enumerate() {
                if chosen_id == id {
                    offsets[row] = child.len() as i32;
                    child.push(value);
                } else if keep_gaps {
                    child.push(&filler[0]);
                }
            }
            children.push(self.build(field.data_type(), &child)?);
        }
        let ids = chosen.iter().map(|chosen| chosen.0).collect();
        let offsets = (mode == UnionMode::Dense).then(|| offsets.into());
        Some(Arc::new(UnionArray::try_new(fields.clone(), ids, offsets, children).unwrap()))
    }

    fn dictionary(
        &mut self,
        key_type: &DataType,
        entry_type: &DataType,
        values: &[&Value],
    ) -> Option<ArrayRef> {
        let null_entry = takes_null(entry_type) && self.messy();
        // Tests take any dictionary of this type for one that a scan made, which has no repeats.
        let may_repeat = (key_type, entry_type) != (&DataType::Int32, &DataType::Utf8);
        let unused =
            if self.messy() && may_repeat { self.garbage(entry_type, 3) } else { Vec::new() };
        let mut entries = Vec::from_iter(&unused);
        let mut positions = HashMap::new();
        let repeat_share = if self.messy() && may_repeat { 0.01 } else { 0.0 };
        let mut keys = Vec::new();
        for &value in values {
            if value.is_null() && !(null_entry && self.random.chance(0.5)) {
                keys.push(Value::Null);
                continue;
            }
            if !positions.contains_key(value) || self.random.chance(repeat_share) {
                positions.insert(value, entries.len());
                entries.push(value);
            }
            keys.push(Value::Int(positions[value] as i128));
        }
        if entries.len() as i128 > bounds(key_type).1 + 1 {
            return None;
        }
        // Keys under nulls may be out of bounds.
        let keys = self.build(key_type, &Vec::from_iter(&keys))?.to_data().into_builder();
        let data = keys
            .data_type(DataType::Dictionary(key_type.clone().into(), entry_type.clone().into()))
            .child_data(vec![self.build(entry_type, &entries)?.to_data()]);
        Some(make_array(data.build().unwrap()))
    }

    fn runs(&mut self, ends: &FieldRef, runs: &FieldRef, values: &[&Value]) -> Option<ArrayRef> {
        if values.len() as i128 > bounds(ends.data_type()).1 {
            return None;
        }
        let split_share = if self.messy() { 0.1 } else { 0.0 };
        let is_last = |&row: &usize| {
            values.get(row + 1) != Some(&values[row]) || self.random.chance(split_share)
        };
        let last_rows: Vec<_> = (0..values.len()).filter(is_last).collect();
        let end_values = Vec::from_iter(last_rows.iter().map(|&row| Value::Int(row as i128 + 1)));
        let run_values = Vec::from_iter(last_rows.iter().map(|&row| values[row]));
        let children = vec![
            array_of(ends.data_type(), &end_values).to_data(),
            self.build(runs.data_type(), &run_values)?.to_data(),
        ];
        let data = ArrayData::builder(DataType::RunEndEncoded(ends.clone(), runs.clone()));
        Some(make_array(data.len(values.len()).child_data(children).build().unwrap()))
    }
}

/// What a tidy array holds under a null. Its children are null even if they are not nullable.
fn blank(data_type: &DataType) -> Value {
    use DataType::*;
    let child = |field: &Field| match takes_null(field.data_type()) {
        true => Value::Null,
        false => draw_type(&mut Random::new(0), field.data_type(), false, 1, 0).remove(0),
    };
    match data_type {
        Boolean => Value::Bool(false),
        Utf8 | LargeUtf8 | Utf8View => Value::Text(String::new()),
        Binary | LargeBinary | BinaryView => Value::Bytes(Vec::new()),
        FixedSizeBinary(size) => Value::Bytes(vec![0; *size as usize]),
        List(_) | LargeList(_) | ListView(_) | LargeListView(_) => Value::List(Vec::new()),
        FixedSizeList(item, size) => Value::List(vec![child(item); *size as usize]),
        Struct(fields) => Value::Struct(fields.iter().map(|field| child(field)).collect()),
        Map(..) => Value::Map(Vec::new()),
        primitive => from_le_bytes(primitive, &vec![0; primitive.primitive_width().unwrap()]),
    }
}

/// An array without children or nulls.
fn leaf(data_type: &DataType, values: &[&Value]) -> ArrayData {
    use DataType::*;
    let bytes = values.iter().map(|value| match value {
        Value::Text(text) => text.as_bytes(),
        Value::Bytes(bytes) => bytes,
        other => panic!("{other:?} is not a {data_type}"),
    });
    let data = match data_type {
        Boolean => {
            let flags = values.iter().map(|value| **value == Value::Bool(true));
            BooleanArray::from(Vec::from_iter(flags)).into_data()
        }
        Utf8 | Binary => BinaryArray::from_iter_values(bytes).into_data(),
        LargeUtf8 | LargeBinary => LargeBinaryArray::from_iter_values(bytes).into_data(),
        Utf8View | BinaryView => BinaryViewArray::from_iter_values(bytes).into_data(),
        _ => {
            let width = data_type.primitive_width().unwrap_or(0);
            let mut buffer = MutableBuffer::new(values.len() * width);
            for value in values {
                match value {
                    Value::Int(number) => buffer.extend_from_slice(&number.to_le_bytes()[..width]),
                    Value::Int256(number) => buffer.extend_from_slice(&number.to_le_bytes()),
                    Value::F16(bits) => buffer.push(*bits),
                    Value::F32(bits) => buffer.push(*bits),
                    Value::F64(bits) => buffer.push(*bits),
                    Value::Bytes(bytes) => buffer.extend_from_slice(bytes),
                    other => panic!("{other:?} is not a {data_type}"),
                }
            }
            let data = ArrayData::builder(data_type.clone()).len(values.len());
            data.add_buffer(buffer.into()).build().unwrap()
        }
    };
    data.into_builder().data_type(data_type.clone()).build().unwrap()
}
