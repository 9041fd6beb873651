//! Resolving a flat map, or some of its keys.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef};
use dally_format::error::{Result, corrupt};
use dally_format::flatmap::KeyChoice;
use dally_format::key::MapKey;
use dally_format::layout::{MapFields, Node, key_lists_shape, order_shape};
use dally_format::metadata::FlatMap;
use dally_format::stream::Stream;
use dally_format::values::{Shape, Values, mismatch, slot_bits, with_nulls};
use dally_format::variant::{Path, VariantType};
use foldhash::HashSet;

use super::assembly::{Assembly, Flat, KeyStruct, Leaf};
use super::bound::Goal;
use super::keys::{Found, entry_bytes};
use super::resolve::{Resolver, nulls, stream_bytes};
use crate::cost::repays_row_index;
use crate::filter::Step;
use crate::projection::Narrow;

/// The entries to read of a map.
pub(super) enum Entries<'a> {
    All,
    /// Those of these keys, in their written order.
    InOrder(&'a [MapKey]),
    /// Those of these keys, of which only the first for each key matters.
    Firsts(&'a [MapKey]),
    /// Those whose keys pass a test, in their written order.
    Matching(KeyChoice),
    /// Those of a Variant that have this path, whatever their type.
    AtPath(&'a Path),
    /// Those in buckets. The keys that have streams are only counted, unless a survey must read them.
    Overflow,
}

/// Where the first entries with a key are.
enum KeyLocation {
    Stream(Stream),
    Bucket,
    Nowhere,
}

fn fields_of(node: &Node) -> Result<MapFields> {
    node.map_fields().ok_or_else(|| corrupt("a map with such keys cannot be flat"))
}

/// `None` for a key that a map of this type cannot have.
fn stored_form(fields: &MapFields, key: &MapKey) -> Option<Vec<u8>> {
    fields.key_type.encode(key).ok().flatten()
}

/// The stream of a key that is read by itself.
pub(super) fn checked_key(stream: Stream, map: &FlatMap) -> Result<Stream> {
    let is_possible = stream.exists() && (stream.slot as usize) < map.keys;
    is_possible.then_some(stream).ok_or_else(|| corrupt("a key's entry is impossible"))
}

impl Resolver<'_, '_> {
    /// Finds the streams that may hold `entries`, and says which keys to take from the buckets.
    fn find_entries(
        &mut self,
        (node, map, fields): (&Node, &FlatMap, &MapFields),
        entries: &Entries,
        found: &mut Found,
    ) -> Result<Option<KeyChoice>> {
        Ok(match entries {
            Entries::InOrder(keys) | Entries::Firsts(keys) => {
                let keys: HashSet<_> =
                    keys.iter().filter_map(|key| stored_form(fields, key)).collect();
                keys.iter().try_for_each(|key| self.find(node, map, key, found))?;
                Some(Arc::new(move |key| keys.contains(key)))
            }
            Entries::AtPath(path) => {
                let any_key = path.key(VariantType::Null);
                let page = self.pages.keys(node.number, map, map.page_of(&any_key))?;
                page.map_or(Ok(()), |page| found.add_path(map, &page, path))?;
                let path = path.as_bytes().to_vec();
                Some(Arc::new(move |key| key.split_last().is_some_and(|(_, own)| own == path)))
            }
            Entries::Overflow if let Goal::Keys(_, Some(survey)) = self.goal => {
                found.keeps_bounds = true;
                match &survey.named {
                    Some(keys) => {
                        for key in keys.iter().filter_map(|key| stored_form(fields, key)) {
                            let mut own = Found::default();
                            self.find(node, map, &key, &mut own)?;
                            // The bucket of a key that has a stream holds only its repeats.
                            found
                                .buckets
                                .extend(own.buckets.into_iter().filter(|_| own.keys.is_empty()));
                            found.keys.extend(own.keys);
                        }
                    }
                    None => {
                        found.add_all(map, |number| self.pages.keys(node.number, map, number))?
                    }
                }
                found.keys.retain(|one| survey.chosen.as_ref().is_none_or(|own| own(&one.key)));
                survey.chosen.clone()
            }
            // Which keys some rows have shows only in their lists, so the loader finds those.
            Entries::All if map.key_lists.is_some() => None,
            _ => {
                found.add_all(map, |number| self.pages.keys(node.number, map, number))?;
                let Entries::Matching(choice) = entries else { return Ok(None) };
                found.keys.retain(|one| choice(&one.key));
                Some(choice.clone())
            }
        })
    }

    fn find(&mut self, node: &Node, map: &FlatMap, key: &[u8], found: &mut Found) -> Result<()> {
        let page = self.pages.keys(node.number, map, map.page_of(key))?;
        page.map_or(Ok(()), |page| found.add_named(map, &page, key))
    }

    fn location(
        &mut self,
        node: &Node,
        map: &FlatMap,
        fields: &MapFields,
        key: &MapKey,
    ) -> Result<KeyLocation> {
        let mut found = Found::default();
        stored_form(fields, key).map_or(Ok(()), |key| self.find(node, map, &key, &mut found))?;
        Ok(match found.keys.pop().map(|one| one.stream) {
            Some(stream) => KeyLocation::Stream(checked_key(stream, map)?),
            None if found.buckets.values().any(Stream::exists) => KeyLocation::Bucket,
            None => KeyLocation::Nowhere,
        })
    }

    fn index(&mut self, map: &FlatMap, streams: Range<usize>) {
        let index = map.row_index.clone().filter(|_| repays_row_index(streams.len()));
        self.streams.row_indexes.extend(index.map(|index| (index, streams)));
    }

    /// The stream that says which of a map's distinct rows each row is, if it has one.
    fn codes(&mut self, map: &FlatMap) -> Option<usize> {
        map.codes.exists().then(|| self.streams.add(map.codes.clone(), &Arc::new(Shape::INDEX)))
    }

    /// Makes the streams from `first` on, which are of keys of `map`, readable by row.
    pub(super) fn add_codes(&mut self, map: &FlatMap, first: usize) {
        let streams = first..self.streams.all.len();
        let codes = if streams.is_empty() { None } else { self.codes(map) };
        self.streams.repeat(codes, streams);
    }

    /// The map, as `field`.
    pub(super) fn flat(
        &mut self,
        node: &Node,
        field: FieldRef,
        presence: Stream,
        map: &FlatMap,
        entries: Entries,
    ) -> Result<Assembly> {
        let (fields, mut found) = (fields_of(node)?, Found::default());
        let chosen = self.find_entries((node, map, &fields), &entries, &mut found)?;
        let unresolved = map.key_lists.as_ref().filter(|_| matches!(entries, Entries::All));
        if let Entries::Overflow = entries {
            let counted = found.keys.extract_if(.., |one| match self.goal {
                Goal::Keys(_, Some(survey)) => (survey.is_settled)(&one.key, &one.stream),
                _ => true,
            });
            self.counted_keys.extend(counted.map(|one| (one.key, one.stream)));
        }
        let sources = found.keys.len() + found.buckets.values().filter(|one| one.exists()).count();
        let needs_order = match entries {
            Entries::All => true,
            Entries::InOrder(keys) => keys.len() > 1 && sources > 0,
            Entries::Matching(_) => sources > 0,
            Entries::Firsts(_) | Entries::AtPath(_) | Entries::Overflow => false,
        };
        // A key's repeats are anchored to other keys, which only the order stream can place.
        let has_duplicate_keys = map.has_duplicate_keys && (1..sources).contains(&found.keys.len());
        let lists = map.key_lists.as_ref();
        let lists =
            lists.filter(|lists| unresolved.is_some() || needs_order && !lists.in_slot_order);
        let bytes = 4.0 * self.rows as f64
            + found
                .array_bytes(&fields, chosen.is_none() || matches!(entries, Entries::Matching(_)))
            + unresolved.map_or(0.0, |lists| entry_bytes(lists.size, &fields));
        self.bytes += bytes;

        let (presence, dictionaries) = (self.presence(node, presence)?, self.dictionaries(node)?);
        let (codes, first) = (self.codes(map), self.streams.all.len());
        let mut add = |stream: &Stream, shape| self.streams.add(stream.clone(), &Arc::new(shape));
        let order = ((needs_order || has_duplicate_keys) && lists.is_none() && map.order.exists())
            .then(|| add(&map.order, order_shape()));
        let lists = lists.map(|lists| add(&lists.stream, key_lists_shape()));
        self.streams.repeat(codes, first..self.streams.all.len());
        let mut flat = Flat {
            field,
            keys: Values::new(&Shape::of(&fields.key)),
            fields,
            presence,
            dictionaries,
            codes: codes.zip(map.distinct_rows()),
            slots: Vec::new(),
            streams: 0..0,
            buckets: 0..0,
            order,
            lists,
            positions: None,
            chosen,
            row_bytes: bytes / self.rows as f64,
        };
        if unresolved.is_some() {
            self.streams.unresolved.push((self.flats.len(), map.clone()));
        } else {
            found.add_to(&mut flat, map, &mut self.streams)?;
            self.index(map, flat.streams.clone());
        }
        self.flats.push(flat);
        Ok(Assembly::Flat(self.flats.len() - 1))
    }

    fn key_leaf(
        &mut self,
        (fields, field): (&MapFields, FieldRef),
        stream: Stream,
        dictionaries: Range<usize>,
    ) -> Assembly {
        self.bytes += stream_bytes(&stream, fields.value.data_type());
        let stream = self.streams.add(stream, &Arc::new(fields.key_stream()));
        self.code_text(stream, fields.value.data_type(), field.data_type());
        Assembly::Leaf(Leaf { field, stream, dictionaries })
    }

    /// The struct `field`, which has the first value of each of `keys`.
    pub(super) fn key_struct(
        &mut self,
        node: &Node,
        presence: Stream,
        map: &FlatMap,
        keys: &[MapKey],
        field: FieldRef,
    ) -> Result<Assembly> {
        let (fields, dictionaries) = (fields_of(node)?, self.dictionaries(node)?);
        let (first, mut children, mut rare) = (self.streams.all.len(), Vec::new(), Vec::new());
        let absent_bytes = self.rows * slot_bits(fields.value.data_type()) / 8;
        let DataType::Struct(outputs) = field.data_type() else { mismatch() };
        for (key, output) in keys.iter().zip(outputs) {
            children.push(match self.location(node, map, &fields, key)? {
                KeyLocation::Stream(stream) => {
                    Some(self.key_leaf((&fields, output.clone()), stream, dictionaries.clone()))
                }
                location => {
                    self.bytes += absent_bytes as f64;
                    rare.extend(matches!(location, KeyLocation::Bucket).then(|| key.clone()));
                    matches!(location, KeyLocation::Nowhere).then(|| nulls(output)).transpose()?
                }
            });
        }
        self.index(map, first..self.streams.all.len());
        self.add_codes(map, first);
        let mut overflow = None;
        if !rare.is_empty() {
            let (own, entries) = (node.field.clone(), Entries::Firsts(&rare));
            let inner = self.flat(node, own, Stream::default(), map, entries)?;
            let (to, narrow) =
                (node.field.data_type().clone(), Narrow::Keys { keys: rare, as_struct: true });
            overflow = Some(Assembly::Converted { inner: Box::new(inner), to, narrow });
        }
        let presence = self.presence(node, presence)?;
        Ok(Assembly::KeyStruct(Box::new(KeyStruct { field, presence, children, overflow })))
    }

    /// A filter's operand that starts with a key, unless the map must be rebuilt to find it.
    pub(super) fn one_key(
        &mut self,
        node: &Node,
        presence: Stream,
        map: &FlatMap,
        steps: &[Step],
    ) -> Result<Option<(Assembly, Vec<Step>)>> {
        let [step @ (Step::Key(key) | Step::HasKey(key)), rest @ ..] = steps else {
            return Ok(None);
        };
        let fields = fields_of(node)?;
        let assembly = match (step, self.location(node, map, &fields, key)?) {
            (Step::Key(_), KeyLocation::Stream(stream)) => {
                let (dictionaries, field) = (self.dictionaries(node)?, with_nulls(&fields.value));
                let leaf = self.key_leaf((&fields, field.into()), stream, dictionaries);
                self.add_codes(map, self.streams.all.len() - 1);
                leaf
            }
            (Step::Key(_), KeyLocation::Nowhere) => nulls(&fields.value)?,
            (_, KeyLocation::Stream(stream)) => {
                let stream = self.streams.add(stream, &Arc::new(fields.key_stream()));
                self.add_codes(map, stream);
                Assembly::HasKey { presence: self.presence(node, presence)?, stream }
            }
            _ => {
                let entries = Entries::Firsts(slice::from_ref(key));
                let assembly = self.flat(node, node.field.clone(), presence, map, entries)?;
                return Ok(Some((assembly, steps.to_vec())));
            }
        };
        Ok(Some((assembly, rest.to_vec())))
    }
}
