//! The variables that hold records, one for each of their columns.

use std::ops::Range;

use codelets::sort::{Positions, RecordFormat};
use poplar_sim::{Graph, Result, Tensor, TensorList, Type};

/// Keys and what follows them. An absent column is an empty tensor.
#[derive(Clone)]
pub(crate) struct Columns {
    pub(crate) keys: Tensor,
    pub(crate) values: Tensor,
    pub(crate) positions: Tensor<u32>,
}

impl Columns {
    /// Unmapped variables for `len` records.
    pub(super) fn new(
        graph: &mut Graph,
        prefix: &str,
        format: RecordFormat,
        len: usize,
    ) -> Result<Self> {
        let keys = graph.variable_of(&format!("{prefix}keys"), format.key, [len])?;
        let values = match format.value {
            Some(dtype) => graph.variable_of(&format!("{prefix}values"), dtype, [len])?,
            None => keys.slice(0..0)?,
        };
        let position_count = match format.positions {
            Positions::None => 0,
            Positions::OfTies | Positions::All => len,
        };
        let positions = graph.variable(&format!("{prefix}positions"), [position_count])?;

        Ok(Self {
            keys,
            values,
            positions,
        })
    }

    /// Some of the records.
    pub(super) fn slice(&self, range: Range<usize>) -> Result<Self> {
        let unless_absent = |column: &Tensor| {
            if column.is_empty() {
                0..0
            } else {
                range.clone()
            }
        };
        Ok(Self {
            keys: self.keys.slice(range.clone())?,
            values: self.values.slice(unless_absent(&self.values))?,
            positions: self.positions.slice(unless_absent(&self.positions))?,
        })
    }

    pub(super) fn map_to_tile(&self, graph: &mut Graph, tile: usize) -> Result<()> {
        graph.map_to_tile(&self.keys, tile)?;
        graph.map_to_tile(&self.values, tile)?;
        graph.map_to_tile(&self.positions, tile)
    }
}

/// A store of the [schedule](super::schedule), for all the rows end to end.
pub(super) struct Store {
    pub(super) row_len: usize,
    pub(super) columns: Columns,
}

impl Store {
    /// From the start of `within` in the first of `rows`, to its end in the last.
    pub(super) fn slice(&self, rows: &Range<usize>, within: &Range<usize>) -> Result<Columns> {
        let start = rows.start * self.row_len + within.start;
        let end = (rows.end - 1) * self.row_len + within.end;
        self.columns.slice(start..end)
    }

    /// Some runs of a row, in one of the columns. Those that are empty are left out.
    pub(super) fn runs<T: Type>(
        &self,
        column: &Tensor<T>,
        row: usize,
        runs: &[Range<usize>],
    ) -> Result<TensorList<T>> {
        if column.is_empty() {
            return Ok(TensorList::new());
        }
        let start = row * self.row_len;
        let runs = runs.iter().filter(|run| !run.is_empty());
        runs.map(|run| column.slice(start + run.start..start + run.end))
            .collect()
    }
}
