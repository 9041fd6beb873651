//! Arrow arrays, built after checks that are equal to Arrow's own but vectorised.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{
    Array, ArrayRef, GenericByteArray, GenericByteViewArray, OffsetSizeTrait, StringArray,
    StringViewArray,
};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::DataType;
use dally_memory::Buf;

use super::copy::copy_slices;
use super::wide;
use crate::error::{Result, corrupt};

/// Checks that `offsets` start at zero or more and never fall.
pub(crate) fn offset_buffer<O: ArrowNativeType>(offsets: Buffer) -> Result<OffsetBuffer<O>> {
    let offsets = ScalarBuffer::<O>::from(offsets);
    let starts_well = offsets.first().is_some_and(|first| *first >= O::default());
    let ascends =
        || wide!(offsets.iter().zip(&offsets[1..]).fold(true, |ok, (a, b)| ok & (a <= b)));
    if !(starts_well && ascends()) {
        return Err(corrupt("offsets out of order"));
    }
    // SAFETY: just checked.
    Ok(unsafe { OffsetBuffer::new_unchecked(offsets) })
}

/// As [`offset_buffer`], from `u32`s.
pub(crate) fn offsets_as<O: OffsetSizeTrait>(offsets: Buf) -> Result<OffsetBuffer<O>> {
    if !O::IS_LARGE {
        return offset_buffer(offsets.into_arrow());
    }
    let (narrow, mut wide) = (offsets.items::<u32>(), Buf::new());
    wide.grow::<u64>(narrow.len()).iter_mut().zip(narrow).for_each(|(to, at)| *to = (*at).into());
    offset_buffer(wide.into_arrow())
}

pub(super) fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

pub(super) fn check<O: ArrowNativeType>(
    data_type: &DataType,
    offsets: &OffsetBuffer<O>,
    data: &[u8],
    nulls: Option<&NullBuffer>,
) -> Result<()> {
    let rows = offsets.len() - 1;
    if offsets[rows].as_usize() > data.len() || nulls.is_some_and(|nulls| nulls.len() != rows) {
        return Err(corrupt("offsets pass the end of their data"));
    }
    if !is_text(data_type) || wide!(data.iter().fold(0, |all, byte| all | byte) < 0x80) {
        return Ok(());
    }
    match simdutf8::basic::from_utf8(data) {
        Ok(text) if offsets.iter().all(|at| text.is_char_boundary(at.as_usize())) => Ok(()),
        _ => Err(corrupt("a string is not UTF-8")),
    }
}

/// A string or binary array.
pub(crate) fn byte_array<T: ByteArrayType>(
    offsets: OffsetBuffer<T::Offset>,
    data: Buffer,
    nulls: Option<NullBuffer>,
) -> Result<GenericByteArray<T>> {
    check(&T::DATA_TYPE, &offsets, &data, nulls.as_ref())?;
    // SAFETY: the offsets lie within the data, lengths agree, and strings are UTF-8.
    Ok(unsafe { GenericByteArray::new_unchecked(offsets, data, nulls) })
}

/// A string or binary view array.
pub(crate) fn view_array<T: ByteViewType>(
    offsets: &OffsetBuffer<i32>,
    data: Buf,
    nulls: Option<NullBuffer>,
) -> Result<GenericByteViewArray<T>> {
    check(&T::DATA_TYPE, offsets, data.items(), nulls.as_ref())?;
    let views = views_of(offsets, data.padded(), 0);
    let buffers: Arc<[Buffer]> = Arc::new([data.into_arrow()]);
    // SAFETY: each view holds, or points into buffer 0 at, a value that was checked.
    Ok(unsafe { GenericByteViewArray::new_unchecked(views.into_arrow().into(), buffers, nulls) })
}

