//! Encoding blocks of integers, in the form that suited a sample of their stream.

use super::integers::{DELTA, PATCHED, RUNS, SCALED};
use super::tiers;
use crate::cursor::Put;
use crate::kernels::pack::{WIDEST, pack};
use crate::kernels::wide;

/// Patches and tiers are cheap to decode, and a whole chunk has wider outliers than a sample does.
const CHEAP_DEMAND: f64 = 0.93;

/// The form to try on each block. Where bit-packing alone is smaller, a block gets that.
#[derive(Clone, Debug, Default)]
pub(crate) enum Recipe {
    #[default]
    Packed,
    /// Only the highest values become patches, which takes no search for a base.
    Capped,
    Patched,
    /// The better of `Capped` and `Patched`.
    Searched,
    /// A block wider than `usual` may have outliers, so patches around the tiers are tried too.
    Tiered {
        low: usize,
        usual: usize,
    },
    Delta(Box<Recipe>),
    /// The recipe is for the runs' values.
    Runs(Box<Recipe>),
    Scaled(Box<Recipe>),
}

/// The least value and the width of the rest above it.
fn frame(values: &[i64]) -> (i64, usize) {
    let (low, high) = wide!(
        values.iter().fold((i64::MAX, i64::MIN), |(low, high), v| (low.min(*v), high.max(*v)))
    );
    let width = bit_length(high.wrapping_sub(low) as u64);
    if width > WIDEST { (0, 64) } else { (low, width) }
}

#[inline(always)]
pub(crate) fn bit_length(value: u64) -> usize {
    64 - value.leading_zeros() as usize
}

fn packed(values: &[i64], (base, width): (i64, usize), out: &mut Vec<u8>) {
    out.push(width as u8);
    out.signed(base);
    pack(values, base, width, out);
}

fn differences(values: &[i64]) -> Vec<i64> {
    values.windows(2).map(|pair| pair[1].wrapping_sub(pair[0])).collect()
}

fn runs(values: &[i64]) -> (Vec<i64>, Vec<i64>) {
    values.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as i64)).unzip()
}

/// The least value, the greatest common divisor of the rest above it, and the quotients.
fn factored(values: &[i64]) -> Option<(i64, u64, Vec<i64>)> {
    let low = *values.iter().min()?;
    let mut factor = 0;
    for value in values {
        let mut other = value.wrapping_sub(low) as u64;
        while other != 0 && (factor == 0 || !other.is_multiple_of(factor)) {
            (factor, other) = (other, factor % other);
        }
        if factor == 1 {
            return None;
        }
    }
    let quotient = |value: &i64| (value.wrapping_sub(low) as u64 / factor) as i64;
    (factor > 1).then(|| (low, factor, values.iter().map(quotient).collect()))
}

/// A frame for most values. The rest become patches.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Common {
    bits: usize,
    base: i64,
    width: usize,
    patches: usize,
}

impl Common {
    /// The cheapest from `base`, for values that would otherwise take `full_width` each.
    fn above(base: i64, values: &[i64], full_width: usize) -> Option<Self> {
        let patch_bits = full_width + bit_length(values.len() as u64) + 4;
        // Neighbours have like widths, and in one table each would wait for the count of the last.
        let mut counts = [[0u32; 4]; 65];
        wide!(for (index, value) in values.iter().enumerate() {
            counts[bit_length(value.wrapping_sub(base) as u64)][index % 4] += 1;
        });
        let mut patches = values.len();
        let frames = (0..full_width.min(WIDEST + 1)).map(|width| {
            patches -= counts[width].iter().sum::<u32>() as usize;
            Self { bits: values.len() * width + patches * patch_bits, base, width, patches }
        });
        frames.min_by_key(|frame| frame.bits)
    }

    /// The cheapest from any of a few likely bases.
    fn anywhere(values: &[i64], full_width: usize) -> Option<Self> {
        let mut sample: Vec<i64> = values.iter().copied().step_by(values.len() / 32 + 1).collect();
        sample.sort_unstable();
        let mut bases = vec![sample[0], sample[sample.len() / 8], sample[sample.len() / 2]];
        bases.dedup();
        bases.into_iter().filter_map(|base| Self::above(base, values, full_width)).min()
    }

    fn searched(values: &[i64], (base, width): (i64, usize)) -> Option<Self> {
        Self::above(base, values, width).into_iter().chain(Self::anywhere(values, width)).min()
    }

    /// The values that are not patches follow `recipe`.
    fn encode(self, values: &[i64], recipe: &Recipe, out: &mut Vec<u8>) {
        let Self { base, width, patches: count, .. } = self;
        let mut space = vec![0; values.len() + 2 * (count + 1)];
        let (common, space) = space.split_at_mut(values.len());
        let ((positions, patches), mut found) = (space.split_at_mut(count + 1), 0);
        wide!(for ((to, &value), position) in common.iter_mut().zip(values).zip(0..) {
            let is_patch = value.wrapping_sub(base) as u64 >> width != 0;
            (positions[found], patches[found]) = (position, value);
            *to = std::hint::select_unpredictable(is_patch, base, value);
            found += usize::from(is_patch);
        });
        out.push(PATCHED);
        out.varint(count as u64);
        recipe.encode_within(common, (base, width), out);
        Recipe::Packed.encode(&positions[..count], out);
        Recipe::Packed.encode(&patches[..count], out);
    }
}

impl Recipe {
    /// The recipe for a stream that has these runs of values, and their encoded size. A form that
    /// is slower to decode must shrink them to `demand` of their packed size.
    pub fn choose(windows: &[Vec<i64>], demand: f64, may_patch: bool) -> (Self, usize) {
        Self::choose_within(windows, demand, may_patch, 0)
    }

