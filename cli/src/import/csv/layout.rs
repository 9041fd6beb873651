//! Finds a CSV file's delimiter, its header and the names of its columns.
//!
//! `csv-nose` and `qsv-sniffer` find the header by counting cells, so they would miss a title that
//! a spreadsheet has padded to the table's width. `csv-nose` would also split a single column of
//! names at its spaces, and one of dates at its slashes.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};

use super::rows::{Block, Blocks, Cell, Dialect, Row};
use crate::format::Format;
use crate::import::input::Input;
use crate::import::options::ImportOptions;
use crate::import::text::TextReader;
use crate::import::values::is_number_or_date;
use crate::terminal::quoted;
use crate::units::counted;

/// The last wins a tie: a comma is the likeliest to be part of the data.
const DELIMITERS: [u8; 4] = *b"|,;\t";
const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Layout {
    pub dialect: Dialect,
    pub columns: Vec<Column>,
    /// Lines that are not parsed at all.
    skipped_lines: u64,
    /// Rows up to this line are not data.
    pub header_line: u64,
    /// Every cell is in quotes, so `""` is the only way to leave one out. The survey confirms it.
    pub quotes_all: bool,
    /// Empty lines are rows: the file has one column, and the survey found one among its values.
    pub has_null_lines: bool,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// Its header cell is empty, as after a delimiter at the end of the line.
    pub unnamed: bool,
}

impl Layout {
    /// The layout, and all the file's rows. `None` if the file has no row at all.
    pub fn detect(
        input: &Input,
        options: &ImportOptions,
        note: &mut impl FnMut(String),
    ) -> Result<Option<(Self, Blocks)>> {
        let mut reader = TextReader::new(input, options.encoding)?;
        let mut text = String::new();
        reader.extend(&mut text, 1)?;
        if reader.ended() && text.trim_ascii().is_empty() {
            return Ok(None);
        }
        let mut skipped_lines = options.skip_lines.unwrap_or(0);
        skip_lines(&mut reader, &mut text, skipped_lines)?;
        while !reader.ended() && text.matches(['\n', '\r']).nth(3).is_none() {
            reader.extend(&mut text, skipped_lines + 1)?;
        }
        let announced = announced_delimiter(&text);
        if announced.is_some() {
            skip_lines(&mut reader, &mut text, 1)?;
            skipped_lines += 1;
        }

        let line = skipped_lines + 1;
        let dialect = |delimiter| Dialect { delimiter, quotes: !options.no_quotes };
        let sample = |delimiter| sample(&text, line, dialect(delimiter), reader.ended());
        let usual = if input.format == Format::Tsv { b'\t' } else { b',' };
        let given = options.delimiter.or(announced);
        let delimiter = given.unwrap_or_else(|| detect_delimiter(sample, usual, options, note));

        let block = sample(delimiter);
        let rows = filled_rows(&block);
        let titles = title_rows(&rows, options);
        let (dialect, rest) = (dialect(delimiter), text);
        let mut blocks = Blocks { reader, dialect, rest, line };
        let Some(&header) = rows.get(titles) else {
            while let Some(block) = blocks.next_block()? {
                if let Some(row) = block.rows().find(|row| !row.is_blank()) {
                    let above = row.line - 1;
                    bail!(
                        "the first row is far down, on line {}; give --skip-lines {above}",
                        row.line
                    );
                }
            }
            return Ok(None);
        };
        if titles > 0 {
            note(format!(
                "skipped {} above the header on line {}; --skip-lines settles where it is",
                counted(titles as u64, "row"),
                header.line
            ));
        }
        let is_guess = options.skip_lines.is_none() && !options.no_header;
        if is_guess && rows.get(titles + 1).is_some_and(|&next| leaves_unnamed(header, next)) {
            note(format!(
                "took line {} as the header, though it has empty cells; if it is a title, give \
                 --skip-lines {}",
                header.line, header.line
            ));
        }
        let columns = name_columns(header, options, note);
        let quotes_all = options.null.is_empty() && header.cells().all(|cell| cell.quoted);
        let header_line = if options.no_header { skipped_lines } else { header.line };
        let has_null_lines = false;
        let layout =
            Self { dialect, columns, skipped_lines, header_line, quotes_all, has_null_lines };
        Ok(Some((layout, blocks)))
    }

