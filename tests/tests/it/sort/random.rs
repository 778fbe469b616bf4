//! Sort and top-k against the reference, bit for bit, over types, views, mappings and devices.

use ndarray::ArrayD;
use poplar_sim::prelude::*;
use poplar_sim::{HostRead, Result};
use popops::{Order, SortParams, SortPlan, TopKParams};
use proptest::prelude::*;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tests::device::{Device, devices, seeded};
use tests::sort::{awkward_keys, take, top_k};
use tests::views::{Pair, random_mapping};

use super::float_keys;

#[derive(Clone, Copy, Debug)]
enum Form {
    Sort,
    Argsort,
    SortInPlace,
    SortKeyValue,
    SortKeyValueInPlace,
    TopK,
    TopKKeys,
    TopKKeyValue,
}

/// The results that a form has.
#[derive(Default)]
struct Got {
    keys: Option<Tensor>,
    values: Option<Tensor>,
    indices: Option<Tensor<u32>>,
}

/// A graph, and the bytes that its tensors must hold after a run.
struct Trial {
    graph: Graph,
    prog: Sequence,
    expected: Vec<(HostRead, Vec<u8>)>,
    rng: SmallRng,
}

impl Trial {
    fn new(device: &Device, seed: u64) -> Self {
        let graph = Graph::new(device.target.clone());
        let rng = SmallRng::seed_from_u64(seed);
        Self {
            graph,
            prog: Sequence::new(),
            expected: Vec::new(),
            rng,
        }
    }

    fn input<T: Element>(&mut self, shape: &[usize]) -> Result<Pair<T>> {
        let data = awkward_keys(shape.iter().product(), &mut self.rng);
        let tensor = self.graph.variable::<T>("input", shape)?;
        random_mapping(&mut self.graph, &tensor, &mut self.rng)?;
        self.graph.set_initial_value(&tensor, &data)?;
        Ok(Pair {
            tensor,
            array: ArrayD::from_shape_vec(shape, data).unwrap(),
        })
    }

    fn expect<T: Element>(&mut self, tensor: &Tensor, array: &ArrayD<T>) -> Result<()> {
        assert_eq!((tensor.dtype(), tensor.shape()), (T::DTYPE, array.shape()));
        let handle = self
            .graph
            .host_read(&self.expected.len().to_string(), tensor)?;
        self.expected.push((
            handle,
            array.iter().flat_map(bytemuck::bytes_of).copied().collect(),
        ));
        Ok(())
    }

    /// Random parameters for a form. A sort is a top-k of everything, best first.
    fn random_params(&mut self, form: Form, shape: &[usize], axis: usize) -> TopKParams {
        let len = shape[axis];
        let mut params = if self.rng.random() {
            TopKParams::largest(len)
        } else {
            TopKParams::smallest(len)
        };
        params.axis = axis as isize;

        if matches!(form, Form::TopK | Form::TopKKeys | Form::TopKKeyValue) {
            let most = if self.rng.random() { len } else { len.min(9) };
            params.k = self.rng.random_range(0..=most);
            params.largest = self.rng.random();
            params.axis -= shape.len() as isize;
        }
        params
    }

    /// Adds one form of the operation, with random parameters.
    fn add<K: Element, V: Element>(
        &mut self,
        form: Form,
        keys: &Pair<K>,
        axis: usize,
    ) -> Result<()> {
        let values = self.input::<V>(keys.array.shape())?;
        let params = self.random_params(form, keys.array.shape(), axis);
        let mapping = self.graph.tile_mapping(&keys.tensor)?;

        let got = self.call(form, &keys.tensor, &values.tensor, &params);
        let is_in_place = matches!(form, Form::SortInPlace | Form::SortKeyValueInPlace);
        if is_in_place && keys.tensor.contains_aliases() {
            assert!(got.is_err());
            return Ok(());
        }
        let got = got?;
        assert_eq!(self.graph.tile_mapping(&keys.tensor)?, mapping, "remapped");

        let descending = params.order == Some(Order::Descending);
        let indices = top_k(&keys.array, axis, params.k, params.largest, descending);
        if !is_in_place {
            self.expect(&keys.tensor, &keys.array)?;
        }
        if let Some(got) = got.keys {
            self.expect(&got, &take(&keys.array, &indices, axis))?;
        }
        if let Some(got) = got.values {
            self.expect(&got, &take(&values.array, &indices, axis))?;
        }
        if let Some(got) = got.indices {
            self.expect(&got, &indices)?;
        }
        Ok(())
    }

