//! JSON text as a Variant, with the numbers that the command's import gives.

use std::collections::HashSet;
use std::error::Error;

use dally::internal::variant::VariantWriter;
use dally::internal::variant::encoding::{ObjectFieldBuilder, Variant, VariantDecimal16};
use jiter::{Jiter, JiterError, Peek};

use super::deeper;
use super::slot::Slot;

/// A double keeps every number with this many digits.
const SURE_DIGITS: usize = 15;
/// Of the text, in a message.
const SHOWN_BYTES: usize = 40;

type Outcome = Result<(), Box<dyn Error>>;

pub fn push(text: &str, writer: &mut VariantWriter) -> Result<(), String> {
    let mut tokens = Jiter::new(text.as_bytes()).with_allow_inf_nan();
    let written = writer.push(|state| -> Outcome {
        write(&mut tokens, 0, state)?;
        Ok(tokens.finish()?)
    });
    written.map_err(|error| {
        let start = &text[..text.floor_char_boundary(SHOWN_BYTES)];
        let more = if start.len() < text.len() { "..." } else { "" };
        let verdict = if error.is::<JiterError>() { "is not JSON" } else { "is refused" };
        format!("the text {start:?}{more} {verdict}: {error}")
    })
}

fn write<'a>(tokens: &mut Jiter, depth: usize, out: impl Slot<'a>) -> Outcome {
    match tokens.peek()? {
        Peek::Null => tokens.known_null().map(|()| out.put(Variant::Null))?,
        first @ (Peek::True | Peek::False) => out.put(tokens.known_bool(first)?),
        Peek::String => out.put(tokens.known_str()?),
        Peek::Array => {
            let (depth, mut list) = (deeper(depth)?, out.list()?);
            let mut next = tokens.known_array()?;
            while next.is_some() {
                write(tokens, depth, &mut list)?;
                next = tokens.array_step()?;
            }
            list.finish();
        }
        Peek::Object => {
            let (depth, mut object) = (deeper(depth)?, out.object()?);
            let (mut next, mut seen) = (tokens.known_object()?.map(str::to_owned), HashSet::new());
            while let Some(key) = next {
                write(tokens, depth, &mut ObjectFieldBuilder::new(&key, &mut object))?;
                if let Some(key) = seen.replace(key) {
                    return Err(format!("a Variant cannot have the key {key:?} twice").into());
                }
                next = tokens.next_key()?.map(str::to_owned);
            }
            object.finish();
        }
        first => {
            let text = str::from_utf8(tokens.known_number_bytes(first)?)?;
            out.put(number(text).ok_or("a number is too large for a Variant")?);
        }
    }
    Ok(())
}

/// From digits with at most a sign and a point.
pub fn decimal(text: &str) -> Option<Variant<'static, 'static>> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let (digits, scale) = ([whole, fraction].concat().parse().ok()?, fraction.len().try_into());
    VariantDecimal16::try_new(digits, scale.ok()?).ok().map(Variant::from)
}

/// An integer or a double, or a decimal where only that keeps all digits.
fn number(text: &str) -> Option<Variant<'static, 'static>> {
    if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') {
        return text.parse::<i64>().ok().map(Variant::from).or_else(|| decimal(text));
    }
    let double: f64 = text.parse().ok()?;
    if double.is_infinite() && !text.ends_with("Infinity") {
        return None;
    }
    let is_kept = text.len() <= SURE_DIGITS + 1
        || double.to_string() == text.trim_end_matches('0').trim_end_matches('.');
    (!is_kept).then(|| decimal(text)).flatten().or(Some(double.into()))
}
