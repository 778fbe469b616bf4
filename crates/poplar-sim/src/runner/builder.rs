//! What an operation builds its graph with: tensors that match the caller's arrays, and a place to
//! name its results.
//!
//! An input becomes a tensor in one of two ways. A dense array is an ordinary variable with a host
//! write, which the engine borrows when it can. An array with gaps, or a roomy one, is a strided
//! view of *borrowed* variables, which span its memory and have no storage of their own:
//!
//! ```text
//!   the array x[:, :2]    a b . . c d . . e f
//!   the variable          0 1 2 3 4 5 6 7 8 9
//!   the tensor            rows at 0, 4 and 8, of two elements each
//! ```

use super::signature::{InputForm, Signature};
use crate::dtype::{DType, Type};
use crate::error::{Error, Result, require};
use crate::graph::{CloneOrder, Graph, HostRead, HostWrite};
use crate::program::{Program, Sequence};
use crate::target::Target;
use crate::tensor::Tensor;
use crate::tensor::view::PerAxis;

const OPERATION: &str = "runner";

/// The graph that an [`Operation`](crate::Operation) is building, with its inputs and outputs.
///
/// Inputs are numbered as they are given to [`Runner::run`](crate::Runner::run). The operation asks
/// once for each that it reads, and must not write it.
pub struct Builder<'a> {
    /// The graph to add variables and vertices to.
    pub graph: Graph,
    /// The steps of a run.
    pub prog: Sequence,
    signature: &'a Signature,
    is_strict: bool,
    input_tensors: Vec<Tensor>,
    extent: Option<Tensor<u32>>,
    ports: Ports,
}

/// A graph that is ready to compile.
pub(super) struct Built {
    pub(super) graph: Graph,
    pub(super) prog: Sequence,
    pub(super) ports: Ports,
}

/// How the host reaches a graph.
#[derive(Default)]
pub(super) struct Ports {
    /// One for each input.
    pub(super) inputs: Vec<InputPort>,
    pub(super) extent: Option<HostWrite<u32>>,
    pub(super) outputs: Vec<OutputPort>,
    pub(super) expected_iterations: Option<u64>,
}

#[derive(Clone)]
pub(super) enum InputPort {
    Unused,
    /// It takes the array's bytes in the order of their memory.
    Dense(HostWrite),
    /// A borrowed variable for each slab, in row-major order of the slab axes.
    Borrowed(Vec<HostWrite>),
    /// Strict mode's stand-in for a borrowed variable. It takes the elements in row-major order,
    /// without the repeats of a broadcast, and leaves the gaps undefined. The operation sees the
    /// same view either way, so it adds floats in the same order.
    Packed(HostWrite),
}

pub(super) struct OutputPort {
    pub(super) name: String,
    pub(super) handle: HostRead,
    pub(super) dtype: DType,
    pub(super) shape: PerAxis<usize>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(target: Target, signature: &'a Signature, is_strict: bool) -> Self {
        Self {
            graph: Graph::new(target),
            prog: Sequence::new(),
            signature,
            is_strict,
            input_tensors: Vec::new(),
            extent: None,
            ports: Ports {
                inputs: vec![InputPort::Unused; signature.inputs.len()],
                ..Ports::default()
            },
        }
    }

    /// How many inputs there are.
    pub fn inputs(&self) -> usize {
        self.signature.inputs.len()
    }

    /// An input's type.
    ///
    /// # Errors
    /// If there is no such input.
    pub fn dtype(&self, input: usize) -> Result<DType> {
        Ok(self.form(input)?.dtype)
    }

