//! A merge's inputs, all of which are looked at before anything is written.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow_schema::SchemaRef;
use dally_format::error::invalid;
use dally_format::metadata::Footer;
use dally_reader::blocks::RawStripes;
use dally_reader::{FolderUse, Joined, Joiner, inspect};

use super::remote::{REMOTE_AT_ONCE, remote_workers};
use crate::{Error, ErrorKind, Partitioning, Result, Table, WriteOptions};

/// The rest are opened again when their turn comes. A local input holds a file descriptor, and a
/// remote one the end of its file.
const KEPT_LOCAL: usize = 64;
const KEPT_REMOTE: usize = 256;
/// Local inputs keep at most one in this many of the descriptors that the process may open.
#[cfg(unix)]
const DESCRIPTOR_SHARE: u64 = 8;

pub(super) type Open = Arc<dyn Fn(usize) -> Result<Table> + Send + Sync>;

/// What an input's footer said.
pub(super) struct Input {
    pub name: String,
    pub schema: SchemaRef,
    fingerprint: u64,
    partitioning: Option<Partitioning>,
    /// The partition of each stripe, if there is a partitioning.
    pub owners: Vec<u32>,
    /// The length of each stripe, if the input is remote.
    remote_lengths: Option<Vec<u64>>,
    rows: u64,
    /// Tells whether a later opening found the same stripes.
    digest: u64,
    kept: Option<Table>,
}

impl Input {
    /// The bytes of these stripes, or of all, if the input is remote.
    pub fn remote_bytes(&self, stripes: Option<&[usize]>) -> Option<u64> {
        let lengths = self.remote_lengths.as_ref()?;
        Some(match stripes {
            Some(stripes) => stripes.iter().map(|at| lengths[*at]).fold(0, u64::saturating_add),
            None => lengths.iter().copied().fold(0, u64::saturating_add),
        })
    }
}

pub(super) struct Inputs {
    /// There is at least one.
    pub all: Vec<Input>,
    open: Open,
    /// Whether some input has a row copy, and what some input has an index of.
    has_row_copy: bool,
    indexed: BTreeSet<String>,
}

fn kept_local() -> usize {
    #[cfg(unix)]
    if let Some(limit) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        return (limit / DESCRIPTOR_SHARE).min(KEPT_LOCAL as u64) as usize;
    }
    KEPT_LOCAL
}

fn digest(stripes: &RawStripes) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&stripes.footer().schema, &stripes.footer().sections).hash(&mut hasher);
    stripes
        .entries()
        .for_each(|entry| (entry.rows, entry.length, entry.checksum).hash(&mut hasher));
    hasher.finish()
}

impl Inputs {
    /// The inputs, and the table that they make. Each counts as having any of `schemas` that it is given.
    pub fn survey(
        schemas: &[Option<SchemaRef>],
        open: Open,
        unites_by_name: bool,
    ) -> Result<(Self, Joined)> {
        let count = schemas.len();
        if count == 0 {
            return Err(invalid("a merge needs at least one input"));
        }
        let (all, indexed) = (Vec::with_capacity(count), BTreeSet::new());
        let (mut inputs, mut at_once) = (Self { all, open, has_row_copy: false, indexed }, 1);
        let mut joiner = Joiner::new(unites_by_name, FolderUse::Fill)
            .remedy("only a rewrite can merge files whose schemas differ");
        while inputs.all.len() < count {
            let (start, open) = (inputs.all.len(), inputs.open.clone());
            for table in
                remote_workers().map(start..count.min(start + at_once), move |input| open(input))
            {
                let stripes = RawStripes(table?);
                at_once = if stripes.is_remote() { REMOTE_AT_ONCE } else { 1 };
                let schema = schemas[inputs.all.len()].as_ref();
                joiner.add(&stripes.name(), schema.unwrap_or(&stripes.footer().schema));
                inputs.add(stripes)?;
            }
        }
        Ok((inputs, joiner.finish()?))
    }

    fn add(&mut self, stripes: RawStripes) -> Result<()> {
        let (schema, last) = (stripes.0.schema(), self.all.last().map(|last| &last.schema));
        let most_kept = if stripes.is_remote() { KEPT_REMOTE } else { kept_local() };
        let index = stripes.partition_index()?;
        let (partitioning, owners) = index.map(|index| (index.partitioning, index.owners)).unzip();
        self.has_row_copy |= stripes.footer().summary.has_row_copy;
        self.indexed.extend(inspect::indexed(&stripes.0));
        let input = Input {
            name: stripes.name(),
            schema: last.filter(|last| **last == schema).cloned().unwrap_or(schema),
            fingerprint: stripes.footer().fingerprint,
            partitioning,
            owners: owners.unwrap_or_default(),
            remote_lengths: stripes
                .is_remote()
                .then(|| stripes.entries().map(|entry| entry.length).collect()),
            rows: stripes.0.num_rows(),
            digest: digest(&stripes),
            kept: (self.all.len() < most_kept).then_some(stripes.0),
        };
        self.all.push(input);
        Ok(())
    }

    /// The options for a rewrite that nobody asked for, which must lose no row copy and no index.
    pub fn write_options(&self) -> WriteOptions {
        WriteOptions::default().row_copy(self.has_row_copy).index(&self.indexed)
    }

    /// Whether the stripes of all belong in a file with this schema as they are.
    pub fn are_stored_as(&self, schema: &SchemaRef) -> Result<bool> {
        let fingerprint = Footer::new(schema.clone())?.fingerprint;
        Ok(self.all.iter().all(|input| input.fingerprint == fingerprint))
    }

    pub fn rows(&self) -> u64 {
        self.all.iter().map(|input| input.rows).sum()
    }

    pub fn any_is_partitioned(&self) -> bool {
        self.all.iter().any(|input| input.partitioning.is_some())
    }

    /// How the inputs are partitioned, if they all are alike.
    pub fn partitioning(&self) -> Option<&Partitioning> {
        let first = &self.all[0].partitioning;
        first.as_ref().filter(|_| self.all.iter().all(|input| input.partitioning == *first))
    }

    /// The table that the survey found.
    pub fn open(&self, input: usize) -> Result<Table> {
        let Input { name, digest: expected, kept, .. } = &self.all[input];
        if let Some(table) = kept {
            return Ok(table.clone());
        }
        let stripes = RawStripes((self.open)(input)?);
        if digest(&stripes) != *expected {
            return Err(Error::new(ErrorKind::Io, format!("{name} changed during the merge")));
        }
        Ok(stripes.0)
    }
}
