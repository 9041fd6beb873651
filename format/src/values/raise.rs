//! From values to Arrow arrays, with every check that Arrow's types promise.

use std::borrow::Borrow;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, FieldRef, UnionFields, UnionMode};
use dally_memory::Buf;

use super::nulls::null_variant;
use super::{Values, any_within, child_fields, dictionary_fields, mismatch};
use crate::bits::{Bits, Presence};
use crate::error::{Result, corrupt, over_limit};
use crate::kernels::arrays::{byte_array, offset_buffer, offsets_as, view_array};
use crate::kernels::spread::{spread_fixed, spread_offsets};
use crate::limits::MAX_WEIGHT;

/// The array of a field. `values` has the shape of its type, and one value for each row that is
/// `present`; the other rows are null or hidden. `dictionaries` match its [`dictionary_fields`].
pub fn raise(
    values: Values,
    field: &Field,
    present: Presence,
    dictionaries: &[ArrayRef],
) -> Result<ArrayRef> {
    Raiser { dictionaries }.values(values, field, present)
}

/// The arrays of a type's dictionaries, from the values of each of its [`dictionary_fields`].
pub fn raise_dictionaries(
    all: impl DoubleEndedIterator<Item = Result<(Values, impl Borrow<Field>)>>,
) -> Result<Vec<ArrayRef>> {
    let mut raised = Vec::new();
    // A dictionary's values need those of the dictionaries within them, which come after it.
    for one in all.rev() {
        let (values, field) = one?;
        let array = Raiser { dictionaries: &raised }.items(values, field.borrow())?;
        raised.insert(0, array);
    }
    Ok(raised)
}

/// The nulls of an array whose rows are missing where they are not `present`.
pub fn validity(field: &Field, present: &Presence) -> Option<NullBuffer> {
    // Hidden slots of these types read as null, which Arrow allows only under a null parent.
    fn hides_with_nulls(data_type: &DataType) -> bool {
        use DataType::*;
        matches!(data_type, Null | Dictionary(..) | RunEndEncoded(..) | Union(..))
    }
    let bits = present.bits()?;
    (field.is_nullable() || any_within(field.data_type(), hides_with_nulls))
        .then(|| NullBuffer::new(bits.clone().into_arrow()))
        .filter(|nulls| nulls.null_count() > 0)
}

struct Raiser<'a> {
    dictionaries: &'a [ArrayRef],
}

