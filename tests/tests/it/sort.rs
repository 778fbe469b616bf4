//! Sort and top-k against the reference, bit for bit, over types, views, mappings and devices.

use ndarray::ArrayD;
use poplar_sim::prelude::*;
use poplar_sim::{HostRead, Result};
use popops::{Order, SortJob, SortParams, SortPlan, TopKParams};
use proptest::prelude::*;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use tests::device::{Device, devices, seeded};
use tests::sort::{awkward_keys, take, top_k};
use tests::views::{Pair, random_mapping};

#[derive(Clone, Copy, Debug)]
enum Form {
    Sort,
    SortInPlace,
    SortKeyValue,
    SortKeyValueInPlace,
    TopK,
    TopKKeys,
    TopKKeyValue,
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
        let (graph, rng) = (
            Graph::new(device.target.clone()),
            SmallRng::seed_from_u64(seed),
        );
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

    /// Adds one form of the operation, with random parameters.
    fn add<K: Element, V: Element>(
        &mut self,
        form: Form,
        keys: &Pair<K>,
        axis: usize,
    ) -> Result<()> {
        let values = self.input::<V>(keys.array.shape())?;
        let (len, descending): (_, bool) = (keys.array.shape()[axis], self.rng.random());
        let order = if descending {
            Order::Descending
        } else {
            Order::Ascending
        };
        let most = if self.rng.random() { len } else { len.min(9) };
        let (k, largest) = match form {
            Form::TopK | Form::TopKKeys | Form::TopKKeyValue => {
                (self.rng.random_range(0..=most), self.rng.random())
            }
            _ => (len, descending),
        };
        let sort = SortParams {
            axis: axis as isize,
            order,
        };
        let top = TopKParams {
            k,
            axis: axis as isize - keys.array.ndim() as isize,
            largest,
            order: Some(order),
        };
        let indices = top_k(&keys.array, axis, k, largest, descending);

        let (graph, prog) = (&mut self.graph, &mut self.prog);
        let (key_input, value_input) = (keys.tensor.untyped(), values.tensor.untyped());
        let mapping = graph.tile_mapping(&key_input)?;
        let both = |result: popops::KeyValue| (result.keys, Some(result.values), None);
        let (got_keys, got_values, got_indices) = match form {
            Form::SortInPlace | Form::SortKeyValueInPlace if key_input.contains_aliases() => {
                assert!(popops::sort_in_place(graph, prog, &key_input, &sort).is_err());
                return Ok(());
            }
            Form::Sort => (popops::sort(graph, prog, &key_input, &sort)?, None, None),
            Form::SortInPlace => {
                popops::sort_in_place(graph, prog, &key_input, &sort)?;
                (key_input.clone(), None, None)
            }
            Form::SortKeyValue => both(popops::sort_key_value(
                graph,
                prog,
                &key_input,
                &value_input,
                &sort,
            )?),
            Form::SortKeyValueInPlace => {
                popops::sort_key_value_in_place(graph, prog, &key_input, &value_input, &sort)?;
                (key_input.clone(), Some(value_input), None)
            }
            Form::TopK => {
                let best = popops::top_k(graph, prog, &key_input, &top)?;
                (best.values, None, Some(best.indices))
            }
            Form::TopKKeys => (
                popops::top_k_keys(graph, prog, &key_input, &top)?,
                None,
                None,
            ),
            Form::TopKKeyValue => both(popops::top_k_key_value(
                graph,
                prog,
                &key_input,
                &value_input,
                &top,
            )?),
        };
        assert_eq!(
            graph.tile_mapping(&key_input)?,
            mapping,
            "the input was remapped"
        );

        if !matches!(form, Form::SortInPlace | Form::SortKeyValueInPlace) {
            self.expect(&key_input, &keys.array)?;
        }
        self.expect(&got_keys, &take(&keys.array, &indices, axis))?;
        if let Some(got) = got_values {
            self.expect(&got, &take(&values.array, &indices, axis))?;
        }
        got_indices.map_or(Ok(()), |got| self.expect(&got, &indices))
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

/// Every type of key, and every width of value.
const TYPES: [Check; 7] = [
    check::<f32, i32>,
    check::<f16, u64>,
    check::<Bool, f16>,
    check::<i32, Bool>,
    check::<u32, f32>,
    check::<i64, u32>,
    check::<u64, i64>,
];

const FORMS: [Form; 7] = [
    Form::Sort,
    Form::SortInPlace,
    Form::SortKeyValue,
    Form::SortKeyValueInPlace,
    Form::TopK,
    Form::TopKKeys,
    Form::TopKKeyValue,
];

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn any_view_sorts_as_the_reference(
        device in devices(),
        form in prop::sample::select(&FORMS),
        types in 0..TYPES.len(),
        shape in prop_oneof![
            prop::collection::vec(0..8usize, 1..=4),
            (1..4usize, 1..400usize).prop_map(|(rows, len)| vec![rows, len]),
        ],
        views in 0..4usize,
        seed: u64,
    ) {
        TYPES[types](&device, form, &shape, views, seed)?;
    }
}

/// Checks the main forms with every type, on a shape whose plan has so many steps for keys alone.
fn check_long_rows(device: &Device, [rows, len]: [usize; 2], steps: usize) -> Result<()> {
    let job = SortJob {
        rows,
        len,
        keep: len,
        key: DType::F32,
        value: None,
        indices: false,
    };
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
    check_long_rows(&Device::new("host", 7, 1), [1, 20_011], 1 + 3)
}

/// An exchange this slow rules out a tree over the whole row, and 211 tiles leave the network ragged.
#[test]
fn long_rows_sort_through_a_network() -> Result<()> {
    let slow = Target::from_toml("tiles_per_ipu = 211\nexchange_bytes_per_cycle = 1")?;
    check_long_rows(&Device::from(slow).strict(), [1, 20_011], 1 + 1 + 28)
}

#[test]
fn rows_in_a_planned_input_exchange_nothing() -> Result<()> {
    let (mut graph, mut prog) = (Graph::new(Target::mk2().with_tiles(8)?), Sequence::new());
    let params = SortParams {
        axis: 0,
        ..SortParams::default()
    };
    let keys = popops::create_sort_input(&mut graph, "keys", DType::F32, &[100, 4, 16], &params)?;
    assert_eq!(keys.shape(), [100, 4, 16]);
    graph.set_initial_value(&keys.typed()?, &[1.0f32; 6400])?;
    popops::sort(&mut graph, &mut prog, &keys, &params)?;
    let mut engine = graph.compile(prog)?;
    engine.run()?;
    assert_eq!(
        (engine.profile().tiles_used, engine.profile().exchange_bytes),
        (8, 0)
    );
    Ok(())
}

#[test]
fn mistakes_name_their_cause() -> Result<()> {
    let (graph, prog) = (&mut Graph::new(Target::mk2()), &mut Sequence::new());
    let x = graph.variable_of("x", DType::F32, [2, 5])?;
    let (last, third) = (
        SortParams::default(),
        SortParams {
            axis: 2,
            ..SortParams::default()
        },
    );
    let endless = x.slice_axis(1, 0..1)?.broadcast(1 << 32, 1)?;
    let errors = [
        (popops::sort(graph, prog, &x, &third).err(), "axis"),
        (
            popops::sort(graph, prog, &x.index(0)?.index(0)?, &last).err(),
            "axis",
        ),
        (popops::sort(graph, prog, &endless, &last).err(), "limit"),
        (
            popops::sort_key_value(graph, prog, &x, &x.transpose()?, &last).err(),
            "[5, 2]",
        ),
        (
            popops::sort_key_value_in_place(graph, prog, &x, &x, &last).err(),
            "share elements",
        ),
        (
            popops::top_k(graph, prog, &x, &TopKParams::largest(6)).err(),
            "k is 6, but axis 1 has only 5",
        ),
    ];
    for (error, cause) in errors {
        let message = error.expect(cause).to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}

#[test]
fn a_row_that_cannot_fit_is_still_spread() -> Result<()> {
    let job = SortJob {
        rows: 1,
        len: 300_000,
        keep: 300_000,
        key: DType::F32,
        value: None,
        indices: false,
    };
    for tiles in [2, 3, 4] {
        assert_eq!(
            SortPlan::new(&Target::mk2().with_tiles(tiles)?, job).tiles(),
            tiles
        );
    }
    Ok(())
}

#[test]
fn plans() -> Result<()> {
    let keys = |rows, len| SortJob {
        rows,
        len,
        keep: len,
        key: DType::F32,
        value: None,
        indices: false,
    };
    let jobs = [
        ("1024 × 1024 keys", keys(1024, 1024)),
        ("4M keys", keys(1, 4 << 20)),
        (
            "1M pairs",
            SortJob {
                value: Some(DType::I32),
                ..keys(1, 1 << 20)
            },
        ),
        (
            "top 50 of 64 × 50257",
            SortJob {
                keep: 50,
                indices: true,
                ..keys(64, 50257)
            },
        ),
        ("100 keys", keys(1, 100)),
    ];
    let mut text = String::new();
    for target in [Target::mk2(), Target::host().with_tiles(8)?] {
        for (name, job) in jobs {
            text += &format!("{}, {name}: {}\n", target.name, SortPlan::new(&target, job));
        }
    }
    insta::assert_snapshot!(text);
    Ok(())
}
