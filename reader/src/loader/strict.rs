//! Refusing a map key that no file has, which would otherwise be a feature that is always absent.

use dally_format::error::{Result, invalid};
use dally_format::key::MapKey;
use dally_names::{Part, parts_of, prefix_of};

use crate::coverage::{KeySearch, Keyed};
use crate::scan::Scan;

pub(super) fn check_keys(scan: &Scan) -> Result<()> {
    let all_rows = scan.unfiltered();
    for column in scan.named_columns()? {
        let named = parts_of(&column).1.iter().zip(0..).find_map(|(part, at)| match part {
            Part::Keys(keys) => Some((keys, prefix_of(&column, at).to_string())),
            _ => None,
        });
        let Some((keys, map)) = named else { continue };
        // Brackets also name the fields of structs, which must exist, and the paths of Variants.
        if !Keyed::find(scan.catalog.schema(), &map).is_ok_and(|own| own.key_type.is_some()) {
            continue;
        }
        let mut missing = keys.clone();
        for metadata_only in [true, false] {
            if !missing.is_empty() {
                let found = all_rows.map_keys(KeySearch::new(&map).metadata_only(metadata_only))?;
                let identity =
                    |key: &MapKey| (key.as_integer(), key.as_bytes().map(<[u8]>::to_vec));
                let found =
                    foldhash::HashSet::from_iter(found.iter().map(|one| identity(one.key())));
                missing.retain(|key| !found.contains(&identity(key)));
            }
        }
        if !missing.is_empty() {
            let keys = Vec::from_iter(missing.iter().map(MapKey::to_string)).join(", ");
            return Err(invalid(format!("no file has these keys of {map}: {keys}")));
        }
    }
    Ok(())
}
