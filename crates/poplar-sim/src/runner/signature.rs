//! What a graph must know of its input arrays, and so which arrays it can take.
//!
//! An *exact* signature has each array's type, shape and strides. A *roomy* one serves many lengths
//! of the varying axis: it has a capacity there, and each run gives the extent.
//!
//! A shorter array must then be the start of the longer one in memory, which is so only if the
//! varying axis is the slowest. Where other axes are slower, each of their indices is lent apart,
//! as a *slab*. This is `[batch, time, classes]` with a capacity of 4 frames and an extent of 3:
//!
//! ```text
//!   the array     a0 a1 a2 b0 b1 b2
//!   slab 0        a0 a1 a2 ..
//!   slab 1                 b0 b1 b2 ..
//! ```

use crate::dtype::DType;
use crate::engine::raw::AnyView;
use crate::tensor::view::PerAxis;

/// The least capacity. Shorter inputs gain nothing from graphs of their own.
const MIN_CAPACITY: usize = 32;
/// The most slabs of one input. Each is a variable, and past this many they would cost more than
/// compiling for each length does.
const MAX_SLABS: usize = 1024;

pub(super) struct Signature {
    pub(super) inputs: Vec<InputForm>,
}

/// The part of a signature that describes one array.
pub(super) struct InputForm {
    pub(super) dtype: DType,
    /// With the capacity at the varying axis.
    pub(super) shape: PerAxis<usize>,
    /// In elements. Those of the slab axes mean nothing.
    pub(super) strides: PerAxis<isize>,
    /// From the slowest to the fastest.
    pub(super) axes_in_memory_order: PerAxis<usize>,
    /// Whether the elements fill their memory, and there is no room to spare.
    pub(super) is_dense: bool,
    pub(super) varying_axis: Option<usize>,
    /// The axes that are slower than the varying one, in ascending order.
    pub(super) slab_axes: PerAxis<usize>,
}

/// The memory of one slab at its capacity, from its lowest element to its highest.
pub(super) struct Span {
    pub(super) len: usize,
    /// Where the element whose indices are all 0 lies.
    pub(super) first: usize,
    /// The size and stride of each axis.
    pub(super) loops: PerAxis<(usize, isize)>,
}

/// Whether a variable, and a view of it, can stand for the array's own memory.
pub(super) fn can_read_in_place(array: &AnyView<'_>, takes_gaps: bool) -> bool {
    array.is_native() && (array.dense_bytes().is_some() || (takes_gaps && axes_nest(array)))
}

/// Whether one step of each axis clears all that the faster axes cover, as in any slice of a dense
/// array. Planners cut such a view cheaply.
fn axes_nest(array: &AnyView<'_>) -> bool {
    let strides: PerAxis<isize> = array.element_strides().collect();
    let mut covered = 1;
    for axis in array.axes_in_memory_order().into_iter().rev() {
        let distance = strides[axis].unsigned_abs();
        if distance != 0 && distance < covered {
            return false;
        }
        covered += distance * (array.shape()[axis] - 1);
    }
    true
}

/// The capacity that serves a length. It is under twice as large, so few graphs serve all lengths.
fn capacity_for(len: usize) -> usize {
    len.max(MIN_CAPACITY).next_power_of_two()
}

