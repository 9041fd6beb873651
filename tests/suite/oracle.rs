//! The generator and the oracle check each other, without the library.

use std::collections::HashSet;
use std::mem::discriminant;

use dally::arrow::datatypes::DataType;

use crate::support::dataset::Dataset;
use crate::support::types::Types;
use crate::support::value::values_of;
use crate::support::{Random, for_seeds};

#[test]
fn generated_arrays_are_valid_and_hold_the_drawn_values() {
    for_seeds(100, |random| {
        let schema = Types { random, repeat_names: true }.schema(3);
        let rows = random.range(0..200);
        let data = Dataset::random(random, schema, rows);
        for (index, drawn) in data.columns.iter().enumerate() {
            let arrays = data.batches.iter().map(|batch| batch.column(index));
            arrays.clone().for_each(|array| array.to_data().validate_full().unwrap());
            let found: Vec<_> = arrays.flat_map(|array| values_of(array)).collect();
            assert!(found == *drawn, "{}", data.schema.field(index));
        }
    });
}

#[test]
fn generated_schemas_reach_every_arrow_type() {
    const VARIANTS_OF_DATA_TYPE: usize = 41;
    let schema = Types { random: &mut Random::new(0), repeat_names: false }.schema(5000);
    let kinds: HashSet<_> =
        schema.fields().iter().map(|field| discriminant::<DataType>(field.data_type())).collect();
    assert_eq!(kinds.len(), VARIANTS_OF_DATA_TYPE);
}
