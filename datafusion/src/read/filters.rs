//! Handing conditions to a scan, so that its output is read only for the rows that pass.

use std::slice;
use std::sync::{Arc, OnceLock};

use dally::internal::with_predicate;
use dally::{Error, ErrorKind, LazyBatch, Scan};
use datafusion::arrow::array::{BooleanArray, RecordBatch};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::cast::as_boolean_array;
use datafusion::common::tree_node::TreeNode;
use datafusion::error::{DataFusionError, Result};
use datafusion::physical_expr::{PhysicalExprRef, split_conjunction};
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;

use super::access::literal;
use super::inputs::Inputs;
use super::translate::{float, translate};
use crate::error::external;

/// The conditions on the rows of one scan.
#[derive(Default)]
pub struct Filters {
    /// No later operator tests these.
    pub required: Vec<PhysicalExprRef>,
    /// These only spare work: a join, a top-k or an aggregate would drop the same rows.
    pub hints: Vec<PhysicalExprRef>,
}

/// Carries DataFusion's own error around the scan, which would keep only its text.
#[derive(Clone, Default)]
pub struct Failure(Arc<OnceLock<Arc<DataFusionError>>>);

impl Failure {
    fn keep(&self, error: DataFusionError) -> Error {
        Error::new(ErrorKind::InvalidInput, self.0.get_or_init(|| Arc::new(error)))
    }

    /// What lies behind an error of the scan.
    pub fn cause_of(&self, error: Error) -> DataFusionError {
        let own = self.0.get().filter(|_| error.kind() == ErrorKind::InvalidInput);
        own.map_or_else(|| external(error), |own| DataFusionError::Shared(own.clone()))
    }
}

/// What dynamic filters say at this moment.
///
/// A bound of zero is left out: comparisons take -0 to equal 0, but `min` and `max` do not.
pub fn current_hints(dynamic: &[PhysicalExprRef]) -> Result<Vec<PhysicalExprRef>> {
    let is_zero = |expr: &PhysicalExprRef| Ok(literal(expr).and_then(float) == Some(0.0));
    let mut hints = Vec::new();
    for filter in dynamic {
        for hint in split_conjunction(&snapshot_physical_expr(filter.clone())?) {
            hints.extend((!hint.exists(is_zero)?).then(|| hint.clone()));
        }
    }
    Ok(hints)
}

impl Filters {
    pub fn all(&self) -> impl Iterator<Item = &PhysicalExprRef> {
        self.required.iter().chain(&self.hints)
    }

    /// What Dally cannot test itself, DataFusion tests from within the scan, one condition at a
    /// time and in the order given. For a hint that doubles the work, which only `wide_rows` repay.
    pub fn apply(
        &self,
        mut scan: Scan,
        table: &Schema,
        wide_rows: bool,
        failure: &Failure,
    ) -> Result<Scan> {
        for (place, condition) in self.all().enumerate() {
            let (is_hint, translation) =
                (place >= self.required.len(), translate(condition, table));
            let is_left = match &translation {
                Some(translation) => !translation.is_exact && !is_hint,
                None => wide_rows || !is_hint,
            };
            if let Some(translation) = translation {
                scan = scan.filter(translation.filter);
            }
            if is_left {
                let Inputs { columns, exprs } =
                    Inputs::of(slice::from_ref(condition), table, &scan)?;
                let failure = failure.clone();
                scan = with_predicate(scan, columns, move |batch: &LazyBatch| {
                    evaluate(&exprs[0], &batch.to_record_batch()?).or_else(|error| match is_hint {
                        // It may fail on a row that would never have reached its operator.
                        true => Ok(vec![true; batch.num_rows()].into()),
                        false => Err(failure.keep(error)),
                    })
                });
            }
        }
        Ok(scan)
    }
}

fn evaluate(condition: &PhysicalExprRef, batch: &RecordBatch) -> Result<BooleanArray> {
    as_boolean_array(&condition.evaluate(batch)?.into_array(batch.num_rows())?).cloned()
}
