//! What a tensor is underneath: strides over a variable, or over other views laid end to end.
//!
//! Every view operation changes the strides alone, or wraps the view once where strides cannot say it.
//! Nothing is expanded until [`View::resolve`], whose cost follows the blocks that it returns.
//! Arguments are checked by the caller.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::strided::{Block, Dim};

/// In a [`Piece`], the coordinate that counts the view's elements in row-major order.
pub(crate) const VIEW: usize = 0;
/// In a [`Piece`], the coordinate that counts the variable's elements.
pub(crate) const MEMORY: usize = 1;

/// Views wrapped deeper than this are flattened, so that walking or dropping one needs little stack.
const MAX_DEPTH: usize = 24;

pub(crate) type Shape = SmallVec<[usize; 4]>;
type Strides = SmallVec<[isize; 4]>;

/// Some elements of a view, and where they lie in one variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Piece {
    pub(crate) variable: u32,
    pub(crate) block: Block<2>,
}

pub(crate) struct View {
    source: Source,
    offset: isize,
    pub(crate) shape: Shape,
    strides: Strides,
}

/// The derived one copies shapes element by element, which is a tenth of the time to build a graph.
impl Clone for View {
    fn clone(&self) -> Self {
        let (shape, strides) = (
            Shape::from_slice(&self.shape),
            Strides::from_slice(&self.strides),
        );
        Self {
            source: self.source.clone(),
            offset: self.offset,
            shape,
            strides,
        }
    }
}

#[derive(Clone)]
enum Source {
    Variable(u32),
    Joined(Arc<Joined>),
}

/// The elements of several views, one after another.
struct Joined {
    parts: Vec<View>,
    ends: Vec<usize>,
    depth: usize,
}

impl View {
    pub(crate) fn of_variable(variable: u32, shape: &[usize]) -> Self {
        Self::row_major(Source::Variable(variable), shape)
    }

    /// The elements of `parts` in turn, as a row-major array of `shape`.
    pub(crate) fn joined(mut parts: Vec<View>, shape: &[usize]) -> Self {
        parts.retain(|part| part.len() > 0);
        if parts.iter().any(|part| part.depth() >= MAX_DEPTH) {
            parts = parts.iter().flat_map(View::dense_parts).collect();
        }
        let ends = parts.iter().scan(0, |end, part| {
            *end += part.len();
            Some(*end)
        });
        let (ends, depth) = (
            ends.collect(),
            1 + parts.iter().map(View::depth).max().unwrap_or(0),
        );
        Self::row_major(
            Source::Joined(Arc::new(Joined { parts, ends, depth })),
            shape,
        )
    }

