//! The programs of a kernel, which all give the same bits, and the choice among them.
//!
//! The *stepwise* program has a step for each operation. It is what a tile is charged for, and it
//! takes any block and any floating-point behaviour. The others [fuse](super::fuse) steps into
//! chains and pairs, and are faster where they can run.

use std::ops::Range;

use fearless_simd::Level;

use super::broadcast::RunPattern;
use super::cuts::BlockCuts;
use super::fuse::{Fusion, fuse};
use super::link::group_bytes;
use super::pair::MIN_PAIR_ROW_BYTES;
use super::schedule::{Definition, KernelOutput, KernelProgram, schedule};
use super::step::{Action, Area, KernelStep, held_as};

/// With more steps than this, a chain saves more than it costs to gather its broadcast inputs.
const MAX_UNCHAINED_STEPS: usize = 2;

#[derive(Debug)]
pub(super) struct KernelPrograms {
    pub stepwise: KernelProgram,
    fused: FusedProgram,
    /// These read broadcast inputs where they lie. A later one takes shorter rows.
    by_rows: Vec<FusedProgram>,
    /// Whether `fused` writes the one output round the caches.
    streams: bool,
}

#[derive(Debug)]
struct FusedProgram {
    program: KernelProgram,
    /// Whether it reads or writes a whole register. If not, a stretch is one block.
    needs_blocks: bool,
}

/// How one stretch of a vertex is run.
pub(super) struct StretchPlan<'a> {
    pub program: &'a KernelProgram,
    /// How many elements of its registers the prologue fills.
    pub uniform_len: usize,
    pub cuts: BlockCuts,
    pub streams: bool,
}

impl KernelPrograms {
    pub(super) fn new(
        definitions: &[Definition],
        outputs: &[KernelOutput],
        outgrows_caches: bool,
    ) -> Self {
        let fused =
            |fusion| FusedProgram::new(schedule(&fuse(definitions, outputs, fusion), outputs));

        // Streaming stores are slow to drain, so they pay only in a loop that does all the work.
        let streamed = outgrows_caches.then(|| fused(Fusion::Chains));
        let streamed = streamed.filter(|fused| {
            matches!(&*fused.program.body, [step] if matches!(step.action, Action::Chain(_)))
        });

        Self {
            stepwise: schedule(definitions, outputs),
            streams: streamed.is_some(),
            fused: streamed.unwrap_or_else(|| fused(Fusion::ChainsAndPairs)),
            by_rows: programs_by_rows(fused),
        }
    }

    /// Those of all the programs.
    pub(super) fn steps(&self) -> impl Iterator<Item = &KernelStep> {
        let fused = [&self.fused].into_iter().chain(&self.by_rows);
        let programs = fused.map(|fused| &fused.program).chain([&self.stepwise]);
        programs.flat_map(|program| program.prologue.iter().chain(&program.body))
    }

    /// Whether a plan may read broadcast inputs where they lie. It then takes only
    /// [stretches](super::cuts::stretches), and otherwise a whole run.
    pub(super) fn reads_by_rows(&self) -> bool {
        !self.by_rows.is_empty()
    }

    /// The plan for some elements of a run. Traps need the result of every step, and a chain
    /// rounds only to the nearest, so any behaviour but the default runs stepwise.
    pub(super) fn plan(
        &self,
        level: Level,
        stretch: Range<usize>,
        block_len: usize,
        patterns: &[RunPattern<'_>],
        has_default_behaviour: bool,
    ) -> StretchPlan<'_> {
        let by_rows = self.by_rows.iter().map(|by_rows| (by_rows, patterns));
        let candidates = by_rows.chain([(&self.fused, &[][..])]);
        for (fused, patterns) in candidates.filter(|_| has_default_behaviour) {
            let longest = if fused.needs_blocks {
                block_len
            } else {
                stretch.len()
            };
            let cuts = BlockCuts::new(stretch.clone(), longest, patterns);
            if cuts.shortest() >= fused.min_row(level) && !cuts.has_tiny_sweeps() {
                return StretchPlan {
                    program: &fused.program,
                    uniform_len: if fused.needs_blocks { block_len } else { 1 },
                    cuts,
                    streams: self.streams,
                };
            }
        }

        StretchPlan {
            program: &self.stepwise,
            uniform_len: block_len,
            cuts: BlockCuts::new(stretch, block_len, &[]),
            streams: false,
        }
    }
}

/// The programs that read broadcast inputs where they lie, if there are any such inputs. A chain
/// needs long rows, so a short expression also gets a program that has none.
fn programs_by_rows(fused: impl Fn(Fusion) -> FusedProgram) -> Vec<FusedProgram> {
    let chained = fused(Fusion::ByRows);
    if !chained.reads_a_broadcast() {
        return Vec::new();
    }

    let unchained = chained.has_a_chain().then(|| fused(Fusion::PairsByRows));
    let unchained = unchained.filter(|unchained| {
        unchained.reads_a_broadcast() && unchained.program.body.len() <= MAX_UNCHAINED_STEPS
    });
    [chained].into_iter().chain(unchained).collect()
}

impl FusedProgram {
    fn new(program: KernelProgram) -> Self {
        // A chain or a pair reads just one element of a uniform register.
        let needs_blocks = match &*program.body {
            [step] if matches!(step.action, Action::Chain(_) | Action::Pair(_)) => false,
            [_] => !program.prologue.is_empty(),
            _ => true,
        };
        Self {
            needs_blocks,
            program,
        }
    }

    fn reads_a_broadcast(&self) -> bool {
        let mut operands = self.program.body.iter().flat_map(|step| &step.operands);
        operands.any(|operand| operand.area == Area::Broadcast)
    }

    fn has_a_chain(&self) -> bool {
        let mut steps = self.program.body.iter();
        steps.any(|step| matches!(step.action, Action::Chain(_)))
    }

    /// The fewest elements in a row that all its steps take.
    fn min_row(&self, level: Level) -> usize {
        // Sizes are powers of two, and a division would show in the time of a short run.
        let min_row_of = |step: &KernelStep| match step.action {
            Action::Chain(_) => group_bytes(level) >> held_as(step.dtype).size().ilog2(),
            Action::Pair(_) => MIN_PAIR_ROW_BYTES >> step.result.size.ilog2(),
            _ => 1,
        };
        self.program.body.iter().map(min_row_of).fold(1, usize::max)
    }
}
