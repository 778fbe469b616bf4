//! The view algebra against `ndarray`: every view must show the same elements in the same order.

use std::collections::BTreeSet;

use ndarray::{ArrayD, Axis};
use poplar_sim::Region;
use poplar_sim::prelude::*;
use proptest::prelude::*;
use rand::prelude::*;
use tests::device::{devices, seeded};
use tests::views::{Pair, random_mapping};

/// The value of the first element of the second variable. Those of the first count from 0.
const SECOND_VARIABLE: u32 = 1000;

fn numbered(graph: &mut Graph, shape: &[usize], first: u32) -> Pair<u32> {
    let values: Vec<u32> = (first..).take(shape.iter().product()).collect();
    let tensor = graph.constant("x", shape, &values).unwrap();
    Pair {
        tensor,
        array: ArrayD::from_shape_vec(shape, values).unwrap(),
    }
}

/// A random chain of views over two variables whose elements are their own addresses.
fn random_pair(graph: &mut Graph, rng: &mut SmallRng) -> Pair<u32> {
    let shape: Vec<usize> = (0..rng.random_range(1..4))
        .map(|_| rng.random_range(1..7))
        .collect();
    let first = numbered(graph, &shape, 0);
    let second = numbered(graph, &shape, SECOND_VARIABLE);
    random_mapping(graph, &first.tensor, rng).unwrap();
    random_mapping(graph, &second.tensor, rng).unwrap();
    let start = if rng.random() {
        first.concat(&second, rng.random_range(0..shape.len()))
    } else {
        first
    };
    (0..rng.random_range(0..8)).fold(start, |pair, _| pair.random_view(rng))
}

fn counts_up(values: &[u32]) -> bool {
    values.windows(2).all(|pair| pair[0] + 1 == pair[1])
}

/// Where a region's loops say that one of its elements is.
#[derive(Clone, Copy)]
struct Located {
    position: isize,
    column: isize,
    address: usize,
}

/// Goes through a region's loops, moving the column as if it never wrapped round.
fn elements_of(region: &Region, row_len: isize) -> Vec<Located> {
    let (_, address) = region.address();
    let position = region.start() as isize;
    let mut elements = vec![Located {
        position,
        column: position % row_len,
        address,
    }];

    for dim in region.dims() {
        let turns = |first: Located| {
            (0..dim.size).map(move |turn| Located {
                position: first.position + turn as isize * dim.stride,
                column: first.column + turn as isize * (dim.stride % row_len),
                address: first.address + turn * dim.memory_stride,
            })
        };
        elements = elements.into_iter().flat_map(turns).collect();
    }
    elements
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn views_show_what_ndarray_shows(device in devices(), seed: u64) {
        let mut graph = Graph::new(device.target);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let Pair { tensor, array } = random_pair(&mut graph, rng);
        let values: Vec<u32> = array.iter().copied().collect();
        prop_assert_eq!(tensor.shape(), array.shape());
        prop_assert_eq!(tensor.is_contiguous(), counts_up(&values));
        let distinct: BTreeSet<_> = values.iter().collect();
        prop_assert_eq!(tensor.contains_aliases(), distinct.len() < values.len());

        let clone = graph.clone_like("clone", &tensor)?;
        prop_assert!(!clone.contains_aliases());
        prop_assert_eq!(graph.tile_mapping(&clone)?, graph.tile_mapping(&tensor)?);
        let direct = graph.host_read("direct", &tensor)?;
        let copied = graph.host_read("copied", &clone)?;
        let mut engine = graph.compile_with([Program::copy(&tensor, &clone)], &device.options)?;
        engine.run()?;
        prop_assert_eq!(engine.read_array(&direct)?, &array);
        prop_assert_eq!(engine.read_array(&copied)?, &array);
    }

    #[test]
    fn regions_cover_a_view_in_memory_order(seed: u64, row_len in 1..9usize) {
        let mut graph = Graph::new(Target::mk2().with_tiles(5)?);
        let rng = &mut SmallRng::seed_from_u64(seed);
        let Pair { tensor, array } = random_pair(&mut graph, rng);
        let values: Vec<u32> = array.iter().copied().collect();
        let mapping = graph.tile_mapping(&tensor)?;

        let mut seen = vec![0; values.len()];
        let regions = graph.regions(&tensor)?;
        for region in regions.iter().flat_map(|region| region.split_at_rows(row_len)) {
            let on_tile = &mapping[region.tile()];
            for element in elements_of(&region, row_len as isize) {
                let position = element.position as usize;
                seen[position] += 1;
                prop_assert_eq!(position % row_len, element.column as usize);
                prop_assert_eq!((values[position] % SECOND_VARIABLE) as usize, element.address);
                prop_assert!(on_tile.iter().any(|interval| interval.contains(&position)));
            }
        }
        prop_assert!(seen.iter().all(|&count| count == 1));

        let mut all_addresses = Vec::new();
        for run in graph.contiguous_regions(&tensor, &mapping.concat(), true)? {
            let positions = run.into_iter().flatten();
            let addresses: Vec<u32> = positions.map(|position| values[position]).collect();
            prop_assert!(counts_up(&addresses));
            all_addresses.extend(addresses);
        }
        let distinct: BTreeSet<u32> = values.into_iter().collect();
        prop_assert!(all_addresses.into_iter().eq(distinct));
    }
}

