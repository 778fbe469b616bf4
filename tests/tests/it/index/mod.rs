//! Gathers, scatters and dynamic slices.

mod arrays;
mod costs;
mod gather;
mod scatter;
mod slices;

use ndarray::ArrayD;
use poplar_sim::prelude::*;
use popops::{GatherParams, create_gather_table};
use rand::prelude::*;
use tests::device::Device;
use tests::views::{Pair, random_mapping};

use crate::rig::Rig;

/// Indices, and the entries that they name.
struct Indices {
    tensor: Tensor,
    entries: Vec<usize>,
}

impl Rig {
    /// Four tiles that hold so little that a few thousand lookups take several passes.
    fn cramped() -> Self {
        let figures = "tiles_per_ipu = 4\nbytes_per_tile = 48000\ncode_bytes = 0";
        Self::new(Device::from(Target::from_toml(figures).unwrap()).strict())
    }

    /// A table that is not empty, and an axis of it: a small view of any kind, a larger tensor with
    /// any mapping, or one that was made for gathering.
    fn random_table(&mut self, rng: &mut SmallRng) -> (Pair<i32>, usize) {
        let kind = rng.random_range(0..3);
        if kind == 0 {
            let table = self.random_view(rng);
            let axis = rng.random_range(0..table.array.ndim());
            if !table.array.is_empty() {
                return (table, axis);
            }
        }

        let shape = [[1, 1, 3], [2, 40, 700], [1, 3, 20]];
        let shape = shape.map(|most| 1 + rng.random_range(0..1000) % most.choose(rng).unwrap());
        let table = if kind == 1 {
            self.random_input(&shape, rng)
        } else {
            let array = ArrayD::from_shape_simple_fn(&shape[..], || rng.random_range(-99..100));
            let tensor = self.created_table(&shape, 1, rng.random_range(1..99));
            self.feed(
                &tensor,
                bytemuck::cast_slice(array.as_slice().unwrap()).to_vec(),
            );
            Pair {
                tensor: tensor.typed().unwrap(),
                array,
            }
        };
        (table, 1)
    }

    fn created_table(&mut self, shape: &[usize], axis: isize, lookups: usize) -> Tensor {
        let params = GatherParams { axis };
        create_gather_table(
            &mut self.graph,
            "table",
            DType::I32,
            shape,
            lookups,
            &params,
        )
        .unwrap()
    }

    /// Indices of any type, shape and mapping, of which signed ones are often negative.
    fn random_indices(&mut self, axis_len: usize, rng: &mut SmallRng) -> Indices {
        let shapes: [&[usize]; 7] = [&[], &[0], &[1], &[7], &[2, 3], &[3, 1, 17], &[400]];
        let shape = *shapes.choose(rng).unwrap();
        let holds_them = |dtype: &DType| dtype.is_integer() && (dtype.size() > 1 || axis_len < 128);
        let dtype = DType::ALL
            .into_iter()
            .filter(holds_them)
            .choose(rng)
            .unwrap();

        let mut entries = Vec::new();
        let mut bytes = Vec::new();
        for _ in 0..shape.iter().product() {
            let entry = rng.random_range(0..axis_len);
            let from_the_end = dtype.kind() == poplar_sim::Kind::Signed && rng.random();
            let index = entry as i64 - if from_the_end { axis_len as i64 } else { 0 };
            entries.push(entry);
            bytes.extend(&index.to_le_bytes()[..dtype.size()]);
        }

        let tensor = self.input_bytes(dtype, shape, bytes);
        random_mapping(&mut self.graph, &tensor, rng).unwrap();
        Indices { tensor, entries }
    }

    /// `len` indices that are spread over an axis.
    fn spread_indices(&mut self, len: usize, axis_len: usize) -> Indices {
        let rng = &mut SmallRng::seed_from_u64(len as u64);
        let entries = Vec::from_iter((0..len).map(|_| rng.random_range(0..axis_len)));
        let indices = Vec::from_iter(entries.iter().map(|&entry| entry as i64));
        let tensor = self.input(&[len], &indices).untyped();
        Indices { tensor, entries }
    }
}

/// How many steps of a profile have a name that ends so.
fn steps_named(profile: &poplar_sim::Profile, name: &str) -> usize {
    let steps = profile.steps.iter();
    steps.filter(|step| step.name.ends_with(name)).count()
}