impl Raiser<'_> {
    fn field(&mut self, values: Values, field: &Field, visible: &Presence) -> Result<ArrayRef> {
        match values {
            Values::Optional { present, values } if field.is_nullable() => {
                self.values(*values, field, visible.within(present))
            }
            values => self.values(values, field, visible.clone()),
        }
    }

    fn items(&mut self, items: Values, item: &Field) -> Result<ArrayRef> {
        let all = Presence::All(items.len());
        self.field(items, item, &all)
    }

    fn values(&mut self, values: Values, field: &Field, present: Presence) -> Result<ArrayRef> {
        use DataType::*;
        let rows = present.rows();
        let present = if values.len() == rows { Presence::All(rows) } else { present };
        let (nulls, gaps) = (validity(field, &present), present.bits());
        Ok(match (field.data_type(), values) {
            (RunEndEncoded(ends, inner), values) => self.runs(values, ends, inner, &present)?,
            (Null, _) => Arc::new(NullArray::new(rows)),
            (Boolean, Values::Bool(bits)) => {
                let bits = gaps.map(|gaps| gaps.spread(&bits)).unwrap_or(bits);
                Arc::new(BooleanArray::new(bits.into_arrow(), nulls))
            }
            (FixedSizeBinary(width), Values::Unit(_)) => {
                let data = Buffer::from_vec(Vec::<u8>::new());
                let array = FixedSizeBinaryArray::try_new_with_len(*width, data, nulls, rows);
                Arc::new(array.map_err(corrupt)?)
            }
            (data_type, Values::Fixed { width, data }) => {
                if rows.saturating_mul(width) > 4 * MAX_WEIGHT {
                    return Err(over_limit("a column of one batch passes 8 GiB"));
                }
                let data = gaps.map(|gaps| spread_fixed(&data, width, gaps)).unwrap_or(data);
                let builder = ArrayData::builder(data_type.clone()).len(rows).nulls(nulls);
                let mut builder = builder.add_buffer(data.into_arrow());
                if let Dictionary(..) = data_type {
                    builder = builder.add_child_data(self.dictionaries[0].to_data());
                    self.dictionaries = &self.dictionaries[dictionary_fields(data_type).len()..];
                }
                make_array(builder.build().map_err(corrupt)?)
            }
            (data_type, Values::Coded(text)) => text.raise(data_type, gaps, nulls)?,
            (data_type, Values::Bytes { offsets, data }) => {
                strings(data_type, slots(offsets, gaps), data, nulls)?
            }
            (FixedSizeList(item, size), Values::List { offsets, items }) => {
                let visible = repeat(&offsets, &present, *size as usize)?;
                let (items, item) = (self.field(*items, item, &visible)?, item.clone());
                let lists =
                    FixedSizeListArray::try_new_with_length(item, *size, items, nulls, rows);
                Arc::new(lists.map_err(corrupt)?)
            }
            (Map(entries, ordered), Values::List { offsets, items }) => {
                let all = Presence::All(items.len());
                let items = self.values(*items, entries, all)?;
                let (items, offsets) = (cast::as_struct_array(&items), slots(offsets, gaps));
                let offsets = offset_buffer(offsets.into_arrow())?;
                let map =
                    MapArray::try_new(entries.clone(), offsets, items.clone(), nulls, *ordered);
                Arc::new(map.map_err(corrupt)?)
            }
            (data_type, Values::List { offsets, items }) => {
                let item = child_fields(data_type)[0];
                lists(data_type, item, slots(offsets, gaps), self.items(*items, item)?, nulls)?
            }
            (Struct(fields), values) => {
                let children = record(values).into_iter().zip(fields);
                let children = children.map(|(child, field)| self.field(child, field, &present));
                let children = children.collect::<Result<_>>()?;
                let array = StructArray::try_new_with_length(fields.clone(), children, nulls, rows);
                Arc::new(array.map_err(corrupt)?)
            }
            (Union(fields, mode), values) => self.union(record(values), fields, *mode, &present)?,
            _ => mismatch(),
        })
    }

    fn union(
        &mut self,
        variants: Vec<Values>,
        fields: &UnionFields,
        mode: UnionMode,
        visible: &Presence,
    ) -> Result<ArrayRef> {
        let rows = visible.rows();
        let hidden = visible.clone().into_bits().inverted();
        let (mut ids, mut positions) = (vec![-1i8; rows], vec![0; rows]);
        let (mut children, holder) = (Vec::new(), null_variant(fields));
        for (variant, (id, field)) in variants.into_iter().zip(fields.iter()) {
            let Values::Optional { present, values } = variant else { mismatch() };
            let chosen = visible.within(present).into_bits();
            let takes_hidden = children.len() == holder;
            let is_own = |row: &usize| chosen.get(*row) || takes_hidden && hidden.get(*row);
            let mut dense = Bits::default();
            for row in (0..rows).filter(is_own) {
                if std::mem::replace(&mut ids[row], id) != -1 {
                    return Err(corrupt("a union has two values in one row"));
                }
                positions[row] = dense.len() as i32;
                dense.push(chosen.get(row));
            }
            let slots = if mode == UnionMode::Dense { dense } else { chosen };
            children.push(self.field(*values, field, &Presence::Some(slots))?);
        }
        let positions = (mode == UnionMode::Dense).then(|| positions.into());
        let union = UnionArray::try_new(fields.clone(), ids.into(), positions, children);
        Ok(Arc::new(union.map_err(corrupt)?))
    }

    fn runs(
        &mut self,
        values: Values,
        ends: &FieldRef,
        inner: &FieldRef,
        visible: &Presence,
    ) -> Result<ArrayRef> {
        let (mut starts, mut shown, mut run_ends) = (Vec::new(), Bits::default(), Vec::new());
        let (mut last, mut this, mut position) = (Vec::new(), Vec::new(), 0);
        for row in 0..visible.rows() {
            let is_visible = visible.bits().is_none_or(|bits| bits.get(row));
            this.clear();
            this.push(is_visible.into());
            if is_visible {
                values.identity(position, &mut this);
            }
            if this != last {
                starts.extend(is_visible.then_some(position as u32));
                shown.push(is_visible);
                run_ends.push(0);
                std::mem::swap(&mut this, &mut last);
            }
            position += usize::from(is_visible);
            run_ends[shown.len() - 1] = row as u64 + 1;
        }
        let width = ends.data_type().primitive_width().unwrap_or(8);
        if visible.rows() as u64 >> (8 * width - 1) > 0 {
            return Err(over_limit(format!("too many rows for run ends of {}", ends.data_type())));
        }
        let (mut firsts, mut data) = (values.empty_like(), Buf::new());
        firsts.extend_rows(&values, &starts)?;
        run_ends.iter().for_each(|end| data.extend(&end.to_le_bytes()[..width]));
        let all = Presence::All(run_ends.len());
        let children = vec![
            self.values(Values::Fixed { width, data }, ends, all)?.to_data(),
            self.field(firsts, inner, &Presence::Some(shown))?.to_data(),
        ];
        let builder = ArrayData::builder(DataType::RunEndEncoded(ends.clone(), inner.clone()));
        Ok(make_array(builder.len(visible.rows()).child_data(children).build().map_err(corrupt)?))
    }
}

