use bytes::Bytes;
use dally_memory::{Buf, Scratch};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::bits::{Bits, Presence};
use crate::extents::Extents;
use crate::pick::Pick;
use crate::statistics::Order;
use crate::values::{Kind, Shape, Values};

fn identities(values: &Values, rows: impl Iterator<Item = usize>) -> Vec<u8> {
    let mut out = Vec::new();
    rows.for_each(|row| values.identity(row, &mut out));
    out
}

fn stored(values: &Values, shape: &Shape, effort: Effort) -> (Stream, Extents) {
    let settings = Settings { effort, chunk_bytes: 256, order: None };
    let Encoded { mut stream, body, head } = encode(values, shape, settings);
    let mut bytes: Vec<u8> = body.iter().flat_map(|part| part.as_ref().to_vec()).collect();
    stream.head = stream.body.end..stream.body.end + stream.head.end;
    bytes.extend(head);
    let mut extents = Extents::default();
    extents.extend([(0, Bytes::from(bytes))]);
    (stream, extents)
}

#[test]
fn a_chunk_that_was_not_loaded_is_an_error_unless_an_index_vouched_for_it() {
    let (mut rng, scratch) = (SmallRng::seed_from_u64(8), &mut Scratch::default());
    let numbers = Vec::from_iter((0..3000).map(|_| rng.random::<u32>()));
    let (values, shape) =
        (Values::indices(&numbers).optional(Presence::All(3000)), Shape::INDEX.optional());
    let (stream, extents) = stored(&values, &shape, Effort::Fast);
    let mut present = |coverage, rows, needed| {
        let index = StreamIndex::read(&stream, &shape, &extents, scratch).unwrap();
        let (loaded, mut out) =
            (LoadedStream::new(index, coverage, 2, &extents), Values::new(&shape));
        let decoded = loaded.decode_around(&extents, (rows, needed), &mut out, scratch);
        decoded.map(|()| out.present().1.len()).map_err(|error| error.to_string())
    };
    let (ends, all) = (Pick::rows(&[5, 2900]), Pick::rows(&[5, 1500, 2900]));
    assert_eq!(present(Coverage::Whole, all, all), Ok(3));
    assert!(present(Coverage::Rows(ends), all, all).unwrap_err().contains("row 1500"));
    assert_eq!(present(Coverage::Rows(ends), all, ends), Ok(2));
    assert_eq!(present(Coverage::Listed(ends), all, all), Ok(2));
}

fn round_trip(values: &Values, shape: &Shape) -> u64 {
    fast_and_compact_sizes(values, shape)[0]
}

/// Checks ranges and scattered rows under both efforts.
fn fast_and_compact_sizes(values: &Values, shape: &Shape) -> [u64; 2] {
    let (mut rng, scratch) = (SmallRng::seed_from_u64(7), &mut Scratch::default());
    let sizes = [Effort::Fast, Effort::Compact].map(|effort| {
        let (stream, extents) = stored(values, shape, effort);
        for share in [1.0, 0.5, 0.02, 0.001] {
            let all = 0..values.len() as u32;
            let rows: Vec<u32> = all.filter(|_| rng.random_bool(share)).collect();
            let start = rng.random_range(0..=values.len());
            for pick in [Pick::rows(&rows), Pick::Range(start, values.len().min(start + 300))] {
                let index = StreamIndex::read(&stream, shape, &extents, scratch).unwrap();
                let mut reader =
                    LoadedStream::new(index, Coverage::Rows(pick), pick.len(), &extents);
                reader.decode_dictionaries(&extents, scratch).unwrap();
                let mut out = Values::new(shape);
                reader.decode(&extents, pick, &mut out, scratch).unwrap();
                assert!(identities(&out, 0..out.len()) == identities(values, pick.iter()));
            }
        }
        stream.stored_bytes()
    });
    assert!(sizes[1] <= sizes[0], "compact is larger: {sizes:?}");
    sizes
}

