//! Splits JSON text into rows: objects one after another, or in arrays.

use std::borrow::Cow;

use anyhow::{Result, bail};
use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

use crate::import::text::TextReader;

const MAX_DEPTH: usize = 32;
/// A fault this near the end of a block may be a token that the block cuts in two.
const LONGEST_TOKEN: usize = 16;

/// A parsed value. Numbers stay as written, and objects keep their order and repeated keys.
pub struct Value<'a> {
    pub raw: &'a str,
    pub content: Content<'a>,
}

pub enum Content<'a> {
    Null,
    Boolean,
    Number,
    String(Cow<'a, str>),
    List(Vec<Value<'a>>),
    Object(Vec<Entry<'a>>),
}

pub type Entry<'a> = (Cow<'a, str>, Value<'a>);

/// A line and a column, both from 1.
#[derive(Clone, Copy)]
struct Position(u64, usize);

impl Position {
    fn after(self, text: &str) -> Self {
        let Self(line, column) = self;
        match text.rfind('\n') {
            None => Self(line, column + text.chars().count()),
            Some(last) => {
                let lines = memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
                Self(line + lines, text[last..].chars().count())
            }
        }
    }

    fn describe(self) -> String {
        format!("line {}, column {}", self.0, self.1)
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

#[derive(Clone, Copy, PartialEq)]
enum Expect {
    RowOrArray,
    RowOrClose,
    CommaOrClose,
}

pub struct Records {
    pub reader: TextReader,
    /// Text that is read and not yet parsed, and where it begins.
    rest: String,
    position: Position,
    expect: Expect,
}

impl Records {
    pub fn new(reader: TextReader) -> Self {
        Self { reader, rest: String::new(), position: Position(1, 1), expect: Expect::RowOrArray }
    }

    /// Shows `visit` the rows of the next block. Returns whether there may be more.
    pub fn visit_block(&mut self, mut visit: impl FnMut(&Record) -> Result<()>) -> Result<bool> {
        self.reader.extend(&mut self.rest, self.position.0)?;
        let ended = self.reader.ended();
        let mut text = self.rest.as_str();
        loop {
            let token = text.trim_ascii_start();
            self.position = self.position.after(&text[..text.len() - token.len()]);
            text = token;
            let (length, expect) = match (text.bytes().next(), self.expect) {
                (None, _) => break,
                (Some(b'['), Expect::RowOrArray) | (Some(b','), Expect::CommaOrClose) => {
                    (1, Expect::RowOrClose)
                }
                (Some(b']'), Expect::RowOrClose | Expect::CommaOrClose) => (1, Expect::RowOrArray),
                (_, Expect::CommaOrClose) => bail!("{}: expected , or ]", self.position.describe()),
                (Some(b'{'), expect) => {
                    let Some(value) = parse_row(text, self.position, ended)? else { break };
                    let length = value.raw.len();
                    visit(&Record { value, start: self.position })?;
                    (
                        length,
                        if expect == Expect::RowOrArray { expect } else { Expect::CommaOrClose },
                    )
                }
                _ => bail!(
                    "{}: expected a JSON object for each row, found {}",
                    self.position.describe(),
                    crate::terminal::quoted(text.lines().next().unwrap_or(text))
                ),
            };
            self.position = self.position.after(&text[..length]);
            (text, self.expect) = (&text[length..], expect);
        }
        if ended && self.expect != Expect::RowOrArray {
            bail!("{}: the file ends before its array is closed", self.position.describe());
        }
        self.rest.drain(..self.rest.len() - text.len());
        Ok(!ended)
    }
}

/// The object at the start of `text`, or `None` if more text may complete it.
fn parse_row(text: &str, start: Position, ended: bool) -> Result<Option<Value<'_>>> {
    let mut parser = Parser { text, tokens: Jiter::new(text.as_bytes()).with_allow_inf_nan() };
    match parser.value(0) {
        Ok(value) => Ok(Some(value)),
        Err(error) if !ended && error.index + LONGEST_TOKEN >= text.len() => Ok(None),
        Err(error) => {
            let place = start.after(&text[..text.floor_char_boundary(error.index)]).describe();
            match error.error_type {
                JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
                    bail!("{place}: values are nested more than {MAX_DEPTH} deep")
                }
                cause => bail!("{place}: invalid JSON: {cause}"),
            }
        }
    }
}

struct Parser<'a> {
    text: &'a str,
    tokens: Jiter<'a>,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Result<Value<'a>, JiterError> {
        let (text, first) = (self.text, self.tokens.peek()?);
        let start = self.tokens.current_index();
        let content = match first {
            Peek::Null => self.tokens.known_null().map(|()| Content::Null)?,
            Peek::True | Peek::False => self.tokens.known_bool(first).map(|_| Content::Boolean)?,
            Peek::String => Content::String(borrow(text, self.tokens.known_str()?)),
            Peek::Array | Peek::Object if depth == MAX_DEPTH => {
                let error_type = JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded);
                return Err(JiterError { error_type, index: start });
            }
            Peek::Array => {
                let (mut items, mut next) = (Vec::new(), self.tokens.known_array()?);
                while next.is_some() {
                    items.push(self.value(depth + 1)?);
                    next = self.tokens.array_step()?;
                }
                Content::List(items)
            }
            Peek::Object => {
                let mut entries = Vec::new();
                let mut next = self.tokens.known_object()?.map(|key| borrow(text, key));
                while let Some(key) = next {
                    entries.push((key, self.value(depth + 1)?));
                    next = self.tokens.next_key()?.map(|key| borrow(text, key));
                }
                Content::Object(entries)
            }
            _ => self.tokens.known_number_bytes(first).map(|_| Content::Number)?,
        };
        Ok(Value { raw: &text[start..self.tokens.current_index()], content })
    }
}

/// A string with no escapes is a part of `text`, and needs no copy.
fn borrow<'a>(text: &'a str, string: &str) -> Cow<'a, str> {
    let start = string.as_ptr().addr().wrapping_sub(text.as_ptr().addr());
    let within = text.get(start..).and_then(|rest| rest.get(..string.len()));
    within.map_or_else(|| string.to_owned().into(), Cow::Borrowed)
}
