//! Writing an object that appears whole or not at all.

use std::io::{self, Write};
use std::time::Duration;
use std::{fmt, mem, process};

use dally_format::error::{Error, Result, invalid, to_io};
use object_store::{MultipartUpload, ObjectStoreExt, PutPayload, PutPayloadMut};
use tokio::task::JoinSet;

use crate::parts::Parts;
use crate::runtime::wait_for;
use crate::{Address, StoreOptions};

const PARTS_IN_FLIGHT: usize = 4;
const ABORT_WAIT: Duration = Duration::from_secs(30);

/// An object that is sent in parts as it is written. Unless it is committed, it is aborted.
pub struct Upload {
    address: Address,
    buffer: PutPayloadMut,
    parts: Parts,
    parts_sent: usize,
    /// `None` until the first part is full, as a small object takes only one request.
    multipart: Option<Multipart>,
    failure: Option<Error>,
    process: u32,
}

struct Multipart {
    upload: Box<dyn MultipartUpload>,
    in_flight: JoinSet<object_store::Result<()>>,
}

impl Multipart {
    async fn send(&mut self, part: PutPayload, is_last: bool) -> object_store::Result<()> {
        if part.content_length() > 0 {
            self.in_flight.spawn(self.upload.put_part(part));
        }
        while self.in_flight.len() > if is_last { 0 } else { PARTS_IN_FLIGHT - 1 } {
            self.in_flight.join_next().await.transpose()?.transpose()?;
        }
        if is_last {
            self.upload.complete().await?;
        }
        Ok(())
    }

    /// If this fails too, there is nothing more to try.
    async fn abort(mut self) {
        // A part that arrived after the abort would be kept, and paid for.
        let settle = async { while self.in_flight.join_next().await.is_some() {} };
        _ = tokio::time::timeout(ABORT_WAIT, settle).await;
        self.in_flight.shutdown().await;
        _ = tokio::time::timeout(ABORT_WAIT, self.upload.abort()).await;
    }
}

impl Upload {
    /// Checks the settings, and makes no request yet.
    pub fn create(url: &str, options: &StoreOptions) -> Result<Self> {
        let address = Address::parse(url, options)?;
        if address.is_root() || url.ends_with('/') {
            return Err(invalid(format!("cannot write {address}: it is a folder, not a file")));
        }
        Self::at(address)
    }

    /// As [`Self::create`].
    pub fn at(address: Address) -> Result<Self> {
        let parts = address.client().and_then(|_| Parts::of(&address.store));
        let parts = parts.map_err(|error| error.context(format!("cannot write {address}")))?;
        let buffer = PutPayloadMut::new().with_block_size(1 << 20);
        let (parts_sent, multipart, failure) = Default::default();
        Ok(Self { address, buffer, parts, parts_sent, multipart, failure, process: process::id() })
    }

    /// Where the object is to be.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The most bytes that it holds, while its parts are as large as the next.
    pub fn memory(&self) -> usize {
        self.part_bytes().saturating_mul(PARTS_IN_FLIGHT + 1)
    }

    /// Sends the rest, and makes the object appear.
    pub fn commit(mut self) -> Result<()> {
        self.check()?;
        self.send(true)
    }

    fn check(&self) -> Result<()> {
        if self.process != process::id() {
            return Err(invalid("an upload cannot go on in a forked process"));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn part_bytes(&self) -> usize {
        self.parts.bytes(self.parts_sent)
    }

    fn send(&mut self, is_last: bool) -> Result<()> {
        self.parts.check_room(self.parts_sent)?;
        let fresh = PutPayloadMut::new().with_block_size(1 << 20);
        let (client, path) = (self.address.client()?, self.address.path.clone());
        let part = mem::replace(&mut self.buffer, fresh).freeze();
        let multipart = self.multipart.take();
        let sent = wait_for(async move {
            let mut multipart = match multipart {
                Some(multipart) => multipart,
                None if is_last => return client.put(&path, part).await.map(|_| None),
                None => Multipart {
                    upload: client.put_multipart(&path).await?,
                    in_flight: JoinSet::new(),
                },
            };
            if let Err(error) = multipart.send(part, is_last).await {
                multipart.abort().await;
                return Err(error);
            }
            Ok((!is_last).then_some(multipart))
        })?;
        let explain = |error| self.parts.explain(self.parts_sent, self.address.describe(&error));
        self.multipart = sent.map_err(explain)?;
        self.parts_sent += 1;
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.check().map_err(to_io)?;
        if self.buffer.content_length() == self.part_bytes() {
            self.send(false)
                .inspect_err(|error| self.failure = Some(error.clone()))
                .map_err(to_io)?;
        }
        let count = bytes.len().min(self.part_bytes() - self.buffer.content_length());
        self.buffer.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Nothing can be seen before the commit, so there is nothing to flush.
    fn flush(&mut self) -> io::Result<()> {
        self.check().map_err(to_io)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        match self.multipart.take() {
            Some(multipart) if self.process == process::id() => _ = wait_for(multipart.abort()),
            // A parent's upload is not its child's to abort, or even to free.
            inherited => mem::forget(inherited),
        }
    }
}

impl fmt::Debug for Upload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Upload").field("url", &self.address.to_string()).finish_non_exhaustive()
    }
}
