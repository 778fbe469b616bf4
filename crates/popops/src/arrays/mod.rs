//! The operations as single calls on host arrays.
//!
//! Each call is a thin generic shell that erases the arrays' types, around an
//! [`Operation`](poplar_sim::Operation) that wires the graph function between a runner's inputs and
//! outputs. So a call gives the very bits that the graph function does.

mod cumsum;
mod expr;
mod index;
mod ordered;
mod pad;
mod random;
mod reduce;
mod sort;

use ndarray::Array;
use poplar_sim::{AnyArray, AnyView, DType, HostArray, Result, Runner};

pub use self::ordered::OrderedArray;
pub use self::reduce::ArrayReduceParams;
use crate::cumsum::CumsumParams;
use crate::expr::Expr;
use crate::index::{GatherParams, ScatterParams};
use crate::pad::PadParams;
use crate::random::{NormalParams, UniformParams};
use crate::sort::{KeyValue, SortParams};
use crate::topk::{TopK, TopKParams};

/// The general operations on `ndarray` arrays, as methods of a [`Runner`].
///
/// An array can have any element type and any strides. It is given as a view or by reference, and
/// is never changed. Results are row-major. Keep the runner, since it holds the compiled graphs.
///
/// ```
/// use ndarray::array;
/// use poplar_sim::Runner;
/// use popops::{ArrayOps, SortParams, TopKParams};
///
/// let scores = array![[0.1f32, 0.7, 0.2], [0.9, 0.3, 0.4]];
/// let mut runner = Runner::new();
///
/// let best = runner.top_k(scores.view(), &TopKParams::largest(2))?;
/// assert_eq!(best.indices, array![[1, 2], [0, 2]]);
///
/// let columns = runner.sort(scores.t(), &SortParams::default())?;
/// assert_eq!(columns, array![[0.1, 0.9], [0.3, 0.7], [0.2, 0.4]]);
/// # Ok::<(), poplar_sim::Error>(())
/// ```
pub trait ArrayOps {
    /// Computes an expression in one pass, with `_1` standing for `inputs[0]`, and so on. The
    /// inputs broadcast as in NumPy, and each may have a type of its own.
    ///
    /// ```
    /// use ndarray::{Array2, array};
    /// use poplar_sim::{DType, Runner};
    /// use popops::ArrayOps;
    /// use popops::expr::{_1, _2, cast};
    ///
    /// let pixels = array![[0u8, 100], [200, 255]];
    /// let gains = array![0.5f32, 2.0];
    ///
    /// let expr = cast(_1, DType::F32) * _2;
    /// let out = Runner::new().map(&expr, &[pixels.view().into(), gains.view().into()])?;
    /// let out: Array2<f32> = out.into_ndarray()?;
    /// assert_eq!(out, array![[0.0, 200.0], [100.0, 510.0]]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`map`](crate::map).
    fn map(&mut self, expr: &Expr, inputs: &[AnyView<'_>]) -> Result<AnyArray>;

    /// [`map`](Self::map) for the text of a [`TextExpr`](crate::expr::TextExpr), whose types and
    /// operators are NumPy's.
    ///
    /// ```
    /// use ndarray::array;
    /// use poplar_sim::Runner;
    /// use popops::ArrayOps;
    ///
    /// let pixels = array![0u8, 51, 255];
    /// let out = Runner::new().eval("_1 / 255", &[pixels.view().into()])?;
    /// assert_eq!(out.as_slice::<f64>()?, [0.0, 0.2, 1.0]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the text is not an expression for these types, with a message that points at the place;
    /// or as [`map`](crate::map).
    fn eval(&mut self, text: &str, inputs: &[AnyView<'_>]) -> Result<AnyArray>;

    /// [`eval`](Self::eval), except that column-major inputs give a column-major result, as they do
    /// in NumPy. That saves a transposition, which takes longer than most expressions do.
    ///
    /// ```
    /// use ndarray::array;
    /// use poplar_sim::Runner;
    /// use popops::ArrayOps;
    ///
    /// let x = array![[1i32, 2, 3], [4, 5, 6]];
    /// let out = Runner::new().eval_in_input_order("-_1", &[x.t().into()])?;
    /// assert!(out.is_column_major);
    /// assert_eq!(out.view().typed::<i32>()?, (-&x.t()).into_dyn());
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`eval`](Self::eval).
    fn eval_in_input_order(&mut self, text: &str, inputs: &[AnyView<'_>]) -> Result<OrderedArray>;

    /// A sorted copy of `keys`.
    ///
    /// # Errors
    /// As [`sort`](crate::sort()).
    fn sort<'a, K: HostArray<'a>>(&mut self, keys: K, params: &SortParams) -> Result<K::Owned>;

    /// The indices along the axis that would sort `keys`.
    ///
    /// # Errors
    /// As [`argsort`](crate::argsort).
    fn argsort<'a, K: HostArray<'a>>(
        &mut self,
        keys: K,
        params: &SortParams,
    ) -> Result<Array<u32, K::Dim>>;

    /// Sorted copies of `keys`, and of `values`, which have their shape and any type.
    ///
    /// # Errors
    /// As [`sort_key_value`](crate::sort_key_value).
    fn sort_key_value<'a, K: HostArray<'a>, V: HostArray<'a>>(
        &mut self,
        keys: K,
        values: V,
        params: &SortParams,
    ) -> Result<KeyValue<K::Owned, V::Owned>>;

    /// The `k` best keys along an axis, with their indices.
    ///
    /// # Errors
    /// As [`top_k`](crate::top_k).
    #[expect(clippy::type_complexity, reason = "an alias would hide the result")]
    fn top_k<'a, K: HostArray<'a>>(
        &mut self,
        keys: K,
        params: &TopKParams,
    ) -> Result<TopK<K::Owned, Array<u32, K::Dim>>>;

    /// An array without the reduced axes. Its type follows from the operation, so it is untyped
    /// until [`into_ndarray`](AnyArray::into_ndarray).
    ///
    /// ```
    /// use ndarray::{Array1, array};
    /// use poplar_sim::Runner;
    /// use popops::{ArrayOps, ArrayReduceParams, ReduceOp};
    ///
    /// let image = array![[200u8, 100], [1, 2]];
    /// let rows = ArrayReduceParams::new(ReduceOp::Add, [1]);
    /// let sums: Array1<u64> = Runner::new().reduce(&image, &rows)?.into_ndarray()?;
    /// assert_eq!(sums, array![300, 3]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`reduce`](crate::reduce()).
    fn reduce<'a>(
        &mut self,
        array: impl Into<AnyView<'a>>,
        params: &ArrayReduceParams,
    ) -> Result<AnyArray>;

    /// [`reduce`](Self::reduce), except that a column-major array gives a column-major result, as
    /// it does in NumPy. That saves a transposition, which can take longer than the reduction.
    ///
    /// ```
    /// use ndarray::{Array3, Axis};
    /// use poplar_sim::Runner;
    /// use popops::{ArrayOps, ArrayReduceParams, ReduceOp};
    ///
    /// let x = Array3::from_shape_fn([2, 3, 4], |(i, j, k)| (i + j * k) as i64);
    /// let params = ArrayReduceParams::new(ReduceOp::Add, [0]);
    /// let sums = Runner::new().reduce_in_input_order(x.t(), &params)?;
    /// assert!(sums.is_column_major);
    /// assert_eq!(sums.view().typed::<i64>()?, x.t().sum_axis(Axis(0)).into_dyn());
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`reduce`](Self::reduce).
    fn reduce_in_input_order<'a>(
        &mut self,
        array: impl Into<AnyView<'a>>,
        params: &ArrayReduceParams,
    ) -> Result<OrderedArray>;

    /// The entries of an axis that `indices` name, as NumPy's `take` gives them.
    ///
    /// ```
    /// use ndarray::{Array2, array};
    /// use poplar_sim::Runner;
    /// use popops::{ArrayOps, GatherParams};
    ///
    /// let table = array![[0, 1], [10, 11], [20, 21]];
    /// let rows = Runner::new().gather(&table, &array![-1, 0], &GatherParams::default())?;
    /// let rows: Array2<i32> = rows.into_ndarray()?;
    /// assert_eq!(rows, array![[20, 21], [0, 1]]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`gather`](crate::gather).
    fn gather<'a>(
        &mut self,
        table: impl Into<AnyView<'a>>,
        indices: impl Into<AnyView<'a>>,
        params: &GatherParams,
    ) -> Result<AnyArray>;

