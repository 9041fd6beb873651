//! The flags that settle how text is read.

use clap::{Args, ValueEnum};
use encoding_rs::Encoding;

use super::types::DeclaredTypes;
use crate::failure::wrong_call;
use crate::format::Format;
use crate::tables::JoinOptions;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Reading CSV and JSON")]
pub struct ImportOptions {
    /// The input's format [default: by extension, or else by content]
    #[arg(long, value_name = "FORMAT")]
    pub from: Option<Format>,
    /// Types of some or all columns, such as "zip string, tags map<int32, float32>"
    #[arg(long, value_name = "COLUMNS")]
    pub schema: Option<DeclaredTypes>,
    /// Text encoding, such as windows-1251 or shift_jis [default: detected]
    #[arg(long, value_name = "LABEL", value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,
    /// How to read a date such as 03/04/2026
    #[arg(long, value_name = "ORDER")]
    pub dates: Option<DateOrder>,
    /// CSV: the decimal mark, which settles a number such as 1,234
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<DecimalMark>,
    /// CSV: the character between cells, or "tab" [default: detected]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    pub delimiter: Option<u8>,
    /// CSV: lines above the header [default: detected]
    #[arg(long, value_name = "N")]
    pub skip_lines: Option<u64>,
    /// CSV: the first row is data
    #[arg(long)]
    pub no_header: bool,
    /// CSV: a spelling of null in every column, in place of the usual ones; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub null: Vec<String>,
    /// CSV: quotes are ordinary characters
    #[arg(long)]
    pub no_quotes: bool,
    /// CSV: keep the spaces around unquoted text
    #[arg(long)]
    pub keep_spaces: bool,
    /// CSV: read rows of empty cells as rows of nulls
    #[arg(long)]
    pub keep_empty_rows: bool,
    /// CSV: fill rows that are too short with nulls
    #[arg(long)]
    pub pad_rows: bool,
    /// JSON: read the objects at this path, such as user.tags, as a map; may be repeated
    #[arg(long, value_name = "PATH")]
    pub map: Vec<String>,
    /// JSON: read the objects at this path as a struct ("." is the row); may be repeated
    #[arg(long = "struct", value_name = "PATH")]
    pub structs: Vec<String>,
    /// The bytes that a scan of Dally input may hold.
    #[arg(skip)]
    pub read_ahead: Option<usize>,
    #[command(flatten)]
    pub join: JoinOptions,
}

impl ImportOptions {
    /// For input that brings its own schema.
    pub(super) fn expect_no_types(&self) -> anyhow::Result<()> {
        if self.schema.is_some() || !self.map.is_empty() || !self.structs.is_empty() {
            return Err(wrong_call("--schema, --map and --struct apply to CSV and JSON only"));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum DateOrder {
    #[default]
    DayFirst,
    MonthFirst,
    /// Keep all dates as text
    Text,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum DecimalMark {
    #[default]
    #[value(alias = ".")]
    Point,
    #[value(alias = ",")]
    Comma,
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a label such as utf-8, utf-16le, windows-1252, gbk or shift_jis")
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\r' | b'\n') => Ok(byte),
        _ => Err("expected one ASCII character, or \"tab\""),
    }
}
