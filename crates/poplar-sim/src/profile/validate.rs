//! Checks a profile that came from a file.
//!
//! Invariant: afterwards every tile, chip and step number is in range, loops nest, cycles add up,
//! and unfolding every mapping takes bounded time and cannot overflow. Other counts may be
//! anything, so sums saturate.

use std::ops::Range;

use super::display::Name;
use super::{Cycles, Pattern, Profile, Spread, TileMemory, Traffic, Variable};
use crate::limits::{MAX_ELEMENTS, MAX_NESTING, MAX_PROFILE_RUNS, MAX_RANK, MAX_TILES};

macro_rules! ensure {
    ($condition:expr, $($reason:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($reason)+));
        }
    };
}

impl Profile {
    pub(super) fn validate(&self) -> Result<(), String> {
        self.validate_tiles()?;
        self.validate_memory()?;
        self.validate_traffic()?;
        self.validate_steps()?;
        self.validate_cycles()?;
        self.validate_loops()?;

        let mut runs = 0;
        for variable in &self.variables {
            runs += self
                .runs_of(variable)
                .map_err(|reason| format!("`{}` {reason}", Name(&variable.name)))?;
            ensure!(
                runs <= MAX_PROFILE_RUNS,
                "its mappings unfold to more than {MAX_PROFILE_RUNS} runs"
            );
        }
        Ok(())
    }

    fn validate_tiles(&self) -> Result<(), String> {
        let Self { target, tiles, .. } = self;
        let all = target.tiles_per_ipu.saturating_mul(target.ipus);
        ensure!(
            (1..=MAX_TILES).contains(&all),
            "`target` must have from 1 to {MAX_TILES} tiles"
        );
        ensure!(
            target.clock_hz > 0 && target.bytes_per_tile > 0,
            "`target` has no clock or no memory"
        );

        let listed = tiles.memory_bytes.len();
        let lists = [
            &tiles.compute_cycles,
            &tiles.exchange_cycles,
            &tiles.sent_bytes,
            &tiles.received_bytes,
        ];
        ensure!(
            lists.iter().all(|list| list.len() == listed),
            "the lists of `tiles` differ in length"
        );
        ensure!(
            listed <= all && self.tiles_used <= listed,
            "it uses more tiles than there are"
        );
        ensure!(
            self.memory.fullest_tile < listed,
            "`fullest_tile` is not in `tiles`"
        );
        Ok(())
    }

    fn validate_memory(&self) -> Result<(), String> {
        let is_a_step = |step: usize| step < self.steps.len().max(1);
        ensure!(
            is_a_step(self.memory.peak_step),
            "`peak_step` is not a step"
        );
        if self.tiles.peaks.is_none() {
            return Ok(());
        }

        for tile in 0..self.tiles.memory_bytes.len() {
            let is_whole =
                |peak: TileMemory| is_a_step(peak.peak_step) && peak.sum_of_parts() == peak.total;
            ensure!(
                self.tile_memory(tile).is_some_and(is_whole),
                "`peaks` does not match the memory of tile {tile}"
            );
        }
        Ok(())
    }

    fn validate_traffic(&self) -> Result<(), String> {
        let Traffic {
            groups,
            tiles_per_group,
            bytes,
            between_chips,
        } = &self.traffic;
        let follow_on = |end, group: &Range<usize>| {
            (group.start == end && !group.is_empty()).then_some(group.end)
        };
        let covers_tiles = groups.iter().try_fold(0, follow_on)
            == Some(self.tiles.memory_bytes.len())
            && groups.len() <= Traffic::MAX_GROUPS
            && groups.iter().map(Range::len).max() == Some(*tiles_per_group);
        let is_square =
            bytes.len() == groups.len() && bytes.iter().all(|row| row.len() == groups.len());
        ensure!(
            covers_tiles && is_square,
            "`traffic` does not match `tiles`"
        );

        let mut chips = between_chips.iter().flat_map(|pair| [pair.from, pair.to]);
        ensure!(
            chips.all(|chip| self.has_chip(chip)),
            "`between_chips` has a chip that is not in use"
        );
        Ok(())
    }

    fn validate_steps(&self) -> Result<(), String> {
        for step in &self.steps {
            let name = Name(&step.name);
            ensure!(
                step.slowest_tile < self.tiles.memory_bytes.len(),
                "the slowest tile of `{name}` is not in use"
            );

            let chips = step.chips.iter().map(|time| time.chip);
            let mut link_ends = step
                .busiest_link
                .iter()
                .flat_map(|link| [link.from, link.to]);
            ensure!(
                chips.clone().is_sorted_by(|a, b| a < b)
                    && chips.clone().all(|chip| self.has_chip(chip))
                    && link_ends.all(|chip| chip < self.target.ipus),
                "the chips of `{name}` are out of order, or not in use"
            );

            let times = step.chips.iter().map(|time| time.cycles);
            ensure!(
                times.clone().chain([step.cycles]).all(adds_up)
                    && Cycles::longest(times).total == step.cycles.total,
                "the cycles of `{name}` do not add up"
            );
        }
        Ok(())
    }

