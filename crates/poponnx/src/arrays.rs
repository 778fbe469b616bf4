//! Runs a model on host arrays, through a [`Runner`].

use poplar_sim::mapping::Split;
use poplar_sim::{AnyArray, AnyView, Builder, Operation, Profile, Result, Runner, Tensor};

use crate::build::Binding;
use crate::constant::Constant;
use crate::error::refusal;
use crate::model::Model;
use crate::named::Named;
use crate::params::ModelParams;

/// An input of a model that is planned and not run.
#[derive(Clone, Debug)]
pub enum Outline<'a> {
    /// Its shape. It has the type that the model declares.
    Shape(&'a [usize]),
    /// An array, whose values matter only if they decide a shape.
    Array(AnyView<'a>),
}

/// Whole models on host arrays.
pub trait ModelOps {
    /// Runs a model on an array for each of its inputs, by name.
    ///
    /// The first call builds and compiles a graph for these shapes, and loads the weights. Later
    /// calls reuse it, unless an input that decides a shape has other values.
    ///
    /// # Errors
    /// As [`Model::add_to`]; or if the graph does not fit the tiles, or its run fails, as for an
    /// index that is out of range.
    fn run_model(
        &mut self,
        model: &Model,
        inputs: &[(&str, AnyView<'_>)],
        params: &ModelParams,
    ) -> Result<Named<AnyArray>>;

    /// The placement, memory and cycles that a run would have, without the run.
    ///
    /// # Errors
    /// As [`Model::add_to`]; or if the graph does not fit the tiles.
    fn estimate_model(
        &mut self,
        model: &Model,
        inputs: &[(&str, Outline<'_>)],
        params: &ModelParams,
    ) -> Result<Profile>;
}

impl ModelOps for Runner {
    fn run_model(
        &mut self,
        model: &Model,
        inputs: &[(&str, AnyView<'_>)],
        params: &ModelParams,
    ) -> Result<Named<AnyArray>> {
        let forms = inputs.iter();
        model.check_inputs(forms.map(|(name, array)| (*name, array.dtype(), array.shape())))?;

        let known = inputs.iter().map(|(name, array)| (*name, Some(array)));
        let call = ModelCall::new(model, known, params)?;
        let arrays: Vec<_> = inputs.iter().map(|(_, array)| array.clone()).collect();
        let mut results = self.run(&call, &arrays)?;

        let outputs = model.outputs().iter();
        let outputs = outputs.map(|output| Ok((output.name.clone(), results.take(&output.name)?)));
        outputs.collect::<Result<_>>().map(Named::new)
    }

    fn estimate_model(
        &mut self,
        model: &Model,
        inputs: &[(&str, Outline<'_>)],
        params: &ModelParams,
    ) -> Result<Profile> {
        let mut forms = Vec::new();
        for (name, outline) in inputs {
            let declared = model.input(name)?.dtype;
            forms.push(match outline {
                Outline::Array(array) => (array.dtype(), array.shape()),
                Outline::Shape(shape) => (
                    declared.ok_or_else(|| refusal("an input has no type"))?,
                    *shape,
                ),
            });
        }
        let named = inputs.iter().zip(&forms);
        model.check_inputs(named.map(|((name, _), &(dtype, shape))| (*name, dtype, shape)))?;

        let known = inputs.iter().map(|(name, outline)| match outline {
            Outline::Array(array) => (*name, Some(array)),
            Outline::Shape(_) => (*name, None),
        });
        self.estimate(&ModelCall::new(model, known, params)?, &forms)
    }
}

#[derive(Clone, PartialEq)]
struct ModelCall {
    model: Model,
    /// The name of each array in turn, with its values if they decide a shape.
    inputs: Vec<(String, Option<Constant>)>,
    params: ModelParams,
}

impl ModelCall {
    fn new<'a, 'b: 'a>(
        model: &Model,
        arrays: impl Iterator<Item = (&'a str, Option<&'a AnyView<'b>>)>,
        params: &ModelParams,
    ) -> Result<Self> {
        let mut inputs = Vec::new();
        for (name, array) in arrays {
            if array.is_none() {
                model.check_values_are_not_needed(name)?;
            }
            let deciding = array.filter(|_| model.decides_a_shape(name));
            inputs.push((name.into(), deciding.map(Constant::copy_of).transpose()?));
        }
        Ok(Self {
            model: model.clone(),
            inputs,
            params: *params,
        })
    }
}

impl Operation for ModelCall {
    fn build(&self, builder: &mut Builder<'_>) -> Result<()> {
        let mut inputs = Vec::new();
        for (number, (name, known)) in self.inputs.iter().enumerate() {
            let tensor = input_on_first_chip(builder, number, name)?;
            inputs.push((&name[..], Binding::Tensor(tensor, known.clone())));
        }

        let Builder { graph, prog, .. } = builder;
        for (name, tensor) in self.model.build(graph, prog, inputs, &self.params)? {
            builder.output(&name, &tensor)?;
        }
        Ok(())
    }
}

/// The first layers are there, so the host's arrays need not cross a link to reach them.
fn input_on_first_chip(builder: &mut Builder<'_>, number: usize, name: &str) -> Result<Tensor> {
    let dtype = builder.dtype(number)?;
    let shape = builder.shape(number)?;
    builder.placed_input(number, name, |graph| {
        let tensor = graph.variable_of(name, dtype, shape)?;
        let chip = graph.target().clone().with_ipus(1)?;
        graph.map_split(&tensor, Split::linear(&chip, dtype), 0..)?;
        Ok(tensor)
    })
}
