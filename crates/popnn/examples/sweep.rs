//! How a beam search's cycles and memory change with the tiles and the strategy.
//!
//! `cargo run --release -p popnn --example sweep`

use poplar_sim::Profile;
use poplar_sim::prelude::*;
use popnn::Strategy;
use popnn::ctc::{self, InputKind, Layout, Params, Plan, Shape};

const SHAPE: Shape = Shape {
    dtype: DType::F32,
    frames: 400,
    batch: 8,
    classes: 128,
};

fn profile(tiles: usize, strategy: Strategy, logits: &[f32]) -> poplar_sim::Result<Profile> {
    let mut graph = Graph::new(Target::mk2().with_tiles(tiles)?);
    let mut prog = Sequence::new();

    let params = Params::new(InputKind::Logits, 0);
    let plan = Plan::new(graph.target(), SHAPE, params, strategy)?;
    let data = ctc::create_input(&mut graph, "logits", &plan, Layout::TimeMajor)?.typed::<f32>()?;
    ctc::beam_search(&mut graph, &mut prog, &data, None, &plan)?;

    let input = graph.host_write("logits", &data)?;
    let mut engine = graph.compile(prog)?;
    engine.run_with(Io::new().input(&input, logits))?;
    Ok(engine.profile())
}

/// A logit from 0 to 32 that looks random.
fn scrambled(index: usize) -> f32 {
    let mixed = (index as u32).wrapping_mul(0x9E37_79B9).rotate_left(15);
    (mixed.wrapping_mul(0x85EB_CA6B) >> 24) as f32 / 8.0
}

fn main() -> poplar_sim::Result<()> {
    let elements = SHAPE.frames * SHAPE.batch * SHAPE.classes;
    let logits: Vec<f32> = (0..elements).map(scrambled).collect();

    println!("tiles  strategy  tiles used      cycles  fullest tile");
    for tiles in [2, 8, 32, 128, 512, 1472] {
        for strategy in [Strategy::Staged, Strategy::Fused] {
            print!("{tiles:5}  {:8}  ", format!("{strategy:?}"));
            match profile(tiles, strategy, &logits) {
                Ok(run) => println!(
                    "{:10}  {:10}  {:10} B",
                    run.tiles_used, run.cycles.total, run.memory.max_tile_bytes
                ),
                // A graph that does not fit still has a profile, without cycles.
                Err(error) => match error.profile() {
                    Some(graph) => println!(
                        "{:10}  {:>10}  {:10} B",
                        graph.tiles_used, "too large", graph.memory.max_tile_bytes
                    ),
                    None => return Err(error),
                },
            }
        }
    }
    Ok(())
}