    fn call(
        &mut self,
        form: Form,
        keys: &Tensor,
        values: &Tensor,
        top: &TopKParams,
    ) -> Result<Got> {
        let graph = &mut self.graph;
        let prog = &mut self.prog;
        let sort = &SortParams {
            axis: top.axis,
            order: top.order.unwrap(),
        };

        let mut got = Got::default();
        match form {
            Form::Sort => got.keys = Some(popops::sort(graph, prog, keys, sort)?),
            Form::Argsort => got.indices = Some(popops::argsort(graph, prog, keys, sort)?),
            Form::TopKKeys => got.keys = Some(popops::top_k_keys(graph, prog, keys, top)?),
            Form::SortInPlace => {
                popops::sort_in_place(graph, prog, keys, sort)?;
                got.keys = Some(keys.clone());
            }
            Form::SortKeyValueInPlace => {
                popops::sort_key_value_in_place(graph, prog, keys, values, sort)?;
                got.keys = Some(keys.clone());
                got.values = Some(values.clone());
            }
            Form::SortKeyValue => {
                let sorted = popops::sort_key_value(graph, prog, keys, values, sort)?;
                got.keys = Some(sorted.keys);
                got.values = Some(sorted.values);
            }
            Form::TopK => {
                let best = popops::top_k(graph, prog, keys, top)?;
                got.keys = Some(best.values);
                got.indices = Some(best.indices);
            }
            Form::TopKKeyValue => {
                let best = popops::top_k_key_value(graph, prog, keys, values, top)?;
                got.keys = Some(best.keys);
                got.values = Some(best.values);
            }
        }
        Ok(got)
    }

    fn run(self, device: &Device) -> Result<()> {
        let mut engine = self.graph.compile_with([self.prog], &device.options)?;
        engine.run()?;
        for (number, (handle, expected)) in self.expected.iter().enumerate() {
            assert!(
                engine.read(handle)? == *expected,
                "result {number} is wrong on {device:?}"
            );
        }
        Ok(())
    }
}

fn check<K: Element, V: Element>(
    device: &Device,
    form: Form,
    shape: &[usize],
    views: usize,
    seed: u64,
) -> Result<()> {
    let mut trial = Trial::new(device, seed);
    let keys = (0..views).fold(trial.input::<K>(shape)?, |keys, _| {
        keys.random_view(&mut trial.rng)
    });
    let axis = if views == 0 {
        shape.len() - 1
    } else {
        trial.rng.random_range(0..keys.array.ndim())
    };
    trial.add::<K, V>(form, &keys, axis)?;
    trial.run(device)
}

type Check = fn(&Device, Form, &[usize], usize, u64) -> Result<()>;

/// Every type, as a key and as a value.
const TYPES: [Check; 12] = [
    check::<f32, i32>,
    check::<f16, u64>,
    check::<Bool, f16>,
    check::<i32, Bool>,
    check::<u32, f32>,
    check::<i64, u32>,
    check::<u64, i64>,
    check::<f64, u8>,
    check::<i8, f64>,
    check::<u8, i16>,
    check::<i16, i8>,
    check::<u16, u16>,
];

const FORMS: [Form; 8] = [
    Form::Sort,
    Form::Argsort,
    Form::SortInPlace,
    Form::SortKeyValue,
    Form::SortKeyValueInPlace,
    Form::TopK,
    Form::TopKKeys,
    Form::TopKKeyValue,
];

proptest! {
    #![proptest_config(seeded(900))]

    #[test]
    fn any_view_sorts_as_the_reference(
        device in devices(),
        form in prop::sample::select(&FORMS),
        types in 0..TYPES.len(),
        shape in prop_oneof![
            prop::collection::vec(0..8usize, 1..=4),
            (1..4usize, 1..400usize).prop_map(|(rows, len)| vec![rows, len]),
            (1..90usize, 1..40usize).prop_map(|(rows, len)| vec![rows, len]),
        ],
        views in 0..4usize,
        seed: u64,
    ) {
        TYPES[types](&device, form, &shape, views, seed)?;
    }
}

