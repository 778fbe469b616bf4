//! The operators that only show elements in another arrangement. None of them moves data.

use std::rc::Rc;

use poplar_sim::{Bool, Result, Tensor};
use popops::expr::_1;

use super::Rule::{Float, Int, Ints};
use super::site::{Site, axes, axis, size, sizes};
use super::{ANY, Operator};
use crate::constant::Constant;
use crate::error::{ensure, refusal};
use crate::trace::{Kind, Value};

pub(super) const OPERATORS: &[Operator] = &[
    Operator::new("Reshape", 2..=2, reshape)
        .attributes(&[("allowzero", Int)])
        .settings(&[1]),
    Operator::new("Flatten", 1..=1, flatten).attributes(&[("axis", Int)]),
    Operator::new("Squeeze", 1..=2, squeeze)
        .attributes(&[("axes", Ints)])
        .settings(&[1]),
    Operator::new("Unsqueeze", 1..=2, unsqueeze)
        .attributes(&[("axes", Ints)])
        .settings(&[1]),
    Operator::new("Transpose", 1..=1, transpose).attributes(&[("perm", Ints)]),
    Operator::new("Slice", 3..=5, slice).settings(&[1, 2, 3, 4]),
    Operator::with_outputs("Split", 1..=2, ANY, split)
        .attributes(&[("axis", Int), ("split", Ints), ("num_outputs", Int)])
        .settings(&[1]),
    Operator::new("Concat", 1..=ANY, concat).attributes(&[("axis", Int)]),
    Operator::new("Expand", 2..=2, expand).settings(&[1]),
    Operator::new("Tile", 2..=2, tile).settings(&[1]),
    Operator::new("Identity", 1..=1, |site| Ok(site.input(0))),
    Operator::with_outputs("Dropout", 1..=3, 2, dropout)
        .attributes(&[("ratio", Float), ("seed", Int)])
        .settings(&[1, 2]),
];

fn reshape(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let old = site.shape(input);
    let wanted = site.ints(1)?;
    let misfit = || refusal(format!("shape {old:?} cannot become {wanted:?}"));

    let copies_at_zero = !site.node.flag("allowzero", false);
    let mut shape = Vec::new();
    for (axis, &number) in wanted.iter().enumerate() {
        shape.push(match number {
            0 if copies_at_zero => *old.get(axis).ok_or_else(misfit)?,
            -1 => 1,
            _ => size("a size", number)?,
        });
    }

    if let Some(open) = wanted.iter().position(|&number| number == -1) {
        let others = shape
            .iter()
            .fold(1usize, |len, &size| len.saturating_mul(size));
        let is_only = !wanted[open + 1..].contains(&-1);
        let len = site[input].len();
        if !is_only || len.checked_rem(others) != Some(0) {
            return Err(misfit());
        }
        shape[open] = len / others;
    }
    site.reshape(input, &shape)
}

fn flatten(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let shape = site.shape(input);
    let cut = match site.node.int("axis").unwrap_or(1) {
        all if all == shape.len() as i64 => shape.len(),
        number => axis(number, shape.len())?,
    };
    let (outer, inner) = shape.split_at(cut);
    site.reshape(input, &[outer.iter().product(), inner.iter().product()])
}

fn squeeze(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let shape = site.shape(input);
    let numbers = site.attribute_or_input("axes", 1)?.unwrap_or_default();
    let dropped = if numbers.is_empty() {
        (0..shape.len()).filter(|&axis| shape[axis] == 1).collect()
    } else {
        axes(&numbers, shape.len())?
    };
    ensure!(
        dropped.iter().all(|&axis| shape[axis] == 1),
        "axes {dropped:?} of shape {shape:?} do not all have size 1"
    );
    drop_axes(site, input, &dropped)
}

/// A value without some axes of size 1.
pub(super) fn drop_axes(site: &mut Site<'_>, value: Value, dropped: &[usize]) -> Result<Value> {
    let kept = (0..site.rank(value)).filter(|axis| !dropped.contains(axis));
    let shape: Vec<_> = kept.map(|axis| site[value].shape[axis]).collect();
    site.reshape(value, &shape)
}

fn unsqueeze(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let mut shape = site.shape(input);
    let numbers = site.attribute_or_input("axes", 1)?.unwrap_or_default();
    let rank = shape.len() + numbers.len();
    ensure!(
        rank <= poplar_sim::limits::MAX_RANK,
        "its result cannot have {rank} axes"
    );

    let mut added = axes(&numbers, rank)?;
    added.sort_unstable();
    for axis in added {
        shape.insert(axis, 1);
    }
    site.reshape(input, &shape)
}

fn transpose(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let rank = site.rank(input);
    let order = match site.node.ints("perm") {
        Some(numbers) => axes(numbers, rank)?,
        None => (0..rank).rev().collect(),
    };
    site.permute(input, order)
}

