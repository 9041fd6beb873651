//! The rows of the golden files that hold Variants.

use dally::arrow::datatypes::{DataType, Field};
use dally::internal::variant::variant_field;

use crate::support::documents::Document::{self, *};
use crate::support::value::column;
use crate::support::{Dataset, Random, Value};

/// The value of the type with the number `kind % 21 + 1`.
fn of_type(kind: i64, n: i64) -> Document {
    Document::of_each_type(n)[kind as usize % 21].clone()
}

/// Some rows are null, and some documents are empty or no objects.
fn varied(row: i64, fields: impl IntoIterator<Item = (String, Document)>) -> Value {
    match row % 50 {
        3 => Value::Null,
        4 => Null.into(),
        5 => Document::object([]).into(),
        6 => Array(vec![Integer(row), Null]).into(),
        _ => Object(fields.into_iter().collect()).into(),
    }
}

/// A path for each type, one of several types, and Variants in a struct and in a list.
pub fn typed_streams() -> Dataset {
    let document = |row: i64| {
        let typed = (1..).zip(Document::of_each_type(row)).filter(|(kind, _)| (kind + row) % 9 > 0);
        let others = [
            ("mixed".into(), of_type([2, 6, 15, 17][row as usize % 4], row / 4)),
            ("a\0b".into(), Document::object([("", Integer(row))])),
        ];
        varied(row, typed.map(|(kind, value)| (format!("t{kind}"), value)).chain(others))
    };
    let small = |row: i64| Value::from(Document::object([("a", Integer(row % 4))]));
    let record = |row: i64| (row % 7 > 0).then(|| Value::Struct(vec![small(row), row.into()]));
    let members =
        vec![variant_field("v").with_nullable(false), Field::new("n", DataType::Int8, true)];
    let lists = (0..30).map(|row| Value::List((0..row % 3).map(small).collect()));
    Dataset::of_fields([
        (variant_field("v"), column((0..30).map(document))),
        (Field::new_struct("s", members, true), column((0..30).map(record))),
        (Field::new_list("l", variant_field("item"), true), column(lists)),
    ])
}

/// Each type at rare paths, and a common path with a rare type. Heavy values fill several buckets.
pub fn buckets() -> Dataset {
    let document = |row: i64| {
        let mut fields = vec![
            ("n".into(), if row == 9 { Text("none".into()) } else { Integer(row) }),
            ("padding".into(), Text("x".repeat(120))),
        ];
        if row < 100 && (10..31).contains(&(row % 50)) {
            fields.push(("rare".into(), of_type(row % 50, row / 10)));
        }
        varied(row, fields)
    };
    let heavy = |row: i64| {
        let rare = [Text("y".repeat(2000)), Integer(row)].into_iter().zip([row, row + 1]);
        let rare = rare.map(|(value, n)| (format!("rare\0{}", n % 40), value));
        varied(row, rare.chain([("usual".into(), Boolean(true))]))
    };
    Dataset::of_fields([
        (variant_field("v"), column((0..270).map(document))),
        (variant_field("heavy"), column((0..270).map(heavy))),
    ])
}

/// Enough paths, each of two types, for key lists and several pages.
pub fn sparse_paths(random: &mut Random) -> Dataset {
    let document = |row: i64| {
        let value = if random.chance(0.5) { Integer(row) } else { Boolean(row % 3 == 0) };
        varied(row, [(format!("p{}", random.range(0..34)), value)])
    };
    Dataset::of_fields([(variant_field("v"), column((0..300).map(document)))])
}

pub fn repeated_documents(random: &mut Random) -> Dataset {
    let document = |row: i64| {
        varied(row, [2, 3, 5, 6, 16, 20].map(|kind| (format!("t{}", kind + 1), of_type(kind, row))))
    };
    let pool = Vec::from_iter((0..12).map(document));
    Dataset::of_fields([(variant_field("v"), column((0..150).map(|_| random.pick(&pool))))])
}

/// Paths to index, with the floats whose hash is not that of their bytes.
pub fn lookups() -> Dataset {
    let document = |row: i64| {
        let id = if row % 5 == 0 { Text(format!("u{row}")) } else { Integer(row) };
        let x = match row % 8 {
            0 => Double(-0.0),
            1 => Float(-0.0),
            2 => Double(row as f64 + 0.1),
            3 => Float(row as f32),
            _ => of_type([0, 1, 3, 17][row as usize % 4], row),
        };
        varied(row, [("id".into(), id), ("in".into(), Document::object([("x", x)]))])
    };
    Dataset::of_fields([(variant_field("v"), column((0..40).map(document)))])
}
