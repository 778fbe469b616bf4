//! Fast, exact CTC beam search and non-maximum suppression, built on [`poplar_sim`].
//!
//! For the answer alone, give an `ndarray` view to a [`ctc::Decoder`] or an [`nms::Suppressor`]:
//!
//! ```
//! use popnn::nms::{NmsParams, Suppressor};
//!
//! let boxes = ndarray::array![[0.0f32, 0.0, 10.0, 10.0], [1.0, 0.0, 11.0, 10.0]];
//! let scores = ndarray::array![0.8, 0.9];
//! let kept = Suppressor::new(NmsParams::default())?.filter(boxes.view(), scores.view())?;
//! assert_eq!((kept.len(), kept[0].index), (1, 1));
//! # Ok::<(), popnn::Error>(())
//! ```
//!
//! Both are thin layers over graph operations, [`ctc::beam_search`] and [`nms::nms`], which run on any target
//! and chain with those of [`popops`], [`log_softmax`] and [`max_and_argmax`].

mod argmax;
pub mod ctc;
pub mod lm;
pub mod nms;
mod softmax;
mod strategy;

pub use poplar_sim::{Error, Result};

pub use self::argmax::{MaxAndArgMax, max_and_argmax};
pub use self::softmax::{log_softmax, log_softmax_in_place};
pub use self::strategy::Strategy;
