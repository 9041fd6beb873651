//! Choosing a stream's encodings from samples of its values.

use std::ops::Range;

use super::dictionary::{self, Rival};
use super::encode::{Encoder, Lengths, Numbers, lengths_of};
use super::floats::{self, Float};
use super::plan::is_integral;
use super::recipe::{Recipe, bit_length};
use crate::bits::Presence;
use crate::values::{Kind, Shape, Values, mismatch};

const WINDOWS: usize = 4;
const WINDOW: usize = 128;

/// What to favour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Reading speed.
    Fast,
    /// Writing speed, for streams so short that trying encodings costs more than using them.
    Brief,
    /// File size.
    Compact,
}

/// Builds an [`Encoder`], and collects the dictionaries that it needs.
pub(crate) struct Chooser {
    effort: Effort,
    may_use_dictionaries: bool,
    pub dictionaries: Vec<(Values, Shape)>,
    /// About how many bytes the chunks will take.
    pub bytes: f64,
}

/// Evenly spread runs of rows.
fn windows(count: usize, effort: Effort) -> impl Iterator<Item = Range<usize>> {
    let (most, window) = if effort == Effort::Brief { (2, 48) } else { (WINDOWS, WINDOW) };
    let windows = count.div_ceil(2 * window).min(most);
    (0..windows).map(move |index| {
        let start = index * (count / windows);
        start..count.min(start + window)
    })
}

impl Chooser {
    pub fn new(effort: Effort, may_use_dictionaries: bool) -> Self {
        Self { effort, may_use_dictionaries, dictionaries: Vec::new(), bytes: 0.0 }
    }

    /// The share of its rival's size below which a slower encoding is taken.
    fn demand(&self) -> f64 {
        if self.effort == Effort::Compact { 0.95 } else { 0.8 }
    }

    /// A recipe for the numbers that `fill` gives, and the bits that each then takes.
    fn recipe(&self, count: usize, fill: impl Fn(Range<usize>, &mut Vec<i64>)) -> (Recipe, f64) {
        let sample = |rows| {
            let mut numbers = Vec::new();
            fill(rows, &mut numbers);
            numbers
        };
        let sample: Vec<_> = windows(count, self.effort).map(sample).collect();
        let (recipe, bytes) = Recipe::choose(&sample, self.demand(), self.effort != Effort::Brief);
        // One outlier would widen every value of a large chunk.
        let recipe = if self.effort == Effort::Compact { recipe.searched() } else { recipe };
        (recipe, 8.0 * bytes as f64 / sample.iter().map(Vec::len).sum::<usize>().max(1) as f64)
    }

