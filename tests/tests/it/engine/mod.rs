//! The compiler and the engine, with codelets of their own.
//!
//! Most cases are built from the few helpers here. `random` compares whole graphs with the
//! interpreter in `naive`, and the verifier has its own tests inside `poplar-sim`.

mod blocks;
mod chips;
mod compile_errors;
mod costs;
mod estimates;
mod exchange;
mod generator;
mod host;
mod listing;
mod memory;
mod naive;
mod random;
mod safety;
mod strict;
mod workers;

use poplar_sim::prelude::*;
use poplar_sim::{ComputeSet, Result};

codelet! {
    /// `to = from + add`, with `from` repeated as needed.
    struct Shift { from: Input<u32>, to: Output<u32>, add: Param<u32> }
}

impl Codelet for Shift {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        for (to, from) in v.to.iter_mut().zip(v.from.iter().cycle()) {
            *to = from.wrapping_add(v.add);
        }
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        10 + n.to as u64
    }
}

/// A compute set of one [`Shift`] on a tile.
fn shift(
    graph: &mut Graph,
    name: &str,
    tile: usize,
    from: &Tensor<u32>,
    to: &Tensor<u32>,
) -> Result<ComputeSet> {
    let step = graph.compute_set(name);
    let vertex = Shift {
        from: from.clone(),
        to: to.clone(),
        add: 1,
    };
    graph.add_vertex(step, tile, vertex)?;
    Ok(step)
}

/// A variable on a tile that starts as 0, 1, 2 and so on.
fn counting(graph: &mut Graph, name: &str, len: usize, tile: usize) -> Result<Tensor<u32>> {
    let tensor = graph.variable_on(name, [len], tile)?;
    graph.set_initial_value(&tensor, &(0..len as u32).collect::<Vec<_>>())?;
    Ok(tensor)
}

fn sequence<const N: usize>(steps: [Program; N]) -> Sequence {
    steps.into_iter().collect()
}

fn strict() -> Options {
    Options {
        strict: true,
        ..Options::default()
    }
}

/// Checks that a call failed, with a message that has each of the phrases.
#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T>, phrases: &[&str]) {
    let message = result.expect_err("an error").to_string();
    assert!(
        phrases.iter().all(|phrase| message.contains(phrase)),
        "{phrases:?} are not all in: {message}"
    );
}
