//! Arrow's string and binary arrays, picked out of tables of strings that were checked once.

use std::hint::black_box;
use std::sync::{Arc, OnceLock};

use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{GenericByteArray, GenericByteViewArray};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::DataType;
use dally_memory::Buf;

use super::arrays::{check, is_text, offset_buffer, offsets_as, views_of};
use super::copy::STEP_PADDING;
use super::spread::{spread_fixed, spread_offsets};
use super::{prefetch, wide};
use crate::bits::Bits;
use crate::error::{Result, corrupt, over_limit};
use crate::limits::MAX_WEIGHT;

const PREFETCHED_VIEWS: usize = 64;

/// Strings that are known to lie within their bytes.
#[derive(Debug, PartialEq)]
pub(crate) struct StringTable {
    offsets: OffsetBuffer<i32>,
    /// The strings, and zeros after them.
    padded: Buffer,
    is_utf8: bool,
    /// A view of each string, into the buffer with the number `buffer`.
    views: OnceLock<Buf>,
    buffer: u32,
}

impl StringTable {
    /// The table that is to be at position `buffer` of a [`Tables`].
    pub fn new(offsets: Buf, mut data: Buf, buffer: u32) -> Result<Self> {
        let offsets = offset_buffer::<i32>(offsets.into_arrow())?;
        if offsets[offsets.len() - 1] as usize != data.len() {
            return Err(corrupt("strings do not fill their bytes"));
        }
        let is_utf8 = check(&DataType::Utf8, &offsets, data.items(), None).is_ok();
        data.grow::<u8>(STEP_PADDING).fill(0);
        Ok(Self { offsets, padded: data.into_arrow(), is_utf8, views: OnceLock::new(), buffer })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn bytes(&self) -> usize {
        self.padded.len()
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.padded[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// A copy of the offsets and the bytes, with room for `count` more strings of `bytes` in all.
    pub fn to_parts(&self, (count, bytes): (usize, usize)) -> (Buf, Buf) {
        let (mut offsets, mut data) = (Buf::new(), Buf::new());
        offsets.reserve(4 * (self.offsets.len() + count));
        data.reserve(self.padded.len() + bytes);
        offsets.extend(&self.offsets);
        data.extend(&self.data());
        (offsets, data)
    }

    fn data(&self) -> Buffer {
        self.padded.slice_with_length(0, self.padded.len() - STEP_PADDING)
    }

    fn views(&self) -> &[u128] {
        self.views.get_or_init(|| views_of(&self.offsets, &self.padded, self.buffer)).items()
    }

    /// All the strings, without a copy, if they are text.
    pub fn to_text(&self) -> Option<arrow_array::StringArray> {
        let (offsets, data) = (self.offsets.clone(), self.data());
        // SAFETY: `new` checked the offsets, and whether the strings are UTF-8.
        self.is_utf8.then(|| unsafe { GenericByteArray::new_unchecked(offsets, data, None) })
    }
}

/// Two tables, whose strings are numbered on from the first to the second.
#[derive(Clone, Copy)]
pub(crate) struct Tables<'a>(pub [&'a StringTable; 2]);

impl Tables<'_> {
    /// Whether any string of them is a valid value of this type.
    pub fn suit(self, data_type: &DataType) -> bool {
        !is_text(data_type) || self.0.iter().all(|table| table.is_utf8)
    }

    /// The offsets and the bytes of the strings that `codes` stand for.
    fn gather(self, codes: &[u32]) -> Result<(Buf, Buf)> {
        let split = self.0[0].len();
        let tables =
            [0, 1].map(|at| (at * split, &self.0[at].offsets[..], self.0[at].padded.as_ptr()));
        // Held in registers, the choice of a table would become a branch that cannot be foreseen.
        let (tables, mut bytes) = (black_box(&tables), 0);
        let (mut offsets, mut starts, mut data) = (Buf::of(&[0u32]), Buf::new(), Buf::new());
        let (ends, starts) = (offsets.grow::<u32>(codes.len()), starts.grow::<usize>(codes.len()));
        for ((end, start), code) in ends.iter_mut().zip(&mut *starts).zip(codes) {
            let (first, offsets, data) = tables[usize::from(*code as usize >= split)];
            let index = *code as usize - first;
            let (after, before) = (offsets[index + 1] as usize, offsets[index] as usize);
            bytes += after - before;
            (*end, *start) = (bytes as u32, data.wrapping_add(before).expose_provenance());
        }
        if bytes > MAX_WEIGHT {
            return Err(over_limit("a column of one batch passes 2 GiB"));
        }
        let out = data.grow_padded(bytes);
        // SAFETY: each string lies in a table, and the tables and `out` have their padding.
        unsafe {
            match bytes / codes.len().max(1) {
                ..16 => copy_strings::<32>(starts, ends, out),
                _ => copy_strings::<64>(starts, ends, out),
            }
        }
        Ok((offsets, data))
    }

