//! The columns, fields and keys that a stripe is indexed or sorted by.

use std::sync::Arc;

use arrow_schema::{DataType, Schema};
use dally_format::error::{Error, Result, invalid, over_limit};
use dally_format::key::MapKey;
use dally_format::layout::{Layout, Node};
use dally_format::lookup::Subject;
use dally_format::statistics::Order;
use dally_format::values::Values;
use dally_format::variant::{Path, VariantType};
use dally_names::{
    Column, Part, Resolver, Selector, alias_of, casts_of, parse_columns, parts_of, prefix_of,
};

use crate::buffer::{Buffer, Segment};
use crate::description::Description;
use crate::options::WriteOptions;

/// One value for each row, or the keys of a map.
#[derive(Clone)]
pub(crate) struct Target {
    /// Its position among the buffers.
    pub buffer: usize,
    pub subject: Subject,
    /// `None` for the keys of a map.
    pub order: Option<Order>,
    is_dictionary: bool,
}

/// What the options name.
#[derive(Default)]
pub(crate) struct Targets {
    pub indexed: Vec<Target>,
    /// Each with whether it descends.
    pub sorted_by: Vec<(Target, bool)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Index,
    Sort,
}

impl Targets {
    pub fn new(
        (schema, layout): (&Schema, &Layout),
        descriptions: &[Arc<Description>],
        options: &WriteOptions,
    ) -> Result<Self> {
        let (mut binder, mut targets) =
            (Binder { schema, layout, descriptions, names: Resolver::default() }, Self::default());
        for text in &options.indexed {
            let bound = binder.bind_all(text, Use::Index);
            let bound = bound.map_err(|error| error.context(format!("cannot index {text}")))?;
            targets.indexed.extend(bound.into_iter().flatten());
        }
        targets.indexed.sort_by(|a, b| a.subject.cmp(&b.subject));
        targets.indexed.dedup_by(|a, b| a.subject == b.subject);
        for text in &options.sorted_by {
            let locate = |error: Error| error.context(format!("cannot sort by {text}"));
            for (names, descends) in directions(text, schema) {
                let bound = binder.bind_all(names, Use::Sort).map_err(locate)?;
                let last = bound.len().saturating_sub(1);
                for (at, own) in bound.into_iter().enumerate() {
                    targets
                        .sorted_by
                        .extend(own.into_iter().map(|one| (one, descends && at == last)));
                }
            }
        }
        Ok(targets)
    }
}

/// Cuts a list after each `ASC` or `DESC`, and says whether the last name of each piece descends.
fn directions<'a>(text: &'a str, schema: &Schema) -> Vec<(&'a str, bool)> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for end in text.match_indices(',').map(|(at, _)| at).chain([text.len()]) {
        let piece = text[start..end].trim();
        let last_name = piece.rsplit(',').next().unwrap_or(piece).trim();
        let (names, word) = piece.rsplit_once(char::is_whitespace).unwrap_or_default();
        let descends = word.eq_ignore_ascii_case("desc");
        // Within quotes, what comes before the word is no whole list.
        let is_direction = (descends || word.eq_ignore_ascii_case("asc"))
            && schema.column_with_name(last_name).is_none()
            && parse_columns(names, schema).is_ok();
        if is_direction || end == text.len() {
            pieces.push(if is_direction { (names, descends) } else { (piece, false) });
            start = end + 1;
        }
    }
    pieces
}

struct Binder<'a> {
    schema: &'a Schema,
    layout: &'a Layout,
    descriptions: &'a [Arc<Description>],
    names: Resolver,
}