    /// A copy of `table` in which each entry that `indices` name is combined with its update.
    ///
    /// ```
    /// use ndarray::array;
    /// use poplar_sim::Runner;
    /// use popops::{ArrayOps, Combine, ScatterParams};
    ///
    /// let params = ScatterParams { axis: 0, combine: Combine::Max };
    /// let table = array![5, 5, 5];
    /// let out = Runner::new().scatter(&table, &array![2, 0, 2], &array![9, 1, 7], &params)?;
    /// assert_eq!(out, array![5, 5, 9]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`scatter`](crate::scatter).
    fn scatter<'a, T: HostArray<'a>>(
        &mut self,
        table: T,
        indices: impl Into<AnyView<'a>>,
        updates: impl Into<AnyView<'a>>,
        params: &ScatterParams,
    ) -> Result<T::Owned>;

    /// A padded or cropped copy of an array.
    ///
    /// ```
    /// use ndarray::array;
    /// use poplar_sim::Runner;
    /// use popops::{ArrayOps, PadMode, PadParams};
    ///
    /// let params = PadParams { amounts: vec![[1, 2]], mode: PadMode::Constant(0.into()) };
    /// assert_eq!(Runner::new().pad(&array![7u8, 8], &params)?, array![0, 7, 8, 0, 0]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`pad`](crate::pad()).
    fn pad<'a, A: HostArray<'a>>(&mut self, array: A, params: &PadParams) -> Result<A::Owned>;

