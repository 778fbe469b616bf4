//! Matrix products, with NumPy's rules for vectors and batches.

use std::fmt;

use poplar_sim::{
    DType, Error, Graph, Program, Result, Sequence, Target, Tensor, broadcast_shapes, require,
};

use crate::epilogue::Epilogue;
use crate::layout::{self, Operand};
use crate::plan::{self, DEFAULT_MEMORY_SHARE, Priced};
use crate::product::{Operands, Product, bytes_of, check_size, common_type};
use crate::vertices;

const OPERATION: &str = "matmul";
/// Matrices with fewer columns than this would leave most of a panel empty.
const NARROW_COLUMNS: usize = 16;

/// The parameters of a matrix product.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MatMulParams {
    /// The most of each tile that copies of the operands and partial sums may take: 0.6 by default.
    /// Lower it if other variables fill the tiles, and the product runs in more rounds. Less than
    /// 0.08 counts as that.
    pub memory_share: f64,
}

impl Default for MatMulParams {
    fn default() -> Self {
        Self {
            memory_share: DEFAULT_MEMORY_SHARE,
        }
    }
}

/// How a matrix product is cut among the tiles. It follows from the sizes and the target alone, and
/// [`matmul`] makes the same one.
///
/// ```
/// use poplar_sim::{DType, Target};
/// use poplin::{MatMulParams, MatMulPlan};
///
/// let target = Target::mk2().with_tiles(8)?;
/// let plan = MatMulPlan::new(&target, DType::F16, &[4, 4096], &[4096, 16], &MatMulParams::default())?;
/// assert_eq!(plan.to_string(), "1 × 8 × 1 blocks of 4 × 512 × 16 (rows × depth × columns) on 8 tiles");
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct MatMulPlan {
    shapes: Shapes,
    priced: Priced,
}

/// The shapes of a product, as the caller sees them and as matrices.
#[derive(Clone, Debug, PartialEq)]
struct Shapes {
    left: Vec<usize>,
    right: Vec<usize>,
    result: Vec<usize>,
    /// What the leading axes of the operands broadcast to.
    batch: Vec<usize>,
    rows: usize,
    depth: usize,
    columns: usize,
}

impl Shapes {
    fn new(left: &[usize], right: &[usize]) -> Result<Self> {
        check_size(OPERATION, "the left operand", left)?;
        check_size(OPERATION, "the right operand", right)?;
        require!(
            !left.is_empty() && !right.is_empty(),
            OPERATION,
            "the operands have shapes {left:?} and {right:?}, and each needs at least one axis"
        );

        // A vector has no axis for its one row or column, and neither has the result.
        let (left_batch, left_matrix) = left.split_at(left.len().saturating_sub(2));
        let (right_batch, right_matrix) = right.split_at(right.len().saturating_sub(2));
        let (rows, depth) = left_matrix.split_at(left_matrix.len() - 1);
        let (right_depth, columns) = right_matrix.split_at(1);
        require!(
            depth == right_depth,
            OPERATION,
            "the operands have shapes {left:?} and {right:?}: \
             the left one's rows have {} elements, but the right one's columns have {}",
            depth[0],
            right_depth[0]
        );

        let batch = broadcast_shapes(&[left_batch, right_batch]).ok_or_else(|| {
            let problem = format!(
                "the operands have shapes {left:?} and {right:?}, \
                 whose axes before the last two do not broadcast"
            );
            Error::argument(OPERATION, problem)
        })?;

        let shapes = Self {
            left: left.to_vec(),
            right: right.to_vec(),
            result: [&batch, rows, columns].concat(),
            batch,
            rows: rows.iter().product(),
            depth: depth[0],
            columns: columns.iter().product(),
        };
        check_size(OPERATION, "the result", &shapes.result)?;
        check_size(
            OPERATION,
            "the broadcast left operand",
            &shapes.broadcast(Operand::Left),
        )?;
        check_size(
            OPERATION,
            "the broadcast right operand",
            &shapes.broadcast(Operand::Right),
        )?;
        Ok(shapes)
    }

    /// The leading axes of the batch along which the right operand changes. Along the others, the
    /// left operand's matrices are just more rows.
    fn group_axes(&self) -> usize {
        let right_batch = self.right.iter().rev().skip(2);
        match right_batch.clone().position(|&size| size != 1) {
            Some(shared) => self.batch.len() - shared,
            None => 0,
        }
    }

    /// How many of the right operand's matrices stand side by side as one. Narrow ones do if they
    /// share one left matrix, as when it is applied to a batch of vectors.
    fn side_by_side(&self) -> usize {
        let is_left_shared = self.left.iter().rev().skip(2).all(|&size| size == 1);
        if is_left_shared && self.columns < NARROW_COLUMNS {
            self.batch.iter().product::<usize>().max(1)
        } else {
            1
        }
    }

    /// A batch of matrices like the right operand or the result, with those side by side that
    /// should be, in one of a product's shapes.
    fn arranged(&self, tensor: &Tensor, shape: &[usize]) -> Result<Tensor> {
        match self.side_by_side() {
            1 => tensor.reshape(shape),
            count => {
                let rows = tensor.len() / (count * self.columns);
                let matrices = tensor.reshape([count, rows, self.columns])?;
                matrices.dim_shuffle([1, 0, 2])?.reshape(shape)
            }
        }
    }

    /// The shape of an operand with all the batch's axes, and both of a matrix.
    fn broadcast(&self, operand: Operand) -> Vec<usize> {
        let mut shape = self.batch.clone();
        match operand {
            Operand::Left => {
                if self.side_by_side() > 1 {
                    shape.fill(1);
                }
                shape.extend([self.rows, self.depth]);
            }
            Operand::Right => {
                shape[self.group_axes()..].fill(1);
                shape.extend([self.depth, self.columns]);
            }
        }
        shape
    }