impl Binder<'_> {
    /// The targets of each name or key in `text`. Only a Variant's path has more than one.
    fn bind_all(&mut self, text: &str, purpose: Use) -> Result<Vec<Vec<Target>>> {
        let mut targets = Vec::new();
        for column in parse_columns(text, self.schema)? {
            match self.find(&column)? {
                _ if !casts_of(&column).is_empty() || alias_of(&column).is_some() => {
                    return Err(invalid(format!("{column} is not a column, a field or a key")));
                }
                (node, []) => targets.push(vec![self.target(&node, None, purpose)?]),
                (node, parts) if node.is_variant() => {
                    targets.push(self.path(&node, parts, purpose)?)
                }
                (node, [Part::Keys(keys)]) if !keys.is_empty() => {
                    for key in keys {
                        targets.push(vec![self.target(&node, Some(key), purpose)?]);
                    }
                }
                _ => return Err(invalid(format!("{column} names no key"))),
            }
        }
        Ok(targets)
    }

    /// The node that `column` leads to, and the parts that name something within that.
    fn find<'c>(&mut self, column: &'c Column) -> Result<(Node, &'c [Part])> {
        let (root, parts) = parts_of(column);
        let position = self.names.select(self.schema.fields(), root, None)?;
        let mut node = self.layout.column(self.schema, position);
        for (done, part) in parts.iter().enumerate() {
            let (parent, data_type) = (prefix_of(column, done), node.field.data_type());
            let (fields, field) = match (data_type, part) {
                (DataType::Struct(fields), _) if let Some(field) = part.as_field() => {
                    (fields, field)
                }
                (DataType::Map(..), _)
                    if node.is_variant() || matches!(parts[done..], [Part::Keys(_)]) =>
                {
                    return Ok((node, &parts[done..]));
                }
                _ => {
                    let cause = "only fields of structs, and then a key as in m['k'], can be named";
                    return Err(invalid(format!("{parent} is {data_type}, and {cause}")));
                }
            };
            let position = self.names.select(fields, &field, Some(&parent))?;
            node = node.children().unwrap_or_default().swap_remove(position);
        }
        Ok((node, &[]))
    }

    fn buffer_of(&self, node: &Node) -> usize {
        self.descriptions.partition_point(|one| one.node.number < node.number)
    }

    /// A target for each type that the path of a Variant may have a single value of.
    fn path(&self, node: &Node, parts: &[Part], purpose: Use) -> Result<Vec<Target>> {
        let mut path = Path::default();
        for part in parts {
            match part {
                Part::Field(Selector::Name(name)) => path.push(&name.text),
                Part::Keys(keys) if let [MapKey::String(name)] = &keys[..] => path.push(name),
                _ => {
                    return Err(invalid(
                        "of a Variant, only one path through objects can be named",
                    ));
                }
            }
        }
        let target = |own: VariantType| {
            let order = match (own, purpose) {
                // Equal decimals may differ in their bytes, so a lookup only asks which rows have one.
                (VariantType::Decimal, Use::Index) => Order::Bytes,
                (VariantType::Boolean, Use::Index) => return None,
                _ => Order::of(&own.data_type()).filter(|_| own.is_plain_scalar())?,
            };
            let subject = Subject { node: node.number, key: Some(path.key(own)) };
            Some(Target {
                buffer: self.buffer_of(node),
                subject,
                order: Some(order),
                is_dictionary: false,
            })
        };
        Ok(VariantType::ALL.into_iter().filter_map(target).collect())
    }

    fn target(&self, node: &Node, key: Option<&MapKey>, purpose: Use) -> Result<Target> {
        if node.is_variant() && purpose == Use::Sort {
            return Err(invalid(format!(
                "{:?} is a Variant: name a path in it",
                node.field.name()
            )));
        }
        let buffer = self.buffer_of(node);
        let (mut data_type, map) = (node.field.data_type(), node.map_fields());
        let mut subject = Subject { node: node.number, key: None };
        match (&map, key) {
            (Some(_), None) if purpose == Use::Index => {
                return Ok(Target { buffer, subject, order: None, is_dictionary: false });
            }
            (Some(map), Some(key)) => {
                let missing = || invalid(format!("no map of this type can have the key {key}"));
                subject.key = Some(map.key_type.encode(key)?.ok_or_else(missing)?);
                data_type = map.value.data_type();
            }
            (None, Some(_)) => return Err(invalid("its keys are not integers, text or binary")),
            _ => {}
        }
        let (values, is_dictionary) = match data_type {
            DataType::Dictionary(_, values) => (&**values, true),
            DataType::RunEndEncoded(_, values) => (values.data_type(), false),
            other => (other, false),
        };
        let is_suitable = match values {
            DataType::Dictionary(..) | DataType::RunEndEncoded(..) => false,
            DataType::FixedSizeBinary(..=0) => false,
            DataType::Boolean => purpose == Use::Sort,
            _ => true,
        };
        let order = Order::of(values).filter(|_| is_suitable).ok_or_else(|| {
            let name = node.field.name();
            invalid(format!("{name:?} holds {data_type}, not numbers, times, text or binary"))
        })?;
        Ok(Target { buffer, subject, order: Some(order), is_dictionary })
    }
}

impl Target {
    /// Its value in each row of a segment of `buffer`. For a key, the outermost `Optional` says
    /// which rows have it.
    pub fn values(&self, buffer: &Buffer, segment: &Segment) -> Result<Values> {
        let own = match &self.subject.key {
            Some(key) => segment.values_of(key)?,
            None => segment.slice(0..segment.rows(), &buffer.description)?,
        };
        match buffer.lowerer.as_ref().filter(|_| self.is_dictionary) {
            Some(lowerer) => looked_up(own, lowerer.dictionary_values(0)).map_err(|_| {
                over_limit(
                    "a dictionary's values to index or to sort by pass 2 GiB, once each row has \
                     its own; write shorter stripes",
                )
            }),
            None => Ok(own),
        }
    }
}

/// The keys of a dictionary type, replaced by their values.
fn looked_up(keys: Values, dictionary: &Values) -> Result<Values> {
    if let Values::Optional { present, values } = keys {
        return Ok(looked_up(*values, dictionary)?.optional(present));
    }
    let number = |row| keys.item(row).iter().rev().fold(0, |all, byte| all << 8 | u32::from(*byte));
    dictionary.picked(&Vec::from_iter((0..keys.len()).map(number)))
}
