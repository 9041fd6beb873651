//! Telling URLs from paths.

use percent_encoding::percent_decode_str;

/// Whether `text` starts with a scheme and `://`.
pub fn is_url(text: &str) -> bool {
    let is_scheme = |text: &str| text.len() > 1 && text.chars().all(|c| c.is_ascii_alphanumeric());
    text.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// The path that a `file://` URL names.
pub fn local_path(url: &str) -> Option<String> {
    let starts =
        |start: &str| url.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start));
    let host = if starts("file://localhost/") { "localhost" } else { "" };
    let start = starts("file://").then_some("file://".len() + host.len())?;
    let path = percent_decode_str(&url[start..]).decode_utf8_lossy();
    let has_drive = cfg!(windows) && matches!(path.as_bytes(), [b'/', _, b':', ..]);
    Some(path[usize::from(has_drive)..].to_owned())
}

#[cfg(test)]
mod tests {
    use super::local_path;

    #[test]
    fn a_file_url_names_a_path() {
        for url in ["file:///a%20b/c", "file://localhost/a b/c", "FILE://LocalHost/a%20b/c"] {
            assert_eq!(local_path(url).unwrap(), "/a b/c");
        }
        let drive = if cfg!(windows) { "C:/x" } else { "/C:/x" };
        assert_eq!(local_path("file:///C:/x").unwrap(), drive);
        assert_eq!(local_path("s3://localhost/x"), None);
    }
}
