//! How values become the bytes of a chunk, and back.
//!
//! A stream has one [`Plan`], a tree that mirrors its shape. Every chunk follows the plan, and
//! holds its leaves as blocks of [`integers`] or [`booleans`], each of which names its own form.

mod booleans;
mod choose;
mod decode;
mod dictionary;
mod digits;
mod encode;
mod floats;
mod fsst;
pub(crate) mod integers;
mod overlaps;
mod plan;
pub(crate) mod recipe;
#[cfg(test)]
mod tests;
mod text;
mod tiers;
mod word_table;
pub(crate) mod zstd;

pub use choose::Effort;
pub(crate) use choose::{Chooser, Store};
pub(crate) use decode::{Decoder, Dictionaries};
pub(crate) use encode::Encoder;
pub(crate) use plan::Plan;
