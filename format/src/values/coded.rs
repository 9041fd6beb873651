//! Strings as numbers, so that moving one costs four bytes, and what a file holds once stays so.
//!
//! Say that a stream's dictionary is `["GET", "POST"]`, and another stream has the plain text
//! `"a1"`. The values `POST, a1, GET` are then
//!
//! ```text
//! codes 1,2,0    shared GET,POST    own a1
//! ```
//!
//! The shared strings serve every batch of a stripe, and views point straight into them.

use std::ops::Range;
use std::panic::RefUnwindSafe;
use std::sync::{Arc, OnceLock};

use arrow_array::types::*;
use arrow_array::{ArrayRef, DictionaryArray, Int32Array, StringArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use dally_memory::Buf;

use super::{Interner, Shape, Values, mismatch};
use crate::bits::Bits;
use crate::error::{Result, corrupt, over_limit};
use crate::kernels::spread::spread_fixed;
use crate::kernels::strings::{StringTable, Tables};
use crate::kernels::wide;
use crate::limits::MAX_WEIGHT;

/// Strings that the batches of a stripe have in common.
#[derive(Debug)]
pub struct SharedText {
    table: StringTable,
    /// The strings as the values of an Arrow dictionary, if they are distinct.
    dictionary: OnceLock<Option<ArrayRef>>,
}

/// Nothing in it can be left half changed, although Arrow's arrays do not say so.
impl RefUnwindSafe for SharedText {}

/// Two are equal if a code means the same in both for certain.
impl PartialEq for SharedText {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

fn table_of(strings: Values, position: u32) -> Result<StringTable> {
    let Values::Bytes { offsets, data } = strings else { mismatch() };
    StringTable::new(offsets, data, position)
}

impl SharedText {
    /// Takes all strings out of `values`, and leaves their codes.
    pub fn new<'a>(values: impl IntoIterator<Item = &'a mut Values>) -> Result<Arc<Self>> {
        let (mut leaves, mut all) = (Vec::new(), Values::new(&Shape::Bytes));
        values.into_iter().for_each(|values| values.collect_strings(&mut leaves));
        let (count, weight) =
            leaves.iter().fold((0, 0), |sum, leaf| (sum.0 + leaf.len(), sum.1 + leaf.weight()));
        if weight > MAX_WEIGHT {
            return Err(over_limit("the dictionaries of a column pass 2 GiB"));
        }
        all.reserve_for(count, weight as f64 / count.max(1) as f64);
        leaves.iter().for_each(|leaf| all.append(leaf));
        let shared = Arc::new(Self { table: table_of(all, 0)?, dictionary: OnceLock::new() });
        let mut next = 0;
        for leaf in leaves {
            let mut coded = CodedText::new(&shared);
            coded.push_codes(next..next + leaf.len());
            (next, *leaf) = (next + leaf.len(), Values::Coded(coded));
        }
        Ok(shared)
    }

    /// A copy that has the own strings of `values` too. Those were coded with this text, and refer
    /// to the copy from then on.
    pub fn extended<'a>(
        &self,
        values: impl IntoIterator<Item = &'a mut Values>,
    ) -> Result<Arc<Self>> {
        let (mut leaves, mut texts, first) = (Vec::new(), Vec::new(), self.table.len());
        values.into_iter().for_each(|values| values.collect_strings(&mut leaves));
        let own = leaves
            .iter()
            .map(|leaf| if let Values::Coded(text) = leaf { &text.own } else { mismatch() });
        let (count, weight) =
            own.fold((0, 0), |sum, own| (sum.0 + own.len(), sum.1 + own.weight()));
        let (offsets, data) = self.table.to_parts((count, weight - 4 * count));
        let mut all = Values::Bytes { offsets, data };
        for leaf in leaves {
            let Values::Coded(text) = leaf else { mismatch() };
            if let own @ Values::Bytes { .. } = std::mem::replace(&mut text.own, Values::Unit(0)) {
                shift_from(text.codes.items_mut(), first as u32, (all.len() - first) as u32);
                all.append(&own);
            }
            texts.push(text);
        }
        let shared = Arc::new(Self { table: table_of(all, 0)?, dictionary: OnceLock::new() });
        texts.into_iter().for_each(|text| text.shared = shared.clone());
        Ok(shared)
    }

    /// Bytes held, or about to be if views are made.
    pub fn held_bytes(&self) -> usize {
        self.table.bytes() + 20 * self.table.len()
    }

    fn dictionary(&self) -> Option<&ArrayRef> {
        let distinct = || {
            let mut seen = Interner::default();
            (0..self.table.len()).all(|index| seen.intern(self.table.get(index)) as usize == index)
        };
        let array = || Some(Arc::new(self.table.to_text().filter(|_| distinct())?) as ArrayRef);
        self.dictionary.get_or_init(array).as_ref()
    }
}

