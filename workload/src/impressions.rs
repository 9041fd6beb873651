//! The impression table: the feature table, with rows that repeat.

use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{Array, ArrayRef, Int64Array, ListArray, MapArray, RecordBatch, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, SchemaBuilder, SchemaRef};
use arrow_select::take::take;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::maps::map_array;
use crate::sparse::item_field;
use crate::{DENSE_KEYS, FeatureTable, SPARSE_KEYS, scramble};

const MEAN_VISIT_ROWS: f64 = 16.0;
/// The share of the features that describe the user, and so repeat within a visit.
const USER_FEATURES: f64 = 0.8;
const HISTORY_ITEMS: usize = 200;
/// The chance that a history has moved on by one item since the row before.
const HISTORY_MOVES: f64 = 0.3;
const CATALOGUE_ITEMS: f64 = 1e7;

/// The feature table as a recommender logs it when rows are clustered by user, as an iterator of
/// 8,192-row batches.
///
/// A visit gives about 16 rows. They share `user_id`, `country` and four fifths of the features.
/// The added column `history` holds the user's last 200 items, a window that sometimes moves on.
#[derive(Clone, Debug)]
pub struct ImpressionTable {
    features: FeatureTable,
    rng: SmallRng,
    is_dense_user_key: Vec<bool>,
    is_sparse_user_key: Vec<bool>,
}

impl ImpressionTable {
    /// One build gives the same table for the same arguments.
    pub fn new(rows: usize, seed: u64) -> Self {
        // Inverted, so that these draws are not the feature table's own.
        let mut rng = SmallRng::seed_from_u64(!seed);
        let [is_dense_user_key, is_sparse_user_key] = [DENSE_KEYS, SPARSE_KEYS]
            .map(|keys| (0..keys).map(|_| rng.random_bool(USER_FEATURES)).collect());
        Self { features: FeatureTable::new(rows, seed), rng, is_dense_user_key, is_sparse_user_key }
    }

    /// The feature table's schema, and `history`.
    pub fn schema() -> SchemaRef {
        static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
            let mut schema = SchemaBuilder::from(crate::schema().fields());
            schema.push(Field::new("history", DataType::List(item_field()), true));
            Arc::new(schema.finish())
        });
        SCHEMA.clone()
    }
}

impl Iterator for ImpressionTable {
    type Item = RecordBatch;

    fn next(&mut self) -> Option<RecordBatch> {
        let batch = self.features.next()?;
        let first_rows = first_rows_of_visits(batch.num_rows(), &mut self.rng);
        let named = batch.schema_ref().fields().iter().zip(batch.columns());
        let mut columns: Vec<_> = named
            .map(|(field, column)| match field.name().as_str() {
                "user_id" | "country" => gather(column, first_rows.clone()),
                "dense_features" => blend(column.as_map(), &first_rows, &self.is_dense_user_key),
                "sparse_features" => blend(column.as_map(), &first_rows, &self.is_sparse_user_key),
                _ => column.clone(),
            })
            .collect();
        columns.push(histories(&first_rows, &mut self.rng));
        Some(RecordBatch::try_new(Self::schema(), columns).expect("the columns follow the schema"))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.features.size_hint()
    }
}

/// For each row, the row at which its visit began.
fn first_rows_of_visits(rows: usize, rng: &mut impl Rng) -> Vec<u32> {
    let mut first = 0;
    let rows = (0..rows as u32).map(|row| {
        if rng.random_bool(1.0 / MEAN_VISIT_ROWS) {
            first = row;
        }
        first
    });
    rows.collect()
}