    fn product(&self, dtype: DType) -> Product {
        if self.side_by_side() > 1 {
            let columns = self.side_by_side() * self.columns;
            return Product::of_matrices(dtype, [1, self.rows, self.depth, columns]);
        }
        let (groups, stacked) = self.batch.split_at(self.group_axes());
        let rows = stacked.iter().product::<usize>() * self.rows;
        Product::of_matrices(
            dtype,
            [groups.iter().product(), rows, self.depth, self.columns],
        )
    }
}

impl MatMulPlan {
    /// The plan for operands of this type and these shapes.
    ///
    /// # Errors
    /// If the type is not a float, the shapes do not suit each other, or `memory_share` is not
    /// above 0 and at most 1.
    pub fn new(
        target: &Target,
        dtype: DType,
        left_shape: &[usize],
        right_shape: &[usize],
        params: &MatMulParams,
    ) -> Result<Self> {
        common_type(OPERATION, dtype, dtype)?;
        plan::check_memory_share(OPERATION, params.memory_share)?;

        let shapes = Shapes::new(left_shape, right_shape)?;
        let bytes = bytes_of(dtype, [left_shape, right_shape, &shapes.result]);
        let priced = plan::plan(target, &shapes.product(dtype), bytes, params.memory_share);
        Ok(Self { shapes, priced })
    }

    /// The cycles that the planner expects, if no operand lies where it is used.
    pub fn cycles(&self) -> u64 {
        self.priced.cycles
    }

    /// A tensor of an operand's shape, whose blocks lie on the tiles that use them. The right one
    /// is also stored in the order that the kernel reads, so it need not be packed in each run.
    ///
    /// # Errors
    /// If the graph has fewer tiles than the plan's target.
    pub fn create_input(&self, graph: &mut Graph, name: &str, operand: Operand) -> Result<Tensor> {
        let tiling = &self.priced.tiling;
        let shape = match operand {
            Operand::Left => &self.shapes.left,
            Operand::Right => &self.shapes.right,
        };

        // An operand that is repeated along the batch has no one place.
        let elements = |shape: &[usize]| shape.iter().product::<usize>();
        let is_repeated = elements(shape) != elements(&self.shapes.broadcast(operand));
        if is_repeated || elements(&self.shapes.result) == 0 {
            return layout::spread(graph, name, tiling.product.dtype, shape, tiling.tiles);
        }
        match operand {
            Operand::Left => layout::left(graph, name, shape, tiling),
            Operand::Right => {
                let right = layout::right(graph, name, tiling)?;
                match self.shapes.side_by_side() {
                    1 => right.reshape(shape),
                    count => {
                        let rows =
                            right.reshape([self.shapes.depth, count, self.shapes.columns])?;
                        rows.dim_shuffle([1, 0, 2])?.reshape(shape)
                    }
                }
            }
        }
    }
}

impl fmt::Display for MatMulPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.priced.tiling.fmt(f)
    }
}

/// The matrix product, as NumPy's `matmul` has it: the last two axes are matrices, the others are a
/// batch and broadcast, and a vector is a row on the left or a column on the right.
///
/// The result is row-major and spread evenly over the tiles. `float16` is summed in `float32`. The
/// [crate's example](crate) shows a call.
///
/// # Errors
/// As [`MatMulPlan::new`], or if the operands differ in type.
pub fn matmul(
    graph: &mut Graph,
    prog: &mut Sequence,
    left: &Tensor,
    right: &Tensor,
    params: &MatMulParams,
) -> Result<Tensor> {
    matmul_then(graph, prog, left, right, params, &Epilogue::default())
}

/// [`matmul`], with an [`Epilogue`].
///
/// # Errors
/// As [`matmul`], or if the epilogue's tensors have the wrong type or shape.
pub fn matmul_then(
    graph: &mut Graph,
    prog: &mut Sequence,
    left: &Tensor,
    right: &Tensor,
    params: &MatMulParams,
    epilogue: &Epilogue,
) -> Result<Tensor> {
    let dtype = common_type(OPERATION, left.dtype(), right.dtype())?;
    let MatMulPlan { shapes, priced } =
        MatMulPlan::new(graph.target(), dtype, left.shape(), right.shape(), params)?;
    let epilogue = epilogue.checked(OPERATION, dtype, &shapes.result, shapes.columns)?;
    let tiling = &priced.tiling;
    let product = &tiling.product;

    let graph = &mut *graph.scope(OPERATION);
    let result = layout::spread(graph, "out", dtype, &shapes.result, tiling.tiles)?;
    if result.is_empty() {
        return Ok(result);
    }

    let left = left.broadcast_to(shapes.broadcast(Operand::Left))?;
    let right = if right.rank() == 1 {
        right.expand([1])?
    } else {
        right.clone()
    };
    let right = right.broadcast_to(shapes.broadcast(Operand::Right))?;
    let for_each_group = |bias: &Tensor| {
        let repeated = bias.broadcast(shapes.side_by_side(), 0)?;
        repeated.broadcast_to([product.groups, product.columns])
    };
    let as_output = |tensor: &Tensor| shapes.arranged(tensor, &product.output_shape());
    let operands = Operands {
        left: left.reshape(product.left_shape())?,
        right: shapes.arranged(&right, &product.right_shape())?,
        bias: epilogue.bias.as_ref().map(for_each_group).transpose()?,
        addend: epilogue.addend.as_ref().map(as_output).transpose()?,
        bounds: epilogue.bounds(),
        output: as_output(&result)?,
    };
    if tiling.rounds().len() > 1 {
        prog.add(Program::write_undef(&result));
    }
    vertices::add(graph, prog, tiling, &operands)?;
    Ok(result)
}
