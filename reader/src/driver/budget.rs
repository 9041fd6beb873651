//! The bytes that a scan holds, against its own budget and its context's.

use std::task::Waker;

use dally_runtime::Account;

/// Decoded batches are taken to be up to this many times the size of their stripe's stored bytes.
const DECODED_RATIO: usize = 4;

/// How soon a stripe's rows are needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// After those of another stripe.
    Ahead,
    /// Next. The scan's own budget never holds this stripe back.
    Next,
    /// Now: the consumer waits for them.
    Now,
}

pub(super) struct Budget {
    limit: usize,
    held: usize,
    /// The most that batches take which have been decoded ahead. It is not part of `limit`.
    decoded_ahead: usize,
    shared: Option<Account>,
    /// How many times over the context's budget counts what is held.
    copies: usize,
}

impl Budget {
    pub fn new(limit: usize, decoded_ahead: usize, shared: Option<Account>) -> Self {
        Self { limit, held: 0, decoded_ahead, shared, copies: 1 }
    }

    /// For a source whose long ranges come in pieces, which are then copied into one.
    pub fn with_pieces(self, has_pieces: bool) -> Self {
        Self { copies: 1 + usize::from(has_pieces), ..self }
    }

    /// Lets a stripe go from holding `from` bytes to `to`, if there is room. If not and the stripe is
    /// needed now, the [consumer](Self::attend) is woken when there is.
    pub fn try_resize(&mut self, from: usize, to: usize, need: Need) -> bool {
        let held = self.held - from + to;
        if to <= from {
            self.resize(from, to);
            return true;
        }
        let more = self.shared_bytes(held) - self.shared_bytes(self.held);
        let fits = (need != Need::Ahead || held <= self.limit)
            && self.shared.as_ref().is_none_or(|account| match need {
                Need::Now => account.grow_in_turn(more),
                _ => account.try_grow(more),
            });
        self.held = if fits { held } else { self.held };
        fits
    }

    /// Notes that a stripe has gone from holding `from` bytes to `to`.
    pub fn resize(&mut self, from: usize, to: usize) {
        let before = self.shared_bytes(self.held);
        self.held = self.held - from + to;
        match (&self.shared, self.shared_bytes(self.held)) {
            (Some(account), after) if after > before => account.grow(after - before),
            (Some(account), after) if after < before => account.shrink(before - after),
            _ => {}
        }
    }

    /// Says who asks the scan for rows, and whether it has to wait for them.
    pub fn attend(&self, consumer: &Waker, is_awaited: bool) {
        self.shared.iter().for_each(|account| account.attend(consumer, is_awaited));
    }

    /// Gives back all that is held.
    pub fn close(&mut self) {
        (self.held, self.shared) = (0, None);
    }

    fn shared_bytes(&self, held: usize) -> usize {
        self.copies * held + self.decoded_ahead.min(held.saturating_mul(DECODED_RATIO))
    }
}

#[cfg(test)]
mod tests {
    use dally_runtime::{Context, Runtime};
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_admits_what_a_sum_over_the_stripes_would() {
        for seed in 0..50 {
            let rng = &mut SmallRng::seed_from_u64(seed);
            let shared = Runtime::of(&Context::default().memory(5000)).memory.clone().unwrap();
            let (mut budget, mut stripes) = (Budget::new(1000, 500, Some(shared.open())), [0; 8]);
            for _ in 0..200 {
                let (stripe, to) = (rng.random_range(0..8), rng.random_range(0..900));
                let need = if rng.random_bool(0.3) { Need::Next } else { Need::Ahead };
                let sum = stripes.iter().sum::<usize>() - stripes[stripe] + to;
                let most = if need == Need::Next { 3000 - 500 } else { 1000 };
                let fits = to <= stripes[stripe] || sum <= most;
                assert_eq!(budget.try_resize(stripes[stripe], to, need), fits, "seed {seed}");
                stripes[stripe] = if fits { to } else { stripes[stripe] };
            }
            stripes.into_iter().for_each(|bytes| budget.resize(bytes, 0));
            assert!(shared.open().try_grow(3000), "seed {seed}: some bytes were not given back");
        }
    }
}
