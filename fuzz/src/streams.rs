//! Finding the streams of a file's first stripe.

use std::ops::Range;

use dally::{Bytes, Column, MapKey, Result};
use dally_format::extents::Extents;
use dally_format::metadata::{Directory, Footer, StripeEntry};
use dally_format::stream::Stream;
use dally_format::variant::{Path, split_key};

/// The other keys and buckets of a map are much alike. A Variant adds a key of each type.
const MOST_KEYS: usize = 5;
const MOST_BUCKETS: usize = 2;

/// A stream's head and body, or a row index.
pub struct Located {
    pub column: usize,
    pub key: Option<MapKey>,
    /// Places in the file.
    pub ranges: Vec<Range<usize>>,
}

fn open(file: &Bytes, footer: &Footer) -> Result<(Directory, Extents)> {
    let (stripe, mut extents) = (&footer.stripes[0], Extents::default());
    extents.extend([(0, file.slice(stripe.offset as usize..))]);
    let nodes = footer.layout().nodes();
    Ok((Directory::read(stripe, &extents, footer.fingerprint, nodes)?, extents))
}

fn place(stripe: &StripeEntry, at: Range<u64>) -> Range<usize> {
    (stripe.offset + at.start) as usize..(stripe.offset + at.end) as usize
}

/// Each index, the row copy's blocks and the rest of it, and the bounds beside the footer.
pub fn lookups(file: &Bytes, footer: &Footer) -> Result<Vec<Range<usize>>> {
    let lookups = open(file, footer)?.0.lookups;
    let copy = lookups.row_copy.iter().flat_map(|copy| [copy.blocks.clone(), copy.guide()]);
    let own = lookups.indexes.iter().map(|index| index.range.clone()).chain(copy);
    let bounds = footer.summary.bounds.iter().map(|bounds| bounds.range());
    let bounds = bounds.map(|at| at.start as usize..at.end as usize);
    Ok(own.map(|at| place(&footer.stripes[0], at)).chain(bounds).collect())
}

/// A Variant's path, as `map_keys` spells it.
fn path_key(path: &[u8]) -> Result<MapKey> {
    let names = Path::names(path).map(|name| Ok(Column::new(name?).to_string()));
    Ok(names.collect::<Result<Vec<_>>>()?.join(".").into())
}

pub fn locate(file: &Bytes, footer: &Footer) -> Result<Vec<Located>> {
    let ((directory, extents), layout) = (open(file, footer)?, footer.layout());
    let in_file = |at: Range<u64>| place(&footer.stripes[0], at);
    let ranges = |stream: Stream| [stream.head.start..stream.zones().end, stream.body].map(in_file);

    let columns = 0..footer.schema.fields().len();
    let columns = Vec::from_iter(columns.map(|column| layout.column(&footer.schema, column)));
    let mut found = Vec::new();
    for node in 0..layout.nodes() {
        let column = columns.partition_point(|first| first.number <= node) - 1;
        let mut add =
            |key, ranges: &[_]| found.push(Located { column, key, ranges: ranges.into() });
        let page = directory.page(&extents, Directory::page_of(node))?;
        add(None, &ranges(page.dictionary(node)?));
        let Some(map) = page.flat_map(node)? else { continue };
        add(None, &ranges(map.order.clone()));
        add(None, &ranges(map.codes.clone()));
        map.key_lists.iter().for_each(|lists| add(None, &ranges(lists.stream.clone())));
        map.row_index.iter().for_each(|index| add(None, &[in_file(index.range())]));
        let mut types = 0;
        for number in (0..map.pages()).filter(|_| map.is_variant) {
            let page = map.page(&extents, number)?;
            for at in 0..page.keys() {
                let (path, variant_type) = split_key(page.key(at)?)?;
                if types & variant_type.bit() == 0 {
                    add(Some(path_key(path)?), &ranges(page.stream(at)?));
                }
                types |= variant_type.bit();
            }
        }
        let page = map.page(&extents, 0)?;
        for at in (0..page.keys().min(MOST_KEYS)).filter(|_| !map.is_variant) {
            let (fields, key) = (columns[column].map_fields(), page.key(at)?);
            add(fields.map(|fields| fields.key_type.decode(key)), &ranges(page.stream(at)?));
        }
        for bucket in (0..map.buckets).step_by(map.pages()).take(MOST_BUCKETS) {
            add(None, &ranges(page.bucket(bucket)?));
        }
    }
    found.retain(|one| !one.ranges[0].is_empty());
    Ok(found)
}
