//! The files and stripes of a scan in order, of which only the first few may be worked on.
//!
//! With a width of 3, and files that are expected to have 2 stripes:
//!
//! ```text
//! a/1  a/2  b    c       b is in reach, and stands for two, so c is not
//! a/2  b/1  b/2  c       a/1 has been delivered, and b has opened
//! ```

use std::collections::BTreeMap;
use std::ops::Bound;

/// A file's position in the run, and then 0 for the file itself, or its stripes from 1.
pub(super) type Key = (usize, usize);

pub(super) struct Window<T> {
    items: BTreeMap<Key, Item<T>>,
    /// The most items under way: now, and ever.
    width: usize,
    widest: usize,
    under_way: usize,
    /// How many stripes a file that is not open yet is taken to have.
    stripes_a_file: usize,
}

struct Item<T> {
    value: T,
    is_under_way: bool,
}

impl<T> Window<T> {
    pub fn new(
        files: impl Iterator<Item = T>,
        (width, widest): (usize, usize),
        stripes_a_file: usize,
    ) -> Self {
        let item = |(file, value)| ((file, 0), Item { value, is_under_way: false });
        Self {
            items: files.enumerate().map(item).collect(),
            width,
            widest,
            under_way: 0,
            stripes_a_file,
        }
    }

    /// The items in reach, in order, each with whether it may be worked on. The first always may.
    pub fn reach(&mut self) -> impl Iterator<Item = (Key, &mut T, bool)> {
        let (width, stripes_a_file, has_room) =
            (self.width, self.stripes_a_file, self.under_way < self.width);
        self.items.iter_mut().scan(0, move |position, (key, item)| {
            let (is_in_reach, is_first) = (*position < width, *position == 0);
            *position += if key.1 == 0 { stripes_a_file } else { 1 };
            is_in_reach.then_some((
                *key,
                &mut item.value,
                is_first || item.is_under_way || has_room,
            ))
        })
    }

    pub fn first(&mut self) -> Option<(Key, &mut T)> {
        self.items.iter_mut().next().map(|(key, item)| (*key, &mut item.value))
    }

    pub fn has_one_left(&self) -> bool {
        self.items.len() == 1
    }

    /// `None` if it has been removed.
    pub fn get(&mut self, key: Key) -> Option<&mut T> {
        self.items.get_mut(&key).map(|item| &mut item.value)
    }

    /// As [`Self::get`], and counts the item as under way until it is removed.
    pub fn start(&mut self, key: Key) -> Option<&mut T> {
        let item = self.items.get_mut(&key)?;
        self.under_way += usize::from(!std::mem::replace(&mut item.is_under_way, true));
        Some(&mut item.value)
    }

    /// Replaces a file by its stripes.
    pub fn open(&mut self, file: usize, stripes: impl ExactSizeIterator<Item = T>) {
        self.stripes_a_file = stripes.len().max(1);
        let item = |(stripe, value)| ((file, stripe), Item { value, is_under_way: false });
        self.items.extend((1..).zip(stripes).map(item));
        self.remove((file, 0));
    }

    pub fn remove(&mut self, key: Key) -> Option<T> {
        let item = self.items.remove(&key)?;
        // An open file stays one of the items under way for as long as it has stripes.
        let mut rest =
            self.items.range_mut((Bound::Excluded(key), Bound::Included((key.0, usize::MAX))));
        match rest.next() {
            _ if !item.is_under_way => {}
            Some((_, next)) if !next.is_under_way => next.is_under_way = true,
            _ => self.under_way -= 1,
        }
        Some(item.value)
    }

    /// Removes the items from `key` on.
    pub fn cut(&mut self, key: Key) -> impl Iterator<Item = T> + use<T> {
        let rest = self.items.split_off(&key);
        self.under_way -= rest.values().filter(|item| item.is_under_way).count();
        rest.into_values().map(|item| item.value)
    }

    /// Doubles the width, up to the widest.
    pub fn widen(&mut self) {
        self.width = self.width.saturating_mul(2).min(self.widest);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::SmallRng;
    use rand::seq::IndexedRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    /// Starts and finishes items in a random order, as threads would.
    #[test]
    fn any_interleaving_gives_all_stripes_in_order_and_keeps_the_width() {
        for seed in 0..300 {
            let rng = &mut SmallRng::seed_from_u64(seed);
            let (files, widest) =
                (Vec::from_iter((0..10).map(|_| rng.random_range(0..5))), rng.random_range(1..8));
            let mut window =
                Window::new(files.iter().map(|_| ()), (rng.random_range(1..=widest), widest), 2);
            let (mut started, mut pruned, mut given) =
                (BTreeSet::new(), BTreeSet::new(), Vec::new());
            while let Some((first, ())) = window.first() {
                let open = Vec::from_iter(window.reach().filter(|item| item.2).map(|item| item.0));
                assert_eq!(open[0], first, "seed {seed}: the first item must never wait");
                let key = *open.choose(rng).unwrap();
                if started.insert(key) {
                    window.start(key);
                } else if key.1 == 0 {
                    window.open(key.0, vec![(); files[key.0]].into_iter());
                    started.remove(&key);
                } else if key == first || rng.random_bool(0.2) {
                    window.remove(key);
                    started.remove(&key);
                    if key == first {
                        given.push(key)
                    } else {
                        _ = pruned.insert(key)
                    }
                    window.widen();
                }
                // Only the first item may start beyond the width.
                assert!(started.len() <= widest + 1, "seed {seed}: {started:?}");
            }
            let all = files
                .iter()
                .enumerate()
                .flat_map(|(file, &count)| (1..=count).map(move |at| (file, at)));
            assert_eq!(
                given,
                Vec::from_iter(all.filter(|key| !pruned.contains(key))),
                "seed {seed}"
            );
            assert_eq!(window.under_way, 0, "seed {seed}");
        }
    }
}
