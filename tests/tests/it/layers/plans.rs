//! What products cost on a chip, and that they fit it. None of these graphs is run.

use poplar_sim::prelude::*;
use poplar_sim::{Profile, Result};
use poplin::{ConvParams, ConvPlan, MatMulParams, MatMulPlan, Operand, Slide};
use popops::expr::{_1, _2};
use rand::prelude::*;

/// Rows, depth and columns, and the Mk2's cycles for that product in `float16` and a scaled
/// addition of its result. From `tests/benchmark_results.csv` of Graphcore's PopLibs, at 8dcde1ec.
const VENDOR: [([usize; 3], u64); 9] = [
    ([200, 64, 10_000], 10_128),
    ([200, 256, 20_000], 50_820),
    ([200, 512, 30_000], 123_952),
    ([600, 64, 20_000], 36_759),
    ([600, 256, 30_000], 164_997),
    ([600, 512, 10_000], 123_229),
    ([1000, 64, 30_000], 76_353),
    ([1000, 256, 10_000], 93_032),
    ([1000, 512, 20_000], 324_972),
];

/// A product of operands that its plan has placed.
struct Placed {
    graph: Graph,
    prog: Sequence,
    plan: MatMulPlan,
    result: Tensor,
}

impl Placed {
    fn new(target: &Target, dtype: DType, [rows, depth, columns]: [usize; 3]) -> Result<Self> {
        let mut graph = Graph::new(target.clone());
        let mut prog = Sequence::new();
        let params = MatMulParams::default();
        let plan = MatMulPlan::new(target, dtype, &[rows, depth], &[depth, columns], &params)?;

        let left = plan.create_input(&mut graph, "left", Operand::Left)?;
        let right = plan.create_input(&mut graph, "right", Operand::Right)?;
        graph.host_write("left", &left)?;
        graph.host_write("right", &right)?;
        let result = poplin::matmul(&mut graph, &mut prog, &left, &right, &params)?;
        graph.host_read("result", &result)?;
        Ok(Self {
            graph,
            prog,
            plan,
            result,
        })
    }

    fn profile(self) -> Result<Profile> {
        self.graph.estimate(self.prog)
    }
}

#[test]
fn cycles_are_near_the_vendors_and_never_beat_the_peak_rate() -> Result<()> {
    let mut errors = Vec::new();
    for (sizes, vendor) in VENDOR {
        let mut placed = Placed::new(&Target::mk2(), DType::F16, sizes)?;
        let Placed {
            graph,
            prog,
            result,
            ..
        } = &mut placed;
        let total = graph.clone_like("total", result)?;
        graph.host_write("total", &total)?;
        popops::map_in_place(graph, prog, &(_1 + _2 * 0.5), &[&total, result])?;

        let profile = placed.profile()?;
        let multiply_adds: u64 = profile.steps.iter().map(|step| step.multiply_adds).sum();
        assert_eq!(multiply_adds, sizes.iter().product::<usize>() as u64);
        assert!(profile.device_cycles > multiply_adds / (64 * 1472));

        println!("{sizes:?}: {} for {vendor}", profile.device_cycles);
        errors.push((profile.device_cycles as f64 / vendor as f64 - 1.0).abs());
    }

    errors.sort_by(f64::total_cmp);
    assert!(errors[VENDOR.len() / 2] < 0.15, "{errors:?}");
    Ok(())
}

#[test]
fn the_planner_expects_about_what_the_compiler_counts() -> Result<()> {
    for sizes in [[128, 384, 384], [249, 768, 3072], [5000, 16, 700]] {
        let placed = Placed::new(&Target::mk2(), DType::F32, sizes)?;
        let expected = placed.plan.cycles() as f64;
        let counted = placed.profile()?.device_cycles as f64;
        assert!(
            (0.8..1.25).contains(&(expected / counted)),
            "{expected} for {counted}"
        );
    }
    Ok(())
}

