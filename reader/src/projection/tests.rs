use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field, Schema, UnionMode};
use dally_format::error::Result;

use super::{KeysAs, Narrow, Projection, apply, narrowed_field, parse_columns, parse_key_groups};
use crate::filter::{Step, follow};

fn numbers(values: &[i32]) -> ArrayRef {
    Arc::new(Int32Array::from(values.to_vec()))
}

fn structs<const N: usize>(fields: [(&str, ArrayRef); N]) -> StructArray {
    RecordBatch::try_from_iter(fields).unwrap().into()
}

/// Rows of three entries, of one, of a hidden one, and of none.
fn maps(keys: ArrayRef, values: ArrayRef) -> ArrayRef {
    let entries = structs([("key", keys), ("value", values)]);
    let field = Field::new("entries", entries.data_type().clone(), false);
    let (offsets, nulls) = (OffsetBuffer::from_lengths([3, 1, 1, 0]), [true, true, false, true]);
    Arc::new(MapArray::new(field.into(), offsets, entries, Some(nulls[..].into()), false))
}

fn sample() -> RecordBatch {
    let points = structs([("x", numbers(&[1, 2, 3, 4])), ("y", numbers(&[5, 6, 7, 8]))]);
    let item = Arc::new(Field::new_list_field(points.data_type().clone(), true));
    let lengths = OffsetBuffer::from_lengths([2, 0, 1, 1]);
    let path = ListArray::new(item, lengths, Arc::new(points.clone()), None);
    let names = Arc::new(StringArray::from(vec!["b", "a", "a", "b", "a"]));
    RecordBatch::try_from_iter([
        ("id", numbers(&[0, 1, 2, 3])),
        ("point", Arc::new(points)),
        ("path", Arc::new(path)),
        ("tags", maps(names, numbers(&[1, 2, 3, 4, 5]))),
        ("features", maps(numbers(&[2, 1, 1, 2, 1]), numbers(&[1, 2, 3, 4, 5]))),
        ("a.b [c]", numbers(&[9; 4])),
    ])
    .unwrap()
}

/// Each column as `name: row | row | ...`.
fn project(table: &RecordBatch, columns: &str, keys_as: KeysAs) -> Result<Vec<String>> {
    let columns = parse_columns(columns, &table.schema())?;
    let Projection { schema, columns } =
        Projection::bind(Some(&columns), (keys_as, &|_| Ok([].into())), &table.schema())?;
    let options = FormatOptions::new().with_null("null");
    let show = |((position, narrow), field): (&(usize, Narrow), &Arc<Field>)| {
        let array = apply(table.column(*position), narrow)?;
        assert_eq!(array.data_type(), field.data_type());
        array.to_data().validate_full()?;
        let formatter = ArrayFormatter::try_new(&array, &options)?;
        let rows: Vec<_> = (0..array.len()).map(|row| formatter.value(row).to_string()).collect();
        Ok(format!("{}: {}", field.name(), rows.join(" | ")))
    };
    columns.iter().zip(schema.fields()).map(show).collect()
}

#[test]
fn mentions_of_a_column_merge_where_it_was_first_named() {
    let first = |columns| project(&sample().slice(0, 1), columns, KeysAs::Map).unwrap();
    assert_eq!(first("point.y, ID, point.x, id"), ["point: {y: 5, x: 1}", "id: 0"]);
    assert_eq!(first("point.y,point"), ["point: {x: 1, y: 5}"]);
    assert_eq!(first("#1.#1,a.b [c]"), ["point: {y: 5}", "a.b [c]: 9"]);
    assert_eq!(first("tags[a],tags['b','a']"), ["tags: {b: 1, a: 2, a: 3}"]);
}

#[test]
fn brackets_name_fields_at_any_depth() {
    let inner: ArrayRef = Arc::new(StructArray::from(sample()));
    let table = RecordBatch::from(structs([("s", inner)]));
    let kept = |columns| project(&table, columns, KeysAs::Struct).unwrap();
    for (brackets, dots) in [
        ("s['id']", "s.id"),
        ("s['ID','a.b [c]',id]", "s.id,s.\"a.b [c]\""),
        ("s['point']['y'],s.point['x']", "s.point.y,s.point.x"),
        ("s['path','point']['y']", "s.path.y,s.point.y"),
        ("s['tags']['b'],s['features'][2,1]", "s.tags['b'],s.features[2,1]"),
    ] {
        assert_eq!(kept(brackets), kept(dots), "{brackets}");
    }
    assert_eq!(parse_key_groups("s['tags'][1]").unwrap(), parse_key_groups("s.tags[1]").unwrap());
}

#[test]
fn fields_are_kept_inside_lists_of_every_layout() {
    let path = sample()["path"].clone();
    let DataType::List(item) = path.data_type() else { unreachable!() };
    for layout in [DataType::List, DataType::LargeList, DataType::ListView, DataType::LargeListView]
    {
        let table =
            RecordBatch::from(structs([("l", cast(&path, &layout(item.clone())).unwrap())]));
        let kept = project(&table.slice(1, 3), "l.y", KeysAs::Map).unwrap();
        assert_eq!(kept, ["l: [] | [{y: 7}] | [{y: 8}]"]);
    }
    let singles = cast(&path.slice(2, 2), &DataType::FixedSizeList(item.clone(), 1)).unwrap();
    let table = RecordBatch::from(structs([("l", singles)]));
    assert_eq!(project(&table.slice(1, 1), "l.y", KeysAs::Map).unwrap(), ["l: [{y: 8}]"]);
}

