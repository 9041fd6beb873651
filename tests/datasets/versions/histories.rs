//! Random histories, against the model.

use std::collections::BTreeMap;

use super::Place;
use super::changes::{Change, Filter};
use super::model::{DAYS, Model};
use crate::splits::sent;
use crate::support::{Random, assert_fails, error_of, for_seeds};

fn filter(random: &mut Random, model: &Model, ids: i64) -> Filter {
    let low = random.range(0..=ids);
    match random.range(0..8) {
        0 => Filter::Day(random.pick(&DAYS).map(Into::into)),
        1 => Filter::HasTag(format!("k{}", random.range(2..5))),
        2 | 3 if !model.numbers.is_empty() => {
            Filter::Below(random.pick(&model.numbers), random.range(0..30))
        }
        _ => Filter::Ids(low, low + random.pick(&[0, 3, 40])),
    }
}

fn change(random: &mut Random, place: &Place, model: &Model, next_id: &mut i64) -> Change {
    let (first, days) = (*next_id, random.range(1..=DAYS.len()));
    *next_id += random.pick(&[0, 1, 7, 40]);
    let mut new = Model::of(first..*next_id, days);
    if random.chance(0.3) || !model.numbers.contains(&new.numbers[0]) && random.chance(0.9) {
        new.numbers.clear();
        new.rows.iter_mut().for_each(|row| row.numbers.clear());
    }
    let name = random.pick(&["score", "label", "label", "k0", "k2", "k4"]).to_owned();
    match random.range(0..15) {
        0..=2 => Change::Append(new),
        3 | 4 => Change::AppendFile(new),
        5 => Change::Overwrite(new, filter(random, model, first)),
        6 | 7 => Change::Delete(filter(random, model, first)),
        8 | 14 => {
            let earlier = place.latest().version().unwrap() - random.pick(&[0, 1, 1]);
            let read = place.version(earlier).unwrap_or_else(|_| place.latest());
            let ids = Model::in_order(&read.scan()).rows.iter().map(|row| row.id).collect();
            Change::Add { name, ids, read_at: read.version() }
        }
        9 | 10 => {
            let (mut ids, share) = (model.ids(), random.pick(&[0.05, 0.6]));
            ids.retain(|_| random.chance(share));
            ids.extend(random.chance(0.1).then_some(-1));
            random.shuffle(&mut ids);
            Change::Add { name, ids, read_at: None }
        }
        11 => Change::Drop(name),
        12 => Change::Compact,
        _ => Change::Vacuum(random.range(1..6)),
    }
}

fn assert_version(random: &mut Random, place: &Place, version: u64, expected: &Model) {
    let dataset = place.version(version).unwrap();
    assert_eq!(Model::read(&dataset.scan()), *expected, "version {version}");
    assert_eq!(dataset.num_rows().unwrap(), expected.rows.len() as u64);
    for _ in 0..4 {
        let (filter, mut passing) = (filter(random, expected, 150), expected.clone());
        passing.rows.retain(|row| filter.passes(row));
        let dataset = place.version(version).unwrap();
        assert_eq!(Model::read(&dataset.scan().filter(filter.expr())), passing, "{filter:?}");
    }
    let splits = dataset.splits(2000).unwrap();
    let pieces = splits.iter().map(|split| sent(split).open(place.options.clone()).unwrap());
    let rows = pieces.flat_map(|piece| Model::in_order(&piece.scan()).rows).collect();
    assert_eq!(Model { rows, ..expected.clone() }.by_day(), *expected);
}

pub fn follow(random: &mut Random, place: &Place) {
    let (stripe_rows, partitions) = (random.pick(&[4, 1000]), random.pick(&[None, Some("day")]));
    let data_set = place.handle().file_bytes(random.pick(&[1, 5000, 1 << 20]));
    let data_set = data_set.tune(move |options| options.stripe_rows(stripe_rows).threads(1));
    let first = data_set.clone().partition_by(partitions).row_copy(random.chance(0.3));
    let first = first.index(random.pick(&[None, Some("id,score"), Some("tags['k0','k2'],score")]));
    let mut next_id = random.pick(&[0, 30]);
    let mut model = Model::of(0..next_id, 3).by_day();
    assert_eq!(first.append(model.reader()).unwrap(), 1);
    let (mut versions, mut latest) = (BTreeMap::from([(1, model.clone())]), 1);
    for _ in 0..16 {
        let change = change(random, place, &model, &mut next_id);
        let is_stale = matches!(change, Change::Add { read_at: Some(read), .. }
            if !place.version(read).unwrap().files().eq(place.latest().files()));
        match (change.make(&data_set), change.after(model.clone()), &change) {
            (made, ..) if is_stale => assert_eq!(error_of(made).kind(), dally::ErrorKind::Conflict),
            (Ok(_), _, Change::Vacuum(keep)) => {
                versions.retain(|version, _| version + keep > latest);
            }
            (Ok(version), Some(after), _) => {
                assert!(version == latest + 1 || version == latest && after == model, "{change:?}");
                (model, latest) = (after, version);
                versions.insert(latest, model.clone());
            }
            (Err(error), None, _) => assert_eq!(error.kind(), dally::ErrorKind::InvalidInput),
            (made, after, _) => panic!("{change:?} gave {made:?}, but the model {after:?}"),
        }
        assert_eq!(place.latest().version(), Some(latest));
        assert_version(random, place, latest, &model);
    }
    let history = data_set.history().unwrap();
    let found = history.iter().map(|version| (version.number(), version.num_rows() as usize));
    assert!(found.eq(versions.iter().map(|(version, model)| (*version, model.rows.len()))));
    for version in 1..=latest {
        match versions.get(&version) {
            Some(expected) => assert_version(random, place, version, expected),
            None => assert_fails(place.version(version), &["removed by a vacuum"]),
        }
    }
    place.assert_vacuums_clean();
}

#[test]
fn every_version_of_a_random_history_is_the_models() {
    for_seeds(12, |random| {
        let place = Place::on_disk();
        follow(random, &place);
        super::inputs::assert_copies_are_equal(&place);
    });
}

#[cfg(feature = "object-store")]
mod azure {
    use super::*;

    #[test]
    #[ignore = "needs the server of .ci/azure"]
    fn every_version_of_a_random_history_is_the_models() {
        follow(&mut Random::new(1), &Place::at(crate::azure::folder("versions").into()));
    }
}
