//! Random choices that are the same on every machine.

/// `fastrand` draws a `usize` differently on 32-bit machines, so all draws go through `u64`.
pub struct Random(fastrand::Rng);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.u64(..bound as u64) as usize
    }

    /// All of `0..count`, starting anywhere and wrapping round.
    pub fn rotation(&mut self, count: usize) -> impl Iterator<Item = usize> + use<> {
        let start = self.below(count.max(1));
        (start..count).chain(0..start)
    }

    /// An index, drawn in proportion to its weight.
    pub fn weighted(&mut self, weights: &[u32]) -> usize {
        let draw = self
            .0
            .u64(..weights.iter().map(|&w| u64::from(w)).sum::<u64>());
        let mut total = 0;
        let passed = weights.iter().take_while(|&&weight| {
            total += u64::from(weight);
            total <= draw
        });
        passed.count()
    }
}
