//! How long the parts of an upload are.

use std::ops::RangeInclusive;

use dally_format::error::{Error, Result, invalid};

use crate::client::{Service, Store};
use crate::settings::{PART_SIZE, PART_SIZE_VARIABLE};

const FIRST_PART_BYTES: usize = 8 << 20;
/// What S3 and GCS take.
const PART_BYTES: RangeInclusive<u64> = 5 << 20..=5 << 30;

#[derive(Clone, Copy)]
pub(crate) enum Parts {
    /// Plain HTTP has no parts.
    Whole,
    /// So that a file of any size fits the 10,000 that S3 takes.
    Growing,
    Equal {
        bytes: usize,
        most: usize,
    },
}

impl Parts {
    pub fn of(store: &Store) -> Result<Self> {
        let most = match store.service {
            Service::Http => return Ok(Self::Whole),
            Service::S3 | Service::Google => 10_000,
            Service::Azure => 50_000,
        };
        let Some(text) = store.settings.own(PART_SIZE, PART_SIZE_VARIABLE) else {
            return Ok(Self::Growing);
        };
        let bytes = parse_size::parse_size(text).ok().filter(|bytes| PART_BYTES.contains(bytes));
        let wrong = || invalid(format!("{} must be from 5MiB to 5GiB, not {text:?}", setting()));
        let bytes = bytes.and_then(|bytes| bytes.try_into().ok()).ok_or_else(wrong)?;
        Ok(Self::Equal { bytes, most })
    }

    /// The length of the part that follows `sent` others, unless it is the last.
    pub fn bytes(self, sent: usize) -> usize {
        match self {
            Self::Whole => usize::MAX,
            Self::Growing => FIRST_PART_BYTES << (sent / 1000).saturating_sub(1).min(8),
            Self::Equal { bytes, .. } => bytes,
        }
    }

    /// Fails if the store would take no part after `sent` others.
    pub fn check_room(self, sent: usize) -> Result<()> {
        match self {
            Self::Equal { bytes, most } if sent >= most => Err(invalid(format!(
                "the file does not fit in {most} parts of {bytes} bytes; raise {}",
                setting()
            ))),
            _ => Ok(()),
        }
    }

    /// Adds the likely cause to an error in the part that follows `sent` others.
    pub fn explain(self, sent: usize, error: Error) -> Error {
        if self.bytes(sent) == self.bytes(0) {
            return error;
        }
        error.context(format!(
            "the upload failed after its parts had grown (if the store wants equal parts, set {} \
             to a ten-thousandth of the file or more)",
            setting()
        ))
    }
}

fn setting() -> String {
    format!("the store setting {PART_SIZE} or {PART_SIZE_VARIABLE}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::StoreOptions;

    #[test]
    fn parts_of_a_given_size_never_grow_and_can_run_out() {
        let options = StoreOptions::default().set("part_size", "64MiB");
        let parts =
            Parts::of(&Store::new(Service::S3, "s3://a".into(), &options).unwrap()).unwrap();
        assert!((0..10_000).all(|sent| parts.bytes(sent) == 64 << 20));
        assert!(parts.check_room(9_999).is_ok());
        assert!(parts.check_room(10_000).unwrap_err().to_string().contains("part_size"));
    }

    #[test]
    fn a_failure_names_the_setting_once_parts_have_grown() {
        let explained = |sent| Parts::Growing.explain(sent, invalid("InvalidPart")).to_string();
        assert_eq!(explained(1_999), "InvalidPart");
        assert!(explained(2_000).contains("part_size or DALLY_PART_SIZE"));
    }
}
