//! One change to the sample for each way in which the verifier can reject an executable.

use super::*;
use crate::codelet::call::{Access, Slot, Strip};
use crate::executable::{FROM, Move, PortInfo, TO, Verified};
use crate::ids::{CodeletId, PortId, VariableId};

type Corruption = fn(&mut Executable);

/// A field of the first vertex.
fn slot(executable: &mut Executable, field: usize) -> &mut Slot {
    &mut executable.steps[COMPUTE].compute.slots[field]
}

/// A strip of a list field of the first vertex.
fn strip(executable: &mut Executable, field: usize, position: usize) -> &mut Strip {
    let first = slot(executable, field).offset;
    &mut executable.steps[COMPUTE].compute.strips[first + position]
}

/// The six columns of the middle that the first vertex writes.
fn results(executable: &mut Executable) -> &mut Strip {
    strip(executable, RESULTS, 0)
}

fn first_move(executable: &mut Executable, step: StepId) -> &mut Move {
    &mut executable.steps[step].before.list[0]
}

fn input_port(executable: &mut Executable) -> &mut PortInfo {
    &mut executable.ports[PortId::new(0)]
}

fn output_port(executable: &mut Executable) -> &mut PortInfo {
    &mut executable.ports[PortId::new(1)]
}

fn share_start(executable: &mut Executable, buffer: BufferId, other: BufferId) {
    executable.buffers[buffer].start = executable.buffers[other].start;
}

/// Makes the moves of a step's first phase its last.
fn postpone_moves(executable: &mut Executable, step: StepId) {
    let step = &mut executable.steps[step];
    step.after = std::mem::take(&mut step.before);
}