/// Takes the user's keys from the first row of each visit, and the other keys from the row itself.
fn blend(maps: &MapArray, first_rows: &[u32], is_user_key: &[bool]) -> ArrayRef {
    let keys = maps.keys().as_primitive::<Int32Type>().values();
    let entries_of = |row: usize, of_user: bool| {
        let all = maps.offsets()[row] as u32..maps.offsets()[row + 1] as u32;
        all.filter(move |&entry| is_user_key[keys[entry as usize] as usize] == of_user)
    };
    let (mut lengths, mut entries) = (Vec::new(), Vec::new());
    for (row, &first) in first_rows.iter().enumerate() {
        let start = entries.len();
        entries.extend(entries_of(first as usize, true).chain(entries_of(row, false)));
        entries[start..].sort_by_key(|&entry| keys[entry as usize]);
        lengths.push(entries.len() - start);
    }
    map_array(lengths, gather(maps.keys(), entries.clone()), gather(maps.values(), entries))
}

fn histories(first_rows: &[u32], rng: &mut impl Rng) -> ArrayRef {
    let (mut seen, mut windows) = (Vec::new(), Vec::new());
    for (row, &first) in first_rows.iter().enumerate() {
        let is_new_visit = row == first as usize;
        let added =
            if is_new_visit { HISTORY_ITEMS } else { rng.random_bool(HISTORY_MOVES).into() };
        seen.extend((0..added).map(|_| scramble(CATALOGUE_ITEMS.powf(rng.random()) as u64)));
        windows.extend_from_slice(&seen[seen.len() - HISTORY_ITEMS..]);
    }
    let offsets = OffsetBuffer::from_lengths(first_rows.iter().map(|_| HISTORY_ITEMS));
    Arc::new(ListArray::new(item_field(), offsets, Arc::new(Int64Array::from(windows)), None))
}

fn gather(array: &dyn Array, indices: Vec<u32>) -> ArrayRef {
    take(array, &UInt32Array::from(indices), None).expect("the indices lie within the array")
}

#[cfg(test)]
mod tests {
    use arrow_array::types::{Float32Type, Int64Type};

    use super::*;
    use crate::BATCH_ROWS;
    use crate::tests::assert_near;

    /// A batch, and those of its rows that go on with the visit of the row before.
    fn batch_and_later_rows() -> (RecordBatch, Vec<usize>) {
        let batch = ImpressionTable::new(BATCH_ROWS, 1).next().unwrap();
        let users = batch["user_id"].as_primitive::<Int64Type>().values();
        let later = (1..BATCH_ROWS).filter(|&row| users[row] == users[row - 1]).collect();
        (batch, later)
    }

    #[test]
    fn the_seed_decides_the_table() {
        let table = |seed| ImpressionTable::new(300, seed).collect::<Vec<_>>();
        assert_eq!(table(7), table(7));
        assert_ne!(table(7), table(8));
    }

    #[test]
    fn most_features_repeat_within_a_visit() {
        let (batch, later) = batch_and_later_rows();
        assert_near(BATCH_ROWS - later.len(), BATCH_ROWS as f64 / 16.0, 0.15);
        let entries = |row| {
            let pairs = batch["dense_features"].as_map().value(row);
            let keys = pairs.column(0).as_primitive::<Int32Type>().values().to_vec();
            let values = pairs.column(1).as_primitive::<Float32Type>().values().to_vec();
            assert!(keys.is_sorted_by(|a, b| a < b));
            keys.into_iter().zip(values).collect::<Vec<_>>()
        };
        let (mut all, mut repeated) = (0, 0);
        for &row in &later[..500] {
            let (before, now) = (entries(row - 1), entries(row));
            all += now.len();
            repeated += now.iter().filter(|entry| before.contains(entry)).count();
        }
        assert_near(repeated, 0.8 * all as f64, 0.1);
    }

    #[test]
    fn a_history_stays_or_moves_on_by_one_item() {
        let (batch, later) = batch_and_later_rows();
        let items = batch["history"].as_list::<i32>().values().as_primitive::<Int64Type>().values();
        let windows: Vec<_> = items.chunks(200).collect();
        assert_eq!(windows.len(), BATCH_ROWS);
        let moved: Vec<_> = later.iter().filter(|&&row| windows[row] != windows[row - 1]).collect();
        assert!(moved.iter().all(|&&row| windows[row][..199] == windows[row - 1][1..]));
        assert_near(moved.len(), 0.3 * later.len() as f64, 0.06);
    }
}
