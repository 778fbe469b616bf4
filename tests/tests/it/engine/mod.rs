//! The compiler and the engine, with codelets of their own.

mod compile_errors;
mod costs;
mod host;
mod listing;
mod memory;
mod naive;
mod random;
mod safety;
mod strict;

use poplar_sim::prelude::*;
use poplar_sim::{ComputeSet, Result};

codelet! {
    /// `to = from + add`, with `from` repeated as needed.
    struct Shift { from: Input<u32>, to: Output<u32>, add: Param<u32> }
}

impl Codelet for Shift {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        v.to.iter_mut()
            .zip(v.from.iter().cycle())
            .for_each(|(to, from)| *to = from.wrapping_add(v.add));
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
    graph.add_vertex(
        step,
        tile,
        Shift {
            from: from.clone(),
            to: to.clone(),
            add: 1,
        },
    )?;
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

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T>, phrases: &[&str]) {
    let message = result.expect_err("an error").to_string();
    assert!(
        phrases.iter().all(|phrase| message.contains(phrase)),
        "{phrases:?} are not all in: {message}"
    );
}