/// The corruptions that each flaw must be found in.
const CASES: &[(Flaw, &[Corruption])] = &[
    (
        Flaw::BufferOutsideArena,
        &[
            |e| e.arena_bytes -= 1,
            |e| e.buffers[OUTPUT].start = e.arena_bytes.next_multiple_of(8),
            // The bytes of this one wrap round to 0.
            |e| e.buffers[OUTPUT].len = usize::MAX / 4 + 1,
        ],
    ),
    (Flaw::MisalignedBuffer, &[|e| e.buffers[INPUT].start += 2]),
    (
        Flaw::BuffersShareMemory,
        &[
            |e| share_start(e, MIDDLE, INPUT),
            |e| share_start(e, MIDDLE, OUTPUT),
            // The staging buffers of the two gathers.
            |e| share_start(e, BufferId::new(3), BufferId::new(4)),
        ],
    ),
    (
        Flaw::BadLoan,
        &[
            |e| input_port(e).step = None,
            |e| input_port(e).lendable = Some(VariableId::new(99)),
            |e| output_port(e).lendable = input_port(e).lendable,
            |e| output_port(e).is_borrowed = true,
            |e| {
                input_port(e).is_borrowed = true;
                input_port(e).lendable = None;
            },
        ],
    ),
    (
        Flaw::WritesLoan,
        &[
            |e| strip(e, RESULTS, 0).buffer = INPUT,
            |e| slot(e, SOURCES).access = Access::Update,
            |e| first_move(e, COPY).buffers[TO] = INPUT,
            // The input's own step, but from something other than the host's array.
            |e| first_move(e, HOST_WRITE).buffers[FROM] = MIDDLE,
            // From the host's array, but in a step that is not the input's own.
            |e| input_port(e).step = Some(HOST_READ),
        ],
    ),
    (
        Flaw::NoSuchEntry,
        &[
            |e| e.steps[COMPUTE].compute.calls[0].codelet = CodeletId::new(1),
            |e| e.steps[COMPUTE].compute.calls[1].slots.end += 1,
            |e| slot(e, RESULTS).len = 99,
            |e| slot(e, RESULTS).offset = usize::MAX,
        ],
    ),
    (
        Flaw::NoSuchBuffer,
        &[
            |e| slot(e, GATHERED).buffer = BufferId::new(99),
            |e| slot(e, EMPTY).len = 1,
            |e| first_move(e, COPY).buffers[FROM] = BufferId::NOWHERE,
        ],
    ),
    (
        Flaw::MisusedHostArray,
        &[
            |e| slot(e, GATHERED).buffer = BufferId::HOST,
            |e| first_move(e, COPY).buffers[FROM] = BufferId::HOST,
            |e| first_move(e, HOST_READ).buffers = [OUTPUT, BufferId::HOST],
            |e| e.steps[HOST_READ].host.as_mut().unwrap().is_written = false,
            |e| e.steps[HOST_READ].host.as_mut().unwrap().len = usize::MAX,
            |e| postpone_moves(e, HOST_READ),
        ],
    ),
    (
        Flaw::WrongType,
        &[
            |e| e.buffers[MIDDLE].element_size = 3,
            |e| slot(e, GATHERED).element_size = 8,
            |e| slot(e, FIRST_SCRATCH).element_size = 0,
            |e| slot(e, RESULTS).element_size = 8,
            |e| results(e).element_size = 8,
            |e| first_move(e, COPY).element_size = 8,
            |e| e.steps[HOST_READ].host.as_mut().unwrap().element_size = 2,
        ],
    ),
    (
        Flaw::OutOfBounds,
        &[
            |e| slot(e, GATHERED).len += 1,
            |e| slot(e, GATHERED).offset = usize::MAX,
            |e| results(e).rows += 1,
            |e| results(e).stride *= -1,
            // Four of these strides wrap round to 0.
            |e| {
                results(e).rows = 5;
                results(e).stride = isize::MAX / 2 + 1;
            },
            |e| first_move(e, COPY).offsets[TO] += 1,
            |e| first_move(e, COPY).offsets[FROM] = -1,
            |e| first_move(e, COMPUTE).loops[0].size += 1,
            |e| e.steps[HOST_WRITE].host.as_mut().unwrap().len -= 1,
            |e| e.buffers[MIDDLE].len -= 1,
        ],
    ),
    (
        Flaw::Overlap,
        &[
            // Into the other vertex's first column.
            |e| results(e).len += 1,
            |e| results(e).stride = 0,
            |e| results(e).stride = 5,
            |e| strip(e, SOURCES, 1).buffer = MIDDLE,
            // Two vertices with the same fields.
            |e| e.steps[COMPUTE].compute.calls[1].slots = 0..6,
            |e| first_move(e, COPY).buffers[FROM] = OUTPUT,
            |e| first_move(e, COPY).loops[0].stride[TO] = 0,
            |e| first_move(e, HOST_READ).loops = [crate::strided::Dim::new(2, [0, 0])].into(),
            // One gather into the other's buffer, and the same after the vertices.
            |e| first_move(e, COMPUTE).buffers[TO] = BufferId::new(4),
            |e| {
                first_move(e, COMPUTE).buffers[TO] = BufferId::new(4);
                postpone_moves(e, COMPUTE);
            },
        ],
    ),
    (
        Flaw::EmptyMove,
        &[
            |e| first_move(e, COPY).run = 0,
            |e| first_move(e, COPY).loops[0].size = 0,
        ],
    ),
    (
        Flaw::EmptyFieldHasAddress,
        &[
            |e| slot(e, EMPTY).buffer = INPUT,
            |e| slot(e, EMPTY).offset = 1,
            // Its second row would have some other address than the scratch.
            |e| {
                results(e).len = 0;
                results(e).buffer = BufferId::NOWHERE;
            },
        ],
    ),
    (
        Flaw::MisnumberedRows,
        &[
            |e| strip(e, SOURCES, 0).first_row = 1,
            |e| strip(e, SOURCES, 1).first_row += 1,
            |e| strip(e, SOURCES, 1).rows = 0,
            |e| strip(e, SOURCES, 1).rows = usize::MAX,
        ],
    ),
    (
        Flaw::ScratchHasBuffer,
        &[|e| slot(e, FIRST_SCRATCH).buffer = MIDDLE],
    ),
    (
        Flaw::ScratchOverlap,
        &[
            |e| slot(e, FIRST_SCRATCH).len += 1,
            |e| slot(e, SECOND_SCRATCH).offset = 0,
        ],
    ),
    (
        Flaw::OutsideScratch,
        &[
            |e| e.scratch_bytes -= 1,
            |e| slot(e, SECOND_SCRATCH).len += 1,
            |e| slot(e, SECOND_SCRATCH).len = usize::MAX / 4 + 1,
        ],
    ),
    (
        Flaw::BadChunks,
        &[
            |e| e.steps[COMPUTE].compute.schedule.ends = vec![1],
            |e| e.steps[COMPUTE].compute.schedule.ends = vec![3],
            // The second call would be in two chunks.
            |e| e.steps[COMPUTE].compute.schedule.ends = vec![2, 1, 2],
            |e| e.steps[COPY].before.schedule.ends.clear(),
            |e| e.steps[COPY].after.schedule.ends = vec![1],
        ],
    ),
];

#[test]
fn each_corruption_is_found() {
    assert_eq!(flaw_of(&sample()), None);
    for &(flaw, corruptions) in CASES {
        for (case, corrupt) in corruptions.iter().enumerate() {
            let mut executable = sample();
            corrupt(&mut executable);
            assert_eq!(flaw_of(&executable), Some(flaw), "case {case} of {flaw:?}");
        }
    }
}

#[test]
fn each_flaw_has_a_corruption() {
    let tested: Vec<Flaw> = CASES.iter().map(|&(flaw, _)| flaw).collect();
    assert_eq!(tested, Flaw::ALL);
}

#[test]
fn buffers_may_share_memory_if_no_phase_uses_both() {
    let mut executable = sample();
    share_start(&mut executable, OUTPUT, INPUT);
    assert_eq!(flaw_of(&executable), None);
}

#[test]
fn a_flawed_executable_is_refused_by_the_name_of_its_step() {
    let mut executable = sample();
    results(&mut executable).stride = 0;

    let error = Verified::new(executable).err().expect("an error");
    let expected = "the compiled form of `assorted` is unsound: a write overlaps another access";
    assert!(error.to_string().starts_with(expected), "{error}");
}
