//! Names of columns and fields, and how they are found in a schema.

use std::fmt;

use arrow_schema::Fields;
use dally_format::error::{Error, Result, invalid};
use foldhash::HashMap;

use crate::Selector;

/// Words that a filter cannot use as a column's name without quotes.
const RESERVED: [&str; 12] =
    ["AND", "BETWEEN", "FALSE", "ILIKE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "SELECT", "TRUE"];

/// The name of a column or a field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// Without any quotes.
    pub text: String,
    /// Written without quotes, so it may differ from the schema's in case.
    unquoted: bool,
}

impl Name {
    /// One that must match in case too.
    pub fn exact(text: impl Into<String>) -> Self {
        Self { text: text.into(), unquoted: false }
    }

    /// One that may differ in case, if no name matches it exactly.
    pub fn unquoted(text: impl Into<String>) -> Self {
        Self { text: text.into(), unquoted: true }
    }

    /// In double quotes.
    pub fn quoted(&self) -> impl fmt::Display {
        fmt::from_fn(|f| write!(f, "\"{}\"", self.text.replace('"', "\"\"")))
    }
}

/// Whether a filter needs quotes around this name.
pub fn is_reserved(word: &str) -> bool {
    RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(word))
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_word = self.text.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && self.text.chars().all(|c| c.is_alphabetic() || c.is_ascii_digit() || c == '_');
        if is_word && !is_reserved(&self.text) {
            f.write_str(&self.text)
        } else {
            self.quoted().fmt(f)
        }
    }
}

/// Finds names by scanning, until a list of fields is asked often enough to pay for an index.
#[derive(Default)]
pub struct Resolver {
    /// By the address of the fields, which the schema being bound keeps alive.
    lists: HashMap<usize, Lookups>,
}

#[derive(Default)]
struct Lookups {
    scans: usize,
    by_lowercase: HashMap<String, Vec<usize>>,
}

const SCANS_BEFORE_INDEX: usize = 32;

impl Resolver {
    /// The positions of the fields that `name` could mean.
    pub fn matches(&mut self, fields: &Fields, name: &Name) -> Vec<usize> {
        let lookups = self.lists.entry(fields.as_ptr().addr()).or_default();
        lookups.scans += 1;
        if lookups.scans == SCANS_BEFORE_INDEX {
            for (position, field) in fields.iter().enumerate() {
                lookups.by_lowercase.entry(field.name().to_lowercase()).or_default().push(position);
            }
        }
        let lowercase = name.text.to_lowercase();
        let select = |accept: &dyn Fn(&str) -> bool| -> Vec<usize> {
            let accept = |position: &usize| accept(fields[*position].name());
            if lookups.scans < SCANS_BEFORE_INDEX {
                return (0..fields.len()).filter(accept).collect();
            }
            let alike = lookups.by_lowercase.get(&lowercase);
            alike.into_iter().flatten().copied().filter(accept).collect()
        };
        let exact = select(&|candidate| candidate == name.text);
        if exact.is_empty() && name.unquoted {
            return select(&|candidate| candidate.to_lowercase() == lowercase);
        }
        exact
    }

    /// As [`Self::find`], by a name or a position.
    pub fn select(
        &mut self,
        fields: &Fields,
        selector: &Selector,
        parent: Option<&dyn fmt::Display>,
    ) -> Result<usize> {
        let count = fields.len();
        match (selector, parent) {
            (Selector::Name(name), _) => self.find(fields, name, parent),
            (Selector::Index(index), _) if *index < count => Ok(*index),
            (_, None) => Err(invalid(format_args!("no column {selector}; there are {count}"))),
            (_, Some(parent)) => {
                Err(invalid(format_args!("no field {selector} in {parent}; there are {count}")))
            }
        }
    }

    /// The position of the one field that `name` means. `parent` is `None` for a top-level column.
    pub fn find(
        &mut self,
        fields: &Fields,
        name: &Name,
        parent: Option<&dyn fmt::Display>,
    ) -> Result<usize> {
        let positions = self.matches(fields, name);
        if let [position] = positions[..] {
            return Ok(position);
        }
        let subject = match parent {
            None => format!("column {name}"),
            Some(parent) => format!("field {name} in {parent}"),
        };
        if positions.is_empty() {
            return Err(unknown(&subject, &name.text, fields));
        }
        let rivals = positions.iter().take(4).map(|&i| format!("{:?} at {i}", fields[i].name()));
        let rivals = rivals.collect::<Vec<_>>().join(" or ");
        Err(invalid(format_args!("{subject} is ambiguous: it could be {rivals}")))
    }
}

fn unknown(subject: &str, wanted: &str, fields: &Fields) -> Error {
    const LISTED: usize = 8;
    let wanted = wanted.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        // A name with a dot or a space in it, written without its quotes.
        let cut_short = name.strip_prefix(&wanted).is_some_and(|rest| rest.starts_with(['.', ' ']));
        if cut_short { 0.9 } else { strsim::normalized_damerau_levenshtein(&name, &wanted) }
    };
    let names = fields.iter().map(|field| field.name());
    let nearest = (names.clone().rev())
        .filter(|name| name.len().max(wanted.len()) <= 256)
        .map(|name| (likeness(name), name))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = match nearest {
        Some((likeness, name)) if likeness >= 0.5 => format!("did you mean {}?", Name::exact(name)),
        _ if fields.is_empty() => "there are none".to_owned(),
        _ => {
            let listed: Vec<_> = names.take(LISTED).map(|n| Name::exact(n).to_string()).collect();
            let more = if fields.len() > LISTED { ", ..." } else { "" };
            format!("the names are {}{more}", listed.join(", "))
        }
    };
    invalid(format_args!("no {subject}; {hint}"))
}
