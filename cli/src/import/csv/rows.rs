//! Splits CSV text into rows of cells, without copying it.
//!
//! The `csv` crate would hide what must be known here: whether a cell had quotes (`""` is an empty
//! string and nothing is null), and whether a quote was never closed.

use std::borrow::Cow;
use std::mem;

use anyhow::{Result, bail};

use super::quotes::BACKSLASHES;
use crate::import::text::TextReader;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    pub quotes: bool,
}

/// Whole rows, and the text that they point into.
#[derive(Default)]
pub struct Block {
    text: String,
    spans: Vec<Span>,
    /// Each row's line, the end of its spans, and whether it has odd quotes.
    rows: Vec<(u64, u32, bool)>,
}

#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
    quoted: bool,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub line: u64,
    /// Some hold a line end, or are closed before their cell is.
    pub has_odd_quotes: bool,
    text: &'a str,
    spans: &'a [Span],
}

#[derive(Clone, Copy, Default)]
pub struct Cell<'a> {
    /// Without the outer quotes.
    pub raw: &'a str,
    pub quoted: bool,
}

impl<'a> Cell<'a> {
    #[inline(always)]
    pub fn trimmed(self) -> &'a str {
        self.raw.trim_ascii()
    }

    pub fn is_blank(self) -> bool {
        self.trimmed().is_empty()
    }

    pub fn unescaped(self) -> Cow<'a, str> {
        let has_escapes = self.quoted && self.raw.contains('"');
        if has_escapes { self.raw.replace("\"\"", "\"").into() } else { self.raw.into() }
    }
}

impl<'a> Row<'a> {
    pub fn len(self) -> usize {
        self.spans.len()
    }

    pub fn cells(self) -> impl Iterator<Item = Cell<'a>> {
        self.spans.iter().map(move |span| Cell {
            raw: &self.text[span.start as usize..span.end as usize],
            quoted: span.quoted,
        })
    }

    pub fn is_blank(self) -> bool {
        self.cells().all(|cell| cell.is_blank() && !cell.quoted)
    }

    /// Whether it has not even a space or a delimiter.
    pub fn is_empty_line(self) -> bool {
        matches!(self.spans, [span] if span.start == span.end && !span.quoted)
    }
}

impl Block {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let mut start = 0;
        self.rows.iter().map(move |&(line, end, has_odd_quotes)| {
            let spans = &self.spans[mem::replace(&mut start, end) as usize..end as usize];
            Row { line, has_odd_quotes, text: &self.text, spans }
        })
    }

    /// The whole rows of `text`, which begins on `line`; the rest of it; and the rest's line.
    pub fn split(
        text: String,
        mut line: u64,
        dialect: Dialect,
        ended: bool,
    ) -> (Self, String, u64) {
        let mut splitter = Splitter::new(text.as_bytes(), dialect, ended);
        let (mut rows, mut start) = (Vec::new(), 0);
        while start < text.len()
            && let Some((end, lines)) = splitter.row(start)
        {
            let has_odd_quotes = mem::take(&mut splitter.has_odd_quotes);
            rows.push((line, splitter.spans.len() as u32, has_odd_quotes));
            (start, line) = (end, line + lines);
        }
        let (spans, rest) = (splitter.spans, text[start..].into());
        (Self { text, spans, rows }, rest, line)
    }
}

struct Splitter<'a> {
    bytes: &'a [u8],
    dialect: Dialect,
    ended: bool,
    has_odd_quotes: bool,
    spans: Vec<Span>,
}

impl<'a> Splitter<'a> {
    fn new(bytes: &'a [u8], dialect: Dialect, ended: bool) -> Self {
        let spans = Vec::with_capacity(bytes.len() / 8);
        Self { bytes, dialect, ended, has_odd_quotes: false, spans }
    }

