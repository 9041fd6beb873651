//! Splits JSON text into rows: objects one after another, or in arrays.
//!
//! Where bad lines are skipped, the rows of a line are held until its end is seen, so that a line
//! counts wholly or not at all. After a fault, reading starts again on the line after the one on
//! which the row began, since a torn line may seem to go on in the next:
//!
//! ```text
//! {"id":1,"user":     the fault is found two lines below, but only this line is skipped
//! {"id":2}
//! {"id":3}
//! ```

use anyhow::{Result, bail};

use super::value::{self, Content, Entry, Value};
use crate::import::input::Input;
use crate::import::options::ImportOptions;
use crate::import::text::{SUBSTITUTE, TextReader};
use crate::terminal::quoted;

/// A fault this near the end of a block may be a token that the block cuts in two.
const LONGEST_TOKEN: usize = 16;

/// Both are counted from 1.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Position {
    line: u64,
    column: usize,
}

impl Position {
    fn after(self, text: &str) -> Self {
        match text.rfind('\n') {
            None => Self { column: self.column + text.chars().count(), ..self },
            Some(last) => {
                let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
                Self { line: self.line + lines, column: text[last..].chars().count() }
            }
        }
    }

    fn describe(self) -> String {
        format!("line {}, column {}", self.line, self.column)
    }
}

pub struct Record<'a> {
    value: Value<'a>,
    start: Position,
}

impl<'a> Record<'a> {
    pub fn entries(&self) -> &[Entry<'a>] {
        if let Content::Object(entries) = &self.value.content { entries } else { &[] }
    }

    /// The line and column of a value in this record.
    pub fn place(&self, value: &Value) -> String {
        let offset = value.raw.as_ptr().addr() - self.value.raw.as_ptr().addr();
        self.start.after(&self.value.raw[..offset]).describe()
    }
}

pub struct Records {
    pub reader: TextReader,
    /// Text that is read and not yet parsed, and where it begins.
    rest: String,
    position: Position,
    splitter: Splitter,
}

impl Records {
    pub fn open(input: &Input, options: &ImportOptions) -> Result<Self> {
        let mut reader = TextReader::new(input, options.encoding)?;
        if options.skip_bad_lines {
            reader.substitute_invalid_bytes();
        }
        let splitter = Splitter {
            expect: Expect::RowOrArray,
            skips_bad_lines: options.skip_bad_lines,
            row_column: 1,
            follows_bad_line: false,
            is_log: None,
        };
        Ok(Self {
            reader,
            rest: String::new(),
            position: Position { line: 1, column: 1 },
            splitter,
        })
    }

    /// Shows `visit` the rows of the next block, and tells `skip` the number of each bad line and
    /// what is wrong with it. Returns whether there may be more.
    pub fn visit_block(
        &mut self,
        mut visit: impl FnMut(&Record) -> Result<()>,
        mut skip: impl FnMut(u64, &str),
    ) -> Result<bool> {
        self.reader.extend(&mut self.rest, self.position.line)?;
        let ended = self.reader.ended();
        let mut cursor = Cursor { text: &self.rest, position: self.position, ended };
        let mut rows = Vec::new();
        loop {
            cursor.advance_to(cursor.text.trim_ascii_start());
            let mut next = cursor;
            match self.splitter.step(&mut next, &mut rows) {
                Ok(()) => {
                    rows.iter().try_for_each(&mut visit)?;
                    cursor = next;
                }
                Err(Stop::OutOfText) => break,
                Err(Stop::Fault(place, cause)) => {
                    self.splitter.allow_skip(cursor.position, place, &cause)?;
                    let end = cursor.text.find('\n').or(ended.then_some(cursor.text.len()));
                    let Some((line, rest)) = end.map(|end| cursor.text.split_at(end)) else {
                        break;
                    };
                    skip(cursor.position.line, &self.explain(line, cursor.position, place, &cause));
                    cursor.advance_to(rest);
                    self.splitter.follows_bad_line = true;
                }
            }
            rows.clear();
        }
        if ended && self.splitter.is_in_array() {
            bail!("{}: the file ends before its array is closed", cursor.position.describe());
        }
        self.position = cursor.position;
        self.rest.drain(..self.rest.len() - cursor.text.len());
        Ok(!ended)
    }

    /// What is wrong with `line`, which begins at `start` and has led to a fault at `place`.
    fn explain(&self, line: &str, start: Position, place: Position, cause: &str) -> String {
        // A line may be torn in the middle of a character.
        let whole = line.trim_ascii_end().trim_end_matches(SUBSTITUTE);
        if whole.starts_with(['{', '[']) && place >= start.after(whole) {
            "the line ends before its row does".into()
        } else if line.contains(SUBSTITUTE) {
            self.reader.invalid_bytes_message()
        } else {
            format!("column {}: {cause}", place.column)
        }
    }
}

/// Why a step could not be taken.
enum Stop {
    /// The block has ended, perhaps within a row.
    OutOfText,
    Fault(Position, String),
}

#[derive(Clone, Copy, PartialEq)]
enum Expect {
    RowOrArray,
    RowOrClose,
    CommaOrClose,
}

/// What may come between the rows.
struct Splitter {
    expect: Expect,
    skips_bad_lines: bool,
    /// Where the last row outside an array began.
    row_column: usize,
    follows_bad_line: bool,
    /// Whether rows stand outside any array, so that a `[` may well begin a stray line.
    is_log: Option<bool>,
}

impl Splitter {
    fn is_in_array(&self) -> bool {
        self.expect != Expect::RowOrArray
    }

