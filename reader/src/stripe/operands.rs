//! The operands of a stripe's filter, and those that have been loaded.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use dally_format::error::Result;
use dally_format::key::MapKey;
use dally_memory::Scratch;

use super::evaluate::Input;
use super::pivot::Pivot;
use crate::column::{LoadedColumn, ResolvedColumn};
use crate::interrupt::Interrupt;
use crate::selection::Selection;

pub(super) struct Operands {
    pub resolved: Vec<Arc<ResolvedColumn>>,
    /// Those that were loaded whole, and so serve any later test.
    whole: HashMap<usize, Arc<LoadedColumn>>,
    /// For each map that is stored whole and has several keys tested: those keys.
    pivoted_keys: HashMap<u64, BTreeSet<MapKey>>,
    pivots: HashMap<u64, Arc<Pivot>>,
}

impl Operands {
    pub fn new(resolved: Vec<Arc<ResolvedColumn>>) -> Self {
        let mut pivoted_keys = HashMap::<_, BTreeSet<_>>::new();
        for (map, key) in resolved.iter().filter_map(|operand| operand.key_in_plain_map()) {
            pivoted_keys.entry(map).or_default().insert(key.clone());
        }
        pivoted_keys.retain(|_, keys| keys.len() > 1);
        Self { resolved, whole: HashMap::new(), pivoted_keys, pivots: HashMap::new() }
    }

    fn pivoted_map(&self, operand: usize) -> Option<u64> {
        let (map, _) = self.resolved[operand].key_in_plain_map()?;
        self.pivoted_keys.contains_key(&map).then_some(map)
    }

    /// Whether loading the operand serves others too, and so must be for all rows still in doubt.
    pub fn is_shared(&self, operand: usize) -> bool {
        self.pivoted_map(operand).is_some()
    }

    /// The operand, unless it must be loaded.
    pub fn get(&self, operand: usize) -> Option<Input> {
        Some(match self.pivoted_map(operand) {
            Some(map) => {
                Input::Pivoted(self.pivots.get(&map)?.clone(), self.resolved[operand].clone())
            }
            None => Input::Stored(self.whole.get(&operand)?.clone()),
        })
    }

    /// Takes an operand that has been loaded for `rows`.
    pub fn insert(
        &mut self,
        operand: usize,
        (loaded, rows): (LoadedColumn, &Selection),
        interrupt: &Interrupt,
        scratch: &mut Scratch,
    ) -> Result<Input> {
        if let Some(map) = self.pivoted_map(operand) {
            let keys = self.pivoted_keys[&map].iter().cloned().collect();
            let pivot = Arc::new(Pivot::new(&loaded, keys, rows.pick(), interrupt, scratch)?);
            self.pivots.insert(map, pivot.clone());
            return Ok(Input::Pivoted(pivot, loaded.resolved));
        }
        let loaded = Arc::new(loaded);
        if loaded.is_whole() {
            self.whole.insert(operand, loaded.clone());
        }
        Ok(Input::Stored(loaded))
    }
}
