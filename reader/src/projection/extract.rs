//! Output columns that hold one value from within a column: `s.x AS y`, `v.a.b`, `m['k']::INT`.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, FieldRef};
use dally_format::error::Result;
use dally_format::key::{KeyType, MapKey};
use dally_format::values::{has_runs_or_unions, with_nulls};
use dally_format::variant::{is_variant, variant_field};
use dally_names::{
    Cast, Part, Selector, alias_of, casts_of, names_variant_bytes, parts_of, prefix_of,
};

use super::bind::{Binder, refuse};
use super::{Column, KeysAs, plain_text};
use crate::filter::variant::{Form, VariantRead};
use crate::filter::{InVariant, Operand, Step, cast_all, check_cast, follow, spells_objects};
use crate::types::{entry_fields, unencoded};

/// How to get one output column from a column of the table.
#[derive(Debug, PartialEq)]
pub struct Extraction {
    pub(crate) steps: Vec<Step>,
    pub(crate) casts: Vec<Cast>,
    /// That of the result.
    pub(crate) field: FieldRef,
}

impl Extraction {
    /// From an array that `steps` lead through to the value.
    pub(crate) fn apply(&self, array: &ArrayRef, steps: &[Step]) -> Result<ArrayRef> {
        cast_all(follow(array, steps)?, &self.casts)
    }
}

/// A value that the parts of a column have led to so far.
#[derive(Clone)]
struct Reached {
    operand: Operand,
    field: FieldRef,
    /// What its column is called, unless it has an alias.
    name: String,
    /// The end of that, from the first step that gave several values.
    suffix: Option<String>,
    /// Whether it is a key that the scan makes a column of, or lies within one.
    is_spread: bool,
    /// If it lies within the Variant that the operand is.
    read: Option<VariantRead>,
}

impl Reached {
    fn named(&self, step: &str, is_one_of_many: bool) -> Self {
        let suffix = self.suffix.clone().or(is_one_of_many.then(String::new));
        Self {
            name: self.name.clone() + step,
            suffix: suffix.map(|own| own + step),
            ..self.clone()
        }
    }

    fn moved(mut self, step: Step, field: &FieldRef) -> Self {
        self.operand.steps.push(step);
        Self { field: field.clone(), ..self }
    }
}

