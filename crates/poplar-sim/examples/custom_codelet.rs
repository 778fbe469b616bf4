//! A codelet of your own: a matrix times a vector, with rows spread over tiles and shared among
//! workers.
//!
//! `cargo run --release -p poplar-sim --example custom_codelet`

use poplar_sim::mapping::Split;
use poplar_sim::prelude::*;

const ROWS: usize = 10_000;
const COLUMNS: usize = 256;

codelet! {
    /// The dot product of each row with one vector.
    struct Dots { rows: InputList<f32>, vector: Input<f32>, dots: Output<f32> }
}

impl Codelet for Dots {
    const WORKERS: Workers = Workers::Each;

    #[inline(always)]
    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let mine = cx.share(v.dots.len(), 1);
        for (dot, row) in v.dots[mine.clone()].iter_mut().zip(v.rows.range(mine)) {
            *dot = row.iter().zip(v.vector).map(|(a, b)| a * b).sum();
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        // Our count of the instructions that start a row and store its sum.
        const ROW_OVERHEAD: usize = 5;
        // The data path holds two `f32`s.
        const MULTIPLY_ADDS_PER_CYCLE: usize = 2;

        let rows_per_worker = n.dots.div_ceil(target.workers);
        let per_row = ROW_OVERHEAD + n.vector.div_ceil(MULTIPLY_ADDS_PER_CYCLE);
        (rows_per_worker * per_row) as u64
    }
}

fn main() -> poplar_sim::Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let matrix = graph.variable::<f32>("matrix", [ROWS, COLUMNS])?;
    let product = graph.variable::<f32>("product", [ROWS])?;
    // It lives on one tile, and reaches the others in one multicast.
    let vector = graph.variable_on::<f32>("vector", [COLUMNS], 0)?;

    let step = graph.compute_set("multiply");
    let split = Split::among(graph.target().num_tiles()).grain(graph.target().workers);
    for (tile, part) in split.parts(ROWS).enumerate() {
        let rows = matrix.slice(part.clone())?;
        let dots = product.slice(part)?;
        graph.map_to_tile(&rows, tile)?;
        graph.map_to_tile(&dots, tile)?;
        let vertex = Dots {
            rows: TensorList::rows(&rows),
            vector: vector.clone(),
            dots,
        };
        graph.add_vertex(step, tile, vertex)?;
    }

    let matrix = graph.host_write("matrix", &matrix)?;
    let vector = graph.host_write("vector", &vector)?;
    let product = graph.host_read("product", &product)?;

    let mut engine = graph.compile(step)?;
    let row_numbers: Vec<f32> = (0..ROWS * COLUMNS).map(|i| (i / COLUMNS) as f32).collect();
    let halves = [0.5; COLUMNS];
    let inputs = Io::new()
        .input(&matrix, &row_numbers)
        .input(&vector, &halves);
    engine.run_with(inputs)?;

    let product = engine.read(&product)?;
    for (row, &dot) in product.iter().enumerate() {
        assert_eq!(dot, (row * COLUMNS / 2) as f32);
    }
    println!("product: {:?} …\n", &product[..4]);
    println!("{}", engine.profile().cost_summary());
    Ok(())
}
