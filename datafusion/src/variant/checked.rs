//! The part of `variant_get` that can fail.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, StructArray};
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use datafusion::common::cast::{as_string_array, as_struct_array};
use datafusion::common::{Result, exec_err, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExpressionPlacement, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility,
};

/// An error shows this much of a value.
const SHOWN_BYTES: usize = 100;

/// Fails at the first value that a cast made null. Every value has a text, except a null.
pub fn check(values: &ArrayRef, texts: &ArrayRef) -> Result<()> {
    if values.null_count() == texts.null_count() {
        return Ok(());
    }
    let mut rows = as_string_array(texts)?.iter().enumerate();
    let Some(text) = rows.find_map(|(row, text)| text.filter(|_| values.is_null(row))) else {
        return Ok(());
    };
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    let (more, to) = (if shown == text { "" } else { "..." }, values.data_type());
    exec_err!("cannot cast '{shown}'{more} to {to}; try_variant_get gives null for such values")
}

/// The `values`, after a [`check`] that stays where it is written.
///
/// The two travel up from the scan as one column. As two, they would make the check look like a
/// projection that drops columns, which DataFusion moves below filters.
pub fn checked(values: Expr, texts: Expr) -> Expr {
    let pair = ScalarUDF::from(Pair(Signature::any(2, Volatility::Immutable)));
    let checked = ScalarUDF::from(Checked(Signature::any(1, Volatility::Immutable)));
    checked.call(vec![pair.call(vec![values, texts])])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Pair(Signature);

fn pair_fields(values: &DataType) -> Fields {
    vec![Field::new("value", values.clone(), true), Field::new("text", DataType::Utf8, true)].into()
}

impl ScalarUDFImpl for Pair {
    fn name(&self) -> &str {
        "variant_pair"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(DataType::Struct(pair_fields(&arguments[0])))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arrays = ColumnarValue::values_to_arrays(&call.args)?;
        let pair = StructArray::try_new(pair_fields(arrays[0].data_type()), arrays, None)?;
        Ok(ColumnarValue::Array(Arc::new(pair)))
    }

    fn placement(&self, args: &[ExpressionPlacement]) -> ExpressionPlacement {
        match args.iter().all(ExpressionPlacement::should_push_to_leaves) {
            true => ExpressionPlacement::MoveTowardsLeafNodes,
            false => ExpressionPlacement::KeepInPlace,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Checked(Signature);

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        "variant_checked"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        let [DataType::Struct(pair)] = arguments else { return internal_err!("expected a pair") };
        Ok(pair[0].data_type().clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let pair = call.args[0].to_array(call.number_rows)?;
        // An outer join may have made whole pairs null.
        let (_, parts) = as_struct_array(&pair)?.flatten();
        check(&parts[0], &parts[1])?;
        Ok(parts[0].clone().into())
    }
}
