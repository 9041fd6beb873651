//! Values that can be read in two ways: by the decimal mark, or by the order of day and month.

use super::{Example, Place, keep_first};

/// Which of two readings a column's values allow.
#[derive(Clone, Default)]
pub struct Readings {
    pub against: [Option<Example>; 2],
    /// A value that both allow, with different results, and that nothing in its file settles.
    pub unsettled: Option<Example>,
    /// Of the file that is being read.
    ambiguous: Option<Example>,
    has_proof: bool,
}

impl Readings {
    pub fn observe(&mut self, allowed: [bool; 2], text: &str, place: Place) {
        self.has_proof |= allowed != [true, true];
        let example = match allowed {
            [true, true] => &mut self.ambiguous,
            [false, _] => &mut self.against[0],
            [_, false] => &mut self.against[1],
        };
        example.get_or_insert_with(|| Example::new(text, place));
    }

    pub fn end_file(&mut self) {
        keep_first(&mut self.unsettled, self.ambiguous.take().filter(|_| !self.has_proof));
        self.has_proof = false;
    }

    pub fn merge(&mut self, other: Self) {
        self.against.iter_mut().zip(other.against).for_each(|(own, other)| keep_first(own, other));
        keep_first(&mut self.unsettled, other.unsettled);
        keep_first(&mut self.ambiguous, other.ambiguous);
        self.has_proof |= other.has_proof;
    }

    /// A value that allows only `reading`, if all values allow it.
    pub fn proof(&self, reading: usize) -> Option<&Example> {
        self.against[1 - reading].as_ref().filter(|_| self.against[reading].is_none())
    }

    /// A value that can be read both ways, if all can.
    pub fn open_question(&self) -> Option<&Example> {
        self.unsettled.as_ref().filter(|_| self.against.iter().all(Option::is_none))
    }
}
