//! Rebuilding a file from its prologue and the marks after its stripes.

use std::ops::Range;

use dally::{Bytes, recover_from};
use dally_format::metadata::Footer;
use dally_format::metadata::landmarks::MARK_BYTES;

use crate::untrusted::unchecked;

/// Where the marks and the prologue are. The prologue comes last, as a short input leaves the end as it is.
pub fn landmarks(footer: &Footer) -> Vec<Range<usize>> {
    let ends = footer.stripes.iter().map(|stripe| stripe.range().end as usize);
    let mut places = Vec::from_iter(ends.map(|end| end..end + MARK_BYTES));
    places.push(0..footer.stripes[0].offset as usize);
    places
}

pub fn recovered(broken: Vec<u8>) -> Option<Vec<u8>> {
    let mut file = Vec::new();
    unchecked(|| recover_from(Bytes::from(broken), &mut file)).ok().map(|_| file)
}