    /// Before any row, this goes by the first line that begins with an object: within an array,
    /// a comma or a bracket would follow that.
    fn is_log(&mut self, mut cursor: Cursor) -> bool {
        *self.is_log.get_or_insert_with(|| {
            let Some(line_end) = cursor.text.find("\n{") else { return false };
            cursor.advance(line_end + 1);
            cursor.row().is_ok()
                && (cursor.text.trim_ascii_start().bytes().next())
                    .map_or(cursor.ended, |next| !matches!(next, b',' | b']'))
        })
    }

    /// Reads a bracket, a comma or rows. What it expects changes only if it succeeds.
    fn step<'a>(
        &mut self,
        cursor: &mut Cursor<'a>,
        rows: &mut Vec<Record<'a>>,
    ) -> Result<(), Stop> {
        let is_indented = cursor.position.column > self.row_column;
        self.expect = match (cursor.text.bytes().next().ok_or(Stop::OutOfText)?, self.expect) {
            // It may be an object within a broken row that is printed over several lines.
            (b'{' | b'[', _) if self.follows_bad_line && is_indented => {
                return Err(cursor.fault("it is indented, like a part of the bad line above"));
            }
            (first @ (b'{' | b'['), Expect::RowOrArray)
                if first == b'{' || self.skips_bad_lines && self.is_log(*cursor) =>
            {
                let column = cursor.position.column;
                cursor.row_or_whole_array(rows)?;
                while self.skips_bad_lines && !cursor.is_at_line_end()? {
                    cursor.row_or_whole_array(rows)?;
                }
                (self.row_column, self.is_log) = (column, Some(true));
                Expect::RowOrArray
            }
            (b'[', Expect::RowOrArray) => cursor.open_array().map(|()| Expect::RowOrClose)?,
            (b',', Expect::CommaOrClose) => {
                cursor.advance(1);
                Expect::RowOrClose
            }
            (b']', Expect::RowOrClose | Expect::CommaOrClose) => {
                cursor.advance(1);
                Expect::RowOrArray
            }
            (_, Expect::CommaOrClose) => return Err(cursor.fault("expected , or ]")),
            _ => {
                rows.push(cursor.row()?);
                Expect::CommaOrClose
            }
        };
        self.follows_bad_line = false;
        Ok(())
    }

    /// Fails with the fault of the step that began at `start`, unless its line may be skipped.
    fn allow_skip(&self, start: Position, place: Position, cause: &str) -> Result<()> {
        let advice = match (self.skips_bad_lines, self.is_in_array()) {
            (true, false) => return Ok(()),
            // One line of an array may hold any number of sound rows.
            (true, true) => "; --skip-bad-lines skips nothing within an array",
            (false, false) => "; --skip-bad-lines leaves out such lines",
            (false, true) => "",
        };
        if start.line == place.line {
            bail!("{}: {cause}{advice}", place.describe());
        }
        bail!(
            "{}: {cause}, in the row that starts on line {}{advice}",
            place.describe(),
            start.line
        )
    }
}

/// The unparsed text of a block.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    text: &'a str,
    position: Position,
    /// No block follows.
    ended: bool,
}

impl<'a> Cursor<'a> {
    fn advance(&mut self, length: usize) {
        self.position = self.position.after(&self.text[..length]);
        self.text = &self.text[length..];
    }

    fn advance_to(&mut self, rest: &str) {
        self.advance(self.text.len() - rest.len());
    }

    fn fault(&self, cause: impl Into<String>) -> Stop {
        Stop::Fault(self.position, cause.into())
    }

    fn unexpected(&self, expected: &str) -> Stop {
        let found = quoted(self.text.lines().next().unwrap_or_default());
        self.fault(format!("expected {expected}, found {found}"))
    }

    fn row(&mut self) -> Result<Record<'a>, Stop> {
        if !self.text.starts_with('{') {
            return Err(self.unexpected("a JSON object for each row"));
        }
        let start = self.position;
        match value::parse(self.text) {
            Ok(value) => {
                self.advance(value.raw.len());
                Ok(Record { value, start })
            }
            Err((at, _)) if !self.ended && at + LONGEST_TOKEN >= self.text.len() => {
                Err(Stop::OutOfText)
            }
            Err((at, cause)) => Err(Stop::Fault(start.after(&self.text[..at]), cause)),
        }
    }

    fn row_or_whole_array(&mut self, rows: &mut Vec<Record<'a>>) -> Result<(), Stop> {
        if !self.text.starts_with('[') {
            return self.row().map(|row| rows.push(row));
        }
        self.open_array()?;
        let mut follows_row = false;
        loop {
            self.advance_to(self.text.trim_ascii_start());
            match self.text.bytes().next() {
                None if !self.ended => return Err(Stop::OutOfText),
                Some(b']') => break,
                Some(b',') if follows_row => self.advance(1),
                _ if follows_row => return Err(self.fault("expected , or ]")),
                _ => rows.push(self.row()?),
            }
            follows_row = !follows_row;
        }
        self.advance(1);
        Ok(())
    }

    /// Passes the `[` of an array of rows, but not that of a message such as `[INFO] started`.
    fn open_array(&mut self) -> Result<(), Stop> {
        let mut marks = self.text[1..].bytes().filter(|byte| !byte.is_ascii_whitespace());
        match (marks.next(), marks.next()) {
            (Some(b']'), _) | (Some(b'{'), Some(b'"' | b'}')) => {
                self.advance(1);
                Ok(())
            }
            (_, None) if !self.ended => Err(Stop::OutOfText),
            _ => Err(self.unexpected("a JSON object or an array of objects")),
        }
    }

    /// Passes any spaces first.
    fn is_at_line_end(&mut self) -> Result<bool, Stop> {
        self.advance_to(self.text.trim_start_matches([' ', '\t', '\r']));
        match self.text.bytes().next() {
            None if !self.ended => Err(Stop::OutOfText),
            next => Ok(matches!(next, None | Some(b'\n'))),
        }
    }
}
