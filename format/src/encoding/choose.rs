//! Choosing a stream's encodings from samples of its values.

use std::cell::OnceCell;
use std::ops::Range;

use super::dictionary::{self, Found, Rival};
use super::digits::Digits;
use super::encode::{Encoder, Lengths, Numbers, lengths_of};
use super::floats::{self, Float};
use super::overlaps::{self, Overlaps};
use super::plan::is_integral;
use super::recipe::{Recipe, bit_length};
use crate::bits::Presence;
use crate::values::{Kind, Shape, Values, mismatch};

const WINDOWS: usize = 4;
const WINDOW: usize = 128;
/// The alphabet and the template of digits, which a stream's text must repay.
const DIGITS_PLAN_BYTES: usize = 32;
/// What a string's length takes, as far as it matters to the choice of a dictionary.
const GUESSED_LENGTH_BITS: f64 = 2.0;
/// Each chunk stores its first list in full, so it should hold about this many times as much.
const SHARED_LISTS_A_CHUNK: f64 = 16.0;

/// What to favour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Reading speed.
    Fast,
    /// Writing speed, for streams so short that trying encodings costs more than using them.
    Brief,
    /// File size.
    Compact,
    /// Chunks that can be decoded with nothing but a short head: no dictionaries and no FSST.
    Alone,
}

/// Keeps the values that a [`Chooser`] derives, for as long as its encoder borrows them.
#[derive(Default)]
pub(crate) struct Store(OnceCell<(Values, Box<Store>)>);

impl Store {
    fn keep(&self, values: Values) -> &Values {
        let last = std::iter::successors(Some(self), |store| Some(&store.0.get()?.1)).last();
        &last.unwrap_or(self).0.get_or_init(|| (values, Box::default())).0
    }
}

/// Builds an [`Encoder`], and collects the dictionaries that it needs.
pub(crate) struct Chooser<'a> {
    effort: Effort,
    may_use_dictionaries: bool,
    store: &'a Store,
    pub dictionaries: Vec<(Values, Shape)>,
    /// About how many bytes the chunks will take.
    pub bytes: f64,
    /// With more chunks than this, lists would lose too much of what they share.
    pub most_chunks: f64,
}

/// Evenly spread runs of rows.
fn windows(count: usize, effort: Effort) -> impl Iterator<Item = Range<usize>> {
    let (most, window) = if effort == Effort::Brief { (2, 48) } else { (WINDOWS, WINDOW) };
    // A short stream would otherwise spend longer on trials than on its values.
    let windows = count
        .div_ceil(if matches!(effort, Effort::Brief | Effort::Compact) { 2 } else { 8 } * window)
        .min(most);
    (0..windows).map(move |index| {
        let start = index * (count / windows);
        start..count.min(start + window)
    })
}