    /// Where the row at `start` ends and how many lines it has, or `None` if it is incomplete.
    fn row(&mut self, mut start: usize) -> Option<(usize, u64)> {
        let mut lines = 1;
        loop {
            let end = match self.bytes.get(start) {
                Some(b'"' | b' ') if self.dialect.quotes => self.quoted_cell(start, &mut lines)?,
                _ => self.bare_cell(start),
            };
            if self.bytes.get(end) == Some(&self.dialect.delimiter) {
                start = end + 1;
                continue;
            }
            return match self.bytes[end..] {
                [] | [b'\r'] | [b'\r', b'\r'] if !self.ended => None,
                [] => Some((end, lines)),
                [b'\r', b'\n', ..] => Some((end + 2, lines)),
                // Windows makes this of `\r\n` in text mode. Editors show an empty line, but it is no row.
                [b'\r', b'\r', b'\n', ..] => Some((end + 3, lines + 1)),
                _ => Some((end + 1, lines)),
            };
        }
    }

    /// Looks at eight bytes at a time. Most cells are too short to repay a call of `memchr`.
    #[inline(always)]
    fn cell_end(&self, mut at: usize) -> usize {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        while let Some(&word) = self.bytes[at..].first_chunk() {
            // The top bit of each matching byte is set, and none is set before the first.
            let matches = |byte: u8| {
                let differences = u64::from_le_bytes(word) ^ (ONES * u64::from(byte));
                differences.wrapping_sub(ONES) & !differences & (ONES << 7)
            };
            match matches(self.dialect.delimiter) | matches(b'\n') | matches(b'\r') {
                0 => at += 8,
                found => return at + found.trailing_zeros() as usize / 8,
            }
        }
        at + self.bytes[at..].iter().take_while(|&&byte| !self.ends_cell(byte)).count()
    }

    fn ends_cell(&self, byte: u8) -> bool {
        matches!(byte, b'\r' | b'\n') || byte == self.dialect.delimiter
    }

    #[inline(always)]
    fn bare_cell(&mut self, start: usize) -> usize {
        let end = self.cell_end(start);
        self.spans.push(Span { start: start as u32, end: end as u32, quoted: false });
        end
    }

    /// A cell that is not wholly in quotes, such as `"Yes" she said`, is kept as it is written.
    fn quoted_cell(&mut self, start: usize, lines: &mut u64) -> Option<usize> {
        let open = self.skip_spaces(start);
        if self.bytes.get(open) != Some(&b'"') {
            return Some(self.bare_cell(start));
        }
        let mut close = open + 1;
        loop {
            close += memchr::memchr(b'"', &self.bytes[close..])?;
            if self.bytes.get(close + 1) != Some(&b'"') {
                break;
            }
            close += 2;
        }
        let end = self.skip_spaces(close + 1);
        if self.bytes.get(end).is_some_and(|&byte| !self.ends_cell(byte)) {
            self.has_odd_quotes = true;
            return Some(self.bare_cell(start));
        }
        let within = &self.bytes[open..close];
        let line_ends = memchr::memchr2_iter(b'\n', b'\r', within);
        *lines += line_ends.filter(|&at| !within[at..].starts_with(b"\r\n")).count() as u64;
        self.has_odd_quotes |= *lines > 1;
        self.spans.push(Span { start: open as u32 + 1, end: close as u32, quoted: true });
        Some(end)
    }

    fn skip_spaces(&self, start: usize) -> usize {
        let is_padding = |&&byte: &&u8| byte == b' ' && byte != self.dialect.delimiter;
        start + self.bytes[start..].iter().take_while(is_padding).count()
    }
}

/// The rows of a file, about a mebibyte at a time.
pub struct Blocks {
    pub reader: TextReader,
    pub dialect: Dialect,
    /// Text that is read and not yet split, and its line.
    pub rest: String,
    pub line: u64,
}

impl Blocks {
    pub fn next_block(&mut self) -> Result<Option<Block>> {
        loop {
            let ended = self.reader.ended();
            let block;
            (block, self.rest, self.line) =
                Block::split(mem::take(&mut self.rest), self.line, self.dialect, ended);
            match (block.len(), ended) {
                (0, true) if self.rest.is_empty() => return Ok(None),
                (0, true) if self.rest.lines().next().is_some_and(|row| row.contains("\\\"")) => {
                    bail!("line {}: {BACKSLASHES}; --no-quotes reads quotes as text", self.line)
                }
                (0, true) => bail!(
                    "line {}: a quote is never closed; --no-quotes reads quotes as text",
                    self.line
                ),
                (0, false) => self.reader.extend(&mut self.rest, self.line)?,
                _ => return Ok(Some(block)),
            }
        }
    }
}
