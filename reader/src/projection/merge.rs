//! Joining several mentions of one value, such as `s.x` and `s.y`.

use foldhash::{HashMap, HashSet};

use super::{KeyPatterns, Narrow};

/// Merges the mentions of each field, in the order of first mention.
pub(super) fn merge_fields(mentions: Vec<(usize, Narrow)>) -> Vec<(usize, Narrow)> {
    let mut groups: Vec<(usize, Vec<Narrow>)> = Vec::new();
    let mut slots = HashMap::default();
    for (position, narrow) in mentions {
        let slot = *slots.entry(position).or_insert_with(|| {
            groups.push((position, Vec::new()));
            groups.len() - 1
        });
        groups[slot].1.push(narrow);
    }
    groups.into_iter().map(|(position, mentions)| (position, merge(mentions))).collect()
}

/// All that any of `mentions` keeps. Unless they are whole, the value's type decides their variants.
pub(super) fn merge(mut mentions: Vec<Narrow>) -> Narrow {
    if mentions.len() == 1 {
        return mentions.remove(0);
    }
    if mentions.contains(&Narrow::Whole) {
        return Narrow::Whole;
    }
    // All values of a map have one type, so each key gets the fields that any key was asked for.
    if mentions.iter().any(|mention| matches!(mention, Narrow::Values { .. })) {
        let split = |mention| match mention {
            Narrow::Values { keys, part } => (*keys, *part),
            keys => (keys, Narrow::Whole),
        };
        let (keys, parts) = mentions.into_iter().map(split).unzip();
        return Narrow::of_values(merge(keys), merge(parts));
    }
    let (mut fields, mut items, mut keys, mut form) = (vec![], vec![], vec![], None);
    let mut matching = KeyPatterns::default();
    for mention in mentions {
        match mention {
            Narrow::Fields(more) => fields.extend(more),
            Narrow::Items(part) => items.push(*part),
            Narrow::Keys { keys: more, as_struct } => {
                keys.extend(more);
                form = Some(as_struct);
            }
            Narrow::Matching(more) => {
                matching.patterns.extend(more.patterns.iter().cloned());
                matching.named.extend(more.named.iter().cloned());
            }
            Narrow::Whole | Narrow::Values { .. } | Narrow::Value(_) => {}
        }
    }
    if !matching.patterns.is_empty() {
        matching.add_keys(&keys);
        Narrow::Matching(matching.into())
    } else if let Some(as_struct) = form {
        let mut seen = HashSet::default();
        keys.retain(|key| seen.insert(key.clone()));
        Narrow::Keys { keys, as_struct }
    } else if items.is_empty() {
        Narrow::Fields(merge_fields(fields))
    } else {
        Narrow::Items(Box::new(merge(items)))
    }
}
