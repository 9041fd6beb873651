//! Finding the text in a stream, and trying FSST on it.

use super::Encoder;

/// Less text does not repay a table of symbols.
const LEAST_FSST_BYTES: usize = 4 << 10;
/// Training takes time by the sample, which is a quarter of the text within these bounds.
const FSST_SAMPLE_BYTES: (usize, usize) = (4 << 10, 16 << 10);

impl Encoder<'_> {
    /// Gives FSST to each run of text that it shrinks. Returns the bytes that this should save.
    pub fn add_fsst(&mut self) -> f64 {
        match self {
            Self::Bytes { data, fsst, .. } if data.len() >= LEAST_FSST_BYTES => {
                let sample = (data.len() / 4).clamp(FSST_SAMPLE_BYTES.0, FSST_SAMPLE_BYTES.1);
                let step = data.len().div_ceil(sample);
                let compressor = fsst::Compressor::train(&data.chunks(256).step_by(step).collect());
                let (mut before, mut after) = (0, 0);
                for piece in data.chunks(256).skip(step / 2).step_by(step) {
                    before += piece.len();
                    after += compressor.compress(piece).len();
                }
                let saved = data.len() as f64 * (1.0 - after as f64 / before as f64) - 1000.0;
                if saved < data.len() as f64 * 0.15 {
                    return 0.0;
                }
                *fsst = Some(Box::new(compressor));
                saved
            }
            Self::List { items: inner, .. }
            | Self::Overlapping { items: inner, .. }
            | Self::Optional { values: inner, .. }
            | Self::Required(inner) => inner.add_fsst(),
            Self::Struct(fields) => fields.iter_mut().map(Self::add_fsst).sum(),
            _ => 0.0,
        }
    }

    /// Whether any text is outside a dictionary.
    pub fn has_text(&self) -> bool {
        match self {
            Self::Bytes { .. } => true,
            Self::List { items: inner, .. }
            | Self::Overlapping { items: inner, .. }
            | Self::Optional { values: inner, .. }
            | Self::Required(inner) => inner.has_text(),
            Self::Struct(fields) => fields.iter().any(Self::has_text),
            _ => false,
        }
    }

    /// Undoes [`Self::add_fsst`].
    pub fn remove_fsst(&mut self) {
        match self {
            Self::Bytes { fsst, .. } => *fsst = None,
            Self::List { items: inner, .. }
            | Self::Overlapping { items: inner, .. }
            | Self::Optional { values: inner, .. }
            | Self::Required(inner) => inner.remove_fsst(),
            Self::Struct(fields) => fields.iter_mut().for_each(Self::remove_fsst),
            _ => {}
        }
    }
}
