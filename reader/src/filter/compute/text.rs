//! Functions of text.

use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use dally_format::error::{Result, invalid};
use regex::bytes::Regex;

use crate::expr::literal::Literal;
use crate::filter::{like, rows};

pub(super) fn lower(array: &ArrayRef) -> Result<ArrayRef> {
    let (mut lowered, mut own) = (LargeStringBuilder::with_capacity(array.len(), 0), String::new());
    for (row, text) in rows::bytes(array)?.into_iter().enumerate() {
        own.clear();
        match String::from_utf8_lossy(text) {
            text if text.is_ascii() => {
                own.push_str(&text);
                own.make_ascii_lowercase();
            }
            text => own.extend(text.chars().map(like::lower)),
        }
        lowered.append_option(array.is_valid(row).then_some(&own));
    }
    Ok(Arc::new(lowered.finish()))
}

pub(super) fn matches(array: &ArrayRef, regex: &Regex) -> Result<ArrayRef> {
    let texts = rows::bytes(array)?;
    let found = BooleanBuffer::collect_bool(texts.len(), |row| regex.is_match(texts[row]));
    Ok(Arc::new(BooleanArray::new(found, array.nulls().cloned())))
}

/// As in DuckDB, and unlike in the `regex` crate, `\d`, `\w`, `\s` and `\b` know only ASCII.
pub(in crate::filter) fn compile_regex(pattern: &str) -> Result<Regex> {
    let (mut ascii, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            None => ascii.push(character),
            Some('d') => ascii.push_str("[0-9]"),
            Some('D') => ascii.push_str("[^0-9]"),
            Some('w') => ascii.push_str("[[:word:]]"),
            Some('W') => ascii.push_str("[[:^word:]]"),
            Some('s') => ascii.push_str(r"[\t\n\f\r ]"),
            Some('S') => ascii.push_str(r"[^\t\n\f\r ]"),
            Some('b') => ascii.push_str(r"(?-u:\b)"),
            Some('B') => ascii.push_str(r"(?-u:\B)"),
            Some(other) => ascii.extend(['\\', other]),
        }
    }
    Regex::new(&ascii).map_err(|error| {
        let (pattern, error) = (Literal::String(pattern.into()), error.to_string());
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        invalid(format!("bad regular expression {pattern}: {cause}"))
    })
}
