//! Transposing a square of bits.

/// Swaps bit `j` of word `i` with bit `i` of word `j`. Written so that it vectorises.
#[inline(always)]
pub(crate) fn transpose(square: &mut [u64; 64]) {
    swap::<32>(square, 0x0000_0000_FFFF_FFFF);
    swap::<16>(square, 0x0000_FFFF_0000_FFFF);
    swap::<8>(square, 0x00FF_00FF_00FF_00FF);
    swap::<4>(square, 0x0F0F_0F0F_0F0F_0F0F);
    swap::<2>(square, 0x3333_3333_3333_3333);
    swap::<1>(square, 0x5555_5555_5555_5555);
}

#[inline(always)]
fn swap<const SIDE: usize>(square: &mut [u64; 64], mask: u64) {
    for pair in square.chunks_exact_mut(2 * SIDE) {
        let (upper, lower) = pair.split_at_mut(SIDE);
        for (upper, lower) in upper.iter_mut().zip(lower) {
            let differing = ((*upper >> SIDE) ^ *lower) & mask;
            *upper ^= differing << SIDE;
            *lower ^= differing;
        }
    }
}
