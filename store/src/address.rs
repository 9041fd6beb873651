//! URLs, and the objects under them.

use std::fmt;
use std::sync::Arc;

use dally_format::error::{Error, Result, invalid, without_secrets};
use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use url::{Position, Url};

use crate::client::{Client, Connection, Service, Store};
use crate::failure::describe;
use crate::runtime::wait_for;
use crate::web::with_parts;
use crate::{Object, Reading, StoreOptions};

/// What a folder holds, each with its path from there.
type Named<T> = Vec<(String, T)>;

/// An object or a folder in a store. It displays without any password or query.
#[derive(Clone)]
pub struct Address {
    pub(crate) store: Arc<Store>,
    pub(crate) path: Path,
    /// On a plain HTTP server, the whole URL as it was given.
    web_url: Option<Arc<Url>>,
}

impl Address {
    /// Makes no request. As in the clouds' own tools, a key is taken as it is written. The key
    /// of an HTTP URL is its percent-decoded path.
    pub fn parse(url: &str, options: &StoreOptions) -> Result<Self> {
        let wrong = |cause: &dyn fmt::Display| {
            invalid(format!("{} is not a valid URL: {cause}", without_secrets(url)))
        };
        let (scheme, rest) = url.split_once("://").ok_or_else(|| wrong(&"it has no scheme"))?;
        let scheme = scheme.to_ascii_lowercase();
        let service = match scheme.as_str() {
            "s3" | "s3a" => Service::S3,
            "gs" => Service::Google,
            "az" | "azure" | "adl" | "abfs" | "abfss" => Service::Azure,
            "http" | "https" => Service::Http,
            _ => return Err(wrong(&"the schemes are s3, gs, az, abfs, http and https")),
        };
        if service == Service::Http {
            let mut url = Url::parse(url).map_err(|error| wrong(&error))?;
            let given = url.path().trim_end_matches('/').to_owned();
            url.set_path(&given);
            url.set_fragment(None);
            // The URL is what is sent, so its key need not be exact.
            let path = Path::from_url_path(&given).unwrap_or_else(|_| Path::from(given));
            let store = Store::new(service, url.origin().ascii_serialization(), options)?;
            return Ok(Self { store, path, web_url: Some(Arc::new(url)) });
        }
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() {
            return Err(wrong(&"it has no bucket"));
        }
        if bucket.contains(':') {
            return Err(wrong(&"keys and endpoints go in the options or the environment"));
        }
        let path = Path::parse(key).map_err(|error| wrong(&error))?;
        let store = Store::new(service, format!("{scheme}://{bucket}"), options)?;
        Ok(Self { store, path, web_url: None })
    }

    /// The text that [`Self::parse`] takes, with any secret that it holds.
    pub fn url(&self) -> String {
        let in_bucket = || format!("{}/{}", self.store.root, self.path);
        self.web_url.as_deref().map_or_else(in_bucket, Url::to_string)
    }

    /// Its path within the store.
    pub fn key(&self) -> &str {
        self.path.as_ref()
    }

    /// Whether it is on a plain HTTP server.
    pub fn is_web(&self) -> bool {
        self.store.service == Service::Http
    }

    /// Whether it is the store itself, which cannot be an object.
    pub fn is_root(&self) -> bool {
        self.path.as_ref().is_empty()
    }

    /// How its store is to be read.
    pub fn reading(&self) -> Reading {
        self.store.reading
    }

    /// The first one for a store can block.
    pub(crate) fn client(&self) -> Result<Client> {
        match (self.store.connection()?, &self.web_url) {
            (Connection::Bucket(client, _), _) => Ok(client),
            (Connection::Web(server), Some(url)) => server.client(url, &self.path),
            (Connection::Web(_), None) => Err(invalid("it is not an HTTP URL")),
        }
    }

    /// All objects in this folder, at any depth, each with its path from here.
    pub fn list(&self) -> Result<Named<Object>> {
        let (client, path) = (self.client()?, self.path.clone());
        let listed = wait_for(async move { client.list(Some(&path)).try_collect().await })?;
        let listed: Vec<ObjectMeta> = listed.map_err(|error| self.describe(&error))?;
        Ok(self.objects(listed))
    }

