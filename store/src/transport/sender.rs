//! Requests with long bodies.
//!
//! The read timeout of `object_store`'s client runs from the start of a request until its answer,
//! so it would cut off a slow upload. That client does not show how far a body has got, so such
//! requests have a client of their own, with the same settings.

use std::pin::pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use dally_runtime::lock;
use futures_util::StreamExt;
use http::Method;
use http::header::CONTENT_LENGTH;
use http_body_util::BodyExt;
use object_store::client::{HttpError, HttpErrorKind, HttpRequest, HttpResponse};
use object_store::{ClientConfigKey as Key, ClientOptions};
use reqwest::{Body, Certificate, Client, NoProxy, Proxy};
use tokio::time::{Instant, timeout_at};

use super::duration;
use crate::settings::is_on;

/// Any link sends this much in a moment.
const SHORT_BODY_BYTES: usize = 64 << 10;
/// The most that Linux queues for a socket by default.
const SOCKET_BUFFER_MIB: usize = 4;

type Failure = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug)]
pub struct Sender {
    options: ClientOptions,
    silence: Duration,
    /// Made when first used, as most programs only read.
    client: OnceLock<Result<Client, String>>,
}

impl Sender {
    pub fn new(options: ClientOptions, silence: Duration) -> Self {
        Self { options, silence, client: OnceLock::new() }
    }

    pub fn is_needed_for(request: &HttpRequest) -> bool {
        request.method() == Method::PUT && request.body().content_length() > SHORT_BODY_BYTES
    }

    pub async fn send(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let connect = || client(&self.options).map_err(|error| error.to_string());
        let client = self.client.get_or_init(connect).clone();
        let client =
            client.map_err(|cause| HttpError::new_boxed(HttpErrorKind::Unknown, cause.into()))?;

        let (mut head, body) = request.into_parts();
        let (length, progress) = (body.content_length(), Progress::start());
        head.headers.insert(CONTENT_LENGTH, length.into());
        let noted = progress.clone();
        let body = Body::wrap_stream(body.into_data_stream().inspect(move |_| noted.advance()));
        let request = client.put(head.uri.to_string()).headers(head.headers).body(body);
        let exchange = async {
            let (head, body) = http::Response::from(request.send().await?).into_parts();
            Ok(HttpResponse::from_parts(head, body.collect().await?.to_bytes().into()))
        };

        // What the system has queued leaves unseen, so each MiB of it gets a wait of its own.
        let patience = self.silence * (1 + SOCKET_BUFFER_MIB.min(length >> 20) as u32);
        match progress.while_it_lasts(exchange, patience).await {
            Some(answer) => answer.map_err(classify),
            None => {
                let cause = format!("the upload stood still for {patience:?}");
                Err(HttpError::new_boxed(HttpErrorKind::Timeout, cause.into()))
            }
        }
    }
}

/// The kind decides whether the request is tried again.
fn classify(error: reqwest::Error) -> HttpError {
    let kind = match &error {
        error if error.is_timeout() => HttpErrorKind::Timeout,
        error if error.is_connect() => HttpErrorKind::Connect,
        error if error.is_builder() || error.is_redirect() => HttpErrorKind::Unknown,
        _ => HttpErrorKind::Interrupted,
    };
    HttpError::new(kind, error.without_url())
}

fn client(options: &ClientOptions) -> Result<Client, Failure> {
    let get = |key| options.get_config_value(&key);
    let has = |key| get(key).is_some_and(|value| is_on(&value));
    let agent = concat!("dally/", env!("CARGO_PKG_VERSION"));
    let mut builder = Client::builder()
        .user_agent(get(Key::UserAgent).as_deref().unwrap_or(agent))
        .https_only(!has(Key::AllowHttp))
        .tls_danger_accept_invalid_certs(has(Key::AllowInvalidCertificates));
    if has(Key::NoSystemCertificates) {
        builder = builder.tls_certs_only([]);
    }
    if has(Key::Http2Only) {
        builder = builder.http2_prior_knowledge();
    } else if has(Key::Http1Only) {
        builder = builder.http1_only();
    }
    if let Some(wait) = duration(options, Key::ConnectTimeout)? {
        builder = builder.connect_timeout(wait);
    }
    if let Some(wait) = duration(options, Key::PoolIdleTimeout)? {
        builder = builder.pool_idle_timeout(wait);
    }
    if let Some(count) = get(Key::PoolMaxIdlePerHost) {
        builder = builder.pool_max_idle_per_host(count.parse()?);
    }
    if let Some(url) = get(Key::ProxyUrl) {
        let excluded = get(Key::ProxyExcludes).and_then(|hosts| NoProxy::from_string(&hosts));
        builder = builder.proxy(Proxy::all(url)?.no_proxy(excluded));
        if let Some(certificate) = get(Key::ProxyCaCertificate) {
            builder = builder.tls_certs_merge([Certificate::from_pem(certificate.as_bytes())?]);
        }
    }
    Ok(builder.build()?)
}

/// When a request last moved.
#[derive(Clone)]
struct Progress(Arc<Mutex<Instant>>);

impl Progress {
    fn start() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    fn advance(&self) {
        *lock(&self.0) = Instant::now();
    }

    fn last(&self) -> Instant {
        *lock(&self.0)
    }

    /// The result of `work`, unless it stands still for longer than `patience`.
    async fn while_it_lasts<F: Future>(&self, work: F, patience: Duration) -> Option<F::Output> {
        let mut work = pin!(work);
        loop {
            let last = self.last();
            match timeout_at(last + patience, &mut work).await {
                Ok(result) => return Some(result),
                Err(_) if self.last() == last => return None,
                Err(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::wait_for;

    #[test]
    fn work_may_outlast_the_patience_for_as_long_as_it_moves() {
        for (moves, outcome) in [(true, Some(())), (false, None)] {
            let watched = wait_for(async move {
                let progress = Progress::start();
                let work = async {
                    for _ in 0..20 {
                        moves.then(|| progress.advance());
                        tokio::time::sleep(Duration::from_millis(10)).await;
                    }
                };
                progress.while_it_lasts(work, Duration::from_millis(100)).await
            });
            assert_eq!(watched.unwrap(), outcome);
        }
    }
}