    /// The running sums along an axis. By default they have NumPy's type, so those of any integers
    /// have 64 bits.
    ///
    /// ```
    /// use ndarray::array;
    /// use poplar_sim::Runner;
    /// use popops::{ArrayOps, CumsumParams};
    ///
    /// let sums = Runner::new().cumsum(&array![200u8, 100, 1], &CumsumParams::default())?;
    /// assert_eq!(sums.as_slice::<u64>()?, [200, 300, 301]);
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`cumsum`](crate::cumsum()).
    fn cumsum<'a>(
        &mut self,
        array: impl Into<AnyView<'a>>,
        params: &CumsumParams,
    ) -> Result<AnyArray>;

    /// Uniform random numbers: the first draw of a [`Generator`](crate::Generator) with this seed.
    ///
    /// ```
    /// use poplar_sim::{DType, Runner};
    /// use popops::{ArrayOps, UniformParams};
    ///
    /// let dice = Runner::new().uniform(DType::U8, &[10], 42, &UniformParams::between(1, 7))?;
    /// assert!(dice.as_slice::<u8>()?.iter().all(|die| (1..=6).contains(die)));
    /// # Ok::<(), poplar_sim::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`uniform`](crate::uniform).
    fn uniform(
        &mut self,
        dtype: DType,
        shape: &[usize],
        seed: u64,
        params: &UniformParams,
    ) -> Result<AnyArray>;

    /// [`uniform`](Self::uniform), for normally distributed floats.
    ///
    /// # Errors
    /// As [`normal`](crate::normal).
    fn normal(
        &mut self,
        dtype: DType,
        shape: &[usize],
        seed: u64,
        params: &NormalParams,
    ) -> Result<AnyArray>;
}

