//! FSST: each byte of code stands for up to eight bytes of text.
//!
//! The `fsst` crate compresses. Decoding is done here, because it must not trust its input.

use dally_memory::Buf;

use crate::cursor::Cursor;
use crate::error::{Result, corrupt};

/// The code before a byte that stands for itself.
const ESCAPE: u8 = 255;

/// What each code stands for.
#[derive(Clone, Debug)]
pub(crate) struct Symbols {
    count: usize,
    texts: [u64; 256],
    lengths: [u8; 256],
}

impl Symbols {
    fn new(count: usize) -> Box<Self> {
        Box::new(Self { count, texts: [0; 256], lengths: [0; 256] })
    }

    pub fn of(compressor: &fsst::Compressor) -> Box<Self> {
        let mut symbols = Self::new(compressor.n_symbols());
        for code in 0..symbols.count {
            symbols.texts[code] = compressor.symbol_table()[code].to_u64();
            symbols.lengths[code] = compressor.symbol_lengths()[code];
        }
        symbols
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.push(self.count as u8);
        for (text, length) in self.texts.iter().zip(self.lengths).take(self.count) {
            out.push(length);
            out.extend_from_slice(&text.to_le_bytes()[..length.into()]);
        }
    }

    pub fn read(from: &mut Cursor) -> Result<Box<Self>> {
        let mut symbols = Self::new(from.byte()?.into());
        for code in 0..symbols.count {
            let length = from.count(8)?;
            let text = from.take(length)?;
            symbols.texts[code] =
                text.iter().rev().fold(0, |all, byte| all << 8 | u64::from(*byte));
            symbols.lengths[code] = length as u8;
        }
        Ok(symbols)
    }

    /// Appends the first `length` bytes of the text that `codes` stand for.
    pub fn decode(&self, mut codes: &[u8], length: usize, out: &mut Buf) -> Result<()> {
        let (to, mut at) = (out.grow_padded::<u8>(length), 0);
        let put = |code: u8, to: &mut [u8], at: &mut usize| {
            to[*at..*at + 8].copy_from_slice(&self.texts[code as usize].to_le_bytes());
            *at += usize::from(self.lengths[code as usize] & 15);
        };
        while at < length {
            if let Some((eight, rest)) = codes.split_first_chunk::<8>() {
                let word = u64::from_le_bytes(*eight);
                let escapes =
                    (!word).wrapping_sub(0x0101_0101_0101_0101) & word & 0x8080_8080_8080_8080;
                if escapes == 0 {
                    let window: &mut [u8; 128] = to[at..].first_chunk_mut().expect("padded");
                    let mut used = 0;
                    eight.iter().for_each(|code| put(*code, window, &mut used));
                    (at, codes) = (at + used, rest);
                    continue;
                }
                let plain = escapes.trailing_zeros() as usize / 8;
                eight[..plain].iter().for_each(|code| put(*code, to, &mut at));
                codes = &codes[plain..];
            }
            match *codes {
                [ESCAPE, byte, ..] => {
                    to[at] = byte;
                    (at, codes) = (at + 1, &codes[2..]);
                }
                [code @ ..=254, ..] => {
                    put(code, to, &mut at);
                    codes = &codes[1..];
                }
                _ => return Err(corrupt("compressed text ends too soon")),
            }
        }
        Ok(())
    }
}
