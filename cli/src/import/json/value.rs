//! Parses one JSON value, and keeps the text of each of its parts.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType, Peek};

const MAX_DEPTH: usize = 32;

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

/// The value at the start of `text`, or else the offset and the cause of its fault.
pub fn parse(text: &str) -> Result<Value<'_>, (usize, String)> {
    let mut parser = Parser { text, tokens: Jiter::new(text.as_bytes()).with_allow_inf_nan() };
    parser.value(0).map_err(|error| {
        let cause = match error.error_type {
            JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => {
                format!("values are nested more than {MAX_DEPTH} deep")
            }
            cause => format!("invalid JSON: {cause}"),
        };
        (text.floor_char_boundary(error.index), cause)
    })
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
