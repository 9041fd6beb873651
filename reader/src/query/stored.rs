//! Finding a filter's operand among a file's nodes, without opening a stripe.

use std::ops::Range;

use arrow_schema::{DataType, Schema};
use dally_format::key::MapKey;
use dally_format::layout::Node;
use dally_format::metadata::BoundsPage;
use dally_format::statistics::{Order, Statistics};

use crate::column::{dictionary_statistics, namesake};
use crate::file::{FileView, Origin};
use crate::filter::variant::Form;
use crate::filter::{Operand, Step};
use crate::types::{are_synonyms, entry_fields, unencoded};

/// The node that an operand's struct fields lead to.
pub(super) struct StoredOperand<'a> {
    pub node: Node,
    /// The type that the scan has for that node.
    scanned: &'a DataType,
    /// The steps from there.
    pub steps: &'a [Step],
}

/// A key that an operand looks up in its node.
pub(super) struct StoredKey {
    pub bytes: Vec<u8>,
    /// Whether the operand is the key's value, as the file stores it.
    pub is_value: bool,
}

impl<'a> StoredOperand<'a> {
    /// `None` if the file does not store it.
    pub fn find(view: &FileView, schema: &'a Schema, operand: &'a Operand) -> Option<Self> {
        let Origin::Stored(column) = view.origin(operand.column) else { return None };
        let mut node = view.file.layout.column(&view.file.footer.schema, column);
        let (mut scanned, mut steps) =
            (schema.field(operand.column).data_type(), &operand.steps[..]);
        while let (DataType::Struct(fields), [Step::Field(index), rest @ ..]) = (scanned, steps) {
            node = namesake(&node.children()?, fields, *index)?.clone();
            (scanned, steps) = (fields[*index].data_type(), rest);
        }
        Some(Self { node, scanned, steps })
    }

    /// Whether the operand is the node's value, as the file stores it.
    pub fn is_value(&self) -> bool {
        self.steps.is_empty() && is_stored_as(&self.node, self.scanned)
    }

    pub fn key(&self) -> Option<StoredKey> {
        let key = match self.steps.first()? {
            Step::Key(key) | Step::HasKey(key) => key,
            Step::Variant(read) if self.node.is_variant() && !read.enters_array() => {
                let Form::Typed(own) = read.form else { return None };
                return Some(StoredKey {
                    bytes: read.path.key(own),
                    is_value: own.is_plain_scalar(),
                });
            }
            _ => return None,
        };
        let (DataType::Map(entries, _), stored) = (self.scanned, self.node.map_fields()?) else {
            return None;
        };
        let (keys, values) = entry_fields(entries)?;
        let is_number = matches!(key, MapKey::Integer(_)) && keys.data_type().is_integer();
        if !(is_number || are_alike(stored.key.data_type(), keys.data_type())) {
            return None;
        }
        let is_value = matches!(self.steps, [Step::Key(_)])
            && are_alike(stored.value.data_type(), values.data_type());
        Some(StoredKey { bytes: stored.key_type.encode(key).ok()??, is_value })
    }
}

/// Whether the bounds of `node` hold for its values when they are read as `scanned`.
pub(crate) fn is_stored_as(node: &Node, scanned: &DataType) -> bool {
    are_alike(node.field.data_type(), scanned)
}

/// The nodes whose bounds tell of a node's values: its own, and for a dictionary type its values' too.
pub(crate) fn bounded_nodes(node: &Node) -> Option<Range<usize>> {
    let (node, data_type) = (node.number, node.field.data_type());
    match data_type {
        DataType::RunEndEncoded(..) | DataType::FixedSizeBinary(..=0) => None,
        DataType::Dictionary(..) => Order::of(data_type).map(|_| node..node + 2),
        _ => Order::of(data_type).map(|_| node..node + 1),
    }
}

/// What the `pages` of those nodes say of a stripe, which has this many `rows`.
pub(crate) fn stripe_statistics<'a>(
    pages: &[BoundsPage<'a>],
    stripe: usize,
    rows: u32,
) -> Option<Statistics<'a>> {
    let mut nodes = pages.iter().map(|page| *page.0.get(stripe)?);
    let own = Statistics { rows, ..nodes.next()?? };
    nodes.next().map_or(Some(own), |values| dictionary_statistics(own, values?))
}

/// Whether equal single values of the two types have the same bytes.
fn are_alike(stored: &DataType, scanned: &DataType) -> bool {
    are_synonyms(unencoded(stored), unencoded(scanned))
}
