//! Checking that what a stream's entry and its zones say of its values is true.

use std::ops::Range;

use dally_format::error::{Result, corrupt};
use dally_format::extents::Extents;
use dally_format::statistics::{Order, Statistics};
use dally_format::stream::{Stream, Zones, bounds_of, compare_bounds};
use dally_format::values::Values;

/// What is said of a stream whose values have an order. It is given the values a chunk at a time.
pub(super) struct Claims<'a> {
    order: Option<Order>,
    whole: Claim<'a>,
    zones: Vec<Claim<'a>>,
}

/// What is said of some rows.
struct Claim<'a> {
    rows: Range<usize>,
    bounds: Option<(&'a [u8], &'a [u8])>,
    /// How many nulls are still to come, unless the count is of other rows than the stored ones.
    nulls: Option<i64>,
}

impl<'a> Claims<'a> {
    pub fn read(stream: &'a Stream, order: Option<Order>, extents: &'a Extents) -> Result<Self> {
        let zones = match stream.zones_length {
            0 => Vec::new(),
            _ => Zones::read(stream, extents.get(&stream.zones())?)?.0,
        };
        let claim = |(rows, own): (Range<usize>, Statistics<'a>)| {
            let nulls = stream.distinct_rows.is_none().then_some(own.nulls.into());
            Claim { rows, bounds: own.bounds, nulls }
        };
        let whole = claim((0..stream.stored_rows(), stream.statistics()));
        Ok(Self { order, whole, zones: zones.into_iter().map(claim).collect() })
    }

    /// Takes the next `values`, which begin at the row `start`.
    pub fn compare(&mut self, start: usize, values: &Values) -> Result<()> {
        let (Some(order), end) = (self.order, start + values.len()) else { return Ok(()) };
        if !self.whole.holds_for(values, end, order) {
            return Err(corrupt("its values disagree with its bounds or its count of nulls"));
        }
        let first = self.zones.partition_point(|zone| zone.rows.end <= start);
        for zone in self.zones[first..].iter_mut().take_while(|zone| zone.rows.start < end) {
            let own = zone.rows.start.max(start)..zone.rows.end.min(end);
            if !zone.holds_for(&values.sliced(own.start - start..own.end - start), own.end, order) {
                let row = zone.rows.start;
                return Err(corrupt(format!("its values disagree with the zone from row {row}")));
            }
        }
        Ok(())
    }
}

impl Claim<'_> {
    /// Takes the next of its `values`, which stop before the row `end`.
    fn holds_for(&mut self, values: &Values, end: usize, order: Order) -> bool {
        let nulls = (values.len() - values.present().1.len()) as i64;
        self.nulls = self.nulls.map(|left| left - nulls);
        let are_within = self.bounds.zip(bounds_of(values, order)).is_none_or(|(said, found)| {
            compare_bounds(said.0, &found.0, order).is_le()
                && compare_bounds(said.1, &found.1, order).is_ge()
        });
        are_within && (end < self.rows.end || self.nulls.is_none_or(|left| left == 0))
    }
}