    /// Copies of the strings of `codes`, in the rows that `gaps` marks or else in all.
    pub fn to_array<T: ByteArrayType>(
        self,
        codes: &[u32],
        gaps: Option<&Bits>,
        nulls: Option<NullBuffer>,
    ) -> Result<GenericByteArray<T>> {
        let (offsets, data) = self.gather(codes)?;
        let offsets = gaps.map(|gaps| spread_offsets(&offsets, gaps)).unwrap_or(offsets);
        let offsets = offsets_as::<T::Offset>(offsets)?;
        let unchecked = if self.suit(&T::DATA_TYPE) { DataType::Binary } else { T::DATA_TYPE };
        check(&unchecked, &offsets, data.items(), nulls.as_ref())?;
        // SAFETY: the offsets lie within the data and lengths agree. Each string is a whole one of
        // a table that is UTF-8, or has just been checked.
        Ok(unsafe { GenericByteArray::new_unchecked(offsets, data.into_arrow(), nulls) })
    }

    /// As [`Self::to_array`], with views into the tables, which must [suit](Self::suit) the type.
    pub fn to_views<T: ByteViewType>(
        self,
        codes: &[u32],
        gaps: Option<&Bits>,
        nulls: Option<NullBuffer>,
    ) -> Result<GenericByteViewArray<T>> {
        assert!(self.suit(&T::DATA_TYPE) && self.0.map(|table| table.buffer) == [0, 1]);
        let (split, mut views) = (self.0[0].len(), Buf::new());
        let tables = [0, 1].map(|at| (at * split, self.0[at].views()));
        let out = views.grow::<u128>(codes.len());
        if let [(_, from), (_, [])] = tables {
            for (view, code) in out.iter_mut().zip(codes) {
                prefetch(std::ptr::from_ref(view).wrapping_add(PREFETCHED_VIEWS));
                *view = from[*code as usize];
            }
        } else {
            // As in `gather`. The views of rare keys are far apart, and seldom in cache.
            let (tables, shared) = (black_box(&tables), tables[0].1.as_ptr());
            for (index, (view, code)) in out.iter_mut().zip(codes).enumerate() {
                let ahead = codes[(index + PREFETCHED_VIEWS).min(codes.len() - 1)];
                prefetch(shared.wrapping_add(split.min(ahead as usize)));
                prefetch(std::ptr::from_ref(view).wrapping_add(PREFETCHED_VIEWS));
                let (first, from) = tables[usize::from(*code as usize >= split)];
                *view = from[*code as usize - first];
            }
        }
        let views = gaps.map(|gaps| spread_fixed(&views, 16, gaps)).unwrap_or(views);
        if nulls.as_ref().is_some_and(|nulls| 16 * nulls.len() != views.len()) {
            return Err(corrupt("a column's nulls do not match its values"));
        }
        let (views, buffers) = (views.into_arrow().into(), self.0.map(StringTable::data));
        let buffers: Arc<[Buffer]> = buffers[..1 + usize::from(self.0[1].len() > 0)].into();
        // SAFETY: each view is empty, or is that of a checked string in the buffer that it names.
        Ok(unsafe { GenericByteViewArray::new_unchecked(views, buffers, nulls) })
    }
}

/// Copies `STEP` bytes at a time whatever the length, so that most strings need no branch. This is
/// [`copy_slices`](super::copy::copy_slices) without bounds checks, which here outnumber the copies.
///
/// # Safety
///
/// `ends` ascend, and `out` has `STEP` bytes after the last. From each of `starts`, an exposed
/// address, the string's length and `STEP` more bytes can be read.
unsafe fn copy_strings<const STEP: usize>(starts: &[usize], ends: &[u32], out: &mut [u8]) {
    let out = out.as_mut_ptr();
    wide!(starts.iter().zip(ends).fold(0, move |at, (start, end)| {
        let (from, mut done) = (std::ptr::with_exposed_provenance::<u8>(*start), 0);
        prefetch(out.wrapping_add(at + 16 * STEP));
        loop {
            // SAFETY: `done` is zero or below the string's length.
            unsafe { std::ptr::copy_nonoverlapping(from.add(done), out.add(at + done), STEP) };
            done += STEP;
            if at + done >= *end as usize {
                break *end as usize;
            }
        }
    }));
}
