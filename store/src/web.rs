//! Plain HTTP servers, to which a URL is sent as it was given.

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use dally_format::error::{Result, invalid};
use http::header::AUTHORIZATION;
use http::{HeaderValue, Uri};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService,
};
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{ClientOptions, RetryConfig};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::client::Client;
use crate::transport::Connector;

/// The connections to one host, which all its URLs share.
pub(crate) struct WebServer {
    transport: HttpClient,
    options: ClientOptions,
    retry: RetryConfig,
}

impl WebServer {
    pub fn connect(options: ClientOptions, retry: RetryConfig) -> Result<Self> {
        Ok(Self { transport: Connector.connect(&options).map_err(invalid)?, options, retry })
    }

    /// A client for which `path` stands for `url`. It is cheap to make.
    pub fn client(&self, url: &Url, path: &Path) -> Result<Client> {
        let mut given = url.clone();
        _ = (given.set_username(""), given.set_password(None));
        let mut root = given.clone();
        root.set_path("");
        let service = AsGiven {
            transport: self.transport.clone(),
            rebuilt: with_parts(root.clone(), path.as_ref()).as_str().parse().map_err(invalid)?,
            given: given.as_str().parse().map_err(invalid)?,
            authorization: basic_authorization(url),
        };
        let builder = HttpBuilder::new().with_url(root).with_http_connector(service);
        let builder = builder.with_client_options(self.options.clone());
        Ok(Arc::new(builder.with_retry(self.retry.clone()).build().map_err(invalid)?))
    }
}

/// `url`, with the parts of `path` encoded and added to its own.
pub(crate) fn with_parts(mut url: Url, path: &str) -> Url {
    if let Ok(mut parts) = url.path_segments_mut() {
        parts.extend(path.split_terminator('/'));
    }
    url
}

fn basic_authorization(url: &Url) -> Option<HeaderValue> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let pair: Vec<u8> = percent_decode_str(&pair).collect();
    let header = (pair != b":").then(|| format!("Basic {}", BASE64_STANDARD.encode(pair)))?;
    let mut header = HeaderValue::try_from(header).ok()?;
    header.set_sensitive(true);
    Some(header)
}

/// Puts back what `object_store` loses of a URL. It decodes a path and encodes it anew, which
/// turns `%2F` into `/` and breaks signatures, and it sends no user or password.
#[derive(Clone, Debug)]
struct AsGiven {
    transport: HttpClient,
    rebuilt: Uri,
    given: Uri,
    authorization: Option<HeaderValue>,
}

impl HttpConnector for AsGiven {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for AsGiven {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if *request.uri() == self.rebuilt {
            *request.uri_mut() = self.given.clone();
        }
        if let Some(authorization) = &self.authorization {
            request.headers_mut().insert(AUTHORIZATION, authorization.clone());
        }
        self.transport.execute(request).await
    }
}
