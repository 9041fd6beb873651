//! Cutting values into sealed chunks.

use bytes::Bytes;
use dally_memory::Buf;

use super::{Effort, Stream, bounds, zones};
use crate::bits::Presence;
use crate::checksum::{Blocks, Sealed, crc32c};
use crate::cursor::Put;
use crate::encoding::recipe::Recipe;
use crate::encoding::{Chooser, Encoder, Store, zstd};
use crate::limits::{MAX_CHUNK_SHIFT, MAX_WEIGHT};
use crate::statistics::Order;
use crate::values::{Shape, Values};

const PAGE_BYTES: usize = 512;
/// zstd finds little to share in less, and costs more to start than it saves.
const ZSTD_CHUNK_BYTES: usize = 16 << 10;
const COMPACT_CHUNK_BYTES: usize = 128 << 10;
const LEAST_ZSTD_BYTES: f64 = 256.0;
/// zstd is taken where it leaves under this share of the best light encoding.
const ZSTD_SHARE: f64 = 0.65;
/// With no FSST to turn to, it is taken sooner, unless the chunks are too small for it.
const ALONE_ZSTD_SHARE: f64 = 0.85;
const LEAST_ALONE_ZSTD_BYTES: usize = 4 << 10;
/// A stripe of so few rows is soon read in any case, so a stream's text up to this size takes zstd
/// where it leaves under this share.
const SMALL_TEXT: (usize, f64, f64) = (1 << 14, (64 << 10) as f64, 0.9);
/// In a stream below this size, where zstd leaves over this share, FSST is not worth training.
const UNTRAINED: (f64, f64) = ((32 << 10) as f64, 0.7);
/// Fewer bytes of packed numbers so seldom shrink that they are not worth a trial.
const LEAST_TRIED_NUMBER_BYTES: f64 = 2048.0;
/// Bounds what decoding one row can cost when values encode to almost nothing.
const MOST_CHUNK_WEIGHT: usize = 1 << 20;
/// Differences and runs are decoded from a chunk's start by each batch that ends within it.
const MOST_FAST_CHUNK_WEIGHT: usize = 64 << 10;
/// Lists that share items get larger chunks, up to this many rows and bytes.
const MOST_SHARING_SHIFT: u8 = 12;
const MOST_SHARING_CHUNK_BYTES: usize = 1 << 20;

/// How to encode a stream.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Speed or size.
    pub effort: Effort,
    /// The size to aim for in chunks that are not compressed.
    pub chunk_bytes: usize,
    /// How the values are ordered, if they are to have bounds.
    pub order: Option<Order>,
}

/// A stream that has no position yet.
#[derive(Default)]
pub struct Encoded {
    /// Its entry, with body and head both at zero.
    pub stream: Stream,
    /// The body, in parts.
    pub body: Vec<Bytes>,
    /// The head and the zones.
    pub head: Vec<u8>,
}

/// Encodes `values`, whose weight is within the limit.
pub fn encode(values: &Values, shape: &Shape, settings: Settings) -> Encoded {
    let encoded = encode_once(values, shape, settings);
    if settings.effort != Effort::Compact {
        return encoded;
    }
    // Small chunks follow values that drift more closely than large ones can.
    let fast = encode_once(values, shape, Settings { effort: Effort::Fast, ..settings });
    std::cmp::min_by_key(fast, encoded, |encoded| encoded.stream.stored_bytes())
}

