//! The dictionary of names that each row of a Variant has as its metadata.

use std::hash::BuildHasher;

use arrow_schema::ArrowError;
use dally_memory::Buf;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parquet_variant::MetadataBuilder;

use super::encoder::write_metadata;

/// As the crate's own builder, which allocates for each name of each row.
#[derive(Debug, Default)]
pub(super) struct Names {
    text: String,
    ends: Vec<usize>,
    ids: HashTable<(u64, u32)>,
    hasher: RandomState,
    /// The metadata of all finished rows.
    pub finished: Buf,
}

impl MetadataBuilder for Names {
    fn try_upsert_field_name(&mut self, name: &str) -> Result<u32, ArrowError> {
        let hash = self.hasher.hash_one(name);
        let known = self.ids.find(hash, |(_, id)| self.field_name(*id as usize) == name);
        if let Some((_, id)) = known {
            return Ok(*id);
        }
        let id = self.ends.len() as u32;
        self.text.push_str(name);
        self.ends.push(self.text.len());
        self.ids.insert_unique(hash, (hash, id), |(hash, _)| *hash);
        Ok(id)
    }

    fn field_name(&self, id: usize) -> &str {
        &self.text[id.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[id]]
    }

    fn num_field_names(&self) -> usize {
        self.ends.len()
    }

    fn truncate_field_names(&mut self, count: usize) {
        self.ends.truncate(count);
        self.text.truncate(self.ends.last().copied().unwrap_or(0));
        self.ids.retain(|(_, id)| (*id as usize) < count);
    }

    fn finish(&mut self) -> usize {
        write_metadata(self.ends.iter().copied(), self.text.as_bytes(), &mut self.finished);
        // One wide row must not make clearing slow for all that follow.
        if self.ids.capacity() > 64 * self.ends.len().max(64) {
            self.ids = HashTable::new();
        }
        self.ids.clear();
        self.ends.clear();
        self.text.clear();
        self.finished.len()
    }
}
