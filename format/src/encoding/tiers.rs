//! Blocks of integers in two tiers, for skewed values such as ids: every value has its low bits,
//! and only the flagged ones have high bits.

use dally_memory::{Buf, Scratch};

use super::integers::{TIERED, select};
use super::recipe::bit_length;
use crate::cursor::{Cursor, Put};
use crate::error::{Result, corrupt};
use crate::kernels::pack::{Lane, Run, WIDEST, extract, pack, unpack};
use crate::kernels::tiers::{self, Flags, Highs};
use crate::kernels::wide;
use crate::pick::Pick;

/// The widest high tier.
const WIDEST_HIGH: usize = 32;
/// With fewer than one row in this many picked, values are taken one by one.
const SPARSE_PICK: usize = 6;

/// The best width for the low tier of `windows`, each of which comes with its frame.
pub(super) fn low_width<'a>(windows: impl Iterator<Item = (&'a [i64], (i64, usize))>) -> usize {
    let mut bits = [0; WIDEST + 1];
    for (values, (base, width)) in windows {
        let (mut counts, mut flagged) = ([0; 65], values.len());
        values.iter().for_each(|value| counts[bit_length(value.wrapping_sub(base) as u64)] += 1);
        for (low, bits) in bits.iter_mut().enumerate() {
            flagged -= counts[low];
            *bits += match width.checked_sub(low) {
                Some(high @ 1..=WIDEST_HIGH) => values.len() * (low + 1) + flagged * high,
                _ => values.len() * width,
            };
        }
    }
    (0..=WIDEST).min_by_key(|low| bits[*low]).unwrap_or(0)
}

/// Appends a block, unless the values' frame leaves no high tier above `low` bits, or too wide a one.
pub(super) fn encode(
    values: &[i64],
    (base, width): (i64, usize),
    low: usize,
    out: &mut Vec<u8>,
) -> bool {
    let Some(high @ 1..=WIDEST_HIGH) = width.checked_sub(low) else { return false };
    let (mut highs, mut flagged) = (vec![0; values.len() + 64], 0);
    out.extend([TIERED, low as u8, high as u8]);
    out.signed(base);
    wide!(for values in values.chunks(64) {
        let own: &mut [i64; 64] = highs[flagged..].first_chunk_mut().expect("spare");
        let (mut flags, mut found) = (0u64, 0);
        for (position, value) in values.iter().enumerate() {
            let part = value.wrapping_sub(base) as u64 >> low;
            own[found % 64] = part as i64;
            found += usize::from(part != 0);
            flags |= u64::from(part != 0) << position;
        }
        flagged += found;
        out.extend_from_slice(&flags.to_le_bytes()[..values.len().div_ceil(8)]);
    });
    out.varint(flagged as u64);
    pack(values, base, low, out);
    pack(&highs[..flagged], 0, high, out);
    true
}

/// A block, taken apart.
struct Tiers<'a> {
    low: usize,
    high: usize,
    base: u64,
    flags: Flags<'a>,
    flagged: usize,
    lows: &'a [u8],
    highs: &'a [u8],
}

/// Appends the picked values of a block of `count` whose tag has been read, and moves past it.
#[inline(never)]
pub(super) fn decode<T: Lane>(
    from: &mut Cursor,
    count: usize,
    pick: Pick,
    out: &mut Buf,
    scratch: &mut Scratch,
) -> Result<()> {
    wide! {
        let (tiers, span) = (Tiers::read(from, count)?, pick.span());
        if pick.len() * SPARSE_PICK <= span.len() || pick.len() <= 2 {
            return tiers.each::<T>(pick, out);
        }
        let (highs, scratch) = scratch.split();
        let Pick::Rows(rows, base) = pick else {
            return tiers.run::<T>(span.start, span.len(), out, highs);
        };
        let all = scratch.split().0;
        tiers.run::<T>(span.start, span.len(), all, highs)?;
        select(all.items::<T>(), Pick::Rows(rows, base + span.start as u32), out);
        Ok(())
    }
}

impl<'a> Tiers<'a> {
    #[inline(always)]
    fn read(from: &mut Cursor<'a>, count: usize) -> Result<Self> {
        let (low, high) = (usize::from(from.byte()?), usize::from(from.byte()?));
        if low > WIDEST || high > WIDEST_HIGH || low + high > 64 {
            return Err(corrupt(format!("integers in tiers of {low} and {high} bits")));
        }
        let base = from.signed()? as u64;
        let flags = Flags(from.take_padded(count.div_ceil(8))?);
        let flagged = from.count(count)?;
        let lows = from.take_padded((count * low).div_ceil(8))?;
        let highs = from.take_padded((flagged * high).div_ceil(8))?;
        Ok(Self { low, high, base, flags, flagged, lows, highs })
    }

