//! The graph behind the call that gives an array's running sums.

use codelets::reduce::ReduceOp;
use poplar_sim::{Builder, Operation, Result};

use crate::cumsum::{CumsumParams, cumsum};

#[derive(Clone, PartialEq)]
pub(super) struct CumsumArray(pub(super) CumsumParams);

impl Operation for CumsumArray {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let input = builder.input(0, "input")?;
        let as_numpy = ReduceOp::Add.numpy_type(input.dtype());
        let params = CumsumParams {
            output_type: self.0.output_type.or(Some(as_numpy)),
            ..self.0
        };
        let out = cumsum(&mut builder.graph, &mut builder.prog, &input, &params)?;
        builder.output("out", &out)
    }
}
