//! What a search knows of a labelling besides its sound.
//!
//! A [`Scorer`] is a state machine over labels, each step of which gives a *bonus*. A beam's *rank*
//! is its acoustic log-probability plus its bonuses so far, and the search keeps the beams of the
//! highest ranks. [`AnyScorer`] hides the scorer's type, so that one kernel serves them all.

use std::fmt;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut, from_bytes, from_bytes_mut};

use crate::table::Tables;

/// Adds a bonus to a labelling for each of its labels, and one for its end.
///
/// Its methods run inside a vertex. The value itself holds only a few weights, and any data lies in
/// [`Tables`]. A method that reads those returns `None` as soon as a read does. On an IPU it is then
/// called again, when the bytes have arrived, so it must depend on nothing but its arguments.
///
/// A bonus is in natural logs. It may be −∞, which forbids the labelling.
///
/// **Bounds** let the search skip extensions that cannot win, and the tighter they are the more it
/// skips. True ones never change the result, and +∞ is always true. One that is too low may lose
/// paths unnoticed, though a run fails if it meets a bonus that exceeds its bound.
pub trait Scorer: Copy + Send + Sync + 'static {
    /// What it remembers of the labels so far. Two labellings whose states have the same bytes get
    /// the same bonuses from there on. It is aligned to at most 8 bytes.
    type State: Pod;

    /// The state of the empty labelling.
    fn start(&self) -> Self::State;

    /// Moves a state on by one label, and returns that label's bonus.
    fn step(&self, tables: &Tables<'_>, state: &mut Self::State, label: u32) -> Option<f32>;

    /// The bonus for ending a labelling in this state. It needs no bound.
    fn finish(&self, tables: &Tables<'_>, state: &Self::State) -> Option<f32> {
        let _ = (tables, state);
        Some(0.0)
    }

    /// The greatest [`Bound::most`] of any label.
    fn max_bonus(&self) -> f32;

    /// The bound on one label's bonus, in any state.
    fn bound(&self, tables: &Tables<'_>, label: u32) -> Option<Bound> {
        let _ = (tables, label);
        Some(Bound::new(self.max_bonus()))
    }

    /// What is known in advance of the next label's bonus, in one state.
    fn outlook(&self, state: &Self::State) -> Outlook {
        let _ = state;
        Outlook::default()
    }

    /// The worker cycles of a typical [`step`](Self::step) on an IPU, apart from its reads.
    fn step_cycles(&self) -> u64 {
        /// Our count for a step that loads a state, does a little arithmetic and stores a state.
        const SIMPLE_STEP: u64 = 20;
        SIMPLE_STEP
    }
}

/// A promise about the bonus of one label, which an [`Outlook`] may adjust.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bound {
    /// The bonus is at most this, apart from any refund.
    pub most: f32,
    /// Whether the bonus may exceed `most`, by up to the state's [deposit](Outlook::deposit).
    pub refunds: bool,
    /// A bit for each of up to 32 groups that the label is in, such as one for its first letter. An
    /// outlook says nothing of a label that is in none.
    pub groups: u32,
}

/// What one state says of the next label's bonus. The default says nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outlook {
    /// What the labels so far were charged in advance, and the next may give back. A model of words
    /// charges an unfinished word by a guess, for example, and corrects it at the word's end.
    pub deposit: f32,
    /// A bit for each [group](Bound::groups) of labels that may do well here.
    pub expected: u32,
    /// The most that a label in one of those groups can gain.
    pub if_expected: f32,
    /// The most that a label which is only in other groups can gain.
    pub otherwise: f32,
}

impl Default for Outlook {
    fn default() -> Self {
        Self {
            deposit: 0.0,
            expected: u32::MAX,
            if_expected: f32::INFINITY,
            otherwise: f32::INFINITY,
        }
    }
}

impl Bound {
    /// The bound of a label that is in no group and refunds nothing.
    pub fn new(most: f32) -> Self {
        Self {
            most,
            refunds: false,
            groups: 0,
        }
    }

