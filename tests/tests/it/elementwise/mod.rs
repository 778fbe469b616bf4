//! Maps, casts, fills and counted loops.

mod arrays;
mod behaviour;
mod blocks;
mod chains;
mod fills;
mod layouts;
mod loops;
mod numpy;
mod operations;
mod placement;
mod rules;
mod syntax;

use poplar_sim::Result;
use poplar_sim::prelude::*;
use popops::expr::Expr;

use crate::rig::{Rig, assert_refused, flat};

impl Rig {
    fn map(&mut self, expr: &Expr, inputs: &[&Tensor]) -> Result<Tensor> {
        popops::map(&mut self.graph, &mut self.prog, expr, inputs)
    }
}

/// One expression over vectors.
fn eval<T: Element, R: Element>(expr: Expr, inputs: &[&[T]]) -> Result<Vec<R>> {
    let mut rig = Rig::small();
    let inputs: Vec<_> = inputs
        .iter()
        .map(|values| rig.input(&[values.len()], values).untyped())
        .collect();
    let out = rig.map(&expr, &inputs.iter().collect::<Vec<_>>())?;
    assert_eq!(out.dtype(), R::DTYPE);
    Ok(rig.run(&[&out])?.get(0))
}
