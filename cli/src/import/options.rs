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
    /// CSV: skip empty lines in a file of one column too, where they usually are nulls
    #[arg(long, conflicts_with = "keep_empty_rows")]
    pub skip_empty_rows: bool,
    /// CSV: fill rows that are too short with nulls
    #[arg(long)]
    pub pad_rows: bool,
    /// JSON: read the objects at this path, such as user.tags, as a map; may be repeated
    #[arg(long, value_name = "PATH")]
    pub map: Vec<String>,
    /// JSON: read the objects at this path as a struct ("." is the row); may be repeated
    #[arg(long = "struct", value_name = "PATH")]
    pub structs: Vec<String>,
    /// JSON: read the values at this path as Variants, which may differ in type ("." is the row); may be repeated
    #[arg(long, value_name = "PATH")]
    pub variant: Vec<String>,
    /// JSON: leave out lines that are not whole objects, and name each
    #[arg(long)]
    pub skip_bad_lines: bool,
    /// The bytes that a scan of Dally input may hold.
    #[arg(skip)]
    pub read_ahead: Option<usize>,
    #[command(flatten)]
    pub join: JoinOptions,
}

impl ImportOptions {
    /// Fails on a flag that means nothing for input in `format`.
    pub fn expect_to_apply(&self, format: Format) -> anyhow::Result<()> {
        let (csv, json) = ((format.is_csv(), "CSV"), (format.is_json(), "JSON"));
        let text = (format.is_text(), "CSV and JSON");
        let flags = [
            ("schema", self.schema.is_some(), text),
            ("encoding", self.encoding.is_some(), text),
            ("dates", self.dates.is_some(), text),
            ("decimal", self.decimal.is_some(), csv),
            ("delimiter", self.delimiter.is_some(), csv),
            ("skip-lines", self.skip_lines.is_some(), csv),
            ("no-header", self.no_header, csv),
            ("null", !self.null.is_empty(), csv),
            ("no-quotes", self.no_quotes, csv),
            ("keep-spaces", self.keep_spaces, csv),
            ("keep-empty-rows", self.keep_empty_rows, csv),
            ("skip-empty-rows", self.skip_empty_rows, csv),
            ("pad-rows", self.pad_rows, csv),
            ("map", !self.map.is_empty(), json),
            ("struct", !self.structs.is_empty(), json),
            ("variant", !self.variant.is_empty(), json),
            ("skip-bad-lines", self.skip_bad_lines, json),
        ];
        match flags.into_iter().find(|&(_, is_given, (applies, _))| is_given && !applies) {
            // A log that starts with a stray message does not look like JSON.
            Some((flag @ "skip-bad-lines", ..)) if format.is_csv() => {
                Err(wrong_call(format_args!(
                    "--{flag} applies to JSON input only; --from jsonl reads the input as such"
                )))
            }
            Some((flag, _, (_, formats))) => {
                Err(wrong_call(format_args!("--{flag} applies to {formats} input only")))
            }
            None => Ok(()),
        }
    }

    /// The paths that `--map`, `--struct`, `--variant` and `--schema` name, without that of the row.
    pub(super) fn named_paths(&self) -> impl Iterator<Item = &str> {
        let forced = self.map.iter().chain(&self.structs).chain(&self.variant).map(String::as_str);
        forced.filter(|&path| path != ".").chain(self.schema.iter().flat_map(DeclaredTypes::names))
    }

    /// Whether `--variant` names the path that `spell` gives.
    pub(super) fn is_variant(&self, spell: impl FnOnce() -> String) -> bool {
        !self.variant.is_empty() && self.variant.contains(&spell())
    }

    /// Whether a flag names this key of the rows, or something within it.
    pub(super) fn names_column(&self, key: &str) -> bool {
        let mut rests = self.named_paths().filter_map(|path| path.strip_prefix(key));
        rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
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
