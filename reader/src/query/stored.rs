//! Finding a filter's operand among a file's nodes, without opening a stripe.

use arrow_schema::{DataType, Schema};
use dally_format::key::MapKey;
use dally_format::layout::Node;

use crate::column::namesake;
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
        self.steps.is_empty() && are_alike(self.node.field.data_type(), self.scanned)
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

/// Whether equal single values of the two types have the same bytes.
fn are_alike(stored: &DataType, scanned: &DataType) -> bool {
    are_synonyms(unencoded(stored), unencoded(scanned))
}
