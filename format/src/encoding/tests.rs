use std::ops::Range;

use dally_memory::{Buf, Scratch};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::digits::Digits;
use super::overlaps::{self, Overlaps, used_items};
use crate::cursor::Cursor;
use crate::values::Values;

fn offsets_of<T>(rows: &[Vec<T>]) -> Vec<u32> {
    let ends = rows.iter().scan(0, |end, row| {
        *end += row.len() as u32;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

/// The packed text, if digits suit it. Checks that the plan, once stored, gives any span back.
fn packed(strings: &[Vec<u8>]) -> Option<Vec<u8>> {
    let (text, mut plan, mut bytes) = (strings.concat(), Vec::new(), Vec::new());
    let digits = Digits::find(&offsets_of(strings), &text)?;
    digits.write(&mut plan);
    digits.encode(&text, &mut bytes);
    let (digits, mut from) = (Digits::read(&mut Cursor::new(&plan)).unwrap(), Cursor::new(&bytes));
    let (own, scratch) = (digits.take(&mut from, text.len()).unwrap(), &mut Scratch::default());
    assert_eq!(from.left(), 0);
    let (mut rng, length) = (SmallRng::seed_from_u64(1), strings[0].len());
    let spans = (0..30).map(|_| {
        let start = rng.random_range(0..=text.len());
        start..rng.random_range(start..=text.len())
    });
    for span in spans.chain([0..text.len(), length..text.len(), text.len()..text.len()]) {
        let mut out = Buf::of(b"x");
        digits.decode(own, span.clone(), &mut out, scratch);
        assert!(out.items::<u8>() == [b"x", &text[span.clone()]].concat(), "{span:?}");
    }
    Some(bytes)
}

#[test]
fn digits_take_the_low_half_of_a_byte_first() {
    let strings = ["id-07", "id-42", "id-13", "id-56"].map(Vec::from);
    assert_eq!(packed(&strings), Some(vec![0x70, 0x24, 0x31, 0x65]));
}

#[test]
fn templates_of_any_length_and_pattern_give_their_text_back() {
    let mut rng = SmallRng::seed_from_u64(2);
    for (length, share) in (2..=128).flat_map(|n| [0.0, 0.05, 0.5, 0.95, 1.0].map(|s| (n, s))) {
        let fixed = |_| (!rng.random_bool(share)).then(|| rng.random::<u8>());
        let template = Vec::from_iter((0..length).map(fixed));
        let mut byte = |fixed: &Option<u8>| fixed.unwrap_or_else(|| 17 * rng.random_range(0..16));
        let strings = Vec::from_iter((0..11).map(|_| template.iter().map(&mut byte).collect()));
        let digits = 11 * template.iter().filter(|fixed| fixed.is_none()).count();
        assert_eq!(packed(&strings).unwrap().len(), digits.div_ceil(2), "{template:?}");
    }
}

#[test]
fn digits_need_at_most_sixteen_bytes_outside_a_template() {
    let uneven = |kinds: u8| Vec::from_iter((0..40).map(|n| vec![n % kinds; usize::from(n % 3)]));
    assert!([1, 2, 16].into_iter().all(|kinds| packed(&uneven(kinds)).is_some()));
    assert_eq!(packed(&uneven(17)), None);
    assert_eq!(packed(&[Vec::new(), Vec::new()]), None);

    let even = |length: usize| vec![Vec::from_iter((0..length).map(|at| at as u8)); 20];
    assert_eq!([128, 129].map(|length| packed(&even(length))), [Some(Vec::new()), None]);
    let mut late = vec![b"0".to_vec(); 5000];
    late.extend((1..=16).map(|byte| vec![byte]));
    assert_eq!(packed(&late), None);
}

#[test]
fn impossible_templates_and_totals_are_refused() {
    let plan = |template: &[u8]| [&[0; 16], template, &[0xFF; 200]].concat();
    let read = |template| Digits::read(&mut Cursor::new(&plan(template)));
    assert!(read(&[0]).is_err() && read(&[129, 1]).is_err());
    let digits = read(&[3]).unwrap();
    let take = |total| digits.take(&mut Cursor::new(&[0; 3]), total).map(<[u8]>::len).ok();
    assert_eq!([3, 4, 6, 9].map(take), [Some(2), None, Some(3), None]);
}

/// How many items the lists need if they share them. Checks that each list is where it is said to be.
fn shared_items(lists: &[Vec<u32>]) -> Option<usize> {
    let all = Values::indices(&lists.concat());
    let Overlaps { starts, items } = overlaps::find(&offsets_of(lists), &all, 8)?;
    for (list, start) in lists.iter().zip(starts) {
        assert_eq!(&items.as_indices()[start as usize..][..list.len()], list);
    }
    Some(items.len())
}

#[test]
fn windows_share_their_items() {
    let windows = |span: fn(u32) -> Range<u32>| {
        shared_items(&Vec::from_iter((0..100).map(|row| span(row).collect())))
    };
    assert_eq!(windows(|_| 0..3), Some(3));
    assert_eq!(windows(|row| row..row + 10), Some(109));
    assert_eq!(windows(|row| 100 - row..110 - row), Some(109));
    assert_eq!(windows(|row| 0..row + 4), Some(103));
    assert_eq!(windows(|row| if row % 3 == 1 { 0..0 } else { row..row + 10 }), Some(109));
    assert_eq!(windows(|row| 32 * row..32 * row + 100), Some(32 * 99 + 100));
    assert_eq!(windows(|row| 33 * row..33 * row + 100), None);
    assert_eq!(windows(|row| 10 * row..10 * row + 10), None);
}

#[test]
fn lists_of_few_distinct_items_are_found_where_they_are_said_to_be() {
    let (mut rng, mut shared) = (SmallRng::seed_from_u64(3), 0);
    for _ in 0..300 {
        let items = Vec::from_iter((0..400).map(|_| rng.random_range(0..2)));
        let list = |row: usize| {
            let start = row + rng.random_range(0..2);
            items[start..start + rng.random_range(0..30)].to_vec()
        };
        shared += usize::from(shared_items(&Vec::from_iter((0..60).map(list))).is_some());
    }
    assert!(shared > 100, "{shared}");
}

#[test]
fn only_the_items_that_chosen_lists_use_are_picked() {
    let mut rng = SmallRng::seed_from_u64(4);
    for count in (0..12).cycle().take(600) {
        let lengths = Vec::from_iter((0..count).map(|_| rng.random_range(0..8)));
        let before = Vec::from_iter(lengths.iter().map(|length| rng.random_range(0..=40 - length)));
        let (mut starts, mut positions) = (before.clone(), Buf::new());
        let picked =
            Vec::from_iter(used_items(&mut starts, &lengths, 40, &mut positions).unwrap().iter());
        let mut used = Vec::new();
        for ((before, start), length) in before.into_iter().zip(starts).zip(lengths) {
            let own = Vec::from_iter(before as usize..(before + length) as usize);
            assert_eq!(picked[start as usize..][..own.len()], own);
            used.extend(own);
        }
        used.sort_unstable();
        used.dedup();
        assert_eq!(picked, used);
    }
    for (start, length) in [(38, 3), (u32::MAX, 2), (2, u32::MAX)] {
        assert!(used_items(&mut [0, start], &[1, length], 40, &mut Buf::new()).is_err());
    }
}
