//! Checking the bytes of a file that lie around its stripes.

use std::ops::Range;

use dally_format::blocks::PartitionIndex;
use dally_format::error::{Result, corrupt};
use dally_format::metadata::landmarks::{
    MARK_BYTES, PROLOGUE_START_BYTES, prologue_length, read_mark, read_prologue,
};
use dally_format::metadata::{Footer, MAGIC, StripeBounds, StripeEntry, TRAILER_BYTES};

use crate::blocks::RawStripes;

/// Checks the magic, the prologue and the marks. With the stripes and their bounds they must fill the
/// file up to its footer, or some bytes would go unchecked.
pub(super) fn check_frame(file: &RawStripes) -> Result<()> {
    let (footer, size) = (file.footer(), file.0.view.file.identity.size);
    let start = file.read_range(0..PROLOGUE_START_BYTES as u64)?;
    if !start.starts_with(&MAGIC) {
        return Err(corrupt("it does not start as a Dally file does"));
    }
    let trailer = file.read_range(size - TRAILER_BYTES as u64..size)?;
    let footer_start = size - Footer::length(&trailer, size)? as u64;
    let mut ranges = Vec::from_iter(footer.stripes.iter().map(StripeEntry::range));
    ranges.extend(footer.summary.bounds.iter().map(StripeBounds::range));
    ranges.push(footer_start..footer_start);
    if footer.version > 1 {
        let length = prologue_length(&start).filter(|length| *length <= footer_start);
        let length = length.ok_or_else(|| corrupt("the schema at its start does not fit"))?;
        if read_prologue(&file.read_range(0..length)?)?.fingerprint != footer.fingerprint {
            return Err(corrupt("the schema at its start is not the footer's"));
        }
        ranges.push(MAGIC.len() as u64..length);
        ranges.extend(footer.stripes.iter().map(mark_of));
        check_coverage(footer, ranges)?;
        return check_marks(file);
    }
    check_coverage(footer, ranges)
}

fn mark_of(stripe: &StripeEntry) -> Range<u64> {
    stripe.range().end..stripe.range().end + MARK_BYTES as u64
}

fn check_marks(file: &RawStripes) -> Result<()> {
    for (number, stripe) in file.footer().stripes.iter().enumerate() {
        let range = mark_of(stripe);
        if read_mark(&file.read_range(range.clone())?, range.start) != Some(*stripe) {
            return Err(corrupt(format!("the mark after stripe {number} is not its own")));
        }
    }
    Ok(())
}

fn check_coverage(footer: &Footer, mut ranges: Vec<Range<u64>>) -> Result<()> {
    let may_have_gaps = footer.sections.iter().any(|(name, _)| name != PartitionIndex::SECTION);
    ranges.sort_unstable_by_key(|range| (range.start, range.end));
    let mut end = MAGIC.len() as u64;
    for Range { start, end: next } in ranges {
        if start < end {
            return Err(corrupt(format!("stripes overlap at byte {start}")));
        }
        if start > end && !may_have_gaps {
            return Err(corrupt(format!("bytes {end} to {start} belong to no stripe")));
        }
        end = next;
    }
    Ok(())
}
