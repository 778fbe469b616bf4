//! Scorers of a user's own, against a search that prunes nothing.

use anyhow::Result;
use bytemuck::cast_slice;
use ndarray::{Array2, Array3, Axis, array};
use poplar_sim::prelude::*;
use popnn::Strategy;
use popnn::ctc::{
    self, Batch, Bound, CtcOps, Layout, Params, Plan, Scorer, ScorerError, Scoring, Shape, Table,
    Tables,
};
use rand::prelude::*;
use tests::device::Device;

use super::{Job, check_cases, host, logits, params, runner_on, small_tiles};

/// Gives each label a bonus that depends on the label before, from a table. The blank's row is for
/// the first label, and its column for the end.
#[derive(Clone, Copy)]
struct Pairs {
    classes: usize,
    max_bonus: f32,
}

impl Pairs {
    fn read(&self, tables: &Tables<'_>, before: u32, label: u32) -> Option<f32> {
        let index = before as usize * self.classes + label as usize;
        tables.get(0).read(index * size_of::<f32>())
    }
}

impl Scorer for Pairs {
    type State = u32;

    fn start(&self) -> u32 {
        0
    }

    fn step(&self, tables: &Tables<'_>, last: &mut u32, label: u32) -> Option<f32> {
        self.read(tables, std::mem::replace(last, label), label)
    }

    fn finish(&self, tables: &Tables<'_>, &last: &u32) -> Option<f32> {
        self.read(tables, last, 0)
    }

    fn max_bonus(&self) -> f32 {
        self.max_bonus
    }

    /// The second table has the greatest bonus of each label.
    fn bound(&self, tables: &Tables<'_>, label: u32) -> Option<Bound> {
        let most = tables.get(1).read(label as usize * size_of::<f32>());
        most.map(Bound::new)
    }
}

fn bytes_of(values: impl IntoIterator<Item = f32>) -> Vec<u8> {
    cast_slice(&Vec::from_iter(values)).to_vec()
}

fn scoring_of(bonuses: &Array2<f32>) -> Scoring {
    let most = bonuses.fold_axis(Axis(0), f32::NEG_INFINITY, |most, &bonus| most.max(bonus));
    let scorer = Pairs {
        classes: bonuses.ncols(),
        max_bonus: most.fold(f32::NEG_INFINITY, |max, &most| max.max(most)),
    };
    (Scoring::new(scorer).with_table(bytes_of(bonuses.iter().copied()))).with_table(bytes_of(most))
}

/// Some pairs are forbidden, and the bonuses are large enough to lift the unlikeliest classes.
fn random_bonuses(classes: usize, rng: &mut SmallRng) -> Array2<f32> {
    Array2::from_shape_simple_fn([classes, classes], || match rng.random_bool(0.1) {
        true => f32::NEG_INFINITY,
        false => rng.random_range(-4.0..3.0),
    })
}

fn sum_of_pairs(bonuses: &Array2<f32>, labels: &[u32], end: &[u32]) -> f64 {
    let all = [&[0], labels, end].concat();
    let bonus = |pair: &[u32]| f64::from(bonuses[[pair[0] as usize, pair[1] as usize]]);
    all.windows(2).map(bonus).sum()
}

fn check_pairs(job: Job<'_>, bonuses: &Array2<f32>, device: &Device) -> Result<bool> {
    let scoring = scoring_of(bonuses);
    let job = Job {
        scoring: Some(&scoring),
        ..job
    };
    let rank = |labels: &[u32]| sum_of_pairs(bonuses, labels, &[]);
    let total = |labels: &[u32]| sum_of_pairs(bonuses, labels, &[0]);
    Ok(job.agrees(&job.run_everywhere(device)?, &rank, &total))
}

fn random_params(rng: &mut SmallRng) -> Params {
    let width = *[1, 2, 3, 5, 15, 16, 17, 40].choose(rng).unwrap();
    Params {
        margin: *[f32::INFINITY, f32::INFINITY, 0.0, 1.5, 4.0]
            .choose(rng)
            .unwrap(),
        ..params(width, rng.random_range(1..=width))
    }
}

/// A scored search with a margin first looks for twins after this many frames.
const FRAMES_WITH_TWINS: usize = 16;

#[test]
fn pruning_changes_no_result() {
    check_cases(60, |device, rng| {
        let classes = *[2, 3, 6, 19, 45].choose(rng).unwrap();
        let logits = logits(rng.random_range(0..=FRAMES_WITH_TWINS), classes, 6.0, rng);
        let job = Job {
            logits: logits.view(),
            params: random_params(rng),
            scoring: None,
        };
        check_pairs(job, &random_bonuses(classes, rng), device)
    });
}

