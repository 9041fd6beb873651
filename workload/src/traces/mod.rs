//! The trace table: text keys, thousands of them, in differing orders.

mod attributes;
mod resources;
mod text;
mod values;

use std::iter;
use std::sync::{Arc, LazyLock};

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use self::attributes::Attributes;
use self::resources::Resources;
use self::text::{hex, word};
use crate::scalars::FIRST_MICROSECOND;
use crate::{BATCH_ROWS, Geometric, maps};

/// Pod `n` and operation `n` belong to service `n % SERVICES`.
const SERVICES: usize = 60;
const OPERATIONS: usize = 800;
const PODS: usize = 600;
/// A pod sends its spans in runs.
const MEAN_RUN_ROWS: f32 = 20.0;
const MEAN_TRACE_SPANS: usize = 8;

/// Spans as a telemetry collector receives them, as an iterator of 8,192-row batches.
///
/// `resource` describes the pod that sent a span, in 13 entries. `attributes` has about 16 entries
/// out of thousands of keys. Which keys a span has, and in what order, depends on its operation.
/// A row takes about 1.2 kB.
#[derive(Clone, Debug)]
pub struct TraceTable {
    rows: usize,
    next_row: usize,
    rng: SmallRng,
    services: Vec<String>,
    operations: Vec<String>,
    resources: Resources,
    attributes: Attributes,
}

impl TraceTable {
    /// `shuffled` is the chance that a service lists each span's attributes in a new order, as a
    /// hash table would. It changes nothing but that order.
    ///
    /// One build gives the same table for the same arguments.
    pub fn new(rows: usize, seed: u64, shuffled: f64) -> Self {
        let mut rng = SmallRng::seed_from_u64(seed);
        let services: Vec<_> = (0..SERVICES).map(|n| format!("{}-{n}", word(&mut rng))).collect();
        let operations =
            (0..OPERATIONS).map(|_| format!("{}.{}", word(&mut rng), word(&mut rng))).collect();
        let resources = Resources::new(&services, &mut rng);
        let attributes = Attributes::new(shuffled, &mut rng);
        Self { rows, next_row: 0, rng, services, operations, resources, attributes }
    }

    /// The schema of every batch.
    pub fn schema() -> SchemaRef {
        static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
            use DataType::*;
            let text_map = Map(maps::entries_field(Utf8, Utf8), false);
            let columns = [
                ("ts", Timestamp(TimeUnit::Microsecond, Some("UTC".into()))),
                ("trace_id", Utf8),
                ("span_id", Utf8),
                ("service", Utf8),
                ("operation", Utf8),
                ("duration_us", Int64),
                ("resource", text_map.clone()),
                ("attributes", text_map),
            ];
            let fields = columns.map(|(name, data_type)| Field::new(name, data_type, true));
            Arc::new(Schema::new(fields.to_vec()))
        });
        SCHEMA.clone()
    }
}

impl Iterator for TraceTable {
    type Item = RecordBatch;

    fn next(&mut self) -> Option<RecordBatch> {
        let count = BATCH_ROWS.min(self.rows - self.next_row);
        if count == 0 {
            return None;
        }
        let (rows, rng) = (self.next_row..self.next_row + count, &mut self.rng);
        self.next_row = rows.end;

        let run_rows = Geometric::with_mean(MEAN_RUN_ROWS);
        let runs = iter::repeat_with(|| iter::repeat_n(skewed(PODS, rng), run_rows.sample(rng)));
        let pods: Vec<_> = runs.flatten().take(count).collect();
        let operation_of = |pod| pod % SERVICES + SERVICES * skewed(OPERATIONS / SERVICES, rng);
        let operations: Vec<_> = pods.iter().copied().map(operation_of).collect();
        // No trace goes beyond a batch, which is a few seconds.
        let traces: Vec<_> = (0..=count / MEAN_TRACE_SPANS).map(|_| hex(32, rng)).collect();

        let times = rows.map(|row| FIRST_MICROSECOND + row as i64 * 500);
        let times = times.map(|time| time + rng.random_range(0..200_000));
        let columns: Vec<ArrayRef> = vec![
            Arc::new(TimestampMicrosecondArray::from_iter_values(times).with_timezone("UTC")),
            strings((0..count).map(|_| &traces[rng.random_range(0..traces.len())])),
            strings((0..count).map(|_| hex(16, rng))),
            strings(pods.iter().map(|pod| &self.services[pod % SERVICES])),
            strings(operations.iter().map(|&operation| &self.operations[operation])),
            Arc::new(Int64Array::from_iter_values((0..count).map(|_| log_normal(8.0, 1.5, rng)))),
            self.resources.column(&pods),
            self.attributes.column(&operations, rng),
        ];
        Some(RecordBatch::try_new(Self::schema(), columns).expect("the columns follow the schema"))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let batches = (self.rows - self.next_row).div_ceil(BATCH_ROWS);
        (batches, Some(batches))
    }
}

fn strings(values: impl Iterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values.map(Some)))
}

/// A log-uniform number below `limit`, so a few are common and most are rare.
fn skewed(limit: usize, rng: &mut impl Rng) -> usize {
    (((limit + 1) as f64).powf(rng.random()) as usize).min(limit) - 1
}

fn log_normal(mean: f64, deviation: f64, rng: &mut impl Rng) -> i64 {
    (mean + deviation * rng.sample::<f64, _>(rand_distr::StandardNormal)).exp() as i64
}

#[cfg(test)]
mod tests;
