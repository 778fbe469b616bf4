//! Benchmarks of the engine and of each operation: `cargo bench -p tests`.

mod ctc;
mod elementwise;
mod engine;
mod nms;
mod reduce;
mod runner;
mod sort;

fn main() {
    let mut criterion = criterion::Criterion::default()
        .sample_size(20)
        .configure_from_args();
    engine::benches(&mut criterion);
    ctc::benches(&mut criterion);
    elementwise::benches(&mut criterion);
    reduce::benches(&mut criterion);
    sort::benches(&mut criterion);
    nms::benches(&mut criterion);
    runner::benches(&mut criterion);
    criterion.final_summary();
}
