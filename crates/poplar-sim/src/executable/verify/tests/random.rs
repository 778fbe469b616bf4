//! Random phases, on which the verifier must agree with counting the uses of every element.
//!
//! Accesses are drawn as parts of a matrix, with a few odd strides among them. That way they often
//! interleave without meeting, which is the hard case.

use std::cell::Cell;
use std::collections::HashMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use super::*;
use crate::codelet::call::{Access, Call, Slot, SlotKind, Strip};
use crate::executable::{FROM, Move, TO};
use crate::ids::CodeletId;
use crate::strided::Dim;
use crate::strided::tests::config;

const LEN: isize = (SIDE * SIDE) as isize;
const ROW: isize = SIDE as isize;
const STRIDES: &[isize] = &[ROW, ROW, ROW, -ROW, 2 * ROW, 3 * ROW, 1, 2, 3, -2, 5, 13, 0];

/// The uses of each element, counted one by one.
#[derive(Default)]
struct Census(HashMap<(BufferId, isize), Vec<bool>>);

impl Census {
    fn count(
        &mut self,
        buffer: BufferId,
        offset: isize,
        loops: impl Iterator<Item = (usize, isize)>,
        writes: bool,
    ) {
        let mut elements = vec![offset];
        for (times, stride) in loops {
            let turns = |at: isize| (0..times as isize).map(move |turn| at + turn * stride);
            elements = elements.into_iter().flat_map(turns).collect();
        }
        for element in elements {
            self.0.entry((buffer, element)).or_default().push(writes);
        }
    }

    fn is_in_bounds(&self) -> bool {
        self.0.keys().all(|(_, element)| (0..LEN).contains(element))
    }

    fn has_overlap(&self) -> bool {
        let is_contested = |uses: &Vec<bool>| uses.len() > 1 && uses.contains(&true);
        self.0.values().any(is_contested)
    }
}

/// Compares the two on each case, and checks that the cases gave every verdict often.
fn compare<S: Strategy>(cases: S, install: impl Fn(S::Value, &mut Executable) -> Census) {
    let sound = Cell::new(0);
    let overlapping = Cell::new(0);
    let out_of_bounds = Cell::new(0);
    let tally = |count: &Cell<u32>| count.set(count.get() + 1);

    let agree = |case| {
        let mut executable = sample();
        let census = install(case, &mut executable);
        let flaw = flaw_of(&executable);
        match (census.is_in_bounds(), census.has_overlap()) {
            (true, false) => {
                prop_assert_eq!(flaw, None);
                tally(&sound);
            }
            (true, true) => {
                prop_assert_eq!(flaw, Some(Flaw::Overlap));
                tally(&overlapping);
            }
            (false, false) => {
                prop_assert_eq!(flaw, Some(Flaw::OutOfBounds));
                tally(&out_of_bounds);
            }
            (false, true) => prop_assert!(matches!(flaw, Some(Flaw::OutOfBounds | Flaw::Overlap))),
        }
        Ok(())
    };
    let config = ProptestConfig {
        cases: 10_000,
        ..config()
    };
    TestRunner::new(config).run(&cases, agree).unwrap();

    let counts = [sound, overlapping, out_of_bounds].map(Cell::into_inner);
    assert!(counts.iter().all(|&count| count > 200), "{counts:?}");
}

fn buffers() -> impl Strategy<Value = BufferId> {
    select(&[MIDDLE, MIDDLE, MIDDLE, OUTPUT][..])
}

/// A move's buffers, offsets, loops and run.
type MoveCase = ([BufferId; 2], [isize; 2], Vec<Dim<2>>, usize);

fn moves() -> impl Strategy<Value = MoveCase> {
    let dim = (1..5usize, [select(STRIDES), select(STRIDES)]);
    let dim = dim.prop_map(|(size, stride)| Dim::new(size, stride));
    let offset = || 0..LEN / 2;
    (
        [buffers(), buffers()],
        [offset(), offset()],
        vec(dim, 0..4),
        1..4usize,
    )
}

fn strips() -> impl Strategy<Value = Strip> {
    let parts = (
        buffers(),
        0..4 * SIDE,
        1..5usize,
        1..9usize,
        select(STRIDES),
    );
    parts.prop_map(|(buffer, offset, len, rows, stride)| Strip {
        offset,
        len,
        stride,
        first_row: 0,
        rows,
        buffer,
        element_size: 4,
    })
}

#[test]
fn moves_are_judged_as_counting_judges_them() {
    compare(vec(moves(), 1..4), |cases, executable| {
        let mut census = Census::default();
        let phase = &mut executable.steps[COPY].before;
        phase.schedule.ends = vec![cases.len() as u32];
        phase.list.clear();

        for (buffers, offsets, loops, run) in cases {
            for side in [TO, FROM] {
                let loops = loops.iter().map(|dim| (dim.size, dim.stride[side]));
                let loops = loops.chain([(run, 1)]);
                census.count(buffers[side], offsets[side], loops, side == TO);
            }
            phase.list.push(Move {
                buffers,
                offsets,
                loops: loops.into(),
                run,
                element_size: 4,
            });
        }
        census
    });
}

#[test]
fn fields_are_judged_as_counting_judges_them() {
    let accesses = select(&[Access::Read, Access::Write, Access::Update][..]);
    compare(vec((strips(), accesses), 1..6), |cases, executable| {
        let mut census = Census::default();
        let compute = &mut executable.steps[COMPUTE].compute;
        compute.schedule.ends = vec![cases.len() as u32];
        compute.calls.clear();
        compute.slots.clear();
        compute.strips.clear();

        // Each is the one field of a call of its own.
        for (position, (strip, access)) in cases.into_iter().enumerate() {
            let loops = [(strip.rows, strip.stride), (strip.len, 1)].into_iter();
            census.count(strip.buffer, strip.offset as isize, loops, access.writes());

            compute.strips.push(strip);
            compute.slots.push(Slot {
                offset: position,
                len: 1,
                buffer: BufferId::NOWHERE,
                kind: SlotKind::List,
                access,
                element_size: 4,
                field: 0,
            });
            compute.calls.push(Call {
                codelet: CodeletId::new(0),
                state: 0,
                slots: position as u32..position as u32 + 1,
            });
        }
        census
    });
}
