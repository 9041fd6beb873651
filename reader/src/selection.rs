//! The rows of a stripe that are still wanted.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::BooleanBuffer;
use dally_format::accelerated;
use dally_format::pick::Pick;

/// Ascending rows, without repeats. It is cheap to clone.
#[derive(Clone, Debug)]
pub(crate) enum Selection {
    Range(Range<usize>),
    Rows(Arc<Vec<u32>>),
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

    /// The rows at these positions.
    pub fn slice(&self, positions: Range<usize>) -> Self {
        if positions.len() == self.len() {
            return self.clone();
        }
        let mut some = Self::default();
        some.extend(self.pick().slice(positions));
        some
    }

    /// The first of `rows` that is not among these.
    pub fn first_missing(&self, rows: Pick) -> Option<usize> {
        let own = self.within(&rows.span());
        let holds_all = match (own, rows) {
            (Pick::Range(start, end), _) => (start..end) == rows.span(),
            (Pick::Rows(own, 0), Pick::Rows(rows, 0)) => own == rows,
            _ => false,
        };
        if holds_all { None } else { rows.iter().find(|row| own.index_of(*row).is_none()) }
    }

    fn rows_mut(&mut self) -> &mut Vec<u32> {
        if let Self::Range(range) = self {
            *self = Self::Rows(Arc::new((range.start as u32..range.end as u32).collect()));
        }
        let Self::Rows(rows) = self else { unreachable!("just replaced") };
        Arc::make_mut(rows)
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
        let (start, mut end) = (out.len(), out.len());
        out.resize(start + count + 64, 0);
        accelerated(
            #[inline(always)]
            || {
                for (first, mut word) in (0..).step_by(64).zip(passes.bit_chunks().iter_padded()) {
                    // Eight at a time mispredicts less. The next word overwrites what is too many.
                    let ones = word.count_ones() as usize;
                    for eight in &mut out[end..].as_chunks_mut::<8>().0[..ones.div_ceil(8)] {
                        for position in eight {
                            *position = first + word.trailing_zeros();
                            word &= word.wrapping_sub(1);
                        }
                    }
                    end += ones;
                }
            },
        );
        out.truncate(end);
        let positions = out[start..].iter_mut();
        match rows {
            Pick::Range(first, _) => positions.for_each(|position| *position += first as u32),
            Pick::Rows(rows, base) => positions.for_each(|at| *at = rows[*at as usize] - base),
        }
    }

    /// Where each row of `subset` is among these.
    pub fn positions_of(&self, subset: &Self) -> Vec<u32> {
        match self.pick() {
            Pick::Range(start, _) => subset.pick().iter().map(|row| (row - start) as u32).collect(),
            all => {
                let mut position = 0;
                let find = |row| {
                    while all.get(position) < row {
                        position += 1;
                    }
                    position as u32
                };
                subset.pick().iter().map(find).collect()
            }
        }
    }

    /// These rows, less those of `subset`.
    pub fn without(&self, subset: &Self) -> Self {
        let (all, mut rest, mut next) = (self.pick(), Self::default(), 0);
        for position in self
            .positions_of(subset)
            .into_iter()
            .map(|position| position as usize)
            .chain([all.len()])
        {
            rest.extend(all.slice(next..position));
            next = position + 1;
        }
        rest
    }

    /// The rows that lie in `span`.
    pub fn within(&self, span: &Range<usize>) -> Pick<'_> {
        let all = self.pick();
        all.slice(all.count_before(span.start)..all.count_before(span.end))
    }
}
