//! The pages of a stripe's directory, which are loaded only when they are needed.

use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::ops::Range;

use dally_format::error::Result;
use dally_format::extents::Extents;
use dally_format::metadata::{Directory, FlatMap, KeyPage, NodePage};
use foldhash::HashMap;

/// The pages that one pass over some columns has met.
pub(super) struct Pages<'a> {
    header: &'a Directory,
    extents: &'a Extents,
    nodes: HashMap<usize, Option<NodePage<'a>>>,
    keys: HashMap<(usize, usize), Option<KeyPage<'a>>>,
    /// Those that are not loaded.
    pub missing: Vec<Range<u64>>,
}

impl<'a> Pages<'a> {
    pub fn new(header: &'a Directory, extents: &'a Extents) -> Self {
        let (nodes, keys, missing) = Default::default();
        Self { header, extents, nodes, keys, missing }
    }

    /// The page that describes `node`, or `None` until it is loaded.
    pub fn node(&mut self, node: usize) -> Result<Option<NodePage<'a>>> {
        let (number, header, extents) = (Directory::page_of(node), self.header, self.extents);
        let page = (header.range(number), || header.page(extents, number));
        look_up(self.nodes.entry(number), page, extents, &mut self.missing)
    }

    /// A page of the keys of the flat map at `node`, or `None` until it is loaded.
    pub fn keys(
        &mut self,
        node: usize,
        map: &FlatMap,
        number: usize,
    ) -> Result<Option<KeyPage<'a>>> {
        let extents = self.extents;
        let page = (map.range(number), || map.page(extents, number));
        look_up(self.keys.entry((node, number)), page, extents, &mut self.missing)
    }
}

/// Checks each page only once.
fn look_up<K: Hash + Eq, P: Copy>(
    entry: Entry<K, Option<P>>,
    (range, parse): (Range<u64>, impl FnOnce() -> Result<P>),
    extents: &Extents,
    missing: &mut Vec<Range<u64>>,
) -> Result<Option<P>> {
    Ok(match entry {
        Entry::Occupied(known) => *known.get(),
        Entry::Vacant(unknown) if extents.contains(&range) => *unknown.insert(Some(parse()?)),
        Entry::Vacant(unknown) => {
            missing.push(range);
            *unknown.insert(None)
        }
    })
}
