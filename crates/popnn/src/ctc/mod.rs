//! Exact CTC prefix beam search.
//!
//! There are three ways in, and each is a thin layer over the next:
//!
//! - A [`Decoder`] takes `ndarray` views, and returns the labels.
//! - [`CtcOps`] does the same on a [`Runner`](poplar_sim::Runner) that other operations may share,
//!   for a [`Batch`] of any type and layout.
//! - [`beam_search`] takes tensors, and makes the search part of a larger graph.
//!
//! A [`Vocabulary`] turns the labels into text. Where the text is known, [`AlignOps`] and [`align()`]
//! find when it was said. Labels with times give [`Word`]s, and those give [`Subtitles`].
//!
//! A [`Scoring`] adds a language model, hotwords or a [`Scorer`] of your own to any of the three,
//! and a [`Stream`] takes a recording a chunk at a time.
//!
//! For a graph, make a [`Plan`], lay the input out with [`create_input`], and add the search:
//!
//! ```
//! use poplar_sim::prelude::*;
//! use popnn::Strategy;
//! use popnn::ctc::{self, InputKind, Layout, Params, Plan, Shape};
//!
//! let mut graph = Graph::new(Target::mk2());
//! let mut prog = Sequence::new();
//!
//! let shape = Shape { dtype: DType::F32, frames: 3, batch: 1, classes: 3 };
//! let params = Params { beam_width: 3, top_paths: 2, ..Params::new(InputKind::Probs, 0) };
//! let plan = Plan::new(graph.target(), shape, params, Strategy::Staged)?;
//! let data = ctc::create_input(&mut graph, "probs", &plan, Layout::TimeMajor)?;
//! let paths = ctc::beam_search(&mut graph, &mut prog, &data, None, &plan)?;
//!
//! let input = graph.host_write("probs", &data.typed::<f32>()?)?;
//! let labels = graph.host_read("labels", &paths.labels)?;
//! let mut engine = graph.compile(prog)?;
//! engine.run_with(Io::new().input(&input, &[0.5, 0.3, 0.2, 0.4, 0.35, 0.25, 0.1, 0.2, 0.7]))?;
//! assert_eq!(engine.read(&labels)?, [2, 0, 0, 1, 2, 0]);
//! # Ok::<(), poplar_sim::Error>(())
//! ```

mod align;
mod arrays;
mod batch;
mod decoded;
mod decoder;
mod frames;
mod fused;
mod input;
mod labellings;
mod lookups;
mod output;
mod params;
mod plan;
mod prepare;
mod scoring;
mod search;
mod staged;
mod stream;
mod subtitles;
mod text;
mod trace;
mod variables;
mod vocabulary;
mod windowed;
mod words;

pub use codelets::ctc::align::AlignError;
pub use codelets::ctc::{
    Bound, DataError, DataProblem, InputKind, MAX_BEAM_WIDTH, Outlook, Scorer, ScorerError,
};
pub use codelets::table::{Table, Tables};

pub use self::align::{AlignOps, AlignParams, AlignPlan, Aligned, Texts, align};
pub use self::arrays::CtcOps;
pub use self::batch::{Batch, BatchError};
pub use self::decoded::{Decoded, DecodedTimes};
pub use self::decoder::Decoder;
pub use self::labellings::{Hypothesis, Labellings, Span, Times};
pub use self::lookups::create_tables;
pub use self::params::{Layout, Params, Shape};
pub use self::plan::Plan;
pub use self::scoring::Scoring;
pub use self::search::{beam_search, create_input, scored_beam_search};
pub use self::stream::Stream;
pub use self::subtitles::{Cue, FrameLength, Subtitles, to_ctm};
pub use self::text::{TextError, TextParams, Unit};
pub use self::vocabulary::{Alphabet, SpellingError, Vocabulary, VocabularyError};
pub use self::words::Word;
