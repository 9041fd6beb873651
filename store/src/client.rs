//! Making a store's client, and sharing it within a process.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use dally_format::error::{Result, invalid};
use dally_memory::PerProcess;
use dally_runtime::lock;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::list::PaginatedListStore;
use object_store::{ClientOptions, ObjectStore};

use crate::StoreOptions;
use crate::failure::explain_google;
use crate::instance_role::InstanceRole;
use crate::reading::Reading;
use crate::settings::{Pairs, Settings};
use crate::transport::Connector;
use crate::web::WebServer;

const MOST_KEPT_CONNECTIONS: usize = 64;

pub(crate) type Client = Arc<dyn ObjectStore>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Service {
    S3,
    Google,
    Azure,
    Http,
}

/// All that decides which connections serve an address.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Store {
    pub service: Service,
    /// The scheme, and the bucket or the host.
    pub root: String,
    pub settings: Settings,
    pub reading: Reading,
}

#[derive(Clone)]
pub(crate) enum Connection {
    /// The same client twice: the second can ask for one short page of a listing.
    Bucket(Client, Arc<dyn PaginatedListStore>),
    Web(Arc<WebServer>),
}

fn bucket(client: impl ObjectStore + PaginatedListStore) -> Connection {
    let client = Arc::new(client);
    Connection::Bucket(client.clone(), client)
}

fn configure<B, K>(builder: B, pairs: Pairs<K>, set: fn(B, K, String) -> B) -> B {
    pairs.into_iter().fold(builder, |builder, (key, value)| set(builder, key, value))
}

/// To write `http://` in a URL or an endpoint is to ask for it.
fn is_plain(url: &str) -> bool {
    url.starts_with("http://")
}

impl Store {
    pub fn new(service: Service, root: String, options: &StoreOptions) -> Result<Arc<Self>> {
        let settings = Settings::new(service, options)?;
        Ok(Arc::new(Self { service, root, reading: Reading::of(&settings)?, settings }))
    }

    /// Connections belong to the process and not to their users, so that a forked child neither
    /// uses nor closes its parent's.
    pub fn connection(self: &Arc<Self>) -> Result<Connection> {
        static KEPT: PerProcess<Mutex<HashMap<Arc<Store>, Connection>>> = PerProcess::new();
        let mut kept = lock(KEPT.get(Mutex::default));
        if let Some(connection) = kept.get(self) {
            return Ok(connection.clone());
        }
        // This fails, and rightly changes nothing, if the program has chosen its own.
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, as the manual says")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let connection = match self.service {
            Service::S3 => self.s3()?,
            Service::Google => self.google()?,
            Service::Azure => self.azure()?,
            Service::Http => Connection::Web(Arc::new(self.web()?)),
        };
        if kept.len() == MOST_KEPT_CONNECTIONS {
            kept.clear();
        }
        kept.insert(self.clone(), connection.clone());
        Ok(connection)
    }

    fn s3(&self) -> Result<Connection> {
        // Objects are deleted one at a time, and not every store takes a batch.
        let builder = AmazonS3Builder::new().with_disable_bulk_delete(true);
        let (pairs, passed_over) = self.settings.s3()?;
        let mut builder = configure(builder, pairs, AmazonS3Builder::with_config);
        let get = |key| builder.get_config_value(&key);
        let endpoint = get(AmazonS3ConfigKey::S3Endpoint).or(get(AmazonS3ConfigKey::Endpoint));
        if endpoint.is_some_and(|url| is_plain(&url)) {
            builder = builder.with_allow_http(true);
        }
        let builder = builder.with_url(&self.root).with_retry(self.settings.retry()?);
        let mut builder = builder.with_http_connector(Connector);
        if let Some(reason) = passed_over {
            let role = builder.clone().build().map_err(invalid)?.credentials().clone();
            builder = builder.with_credentials(Arc::new(InstanceRole::new(role, &reason)));
        }
        Ok(bucket(builder.build().map_err(invalid)?))
    }

    fn google(&self) -> Result<Connection> {
        let (builder, pairs) = (GoogleCloudStorageBuilder::new(), self.settings.google());
        let builder = configure(builder, pairs, GoogleCloudStorageBuilder::with_config);
        let builder = builder.with_url(&self.root).with_retry(self.settings.retry()?);
        Ok(bucket(builder.with_http_connector(Connector).build().map_err(explain_google)?))
    }

    fn azure(&self) -> Result<Connection> {
        let (builder, pairs) = (MicrosoftAzureBuilder::new(), self.settings.azure());
        let mut builder = configure(builder, pairs, MicrosoftAzureBuilder::with_config);
        if builder.get_config_value(&AzureConfigKey::Endpoint).is_some_and(|url| is_plain(&url)) {
            builder = builder.with_allow_http(true);
        }
        let builder = builder.with_url(&self.root).with_retry(self.settings.retry()?);
        Ok(bucket(builder.with_http_connector(Connector).build().map_err(invalid)?))
    }

    fn web(&self) -> Result<WebServer> {
        let options = ClientOptions::new().with_allow_http(is_plain(&self.root));
        let options = configure(options, self.settings.web(), ClientOptions::with_config);
        WebServer::connect(options, self.settings.retry()?)
    }
}
