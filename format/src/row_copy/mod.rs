//! The row copy: a stripe stored a second time, in small blocks of whole rows.
//!
//! Its rows are cut into *bands*. A band is an ordinary stream whose values are structs with a field
//! for each node, so each of its chunks is a *block* that holds all columns of a few rows.
//!
//! A block is too small to have dictionaries, so the stripe has one *pool* of common values, which
//! a reader can keep. With the pool `["GET", "200"]`, the strings `200, /a, GET` are stored as
//!
//! ```text
//! Struct(Optional 101 > codes 1,0,  Optional 010 > Bytes "/a")
//! ```

mod pool;

use arrow_schema::Schema;

pub use self::pool::{Census, Pool, codes_in, restore};
use crate::layout::{Layout, Node, presence_shape};
use crate::values::Shape;

/// Narrower values take no more room than their codes would.
const LEAST_POOLED_WIDTH: usize = 4;

/// Whether values of this shape may come from the pool.
pub fn is_pooled(shape: &Shape) -> bool {
    matches!(shape, Shape::Bytes | Shape::Fixed(LEAST_POOLED_WIDTH.., _))
}

/// How values of `shape` are stored in a band.
pub fn pooled_shape(shape: &Shape) -> Shape {
    match shape {
        Shape::List(items) => pooled_shape(items).list(),
        Shape::Optional(values) => pooled_shape(values).optional(),
        Shape::Struct(fields) => Shape::Struct(fields.iter().map(pooled_shape).collect()),
        _ if is_pooled(shape) => {
            Shape::Struct(vec![Shape::INDEX.optional(), shape.clone().optional()])
        }
        _ => shape.clone(),
    }
}

/// The fields of a schema's bands: one for each node, except the values of dictionary types.
pub struct Fields {
    all: Vec<(usize, Shape)>,
    /// The shape of a band.
    pub band: Shape,
}

impl Fields {
    /// For `schema`, which has this `layout`.
    pub fn new(schema: &Schema, layout: &Layout) -> Self {
        fn add(node: &Node, all: &mut Vec<(usize, Shape)>) {
            let children = node.children();
            all.push((
                node.number,
                if children.is_some() { presence_shape() } else { node.shape() },
            ));
            children.iter().flatten().for_each(|child| add(child, all));
        }
        let mut all = Vec::new();
        (0..schema.fields().len()).for_each(|column| add(&layout.column(schema, column), &mut all));
        Self {
            band: Shape::Struct(all.iter().map(|(_, shape)| pooled_shape(shape)).collect()),
            all,
        }
    }

    /// The number of each one's node, and its shape before pooling.
    pub fn all(&self) -> &[(usize, Shape)] {
        &self.all
    }

    /// Where the field of the node with this number is.
    pub fn position(&self, node: usize) -> usize {
        self.all.partition_point(|(own, _)| *own < node)
    }
}
