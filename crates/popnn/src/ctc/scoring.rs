//! A scorer together with the tables that it reads.

use std::fmt;
use std::sync::Arc;

use codelets::ctc::{AnyScorer, Scorer};
use codelets::table::MAX_TABLES;
use poplar_sim::{Result, require};

use super::params::OPERATION;

/// What ranks labellings besides their sound: a [`Scorer`], and the tables that it reads.
///
/// [`Scoring::text`] makes one for a language model and hotwords. Clones share their memory, and a
/// [`Runner`](poplar_sim::Runner) reuses its graphs for a clone, but not for another that is alike.
///
/// This scorer gives each label the bonus that a table has for it:
///
/// ```
/// use popnn::ctc::{Decoder, InputKind, Params, Scorer, Scoring, Table, Tables};
///
/// #[derive(Clone, Copy)]
/// struct Bias;
///
/// impl Scorer for Bias {
///     type State = ();
///
///     fn start(&self) {}
///
///     fn step(&self, tables: &Tables<'_>, _: &mut (), label: u32) -> Option<f32> {
///         tables.get(0).read(label as usize * size_of::<f32>())
///     }
///
///     fn max_bonus(&self) -> f32 {
///         0.0
///     }
/// }
///
/// let bonuses = [0.0f32, -2.0, 0.0].map(f32::to_ne_bytes).concat();
/// let scoring = Scoring::new(Bias).with_table(bonuses);
/// let mut decoder = Decoder::new(Params::new(InputKind::Probs, 0))?.with_scoring(scoring);
///
/// let probs = ndarray::array![[0.1f32, 0.5, 0.4]];
/// assert_eq!(decoder.decode(probs.view())?[0].labels, [2]);
/// # Ok::<(), popnn::Error>(())
/// ```
#[derive(Clone)]
pub struct Scoring {
    pub(super) scorer: AnyScorer,
    tables: Vec<Arc<dyn AsRef<[u8]> + Send + Sync>>,
    /// The classes that the data must have, if that is known.
    pub(super) classes: Option<usize>,
}

impl Scoring {
    /// A scorer with no tables yet.
    pub fn new(scorer: impl Scorer) -> Self {
        Self {
            scorer: AnyScorer::new(scorer),
            tables: Vec::new(),
            classes: None,
        }
    }

    /// Adds the next table, of at most four. On `host` it is read where it lies, and on an IPU it is
    /// spread over tiles.
    #[must_use]
    pub fn with_table(mut self, bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Self {
        self.tables.push(Arc::new(bytes));
        self
    }

    /// The bytes of each table.
    pub fn tables(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.tables.iter().map(|table| (**table).as_ref())
    }

    /// Checks that it suits data of so many classes.
    pub(super) fn check(&self, classes: usize) -> Result<()> {
        let tables = self.tables.len();
        require!(
            tables <= MAX_TABLES,
            OPERATION,
            "a scorer may have {MAX_TABLES} tables, and this one has {tables}"
        );
        let expected = self.classes.unwrap_or(classes);
        require!(
            expected == classes,
            OPERATION,
            "the data has {classes} classes, but the scorer's vocabulary has {expected}"
        );
        require!(
            !self.scorer.max_bonus().is_nan(),
            OPERATION,
            "the scorer's greatest bonus is NaN"
        );
        Ok(())
    }
}

/// What a graph depends on is the scorer and the sizes of the tables, whose bytes are its inputs.
impl PartialEq for Scoring {
    fn eq(&self, other: &Self) -> bool {
        let other_sizes = other.tables().map(<[u8]>::len);
        self.scorer == other.scorer && self.tables().map(<[u8]>::len).eq(other_sizes)
    }
}

impl fmt::Debug for Scoring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = Vec::from_iter(self.tables().map(<[u8]>::len));
        f.debug_struct("Scoring")
            .field("table_bytes", &sizes)
            .finish_non_exhaustive()
    }
}
