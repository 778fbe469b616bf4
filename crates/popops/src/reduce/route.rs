//! Chooses the stages of one reduction, from where its input and output lie.

use poplar_sim::mapping::Split;
use poplar_sim::{Graph, Result, Tensor};

use super::blocks::{self, SMALLEST_TASK};
use super::canonical::Canonical;
use super::params::Types;
use super::partials::Partials;
use super::plan::{Load, Plan, Planner};
use super::stages::{Home, IdleTiles, Stage};
use super::task::{Task, follow_mapping};

/// The idle tiles of each superstep.
#[derive(Default)]
pub(super) struct Supersteps(Vec<IdleTiles>);

impl Supersteps {
    fn idle(&mut self, step: usize, tiles: usize) -> &mut IdleTiles {
        self.0
            .resize_with(self.0.len().max(step + 1), || IdleTiles::new(tiles));
        &mut self.0[step]
    }
}

/// The stages in order. `mapped_output` is the output by column, if it has its tiles already.
pub(super) fn route(
    graph: &Graph,
    input: &Canonical,
    types: Types,
    mapped_output: Option<&Tensor>,
    steps: &mut Supersteps,
) -> Result<Vec<Stage>> {
    let (target, columns) = (graph.target(), input.columns);
    let tiles = target.num_tiles();
    if columns == 0 {
        return Ok(Vec::new());
    }
    if input.rows == 0 {
        let parts = Split::linear(target, types.output)
            .parts(columns)
            .enumerate();
        let linear = || {
            Ok(parts
                .map(|(tile, columns)| Home { columns, tile })
                .collect())
        };
        return Ok(vec![Stage::nothing_to_output(
            &mapped_output.map_or_else(linear, |out| homes(graph, out))?,
        )]);
    }

    let local = if target.is_host() {
        blocks::tasks(input, tiles)
    } else {
        follow_mapping(graph, input)?
    };
    let mut partials = Partials::of(&local);
    let depth = partials.depth();
    if depth == 1 {
        return Ok(vec![Stage::input_to_output(local)]);
    }

    let homes = mapped_output
        .filter(|_| !target.is_host())
        .map(|output| homes(graph, output))
        .transpose()?;
    let output_share = homes.as_ref().map(|homes| largest_share(homes, tiles));
    let planner = Planner {
        target,
        later: types.method(false, true),
        output_share,
    };
    let (reduces_locally, plan) = match target.is_host() {
        true => (
            true,
            Plan {
                merges: Vec::new(),
                last_width: Some(SMALLEST_TASK.div_ceil(depth)),
                cycles: 0,
            },
        ),
        false => choose_start(&planner, input, types, &local, depth),
    };
    tracing::debug!(input.rows, columns, depth, reduces_locally, ?plan, "reduce");

    let mut stages = Vec::new();
    if reduces_locally {
        stages.push(Stage::input_to_intermediate(local));
    } else {
        partials = Partials::input(input.rows, columns, &local);
    }
    for &round in &plan.merges {
        let stage = Stage::intermediate_to_intermediate(
            &partials,
            columns,
            round,
            steps.idle(stages.len(), tiles),
        );
        partials = Partials::of(&stage.tasks);
        stages.push(stage);
    }
    stages.push(match plan.last_width {
        Some(width) => Stage::intermediate_to_output(
            &partials,
            columns,
            width,
            steps.idle(stages.len(), tiles),
        ),
        None => Stage::intermediate_to_mapped_output(&partials, &homes.unwrap_or_default()),
    });
    Ok(stages)
}

/// Whether to reduce on each tile before the first exchange, and the plan from there on.
fn choose_start(
    planner: &Planner,
    input: &Canonical,
    types: Types,
    local: &[Task],
    depth: usize,
) -> (bool, Plan) {
    let (target, columns, first) = (planner.target, input.columns, types.method(true, false));
    let (mut slowest, mut most_results, mut most_elements) = (0, 0, 0);
    for groups in local.iter().map(|task| task.groups(false)) {
        slowest = slowest.max(first.cycles(&groups, target));
        most_results = most_results.max(groups.iter().map(|g| g.batch * g.width).sum());
        most_elements = most_elements.max(groups.iter().map(|g| g.batch * g.width * g.depth).sum());
    }
    let staged = planner.plan(
        Load {
            columns,
            depth,
            fullest: most_results,
        },
        planner.later,
    );
    // Exchanging the input takes a buffer as large as itself, which is too dear if partials are far fewer.
    if input.rows <= 2 * depth {
        let direct = planner.plan(
            Load {
                columns,
                depth: input.rows,
                fullest: most_elements,
            },
            first,
        );
        if direct.cycles <= target.compute_cycles(slowest) + staged.cycles {
            return (false, direct);
        }
    }
    (true, staged)
}

fn homes(graph: &Graph, output: &Tensor) -> Result<Vec<Home>> {
    let mapping = graph.tile_mapping(output)?.into_iter().enumerate();
    let mut homes: Vec<_> = mapping
        .flat_map(|(tile, ranges)| {
            ranges
                .into_iter()
                .map(move |columns| Home { columns, tile })
        })
        .collect();
    homes.sort_unstable_by_key(|home| home.columns.start);
    Ok(homes)
}

fn largest_share(homes: &[Home], tiles: usize) -> usize {
    let mut shares = vec![0; tiles];
    homes
        .iter()
        .for_each(|home| shares[home.tile] += home.columns.len());
    shares.into_iter().max().unwrap_or(0)
}
