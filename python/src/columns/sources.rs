//! Where each column that a scan gives comes from.

use std::collections::{HashMap, HashSet};

use dally::arrow::datatypes::{FieldRef, SchemaRef};
use dally::internal::parse_columns;
use dally::{Column, Expr, KeysAs, MapKey, Scan};
use dally_names::{Part, Resolver, alias_of, casts_of, parts_of};

use super::parse;
use super::place::Place;

/// One of the scan's `columns`, or one of its keys.
struct Mention {
    column: usize,
    key: Option<MapKey>,
    form: Form,
}

enum Form {
    /// All or a part of the stored column at this position, under its own name.
    Stored(usize),
    /// A column of its own, with this field.
    Value(FieldRef),
}

/// What an engine's filter on a column is about.
pub struct Operand {
    pub expr: Expr,
    pub stored: FieldRef,
    /// The part of it that is read, with chosen keys as structs.
    pub read: FieldRef,
}

pub struct Sources {
    stored: SchemaRef,
    columns: Vec<Column>,
    by_name: HashMap<String, Vec<Mention>>,
}

impl Sources {
    /// The `texts` must [name their keys](super::with_keys_named).
    pub fn new(
        scan: &Scan,
        texts: Option<&[String]>,
        keys_as: KeysAs,
        stored: &SchemaRef,
    ) -> dally::Result<Self> {
        let (columns, mut names) = (parse(texts, stored)?, Resolver::default());
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (index, column) in columns.iter().enumerate() {
            let mut add = |name: &String, key, form| {
                by_name.entry(name.clone()).or_default().push(Mention { column: index, key, form });
            };
            let place = Place::of(column, stored, &mut names)?;
            let own_name = stored.field(place.position).name();
            let is_plain = alias_of(column).is_none() && casts_of(column).is_empty();
            if is_plain && parts_of(column).1.is_empty() {
                add(own_name, None, Form::Stored(place.position));
                continue;
            }
            let given = scan.clone().select([column.clone()]).schema()?.fields.clone();
            if is_plain && given.len() == 1 && given[0].name() == own_name {
                add(own_name, None, Form::Stored(place.position));
                continue;
            }
            let (mut keys, mut seen) = (Vec::new(), HashSet::new());
            if let (KeysAs::Columns, true, [Part::Keys(own), ..]) =
                (keys_as, place.can_spread(), place.rest)
                && own.len() > 1
            {
                keys.extend(own.iter().filter(|key| seen.insert(*key)));
            }
            for (at, field) in given.iter().enumerate() {
                let key = (keys.len() == given.len()).then(|| keys[at].clone());
                add(field.name(), key, Form::Value(field.clone()));
            }
        }
        Ok(Self { stored: stored.clone(), columns, by_name })
    }

    /// What gives the column with this name. It may give others too.
    pub fn columns_of(&self, name: &str) -> dally::Result<Option<Vec<Column>>> {
        let Some(mentions) = self.by_name.get(name) else { return Ok(None) };
        let mut found = Vec::new();
        for Mention { column, key, .. } in mentions {
            let column = &self.columns[*column];
            match key {
                None => found.push(column.clone()),
                Some(key) => {
                    let place = Place::of(column, &self.stored, &mut Resolver::default())?;
                    let text = place.with_keys(std::slice::from_ref(key));
                    found.extend(parse_columns(&text, &self.stored)?);
                }
            }
        }
        Ok(Some(found))
    }

    /// `None` if no filter of Dally's is sure to see just what the column holds.
    pub fn operand(&self, scan: &Scan, name: &str) -> Option<Operand> {
        let (mention, mut names) = (self.by_name.get(name)?.first()?, Resolver::default());
        match &mention.form {
            Form::Value(field) => {
                let place = Place::of(&self.columns[mention.column], &self.stored, &mut names);
                let expr = place.ok()?.value(mention.key.as_ref(), &mut names)?;
                Some(Operand { expr, stored: field.clone(), read: field.clone() })
            }
            Form::Stored(position) => {
                let columns = self.columns_of(name).ok()??;
                // As a struct, their keys would have to be listed.
                let is_named = |part: &Part| matches!(part, Part::Field(_) | Part::Keys(_));
                columns.iter().flat_map(|one| parts_of(one).1).all(is_named).then_some(())?;
                let read = scan.clone().keys_as(KeysAs::Struct).select(columns).schema().ok()?;
                let [read] = &read.fields[..] else { return None };
                let stored = self.stored.fields[*position].clone();
                Some(Operand { expr: Expr::column(name), stored, read: read.clone() })
            }
        }
    }
}