fn encode_once(values: &Values, shape: &Shape, settings: Settings) -> Encoded {
    let (mut head, mut body) = (Vec::new(), Vec::new());
    let store = Store::default();
    let mut chooser = Chooser::new(settings.effort, settings.effort != Effort::Alone, &store);
    let is_short = values.len() <= SMALL_TEXT.0;
    let (chunks, chunk_shift) =
        section((values, shape), &mut chooser, (settings, is_short), &mut head);
    for (entries, shape) in &chooser.dictionaries {
        let store = Store::default();
        let mut chooser = Chooser::new(settings.effort, false, &store);
        let settings = Settings { chunk_bytes: PAGE_BYTES, ..settings };
        head.varint(entries.len() as u64);
        body.push(section((entries, shape), &mut chooser, (settings, is_short), &mut head).0);
    }
    body.push(chunks);
    let body_length: usize = body.iter().map(Buf::len).sum();
    let (head_length, head_checksum) = (head.len(), crc32c(&head));
    let distinct = chooser.dictionaries.first().map(|(entries, _)| entries);
    let mut survey = zones::survey(values, distinct, settings.order);
    if !survey.zones.is_empty() {
        zones::seal(&mut survey.zones, head_checksum);
        head.append(&mut survey.zones);
    }
    let stream = Stream {
        body: 0..body_length as u64,
        head: 0..head_length as u64,
        head_checksum,
        zones_length: (head.len() - head_length) as u32,
        rows: values.len() as u32,
        weight: values.weight() as u32,
        present: if let Values::Optional { values, .. } = values { values } else { values }.len()
            as u32,
        nulls: survey.nulls as u32,
        nans: survey.nans as u32,
        bounds: survey.bounds,
        chunk_shift,
        slot: 0,
        distinct_rows: None,
        fields: Vec::new(),
    };
    Encoded { stream, body: body.into_iter().map(Buf::into_bytes).collect(), head }
}

impl Encoded {
    /// Has the entry describe a stripe in which each of `values`, an `Optional` or lists, stands
    /// for as many rows as `times` says.
    pub fn repeat(&mut self, values: &Values, times: &[u32], order: Option<Order>) {
        let sum = |present: &Presence| {
            present
                .bits()
                .map_or(times.iter().sum(), |bits| bits.ones().map(|row| times[row]).sum())
        };
        let (stream, (present, inner)) = (&mut self.stream, values.present());
        let (rows, before) = (times.iter().sum(), stream.rows);
        let outer = if let Values::Optional { present, .. } = values { present } else { &present };
        (stream.rows, stream.present, stream.nulls) = (rows, sum(outer), rows - sum(&present));
        let (mut weight, has_nans) = (stream.weight as usize, std::mem::take(&mut stream.nans) > 0);
        let weights = inner.weights_before(&Vec::from_iter(0..=inner.len() as u32));
        for (index, row) in present.into_bits().ones().enumerate() {
            weight += (times[row] as usize - 1) * (weights[index + 1] - weights[index]);
            let found =
                order.filter(|_| has_nans).and_then(|by| bounds::find(inner, index..index + 1, by));
            stream.nans += found.map_or(0, |(_, nans)| nans as u32 * times[row]);
        }
        weight += if stream.present < rows { (rows - before) as usize / 8 } else { 0 };
        (stream.weight, stream.zones_length) = (weight.min(MAX_WEIGHT) as u32, 0);
        self.head.truncate(stream.head.end as usize);
    }
}

/// The shift that cuts `bytes` of `rows` into chunks of about `target`.
fn shift_for(rows: usize, bytes: f64, target: usize) -> u8 {
    let ideal = rows as f64 * target as f64 / bytes.max(1.0);
    (ideal.log2().round().max(0.0) as u8).min(MAX_CHUNK_SHIFT)
}

