//! Hints for names that are mistyped.

use crate::terminal::quoted;

/// The end of a message about `wanted`, with the likest of `names`. It is empty if none is alike.
pub fn hint(wanted: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let wanted = wanted.to_lowercase();
    let rate = |name: &str| strsim::normalized_damerau_levenshtein(&name.to_lowercase(), &wanted);
    let short = names.into_iter().filter(|name| name.as_ref().len() <= 256);
    match short.map(|name| (rate(name.as_ref()), name)).min_by(|a, b| b.0.total_cmp(&a.0)) {
        Some((0.5.., name)) => format!("; did you mean {}?", quoted(name.as_ref())),
        _ => String::new(),
    }
}
