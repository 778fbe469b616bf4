//! The control program, as instructions with jumps.

use std::ops::Range;

use crate::DType;
use crate::strided::Block;

/// The programs, one after another.
#[derive(Default)]
pub(crate) struct Code {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) entries: Vec<usize>,
    /// Each loop's instructions. The last is the jump back.
    pub(crate) loops: Vec<Range<usize>>,
    pub(crate) counters: usize,
}

pub(crate) struct Instruction {
    pub(crate) step: Option<usize>,
    pub(crate) action: Action,
}

pub(crate) enum Action {
    Run,
    Receive {
        port: usize,
    },
    Send {
        port: usize,
    },
    Print {
        title: String,
        dtype: DType,
        shape: Vec<usize>,
    },
    /// Each piece is a variable and elements of it.
    Undefine(Vec<(u32, Block<1>)>),
    StartCount {
        counter: usize,
        count: u64,
    },
    /// Jumps back until the counter runs out.
    Count {
        counter: usize,
        to: usize,
    },
    Jump {
        to: usize,
    },
    /// The cases are sorted by value.
    Switch {
        control: Scalar,
        cases: Vec<(i64, usize)>,
        default: usize,
    },
    ChangeFloat {
        mask: u32,
        bits: u32,
    },
    SaveFloat(Scalar),
    RestoreFloat(Scalar),
    Abort(String),
    Exit,
}

#[derive(Clone, Copy)]
pub(crate) struct Scalar {
    pub(crate) variable: u32,
    pub(crate) element: usize,
    pub(crate) dtype: DType,
}
