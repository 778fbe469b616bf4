//! Several chips: their clocks, and the ladder of links between them.

use poplar_sim::prelude::*;
use poplar_sim::{ComputeSet, LinkLoad, Profile, Result};

use super::costs::{Dwindle, profile};
use super::{Shift, counting, shift};

const TILES: usize = 4;

fn chips(count: usize) -> Result<Graph> {
    Ok(Graph::new(
        Target::mk2().with_tiles(TILES)?.with_ipus(count)?,
    ))
}

/// A compute set on the first tile of a chip, and the `len` elements that it makes there.
fn work(
    graph: &mut Graph,
    chip: usize,
    from: &Tensor<u32>,
    len: usize,
) -> Result<(ComputeSet, Tensor<u32>)> {
    let to = graph.variable_on("to", [len], chip * TILES)?;
    Ok((shift(graph, "work", chip * TILES, from, &to)?, to))
}

/// The profile of a run, checked for all that must hold on any number of chips.
fn checked(graph: Graph, program: impl Into<Program>) -> Result<Profile> {
    let profile = profile(graph, program)?;
    assert_whole(&profile);
    Ok(profile)
}

fn assert_whole(profile: &Profile) {
    let parts = profile.cycles.parts().map(|(_, cycles)| cycles);
    assert_eq!(parts.iter().sum::<u64>(), profile.cycles.total);

    let lanes = profile.lanes();
    let ends = lanes.iter().map(|lane| lane.bars.last().unwrap().span.end);
    assert_eq!(ends.max(), Some(profile.cycles.total));
    assert_eq!(&Profile::from_json(&profile.to_json()).unwrap(), profile);
}

#[test]
fn unrelated_work_on_four_chips_takes_as_long_as_on_one() -> Result<()> {
    let replicas = |count: usize| {
        let mut graph = chips(4)?;
        let mut prog = Sequence::new();
        let mut handles = Vec::new();
        for chip in 0..count {
            let from = graph.variable_on("from", [100], chip * TILES + 1)?;
            let (step, to) = work(&mut graph, chip, &from, 1000)?;
            prog.add(Program::repeat(5, step));
            let input = graph.host_write(&format!("in{chip}"), &from)?;
            handles.push((input, graph.host_read(&format!("out{chip}"), &to)?));
        }

        let mut engine = graph.compile(prog)?;
        for (input, _) in &handles {
            engine.write(input, &[1; 100])?;
        }
        engine.run()?;
        for (_, output) in &handles {
            engine.read(output)?;
        }
        assert_whole(&engine.profile());
        assert_eq!(engine.estimate()?, engine.profile());
        Ok::<_, poplar_sim::Error>(engine.profile())
    };
    let four = replicas(4)?;
    assert_eq!(four.cycles, replicas(1)?.cycles);
    assert_eq!(four.device_cycles, four.cycles.total - four.cycles.host);
    assert!(four.cost_summary().contains("chips overlap"));
    Ok(())
}

#[test]
fn the_stages_of_a_pipeline_overlap() -> Result<()> {
    const STAGES: usize = 4;
    let pipeline = |batches: usize| {
        let mut graph = chips(STAGES)?;
        let mut input = counting(&mut graph, "input", 1, 0)?;
        let mut stages = Sequence::new();
        for chip in 0..STAGES {
            let (step, output) = work(&mut graph, chip, &input, 20_000)?;
            stages.add(step);
            input = output.slice(0..1)?;
        }
        checked(graph, Program::repeat(batches, stages))
    };

    // Once the pipeline is full, a batch takes the time of one stage and its two handovers.
    let latency = pipeline(1)?.cycles.total;
    let each_further = (pipeline(21)?.cycles.total - latency) / 20;
    let stage = Target::mk2().compute_cycles(10 + 20_000);
    assert!(
        (4 * stage..4 * stage + 4000).contains(&latency),
        "{latency}"
    );
    assert!(
        (stage..stage + 4000).contains(&each_further),
        "{each_further}"
    );

    let last_lane = pipeline(1)?.lanes().pop().unwrap();
    assert!(last_lane.bars[0].waited > 3 * stage);
    Ok(())
}

