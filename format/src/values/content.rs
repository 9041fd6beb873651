//! Comparing and hashing runs of values, in order to find the rows that repeat.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::LazyLock;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{Values, mismatch};
use crate::bits::{Bits, low_bits};

/// Equal values have equal hashes throughout a process. No file depends on what they are.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Values, in a form in which any run of them is quick to find.
pub enum Content<'a> {
    /// Nothing to compare.
    Unit,
    /// Booleans.
    Bool(&'a Bits),
    /// Values of this width.
    Fixed(usize, &'a [u8]),
    /// The offsets and the items of lists or strings.
    List(&'a [u32], Box<Content<'a>>),
    /// Fields.
    Struct(Vec<Content<'a>>),
    /// Which rows are present, unless all are, and their values.
    Optional(Option<Ranked<'a>>, Box<Content<'a>>),
}

/// A bitmap, and the bits that are set before each of its words.
pub struct Ranked<'a>(&'a Bits, Vec<usize>);

impl<'a> Ranked<'a> {
    fn new(bits: &'a Bits) -> Self {
        let mut ranks = vec![0];
        for word in bits.words() {
            ranks.push(ranks[ranks.len() - 1] + word.count_ones() as usize);
        }
        Self(bits, ranks)
    }

    fn rank(&self, row: usize) -> usize {
        let word = self.0.words().get(row / 64).copied().unwrap_or(0);
        self.1[row / 64] + (word & low_bits(row % 64)).count_ones() as usize
    }
}

/// The values of `rows`.
fn values_of(present: &Option<Ranked>, rows: &Range<usize>) -> Range<usize> {
    present.as_ref().map_or(rows.clone(), |bits| bits.rank(rows.start)..bits.rank(rows.end))
}

fn is_present(present: &Option<Ranked>, row: usize) -> bool {
    present.as_ref().is_none_or(|bits| bits.0.get(row))
}

impl<'a> Content<'a> {
    /// For values whose strings are not coded.
    pub fn of(values: &'a Values) -> Self {
        match values {
            Values::Unit(_) => Self::Unit,
            Values::Bool(bits) => Self::Bool(bits),
            Values::Fixed { width, data } => Self::Fixed(*width, data.items()),
            Values::Bytes { offsets, data } => {
                Self::List(offsets.items(), Self::Fixed(1, data.items()).into())
            }
            Values::List { offsets, items } => Self::List(offsets.items(), Self::of(items).into()),
            Values::Struct(fields) => Self::Struct(fields.iter().map(Self::of).collect()),
            Values::Optional { present, values } => {
                Self::Optional(present.bits().map(Ranked::new), Self::of(values).into())
            }
            Values::Coded(_) => mismatch(),
        }
    }

    /// Whether `rows` equal as many of `other`, which has the same shape, from its row `first`.
    pub fn equals(&self, rows: Range<usize>, other: &Self, first: usize) -> bool {
        let theirs = first..first + rows.len();
        match (self, other) {
            (Self::Unit, _) => true,
            (Self::Bool(ours), Self::Bool(other)) => {
                rows.zip(theirs).all(|(a, b)| ours.get(a) == other.get(b))
            }
            (Self::Fixed(width, ours), Self::Fixed(_, other)) => {
                let bytes = |rows: Range<usize>| rows.start * width..rows.end * width;
                ours[bytes(rows)] == other[bytes(theirs)]
            }
            (Self::List(ours, items), Self::List(other, other_items)) => {
                let (a, b) = (&ours[rows.start..=rows.end], &other[theirs.start..=theirs.end]);
                let shift = a[0].wrapping_sub(b[0]);
                a.iter().zip(b).all(|(a, b)| a.wrapping_sub(*b) == shift)
                    && items.equals(
                        a[0] as usize..a[rows.len()] as usize,
                        other_items,
                        b[0] as usize,
                    )
            }
            (Self::Struct(ours), Self::Struct(other)) => {
                ours.iter().zip(other).all(|(a, b)| a.equals(rows.clone(), b, first))
            }
            (Self::Optional(ours, values), Self::Optional(other, other_values)) => {
                let (a, b) = (values_of(ours, &rows), values_of(other, &theirs));
                let is_full = a.len() == rows.len();
                let same = |(a, b)| is_present(ours, a) == is_present(other, b);
                a.len() == b.len()
                    && (is_full || rows.zip(theirs).all(same))
                    && values.equals(a, other_values, b.start)
            }
            _ => mismatch(),
        }
    }

    /// A hash of `rows`.
    pub fn hash(&self, rows: Range<usize>) -> u64 {
        let mut state = HASHER.build_hasher();
        self.feed(rows, &mut state);
        state.finish()
    }

    fn feed(&self, rows: Range<usize>, state: &mut impl Hasher) {
        match self {
            Self::Unit => {}
            Self::Bool(bits) => rows.for_each(|row| state.write_u8(bits.get(row).into())),
            Self::Fixed(width, data) => state.write(&data[rows.start * width..rows.end * width]),
            Self::List(offsets, items) => {
                let offsets = &offsets[rows.start..=rows.end];
                offsets[1..].iter().for_each(|end| state.write_u32(end - offsets[0]));
                items.feed(offsets[0] as usize..offsets[rows.len()] as usize, state);
            }
            Self::Struct(fields) => fields.iter().for_each(|field| field.feed(rows.clone(), state)),
            Self::Optional(present, values) => {
                let own = values_of(present, &rows);
                if own.len() < rows.len() {
                    rows.for_each(|row| state.write_u8(is_present(present, row).into()));
                }
                values.feed(own, state);
            }
        }
    }
}

/// Gives each distinct row of one or more [`Content`]s a number, in order of first appearance.
#[derive(Default)]
pub struct RowInterner<'a> {
    numbers: HashTable<u32>,
    /// The hash of each distinct row, and where it first appears.
    rows: Vec<(u64, &'a Content<'a>, usize)>,
    /// The number that it gave last.
    last: u32,
}

impl<'a> RowInterner<'a> {
    /// The number of `row`, and whether it is new.
    pub fn intern(&mut self, content: &'a Content<'a>, row: usize) -> (u32, bool) {
        let Self { numbers, rows, last } = self;
        let equals = |(_, other, first): &(u64, &Content, usize)| {
            content.equals(row..row + 1, other, *first)
        };
        // Repeats often come in runs, which need no hashing.
        if rows.get(*last as usize).is_some_and(equals) {
            return (*last, false);
        }
        let hash = content.hash(row..row + 1);
        let is_same =
            |number: &u32| rows[*number as usize].0 == hash && equals(&rows[*number as usize]);
        let known = numbers.find(hash, is_same).copied();
        *last = known.unwrap_or(rows.len() as u32);
        if known.is_none() {
            rows.push((hash, content, row));
            numbers.insert_unique(hash, *last, |number| rows[*number as usize].0);
        }
        (*last, known.is_none())
    }
}