    fn row_major(source: Source, shape: &[usize]) -> Self {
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
            Source::Variable(_) => 0,
            Source::Joined(joined) => joined.depth,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The view's elements in order, as positions in its source.
    fn layout(&self) -> Block<1> {
        let dims = self
            .shape
            .iter()
            .zip(&self.strides)
            .map(|(&size, &stride)| Dim {
                size,
                stride: [stride],
            });
        Block::new([self.offset], dims).merged()
    }

    /// Keeps `size` entries of an axis, from `start`, `step` apart.
    pub(crate) fn stepped(mut self, axis: usize, start: usize, size: usize, step: isize) -> Self {
        self.offset += start as isize * self.strides[axis];
        self.shape[axis] = size;
        self.strides[axis] *= if size > 1 { step } else { 0 };
        self
    }

    pub(crate) fn sliced(self, axis: usize, range: Range<usize>) -> Self {
        self.stepped(axis, range.start, range.len(), 1)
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
        for (size, _) in self
            .shape
            .iter_mut()
            .zip(&self.strides)
            .filter(|&(_, &stride)| stride == 0)
        {
            *size = (*size).min(1);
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
            None => Self::joined(vec![self.clone()], shape),
        }
    }

    /// Strides exist if every new axis lies within one loop of the layout.
    fn strides_for(&self, shape: &[usize]) -> Option<Strides> {
        let mut loops = self.layout().dims;
        let mut strides = Strides::from_elem(0, shape.len());
        for (&size, stride) in shape
            .iter()
            .zip(&mut strides)
            .rev()
            .filter(|&(&size, _)| size != 1)
        {
            let inner = loops.pop().filter(|inner| inner.size % size == 0)?;
            *stride = inner.stride[0];
            if inner.size > size {
                loops.push(Dim {
                    size: inner.size / size,
                    stride: [*stride * size as isize],
                });
            }
        }
        Some(strides)
    }

    /// The elements at these row-major positions, with an axis for each `(size, stride)`.
    pub(crate) fn strided(&self, start: usize, dims: impl Iterator<Item = (usize, isize)>) -> Self {
        let Self {
            source,
            offset,
            strides,
            ..
        } = self.reshaped(&[self.len()]);
        let step = strides[0];
        let (shape, strides) = dims
            .map(|(size, stride)| (size, if size > 1 { stride * step } else { 0 }))
            .unzip();
        Self {
            source,
            offset: offset + start as isize * step,
            shape,
            strides,
        }
    }

    /// A view of this shape over fresh elements of `variable`, from `*next` on, in this view's memory order.
    pub(crate) fn fresh_alike(&self, variable: u32, next: &mut usize) -> Self {
        if let Source::Joined(joined) = &self.source
            && self.len() > 0
            && self.layout().ordered(0) == Block::run([0], joined.ends[joined.ends.len() - 1])
        {
            let parts = joined
                .parts
                .iter()
                .map(|part| part.fresh_alike(variable, next))
                .collect();
            let joined = Joined {
                parts,
                ends: joined.ends.clone(),
                depth: joined.depth,
            };
            return Self {
                source: Source::Joined(Arc::new(joined)),
                ..self.clone()
            };
        }
        let mut axes: Shape = (0..self.shape.len()).rev().collect();
        if self
            .strides
            .iter()
            .zip(&self.shape)
            .all(|(&stride, &size)| stride != 0 || size == 1)
        {
            axes.sort_by_key(|&axis| self.strides[axis].abs());
        }
        let mut fresh = Self {
            source: Source::Variable(variable),
            offset: *next as isize,
            ..self.clone()
        };
        fresh.pack(axes.into_iter());
        *next += self.len();
        let reversed =
            (0..self.shape.len()).filter(|&axis| self.strides[axis] < 0 && self.len() > 0);
        reversed.fold(fresh, |fresh, axis| {
            fresh.stepped(axis, self.shape[axis] - 1, self.shape[axis], -1)
        })
    }

    /// The variable and first address of a view that lies directly over one run. A short cut for most edges.
    pub(crate) fn as_plain_run(&self) -> Option<(u32, usize)> {
        let Source::Variable(variable) = self.source else {
            return None;
        };
        let mut axes = self
            .shape
            .iter()
            .zip(&self.strides)
            .rev()
            .filter(|&(&size, _)| size != 1);
        let len = axes.try_fold(1, |len, (&size, &stride)| {
            (stride == len).then_some(len * size as isize)
        })?;
        (len > 0).then_some((variable, self.offset as usize))
    }

    /// Every element of the view, in blocks whose order means nothing.
    pub(crate) fn pieces(&self) -> SmallVec<[Piece; 1]> {
        let mut pieces = SmallVec::new();
        if self.len() > 0 {
            self.resolve(Block::run([0, 0], self.len()), &mut |piece| {
                pieces.push(piece)
            });
        }
        pieces
    }

    /// Translates a block's second coordinate from positions in this view to addresses in variables.
    pub(crate) fn resolve(&self, block: Block<2>, emit: &mut dyn FnMut(Piece)) {
        let layout = self.layout();
        let mut descend = |mut block: Block<2>| {
            block.offset[1] += layout.offset[0];
            match &self.source {
                Source::Variable(variable) => emit(Piece {
                    variable: *variable,
                    block: block.ordered(VIEW),
                }),
                Source::Joined(joined) => joined.resolve(block, emit),
            }
        };
        match layout.dims[..] {
            [] => descend(block),
            [
                Dim {
                    stride: [stride], ..
                },
            ] => descend(block.map(|[kept, at]| [kept, at * stride])),
            _ => unravel(
                block.ascending(1).map(|[kept, at]| [kept, at, 0]),
                &layout.dims,
                &mut descend,
            ),
        }
    }

    /// The same elements in the same order, as views that lie directly over variables.
    pub(crate) fn dense_parts(&self) -> Vec<View> {
        let mut parts = Vec::new();
        for Piece { variable, block } in self.pieces() {
            let (starts, dims) = block.split_dense(VIEW);
            let (shape, strides): (Shape, Strides) = dims
                .iter()
                .map(|dim| (dim.size, dim.stride[MEMORY]))
                .unzip();
            starts.for_each(|at| {
                let (source, offset) = (Source::Variable(variable), at[MEMORY] as isize);
                parts.push((
                    at[VIEW],
                    Self {
                        source,
                        offset,
                        shape: shape.clone(),
                        strides: strides.clone(),
                    },
                ));
            });
        }
        parts.sort_unstable_by_key(|&(position, _)| position);
        parts.into_iter().map(|(_, part)| part).collect()
    }
}

impl Joined {
    fn resolve(&self, block: Block<2>, emit: &mut dyn FnMut(Piece)) {
        let mut locate = |at| {
            let part = self.ends.partition_point(|&end| end <= at);
            (self.ends[part], part)
        };
        block
            .ordered(1)
            .cut(1, &mut locate, &mut |part, mut block| {
                block.offset[1] -= (self.ends[part] - self.parts[part].len()) as isize;
                self.parts[part].resolve(block, emit);
            });
    }
}

/// Takes `[kept, position, address]`, and moves the position into the address one digit at a time.
fn unravel(block: Block<3>, digits: &[Dim<1>], emit: &mut dyn FnMut(Block<2>)) {
    let Some((
        &Dim {
            size,
            stride: [stride],
        },
        outer,
    )) = digits.split_last()
    else {
        return;
    };
    if outer.is_empty() {
        return emit(block.map(|[kept, at, address]| [kept, address + at * stride]));
    }
    let radix = size as isize;
    block.align(1, size, &mut |part| {
        unravel(
            part.map(|[kept, at, address]| [kept, at / radix, address + at % radix * stride]),
            outer,
            emit,
        );
    });
}

/// The variable and first address of pieces that make one ascending run of memory.
pub(crate) fn as_run(pieces: &[Piece]) -> Option<(u32, usize)> {
    let origin = |piece: &Piece| {
        (
            piece.variable,
            piece.block.offset[MEMORY] - piece.block.offset[VIEW],
        )
    };
    let (variable, start) = origin(pieces.first()?);
    let in_step = |piece: &Piece| {
        piece
            .block
            .dims
            .iter()
            .all(|dim| dim.stride[VIEW] == dim.stride[MEMORY])
    };
    pieces
        .iter()
        .all(|piece| origin(piece) == (variable, start) && in_step(piece))
        .then_some((variable, start as usize))
}