fn bits_per_integer(make: impl FnMut(i64) -> i64) -> f64 {
    let numbers: Vec<i64> = (0..5000).map(make).collect();
    let narrow: Vec<i32> = numbers.iter().map(|number| *number as i32).collect();
    let wide: Vec<i128> = numbers.iter().map(|number| i128::from(*number)).collect();
    let tiny: Vec<u8> = numbers.iter().map(|number| *number as u8).collect();
    let all =
        [(8, Buf::of(&numbers)), (4, Buf::of(&narrow)), (16, Buf::of(&wide)), (1, Buf::of(&tiny))];
    let sizes = all.map(|(width, data)| {
        round_trip(&Values::Fixed { width, data }, &Shape::Fixed(width, Kind::Signed))
    });
    sizes[0] as f64 * 8.0 / 5000.0
}

#[test]
fn each_pattern_of_integers_finds_its_encoding() {
    let mut rng = SmallRng::seed_from_u64(1);
    let pool: Vec<i64> = (0..16).map(|_| rng.random()).collect();
    assert!(bits_per_integer(|_| i64::MIN) < 0.1, "constant");
    assert!(bits_per_integer(|row| 1_000_000 + 7 * row) < 0.2, "delta");
    assert!(bits_per_integer(|row| pool[row as usize / 100 % 16] >> 20) < 1.2, "runs");
    assert!(bits_per_integer(|_| pool[rng.random_range(0..16)]) < 5.0, "dictionary");
    assert!(bits_per_integer(|_| rng.random_range(-500..500) * 86_400) < 11.5, "factor");
    assert!(
        bits_per_integer(|row| rng.random_range(0..8) << if row % 50 == 7 { 40 } else { 0 }) < 6.0
    );
    let mut skewed = || rng.random_range(0..1 << 30) >> rng.random_range(0..20);
    assert!(bits_per_integer(|_| skewed() - 99) < 28.0, "tiers");
    assert!(bits_per_integer(|_| rng.random()) < 66.0, "noise");
    let zipf = |_| rng.random_range(0.0001..1f64).powi(-5) as i64;
    let data = Buf::of(&Vec::from_iter((0..200_000).map(zipf)));
    let bytes = round_trip(&Values::Fixed { width: 8, data }, &Shape::Fixed(8, Kind::Signed));
    assert!(bytes * 8 / 200_000 < 19, "a heavy tail: {bytes} bytes");
}

#[test]
fn a_drop_in_ascending_ids_does_not_widen_a_compact_chunk() {
    let (mut rng, mut id) = (SmallRng::seed_from_u64(3), 1i64 << 40);
    let next = |row| {
        id = if row == 30_999 { 5 } else { id + rng.random_range(0..16) };
        id
    };
    let ids: Vec<i64> = (0..50_000).map(next).collect();
    let values = Values::Fixed { width: 8, data: Buf::of(&ids) };
    let [_, compact] = fast_and_compact_sizes(&values, &Shape::Fixed(8, Kind::Signed));
    assert!(compact < 50_000 / 2 + 500, "{compact} bytes");
}

#[test]
fn outliers_that_the_sample_misses_do_not_widen_skewed_ids() {
    let mut rng = SmallRng::seed_from_u64(5);
    let ids = Vec::from_iter((0..20_000).map(|_| rng.random_range(0.0..16f64).exp2() as i64));
    let sizes = |ids: &[i64]| {
        let values = Values::Fixed { width: 8, data: Buf::of(ids) };
        fast_and_compact_sizes(&values, &Shape::Fixed(8, Kind::Signed))
    };
    let clean = sizes(&ids);
    for outlier in [1 << 30, 1 << 45, i64::MAX, -1_000_000, i64::MIN] {
        let mut ids = ids.clone();
        ids.iter_mut().skip(700).step_by(1000).for_each(|id| *id = outlier);
        for (size, clean) in sizes(&ids).into_iter().zip(clean) {
            assert!(size < clean + clean / 16, "{outlier}: {size} bytes against {clean}");
        }
    }
}