impl Binder<'_> {
    /// The columns that `column` stands for, unless it only narrows the table's column at `position`.
    pub(super) fn extract(
        &mut self,
        column: &Column,
        position: usize,
    ) -> Result<Option<Vec<Extraction>>> {
        let (field, parts) = (&self.schema.fields()[position], parts_of(column).1);
        let (casts, alias) = (casts_of(column), alias_of(column));
        if parts.is_empty() && casts.is_empty() && !self.spreads(field) {
            return Ok(None);
        }
        let operand = Operand { column: position, steps: Vec::new() };
        let top = Reached {
            operand,
            field: field.clone(),
            name: field.name().clone(),
            suffix: None,
            is_spread: false,
            read: None,
        };
        let mut found = Vec::new();
        if !self.walk(top, (column, 0), &mut found)? {
            return match casts {
                [] => Ok(None),
                _ => {
                    self.narrow(
                        field,
                        (column, 0),
                        Some(Operand { column: position, steps: Vec::new() }),
                    )?;
                    Err(refuse(column, "only a column, one field or one key can be cast"))
                }
            };
        }
        let is_narrowing = |one: &Reached| !one.is_spread && one.read.is_none();
        if casts.is_empty() && alias.is_none() && found.iter().any(is_narrowing) {
            return Ok(None);
        }
        found.into_iter().map(|one| extraction(one, column)).collect::<Result<_>>().map(Some)
    }

    /// Whether this is a map whose keys all become columns when it is named alone.
    pub(super) fn spreads(&self, field: &Field) -> bool {
        self.keys_as == KeysAs::Columns && can_spread(field)
    }

    /// Appends what the parts of `column` after the first `done` lead to. False if that is not a
    /// list of single values.
    fn walk(
        &mut self,
        at: Reached,
        (column, done): (&Column, usize),
        found: &mut Vec<Reached>,
    ) -> Result<bool> {
        let (parent, field) = (prefix_of(column, done), at.field.clone());
        let spreads = !at.is_spread && self.spreads(&field);
        let part = match parts_of(column).1.get(done) {
            Some(part) => part,
            None if spreads => &Part::AllKeys,
            None => {
                let is_single =
                    at.operand.steps.is_empty() || !has_runs_or_unions(field.data_type());
                found.push(at);
                return Ok(is_single);
            }
        };
        let next = match (field.data_type(), part) {
            _ if at.read.is_none()
                && names_variant_bytes(column, &field, &parts_of(column).1[done..]) =>
            {
                return Ok(false);
            }
            _ if is_variant(&field) => into_variant(&at, column, part)?,
            (DataType::Struct(fields), _) => {
                let Some(selector) = part.as_field() else { return Ok(false) };
                let position = self.names.select(fields, &selector, Some(&parent))?;
                let named = at.named(&format!(".{}", fields[position].name()), false);
                vec![named.moved(Step::Field(position), &fields[position])]
            }
            (DataType::Map(entries, _), _) if let Some((_, values)) = entry_fields(entries) => {
                let keys = match part {
                    Part::Keys(keys) if spreads || keys.len() == 1 => {
                        self.keys(entries, keys, &parent)?
                    }
                    Part::AllKeys | Part::KeysLike(..) if spreads => {
                        self.listed_keys(entries, (column, part), Some(&at.operand))?
                    }
                    _ => return Ok(false),
                };
                let are_many = !matches!(part, Part::Keys(keys) if keys.len() == 1);
                let of_key = |key: MapKey| {
                    let named = at.named(&format!(".{}", plain_text(&key)), are_many);
                    Reached { is_spread: at.is_spread || spreads, ..named }
                        .moved(Step::Key(key), values)
                };
                keys.into_iter().map(of_key).collect()
            }
            _ => return Ok(false),
        };
        let done = parts_of(column).1.len().min(done + 1);
        next.into_iter()
            .try_fold(true, |all, next| Ok(all && self.walk(next, (column, done), found)?))
    }
}

/// Whether this is a map whose keys [can become columns](KeysAs::Columns).
pub fn can_spread(field: &Field) -> bool {
    let DataType::Map(entries, _) = field.data_type() else { return false };
    entry_fields(entries).is_some_and(|(keys, values)| {
        KeyType::of(keys.data_type()).is_some() && !has_runs_or_unions(values.data_type())
    })
}

fn into_variant(at: &Reached, column: &Column, part: &Part) -> Result<Vec<Reached>> {
    let keys = match part {
        Part::Field(Selector::Name(name)) => vec![MapKey::from(&name.text)],
        Part::Keys(keys) => keys.clone(),
        _ => return Err(refuse(column, "the paths of a Variant must be named one by one")),
    };
    let step = |key: &MapKey| {
        let mut read = at.read.clone().unwrap_or_default();
        read.push(key).map_err(|error| refuse(column, error))?;
        let step = key.as_str().map_or_else(|| format!("[{key}]"), |name| format!(".{name}"));
        Ok(Reached { read: Some(read), ..at.named(&step, keys.len() > 1) })
    };
    keys.iter().map(step).collect()
}

fn extraction(at: Reached, column: &Column) -> Result<Extraction> {
    let (casts, mut field) = (casts_of(column).to_vec(), with_nulls(&at.field));
    let name = match alias_of(column) {
        Some(alias) => alias.to_owned() + at.suffix.as_deref().unwrap_or_default(),
        None => at.name,
    };
    let mut operand = at.operand;
    if at.read.is_some() || is_variant(&field) && !casts.is_empty() {
        let form = match casts.first() {
            Some(cast) if spells_objects(&cast.to) => Form::AnyType,
            Some(_) => Form::Shallow,
            None => Form::Variant,
        };
        operand = InVariant { variant: operand, read: at.read.unwrap_or_default() }.operand(form);
        field = variant_field("");
    }
    for cast in &casts {
        let from = (!is_variant(&field)).then(|| unencoded(field.data_type()));
        check_cast(prefix_of(column, parts_of(column).1.len()), from, cast)?;
        field = Field::new("", cast.to.clone(), true);
    }
    Ok(Extraction { steps: operand.steps, casts, field: Arc::new(field.with_name(name)) })
}