    fn lengths<'a>(&self, offsets: &'a [u32]) -> (Lengths<'a>, f64) {
        let fill = |rows, out: &mut Vec<i64>| lengths_of(offsets, rows, out);
        let (recipe, bits) = self.recipe(offsets.len() - 1, fill);
        (Lengths { offsets, recipe }, bits)
    }

    pub fn choose<'a>(&mut self, values: &'a Values, shape: &Shape) -> Encoder<'a> {
        let count = values.len();
        let (encoder, bits) = match (values, shape) {
            (Values::Unit(_), _) => (Encoder::Unit, 0.0),
            (Values::Bool(bits), _) => (Encoder::Bool(bits), 1.0),
            (Values::Fixed { width, data }, Shape::Fixed(_, kind)) => {
                let plain = self.fixed(Numbers { data: data.items(), width: *width, kind: *kind });
                // Tiers are slower to decode too, so a dictionary needs no margin over them.
                let is_tiered =
                    matches!(plain.0, Encoder::Integers { recipe: Recipe::Tiered { .. }, .. });
                let demand = if is_tiered { 1.0 } else { self.demand() };
                let rival = Rival { bits: plain.1 * demand, entry_bits: plain.1 };
                let is_small = plain.1 <= if self.effort == Effort::Compact { 3.0 } else { 9.0 };
                if is_small {
                    plain
                } else {
                    self.dictionary(values, shape, rival).unwrap_or(plain)
                }
            }
            (Values::Bytes { offsets, data }, _) => {
                let (lengths, length_bits) = self.lengths(offsets.items());
                let bits = length_bits + 8.0 * data.len() as f64 / count.max(1) as f64;
                let rival = Rival { bits: bits * 0.75, entry_bits: bits };
                let plain = Encoder::Bytes { lengths, data: data.items(), fsst: None };
                self.dictionary(values, shape, rival).unwrap_or((plain, bits))
            }
            (Values::List { offsets, items }, Shape::List(item)) => {
                let (lengths, bits) = self.lengths(offsets.items());
                (Encoder::List { lengths, items: self.choose(items, item).into() }, bits)
            }
            (Values::Struct(fields), Shape::Struct(shapes)) => {
                let fields = fields.iter().zip(shapes).map(|(one, shape)| self.choose(one, shape));
                (Encoder::Struct(fields.collect()), 0.0)
            }
            (Values::Optional { present, values }, Shape::Optional(inner)) => {
                let rarer = values.len().min(count - values.len());
                let is_full = values.len() == count;
                let values = self.choose(values, inner).into();
                match present {
                    Presence::Some(present) if !is_full => {
                        let listed = rarer * (bit_length((count / rarer.max(1)) as u64) + 3);
                        let bits =
                            if listed > count / 2 { 1.0 } else { listed as f64 / count as f64 };
                        (Encoder::Optional { present, rank: (0, 0), values }, bits)
                    }
                    _ => (Encoder::Required(values), 0.0),
                }
            }
            _ => mismatch(),
        };
        self.bytes += bits * count as f64 / 8.0;
        encoder
    }

    fn fixed<'a>(&self, numbers: Numbers<'a>) -> (Encoder<'a>, f64) {
        let Numbers { data, width, kind } = numbers;
        let mut best = (Encoder::Raw { data, width }, 8.0 * width as f64);
        if is_integral(width, kind) && (width <= 8 || fits_eight_bytes(data, width)) {
            let (recipe, bits) =
                self.recipe(data.len() / width, |rows, out| numbers.widen(rows, out));
            if bits < best.1 * 0.93 {
                best = (Encoder::Integers { numbers, recipe }, bits);
            }
        }
        let scaled = match (width, kind) {
            (4, Kind::Float) => self.scaled::<f32>(data),
            (8, Kind::Float) => self.scaled::<f64>(data),
            _ => None,
        };
        scaled.filter(|scaled| scaled.1 < best.1 * 0.9).unwrap_or(best)
    }

    fn scaled<'a, F: Float>(&self, data: &'a [u8]) -> Option<(Encoder<'a>, f64)> {
        let (values, width): (&[F], _) = (bytemuck::cast_slice(data), size_of::<F>());
        let sample: Vec<F> = values.iter().copied().step_by(values.len() / 64 + 1).collect();
        let exponent = floats::choose_exponent(&sample)?;
        let fill =
            |rows: Range<usize>, out: &mut _| _ = floats::scale(&values[rows], exponent, out);
        let (recipe, bits) = self.recipe(values.len(), fill);
        let misses = floats::scale(&sample, exponent, &mut Vec::new()).len();
        let bits = bits + (misses * (8 * width + 10)) as f64 / sample.len().max(1) as f64;
        Some((Encoder::Scaled { data, width, exponent, recipe }, bits))
    }

    fn dictionary<'a>(
        &mut self,
        values: &Values,
        shape: &Shape,
        rival: Rival,
    ) -> Option<(Encoder<'a>, f64)> {
        let find =
            if self.effort == Effort::Brief { dictionary::find_briefly } else { dictionary::find };
        let found = self.may_use_dictionaries.then(|| find(values, rival))??;
        let mut entries = Values::new(shape);
        entries.extend_rows(values, &found.firsts).ok()?;
        let codes = found.codes;
        let fill = |rows: Range<usize>, out: &mut Vec<i64>| {
            out.extend(codes[rows].iter().map(|code| i64::from(*code)));
        };
        let ((recipe, bits), number) = (self.recipe(codes.len(), fill), self.dictionaries.len());
        self.dictionaries.push((entries, shape.clone()));
        Some((Encoder::Dictionary { number, codes, recipe }, bits))
    }
}

fn fits_eight_bytes(data: &[u8], width: usize) -> bool {
    let words: &[i64] = bytemuck::cast_slice(data);
    words.chunks_exact(width / 8).all(|value| value[1..].iter().all(|top| *top == value[0] >> 63))
}
