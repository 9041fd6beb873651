//! Resolving a path of a Variant that is flat.

use std::sync::Arc;

use arrow_schema::Field;
use dally_format::error::Result;
use dally_format::layout::Node;
use dally_format::metadata::FlatMap;
use dally_format::stream::Stream;
use dally_format::variant::{VariantType, variant_field};

use super::assembly::{Assembly, Leaf};
use super::flat::{Entries, checked_key};
use super::resolve::{Resolver, nulls, stream_bytes};
use crate::filter::Step;
use crate::filter::variant::{Form, VariantRead, operand_type};

impl Resolver<'_, '_> {
    /// The nearest stored value to what `read` wants, and the step from there if there is one.
    pub(super) fn path(
        &mut self,
        node: &Node,
        (presence, map): (Stream, &FlatMap),
        read: &Arc<VariantRead>,
    ) -> Result<(Assembly, Vec<Step>)> {
        let (path, form) = (read.path.as_bytes(), read.form);
        let any_key = read.path.key(VariantType::Null);
        let absent = || match form {
            Form::Typed(own) => nulls(&Field::new("", operand_type(own), true)),
            _ => nulls(&variant_field("")),
        };
        let Some(page) = self.pages.keys(node.number, map, map.page_of(&any_key))? else {
            return Ok((absent()?, Vec::new()));
        };
        let streams = page.find_path(path)?;
        let types = match map.bucket_of(&any_key).filter(|_| streams.is_empty()) {
            Some(bucket) if page.bucket(bucket)?.exists() => map.bucket_types,
            _ => streams.iter().fold(0, |all, (own, _)| all | own.bit()),
        };
        // A document that is an object has no entry to say so.
        let is_top = path.is_empty();
        let has = |own: VariantType| types & own.bit() != 0 || is_top && own == VariantType::Object;
        let sole = match (form, &streams[..]) {
            (Form::Paths, _) => None,
            _ if types == 0 && !is_top => return Ok((absent()?, Vec::new())),
            _ if read.enters_array() => None,
            (Form::Typed(wanted), _) if !has(wanted) => return Ok((absent()?, Vec::new())),
            (Form::Typed(wanted), all) => all.iter().find(|(own, _)| *own == wanted),
            (Form::AnyType | Form::Shallow, [only]) if !is_top => Some(only),
            _ => None,
        };
        if let Some((own, index)) = sole.filter(|(own, _)| own.is_plain_scalar()) {
            let stream = checked_key(page.stream(*index)?, map)?;
            return Ok((self.typed_leaf(*own, stream, map), Vec::new()));
        }
        let needs_fields = matches!(form, Form::Variant | Form::AnyType)
            && has(VariantType::Object)
            && !read.enters_array();
        let entries = match form {
            Form::Paths => Entries::Overflow,
            _ if needs_fields && is_top => Entries::All,
            _ if needs_fields => {
                let path = path.to_vec();
                Entries::Matching(Arc::new(move |key| key.starts_with(&path)))
            }
            _ => Entries::AtPath(&read.path),
        };
        let paths = self.flat(node, node.field.clone(), presence, map, entries)?;
        Ok((paths, vec![Step::Variant(read.clone())]))
    }

    fn typed_leaf(&mut self, own: VariantType, stream: Stream, map: &FlatMap) -> Assembly {
        let field = Arc::new(Field::new("", own.data_type(), true));
        self.bytes += stream_bytes(&stream, field.data_type());
        let stream = self.streams.add(stream, &Arc::new(own.shape().optional()));
        self.add_codes(map, stream);
        Assembly::Leaf(Leaf { field, stream, dictionaries: 0..0 })
    }
}
