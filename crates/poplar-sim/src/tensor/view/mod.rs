//! What a tensor is underneath: strides over a variable, or over other views laid end to end.
//!
//! ```text
//! x.transpose()                   strides [1, 3] ──▶ variable x
//!
//! concat([x.transpose(), y])      strides [2, 1] ──▶ joined ┬─ strides [1, 3] ──▶ variable x
//!                                                           └─ strides [2, 1] ──▶ variable y
//! ```
//!
//! Every view operation changes the strides alone, or wraps the view once where strides cannot say
//! it. Nothing is expanded until `resolve` turns a view into pieces of variables. Arguments are
//! checked by the caller.

mod resolve;

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) use self::resolve::{MEMORY, Piece, VIEW, as_run};
use crate::ids::VariableId;
use crate::strided::{Block, Dim};

/// Views wrapped deeper than this are flattened, so that walking or dropping one needs little
/// stack.
const MAX_DEPTH: usize = 24;

/// A number for each axis, such as its size. Up to four need no allocation.
pub(crate) type PerAxis<T = usize> = SmallVec<[T; 4]>;
type Strides = PerAxis<isize>;

/// Element `[i, j, …]` is at position `offset + i * strides[0] + j * strides[1] + …` of the source.
pub(crate) struct TensorView {
    source: ViewSource,
    offset: isize,
    pub(crate) shape: PerAxis,
    strides: Strides,
}

/// The derived one copies shapes element by element, which is a tenth of the time to build a graph.
impl Clone for TensorView {
    #[inline]
    fn clone(&self) -> Self {
        Self {
            source: self.source.clone(),
            offset: self.offset,
            shape: PerAxis::from_slice(&self.shape),
            strides: Strides::from_slice(&self.strides),
        }
    }
}

#[derive(Clone)]
enum ViewSource {
    Variable(VariableId),
    Joined(Arc<Joined>),
}

/// The elements of several views, one after another.
struct Joined {
    parts: Vec<TensorView>,
    /// The position after each part's last element.
    ends: Vec<usize>,
    /// The levels of joins, with this one.
    depth: usize,
}

impl TensorView {
    pub(crate) fn of_variable(variable: VariableId, shape: &[usize]) -> Self {
        Self::row_major(ViewSource::Variable(variable), shape)
    }

    /// The elements of `parts` in turn, as a row-major array of `shape`.
    pub(crate) fn joined(mut parts: Vec<Self>, shape: &[usize]) -> Self {
        parts.retain(|part| part.len() > 0);
        if parts.iter().any(|part| part.depth() >= MAX_DEPTH) {
            parts = parts.iter().flat_map(Self::dense_parts).collect();
        }

        let running_total = |end: &mut usize, part: &Self| {
            *end += part.len();
            Some(*end)
        };
        let joined = Joined {
            ends: parts.iter().scan(0, running_total).collect(),
            depth: 1 + parts.iter().map(Self::depth).max().unwrap_or(0),
            parts,
        };
        Self::row_major(ViewSource::Joined(Arc::new(joined)), shape)
    }

    fn row_major(source: ViewSource, shape: &[usize]) -> Self {
        let mut view = Self {
            source,
            offset: 0,
            shape: shape.into(),
            strides: Strides::from_elem(0, shape.len()),
        };
        view.pack((0..shape.len()).rev());
        view
    }

    /// Sets the strides so that the axes, innermost first, leave no gaps.
    fn pack(&mut self, axes: impl Iterator<Item = usize>) {
        let mut stride = 1;
        for axis in axes {
            self.strides[axis] = stride;
            stride *= self.shape[axis] as isize;
        }
    }