#[test]
fn decimal_floats_keep_every_bit() {
    let odd = [f64::NAN, -0.0, f64::INFINITY, f64::from_bits(0xFFF0_0000_0000_1234), 1e300, 1e-310];
    let mut rng = SmallRng::seed_from_u64(2);
    let price = |row: usize| match row % 100 {
        9 => odd[row / 100 % odd.len()],
        _ => f64::from(rng.random_range(-30_000..30_000)) / 100.0,
    };
    let doubles: Vec<f64> = (0..5000).map(price).collect();
    let singles: Vec<f32> = doubles.iter().map(|value| *value as f32).collect();
    for (width, data) in [(8, Buf::of(&doubles)), (4, Buf::of(&singles))] {
        let bytes = round_trip(&Values::Fixed { width, data }, &Shape::Fixed(width, Kind::Float));
        assert!(bytes * 8 / 5000 < 20, "{bytes}");
    }
}

#[test]
fn every_pattern_of_presence_round_trips() {
    let mut rng = SmallRng::seed_from_u64(3);
    let mut patterns: Vec<Bits> = vec![(0..9000).map(|row| row / 700 % 2 == 1).collect()];
    for share in [0.0, 0.003, 0.5, 0.997, 1.0] {
        patterns.push((0..9000).map(|_| rng.random_bool(share)).collect());
    }
    for bits in patterns {
        round_trip(&Values::Bool(bits.clone()), &Shape::Bool);
        let (mut offsets, mut end) = (Buf::of(&[0u32]), 0u32);
        for _ in 0..bits.count() {
            end += rng.random_range(0..4);
            offsets.push(end);
        }
        let items: Vec<u32> = (0..end).map(|_| rng.random_range(0..1000)).collect();
        let lists = Values::indices(&items).lists(offsets).optional(Presence::Some(bits));
        round_trip(&lists, &Shape::INDEX.list().optional());
    }
}

#[test]
fn text_shrinks() {
    let mut rng = SmallRng::seed_from_u64(4);
    let words = ["deferred ", "column ", "stripe ", "é", "\u{1F980}", "key", "\0"];
    for (distinct, most) in [(20, 0.1), (usize::MAX, 0.55)] {
        let mut text = Values::new(&Shape::Bytes);
        for row in 0..4000 {
            let mut rng = SmallRng::seed_from_u64((rng.random::<u32>() as usize % distinct) as u64);
            let mut item = Vec::from(if row % 9 == 0 { "" } else { words[rng.random_range(0..7)] });
            (0..6).for_each(|_| item.extend(words[rng.random_range(0..7)].bytes()));
            item.push(rng.random());
            text.push_item(&item);
        }
        assert!((round_trip(&text, &Shape::Bytes) as f64) < text.weight() as f64 * most);
    }
}

#[test]
fn bounds_put_nan_on_top_and_join_the_zeros() {
    let bounds = |values: &[f32]| {
        let settings =
            Settings { effort: Effort::Fast, chunk_bytes: 256, order: Some(Order::Float) };
        let values = Values::Fixed { width: 4, data: Buf::of(values) };
        let stream = encode(&values, &Shape::Fixed(4, Kind::Float), settings).stream;
        let (min, max) = stream.bounds.unwrap();
        let read = |bound: Vec<u8>| f32::from_le_bytes(bound.try_into().unwrap());
        format!("{} {} {}", read(min), read(max), stream.nans)
    };
    assert_eq!(bounds(&[3.0, -f32::NAN, -2.5]), "-2.5 NaN 1");
    assert_eq!(bounds(&[-0.0]), "0 0 0");
    assert_eq!(bounds(&[-1.0, f32::NEG_INFINITY]), "-inf -1 0");
}