    /// The objects directly in this folder, and the folders, which are sorted by name.
    pub fn list_level(&self) -> Result<(Named<Object>, Named<Self>)> {
        let (client, path) = (self.client()?, self.path.clone());
        let listed = wait_for(async move { client.list_with_delimiter(Some(&path)).await })?;
        let listed = listed.map_err(|error| self.describe(&error))?;
        let mut folders: Vec<_> =
            listed.common_prefixes.iter().filter_map(|path| self.inside(path)).collect();
        folders.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok((self.objects(listed.objects), folders))
    }

    pub(crate) fn objects(&self, listed: Vec<ObjectMeta>) -> Named<Object> {
        let object = |meta: ObjectMeta| {
            let (rest, address) = self.inside(&meta.location)?;
            Some((rest, Object::new(address, meta)))
        };
        listed.into_iter().filter_map(object).collect()
    }

    /// What lies at this path within this folder.
    pub fn join(&self, rest: &str) -> Result<Self> {
        let path = Path::parse(format!("{}/{rest}", self.path)).ok();
        let inside = path.and_then(|path| Some(self.inside(&path)?.1));
        inside.ok_or_else(|| invalid(format!("{rest:?} is not a valid path in {self}")))
    }

    /// The way from here to `path`, and its address, unless it is this folder itself.
    fn inside(&self, path: &Path) -> Option<(String, Self)> {
        let rest = path.as_ref().strip_prefix(self.path.as_ref())?.trim_start_matches('/');
        let web_url = self.web_url.as_deref().map(|url| Arc::new(with_parts(url.clone(), rest)));
        let address = Self { store: self.store.clone(), path: path.clone(), web_url };
        (!rest.is_empty()).then(|| (rest.to_owned(), address))
    }

    /// Moves this object to `target`, which is in the same bucket. Most stores copy it, then delete.
    pub fn rename(&self, target: &Self) -> Result<()> {
        if self.store != target.store {
            return Err(invalid(format!("cannot move {self} to {target}, in another store")));
        }
        let (client, from, to) = (self.client()?, self.path.clone(), target.path.clone());
        let moved = wait_for(async move { client.rename(&from, &to).await })?;
        moved.map_err(|error| self.describe(&error).context(format!("cannot move {self}")))
    }

    /// Deletes this object.
    pub fn delete(&self) -> Result<()> {
        let (client, path) = (self.client()?, self.path.clone());
        let deleted = wait_for(async move { client.delete(&path).await })?;
        deleted.map_err(|error| self.describe(&error).context(format!("cannot delete {self}")))
    }

    pub(crate) fn describe(&self, error: &object_store::Error) -> Error {
        describe(error, self.web_url.as_ref().and_then(|url| url.query()))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.web_url {
            Some(url) => {
                write!(f, "{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
            }
            None => f.write_str(&self.url()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address> {
        Address::parse(url, &StoreOptions::default())
    }

    #[test]
    fn keys_are_taken_as_written() {
        let address = parse("s3://bucket/city=S%C3%A3o Paulo/a#b?.dally").unwrap();
        assert_eq!(address.path.as_ref(), "city=S%C3%A3o Paulo/a#b?.dally");
        assert_eq!(parse(&address.url()).unwrap().path, address.path);
    }

    #[test]
    fn secrets_stay_in_the_url_and_out_of_the_name() {
        let url = "http://me:word@127.0.0.1:9/a%20b/c.dally?signature=x";
        assert_eq!(parse(url).unwrap().url(), url);
        assert_eq!(parse(url).unwrap().to_string(), "http://127.0.0.1:9/a%20b/c.dally");
    }

    #[test]
    fn a_refusal_shows_no_secret() {
        for (url, shown) in [
            ("ftp://me:word@127.0.0.1/a?signature=word", "ftp://127.0.0.1/a is"),
            ("http://me:word@127.0.0.1:port/a", "http://127.0.0.1:port/a is"),
            ("s3://me:word/word@bucket/a", "s3://bucket/a is"),
        ] {
            let message = parse(url).err().unwrap().to_string();
            assert!(message.contains(shown) && !message.contains("word"), "{message}");
        }
    }

    #[test]
    fn bad_urls_are_refused() {
        for (url, cause) in
            [("ftp://a/b", "schemes"), ("s3:///b", "bucket"), ("gs://a/b//c", "empty")]
        {
            assert!(parse(url).err().unwrap().to_string().contains(cause), "{url}");
        }
    }
}