#[test]
fn keys_as_a_map_keep_repeats_and_tell_empty_from_null() {
    let kept = |table, columns| project(&table, columns, KeysAs::Map).unwrap();
    assert_eq!(kept(sample(), "tags['a','z']"), ["tags: {a: 2, a: 3} | {} | null | {}"]);
    assert_eq!(kept(sample().slice(1, 2), "features[2,4294967297]"), ["features: {2: 4} | null"]);
    assert_eq!(kept(sample(), "tags[]"), ["tags: {} | {} | null | {}"]);
}

#[test]
fn keys_as_a_struct_take_the_first_entry_in_the_order_asked() {
    let kept = |table, columns| project(&table, columns, KeysAs::Struct).unwrap();
    assert_eq!(
        kept(sample(), "tags[a,b]"),
        ["tags: {a: 2, b: 1} | {a: null, b: 4} | null | {a: null, b: null}"]
    );
    assert_eq!(kept(sample().slice(1, 1), "features[7,2,'2']"), ["features: {7: null, 2: 4}"]);
    assert_eq!(kept(sample().slice(4, 0), "tags[a,b]"), ["tags: "]);
}

#[test]
fn encoded_keys_and_values_can_be_chosen() {
    let texts = ["b", "a", "a", "b", "a"];
    let dictionary: ArrayRef = Arc::new(DictionaryArray::<Int32Type>::from_iter(texts));
    let runs: ArrayRef = Arc::new(RunArray::<Int32Type>::from_iter(texts));
    let views: ArrayRef = Arc::new(StringViewArray::from_iter_values(texts));
    for array in [dictionary, runs, views] {
        let table = RecordBatch::from(structs([("m", maps(array.clone(), array))])).slice(1, 2);
        assert_eq!(project(&table, "m[b]", KeysAs::Map).unwrap(), ["m: {b: b} | null"]);
        let fields = project(&table, "m[a,b]", KeysAs::Struct).unwrap();
        assert_eq!(fields, ["m: {a: null, b: b} | null"]);
    }
}

#[test]
fn an_absent_key_is_null_in_any_value_type_even_without_entries() {
    use DataType::*;
    let field = |data_type, nullable| Arc::new(Field::new("f", data_type, nullable));
    let choices = || [(0, field(Int8, true)), (1, field(Utf8, true))].into_iter().collect();
    for value_type in [
        Null,
        FixedSizeBinary(3),
        FixedSizeList(field(Int8, false), 2),
        ListView(field(Utf8, false)),
        Struct([field(Utf8View, false)].into()),
        Union(choices(), UnionMode::Dense),
        Union(choices(), UnionMode::Sparse),
        RunEndEncoded(field(Int16, false), field(Utf8, true)),
        sample()["tags"].data_type().clone(),
    ] {
        let entries = structs([("key", numbers(&[])), ("value", new_empty_array(&value_type))]);
        let (field, offsets) =
            (field(entries.data_type().clone(), false), OffsetBuffer::new_zeroed(3));
        let map: ArrayRef = Arc::new(MapArray::new(field, offsets, entries, None, false));
        let chosen = apply(&map, &Narrow::Keys { keys: vec![1.into()], as_struct: true }).unwrap();
        assert_eq!(chosen.as_struct().column(0).logical_null_count(), 3, "{value_type}");
        let followed = follow(&map, &[Step::Key(1.into())]).unwrap();
        assert_eq!(followed.logical_null_count(), 3, "{value_type}");
    }
}

#[test]
fn a_part_of_an_extension_type_is_no_longer_of_that_type() {
    let metadata = [(EXTENSION_TYPE_NAME_KEY, "geoarrow.point"), ("unit", "metres")];
    let point = Arc::new(sample().schema().field(1).clone().with_metadata(metadata));
    let narrowed = narrowed_field(&point, &Narrow::Fields(vec![(0, Narrow::Whole)]));
    assert_eq!(narrowed.metadata().keys().collect::<Vec<_>>(), ["unit"]);
    assert_eq!(narrowed_field(&point, &Narrow::Whole), point);
}

#[test]
fn columns_read_back_as_they_display() {
    let shown = ["id", "\"a,\"\"b\".x", "m[-1,'it''s',X'00FF']", "#2.#0", "\"#2\"", "m[]"];
    let columns = parse_columns(&shown.join(" , "), &Schema::empty()).unwrap();
    assert_eq!(columns.iter().map(ToString::to_string).collect::<Vec<_>>(), shown);
}

#[test]
fn errors_name_what_is_wrong() {
    for (columns, message) in [
        ("id,", "expected a name, found the end"),
        ("tags['a' 'b']", "expected `,` or `]`, found `'` at character 10"),
        ("tags['a", "expected a closing `'`, found the end"),
        ("featurs[1]", "no column featurs; did you mean features?"),
        ("path.z", "no field z in path; the names are x, y"),
        ("path['z']", "no field z in path; the names are x, y"),
        ("point[0]", "point is a struct, whose fields are named by strings"),
        ("point[]", "it names no field of the struct point"),
        ("#6", "no column #6; there are 6"),
        ("features[a]", "'a' cannot be a key of features, whose keys are Int32"),
        ("tags.a", "tags is a map, whose keys go in brackets"),
        ("tags[a].x", "tags['a'] is Int32, not a struct"),
        ("id[1]", "cannot read id[1]: id is Int32, not a map"),
    ] {
        let error = project(&sample(), columns, KeysAs::Map).unwrap_err().to_string();
        assert!(error.ends_with(message), "{columns}: {error}");
    }
}
