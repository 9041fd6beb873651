//! Servers that answer `200 OK` when a range covers the whole file, as HTTP allows.

use futures_util::TryStreamExt;
use http::header::{CONTENT_LENGTH, CONTENT_RANGE};
use http::{HeaderValue, StatusCode};
use object_store::client::{HttpError, HttpResponse};

/// The size of the longest file that a `Range` header covers, unless it leaves out the start.
pub fn longest_covered(range: &HeaderValue) -> Option<usize> {
    match range.to_str().ok()?.strip_prefix("bytes=")?.split_once('-')? {
        ("", count) => count.parse().ok(),
        ("0", last) => last.parse::<usize>().ok()?.checked_add(1),
        _ => None,
    }
}

/// Relabels a whole file of at most `longest` bytes as the range that `object_store` expects.
/// A longer one is left for it to refuse, and is not downloaded.
pub async fn as_partial(response: HttpResponse, longest: usize) -> Result<HttpResponse, HttpError> {
    if response.status() != StatusCode::OK {
        return Ok(response);
    }
    // Counted as it comes, since a server that streams gives no length.
    let (mut head, body) = response.into_parts();
    let (mut pieces, mut file) = (body.bytes_stream(), Vec::new());
    while file.len() <= longest
        && let Some(piece) = pieces.try_next().await?
    {
        file.extend_from_slice(&piece);
    }
    let size = file.len();
    if (1..=longest).contains(&size)
        && let Ok(range) = format!("bytes 0-{}/{size}", size - 1).try_into()
    {
        head.status = StatusCode::PARTIAL_CONTENT;
        head.headers.insert(CONTENT_RANGE, range);
    }
    head.headers.insert(CONTENT_LENGTH, size.into());
    Ok(HttpResponse::from_parts(head, file.into()))
}
