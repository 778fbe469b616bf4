//! Works out values before the model's graph is built.
//!
//! The part of the trace that a value needs is emitted into a graph of its own, and run on this
//! computer. So each operator is written once, for shapes and for data alike. A value is worked out
//! only when it is asked for, and a whole chain of shape arithmetic is then one small run.

use poplar_sim::{AnyArray, Graph, Io, Options, Result, Sequence};

use super::{Emitter, Kind, Trace, Value};
use crate::constant::Constant;
use crate::error::in_node;

impl Trace {
    /// The elements of a value, to which only constants and inputs with known values lead.
    pub(crate) fn evaluate(&mut self, value: Value) -> Result<Constant> {
        if let Kind::Stored(_, constant) | Kind::Input(_, Some(constant)) = &self[value].kind {
            return Ok(constant.clone());
        }

        let constant = Constant::from(self.run(value)?);
        if self[value].is_constant {
            let name = self.name_of_largest_source(value);
            self[value].kind = Kind::Stored(name, constant.clone());
            self[value].operands.clear();
        }
        Ok(constant)
    }

    /// Stores every constant that the rest of the trace reads, so that no run computes one. Views
    /// that can be undone stay views of what is stored, and so do broadcasts, which save memory.
    pub(crate) fn fold_constants(&mut self, results: &[Value]) -> Result<()> {
        let read = self.reached_from(results, |definition| {
            !definition.is_constant || is_kept_as_view(&definition.kind)
        });
        for value in read {
            if self[value].is_constant && !is_kept_as_view(&self[value].kind) {
                let layer = self[value].layer.clone();
                self.evaluate(value)
                    .map_err(|error| in_node(&layer, error))?;
            }
        }
        Ok(())
    }

    fn run(&self, value: Value) -> Result<AnyArray> {
        let mut graph = Graph::new(self.scratch.clone());
        let mut prog = Sequence::new();
        let mut emitter = Emitter::new(self, None);
        for needed in self.needed_by(&[value]) {
            emitter.emit(&mut graph, &mut prog, needed)?;
        }
        let tensor = emitter.tensor(&mut graph, value)?;
        let output = graph.host_read("value", &tensor)?;

        let options = Options {
            threads: 1,
            ..Options::default()
        };
        let mut engine = graph.compile_with([prog], &options)?;
        let mut array = AnyArray::zeros(tensor.dtype(), tensor.shape())?;
        engine.run_with(Io::new().output(&output, array.bytes_mut()))?;
        Ok(array)
    }

    /// A weight that has been converted or scaled is still best known by its own name.
    fn name_of_largest_source(&self, value: Value) -> std::rc::Rc<str> {
        let sources = self.needed_by(&[value]).into_iter();
        let named = sources.filter_map(|source| match &self[source].kind {
            Kind::Stored(name, constant) => Some((constant.bytes.len(), name)),
            _ => None,
        });
        named
            .max()
            .map_or("constant".into(), |(_, name)| name.clone())
    }
}

fn is_kept_as_view(kind: &Kind) -> bool {
    matches!(kind, Kind::Reshape | Kind::Permute(_) | Kind::Broadcast)
}
