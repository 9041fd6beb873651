//! Tests of `v.value` and `v.metadata` on a Variant, which can be read in two ways.
//!
//! Release 0.1.0 took a Variant for the struct that it is in Arrow, so `v.value IS NULL` and
//! `v['value'] IS NULL` both tested the bytes. Documents have keys of those names too, and the rows
//! that come back would not show which was read. So wherever that release accepted the test, a dot
//! means the struct's field and brackets mean the path, and each is refused on the files where the
//! other meaning is to be expected. All other tests, such as `v.value > 5`, can only mean the path.

use dally_format::error::{Result, invalid};

use crate::expr::Expr;
use crate::expr::literal::Literal;
use crate::expr::node::Node;

/// One such mention in a filter.
#[derive(Debug)]
pub(crate) struct Twofold {
    /// The top-level column's position in the schema.
    pub column: usize,
    /// The Variant and the name after it, as they are written.
    pub(super) variant: String,
    pub(super) name: String,
    /// Whether it was bound to the struct's field, and not to the path.
    pub(super) is_field: bool,
}

impl Twofold {
    /// Fails if it could mean something else in a file of this format.
    pub fn check(&self, format: u32) -> Result<()> {
        let Self { variant, name, .. } = self;
        let (dotted, bracketed) = (format!("{variant}.{name}"), format!("{variant}['{name}']"));
        match (self.is_field, format == 1) {
            (true, false) => Err(invalid(format!(
                "{dotted} is ambiguous in this test: write {bracketed} for the key of the Variant's \
                 documents; its bytes can be tested only in files that release 0.1.0 wrote"
            ))),
            (false, true) => Err(invalid(format!(
                "{bracketed} is ambiguous in a file that release 0.1.0 wrote: write {dotted} for the \
                 Variant's bytes; for the key of its documents, cast it or rewrite the file"
            ))),
            _ => Ok(()),
        }
    }
}

/// Whether `test` is one that release 0.1.0 accepted of a binary field.
pub(super) fn suits_bytes(test: &Expr) -> bool {
    let is_plain = |side: &Expr| match side.node() {
        Node::Literal(own) => {
            matches!(own, Literal::Null | Literal::String(_) | Literal::Binary(_))
        }
        other => matches!(other, Node::Column(_) | Node::Field(..) | Node::Key(..)),
    };
    match test.node() {
        Node::Is(value, None) => is_plain(value),
        Node::Compare(left, _, right) | Node::Same(left, right) => {
            is_plain(left) && is_plain(right)
        }
        Node::Between(value, low, high) => [value, low, high].into_iter().all(is_plain),
        Node::In(value, list) => is_plain(value) && list.iter().all(is_plain),
        _ => false,
    }
}