    /// An input's shape. If there is an [extent](Self::extent), its varying axis has the capacity.
    ///
    /// # Errors
    /// If there is no such input.
    pub fn shape(&self, input: usize) -> Result<&'a [usize]> {
        Ok(&self.form(input)?.shape)
    }

    /// An input's axes, from the slowest in the array's memory to the fastest.
    ///
    /// # Errors
    /// If there is no such input.
    pub fn axes_in_memory_order(&self, input: usize) -> Result<&'a [usize]> {
        Ok(&self.form(input)?.axes_in_memory_order)
    }

    /// A tensor that holds an input, spread evenly over the tiles in the order of its memory.
    ///
    /// # Errors
    /// If there is no such input, or it has been asked for already.
    pub fn input(&mut self, input: usize, name: &str) -> Result<Tensor> {
        let form = self.form(input)?;
        if !form.is_dense {
            return self.strided_input(input, name);
        }

        let order = &form.axes_in_memory_order;
        let stored_shape: PerAxis<usize> = order.iter().map(|&axis| form.shape[axis]).collect();
        let stored = self.graph.variable_of(name, form.dtype, stored_shape)?;
        self.graph.map_linearly(&stored)?;

        let mut positions = order.clone();
        for (position, &axis) in order.iter().enumerate() {
            positions[axis] = position;
        }
        self.dense_input(input, name, stored.dim_shuffle(positions)?)
    }

    /// [`input`](Self::input), for an operation that knows where the elements should lie. `create`
    /// makes a mapped tensor of the input's type and shape.
    ///
    /// On `host`, placement matters less than a copy does. So there `create` is called only for a
    /// row-major array of fixed shape, and any other array is read where it lies.
    ///
    /// # Errors
    /// As [`input`](Self::input), or if `create` fails or makes another type or shape.
    pub fn placed_input(
        &mut self,
        input: usize,
        name: &str,
        create: impl FnOnce(&mut Graph) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let form = self.form(input)?;
        if self.graph.target().is_host() && !form.is_row_major() {
            return self.input(input, name);
        }

        let tensor = create(&mut self.graph)?;
        require!(
            tensor.dtype() == form.dtype && tensor.shape() == &form.shape[..],
            OPERATION,
            "`{name}` was made as {tensor:?}, but the array is {} {:?}",
            form.dtype,
            form.shape
        );
        self.dense_input(input, name, tensor)
    }

    /// The length that the [varying axis](crate::Operation::varying_axis) has in each run, as one
    /// element on tile 0. It is `None` if the graph is for one length alone, which the shapes have.
    ///
    /// The elements past the extent do not exist. A vertex's field that includes some is cut short
    /// where they begin, even to nothing, or else has stale values in their place. So a kernel
    /// takes its lengths from the extent, and never from such a field.
    ///
    /// # Errors
    /// If the name `extent` is taken.
    pub fn extent(&mut self) -> Result<Option<Tensor<u32>>> {
        if self.signature.is_roomy() && self.extent.is_none() {
            let extent = self.graph.variable_on("extent", [], 0)?;
            self.ports.extent = Some(self.graph.host_write("extent", &extent)?);
            self.extent = Some(extent);
        }
        Ok(self.extent.clone())
    }

    /// Makes a tensor a result, which the caller finds in [`Outputs`](crate::Outputs) by this name.
    /// Call it after adding the steps that compute the tensor.
    ///
    /// # Errors
    /// If the name is taken.
    pub fn output<T: Type>(&mut self, name: &str, tensor: &Tensor<T>) -> Result<()> {
        let mut tensor = tensor.untyped();
        // An input cannot be borrowed if the host also reads its variable.
        if self
            .input_tensors
            .iter()
            .any(|input| input.overlaps(&tensor))
        {
            let order = CloneOrder::RowMajor;
            let copy = self.graph.clone_as(name, &tensor, tensor.dtype(), order)?;
            self.prog.add(Program::copy(&tensor, &copy));
            tensor = copy;
        }

        self.ports.outputs.push(OutputPort {
            name: name.into(),
            handle: self.graph.host_read(name, &tensor)?,
            dtype: tensor.dtype(),
            shape: tensor.shape().into(),
        });
        Ok(())
    }

    /// Says how many passes the graph's loops make in a run, at most, so that a
    /// [progress report](crate::Runner::with_progress) can show a fraction.
    pub fn expect_iterations(&mut self, iterations: u64) {
        self.ports.expected_iterations = Some(iterations);
    }

    pub(super) fn finish(self) -> Result<Built> {
        require!(
            self.extent.is_some() || !self.signature.is_roomy(),
            OPERATION,
            "the operation has a varying axis, and does not ask for its extent"
        );
        Ok(Built {
            graph: self.graph,
            prog: self.prog,
            ports: self.ports,
        })
    }

    fn form(&self, input: usize) -> Result<&'a InputForm> {
        let forms = &self.signature.inputs;
        forms.get(input).ok_or_else(|| {
            let reason = format!("there is no input {input} among the {} given", forms.len());
            Error::argument(OPERATION, reason)
        })
    }

    fn connect(&mut self, input: usize, port: InputPort, tensor: Tensor) -> Result<Tensor> {
        let earlier = std::mem::replace(&mut self.ports.inputs[input], port);
        require!(
            matches!(earlier, InputPort::Unused),
            OPERATION,
            "the operation asks for input {input} twice"
        );
        self.input_tensors.push(tensor.clone());
        Ok(tensor)
    }

    fn dense_input(&mut self, input: usize, name: &str, tensor: Tensor) -> Result<Tensor> {
        let as_stored = tensor.dim_shuffle(&self.form(input)?.axes_in_memory_order)?;
        let handle = self.graph.host_write(name, &as_stored)?;
        self.connect(input, InputPort::Dense(handle), tensor)
    }

    fn strided_input(&mut self, input: usize, name: &str) -> Result<Tensor> {
        let form = self.form(input)?;
        let span = form.span_of_slab();
        let count = form.slabs();

        let mut memories = Vec::new();
        let mut slabs = Vec::new();
        for slab in 0..count {
            let memory = self.graph.variable_of(name, form.dtype, [span.len])?;
            if count == 1 {
                self.graph.map_linearly(&memory)?;
            } else {
                let tile = slab * self.graph.target().num_tiles() / count;
                self.graph.map_to_tile(&memory, tile)?;
            }
            slabs.push(memory.strided(span.first, &span.loops)?);
            memories.push(memory);
        }
        for &axis in form.slab_axes.iter().rev() {
            let rows = slabs.chunks(form.shape[axis]);
            let joined = rows.map(|row| Tensor::concat(row, axis));
            slabs = joined.collect::<Result<_>>()?;
        }
        let tensor = slabs.swap_remove(0);

        let port = if self.is_strict {
            InputPort::Packed(self.graph.host_write(name, &tensor.unbroadcast())?)
        } else {
            let borrow =
                |(slab, memory)| self.graph.host_borrow(&format!("{name}[{slab}]"), memory);
            let handles = memories.iter().enumerate().map(borrow);
            InputPort::Borrowed(handles.collect::<Result<_>>()?)
        };
        self.connect(input, port, tensor)
    }
}

impl std::fmt::Debug for Builder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Builder")
            .field("graph", &self.graph)
            .finish_non_exhaustive()
    }
}
