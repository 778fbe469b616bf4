//! The error for a graph that does not fit: what fills the fullest tile, and what would cure it.
//!
//! The facts and the advice are kept apart. The advice speaks to whoever wrote the graph, so a
//! front end whose users cannot change the graph prints the facts and a cure of its own.

use std::fmt::{self, Display, Formatter};

use super::vertex::VertexName;
use crate::profile::Profile;
use crate::profile::display::{Count, Counted, Name};

/// A vertex with more state than this owes it to a table or a list, as pointers take a few words.
const LARGE_STATE_BYTES: u64 = 1024;

/// A tile needs more memory than it has. It prints as its [facts](Self::facts), then its
/// [advice](Self::advice).
///
/// ```
/// use poplar_sim::prelude::*;
///
/// let mut graph = Graph::new(Target::mk2());
/// let table = graph.variable_on::<f32>("table", [1 << 20], 5)?;
/// graph.host_write("table", &table)?;
///
/// let error = graph.compile(Sequence::new()).unwrap_err();
/// let shortage = error.out_of_memory().unwrap();
/// assert_eq!(
///     shortage.facts(),
///     "out of memory: tile 5 needs 4,212,224 bytes at `table`, and has 638,976. \
///      Its largest variables: `table` (4,194,304 bytes)",
/// );
/// assert!(shortage.advice().starts_with("Spread `table` over more tiles"));
/// # Ok::<(), poplar_sim::Error>(())
/// ```
#[non_exhaustive]
pub struct OutOfMemory {
    /// The fullest tile.
    pub tile: usize,
    /// The bytes that it needs at its peak.
    pub needed: u64,
    /// The bytes that it has.
    pub available: u64,
    /// The name of the step at which it peaks.
    pub step: String,
    /// Its few largest variables at that step, largest first, each with its bytes on this tile.
    pub largest: Vec<(String, u64)>,
    /// What is to blame, weightiest first. Curing all of these makes room on this tile at this
    /// step.
    pub causes: Vec<MemoryCause>,
    /// The placement and memory of the whole graph.
    pub profile: Box<Profile>,
}

/// One reason for which a tile is too full. Each has a cure of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MemoryCause {
    /// The tile holds more than an even share of some variables.
    UnevenMapping {
        /// The few of which it holds the largest excess.
        variables: Vec<String>,
    },
    /// The live variables are large even when every tile takes an equal share.
    LargeVariables {
        /// Their bytes on all tiles together.
        total_bytes: u64,
    },
    /// Vertices have fields that lie on other tiles or are scattered, and so need buffers.
    Gather(FieldBytes),
    /// Vertices ask for scratch.
    Scratch(FieldBytes),
    /// A copy overlaps its own source, and so goes through a buffer.
    OverlappingCopy {
        /// The bytes of the buffer on this tile.
        bytes: u64,
    },
    /// The pointers, counts and parameters of vertices, which stay for the whole program.
    VertexState {
        /// The compute set that has the most on this tile.
        compute_set: String,
        /// Its vertices on this tile.
        vertices: usize,
        /// The bytes of their state.
        bytes: u64,
    },
    /// The instructions of exchanges and copies, which stay for the whole program.
    ExchangeCode {
        /// The step that has the most on this tile.
        step: String,
        /// The bytes of its code there.
        bytes: u64,
    },
    /// The target's reserve for code and stacks leaves no room for anything.
    Reserve {
        /// The bytes of the reserve.
        bytes: u64,
    },
}

/// The field that takes the most of some kind of memory on a tile.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldBytes {
    /// Its vertex.
    pub vertex: VertexName,
    /// Its name.
    pub field: &'static str,
    /// What it takes.
    pub bytes: u64,
    /// What all such fields on the tile take together.
    pub tile_bytes: u64,
}

impl OutOfMemory {
    /// The fullest tile, its largest variables, and what else is to blame. It gives no advice, and
    /// has no full stop at its end.
    pub fn facts(&self) -> String {
        let mut sentences = vec![format!(
            "out of memory: tile {} needs {} bytes at `{}`, and has {}",
            self.tile,
            Count(self.needed),
            Name(&self.step),
            Count(self.available),
        )];
        sentences.extend(self.causes.iter().filter_map(MemoryCause::fact));

        let sized =
            |(name, bytes): &(String, u64)| format!("`{}` ({} bytes)", Name(name), Count(*bytes));
        let largest: Vec<String> = self.largest.iter().map(sized).collect();
        sentences.push(if largest.is_empty() {
            "It holds no variables".into()
        } else {
            format!("Its largest variables: {}", largest.join(", "))
        });
        sentences.join(". ")
    }

