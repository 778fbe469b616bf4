//! A compiled expression, and the one way to make a vertex of it.
//!
//! A kernel is opaque. Its programs and its layout are made together and only make sense together,
//! so neither they nor the codelet that runs them can be reached from outside this module's parent.

use std::sync::Arc;

use poplar_sim::{ComputeSet, Graph, Result, Target, TensorList};

use super::layout::{KernelLayout, outgrows_caches};
use super::map::Map;
use super::program::KernelPrograms;
use super::run::{KernelCode, KernelInput};
use super::runs::RunStarts;
use super::schedule::{Definition, KernelOutput};

/// What a [`KernelBuilder`](super::KernelBuilder) makes, and all the vertices of one map share.
#[derive(Clone, Debug)]
pub struct Kernel(Arc<KernelCode>);

/// What one vertex of a [`Kernel`] reads and writes.
///
/// Its elements lie in *runs*, such as the rows of a block of a matrix. Each list has a row for
/// each run of its first tensor, then a row for each run of its second, and so on.
pub struct KernelFields {
    /// The row of a broadcast input is the run's [span](super::BroadcastPattern::span), or else
    /// has an element for each of the run's. An input of one element has one row in all.
    pub inputs: TensorList,
    /// The kernel's first outputs, which it only writes.
    pub outputs: TensorList,
    /// Its remaining outputs, which it reads too.
    pub updated: TensorList,
    /// Where the runs start in the output. It may be empty if each row of a broadcast input has
    /// one element, or as many as its run.
    pub starts: Arc<[RunStarts]>,
}

impl Kernel {
    /// The kernel for these outputs, whose vertices together have `len` elements.
    pub(super) fn new(
        definitions: &[Definition],
        inputs: Vec<KernelInput>,
        outputs: &[KernelOutput],
        target: &Target,
        len: usize,
    ) -> Self {
        let is_large = outgrows_caches(definitions, outputs, len);
        let programs = KernelPrograms::new(definitions, outputs, is_large);
        Self(Arc::new(KernelCode {
            layout: KernelLayout::new(&programs, target),
            programs,
            inputs,
            output_sizes: outputs.iter().map(|output| output.dtype.size()).collect(),
        }))
    }

    /// Adds a vertex that runs this kernel. Rows of the wrong length fail its run.
    ///
    /// # Errors
    /// As [`Graph::add_vertex`], which also refuses lists with the wrong numbers of rows.
    pub fn add_vertex(
        &self,
        graph: &mut Graph,
        compute_set: ComputeSet,
        tile: usize,
        fields: KernelFields,
    ) -> Result<()> {
        let written = fields.outputs.elements() + fields.updated.elements();
        let vertex = Map {
            inputs: fields.inputs,
            outputs: fields.outputs,
            updated: fields.updated,
            starts: fields.starts,
            registers: self.0.layout.scratch_words(self.0.per_output(written)),
            code: Arc::clone(&self.0),
        };
        graph.add_vertex(compute_set, tile, vertex)
    }
}
