//! What a call asks of a Variant, in Dally's terms.

use std::sync::Arc;

use dally::internal::variant::{is_variant, variant_field};
use dally::internal::{parse_columns, select_in_memory};
use dally::{Column, MapKey};
use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{Result, ScalarValue, plan_datafusion_err, plan_err};

use super::path::parse_path;
use crate::error::external;

/// The one column of a batch in memory.
const INPUT: &str = "v";

/// The values at a path.
pub struct Lookup {
    pub path: Vec<MapKey>,
    /// What they are cast to, with null for those that cannot be. Otherwise they stay Variants.
    pub to: Option<DataType>,
}

impl Lookup {
    /// From the arguments after the Variant, each with its value if it is a literal.
    pub fn parse<'a>(arguments: impl Iterator<Item = Option<&'a ScalarValue>>) -> Result<Self> {
        let texts: Option<Vec<_>> = arguments.map(|value| value?.try_as_str()?).collect();
        let Some([path, to @ ..]) = texts.as_deref() else {
            return plan_err!("the path and the type for a Variant must be string literals");
        };
        let to = to.first().map(|name| sql_type(name)).transpose()?;
        Ok(Self { path: parse_path(path)?, to })
    }

    /// For a scan, given the column or the part of one that is the Variant.
    pub fn column(&self, variant: Column) -> Column {
        let values = self.path.iter().fold(variant, |outer, step| outer.keys([step.clone()]));
        self.to.iter().cloned().fold(values, Column::try_cast)
    }

    /// The field of the result.
    pub fn field(&self, variant: &Field) -> Result<Field> {
        let found = self.select(&RecordBatch::new_empty(input_schema(variant)?))?;
        Ok(found.schema_ref().field(0).clone())
    }

    pub fn evaluate(&self, variant: &Field, array: ArrayRef) -> Result<ArrayRef> {
        let found = self.select(&RecordBatch::try_new(input_schema(variant)?, vec![array])?)?;
        Ok(found.column(0).clone())
    }

    fn select(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        select_in_memory(batch, &[self.column(Column::new(INPUT))]).map_err(external)
    }
}

/// `CASE`, `coalesce` and others drop a field's metadata, so the struct alone is enough.
fn input_schema(variant: &Field) -> Result<Arc<Schema>> {
    let field = variant_field(INPUT).with_data_type(variant.data_type().clone());
    if !is_variant(&field) {
        return plan_err!("expected a Variant that is not shredded, found {}", field.data_type());
    }
    Ok(Arc::new(Schema::new(vec![field])))
}

/// The type that Dally's casts mean by this name.
fn sql_type(name: &str) -> Result<DataType> {
    let find = || {
        let schema = Arc::new(Schema::new(vec![variant_field(INPUT)]));
        let columns = parse_columns(&format!("\"{INPUT}\"::{name}"), &schema).ok()?;
        let cast = select_in_memory(&RecordBatch::new_empty(schema), &columns).ok()?;
        let to = cast.column(0).data_type().clone();
        // The name must not have brought an alias, a second cast or more columns.
        (columns == [Column::new(INPUT).cast(to.clone())]).then_some(to)
    };
    find().ok_or_else(|| {
        plan_datafusion_err!("a Variant cannot be cast to {name:?}; try BIGINT, DOUBLE or VARCHAR")
    })
}
