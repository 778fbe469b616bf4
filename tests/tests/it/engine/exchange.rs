//! The exchange on one chip: designs that an architect would compare must rank as on hardware.

use std::collections::BTreeSet;

use poplar_sim::prelude::*;
use poplar_sim::{MemoryCause, Profile, Result};
use proptest::prelude::*;
use rand::prelude::*;
use tests::device::seeded;

use super::costs::profile;
use super::{Shift, counting, shift};

/// The profile of a compute set in which each of some tiles reads a tensor.
fn reading(
    mut graph: Graph,
    readers: impl IntoIterator<Item = (usize, Tensor<u32>)>,
) -> Result<Profile> {
    let step = graph.compute_set("read");
    for (tile, from) in readers {
        let to = graph.variable_on("to", [1], tile)?;
        graph.add_vertex(step, tile, Shift { from, to, add: 0 })?;
    }
    profile(graph, step)
}

/// The profile of a copy of a view of 20,000 elements, from tile 0 to another or the same.
fn copying(to_tile: usize, view: impl Fn(&Tensor<u32>) -> Result<Tensor<u32>>) -> Result<Profile> {
    let mut graph = Graph::new(Target::mk2());
    let from = view(&counting(&mut graph, "from", 20_000, 0)?)?;
    let to = graph.variable_on("to", [from.len()], to_tile)?;
    profile(graph, Program::copy(&from, &to))
}

fn shuffled_elements(tensor: &Tensor<u32>, count: usize) -> Result<Tensor<u32>> {
    let mut indices = Vec::from_iter(0..tensor.len());
    indices.shuffle(&mut SmallRng::seed_from_u64(1));
    let elements = indices[..count].iter().map(|&at| tensor.slice(at..at + 1));
    Tensor::concat(&elements.collect::<Result<Vec<_>>>()?, 0)
}

#[test]
fn a_further_tile_is_slower_to_reach() -> Result<()> {
    let cycles = |tile| Ok(copying(tile, |from| from.slice(0..1))?.cycles.total);
    let by_distance: Result<Vec<_>> = [1, 76, 600, 1215].into_iter().map(cycles).collect();
    assert_eq!(by_distance?, [150, 186, 221, 264]);
    Ok(())
}

#[test]
fn overlapping_windows_share_a_multicast() -> Result<()> {
    let windows = |step: usize| {
        let mut graph = Graph::new(Target::mk2());
        let a = counting(&mut graph, "a", 64_000, 64)?;
        let window = |tile: usize| (tile, a.slice(tile * step..tile * step + 1000).unwrap());
        reading(graph, (0..64).map(window))
    };
    let same = windows(0)?;
    let sliding = windows(1)?;
    let apart = windows(1000)?;

    assert_eq!(sliding.tiles.sent_bytes[64], 4 * 1063);
    assert_eq!(sliding.exchange_bytes, same.exchange_bytes);
    assert!((same.cycles.total..2 * same.cycles.total).contains(&sliding.cycles.total));
    assert!(apart.cycles.total > 40 * sliding.cycles.total);
    Ok(())
}

proptest! {
    #![proptest_config(seeded(200))]

    /// Patches of an image, which may overlap, and are read on the senders' chip or on the next.
    #[test]
    fn each_wanted_element_is_sent_once_and_crosses_once(seed: u64) {
        const SIDE: usize = 12;
        const SENDERS: usize = 3;
        const CHIP_TILES: usize = 6;

        let rng = &mut SmallRng::seed_from_u64(seed);
        let mut graph = Graph::new(Target::mk2().with_tiles(CHIP_TILES)?.with_ipus(2)?);
        let image = counting(&mut graph, "image", SIDE * SIDE, 0)?;
        let share = SIDE * SIDE / SENDERS;
        for tile in 0..SENDERS {
            graph.map_to_tile(&image.slice(tile * share..(tile + 1) * share)?, tile)?;
        }

        let mut readers = Vec::new();
        let mut wanted = BTreeSet::new();
        let mut wanted_abroad = BTreeSet::new();
        for tile in SENDERS..2 * CHIP_TILES {
            let [rows, columns] = [(); 2].map(|()| {
                let start = rng.random_range(0..SIDE);
                start..SIDE.min(start + rng.random_range(1..6))
            });
            for at in rows.clone().flat_map(|row| columns.clone().map(move |c| row * SIDE + c)) {
                wanted.insert(at);
                wanted_abroad.extend((tile >= CHIP_TILES).then_some(at));
            }
            let patch = image.reshape([SIDE, SIDE])?.slice(rows)?.slice_axis(1, columns)?;
            readers.push((tile, patch.flatten()));
        }

        let received: usize = readers.iter().map(|(_, patch)| patch.len()).sum();
        let profile = reading(graph, readers)?;
        prop_assert_eq!(profile.exchange_bytes, 4 * received as u64);
        prop_assert_eq!(profile.traffic.between_chips[0].bytes, 4 * wanted_abroad.len() as u64);
        for tile in 0..SENDERS {
            let sent = wanted.range(tile * share..(tile + 1) * share).count();
            prop_assert_eq!(profile.tiles.sent_bytes[tile], 4 * sent as u64);
        }
    }
}

#[test]
fn a_tile_that_hears_its_own_multicast_is_no_traffic() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let all = counting(&mut graph, "all", 30, 0)?;
    graph.map_to_tile(&all.slice(10..30)?, 1)?;

    let profile = reading(graph, (0..3).map(|tile| (tile, all.clone())))?;
    assert_eq!(profile.tiles.received_bytes, [80, 40, 120]);
    assert_eq!(profile.traffic.bytes, [[0, 40, 40], [80, 0, 80], [0, 0, 0]]);
    Ok(())
}

