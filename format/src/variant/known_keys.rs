//! The keys in a batch of Variants, each taken apart once.

use arrow_array::{Array, BinaryViewArray};

use super::key::name_of;
use super::{VariantType, split_key};
use crate::error::Result;
use crate::values::Interner;

/// The number of the path at which the Variants are built.
pub(super) const TOP: u32 = 0;
/// Enough for the keys that most entries have, in 192 KiB.
const MOST_RECENT_VIEWS: usize = 4096;

/// What a stored key says.
#[derive(Clone, Copy)]
pub(super) enum Key {
    /// It does not lie within the top.
    Outside,
    Top(VariantType),
    Field(FieldKey),
}

#[derive(Clone, Copy)]
pub(super) struct FieldKey {
    pub variant_type: VariantType,
    /// The number of its object's path, and of its own if it is an object.
    pub parent: u32,
    pub path: u32,
    /// The number of its name, and the first bytes of that, which mostly tell its order.
    pub name: u32,
    pub prefix: u64,
}

pub(super) struct KnownKeys<'a> {
    array: &'a BinaryViewArray,
    top: &'a [u8],
    /// The entries of one stream all have the same view, which spares looking at their bytes.
    recent: Vec<(u128, Key)>,
    numbers: Interner,
    keys: Vec<Key>,
    paths: Interner,
}

impl<'a> KnownKeys<'a> {
    pub fn new(array: &'a BinaryViewArray, top: &'a [u8]) -> Self {
        // No view is all ones, as no key has 4 GiB.
        let slots = array.len().min(MOST_RECENT_VIEWS).next_power_of_two();
        let recent = vec![(u128::MAX, Key::Outside); slots];
        let (numbers, keys, mut paths) = <(_, _, Interner)>::default();
        paths.intern(&[]);
        Self { array, top, recent, numbers, keys, paths }
    }

    /// The key of an entry. Its name is added to `names`.
    #[inline(always)]
    pub fn of(&mut self, entry: usize, names: &mut Interner) -> Result<Key> {
        const MIX: u64 = 0x9E37_79B9_7F4A_7C15;
        let view = self.array.views()[entry];
        let hash = ((view as u64).wrapping_mul(MIX) >> 32 ^ (view >> 64) as u64).wrapping_mul(MIX);
        let slot = (hash >> 52) as usize & (self.recent.len() - 1);
        if self.recent[slot].0 != view {
            self.recent[slot] = (view, self.by_bytes(entry, names)?);
        }
        Ok(self.recent[slot].1)
    }

    #[inline(never)]
    fn by_bytes(&mut self, entry: usize, names: &mut Interner) -> Result<Key> {
        let bytes = self.array.value(entry);
        if let Some(number) = self.numbers.find(bytes) {
            return Ok(self.keys[number as usize]);
        }
        let (path, variant_type) = split_key(bytes)?;
        let key = match path.strip_prefix(self.top) {
            None => Key::Outside,
            Some([]) => Key::Top(variant_type),
            Some(path @ [inner @ .., _]) => {
                let start = inner.iter().rposition(|byte| *byte == 0).map_or(0, |zero| zero + 1);
                let (name, mut prefix) = (name_of(&path[start..])?, [0; 8]);
                prefix.iter_mut().zip(name.bytes()).for_each(|(to, byte)| *to = byte);
                let is_object = variant_type == VariantType::Object;
                Key::Field(FieldKey {
                    variant_type,
                    parent: self.paths.intern(&path[..start]),
                    path: if is_object { self.paths.intern(path) } else { TOP },
                    name: names.intern(name.as_bytes()),
                    prefix: u64::from_be_bytes(prefix),
                })
            }
        };
        self.keys.push(key);
        self.numbers.intern(bytes);
        Ok(key)
    }
}