#[test]
fn a_margin_needs_no_scorer() {
    check_cases(30, |device, rng| {
        let logits = logits(rng.random_range(0..40), 9, 6.0, rng);
        let job = Job {
            logits: logits.view(),
            params: Params {
                margin: rng.random_range(0.0..5.0),
                ..random_params(rng)
            },
            scoring: None,
        };
        Ok(job.agrees(&job.run_everywhere(device)?, &|_| 0.0, &|_| 0.0))
    });
}

#[test]
fn a_scorer_without_bonuses_leaves_the_plain_bits() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(1);
    let scoring = scoring_of(&Array2::zeros([40, 40]));
    // Whole numbers make many ties, which the two must break alike.
    for logits in [logits(60, 40, 6.0, rng), logits(60, 40, 6.0, rng).round()] {
        let mut job = Job {
            logits: logits.view(),
            params: params(7, 7),
            scoring: None,
        };
        let plain = job.run(&host(), Strategy::Staged)?;
        job.scoring = Some(&scoring);
        assert_eq!(job.run(&host(), Strategy::Auto)?, plain);
    }
    Ok(())
}

#[test]
fn tables_and_frames_that_outgrow_a_tile_are_spread() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(2);
    let bonuses = random_bonuses(300, rng);
    let logits = logits(90, 300, 12.0, rng);
    let job = Job {
        logits: logits.view(),
        params: params(4, 2),
        scoring: None,
    };
    let device = small_tiles(13, 2).strict();
    assert!(check_pairs(job, &bonuses, &device)?);

    let mut runner = runner_on(&device);
    let batch = Batch::new(&logits, None, None)?;
    runner.scored_beam_search(&batch, &job.params, &scoring_of(&bonuses), Strategy::Auto)?;
    let profile = runner.profile().unwrap();
    let look_ups = profile
        .steps
        .iter()
        .filter(|step| step.name.ends_with("look_up"));
    assert!(look_ups.map(|step| step.exchange_bytes).sum::<u64>() > 0);
    assert!(profile.memory.max_tile_bytes < 4 * bonuses.len() as u64 / 2);
    Ok(())
}

#[test]
fn entries_of_a_batch_stall_apart_in_a_graph() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(3);
    let scoring = scoring_of(&random_bonuses(60, rng));
    let data: Array3<f32> = tests::ctc::random_logits([30, 5, 60], 6.0, rng);
    let lengths = [30u32, 0, 7, 29, 1];
    let params = params(6, 1);

    let batch = Batch::new(
        &data,
        Some(Layout::TimeMajor),
        Some(ndarray::aview1(&lengths).into()),
    )?;
    let expected =
        runner_on(&host()).scored_beam_search(&batch, &params, &scoring, Strategy::Auto)?;

    let device = Device::new("mk1", 3, 1).strict();
    let mut graph = Graph::new(device.target.clone());
    let mut prog = Sequence::new();
    let shape = Shape {
        dtype: DType::F32,
        frames: 30,
        batch: 5,
        classes: 60,
    };
    let plan = Plan::scored(graph.target(), shape, params, &scoring, Strategy::Auto)?;
    let frames = ctc::create_input(&mut graph, "data", &plan, Layout::TimeMajor)?;
    let counts = graph.variable_on("lengths", [5], 0)?;
    let tables = ctc::create_tables(&mut graph, &plan)?;

    let without = ctc::beam_search(&mut graph, &mut prog, &frames, Some(&counts), &plan);
    assert!(without.unwrap_err().to_string().contains("tables"));
    let paths = ctc::scored_beam_search(
        &mut graph,
        &mut prog,
        &frames,
        Some(&counts),
        &tables,
        &plan,
    )?;

    let mut io = Io::new()
        .input_array(&graph.host_write("data", &frames.typed()?)?, data.view())
        .input(&graph.host_write("lengths", &counts)?, &lengths);
    for (index, (table, bytes)) in tables.iter().zip(scoring.tables()).enumerate() {
        io = io.input(&graph.host_write(&index.to_string(), table)?, bytes);
    }
    let labels = graph.host_read("labels", &paths.labels)?;
    let totals = graph.host_read("totals", &paths.totals)?;
    let mut engine = graph.compile_with([prog], &device.options)?;
    engine.run_with(io)?;

    assert_eq!(engine.read_array(&labels)?, expected.labels.into_dyn());
    assert_eq!(engine.read_array(&totals)?, expected.totals.into_dyn());
    Ok(())
}

/// The error of a search of two frames, which must be the same on `host` and on an IPU.
fn failure(scoring: &Scoring) -> Option<ScorerError> {
    let logits = array![[0.0, 1.0], [1.0, 0.0]];
    let job = Job {
        logits: logits.view(),
        params: params(2, 1),
        scoring: Some(scoring),
    };
    let errors = [host(), Target::mk2().into()].map(|device| {
        let error = job.run(&device, Strategy::Auto).unwrap_err();
        error.fault::<ScorerError>().copied()
    });
    assert_eq!(format!("{:?}", errors[0]), format!("{:?}", errors[1]));
    errors[0]
}

