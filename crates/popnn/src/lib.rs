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
//! and chain with those of [`popops`] and [`poplin`]. The layers of networks are here too: [`softmax()`],
//! [`log_softmax`], [`max_and_argmax`], [`layer_norm`], [`group_norm`], [`batch_norm`] and [`pool()`].

mod argmax;
pub mod ctc;
pub mod lm;
pub mod nms;
mod norm;
mod pool;
mod rows;
mod softmax;
mod strategy;

pub use poplar_sim::{Error, Result};

pub use self::argmax::{MaxAndArgMax, max_and_argmax};
pub use self::norm::{
    Affine, GroupNormParams, LayerNormParams, Moments, batch_norm, group_norm, layer_norm, rms_norm,
};
pub use self::pool::{PoolParams, Pooling, pool};
pub use self::softmax::{log_softmax, log_softmax_in_place, softmax};
pub use self::strategy::Strategy;