impl<'a> Chooser<'a> {
    pub fn new(effort: Effort, may_use_dictionaries: bool, store: &'a Store) -> Self {
        let (dictionaries, bytes, most_chunks) = (Vec::new(), 0.0, f64::INFINITY);
        Self { effort, may_use_dictionaries, store, dictionaries, bytes, most_chunks }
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

    fn lengths(&self, offsets: &'a [u32]) -> (Lengths<'a>, f64) {
        let fill = |rows, out: &mut Vec<i64>| lengths_of(offsets, rows, out);
        let (recipe, bits) = self.recipe(offsets.len() - 1, fill);
        (Lengths { offsets, recipe }, bits)
    }

    pub fn choose(&mut self, values: &'a Values, shape: &Shape) -> Encoder<'a> {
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
                self.text(values, offsets.items(), data.items())
            }
            (Values::List { .. }, _) => self.lists(values, shape),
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

    fn fixed(&self, numbers: Numbers<'a>) -> (Encoder<'a>, f64) {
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

    fn scaled<F: Float>(&self, data: &'a [u8]) -> Option<(Encoder<'a>, f64)> {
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

    fn text(&mut self, values: &Values, offsets: &'a [u32], data: &'a [u8]) -> (Encoder<'a>, f64) {
        let digits = (data.len() > 4 * DIGITS_PLAN_BYTES).then(|| Digits::find(offsets, data));
        let digits = digits.flatten();
        let bytes = digits.as_ref().map_or(data.len(), |digits| digits.count(data.len()) / 2);
        let text_bits = 8.0 * bytes as f64 / values.len().max(1) as f64;
        let entry_bits = text_bits + GUESSED_LENGTH_BITS;
        // Digits are slower to decode too, so a dictionary needs no margin over them.
        let rival =
            Rival { bits: entry_bits * if digits.is_some() { 1.0 } else { 0.75 }, entry_bits };
        self.dictionary(values, &Shape::Bytes, rival).unwrap_or_else(|| {
            let (lengths, length_bits) = self.lengths(offsets);
            let encoder = match digits {
                Some(digits) => Encoder::Digits { lengths, data, digits },
                None => Encoder::Bytes { lengths, data, fsst: None },
            };
            (encoder, text_bits + length_bits)
        })
    }

    /// Lists stand one after another, share items with their neighbours, or have a dictionary.
    fn lists(&mut self, values: &'a Values, shape: &Shape) -> (Encoder<'a>, f64) {
        let (Values::List { offsets, items }, Shape::List(item)) = (values, shape) else {
            mismatch()
        };
        let (seeks_repeats, count) = (self.effort != Effort::Brief, values.len() as f64);
        let before = (self.dictionaries.len(), self.bytes, self.most_chunks);
        let ((lengths, mut bits), mut stored) = (self.lengths(offsets.items()), &**items);
        // A row copy has many short streams, and would spend a tenth of its time on full samples.
        let samples = if self.effort == Effort::Alone { 3 } else { 8 };
        let overlaps = seeks_repeats.then(|| overlaps::find(offsets.items(), items, samples));
        let encoder = match overlaps.flatten() {
            Some(Overlaps { starts, items: shared }) => {
                let (recipe, start_bits) = self.recipe_of(&starts);
                (stored, bits) = (self.store.keep(shared), bits + start_bits);
                let lists = stored.len() as f64 / items.len() as f64 * count;
                self.most_chunks = self.most_chunks.min(lists / SHARED_LISTS_A_CHUNK);
                let items = self.choose(stored, item).into();
                Encoder::Overlapping { lengths, starts, recipe, items }
            }
            None => Encoder::List { lengths, items: self.choose(items, item).into() },
        };

        let most = (stored.len() as f64 * self.demand()) as usize;
        let found = (seeks_repeats && self.may_use_dictionaries)
            .then(|| dictionary::find_lists(values, most))
            .flatten();
        let Some((found, entries)) = found.and_then(|found| entries_of(found, values)) else {
            return (encoder, bits);
        };
        let own = self.dictionaries[before.0..].iter();
        let own: f64 = own.map(|(entries, shape)| self.dictionary_bytes(entries, shape)).sum();
        let rival = self.bytes - before.1 + bits * count / 8.0 + own;
        let (recipe, code_bits) = self.recipe_of(&found.codes);
        if self.dictionary_bytes(&entries, shape) + code_bits * count / 8.0 > rival * self.demand()
        {
            return (encoder, bits);
        }
        self.dictionaries.truncate(before.0);
        self.dictionaries.push((entries, shape.clone()));
        (self.bytes, self.most_chunks) = (before.1, before.2);
        (Encoder::Dictionary { number: before.0, codes: found.codes, recipe }, code_bits)
    }

    fn dictionary_bytes(&self, entries: &Values, shape: &Shape) -> f64 {
        let store = Store::default();
        let mut chooser = Chooser::new(self.effort, false, &store);
        chooser.choose(entries, shape);
        chooser.bytes
    }

    fn recipe_of(&self, numbers: &[u32]) -> (Recipe, f64) {
        self.recipe(numbers.len(), |rows, out| {
            out.extend(numbers[rows].iter().map(|number| i64::from(*number)));
        })
    }

    fn dictionary(
        &mut self,
        values: &Values,
        shape: &Shape,
        rival: Rival,
    ) -> Option<(Encoder<'a>, f64)> {
        let find =
            if self.effort == Effort::Brief { dictionary::find_briefly } else { dictionary::find };
        let found = self.may_use_dictionaries.then(|| find(values, rival))??;
        let (Found { codes, .. }, entries) = entries_of(found, values)?;
        let ((recipe, bits), number) = (self.recipe_of(&codes), self.dictionaries.len());
        self.dictionaries.push((entries, shape.clone()));
        Some((Encoder::Dictionary { number, codes, recipe }, bits))
    }
}

fn entries_of(found: Found, values: &Values) -> Option<(Found, Values)> {
    let mut entries = values.empty_like();
    entries.extend_rows(values, &found.firsts).ok().map(|()| (found, entries))
}

fn fits_eight_bytes(data: &[u8], width: usize) -> bool {
    let words: &[i64] = bytemuck::cast_slice(data);
    words.chunks_exact(width / 8).all(|value| value[1..].iter().all(|top| *top == value[0] >> 63))
}
