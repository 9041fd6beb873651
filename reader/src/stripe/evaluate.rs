//! Running one test on loaded operands, in the cheapest form that they have.

use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_buffer::BooleanBuffer;
use dally_format::bits::{Bits, Presence};
use dally_format::error::{Result, corrupt};
use dally_format::pick::Pick;
use dally_format::values::{Values, mismatch};
use dally_memory::Scratch;

use super::pivot::Pivot;
use crate::column::{LoadedColumn, ResolvedColumn, at_failing_row};
use crate::filter::{Test, follow};
use crate::interrupt::Interrupt;
use crate::selection::Selection;

/// Rows are tested in tiles of about this size, which stay in a core's cache.
const TILE_BYTES: f64 = (128 << 10) as f64;

/// Where a test gets an operand's values.
pub(super) enum Input {
    Stored(Arc<LoadedColumn>),
    Pivoted(Arc<Pivot>, Arc<ResolvedColumn>),
}

impl Input {
    fn resolved(&self) -> &ResolvedColumn {
        match self {
            Self::Stored(column) => &column.resolved,
            Self::Pivoted(_, operand) => operand,
        }
    }

    fn array(&self, rows: Pick, scratch: &mut Scratch) -> Result<ArrayRef> {
        match self {
            Self::Stored(column) => follow(&column.decode(rows, scratch)?, &column.resolved.steps),
            Self::Pivoted(pivot, operand) => pivot.follow(&operand.steps, rows),
        }
    }

    /// Which of `rows` may have the operand's key, if that is cheap to tell.
    fn occupied(&self, rows: Pick, scratch: &mut Scratch) -> Result<Option<Bits>> {
        match self {
            Self::Stored(column) => column.occupied(rows, scratch),
            Self::Pivoted(pivot, operand) => Ok(pivot.occupied(&operand.steps, rows)),
        }
    }
}

