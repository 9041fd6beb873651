//! Reading one column, or a part of one, in one stripe.
//!
//! For `features[3,17]`, the [`BoundColumn`] says "the keys 3 and 17 of column 2", whatever the
//! stripe. A [`StripeDirectory`] turns that into a [`ResolvedColumn`]: "the stream of key 3, the bucket
//! that holds key 17, and how they make a map". A [`Loader`] asks for what some rows need of those
//! streams, or of the stripe's row copy, and gives a [`LoadedColumn`], which decodes them to Arrow.

mod assembly;
mod bound;
mod conform;
mod directory;
mod extracted;
mod flat;
mod guide;
mod keys;
mod load;
mod loaded;
mod loaded_map;
mod pages;
mod resolve;
mod resolved;
mod row_copy;
mod sweep;
mod variant;

pub(crate) use bound::{BoundColumn, Goal, KeySurvey, in_column};
pub(crate) use conform::{conform, namesake};
pub(crate) use directory::{Resolving, StripeDirectory};
pub(crate) use extracted::at_failing_row;
pub(crate) use load::{Loader, Loading};
pub(crate) use loaded::{LoadedColumn, repeat};
pub(crate) use resolved::{ResolvedColumn, dictionary_statistics, streams_tell_nulls};
pub(crate) use row_copy::in_row_copy;
