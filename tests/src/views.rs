//! Random views and mappings, each beside the `ndarray` array that it must equal.

use ndarray::{ArrayD, Axis, Slice};
use poplar_sim::mapping::Split;
use poplar_sim::{Element, Graph, Result, Tensor, Type};
use rand::prelude::*;

/// A tensor, and what it holds.
#[derive(Clone, Debug)]
pub struct Pair<T: Element> {
    /// The view.
    pub tensor: Tensor<T>,
    /// Its elements.
    pub array: ArrayD<T>,
}

impl<T: Element> Pair<T> {
    /// Both joined along an axis.
    pub fn concat(&self, other: &Self, axis: usize) -> Self {
        Self {
            tensor: Tensor::concat(&[self.tensor.clone(), other.tensor.clone()], axis)
                .expect("the shapes agree"),
            array: ndarray::concatenate(Axis(axis), &[self.array.view(), other.array.view()])
                .expect("the shapes agree"),
        }
    }

    /// One random view operation, applied to both. The rank stays at least 1.
    pub fn random_view(self, rng: &mut SmallRng) -> Self {
        self.try_random_view(rng)
            .expect("the arguments are in range")
    }

    fn try_random_view(self, rng: &mut SmallRng) -> Result<Self> {
        let Self { tensor, array } = &self;
        let axis = rng.random_range(0..array.ndim());
        let size = array.shape()[axis];
        let times = rng.random_range(1..4);
        let pick = |entries: Vec<usize>| array.select(Axis(axis), &entries);
        let (tensor, array) = match rng.random_range(0..if array.len() < 300 { 10 } else { 7 }) {
            0 => {
                let start = rng.random_range(0..=size / 2);
                let range = start
                    ..rng
                        .random_range(size / 2..=size)
                        .max(size.min(start + rng.random_range(0..9)));
                (
                    tensor.slice_axis(axis, range.clone())?,
                    pick(range.collect()),
                )
            }
            1 => (tensor.reverse(axis)?, pick((0..size).rev().collect())),
            2 => (
                tensor.sub_sample(times, axis)?,
                array
                    .slice_axis(Axis(axis), Slice::new(0, None, times as isize))
                    .to_owned(),
            ),
            3 | 4 => {
                let mut order: Vec<usize> = (0..array.ndim()).collect();
                order.shuffle(rng);
                (
                    tensor.dim_shuffle(&order)?,
                    array.clone().permuted_axes(order),
                )
            }
            5 => {
                let shape = random_factors(array.len(), rng);
                (
                    tensor.reshape(&shape)?,
                    array
                        .to_shape(shape)
                        .expect("the lengths agree")
                        .into_owned(),
                )
            }
            6 if size > 0 && array.ndim() > 1 => {
                let entry = rng.random_range(0..size);
                (
                    tensor.index_axis(axis, entry)?,
                    array.index_axis(Axis(axis), entry).to_owned(),
                )
            }
            7 => (
                tensor.broadcast(times, axis)?,
                pick((0..size * times).map(|i| i % size).collect()),
            ),
            8 => (
                tensor.upsample(times, axis)?,
                pick((0..size * times).map(|i| i / times).collect()),
            ),
            _ => {
                let cut = rng.random_range(0..=size);
                (
                    tensor.slices(axis, [cut..size, 0..cut])?,
                    pick((cut..size).chain(0..cut).collect()),
                )
            }
        };
        Ok(Self { tensor, array })
    }
}

fn random_factors(mut len: usize, rng: &mut SmallRng) -> Vec<usize> {
    let mut shape = Vec::new();
    for _ in 0..rng.random_range(0..3) {
        let factor = (1..=len)
            .filter(|&factor| len.is_multiple_of(factor))
            .choose(rng)
            .unwrap_or(1);
        shape.push(factor);
        len /= factor;
    }
    shape.push(len);
    shape
}

/// Maps a tensor to one tile, linearly, or in pieces of random length on random tiles.
///
/// # Errors
/// If the tensor is another graph's.
pub fn random_mapping<T: Type>(
    graph: &mut Graph,
    tensor: &Tensor<T>,
    rng: &mut SmallRng,
) -> Result<()> {
    let tiles = graph.target().num_tiles();
    match rng.random_range(0..5) {
        0 => graph.map_to_tile(tensor, rng.random_range(0..tiles)),
        1 => graph.map_linearly(tensor),
        2 => graph.map_split(
            tensor,
            Split::among(tiles).grain(rng.random_range(1..9)),
            rng.random_range(0..tiles)..,
        ),
        _ => {
            let flat = tensor.flatten();
            let mut start = 0;
            while start < flat.len() {
                let end = flat
                    .len()
                    .min(start + rng.random_range(1..=(flat.len() / 3).max(4)));
                graph.map_to_tile(&flat.slice(start..end)?, rng.random_range(0..tiles))?;
                start = end;
            }
            Ok(())
        }
    }
}
