//! Small objects that are read and written whole, as a log's are.

use std::io;

use bytes::Bytes;
use dally_format::error::{Error, Result, over_limit};
use object_store::list::PaginatedListOptions;
use object_store::{ObjectStore, ObjectStoreExt, PutMode};

use crate::Address;
use crate::client::Connection;
use crate::failure::status;
use crate::runtime::wait_for;

/// So many names are never in order by chance.
const FIRST_NAMES: usize = 16;

impl Address {
    /// The whole object, unless there is none. It may have at most `most` bytes.
    pub fn get(&self, most: u64) -> Result<Option<Bytes>> {
        let (client, path) = (self.client()?, self.path.clone());
        let found = wait_for(async move {
            let answer = client.get(&path).await?;
            if answer.meta.size > most { Ok(None) } else { answer.bytes().await.map(Some) }
        })?;
        match found {
            Ok(None) => Err(over_limit(format!("it has more than {most} bytes"))),
            Ok(bytes) => Ok(bytes),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.describe(&error)),
        }
    }

    /// Asks the store to put an object here unless there is one, and says whether it did.
    ///
    /// A request that was sent again may find its own object, and then this is false too.
    pub fn put_if_absent(&self, bytes: Bytes) -> Result<bool> {
        use object_store::Error::{AlreadyExists, NotImplemented, NotSupported, Precondition};
        let (client, path) = (self.client()?, self.path.clone());
        let put = async move { client.put_opts(&path, bytes.into(), PutMode::Create.into()).await };
        match wait_for(put)? {
            Ok(_) => Ok(true),
            Err(AlreadyExists { .. } | Precondition { .. }) => Ok(false),
            Err(NotImplemented { .. } | NotSupported { .. }) => Err(self.without_conditions()),
            Err(error) if status(&error) == Some(501) => Err(self.without_conditions()),
            Err(error) => Err(self.describe(&error)),
        }
    }

    /// The error for a store that cannot do [`Self::put_if_absent`].
    pub fn without_conditions(&self) -> Error {
        let store = &self.store.root;
        let cause = format!("the store {store} has no conditional puts, which a commit needs");
        io::Error::new(io::ErrorKind::Unsupported, cause).into()
    }

    /// Names in this folder, among which is the least that `is_wanted`. That takes one small request
    /// where the store lists in order.
    pub fn first_names(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<String>> {
        let names =
            |objects: Vec<(String, _)>| Vec::from_iter(objects.into_iter().map(|one| one.0));
        if let Connection::Bucket(_, pages) = self.store.connection()? {
            let prefix = format!("{}/", self.path);
            let options =
                PaginatedListOptions { max_keys: Some(FIRST_NAMES), ..Default::default() };
            let page = wait_for(async move { pages.list_paginated(Some(&prefix), options).await })?;
            let page = page.map_err(|error| self.describe(&error))?;
            let first = names(self.objects(page.result.objects));
            let is_telling = first.len() >= FIRST_NAMES / 2
                && first.is_sorted()
                && first.iter().any(|name| is_wanted(name));
            if is_telling || page.page_token.is_none() {
                return Ok(first);
            }
        }
        self.list().map(names)
    }
}
