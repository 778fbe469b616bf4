//! A detector's last steps as one graph: sigmoid, top-k and NMS, with no trip to the host between.
//!
//! `cargo run -p popnn --example detection_head`

use ndarray::{Array3, s};
use poplar_sim::Result;
use poplar_sim::prelude::*;
use popnn::nms::{Inputs, NmsParams, nms};
use popops::TopKParams;
use popops::expr::{_1, sigmoid};

/// The detector has a box for each cell of a square grid.
const CELLS: usize = 40;
const CELL_PIXELS: f32 = 16.0;
const CLASSES: [&str; 3] = ["cat", "dog", "bicycle"];
/// The column and row of the one object of each class.
const OBJECTS: [[f32; 2]; 3] = [[8.0, 10.0], [9.0, 10.3], [30.4, 25.0]];

fn main() -> Result<()> {
    let mut graph = Graph::new(Target::mk2());
    let mut prog = Sequence::new();

    let boxes = graph.variable::<f32>("boxes", [1, CELLS * CELLS, 4])?;
    let logits = graph.variable::<f32>("logits", [1, CELLS * CELLS, CLASSES.len()])?;
    graph.map_linearly(&boxes)?;
    graph.map_linearly(&logits)?;

    let probabilities = popops::map(&mut graph, &mut prog, &sigmoid(_1), &[&logits])?;
    let best_class = popops::top_k(
        &mut graph,
        &mut prog,
        &probabilities,
        &TopKParams::largest(1),
    )?;
    let inputs = Inputs {
        boxes: boxes.untyped(),
        scores: best_class.values.squeeze([2])?,
        classes: Some(best_class.indices.squeeze([2])?.reinterpret()?),
    };
    let params = NmsParams {
        iou_threshold: 0.45,
        score_threshold: 0.5,
        max_detections: 10,
        ..NmsParams::default()
    };
    let kept = nms(&mut graph, &mut prog, &inputs, &params)?;

    let boxes = graph.host_write("boxes", &boxes)?;
    let logits = graph.host_write("logits", &logits)?;
    let lengths = graph.host_read("lengths", &kept.lengths)?;
    let scores = graph.host_read("scores", &kept.scores.typed::<f32>()?)?;
    let corners = graph.host_read("corners", &kept.boxes.typed::<f32>()?)?;
    let classes = graph.host_read("classes", &kept.classes.expect("the inputs have classes"))?;

    let mut engine = graph.compile(prog)?;
    let (box_data, logit_data) = detector_output();
    engine.run_with(
        Io::new()
            .input_array(&boxes, box_data.view())
            .input_array(&logits, logit_data.view()),
    )?;

    let scores = engine.read(&scores)?;
    let classes = engine.read(&classes)?;
    let corners = engine.read_array(&corners)?;
    let length = engine.read(&lengths)?[0] as usize;
    for slot in 0..length {
        let class = CLASSES[classes[slot] as usize];
        let corners = corners.slice(s![0, slot, ..]);
        println!("{class:8} {:.3} at {corners}", scores[slot]);
    }

    let profile = engine.profile();
    println!(
        "{} cycles on {} tiles",
        profile.cycles.total, profile.tiles_used
    );
    Ok(())
}

/// Made-up boxes and logits. Each cell's box is six cells wide, and its logits fall away from each
/// object.
fn detector_output() -> (Array3<f32>, Array3<f32>) {
    let position = |cell: usize| [(cell % CELLS) as f32, (cell / CELLS) as f32];
    let boxes = Array3::from_shape_fn((1, CELLS * CELLS, 4), |(_, cell, edge)| {
        CELL_PIXELS * (position(cell)[edge % 2] + if edge < 2 { -3.0 } else { 3.0 })
    });
    let logits = Array3::from_shape_fn((1, CELLS * CELLS, CLASSES.len()), |(_, cell, class)| {
        let [x, y] = position(cell);
        let [column, row] = OBJECTS[class];
        4.0 - 2.5 * (x - column).hypot(y - row)
    });
    (boxes, logits)
}
