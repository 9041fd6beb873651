//! A part of a golden file, and how to read the file with other bytes in its place.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use dally::{Bytes, Table};
use dally_format::metadata::{Footer, TRAILER_BYTES, schema};

use crate::text::{self, Text};
use crate::untrusted::{Subject, Way, query_file, read_file, read_stream};
use crate::{manifest, recovery, streams};

enum Part {
    Footer(Range<usize>),
    /// The names and types, after which the footer is made anew.
    Schema(Range<usize>, Footer),
    /// These bytes are overwritten, as what follows must stay in its place.
    Fixed(Vec<Range<usize>>),
    /// The same, in a file that has lost its footer and is recovered.
    Landmarks(Vec<Range<usize>>),
    /// The file is sound, and this is asked of it.
    Text(Text, String),
    BlockStream,
    /// A manifest or a list of a versioned data set, by its path in that.
    OfDataSet(PathBuf),
}

pub struct Sample {
    file: Bytes,
    part: Part,
    /// The columns that the part bears on.
    subjects: Vec<Subject>,
}

impl Sample {
    /// The parts of this kind in the golden file of this name.
    pub fn all(kind: &str, name: &str) -> Vec<Self> {
        let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/golden");
        if kind == "manifest" {
            let sample =
                |(path, file)| Self { file, part: Part::OfDataSet(path), subjects: vec![] };
            return manifest::parts(&golden.join(name)).into_iter().map(sample).collect();
        }
        let read = |version: &str| fs::read(golden.join(version).join(name));
        let file = Bytes::from(read("v1").or_else(|_| read("v2")).expect("a golden file"));
        let sample = |part, subjects| Self { file: file.clone(), part, subjects };
        if kind == "blocks" {
            assert!(read_stream(&file, Way(0)), "{name} does not read as it is");
            return vec![sample(Part::BlockStream, Vec::new())];
        }
        assert!(read_file(&file), "{name} does not read as it is");
        let table = Table::from_bytes(file.clone()).expect("a sound file");
        if let Some(kind) = Text::named(kind) {
            let one = |text| sample(Part::Text(kind, text), Vec::new());
            return kind.examples(&table).into_iter().map(one).collect();
        }
        let subjects = Subject::all(&table);
        let start = file.len() - Footer::length(&file, file.len() as u64).expect("a trailer");
        let footer = Footer::read(&file[start..], file.len() as u64).expect("a footer");
        let (stripe, place) = (footer.stripes[0], start..file.len() - TRAILER_BYTES);
        match kind {
            "footer" => vec![sample(Part::Footer(place), subjects)],
            "schema" => vec![sample(Part::Schema(place, footer), subjects)],
            "landmarks" => {
                let part = Part::Landmarks(recovery::landmarks(&footer));
                vec![Self { file: file.slice(..start), part, subjects }]
            }
            "directory" => {
                let end = stripe.range().end as usize;
                let directory = end - stripe.directory_length as usize..end;
                vec![sample(Part::Fixed(vec![directory]), subjects)]
            }
            "lookups" => {
                let parts = streams::lookups(&file, &footer).expect("a directory").into_iter();
                parts.map(|part| sample(Part::Fixed(vec![part]), subjects.clone())).collect()
            }
            "streams" => {
                let one = |stream: streams::Located| {
                    let mut subject = subjects[stream.column].clone();
                    if let Some(key) = stream.key {
                        subject.keys.retain(|other| *other != key);
                        subject.keys.insert(0, key);
                    }
                    sample(Part::Fixed(stream.ranges), vec![subject])
                };
                streams::locate(&file, &footer).expect("a directory").into_iter().map(one).collect()
            }
            _ => panic!("there is no kind of part named {kind}"),
        }
    }

    /// The part as it is.
    pub fn own(&self) -> Vec<u8> {
        match &self.part {
            Part::Footer(place) => self.file[place.clone()].to_vec(),
            Part::Schema(_, footer) => {
                let stored =
                    schema::write(&footer.schema, footer.variants).expect("a stored schema").0;
                let length_bytes = 1 + stored.iter().take_while(|byte| **byte >= 0x80).count();
                stored[length_bytes..].to_vec()
            }
            Part::Text(_, text) => text.clone().into_bytes(),
            Part::Fixed(ranges) | Part::Landmarks(ranges) => {
                ranges.iter().flat_map(|at| self.file.slice(at.clone())).collect()
            }
            Part::BlockStream | Part::OfDataSet(_) => self.file.to_vec(),
        }
    }

    pub fn read(&self, part: &[u8], query: u32) {
        if let Part::BlockStream = self.part {
            read_stream(part, Way(query));
        } else if let Part::OfDataSet(path) = &self.part {
            manifest::read_with(path, (part, &self.file), query);
        } else if let Part::Text(kind, _) = self.part {
            text::ask(&self.file, kind, &String::from_utf8_lossy(part));
        } else if let Some(file) = self.file_with(part) {
            let subject = &self.subjects[(query >> 24) as usize % self.subjects.len()];
            query_file(&file, subject, Way(query));
        }
    }

    fn file_with(&self, mut part: &[u8]) -> Option<Vec<u8>> {
        let mut file = self.file.to_vec();
        match &self.part {
            Part::Footer(place) => {
                let length = (part.len() as u32).to_le_bytes();
                file.splice(place.start..place.end + length.len(), [part, &length].concat());
            }
            Part::Schema(place, footer) => {
                // A length of two bytes goes before it, and no metadata after.
                let length = [part.len() as u8 | 0x80, (part.len() >> 7) as u8];
                let schema = schema::read(&[&length, part, &vec![0; part.len()]].concat()).ok()?.0;
                let footer = Footer { schema: schema.into(), ..footer.clone() };
                file.truncate(place.start);
                file.extend(footer.write().expect("a schema that was read can be written"));
            }
            Part::Fixed(ranges) | Part::Landmarks(ranges) => {
                for range in ranges {
                    let own;
                    (own, part) = part.split_at(range.len().min(part.len()));
                    file[range.start..][..own.len()].copy_from_slice(own);
                }
            }
            Part::BlockStream | Part::OfDataSet(_) | Part::Text(..) => return None,
        }
        if let Part::Landmarks(_) = self.part { recovery::recovered(file) } else { Some(file) }
    }
}
