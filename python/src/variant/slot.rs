//! The place of one value: a whole row, an item of a list or a field of an object.

use dally::arrow::datatypes::ArrowError;
use dally::internal::variant::encoding::{
    BuilderSpecificState, ListBuilder, ObjectBuilder, ParentState, ValueBuilder, Variant,
    VariantBuilderExt,
};

pub trait Slot<'a> {
    type State: BuilderSpecificState;

    fn put<'v>(self, value: impl Into<Variant<'v, 'v>>);
    fn list(self) -> Result<ListBuilder<'a, Self::State>, ArrowError>;
    fn object(self) -> Result<ObjectBuilder<'a, Self::State>, ArrowError>;
}

impl<'a> Slot<'a> for ParentState<'a, ()> {
    type State = ();

    fn put<'v>(self, value: impl Into<Variant<'v, 'v>>) {
        ValueBuilder::append_variant(self, value.into());
    }

    fn list(self) -> Result<ListBuilder<'a, ()>, ArrowError> {
        Ok(ListBuilder::new(self, false))
    }

    fn object(self) -> Result<ObjectBuilder<'a, ()>, ArrowError> {
        Ok(ObjectBuilder::new(self, false))
    }
}

impl<'a, B: VariantBuilderExt> Slot<'a> for &'a mut B {
    type State = B::State<'a>;

    fn put<'v>(self, value: impl Into<Variant<'v, 'v>>) {
        self.append_value(value);
    }

    fn list(self) -> Result<ListBuilder<'a, Self::State>, ArrowError> {
        self.try_new_list()
    }

    fn object(self) -> Result<ObjectBuilder<'a, Self::State>, ArrowError> {
        self.try_new_object()
    }
}
