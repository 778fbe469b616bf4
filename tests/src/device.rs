//! The devices and settings that every operation is tested on.

use fearless_simd::Level;
use poplar_sim::{Options, Target};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// A target, and the options to run it with.
#[derive(Clone)]
pub struct Device {
    /// The machine.
    pub target: Target,
    /// How to compile and run.
    pub options: Options,
}

impl Device {
    /// A built-in target with this many tiles on each of `ipus` chips, and default options.
    pub fn new(name: &str, tiles: usize, ipus: usize) -> Self {
        let target = Target::named(name).expect("a built-in target");
        Self::from(
            target
                .with_tiles(tiles)
                .and_then(|target| target.with_ipus(ipus))
                .expect("a valid size"),
        )
    }

    /// The same in strict mode.
    pub fn strict(self) -> Self {
        Self {
            options: Options {
                strict: true,
                ..self.options
            },
            ..self
        }
    }
}

impl From<Target> for Device {
    fn from(target: Target) -> Self {
        Self {
            target,
            options: Options::default(),
        }
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { target, options } = self;
        write!(
            f,
            "{} with {} × {} tiles, {options:?}",
            target.name, target.ipus, target.tiles_per_ipu
        )
    }
}

/// Every SIMD level that this processor has, from the scalar one up.
pub fn simd_levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![Level::fallback()];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    {
        levels.extend(best.as_sse2().map(Level::Sse2));
        levels.extend(best.as_sse4_2().map(Level::Sse4_2));
        levels.extend(best.as_avx2().map(Level::Avx2));
    }
    levels.push(best);
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}

/// Any target, mostly with a few tiles, and any options.
pub fn devices() -> impl Strategy<Value = Device> {
    let names = prop::sample::select(vec!["host", "host", "mk1", "mk2", "bow"]);
    let tiles =
        prop_oneof![4 => 1..=8usize, 2 => 9..=67usize, 1 => 68..=1471usize, 1 => Just(1472)];
    let ipus = prop_oneof![5 => Just(1usize), 1 => 2..=3usize];
    let options = (
        any::<bool>(),
        1..=4usize,
        prop::sample::select(simd_levels()),
    );
    (names, tiles, ipus, options).prop_map(|(name, tiles, ipus, (strict, threads, simd))| Device {
        options: Options {
            strict,
            threads,
            simd,
            seed: 0,
        },
        ..Device::new(name, tiles, ipus)
    })
}

/// Settings for a property test that tries the same `cases` every time. `PROPTEST_RNG_SEED` picks others.
pub fn seeded(cases: u32) -> ProptestConfig {
    let default = ProptestConfig::default();
    let rng_seed = if default.rng_seed == RngSeed::Random {
        RngSeed::Fixed(0x1472)
    } else {
        default.rng_seed
    };
    ProptestConfig {
        cases,
        rng_seed,
        failure_persistence: None,
        max_shrink_iters: 200,
        ..default
    }
}
