//! The first pass over JSON: what is found at each path of the rows.

use std::collections::HashSet;
use std::mem;

use indexmap::IndexMap;

use super::frequent::FrequentKeys;
use super::value::{Content, Entry, Value};
use crate::import::options::ImportOptions;
use crate::import::values::Evidence;

/// Keys of one object that are followed singly. Later ones share a shape, which bounds memory.
pub const MAX_FIELDS: usize = 1000;
/// The same for all objects together, since each key's value may have keys of its own.
const MAX_ALL_FIELDS: usize = 50_000;

#[derive(Default)]
pub struct Shape {
    pub scalars: Evidence,
    pub items: Option<Box<Shape>>,
    pub object: Option<Box<ObjectShape>>,
}

#[derive(Default)]
pub struct ObjectShape {
    pub count: u64,
    pub fields: IndexMap<String, FieldShape>,
    /// The values of the keys that are not in `fields`.
    pub others: Option<Shape>,
    /// A key that one object has twice, and where.
    pub repeated: Option<(String, String)>,
}

#[derive(Default)]
pub struct FieldShape {
    pub shape: Shape,
    pub count: u64,
    last_object: u64,
    /// If so, its values need no shape.
    is_variant: bool,
}

/// A chain of keys from the row, which is only spelled out when it is needed.
#[derive(Clone, Copy)]
pub struct Path<'a>(Option<(&'a Path<'a>, &'a str)>);

impl<'a> Path<'a> {
    pub const ROW: Self = Self(None);

    pub fn join(&'a self, key: &'a str) -> Self {
        Self(Some((self, key)))
    }

    pub fn spell(self) -> String {
        match self.0 {
            None => ".".into(),
            Some((Self(None), key)) => key.into(),
            Some((parent, key)) => format!("{}.{key}", parent.spell()),
        }
    }
}

pub struct Observer<'a> {
    pub options: &'a ImportOptions,
    pub place: &'a dyn Fn(&Value) -> String,
    /// Fields in all shapes so far.
    pub fields: &'a mut usize,
    /// Keys of the rows that get a field, room or not.
    pub late_keys: &'a HashSet<String>,
    /// Keys of the rows that got none.
    pub left_out: &'a mut FrequentKeys,
}

impl Shape {
    fn observe(&mut self, value: &Value, path: Path, observer: &mut Observer) {
        let place = || (observer.place)(value);
        match &value.content {
            Content::Null => {}
            Content::Boolean => self.scalars.observe_boolean(value.raw, &place),
            Content::Number => self.scalars.observe_number(value.raw, &place),
            Content::String(_) if self.scalars.is_settled() => {}
            Content::String(text) => self.scalars.observe_string(text, &place),
            Content::List(items) => {
                let shape = self.items.get_or_insert_default();
                items.iter().for_each(|item| shape.observe(item, path, observer));
            }
            Content::Object(entries) => {
                self.object.get_or_insert_default().observe(entries, path, observer);
            }
        }
    }

    fn end_file(&mut self) {
        self.scalars.end_file();
        self.items.iter_mut().for_each(|items| items.end_file());
        self.object.iter_mut().for_each(|object| object.end_file());
    }

    /// Takes in what was found at another path.
    pub fn merge(&mut self, other: &Self) {
        self.scalars.merge(other.scalars.clone());
        if let Some(items) = &other.items {
            self.items.get_or_insert_default().merge(items);
        }
        if let Some(object) = &other.object {
            self.object.get_or_insert_default().merge(object);
        }
    }

    /// Whether it has more than one of scalars, lists and objects.
    pub fn mixes_nesting(&self) -> bool {
        let present = [!self.scalars.is_empty(), self.items.is_some(), self.object.is_some()];
        present.into_iter().filter(|&present| present).count() > 1
    }

    pub fn mixes_types(&self) -> bool {
        self.mixes_nesting()
            || self.scalars.mixes_json_types()
            || self.items.as_ref().is_some_and(|items| items.mixes_types())
    }

    pub fn collect_evidence<'a>(&'a self, all: &mut Vec<&'a Evidence>) {
        all.push(&self.scalars);
        let children = self.object.iter().flat_map(|object| object.values());
        children.chain(self.items.as_deref()).for_each(|child| child.collect_evidence(all));
    }
}

impl ObjectShape {
    pub fn observe(&mut self, entries: &[Entry], path: Path, observer: &mut Observer) {
        self.count += 1;
        if path.0.is_none() && observer.options.is_variant(|| path.spell()) {
            return;
        }
        for (position, (key, value)) in entries.iter().enumerate() {
            let in_place = self.fields.get_index(position).is_some_and(|(name, _)| name == key);
            let known = if in_place { Some(position) } else { self.fields.get_index_of(&**key) };
            let Some(index) = known.or_else(|| self.add_field(key, path, observer)) else {
                self.others.get_or_insert_default().observe(value, path.join("*"), observer);
                continue;
            };
            let field = &mut self.fields[index];
            if mem::replace(&mut field.last_object, self.count) == self.count {
                self.repeated.get_or_insert_with(|| (key.to_string(), (observer.place)(value)));
            }
            field.count += 1;
            if !field.is_variant {
                field.shape.observe(value, path.join(key), observer);
            }
        }
    }

    fn add_field(&mut self, key: &str, path: Path, observer: &mut Observer) -> Option<usize> {
        let is_row = path.0.is_none();
        let has_room = self.others.is_none()
            && self.fields.len() < MAX_FIELDS
            && (is_row || *observer.fields < MAX_ALL_FIELDS);
        let is_first_row = is_row && self.count == 1;
        let structs = &observer.options.structs;
        let is_forced = || !structs.is_empty() && structs.contains(&path.spell());
        let is_wanted = || observer.late_keys.contains(key) || observer.options.names_column(key);
        if has_room || is_first_row || is_forced() || (is_row && is_wanted()) {
            *observer.fields += 1;
            let is_variant = observer.options.is_variant(|| path.join(key).spell());
            let field = FieldShape { is_variant, ..FieldShape::default() };
            return Some(self.fields.insert_full(key.into(), field).0);
        }
        if is_row {
            observer.left_out.add(key);
        }
        None
    }

    pub fn end_file(&mut self) {
        let fields = self.fields.values_mut().map(|field| &mut field.shape);
        fields.chain(&mut self.others).for_each(Shape::end_file);
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        for (key, field) in &other.fields {
            let own = self.fields.entry(key.clone()).or_default();
            own.count += field.count;
            own.shape.merge(&field.shape);
        }
        if let Some(others) = &other.others {
            self.others.get_or_insert_default().merge(others);
        }
        self.repeated = self.repeated.take().or_else(|| other.repeated.clone());
    }

    /// The shapes under all the keys.
    pub fn values(&self) -> impl Iterator<Item = &Shape> {
        self.fields.values().map(|field| &field.shape).chain(&self.others)
    }
}

pub fn merged<'a>(shapes: impl Iterator<Item = &'a Shape>) -> Shape {
    let mut merged = Shape::default();
    shapes.for_each(|shape| merged.merge(shape));
    merged
}
