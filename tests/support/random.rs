//! Seeded randomness, and the driver of the property tests.

use std::env;

use proptest::prelude::{Strategy, any};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rand::distr::uniform::{SampleRange, SampleUniform};
use rand::rngs::SmallRng;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};

pub struct Random(SmallRng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(SmallRng::seed_from_u64(seed))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random::<f64>() < probability
    }

    pub fn range<T: SampleUniform>(&mut self, range: impl SampleRange<T>) -> T {
        self.0.random_range(range)
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.range(0..choices.len())].clone()
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(&mut self.0);
    }

    /// `count` flags of which about `share` are set, either scattered or in runs.
    pub fn flags(&mut self, count: usize, share: f64) -> Vec<bool> {
        let longest_run = self.pick(&[1, 1, 1, 20, count / 3 + 1]);
        let mut flags = Vec::with_capacity(count);
        while flags.len() < count {
            let end = count.min(flags.len() + self.range(1..=longest_run));
            flags.resize(end, self.chance(share));
        }
        flags
    }
}

/// Checks `property` on `cases` seeds, the same ones in every run.
///
/// `DALLY_TEST_SCALE=50` runs fifty times as many. A failure prints its seed as the "minimal
/// failing input", and `DALLY_TEST_SEED` replays that seed alone.
pub fn for_seeds(cases: u32, property: impl Fn(&mut Random)) {
    let setting = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    if let Some(seed) = setting("DALLY_TEST_SEED") {
        return property(&mut Random::new(seed));
    }
    let config = Config {
        cases: cases * setting("DALLY_TEST_SCALE").unwrap_or(1) as u32,
        rng_seed: RngSeed::Fixed(cases.into()),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&any::<u64>().no_shrink(), |seed| {
        property(&mut Random::new(seed));
        Ok(())
    });
    if let Err(failure) = outcome {
        panic!("{failure}");
    }
}
