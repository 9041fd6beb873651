//! What names and values are made of.

use rand::Rng;

#[rustfmt::skip]
pub(super) const WORDS: [&str; 26] = [
    "account", "basket", "cache", "carrier", "channel", "coupon", "device", "invoice", "ledger",
    "locale", "order", "payment", "plan", "price", "queue", "region", "retry", "route", "search",
    "segment", "shard", "stock", "tenant", "tier", "token", "vendor",
];

pub(super) fn word(rng: &mut impl Rng) -> &'static str {
    WORDS[rng.random_range(0..WORDS.len())]
}

pub(super) fn hex(digits: usize, rng: &mut impl Rng) -> String {
    (0..digits).map(|_| char::from(b"0123456789abcdef"[rng.next_u32() as usize % 16])).collect()
}
