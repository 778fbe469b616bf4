//! The page's one ranking of steps, of layers and of variables.
//!
//! The findings and the tables both read these lists, so what a finding calls the costliest is the
//! first row of its table, under the same name and with the same figures.

use std::cmp::Reverse;

use poplar_sim::Profile;
use poplar_sim::profile::{Balance, Layer, StepGroup, StepKind, VariableGroup};

pub(super) struct Costs<'a> {
    /// The steps that took time on the device, costliest first.
    pub steps: Vec<StepGroup<'a>>,
    /// The transfers to and from the host, costliest first.
    pub transfers: Vec<StepGroup<'a>>,
    /// Costliest first, or largest first if the graph has not run.
    pub layers: Vec<PlacedLayer<'a>>,
    /// The largest on any one tile first.
    pub variables: Vec<PlacedVariable<'a>>,
}

pub(super) struct PlacedLayer<'a> {
    pub layer: Layer<'a>,
    /// Its place in the network.
    pub position: usize,
    pub balance: Balance,
    /// The chips that hold its variables, in order.
    pub chips: Vec<usize>,
}

/// The variables of one name, and how they are shared among tiles.
pub(super) struct PlacedVariable<'a> {
    pub group: VariableGroup<'a>,
    pub balance: Balance,
}

impl<'a> Costs<'a> {
    pub(super) fn of(profile: &'a Profile) -> Self {
        let groups = profile.step_groups().into_iter();
        let (transfers, steps): (Vec<_>, Vec<_>) = groups
            .filter(|group| group.cycles.total > 0)
            .partition(|group| is_transfer(group.kind));

        Self {
            steps,
            transfers,
            layers: placed_layers(profile),
            variables: placed_variables(profile),
        }
    }
}

pub(super) fn is_transfer(kind: StepKind) -> bool {
    matches!(kind, StepKind::HostWrite | StepKind::HostRead)
}

fn placed_layers(profile: &Profile) -> Vec<PlacedLayer<'_>> {
    let mut layers = Vec::new();
    for (position, layer) in profile.layers().into_iter().enumerate() {
        let shares = layer.bytes_by_tile();
        let chip_of = |&(tile, _): &(usize, u64)| tile / profile.target.tiles_per_ipu;
        let mut chips = Vec::from_iter(shares.iter().map(chip_of));
        chips.dedup();

        layers.push(PlacedLayer {
            layer,
            position,
            balance: Balance::of(shares),
            chips,
        });
    }
    layers.sort_by_cached_key(|it| Reverse((it.layer.cycles().device(), it.balance.bytes)));
    layers
}

fn placed_variables(profile: &Profile) -> Vec<PlacedVariable<'_>> {
    let mut variables = Vec::new();
    for group in profile.variable_groups() {
        let balance = Balance::of(group.bytes_by_tile());
        variables.push(PlacedVariable { group, balance });
    }
    variables.sort_by_key(|placed| Reverse(placed.balance.max_tile_bytes));
    variables
}