fn record(values: Values) -> Vec<Values> {
    if let Values::Struct(fields) = values { fields } else { Vec::new() }
}

fn slots(offsets: Buf, gaps: Option<&Bits>) -> Buf {
    gaps.map(|gaps| spread_offsets(&offsets, gaps)).unwrap_or(offsets)
}

/// Checks that each list has `size` items, and says which items' slots are in use.
fn repeat(offsets: &Buf, present: &Presence, size: usize) -> Result<Presence> {
    if !offsets.items::<u32>().iter().enumerate().all(|(row, at)| *at as usize == row * size) {
        return Err(corrupt(format!("a list does not have its fixed size of {size}")));
    }
    if present.rows().saturating_mul(size) > MAX_WEIGHT {
        return Err(over_limit("a column of one batch has more than 2^31 items"));
    }
    let Some(rows) = present.bits() else { return Ok(Presence::All(present.rows() * size)) };
    let mut items = Bits::default();
    (0..rows.len()).for_each(|row| items.push_many(rows.get(row), size));
    Ok(Presence::Some(items))
}

fn strings(
    data_type: &DataType,
    offsets: Buf,
    data: Buf,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    fn plain<T: ByteArrayType>(
        offsets: Buf,
        data: Buf,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        Ok(Arc::new(byte_array::<T>(offsets_as(offsets)?, data.into_arrow(), nulls)?))
    }
    fn views<T: ByteViewType>(
        offsets: Buf,
        data: Buf,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        Ok(Arc::new(view_array::<T>(&offsets_as(offsets)?, data, nulls)?))
    }
    let build = match data_type {
        DataType::Utf8 => plain::<Utf8Type>,
        DataType::LargeUtf8 => plain::<LargeUtf8Type>,
        DataType::Binary => plain::<BinaryType>,
        DataType::LargeBinary => plain::<LargeBinaryType>,
        DataType::Utf8View => views::<StringViewType>,
        _ => views::<BinaryViewType>,
    };
    build(offsets, data, nulls)
}

fn lists(
    data_type: &DataType,
    item: &FieldRef,
    offsets: Buf,
    items: ArrayRef,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    fn build<O: OffsetSizeTrait>(
        (item, offsets, items, nulls): (FieldRef, Buf, ArrayRef, Option<NullBuffer>),
        as_views: bool,
    ) -> Result<ArrayRef> {
        let offsets = offsets_as::<O>(offsets)?;
        if !as_views {
            let lists = GenericListArray::try_new(item, offsets, items, nulls);
            return Ok(Arc::new(lists.map_err(corrupt)?));
        }
        let sizes: ScalarBuffer<O> = offsets.windows(2).map(|ends| ends[1] - ends[0]).collect();
        let starts = offsets.inner().slice(0, sizes.len());
        let lists = GenericListViewArray::try_new(item, starts, sizes, items, nulls);
        Ok(Arc::new(lists.map_err(corrupt)?))
    }
    let parts = (item.clone(), offsets, items, nulls);
    match data_type {
        DataType::List(_) => build::<i32>(parts, false),
        DataType::LargeList(_) => build::<i64>(parts, false),
        DataType::ListView(_) => build::<i32>(parts, true),
        _ => build::<i64>(parts, true),
    }
}
