//! Choosing the keys of a map by `LIKE` patterns.

use std::sync::Arc;

use dally_format::key::MapKey;
use foldhash::HashSet;

use crate::filter::Pattern;

/// The text keys that match one of some patterns, or are named beside those.
#[derive(Debug, Default)]
pub struct KeyPatterns {
    pub(super) patterns: Vec<Arc<Pattern>>,
    pub(super) named: HashSet<Vec<u8>>,
}

impl KeyPatterns {
    pub(crate) fn of(pattern: Pattern) -> Self {
        Self { patterns: vec![pattern.into()], ..Self::default() }
    }

    pub(super) fn add_keys(&mut self, keys: &[MapKey]) {
        self.named.extend(keys.iter().filter_map(MapKey::as_bytes).map(Vec::from));
    }

    pub(crate) fn matches(&self, key: &[u8]) -> bool {
        self.patterns.iter().any(|pattern| pattern.matches(key, &mut Vec::new()))
            || self.named.contains(key)
    }
}

/// Two are equal if they choose the same keys for certain.
impl PartialEq for KeyPatterns {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
