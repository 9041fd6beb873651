//! `LIKE` patterns, matched without backtracking over `%`.

use std::sync::{Arc, OnceLock};

use dally_format::error::{Result, invalid};
use memchr::memmem::Finder;

use super::domain::{Domain, Point};
use super::predicate::{Predicate, Rule};
use crate::expr::literal::Literal;
use crate::interrupt::Interrupt;

/// The segments between a pattern's `%` signs.
#[derive(Debug)]
pub(crate) struct Pattern {
    first: Segment,
    /// Each with a searcher for its leading text.
    middle: Vec<(Finder<'static>, Segment)>,
    /// `None` if there is no `%`.
    last: Option<Segment>,
    fold_case: bool,
    /// Once it is raised, nothing matches. One long value can take seconds.
    pub(super) interrupt: OnceLock<Interrupt>,
}

/// Pieces of text, with a `_` between each and the next.
#[derive(Debug, Default)]
struct Segment {
    head: String,
    tail: Vec<String>,
}

impl Pattern {
    pub fn new(pattern: &str, escape: Option<char>, fold_case: bool) -> Result<Self> {
        let (mut closed, mut open) = (Vec::new(), Segment::default());
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            let plain = match character {
                _ if Some(character) == escape => characters.next().ok_or_else(|| {
                    let pattern = Literal::String(pattern.into());
                    invalid(format_args!("the pattern {pattern} ends with its escape character"))
                })?,
                '%' => {
                    closed.push(std::mem::take(&mut open));
                    continue;
                }
                '_' => {
                    open.tail.push(String::new());
                    continue;
                }
                _ => character,
            };
            let piece = open.tail.last_mut().unwrap_or(&mut open.head);
            piece.push(if fold_case { lower(plain) } else { plain });
        }
        let mut closed = closed.into_iter();
        let (first, last) = match closed.next() {
            Some(first) => (first, Some(open)),
            None => (open, None),
        };
        let middle = closed
            .filter(|segment| !segment.is_empty())
            .map(|segment| (Finder::new(&segment.head).into_owned(), segment))
            .collect();
        Ok(Self { first, middle, last, fold_case, interrupt: OnceLock::new() })
    }

    pub(super) fn into_rule(self, domain: &Domain) -> Rule {
        if self.is_prefix() && self.first.is_empty() {
            Rule::constant(true)
        } else if self.last.is_none() && self.first.tail.is_empty() && !self.fold_case {
            Rule::one_of(domain, [Point::Bytes(self.first.head.into())])
        } else {
            Predicate::Like(Arc::new(self)).into()
        }
    }

    /// What every match starts with.
    pub(super) fn prefix(&self) -> &[u8] {
        if self.fold_case { &[] } else { self.first.head.as_bytes() }
    }

    /// Whether all that starts with [`Self::prefix`] matches.
    pub(super) fn is_prefix(&self) -> bool {
        self.prefix().len() == self.first.head.len()
            && self.first.tail.is_empty()
            && self.middle.is_empty()
            && self.last.as_ref().is_some_and(Segment::is_empty)
    }

    /// `scratch` is space to fold case in.
    pub fn matches(&self, text: &[u8], scratch: &mut Vec<u8>) -> bool {
        if !self.fold_case {
            return self.consume(text).is_some();
        }
        scratch.clear();
        if text.is_ascii() {
            scratch.extend(text.iter().map(u8::to_ascii_lowercase));
        } else {
            for character in String::from_utf8_lossy(text).chars() {
                scratch.extend(lower(character).encode_utf8(&mut [0; 4]).bytes());
            }
        }
        self.consume(scratch).is_some()
    }

    /// Taking the first position where each middle segment fits leaves the most for the next.
    fn consume(&self, text: &[u8]) -> Option<()> {
        let rest = self.first.strip_tail(strip_start(text, &self.first.head)?)?;
        let Some(last) = &self.last else { return rest.is_empty().then_some(()) };
        let mut rest = last.strip_end(rest)?;
        for (finder, segment) in &self.middle {
            rest = loop {
                if self.interrupt.get().is_some_and(Interrupt::is_raised) {
                    return None;
                }
                let found = &rest[finder.find(rest)?..];
                match segment.strip_tail(&found[segment.head.len()..]) {
                    Some(after) => break after,
                    None => rest = skip_character(found)?,
                }
            };
        }
        Some(())
    }
}

impl Segment {
    fn is_empty(&self) -> bool {
        self.head.is_empty() && self.tail.is_empty()
    }

    fn strip_tail<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.tail.iter().try_fold(text, |text, piece| strip_start(skip_character(text)?, piece))
    }

    fn strip_end<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let strip = |text: &'a [u8], piece: &String| {
            if piece.is_empty() { Some(text) } else { text.strip_suffix(piece.as_bytes()) }
        };
        let text = self.tail.iter().rev().try_fold(text, |text, piece| {
            let text = strip(text, piece)?;
            Some(&text[..text.iter().rposition(starts_character)?])
        })?;
        strip(text, &self.head)
    }
}

/// Empty pieces are common, and not worth a call to `memcmp`.
fn strip_start<'a>(text: &'a [u8], piece: &str) -> Option<&'a [u8]> {
    if piece.is_empty() { Some(text) } else { text.strip_prefix(piece.as_bytes()) }
}

fn starts_character(byte: &u8) -> bool {
    byte & 0xC0 != 0x80
}

fn skip_character(text: &[u8]) -> Option<&[u8]> {
    let rest = text.get(1..)?;
    Some(&rest[rest.iter().position(starts_character).unwrap_or(rest.len())..])
}

/// One character for one, so that `_` counts the same before and after.
pub(super) fn lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}
