//! Following the parts of a column through a schema.

use dally::arrow::datatypes::{DataType, FieldRef, Fields, Schema};
use dally::internal::variant::is_variant;
use dally::{Column, Expr, MapKey};
use dally_format::values::has_runs_or_unions;
use dally_names::{
    Name, Part, Resolver, Selector, alias_of, casts_of, names_variant_bytes, parts_of,
};

/// The field that a column names, as far as its parts are single fields of structs.
pub struct Place<'a> {
    column: &'a Column,
    stored: &'a Schema,
    /// Of the top-level column.
    pub position: usize,
    pub field: &'a FieldRef,
    /// The way to `field`.
    pub path: Column,
    expr: Expr,
    /// The parts that go on from there.
    pub rest: &'a [Part],
}

impl<'a> Place<'a> {
    pub fn of(column: &'a Column, stored: &'a Schema, names: &mut Resolver) -> dally::Result<Self> {
        let (root, mut rest) = parts_of(column);
        let position = names.select(stored.fields(), root, None)?;
        let mut field = &stored.fields()[position];
        let (mut path, mut expr) = (Column::at(position), Expr::column(field.name()));
        while let [part, later @ ..] = rest
            && (!is_variant(field) || names_variant_bytes(column, field, rest))
            && let Some((at, child)) = child(field, part, names)
        {
            path = match field.data_type() {
                DataType::Struct(own) if is_unique(own, child.name()) => path.field(child.name()),
                _ => path.field_at(at),
            };
            expr = expr.field(child.name());
            (field, rest) = (child, later);
        }
        Ok(Self { column, stored, position, field, path, expr, rest })
    }

    /// Whether this is a map that `keys_as="columns"` makes into columns.
    pub fn can_spread(&self) -> bool {
        dally::internal::can_spread(self.field)
    }

    /// The column as text, with these keys in place of whatever chose the keys of this map.
    pub fn with_keys(&self, keys: &[MapKey]) -> String {
        // A key that stood alone would mean its value, and no longer a choice of keys.
        let again = keys.iter().filter(|_| keys.len() == 1);
        let chosen = self.path.clone().keys(keys.iter().chain(again).cloned());
        self.finished(chosen, self.rest.get(1..).unwrap_or_default())
    }

    /// The column as text that cannot be taken for the name of another.
    pub fn text(&self) -> String {
        self.finished(self.path.clone(), self.rest)
    }

    fn finished(&self, start: Column, parts: &[Part]) -> String {
        let column = parts.iter().cloned().fold(start, |column, part| match part {
            // Printed after a dot, the path `"Value"` would lose its quotes and name the bytes.
            Part::Field(Selector::Name(name)) if is_variant(self.field) => column.keys([name.text]),
            Part::Field(Selector::Name(name)) => column.field(name.text),
            Part::Field(Selector::Index(at)) => column.field_at(at),
            Part::Keys(keys) => column.keys(keys),
            Part::AllKeys => column.all_keys(),
            Part::KeysLike(pattern, escape) => column.keys_like(pattern, escape),
        });
        let column = casts_of(self.column).iter().fold(column, |column, cast| match cast.is_try {
            true => column.try_cast(cast.to.clone()),
            false => column.cast(cast.to.clone()),
        });
        let text = alias_of(self.column).into_iter().fold(column, Column::alias).to_string();
        let name = self.stored.field(self.position).name();
        // Where it can be used, a name is safer than a position: the files may be opened again.
        match is_unique(self.stored.fields(), name) {
            true => {
                let quoted = Name::exact(name).quoted().to_string();
                text.replacen(&Column::at(self.position).to_string(), &quoted, 1)
            }
            false => text,
        }
    }

    /// The one value that the column names, if it does, with `key` as the key of this map.
    pub fn value(&self, key: Option<&MapKey>, names: &mut Resolver) -> Option<Expr> {
        let own = key.map(|key| Part::Keys(vec![key.clone()]));
        let (mut field, mut expr) = (self.field, self.expr.clone());
        for part in own.iter().chain(self.rest.iter().skip(own.iter().len())) {
            (field, expr) = match (part, entries(field)) {
                (Part::Field(Selector::Name(name)), _) if is_variant(field) => {
                    (field, expr.key(&name.text))
                }
                (Part::Keys(keys), entries) if entries.is_some() || is_variant(field) => {
                    let [key] = &keys[..] else { return None };
                    (entries.map_or(field, |(_, values)| values), expr.key(key.clone()))
                }
                _ => child(field, part, names).map(|(_, own)| (own, expr.field(own.name())))?,
            };
        }
        if has_runs_or_unions(field.data_type()) {
            return None;
        }
        // In a filter, a CAST could meet a bad value in a row that the scan's own filter drops.
        let mut casts = casts_of(self.column).iter();
        casts.try_fold(expr, |expr, cast| cast.is_try.then(|| expr.try_cast(cast.to.clone())))
    }
}

fn is_unique(fields: &Fields, name: &str) -> bool {
    fields.iter().filter(|field| field.name() == name).count() == 1
}

/// The keys and the values, if it is a map.
pub fn entries(field: &FieldRef) -> Option<(&FieldRef, &FieldRef)> {
    let DataType::Map(entries, _) = field.data_type() else { return None };
    let DataType::Struct(pair) = entries.data_type() else { return None };
    Some((pair.first()?, pair.get(1)?))
}

/// The one field of a struct that `part` names.
fn child<'a>(
    field: &'a FieldRef,
    part: &Part,
    names: &mut Resolver,
) -> Option<(usize, &'a FieldRef)> {
    let DataType::Struct(fields) = field.data_type() else { return None };
    names.select(fields, &part.as_field()?, None).ok().map(|at| (at, &fields[at]))
}
