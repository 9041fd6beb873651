//! Random numbers that never change, since saved states depend on them.

/// A number that looks random, from which others can be derived.
#[derive(Clone, Copy)]
pub(super) struct Key(pub u64);

impl Key {
    /// Another, for this `part` of whatever it is for. This is SplitMix64.
    pub fn at(self, part: u64) -> Self {
        let x = self.0.wrapping_add(part.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let x = (x ^ x >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let x = (x ^ x >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        Self(x ^ x >> 31)
    }

    /// The key for one `purpose` in an epoch.
    pub fn of(seed: u64, epoch: u64, purpose: Purpose) -> Self {
        Self(seed).at(0).at(epoch).at(purpose as u64)
    }

    pub fn below(self, end: u64) -> u64 {
        ((u128::from(self.0) * u128::from(end)) >> 64) as u64
    }

    /// From 0 to just under 1.
    pub fn fraction(self) -> f64 {
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Where its permutation of `0..count` takes `number`. A Feistel network permutes a power of four,
    /// and is applied again until that gives a number in range.
    pub fn permute(self, mut number: u64, count: u64) -> u64 {
        let half = (u64::BITS - (count - 1).leading_zeros()).div_ceil(2).max(2);
        loop {
            let (mut high, mut low) = (number >> half, number % (1 << half));
            for round in 0..4 {
                (high, low) = (low, high ^ self.at(low << 2 | round).0 >> (u64::BITS - half));
            }
            number = high << half | low;
            if number < count {
                return number;
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Sampling,
    Rotation,
    Strata,
    Runs,
    Rows,
}