#[test]
fn the_64_bit_mode_needs_a_neighbour_that_is_idle_or_takes_the_same() -> Result<()> {
    // Two blocks of 1,000 words, from two senders.
    let cycles_on_tile_0 = |first: [usize; 4], second: [usize; 4]| {
        let mut graph = Graph::new(Target::mk2());
        let a = counting(&mut graph, "a", 1000, 100)?;
        let b = counting(&mut graph, "b", 1000, 102)?;
        let readers = [
            first.map(|tile| (tile, a.clone())),
            second.map(|tile| (tile, b.clone())),
        ];
        let profile = reading(graph, readers.concat())?;
        Ok::<_, poplar_sim::Error>(profile.tiles.exchange_cycles[0])
    };
    assert_eq!(cycles_on_tile_0([0, 1, 2, 3], [4, 5, 6, 7])?, 500);
    assert_eq!(cycles_on_tile_0([0, 2, 4, 6], [8, 10, 12, 14])?, 500);
    assert_eq!(cycles_on_tile_0([0, 2, 4, 6], [1, 3, 5, 7])?, 1000);
    Ok(())
}

#[test]
fn only_one_operand_of_a_product_on_a_grid_goes_at_64_bits() -> Result<()> {
    let target = Target::mk2();
    let mut graph = Graph::new(target.clone());
    let mut readers = Vec::new();
    for line in 0..4 {
        let row = counting(&mut graph, "row", 1000, 100 + line)?;
        let column = counting(&mut graph, "column", 1000, 200 + line)?;
        readers.extend((0..4).map(|other| (4 * line + other, row.clone())));
        readers.extend((0..4).map(|other| (4 * other + line, column.clone())));
    }

    let quoted = target.message_cycles(4000, 4) + target.message_cycles(4000, 1);
    assert_eq!(quoted, 1500);
    assert_eq!(
        reading(graph, readers)?.tiles.exchange_cycles[..16],
        [quoted; 16]
    );
    Ok(())
}

#[test]
fn a_transposing_copy_costs_more_than_a_plain_one() -> Result<()> {
    for to_tile in [0, 1] {
        let plain = copying(to_tile, |from| from.slice(0..10_000))?;
        let transposing = copying(to_tile, |from| {
            from.slice(0..10_000)?.reshape([100, 100])?.transpose()
        })?;
        assert_eq!(transposing.exchange_bytes, plain.exchange_bytes);
        assert!(transposing.cycles.total > plain.cycles.total * 19 / 10);
    }
    Ok(())
}

#[test]
fn a_transposition_over_many_tiles_needs_an_instruction_for_each() -> Result<()> {
    const TILES: usize = 100;
    let mut graph = Graph::new(Target::mk2().with_tiles(TILES)?);
    let from = graph.variable::<f32>("from", [430, 430])?;
    let to = graph.variable("to", [430, 430])?;
    graph.map_linearly(&from)?;
    graph.map_linearly(&to)?;
    graph.host_write("from", &from)?;

    let profile = graph.estimate(Program::copy(&from.transpose()?, &to))?;
    let code = profile.tile_memory(TILES / 2).unwrap().exchange_code as usize;
    assert!((4 * TILES..8 * TILES).contains(&code), "{code}");
    Ok(())
}

#[test]
fn scattered_elements_cost_time_and_code() -> Result<()> {
    let run = copying(1, |from| from.slice(0..10_000))?;
    let strided = copying(1, |from| from.reshape([10_000, 2])?.index_axis(1, 0))?;
    let shuffled = copying(1, |from| shuffled_elements(from, 10_000))?;

    let quoted = Target::mk2().rows_cycles(10_000, 4, 1);
    assert_eq!(strided.tiles.exchange_cycles[0], quoted);
    assert!(shuffled.cycles.total > run.cycles.total * 19 / 10);

    // A loop describes the strided elements, but each shuffled one needs an instruction.
    let code = |profile: &Profile| profile.tile_memory(0).unwrap().exchange_code;
    assert_eq!([code(&run), code(&strided)], [4, 16]);
    assert!((39_000..=40_000).contains(&code(&shuffled)));
    Ok(())
}

#[test]
fn a_result_that_goes_home_to_scattered_places_costs_more() -> Result<()> {
    let cycles = |stride: usize| {
        let mut graph = Graph::new(Target::mk2());
        let from = counting(&mut graph, "from", 1, 1)?;
        let to = counting(&mut graph, "to", 1000 * stride, 0)?;
        let to = to.reshape([1000, stride])?.index_axis(1, 0)?;
        let step = shift(&mut graph, "step", 1, &from, &to)?;
        Ok::<_, poplar_sim::Error>(profile(graph, step)?.tiles.exchange_cycles[0])
    };
    assert_eq!([cycles(1)?, cycles(2)?], [1000, 1999]);
    Ok(())
}

#[test]
fn exchange_code_is_blamed_when_it_fills_a_tile() -> Result<()> {
    let mut graph = Graph::new(Target::mk2().with_figures(|spec| spec.bytes_per_tile = 32 << 10)?);
    let from = shuffled_elements(&counting(&mut graph, "from", 1000, 0)?, 1000)?;
    let mut prog = Sequence::new();
    for tile in 1..5 {
        let to = graph.variable_on("to", [1000], tile)?;
        prog.add(Program::repeat(2, Program::copy(&from, &to)));
    }

    let error = graph.compile(prog).unwrap_err();
    let causes = &error.out_of_memory().unwrap().causes;
    assert!(matches!(causes[..], [MemoryCause::ExchangeCode { .. }]));
    assert!(error.to_string().contains("bytes of exchange code"));
    Ok(())
}
