//! Writing values into chunks.

use std::ops::Range;

use super::digits::Digits;
use super::floats;
use super::fsst::Symbols;
use super::recipe::Recipe;
use super::{Plan, booleans};
use crate::bits::Bits;
use crate::cursor::Put;
use crate::kernels::wide;
use crate::values::Kind;

/// Values, with the encodings that were chosen for them.
pub(crate) enum Encoder<'a> {
    Unit,
    Bool(&'a Bits),
    Raw {
        data: &'a [u8],
        width: usize,
    },
    Integers {
        numbers: Numbers<'a>,
        recipe: Recipe,
    },
    Scaled {
        data: &'a [u8],
        width: usize,
        exponent: u8,
        recipe: Recipe,
    },
    Dictionary {
        number: usize,
        codes: Vec<u32>,
        recipe: Recipe,
    },
    Bytes {
        lengths: Lengths<'a>,
        data: &'a [u8],
        fsst: Option<Box<fsst::Compressor>>,
    },
    Digits {
        lengths: Lengths<'a>,
        data: &'a [u8],
        digits: Box<Digits>,
    },
    Overlapping {
        /// Those of the lists as they were given.
        lengths: Lengths<'a>,
        starts: Vec<u32>,
        recipe: Recipe,
        items: Box<Encoder<'a>>,
    },
    List {
        lengths: Lengths<'a>,
        items: Box<Encoder<'a>>,
    },
    Struct(Vec<Encoder<'a>>),
    /// `rank` is a row and how many are present before it, since each chunk is near the last.
    Optional {
        present: &'a Bits,
        rank: (usize, usize),
        values: Box<Encoder<'a>>,
    },
    Required(Box<Encoder<'a>>),
}

/// Fixed-width values that are read as integers.
#[derive(Clone, Copy)]
pub(crate) struct Numbers<'a> {
    pub data: &'a [u8],
    pub width: usize,
    pub kind: Kind,
}

impl Numbers<'_> {
    /// Replaces `out` with the numbers of `rows`.
    pub fn widen(self, rows: Range<usize>, out: &mut Vec<i64>) {
        fn from<T: bytemuck::Pod + Into<i64>>(data: &[u8], out: &mut Vec<i64>) {
            wide!(out.extend(bytemuck::cast_slice::<u8, T>(data).iter().map(|n| (*n).into())));
        }
        let data = &self.data[rows.start * self.width..rows.end * self.width];
        out.clear();
        match (self.width, self.kind == Kind::Signed) {
            (1, true) => from::<i8>(data, out),
            (1, false) => from::<u8>(data, out),
            (2, true) => from::<i16>(data, out),
            (2, false) => from::<u16>(data, out),
            (4, true) => from::<i32>(data, out),
            (4, false) => from::<u32>(data, out),
            (8, _) => from::<i64>(data, out),
            (width, _) => {
                out.extend(bytemuck::cast_slice::<u8, i64>(data).iter().step_by(width / 8))
            }
        }
    }
}

/// The lengths of lists or strings.
pub(crate) struct Lengths<'a> {
    pub offsets: &'a [u32],
    pub recipe: Recipe,
}

/// Replaces `out` with the lengths of `rows`.
pub(super) fn lengths_of(offsets: &[u32], rows: Range<usize>, out: &mut Vec<i64>) {
    let (starts, ends) = (&offsets[rows.clone()], &offsets[rows.start + 1..]);
    out.clear();
    out.extend(starts.iter().zip(ends).map(|(start, end)| i64::from(end - start)));
}

impl Lengths<'_> {
    fn encode(
        &self,
        rows: Range<usize>,
        numbers: &mut Vec<i64>,
        out: &mut Vec<u8>,
    ) -> Range<usize> {
        let span = self.offsets[rows.start] as usize..self.offsets[rows.end] as usize;
        out.varint(span.len() as u64);
        lengths_of(self.offsets, rows, numbers);
        self.recipe.encode(numbers, out);
        span
    }
}

