//! Chooses a type for each shape: above all, whether an object is a struct or a map.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use arrow_schema::{DataType, Field, Fields};
use dally::internal::variant::variant_field;
use indexmap::IndexMap;

use super::shape::{FieldShape, ObjectShape, Path, Shape, merged};
use crate::import::options::ImportOptions;
use crate::import::types::{self, DeclaredTypes};
use crate::import::values::{Conventions, Evidence, Notation};
use crate::logical_types::{WHOLE_ROW, WHOLE_ROW_KEY};
use crate::spelling;
use crate::terminal::quoted;

/// With more keys than this and values of one type, an object is a map however full it is.
const MANY_KEYS: usize = 100;
/// A key is rare if fewer than one in this many objects have it.
pub const RARE: u64 = 10;
/// With more keys than this, mostly rare, an object is a map even if its values differ in type.
const MANY_RARE_KEYS: usize = 32;

/// How to build the values at one path.
pub enum Plan {
    Scalar(DataType, Notation),
    List(Box<Plan>),
    Map(DataType, Box<Plan>),
    Struct(StructPlan),
    Variant,
}

pub struct StructPlan {
    pub fields: IndexMap<String, Plan>,
    /// The name and plan of a last field, a map of the keys that have no field of their own.
    pub others: Option<(String, Box<Plan>)>,
    /// If so, its only field is a Variant that holds each whole object.
    pub is_whole: bool,
}

impl Plan {
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Scalar(data_type, _) => data_type.clone(),
            Self::List(item) => types::list_of(item.data_type()),
            Self::Map(key, value) => types::map_of(key.clone(), value.data_type()),
            Self::Struct(plan) => DataType::Struct(plan.arrow_fields()),
            Self::Variant => variant_field("").data_type().clone(),
        }
    }
}

impl StructPlan {
    fn of(fields: IndexMap<String, Plan>) -> Self {
        Self { fields, others: None, is_whole: false }
    }

    pub fn arrow_fields(&self) -> Fields {
        let others = self.others.iter().map(|(name, plan)| (name, &**plan));
        let all = self.fields.iter().chain(others);
        let field = |(name, plan): (&String, &Plan)| {
            let Plan::Variant = plan else { return Field::new(name, plan.data_type(), true) };
            let mut field = variant_field(name);
            field.metadata_mut().extend(self.is_whole.then_some((WHOLE_ROW_KEY, String::new())));
            field
        };
        all.map(field).collect()
    }
}

/// Plans the table whose rows have the shape `rows`.
pub fn plan(
    rows: &ObjectShape,
    options: &ImportOptions,
    notes: &mut Vec<String>,
) -> Result<StructPlan> {
    if options.is_variant(|| Path::ROW.spell()) {
        let has_others = options.named_paths().next().is_some()
            || !(options.map.is_empty() && options.structs.is_empty());
        ensure!(
            !has_others,
            "--variant . makes one column of each row, so no other path can be named"
        );
        let fields = IndexMap::from([(WHOLE_ROW.to_owned(), Plan::Variant)]);
        return Ok(StructPlan { is_whole: true, ..StructPlan::of(fields) });
    }
    if let Some((key, place)) = &rows.repeated {
        bail!("{place}: the row has the key {} twice", quoted(key));
    }
    let mut evidence = Vec::new();
    rows.values().for_each(|shape| shape.collect_evidence(&mut evidence));
    let conventions = Conventions::new(&evidence, options, &[]);
    let declared = options.schema.clone().unwrap_or_default();
    let mut planner =
        Planner { options, declared: &declared, conventions, notes, paths: BTreeSet::new() };
    let plan = planner.rows(rows)?;

    if let Some(path) = options.named_paths().find(|&path| !planner.paths.contains(path)) {
        let hint = spelling::hint(path, &planner.paths);
        bail!("the input has no column or struct field {}{hint}", quoted(path));
    }
    Ok(plan)
}

struct Planner<'a> {
    options: &'a ImportOptions,
    declared: &'a DeclaredTypes,
    conventions: Conventions,
    notes: &'a mut Vec<String>,
    paths: BTreeSet<String>,
}

