//! The search of one entry in a memory that outlasts its vertices, a window of frames at a time.
//!
//! This serves a stream, an entry whose frames do not fit its tile, and a scorer whose tables lie on
//! other tiles. For the last, a vertex may [stall](crate::table), and must then be run again once
//! its requests have been answered. Running one that has not stalled again changes nothing.

use bytemuck::cast_slice_mut;
use poplar_sim::prelude::*;

use super::trails::Trail;
use crate::ctc::cost;
use crate::ctc::format::SearchFormat;
use crate::ctc::scorer::AnyScorer;
use crate::ctc::serial::{Ending, Search, Stop, Window};
use crate::table::{LineCache, Sharding, Tables};

/// Finding the arrays in a search's memory, and saving its scalars afterwards.
const OPEN_SEARCH: u64 = 80;

codelet! {
    /// Sets up a search, with the empty labelling as its one beam.
    pub struct StartSearch {
        /// [`search_len`](crate::ctc::search_len) long.
        memory: Output<u64>,
        /// The scorer, if there is one.
        scorer: Table<AnyScorer>,
        /// What to search for.
        format: Param<SearchFormat>,
    }
}

impl Codelet for StartSearch {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        Search::start(v.memory, v.format, v.scorer.first());
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::moving(target, 2 * n.memory) + OPEN_SEARCH
    }
}

codelet! {
    /// Takes a search through the valid frames of a window.
    pub struct AdvanceSearch {
        /// The window's frames as they came.
        frames: InputList<Dyn>,
        /// The same, prepared.
        prepared: Input<u32>,
        /// The time of the first.
        first: InputScalar<u32>,
        /// The time at which the entry's frames end, within the window or not.
        end: InputScalar<u32>,
        /// The search.
        memory: InOut<u64>,
        /// The history of the window's frames. That of a frame past the end is left as it is.
        history: InOut<u32>,
        /// The whole of each of the scorer's tables, unless there is a `sharding`.
        tables: InputList<u8>,
        /// With a `sharding`, [`CACHE_WORDS`](crate::table::CACHE_WORDS) that start as zeros.
        cache: InOut<u32>,
        /// Its slots for each shard, which start as zeros too.
        requests: InOut<u32>,
        /// From each shard, a line for each of those slots.
        answers: InputList<u32>,
        /// Whether it has stalled.
        is_stalled: InOutScalar<Bool>,
        /// How the tables are spread over tiles, if they are.
        sharding: Param<Option<Sharding>>,
        /// The scorer, if there is one.
        scorer: Table<AnyScorer>,
        /// What to search for.
        format: Param<SearchFormat>,
    }
}

impl Codelet for AdvanceSearch {
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let tables = Tables::of_vertex(v.tables, v.sharding, v.cache, v.requests, v.answers)?;
        let mut search = Search::open(v.memory, v.format, v.scorer.first(), &tables);

        let room = v.prepared.len() / v.format.frames.prepared_words();
        let window = Window {
            frames: v.frames,
            prepared: v.prepared,
            history: v.history,
            first: v.first,
            count: room.min(v.end.saturating_sub(v.first) as usize),
        };
        let outcome = search.take_frames(simd.level(), cx, window);
        *v.is_stalled = has_stalled(outcome, &tables)?.into();
        cx.report_cycles(cost::serial(1, OPEN_SEARCH) + search.close());
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        cost::serial(n.frames.rows, cost::typical_serial_frame(n.format))
    }
}

codelet! {
    /// Finds the best paths of a search. The fields for its tables are those of [`AdvanceSearch`].
    pub struct ChoosePaths {
        /// The search.
        memory: InOut<u64>,
        /// A [`Trail`] for each path that is wanted.
        trails: Output<u32>,
        /// The log-probability of each.
        log_probs: Output<f32>,
        /// The total of each.
        totals: Output<f32>,
        /// The whole tables.
        tables: InputList<u8>,
        /// The lines that have been fetched.
        cache: InOut<u32>,
        /// The slots for requests.
        requests: InOut<u32>,
        /// The answers to them.
        answers: InputList<u32>,
        /// Whether it has stalled, in which case the paths are not there yet.
        is_stalled: InOutScalar<Bool>,
        /// How the tables are spread over tiles, if they are.
        sharding: Param<Option<Sharding>>,
        /// The scorer, if there is one.
        scorer: Table<AnyScorer>,
        /// What to search for.
        format: Param<SearchFormat>,
        /// Whether the labellings end here. If not, they go by their ranks, and the search can go on.
        is_final: Param<bool>,
    }
}

impl Codelet for ChoosePaths {
    fn compute<S: Simd>(simd: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let tables = Tables::of_vertex(v.tables, v.sharding, v.cache, v.requests, v.answers)?;
        let mut search = Search::open(v.memory, v.format, v.scorer.first(), &tables);
        let is_stalled = v.is_final && has_stalled(search.finish(), &tables)?;
        *v.is_stalled = is_stalled.into();

        let paths = v.log_probs.len();
        let trails: &mut [Trail] = cast_slice_mut(v.trails);
        let mut write = |path: usize, ending: Ending| {
            trails[path] = Trail::from(ending.place);
            v.log_probs[path] = ending.log_prob;
            v.totals[path] = ending.total;
        };
        if is_stalled {
            (0..paths).for_each(|path| write(path, Ending::NONE));
        } else {
            let endings = (0..paths).zip(search.endings(simd.level()));
            endings.for_each(|(path, ending)| write(path, ending));
        }

        cx.report_cycles(choosing_cycles(v.format) + search.close());
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        choosing_cycles(n.format)
    }
}

fn choosing_cycles(format: SearchFormat) -> u64 {
    let add_bases = 2 * u64::from(format.frames.f64_slowdown);
    let each_path = add_bases + cost::UNPACK;
    OPEN_SEARCH
        + cost::sort(format.frames.width as usize)
        + cost::serial(format.top_paths as usize, each_path)
}

fn has_stalled(outcome: Result<(), Stop>, tables: &Tables<'_>) -> Result<bool, Fault> {
    match outcome {
        Ok(()) => {
            tables.cache.iter().for_each(LineCache::withdraw_requests);
            Ok(false)
        }
        Err(Stop::Stalled) => Ok(true),
        Err(Stop::Failed(fault)) => Err(fault),
    }
}