    /// The most that the bonus can be in a state with this outlook.
    #[inline(always)]
    pub fn given(self, outlook: Outlook) -> f32 {
        let most = self.most + if self.refunds { outlook.deposit } else { 0.0 };
        match (self.groups, self.groups & outlook.expected) {
            (0, _) => most,
            (_, 0) => most.min(outlook.otherwise),
            _ => most.min(outlook.if_expected),
        }
    }
}

/// A [`Scorer`] of any type. Clones of one are equal, and no others are.
#[derive(Clone)]
pub struct AnyScorer(pub(super) Arc<dyn ErasedScorer>);

impl AnyScorer {
    /// Hides the type of a scorer.
    pub fn new(scorer: impl Scorer) -> Self {
        Self(Arc::new(Erased(scorer)))
    }

    /// The words of its state.
    pub fn state_words(&self) -> usize {
        self.0.state_words()
    }

    /// Its [`Scorer::max_bonus`].
    pub fn max_bonus(&self) -> f32 {
        self.0.max_bonus()
    }
}

impl PartialEq for AnyScorer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for AnyScorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AnyScorer").finish_non_exhaustive()
    }
}

/// [`Scorer`], with each state as some words of memory.
pub(super) trait ErasedScorer: Send + Sync {
    fn state_words(&self) -> usize;
    fn start(&self, state: &mut [u32]);
    fn step(&self, tables: &Tables, state: &[u32], label: u32, next: &mut [u32]) -> Option<f32>;
    /// Its numbers are not NaN, and its deposit is finite and not negative.
    fn outlook(&self, state: &[u32]) -> Outlook;
    fn finish(&self, tables: &Tables, state: &[u32]) -> Option<f32>;
    fn max_bonus(&self) -> f32;
    fn bound(&self, tables: &Tables, label: u32) -> Option<Bound>;
    fn step_cycles(&self) -> u64;
}

struct Erased<S>(S);

impl<S: Scorer> Erased<S> {
    #[inline(always)]
    fn state(words: &[u32]) -> &S::State {
        const { assert!(align_of::<S::State>() <= align_of::<u64>()) };
        from_bytes(&cast_slice(words)[..size_of::<S::State>()])
    }

    /// The bytes past a state's end are never written, and so stay zero.
    #[inline(always)]
    fn state_mut(words: &mut [u32]) -> &mut S::State {
        from_bytes_mut(&mut cast_slice_mut(words)[..size_of::<S::State>()])
    }
}

impl<S: Scorer> ErasedScorer for Erased<S> {
    fn state_words(&self) -> usize {
        size_of::<S::State>().next_multiple_of(size_of::<u64>()) / size_of::<u32>()
    }

    fn start(&self, state: &mut [u32]) {
        *Self::state_mut(state) = self.0.start();
    }

    fn step(&self, tables: &Tables, state: &[u32], label: u32, next: &mut [u32]) -> Option<f32> {
        let next = Self::state_mut(next);
        *next = *Self::state(state);
        self.0.step(tables, next, label)
    }

    fn outlook(&self, state: &[u32]) -> Outlook {
        let outlook = self.0.outlook(Self::state(state));
        Outlook {
            deposit: if outlook.deposit > 0.0 {
                outlook.deposit.min(f32::MAX)
            } else {
                0.0
            },
            if_expected: outlook.if_expected.min(f32::INFINITY),
            otherwise: outlook.otherwise.min(f32::INFINITY),
            ..outlook
        }
    }

    fn finish(&self, tables: &Tables, state: &[u32]) -> Option<f32> {
        self.0.finish(tables, Self::state(state))
    }

    fn max_bonus(&self) -> f32 {
        self.0.max_bonus()
    }

    fn bound(&self, tables: &Tables, label: u32) -> Option<Bound> {
        self.0.bound(tables, label)
    }

    fn step_cycles(&self) -> u64 {
        self.0.step_cycles()
    }
}
