//! Naming the keys that `m[*]` stands for, so that no copy or split of a scan lists them again.

use dally::arrow::datatypes::{DataType, Schema};
use dally::{Error, ErrorKind, KeysAs, MapKey, Scan};
use dally_names::{Part, Resolver, parse_hex};

use super::parse;
use super::place::{Place, entries};

fn is_pattern(part: &Part) -> bool {
    matches!(part, Part::AllKeys | Part::KeysLike(..))
}

fn lists_keys(place: &Place, keys_as: KeysAs) -> bool {
    match keys_as {
        KeysAs::Columns => place.can_spread() && place.rest.first().is_none_or(is_pattern),
        KeysAs::Struct => place.rest.iter().any(is_pattern),
        _ => false,
    }
}

/// Whether the schema of these columns depends on the keys that the files have.
pub fn may_list_keys(
    texts: Option<&[String]>,
    keys_as: KeysAs,
    stored: &Schema,
) -> dally::Result<bool> {
    let mut names = Resolver::default();
    if keys_as != KeysAs::Map {
        for column in parse(texts, stored)? {
            if lists_keys(&Place::of(&column, stored, &mut names)?, keys_as) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Columns that mean the same in the files of `scan`, and that name each of their keys.
pub fn with_keys_named(
    scan: &Scan,
    texts: Option<&[String]>,
    keys_as: KeysAs,
    stored: &Schema,
) -> dally::Result<Vec<String>> {
    let (columns, mut names) = (parse(texts, stored)?, Resolver::default());
    // Mistakes are reported in the caller's own words. The scan keeps the keys that this lists.
    scan.clone().select(columns.clone()).schema()?;
    let named = columns.iter().map(|column| {
        let place = Place::of(column, stored, &mut names)?;
        if !lists_keys(&place, keys_as) {
            return Ok(place.text());
        }
        if entries(place.field).is_none() {
            let message = format!("cannot read {column}: name each of its maps on its own");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(place.with_keys(&listed_keys(scan, &place)?))
    });
    named.collect()
}

/// A scan tells the keys that it has listed only as the names of a struct's fields.
fn listed_keys(scan: &Scan, place: &Place) -> dally::Result<Vec<MapKey>> {
    let chosen = match place.rest.first() {
        Some(Part::KeysLike(pattern, escape)) => place.path.clone().keys_like(pattern, *escape),
        _ => place.path.clone().all_keys(),
    };
    let depth = dally_names::parts_of(&place.path).1.len();
    let mut fields = scan.clone().keys_as(KeysAs::Struct).select([chosen]).schema()?.fields.clone();
    for _ in 0..=depth {
        if let DataType::Struct(inner) = fields[0].data_type() {
            fields = inner.clone();
        }
    }
    let key_type = entries(place.field).map(|(keys, _)| keys.data_type());
    let names = fields.iter().map(|field| field.name());
    Ok(match key_type {
        Some(own) if own.is_integer() => {
            names.filter_map(|name| name.parse().ok().map(MapKey::Integer)).collect()
        }
        Some(own) if own.is_string() => names.map(MapKey::from).collect(),
        // Such a name may be the key itself, or stand for bytes that are not text.
        _ if names.clone().any(|name| is_escaped(name)) => {
            let all = scan.map_keys(place.path.to_string().as_str())?;
            let mut keys = Vec::from_iter(all.iter().map(|one| one.key().clone()));
            keys.sort_unstable();
            keys
        }
        _ => names.map(|name| name.as_bytes().into()).collect(),
    })
}

fn is_escaped(name: &str) -> bool {
    name.starts_with("\\x") && parse_hex(name.replace("\\x", "").as_bytes()).is_some()
}
