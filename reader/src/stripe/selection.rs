//! The rows of a stripe that are still wanted.

use std::ops::Range;

use arrow_buffer::BooleanBuffer;
use dally_format::bits::ones_of;
use dally_format::pick::Pick;

/// Ascending rows, without repeats.
#[derive(Clone, Debug)]
pub(crate) enum Selection {
    Range(Range<usize>),
    Rows(Vec<u32>),
}

impl Default for Selection {
    fn default() -> Self {
        Self::Range(0..0)
    }
}

impl Selection {
    pub fn pick(&self) -> Pick<'_> {
        match self {
            Self::Range(range) => Pick::Range(range.start, range.end),
            Self::Rows(rows) => Pick::rows(rows),
        }
    }

    pub fn len(&self) -> usize {
        self.pick().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn truncate(&mut self, len: usize) {
        match self {
            Self::Range(range) => range.end = range.end.min(range.start.saturating_add(len)),
            Self::Rows(rows) => rows.truncate(len),
        }
    }

    fn rows_mut(&mut self) -> &mut Vec<u32> {
        if let Self::Range(range) = self {
            *self = Self::Rows((range.start as u32..range.end as u32).collect());
        }
        let Self::Rows(rows) = self else { unreachable!("just replaced") };
        rows
    }

    /// Appends rows that come after all so far.
    pub fn extend(&mut self, rows: Pick) {
        match (&mut *self, rows) {
            (_, rows) if rows.is_empty() => {}
            (Self::Range(all), Pick::Range(start, end)) if all.start == all.end => {
                *all = start..end
            }
            (Self::Range(all), Pick::Range(start, end)) if all.end == start => all.end = end,
            (_, Pick::Range(start, end)) => self.rows_mut().extend(start as u32..end as u32),
            (_, Pick::Rows(rows, base)) => {
                self.rows_mut().extend(rows.iter().map(|row| row - base))
            }
        }
    }

    /// Appends those of `rows` whose bit is set.
    pub fn extend_where(&mut self, rows: Pick, passes: &BooleanBuffer) {
        let count = passes.count_set_bits();
        if count == rows.len() || count == 0 {
            return self.extend(rows.slice(0..count));
        }
        let out = self.rows_mut();
        out.reserve(count);
        for (first, word) in (0..).step_by(64).zip(passes.bit_chunks().iter_padded()) {
            let places = ones_of(word).map(|bit| first + bit);
            match rows {
                Pick::Range(start, _) => places.for_each(|place| out.push((start + place) as u32)),
                Pick::Rows(rows, base) => places.for_each(|place| out.push(rows[place] - base)),
            }
        }
    }

    /// Where each row of `subset` is among these.
    pub fn places_of(&self, subset: &Self) -> Vec<u32> {
        match self.pick() {
            Pick::Range(start, _) => subset.pick().iter().map(|row| (row - start) as u32).collect(),
            all => {
                let mut place = 0;
                let find = |row| {
                    while all.get(place) < row {
                        place += 1;
                    }
                    place as u32
                };
                subset.pick().iter().map(find).collect()
            }
        }
    }

    /// These rows, less those of `subset`.
    pub fn without(&self, subset: &Self) -> Self {
        let (all, mut rest, mut next) = (self.pick(), Self::default(), 0);
        for place in
            self.places_of(subset).into_iter().map(|place| place as usize).chain([all.len()])
        {
            rest.extend(all.slice(next..place));
            next = place + 1;
        }
        rest
    }

    /// The rows that lie in `span`.
    pub fn within(&self, span: &Range<usize>) -> Pick<'_> {
        let before = |limit: usize| match self {
            Self::Range(range) => limit.clamp(range.start, range.end) - range.start,
            Self::Rows(rows) => rows.partition_point(|row| (*row as usize) < limit),
        };
        self.pick().slice(before(span.start)..before(span.end))
    }
}
