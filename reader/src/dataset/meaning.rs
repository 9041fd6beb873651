//! The metadata of a field that says what its values mean, and on which files must therefore agree.

use arrow_schema::Field;
use dally_format::values::child_fields;

use crate::types::unencoded;

/// A column of these extension types reads the same without its label, which some writers omit.
const MERE_LABELS: [&str; 5] =
    ["arrow.uuid", "arrow.json", "arrow.parquet.variant", "geoarrow.wkb", "ogc.wkb"];

/// Polars lists an enum's members here, and reads any other value as null.
pub(super) const ENUM_KEYS: [&str; 2] = ["_PL_ENUM_VALUES2", "_PL_ENUM_VALUES"];

/// Parameters that nest deeper are compared as they are spelt.
const DEEPEST_PARAMETERS: usize = 32;

/// Whether the same stored value means the same under the extension types of both fields.
pub(super) fn extensions_agree(one: &Field, other: &Field) -> bool {
    let [own, theirs] = [one, other].map(|field| field.extension_type_metadata().unwrap_or(""));
    match (one.extension_type_name(), other.extension_type_name()) {
        (Some(name), Some(other_name)) if name == other_name => {
            own == theirs || normalized(own).is_some_and(|own| Some(own) == normalized(theirs))
        }
        (name, other_name) => name.iter().chain(&other_name).all(|name| MERE_LABELS.contains(name)),
    }
}

/// A field's extension type, for an error.
pub(super) fn describe_extension(field: &Field) -> String {
    match (field.extension_type_name(), field.extension_type_metadata()) {
        (None, _) => format!("plain {}", field.data_type()),
        (Some(name), None | Some("")) => name.into(),
        (Some(name), Some(parameters)) => format!("{name} {parameters:.200}"),
    }
}

/// A JSON object without its spaces, and with the members that say something in sorted order.
fn normalized(parameters: &str) -> Option<String> {
    let parameters = if parameters.is_empty() { "{}" } else { parameters };
    if !parameters.trim_start().starts_with('{') {
        return None;
    }
    // For each open bracket, the text before it and the items after it.
    let mut open = Vec::<(String, Vec<String>)>::new();
    let (mut item, mut is_in_string, mut is_escaped) = (String::new(), false, false);
    for letter in parameters.chars() {
        match letter {
            _ if is_in_string || letter == '"' => {
                is_in_string ^= letter == '"' && !is_escaped;
                is_escaped = letter == '\\' && !is_escaped;
                item.push(letter);
            }
            '{' | '[' if open.len() == DEEPEST_PARAMETERS => return None,
            '{' | '[' => open.push((std::mem::take(&mut item), Vec::new())),
            ',' => open.last_mut()?.1.push(std::mem::take(&mut item)),
            '}' | ']' => {
                let (before, mut items) = open.pop()?;
                items.push(item);
                item = if letter == '}' {
                    items.retain(|member| !is_default(member));
                    items.sort_unstable();
                    format!("{before}{{{}}}", items.join(","))
                } else {
                    format!("{before}[{}]", items.join(","))
                };
            }
            _ => item.extend(Some(letter).filter(|letter| !letter.is_whitespace())),
        }
    }
    open.is_empty().then_some(item)
}

/// Whether a member of an object is null, or is a tensor's permutation that moves nothing.
fn is_default(member: &str) -> bool {
    let axes = member.strip_prefix("\"permutation\":[").and_then(|rest| rest.strip_suffix(']'));
    let stays = |(axis, position): (&str, usize)| axis.parse() == Ok(position);
    member.ends_with(":null") || axes.is_some_and(|axes| axes.split(',').zip(0..).all(stays))
}

/// Whether the field, or one within it, lists the members of an enum.
pub(super) fn has_enum(field: &Field) -> bool {
    ENUM_KEYS.iter().any(|key| field.metadata().get(key).is_some())
        || child_fields(unencoded(field.data_type())).iter().any(|child| has_enum(child))
}

/// The list of an enum's members that has those of all the `lists`, in their order.
pub(super) fn widest_enum<'a>(lists: &[&'a str]) -> Option<&'a str> {
    let widest = *lists.iter().max_by_key(|list| list.len())?;
    let all = members(widest)?;
    let is_held = |list: &&str| {
        let mut rest = all.iter();
        members(list).is_some_and(|own| own.iter().all(|one| rest.any(|other| other == one)))
    };
    lists.iter().all(is_held).then_some(widest)
}

/// Each follows its length in bytes and a semicolon.
fn members(mut list: &str) -> Option<Vec<&str>> {
    let mut members = Vec::new();
    while !list.is_empty() {
        let (length, rest) = list.split_once(';')?;
        let member;
        (member, list) = rest.split_at_checked(length.parse().ok()?)?;
        members.push(member);
    }
    Some(members)
}
