//! Making a store's client, and sharing it within a process.

use std::collections::HashMap;
use std::env;
use std::ffi::OsString;
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use dally_format::error::{Result, invalid};
use dally_format::memory::PerProcess;
use dally_threads::lock;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::http::HttpBuilder;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};

use crate::StoreOptions;

const MOST_KEPT_CLIENTS: usize = 64;
const RETRIES: &str = "max_retries";

pub(crate) type Client = Arc<dyn ObjectStore>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    S3,
    Google,
    Azure,
    Http,
}

/// All that decides which client serves an address.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Store {
    pub service: Service,
    /// The URL without its path.
    pub root: String,
    options: StoreOptions,
    /// So that new credentials get a new client.
    environment: Vec<(OsString, OsString)>,
}

impl Store {
    pub fn new(service: Service, root: String, options: &StoreOptions) -> Result<Arc<Self>> {
        let is_known = |key: &str| {
            key == RETRIES
                || key.parse::<AmazonS3ConfigKey>().is_ok()
                || key.parse::<GoogleConfigKey>().is_ok()
                || key.parse::<AzureConfigKey>().is_ok()
        };
        if let Some((key, _)) = options.settings.iter().find(|(key, _)| !is_known(key)) {
            return Err(invalid(format!("no store has a setting {key:?}")));
        }
        let prefixes: &[&str] = match service {
            Service::S3 => &["AWS_"],
            Service::Google => &["GOOGLE_", "SERVICE_ACCOUNT"],
            Service::Azure => &["AZURE_"],
            Service::Http => &[],
        };
        let is_used = |(name, _): &(OsString, OsString)| {
            prefixes.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        };
        let environment = env::vars_os().filter(is_used).collect();
        Ok(Arc::new(Self { service, root, options: options.clone(), environment }))
    }

    /// Clients belong to the process and not to their users, so that a forked child neither uses
    /// nor closes its parent's connections.
    pub fn client(self: &Arc<Self>) -> Result<Client> {
        static CLIENTS: PerProcess<Mutex<HashMap<Arc<Store>, Client>>> = PerProcess::new();
        let mut clients = lock(CLIENTS.get(Mutex::default));
        if let Some(client) = clients.get(self) {
            return Ok(client.clone());
        }
        // This fails, and rightly changes nothing, if the program has chosen its own.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, as the manual says")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = self.connect(self.retry()?).map_err(invalid)?;
        if clients.len() == MOST_KEPT_CLIENTS {
            clients.clear();
        }
        clients.insert(self.clone(), client.clone());
        Ok(client)
    }

    fn retry(&self) -> Result<RetryConfig> {
        let mut retry = RetryConfig::default();
        let attempts = self.environment.iter().find(|(name, _)| name == "AWS_MAX_ATTEMPTS");
        if let Some(attempts) = attempts.and_then(|(_, text)| text.to_str()?.parse::<usize>().ok())
        {
            retry.max_retries = attempts.saturating_sub(1);
        }
        for (_, text) in self.options.settings.iter().filter(|(key, _)| key == RETRIES) {
            let wrong = |_| invalid(format!("{RETRIES} must be a whole number, not {text:?}"));
            retry.max_retries = text.parse().map_err(wrong)?;
        }
        Ok(retry)
    }

    /// Applies the settings that one kind of store knows.
    fn configure<B, K: FromStr>(&self, builder: B, set: impl Fn(B, K, &str) -> B) -> B {
        let settings = self.options.settings.iter();
        let known = settings.filter_map(|(key, value)| Some((key.parse().ok()?, value)));
        known.fold(builder, |builder, (key, value)| set(builder, key, value))
    }

    fn connect(&self, retry: RetryConfig) -> object_store::Result<Client> {
        // To write `http://` in a URL or an endpoint is to ask for it.
        let is_plain = |url: Option<String>| url.is_some_and(|url| url.starts_with("http://"));
        Ok(match self.service {
            Service::S3 => {
                use AmazonS3ConfigKey::{Endpoint, S3Endpoint};
                // `AWS_ENDPOINT_URL_S3` would otherwise outrank the caller's endpoint.
                let mut builder = self.configure(AmazonS3Builder::from_env(), |s3, key, value| {
                    s3.with_config(if key == Endpoint { S3Endpoint } else { key }, value)
                });
                let get = |key| builder.get_config_value(&key);
                if is_plain(get(S3Endpoint).or(get(Endpoint))) {
                    builder = builder.with_allow_http(true);
                }
                Arc::new(builder.with_url(&self.root).with_retry(retry).build()?)
            }
            Service::Google => {
                let builder = self.configure(GoogleCloudStorageBuilder::from_env(), |b, k, v| {
                    b.with_config(k, v)
                });
                Arc::new(builder.with_url(&self.root).with_retry(retry).build()?)
            }
            Service::Azure => {
                let mut builder = self
                    .configure(MicrosoftAzureBuilder::from_env(), |b, k, v| b.with_config(k, v));
                if is_plain(builder.get_config_value(&AzureConfigKey::Endpoint)) {
                    builder = builder.with_allow_http(true);
                }
                Arc::new(builder.with_url(&self.root).with_retry(retry).build()?)
            }
            Service::Http => {
                let plain = is_plain(Some(self.root.clone())).to_string();
                let builder = HttpBuilder::new().with_config(ClientConfigKey::AllowHttp, plain);
                let builder = self.configure(builder, |b, k, v| b.with_config(k, v));
                Arc::new(builder.with_url(&self.root).with_retry(retry).build()?)
            }
        })
    }
}
