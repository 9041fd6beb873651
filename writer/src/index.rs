//! Hashing a stripe's values for an index.

use dally_format::checksum::{Sealed, key_hash};
use dally_format::error::Result;
use dally_format::lookup::{self, HAS_KEY};
use dally_format::values::{Values, mismatch, span};

use crate::buffer::{Buffer, Segment};
use crate::target::Target;

/// The pages of the index of `target`, whose rows `buffer` holds.
pub(crate) fn build(target: &Target, buffer: &Buffer) -> Result<Sealed> {
    let count = if target.order.is_some() { Segment::rows } else { Segment::entries };
    let mut entries = Vec::with_capacity(buffer.segments.iter().map(count).sum());
    let mut first_row = 0;
    for segment in &buffer.segments {
        let values = target.values(buffer, segment)?;
        let mut add = |hash: u32, row: usize| {
            entries.push(u64::from(hash) << 32 | (first_row + row) as u64);
        };
        if let (Some(_), Values::Optional { present, .. }) = (&target.subject.key, &values) {
            present.clone().into_bits().ones().for_each(|row| add(HAS_KEY, row));
        }
        let (present, inner) = values.present();
        for (index, row) in present.into_bits().ones().enumerate() {
            match (target.order, inner) {
                (Some(order), _) => add(lookup::hash(inner.item(index), order), row),
                (None, Values::List { offsets, items }) => {
                    let Values::Struct(pair) = &**items else { mismatch() };
                    let own = span(offsets, index..index + 1);
                    own.for_each(|entry| add(key_hash(pair[0].item(entry)), row));
                }
                _ => mismatch(),
            }
        }
        first_row += values.len();
    }
    Ok(lookup::write(entries, first_row))
}
