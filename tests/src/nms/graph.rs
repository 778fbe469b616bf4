//! Runs scenes through the graph operation, and reads the result back as lists.

use poplar_sim::prelude::*;
use poplar_sim::{Profile, Result};
use popnn::nms::{Detection, Detections, Inputs, NO_CLASS, NO_INDEX, NmsParams, Shape, nms};

use super::scene::{Scene, bits};
use crate::device::Device;

/// What a graph gave.
#[derive(Debug)]
pub struct NmsRun {
    /// The picks of each entry.
    pub picks: Vec<Vec<Detection>>,
    /// What it cost.
    pub profile: Profile,
}

/// The shape of a batch of scenes, which must be alike and at least one.
pub fn shape_of(scenes: &[Scene]) -> Shape {
    Shape::new(scenes.len(), scenes[0].boxes.len(), scenes[0].kind())
}

/// Runs [`nms`] on inputs that lie where it wants them.
///
/// # Errors
/// If any stage fails.
pub fn run(device: &Device, scenes: &[Scene], params: &NmsParams) -> Result<NmsRun> {
    run_with(device, scenes, |graph, prog| {
        let inputs = Inputs::new(graph, &shape_of(scenes), params)?;
        Ok((nms(graph, prog, &inputs, params)?, inputs))
    })
}

/// Runs a graph that `build` makes, twice, on `float32` inputs.
///
/// # Errors
/// If any stage fails.
///
/// # Panics
/// If a slot past an entry's length holds anything but padding.
pub fn run_with(
    device: &Device,
    scenes: &[Scene],
    build: impl FnOnce(&mut Graph, &mut Sequence) -> Result<(Detections, Inputs)>,
) -> Result<NmsRun> {
    let mut graph = Graph::new(device.target.clone());
    let mut prog = Sequence::new();
    let (kept, inputs) = build(&mut graph, &mut prog)?;

    let box_input = graph.host_write("boxes", &inputs.boxes.typed::<f32>()?)?;
    let score_input = graph.host_write("scores", &inputs.scores.typed::<f32>()?)?;
    let class_input = inputs.classes.map(|all| graph.host_write("classes", &all));
    let class_input = class_input.transpose()?;

    let indices = graph.host_read("indices", &kept.indices)?;
    let lengths = graph.host_read("lengths", &kept.lengths)?;
    let scores = graph.host_read("scores", &kept.scores.typed::<f32>()?)?;
    let boxes = graph.host_read("boxes", &kept.boxes.typed::<f32>()?)?;
    let classes = kept.classes.map(|all| graph.host_read("classes", &all));
    let classes = classes.transpose()?;

    let mut all = Scene::default();
    for scene in scenes {
        all.boxes.extend(&scene.boxes);
        all.scores.extend(&scene.scores);
        all.classes.extend(&scene.classes);
    }
    let mut engine = graph.compile_with([prog], &device.options)?;
    // The second run would show any state that the first left behind.
    for _ in 0..2 {
        let mut io = Io::new()
            .input(&box_input, all.boxes.as_flattened())
            .input(&score_input, &all.scores);
        if let Some(handle) = &class_input {
            io = io.input(handle, &all.classes);
        }
        engine.run_with(io)?;
    }

    let indices = engine.read(&indices)?;
    let scores = engine.read(&scores)?;
    let boxes = engine.read(&boxes)?;
    let classes = classes.map(|classes| engine.read(&classes)).transpose()?;
    let slot = |at: usize| Detection {
        index: indices[at] as usize,
        class: classes.as_ref().map_or(0, |classes| classes[at]),
        score: scores[at],
        coordinates: boxes.as_chunks().0[at],
    };
    let padding = Detection {
        index: NO_INDEX as usize,
        class: if classes.is_some() { NO_CLASS } else { 0 },
        score: 0.0f32,
        coordinates: [0.0; 4],
    };

    let slots = kept.indices.shape()[1];
    let mut picks = Vec::new();
    for (entry, length) in engine.read(&lengths)?.into_iter().enumerate() {
        let mut used: Vec<_> = (entry * slots..).take(slots).map(slot).collect();
        let unused = used.split_off(length as usize);
        let expected = vec![padding; unused.len()];
        assert_eq!(bits(&unused), bits(&expected), "entry {entry}'s padding");
        picks.push(used);
    }
    Ok(NmsRun {
        picks,
        profile: engine.profile(),
    })
}
