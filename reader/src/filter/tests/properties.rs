//! Seeded random filters on seeded random tables.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use dally_format::statistics::{BOUND_PREFIX, Statistics};

use super::model::Model;
use super::random::{Random, Value, stored};
use super::{bind, evaluate, kept, table};
use crate::filter::{Filter, Outcome, Step, Test};

const SEEDS: u64 = 1000;

fn table_of(model: &Model) -> RecordBatch {
    table([("a", model.columns[0].array.clone()), ("b", model.columns[1].array.clone())])
}

#[test]
fn evaluation_agrees_with_a_row_by_row_model() {
    for seed in 0..SEEDS {
        let mut model = Model::new(seed);
        let table = table_of(&model);
        for depth in [0, 0, 0, 1, 1, 2, 3] {
            let (expr, truths) = model.condition(depth);
            let rows =
                |truth| (0..truths.len()).filter(|row| truths[*row] == Some(truth)).collect();
            let expected: [Vec<_>; 2] = [true, false].map(rows);
            let found = [kept(&expr, &table), kept(&!expr.clone(), &table)];
            assert_eq!(found, expected, "seed {seed}: {expr} on {}", table.schema());
        }
    }
}

#[cfg(feature = "sql")]
#[test]
fn displayed_sql_reads_back_as_the_same_filter() {
    for seed in 0..SEEDS {
        let mut model = Model::new(seed);
        let (expr, _) = model.condition(3);
        let (sql, table) = (expr.to_string(), table_of(&model));
        let parsed = crate::Expr::parse(&sql).unwrap_or_else(|error| panic!("{sql}: {error}"));
        assert_eq!(parsed.to_string(), sql);
        assert_eq!(kept(&parsed, &table), kept(&expr, &table), "seed {seed}: {sql}");
    }
}

#[test]
fn statistics_never_contradict_evaluation() {
    let (mut decided, mut asked) = (0, 0);
    for seed in 0..SEEDS {
        let mut model = Model::new(seed);
        let table = table_of(&model);
        let filters = [0, 0, 1, 2, 3].map(|depth| bind(&model.condition(depth).0, &table));
        for test in filters.iter().flat_map(tests) {
            let passes = evaluate(&Filter::Test(test.clone()), &table);
            let start = model.random.below(passes.len() + 1);
            let rows = model.random.pick(&[1, 2, 3, 70]).min(passes.len() - start);
            let passing = passes.slice(start, rows).count_set_bits();
            let outcome = outcome(test, &mut model, start, rows);
            match outcome {
                Outcome::Never => assert_eq!(passing, 0, "seed {seed}: {test}"),
                Outcome::Always => assert_eq!(passing, rows, "seed {seed}: {test}"),
                Outcome::Unknown => {}
            }
            asked += usize::from(rows > 0);
            decided += usize::from(rows > 0 && outcome != Outcome::Unknown);
        }
    }
    assert!(2 * decided > asked, "only {decided} of {asked} were decided");
}

fn tests(filter: &Filter) -> Vec<&Test> {
    match filter {
        Filter::All(parts) | Filter::Any(parts) => parts.iter().flat_map(tests).collect(),
        Filter::Test(test) => vec![test],
    }
}

fn outcome(test: &Test, model: &mut Model, start: usize, rows: usize) -> Outcome {
    let operand = &test.operands()[0];
    let column = &model.columns[operand.column];
    let covered = Statistics { rows: rows as u32, ..Statistics::default() };
    if let (Some(Step::HasKey(_)), Some((_, found))) = (operand.steps.last(), &column.presence) {
        let count = |truth| found[start..][..rows].iter().filter(|f| **f == truth).count() as u32;
        let (nulls, present) = (count(None), Some(count(Some(true))));
        return test.outcome(&Statistics { nulls, present, ..covered });
    }
    let values = column.values[start..][..rows].iter().flatten();
    let nulls = (rows - values.clone().count()) as u32;
    let [min, max] = [values.clone().min(), values.max()]
        .map(|value| Some(bound(value?, &column.data_type, &mut model.random)));
    test.outcome(&Statistics { nulls, bounds: min.as_deref().zip(max.as_deref()), ..covered })
}

fn bound(value: &Value, data_type: &DataType, random: &mut Random) -> Vec<u8> {
    let array = stored(value, data_type, random).unwrap();
    match (value, data_type.primitive_width()) {
        (Value::Text(text), _) => text.bytes().take(BOUND_PREFIX).collect(),
        (_, Some(width)) => array.to_data().buffers()[0][..width].to_vec(),
        (_, None) => vec![array.as_boolean().value(0).into()],
    }
}