#[test]
fn loops_that_depend_on_data_overlap_with_the_cycles_that_they_report() -> Result<()> {
    let countdowns = |starts: &[usize]| {
        let mut graph = chips(3)?;
        let mut prog = Sequence::new();
        for (chip, &start) in starts.iter().enumerate() {
            let left = counting(&mut graph, "left", start + 1, chip * TILES + 3)?.index(start)?;
            let step = graph.compute_set("dwindle");
            graph.add_vertex(step, chip * TILES + 3, Dwindle { left: left.clone() })?;
            prog.add(Program::repeat_while_true(Sequence::new(), &left, step));
        }
        Ok::<_, poplar_sim::Error>(checked(graph, prog)?.cycles)
    };
    assert_eq!(countdowns(&[3, 9, 5])?, countdowns(&[9])?);
    Ok(())
}

#[test]
fn one_compute_set_is_timed_on_each_chip_by_what_was_reported_there() -> Result<()> {
    let mut graph = chips(2)?;
    let step = graph.compute_set("dwindle");
    for (tile, start) in [(0, 9), (TILES, 2)] {
        let left = counting(&mut graph, "left", 10, tile)?.index(start)?;
        graph.add_vertex(step, tile, Dwindle { left })?;
    }

    let times = checked(graph, step)?.steps.remove(0).chips;
    let expected = [900, 200].map(|reported| Target::mk2().compute_cycles(reported));
    assert!(times.iter().map(|time| time.cycles.total).eq(expected));
    Ok(())
}

#[test]
fn a_branch_holds_up_only_the_chips_that_depend_on_it() -> Result<()> {
    let mut graph = chips(3)?;
    let mut steps = Vec::new();
    let mut results = Vec::new();
    for (chip, len) in [(0, 10_000), (1, 10), (2, 10)] {
        let from = counting(&mut graph, "from", 1, chip * TILES)?;
        let (step, result) = work(&mut graph, chip, &from, len)?;
        steps.push(step);
        results.push(result);
    }

    let mut prog = Sequence::new();
    prog.add(steps[0]);
    prog.add(Program::if_else(
        &results[0].index(0)?,
        steps[1],
        Sequence::new(),
    ));
    prog.add(steps[2]);

    let lanes = checked(graph, prog)?.lanes();
    assert_eq!(lanes[1].bars[0].span.start, lanes[0].bars[0].span.end);
    assert_eq!(lanes[2].bars[0].span.start, 0);
    Ok(())
}

#[test]
fn each_chip_has_its_own_cycle_counter() -> Result<()> {
    let mut graph = chips(2)?;
    let from = counting(&mut graph, "from", 1, 0)?;
    let (step, _) = work(&mut graph, 0, &from, 100)?;
    let times = graph.variable_on::<u64>("times", [2], 0)?;
    graph.map_to_tile(&times.index(1)?, TILES)?;
    let result = graph.host_read("times", &times)?;

    let mut prog = Sequence::new();
    prog.add(Program::repeat(3, step));
    prog.add(Program::read_cycle_counter(&times.index(0)?));
    prog.add(Program::read_cycle_counter(&times.index(1)?));

    let mut engine = graph.compile_with([prog], &super::strict())?;
    for _ in 0..2 {
        engine.run()?;
        assert_eq!(
            engine.read(&result)?,
            [3 * Target::mk2().compute_cycles(110), 0]
        );
    }
    Ok(())
}

/// The profile of one exchange on Mk1 chips in which, for each pair of chips, so many tiles of the
/// first send `words` to the same tiles of the second.
fn sending(pairs: &[(usize, usize)], tiles: usize, words: usize) -> Result<Profile> {
    let target = Target::mk1().with_ipus(16)?;
    let mut graph = Graph::new(target.clone());
    let mut copies = Sequence::new();
    for &(from_chip, to_chip) in pairs {
        let from = graph.variable::<u32>("from", [tiles, words])?;
        let to = graph.variable("to", [tiles, words])?;
        for tile in 0..tiles {
            graph.map_to_tile(&from.index(tile)?, from_chip * target.tiles_per_ipu + tile)?;
            graph.map_to_tile(&to.index(tile)?, to_chip * target.tiles_per_ipu + tile)?;
        }
        graph.host_write(&format!("from{from_chip}"), &from)?;
        copies.add(Program::copy(&from, &to));
    }
    graph.estimate(copies)
}