#[test]
fn huge_views_stay_a_few_regions() -> anyhow::Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let x = graph.variable_on::<f32>("x", [1 << 16, 1 << 16], 3)?;
    let joined = Tensor::concat(&[x.transpose()?, x.broadcast(3, 1)?], 1)?;
    let view = joined
        .transpose()?
        .flatten()
        .slice(7..(1 << 34) - 9)?
        .reverse(0)?;
    assert!(graph.regions(&view)?.len() < 10);
    let left = x.slice_axis(1, 0..9)?;
    let right = x.slice_axis(1, 9..1 << 16)?;
    assert!(!Tensor::concat(&[right, left], 1)?.contains_aliases());
    Ok(())
}

#[test]
fn a_long_chain_of_permutations_stays_right() -> anyhow::Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let mut pair = numbered(&mut graph, &[6, 10], 0);
    graph.map_to_tile(&pair.tensor, 0)?;
    for _ in 0..3000 {
        pair.tensor = pair.tensor.transpose()?.reshape([6, 10])?.reverse(1)?;
        pair.array = pair.array.t().to_shape(vec![6, 10])?.into_owned();
        pair.array.invert_axis(Axis(1));
    }
    let output = graph.host_read("view", &pair.tensor)?;
    let mut engine = graph.compile(Sequence::new())?;
    engine.run()?;
    assert_eq!(engine.read_array(&output)?, pair.array);
    Ok(())
}

#[test]
fn partial_shuffles_and_expansions_follow_poplar() -> anyhow::Result<()> {
    let x = Graph::new(Target::mk2()).variable::<f32>("x", [2, 3, 4])?;
    assert_eq!(x.dim_shuffle_partial([0], [1])?.shape(), [3, 2, 4]);
    assert_eq!(x.dim_roll(2, 0)?.shape(), [4, 2, 3]);
    assert_eq!(x.expand([1, 1, 3])?.shape(), [2, 1, 1, 3, 4, 1]);
    assert_eq!(
        x.expand([0])?
            .squeeze([0])?
            .flatten_axes(1..3)?
            .reshape_partial(1..2, [6, 2])?
            .shape(),
        [2, 6, 2]
    );
    assert_eq!(x.slice_leading([1..2, 3..3])?.shape(), [1, 0, 4]);
    assert_eq!(x.broadcast(0, 2)?.shape(), [2, 3, 0]);
    Ok(())
}

#[test]
fn bad_views_are_errors() -> anyhow::Result<()> {
    let x = Graph::new(Target::mk2()).variable::<f32>("x", [2, 3])?;
    let foreign = Graph::new(Target::mk2()).variable::<f32>("x", [2, 3])?;
    let views = [
        x.index(2),
        x.slice(1..3),
        x.slice_axis(2, 0..0),
        x.reshape([usize::MAX, 6]),
        x.reshape([4]),
        x.dim_shuffle([0, 0]),
        x.dim_roll(0, 2),
        x.expand([3]),
        x.squeeze([0]),
        x.sub_sample(0, 0),
        x.broadcast(usize::MAX, 0),
        x.broadcast_to([3, 3]),
        x.strided(1, [(2, isize::MAX)]),
        x.flatten().transpose(),
        Tensor::concat(&[], 0),
        Tensor::concat(&[x.clone(), foreign], 0),
        Tensor::concat(&[x.clone(), x.transpose()?], 0),
    ];
    for (case, view) in views.iter().enumerate() {
        assert!(
            matches!(view, Err(poplar_sim::Error::Argument { .. })),
            "case {case}: {view:?}"
        );
    }

    assert!(x.typed::<i32>().is_err());
    assert!(x.reinterpret::<u64>().is_err());
    assert!(x.reinterpret::<u32>().is_ok());
    Ok(())
}