fn slice(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let shape = site.shape(input);
    let starts = site.ints(1)?;
    let ends = site.ints(2)?;
    let count = starts.len();
    let numbers = site.optional_ints(3)?;
    let numbers = numbers.unwrap_or_else(|| (0..count as i64).collect());
    let steps = site.optional_ints(4)?.unwrap_or_else(|| vec![1; count]);
    ensure!(
        [ends.len(), numbers.len(), steps.len()] == [count; 3],
        "its starts, ends, axes and steps differ in number"
    );
    ensure!(!steps.contains(&0), "a step is 0");

    let mut cuts = Vec::new();
    for (i, axis) in axes(&numbers, shape.len())?.into_iter().enumerate() {
        let len = shape[axis] as i64;
        let from_start = |bound: i64| if bound < 0 { bound + len } else { bound };
        let start = from_start(starts[i]);
        let end = from_start(ends[i]);

        // Going backwards, the slice has its start and not its end, so both move up by one.
        let (low, high) = if steps[i] > 0 {
            (start.clamp(0, len), end.clamp(0, len))
        } else {
            (
                end.saturating_add(1).clamp(0, len),
                start.saturating_add(1).max(1).min(len),
            )
        };
        cuts.push((axis, low as usize..high.max(low) as usize, steps[i]));
    }

    site.view(input, move |tensor| {
        let mut part = tensor.clone();
        for (axis, range, step) in cuts.iter().cloned() {
            let stride = (step.unsigned_abs() as usize).min(range.len().max(1));
            part = part.slice_axis(axis, range)?;
            if step < 0 {
                part = part.reverse(axis)?;
            }
            part = part.sub_sample(stride, axis)?;
        }
        Ok(part)
    })
}

fn split(site: &mut Site<'_>) -> Result<Vec<Value>> {
    let input = site.input(0);
    let axis = site.axis_attribute(0)?;
    let len = site[input].shape[axis];
    let count = site.node.outputs.len();

    let lens = match site.attribute_or_input("split", 1)? {
        Some(lens) if !lens.is_empty() => sizes("a part", &lens)?,
        // The last parts are shorter if the axis does not divide evenly.
        _ => {
            let full = len.div_ceil(count);
            let left = |part: usize| len.saturating_sub(part * full);
            (0..count).map(|part| left(part).min(full)).collect()
        }
    };
    ensure!(
        lens.len() == count && lens.iter().sum::<usize>() == len,
        "parts of {lens:?} do not split an axis of {len} among {count} outputs"
    );

    let mut start = 0;
    let mut parts = Vec::new();
    for part_len in lens {
        let range = start..start + part_len;
        parts.push(site.view(input, move |tensor| tensor.slice_axis(axis, range.clone()))?);
        start += part_len;
    }
    Ok(parts)
}

fn concat(site: &mut Site<'_>) -> Result<Value> {
    ensure!(site.node.int("axis").is_some(), "it names no axis");
    let axis = site.axis_attribute(0)?;
    let parts = site.inputs();
    let join = move |parts: &[Tensor]| Tensor::concat(parts, axis);
    let joined = site.add(Kind::View(Rc::new(join)), &parts)?;

    // Joining views to themselves doubles their parts at each node, and every reader pays for each.
    const MOST_PARTS: usize = 4096;
    if site[joined].parts > MOST_PARTS {
        return site.call(&[joined], |graph, prog, tensors| {
            popops::map(graph, prog, &_1, &[&tensors[0]])
        });
    }
    Ok(joined)
}

/// The input and the shape broadcast each other.
fn expand(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let old = site.shape(input);
    let mut shape = sizes("a size", &site.ints(1)?)?;
    shape.splice(..0, vec![1; old.len().saturating_sub(shape.len())]);
    for (size, &old_size) in shape.iter_mut().rev().zip(old.iter().rev()) {
        if *size == 1 {
            *size = old_size;
        }
    }
    site.broadcast(input, &shape)
}

fn tile(site: &mut Site<'_>) -> Result<Value> {
    let input = site.input(0);
    let repeats = sizes("a count of repeats", &site.ints(1)?)?;
    ensure!(
        repeats.len() == site.rank(input),
        "repeats {repeats:?} do not suit shape {:?}",
        site[input].shape
    );
    site.view(input, move |tensor| {
        let mut repeats = repeats.iter().enumerate();
        repeats.try_fold(tensor.clone(), |tiled, (axis, &times)| {
            tiled.broadcast(times, axis)
        })
    })
}

/// Outside training, it keeps everything.
fn dropout(site: &mut Site<'_>) -> Result<Vec<Value>> {
    let is_training = site.floats(2)?.iter().any(|&flag| flag != 0.0);
    ensure!(
        !is_training || site.floats(1)? == [0.0],
        "Dropout in training mode is not supported; export the model for inference"
    );

    let input = site.input(0);
    let shape = site.shape(input);
    let kept = site.constant(Constant::scalar(Bool::from(true)));
    Ok(vec![input, site.broadcast(kept, &shape)?])
}