/// Checks the main forms with every type, on a shape whose plan has so many steps for keys alone.
fn check_long_rows(device: &Device, [rows, len]: [usize; 2], steps: usize) -> Result<()> {
    let job = float_keys(rows, len);
    assert_eq!(SortPlan::new(&device.target, job).steps(), steps);

    let forms = [Form::Sort, Form::SortKeyValue, Form::TopK, Form::TopKKeys];
    let trials = TYPES
        .into_iter()
        .flat_map(|check| forms.map(|form| (check, form)));
    trials
        .zip(0..)
        .try_for_each(|((check, form), seed)| check(device, form, &[rows, len], 0, seed))
}

#[test]
fn long_rows_sort_through_a_tree() -> Result<()> {
    check_long_rows(&Device::new("host", 7, 1), [1, 20_011], 1 + 2)
}

/// An exchange this slow rules out a tree over the whole row, and 211 tiles leave the network
/// ragged.
const SLOW_EXCHANGE: &str = "
    tiles_per_ipu = 211
    exchange_bytes_per_cycle = 1
    wide_multicast_receivers = 999
";

#[test]
fn long_rows_sort_through_a_network() -> Result<()> {
    let slow = Target::from_toml(SLOW_EXCHANGE)?;
    check_long_rows(&Device::from(slow).strict(), [1, 20_011], 1 + 36)
}

/// A slow sync makes it worth taking two levels in each step.
#[test]
fn long_rows_sort_through_a_network_of_wide_merges() -> Result<()> {
    let slow = Target::from_toml(&format!("{SLOW_EXCHANGE}workers = 1\nsync_cycles = 3000"))?;
    check_long_rows(&Device::from(slow), [1, 30_011], 1 + 19)
}

/// On the host, these take the ways for short rows, for columns and for column-major keys.
#[test]
fn every_axis_of_both_layouts_sorts_as_the_reference() -> Result<()> {
    let device = Device::new("host", 3, 1);
    for (seed, shape) in (0..).zip([[2, 5, 700], [30, 3, 17], [1, 2, 4100], [130, 1, 33]]) {
        for axis in 0..shape.len() {
            check_layouts::<f32>(&device, &shape, axis, seed)?;
            check_layouts::<f16>(&device, &shape, axis, seed)?;
            check_layouts::<i8>(&device, &shape, axis, seed)?;
            check_layouts::<u64>(&device.clone().strict(), &shape, axis, seed)?;
        }
    }
    Ok(())
}

fn check_layouts<K: Element>(
    device: &Device,
    shape: &[usize],
    axis: usize,
    seed: u64,
) -> Result<()> {
    let mut trial = Trial::new(device, seed);
    let row_major = trial.input::<K>(shape)?;
    let column_major = Pair {
        tensor: row_major.tensor.dim_shuffle([2, 1, 0])?,
        array: row_major.array.t().to_owned(),
    };

    for keys in [row_major, column_major] {
        for form in [Form::Sort, Form::SortKeyValue, Form::TopK] {
            trial.add::<K, i16>(form, &keys, axis)?;
        }
        for mut params in [TopKParams::largest(1), TopKParams::smallest(1)] {
            params.axis = axis as isize;
            let best = popops::top_k(&mut trial.graph, &mut trial.prog, &keys.tensor, &params)?;
            let indices = top_k(&keys.array, axis, 1, params.largest, true);
            trial.expect(&best.values, &take(&keys.array, &indices, axis))?;
            trial.expect(&best.indices, &indices)?;
        }
    }
    trial.run(device)
}

/// Long enough for every way of sorting a row, with a seed for each kind of data.
#[test]
fn long_rows_of_every_kind_sort_on_one_tile() -> Result<()> {
    let device = Device::new("host", 1, 1);
    for seed in 0..12 {
        for check in TYPES {
            check(&device, Form::Sort, &[5003], 0, seed)?;
            check(&device, Form::SortKeyValue, &[5003], 0, seed)?;
            check(&device, Form::TopK, &[5003], 0, seed)?;
        }
    }
    Ok(())
}

/// So many records are split by their highest bits before they are sorted.
#[test]
fn rows_too_long_for_the_cache_sort_on_one_tile() -> Result<()> {
    let device = Device::new("host", 1, 1);
    for seed in 0..10 {
        check::<f32, i32>(&device, Form::SortKeyValue, &[70_001], 0, seed)?;
        check::<i64, u32>(&device, Form::Argsort, &[70_001], 0, seed)?;
    }
    Ok(())
}