impl ArrayOps for Runner {
    fn map(&mut self, expr: &Expr, inputs: &[AnyView<'_>]) -> Result<AnyArray> {
        let operation = expr::MapArrays(expr.clone());
        self.run(&operation, inputs)?.take("out")
    }

    fn eval(&mut self, text: &str, inputs: &[AnyView<'_>]) -> Result<AnyArray> {
        let operation = expr::EvalArrays {
            text: text.to_owned(),
            may_be_column_major: false,
        };
        self.run(&operation, inputs)?.take("out")
    }

    fn eval_in_input_order(&mut self, text: &str, inputs: &[AnyView<'_>]) -> Result<OrderedArray> {
        let operation = expr::EvalArrays {
            text: text.to_owned(),
            may_be_column_major: true,
        };
        OrderedArray::take_from(self.run(&operation, inputs)?)
    }

    fn sort<'a, K: HostArray<'a>>(&mut self, keys: K, params: &SortParams) -> Result<K::Owned> {
        let mut outputs = self.run(&sort::Sort(*params), &[keys.into()])?;
        K::owned(outputs.take("keys")?)
    }

    fn argsort<'a, K: HostArray<'a>>(
        &mut self,
        keys: K,
        params: &SortParams,
    ) -> Result<Array<u32, K::Dim>> {
        let mut outputs = self.run(&sort::Argsort(*params), &[keys.into()])?;
        outputs.take("indices")?.into_ndarray()
    }

    fn sort_key_value<'a, K: HostArray<'a>, V: HostArray<'a>>(
        &mut self,
        keys: K,
        values: V,
        params: &SortParams,
    ) -> Result<KeyValue<K::Owned, V::Owned>> {
        let inputs = [keys.into(), values.into()];
        let mut outputs = self.run(&sort::SortKeyValue(*params), &inputs)?;
        Ok(KeyValue {
            keys: K::owned(outputs.take("keys")?)?,
            values: V::owned(outputs.take("values")?)?,
        })
    }

    fn top_k<'a, K: HostArray<'a>>(
        &mut self,
        keys: K,
        params: &TopKParams,
    ) -> Result<TopK<K::Owned, Array<u32, K::Dim>>> {
        let mut outputs = self.run(&sort::SelectTopK(*params), &[keys.into()])?;
        Ok(TopK {
            values: K::owned(outputs.take("values")?)?,
            indices: outputs.take("indices")?.into_ndarray()?,
        })
    }

    fn reduce<'a>(
        &mut self,
        array: impl Into<AnyView<'a>>,
        params: &ArrayReduceParams,
    ) -> Result<AnyArray> {
        let operation = reduce::ReduceArray {
            params: params.clone(),
            may_be_column_major: false,
        };
        self.run(&operation, &[array.into()])?.take("out")
    }

    fn reduce_in_input_order<'a>(
        &mut self,
        array: impl Into<AnyView<'a>>,
        params: &ArrayReduceParams,
    ) -> Result<OrderedArray> {
        let operation = reduce::ReduceArray {
            params: params.clone(),
            may_be_column_major: true,
        };
        OrderedArray::take_from(self.run(&operation, &[array.into()])?)
    }

    fn gather<'a>(
        &mut self,
        table: impl Into<AnyView<'a>>,
        indices: impl Into<AnyView<'a>>,
        params: &GatherParams,
    ) -> Result<AnyArray> {
        let inputs = [table.into(), indices.into()];
        self.run(&index::GatherArray(*params), &inputs)?.take("out")
    }

    fn scatter<'a, T: HostArray<'a>>(
        &mut self,
        table: T,
        indices: impl Into<AnyView<'a>>,
        updates: impl Into<AnyView<'a>>,
        params: &ScatterParams,
    ) -> Result<T::Owned> {
        let inputs = [table.into(), indices.into(), updates.into()];
        let mut outputs = self.run(&index::ScatterArray(*params), &inputs)?;
        T::owned(outputs.take("out")?)
    }

    fn pad<'a, A: HostArray<'a>>(&mut self, array: A, params: &PadParams) -> Result<A::Owned> {
        let mut outputs = self.run(&pad::PadArray(params.clone()), &[array.into()])?;
        A::owned(outputs.take("out")?)
    }

    fn cumsum<'a>(
        &mut self,
        array: impl Into<AnyView<'a>>,
        params: &CumsumParams,
    ) -> Result<AnyArray> {
        let mut outputs = self.run(&cumsum::CumsumArray(*params), &[array.into()])?;
        outputs.take("out")
    }

    fn uniform(
        &mut self,
        dtype: DType,
        shape: &[usize],
        seed: u64,
        params: &UniformParams,
    ) -> Result<AnyArray> {
        random::first_draw(self, dtype, shape, seed, params.distribution(dtype)?)
    }

    fn normal(
        &mut self,
        dtype: DType,
        shape: &[usize],
        seed: u64,
        params: &NormalParams,
    ) -> Result<AnyArray> {
        random::first_draw(self, dtype, shape, seed, params.distribution(dtype)?)
    }
}
