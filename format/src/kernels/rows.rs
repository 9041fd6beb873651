//! Turning columns of numbers into rows.

/// The rows that are turned at once, which one word of validity covers.
pub const BLOCK_ROWS: usize = 64;

/// At most [`BLOCK_ROWS`] numbers of `WIDTH` bytes, and what stands for those that are not valid.
pub struct BlockColumn<'a, const WIDTH: usize> {
    /// Whatever they are where they are not valid.
    pub values: &'a [[u8; WIDTH]],
    /// A bit for each.
    pub validity: u64,
    /// Takes the place of the others.
    pub fill: [u8; WIDTH],
}

/// Writes the first number of each column, then the second of each, and so on.
pub fn columns_to_rows<const WIDTH: usize>(
    columns: &[BlockColumn<WIDTH>],
    out: &mut [[u8; WIDTH]],
) {
    #[cfg(target_arch = "x86_64")]
    if WIDTH == 4
        && columns.len() >= 8
        && columns[0].values.len() == BLOCK_ROWS
        && super::has_avx2()
    {
        // SAFETY: the features were detected.
        return unsafe { columns_to_rows_avx2(columns, out) };
    }
    for (at, column) in columns.iter().enumerate() {
        let mut validity = column.validity;
        for (row, value) in out.chunks_exact_mut(columns.len()).zip(column.values) {
            row[at] = std::hint::select_unpredictable(validity & 1 == 1, *value, column.fill);
            validity >>= 1;
        }
    }
}

/// Transposes squares of eight columns and eight rows. The last eight columns may overlap others.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn columns_to_rows_avx2<const WIDTH: usize>(
    columns: &[BlockColumn<WIDTH>],
    out: &mut [[u8; WIDTH]],
) {
    use std::arch::x86_64::*;

    use bytemuck::{bytes_of, pod_read_unaligned as read};

    let to_signs = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
    for first in (0..columns.len()).step_by(8).map(|first| first.min(columns.len() - 8)) {
        let eight = &columns[first..first + 8];
        for row in (0..BLOCK_ROWS).step_by(8) {
            let mut square = [_mm256_setzero_ps(); 8];
            for (vector, column) in square.iter_mut().zip(eight) {
                let values = read(column.values[row..row + 8].as_flattened());
                let valid =
                    _mm256_sllv_epi32(_mm256_set1_epi32((column.validity >> row) as i32), to_signs);
                *vector = _mm256_blendv_ps(
                    _mm256_set1_ps(read(&column.fill)),
                    values,
                    _mm256_castsi256_ps(valid),
                );
            }
            // Two rounds transpose the four quarters, and the last swaps two of them.
            for _ in 0..2 {
                let [a, b, c, d, e, f, g, h] = square;
                for (at, (x, y)) in [(a, c), (b, d), (e, g), (f, h)].into_iter().enumerate() {
                    (square[2 * at], square[2 * at + 1]) =
                        (_mm256_unpacklo_ps(x, y), _mm256_unpackhi_ps(x, y));
                }
            }
            for at in 0..4 {
                let (x, y) = (square[at], square[at + 4]);
                let (low, high) =
                    (_mm256_permute2f128_ps::<0x20>(x, y), _mm256_permute2f128_ps::<0x31>(x, y));
                for (row, vector) in [(row + at, low), (row + at + 4, high)] {
                    out[row * columns.len() + first..][..8]
                        .as_flattened_mut()
                        .copy_from_slice(bytes_of(&vector));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::kernels::tests::at_each_level;

    #[test]
    fn each_number_or_its_fill_lands_in_its_row() {
        at_each_level(|| {
            let mut rng = SmallRng::seed_from_u64(1);
            for (count, rows) in (1..20).flat_map(|count| [(count, 5), (count, BLOCK_ROWS)]) {
                let values = Vec::from_iter((0..count * rows).map(|_| rng.random::<[u8; 4]>()));
                let column =
                    |values| BlockColumn { values, validity: rng.random(), fill: rng.random() };
                let columns = Vec::from_iter(values.chunks(rows).map(column));
                let mut out = vec![[0; 4]; count * rows];
                columns_to_rows(&columns, &mut out);
                for (at, found) in out.into_iter().enumerate() {
                    let (own, row) = (&columns[at % count], at / count);
                    assert_eq!(
                        found,
                        if own.validity >> row & 1 == 1 { own.values[row] } else { own.fill }
                    );
                }
            }
        });
    }
}