#[test]
fn a_faster_matrix_unit_takes_fewer_cycles() -> Result<()> {
    let slow = Target::mk2()
        .with_tiles(16)?
        .with_figures(|spec| spec.matrix_f32_rate = 4)?;
    let fast = Target::mk2().with_tiles(16)?;
    let cycles = |target| {
        Ok::<_, poplar_sim::Error>(
            Placed::new(target, DType::F32, [512; 3])?
                .profile()?
                .device_cycles,
        )
    };
    assert!(cycles(&slow)? > 2 * cycles(&fast)?);
    Ok(())
}

#[test]
fn weights_that_one_tile_uses_never_move() -> Result<()> {
    let profile = Placed::new(&Target::mk2(), DType::F32, [1, 1024, 50_000])?.profile()?;
    let weights_bytes = 1024 * 50_000 * 4;
    assert!(profile.exchange_bytes < weights_bytes / 20);
    Ok(())
}

#[test]
fn any_product_that_fills_three_fifths_of_the_chip_fits() -> Result<()> {
    let rng = &mut SmallRng::seed_from_u64(7);
    for case in 0..48 {
        let target = Target::mk1().with_tiles([7, 24, 61][case % 3])?;
        let dtype = [DType::F16, DType::F32][case % 2];
        let room = target.usable_bytes_per_tile() as f64 * target.num_tiles() as f64 * 0.6;

        // From cubes to slabs and needles.
        let [m, k, n] = [(); 3].map(|()| rng.random_range(0.0..7.0f64).exp());
        let scale = (room / dtype.size() as f64 / (m * k + k * n + m * n)).sqrt();
        let sizes = [m, k, n].map(|size| (size * scale) as usize);

        let placed = Placed::new(&target, dtype, sizes)?;
        let plan = placed.plan.to_string();
        placed
            .profile()
            .unwrap_or_else(|error| panic!("{sizes:?}, {plan}: {error}"));
    }
    Ok(())
}

#[test]
fn a_matrix_that_a_batch_shares_is_counted_once() -> Result<()> {
    // Repeated for each member of the batch, it would fill these tiles several times.
    for columns in [1, 16] {
        let mut graph = Graph::new(Target::mk2().with_tiles(8)?);
        let mut prog = Sequence::new();
        let [left, right] = [&[512, 512][..], &[32, 512, columns]]
            .map(|shape| graph.variable::<f32>("operand", shape).unwrap());
        for (name, operand) in [("left", &left), ("right", &right)] {
            graph.map_linearly(operand)?;
            graph.host_write(name, operand)?;
        }
        poplin::matmul(
            &mut graph,
            &mut prog,
            &left,
            &right,
            &MatMulParams::default(),
        )?;
        assert!(graph.estimate(prog)?.fits());
    }
    Ok(())
}

#[test]
fn a_product_that_cannot_fit_says_what_fills_the_tiles() -> Result<()> {
    let placed = Placed::new(&Target::mk1().with_tiles(4)?, DType::F32, [2000; 3])?;
    assert!(placed.profile().unwrap_err().out_of_memory().is_some());
    Ok(())
}

#[test]
fn plans() -> Result<()> {
    let mut lines = Vec::new();
    for target in [Target::mk2(), Target::host().with_tiles(4)?] {
        let shapes: [[&[usize]; 2]; 4] = [
            [&[128, 384], &[384, 1536]],
            [&[12, 128, 32], &[12, 32, 128]],
            [&[10_000, 1000], &[1000]],
            [&[6000, 6000], &[6000, 6000]],
        ];
        for [left, right] in shapes {
            let plan = MatMulPlan::new(&target, DType::F32, left, right, &MatMulParams::default())?;
            lines.push(format!("{} {left:?} × {right:?}: {plan}", target.name));
        }

        let padded = Slide {
            padding: [1, 1],
            ..Slide::default()
        };
        for (groups, weights) in [(1, [64, 64, 3, 3]), (64, [64, 1, 3, 3])] {
            let params = ConvParams {
                groups,
                ..ConvParams::new([padded; 2])
            };
            let plan = ConvPlan::new(&target, DType::F32, &[1, 64, 56, 56], &weights, &params)?;
            lines.push(format!(
                "{} [1, 64, 56, 56] by {weights:?}: {plan}",
                target.name
            ));
        }
    }
    insta::assert_snapshot!(lines.join("\n"));
    Ok(())
}
