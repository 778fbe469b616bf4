//! Keeps the compiled graphs of a reusable object, so that calls of varying size seldom compile.

use poplar_sim::{Result, RunError};

/// More than the size buckets that one stream of inputs visits.
const CAPACITY: usize = 12;

/// The most recently used values, by the shape that they were built for.
pub(crate) struct Cache<K, V> {
    /// The most recent is last.
    entries: Vec<(K, V)>,
    builds: usize,
}

impl<K: Copy + PartialEq, V> Cache<K, V> {
    pub(crate) fn new() -> Self {
        Self {
            entries: Vec::new(),
            builds: 0,
        }
    }

    /// How many values have been built.
    pub(crate) fn builds(&self) -> usize {
        self.builds
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &V> {
        self.entries.iter().map(|(_, value)| value)
    }

    /// The value to serve a call with, and its key.
    ///
    /// The first call gets a graph of its exact shape, which borrows the input and is all that a fixed-shape
    /// user needs. Other shapes are padded to a [`bucket`], unless that graph is too large to build.
    pub(crate) fn serve(
        &mut self,
        exact: K,
        padded: K,
        build: impl Fn(&K) -> Result<V>,
    ) -> Result<(K, &mut V)> {
        let position = |key: K| self.entries.iter().rposition(|&(other, _)| other == key);
        if let Some(found) = position(exact).or_else(|| position(padded)) {
            self.entries[found..].rotate_left(1);
        } else {
            let padded = (self.builds > 0).then(|| build(&padded).map(|value| (padded, value)));
            let entry = padded
                .and_then(Result::ok)
                .map_or_else(|| build(&exact).map(|value| (exact, value)), Ok)?;
            self.builds += 1;
            self.entries
                .drain(..self.entries.len().saturating_sub(CAPACITY - 1));
            self.entries.push(entry);
        }
        let last = self.entries.len() - 1;
        let (key, value) = &mut self.entries[last];
        Ok((*key, value))
    }
}

/// The capacity that serves `len`: at most twice as large, so few distinct graphs are ever needed.
pub(crate) fn bucket(len: usize) -> usize {
    len.max(32).next_power_of_two()
}

/// Zeros, or an error where `vec!` would abort.
pub(crate) fn zeroed<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| {
        RunError::HostMemory {
            bytes: len * size_of::<T>(),
        }
        .into()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_most_recently_used() -> Result<()> {
        let mut cache = Cache::new();
        for key in (0..100).flat_map(|key| [key, 0]) {
            assert_eq!(*cache.serve(key, key, |key| Ok(key * 2))?.1, key * 2);
        }
        assert_eq!((cache.builds(), cache.entries.len()), (100, CAPACITY));
        assert!(cache.values().any(|&value| value == 0) && cache.values().all(|&value| value != 2));
        Ok(())
    }

    #[test]
    fn pads_later_shapes_unless_that_is_too_large() -> Result<()> {
        let build = |&len: &usize| {
            if len <= 100 {
                Ok(())
            } else {
                Err(poplar_sim::Error::argument("test", "too large"))
            }
        };
        let mut cache = Cache::new();
        for (len, served) in [(40, 40), (41, 64), (40, 40), (70, 70), (50, 64)] {
            assert_eq!(cache.serve(len, bucket(len), build)?.0, served);
        }
        assert!(cache.serve(101, 128, build).is_err() && cache.builds() == 3);
        Ok(())
    }
}
