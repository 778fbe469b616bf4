//! Takes the beams through one frame, in parts that the staged plan can give to different tiles.
//!
//! Each beam either stays as it is, which is its *copy*, or gains a label, which is an *extension*.
//! Those are the frame's *candidates*. Candidates that spell the same labels are merged, and the
//! best are the frame's *winners*, which become the next beams.
//!
//! | module | job |
//! | --- | --- |
//! | `candidate` | the one order of the candidates, and which of them can matter |
//! | `beam` | a beam, and its links to the beams that are one label longer |
//! | `score` | the probabilities of copies and extensions |
//! | `advance` | winners become beams |

mod advance;
mod beam;
mod candidate;
mod score;

pub(super) use self::advance::Beams;
pub use self::beam::{Beam, Paths};
pub(super) use self::candidate::beams_worth_extending;
pub use self::candidate::{Candidate, Origin, extension_count};
pub(super) use self::score::{extension_total, generate_copies, merge};