/// Encodes one run of chunks and describes it in `head`. Returns the chunks and their shift.
fn section<'a>(
    (values, shape): (&'a Values, &Shape),
    chooser: &mut Chooser<'a>,
    (settings, is_short): (Settings, bool),
    head: &mut Vec<u8>,
) -> (Buf, u8) {
    let (rows, mut encoder) = (values.len(), chooser.choose(values, shape));
    let is_small = is_short && chooser.bytes <= SMALL_TEXT.1 && encoder.has_text();
    let zstd = match settings.effort {
        Effort::Compact => (9, 0.97),
        Effort::Alone if settings.chunk_bytes < LEAST_ALONE_ZSTD_BYTES => (1, 0.0),
        Effort::Alone => (1, ALONE_ZSTD_SHARE),
        _ => (1, if is_small { SMALL_TEXT.2 } else { ZSTD_SHARE }),
    };
    let (level, bytes) =
        choose_compression(&mut encoder, (rows, chooser.bytes), settings.effort, zstd);
    let target = match (settings.effort, level) {
        (Effort::Compact, _) => COMPACT_CHUNK_BYTES,
        (Effort::Brief, Some(_)) => 4 * ZSTD_CHUNK_BYTES,
        (Effort::Brief, None) => 2 * settings.chunk_bytes,
        (Effort::Fast, Some(_)) => ZSTD_CHUNK_BYTES,
        (Effort::Fast, None) | (Effort::Alone, _) => settings.chunk_bytes,
    };
    let is_light = settings.effort == Effort::Fast && level.is_none();
    let most = if is_light { MOST_FAST_CHUNK_WEIGHT } else { MOST_CHUNK_WEIGHT };
    let by_weight = shift_for(rows, values.weight() as f64, most);
    let sharing = shift_for(rows, chooser.most_chunks, 1).min(MOST_SHARING_SHIFT);
    let largest = if settings.effort == Effort::Alone { target } else { MOST_SHARING_CHUNK_BYTES };
    let sharing = sharing.min(shift_for(rows, bytes, largest));
    let mut shift = shift_for(rows, bytes, target).min(by_weight).max(sharing);
    let mut sealed = chunks(&mut encoder, rows, shift, level, bytes);
    // Values that crowd into a few rows leave most bytes in chunks that are far too large.
    let squares: f64 = sizes(&sealed).map(|size| (size as f64).powi(2)).sum();
    let excess = squares / sealed.bytes.len().max(1) as f64 / target as f64;
    let finest = shift_for(rows, bytes, target / 16).max(sharing);
    if excess > 4.0 && shift > finest && settings.effort != Effort::Brief {
        shift = shift.saturating_sub(excess.log2() as u8).max(finest);
        sealed = chunks(&mut encoder, rows, shift, level, bytes);
    }
    head.extend(sealed.salt.to_le_bytes());
    head.extend([shift, level.is_some().into()]);
    encoder.plan().write(head);
    Recipe::Packed.encode(&sizes(&sealed).collect::<Vec<_>>(), head);
    (sealed.bytes, shift)
}

fn sizes(sealed: &Sealed) -> impl Iterator<Item = i64> {
    let starts = std::iter::once(&0).chain(&sealed.ends);
    sealed.ends.iter().zip(starts).map(|(end, start)| i64::from(end - start))
}

/// Settles on zstd, FSST or neither. Returns zstd's level, and the size before it.
fn choose_compression(
    encoder: &mut Encoder,
    (rows, bytes): (usize, f64),
    effort: Effort,
    (level, demand): (i32, f64),
) -> (Option<i32>, f64) {
    let is_worth_trying = effort == Effort::Compact || encoder.has_text();
    if bytes < if is_worth_trying { LEAST_ZSTD_BYTES } else { LEAST_TRIED_NUMBER_BYTES } {
        return (None, bytes);
    }
    if effort == Effort::Brief {
        return (encoder.has_text().then_some(1), bytes);
    }
    let count = rows.min(1 << shift_for(rows, bytes, ZSTD_CHUNK_BYTES));
    let (start, mut sample, mut squeezed) = ((rows - count) / 2, Vec::new(), Vec::new());
    encoder.chunk(start..start + count, &mut Vec::new(), &mut sample);
    if sample.len() < LEAST_ZSTD_BYTES as usize {
        encoder.chunk(0..rows, &mut Vec::new(), &mut sample);
    }
    sample.truncate(4 * ZSTD_CHUNK_BYTES);
    zstd::deflate(&sample, 1, &mut squeezed);
    let with_zstd = bytes * squeezed.len() as f64 / sample.len().max(1) as f64;
    let is_hopeless = bytes < UNTRAINED.0 && with_zstd > bytes * UNTRAINED.1;
    let may_shrink = effort == Effort::Fast && !is_hopeless;
    let light = if may_shrink { bytes - encoder.add_fsst() } else { bytes };
    if with_zstd < light * demand {
        encoder.remove_fsst();
        return (Some(level), bytes);
    }
    (None, light)
}

fn chunks(encoder: &mut Encoder, rows: usize, shift: u8, level: Option<i32>, bytes: f64) -> Sealed {
    let mut blocks =
        Blocks::with_capacity(if level.is_some() { 0 } else { (bytes * 1.1) as usize });
    let (mut numbers, mut chunk, mut squeezed) = (Vec::new(), Vec::new(), Vec::new());
    for start in (0..rows).step_by(1 << shift) {
        chunk.clear();
        encoder.chunk(start..rows.min(start + (1 << shift)), &mut numbers, &mut chunk);
        if let Some(level) = level {
            zstd::deflate(&chunk, level, &mut squeezed);
        }
        blocks.push(if level.is_some() { &squeezed } else { &chunk });
    }
    blocks.seal()
}