/// Cuts `rows`, of about `row_bytes` each, into tiles.
pub(super) fn tiles(rows: Pick<'_>, row_bytes: f64) -> impl Iterator<Item = Pick<'_>> {
    let size = 1 << ((TILE_BYTES / row_bytes.max(4.0)) as usize).max(1).ilog2();
    (0..rows.len()).step_by(size).map(move |start| rows.slice(start..rows.len().min(start + size)))
}

/// How a test sees its rows.
enum Form<'a> {
    /// As arrays with a slot for each row.
    Arrays,
    /// As just the values that are there, since all nulls give the same.
    Values { column: &'a LoadedColumn, on_null: bool },
    /// As only which rows are null.
    Presence { column: &'a LoadedColumn, on_null: bool },
    /// As codes into a dictionary, each of whose entries has been tested once.
    Codes { column: &'a LoadedColumn, on_null: bool, passes: Vec<u8> },
}

fn choose<'a>(test: &Test, inputs: &'a [Input], rows: usize) -> Result<Form<'a>> {
    let [Input::Stored(column)] = inputs else { return Ok(Form::Arrays) };
    let Some((_, field)) = column.resolved.sole_stream() else { return Ok(Form::Arrays) };
    let on_null = match test.evaluate(&[new_null_array(field.data_type(), 1)]) {
        Err(_) if test.can_fail() => return Ok(Form::Arrays),
        passes => passes?.value(0),
    };
    if !test.needs_values() {
        return Ok(Form::Presence { column, on_null });
    }
    let Some(entries) = column.entries().filter(|entries| entries.len() <= rows) else {
        return Ok(Form::Values { column, on_null });
    };
    let passes = match test.evaluate(&[column.raise(entries.clone())?]) {
        // The entry at fault may be in none of the rows.
        Err(_) if test.can_fail() => return Ok(Form::Values { column, on_null }),
        passes => passes?,
    };
    Ok(Form::Codes { column, on_null, passes: passes.iter().map(u8::from).collect() })
}

/// Those of `rows` that pass. If `kept` is given and values are decoded, theirs are left in it.
pub(super) fn evaluate(
    test: &Test,
    inputs: &[Input],
    rows: Pick,
    kept: Option<&mut Option<Values>>,
    interrupt: &Interrupt,
    scratch: &mut Scratch,
) -> Result<Selection> {
    match passing_rows(test, inputs, rows, kept, interrupt, scratch) {
        Err(error) if test.can_fail() => {
            let again = |rows: Pick| passing_rows(test, inputs, rows, None, interrupt, scratch);
            Err(at_failing_row(error, (rows, inputs[0].resolved().first_row), again).context(test))
        }
        passed => passed,
    }
}

fn passing_rows(
    test: &Test,
    inputs: &[Input],
    rows: Pick,
    mut kept: Option<&mut Option<Values>>,
    interrupt: &Interrupt,
    scratch: &mut Scratch,
) -> Result<Selection> {
    let fewer = narrow(test, inputs, rows, scratch)?;
    let rows = fewer.as_ref().map_or(rows, Selection::pick);
    let form = choose(test, inputs, rows.len())?;
    let mut passed = Selection::default();
    for tile in tiles(rows, inputs.iter().map(|input| input.resolved().row_bytes).sum()) {
        let passes = match &form {
            Form::Arrays => on_arrays(test, inputs, tile, scratch)?,
            Form::Presence { column, on_null } => {
                let present = column.stored_presence(tile, scratch)?.into_bits();
                if *on_null { present.inverted() } else { present }.into_arrow()
            }
            Form::Codes { column, on_null, passes } => {
                let (present, codes) = column.codes(tile, scratch)?;
                spread(look_up(passes, &codes)?, &present, *on_null)
            }
            Form::Values { column, on_null } => {
                let stored = column.stored_values(tile, scratch)?;
                let copy = kept.is_some().then(|| stored.clone());
                let (present, values) = stored.into_present();
                let passes = spread(test.evaluate(&[column.raise(values)?])?, &present, *on_null);
                if let (Some(kept), Some(copy)) = (kept.as_deref_mut(), copy) {
                    let indices: Vec<u32> = passes.set_indices_u32().collect();
                    kept.get_or_insert_with(|| copy.empty_like()).extend_rows(&copy, &indices)?;
                }
                passes
            }
        };
        passed.extend_where(tile, &passes);
        interrupt.check()?;
    }
    // A test that was interrupted has given wrong answers.
    interrupt.check().map(|()| passed)
}

/// For a test of a rare key that fails where the key is absent: those of `rows` that may have it.
fn narrow(
    test: &Test,
    inputs: &[Input],
    rows: Pick,
    scratch: &mut Scratch,
) -> Result<Option<Selection>> {
    let [input] = inputs else { return Ok(None) };
    let Some(occupied) = input.occupied(rows, scratch)? else { return Ok(None) };
    let Some(vacant) = (0..rows.len()).find(|index| !occupied.get(*index)) else { return Ok(None) };
    if on_arrays(test, inputs, rows.slice(vacant..vacant + 1), scratch)?.value(0) {
        return Ok(None);
    }
    let mut fewer = Selection::default();
    fewer.extend_where(rows, &occupied.into_arrow());
    Ok(Some(fewer))
}

fn on_arrays(
    test: &Test,
    inputs: &[Input],
    rows: Pick,
    scratch: &mut Scratch,
) -> Result<BooleanBuffer> {
    let arrays = inputs.iter().map(|input| input.array(rows, scratch));
    test.evaluate(&arrays.collect::<Result<Vec<_>>>()?)
}

fn look_up(passes: &[u8], codes: &Values) -> Result<BooleanBuffer> {
    let Values::Fixed { data, .. } = codes else { mismatch() };
    let (codes, mut bits, mut seen) = (data.items::<u32>(), Bits::default(), 0);
    for codes in codes.chunks(64) {
        let mut word = 0;
        for (bit, code) in codes.iter().enumerate() {
            let verdict = passes.get(*code as usize).copied().unwrap_or(2);
            (word, seen) = (word | u64::from(verdict) << bit, seen | verdict);
        }
        bits.push_word(word, codes.len());
    }
    if seen > 1 { Err(corrupt("a code is not in its dictionary")) } else { Ok(bits.into_arrow()) }
}

/// A bit for each row, from one for each value.
fn spread(passes: BooleanBuffer, present: &Presence, on_null: bool) -> BooleanBuffer {
    let Some(present) = present.bits().filter(|bits| bits.len() > passes.len()) else {
        return passes;
    };
    let passes = Bits::from_arrow(&passes);
    if on_null { present.spread(&passes.inverted()).inverted() } else { present.spread(&passes) }
        .into_arrow()
}
