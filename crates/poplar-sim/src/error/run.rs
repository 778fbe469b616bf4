//! The failures of a run: bad data, a kernel's fault, a buffer that does not suit, and what strict
//! mode finds.

use super::element::ElementName;
use super::fault::Fault;
use super::unused::UnusedWriter;
use super::vertex::VertexName;
use crate::dtype::DType;

/// Why a run could not start or finish. The engine can run again afterwards.
///
/// The elements of a list field are counted through its rows in turn.
#[derive(thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum RunError {
    /// A kernel returned an error. Of several in one step, this is the one on the lowest tile.
    #[error("{fault} (in {vertex})")]
    Fault { vertex: VertexName, fault: Fault },
    /// A kernel panicked.
    #[error("a kernel failed: {message} (in {vertex})")]
    Panic { vertex: VertexName, message: String },
    /// The program reached an abort step.
    #[error("the program aborted: {message}")]
    Aborted { message: String },
    /// The run's [`Cancellation`](crate::Cancellation) was raised.
    #[error("the run was cancelled")]
    Cancelled,
    /// An input has no data, or a stream no connection.
    #[error("`{name}` has no data; write it to the engine, or connect it to this run")]
    Unconnected { name: String },
    /// An output was read that the last run did not leave in the engine.
    #[error(
        "`{name}` is not in the engine: no run has finished, or the last one wrote it to the caller"
    )]
    NoResult { name: String },
    /// A host buffer does not suit its handle.
    #[error("`{name}` is {dtype} of shape {shape:?}, but {reason}")]
    HostBuffer {
        name: String,
        dtype: DType,
        shape: Vec<usize>,
        reason: String,
    },
    /// In strict mode, a vertex was handed an element that nothing has written.
    #[error(
        "element {element} of field `{field}`, from {source_element}, is undefined (in {vertex}){}",
        UnusedWriter::or(.unused_writer, "")
    )]
    UndefinedInput {
        vertex: VertexName,
        field: &'static str,
        element: usize,
        source_element: ElementName,
        unused_writer: Option<UnusedWriter>,
    },
    /// In strict mode, a vertex left part of an output as it found it.
    #[error("element {element} of output `{field}` was left unwritten (in {vertex})")]
    UnwrittenOutput {
        vertex: VertexName,
        field: &'static str,
        element: usize,
    },
    /// In strict mode, a vertex's result changed with what its outputs or scratch held on entry.
    #[error(
        "element {element} of field `{field}` depends on undefined memory: \
         the kernel reads an output or scratch before writing it (in {vertex})"
    )]
    UndefinedResult {
        vertex: VertexName,
        field: &'static str,
        element: usize,
    },
    /// In strict mode, the host or a branch read an element that nothing has written.
    #[error(
        "`{step}` reads {element}, which is undefined{}",
        UnusedWriter::or(.unused_writer, "")
    )]
    UndefinedRead {
        step: String,
        element: ElementName,
        unused_writer: Option<UnusedWriter>,
    },
    /// In strict mode, two workers of one vertex wrote the same element.
    #[error(
        "workers {first} and {second} both write element {element} of field `{field}` \
         (in {vertex}); a `Workers::Each` kernel runs on every worker at once, so give each its \
         own elements with `cx.share`"
    )]
    WorkersWriteTwice {
        vertex: VertexName,
        field: &'static str,
        element: usize,
        first: usize,
        second: usize,
    },
    /// In strict mode, what one worker of a vertex did depended on what another wrote.
    #[error(
        "worker {reader} reads element {element} of field `{field}`, which worker {writer} writes \
         (in {vertex}); workers run at once with no barrier, so read the old values from a \
         separate `Input`, or use `Workers::Supervisor`"
    )]
    WorkerReadsWrite {
        vertex: VertexName,
        field: &'static str,
        element: usize,
        writer: usize,
        reader: usize,
    },
    /// This computer could not supply the graph's memory.
    #[error("this computer cannot allocate the {bytes} bytes of memory that the graph needs")]
    HostMemory { bytes: usize },
    /// A print step could not write its text.
    #[error("cannot print a tensor: {0}")]
    Print(std::io::Error),
}
