//! Pieces of a data set that other processes can read.

mod wire;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use dally_format::error::Result;
use dally_format::layout::Variants;
use dally_format::metadata::{StripeEntry, schema};

use super::files::{Files, columns_named};
use super::hive::{self, Folders};
use super::location::{Location, Locator};
use super::member::{Member, Shared};
use super::{Dataset, DatasetOptions};
use crate::file::Identity;

/// Neighbouring stripes of one file, with all that is needed to read them as part of their data set.
///
/// It holds no store settings, but it does hold the file's path or whole URL. A password or a signed
/// query in that URL is in [`to_bytes`](Self::to_bytes) as plain text, so guard those bytes.
///
/// ```
/// # let _folder = dally_manual::enter_samples();
/// use dally::{Dataset, DatasetOptions, Split};
///
/// let (events, mut rows) = (Dataset::open(["events/"])?, 0);
/// for sent in events.splits(128 << 20)?.iter().map(Split::to_bytes) {
///     // In any process that can reach the files:
///     rows += Split::from_bytes(&sent)?.open(DatasetOptions::default())?.scan().count()?;
/// }
/// assert_eq!(rows, events.scan().count()?);
/// # Ok::<(), dally::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Split {
    name: String,
    locator: Locator,
    identity: Identity,
    is_remote: bool,
    stripes: Range<usize>,
    rows: u64,
    bytes: u64,
    folders: Folders,
    /// The data set's, in its stored form, which all its splits share.
    schema: Arc<[u8]>,
    stored_columns: usize,
}

/// Cuts `stripes` into as many runs as `target` bytes go into them, as evenly as they allow.
fn divide(stripes: &[StripeEntry], target: u64) -> Vec<Range<usize>> {
    let total: u128 = stripes.iter().map(|stripe| u128::from(stripe.length)).sum();
    let target = u128::from(target.max(1));
    let count = ((total + target / 2) / target).max(1);
    let (mut runs, mut before, mut last) = (Vec::<Range<usize>>::new(), 0, None);
    for (position, stripe) in stripes.iter().enumerate() {
        // A stripe goes to the share in which its middle lies.
        let share = (before + u128::from(stripe.length) / 2) * count / total.max(1);
        before += u128::from(stripe.length);
        match runs.last_mut() {
            Some(run) if last == Some(share) => run.end = position + 1,
            _ => runs.push(position..position + 1),
        }
        last = Some(share);
    }
    runs
}

pub(super) fn splits(files: &Files, target: u64) -> Result<Vec<Split>> {
    let schema: Arc<[u8]> = schema::write(&files.schema, Variants::AsStructs)?.0.into();
    let mut splits = Vec::new();
    for (member, file) in files.describe_all() {
        let file = &*file?;
        files.origins(member, file)?;
        let own = member.stripes_of(file);
        let stripes = &file.footer.stripes[own.clone()];
        let split = |run: Range<usize>| Split {
            name: member.name.clone(),
            locator: member.location.locator(),
            identity: file.identity,
            is_remote: files.is_remote,
            stripes: own.start + run.start..own.start + run.end,
            rows: stripes[run.clone()].iter().map(|stripe| u64::from(stripe.rows)).sum(),
            bytes: stripes[run].iter().map(|stripe| stripe.length).sum(),
            folders: member.folders.clone(),
            schema: schema.clone(),
            stored_columns: files.stored_columns,
        };
        splits.extend(divide(stripes, target).into_iter().map(split));
    }
    Ok(splits)
}

impl Split {
    /// The file, as [`Dataset::files`] names it.
    pub fn file(&self) -> &str {
        &self.name
    }

    /// Which of the file's stripes.
    pub fn stripes(&self) -> Range<usize> {
        self.stripes.clone()
    }

    /// How many rows.
    pub fn num_rows(&self) -> u64 {
        self.rows
    }

    /// How many bytes the stripes take in the file.
    pub fn num_bytes(&self) -> u64 {
        self.bytes
    }

    /// A data set of only these rows, with the schema and the folder columns of the whole. Its
    /// rows are numbered from 0.
    ///
    /// Nothing is read until it is scanned, and a scan fails if the file has been replaced. Of the
    /// `options`, only those that say how to reach the file apply.
    pub fn open(&self, options: DatasetOptions) -> Result<Dataset> {
        let schema: SchemaRef = schema::read(&self.schema)?.0.into();
        let stored_columns = self.stored_columns.min(schema.fields().len());
        let mut keys = hive::keys([&self.folders].into_iter());
        keys.extend(schema.fields()[stored_columns..].iter().map(|field| field.name().clone()));
        let location = Location::from_locator(&self.locator, &options)?;
        let mut member = Member::new(location, self.folders.clone());
        (member.stripes, member.identity) = (Some(self.stripes()), self.identity.into());
        member.name.clone_from(&self.name);
        Ok(Dataset(Arc::new(Files {
            members: [member].into(),
            shared: Arc::new(Shared::new(options)),
            counters: Arc::default(),
            stored_columns,
            first: 0,
            folder_columns: columns_named(&schema, &keys),
            keys,
            schema,
            unites_by_name: true,
            is_remote: self.is_remote,
            stripes_a_file: self.stripes.len(),
            paths: Vec::new(),
            version: None,
        })))
    }
}

impl fmt::Debug for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut split = f.debug_struct("Split");
        split.field("file", &self.name).field("stripes", &self.stripes);
        split.field("rows", &self.rows).field("bytes", &self.bytes).finish_non_exhaustive()
    }
}