    #[inline(always)]
    fn check(&self, flags_seen: usize) -> Result<()> {
        if flags_seen > self.flagged {
            return Err(corrupt("more integers are flagged than have high bits"));
        }
        Ok(())
    }

    #[inline(always)]
    fn run<T: Lane>(
        &self,
        first: usize,
        count: usize,
        out: &mut Buf,
        space: &mut Buf,
    ) -> Result<()> {
        let (before, own) = (self.flags.count(0..first), self.flags.count(first..first + count));
        self.check(before + own)?;
        let parts = space.grow_padded::<u32>(own);
        unpack(self.highs, Run { width: self.high, base: 0, first: before, count: own }, parts);
        let highs = Highs { flags: self.flags, parts, width: self.high };
        let run = Run { width: self.low, base: self.base, first, count };
        tiers::unpack(self.lows, run, highs, out.grow_padded::<T>(count));
        Ok(())
    }

    #[inline(always)]
    fn each<T: Lane>(&self, pick: Pick, out: &mut Buf) -> Result<()> {
        let (mut next, mut rank) = (0, 0);
        for (to, row) in out.grow::<T>(pick.len()).iter_mut().zip(pick.iter()) {
            rank += self.flags.count(next..row);
            let flag = self.flags.at(row) & 1;
            let high = extract(self.highs, self.high, rank) & flag.wrapping_neg();
            let low = extract(self.lows, self.low, row);
            *to = T::wrap(self.base.wrapping_add(low | high << self.low));
            (next, rank) = (row + 1, rank + flag as usize);
        }
        self.check(rank)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::bits::low_bits;
    use crate::encoding::integers;
    use crate::error::ErrorKind;

    fn read<T: Lane>(block: &[u8], count: usize, pick: Pick) -> Result<Vec<T>> {
        let (from, mut out) = (&mut Cursor::new(block), Buf::new());
        integers::decode::<T>(from, count, pick, &mut out, &mut Scratch::default())?;
        assert_eq!(from.left(), 0);
        Ok(out.items().to_vec())
    }

    #[test]
    fn any_pick_gives_its_values_at_any_widths() {
        let mut rng = SmallRng::seed_from_u64(1);
        let widths = (0..=WIDEST).flat_map(|low| [1, 8, 25, 26, 32].map(|high| (low, high)));
        for (low, high) in widths.filter(|(low, high)| low + high <= 64) {
            let (base, count): (i64, _) = (rng.random(), rng.random_range(1..300));
            let share = rng.random_range(-0.2..1.2f64).clamp(0.0, 1.0);
            let value = |_| {
                let width = if rng.random_bool(share) { low + high } else { low };
                base.wrapping_add((rng.random::<u64>() & low_bits(width)) as i64)
            };
            let (values, mut block) = (Vec::from_iter((0..count).map(value)), Vec::new());
            assert!(encode(&values, (base, low + high), low, &mut block));
            let [many, few] = [0.5, 0.03]
                .map(|share| Vec::from_iter((0..count as u32).filter(|_| rng.random_bool(share))));
            let tail = Pick::Range(rng.random_range(0..count), count);
            for pick in [Pick::all(0), Pick::all(count), tail, Pick::rows(&many), Pick::rows(&few)]
            {
                let wanted = Vec::from_iter(pick.iter().map(|row| values[row] as u64));
                assert_eq!(read::<u64>(&block, count, pick).unwrap(), wanted, "{low} {high}");
                let narrow = Vec::from_iter(wanted.iter().map(|value| *value as u32));
                assert_eq!(read::<u32>(&block, count, pick).unwrap(), narrow, "{low} {high}");
            }
        }
    }

    #[test]
    fn impossible_widths_and_counts_are_damage() {
        let block = |low, high, flags| [TIERED, low, high, 0, flags, 1, 0, 3];
        assert_eq!(read::<u32>(&block(1, 2, 0b10), 4, Pick::all(4)).unwrap(), [0, 6, 0, 0]);
        for block in [block(1, 2, 0b11), block(57, 2, 0b10), block(1, 33, 0b10), block(40, 25, 2)] {
            for pick in [Pick::all(4), Pick::Range(1, 2)] {
                assert_eq!(read::<u32>(&block, 4, pick).unwrap_err().kind(), ErrorKind::Corrupt);
            }
        }
    }
}
