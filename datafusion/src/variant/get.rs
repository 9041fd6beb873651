//! The two functions, as DataFusion plans and runs them.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExpressionPlacement, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, TypeSignature, Volatility, lit,
};

use super::checked::{check, checked};
use super::lookup::Lookup;

/// `variant_get(variant, path [, type])`, or the same with `try_`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct VariantGet {
    is_try: bool,
    signature: Signature,
}

pub fn functions() -> [ScalarUDF; 2] {
    [false, true].map(VariantGet::function)
}

impl VariantGet {
    fn function(is_try: bool) -> ScalarUDF {
        let counts = vec![TypeSignature::Any(2), TypeSignature::Any(3)];
        Self { is_try, signature: Signature::one_of(counts, Volatility::Immutable) }.into()
    }

    /// Whether a call with this many arguments is more than a [`Lookup`], and fails at a value that
    /// cannot be cast.
    pub fn is_strict(&self, arguments: usize) -> bool {
        !self.is_try && arguments == 3
    }
}

fn scalar(argument: &ColumnarValue) -> Option<&ScalarValue> {
    if let ColumnarValue::Scalar(value) = argument { Some(value) } else { None }
}

impl ScalarUDFImpl for VariantGet {
    fn name(&self) -> &str {
        if self.is_try { "try_variant_get" } else { "variant_get" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its literals", self.name())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs) -> Result<FieldRef> {
        let lookup = Lookup::parse(args.scalar_arguments.iter().skip(1).copied())?;
        Ok(Arc::new(lookup.field(&args.arg_fields[0])?.with_name(self.name())))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let lookup = Lookup::parse(call.args.iter().skip(1).map(scalar))?;
        let (field, variants) = (&call.arg_fields[0], call.args[0].to_array(call.number_rows)?);
        let values = lookup.evaluate(field, variants.clone())?;
        if self.is_strict(call.args.len()) {
            let texts = Lookup { to: Some(DataType::Utf8), ..lookup }.evaluate(field, variants)?;
            check(&values, &texts)?;
        }
        Ok(values.into())
    }

    /// A call that can fail must not move below a filter, a join or a `CASE`. So it becomes lookups,
    /// which can, and a check that stays.
    fn simplify(&self, args: Vec<Expr>, _: &SimplifyContext) -> Result<ExprSimplifyResult> {
        if !self.is_strict(args.len()) {
            return Ok(ExprSimplifyResult::Original(args));
        }
        let lookup = Lookup::parse(args.iter().skip(1).map(Expr::as_literal))?;
        let as_text = vec![args[0].clone(), args[1].clone(), lit("VARCHAR")];
        let [values, texts] = [args, as_text].map(|args| Self::function(true).call(args));
        Ok(ExprSimplifyResult::Simplified(match lookup.to {
            Some(DataType::Utf8) => values,
            _ => checked(values, texts),
        }))
    }

    fn placement(&self, args: &[ExpressionPlacement]) -> ExpressionPlacement {
        use ExpressionPlacement::*;
        match args {
            [Column | MoveTowardsLeafNodes, ..] if !self.is_strict(args.len()) => {
                MoveTowardsLeafNodes
            }
            _ => KeepInPlace,
        }
    }
}