#[test]
fn a_scorer_that_breaks_its_word_fails_the_run() {
    let with = |bonuses: &[f32]| {
        let scorer = Pairs {
            classes: 2,
            max_bonus: 1.0,
        };
        let table = bytes_of(bonuses.iter().copied());
        Scoring::new(scorer)
            .with_table(table)
            .with_table(bytes_of([1.0; 2]))
    };

    let over = ScorerError::OverBound {
        label: 1,
        bonus: 2.0,
        bound: 1.0,
    };
    assert_eq!(failure(&with(&[0.0, 2.0, 0.0, 0.0])), Some(over));
    assert_eq!(failure(&with(&[0.0, 0.0])), Some(ScorerError::Damaged));
    assert!(matches!(
        failure(&with(&[0.0, f32::NAN, 0.0, 0.0])),
        Some(ScorerError::OverBound { .. })
    ));
    assert!(matches!(
        failure(&with(&[f32::NAN, 0.0, 0.0, 0.0])),
        Some(ScorerError::BadEnding { .. })
    ));
}

/// Follows a chain of links through a table, so that each read must wait for the one before.
#[derive(Clone, Copy)]
struct Chain {
    links: usize,
}

impl Scorer for Chain {
    type State = u32;

    fn start(&self) -> u32 {
        0
    }

    fn step(&self, tables: &Tables<'_>, at: &mut u32, label: u32) -> Option<f32> {
        *at ^= label;
        for _ in 0..self.links {
            *at = tables.get(0).read(*at as usize * size_of::<u32>())?;
        }
        Some(-((*at % 7) as f32))
    }

    fn max_bonus(&self) -> f32 {
        0.0
    }
}

#[test]
fn steps_that_overflow_the_cache_together_finish_in_turn() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(4);
    let mut links = Vec::from_iter(0..1u32 << 16);
    links.shuffle(rng);
    let logits = logits(3, 8, 0.0, rng);
    let run = |chain: Chain, device: &Device| {
        let scoring = Scoring::new(chain).with_table(cast_slice::<u32, u8>(&links).to_vec());
        let job = Job {
            logits: logits.view(),
            params: params(8, 8),
            scoring: Some(&scoring),
        };
        job.run(device, Strategy::Auto)
    };

    let mk2 = Device::new("mk2", 8, 1);
    assert_eq!(
        run(Chain { links: 400 }, &mk2)?,
        run(Chain { links: 400 }, &host())?
    );
    let too_long = run(Chain { links: 3000 }, &mk2).unwrap_err();
    assert!(too_long.to_string().contains("one step reads over"));
    Ok(())
}

#[test]
fn an_infinite_bound_prunes_nothing() {
    check_cases(12, |device, rng| {
        let bonuses = random_bonuses(6, rng);
        let scorer = Pairs {
            classes: 6,
            max_bonus: f32::INFINITY,
        };
        let table = bytes_of(bonuses.iter().copied());
        let scoring =
            (Scoring::new(scorer).with_table(table)).with_table(bytes_of([f32::INFINITY; 6]));

        let logits = logits(9, 6, 3.0, rng);
        let job = Job {
            logits: logits.view(),
            params: params(5, 5),
            scoring: Some(&scoring),
        };
        let rank = |labels: &[u32]| sum_of_pairs(&bonuses, labels, &[]);
        let total = |labels: &[u32]| sum_of_pairs(&bonuses, labels, &[0]);
        Ok(job.agrees(&job.run_everywhere(device)?, &rank, &total))
    });
}

#[test]
fn a_run_of_one_label_is_not_taken_for_twins() -> Result<()> {
    let mut logits = Array2::from_shape_fn([1100, 2], |(_, class)| [1.0, f32::NEG_INFINITY][class]);
    logits.slice_mut(ndarray::s![980..1080, ..]).fill(1.0);
    let scoring = scoring_of(&Array2::zeros([2, 2]));

    let mut job = Job {
        logits: logits.view(),
        params: params(16, 1),
        scoring: None,
    };
    let plain = job.run(&host(), Strategy::Auto)?;
    job.scoring = Some(&scoring);
    assert_eq!(job.run(&host(), Strategy::Auto)?, plain);
    Ok(())
}

#[test]
fn a_large_batch_leaves_room_on_the_tiles_of_small_tables() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(5);
    let scoring = scoring_of(&random_bonuses(4, rng));
    let data: Array3<f32> = tests::ctc::random_logits([3, 1000, 4], 6.0, rng);
    let batch = Batch::new(&data, Some(Layout::TimeMajor), None)?;

    let search = |device: Device| {
        runner_on(&device).scored_beam_search(&batch, &params(2, 1), &scoring, Strategy::Auto)
    };
    assert_eq!(search(Target::mk2().into())?, search(host())?);
    Ok(())
}
