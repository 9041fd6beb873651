//! The rows that a scan may still give.

/// Stripes are filtered in any order, but take their rows off the limit in the scan's order.
pub(super) struct Limit(Option<u64>);

impl Limit {
    pub fn new(rows: Option<u64>) -> Self {
        Self(rows)
    }

    /// No stripe that has yet to be counted can give more rows than this.
    pub fn left(&self) -> usize {
        self.0.and_then(|left| left.try_into().ok()).unwrap_or(usize::MAX)
    }

    /// How many of the next stripe's `rows` are given.
    pub fn take(&mut self, rows: usize) -> usize {
        let taken = rows.min(self.left());
        self.0 = self.0.map(|left| left - taken as u64);
        taken
    }

    pub fn is_reached(&self) -> bool {
        self.0 == Some(0)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::SmallRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_gives_what_cutting_a_list_of_all_rows_would() {
        let rng = &mut SmallRng::seed_from_u64(1);
        for _ in 0..500 {
            let stripes = Vec::from_iter((0..8).map(|_| rng.random_range(0..20)));
            let most = rng.random_bool(0.8).then(|| rng.random_range(0..120));
            let rows = stripes.iter().enumerate().flat_map(|(stripe, rows)| vec![stripe; *rows]);
            let kept = Vec::from_iter(rows.take(most.unwrap_or(1000) as usize));
            let mut limit = Limit::new(most);
            for (stripe, rows) in stripes.into_iter().enumerate() {
                assert_eq!(limit.take(rows), kept.iter().filter(|own| **own == stripe).count());
            }
            assert_eq!(limit.is_reached(), most == Some(kept.len() as u64));
        }
    }
}
