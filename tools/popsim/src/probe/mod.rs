//! The patterns of the published microbenchmarks, as real graphs.

pub(crate) mod published;

use anyhow::{Result, ensure};
use poplar_sim::mapping::Split;
use poplar_sim::{DType, Graph, Io, Program, Sequence, Target, Tensor};
use popops::expr::{_1, _2};
use popops::{ReduceOp, ReduceParams};

/// An all-to-all takes time as the square of its tiles. This is over four chips' worth.
const MAX_ALL_TO_ALL_TILES: usize = 6144;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Pattern {
    /// Each tile sends to another
    Permute,
    /// One other tile sends the same to each
    Broadcast,
    /// Each tile sends to one other tile
    Gather,
    /// One other tile sends something different to each
    Scatter,
    /// Each tile sends something different to each, itself included
    AllToAll,
    /// The library's sum of all their float32s
    Sum,
    /// The host sends something different to each
    HostWrite,
    /// The library's float32 add, for its compute cycles
    Add,
}

#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub pattern: Pattern,
    pub tiles: usize,
    /// For each tile.
    pub bytes: usize,
}

impl Probe {
    /// Runs the pattern, and returns its own cycles: not those of loading its input.
    pub(crate) fn cycles(self, target: Target) -> Result<u64> {
        let Self {
            pattern,
            tiles,
            bytes,
        } = self;
        let available = target.num_tiles();
        ensure!(
            (1..=available).contains(&tiles),
            "--count is {tiles}, and must be from 1 to the {available} tiles"
        );
        ensure!(
            pattern != Pattern::AllToAll || tiles <= MAX_ALL_TO_ALL_TILES,
            "--count is {tiles}, and the limit for an all-to-all is {MAX_ALL_TO_ALL_TILES}"
        );
        ensure!(bytes > 0, "--bytes must be at least 1");
        let (mut graph, mut prog) = (Graph::new(target), Sequence::new());
        let input = self.build(&mut graph, &mut prog)?;
        let (handle, mut engine) = (graph.host_write("input", &input)?, graph.compile(prog)?);
        engine.run_with(Io::new().input(
            &handle,
            poplar_sim::AnyArray::zeros(input.dtype(), input.shape())?.bytes(),
        ))?;
        let cycles = engine.profile().cycles;
        Ok(match pattern {
            Pattern::HostWrite => cycles.host,
            Pattern::Add => cycles.compute,
            _ => cycles.total - cycles.host,
        })
    }

    /// Returns the tensor that the host must fill.
    fn build(self, graph: &mut Graph, prog: &mut Sequence) -> Result<Tensor> {
        let Self {
            pattern,
            tiles,
            bytes,
        } = self;
        // The tile after the others, or the first if they fill the machine.
        let hub = tiles % graph.target().num_tiles();
        let mut rows = |name: &str, dtype, shape: &[usize], on: &mut dyn Iterator<Item = usize>| {
            let tensor = graph.variable_of(name, dtype, shape)?;
            graph.map_split(
                &tensor,
                Split::among(shape[0]).grain(tensor.len() / shape[0]),
                on,
            )?;
            anyhow::Ok(tensor)
        };
        let (byte, each) = (DType::Bool, [tiles, bytes]);
        let (from, to) = match pattern {
            // A lone tile has only the hub to send to.
            Pattern::Permute => (
                rows("from", byte, &each, &mut (0..))?,
                rows("to", byte, &each, &mut (1..tiles.max(2)).chain([0]))?,
            ),
            Pattern::Broadcast => (
                rows("from", byte, &[1, bytes], &mut (hub..))?,
                rows("to", byte, &each, &mut (0..))?,
            ),
            Pattern::Gather => (
                rows("from", byte, &each, &mut (0..))?,
                rows("to", byte, &each, &mut std::iter::repeat(hub))?,
            ),
            Pattern::Scatter => (
                rows("from", byte, &each, &mut std::iter::repeat(hub))?,
                rows("to", byte, &each, &mut (0..))?,
            ),
            Pattern::AllToAll => {
                let pairs = [tiles, tiles, bytes];
                (
                    rows("from", byte, &pairs, &mut (0..))?,
                    rows("to", byte, &pairs, &mut (0..))?.dim_shuffle([1, 0, 2])?,
                )
            }
            Pattern::HostWrite => return rows("to", byte, &each, &mut (0..)),
            Pattern::Sum | Pattern::Add => {
                ensure!(
                    bytes.is_multiple_of(4),
                    "--bytes is {bytes}, which is not a whole number of float32s"
                );
                let mut floats = |name| rows(name, DType::F32, &[tiles, bytes / 4], &mut (0..));
                let x = floats("x")?;
                if pattern == Pattern::Sum {
                    popops::reduce(graph, prog, &x, &ReduceParams::all(ReduceOp::Add))?;
                    return Ok(x);
                }
                let y = floats("y")?;
                popops::map(graph, prog, &(_1 + _2), &[&x, &y])?;
                return Ok(Tensor::stack(&[x, y])?);
            }
        };
        prog.add(Program::copy(&from.broadcast_to(to.shape())?, &to));
        Ok(from)
    }
}
