//! Text that draws on at most 16 bytes, such as hexadecimal ids and numbers, in four bits a byte.
//!
//! Strings of one length may also agree at some positions, as UUIDs do in their hyphens. A
//! *template* holds those bytes, and only the others are stored. With the template `id-??` and the
//! alphabet `0123456789`, the text `id-07id-42` is the two bytes `0x70, 0x24`.

use std::ops::Range;
use std::sync::OnceLock;

use dally_memory::{Buf, Scratch};

use crate::cursor::{Cursor, Put};
use crate::error::{Result, corrupt};
use crate::kernels::nibbles::expand;
use crate::kernels::wide;

/// The longest template, which has a bit of a `u128` for each position.
const LONGEST: usize = 128;
/// Most text shows within this many strings that it has too many distinct bytes.
const GLANCE: usize = 8;
/// Digits are moved into a template this many at a time.
const STEP: usize = 16;

/// How a stream's text is packed.
#[derive(Clone, Debug)]
pub(crate) struct Digits {
    alphabet: [u8; 16],
    /// Repeats over the text of a chunk.
    template: Vec<u8>,
    /// The positions of the template at which a digit stands.
    mask: u128,
    steps: OnceLock<Vec<Step>>,
}

/// Writes a run of digits and the fixed bytes after it. The next step overwrites what is too much.
#[derive(Clone, Debug)]
struct Step {
    /// Where it starts in the template, and among the template's digits.
    at: usize,
    used: usize,
    /// All ones for each byte that is a digit.
    kept: [u8; STEP],
    fixed: [u8; STEP],
}

impl Digits {
    /// `None` if the strings have too many distinct bytes.
    pub fn find(offsets: &[u32], data: &[u8]) -> Option<Box<Self>> {
        let glance = &offsets[..offsets.len().min(GLANCE + 1)];
        Self::survey(glance, &data[..glance[glance.len() - 1] as usize])?;
        Self::survey(offsets, data).filter(|_| !data.is_empty()).map(Box::new)
    }

    fn survey(offsets: &[u32], data: &[u8]) -> Option<Self> {
        let length = offsets.get(1).map_or(0, |end| *end as usize);
        let is_even = || offsets.windows(2).all(|ends| (ends[1] - ends[0]) as usize == length);
        let (mut template, mut mask, mut seen) = (vec![0], 1, [false; 256]);
        if (2..=LONGEST).contains(&length) && is_even() {
            let (first, mut differences) = (&data[..length], vec![0; length]);
            wide!(for string in data.chunks_exact(length) {
                let pairs = string.iter().zip(first);
                differences.iter_mut().zip(pairs).for_each(|(all, (a, b))| *all |= a ^ b);
            });
            if differences.contains(&0) {
                let varying = differences.iter().enumerate().filter(|(_, bits)| **bits != 0);
                (template, mask) = (first.to_vec(), varying.map(|(at, _)| 1 << at).sum());
            }
        }
        let mut digits = Self { alphabet: [0; 16], template, mask, steps: OnceLock::new() };
        let mut spare = Vec::new();
        for (number, piece) in data.chunks(digits.template.len() << 8).enumerate() {
            let piece = digits.only_digits(piece, &mut spare);
            if number > 0 && digits.has_all(piece) {
                continue;
            }
            piece.iter().for_each(|byte| seen[usize::from(*byte)] = true);
            let mut used = (0..=255).filter(|byte| seen[usize::from(*byte)]);
            // The last byte fills the unused places, so that the alphabet ascends and has no other.
            let mut last = 0;
            for place in &mut digits.alphabet {
                last = used.next().unwrap_or(last);
                *place = last;
            }
            if used.next().is_some() {
                return None;
            }
        }
        Some(digits)
    }

    /// The bytes of `text` that are digits, which are gathered in `spare` unless they are all.
    fn only_digits<'a>(&self, text: &'a [u8], spare: &'a mut Vec<u8>) -> &'a [u8] {
        let (length, each) = (self.template.len(), self.mask.count_ones() as usize);
        if each == length {
            return text;
        }
        // Each step copies too much, which the next overwrites.
        let (count, steps) = (self.count(text.len()), self.steps.get_or_init(|| self.cut()));
        spare.resize(count + STEP, 0);
        for string in 0..text.len() / length {
            for Step { at, used, .. } in steps {
                let (from, to) =
                    (&text[string * length + at..], &mut spare[string * each + used..]);
                match from.first_chunk::<STEP>() {
                    Some(step) => to[..STEP].copy_from_slice(step),
                    None => to[..from.len()].copy_from_slice(from),
                }
            }
        }
        &spare[..count]
    }

    fn has_all(&self, digits: &[u8]) -> bool {
        let alphabet = self.alphabet;
        wide!(digits.iter().fold(true, move |all, byte| {
            all & alphabet.iter().fold(false, |any, own| any | (own == byte))
        }))
    }

