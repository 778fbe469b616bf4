//! Block mappings: making them, and reading them back.

use poplar_sim::Result;
use poplar_sim::mapping::unflatten_index;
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
