//! Reports for people and for scripts.

pub mod comparison;
pub mod contents;
pub mod explanation;
pub mod grid;
pub mod plot;
pub mod types;

use std::fmt::Write;

use dally::MapKey;
use serde_json::Value;

use crate::terminal::is_control;

/// Indented JSON, with all that a terminal would act on escaped.
pub fn json(value: &Value) -> String {
    let mut text = String::new();
    for c in format!("{value:#}").chars() {
        if c != '\n' && is_control(c) {
            write!(text, "\\u{:04x}", c as u32).expect("a string takes any text");
        } else {
            text.push(c);
        }
    }
    text
}

/// A Variant's path. That of a document which is no object is empty.
pub fn path(key: &MapKey) -> &str {
    key.as_str().filter(|path| !path.is_empty()).unwrap_or("(top)")
}

/// A map's key as a JSON number or string.
pub fn key(key: &MapKey) -> Value {
    match key {
        MapKey::Integer(number) => serde_json::Number::from_i128(*number).into(),
        MapKey::String(text) => text.as_str().into(),
        other => other.to_string().into(),
    }
}