    /// The file's rows, once more.
    pub fn reopen(&self, input: &Input, options: &ImportOptions) -> Result<Blocks> {
        let (mut reader, mut rest) = (TextReader::new(input, options.encoding)?, String::new());
        skip_lines(&mut reader, &mut rest, self.skipped_lines)?;
        Ok(Blocks { reader, dialect: self.dialect, rest, line: self.skipped_lines + 1 })
    }
}

fn skip_lines(reader: &mut TextReader, text: &mut String, lines: u64) -> Result<()> {
    let (mut start, mut skipped) = (0, 0);
    while skipped < lines {
        match text[start..].find(['\n', '\r']).map(|length| start + length) {
            Some(end) if end + 1 < text.len() || reader.ended() => {
                start = end + if text[end..].starts_with("\r\n") { 2 } else { 1 };
                skipped += 1;
            }
            _ if reader.ended() => bail!("the file ends within the lines to skip"),
            _ => {
                text.drain(..std::mem::take(&mut start));
                reader.extend(text, skipped + 1)?;
            }
        }
    }
    text.drain(..start);
    Ok(())
}

/// Excel's first line `sep=;`.
fn announced_delimiter(text: &str) -> Option<u8> {
    match text.split(['\n', '\r']).next()?.trim_matches('"').as_bytes() {
        [word @ .., delimiter] if word.eq_ignore_ascii_case(b"sep=") => Some(*delimiter),
        _ => None,
    }
}

/// The first rows: those of a short stretch if it has enough of them.
fn sample(text: &str, line: u64, dialect: Dialect, ended: bool) -> Block {
    let start = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let block = Block::split(start.into(), line, dialect, false).0;
    if block.len() >= SAMPLE_ROWS {
        block
    } else {
        Block::split(text.into(), line, dialect, ended).0
    }
}

fn filled_rows(block: &Block) -> Vec<Row<'_>> {
    block.rows().filter(|row| !row.is_blank()).take(SAMPLE_ROWS).collect()
}

/// The delimiter that cuts the header, and the most rows into the same number of cells.
fn detect_delimiter(
    sample: impl Fn(u8) -> Block,
    usual: u8,
    options: &ImportOptions,
    note: &mut impl FnMut(String),
) -> u8 {
    let score = |delimiter| {
        let block = sample(delimiter);
        let rows = filled_rows(&block);
        let table = &rows[title_rows(&rows, options)..];
        let width = table.first()?.len();
        let even_rows = table.iter().filter(|row| row.len() == width).count();
        // Commas are common within cells, so a tab or a semicolon in every row outranks them.
        (width > 1).then_some((even_rows, delimiter == b'\t', delimiter == b';', width, delimiter))
    };
    let scores: Vec<_> = DELIMITERS.into_iter().filter_map(score).collect();
    let Some(&(even_rows, .., best)) = scores.iter().max() else { return usual };
    let rival = scores.iter().find(|&&(rows, .., other)| rows == even_rows && other != best);
    if let Some(&(.., rival)) = rival.filter(|_| best != b'\t') {
        let [best, rival] = [best, rival].map(char::from);
        note(format!(
            "split the rows at {best:?}, though {rival:?} fits too; --delimiter settles it"
        ));
    }
    best
}

