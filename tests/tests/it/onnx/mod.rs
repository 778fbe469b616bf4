//! Whole models. ONNX's own tests of each operator run with the Python package's.

mod files;
mod inputs;
mod layers;
mod random;

use ndarray::ArrayD;
use poplar_sim::{Profile, Runner};
use poponnx::{Model, ModelOps, ModelParams};
use tests::device::Device;
use tests::onnx::Draft;

fn open(draft: Draft) -> Model {
    Model::from_bytes(draft.finish()).unwrap()
}

/// Runs a model on `float32` inputs, and returns its output `y`.
fn run(
    device: Device,
    model: &Model,
    inputs: &[(&str, &ArrayD<f64>)],
    params: &ModelParams,
) -> (ArrayD<f64>, Profile) {
    let singles = inputs
        .iter()
        .map(|(name, array)| (*name, array.mapv(|x| x as f32)));
    let singles = Vec::from_iter(singles);
    let views = Vec::from_iter(singles.iter().map(|(name, array)| (*name, array.into())));

    let mut runner = Runner::on(device.target, device.options);
    let y = runner.run_model(model, &views, params).unwrap().take("y");
    let y: ArrayD<f32> = y.unwrap().into_ndarray().unwrap();
    (y.mapv(f64::from), runner.profile().unwrap())
}

/// The tolerance is a share of the largest magnitude.
#[track_caller]
fn assert_close(found: &ArrayD<f64>, wanted: &ArrayD<f64>, tolerance: f64) {
    assert_eq!(found.shape(), wanted.shape());
    let scale = wanted.iter().fold(1.0, |most: f64, x| most.max(x.abs()));
    let is_close = |(found, wanted): (&f64, &f64)| (found - wanted).abs() <= tolerance * scale;
    assert!(
        found.iter().zip(wanted).all(is_close),
        "{found} is not {wanted}"
    );
}