    /// How many digits `bytes` of text have, which are whole templates.
    pub fn count(&self, bytes: usize) -> usize {
        bytes / self.template.len() * self.mask.count_ones() as usize
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.alphabet);
        out.sized(&self.template);
        out.extend(&self.mask.to_le_bytes()[..self.template.len().div_ceil(8)]);
    }

    pub fn read(from: &mut Cursor) -> Result<Box<Self>> {
        let (alphabet, template) = (bytemuck::pod_read_unaligned(from.take(16)?), from.bytes()?);
        if !(1..=LONGEST).contains(&template.len()) {
            return Err(corrupt(format!("a template of {} bytes", template.len())));
        }
        let bytes = from.take(template.len().div_ceil(8))?.iter().rev();
        let mask = bytes.fold(0, |mask, byte| mask << 8 | u128::from(*byte));
        let mask = mask & u128::MAX >> (LONGEST - template.len());
        Ok(Box::new(Self { alphabet, template: template.to_vec(), mask, steps: OnceLock::new() }))
    }

    /// The alphabet must ascend, as it does if it was [found](Self::find).
    pub fn encode(&self, text: &[u8], out: &mut Vec<u8>) {
        let (mut spare, start, alphabet) = (Vec::new(), out.len(), self.alphabet);
        let number = move |byte: &u8| alphabet.iter().map(|own| u8::from(own < byte)).sum::<u8>();
        let digits = self.only_digits(text, &mut spare);
        let mut numbers = vec![0; digits.len().next_multiple_of(2)];
        out.resize(start + numbers.len() / 2, 0);
        wide! {
            numbers.iter_mut().zip(digits).for_each(|(to, byte)| *to = number(byte));
            let pairs = out[start..].iter_mut().zip(numbers.as_chunks().0);
            pairs.for_each(|(to, [low, high])| *to = low | high << 4);
        }
    }

    /// The digits of a chunk that has `total` bytes of text.
    pub fn take<'a>(&self, from: &mut Cursor<'a>, total: usize) -> Result<&'a [u8]> {
        if !total.is_multiple_of(self.template.len()) {
            return Err(corrupt("text does not fill its template"));
        }
        from.take(self.count(total).div_ceil(2))
    }

    /// Appends `span` of the text that `packed` stands for.
    pub fn decode(&self, packed: &[u8], span: Range<usize>, out: &mut Buf, scratch: &mut Scratch) {
        let (length, each) = (self.template.len(), self.mask.count_ones() as usize);
        let (first, end) = (span.start / length, span.end.div_ceil(length));
        let (bytes, (digits, scratch)) =
            (first * each / 2..(end * each).div_ceil(2), scratch.split());
        expand(&packed[bytes.clone()], &self.alphabet, digits.grow(2 * bytes.len()));
        let digits = &digits.padded()[first * each % 2..];
        if each == length {
            return out.extend(&digits[span.start - first * length..][..span.len()]);
        }
        if span == (first * length..end * length) {
            return self.fill(digits, end - first, out);
        }
        let whole = scratch.split().0;
        self.fill(digits, end - first, whole);
        out.extend(&whole.items::<u8>()[span.start - first * length..][..span.len()]);
    }

    /// Appends the template `times` over, with `digits` in it.
    fn fill(&self, digits: &[u8], times: usize, out: &mut Buf) {
        let (length, each) = (self.template.len(), self.mask.count_ones() as usize);
        let (out, steps) =
            (out.grow_padded::<u8>(times * length), self.steps.get_or_init(|| self.cut()));
        for string in 0..times {
            let (digits, out) = (&digits[string * each..], &mut out[string * length..]);
            for Step { at, used, kept, fixed } in steps {
                let from = u128::from_ne_bytes(*digits[*used..].first_chunk().expect("padded"));
                let bytes = from & u128::from_ne_bytes(*kept) | u128::from_ne_bytes(*fixed);
                *out[*at..].first_chunk_mut().expect("padded") = bytes.to_ne_bytes();
            }
        }
    }

    fn cut(&self) -> Vec<Step> {
        let (mut steps, mut at, mut used) = (Vec::new(), 0, 0);
        while at < self.template.len() {
            let run = ((self.mask >> at).trailing_ones() as usize).min(STEP);
            let gap = self.mask.checked_shr((at + run) as u32).unwrap_or(0).trailing_zeros();
            let span = (run + gap as usize).min(STEP).min(self.template.len() - at);
            let mut step = Step { at, used, kept: [0; STEP], fixed: [0; STEP] };
            step.kept[..run].fill(u8::MAX);
            step.fixed[run..span].copy_from_slice(&self.template[at + run..at + span]);
            steps.push(step);
            (at, used) = (at + span, used + run);
        }
        steps
    }
}
