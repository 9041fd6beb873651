//! `attributes`: which keys a span has, and in what order.
//!
//! An operation has all the keys of one protocol, and some of its service's own. A tenth of the
//! spans also name a feature flag, which gives the long tail of rare keys.

use arrow_array::ArrayRef;
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

use super::text::word;
use super::values::{Kind, Values};
use super::{OPERATIONS, SERVICES, skewed, strings};
use crate::maps::map_array;

const KEYS_PER_SERVICE: usize = 40;
const FLAGS: usize = 20_000;
const FLAGGED_SPANS: f64 = 0.1;
/// The share of an operation's keys that all its spans have.
const REQUIRED_KEYS: f64 = 0.7;

const HTTP: &[(&str, Kind)] = &[
    ("http.method", Kind::Choice),
    ("http.url", Kind::Url),
    ("http.route", Kind::Choice),
    ("http.status_code", Kind::Status),
    ("http.response_size", Kind::Number),
    ("http.user_agent", Kind::Statement),
    ("request.id", Kind::Uuid),
    ("user.id", Kind::User),
];
const DATABASE: &[(&str, Kind)] = &[
    ("db.system", Kind::Choice),
    ("db.name", Kind::Choice),
    ("db.statement", Kind::Statement),
    ("db.rows", Kind::Number),
    ("net.peer.name", Kind::Choice),
];
const RPC: &[(&str, Kind)] = &[
    ("rpc.system", Kind::Choice),
    ("rpc.service", Kind::Choice),
    ("rpc.method", Kind::Choice),
    ("request.id", Kind::Uuid),
    ("net.peer.name", Kind::Choice),
    ("user.id", Kind::User),
];
const MESSAGING: &[(&str, Kind)] = &[
    ("messaging.system", Kind::Choice),
    ("messaging.destination", Kind::Choice),
    ("messaging.message_id", Kind::Uuid),
    ("messaging.size", Kind::Number),
];

/// Every key: the protocols', then each service's own, then the flags.
#[derive(Clone, Debug)]
struct Keys {
    all: Vec<(String, Kind)>,
    first_own: usize,
    first_flag: usize,
}

impl Keys {
    fn new(rng: &mut impl Rng) -> Self {
        let mut all: Vec<(String, Kind)> = Vec::new();
        for (name, kind) in [HTTP, DATABASE, RPC, MESSAGING].concat() {
            if all.iter().all(|(known, _)| known != name) {
                all.push((name.into(), kind));
            }
        }
        let first_own = all.len();
        all.extend((0..SERVICES * KEYS_PER_SERVICE).map(|n| {
            let kind = match rng.random_range(0..10) {
                0..6 => Kind::Choice,
                6..9 => Kind::Number,
                _ => Kind::Uuid,
            };
            (format!("app.{}.{}_{n}", word(rng), word(rng)), kind)
        }));
        let first_flag = all.len();
        all.extend((0..FLAGS).map(|n| (format!("feature_flag.{n}"), Kind::Choice)));
        Self { all, first_own, first_flag }
    }

    /// An operation's keys in its own order, each with the chance that a span has it.
    fn of_operation(&self, operation: usize, rng: &mut impl Rng) -> Vec<(usize, f64)> {
        let protocol = match rng.random_range(0..10) {
            0..4 => HTTP,
            4..7 => DATABASE,
            7..9 => RPC,
            _ => MESSAGING,
        };
        let first = self.first_own + operation % SERVICES * KEYS_PER_SERVICE;
        let mut keys: Vec<_> = (first..first + KEYS_PER_SERVICE).collect();
        keys.shuffle(rng);
        keys.truncate(rng.random_range(2..24));
        let in_protocol = |&key: &usize| protocol.iter().any(|(name, _)| *name == self.all[key].0);
        keys.extend((0..self.first_own).filter(in_protocol));
        keys.shuffle(rng);
        let mut chance = || if rng.random_bool(REQUIRED_KEYS) { 1.0 } else { rng.random() };
        keys.into_iter().map(|key| (key, chance())).collect()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Attributes {
    keys: Keys,
    values: Values,
    by_operation: Vec<Vec<(usize, f64)>>,
    is_shuffled_service: Vec<bool>,
    /// Apart from the table's, so that shuffling changes no other draw.
    order_rng: SmallRng,
}

impl Attributes {
    pub(super) fn new(shuffled: f64, rng: &mut impl Rng) -> Self {
        let keys = Keys::new(rng);
        Self {
            values: Values::new(keys.all.len(), rng),
            by_operation: (0..OPERATIONS).map(|n| keys.of_operation(n, rng)).collect(),
            is_shuffled_service: (0..SERVICES).map(|_| rng.random::<f64>() < shuffled).collect(),
            order_rng: SmallRng::from_rng(rng),
            keys,
        }
    }

    pub(super) fn column(&mut self, operations: &[usize], rng: &mut impl Rng) -> ArrayRef {
        let (mut lengths, mut entries) = (Vec::new(), Vec::new());
        for &operation in operations {
            let start = entries.len();
            let flag = (self.keys.first_flag + skewed(FLAGS, rng), FLAGGED_SPANS);
            for &(key, chance) in self.by_operation[operation].iter().chain([&flag]) {
                if rng.random_bool(chance) {
                    let (name, kind) = &self.keys.all[key];
                    entries.push((name, self.values.draw(key, *kind, rng)));
                }
            }
            if self.is_shuffled_service[operation % SERVICES] {
                entries[start..].shuffle(&mut self.order_rng);
            }
            lengths.push(entries.len() - start);
        }
        let keys = strings(entries.iter().map(|(name, _)| name));
        map_array(lengths, keys, strings(entries.iter().map(|(_, value)| value)))
    }
}
