//! Where each layer and variable lies: its *footprint*, which is its bytes on every tile.
//!
//! The script colours the chips from these, and lists what any one tile holds. A network has over a
//! million such figures, but they repeat, so they go into the page as runs, and then deflated:
//!
//! ```text
//! bytes on each tile   0 0 0 712 712 712 712 96
//! as runs              3, 0,  4, 712,  1, 96
//! ```
//!
//! Invariant: on every tile, what the holders have at its peak adds up to its memory.

use std::collections::BTreeMap;
use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use poplar_sim::Profile;
use poplar_sim::profile::display::Name;
use poplar_sim::profile::{TileMemory, Variable, VariableGroup};
use serde::Serialize;

use super::costs::Costs;
use super::table::MAX_ROWS;

/// Footprints are kept until they have this many runs, which take the script about 0.2 s to read.
const MAX_RUNS: usize = 2_000_000;

#[derive(Serialize)]
pub(super) struct Footprints {
    /// For the first of [`Costs::layers`].
    layers: Vec<Holder>,
    /// The first of [`Costs::variables`], and then all else that takes a tile's memory.
    holders: Vec<Holder>,
    peaks: Vec<Peak>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Holder {
    /// What the page's buttons and its address call it, if it can colour the chips.
    id: Option<String>,
    name: String,
    footprint: Footprint,
    /// What it has on each tile at that tile's own peak, if that is not its whole footprint.
    at_peak: Option<Footprint>,
}

/// Pairs of a number of tiles and the bytes on each of them, from tile 0.
#[derive(Serialize)]
struct Footprint(Vec<u64>);

/// The tiles whose memory peaks at one step.
#[derive(Serialize)]
struct Peak {
    step: String,
    tiles: Vec<usize>,
}

impl Footprints {
    pub(super) fn new(profile: &Profile, costs: &Costs) -> Self {
        let mut runs = 0;
        let mut has_room = |holder: &Holder| {
            runs += holder.runs();
            runs <= MAX_RUNS
        };

        let mut layers = Vec::new();
        for (rank, placed) in costs.layers.iter().enumerate().take(MAX_ROWS) {
            let shares = placed.layer.bytes_by_tile();
            let holder = Holder::new(Some(format!("layer-{rank}")), placed.layer.name, &shares);
            if !has_room(&holder) {
                break;
            }
            layers.push(holder);
        }

        let mut ledger = Ledger::new(profile);
        let mut holders = Vec::new();
        for (rank, placed) in costs.variables.iter().enumerate().take(MAX_ROWS) {
            let group = &placed.group;
            let shares = group.bytes_by_tile();
            let at_peak = ledger.live_at_peaks(group);
            let holder = Holder {
                at_peak: (at_peak != shares).then(|| Footprint::of(&at_peak)),
                ..Holder::new(Some(format!("variable-{rank}")), &group.name, &shares)
            };
            if !has_room(&holder) {
                break;
            }
            ledger.account_for(&at_peak);
            holders.push(holder);
        }

        let peaks = ledger.peaks(profile);
        holders.extend(ledger.close());
        Self {
            layers,
            holders,
            peaks,
        }
    }

    /// The id of the layer with this place in [`Costs::layers`], if it has a footprint.
    pub(super) fn layer_id(&self, rank: usize) -> Option<String> {
        self.layers.get(rank)?.id.clone()
    }

    /// The same for a place in [`Costs::variables`].
    pub(super) fn variable_id(&self, rank: usize) -> Option<String> {
        self.holders.get(rank)?.id.clone()
    }

    /// The ids and names of all that can colour the chips, under their headings.
    pub(super) fn choices(&self) -> [(&'static str, Vec<(&str, &str)>); 2] {
        [("Layers", &self.layers), ("Variables", &self.holders)].map(|(heading, holders)| {
            let holders = holders.iter();
            let named = holders.filter_map(|it| Some((it.id.as_deref()?, it.name.as_str())));
            (heading, named.collect())
        })
    }

    /// As `unpackFootprints` in the script reads them.
    pub(super) fn packed(&self) -> String {
        let pack = || {
            let mut deflater = ZlibEncoder::new(Vec::new(), Compression::default());
            deflater.write_all(&serde_json::to_vec(self)?)?;
            deflater.finish()
        };
        BASE64_STANDARD.encode(pack().expect("plain data is written to memory"))
    }
}

impl Holder {
    fn new(id: Option<String>, name: &str, shares: &[(usize, u64)]) -> Self {
        Self {
            id,
            name: Name(name).to_string(),
            footprint: Footprint::of(shares),
            at_peak: None,
        }
    }

