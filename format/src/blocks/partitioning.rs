//! The rule that sends rows to partitions.

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};

use super::hash::{Family, fold_column};
use crate::error::{Error, Result, invalid, over_limit};

pub(super) const MAX_PARTITIONS: usize = 1 << 20;

/// How rows are divided among partitions, which are numbered from zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partitioning {
    pub(super) rule: u64,
    pub(super) keys: Vec<String>,
    pub(super) count: usize,
}

impl Partitioning {
    const BY_ID: u64 = 0;
    const BY_HASH: u64 = 1;

    /// Into 1 to 2<sup>20</sup> partitions, by the hash of the top-level columns named in `keys`.
    ///
    /// The hash never changes, and equal values have the same one whatever their Arrow encoding
    /// or width. A key can be of any type but a list, map, struct or union.
    pub fn by_hash(
        keys: impl IntoIterator<Item = impl Into<String>>,
        count: usize,
    ) -> Result<Self> {
        let keys: Vec<String> = keys.into_iter().map(Into::into).collect();
        if keys.is_empty() {
            return Err(invalid("partitioning by hash needs at least one key column"));
        }
        Ok(Self { rule: Self::BY_HASH, keys, ..Self::by_id(count)? })
    }

    /// Into 1 to 2<sup>20</sup> partitions, by an id that the caller gives for each row.
    pub fn by_id(count: usize) -> Result<Self> {
        let cause = || format!("a file has 1 to {MAX_PARTITIONS} partitions, not {count}");
        match count {
            0 => Err(invalid(cause())),
            1..=MAX_PARTITIONS => Ok(Self { rule: Self::BY_ID, keys: Vec::new(), count }),
            _ => Err(over_limit(cause())),
        }
    }

    /// How many partitions, empty ones included.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The key columns. There are none if the caller gives ids.
    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// The partition of each row, by hash. The batch needs only the key columns, so this also
    /// tells where a key is to be found.
    pub fn assign(&self, batch: &RecordBatch) -> Result<Vec<u32>> {
        match self.rule {
            Self::BY_HASH => {}
            Self::BY_ID => return Err(invalid("these partitions need an id for each row")),
            rule => return Err(crate::error::unsupported(format!("partitioning rule {rule}"))),
        }
        let mut hashes = vec![0; batch.num_rows()];
        for key in &self.keys {
            let (column, field) = find(batch.schema_ref(), key)?;
            fold_column(batch.column(column), &mut hashes).ok_or_else(|| unfit(field))?;
        }
        Ok(hashes.iter().map(|hash| (hash % self.count as u64) as u32).collect())
    }

    /// Whether the caller gives ids.
    #[doc(hidden)]
    pub fn is_by_id(&self) -> bool {
        self.rule == Self::BY_ID
    }

    /// Whether every row would stay in its partition if its keys were cast between these schemas.
    #[doc(hidden)]
    pub fn survives_cast(&self, from: &Schema, to: &Schema) -> bool {
        let family = |schema, key| Family::of(find(schema, key).ok()?.1.data_type());
        self.keys.iter().all(|key| match family(from, key) {
            None => false,
            Some(Family::Null) => true,
            before => before == family(to, key),
        })
    }
}

fn find<'a>(schema: &'a Schema, key: &str) -> Result<(usize, &'a Field)> {
    let mut named = schema.fields().iter().enumerate().filter(|(_, field)| field.name() == key);
    match (named.next(), named.next()) {
        (Some((column, field)), None) => Ok((column, field)),
        (None, _) => Err(invalid(format!("cannot partition by {key:?}: there is no such column"))),
        _ => Err(invalid(format!("cannot partition by {key:?}: two columns have that name"))),
    }
}

fn unfit(field: &Field) -> Error {
    let (name, data_type) = (field.name(), field.data_type());
    invalid(format!("cannot partition by {name:?}: a key cannot be of type {data_type}"))
}
