//! How a schema divides into nodes, each of which has an entry in a stripe's directory.
//!
//! Structs at the top of a column are split, so that each field can be read alone and each map
//! within them can be flat. Everything below a list or a map stays together in one stream.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema};

use crate::error::Result;
use crate::key::KeyType;
use crate::statistics::Order;
use crate::values::{Shape, dictionary_fields};
use crate::variant::{VariantType, is_path_map, is_variant, path_map_field, split_key};

/// The number of each column's first node.
#[derive(Clone, Debug)]
pub struct Layout {
    firsts: Vec<usize>,
    variants: Variants,
}

/// How a file stores those of its nodes that are Variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variants {
    /// As maps of paths.
    ByPath,
    /// As the structs that they are in Arrow. Format 1 knew no other way.
    AsStructs,
}

impl Variants {
    /// The field that `field` is stored as.
    fn stored(self, field: &FieldRef) -> FieldRef {
        let is_by_path = self == Self::ByPath && is_variant(field);
        if is_by_path { Arc::new(path_map_field(field)) } else { field.clone() }
    }
}

/// A column, or a field of a split struct. It has a value or a gap for each row of the table.
#[derive(Clone, Debug)]
pub struct Node {
    /// Its position in the directory. The values of its dictionary types take the next positions.
    pub number: usize,
    /// Its field, or for a Variant that is stored by path, that of its map.
    pub field: FieldRef,
    /// Whether it or a struct around it is nullable.
    pub has_gaps: bool,
    /// How the Variants among its fields are stored.
    pub variants: Variants,
}

/// The parts of a map that can be flat.
#[derive(Clone, Debug)]
pub struct MapFields {
    /// How keys are stored.
    pub key_type: KeyType,
    /// The keys' field.
    pub key: FieldRef,
    /// The values' field.
    pub value: FieldRef,
    /// Whether it holds the paths of a Variant.
    pub is_variant: bool,
}

fn count_nodes(field: &Field, variants: Variants) -> usize {
    1 + match field.data_type() {
        DataType::Struct(_) if variants == Variants::ByPath && is_variant(field) => 0,
        DataType::Struct(fields) => fields.iter().map(|field| count_nodes(field, variants)).sum(),
        other if other.is_primitive() => 0,
        other => dictionary_fields(other).len(),
    }
}

impl Layout {
    /// Numbers the nodes.
    pub fn new(schema: &Schema, variants: Variants) -> Self {
        let mut firsts = vec![0];
        for field in schema.fields() {
            firsts.push(firsts[firsts.len() - 1] + count_nodes(field, variants));
        }
        Self { firsts, variants }
    }

    /// How many nodes, dictionaries included.
    pub fn nodes(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }

    /// The numbers of all nodes of a top-level column.
    pub fn nodes_of(&self, column: usize) -> Range<usize> {
        self.firsts[column]..self.firsts[column + 1]
    }

    /// The top-level column of the node with this number.
    pub fn column_of(&self, number: usize) -> usize {
        self.firsts.partition_point(|first| *first <= number) - 1
    }

    /// The node of a top-level column of `schema`.
    pub fn column(&self, schema: &Schema, column: usize) -> Node {
        let (field, variants) = (self.variants.stored(&schema.fields()[column]), self.variants);
        Node { number: self.firsts[column], has_gaps: field.is_nullable(), field, variants }
    }

    /// The column and the struct fields that lead to the node with this number, which comes last.
    /// Each comes with its position among its siblings.
    pub fn path_to(&self, schema: &Schema, number: usize) -> Option<Vec<(usize, Node)>> {
        let column = self.column_of(number);
        let mut path =
            vec![(number < self.nodes()).then(|| (column, self.column(schema, column)))?];
        while let Some((_, parent)) = path.last().filter(|(_, node)| node.number != number) {
            let mut children = parent.children()?.into_iter().enumerate();
            path.push(children.rfind(|(_, child)| child.number <= number)?);
        }
        Some(path)
    }
}

impl Node {
    /// The fields of a struct. Its own stream then holds only which rows are present.
    pub fn children(&self) -> Option<Vec<Node>> {
        let DataType::Struct(fields) = self.field.data_type() else { return None };
        let mut next = self.number + 1;
        let child = |field: &FieldRef| {
            let number = next;
            next += count_nodes(field, self.variants);
            let has_gaps = self.has_gaps || field.is_nullable();
            Node { number, field: self.variants.stored(field), has_gaps, ..*self }
        };
        Some(fields.iter().map(child).collect())
    }

    /// For a map that can be flat. In a stripe where it is, its own stream is as a struct's.
    pub fn map_fields(&self) -> Option<MapFields> {
        let DataType::Map(entries, _) = self.field.data_type() else { return None };
        let DataType::Struct(fields) = entries.data_type() else { return None };
        let [key, value] = &fields[..] else { return None };
        let key_type = KeyType::of(key.data_type()).filter(|_| !key.is_nullable())?;
        let is_variant = self.is_variant();
        Some(MapFields { key_type, key: key.clone(), value: value.clone(), is_variant })
    }

    /// Whether it is a Variant that is stored by path.
    pub fn is_variant(&self) -> bool {
        is_path_map(self.field.data_type())
    }

    /// The shape of its stream, unless it is a struct or a flat map.
    pub fn shape(&self) -> Shape {
        let shape = Shape::of_type(self.field.data_type());
        if self.has_gaps { shape.optional() } else { shape }
    }

    /// The number and field of each dictionary within it, unless it is a struct.
    pub fn dictionaries(&self) -> impl Iterator<Item = (usize, Field)> {
        (self.number + 1..).zip(dictionary_fields(self.field.data_type()))
    }
}

impl MapFields {
    /// For a Variant: the type in which the stream of a stored key holds its values, unless that is
    /// as the map has them.
    pub fn type_of_stream(&self, key: &[u8]) -> Result<Option<VariantType>> {
        let own = self.is_variant.then(|| split_key(key)).transpose()?;
        Ok(own.map(|(_, variant_type)| variant_type).filter(|own| !own.is_bytes()))
    }

    /// The shape of the stream of a stored key.
    pub fn stream_of(&self, key: &[u8]) -> Result<Shape> {
        Ok(self
            .type_of_stream(key)?
            .map_or_else(|| self.key_stream(), |own| own.shape().optional()))
    }

    /// The shape of one key's values in the map, by row. Outside a Variant, that is its stream's.
    pub fn key_stream(&self) -> Shape {
        Shape::of(&self.value).optional()
    }

    /// The shape of an overflow bucket: each row's keys, values, anchors and ordinals.
    pub fn bucket_stream(&self) -> Shape {
        let (key, value) = (Shape::of(&self.key), Shape::of(&self.value));
        Shape::Struct(vec![key, value, Shape::INDEX, Shape::INDEX]).list().optional()
    }
}

/// The shape of the stream of a struct or a flat map.
pub fn presence_shape() -> Shape {
    Shape::Unit.optional()
}

/// The shape of a flat map's order stream.
pub fn order_shape() -> Shape {
    Shape::INDEX.list().optional()
}

/// The shape of a flat map's key lists.
pub fn key_lists_shape() -> Shape {
    Shape::INDEX.list()
}

/// The order of the bounds that a stream of this type has. Dictionary keys have none.
pub fn bounds_order(data_type: &DataType) -> Option<Order> {
    match data_type {
        DataType::Dictionary(..) => None,
        DataType::RunEndEncoded(_, values) => bounds_order(values.data_type()),
        other => Order::of(other),
    }
}