    /// How the author of the graph can cure each of the [causes](Self::causes).
    pub fn advice(&self) -> String {
        let cures: Vec<String> = self.causes.iter().map(MemoryCause::cure).collect();
        cures.join(". ")
    }
}

impl MemoryCause {
    /// A sentence on the cause, unless the list of the largest variables already says it.
    fn fact(&self) -> Option<String> {
        Some(match self {
            Self::UnevenMapping { .. } => return None,
            Self::LargeVariables { total_bytes } => format!(
                "The live variables take {} bytes on all tiles together",
                Count(*total_bytes)
            ),
            Self::Gather(field) => field.sentence("an exchange buffer"),
            Self::Scratch(field) => field.sentence("scratch"),
            Self::OverlappingCopy { bytes } => format!(
                "The copy overlaps its own source, and needs a buffer of {} bytes",
                Count(*bytes)
            ),
            Self::VertexState {
                compute_set,
                vertices,
                bytes,
            } => format!(
                "`{}` has {} there, with {} bytes of vertex state",
                Name(compute_set),
                Counted(*vertices, "vertex", "vertices"),
                Count(*bytes),
            ),
            Self::ExchangeCode { step, bytes } => format!(
                "`{}` has {} bytes of exchange code there",
                Name(step),
                Count(*bytes)
            ),
            Self::Reserve { bytes } => format!("Code and stacks take {} bytes", Count(*bytes)),
        })
    }

    fn cure(&self) -> String {
        match self {
            Self::UnevenMapping { variables } => {
                let quoted = |name: &String| format!("`{}`", Name(name));
                let names: Vec<String> = variables.iter().map(quoted).collect();
                format!(
                    "Spread {} over more tiles, as `map_linearly` does, and give each tile the \
                     vertices for its own part. An operation's vertices and results follow the \
                     mapping of its input",
                    names.join(", ")
                )
            }
            Self::LargeVariables { .. } => {
                "Use more tiles or chips, a narrower type, or smaller sizes".into()
            }
            Self::Gather(FieldBytes { field, .. }) => format!(
                "A tile must hold every field of its vertices whole, wherever the data is mapped. \
                 Share the work among vertices on more tiles, or in more compute sets, each with \
                 a part of `{field}`"
            ),
            Self::Scratch(FieldBytes { field, .. }) => format!(
                "Give the vertex a shorter `{field}`, by working in blocks or by sharing its work \
                 among vertices on more tiles"
            ),
            Self::OverlappingCopy { .. } => {
                "Spread its destination over more tiles, or copy it in several parts".into()
            }
            Self::VertexState {
                vertices, bytes, ..
            } if *bytes > LARGE_STATE_BYTES * *vertices as u64 => {
                "Shorten the `Table` and list fields there: give each vertex only the entries \
                 that it uses, and connect equal rows with `TensorList::rows`"
                    .into()
            }
            Self::VertexState { .. } => {
                "Use fewer vertices that each do more, or put them on more tiles".into()
            }
            Self::ExchangeCode { .. } => {
                "Move fewer and longer pieces, or regular ones that one view describes, and put \
                 steps that repeat in a loop"
                    .into()
            }
            Self::Reserve { .. } => {
                "Raise the target's `bytes_per_tile`, or lower its `code_bytes` and `stack_bytes`"
                    .into()
            }
        }
    }
}

impl FieldBytes {
    fn sentence(&self, memory: &str) -> String {
        let mut sentence = format!(
            "Field `{}` of {}, needs {memory} of {} bytes",
            self.field,
            self.vertex,
            Count(self.bytes)
        );
        if self.tile_bytes > self.bytes {
            sentence += &format!(" ({} with the other fields there)", Count(self.tile_bytes));
        }
        sentence
    }
}

impl Display for OutOfMemory {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}. {}", self.facts(), self.advice())
    }
}

impl std::error::Error for OutOfMemory {}