/// A code for each string: its position among the shared strings and then the own ones.
#[derive(Clone, Debug, PartialEq)]
pub struct CodedText {
    pub(super) codes: Buf,
    shared: Arc<SharedText>,
    /// `Bytes`, unless there are none, which spares thousands of dictionaries an allocation.
    own: Values,
}

impl CodedText {
    pub(super) fn new(shared: &Arc<SharedText>) -> Box<Self> {
        Box::new(Self { codes: Buf::new(), shared: shared.clone(), own: Values::Unit(0) })
    }

    pub(super) fn empty_like(&self) -> Box<Self> {
        Self::new(&self.shared)
    }

    pub(super) fn clear(&mut self) {
        self.codes.truncate(0);
        self.own.clear();
    }

    pub(super) fn own(&self) -> &Values {
        &self.own
    }

    fn own_mut(&mut self) -> &mut Values {
        if let Values::Unit(_) = self.own {
            self.own = Values::new(&Shape::Bytes);
        }
        &mut self.own
    }

    pub(super) fn item(&self, index: usize) -> &[u8] {
        self.string(self.codes.items()[index])
    }

    fn string(&self, code: u32) -> &[u8] {
        match (code as usize).checked_sub(self.shared.table.len()) {
            Some(own) => self.own.item(own),
            None => self.shared.table.get(code as usize),
        }
    }

    fn push_codes(&mut self, codes: Range<usize>) {
        let to = self.codes.grow::<u32>(codes.len());
        to.iter_mut().zip(codes.start as u32..).for_each(|(to, code)| *to = code);
    }

    /// Appends the strings that `add` appends to some `Bytes`.
    #[inline(always)]
    pub(crate) fn extend_own<T>(&mut self, add: impl FnOnce(&mut Values) -> T) -> T {
        let (first, before) = (self.shared.table.len(), self.own.len());
        let outcome = add(self.own_mut());
        self.push_codes(first + before..first + self.own.len());
        outcome
    }

    /// Appends the codes of `source` that `copy` picks, and the strings that they need.
    #[inline(always)]
    pub(super) fn extend_with<T>(
        &mut self,
        source: &Self,
        copy: impl FnOnce(&Buf, &mut Buf) -> T,
    ) -> T {
        let (start, outcome) = (self.codes.len() / 4, copy(&source.codes, &mut self.codes));
        if self.shared != source.shared {
            let (first, own) = (self.shared.table.len(), self.own.len());
            for index in start..self.codes.len() / 4 {
                let code = &mut self.codes.items_mut::<u32>()[index];
                let string =
                    source.string(std::mem::replace(code, (first + own + index - start) as u32));
                self.own_mut().push_item(string);
            }
        } else if !source.own.is_empty() {
            self.adopt(start, &source.own);
        }
        outcome
    }

    /// Makes the codes from `start` on, which may refer to `theirs`, refer to copies of those.
    fn adopt(&mut self, start: usize, theirs: &Values) {
        let (first, known) = (self.shared.table.len() as u32, self.own.len() as u32);
        let codes = &mut self.codes.items_mut::<u32>()[start..];
        let (least, most) = wide!(codes.iter().fold((u32::MAX, 0), move |(least, most), code| {
            (least.min(code.wrapping_sub(first)), most.max(*code))
        }));
        if most < first || codes.is_empty() {
            return;
        }
        let shift = known.wrapping_sub(least);
        shift_from(codes, first, shift);
        self.own_mut().extend_range(theirs, least as usize..(most - first) as usize + 1);
    }

