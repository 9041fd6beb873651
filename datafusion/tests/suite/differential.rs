//! Random queries give what DataFusion gives on the same rows in memory.
//!
//! `DALLY_SEEDS=100` tries more tables.

use dally::MapLayout;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::functions::core::expr_fn::{coalesce, get_field};
use datafusion::logical_expr::{Operator, binary_expr, try_cast};
use datafusion::prelude::{DataFrame, Expr, col, lit};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::sample::{Operand, RUN, Sample};
use crate::support::{Session, stripes_of, text};

const QUERIES: usize = 120;

/// The sample as the Dally table `t`, and as the table `memory`.
pub async fn both_tables(seed: u64) -> (Session, Sample) {
    let sample = Sample::new(&mut SmallRng::seed_from_u64(seed));
    let session = Session::with_partitions(1 + seed as usize % 3);
    let layout = [MapLayout::Flat, MapLayout::Plain][seed as usize % 2];
    let (options, half) = (stripes_of(RUN).maps(layout), sample.batch.num_rows() / 2);
    session.put("t/a.dally", &sample.batch.slice(0, half), options.clone());
    session.put("t/b.dally", &sample.batch.slice(half, half), options);
    let table = "CREATE EXTERNAL TABLE t STORED AS DALLY LOCATION '~/t/'";
    session.run(&format!("{table} OPTIONS (string_views false)")).await;
    session.context.register_batch("memory", sample.batch.clone()).unwrap();
    (session, sample)
}

pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("DALLY_SEEDS").map_or(3, |count| count.parse().unwrap())
}

/// With its schema. Floats in arrays are equal only if their bits are.
pub async fn answer(frame: Result<DataFrame>) -> Result<RecordBatch> {
    let plan = frame?.create_physical_plan().await?;
    let (schema, context) = (plan.schema(), Default::default());
    Ok(concat_batches(&schema, &datafusion::physical_plan::collect(plan, context).await?)?)
}

#[track_caller]
pub fn assert_same(found: RecordBatch, expected: RecordBatch, query: &str) {
    if found.columns() != expected.columns() {
        panic!("{query}\n   found: {}\nexpected: {}", text(&[found]), text(&[expected]));
    }
}

struct Queries<'a> {
    random: SmallRng,
    operands: &'a [Operand],
}

impl<'a> Queries<'a> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.random).unwrap().clone()
    }

    fn operand_where(&mut self, fits: impl Fn(&DataType) -> bool) -> &'a Operand {
        let all = self.operands.iter().filter(|operand| fits(operand.pool.data_type()));
        self.pick(&all.collect::<Vec<_>>())
    }

    /// Mostly of the operand's type, and otherwise one that makes DataFusion cast.
    fn literal(&mut self, operand: &Operand) -> Expr {
        let own = operand.pool.data_type();
        let pool = match self.random.random_range(0..12) {
            0 => return lit(ScalarValue::try_from(own).unwrap()),
            1 | 2 if own.is_numeric() => &self.operand_where(DataType::is_numeric).pool,
            1 | 2 if own.is_string() => &self.operand_where(DataType::is_string).pool,
            _ => &operand.pool,
        };
        lit(ScalarValue::try_from_array(pool, self.random.random_range(0..pool.len())).unwrap())
    }

    fn test(&mut self) -> Expr {
        use Operator::*;
        let only_floats = self.random.random_bool(0.25);
        let operand = self.operand_where(|data_type| !only_floats || data_type.is_floating());
        let (value, own) = (operand.expr.clone(), operand.pool.data_type());
        let operator =
            self.pick(&[Eq, NotEq, Lt, LtEq, Gt, GtEq, IsDistinctFrom, IsNotDistinctFrom]);
        match self.random.random_range(0..14) {
            0 => value.is_null(),
            1 => self.nested().is_null(),
            2 | 3 => {
                let items = (0..self.pick(&[2, 5])).map(|_| self.literal(operand)).collect();
                value.in_list(items, self.random.random())
            }
            4 => value.between(self.literal(operand), self.literal(operand)),
            5 => {
                binary_expr(value, operator, self.operand_where(|other| other == own).expr.clone())
            }
            6 => {
                let text = self.operand_where(DataType::is_string).expr.clone();
                let pattern = lit(self.pick(&["a%", "%b", "a_b", "_", "%x%a", "a\\%", "%", "s"]));
                if self.random.random_bool(0.7) { text.like(pattern) } else { text.ilike(pattern) }
            }
            7 => {
                let value = coalesce(vec![value, self.literal(operand)]);
                binary_expr(value, operator, self.literal(operand))
            }
            8 => {
                let (from, to) = (DataType::is_numeric, DataType::is_numeric);
                let (from, to) = (self.operand_where(from), self.operand_where(to));
                let value = try_cast(from.expr.clone(), to.pool.data_type().clone());
                binary_expr(value, operator, self.literal(to))
            }
            9 => binary_expr(self.literal(operand), operator, value),
            10 if self.random.random_bool(0.3) => col("flag"),
            _ => binary_expr(value, operator, self.literal(operand)),
        }
    }

    fn condition(&mut self, depth: usize) -> Expr {
        match self.random.random_range(0..if depth == 0 { 1 } else { 7 }) {
            1 | 2 => self.condition(depth - 1).and(self.condition(depth - 1)),
            3 => self.condition(depth - 1).or(self.condition(depth - 1)),
            4 => !self.condition(depth - 1),
            _ => self.test(),
        }
    }

    fn nested(&mut self) -> Expr {
        let inner = [get_field(col("s"), "m"), get_field(col("records"), "a")];
        self.pick(&[&["tags", "dense", "records", "s"].map(col)[..], &inner].concat())
    }

    fn outputs(&mut self) -> Vec<Expr> {
        let output = |place| {
            let output = match self.random.random_range(0..6) {
                0 => self.nested(),
                _ => self.operand_where(|_| true).expr.clone(),
            };
            output.alias(format!("c{place}"))
        };
        [col("id")].into_iter().chain((0..5).map(output)).collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn filters_and_projections_give_what_they_give_in_memory() {
    let (mut asked, mut with_rows) = (0, 0);
    for seed in seeds() {
        let (session, sample) = both_tables(seed).await;
        let mut queries =
            Queries { random: SmallRng::seed_from_u64(seed), operands: &sample.operands };
        for _ in 0..QUERIES {
            let (condition, outputs) = (queries.condition(2), queries.outputs());
            let ask = async |table: &str| {
                let rows = session.context.table(table).await?.filter(condition.clone())?;
                answer(rows.select(outputs.clone())?.sort_by(vec![col("id")])).await
            };
            asked += 1;
            // DataFusion cannot compare every pair of types.
            let Ok(expected) = ask("memory").await else { continue };
            with_rows += usize::from(expected.num_rows() > 0);
            let query = format!("seed {seed}: {condition}");
            assert_same(ask("t").await.expect(&query), expected, &query);
        }
    }
    assert!(2 * with_rows > asked, "only {with_rows} of {asked} queries had rows");
}
