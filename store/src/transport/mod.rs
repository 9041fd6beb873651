//! The HTTP requests of every store.
//!
//! They go through `object_store`'s own client, with three differences. A request times out when
//! nothing moves, however long it is. Plain HTTP works without CA certificates. And a whole file
//! is accepted as the answer to a range that covers it.

mod sender;
mod whole;

use std::error::Error;
use std::iter::successors;
use std::time::Duration;

use async_trait::async_trait;
use http::header::RANGE;
use http::uri::Scheme;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};
use object_store::{ClientConfigKey, ClientOptions};

use self::sender::Sender;

#[derive(Debug)]
pub(crate) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let silence = match duration(options, ClientConfigKey::ReadTimeout)? {
            Some(silence) => silence,
            None => duration(options, ClientConfigKey::Timeout)?.unwrap_or(LONGEST_WAIT),
        };
        let mut options = options.clone().with_timeout_disabled().with_read_timeout(silence);
        let (client, tls_failure) = match ReqwestConnector::default().connect(&options) {
            Ok(client) => (client, None),
            Err(error) => {
                options = options.with_no_system_certificates(true);
                let causes = successors(Some(&error as &dyn Error), |cause| (*cause).source());
                let cause = causes.last().map(ToString::to_string);
                (ReqwestConnector::default().connect(&options)?, cause)
            }
        };
        Ok(HttpClient::new(Transport {
            client,
            sender: Sender::new(options, silence),
            tls_failure,
        }))
    }
}

/// As good as for ever, yet a clock can still add it.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);

fn duration(
    options: &ClientOptions,
    key: ClientConfigKey,
) -> object_store::Result<Option<Duration>> {
    let Some(text) = options.get_config_value(&key) else { return Ok(None) };
    let wrong = |_| object_store::Error::Generic {
        store: "setting",
        source: format!("{} must be a time such as \"30s\", not {text:?}", key.as_ref()).into(),
    };
    Ok(Some(humantime::parse_duration(&text).map_err(wrong)?.min(LONGEST_WAIT)))
}

#[derive(Debug)]
struct Transport {
    client: HttpClient,
    sender: Sender,
    /// Why the system's certificates could not be loaded.
    tls_failure: Option<String>,
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        if let Some(cause) = &self.tls_failure
            && request.uri().scheme() == Some(&Scheme::HTTPS)
        {
            let cause = format!(
                "https needs CA certificates; install them, or name a file of them in \
                 SSL_CERT_FILE: {cause}"
            );
            return Err(HttpError::new_boxed(HttpErrorKind::Unknown, cause.into()));
        }
        if Sender::is_needed_for(&request) {
            return self.sender.send(request).await;
        }
        let longest_whole = request.headers().get(RANGE).and_then(whole::longest_covered);
        let response = self.client.execute(request).await?;
        match longest_whole {
            Some(longest) => whole::as_partial(response, longest).await,
            None => Ok(response),
        }
    }
}