/// How many rows come before the header. In doubt, none: a ragged table is then an error, where a
/// wrong guess would take a row of data for the header.
fn title_rows(rows: &[Row], options: &ImportOptions) -> usize {
    if options.skip_lines.is_some() || options.no_header {
        return 0;
    }
    let filled = |row: &Row| row.cells().filter(|cell| !cell.is_blank()).count();
    let has_values = |row: &Row| row.cells().any(|cell| is_number_or_date(cell.trimmed()));
    let mut rows_by_width = BTreeMap::new();
    rows.iter().for_each(|row| *rows_by_width.entry(row.len()).or_insert(0) += 1);
    let width = rows_by_width.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(w, _)| w);
    let fullest = rows.iter().map(filled).max().unwrap_or(0);

    let first = |row: &Row<'_>| row.cells().next().unwrap_or_default().trimmed().to_owned();
    let is_caption = |row: &Row| fullest > 1 && filled(row) == 1 && !first(row).is_empty();

    // `# id,name` names columns, and `# by Ann, in Rome` does not.
    let is_spaced = |row: &Row| row.cells().skip(1).any(|cell| cell.raw.starts_with(' '));
    let is_comment = |row: &Row| {
        let is_full = width > 1 && row.len() == width && filled(row) == fullest;
        let is_prose = is_spaced(row) && !rows.last().is_some_and(is_spaced);
        first(row).starts_with("# ") && (!is_full || is_prose)
    };

    // A spreadsheet pads a title to the table's width.
    let is_title = |row: &Row| {
        let is_sparse = filled(row) * 2 <= fullest && filled(row) + 1 < fullest;
        let is_short = row.len() < width && filled(row) + 1 < fullest.max(3);
        is_sparse || is_short || is_caption(row) || is_comment(row)
    };
    let (titles, table) = rows.split_at(rows.iter().take_while(|row| is_title(row)).count());
    let (Some(last), [header, data @ ..]) = (titles.last(), table) else { return 0 };
    let stands_apart = header.line > last.line + 1;
    // Two cells under one may as well be a single column of names with commas.
    let is_under_captions = (filled(header) > 2 || last.len() > 1) && titles.iter().all(is_caption);
    let is_plausible = if has_values(header) {
        // As in `country,2024,2025`.
        let names_years = has_only_years(header) && !data.iter().any(has_only_years);
        (stands_apart || is_under_captions && names_years) && !is_number_or_date(&first(header))
    } else {
        stands_apart || is_under_captions || data.iter().any(has_values)
    };
    if is_plausible { titles.len() } else { 0 }
}

/// Whether the row has numbers or dates, and all are years.
fn has_only_years(row: &Row) -> bool {
    let mut values = row.cells().map(Cell::trimmed).filter(|text| is_number_or_date(text));
    let is_year = |text: &str| matches!(text.parse(), Ok(1900..2100u16));
    values.next().is_some_and(is_year) && values.all(is_year)
}

/// Whether `header` has an empty cell over a filled one. Its first ones may stand over an index.
fn leaves_unnamed(header: Row, next: Row) -> bool {
    let mut pairs = header.cells().zip(next.cells()).skip_while(|(name, _)| name.is_blank());
    pairs.any(|(name, cell)| name.is_blank() && !cell.is_blank())
}

fn name_columns(
    header: Row,
    options: &ImportOptions,
    note: &mut impl FnMut(String),
) -> Vec<Column> {
    let value = header.cells().map(|cell| cell.trimmed()).find(|text| is_number_or_date(text));
    if let (Some(value), false) = (value, options.no_header) {
        note(format!(
            "took line {} as the header, though it holds {}; --no-header reads it as data",
            header.line,
            quoted(value)
        ));
    }
    let names = header.cells().map(|cell| match (options.no_header, cell.quoted) {
        (true, _) => String::new(),
        (_, true) => cell.unescaped().into(),
        _ => cell.trimmed().into(),
    });
    let names: Vec<String> = names.collect();
    let written: HashSet<_> = names.iter().collect();
    let mut taken = HashSet::new();
    let name_column = |(index, name): (usize, &String)| {
        let unnamed = name.trim_ascii().is_empty();
        let mut unique = name.clone();
        if unnamed || taken.contains(name) {
            unique = format!("{}_{}", if unnamed { "column" } else { name }, index + 1);
            while written.contains(&unique) || taken.contains(&unique) {
                unique.push('_');
            }
            if !unnamed {
                note(format!("named a repeated column {} {}", quoted(name), quoted(&unique)));
            }
        }
        taken.insert(unique.clone());
        Column { name: unique, unnamed: unnamed && !options.no_header }
    };
    names.iter().enumerate().map(name_column).collect()
}
