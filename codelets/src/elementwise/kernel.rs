//! A compiled expression, and the one way to make a vertex of it.
//!
//! A kernel is opaque. Its programs and its layout are made together and only make sense together,
//! so neither they nor the codelet that runs them can be reached from outside this module's parent.

use std::sync::Arc;

use poplar_sim::{ComputeSet, Graph, Result, Target, TensorList};

use super::broadcast::BroadcastPattern;
use super::layout::{KernelLayout, outgrows_caches};
use super::map::Map;
use super::program::KernelPrograms;
use super::schedule::{Definition, KernelOutput};

/// What a [`KernelBuilder`](super::KernelBuilder) makes, and all the vertices of one map share.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// Just one, as a table that the vertices can share.
    programs: Arc<[KernelPrograms]>,
    layout: KernelLayout,
}

/// What one vertex of a [`Kernel`] reads and writes.
pub struct KernelFields {
    /// A row for each input.
    pub inputs: TensorList,
    /// One for each input, or none if no input is a [broadcast](super::KernelSource::Broadcast).
    pub patterns: Arc<[BroadcastPattern]>,
    /// A row for each of the kernel's first outputs, which it only writes.
    pub outputs: TensorList,
    /// A row for each of its remaining outputs, which it reads too.
    pub updated: TensorList,
    /// The elements of each output.
    pub len: usize,
}

impl Kernel {
    /// The kernel for these outputs, whose vertices together have `len` elements.
    pub(super) fn new(
        definitions: &[Definition],
        outputs: &[KernelOutput],
        target: &Target,
        len: usize,
    ) -> Self {
        let is_large = outgrows_caches(definitions, outputs, len);
        let programs = KernelPrograms::new(definitions, outputs, is_large);
        Self {
            layout: KernelLayout::new(&programs, target),
            programs: Arc::new([programs]),
        }
    }

    /// Adds a vertex that runs this kernel. Fields that do not suit the kernel fail its run.
    ///
    /// # Errors
    /// As [`Graph::add_vertex`].
    pub fn add_vertex(
        &self,
        graph: &mut Graph,
        compute_set: ComputeSet,
        tile: usize,
        fields: KernelFields,
    ) -> Result<()> {
        let vertex = Map {
            inputs: fields.inputs,
            outputs: fields.outputs,
            updated: fields.updated,
            patterns: fields.patterns,
            registers: self.layout.scratch_words(fields.len),
            programs: Arc::clone(&self.programs),
            layout: self.layout,
            len: fields.len,
        };
        graph.add_vertex(compute_set, tile, vertex)
    }
}
