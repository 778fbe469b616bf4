//! The graphs whose reports are read, each as the JSON of its profile.

use poplar_sim::Result;
use poplar_sim::mapping::Split;
use poplar_sim::prelude::*;

use crate::viewers::{self, Total};

/// If it ever ran, it would raise an error. An `alert` would hang the browser instead.
pub(super) const HOSTILE: &str = "</script></title>\"'><img src=x onerror=injected()><!--&amp;${1}";

/// On 12 tiles, `HOSTILE/data` lies on tiles 0..4, and tile 9 adds it up in a loop.
pub(super) fn sum(len: usize) -> String {
    let mut profile = viewers::profile(HOSTILE, len, 5).unwrap();
    profile.target.name = HOSTILE.into();
    profile.steps[0].codelets = vec![HOSTILE.into()];
    profile.to_json()
}

/// Layers with a real network's names, on the first 8 of 12 tiles. Layer `n` lies on tiles `n % 4`
/// and `n % 4 + 4`. The classifier has the longest single step, but the query layers, which differ
/// only in a number, take longer together. The host's transfer takes longer than all of them.
pub(super) fn network(target: Target, layers: usize) -> Result<String> {
    let mut graph = Graph::new(target.with_tiles(12)?);
    let input = graph.variable::<f32>("input", [400_000])?;
    graph.map_split(&input, Split::among(8), 0..)?;
    graph.host_write("input", &input)?;

    let mut prog = Sequence::new();
    for n in 0..layers {
        let name = format!("/encoder/layer.{n}/attention/self/query/MatMul");
        add_up(&mut graph.layer(&name), &mut prog, 100 + n, n % 4)?;
    }
    add_up(&mut graph.layer("/classifier/Gemm"), &mut prog, 4800, 1)?;
    Ok(graph.estimate(prog)?.to_json())
}

/// Weights on `tile` and `tile + 4`, which `tile` adds up. Each counts as a multiply-add.
fn add_up(graph: &mut Graph, prog: &mut Sequence, len: usize, tile: usize) -> Result<()> {
    let values = graph.constant("weights", [len], &vec![1.0; len])?;
    graph.map_split(&values, Split::among(2), [tile, tile + 4])?;
    let total = graph.variable_on("total", [1], tile)?;

    let step = graph.compute_set("add");
    graph.add_vertex(step, tile, Total { values, total })?;
    graph.count_multiply_adds(step, DType::F32, len as u64)?;
    prog.add(step);
    Ok(())
}

/// Three chips of 50 tiles. Chips 0 and 1 work side by side, and then every tile of chip 0 sends to
/// chip 2, which is more than their link can carry.
pub(super) fn three_chips() -> Result<String> {
    let mut graph = Graph::new(Target::mk2().with_tiles(50)?.with_ipus(3)?);
    let mut prog = Sequence::new();
    add_up(&mut graph.layer("first"), &mut prog, 2000, 0)?;
    add_up(&mut graph.layer("second"), &mut prog, 2000, 50)?;

    let from = graph.constant("from", [1 << 18], &vec![1.0f32; 1 << 18])?;
    let to = graph.layer("third").variable("to", [1 << 18])?;
    graph.map_split(&from, Split::among(50), 0..)?;
    graph.map_split(&to, Split::among(50), 100..)?;
    prog.add(Program::copy(&from, &to));
    Ok(graph.estimate(prog)?.to_json())
}
