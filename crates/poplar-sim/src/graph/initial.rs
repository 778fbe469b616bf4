//! The values that variables hold before the first run.
//!
//! A network's weights are most of its memory, so the graph does not copy them. It keeps a share in
//! the caller's bytes, and a block that says where each element goes. The one copy is made when an
//! engine loads them, and that copy also puts them in the order of the variable.

use std::ops::Range;
use std::sync::Arc;

use super::Graph;
use crate::dtype::{Element, Type};
use crate::error::{Result, require};
use crate::strided::{Block, Dim};
use crate::tensor::Tensor;
use crate::tensor::view::{MEMORY, VIEW};

const OPERATION: &str = "initial value";

type SharedBytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// Elements of a variable that are loaded before the first run.
pub(crate) struct InitialValue {
    source: SharedBytes,
    /// Each element's position in the source, and its address in the variable. It is ordered by
    /// address.
    block: Block<2>,
    element_size: usize,
}

impl InitialValue {
    /// The bytes that it loads.
    pub(crate) fn bytes(&self) -> usize {
        self.block.len() * self.element_size
    }

    /// Visits the runs of the variable's elements that it loads.
    pub(crate) fn for_each_run(&self, visit: impl FnMut(Range<usize>)) {
        self.block.for_each_run(MEMORY, visit);
    }

    /// Copies the elements into the bytes of their variable.
    pub(crate) fn load(&self, variable: &mut [u8]) {
        match self.element_size {
            1 => self.load_as::<1>(variable),
            2 => self.load_as::<2>(variable),
            4 => self.load_as::<4>(variable),
            _ => self.load_as::<8>(variable),
        }
    }

    fn load_as<const SIZE: usize>(&self, variable: &mut [u8]) {
        let (source, _) = (*self.source).as_ref().as_chunks::<SIZE>();
        let (variable, _) = variable.as_chunks_mut::<SIZE>();

        let mut starts = self.block.clone();
        let Dim { size, stride } = starts.dims.pop().unwrap_or(Dim::new(1, [1, 1]));
        starts.for_each(|start| {
            if stride == [1, 1] {
                variable[start[MEMORY]..][..size].copy_from_slice(&source[start[VIEW]..][..size]);
                return;
            }
            for turn in 0..size as isize {
                let at = |k: usize| start[k].wrapping_add_signed(turn * stride[k]);
                variable[at(MEMORY)] = source[at(VIEW)];
            }
        });
    }
}

impl Graph {
    /// Gives a tensor its contents for the first run, in row-major order. They are not restored
    /// between runs.
    ///
    /// # Errors
    /// If the values do not fill the tensor, or it cannot be written.
    pub fn set_initial_value<T: Element>(
        &mut self,
        tensor: &Tensor<T>,
        values: &[T],
    ) -> Result<()> {
        require!(
            values.len() == tensor.len(),
            OPERATION,
            "{} values do not fill {tensor:?}",
            values.len()
        );
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.set_initial_bytes(tensor, bytes.to_vec())
    }

    /// [`set_initial_value`](Self::set_initial_value) without a copy, for large arrays of any type.
    /// The bytes are in this computer's order and need no alignment. The graph, and every engine
    /// that is compiled from it, keeps them.
    ///
    /// ```
    /// use poplar_sim::prelude::*;
    ///
    /// let mut graph = Graph::new(Target::mk2());
    /// let stored = graph.variable_on::<u8>("weights", [2, 2], 0)?;
    /// graph.set_initial_bytes(&stored.transpose()?, vec![1, 2, 3, 4])?;
    ///
    /// let stored = graph.host_read("weights", &stored)?;
    /// let mut engine = graph.compile(Sequence::new())?;
    /// engine.run()?;
    /// assert_eq!(engine.read(&stored)?, [1, 3, 2, 4]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the bytes do not fill the tensor, or it cannot be written.
    pub fn set_initial_bytes<T: Type>(
        &mut self,
        tensor: &Tensor<T>,
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<()> {
        let element_size = tensor.dtype().size();
        let given = bytes.as_ref().len();
        require!(
            given == tensor.len() * element_size,
            OPERATION,
            "{given} bytes do not fill {tensor:?}"
        );
        self.check_writeable(OPERATION, tensor)?;

        let source: SharedBytes = Arc::new(bytes);
        for piece in tensor.view().pieces() {
            self.variables[piece.variable].initial.push(InitialValue {
                source: Arc::clone(&source),
                block: piece.block.ordered(MEMORY),
                element_size,
            });
        }
        Ok(())
    }

    /// The value of a view that shows one element of a constant, however many times.
    pub fn constant_value<T: Element>(&self, tensor: &Tensor<T>) -> Option<T> {
        let [piece] = &tensor.view().pieces()[..] else {
            return None;
        };
        if !self.contains_constant(tensor) || piece.block.footprint(MEMORY).len() != 1 {
            return None;
        }

        // A constant's values were given all at once, in the order of its memory.
        let value = self.variables[piece.variable].initial.first()?;
        let start = piece.block.offset[MEMORY] as usize * size_of::<T>();
        let element = &(*value.source).as_ref()[start..start + size_of::<T>()];
        Some(bytemuck::pod_read_unaligned(element))
    }
}