#[test]
fn a_further_chip_is_slower_to_reach() -> Result<()> {
    let cycles = |chip| Ok(sending(&[(0, chip)], 1, 1)?.device_cycles);
    let by_hops: Result<Vec<_>> = [1, 2, 3, 8, 15].into_iter().map(cycles).collect();
    assert_eq!(by_hops?, [1016, 1016, 1276, 1796, 2836]);
    Ok(())
}

/// Tables 4.4 and 4.6 of Jia et al., arXiv:1912.03413.
#[test]
fn links_have_the_measured_bandwidths() -> Result<()> {
    for (to_chip, tiles, measured) in [
        (1, 1, 5.46e9),
        (2, 1, 4.99e9),
        (1, 100, 55e9),
        (2, 100, 27.7e9),
    ] {
        let profile = sending(&[(0, to_chip)], tiles, 50_000)?;
        let rate = profile.exchange_bytes as f64 / profile.target.seconds(profile.device_cycles);
        assert!(
            (0.9..1.1).contains(&(rate / measured)),
            "{rate} for {measured}"
        );
    }
    Ok(())
}

#[test]
fn routes_that_share_a_link_share_its_time() -> Result<()> {
    let alone = sending(&[(0, 4)], 100, 10_000)?.device_cycles;
    for apart in [(1, 5), (4, 0), (6, 10)] {
        assert_eq!(sending(&[(0, 4), apart], 100, 10_000)?.device_cycles, alone);
    }

    let shared = sending(&[(0, 4), (2, 6)], 100, 10_000)?;
    assert!(shared.device_cycles > alone * 19 / 10);
    let step = shared.steps.last().unwrap();
    assert_eq!(
        step.busiest_link.map(|link| (link.from, link.to)),
        Some((2, 4))
    );
    assert!(step.waits_for_link());

    let one_tile = sending(&[(0, 4)], 1, 10_000)?;
    assert!(!one_tile.steps.last().unwrap().waits_for_link());
    Ok(())
}

#[test]
fn planners_are_quoted_what_the_compiler_charges() -> Result<()> {
    let target = Target::mk1().with_ipus(5)?;
    let last = target.tiles_per_ipu - 1;
    for (from_chip, to_chip) in [(0, 0), (0, 1), (0, 2), (0, 3), (4, 1)] {
        for senders in [1, 50, 1000] {
            // The first sender's receiver is at the far end of its chip.
            let mut graph = Graph::new(target.clone());
            let mut copies = Sequence::new();
            for tile in 0..senders {
                let from_tile = from_chip * target.tiles_per_ipu + tile;
                let to_tile = to_chip * target.tiles_per_ipu + last - tile;
                let from = counting(&mut graph, "from", 64, from_tile)?;
                copies.add(Program::copy(
                    &from,
                    &graph.variable_on("to", [64], to_tile)?,
                ));
            }

            let load = LinkLoad {
                bytes: 256 * senders as u64,
                messages: senders as u64,
            };
            let quoted = target.exchange_cycles_between(from_chip, to_chip, 256, load);
            assert_eq!(checked(graph, copies)?.cycles.total, quoted);
        }
    }
    Ok(())
}

#[test]
fn traffic_is_grouped_within_chips_and_counted_between_them() -> Result<()> {
    for (tiles, count) in [(1472, 3), (7, 5), (3, 70)] {
        let mut graph = Graph::new(Target::mk2().with_tiles(tiles)?.with_ipus(count)?);
        let from = counting(&mut graph, "from", 10, 0)?;
        let step = graph.compute_set("step");
        for tile in [1, count * tiles - 2, count * tiles - 1] {
            let to = graph.variable_on("to", [1], tile)?;
            let from = from.clone();
            graph.add_vertex(step, tile, Shift { from, to, add: 0 })?;
        }

        let traffic = checked(graph, Program::repeat(2, step))?.traffic;
        for group in &traffic.groups {
            let is_within_a_chip = group.start / tiles == (group.end - 1) / tiles;
            let is_whole_chips = group.start % tiles == 0 && group.end % tiles == 0;
            assert!(if count <= 64 {
                is_within_a_chip
            } else {
                is_whole_chips
            });
        }
        let pairs = traffic.between_chips.iter();
        assert!(
            pairs
                .map(|pair| (pair.from, pair.to, pair.bytes))
                .eq([(0, count - 1, 80)])
        );
    }
    Ok(())
}
