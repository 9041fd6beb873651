//! Turns an input's bytes into text, a block at a time.
//!
//! `encoding_rs` decodes. Its wrapper `encoding_rs_io` would replace invalid bytes without a word,
//! and `chardetng` would misread Western tables, whose few accents tell it too little: it takes
//! `£5` for `Ł5`.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::input::Input;

const BLOCK_BYTES: usize = 1 << 20;
/// Bounds memory when a quote or a bracket is never closed.
const MAX_RECORD_BYTES: usize = 256 << 20;
/// Stands for invalid bytes where they are let through. JSON allows it nowhere.
pub const SUBSTITUTE: char = '\x1A';

pub struct TextReader {
    source: Box<dyn Read + Send>,
    bytes: Vec<u8>,
    decoder: Decoder,
    /// Nothing has named or proved the encoding yet.
    undecided: bool,
    guessed: bool,
    substitutes: bool,
    is_json: bool,
    lines: usize,
    ended: bool,
}

impl TextReader {
    pub fn new(input: &Input, encoding: Option<&'static Encoding>) -> Result<Self> {
        let mut source = input.reader()?;
        let mut bytes = Vec::new();
        source.by_ref().take(4).read_to_end(&mut bytes)?;
        ensure!(
            !matches!(bytes[..], [0xFF, 0xFE, 0, 0] | [0, 0, 0xFE, 0xFF]),
            "the text is UTF-32; save it as UTF-8"
        );
        let marked = Encoding::for_bom(&bytes).map(|(encoding, _)| encoding);
        let known = marked.or(encoding).or(match bytes[..] {
            [1..=255, 0, 1..=255, 0] => Some(UTF_16LE),
            [0, 1..=255, 0, 1..=255] => Some(UTF_16BE),
            _ => None,
        });
        let decoder = known.unwrap_or(UTF_8).new_decoder_with_bom_removal();
        let undecided = known.is_none();
        Ok(Self {
            source,
            bytes,
            decoder,
            undecided,
            guessed: false,
            substitutes: false,
            is_json: input.format.is_json(),
            lines: 0,
            ended: false,
        })
    }

    /// Reads invalid bytes as [`SUBSTITUTE`], and takes them for damage, not for another encoding.
    pub fn substitute_invalid_bytes(&mut self) {
        (self.substitutes, self.undecided) = (true, false);
    }

    /// What to say of invalid bytes.
    pub fn invalid_bytes_message(&self) -> String {
        let encoding = self.decoder.encoding().name();
        format!("the text is not valid {encoding}; name its encoding with --encoding")
    }

    pub fn ended(&self) -> bool {
        self.ended
    }

    /// Says so if the encoding was a guess.
    pub fn note(&self) -> Option<&'static str> {
        self.guessed.then_some("not UTF-8, so read as Windows-1252; --encoding names another")
    }

    /// Adds a block to `text`, the unparsed rest that begins on `line`. A long rest is doubled,
    /// so that parsing it again and again stays linear.
    pub fn extend(&mut self, text: &mut String, line: u64) -> Result<()> {
        if self.ended {
            return Ok(());
        }
        ensure!(
            text.len() < MAX_RECORD_BYTES,
            "line {line}: the row is longer than 256 MiB; is a quote or a bracket left open?"
        );
        let wanted = BLOCK_BYTES.max(text.len());
        self.bytes.reserve(wanted);
        self.ended =
            self.source.by_ref().take(wanted as u64).read_to_end(&mut self.bytes)? < wanted;

        if self.undecided && !self.bytes.is_ascii() {
            self.decide()?;
        }

        let mut rest = self.bytes.as_slice();
        loop {
            let start = text.len();
            text.reserve(rest.len() + 16);
            let (result, read) =
                self.decoder.decode_to_string_without_replacement(rest, text, self.ended);
            self.lines += memchr::memchr_iter(b'\n', &text.as_bytes()[start..]).count();
            rest = &rest[read..];
            match result {
                DecoderResult::InputEmpty => break,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) if self.substitutes => text.push(SUBSTITUTE),
                DecoderResult::Malformed(..) => {
                    let skip = if self.is_json { ", or give --skip-bad-lines" } else { "" };
                    bail!("line {}: {}{skip}", self.lines + 1, self.invalid_bytes_message())
                }
            }
        }
        self.bytes.clear();
        // DOS programs end a file with Ctrl-Z.
        if self.ended && text.ends_with('\x1A') {
            text.pop();
        }
        Ok(())
    }

    /// Settles the encoding at the first block that is not ASCII. A block with both UTF-8
    /// characters and invalid bytes stays UTF-8, and fails: either reading would garble it.
    fn decide(&mut self) -> Result<()> {
        // The block may end in the middle of its only such character.
        self.source.by_ref().take(3).read_to_end(&mut self.bytes)?;
        self.undecided = false;
        self.guessed = self.bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii());
        if self.guessed {
            self.decoder = WINDOWS_1252.new_decoder_without_bom_handling();
        }
        Ok(())
    }
}
