//! Chooses the stages of one reduction, from where its input and output lie.

use poplar_sim::mapping::Split;
use poplar_sim::{DType, Graph, Result, Target, Tensor};

use super::blocks;
use super::canonical::Canonical;
use super::params::StageTypes;
use super::partials::Partials;
use super::plan::{Backlog, JoinPlan, JoinPlanner};
use super::stages::{Home, IdleTiles, Stage};
use super::task::{Task, follow_mapping};

/// The idle tiles of each superstep.
#[derive(Default)]
pub(super) struct Supersteps(Vec<IdleTiles>);

impl Supersteps {
    fn idle(&mut self, step: usize, tiles: usize) -> &mut IdleTiles {
        while self.0.len() <= step {
            self.0.push(IdleTiles::new(tiles));
        }
        &mut self.0[step]
    }
}

/// The stages in order. `mapped_output` is the output by column, if it has its tiles already.
pub(super) fn route(
    graph: &Graph,
    input: &Canonical,
    types: StageTypes,
    mapped_output: Option<&Tensor>,
    supersteps: &mut Supersteps,
) -> Result<Vec<Stage>> {
    let target = graph.target();
    let tiles = target.num_tiles();
    let columns = input.columns;
    if columns == 0 {
        return Ok(Vec::new());
    }
    if input.rows == 0 {
        let homes = match mapped_output {
            Some(output) => homes(graph, output)?,
            None => linear_homes(target, types.output, columns),
        };
        return Ok(vec![Stage::nothing_to_output(&homes)]);
    }

    let local = if target.is_host() {
        blocks::tasks(input, types.method(true, false), tiles)
    } else {
        follow_mapping(graph, input)?
    };
    let mut partials = Partials::of(&local);
    let depth = partials.depth();
    if depth == 1 {
        return Ok(vec![Stage::input_to_output(local)]);
    }

    let homes = match mapped_output {
        Some(output) if !target.is_host() => Some(homes(graph, output)?),
        _ => None,
    };
    let start = if target.is_host() {
        start_on_host(types, depth)
    } else {
        let planner = JoinPlanner {
            target,
            later: types.method(false, true),
            output_share: homes.as_ref().map(|homes| largest_share(homes, tiles)),
        };
        choose_start(&planner, input, types, &local, depth)
    };
    tracing::debug!(input.rows, columns, depth, ?start, "reduce");

    let mut stages = Vec::new();
    if start.reduces_locally {
        stages.push(Stage::input_to_intermediate(local));
    } else {
        partials = Partials::input(input.rows, columns, &local);
    }

    for &round in &start.plan.merges {
        let idle = supersteps.idle(stages.len(), tiles);
        let stage = Stage::intermediate_to_intermediate(&partials, columns, round, idle);
        partials = Partials::of(&stage.tasks);
        stages.push(stage);
    }

    let idle = supersteps.idle(stages.len(), tiles);
    stages.push(match start.plan.last_width {
        Some(width) => Stage::intermediate_to_output(&partials, columns, width, idle),
        None => Stage::intermediate_to_mapped_output(&partials, &homes.unwrap_or_default()),
    });
    Ok(stages)
}

/// Whether to reduce on each tile before the first exchange, and the plan from there on.
#[derive(Debug)]
struct Start {
    reduces_locally: bool,
    plan: JoinPlan,
}

/// Threads share memory, so one round joins all the partials.
fn start_on_host(types: StageTypes, depth: usize) -> Start {
    let task = blocks::smallest_task(types.method(false, true));
    Start {
        reduces_locally: true,
        plan: JoinPlan {
            merges: Vec::new(),
            last_width: Some(task.div_ceil(depth)),
            cycles: 0,
        },
    }
}

/// `local` has the tasks that would reduce on each tile, and leave `depth` partials in a column.
fn choose_start(
    planner: &JoinPlanner,
    input: &Canonical,
    types: StageTypes,
    local: &[Task],
    depth: usize,
) -> Start {
    let target = planner.target;
    let first = types.method(true, false);

    let mut slowest = 0;
    let mut most_results = 0;
    let mut most_elements = 0;
    for groups in local.iter().map(|task| task.groups(false)) {
        let results = groups.iter().map(|group| group.batch * group.width);
        let elements = groups
            .iter()
            .map(|group| group.batch * group.width * group.depth);
        slowest = slowest.max(first.cycles(&groups, target));
        most_results = most_results.max(results.sum());
        most_elements = most_elements.max(elements.sum());
    }

    let partials = Backlog {
        columns: input.columns,
        depth,
        fullest: most_results,
    };
    let staged = planner.plan(partials, planner.later);

    // Exchanging the input takes a buffer as large as itself, which is too dear if partials are far
    // fewer.
    if input.rows <= 2 * depth {
        let elements = Backlog {
            columns: input.columns,
            depth: input.rows,
            fullest: most_elements,
        };
        let direct = planner.plan(elements, first);
        if direct.cycles <= target.compute_cycles(slowest) + staged.cycles {
            return Start {
                reduces_locally: false,
                plan: direct,
            };
        }
    }
    Start {
        reduces_locally: true,
        plan: staged,
    }
}

fn homes(graph: &Graph, output: &Tensor) -> Result<Vec<Home>> {
    let mut homes = Vec::new();
    for (tile, ranges) in graph.tile_mapping(output)?.into_iter().enumerate() {
        homes.extend(ranges.into_iter().map(|columns| Home { columns, tile }));
    }
    homes.sort_unstable_by_key(|home| home.columns.start);
    Ok(homes)
}

fn linear_homes(target: &Target, dtype: DType, columns: usize) -> Vec<Home> {
    let parts = Split::linear(target, dtype).parts(columns).enumerate();
    parts
        .map(|(tile, columns)| Home { columns, tile })
        .collect()
}

/// The most columns that one tile is home to.
fn largest_share(homes: &[Home], tiles: usize) -> usize {
    let mut shares = vec![0; tiles];
    for home in homes {
        shares[home.tile] += home.columns.len();
    }
    shares.into_iter().max().unwrap_or(0)
}
