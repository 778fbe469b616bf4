//! Heat spreading over a ring of rows, with a halo exchange between neighbouring tiles.
//!
//! Nothing here sends a halo: each vertex names the rows above and below its own, and the compiler
//! adds the exchange. Give it a file name to save the profile for `popsim report`.
//!
//! `cargo run --release -p poplar-sim --example stencil -- stencil.json`

use poplar_sim::ComputeSet;
use poplar_sim::prelude::*;

const TILES: usize = 128;
const ROWS_PER_TILE: usize = 6;
const ROWS: usize = TILES * ROWS_PER_TILE;
const COLUMNS: usize = 512;

codelet! {
    /// Each cell becomes the mean of itself and its four neighbours.
    struct Diffuse {
        /// The tile's rows, between the two rows of its halo.
        old: InputList<f32>,
        new: OutputList<f32>,
    }
}

impl Codelet for Diffuse {
    const WORKERS: Workers = Workers::Each;

    #[inline(always)]
    fn compute<S: Simd>(_: S, cx: &mut Context, mut v: View<'_, Self>) -> Result<(), Fault> {
        for row in cx.share(v.new.len(), 1) {
            let above = v.old.row(row);
            let here = v.old.row(row + 1);
            let below = v.old.row(row + 2);
            for (x, cell) in v.new.row_mut(row).iter_mut().enumerate() {
                let left = here[(x + COLUMNS - 1) % COLUMNS];
                let right = here[(x + 1) % COLUMNS];
                *cell = (above[x] + left + here[x] + right + below[x]) / 5.0;
            }
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        // Our count of the instructions that find the rows.
        const SETUP: usize = 20;
        // Five loads and a store for each pair of cells. The arithmetic hides behind them.
        const PER_PAIR: usize = 6;

        let rows_per_worker = n.new.rows.div_ceil(target.workers);
        (SETUP + rows_per_worker * COLUMNS / 2 * PER_PAIR) as u64
    }
}

fn diffuse(
    graph: &mut Graph,
    from: &Tensor<f32>,
    to: &Tensor<f32>,
) -> poplar_sim::Result<ComputeSet> {
    let step = graph.compute_set("diffuse");
    for tile in 0..TILES {
        let own = tile * ROWS_PER_TILE..(tile + 1) * ROWS_PER_TILE;
        let mut old = TensorList::rows(&from.index((own.start + ROWS - 1) % ROWS)?);
        old.push_rows(&from.slice(own.clone())?);
        old.push(&from.index(own.end % ROWS)?);
        let vertex = Diffuse {
            old,
            new: TensorList::rows(&to.slice(own)?),
        };
        graph.add_vertex(step, tile, vertex)?;
    }
    Ok(step)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut graph = Graph::new(Target::mk2().with_tiles(TILES)?);
    let heat = graph.variable::<f32>("heat", [ROWS, COLUMNS])?;
    graph.map_linearly(&heat)?;
    let next = graph.clone_like("next", &heat)?;

    let there_and_back = Sequence::from_iter([
        diffuse(&mut graph, &heat, &next)?,
        diffuse(&mut graph, &next, &heat)?,
    ]);
    let input = graph.host_write("heat", &heat)?;
    let output = graph.host_read("heat", &heat)?;

    let mut engine = graph.compile(Program::repeat(50, there_and_back))?;
    let mut spark = vec![0.0; ROWS * COLUMNS];
    spark[0] = 1000.0;
    engine.run_with(Io::new().input(&input, &spark))?;

    let heat = engine.read(&output)?;
    let total: f32 = heat.iter().sum();
    assert!((total - 1000.0).abs() < 0.1, "heat is conserved");

    let profile = engine.profile();
    println!(
        "after 100 steps the hottest cell has {:.2} of {total:.0}\n",
        heat[0]
    );
    println!("{}\n{}", profile.mapping_dump(), profile.cost_summary());
    if let Some(path) = std::env::args().nth(1) {
        profile.save(path)?;
    }
    Ok(())
}
