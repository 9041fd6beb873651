//! Turning a test of one value into a bitmap, 64 rows at a time.

use arrow_buffer::{BooleanBuffer, Buffer};

pub(super) fn pack<T: Copy>(values: &[T], test: impl Fn(T) -> bool) -> BooleanBuffer {
    pack_pairs(values, values, |value, _| test(value))
}

/// `left` and `right` have one length.
pub(super) fn pack_pairs<T: Copy>(
    left: &[T],
    right: &[T],
    test: impl Fn(T, T) -> bool,
) -> BooleanBuffer {
    dally_format::accelerated(
        #[inline(always)]
        || pack_words(left, right, test),
    )
}

#[inline(always)]
fn pack_words<T: Copy>(left: &[T], right: &[T], test: impl Fn(T, T) -> bool) -> BooleanBuffer {
    let rows = left.len();
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<64>(), right.as_chunks::<64>());
    let mut words = vec![0_u64; rows.div_ceil(64)];
    for ((word, left), right) in words.iter_mut().zip(left).zip(right) {
        // A byte for each result lets the comparisons vectorise.
        let mut flags = [0_u8; 64];
        for lane in 0..64 {
            flags[lane] = test(left[lane], right[lane]).into();
        }
        *word = gather_bits(&flags).to_le();
    }
    for (lane, (&a, &b)) in left_rest.iter().zip(right_rest).enumerate() {
        words[left.len()] |= (u64::from(test(a, b)) << lane).to_le();
    }
    BooleanBuffer::new(Buffer::from_vec(words), 0, rows)
}

/// The multiplication moves the low bit of each of eight bytes into the top byte.
#[inline(always)]
fn gather_bits(flags: &[u8; 64]) -> u64 {
    let mut word = 0;
    for (position, eight) in flags.as_chunks().0.iter().enumerate() {
        word |=
            u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * position);
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_equals_its_portable_twin_at_every_length() {
        let values: Vec<u32> = (0..201_u32).map(|n| n.wrapping_mul(0x9E37_79B9)).collect();
        for rows in 0..values.len() {
            let (left, right) = (&values[..rows], &values[1..=rows]);
            let expected: BooleanBuffer = left.iter().zip(right).map(|(a, b)| a < b).collect();
            assert_eq!(pack_pairs(left, right, |a, b| a < b), expected);
            assert_eq!(pack_words(left, right, |a, b| a < b), expected);
        }
    }
}
