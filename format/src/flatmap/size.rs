//! How much some streams of a flat map hold.

use std::iter::Sum;

use crate::stream::Stream;

/// The entries of some keys or buckets, over all rows of a stripe.
#[derive(Clone, Copy, Debug, Default)]
pub struct MapSize {
    /// How many there are.
    pub entries: u64,
    /// How many are known to have a null for their value.
    pub nulls: u64,
    /// The bytes of those keys that have streams.
    pub key_bytes: u64,
    /// The weight of the values, and of the keys in buckets.
    pub weight: u64,
}

impl MapSize {
    /// The entries of one key.
    pub fn of_key(key: &[u8], stream: &Stream) -> Self {
        let (entries, absent) = (u64::from(stream.present), stream.rows - stream.present);
        let bitmap = if absent > 0 { stream.rows.div_ceil(8) } else { 0 };
        Self {
            entries,
            nulls: stream.nulls.saturating_sub(absent).into(),
            key_bytes: entries * key.len() as u64,
            weight: stream.weight.saturating_sub(bitmap).into(),
        }
    }

    /// The entries of one bucket.
    pub fn of_bucket(stream: &Stream) -> Self {
        let entries = u64::from(stream.slot);
        let framing = 8 * entries + 4 * u64::from(stream.present) + u64::from(stream.rows / 8);
        Self {
            entries,
            weight: u64::from(stream.weight).saturating_sub(framing),
            ..Self::default()
        }
    }
}

impl Sum for MapSize {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), |all, one| Self {
            entries: all.entries + one.entries,
            nulls: all.nulls + one.nulls,
            key_bytes: all.key_bytes + one.key_bytes,
            weight: all.weight + one.weight,
        })
    }
}
