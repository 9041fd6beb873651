//! The five scalar columns.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Int64Array, StringArray, TimestampMicrosecondArray};
use rand::Rng;

use crate::{Geometric, scramble};

const COUNTRIES: [&str; 12] =
    ["US", "IN", "BR", "ID", "MX", "DE", "JP", "GB", "FR", "NG", "VN", "TR"];
pub(crate) const FIRST_MICROSECOND: i64 = 1_760_000_000_000_000;
const USERS: u64 = 1_000_000;

pub(crate) fn columns(rows: Range<usize>, rng: &mut impl Rng) -> Vec<ArrayRef> {
    let ids = || rows.clone().map(|row| row as i64);
    let times = ids().map(|id| FIRST_MICROSECOND + id * 1000 + rng.random_range(0..1000));
    let times = TimestampMicrosecondArray::from_iter_values(times).with_timezone("UTC");
    let users = Int64Array::from_iter_values(ids().map(|_| scramble(rng.random_range(0..USERS))));
    let rank = Geometric::with_mean(1.0 / 0.3);
    let countries = ids().map(|_| COUNTRIES[rank.sample(rng).min(COUNTRIES.len()) - 1]);
    let countries = StringArray::from_iter_values(countries);
    let scores = Float32Array::from_iter_values(ids().map(|_| rng.random()));
    let ids = Int64Array::from_iter_values(ids());
    vec![Arc::new(ids), Arc::new(times), Arc::new(users), Arc::new(countries), Arc::new(scores)]
}
