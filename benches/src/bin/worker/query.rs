//! A query of the peer benchmark, as a scan.

use std::collections::BTreeMap;

use dally::{Expr, KeysAs, Scan, Strings};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Query {
    /// All columns if empty.
    columns: Vec<String>,
    /// For the maps that are not wanted whole.
    keys: BTreeMap<String, Vec<Key>>,
    keys_as_struct: bool,
    #[serde(rename = "where")]
    filter: String,
    /// Row numbers, ascending. All rows if empty.
    rows: Vec<u64>,
    /// Left to the library if not given.
    strings: Option<StringType>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StringType {
    Plain,
    Views,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Key {
    Number(i64),
    Text(String),
}

impl Key {
    fn literal(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => format!("'{text}'"),
        }
    }
}

impl Query {
    pub fn apply(&self, mut scan: Scan) -> dally::Result<Scan> {
        if !self.columns.is_empty() {
            scan = scan.columns(self.columns.iter().map(|name| self.projection(name)));
        }
        if self.keys_as_struct {
            scan = scan.keys_as(KeysAs::Struct);
        }
        if !self.filter.is_empty() {
            scan = scan.filter(Expr::parse(&self.filter)?);
        }
        if !self.rows.is_empty() {
            scan = scan.rows(self.rows.iter().copied());
        }
        Ok(match self.strings {
            Some(StringType::Plain) => scan.strings(Strings::Plain),
            Some(StringType::Views) => scan.strings(Strings::View),
            None => scan,
        })
    }

    fn projection(&self, column: &str) -> String {
        let Some(keys) = self.keys.get(column) else { return column.into() };
        format!("{column}[{}]", keys.iter().map(Key::literal).collect::<Vec<_>>().join(", "))
    }
}
