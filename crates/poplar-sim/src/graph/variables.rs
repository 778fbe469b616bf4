//! Making variables, constants and clones.
//!
//! A variable is a row-major array with a tile for each element. The graph holds no values for it,
//! apart from those that it starts with.

use std::sync::Arc;

use rangemap::RangeSet;

use super::tile_runs::TileRuns;
use super::{Graph, InitialValue};
use crate::dtype::{DType, Element, Type};
use crate::error::{Result, require};
use crate::tensor::view::{PerAxis, Piece, TensorView};
use crate::tensor::{Tensor, check_shape};

/// A variable or a constant, as the user made and mapped it.
pub(crate) struct DeclaredVariable {
    pub(crate) name: String,
    pub(crate) layer: Option<Arc<str>>,
    pub(crate) dtype: DType,
    pub(crate) shape: PerAxis,
    pub(crate) is_constant: bool,
    /// The tile of each run of elements.
    pub(crate) tiles: TileRuns,
    /// Where two of these overlap, the later wins.
    pub(crate) initial: Vec<InitialValue>,
}

impl DeclaredVariable {
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether every element has been given an initial value.
    pub(crate) fn is_initialised(&self) -> bool {
        let mut given = RangeSet::new();
        for value in &self.initial {
            value.for_each_run(|run| given.insert(run));
        }
        given.gaps(&(0..self.len())).next().is_none()
    }
}

/// How a clone lays its elements out in memory. In either, repeated elements become separate ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CloneOrder {
    /// As the source does, so that an element-wise operation between the two rearranges nothing.
    #[default]
    Preserve,
    /// Row-major in the source's shape.
    RowMajor,
}

impl Graph {
    /// New row-major storage, on no tile yet, with undefined contents.
    ///
    /// # Errors
    /// If the shape is past the [limits](crate::limits).
    pub fn variable<T: Element>(
        &mut self,
        name: &str,
        shape: impl AsRef<[usize]>,
    ) -> Result<Tensor<T>> {
        self.variable_of(name, T::DTYPE, shape)?.typed()
    }

    /// [`variable`](Self::variable), for a type chosen at run time.
    ///
    /// # Errors
    /// If the shape is past the [limits](crate::limits).
    pub fn variable_of(
        &mut self,
        name: &str,
        dtype: DType,
        shape: impl AsRef<[usize]>,
    ) -> Result<Tensor> {
        let shape = shape.as_ref();
        check_shape("variable", shape)?;

        let variable = self.variables.push_and_get_key(DeclaredVariable {
            name: self.path(name),
            layer: self.layer.clone(),
            dtype,
            shape: shape.into(),
            is_constant: false,
            tiles: TileRuns::new(),
            initial: Vec::new(),
        });
        let view = TensorView::of_variable(variable, shape);
        Ok(Tensor::new(self.id, dtype, view))
    }

    /// A variable that lies wholly on one tile.
    ///
    /// # Errors
    /// If the shape is past the [limits](crate::limits), or there is no such tile.
    pub fn variable_on<T: Element>(
        &mut self,
        name: &str,
        shape: impl AsRef<[usize]>,
        tile: usize,
    ) -> Result<Tensor<T>> {
        let tensor = self.variable(name, shape)?;
        self.map_to_tile(&tensor, tile)?;
        Ok(tensor)
    }

    /// Read-only storage with these values in row-major order. It needs tiles like any variable.
    ///
    /// # Errors
    /// If the values do not fill the shape.
    pub fn constant<T: Element>(
        &mut self,
        name: &str,
        shape: impl AsRef<[usize]>,
        values: &[T],
    ) -> Result<Tensor<T>> {
        let variable = self.variables.next_key();
        let tensor = self.variable(name, shape)?;
        self.set_initial_value(&tensor, values)?;
        self.variables[variable].is_constant = true;
        Ok(tensor)
    }

    /// A constant of one element on one tile. [Broadcast](Tensor::broadcast_to) it to fill a shape.
    ///
    /// # Errors
    /// If there is no such tile.
    pub fn scalar_constant<T: Element>(
        &mut self,
        name: &str,
        value: T,
        tile: usize,
    ) -> Result<Tensor<T>> {
        let tensor = self.constant(name, [], &[value])?;
        self.map_to_tile(&tensor, tile)?;
        Ok(tensor)
    }

    /// New storage of a tensor's type and shape, each element on the tile of its counterpart and in
    /// the same memory order. Values are not copied.
    ///
    /// # Errors
    /// If the tensor belongs to another graph.
    pub fn clone_like<T: Type>(&mut self, name: &str, source: &Tensor<T>) -> Result<Tensor<T>> {
        let clone = self.clone_as(name, source, source.dtype(), CloneOrder::Preserve)?;
        Ok(source.with_view(clone.raw.view))
    }

    /// [`clone_like`](Self::clone_like), with a choice of type and of memory order.
    ///
    /// # Errors
    /// If the tensor belongs to another graph.
    pub fn clone_as<T: Type>(
        &mut self,
        name: &str,
        source: &Tensor<T>,
        dtype: DType,
        order: CloneOrder,
    ) -> Result<Tensor> {
        self.check_owner("clone", source.raw.graph, "tensor")?;
        let variable = self.variables.next_key();
        let mut clone = self.variable_of(name, dtype, source.shape())?;
        if order == CloneOrder::Preserve {
            clone = clone.with_view(source.view().fresh_alike(variable, &mut 0));
        }

        self.map_alike(clone.view(), source.view());
        Ok(clone)
    }

    /// Whether some element of the tensor is a constant.
    pub fn contains_constant<T: Type>(&self, tensor: &Tensor<T>) -> bool {
        let is_constant = |piece: &Piece| self.variables[piece.variable].is_constant;
        tensor.raw.graph == self.id && tensor.view().pieces().iter().any(is_constant)
    }

    /// Checks that a tensor can be written: it is this graph's, and has no constant and no element
    /// twice.
    ///
    /// # Errors
    /// If it cannot. The message begins with `operation`.
    pub fn check_writeable<T: Type>(
        &self,
        operation: &'static str,
        tensor: &Tensor<T>,
    ) -> Result<()> {
        self.check_owner(operation, tensor.raw.graph, "tensor")?;
        require!(
            !self.contains_constant(tensor),
            operation,
            "`{}` is a constant",
            self.name_of(tensor)
        );
        require!(
            !tensor.contains_aliases(),
            operation,
            "the view of `{}` repeats elements",
            self.name_of(tensor)
        );
        Ok(())
    }

    /// The name of the first variable in a tensor of this graph.
    pub(crate) fn name_of<T: Type>(&self, tensor: &Tensor<T>) -> &str {
        if tensor.is_empty() {
            return "(empty)";
        }
        &self.variables[tensor.view().element(0).variable].name
    }
}
