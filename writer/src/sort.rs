//! Sorting the rows of a stripe.

use std::cmp::Ordering;
use std::sync::Arc;

use dally_format::error::{Result, over_limit};
use dally_format::limits::MAX_WEIGHT;
use dally_format::statistics::Order;
use dally_format::stream::{canonical, compare_bounds};
use dally_format::values::{Shape, Values};
use dally_runtime::Workers;

use crate::buffer::{Buffer, Segment, segment_weight};
use crate::flatmap::SEGMENT_ROWS;
use crate::flush::join;
use crate::target::Target;

/// The values that the rows are sorted by, in a form that compares quickly.
struct Key {
    values: Values,
    /// For each row, the position of its value.
    positions: Vec<Option<u32>>,
    order: Order,
    descends: bool,
}

impl Key {
    fn new((target, descends): &(Target, bool), buffer: &Buffer) -> Result<Self> {
        let (order, mut positions) = (target.order.unwrap_or(Order::Bytes), Vec::new());
        let mut values = Values::new(&Shape::Bytes);
        for segment in &buffer.segments {
            let (present, own) = target.values(buffer, segment)?.into_present();
            let first_row = positions.len();
            positions.resize(first_row + present.rows(), None);
            for (index, row) in present.into_bits().ones().enumerate() {
                positions[first_row + row] = Some(values.len() as u32);
                match &own {
                    Values::Bool(bits) => values.push_item(&[bits.get(index).into()]),
                    _ => values.push_item(canonical(own.item(index), order, &mut [0; 8])),
                }
            }
            if values.weight() > MAX_WEIGHT {
                return Err(over_limit("the values to sort by pass 2 GiB"));
            }
        }
        Ok(Self { values, positions, order, descends: *descends })
    }

    fn compare(&self, rows: [u32; 2]) -> Ordering {
        let value = |position: u32| self.values.item(position as usize);
        match rows.map(|row| self.positions[row as usize].map(value)) {
            [Some(a), Some(b)] if self.descends => compare_bounds(b, a, self.order),
            [Some(a), Some(b)] => compare_bounds(a, b, self.order),
            [a, b] => a.is_none().cmp(&b.is_none()),
        }
    }
}

/// Puts the `rows` of all `buffers` in the order of `targets`, each with whether it descends.
pub(crate) fn sort(
    buffers: &mut [Buffer],
    (targets, rows): (&[(Target, bool)], usize),
    workers: &Workers,
) -> Result<()> {
    let keys = targets.iter().map(|target| Key::new(target, &buffers[target.0.buffer]));
    let (keys, mut order) = (keys.collect::<Result<Vec<_>>>()?, Vec::from_iter(0..rows as u32));
    order.sort_by(|a, b| {
        let mut each = keys.iter().map(|key| key.compare([*a, *b]));
        each.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    });
    drop(keys);
    if order.is_sorted() {
        return Ok(());
    }
    let order: Arc<[u32]> = order.into();
    // One node at a time, so that only one is ever held twice.
    for buffer in buffers {
        let (segments, description) = (std::mem::take(&mut buffer.segments), &buffer.description);
        let (all, order) = (join(segments, buffer.weight, description)?, order.clone());
        let pieces = all.weight().div_ceil(segment_weight(description)).max(1);
        let size = rows.div_ceil(pieces).min(SEGMENT_ROWS);
        let piece = move |start: usize| {
            all.picked(&order[start..rows.min(start + size)]).map(Segment::Plain)
        };
        buffer.segments = workers.map((0..rows).step_by(size), piece).collect::<Result<_>>()?;
    }
    Ok(())
}