/// A view of each string. `padded` is the buffer of this number, and 16 more bytes.
pub(super) fn views_of(offsets: &[i32], padded: &[u8], buffer: u32) -> Buf {
    /// For each length: which of a string's first four bytes, and of its next eight, a view holds.
    static HELD: [(u64, u64); 14] = {
        let (mut masks, mut length) = ([(u32::MAX as u64, 0); 14], 0);
        while length <= 12 {
            let all = (1u128 << (8 * length)) - 1;
            masks[length] = (all as u32 as u64, (all >> 32) as u64);
            length += 1;
        }
        masks
    };
    let mut views = Buf::new();
    let out = views.grow::<[u64; 2]>(offsets.len() - 1);
    #[cfg(target_arch = "x86_64")]
    let (out, offsets) = if super::has_avx512() {
        let (fours, rest) = out.as_chunks_mut();
        // SAFETY: the features were detected.
        unsafe { views_avx512(offsets, padded, buffer, fours) };
        (rest, &offsets[4 * fours.len()..])
    } else {
        (out, offsets)
    };
    let pairs = out.iter_mut().zip(offsets.windows(2));
    wide!(pairs.for_each(move |(view, ends)| {
        let (start, length) = (ends[0] as u32, (ends[1] - ends[0]) as u32);
        let bytes: &[u8; 12] = padded[start as usize..].first_chunk().expect("padded");
        let word = |at: usize| bytemuck::pod_read_unaligned::<u64>(&bytes[at..at + 8]);
        let (first, rest) = HELD[length.min(13) as usize];
        let place = u64::from(start) << 32 | u64::from(buffer);
        let rest = std::hint::select_unpredictable(length > 12, place, word(4) & rest);
        *view = [(word(0) & first) << 32 | u64::from(length), rest];
    }));
    views
}

/// Four views at a time. Each has four lanes: the length, the first four bytes, and then either
/// eight more bytes or the buffer and the start.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512bw,bmi2")]
fn views_avx512(offsets: &[i32], padded: &[u8], buffer: u32, out: &mut [[[u64; 2]; 4]]) {
    use std::arch::x86_64::*;
    use std::array::from_fn;

    use super::avx512::{load, store};

    // The view that each lane belongs to, and the byte of its string that each byte holds.
    let owners = load(&from_fn::<u32, 16, _>(|lane| lane as u32 / 4));
    let positions = load(&from_fn::<u8, 64, _>(|byte| (byte as u8 % 16).saturating_sub(4)));
    let buffers = _mm512_set1_epi32(buffer as i32);
    for (group, to) in out.iter_mut().enumerate() {
        let five: &[i32; 5] = offsets[4 * group..].first_chunk().expect("an end for each view");
        let head = |view: usize| -> __m128i {
            let bytes = padded[five[view] as u32 as usize..].first_chunk::<16>();
            bytemuck::cast(*bytes.expect("padded"))
        };
        let heads = _mm512_inserti32x4::<1>(_mm512_castsi128_si512(head(0)), head(1));
        let heads = _mm512_inserti32x4::<3>(_mm512_inserti32x4::<2>(heads, head(2)), head(3));
        let to_lanes = |four: &[i32]| {
            let four = bytemuck::pod_read_unaligned(bytemuck::cast_slice(four));
            _mm512_permutexvar_epi32(owners, _mm512_castsi128_si512(four))
        };
        let starts = to_lanes(&five[..4]);
        let lengths = _mm512_sub_epi32(to_lanes(&five[1..]), starts);
        let low_bytes = _mm512_shuffle_epi8(lengths, _mm512_setzero_si512());
        let held = _mm512_cmplt_epu8_mask(positions, low_bytes);
        let short = _mm512_maskz_shuffle_epi8(held, heads, positions);
        let long = _mm512_mask_mov_epi32(_mm512_bslli_epi128::<4>(heads), 0x4444, buffers);
        let long = _mm512_mask_mov_epi32(long, 0x8888, starts);
        let is_long = _mm512_cmpgt_epu32_mask(lengths, _mm512_set1_epi32(12));
        let views = _mm512_mask_mov_epi32(short, is_long, long);
        store(to, _mm512_mask_mov_epi32(views, 0x1111, lengths));
    }
}