impl Signature {
    pub(super) fn exact(arrays: &[AnyView<'_>]) -> Self {
        let inputs = arrays.iter().map(InputForm::exact).collect();
        Self { inputs }
    }

    /// The signature of row-major arrays of these types and shapes.
    pub(super) fn row_major(arrays: &[(DType, &[usize])]) -> Self {
        let form = |&(dtype, shape): &(DType, &[usize])| InputForm::row_major(dtype, shape);
        let inputs = arrays.iter().map(form).collect();
        Self { inputs }
    }

    /// A signature with room to spare, if some input has a varying axis and all such can have room.
    pub(super) fn roomy(
        arrays: &[AnyView<'_>],
        varying_axis: impl Fn(usize) -> Option<usize>,
    ) -> Option<Self> {
        let forms = arrays.iter().enumerate();
        let forms = forms.map(|(input, array)| match varying_axis(input) {
            Some(axis) => InputForm::roomy(array, axis),
            None => Some(InputForm::exact(array)),
        });
        let inputs = forms.collect::<Option<_>>()?;

        let signature = Self { inputs };
        (signature.is_roomy() && signature.takes(arrays)).then_some(signature)
    }

    pub(super) fn is_roomy(&self) -> bool {
        self.inputs.iter().any(|form| form.varying_axis.is_some())
    }

    /// Whether a graph of this signature can run on these arrays.
    pub(super) fn takes(&self, arrays: &[AnyView<'_>]) -> bool {
        let mut pairs = self.inputs.iter().zip(arrays);
        if self.inputs.len() != arrays.len() || !pairs.all(|(form, array)| form.takes(array)) {
            return false;
        }
        let mut lengths = self.varying_lengths(arrays);
        let extent = lengths.next();
        lengths.all(|length| Some(length) == extent)
    }

    /// The length of the varying axis in arrays that it takes, if it is roomy.
    pub(super) fn extent(&self, arrays: &[AnyView<'_>]) -> Option<usize> {
        self.varying_lengths(arrays).next()
    }

    fn varying_lengths(&self, arrays: &[AnyView<'_>]) -> impl Iterator<Item = usize> {
        let pairs = self.inputs.iter().zip(arrays);
        pairs.filter_map(|(form, array)| Some(array.shape()[form.varying_axis?]))
    }
}

impl InputForm {
    fn exact(array: &AnyView<'_>) -> Self {
        Self {
            dtype: array.dtype(),
            shape: array.shape().into(),
            strides: array.element_strides().collect(),
            axes_in_memory_order: array.axes_in_memory_order(),
            is_dense: array.dense_bytes().is_some(),
            varying_axis: None,
            slab_axes: PerAxis::new(),
        }
    }

    /// An axis of one entry never moves, and has no stride, as in an [`AnyView`].
    fn row_major(dtype: DType, shape: &[usize]) -> Self {
        let stride = |axis: usize| match shape[axis] {
            0 | 1 => 0,
            _ => shape[axis + 1..].iter().product::<usize>() as isize,
        };
        Self {
            dtype,
            shape: shape.into(),
            strides: (0..shape.len()).map(stride).collect(),
            axes_in_memory_order: (0..shape.len()).collect(),
            is_dense: true,
            varying_axis: None,
            slab_axes: PerAxis::new(),
        }
    }

    fn roomy(array: &AnyView<'_>, axis: usize) -> Option<Self> {
        let mut form = Self::exact(array);
        // A shorter array starts at the same address only if the axis ascends. This also leaves
        // out a length of 0 or 1, which has no stride.
        let stride = usize::try_from(*form.strides.get(axis)?).ok()?;
        if stride == 0 {
            return None;
        }

        let is_slower = |other: &usize| form.strides[*other].unsigned_abs() > stride;
        form.slab_axes = (0..form.shape.len()).filter(is_slower).collect();
        form.shape[axis] = capacity_for(form.shape[axis]);
        form.varying_axis = Some(axis);
        form.is_dense = false;

        let has_u32_extent = u32::try_from(form.shape[axis]).is_ok();
        (has_u32_extent && form.slabs() <= MAX_SLABS).then_some(form)
    }

    pub(super) fn slabs(&self) -> usize {
        let sizes = self.slab_axes.iter().map(|&axis| self.shape[axis]);
        sizes.product()
    }

    pub(super) fn span_of_slab(&self) -> Span {
        let mut span = Span {
            len: 1,
            first: 0,
            loops: PerAxis::new(),
        };
        for (axis, (&size, &stride)) in self.shape.iter().zip(&self.strides).enumerate() {
            let size = if self.slab_axes.contains(&axis) {
                1
            } else {
                size
            };
            let reach = (size - 1) * stride.unsigned_abs();
            span.len += reach;
            span.first += if stride < 0 { reach } else { 0 };
            span.loops.push((size, stride));
        }
        span
    }

    pub(super) fn is_row_major(&self) -> bool {
        self.is_dense && self.axes_in_memory_order.is_sorted()
    }

    fn takes(&self, array: &AnyView<'_>) -> bool {
        if self.dtype != array.dtype() || self.shape.len() != array.shape().len() {
            return false;
        }
        let axes = array.shape().iter().zip(array.element_strides());
        axes.enumerate().all(|(axis, (&size, stride))| {
            let size = match self.varying_axis {
                Some(varying) if varying == axis => capacity_for(size),
                _ => size,
            };
            size == self.shape[axis]
                && (stride == self.strides[axis] || self.slab_axes.contains(&axis))
        })
    }
}
