//! CTC decoding and alignment.
//!
//! A `Decoder` holds what its caller asked for. What the tokens mean depends on the number of
//! classes, which only the data shows, so `meanings` settles that at a call.

mod decoder;
mod labelling;
mod meanings;
mod sources;
mod stream;

pub(crate) use self::decoder::Decoder;
pub(crate) use self::labelling::{Labelling, subtitles};
pub(crate) use self::sources::LanguageModel;
pub(crate) use self::stream::Stream;
use crate::errors::Names;

const NAMES: Names = &[
    ("the beam width is", "beam_width is"),
    ("top paths are not", "top_paths are not"),
    ("the beam width of", "the beam_width of"),
    ("the margin is", "margin is"),
    ("the spelling cost is", "spelling_cost is"),
    ("the hotword weight is", "hotword_weight is"),
    (
        "a frame must last more than 0 seconds",
        "frame_seconds must be more than 0",
    ),
];