/// The `spans` of text that has no nulls, one after another. `None` for any other array.
pub fn repeat_text(array: &dyn Array, spans: &[Range<usize>]) -> Option<ArrayRef> {
    let count: usize = spans.iter().map(Range::len).sum();
    if let Some(text) = array.as_string_view_opt().filter(|text| text.null_count() == 0) {
        let (from, mut views) = (Buf::of(text.views()), Buf::new());
        let slices = spans.iter().map(|span| (from.padded(), 16 * span.start..16 * span.end));
        assert!(spans.iter().all(|span| span.end <= text.len()));
        copy_slices(slices, (spans.len(), 16 * count), &mut views);
        let buffers: Arc<[Buffer]> = text.data_buffers().iter().cloned().collect();
        // SAFETY: each view is one of `text`, whose buffers it keeps.
        let views =
            unsafe { StringViewArray::new_unchecked(views.into_arrow().into(), buffers, None) };
        return Some(Arc::new(views));
    }
    let text = array.as_string_opt::<i32>().filter(|text| text.null_count() == 0)?;
    let (from, ends) = (Buf::of(text.value_data()), text.value_offsets());
    let bytes_of = |span: &Range<usize>| ends[span.start] as usize..ends[span.end] as usize;
    let bytes: usize = spans.iter().map(|span| bytes_of(span).len()).sum();
    i32::try_from(bytes).ok()?;
    let (mut offsets, mut data, mut end) = (Buf::of(&[0i32]), Buf::new(), 0);
    offsets.reserve(4 * count);
    wide!(for span in spans {
        let shift = end - ends[span.start];
        let own = offsets.grow::<i32>(span.len()).iter_mut().zip(&ends[span.start + 1..]);
        own.for_each(move |(to, from)| *to = from + shift);
        end = ends[span.end] + shift;
    });
    copy_slices(
        spans.iter().map(|span| (from.padded(), bytes_of(span))),
        (spans.len(), bytes),
        &mut data,
    );
    let offsets = offset_buffer(offsets.into_arrow()).ok()?;
    // SAFETY: each string is a whole one of `text`, and the offsets end where the bytes do.
    Some(Arc::new(unsafe { StringArray::new_unchecked(offsets, data.into_arrow(), None) }))
}

#[cfg(test)]
mod tests {
    use arrow_array::types::{StringViewType, Utf8Type};
    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn offsets_must_start_at_zero_or_more_and_never_fall() {
        let is_taken =
            |offsets: &[i32]| offset_buffer::<i32>(Buffer::from(offsets.to_vec())).is_ok();
        assert!(is_taken(&[0]) && is_taken(&[2, 2, 5]));
        assert!(!is_taken(&[]) && !is_taken(&[-1, 0]) && !is_taken(&[0, 2, 1]));
    }

    #[test]
    fn strings_are_taken_and_refused_as_by_arrow() {
        let pieces: [&[u8]; 5] = [b"a", b"twelve bytes", "é".as_bytes(), "😀".as_bytes(), b"\xFF"];
        let (mut rng, mut counts) = (SmallRng::seed_from_u64(1), [0, 0]);
        for _ in 0..2000 {
            let usable = &pieces[..rng.random_range(1..=pieces.len())];
            let data = [(); 4].map(|()| *usable.choose(&mut rng).unwrap()).concat();
            let end = data.len() as i32 + i32::from(rng.random_ratio(1, 10));
            let mut offsets = vec![0, rng.random_range(0..=end), rng.random_range(0..=end), end];
            offsets.sort_unstable();
            let offsets = OffsetBuffer::new(offsets.into());
            let theirs = StringArray::try_new(offsets.clone(), data.clone().into(), None).ok();
            let views = view_array::<StringViewType>(&offsets, Buf::of(&data), None).ok();
            assert_eq!(byte_array::<Utf8Type>(offsets, data.into(), None).ok(), theirs);
            assert_eq!(views.is_some(), theirs.is_some());
            counts[usize::from(theirs.is_some())] += 1;
            if let (Some(views), Some(theirs)) = (views, theirs) {
                views.to_data().validate_full().unwrap();
                assert!(views.iter().eq(&theirs));
            }
        }
        assert!(counts.iter().all(|count| *count > 200), "{counts:?}");
    }
}