    /// The array of a string, binary or dictionary type, with a slot for each row of `gaps`.
    pub(super) fn raise(
        mut self,
        data_type: &DataType,
        gaps: Option<&Bits>,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        use DataType::*;
        if let Dictionary(..) = data_type {
            return self.into_dictionary(gaps, nulls);
        }
        let own = table_of(std::mem::replace(self.own_mut(), Values::Unit(0)), 1)?;
        let (tables, codes) = (Tables([&self.shared.table, &own]), self.codes.items());
        Ok(match data_type {
            Utf8 => Arc::new(tables.to_array::<Utf8Type>(codes, gaps, nulls)?),
            LargeUtf8 => Arc::new(tables.to_array::<LargeUtf8Type>(codes, gaps, nulls)?),
            Binary => Arc::new(tables.to_array::<BinaryType>(codes, gaps, nulls)?),
            LargeBinary => Arc::new(tables.to_array::<LargeBinaryType>(codes, gaps, nulls)?),
            BinaryView => Arc::new(tables.to_views::<BinaryViewType>(codes, gaps, nulls)?),
            _ if tables.suit(data_type) => {
                Arc::new(tables.to_views::<StringViewType>(codes, gaps, nulls)?)
            }
            // The text shares its table with binary values.
            _ => Arc::new(arrow_array::StringViewArray::from(
                &tables.to_array::<Utf8Type>(codes, gaps, nulls)?,
            )),
        })
    }

    /// Libraries take a dictionary's values for categories, so they must be distinct.
    fn into_dictionary(
        mut self,
        gaps: Option<&Bits>,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef> {
        let shared = self.own.is_empty().then(|| self.shared.dictionary().cloned()).flatten();
        let values = shared.map_or_else(|| self.renumber(), Ok)?;
        let codes = gaps.map(|gaps| spread_fixed(&self.codes, 4, gaps)).unwrap_or(self.codes);
        let keys = Int32Array::try_new(ScalarBuffer::from(codes.into_arrow()), nulls);
        Ok(Arc::new(keys.and_then(|keys| DictionaryArray::try_new(keys, values)).map_err(corrupt)?))
    }

    /// The distinct strings that are in use, to which the codes then refer.
    fn renumber(&mut self) -> Result<ArrayRef> {
        let limit = self.shared.table.len() + self.own.len();
        let (used, ranks) = crate::pick::distinct(self.codes.items(), limit);
        let mut seen = Interner::default();
        let numbers = Vec::from_iter(used.iter().map(|code| seen.intern(self.string(*code))));
        for (code, rank) in self.codes.items_mut::<u32>().iter_mut().zip(ranks) {
            *code = numbers[rank as usize];
        }
        let mut strings = Values::new(&Shape::Bytes);
        (0..seen.len()).for_each(|number| strings.push_item(seen.get(number)));
        let text: Option<StringArray> = table_of(strings, 0)?.to_text();
        Ok(Arc::new(text.ok_or_else(|| corrupt("a string is not UTF-8"))?))
    }
}

/// Adds `shift` to the codes from `first` on.
fn shift_from(codes: &mut [u32], first: u32, shift: u32) {
    wide!(codes.iter_mut().for_each(move |code| {
        *code = code.wrapping_add(shift & u32::from(*code >= first).wrapping_neg());
    }));
}

impl Values {
    /// No values yet, with codes into `shared` where the shape has strings.
    pub fn coded(shape: &Shape, shared: &Arc<SharedText>) -> Self {
        let (mut values, mut leaves) = (Self::new(shape), Vec::new());
        values.collect_strings(&mut leaves);
        leaves.into_iter().for_each(|leaf| *leaf = Self::Coded(CodedText::new(shared)));
        values
    }

    /// Makes room for `rows` with about `row_bytes` of own strings each, if they lie in one place.
    pub fn reserve_text(&mut self, rows: usize, row_bytes: f64) {
        let mut leaves = Vec::new();
        self.collect_strings(&mut leaves);
        if let [Self::Coded(text)] = &mut leaves[..] {
            text.own_mut().reserve_for(rows, row_bytes);
        }
    }

    /// Exchanges the own strings with `other`, which has the same shape, and leaves the codes.
    ///
    /// A pool borrows the strings of its output in this way while it is filled. Once it has given
    /// them back its codes hold for the output, and no string is copied.
    pub(crate) fn swap_text(&mut self, other: &mut Self) {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        self.collect_strings(&mut ours);
        other.collect_strings(&mut theirs);
        for pair in ours.into_iter().zip(theirs) {
            if let (Self::Coded(ours), Self::Coded(theirs)) = pair {
                std::mem::swap(&mut ours.own, &mut theirs.own);
            }
        }
    }

    fn collect_strings<'a>(&'a mut self, leaves: &mut Vec<&'a mut Self>) {
        match self {
            Self::Bytes { .. } | Self::Coded(_) => leaves.push(self),
            Self::List { items: inner, .. } | Self::Optional { values: inner, .. } => {
                inner.collect_strings(leaves);
            }
            Self::Struct(fields) => fields.iter_mut().for_each(|one| one.collect_strings(leaves)),
            _ => {}
        }
    }
}