impl Planner<'_> {
    /// Each key is a column, unless many are rare: those then share a map.
    fn rows(&mut self, rows: &ObjectShape) -> Result<StructPlan> {
        let is_rare = |field: &FieldShape| field.count * RARE < rows.count;
        let rare_keys = rows.fields.values().filter(|field| is_rare(field)).count();
        let is_forced = |paths: &[String]| paths.iter().any(|path| path == ".");
        let all_in_map = is_forced(&self.options.map);
        let rare_in_map = rare_keys > MANY_KEYS && !is_forced(&self.options.structs);

        let mut plan = StructPlan::of(IndexMap::new());
        let mut others: Vec<_> = rows.others.iter().collect();
        for (key, field) in &rows.fields {
            let in_map = all_in_map || (rare_in_map && is_rare(field));
            if in_map && !self.options.names_column(key) {
                others.push(&field.shape);
            } else {
                plan.fields.insert(key.clone(), self.field(&field.shape, Path::ROW.join(key))?);
            }
        }
        if !others.is_empty() {
            let mut name = String::from("other");
            while plan.fields.contains_key(&name) {
                name.push('_');
            }
            if !all_in_map {
                self.notes.push(format!(
                    "the rows have open-ended keys, so the rare ones are in the map {}; \
                     --struct . gives each a column",
                    quoted(&name)
                ));
            }
            let values =
                self.plan(&merged(others.into_iter()), None, Path::ROW.join(&name).join("*"))?;
            plan.others = Some((name, Plan::Map(DataType::Utf8, values.into()).into()));
        }
        Ok(plan)
    }

    fn field(&mut self, shape: &Shape, path: Path) -> Result<Plan> {
        let name = path.spell();
        let is_forced = self.options.map.contains(&name) || self.options.structs.contains(&name);
        if is_forced && !shape.scalars.is_empty() && !shape.mixes_nesting() {
            bail!("--map and --struct apply to objects, and {} holds none", quoted(&name));
        }
        let (declared, is_variant) =
            (self.declared.get(&name), self.options.variant.contains(&name));
        ensure!(
            !is_variant || !is_forced && declared.is_none(),
            "{} is given a type twice",
            quoted(&name)
        );
        self.paths.insert(name);
        if is_variant {
            return Ok(Plan::Variant);
        }
        self.plan(shape, declared, path)
    }

    fn plan(&mut self, shape: &Shape, declared: Option<&DataType>, path: Path) -> Result<Plan> {
        let (no_shape, no_object) = (Shape::default(), ObjectShape::default());
        let items = shape.items.as_deref().unwrap_or(&no_shape);
        let object = shape.object.as_deref().unwrap_or(&no_object);
        Ok(match declared {
            Some(DataType::List(item)) => {
                Plan::List(self.plan(items, Some(item.data_type()), path)?.into())
            }
            Some(DataType::Map(entries, _)) => {
                let DataType::Struct(entry) = entries.data_type() else {
                    bail!("a map needs entries")
                };
                let values =
                    self.plan(&merged(object.values()), Some(entry[1].data_type()), path)?;
                Plan::Map(entry[0].data_type().clone(), values.into())
            }
            Some(DataType::Struct(declared)) => {
                let mut fields = IndexMap::new();
                for field in declared {
                    let shape = object.fields.get(field.name()).map_or(&no_shape, |f| &f.shape);
                    let plan =
                        self.plan(shape, Some(field.data_type()), path.join(field.name()))?;
                    fields.insert(field.name().clone(), plan);
                }
                Plan::Struct(StructPlan::of(fields))
            }
            Some(_) => self.scalar(&shape.scalars, declared, path)?,
            None if shape.mixes_nesting() => self.mixed(path),
            None if shape.items.is_some() => Plan::List(self.plan(items, None, path)?.into()),
            None if shape.object.is_some() => self.object(object, path)?,
            None => self.scalar(&shape.scalars, None, path)?,
        })
    }

    fn scalar(
        &mut self,
        evidence: &Evidence,
        declared: Option<&DataType>,
        path: Path,
    ) -> Result<Plan> {
        let (name, notes) = (quoted(&path.spell()), self.notes.len());
        let note = |remark| self.notes.push(format!("column {name}: {remark}"));
        let resolved = evidence.resolve(declared, &self.conventions, note);
        let (data_type, notation) = resolved.with_context(|| format!("column {name}"))?;
        if declared.is_none() && evidence.mixes_json_types() {
            let hint = self.variant_hint(path);
            let Some(last) = self.notes[notes..].last_mut() else { return Ok(self.mixed(path)) };
            *last += &format!("; {hint}");
        }
        Ok(Plan::Scalar(data_type, notation))
    }

    fn mixed(&mut self, path: Path) -> Plan {
        self.notes.push(format!(
            "column {}: kept as text, because its values differ in type; {}",
            quoted(&path.spell()),
            self.variant_hint(path)
        ));
        Plan::Scalar(DataType::Utf8, Notation::default())
    }

    fn variant_hint(&self, path: Path) -> String {
        let name = path.spell();
        // The values of a map can be Variants only as a part of one.
        let variant =
            name.split(".*").next().filter(|own| self.paths.contains(*own)).unwrap_or(".");
        let is_plain = variant.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        let variant = if is_plain { variant.to_owned() } else { quoted(variant).to_string() };
        format!("--variant {variant} keeps each type")
    }

    fn object(&mut self, object: &ObjectShape, path: Path) -> Result<Plan> {
        let values = merged(object.values());
        let is_forced = |paths: &[String]| paths.contains(&path.spell());
        let prefix = path.spell() + ".";
        let is_struct = is_forced(&self.options.structs)
            || self.options.variant.iter().any(|inner| inner.starts_with(&prefix));
        let is_map = is_forced(&self.options.map)
            || object.others.is_some()
            || (!is_struct && has_open_keys(object, &values));
        if is_map {
            return Ok(Plan::Map(DataType::Utf8, self.plan(&values, None, path.join("*"))?.into()));
        }
        let mut fields = IndexMap::new();
        for (key, field) in &object.fields {
            fields.insert(key.clone(), self.field(&field.shape, path.join(key))?);
        }
        Ok(Plan::Struct(StructPlan::of(fields)))
    }
}

fn has_open_keys(object: &ObjectShape, values: &Shape) -> bool {
    let keys = object.fields.len();
    let entries: u64 = object.fields.values().map(|field| field.count).sum();
    let slots = object.count * keys as u64;
    let keys_are_ids = object.fields.keys().all(|key| key.parse::<i128>().is_ok());
    if keys_are_ids || object.repeated.is_some() {
        true
    } else if values.mixes_types() {
        keys > MANY_RARE_KEYS && entries * RARE < slots
    } else {
        keys > MANY_KEYS || entries * 2 <= slots
    }
}
