//! A run of chunks under one plan: a stream's rows, or one of its dictionaries.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use dally_memory::{Buf, Scratch};

use super::not_loaded;
use crate::checksum::{SEAL_BYTES, unseal};
use crate::cursor::Cursor;
use crate::encoding::{Decoder, Plan, integers, zstd};
use crate::error::{Result, corrupt, over_limit, unsupported};
use crate::extents::Extents;
use crate::kernels::sums::{ends_of, sum};
use crate::kernels::{prefetch, wide};
use crate::limits::{MAX_CHUNK_SHIFT, MAX_INFLATED_BYTES};
use crate::pick::Pick;
use crate::values::{Shape, Values};

const PREFETCH_BYTES: u32 = 1536;

const NOT_LOADED: u8 = 0;
const UNCHECKED: u8 = 1;
/// Chunks outlast batches, and need checking only once.
const CHECKED: u8 = 2;

/// Which of a stream's chunks were loaded.
#[derive(Clone, Copy)]
pub enum Coverage<'a> {
    /// All of them.
    Whole,
    /// All of them, just now, and each will be decoded only once.
    Passing,
    /// Those that hold these rows.
    Rows(Pick<'a>),
    /// Those that hold these rows. A row index has vouched that no other row which will be asked
    /// for has a value, so the other chunks read as empty.
    Listed(Pick<'a>),
}

/// What a stream's head says of a section.
pub(super) struct SectionIndex {
    pub plan: Plan,
    pub rows: usize,
    pub shift: u8,
    pub is_compressed: bool,
    /// Where the first chunk starts in the stripe.
    pub offset: u64,
    salt: u32,
    /// Each chunk's start from `offset`, and the end.
    starts: Vec<u32>,
}

/// A section with some chunks in memory.
pub(super) struct Section {
    pub index: SectionIndex,
    states: Vec<AtomicU8>,
    /// If chunks are compressed: those that were needed in part, kept for the next batch.
    inflated: Option<Vec<OnceLock<Buf>>>,
    /// Where the whole section is, if it was loaded in one piece.
    whole: Option<bytes::Bytes>,
    is_passing: bool,
    is_vouched_for: bool,
}

impl SectionIndex {
    /// Reads its part of a head, and takes its chunks off those that the stream is `allowed`.
    pub fn read(
        from: &mut Cursor,
        (rows, shape): (usize, &Shape),
        allowed: &mut usize,
        dictionaries: &mut Vec<Shape>,
        scratch: &mut Scratch,
    ) -> Result<Self> {
        let (salt, shift) = (from.u32()?, from.count(MAX_CHUNK_SHIFT.into())? as u8);
        let (codec, count) = (from.byte()?, rows.div_ceil(1 << shift));
        if codec > 1 {
            return Err(unsupported(format!("compression {codec}")));
        }
        let too_many = || over_limit(format!("a stream has too few bytes for {count} chunks"));
        *allowed = allowed.checked_sub(count).ok_or_else(too_many)?;
        let plan = Plan::read(from, shape, dictionaries)?;
        let (sizes, scratch) = scratch.split();
        sizes.push(0u32);
        integers::decode::<u32>(from, count, Pick::all(count), sizes, scratch)?;
        let mut starts = sizes.items::<u32>().to_vec();
        if sum(&starts) > u32::MAX as usize {
            return Err(corrupt("chunks are longer than their stream"));
        }
        ends_of(&mut starts, 0);
        Ok(Self { plan, rows, shift, is_compressed: codec == 1, offset: 0, salt, starts })
    }

    pub fn chunks(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn all(&self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.starts[self.chunks()])
    }

    #[inline(always)]
    pub fn chunk(&self, number: usize) -> Range<u64> {
        let start = |number: usize| self.offset + u64::from(self.starts[number]);
        start(number)..start(number + 1)
    }
}

impl Section {
    pub fn new(index: SectionIndex, coverage: Coverage, extents: &Extents) -> Self {
        let each = |state: u8| Vec::from_iter((0..index.chunks()).map(|_| AtomicU8::new(state)));
        let states = match coverage {
            Coverage::Whole | Coverage::Passing => each(UNCHECKED),
            Coverage::Rows(rows) | Coverage::Listed(rows) => {
                let mut states = each(NOT_LOADED);
                rows.blocks(index.shift).for_each(|(number, _)| states[number] = UNCHECKED.into());
                states
            }
        };
        // A search for the whole section would mostly fail where only some chunks were read.
        let is_whole = matches!(coverage, Coverage::Whole | Coverage::Passing);
        Self {
            inflated: index.is_compressed.then(|| states.iter().map(|_| OnceLock::new()).collect()),
            whole: is_whole.then(|| extents.shared(&index.all())).flatten(),
            is_passing: matches!(coverage, Coverage::Passing),
            is_vouched_for: matches!(coverage, Coverage::Listed(_)),
            states,
            index,
        }
    }

    /// Spares each chunk a search, if all were loaded together.
    pub fn attach(&mut self, extents: &Extents) {
        self.whole = extents.shared(&self.index.all());
    }

    pub fn is_attached(&self) -> bool {
        self.whole.is_some()
    }

    /// Starts to bring the front of a chunk into cache. The processor fetches the rest by itself.
    #[inline(always)]
    fn prefetch(&self, number: usize) {
        if let (Some(whole), Some(&[start, end])) =
            (&self.whole, self.index.starts.get(number..number + 2))
        {
            for at in (start..end.min(start.saturating_add(PREFETCH_BYTES))).step_by(64) {
                prefetch(whole.as_ptr().wrapping_add(at as usize));
            }
        }
    }

    /// Starts to bring into cache what is known of the chunk that holds `row`.
    #[inline(always)]
    pub fn prefetch_entry(&self, row: usize) {
        prefetch(self.index.starts.as_ptr().wrapping_add(row >> self.index.shift));
        prefetch(self.states.as_ptr().wrapping_add(row >> self.index.shift));
        self.index.plan.inner().into_iter().for_each(|inner| prefetch(inner));
    }

    /// As [`Self::prefetch_entry`], which should come some time before, for the chunk itself.
    #[inline(always)]
    pub fn prefetch_chunk(&self, row: usize) {
        self.prefetch(row >> self.index.shift);
        std::iter::successors(self.index.plan.inner(), |plan| plan.inner())
            .for_each(|plan| prefetch(plan));
    }

    /// Appends `rows`. Those that are not `needed` may read as missing.
    pub fn decode(
        &self,
        extents: &Extents,
        (rows, needed): (Pick, Pick),
        decoder: &mut Decoder,
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        if rows.span().end > self.index.rows {
            return Err(corrupt("a stream has too few rows"));
        }
        let is_optional = matches!(self.index.plan, Plan::Optional(_));
        wide! {
            let (mut done, mut near) = (0, None);
            for (number, pick) in rows.blocks(self.index.shift) {
                done += pick.len();
                if done < rows.len() && !self.is_passing {
                    self.prefetch(rows.get(done) >> self.index.shift);
                }
                let is_loaded = self.states[number].load(Relaxed) != NOT_LOADED;
                let is_missing = is_optional && self.index.starts[number] == self.index.starts[number + 1]
                    || !is_loaded && (self.is_vouched_for || !self.holds_any(number, needed));
                if is_missing && let Values::Optional { present, .. } = &mut *out {
                    present.bits_mut().push_many(false, pick.len());
                    continue;
                }
                if !is_loaded {
                    return Err(not_loaded((number << self.index.shift) + pick.get(0)));
                }
                let count = (self.index.rows - (number << self.index.shift)).min(1 << self.index.shift);
                let (passing, scratch) = scratch.split();
                // Only a chunk at either end can be shared with another batch.
                let is_inner = pick.len() < done && done < rows.len();
                let passing = (is_inner || pick.len() == count || self.is_passing).then_some(passing);
                let mut from = self.open((extents, &mut near), number, passing)?;
                decoder.chunk(&self.index.plan, &mut from, (count, pick), out, scratch)?;
            }
            Ok(())
        }
    }

    /// Appends the values of all rows of an `Optional` that have one.
    pub fn decode_present(
        &self,
        extents: &Extents,
        decoder: &mut Decoder,
        out: &mut Values,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let ((passing, scratch), mut near) = (scratch.split(), None);
        for (number, rows) in Pick::all(self.index.rows).blocks(self.index.shift) {
            if self.states[number].load(Relaxed) == NOT_LOADED {
                return Err(not_loaded(number << self.index.shift));
            }
            passing.truncate(0);
            let mut from = self.open((extents, &mut near), number, Some(passing))?;
            decoder.present_values(&self.index.plan, &mut from, rows.len(), out, scratch)?;
        }
        Ok(())
    }

    #[cold]
    fn holds_any(&self, number: usize, rows: Pick) -> bool {
        let first = number << self.index.shift;
        rows.count_before(first) < rows.count_before(first + (1 << self.index.shift))
    }

    /// A chunk's checked content. If it is compressed, it goes to `passing` or else is kept.
    #[inline(always)]
    fn open<'a>(
        &'a self,
        (extents, near): (&'a Extents, &mut Option<usize>),
        number: usize,
        passing: Option<&'a mut Buf>,
    ) -> Result<Cursor<'a>> {
        let (start, end) =
            (self.index.starts[number] as usize, self.index.starts[number + 1] as usize);
        if start == end {
            return Ok(Cursor::new(&[]));
        }
        let bytes = match &self.whole {
            Some(whole) => &whole[start..],
            None => extents.padded_after(near, &self.index.chunk(number))?,
        };
        if self.states[number].load(Relaxed) != CHECKED {
            unseal(&bytes[..end - start], self.index.salt, number, "chunk")?;
            self.states[number].store(CHECKED, Relaxed);
        }
        let from = Cursor::padded(bytes, end - start - SEAL_BYTES);
        match &self.inflated {
            Some(kept) => inflate(from, &kept[number], passing),
            None => Ok(from),
        }
    }
}

fn inflate<'a>(
    mut from: Cursor<'a>,
    kept: &'a OnceLock<Buf>,
    passing: Option<&'a mut Buf>,
) -> Result<Cursor<'a>> {
    let length = from.count(usize::MAX)?;
    if length == 0 {
        return Ok(from);
    }
    if length > MAX_INFLATED_BYTES {
        return Err(over_limit("a compressed chunk passes 256 MiB once inflated"));
    }
    let frame = from.take(from.left())?;
    let chunk = match (kept.get(), passing) {
        (Some(chunk), _) => chunk,
        (None, Some(passing)) => {
            zstd::inflate(frame, length, passing)?;
            passing
        }
        (None, None) => {
            let mut chunk = Buf::new();
            zstd::inflate(frame, length, &mut chunk)?;
            kept.get_or_init(|| chunk)
        }
    };
    Ok(Cursor::padded(chunk.padded(), length))
}
