//! Reads a golden file whose footer, directory or streams are the fuzzer's, with checksums off.
//!
//! `DALLY_FUZZ` is `PART:FILE,FILE...`. An input's first byte picks the file, and the rest takes the
//! place of the part. If `DALLY_FUZZ_SEEDS` names a folder, the inputs that change nothing go there.

#![no_main]

#[path = "../../tests/support/untrusted.rs"]
mod untrusted;

use std::ops::Range;
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use dally_format::metadata::{Footer, TRAILER_BYTES};

#[derive(Clone, Copy)]
enum Part {
    Footer,
    Directory,
    Streams,
    BlockStream,
}

struct Sample {
    part: Part,
    bytes: Vec<u8>,
    place: Range<usize>,
}

impl Sample {
    fn new(part: Part, bytes: Vec<u8>) -> Self {
        if let Part::BlockStream = part {
            return Self { part, place: 0..bytes.len(), bytes };
        }
        let size = bytes.len() as u64;
        let footer = bytes.len() - Footer::length(&bytes, size).expect("a golden file");
        let stripe = Footer::read(&bytes[footer..], size).expect("a golden file").stripes[0];
        let (start, end) = (stripe.range().start as usize, stripe.range().end as usize);
        let directory = end - stripe.directory_length as usize;
        let place = match part {
            Part::Directory => directory..end,
            Part::Streams => start..directory,
            _ => footer..bytes.len() - TRAILER_BYTES,
        };
        Self { part, bytes, place }
    }

    fn read_with(&self, input: &[u8]) -> bool {
        let (mut bytes, Range { start, end }) = (self.bytes.clone(), self.place.clone());
        match self.part {
            Part::BlockStream => return untrusted::read_stream(input),
            Part::Footer => {
                let length = (input.len() as u32).to_le_bytes();
                bytes.splice(start..end + length.len(), input.iter().copied().chain(length));
            }
            // What follows must stay in its place.
            _ => bytes[start..end].iter_mut().zip(input).for_each(|(to, from)| *to = *from),
        }
        untrusted::read_file(bytes)
    }
}

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let setting = env::var("DALLY_FUZZ").expect("fuzz/run sets DALLY_FUZZ");
    let (part, names) = match setting.split_once(':') {
        Some(("footer", names)) => (Part::Footer, names),
        Some(("directory", names)) => (Part::Directory, names),
        Some(("streams", names)) => (Part::Streams, names),
        Some(("blocks", names)) => (Part::BlockStream, names),
        _ => panic!("DALLY_FUZZ names no part: {setting}"),
    };
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/golden/v1");
    let sample = |(name, number): (&str, u8)| {
        let sample = Sample::new(part, fs::read(golden.join(name)).expect("a golden file"));
        let own = &sample.bytes[sample.place.clone()];
        assert!(sample.read_with(own), "{name} does not read as it is");
        if let Some(folder) = env::var_os("DALLY_FUZZ_SEEDS") {
            fs::write(Path::new(&folder).join(name), [&[number], own].concat()).expect("a folder");
        }
        sample
    };
    names.split(',').zip(0..).map(sample).collect()
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&SAMPLES); }, |input: &[u8]| {
    if let [number, rest @ ..] = input {
        SAMPLES[usize::from(*number) % SAMPLES.len()].read_with(rest);
    }
});
