//! The layers of networks, by their definitions, in `f64`.

use ndarray::{ArrayD, Axis, Dimension, IxDyn, indices};
use poplin::{ConvParams, Slide};
use popnn::{PoolParams, Pooling};

/// NumPy's `matmul`.
pub fn matmul(left: &ArrayD<f64>, right: &ArrayD<f64>) -> ArrayD<f64> {
    if right.ndim() == 1 {
        let product = matmul(left, &right.clone().insert_axis(Axis(1)));
        let last = product.ndim() - 1;
        return product.remove_axis(Axis(last));
    }
    if left.ndim() == 1 {
        let product = matmul(&left.clone().insert_axis(Axis(0)), right);
        let rows = product.ndim() - 2;
        return product.remove_axis(Axis(rows));
    }

    // Every term, as `[…, rows, depth, columns]`.
    let left = left.view().insert_axis(Axis(left.ndim()));
    let right = right.view().insert_axis(Axis(right.ndim() - 2));
    let terms = &left * &right;
    terms.sum_axis(Axis(terms.ndim() - 2))
}

/// Where a tap lies for each axis, when the window is at `place`. It may be outside the tensor.
fn under_tap(slides: &[Slide], place: &[usize], tap: &[usize]) -> Vec<isize> {
    let along = |axis: usize| {
        let slide = slides[axis];
        (place[axis] * slide.stride + tap[axis] * slide.dilation) as isize
            - slide.padding[0] as isize
    };
    (0..slides.len()).map(along).collect()
}

/// An index of `[batch, channels, …]`. A negative position becomes a huge one, which no array has.
fn index(image: usize, channel: usize, position: &[isize]) -> IxDyn {
    let position = position.iter().map(|&at| at as usize);
    IxDyn(&Vec::from_iter(
        [image, channel].into_iter().chain(position),
    ))
}

/// ONNX's `Conv` or `ConvTranspose`.
pub fn convolve(input: &ArrayD<f64>, weights: &ArrayD<f64>, params: &ConvParams) -> ArrayD<f64> {
    let first = weights.shape()[0];
    let second = weights.shape()[1];
    let mut shape = vec![input.shape()[0]];
    shape.push(if params.transposed.is_some() {
        second * params.groups
    } else {
        first
    });
    for (axis, slide) in params.slides.iter().enumerate() {
        let inputs = input.shape()[axis + 2];
        let span = (weights.shape()[axis + 2] - 1) * slide.dilation + 1;
        let padding = slide.padding[0] + slide.padding[1];
        shape.push(match &params.transposed {
            None => (inputs + padding - span) / slide.stride + 1,
            Some(extra) => (inputs - 1) * slide.stride + span + extra[axis] - padding,
        });
    }

    // The window slides over one tensor, and stops once for each place of the other.
    let mut output = ArrayD::zeros(shape.clone());
    let places = if params.transposed.is_some() {
        &input.shape()[2..]
    } else {
        &shape[2..]
    };
    for (at, &weight) in weights.indexed_iter() {
        let in_its_group = at[0] / (first / params.groups) * second + at[1];
        for (image, place) in (0..shape[0])
            .flat_map(|image| indices(places).into_iter().map(move |place| (image, place)))
        {
            let stop = index(
                image,
                at[0],
                &Vec::from_iter(place.slice().iter().map(|&at| at as isize)),
            );
            let tapped = index(
                image,
                in_its_group,
                &under_tap(&params.slides, place.slice(), &at.slice()[2..]),
            );
            let (from, to) = if params.transposed.is_some() {
                (stop, tapped)
            } else {
                (tapped, stop)
            };
            if let (Some(value), Some(sum)) = (input.get(from), output.get_mut(to)) {
                *sum += value * weight;
            }
        }
    }
    output
}

/// PyTorch's max and average pooling.
pub fn pool(input: &ArrayD<f64>, params: &PoolParams) -> ArrayD<f64> {
    let sizes = &input.shape()[2..];
    let mut shape = input.shape()[..2].to_vec();
    for (axis, slide) in params.slides.iter().enumerate() {
        let span = (params.window[axis] - 1) * slide.dilation + 1;
        let room =
            (sizes[axis] + slide.padding[0] + slide.padding[1] - span) as f64 / slide.stride as f64;
        let last = if params.rounds_up {
            room.ceil()
        } else {
            room.floor()
        } as usize;
        let starts_on_padding = last * slide.stride >= sizes[axis] + slide.padding[0];
        shape.push(last + 1 - usize::from(params.rounds_up && starts_on_padding));
    }

    ArrayD::from_shape_fn(shape, |at| {
        let mut values = Vec::new();
        let mut with_padding = 0.0;
        for tap in indices(&params.window[..]) {
            let position = under_tap(&params.slides, &at.slice()[2..], tap.slice());
            values.extend(input.get(index(at[0], at[1], &position)));

            let is_within = |axis: usize| {
                position[axis] < (sizes[axis] + params.slides[axis].padding[1]) as isize
            };
            with_padding += f64::from((0..sizes.len()).all(is_within));
        }
        match params.pooling {
            Pooling::Max => values.into_iter().fold(f64::NEG_INFINITY, f64::max),
            Pooling::Average => values.iter().sum::<f64>() / values.len() as f64,
            Pooling::AverageWithPadding => values.iter().sum::<f64>() / with_padding,
        }
    })
}

/// Each run of `len` elements in row-major order, less its mean if it is `centred`, over the root
/// of its mean square.
pub fn standardise(input: &ArrayD<f64>, len: usize, centred: bool, epsilon: f64) -> ArrayD<f64> {
    let mut values: Vec<f64> = input.iter().copied().collect();
    for run in values.chunks_mut(len) {
        let mean = if centred {
            run.iter().sum::<f64>() / len as f64
        } else {
            0.0
        };
        let variance = run.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64;
        for x in run {
            *x = (*x - mean) / (variance + epsilon).sqrt();
        }
    }
    ArrayD::from_shape_vec(input.shape(), values).expect("no value is added or lost")
}