impl Encoder<'_> {
    pub fn plan(&self) -> Plan {
        match self {
            Self::Unit => Plan::Unit,
            Self::Bool(_) => Plan::Bool,
            Self::Raw { .. } => Plan::Raw,
            Self::Integers { .. } => Plan::Integers,
            Self::Scaled { exponent, .. } => Plan::Scaled(*exponent),
            Self::Dictionary { number, .. } => Plan::Dictionary(*number),
            Self::Bytes { fsst: None, .. } => Plan::Bytes,
            Self::Bytes { fsst: Some(compressor), .. } => Plan::Fsst(Symbols::of(compressor)),
            Self::Digits { digits, .. } => Plan::Digits(digits.clone()),
            Self::Overlapping { items, .. } => Plan::Overlapping(items.plan().into()),
            Self::List { items, .. } => Plan::List(items.plan().into()),
            Self::Struct(fields) => Plan::Struct(fields.iter().map(Self::plan).collect()),
            Self::Optional { values, .. } => Plan::Optional(values.plan().into()),
            Self::Required(values) => Plan::Required(values.plan().into()),
        }
    }

    /// Appends a chunk of `rows`, which is empty if all of them are missing.
    pub fn chunk(&mut self, rows: Range<usize>, numbers: &mut Vec<i64>, out: &mut Vec<u8>) {
        if !matches!(self, Self::Optional { present, .. } if present.count_in(rows.clone()) == 0) {
            self.encode(rows, numbers, out);
        }
    }

    fn encode(&mut self, rows: Range<usize>, numbers: &mut Vec<i64>, out: &mut Vec<u8>) {
        if rows.is_empty() {
            return;
        }
        let bytes = |width: usize| rows.start * width..rows.end * width;
        match self {
            Self::Unit => {}
            Self::Bool(bits) => _ = booleans::encode(bits, rows, out),
            Self::Raw { data, width } => out.extend_from_slice(&data[bytes(*width)]),
            Self::Integers { numbers: Numbers { data, width: 8, .. }, recipe } => {
                recipe.encode(bytemuck::cast_slice(&data[bytes(8)]), out);
            }
            Self::Integers { numbers: source, recipe } => {
                source.widen(rows, numbers);
                recipe.encode(numbers, out);
            }
            Self::Scaled { data, width: 4, exponent, recipe } => {
                let values = bytemuck::cast_slice(&data[bytes(4)]);
                floats::encode::<f32>(values, *exponent, recipe, numbers, out);
            }
            Self::Scaled { data, exponent, recipe, .. } => {
                let values = bytemuck::cast_slice(&data[bytes(8)]);
                floats::encode::<f64>(values, *exponent, recipe, numbers, out);
            }
            Self::Dictionary { codes, recipe, .. } => {
                numbers.clear();
                wide!(numbers.extend(codes[rows].iter().map(|code| i64::from(*code))));
                recipe.encode(numbers, out);
            }
            Self::Bytes { lengths, data, fsst } => {
                let text = &data[lengths.encode(rows, numbers, out)];
                match fsst {
                    Some(compressor) => out.sized(&compressor.compress(text)),
                    None => out.extend_from_slice(text),
                }
            }
            Self::Digits { lengths, data, digits } => {
                digits.encode(&data[lengths.encode(rows, numbers, out)], out);
            }
            Self::Overlapping { lengths, starts, recipe, items } => {
                let starts = starts[rows.clone()].iter().map(|start| i64::from(*start));
                lengths_of(lengths.offsets, rows, numbers);
                let first = starts.clone().min().unwrap_or(0);
                let end = starts.clone().zip(&*numbers).map(|(at, length)| at + length).max();
                let span = first as usize..end.unwrap_or(0) as usize;
                out.varint(span.len() as u64);
                lengths.recipe.encode(numbers, out);
                numbers.clear();
                numbers.extend(starts.map(|start| start - first));
                recipe.encode(numbers, out);
                items.encode(span, numbers, out);
            }
            Self::List { lengths, items } => {
                let span = lengths.encode(rows, numbers, out);
                items.encode(span, numbers, out);
            }
            Self::Struct(fields) => {
                fields.iter_mut().for_each(|field| field.encode(rows.clone(), numbers, out));
            }
            Self::Optional { present, rank, values } => {
                let first = match *rank {
                    (row, before) if row <= rows.start => {
                        before + present.count_in(row..rows.start)
                    }
                    (row, before) => before - present.count_in(rows.start..row),
                };
                let end = first + booleans::encode(present, rows.clone(), out);
                *rank = (rows.end, end);
                values.encode(first..end, numbers, out);
            }
            Self::Required(values) => values.encode(rows, numbers, out),
        }
    }
}
