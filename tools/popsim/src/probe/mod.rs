//! The patterns of the published microbenchmarks, as real graphs.
//!
//! A probe lays out two tensors and copies one to the other, so its cycles come from the same
//! compiler and engine as any user's. The patterns that have a single sender or receiver use the
//! *hub*, which is the tile after the others:
//!
//! ```text
//! broadcast, scatter     0 ◀─┐        gather     0 ──┐
//!                        1 ◀─┼─ 3                1 ──┼─▶ 3
//!                        2 ◀─┘                   2 ──┘
//! ```

pub(crate) mod published;

use std::iter;

use anyhow::{Result, ensure};
use poplar_sim::mapping::Split;
use poplar_sim::{AnyArray, DType, Graph, Io, Program, Sequence, Target, Tensor};
use popops::expr::{_1, _2};
use popops::{ReduceOp, ReduceParams};

/// An all-to-all takes time as the square of its tiles. This is over four chips' worth.
const MAX_ALL_TO_ALL_TILES: usize = 6144;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Benchmark {
    /// Each tile sends to a random other tile of their chips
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

/// One benchmark at one size.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub benchmark: Benchmark,
    pub tiles: usize,
    /// For each tile.
    pub bytes: usize,
}

impl Probe {
    /// Runs the benchmark, and returns its own cycles: not those of loading its input.
    pub(crate) fn cycles(self, target: Target) -> Result<u64> {
        self.check(&target)?;

        let mut graph = Graph::new(target);
        let mut prog = Sequence::new();
        let input = self.build(&mut graph, &mut prog)?;
        let handle = graph.host_write("input", &input)?;

        let mut engine = graph.compile(prog)?;
        let zeros = AnyArray::zeros(input.dtype(), input.shape())?;
        engine.run_with(Io::new().input(&handle, zeros.bytes()))?;

        let cycles = engine.profile().cycles;
        Ok(match self.benchmark {
            Benchmark::HostWrite => cycles.host,
            Benchmark::Add => cycles.compute,
            _ => cycles.device(),
        })
    }

    fn check(self, target: &Target) -> Result<()> {
        let tiles = self.tiles;
        let available = target.num_tiles();
        ensure!(
            (1..=available).contains(&tiles),
            "--count is {tiles}, and must be from 1 to the {available} tiles"
        );
        ensure!(
            self.benchmark != Benchmark::AllToAll || tiles <= MAX_ALL_TO_ALL_TILES,
            "--count is {tiles}, and the limit for an all-to-all is {MAX_ALL_TO_ALL_TILES}"
        );
        ensure!(self.bytes > 0, "--bytes must be at least 1");
        Ok(())
    }

    /// Adds the benchmark to a graph, and returns the tensor that the host must fill.
    fn build(self, graph: &mut Graph, prog: &mut Sequence) -> Result<Tensor> {
        // If the others fill the machine, the hub is the first of them.
        let hub = self.tiles % graph.target().num_tiles();
        let each = [self.tiles, self.bytes];
        let pairs = [self.tiles, self.tiles, self.bytes];

        let from;
        let to;
        match self.benchmark {
            Benchmark::Permute => {
                let chip_tiles = graph.target().tiles_per_ipu;
                let receivers = random_receivers(self.tiles.next_multiple_of(chip_tiles));
                from = byte_rows(graph, "from", &each, 0..)?;
                to = byte_rows(graph, "to", &each, receivers.into_iter())?;
            }
            Benchmark::Broadcast => {
                from = byte_rows(graph, "from", &[1, self.bytes], hub..)?;
                to = byte_rows(graph, "to", &each, 0..)?;
            }
            Benchmark::Gather => {
                from = byte_rows(graph, "from", &each, 0..)?;
                to = byte_rows(graph, "to", &each, iter::repeat(hub))?;
            }
            Benchmark::Scatter => {
                from = byte_rows(graph, "from", &each, iter::repeat(hub))?;
                to = byte_rows(graph, "to", &each, 0..)?;
            }
            Benchmark::AllToAll => {
                from = byte_rows(graph, "from", &pairs, 0..)?;
                to = byte_rows(graph, "to", &pairs, 0..)?.dim_shuffle([1, 0, 2])?;
            }
            Benchmark::HostWrite => return byte_rows(graph, "to", &each, 0..),
            Benchmark::Sum => return self.build_sum(graph, prog),
            Benchmark::Add => return self.build_add(graph, prog),
        }

        prog.add(Program::copy(&from.broadcast_to(to.shape())?, &to));
        Ok(from)
    }

    fn build_sum(self, graph: &mut Graph, prog: &mut Sequence) -> Result<Tensor> {
        let x = self.float_rows(graph, "x")?;
        popops::reduce(graph, prog, &x, &ReduceParams::all(ReduceOp::Add))?;
        Ok(x)
    }

    fn build_add(self, graph: &mut Graph, prog: &mut Sequence) -> Result<Tensor> {
        let x = self.float_rows(graph, "x")?;
        let y = self.float_rows(graph, "y")?;
        popops::map(graph, prog, &(_1 + _2), &[&x, &y])?;
        Ok(Tensor::stack(&[x, y])?)
    }

    /// A variable with the probe's bytes of `float32` on each of its tiles.
    fn float_rows(self, graph: &mut Graph, name: &str) -> Result<Tensor> {
        let bytes = self.bytes;
        let size = DType::F32.size();
        ensure!(
            bytes.is_multiple_of(size),
            "--bytes is {bytes}, which is not a whole number of float32s"
        );
        rows(graph, name, DType::F32, &[self.tiles, bytes / size], 0..)
    }
}

/// A different receiver for each of so many tiles, as if drawn at random. The tiles are shuffled
/// into one ring, so none sends to itself.
fn random_receivers(tiles: usize) -> Vec<usize> {
    /// 2⁶⁴ over the golden ratio, which mixes bits well.
    const MIXER: u64 = 0x9E37_79B9_7F4A_7C15;
    let mix = |bits: u64| (bits ^ bits >> 32).wrapping_mul(MIXER);

    let mut ring = Vec::from_iter(0..tiles);
    ring.sort_by_key(|&tile| mix(mix(tile as u64 + 1)));

    let mut receivers = vec![0; tiles];
    for (position, &tile) in ring.iter().enumerate() {
        receivers[tile] = ring[(position + 1) % tiles];
    }
    receivers
}

fn byte_rows(
    graph: &mut Graph,
    name: &str,
    shape: &[usize],
    tiles: impl Iterator<Item = usize>,
) -> Result<Tensor> {
    rows(graph, name, DType::U8, shape, tiles)
}

/// A variable whose rows, along its first axis, lie on these tiles in turn.
fn rows(
    graph: &mut Graph,
    name: &str,
    dtype: DType,
    shape: &[usize],
    tiles: impl Iterator<Item = usize>,
) -> Result<Tensor> {
    let tensor = graph.variable_of(name, dtype, shape)?;
    let whole_rows = Split::among(shape[0]).grain(tensor.len() / shape[0]);
    graph.map_split(&tensor, whole_rows, tiles)?;
    Ok(tensor)
}