    /// Steps can overlap only if they are on several chips.
    fn validate_cycles(&self) -> Result<(), String> {
        let mut times = self.steps.iter().flat_map(|step| &step.chips);
        let first_chip = times.next().map(|time| time.chip);
        let may_overlap = times.any(|time| Some(time.chip) != first_chip);
        let all_steps: Cycles = self.steps.iter().map(|step| step.cycles).sum();
        ensure!(
            may_overlap || self.cycles == all_steps,
            "`cycles` is not the sum of the steps' cycles"
        );
        ensure!(
            adds_up(self.cycles) && self.device_cycles == self.cycles.device(),
            "`cycles` and `device_cycles` are not the sums of their parts"
        );
        Ok(())
    }

    fn validate_loops(&self) -> Result<(), String> {
        // The loops around the current one, outermost first.
        let mut open: Vec<&Range<usize>> = Vec::new();
        let mut last_start = 0;
        for steps in self.loops.iter().map(|body| &body.steps) {
            ensure!(
                self.has_steps(steps),
                "the loop over steps {steps:?} is outside `steps`"
            );
            if steps.is_empty() {
                continue;
            }
            open.retain(|outer| outer.end > steps.start);
            let nests =
                last_start <= steps.start && open.last().is_none_or(|outer| steps.end <= outer.end);
            ensure!(
                nests && open.len() < MAX_NESTING,
                "the loop over steps {steps:?} does not nest"
            );
            last_start = steps.start;
            open.push(steps);
        }
        Ok(())
    }

    fn has_chip(&self, chip: usize) -> bool {
        chip < (self.tiles.memory_bytes.len()).div_ceil(self.target.tiles_per_ipu)
    }

    fn has_steps(&self, steps: &Range<usize>) -> bool {
        steps.start <= steps.end && steps.end <= self.steps.len()
    }

    /// Checks a variable, and returns the runs that its mapping unfolds to.
    fn runs_of(&self, variable: &Variable) -> Result<usize, String> {
        let mut lives = variable.live.iter().flatten();
        ensure!(
            lives.all(|steps| self.has_steps(steps)),
            "is live outside `steps`"
        );

        let elements = variable
            .shape
            .iter()
            .copied()
            .fold(1, usize::saturating_mul);
        ensure!(
            variable.shape.len() <= MAX_RANK && elements <= MAX_ELEMENTS,
            "is too large"
        );

        let mapping = &variable.mapping;
        ensure!(
            mapping.modulus as usize == self.target.num_tiles(),
            "is mapped for another target"
        );
        let (mapped, runs) = measure(&mapping.patterns, mapping.modulus)?;
        ensure!(
            mapped == elements,
            "has {elements} elements, and a mapping for {mapped}"
        );
        Ok(runs)
    }
}

fn adds_up(cycles: Cycles) -> bool {
    cycles == [cycles].into_iter().sum()
}

/// The elements and the runs of some patterns.
fn measure(patterns: &[Pattern], modulus: u32) -> Result<(usize, usize), String> {
    let mut all_elements = 0usize;
    let mut all_runs = 0usize;
    for pattern in patterns {
        let (elements, runs) = measure_one(pattern, modulus)?;
        all_elements = all_elements.saturating_add(elements);
        all_runs = all_runs.saturating_add(runs);
    }
    Ok((all_elements, all_runs))
}

fn measure_one(pattern: &Pattern, modulus: u32) -> Result<(usize, usize), String> {
    let (Pattern::Spread(Spread { step, .. }) | Pattern::Repeat { step, .. }) = pattern;
    ensure!(
        step.unsigned_abs() < modulus,
        "has a step past the last tile"
    );

    match pattern {
        Pattern::Spread(spread) => {
            let is_possible = (1..=MAX_ELEMENTS).contains(&spread.grain)
                && (1..=spread.grains()).contains(&spread.parts)
                && spread.tile < modulus;
            ensure!(is_possible, "has an impossible spread");
            Ok((spread.len, spread.parts))
        }
        Pattern::Repeat { times, body, .. } => {
            ensure!(
                *times > 1 && !body.is_empty(),
                "has a repeat that repeats nothing"
            );
            let (elements, runs) = measure(body, modulus)?;
            Ok((elements.saturating_mul(*times), runs.saturating_mul(*times)))
        }
    }
}
