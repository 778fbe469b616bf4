//! Block mappings: making them, and reading them back.

use poplar_sim::Result;
use poplar_sim::mapping::{Split, unflatten_index};
use poplar_sim::prelude::*;
use proptest::collection::vec;
use proptest::prelude::*;
use tests::device::seeded;

use super::assert_says;

proptest! {
    #![proptest_config(seeded(200))]

    /// Each axis has a size, a block and a grid.
    #[test]
    fn each_element_is_on_its_block_s_tile(
        axes in vec((1..12usize, 1..8usize, 1..4usize), 0..4),
        is_transposed in any::<bool>(),
    ) {
        let (shape, (block, grid)): (Vec<_>, (Vec<_>, Vec<_>)) =
            axes.iter().map(|&(size, block, grid)| (size, (block, grid))).unzip();
        let mut order: Vec<_> = (0..shape.len()).collect();
        if is_transposed {
            order.reverse();
        }

        let mut graph = Graph::new(Target::mk2());
        let stored_shape: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
        let x = graph.variable::<f32>("x", stored_shape)?.dim_shuffle(order)?;
        graph.map_blocks(&x, block, grid)?;

        let tile_of = |position| {
            let index = unflatten_index(&shape, position).unwrap();
            let places = index.iter().zip(&axes);
            places.fold(0, |tile, (i, (_, block, grid))| tile * grid + i / block % grid)
        };
        let mut positions = Vec::new();
        for region in graph.stacked_regions(&x)? {
            let mut own = vec![region.start()];
            for dim in region.dims() {
                let turns = |start| (0..dim.size).map(move |i| start + i * dim.stride as usize);
                own = own.into_iter().flat_map(turns).collect();
            }
            prop_assert!(own.iter().all(|&position| tile_of(position) == region.tile()));
            positions.extend(own);
        }
        positions.sort_unstable();
        prop_assert!(positions.into_iter().eq(0..x.len()));
    }
}

#[test]
fn a_block_cyclic_share_is_one_region() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let x = graph.variable::<f32>("x", [64, 96])?;
    graph.map_blocks(&x, [4, 4], [2, 3])?;
    assert_eq!(graph.stacked_regions(&x)?.len(), 6);
    Ok(())
}

#[test]
fn unsuitable_blocks_are_refused() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let x = graph.variable::<u8>("x", [1 << 16, 1 << 16])?;
    assert_says(
        graph.map_blocks(&x, [4], [2, 3]),
        &["block [4]", "each axis"],
    );
    assert_says(graph.map_blocks(&x, [4, 4], [2, 0]), &["grid [2, 0]"]);
    assert_says(
        graph.map_blocks(&x, [4, 4], [40, 40]),
        &["1600 places", "1472 tiles"],
    );
    assert_says(graph.map_blocks(&x, [4, 4], [2, 3]), &["past the limit"]);
    Ok(())
}

/// The dump of a variable of this shape, after its name and type.
fn dump_of(shape: &[usize], map: impl FnOnce(&mut Graph, &Tensor<f32>) -> Result<()>) -> String {
    let mut graph = Graph::new(Target::mk2());
    let x = graph.variable::<f32>("x", shape).unwrap();
    map(&mut graph, &x).unwrap();
    graph.host_write("x", &x).unwrap();

    let profile = graph.compile(Sequence::new()).unwrap().profile();
    let dump = profile.mapping_dump();
    dump.split_once("] ").unwrap().1.trim_end().into()
}

#[test]
fn blocks_are_printed_as_blocks() {
    let in_blocks = |shape: &[usize], block: &[usize], grid: &[usize]| {
        dump_of(shape, |graph, x| graph.map_blocks(x, block, grid))
    };
    for shape in [[8, 12], [64, 96], [30, 41], [5, 9]] {
        let dump = in_blocks(&shape, &[4, 4], &[2, 3]);
        assert_eq!(dump, "in 4 × 4 blocks on a 2 × 3 grid of tiles 0..6");
    }
    assert_eq!(
        in_blocks(&[9, 20, 3], &[2, 7, 3], &[5, 2, 1]),
        "in 2 × 7 × 3 blocks on a 5 × 2 × 1 grid of tiles 0..10"
    );
    assert_eq!(
        in_blocks(&[53], &[4], &[3]),
        "in blocks of 4 on a line of tiles 0..3"
    );
    assert_eq!(
        in_blocks(&[8, 10], &[2, 10], &[4, 1]),
        "on tiles 0..4, 20 each"
    );

    let transposed = dump_of(&[12, 16], |graph, x| {
        graph
            .on_tiles(10..16)?
            .map_blocks(&x.transpose()?, [8, 2], [2, 3])
    });
    assert_eq!(
        transposed,
        "in 2 × 8 blocks on a 3 × 2 grid of 6 tiles from 10, in steps of +1, +3"
    );
}

#[test]
fn blocks_are_found_however_they_were_made() {
    let by_hand = |graph: &mut Graph, x: &Tensor<f32>| {
        for (i, rows) in Split::among(3).parts(100).enumerate() {
            for (j, columns) in Split::among(4).parts(64).enumerate() {
                graph.map_to_tile(&x.slice_leading([rows.clone(), columns])?, 4 * i + j)?;
            }
        }
        Ok(())
    };
    assert_eq!(
        dump_of(&[100, 64], by_hand),
        "in (33 or 34) × 16 blocks on a 3 × 4 grid of tiles 0..12"
    );

    let with_a_wider_edge = dump_of(&[20, 101], |graph, x| {
        graph.map_blocks(x, [10, 33], [2, 3])?;
        graph.map_to_tile(&x.slice_leading([0..10, 99..101])?, 2)?;
        graph.map_to_tile(&x.slice_leading([10..20, 99..101])?, 5)
    });
    assert_eq!(
        with_a_wider_edge,
        "in 10 × (33 or 35) blocks on a 2 × 3 grid of tiles 0..6"
    );

    // One element elsewhere must show.
    let with_a_stray = |column: usize| {
        dump_of(&[100, 64], |graph, x| {
            by_hand(graph, x)?;
            graph.map_to_tile(&x.index(50)?.index(column)?, 20)
        })
    };
    assert!(!with_a_stray(20).contains("blocks"));
    assert_ne!(with_a_stray(20), with_a_stray(21));
}

#[test]
fn an_irregular_mapping_is_summed_up_in_one_line() {
    let dump = dump_of(&[5050], |graph, x| {
        let mut start = 0;
        for len in 1..=100 {
            graph.map_to_tile(&x.slice(start..start + len)?, 2 * (len % 10))?;
            start += len;
        }
        Ok(())
    });
    let (summary, checksum) = dump.split_once(", checksum ").unwrap();
    assert_eq!(summary, "in 100 runs on 10 of tiles 0..19, 460 to 550 each");
    assert_eq!(checksum.len(), 8);
}

#[test]
fn deeply_nested_repeats_are_summed_up_too() {
    // Runs that go to the tiles in the order of the reversed bits of their numbers.
    let dump = dump_of(&[4096], |graph, x| {
        let tiles = (0..=u8::MAX).map(|run| run.reverse_bits().into());
        graph.map_split(x, Split::among(256), tiles)
    });
    assert!(
        dump.starts_with("in 256 runs on tiles 0..256, 16 each, checksum"),
        "{dump}"
    );
}
