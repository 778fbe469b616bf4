//! An array that is emptied at the cost of the entries that were touched.
//!
//! The cost model has an entry for every tile, and most steps use few. Clearing them all after each
//! step would make a long program slow to compile for a large machine.

pub(super) struct Sparse<T> {
    values: Vec<Option<T>>,
    touched: Vec<usize>,
}

impl<T: Clone + Default> Sparse<T> {
    pub(super) fn new(len: usize) -> Self {
        Self {
            values: vec![None; len],
            touched: Vec::new(),
        }
    }

    /// The entry at an index, which starts as the default.
    pub(super) fn entry(&mut self, index: impl Into<usize>) -> &mut T {
        let index = index.into();
        self.values[index].get_or_insert_with(|| {
            self.touched.push(index);
            T::default()
        })
    }

    /// The entry at an index, if there is one.
    pub(super) fn get(&self, index: impl Into<usize>) -> Option<&T> {
        self.values.get(index.into())?.as_ref()
    }

    /// Takes the entries, in order.
    pub(super) fn drain<I: From<usize>>(&mut self) -> Vec<(I, T)> {
        self.touched.sort_unstable();
        let take = |index: usize| (index.into(), self.values[index].take().unwrap_or_default());
        self.touched.drain(..).map(take).collect()
    }
}
