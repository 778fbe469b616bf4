//! Seeded random numbers.
//!
//! An element's value follows from the seed, the number of draws so far, and its row-major
//! position. Nothing else enters, so each tile makes its own part of a tensor, and the numbers are
//! the same on any mapping, target and processor.

use codelets::random::{Distribution, Draw};
use poplar_sim::{DType, Error, Graph, Result, Sequence, Tensor, f16, require};

use crate::elementwise::map_in_place;
use crate::expr::{_1, Literal, integer_range};
use crate::fill::runs_of;

/// A stream of random numbers, whose state lies on the device.
///
/// Each [`uniform`] or [`normal`] that runs takes the next draw. A loop therefore gets fresh
/// numbers in each pass, and an engine in each run.
#[derive(Clone, Debug)]
pub struct Generator {
    state: Tensor<u64>,
}

impl Generator {
    /// A stream that has made no draw yet. Its state is a variable on tile 0.
    pub fn new(graph: &mut Graph, name: &str, seed: u64) -> Result<Self> {
        let state = graph.variable_on(name, [2], 0)?;
        graph.set_initial_value(&state, &[seed, 0])?;
        Ok(Self { state })
    }

    /// The seed, and then the number of draws so far. Give it a host handle to start again, or to
    /// save and restore the stream.
    pub fn state(&self) -> &Tensor<u64> {
        &self.state
    }

    fn draw(
        &self,
        graph: &mut Graph,
        prog: &mut Sequence,
        tensor: &Tensor,
        distribution: Distribution,
    ) -> Result<()> {
        draw(graph, prog, &self.state, tensor, distribution)?;
        map_in_place(graph, prog, &(_1 + 1), &[&self.state.index(1)?.untyped()])
    }
}

/// The range of uniform numbers. The default is from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UniformParams {
    /// The least number.
    pub low: Literal,
    /// The end of the range, which is never drawn. It may be one more than an integer type holds.
    pub high: Literal,
}

impl Default for UniformParams {
    fn default() -> Self {
        Self::between(0, 1)
    }
}

impl UniformParams {
    /// From `low` up to `high`.
    pub fn between(low: impl Into<Literal>, high: impl Into<Literal>) -> Self {
        Self {
            low: low.into(),
            high: high.into(),
        }
    }

    pub(crate) fn distribution(&self, dtype: DType) -> Result<Distribution> {
        let distribution = match dtype.is_float() {
            true => self.floats(dtype),
            false => self.integers(dtype),
        };
        distribution.ok_or_else(|| {
            let Self { low, high } = self;
            let reason =
                format!("from {low} up to {high} is no finite range of {dtype} with a value in it");
            Error::argument("uniform", reason)
        })
    }

    /// The ends are first rounded to the type.
    fn floats(&self, dtype: DType) -> Option<Distribution> {
        let value = |bits: u64| match dtype {
            DType::F16 => f16::from_bits(bits as u16).to_f64(),
            DType::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        };
        let low = value(self.low.to_bits(dtype)?);
        let high_bits = self.high.to_bits(dtype)?;
        let high = value(high_bits);
        let span = high - low;

        // Bits count away from zero, on either side of it.
        let sign = 1 << (8 * dtype.size() - 1);
        let below = || {
            if high > 0.0 {
                high_bits - 1
            } else {
                (high_bits | sign) + 1
            }
        };
        (span > 0.0 && span.is_finite()).then(|| Distribution::Floats {
            low,
            span,
            greatest: value(below()),
        })
    }

    fn integers(&self, dtype: DType) -> Option<Distribution> {
        let whole = |literal| match literal {
            Literal::Int(number) => Some(number),
            Literal::Float(number) if number.fract() == 0.0 => Some(number as i128),
            Literal::Float(_) | Literal::Bool(_) => None,
        };
        let low = whole(self.low)?;
        let greatest = whole(self.high)?.checked_sub(1)?;

        let values = match dtype {
            DType::Bool => 0..=1,
            _ => integer_range(dtype),
        };
        let fits = low <= greatest && values.contains(&low) && values.contains(&greatest);
        fits.then(|| Distribution::Integers {
            low: low as u64,
            reach: (greatest - low) as u64,
        })
    }
}

