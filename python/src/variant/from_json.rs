//! JSON text as a Variant, with the numbers that the command's import gives.

use std::collections::HashSet;
use std::error::Error;

use dally::internal::variant::encoding::{ObjectFieldBuilder, Variant};
use dally::internal::variant::{VariantWriter, json_number};
use jiter::{Jiter, JiterError, Peek};

use super::deeper;
use super::slot::Slot;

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
            out.put(json_number(text).ok_or("a number is too large for a Variant")?);
        }
    }
    Ok(())
}
