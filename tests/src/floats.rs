//! Graphs of float tensors of any type, loaded from and read into `f64` arrays.

use ndarray::ArrayD;
use poplar_sim::prelude::*;
use poplar_sim::{Profile, Result};
use rand::prelude::*;

use crate::device::Device;
use crate::views::random_mapping;

/// The float types.
pub const FLOATS: [DType; 3] = [DType::F16, DType::F32, DType::F64];

/// Whole numbers from −3 to 3. Sums of their products are exact in any order.
pub fn small_integers(shape: &[usize], rng: &mut SmallRng) -> ArrayD<f64> {
    ArrayD::from_shape_simple_fn(shape, || rng.random_range(-3..=3).into())
}

/// The nearest value of a type.
pub fn rounded(value: f64, dtype: DType) -> f64 {
    match dtype {
        DType::F16 => codelets::math::narrow_f64(value).to_f64(),
        DType::F32 => (value as f32).into(),
        _ => value,
    }
}

/// A graph under construction, whose tensors all have one type.
pub struct FloatGraph {
    /// The graph.
    pub graph: Graph,
    /// Its steps.
    pub prog: Sequence,
    dtype: DType,
    options: Options,
}

impl FloatGraph {
    /// An empty graph.
    pub fn new(device: Device, dtype: DType) -> Self {
        Self {
            graph: Graph::new(device.target),
            prog: Sequence::new(),
            dtype,
            options: device.options,
        }
    }

    /// A tensor with these values. Its mapping is random, and so is the order of its axes in memory
    /// half of the time.
    ///
    /// # Errors
    /// If the shape is past the limits.
    pub fn load(&mut self, values: &ArrayD<f64>, rng: &mut SmallRng) -> Result<Tensor> {
        let mut order: Vec<usize> = (0..values.ndim()).collect();
        if rng.random() {
            order.shuffle(rng);
        }
        let mut stored_shape = values.shape().to_vec();
        for (&position, &size) in order.iter().zip(values.shape()) {
            stored_shape[position] = size;
        }

        let stored = self.graph.variable_of("input", self.dtype, stored_shape)?;
        random_mapping(&mut self.graph, &stored, rng)?;
        self.fill(stored.dim_shuffle(order)?, values)
    }

    /// Gives a tensor these values, and returns it.
    ///
    /// # Errors
    /// If they do not fill it.
    pub fn fill(&mut self, tensor: Tensor, values: &ArrayD<f64>) -> Result<Tensor> {
        assert_eq!(tensor.shape(), values.shape());
        let bytes_of = |&value: &f64| match self.dtype {
            DType::F16 => f16::from_f64(value).to_ne_bytes().to_vec(),
            DType::F32 => (value as f32).to_ne_bytes().to_vec(),
            _ => value.to_ne_bytes().to_vec(),
        };
        let bytes: Vec<u8> = values.iter().flat_map(bytes_of).collect();
        self.graph.set_initial_bytes(&tensor, bytes)?;
        Ok(tensor)
    }

    /// Runs the graph, and returns a tensor's values with the profile.
    ///
    /// # Errors
    /// If the graph fails, or the tensor is of another type.
    pub fn run(self, result: &Tensor) -> Result<(ArrayD<f64>, Profile)> {
        match self.dtype {
            DType::F16 => self.run_as::<f16>(result),
            DType::F32 => self.run_as::<f32>(result),
            _ => self.run_as::<f64>(result),
        }
    }

    fn run_as<T: Element + Into<f64>>(mut self, result: &Tensor) -> Result<(ArrayD<f64>, Profile)> {
        let result = self.graph.host_read("result", &result.typed::<T>()?)?;
        let mut engine = self.graph.compile_with([self.prog], &self.options)?;
        engine.run()?;
        Ok((
            engine.read_array(&result)?.mapv(Into::into),
            engine.profile(),
        ))
    }
}
