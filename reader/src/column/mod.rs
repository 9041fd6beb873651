//! Reading one column, or a part of one, in one stripe.
//!
//! A [`Request`] says what is wanted. The [`StripeDirectory`] resolves it to a [`Part`], which
//! lists streams. [`load`] fetches what some rows need of those, and gives a [`ColumnReader`].

mod conform;
mod decode;
mod directory;
mod flat;
mod load;
mod part;
mod request;
mod resolve;
mod sweep;

pub(crate) use conform::conform;
pub(crate) use decode::ColumnReader;
pub(crate) use directory::StripeDirectory;
pub(crate) use load::{Reuse, expected_bytes, load};
pub(crate) use part::Part;
pub(crate) use request::{Request, in_column};