    fn runs(&self) -> usize {
        let footprints = self.at_peak.iter().chain([&self.footprint]);
        footprints.map(|footprint| footprint.0.len() / 2).sum()
    }
}

impl Footprint {
    /// From tiles and their bytes, in order of tile.
    fn of(shares: &[(usize, u64)]) -> Self {
        let continues = |a: &(usize, u64), b: &(usize, u64)| (a.0 + 1, a.1) == *b;

        let mut pairs = Vec::new();
        let mut next_tile = 0;
        for run in shares.chunk_by(continues) {
            let (tile, bytes) = run[0];
            if tile > next_tile {
                pairs.extend([(tile - next_tile) as u64, 0]);
            }
            pairs.extend([run.len() as u64, bytes]);
            next_tile = tile + run.len();
        }
        Self(pairs)
    }
}

/// Each tile's memory at its peak, and how much of that no holder has yet been named for.
struct Ledger {
    /// A version 1 profile has the parts of its fullest tile only.
    parts: Vec<Option<TileMemory>>,
    unexplained: Vec<u64>,
}

impl Ledger {
    fn new(profile: &Profile) -> Self {
        let unexplained = profile.tiles.memory_bytes.clone();
        let tiles = 0..unexplained.len();
        Self {
            parts: tiles.map(|tile| profile.tile_memory(tile)).collect(),
            unexplained,
        }
    }

    /// The bytes of some variables that are known to be live at each tile's peak.
    fn live_at_peaks(&self, group: &VariableGroup) -> Vec<(usize, u64)> {
        let mut totals = BTreeMap::new();
        for &variable in &group.variables {
            for (tile, bytes) in Variable::bytes_by_tile([variable]) {
                let is_live = match self.parts.get(tile) {
                    Some(Some(parts)) => variable.is_live_at(parts.peak_step),
                    _ => variable.live.is_none(),
                };
                if is_live {
                    *totals.entry(tile).or_insert(0) += bytes;
                }
            }
        }
        totals.into_iter().collect()
    }

    fn account_for(&mut self, shares: &[(usize, u64)]) {
        for &(tile, bytes) in shares {
            if let Some(left) = self.unexplained.get_mut(tile) {
                *left = left.saturating_sub(bytes);
            }
        }
    }

    fn peaks(&self, profile: &Profile) -> Vec<Peak> {
        let mut tiles_by_step = BTreeMap::<_, Vec<_>>::new();
        for (tile, parts) in self.parts.iter().enumerate() {
            if let Some(parts) = parts.as_ref().filter(|parts| parts.total > 0) {
                tiles_by_step.entry(parts.peak_step).or_default().push(tile);
            }
        }

        let peak = |(step, tiles): (usize, _)| {
            let step = Name(&profile.steps.get(step)?.name).to_string();
            Some(Peak { step, tiles })
        };
        tiles_by_step.into_iter().filter_map(peak).collect()
    }

    /// The holders that are no variables, and then two that stand for whatever is left.
    fn close(mut self) -> Vec<Holder> {
        type Part = fn(&TileMemory) -> u64;
        let overheads: [(&str, Part); 4] = [
            ("(code and stacks)", |parts| parts.reserved),
            ("(vertex state)", |parts| parts.vertex_state),
            ("(exchange code)", |parts| parts.exchange_code),
            ("(the step's buffers and scratch)", |parts| {
                parts.temporaries
            }),
        ];

        let mut holders = Vec::new();
        for (name, bytes_of) in overheads {
            let bytes = (self.parts.iter()).map(|parts| parts.as_ref().map_or(0, bytes_of));
            let shares = Vec::from_iter(bytes.enumerate());
            self.account_for(&shares);
            holders.push(Holder::new(None, name, &shares));
        }

        let left = self.unexplained.into_iter().enumerate();
        let (known, unknown): (Vec<_>, Vec<_>) =
            left.partition(|&(tile, _)| self.parts[tile].is_some());
        holders.extend([
            Holder::new(None, "(smaller variables)", &known),
            Holder::new(None, "(code, buffers and short-lived variables)", &unknown),
        ]);
        holders
    }
}
