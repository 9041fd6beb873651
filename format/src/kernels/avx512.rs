//! Loads and stores of 64 bytes that stop at the end of a slice, so that kernels need no tail loop.

use std::arch::x86_64::*;

use bytemuck::Pod;

/// The first 64 bytes of `from`, with zeros past its end.
#[target_feature(enable = "avx512bw,bmi2")]
#[inline]
pub(super) fn load<T: Pod>(from: &[T]) -> __m512i {
    let (start, bytes) = (from.as_ptr(), size_of_val(from));
    // SAFETY: either the slice has 64 bytes, or the mask has a bit only for each of its bytes.
    unsafe {
        match bytes {
            64.. => _mm512_loadu_si512(start.cast()),
            _ => _mm512_maskz_loadu_epi8(_bzhi_u64(u64::MAX, bytes as u32), start.cast()),
        }
    }
}

/// Writes as much of `vector` as fits to the front of `to`.
#[target_feature(enable = "avx512bw,bmi2")]
#[inline]
pub(super) fn store<T: Pod>(to: &mut [T], vector: __m512i) {
    let (start, bytes) = (to.as_mut_ptr(), size_of_val(to));
    // SAFETY: as in `load`, and any bytes make a valid `T`.
    unsafe {
        match bytes {
            64.. => _mm512_storeu_si512(start.cast(), vector),
            _ => _mm512_mask_storeu_epi8(start.cast(), _bzhi_u64(u64::MAX, bytes as u32), vector),
        }
    }
}
