//! URLs, and the objects under them.

use std::fmt;
use std::sync::Arc;

use dally_format::error::{Error, Result, invalid, without_secrets};
use futures_util::TryStreamExt;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::client::{Service, Store};
use crate::failure::describe;
use crate::runtime::wait_for;
use crate::{Object, StoreOptions};

/// Whether `text` starts with a scheme and `://`.
pub fn is_url(text: &str) -> bool {
    let is_scheme = |text: &str| text.len() > 1 && text.chars().all(|c| c.is_ascii_alphanumeric());
    text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// The path that a `file://` URL names.
pub fn local_path(url: &str) -> Option<String> {
    Some(percent_decode_str(url.strip_prefix("file://")?).decode_utf8_lossy().into())
}

/// What a folder holds, each with its path from there.
type Named<T> = Vec<(String, T)>;

/// An object or a folder in a store. It displays without any password or query.
#[derive(Clone)]
pub struct Address {
    pub(crate) store: Arc<Store>,
    pub(crate) path: Path,
}

impl Address {
    /// Makes no request. As in the clouds' own tools, a key is taken as it is written; only the
    /// path of an HTTP URL is percent-decoded.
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
        let (root, path) = if service == Service::Http {
            let mut url = Url::parse(url).map_err(|error| wrong(&error))?;
            let path = Path::from_url_path(url.path());
            url.set_path("");
            url.set_fragment(None);
            (url.into(), path)
        } else {
            let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
            if bucket.is_empty() {
                return Err(wrong(&"it has no bucket"));
            }
            if bucket.contains(':') {
                return Err(wrong(&"keys and endpoints go in the options or the environment"));
            }
            (format!("{scheme}://{bucket}"), Path::parse(key))
        };
        let path = path.map_err(|error| wrong(&error))?;
        Ok(Self { store: Store::new(service, root, options)?, path })
    }

    /// The text that [`Self::parse`] takes, with any secret that it holds.
    pub fn url(&self) -> String {
        self.web_url().map_or_else(|| format!("{}/{}", self.store.root, self.path), String::from)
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

    pub(crate) fn web_url(&self) -> Option<Url> {
        let root = self.is_web().then_some(&self.store.root)?;
        let mut url = Url::parse(root).ok()?;
        url.path_segments_mut().ok()?.extend(self.path.parts());
        Some(url)
    }

    /// All objects in this folder, at any depth, each with its path from here.
    pub fn list(&self) -> Result<Named<Object>> {
        let (client, path) = (self.store.client()?, self.path.clone());
        let listed = wait_for(async move { client.list(Some(&path)).try_collect().await })?;
        let listed: Vec<ObjectMeta> = listed.map_err(|error| self.describe(&error))?;
        Ok(self.objects(listed))
    }

    /// The objects directly in this folder, and the folders, which are sorted by name.
    pub fn list_level(&self) -> Result<(Named<Object>, Named<Self>)> {
        let (client, path) = (self.store.client()?, self.path.clone());
        let listed = wait_for(async move { client.list_with_delimiter(Some(&path)).await })?;
        let listed = listed.map_err(|error| self.describe(&error))?;
        let mut folders: Vec<_> =
            listed.common_prefixes.iter().filter_map(|path| self.inside(path)).collect();
        folders.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok((self.objects(listed.objects), folders))
    }

    fn objects(&self, listed: Vec<ObjectMeta>) -> Named<Object> {
        let object = |meta: ObjectMeta| {
            let (rest, address) = self.inside(&meta.location)?;
            Some((rest, Object::new(address, meta)))
        };
        listed.into_iter().filter_map(object).collect()
    }

    /// The way from here to `path`, and its address, unless it is this folder itself.
    fn inside(&self, path: &Path) -> Option<(String, Self)> {
        let rest = path.as_ref().strip_prefix(self.path.as_ref())?.trim_start_matches('/');
        let address = Self { store: self.store.clone(), path: path.clone() };
        (!rest.is_empty()).then(|| (rest.to_owned(), address))
    }

    /// Moves this object to `target`, which is in the same bucket. Most stores copy it, then delete.
    pub fn rename(&self, target: &Self) -> Result<()> {
        if self.store != target.store {
            return Err(invalid(format!("cannot move {self} to {target}, in another store")));
        }
        let (client, from, to) = (self.store.client()?, self.path.clone(), target.path.clone());
        let moved = wait_for(async move { client.rename(&from, &to).await })?;
        moved.map_err(|error| self.describe(&error).context(format!("cannot move {self}")))
    }

    /// Deletes this object.
    pub fn delete(&self) -> Result<()> {
        let (client, path) = (self.store.client()?, self.path.clone());
        let deleted = wait_for(async move { client.delete(&path).await })?;
        deleted.map_err(|error| self.describe(&error).context(format!("cannot delete {self}")))
    }

    pub(crate) fn describe(&self, error: &object_store::Error) -> Error {
        let url = self.web_url();
        let secrets = url.iter().flat_map(|url| [url.query(), url.password()]).flatten();
        describe(error, secrets)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.web_url() {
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