/// A normal distribution. The default is the standard one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NormalParams {
    /// The mean.
    pub mean: f64,
    /// The standard deviation.
    pub std_dev: f64,
}

impl Default for NormalParams {
    fn default() -> Self {
        Self {
            mean: 0.0,
            std_dev: 1.0,
        }
    }
}

impl NormalParams {
    pub(crate) fn distribution(&self, dtype: DType) -> Result<Distribution> {
        let Self { mean, std_dev } = *self;
        require!(dtype.is_float(), "normal", "it draws floats, not {dtype}");
        require!(
            mean.is_finite() && std_dev.is_finite() && std_dev >= 0.0,
            "normal",
            "the mean must be finite, and the standard deviation finite and at least 0, not \
             {mean} and {std_dev}"
        );
        Ok(Distribution::Normal { mean, std_dev })
    }
}

/// Fills a tensor with numbers that are spread evenly over a range. A `bool` counts as 0 or 1.
///
/// ```
/// use poplar_sim::prelude::*;
/// use popops::{Generator, UniformParams};
///
/// let mut graph = Graph::new(Target::mk2());
/// let mut prog = Sequence::new();
/// let generator = Generator::new(&mut graph, "generator", 42)?;
/// let dice = graph.variable_on::<u8>("dice", [20], 0)?;
/// popops::uniform(&mut graph, &mut prog, &generator, &dice, &UniformParams::between(1, 7))?;
/// let dice = graph.host_read("dice", &dice)?;
///
/// let mut engine = graph.compile(prog)?;
/// engine.run()?;
/// let first = engine.read(&dice)?;
/// assert!(first.iter().all(|die| (1..=6).contains(die)));
/// engine.run()?;
/// assert_ne!(engine.read(&dice)?, first);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
///
/// # Errors
/// If the tensor is not mapped or cannot be written, or the range is empty, infinite, or not within
/// its type.
pub fn uniform(
    graph: &mut Graph,
    prog: &mut Sequence,
    generator: &Generator,
    tensor: &Tensor,
    params: &UniformParams,
) -> Result<()> {
    graph.check_writeable("uniform", tensor)?;
    let distribution = params.distribution(tensor.dtype())?;
    generator.draw(&mut graph.scope("uniform"), prog, tensor, distribution)
}

/// Fills a tensor of floats with normally distributed numbers.
///
/// # Errors
/// If the tensor is not mapped, cannot be written or is not of floats, or a parameter is not
/// finite, or the standard deviation is negative.
pub fn normal(
    graph: &mut Graph,
    prog: &mut Sequence,
    generator: &Generator,
    tensor: &Tensor,
    params: &NormalParams,
) -> Result<()> {
    graph.check_writeable("normal", tensor)?;
    let distribution = params.distribution(tensor.dtype())?;
    generator.draw(&mut graph.scope("normal"), prog, tensor, distribution)
}

/// Fills a tensor with the draw that `state` names, and leaves the state as it is.
pub(crate) fn draw(
    graph: &mut Graph,
    prog: &mut Sequence,
    state: &Tensor<u64>,
    tensor: &Tensor,
    distribution: Distribution,
) -> Result<()> {
    let step = graph.compute_set("draw");
    for region in graph.stacked_regions(tensor)? {
        let vertex = Draw {
            out: runs_of(tensor, &region)?,
            state: state.clone(),
            dtype: tensor.dtype(),
            distribution,
            start: region.start() as u64,
            loops: region.dims().collect(),
        };
        graph.add_vertex(step, region.tile(), vertex)?;
    }
    prog.add(step);
    Ok(())
}
