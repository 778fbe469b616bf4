//! Resolves a view: finds where its elements lie in variables.
//!
//! A block of positions in the view goes down through each level of the view. Strides turn the
//! positions into positions in the source, and a join cuts the block among its parts. What reaches
//! a variable is a [`Piece`]. The cost follows the pieces, and not their elements.

use smallvec::SmallVec;

use super::{Joined, PerAxis, Strides, TensorView, ViewSource};
use crate::ids::VariableId;
use crate::strided::{Block, Dim};

/// In a [`Piece`], the coordinate that counts the view's elements in row-major order.
pub(crate) const VIEW: usize = 0;
/// In a [`Piece`], the coordinate that counts the variable's elements.
pub(crate) const MEMORY: usize = 1;

/// Some elements of a view, and where they lie in one variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Piece {
    pub(crate) variable: VariableId,
    pub(crate) block: Block<2>,
}

impl TensorView {
    /// The variable and first address of a view that lies directly over one run. It is a short cut
    /// for most edges.
    pub(crate) fn as_plain_run(&self) -> Option<(VariableId, usize)> {
        let ViewSource::Variable(variable) = self.source else {
            return None;
        };
        let mut len = 1;
        for (size, stride) in self.axes().rev() {
            if size != 1 && stride != len {
                return None;
            }
            len *= size as isize;
        }
        (len > 0).then_some((variable, self.offset as usize))
    }

    /// Every element of the view, in pieces whose order means nothing.
    pub(crate) fn pieces(&self) -> SmallVec<[Piece; 1]> {
        let mut pieces = SmallVec::new();
        if self.len() > 0 {
            let all = Block::run([0, 0], self.len());
            self.resolve(all, &mut |piece| pieces.push(piece));
        }
        pieces
    }

    /// Where the element at a position lies. There must be one.
    pub(crate) fn element(&self, position: usize) -> Piece {
        let mut found = None;
        let one = Block::run([position; 2], 1);
        self.resolve(one, &mut |piece| found = Some(piece));
        found.expect("an element is in one piece")
    }

    /// Translates a block's second coordinate from positions in this view to addresses in
    /// variables. The first coordinate is the caller's own, and is carried along.
    pub(crate) fn resolve(&self, block: Block<2>, emit: &mut dyn FnMut(Piece)) {
        let layout = self.layout();
        let mut descend = |mut block: Block<2>| {
            block.offset[MEMORY] += layout.offset[0];
            match &self.source {
                &ViewSource::Variable(variable) => {
                    let block = block.ordered(VIEW);
                    emit(Piece { variable, block });
                }
                ViewSource::Joined(joined) => joined.resolve(block, emit),
            }
        };

        match layout.dims[..] {
            [] => descend(block),
            [only] => descend(block.map(|[kept, at]| [kept, at * only.stride[0]])),
            _ => {
                let with_address = block.ascending(MEMORY).map(|[kept, at]| [kept, at, 0]);
                unravel(with_address, &layout.dims, &mut descend);
            }
        }
    }

    /// The same elements in the same order, as views that lie directly over variables.
    pub(crate) fn dense_parts(&self) -> Vec<Self> {
        let mut parts = Vec::new();
        for Piece { variable, block } in self.pieces() {
            let (starts, dims) = block.split_dense(VIEW);
            let shape: PerAxis = dims.iter().map(|dim| dim.size).collect();
            let strides: Strides = dims.iter().map(|dim| dim.stride[MEMORY]).collect();
            starts.for_each(|at| {
                let part = Self {
                    source: ViewSource::Variable(variable),
                    offset: at[MEMORY] as isize,
                    shape: shape.clone(),
                    strides: strides.clone(),
                };
                parts.push((at[VIEW], part));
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
        let mut descend = |part: usize, mut block: Block<2>| {
            let start = self.ends[part] - self.parts[part].len();
            block.offset[MEMORY] -= start as isize;
            self.parts[part].resolve(block, emit);
        };
        block.ordered(MEMORY).cut(MEMORY, &mut locate, &mut descend);
    }
}

/// Takes `[kept, position, address]`, and moves the position into the address.
///
/// A row-major position is a number whose digits are the indices along the axes. Each call peels
/// off the last digit, after cutting the block wherever that digit would carry.
fn unravel(block: Block<3>, digits: &[Dim<1>], emit: &mut dyn FnMut(Block<2>)) {
    const POSITION: usize = 1;

    let Some((last, outer)) = digits.split_last() else {
        return;
    };
    let [stride] = last.stride;
    if outer.is_empty() {
        return emit(block.map(|[kept, at, address]| [kept, address + at * stride]));
    }

    let radix = last.size as isize;
    let peel = |[kept, at, address]: [isize; 3]| [kept, at / radix, address + at % radix * stride];
    block.align(POSITION, last.size, &mut |part| {
        unravel(part.map(peel), outer, emit)
    });
}

/// The variable and first address of pieces that make one ascending run of memory.
pub(crate) fn as_run(pieces: &[Piece]) -> Option<(VariableId, usize)> {
    // Where the view's first element would lie, if all of it went on as this piece does.
    let origin = |piece: &Piece| piece.block.offset[MEMORY] - piece.block.offset[VIEW];
    let keeps_step = |dim: &Dim<2>| dim.stride[VIEW] == dim.stride[MEMORY];

    let first = pieces.first()?;
    let continues_first = |piece: &Piece| {
        piece.variable == first.variable
            && origin(piece) == origin(first)
            && piece.block.dims.iter().all(keeps_step)
    };
    let is_run = pieces.iter().all(continues_first);
    is_run.then_some((first.variable, origin(first) as usize))
}
