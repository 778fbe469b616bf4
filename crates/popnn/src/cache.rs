//! Keeps the compiled graphs of a reusable object, so that calls of varying size seldom compile.

use poplar_sim::Result;

/// More than the size buckets that one stream of inputs visits.
const CAPACITY: usize = 12;

/// The most recently used values, by the shape that they were built for.
pub(crate) struct Cache<K, V> {
    /// The most recent is last.
    entries: Vec<(K, V)>,
    builds: usize,
}

impl<K: PartialEq, V> Cache<K, V> {
    pub(crate) fn new() -> Self {
        Self { entries: Vec::new(), builds: 0 }
    }

    /// How many values have been built.
    pub(crate) fn builds(&self) -> usize {
        self.builds
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &V> {
        self.entries.iter().map(|(_, value)| value)
    }

    pub(crate) fn contains(&self, key: &K) -> bool {
        self.entries.iter().any(|(other, _)| other == key)
    }

    pub(crate) fn get_or_build(&mut self, key: K, build: impl FnOnce(&K) -> Result<V>) -> Result<&mut V> {
        match self.entries.iter().rposition(|(other, _)| *other == key) {
            Some(found) => self.entries[found..].rotate_left(1),
            None => {
                let value = build(&key)?;
                self.builds += 1;
                if self.entries.len() == CAPACITY {
                    self.entries.remove(0);
                }
                self.entries.push((key, value));
            }
        }
        let last = self.entries.len() - 1;
        Ok(&mut self.entries[last].1)
    }

    /// The key to serve a call with. The first call gets a graph of its exact shape, which borrows the
    /// input and is all that a fixed-shape user needs. Other shapes are padded to a [`bucket`].
    pub(crate) fn choose(&self, exact: K, padded: K) -> K {
        if self.builds == 0 || self.contains(&exact) { exact } else { padded }
    }
}

/// The capacity that serves `len`: at most twice as large, so few distinct graphs are ever needed.
pub(crate) fn bucket(len: usize) -> usize {
    len.max(32).next_power_of_two()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_most_recently_used() -> Result<()> {
        let mut cache = Cache::new();
        for key in (0..100).flat_map(|key| [key, 0]) {
            assert_eq!(*cache.get_or_build(key, |key| Ok(key * 2))?, key * 2);
        }
        assert_eq!((cache.builds(), cache.entries.len()), (100, CAPACITY));
        assert!(cache.contains(&0) && !cache.contains(&1));
        Ok(())
    }
}
