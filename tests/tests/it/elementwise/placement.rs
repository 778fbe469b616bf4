//! Where a map's work and results lie, and what they cost.

use poplar_sim::Profile;
use poplar_sim::prelude::*;
use popops::cast;
use popops::expr::{_1, _2, Expr, max};

use super::Rig;

/// The profile of an expression over linearly mapped inputs, each seen through `view`.
fn profile_of(
    target: Target,
    expr: Expr,
    dtype: DType,
    shapes: &[[usize; 2]],
    view: fn(Tensor) -> Tensor,
) -> Profile {
    let mut rig = Rig::new(target.into());
    let mut inputs = Vec::new();
    for shape in shapes {
        let zeros = vec![0; shape[0] * shape[1] * dtype.size()];
        inputs.push(view(rig.input_bytes(dtype, shape, zeros)));
    }

    let out = rig.map(&expr, &inputs.iter().collect::<Vec<_>>()).unwrap();
    rig.run(&[&out]).unwrap().profile
}

/// The cycles of `_1 + _2` over `len` elements, on one tile.
fn add_cycles(target: Target, dtype: DType, len: usize) -> u64 {
    let target = target.with_tiles(1).unwrap();
    let profile = profile_of(target, _1 + _2, dtype, &[[1, len]; 2], |input| input);
    profile.cycles.compute
}

#[test]
fn a_tree_over_aligned_inputs_is_one_vertex_a_tile_and_exchanges_nothing() {
    let views: [fn(Tensor) -> Tensor; 2] = [|input| input, |input| input.transpose().unwrap()];
    for view in views {
        let target = Target::mk2().with_tiles(7).unwrap();
        let expr = max(_1 * _2 + 1, 0);
        let profile = profile_of(target, expr, DType::F32, &[[101, 53]; 2], view);

        assert_eq!(profile.vertices, 7);
        assert_eq!(profile.exchange_bytes, 0);
    }
}

#[test]
fn a_broadcast_input_is_not_expanded() {
    let memory = |other| {
        let target = Target::mk2().with_tiles(4).unwrap();
        let shapes = [[800, 100], other];
        let profile = profile_of(target, _1 + _2, DType::F32, &shapes, |input| input);
        profile.memory.max_tile_bytes
    };

    let full = memory([800, 100]);
    for small in [[1, 100], [800, 1], [1, 1]] {
        let bytes = memory(small);
        assert!(bytes + 70_000 < full, "{small:?}: {bytes} against {full}");
    }
}

#[test]
fn an_f32_add_costs_what_the_vendor_s_formula_says() {
    for n in [10u64, 64, 1000, 20_001] {
        let cycles = add_cycles(Target::bow(), DType::F32, n as usize);
        let vertex = 11 + 6 * (29 + 3 * n.div_ceil(6).div_ceil(2));
        assert_eq!(cycles, Target::bow().dispatch_cycles + vertex);
    }
}

#[test]
fn only_an_ipu_pays_more_for_a_type_that_it_lacks() {
    let pairs = [
        (DType::F64, DType::F32, 40),
        (DType::I64, DType::I32, 2),
        (DType::U8, DType::U32, 2),
    ];
    for (lacked, native, slowdown) in pairs {
        for (target, factor) in [(Target::mk2(), slowdown), (Target::host(), 1)] {
            // The difference between two lengths leaves out the fixed cycles.
            let cycles = |dtype, len| add_cycles(target.clone(), dtype, len);
            let slope = |dtype| cycles(dtype, 2400) - cycles(dtype, 1200);
            assert_eq!(slope(lacked), factor * slope(native), "{lacked}");
        }
    }
}

#[test]
fn a_new_output_lies_with_the_best_spread_input() {
    let mut rig = Rig::small();
    let crowded = rig.input(&[1000], &[1.0f32; 1000]);
    let spread = rig.input(&[1000], &[1.0f32; 1000]);
    rig.graph.map_to_tile(&crowded, 3).unwrap();

    let sum = rig.map(&(_1 + _2), &[&crowded, &spread]).unwrap();
    let half = cast(&mut rig.graph, &mut rig.prog, &crowded, DType::F16).unwrap();

    let mapping = |tensor: &Tensor| rig.graph.tile_mapping(tensor).unwrap();
    assert_eq!(mapping(&sum), mapping(&spread));
    assert_eq!(mapping(&half), mapping(&crowded));
}
