use arrow_array::builder::make_view;
use arrow_array::{Array, StringArray, StringViewArray};
use dally_memory::Buf;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

#[cfg(target_arch = "x86_64")]
use super::Level;
use super::arrays::{repeat_text, views_of};
use super::copy::{STEP_PADDING, copy_slices};
use super::pack::{Lane, Run, WIDEST, pack, unpack, unpack_portable};
use super::{deposit, listing, nibbles, tiers, transpose, wide};
use crate::bits::low_bits;

#[cfg(target_arch = "x86_64")]
thread_local! {
    /// The highest level that this thread's kernels use.
    pub(super) static CEILING: std::cell::Cell<Level> = const { std::cell::Cell::new(Level::Avx512) };
}

/// Runs `check` at each level that the processor has, and prints which those are.
pub(super) fn at_each_level(check: impl Fn()) {
    #[cfg(target_arch = "x86_64")]
    for level in [Level::Portable, Level::Avx2, Level::Avx512] {
        CEILING.set(level);
        if Level::current() == level {
            println!("{level:?}: running");
            check();
        } else {
            println!("{level:?}: skipped, as it is missing or switched off");
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    check();
}

fn check_unpacking<T: Lane + PartialEq + std::fmt::Debug>() {
    let mut rng = SmallRng::seed_from_u64(1);
    for width in (0..=WIDEST).chain([64]) {
        for (first, count) in (0..17).flat_map(|first| (0..=80).map(move |count| (first, count))) {
            let base: i64 = rng.random();
            let values: Vec<i64> = (0..first + count + rng.random_range(0..3))
                .map(|_| base.wrapping_add((rng.random::<u64>() & low_bits(width)) as i64))
                .collect();
            let mut packed = Vec::new();
            pack(&values, base, width, &mut packed);
            packed.resize(packed.len() + rng.random_range(0..3) * 40, 0xFF);
            let run = Run { width, base: base as u64, first, count };
            let expected: Vec<T> =
                values[first..first + count].iter().map(|v| T::wrap(*v as u64)).collect();
            for kernel in [unpack::<T>, unpack_portable::<T>] {
                let mut out = vec![T::wrap(7); count + 32];
                let room = count + rng.random_range(0..20);
                kernel(&packed, run, &mut out[..room]);
                assert_eq!(out[..count], expected, "width {width}, from {first}");
                assert!(out[room..].iter().all(|value| *value == T::wrap(7)), "wrote past the end");
            }
        }
    }
}

#[test]
fn all_unpackers_undo_packing_at_every_width() {
    at_each_level(check_unpacking::<u32>);
    at_each_level(check_unpacking::<u64>);
}

fn check_tiers<T: Lane + PartialEq + std::fmt::Debug>() {
    let mut rng = SmallRng::seed_from_u64(6);
    let widths = (0..=WIDEST).flat_map(|low| (0..=32.min(64 - low)).map(move |high| (low, high)));
    for (low, high) in widths.flat_map(|widths| [widths; 8]) {
        let spare = rng.random_range(0..3) * 40;
        let lows = Vec::from_iter((0..16 * low + spare).map(|_| rng.random()));
        let flags = Vec::from_iter((0..16 + rng.random_range(0..6)).map(|_| rng.random()));
        let parts = [(); 144].map(|()| (rng.random::<u64>() & low_bits(high)) as u32);
        let highs = tiers::Highs { flags: tiers::Flags(&flags), parts: &parts, width: high };
        let first = rng.random_range(0..128);
        let count = rng.random_range(0..=128 - first);
        let highs =
            tiers::Highs { parts: &parts[..highs.flags.count(first..first + count) + 16], ..highs };
        let run = Run { width: low, base: rng.random(), first, count };
        let [fast, plain] = [tiers::unpack::<T>, tiers::in_two_passes::<T>].map(|kernel| {
            let mut out = vec![T::wrap(7); count + rng.random_range(0..20)];
            kernel(&lows, run, highs, &mut out);
            out[..count].to_vec()
        });
        assert_eq!(fast, plain, "{low} and {high} bits, from {first}");
    }
}

#[test]
fn unpacking_tiers_equals_its_portable_twin() {
    at_each_level(check_tiers::<u32>);
    at_each_level(check_tiers::<u64>);
}

#[test]
fn deposit_equals_its_portable_twin() {
    let mut rng = SmallRng::seed_from_u64(2);
    let source: Vec<u64> = (0..50).map(|_| rng.random()).collect();
    let mask: Vec<u64> = (0..48).map(|_| rng.random()).chain([0, u64::MAX]).collect();
    assert_eq!(deposit::deposit(&source, &mask), deposit::portable(&source, &mask));
    assert_eq!(deposit::portable(&[0b101], &[0b1101_0000]), [0b1001_0000]);
}

#[test]
fn transposing_swaps_rows_and_columns() {
    let mut rng = SmallRng::seed_from_u64(3);
    let square: [u64; 64] = std::array::from_fn(|_| rng.random());
    let (mut portable, mut accelerated) = (square, square);
    transpose::transpose(&mut portable);
    wide!(transpose::transpose(&mut accelerated));
    assert_eq!(portable, accelerated);
    for (i, j) in (0..64).flat_map(|i| (0..64).map(move |j| (i, j))) {
        assert_eq!(square[i] >> j & 1, portable[j] >> i & 1);
    }
}

#[test]
fn crc_equals_the_bitwise_definition_at_every_length() {
    let mut rng = SmallRng::seed_from_u64(4);
    let bytes: Vec<u8> = (0..7000).map(|_| rng.random()).collect();
    let mut state = u32::MAX;
    for (length, byte) in bytes.iter().enumerate() {
        assert_eq!(super::crc::crc32c(&bytes[..length]), !state, "length {length}");
        state = (0..8).fold(state ^ u32::from(*byte), |s, _| (s >> 1) ^ ((s & 1) * 0x82F6_3B78));
    }
}

#[test]
fn listing_equals_its_portable_twin() {
    at_each_level(check_listing);
}

fn check_listing() {
    let mut rng = SmallRng::seed_from_u64(5);
    for count in (1usize..=130).chain([200]) {
        let groups = count.div_ceil(64);
        let square =
            |group| std::array::from_fn(|_| rng.random::<u64>() & low_bits(count - 64 * group));
        let rows: Vec<[u64; 64]> = (0..groups).map(square).collect();
        let numbers = |_| std::array::from_fn(|_| rng.random_range(0..1 << 30));
        let labels: Vec<[u32; 64]> = (0..groups).map(numbers).collect();
        for wanted in [0, u64::MAX, rng.random()] {
            let [fast, plain] = [true, false].map(|is_fast| {
                let (mut next, mut ends) = (labels.clone(), Vec::new());
                let [mut listed, mut positions] =
                    [(); 2].map(|()| vec![0; 64 * count + listing::SPARE]);
                let keys = &mut listing::Keys { labels: &labels, next: &mut next, count };
                let out =
                    &mut listing::Listed { labels: &mut listed, positions: &mut positions, len: 0 };
                let list = if is_fast { listing::list } else { listing::portable };
                list(&rows, wanted, keys, out, |len| ends.push(len));
                (out.labels[..out.len].to_vec(), out.positions[..out.len].to_vec(), ends, next)
            });
            assert_eq!(fast, plain, "{count} keys");
            assert_eq!(fast.2.len(), wanted.count_ones() as usize);
        }
    }
}

#[test]
fn expanding_nibbles_equals_its_portable_twin_at_every_length() {
    let mut rng = SmallRng::seed_from_u64(7);
    let (alphabet, packed): ([u8; 16], _) = (rng.random(), Vec::from_iter((0..=255).rev()));
    for length in 0..=packed.len() {
        let [fast, plain] = [nibbles::expand, nibbles::portable].map(|kernel| {
            let mut out = vec![7; 2 * length];
            kernel(&packed[..length], &alphabet, &mut out);
            out
        });
        assert_eq!(fast, plain, "{length} bytes");
    }
    let mut out = [0; 4];
    nibbles::portable(&[0x70, 0xF4], b"0123456789abcdef", &mut out);
    assert_eq!(&out, b"074f");
}

#[test]
fn slices_of_any_lengths_are_copied_end_to_end() {
    let mut rng = SmallRng::seed_from_u64(8);
    let source = Vec::from_iter((0..1000 + STEP_PADDING).map(|_| rng.random::<u8>()));
    for (longest, is_skewed) in
        [0, 6, 20, 50, 400].into_iter().flat_map(|n| [(n, false), (n, true)])
    {
        let span = |_| {
            let (end, length) = (rng.random_range(400..=1000), rng.random_range(0..=longest));
            end - length..end
        };
        let mut spans = Vec::from_iter((0..300).map(span));
        spans.extend(is_skewed.then_some([0..1000, 1000..1000]).into_iter().flatten());
        let expected = Vec::from_iter(spans.iter().flat_map(|span| &source[span.clone()]).copied());
        let (slices, mut out) =
            (spans.iter().map(|span| (&source[..], span.clone())), Buf::of(b"x"));
        copy_slices(slices, (spans.len(), expected.len()), &mut out);
        assert!(out.items::<u8>() == [b"x", &expected[..]].concat(), "up to {longest} bytes");
    }
}

#[test]
fn views_equal_those_of_arrow_at_every_length() {
    at_each_level(|| {
        let mut rng = SmallRng::seed_from_u64(10);
        for (count, first) in (0..40).flat_map(|count| (0..20).map(move |first| (count, first))) {
            let mut offsets = vec![first];
            for index in 0..count {
                // The low byte of a long string's length can look like a short one's.
                let length = rng.random_range(0..20) + 256 * i32::from(rng.random_bool(0.1));
                offsets.push(offsets[index] + length);
            }
            let padded = Vec::from_iter((0..offsets[count] + 16).map(|_| rng.random::<u8>()));
            let buffer = rng.random();
            let view = |ends: &[i32]| {
                make_view(&padded[ends[0] as usize..ends[1] as usize], buffer, ends[0] as u32)
            };
            let expected = Vec::from_iter(offsets.windows(2).map(view));
            assert_eq!(views_of(&offsets, &padded, buffer).items::<u128>(), expected);
        }
    });
}

#[test]
fn repeated_text_is_valid_and_has_the_strings_of_its_spans() {
    let mut rng = SmallRng::seed_from_u64(9);
    let words = Vec::from_iter((0..60).map(|_| "é".repeat(rng.random_range(0..12))));
    let plain = StringArray::from(words.clone()).slice(10, 50);
    let views = StringViewArray::from(&plain);
    for count in 0..40 {
        let span = |_| {
            let start = rng.random_range(0..=50);
            start..rng.random_range(start..=50.min(start + count))
        };
        let spans = Vec::from_iter((0..count).map(span));
        let picked = spans.iter().flat_map(|span| &words[10..][span.clone()]);
        let expected = StringArray::from_iter_values(Vec::from_iter(picked));
        let [text, viewed] =
            [&plain as &dyn Array, &views].map(|from| repeat_text(from, &spans).unwrap().to_data());
        [&text, &viewed].iter().for_each(|data| data.validate_full().unwrap());
        assert_eq!(text, expected.to_data());
        assert!(StringViewArray::from(viewed).iter().eq(&expected));
    }
    assert!(repeat_text(&StringArray::from(vec![Some("a"), None]), &[0..1, 1..2]).is_none());
}
