//! Finds the common keys among any number of rare ones, in bounded memory (Misra and Gries).

use indexmap::IndexMap;

const MOST_KEYS: usize = 10_000;

#[derive(Default)]
pub struct FrequentKeys(IndexMap<String, u64>);

impl FrequentKeys {
    pub fn add(&mut self, key: &str) {
        if let Some(count) = self.0.get_mut(key) {
            *count += 1;
        } else if self.0.len() < MOST_KEYS {
            self.0.insert(key.into(), 1);
        } else {
            self.0.retain(|_, count| {
                *count -= 1;
                *count > 0
            });
        }
    }

    /// Keys that were certainly added this often.
    pub fn at_least(&self, times: u64) -> impl Iterator<Item = &String> {
        self.0.iter().filter(move |(_, count)| **count >= times).map(|(key, _)| key)
    }
}
