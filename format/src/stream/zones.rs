//! Statistics finer than a stripe, for sorted or clustered data.

use std::ops::Range;

use super::Stream;
use super::bounds::{self, Bounds, compare};
use crate::checksum::{crc32c, verify};
use crate::cursor::{Cursor, Put};
use crate::error::{Result, corrupt};
use crate::limits::MAX_CHUNK_SHIFT;
use crate::statistics::{Order, Statistics};
use crate::values::Values;

const ZONE_SHIFT: u8 = 11;
/// Most streams show in this many values of each zone that they are not clustered.
const GLANCE: usize = 16;

/// What the writer learns of a stream's values.
#[derive(Default)]
pub(super) struct Survey {
    pub nulls: usize,
    pub nans: usize,
    pub bounds: Option<Bounds>,
    /// Empty unless zones would let a filter skip rows.
    pub zones: Vec<u8>,
}

/// `distinct` are the values that occur, if they are known.
pub(super) fn survey(values: &Values, distinct: Option<&Values>, order: Option<Order>) -> Survey {
    let (present, values) = values.present();
    let (rows, mut first) = (present.rows(), 0);
    let mut survey = Survey { nulls: rows - values.len(), ..Survey::default() };
    let Some(order) = order.filter(|_| !values.is_empty()) else { return survey };
    // Fewer values than one zone has rows are read sooner than their zones would be.
    let starts = (0..rows).step_by(1 << ZONE_SHIFT).filter(|_| values.len() >> ZONE_SHIFT > 0);
    let zone = |start: usize| {
        let span = start..rows.min(start + (1 << ZONE_SHIFT));
        let count = present.bits().map_or(span.len(), |bits| bits.count_in(span.clone()));
        first += count;
        (span.len() - count, first - count..first)
    };
    let zones = Vec::from_iter(starts.map(zone));
    let find = |most: usize| {
        let filled = zones.iter().filter(|(_, own)| !own.is_empty());
        let each = filled.map(|(_, own)| {
            bounds::find(values, own.start..own.start + own.len().min(most), order)
        });
        each.flatten().unzip::<_, _, Vec<_>, Vec<_>>()
    };
    if !is_clustered(&find(GLANCE).0, order) {
        let all = distinct.filter(|_| order != Order::Float).unwrap_or(values);
        let (bounds, nans) = bounds::find(all, 0..all.len(), order).unzip();
        return Survey { bounds, nans: nans.unwrap_or(0), ..survey };
    }
    let (all, nans) = find(usize::MAX);
    let min = all.iter().map(|bounds| &bounds.0).min_by(|a, b| compare(a, b, order));
    let max = all.iter().map(|bounds| &bounds.1).max_by(|a, b| compare(a, b, order));
    (survey.bounds, survey.nans) = (min.cloned().zip(max.cloned()), nans.iter().sum());
    if is_clustered(&all, order) {
        let mut all = all.iter();
        survey.zones.push(ZONE_SHIFT);
        for (nulls, own) in &zones {
            survey.zones.varint(*nulls as u64);
            let bounds = if own.is_empty() { None } else { all.next() };
            bounds.iter().flat_map(|(min, max)| [min, max]).for_each(|b| survey.zones.sized(b));
        }
    }
    survey
}

/// The least and the greatest of `values`, as a stream's entry has them.
pub fn bounds_of(values: &Values, order: Order) -> Option<(Vec<u8>, Vec<u8>)> {
    survey(values, None, Some(order)).bounds
}

/// Whether most pairs of zones have no values in common.
fn is_clustered(zones: &[Bounds], order: Order) -> bool {
    let sample: Vec<_> = zones.iter().step_by(zones.len() / 16 + 1).collect();
    let is_below = |a: &Bounds, b: &Bounds| compare(&a.1, &b.0, order).is_lt();
    let pairs = sample.iter().flat_map(|a| sample.iter().map(move |b| (a, b)));
    let apart = pairs.filter(|(a, b)| is_below(a, b)).count();
    zones.len() > 1 && 6 * apart >= sample.len() * (sample.len() - 1)
}

/// Binds zones to their stream's head.
pub(super) fn seal(zones: &mut Vec<u8>, head_checksum: u32) {
    zones.extend((crc32c(zones) ^ head_checksum).to_le_bytes());
}

/// The zones of a stream.
pub struct Zones<'a>(pub Vec<(Range<usize>, Statistics<'a>)>);

impl<'a> Zones<'a> {
    /// Reads the bytes at [`Stream::zones`].
    pub fn read(stream: &Stream, bytes: &'a [u8]) -> Result<Self> {
        let (bytes, seal) =
            bytes.split_last_chunk().ok_or_else(|| corrupt("zones are too short"))?;
        verify(bytes, u32::from_le_bytes(*seal) ^ stream.head_checksum, "zones")?;
        let (mut from, rows) = (Cursor::new(bytes), stream.rows as usize);
        let size = 1 << from.count(MAX_CHUNK_SHIFT.into())?;
        let zone = |start: usize| {
            let span = start..rows.min(start + size);
            let nulls = from.count(span.len())?;
            let bounds =
                if nulls < span.len() { Some((from.bytes()?, from.bytes()?)) } else { None };
            let (rows, nulls) = (span.len() as u32, nulls as u32);
            Ok((span, Statistics { rows, nulls, bounds, ..Statistics::default() }))
        };
        (0..rows).step_by(size).map(zone).collect::<Result<_>>().map(Self)
    }
}
