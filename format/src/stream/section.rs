//! A run of chunks under one plan: a stream's rows, or one of its dictionaries.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::checksum::{SEAL_BYTES, unseal};
use crate::cursor::Cursor;
use crate::encoding::{Decoder, Plan, integers, zstd};
use crate::error::{Result, corrupt, unsupported};
use crate::extents::Extents;
use crate::kernels::prefetch;
use crate::kernels::sums::{ends_of, sum};
use crate::limits::{MAX_CHUNK_SHIFT, MAX_INFLATED_BYTES};
use crate::memory::{Buf, Scratch};
use crate::pick::Pick;
use crate::values::{Shape, Values};

const PREFETCH_BYTES: u32 = 1536;

pub(super) struct Section {
    pub plan: Plan,
    pub rows: usize,
    pub shift: u8,
    /// Where the first chunk starts in the stripe.
    pub offset: u64,
    salt: u32,
    /// Each chunk's start from `offset`, and the end.
    starts: Vec<u32>,
    /// Chunks outlast batches, and need checking only once.
    verified: Vec<AtomicBool>,
    /// If chunks are compressed: those that were needed in part, kept for the next batch.
    inflated: Option<Vec<OnceLock<Buf>>>,
    /// Where the whole section is, if it was loaded in one piece.
    whole: Option<bytes::Bytes>,
}

impl Section {
    pub fn read(
        from: &mut Cursor,
        rows: usize,
        shape: &Shape,
        dictionaries: &mut Vec<Shape>,
        scratch: &mut Scratch,
    ) -> Result<Self> {
        let (salt, shift) = (from.u32()?, from.count(MAX_CHUNK_SHIFT.into())? as u8);
        let (codec, count) = (from.byte()?, rows.div_ceil(1 << shift));
        if codec > 1 {
            return Err(unsupported(format!("compression {codec}")));
        }
        let plan = Plan::read(from, shape, dictionaries)?;
        let (sizes, scratch) = scratch.split();
        sizes.push(0u32);
        integers::decode::<u32>(from, count, Pick::all(count), sizes, scratch)?;
        let mut starts = sizes.items::<u32>().to_vec();
        if sum(&starts) > u32::MAX as usize {
            return Err(corrupt("chunks are longer than their stream"));
        }
        ends_of(&mut starts, 0);
        let verified = (0..count).map(|_| AtomicBool::new(false)).collect();
        let inflated = (codec == 1).then(|| (0..count).map(|_| OnceLock::new()).collect());
        Ok(Self { plan, rows, shift, offset: 0, salt, starts, verified, inflated, whole: None })
    }

    pub fn chunks(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn is_compressed(&self) -> bool {
        self.inflated.is_some()
    }

    pub fn all(&self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.starts[self.chunks()])
    }

    #[inline(always)]
    pub fn chunk(&self, number: usize) -> Range<u64> {
        let place = |number: usize| self.offset + u64::from(self.starts[number]);
        place(number)..place(number + 1)
    }

    /// Spares each chunk a search, if all were loaded together.
    pub fn attach(&mut self, extents: &Extents) {
        self.whole = extents.shared(&self.all());
    }

    pub fn is_attached(&self) -> bool {
        self.whole.is_some()
    }

    /// Starts to bring the front of a chunk into cache. The processor fetches the rest by itself.
    #[inline]
    pub fn prefetch(&self, number: usize) {
        if let (Some(whole), Some(&[start, end])) =
            (&self.whole, self.starts.get(number..number + 2))
        {
            for at in (start..end.min(start.saturating_add(PREFETCH_BYTES))).step_by(64) {
                prefetch(whole.as_ptr().wrapping_add(at as usize));
            }
        }
    }

    /// Appends the picked rows of one chunk.
    #[inline]
    pub fn decode(
        &self,
        extents: &Extents,
        (number, pick): (usize, Pick),
        decoder: &mut Decoder,
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (start, end) = (self.starts[number] as usize, self.starts[number + 1] as usize);
        let count = (self.rows - (number << self.shift)).min(1 << self.shift);
        if start == end {
            if let (Plan::Optional(_), Values::Optional { present, .. }) = (&self.plan, &mut *out) {
                present.bits_mut().push_many(false, pick.len());
                return Ok(());
            }
            return decoder.decode(&self.plan, &mut Cursor::new(&[]), count, pick, out, scratch);
        }
        let bytes = match &self.whole {
            Some(whole) => &whole[start..],
            None => extents.padded(&self.chunk(number))?,
        };
        if !self.verified[number].load(Relaxed) {
            unseal(&bytes[..end - start], self.salt, number, "chunk")?;
            self.verified[number].store(true, Relaxed);
        }
        let mut from = Cursor::padded(bytes, end - start - SEAL_BYTES);
        let length = if self.is_compressed() { from.count(MAX_INFLATED_BYTES)? } else { 0 };
        let Some(kept) = self.inflated.as_ref().filter(|_| length > 0).map(|all| &all[number])
        else {
            return decoder.decode(&self.plan, &mut from, count, pick, out, scratch);
        };
        let (frame, (passing, scratch)) = (from.take(from.left())?, scratch.split());
        let chunk = match kept.get() {
            Some(chunk) => chunk,
            None if pick.len() == count => {
                zstd::inflate(frame, length, passing)?;
                passing
            }
            None => {
                let mut chunk = Buf::new();
                zstd::inflate(frame, length, &mut chunk)?;
                kept.get_or_init(|| chunk)
            }
        };
        let mut from = Cursor::padded(chunk.padded(), length);
        decoder.decode(&self.plan, &mut from, count, pick, out, scratch)
    }
}
