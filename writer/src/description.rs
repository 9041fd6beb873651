//! What the schema and the options say of each node.

use arrow_schema::{DataType, Schema};
use dally_format::error::{Error, Result, invalid};
use dally_format::layout::{Layout, MapFields, Node, presence_shape};
use dally_format::values::{Lowerer, Shape};

use crate::options::{MapLayout, WriteOptions};

/// What does not change from stripe to stripe.
pub(crate) struct Description {
    pub node: Node,
    /// The column's name, and those of the fields on the way down.
    pub path: String,
    pub shape: Shape,
    /// If it is a map that may be flat.
    pub map: Option<MapFields>,
    /// Stored keys to place first, in this order.
    pub grouped_keys: Vec<Vec<u8>>,
    pub is_stateless: bool,
}

impl Description {
    pub fn new(node: Node, path: String, may_flatten: bool) -> Self {
        let is_struct = matches!(node.field.data_type(), DataType::Struct(_));
        Self {
            shape: if is_struct { presence_shape() } else { node.shape() },
            map: node.map_fields().filter(|_| may_flatten),
            is_stateless: is_struct || Lowerer::is_stateless(node.field.data_type()),
            grouped_keys: Vec::new(),
            node,
            path,
        }
    }

    pub fn is_struct(&self) -> bool {
        matches!(self.node.field.data_type(), DataType::Struct(_))
    }

    /// Says in which column an error arose.
    pub fn locate(&self, error: Error) -> Error {
        error.context(format!("column {:?}", self.path))
    }
}

/// One for each node of `schema` that is not a dictionary, in their order.
pub(crate) fn describe_all(
    schema: &Schema,
    layout: &Layout,
    options: &WriteOptions,
) -> Result<Vec<Description>> {
    let (mut descriptions, may_flatten) = (Vec::new(), options.maps != MapLayout::Plain);
    for (column, field) in schema.fields().iter().enumerate() {
        describe(
            layout.column(schema, column),
            field.name().clone(),
            may_flatten,
            &mut descriptions,
        );
    }
    group_keys(&mut descriptions, options)?;
    Ok(descriptions)
}

fn describe(node: Node, path: String, may_flatten: bool, out: &mut Vec<Description>) {
    let children = node.children().unwrap_or_default();
    out.push(Description::new(node, path.clone(), may_flatten));
    for child in children {
        let path = format!("{path}.{}", child.field.name());
        describe(child, path, may_flatten, out);
    }
}

fn group_keys(descriptions: &mut [Description], options: &WriteOptions) -> Result<()> {
    for (path, keys) in &options.key_groups {
        let named = descriptions.iter_mut().filter(|description| description.path == *path);
        let named = named.filter(|description| !description.node.is_variant());
        let mut maps = named.filter_map(|map| Some((map.node.map_fields()?.key_type, map)));
        let Some((key_type, map)) = maps.next() else {
            let wanted = "a map with integer, string or binary keys";
            return Err(invalid(format!("cannot group the keys of {path:?}: it is not {wanted}")));
        };
        for key in keys {
            let stored =
                key_type.encode(key).map_err(|error| error.context(format!("map {path:?}")))?;
            map.grouped_keys.extend(stored);
        }
    }
    Ok(())
}
