//! The work on a text before it is aligned.

use bytemuck::cast_slice_mut;
use poplar_sim::prelude::*;

use super::column::Column;
use super::cost::CHECK_LABEL;
use super::error::AlignError;
use crate::ctc::cost;
use crate::ctc::format::FrameFormat;
use crate::ctc::record::Class;

codelet! {
    /// Checks that one entry's text can be aligned, and makes the columns of its table.
    pub struct PrepareText {
        /// The text's labels, and then anything.
        labels: Input<u32>,
        /// How many labels it has.
        text_length: InputScalar<u32>,
        /// The entry's valid frames.
        length: InputScalar<u32>,
        /// One longer than `labels`.
        columns: Output<u32>,
        /// How to read the frames.
        format: Param<FrameFormat>,
        /// The entry's place in the batch.
        entry: Param<u32>,
    }
}

impl Codelet for PrepareText {
    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        cx.report_cycles(cost::serial(v.text_length as usize, CHECK_LABEL));
        Ok(prepare(v)?)
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        cost::serial(n.labels, CHECK_LABEL)
    }
}

fn prepare(v: View<'_, PrepareText>) -> Result<(), AlignError> {
    let entry = v.entry as usize;
    let length = v.text_length as usize;
    let labels = v.labels.get(..length).ok_or(AlignError::Length {
        entry,
        length,
        labels: v.labels.len(),
    })?;

    let columns: &mut [Column] = cast_slice_mut(v.columns);
    columns[length..].fill(Column::new(v.format.blank, false));
    let mut needed = 0;
    for (position, &label) in labels.iter().enumerate() {
        if label >= v.format.classes || Class(label) == v.format.blank {
            return Err(AlignError::Label {
                entry,
                position,
                label,
            });
        }
        columns[position] = Column::new(Class(label), labels[..position].ends_with(&[label]));
        needed += columns[position].least_frames();
    }

    let frames = v.length as usize;
    if needed > frames {
        return Err(AlignError::TooFewFrames {
            entry,
            frames,
            labels: length,
            needed,
        });
    }
    Ok(())
}
