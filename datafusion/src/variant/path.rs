//! Paths as text: `a.b[0]`, or as Spark writes them, `$.a['b.c'][0]`.

use dally::MapKey;
use datafusion::common::{Result, plan_datafusion_err};

/// A string names a field of an object, and a number an item of an array.
pub fn parse_path(text: &str) -> Result<Vec<MapKey>> {
    steps(text).ok_or_else(|| {
        plan_datafusion_err!("{text:?} is not a path such as a.b, $.a[0] or a[\"b.c\"]")
    })
}

fn steps(text: &str) -> Option<Vec<MapKey>> {
    let (mut steps, mut rest) = match text.strip_prefix('$') {
        Some(rest) if rest.is_empty() || rest.starts_with(['.', '[']) => (Vec::new(), rest),
        _ if text.starts_with('[') => (Vec::new(), text),
        _ => name(text).map(|(first, rest)| (vec![first], rest))?,
    };
    while !rest.is_empty() {
        let step;
        (step, rest) = match rest.strip_prefix('[') {
            Some(inside) => bracketed(inside)?,
            None => name(rest.strip_prefix('.')?)?,
        };
        steps.push(step);
    }
    Some(steps)
}

/// Each of these gives a step, and the text after it.
fn name(text: &str) -> Option<(MapKey, &str)> {
    let (name, rest) = text.split_at(text.find(['.', '[', ']']).unwrap_or(text.len()));
    // Other systems take these for a wildcard or for quotes, and a null would hide the mistake.
    let is_plain = !matches!(name, "" | "*") && !name.starts_with(['"', '\'']);
    is_plain.then(|| (name.into(), rest))
}

fn bracketed(text: &str) -> Option<(MapKey, &str)> {
    let Some(quote) = text.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let (digits, rest) = text.split_once(']')?;
        return Some((MapKey::Integer(digits.parse::<u32>().ok()?.into()), rest));
    };
    let (mut name, mut rest) = (String::new(), &text[1..]);
    loop {
        let (piece, after) = rest.split_once(quote)?;
        name.push_str(piece);
        // A doubled quote stands for one.
        let Some(more) = after.strip_prefix(quote) else {
            return Some((MapKey::String(name), after.strip_prefix(']')?));
        };
        name.push(quote);
        rest = more;
    }
}
