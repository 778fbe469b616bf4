//! An opened model, and the call that adds it to a graph.

use std::collections::HashSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use poplar_sim::profile::display::Name;
use poplar_sim::{AnyView, DType, Graph, Result, Sequence, Tensor};

use crate::build::{self, Binding};
use crate::constant::Constant;
use crate::error::{ModelError, ensure, refusal};
use crate::file::{self, Network};
use crate::named::Named;
use crate::operators;
use crate::params::ModelParams;
use crate::port::Port;

/// An ONNX model that has been read and checked. It is cheap to clone, and clones share the
/// weights.
///
/// [`ModelOps`](crate::ModelOps) runs it on arrays, and [`add_to`](Self::add_to) makes it part of a
/// larger graph. Two models are equal if one is a clone of the other.
#[derive(Clone)]
pub struct Model {
    network: Arc<Network>,
    /// The names of the values that decide a shape, and of all that lead to them.
    deciding: Arc<HashSet<String>>,
}

/// What an input of a model is given in a graph.
#[derive(Clone, Debug)]
pub enum Feed<'a> {
    /// A mapped tensor, which is read in each run.
    Tensor(Tensor),
    /// Values that are the same in every run, and are built in as weights are. An input that
    /// decides a shape must be given so.
    Constant(AnyView<'a>),
}

impl Model {
    /// Reads a model, and any weights that it keeps in other files of its folder.
    ///
    /// # Errors
    /// If a file cannot be read, is damaged or lies outside the folder, or the model needs what is
    /// not supported.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ModelError> {
        file::open(path.as_ref()).map(Self::new)
    }

    /// Takes over the contents of a model's file, which must hold all its weights.
    ///
    /// # Errors
    /// As [`open`](Self::open).
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, ModelError> {
        file::decode(bytes.into(), None).map(Self::new)
    }

    fn new(network: Network) -> Self {
        Self {
            deciding: operators::deciding_values(&network.nodes).into(),
            network: network.into(),
        }
    }

    /// The inputs that it must be given.
    pub fn inputs(&self) -> &[Port] {
        &self.network.inputs
    }

    /// Its outputs, in the order of the results.
    pub fn outputs(&self) -> &[Port] {
        &self.network.outputs
    }

    /// The input with this name. It may be one that [`inputs`](Self::inputs) leaves out, because
    /// the model has a default for it.
    ///
    /// # Errors
    /// If there is none. The message lists the inputs.
    pub fn input(&self, name: &str) -> Result<&Port> {
        let mut inputs = self.inputs().iter().chain(&self.network.optional_inputs);
        inputs.find(|input| input.name == name).ok_or_else(|| {
            let inputs = list(self.inputs().iter());
            refusal(format!(
                "there is no input `{}`; it takes {inputs}",
                Name(name)
            ))
        })
    }

    /// The files that its weights were read from, besides its own.
    pub fn weight_files(&self) -> &[PathBuf] {
        &self.network.weight_files
    }

    /// Adds the model's weights and steps to a graph, and returns its outputs, which may be views
    /// of any mapping. On several chips, its layers are spread over all of them.
    ///
    /// # Errors
    /// If an input is missing, unknown, or of the wrong type or shape; or if a node cannot take the
    /// shapes that it then gets.
    pub fn add_to(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        inputs: &[(&str, Feed<'_>)],
        params: &ModelParams,
    ) -> Result<Named<Tensor>> {
        self.check_inputs(inputs.iter().map(|(name, feed)| match feed {
            Feed::Tensor(tensor) => (*name, tensor.dtype(), tensor.shape()),
            Feed::Constant(array) => (*name, array.dtype(), array.shape()),
        }))?;

        let mut bindings = Vec::new();
        for &(name, ref feed) in inputs {
            let binding = match feed {
                Feed::Constant(array) => Binding::Constant(Constant::copy_of(array)?),
                Feed::Tensor(tensor) => {
                    self.check_values_are_not_needed(name)?;
                    Binding::Tensor(tensor.clone(), None)
                }
            };
            bindings.push((name, binding));
        }
        self.build(graph, prog, bindings, params)
    }

    pub(crate) fn build(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        inputs: Vec<(&str, Binding)>,
        params: &ModelParams,
    ) -> Result<Named<Tensor>> {
        let tensors = build::build(graph, prog, &self.network, inputs, params)?;
        let names = self.outputs().iter().map(|output| output.name.clone());
        Ok(Named::new(names.zip(tensors).collect()))
    }

    /// Whether the graph depends on an input's values, and not only on its shape.
    pub(crate) fn decides_a_shape(&self, input: &str) -> bool {
        self.deciding.contains(input)
    }

    pub(crate) fn check_values_are_not_needed(&self, input: &str) -> Result<()> {
        ensure!(
            !self.decides_a_shape(input),
            "the values of the input `{}` decide a shape, so they are needed to build the graph",
            Name(input)
        );
        Ok(())
    }

    /// Checks the names, types and shapes of all that is given, and that nothing is missing.
    pub(crate) fn check_inputs<'a>(
        &self,
        inputs: impl Iterator<Item = (&'a str, DType, &'a [usize])>,
    ) -> Result<()> {
        let mut given = HashSet::new();
        for (name, dtype, shape) in inputs {
            self.input(name)?.check(dtype, shape)?;
            ensure!(
                given.insert(name),
                "the input `{}` is given twice",
                Name(name)
            );
        }

        let inputs = self.inputs().iter();
        let missing = inputs.filter(|input| !given.contains(&input.name[..]));
        ensure!(
            missing.clone().next().is_none(),
            "an input is missing: give {}",
            list(missing)
        );
        Ok(())
    }
}

fn list<'a>(ports: impl Iterator<Item = &'a Port>) -> String {
    let ports: Vec<_> = ports.map(Port::to_string).collect();
    match &ports[..] {
        [] => "none".into(),
        [only] => only.clone(),
        [others @ .., last] => format!("{} and {last}", others.join(", ")),
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.network, &other.network)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = list(self.inputs().iter());
        let outputs = list(self.outputs().iter());
        write!(f, "Model(from {inputs} to {outputs})")
    }
}