    fn depth(&self) -> usize {
        match &self.source {
            ViewSource::Variable(_) => 0,
            ViewSource::Joined(joined) => joined.depth,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The size and the stride of each axis.
    fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// The view's elements in order, as positions in its source.
    fn layout(&self) -> Block<1> {
        let dims = self.axes().map(|(size, stride)| Dim::new(size, [stride]));
        Block::new([self.offset], dims).merged()
    }

    /// Keeps `size` entries of an axis, from `start`, `step` apart.
    #[inline]
    pub(crate) fn stepped(mut self, axis: usize, start: usize, size: usize, step: isize) -> Self {
        self.offset += start as isize * self.strides[axis];
        self.shape[axis] = size;
        // An axis of one entry never steps, and a huge step could overflow its stride.
        self.strides[axis] *= if size > 1 { step } else { 0 };
        self
    }

    #[inline]
    pub(crate) fn sliced(self, axis: usize, range: Range<usize>) -> Self {
        self.stepped(axis, range.start, range.len(), 1)
    }

    pub(crate) fn reversed(self, axis: usize) -> Self {
        let size = self.shape[axis];
        self.stepped(axis, size.saturating_sub(1), size, -1)
    }

    /// Axis `i` of the result is axis `axes[i]`. Axes left out must have size 1.
    pub(crate) fn with_axes(&self, axes: impl Iterator<Item = usize>) -> Self {
        let (shape, strides) = axes
            .map(|axis| (self.shape[axis], self.strides[axis]))
            .unzip();
        Self {
            source: self.source.clone(),
            offset: self.offset,
            shape,
            strides,
        }
    }

    /// Adds an axis along which the elements repeat.
    pub(crate) fn repeated(mut self, axis: usize, times: usize) -> Self {
        self.shape.insert(axis, times);
        self.strides.insert(axis, 0);
        self
    }

    /// Keeps one entry of each axis along which the elements repeat.
    pub(crate) fn without_repeats(mut self) -> Self {
        for (size, &stride) in self.shape.iter_mut().zip(&self.strides) {
            if stride == 0 {
                *size = (*size).min(1);
            }
        }
        self
    }

    pub(crate) fn reshaped(&self, shape: &[usize]) -> Self {
        if self.len() == 0 {
            return Self::row_major(self.source.clone(), shape);
        }
        match self.strides_for(shape) {
            Some(strides) => Self {
                source: self.source.clone(),
                offset: self.offset,
                shape: shape.into(),
                strides,
            },
            // A join of one part numbers its elements in row-major order, which any shape suits.
            None => Self::joined(vec![self.clone()], shape),
        }
    }

    /// Strides exist if every new axis lies within one loop of the layout.
    fn strides_for(&self, shape: &[usize]) -> Option<Strides> {
        let mut loops = self.layout().dims;
        let mut strides = Strides::from_elem(0, shape.len());
        for (&size, stride) in shape.iter().zip(&mut strides).rev() {
            if size == 1 {
                continue;
            }
            let inner = loops.pop().filter(|inner| inner.size % size == 0)?;
            *stride = inner.stride[0];
            if inner.size > size {
                loops.push(Dim::new(inner.size / size, [*stride * size as isize]));
            }
        }
        Some(strides)
    }

    /// The elements at these row-major positions, with an axis for each `(size, stride)`.
    pub(crate) fn strided(&self, start: usize, dims: impl Iterator<Item = (usize, isize)>) -> Self {
        let &[step] = &self.strides[..] else {
            return self.reshaped(&[self.len()]).strided(start, dims);
        };

        let mut view = Self {
            source: self.source.clone(),
            offset: self.offset + start as isize * step,
            shape: PerAxis::new(),
            strides: Strides::new(),
        };
        for (size, stride) in dims {
            view.shape.push(size);
            view.strides.push(if size > 1 { stride * step } else { 0 });
        }
        view
    }

    /// A view of this shape over fresh elements of `variable`, from `*next` on, in this view's
    /// memory order.
    pub(crate) fn fresh_alike(&self, variable: VariableId, next: &mut usize) -> Self {
        if let Some(joined) = self.as_whole_join() {
            let parts = joined.parts.iter();
            let joined = Joined {
                parts: parts.map(|part| part.fresh_alike(variable, next)).collect(),
                ends: joined.ends.clone(),
                depth: joined.depth,
            };
            return Self {
                source: ViewSource::Joined(Arc::new(joined)),
                ..self.clone()
            };
        }

        // A broadcast has no memory order to follow, so its clone is row-major.
        let mut innermost_first: PerAxis = (0..self.shape.len()).rev().collect();
        let is_broadcast = self.axes().any(|(size, stride)| stride == 0 && size != 1);
        if !is_broadcast {
            innermost_first.sort_by_key(|&axis| self.strides[axis].abs());
        }

        let mut fresh = Self {
            source: ViewSource::Variable(variable),
            offset: *next as isize,
            ..self.clone()
        };
        fresh.pack(innermost_first.into_iter());
        *next += self.len();
        for axis in 0..self.shape.len() {
            if self.strides[axis] < 0 && self.len() > 0 {
                fresh = fresh.reversed(axis);
            }
        }
        fresh
    }

    /// The join under this view, if the view shows each of its elements once.
    fn as_whole_join(&self) -> Option<&Joined> {
        let ViewSource::Joined(joined) = &self.source else {
            return None;
        };
        let all = Block::run([0], *joined.ends.last()?);
        (self.len() > 0 && self.layout().ordered(0) == all).then_some(joined)
    }
}
