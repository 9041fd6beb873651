//! Reading one version of an object.

use std::collections::VecDeque;
use std::io;
use std::ops::{ControlFlow, Range};

use bytes::Bytes;
use dally_format::error::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{GetOptions, GetRange, ObjectMeta, ObjectStore, ObjectStoreExt};

use crate::Address;
use crate::client::{Client, Service};
use crate::failure::{replaced, transport_fault};
use crate::runtime::{start, wait_for};

/// The requests of one call that are in flight at once, unless the settings say. A scan keeps its
/// own count over all its calls.
const CONNECTIONS: usize = 128;

/// An object as it was when it was opened or listed. Reads fail once it has been replaced.
#[derive(Clone)]
pub struct Object {
    address: Address,
    size: u64,
    etag: Option<String>,
    modified: Option<i64>,
}

/// In whole seconds, as headers have it. The client gives zero where a server does not say.
fn modified(meta: &ObjectMeta) -> Option<i64> {
    Some(meta.last_modified.timestamp()).filter(|seconds| *seconds != 0)
}

impl Object {
    pub(crate) fn new(address: Address, meta: ObjectMeta) -> Self {
        Self { address, size: meta.size, modified: modified(&meta), etag: meta.e_tag }
    }

    /// Finds an object. Where the store allows, the same request brings its last `tail` bytes.
    pub fn open(address: &Address, tail: u64) -> Result<(Self, Option<Bytes>)> {
        let (client, path) = (address.client()?, address.path.clone());
        let has_suffix_ranges = address.store.service != Service::Azure;
        let found = wait_for(async move {
            use object_store::Error::{Generic, NotSupported};
            if !has_suffix_ranges {
                return Ok((client.head(&path).await?, None));
            }
            let options = GetOptions::new().with_range(Some(GetRange::Suffix(tail)));
            match client.get_opts(&path, options).await {
                Ok(answer) => Ok((answer.meta.clone(), Some(answer.bytes().await?))),
                // Some servers refuse every suffix range, and most refuse one of an empty object.
                Err(error @ (Generic { .. } | NotSupported { .. }))
                    if transport_fault(&error).is_none() =>
                {
                    Ok((client.head(&path).await.map_err(|_| error)?, None))
                }
                Err(error) => Err(error),
            }
        })?;
        let (meta, tail) = found.map_err(|error| address.describe(&error))?;
        Ok((Self::new(address.clone(), meta), tail))
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Its length.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The bytes of each range, which are asked for at the same time.
    pub fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let client = self.address.client()?;
        let requests = ranges.iter().cloned().enumerate().map(|(place, range)| {
            let (object, client) = (self.clone(), client.clone());
            async move { object.get(&client, range).await.map(|bytes| (place, bytes)) }
        });
        let requests = stream::iter(Vec::from_iter(requests)).buffer_unordered(self.connections());
        let mut parts: Vec<_> = wait_for(requests.try_collect())??;
        parts.sort_unstable_by_key(|(place, _)| *place);
        Ok(parts.into_iter().map(|(_, bytes)| bytes).collect())
    }

    /// As [`Self::read`], but hands each range to `take` as soon as it and those before it have
    /// arrived. If that breaks, the other requests are given up.
    pub fn read_each(
        &self,
        ranges: &[Range<u64>],
        take: &mut dyn FnMut(Bytes) -> ControlFlow<()>,
    ) -> Result<()> {
        let client = self.address.client()?;
        let mut requests = ranges.iter().cloned().map(|range| {
            let (object, client) = (self.clone(), client.clone());
            start(async move { object.get(&client, range).await })
        });
        let mut in_flight = VecDeque::from_iter(requests.by_ref().take(self.connections()));
        while let Some(first) = in_flight.pop_front() {
            let bytes = first?.wait()??;
            in_flight.extend(requests.next());
            if take(bytes).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn connections(&self) -> usize {
        self.address.reading().concurrency.unwrap_or(CONNECTIONS)
    }

    /// A tag outranks a date, which changes even when the same bytes are put again.
    fn differs_from(&self, meta: &ObjectMeta) -> bool {
        let is_another_version = match self.etag.as_ref().zip(meta.e_tag.as_ref()) {
            Some((old, new)) => old.trim_matches('"') != new.trim_matches('"'),
            None => self.modified.zip(modified(meta)).is_some_and(|(old, new)| old != new),
        };
        is_another_version || meta.size != self.size
    }

    async fn get(&self, client: &Client, range: Range<u64>) -> Result<Bytes> {
        let length = range.end - range.start;
        let describe = |error| self.address.describe(&error);
        // A weak tag never meets a condition, and some servers ignore them, so compare too.
        let condition = self.etag.clone().filter(|etag| !etag.starts_with("W/"));
        let options = GetOptions::new().with_range(Some(range)).with_if_match(condition);
        let answer = client.get_opts(&self.address.path, options).await.map_err(describe)?;
        if self.differs_from(&answer.meta) {
            return Err(replaced());
        }
        let bytes = answer.bytes().await.map_err(describe)?;
        if bytes.len() as u64 != length {
            let cause = format!("the server sent {} bytes of a range of {length}", bytes.len());
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, cause).into());
        }
        Ok(bytes)
    }
}
