//! Queries golden files with checksums off. The fuzzer changes one part of a file, or the query's text.
//!
//! `DALLY_FUZZ` lists the parts, as `KIND:FILE,FILE... KIND:FILE...`. An input's first byte picks a
//! part, the next four pick a query, and the rest takes the part's place. If `DALLY_FUZZ_SEEDS`
//! names a folder, inputs that change nothing go there.

#![no_main]
#![forbid(unsafe_code)]

mod manifest;
mod recovery;
mod sample;
mod streams;
mod text;
#[path = "../../tests/support/untrusted.rs"]
mod untrusted;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use sample::Sample;

const PREFIX_BYTES: usize = 5;
const SEEDS_PER_SAMPLE: u32 = 6;

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let setting = env::var("DALLY_FUZZ").expect("fuzz/run sets DALLY_FUZZ");
    let mut samples = Vec::new();
    for group in setting.split_whitespace() {
        let (kind, names) = group.split_once(':').expect("a kind and files");
        samples.extend(names.split(',').flat_map(|name| Sample::all(kind, name)));
    }
    assert!(samples.len() <= 256, "one byte cannot pick among {} parts", samples.len());
    samples
});

fn write_seeds(folder: &Path) {
    for (number, sample) in SAMPLES.iter().enumerate() {
        for turn in 1..=SEEDS_PER_SAMPLE {
            let query = (number as u32 * SEEDS_PER_SAMPLE + turn).wrapping_mul(0x9E37_79B9);
            let seed = [&[number as u8][..], &query.to_le_bytes(), &sample.own()].concat();
            fs::write(folder.join(format!("seed-{number}-{turn}")), seed).expect("a folder");
        }
    }
}

fn start() {
    LazyLock::force(&SAMPLES);
    env::var_os("DALLY_FUZZ_SEEDS").into_iter().for_each(|folder| write_seeds(folder.as_ref()));
}

fuzz_target!(init: start(), |input: &[u8]| {
    if let [number, a, b, c, d, part @ ..] = input {
        let query = u32::from_le_bytes([*a, *b, *c, *d]);
        SAMPLES[usize::from(*number) % SAMPLES.len()].read(part, query);
    }
});

// A part means nothing in another's place, and random edits would seldom change the query.
fuzz_mutator!(|input: &mut [u8], size: usize, most: usize, random: u32| {
    if size.min(most) <= PREFIX_BYTES {
        return fuzzer_mutate(input, size, most);
    }
    if random.is_multiple_of(5) {
        input[1..PREFIX_BYTES].copy_from_slice(&random.wrapping_mul(0x9E37_79B9).to_be_bytes());
    }
    PREFIX_BYTES
        + fuzzer_mutate(&mut input[PREFIX_BYTES..], size - PREFIX_BYTES, most - PREFIX_BYTES)
});