    fn choose_within(
        windows: &[Vec<i64>],
        demand: f64,
        may_patch: bool,
        depth: usize,
    ) -> (Self, usize) {
        let size = |recipe: &Self| {
            let mut out = Vec::new();
            windows.iter().for_each(|window| recipe.encode(window, &mut out));
            out.len()
        };
        let count: usize = windows.iter().map(Vec::len).sum();
        let plain = size(&Self::Packed);
        if count < 16 || plain < count / 16 {
            return (Self::Packed, plain);
        }
        let inner = |make: &dyn Fn(&[i64]) -> Vec<i64>| {
            let windows: Vec<_> = windows.iter().map(|window| make(window)).collect();
            Box::new(Self::choose_within(&windows, demand, may_patch, depth + 1).0)
        };
        let pairs = || windows.iter().flat_map(|window| window.windows(2));
        let mut candidates = Vec::new();
        if may_patch {
            let is_worth_a_search = size(&Self::Patched) * 100 < size(&Self::Capped) * 97;
            candidates.push(if is_worth_a_search { Self::Patched } else { Self::Capped });
        }
        // Under a byte a value, the flags take most of what tiers would save.
        if may_patch && depth == 0 && plain >= count {
            let framed = windows.iter().map(|window| (&window[..], frame(window)));
            let usual = framed.clone().map(|(_, (_, width))| width + 2).min().unwrap_or(0);
            candidates.push(Self::Tiered { low: tiers::low_width(framed), usual });
        }
        if depth < 2 {
            let range = |window: &Vec<i64>| if window.is_empty() { 0 } else { frame(window).1 };
            let small = windows.iter().map(range).max().unwrap_or(0).saturating_sub(3);
            let is_near = |pair: &&[i64]| bit_length(pair[0].abs_diff(pair[1])) <= small;
            if pairs().filter(is_near).count() > count * 2 / 3 {
                candidates.push(Self::Delta(inner(&differences)));
            }
            if pairs().filter(|pair| pair[0] == pair[1]).count() > count * 2 / 5 {
                candidates.push(Self::Runs(inner(&|window| runs(window).0)));
            }
            if depth == 0 && windows.iter().any(|window| factored(window).is_some()) {
                let quotients = |window: &[i64]| factored(window).map_or(window.into(), |f| f.2);
                candidates.push(Self::Scaled(inner(&quotients)));
            }
        }
        let sized = candidates.into_iter().map(|recipe| (size(&recipe), recipe));
        let pays = |(size, recipe): &(usize, Self)| {
            let is_cheap = matches!(recipe, Self::Capped | Self::Patched | Self::Tiered { .. });
            let least = if is_cheap { CHEAP_DEMAND } else { 0.0 };
            (*size as f64) < plain as f64 * demand.max(least)
        };
        let best = sized.filter(pays).min_by_key(|(size, _)| *size);
        best.map_or((Self::Packed, plain), |(size, recipe)| (recipe, size))
    }

    /// The same form, ready for outliers that the sample did not show.
    pub fn searched(self) -> Self {
        match self {
            Self::Packed | Self::Capped | Self::Patched | Self::Searched => Self::Searched,
            Self::Tiered { low, .. } => Self::Tiered { low, usual: 0 },
            Self::Delta(inner) => Self::Delta(inner.searched().into()),
            Self::Runs(inner) => Self::Runs(inner.searched().into()),
            Self::Scaled(inner) => Self::Scaled(inner.searched().into()),
        }
    }

    /// Appends a block.
    pub fn encode(&self, values: &[i64], out: &mut Vec<u8>) {
        if !values.is_empty() {
            self.encode_within(values, frame(values), out);
        }
    }

    fn encode_within(&self, values: &[i64], frame: (i64, usize), out: &mut Vec<u8>) {
        let start = out.len();
        if frame.1 > 0 && self.attempt(values, frame, out) {
            if out.len() - start < (values.len() * frame.1).div_ceil(8) + 2 {
                return;
            }
            out.truncate(start);
        }
        packed(values, frame, out);
    }

    fn attempt(&self, values: &[i64], frame: (i64, usize), out: &mut Vec<u8>) -> bool {
        match self {
            Self::Packed => return false,
            &Self::Tiered { low, usual } => {
                let (start, is_done) = (out.len(), tiers::encode(values, frame, low, out));
                let common = (frame.1 > usual).then(|| Common::searched(values, frame));
                let Some(common) = common.flatten() else { return is_done };
                let end = out.len();
                common.encode(values, &Self::Tiered { low, usual: 64 }, out);
                let is_better = !is_done || out.len() - end < end - start;
                out.drain(if is_better { start..end } else { end..out.len() });
            }
            Self::Delta(inner) => {
                out.push(DELTA);
                out.signed(values[0]);
                inner.encode(&differences(values), out);
            }
            Self::Runs(inner) => {
                let (values, lengths) = runs(values);
                out.push(RUNS);
                out.varint(values.len() as u64);
                inner.encode(&values, out);
                Self::Packed.encode(&lengths, out);
            }
            Self::Scaled(inner) => {
                let Some((offset, factor, quotients)) = factored(values) else {
                    return inner.attempt(values, frame, out);
                };
                out.push(SCALED);
                out.signed(offset);
                out.varint(factor);
                inner.encode(&quotients, out);
            }
            Self::Capped | Self::Patched | Self::Searched => {
                let common = match self {
                    Self::Capped => Common::above(frame.0, values, frame.1),
                    Self::Patched => Common::anywhere(values, frame.1),
                    _ => Common::searched(values, frame),
                };
                let Some(common) = common.filter(|common| common.bits < values.len() * frame.1)
                else {
                    return false;
                };
                common.encode(values, &Self::Packed, out);
            }
        }
        true
    }
}
