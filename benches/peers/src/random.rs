//! Hashing and skewed sampling. Everything is seeded, so every engine is asked for the same keys.

const ZIPF_EXPONENT: f64 = 0.99;

/// SplitMix64's output function: a permutation of the integers that looks random.
pub fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// Draws ids below `rows` whose popularity follows Zipf's law, with the popular ones scattered over the table.
pub fn scrambled_zipf(rows: u64, samples: usize) -> Vec<u64> {
    let weight = |rank: u64| (rank as f64).powf(-ZIPF_EXPONENT);
    let total: f64 = (1..=rows).map(weight).sum();
    let mut rng = fastrand::Rng::with_seed(rows);

    // One draw from each of `samples` equal slices of the distribution, so that a single pass over the ranks serves.
    let (mut rank, mut covered) = (1, weight(1));
    let mut draw = |slice: usize| {
        let point = (slice as f64 + rng.f64()) / samples as f64 * total;
        while covered < point && rank < rows {
            rank += 1;
            covered += weight(rank);
        }
        mix(rank) % rows
    };
    let mut ids: Vec<u64> = (0..samples).map(&mut draw).collect();
    rng.shuffle(&mut ids);
    ids
}
