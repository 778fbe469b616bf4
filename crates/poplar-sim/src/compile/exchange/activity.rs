//! What one tile does in one exchange.
//!
//! Words carry no address. A tile sends from one pointer and receives at another, and both just
//! count up. Wherever its next word is not the next in memory, an instruction must move the
//! pointer: a *jump*, which takes time and code. A jump takes no time when the tile turns to
//! another partner, since Jia's gathers and scatters move a word in each cycle (tables 4.11, 4.13).
//!
//! ```text
//! a run           a a a a a a             no jump
//! strided rows    a a . . a a . . a a     two jumps
//! a scatter       a a b b c c             no jump
//! ```
//!
//! Each message has two ends. Its *home* is in the variable that a step fetches from or stores to,
//! and its other end is a *buffer*: a vertex's field, or the destination of a copy. Elements travel
//! in the order of their home, so it is the buffer that jumps in a transposition.

use std::ops::Range;

use crate::ids::{TileId, VariableId};
use crate::strided::Block;
use crate::target::{Pace, Target};
use crate::tensor::view::{MEMORY, VIEW};

/// Regular runs need no more instructions than a loop does: its start, length, stride and count.
const LOOP_INSTRUCTIONS: u64 = 4;
/// A tile that goes round its partners is taken to do much the same for each, if that is no more
/// than this many messages. One block cut at the edges of a mapping makes up to nine.
const LOOP_BODY_MESSAGES: u32 = 16;

/// Runs of equal length. Each is rounded up to whole cycles.
#[derive(Clone, Copy)]
pub(super) struct Message {
    pub(super) runs: u64,
    pub(super) run_bytes: u64,
}

impl Message {
    pub(super) fn of(addresses: &Block<1>, element_size: u8) -> Self {
        let mut runs = 1;
        let mut run_len = 1;
        for dim in &addresses.dims {
            runs *= run_len;
            run_len = dim.size;
            if dim.stride != [1] {
                runs *= std::mem::replace(&mut run_len, 1);
            }
        }
        Self {
            runs: runs as u64,
            run_bytes: run_len as u64 * u64::from(element_size),
        }
    }

    pub(super) fn bytes(self) -> u64 {
        self.runs * self.run_bytes
    }

    pub(super) fn cycles(self, target: &Target, pace: Pace) -> u64 {
        self.runs * target.run_cycles(self.run_bytes, pace)
    }

    pub(super) fn local_cycles(self, target: &Target) -> u64 {
        self.runs * target.local_run_cycles(self.run_bytes)
    }
}

/// A tile's tally for one exchange. It can send and receive at once, and copies afterwards.
#[derive(Clone, Copy, Default)]
pub(super) struct Activity {
    pub(super) sending: u64,
    pub(super) receiving: u64,
    pub(super) copying: u64,
    pub(super) sent_bytes: u64,
    pub(super) received_bytes: u64,
    pub(super) instructions: u64,
    /// Whether it wants anything from another tile, and so needs its half of the bus.
    pub(super) is_listening: bool,

    /// The distance to its furthest receiver.
    gap: u32,
    fans_out: bool,
    last_receiver: Option<TileId>,
    /// Where its last message ended, at home and in a buffer.
    home_end: Option<HomeEnd>,
    buffer_end: Option<isize>,
}

#[derive(Clone, Copy)]
struct HomeEnd {
    partner: TileId,
    variable: VariableId,
    address: isize,
    /// The messages in a row that it has had with that partner.
    messages: u32,
    is_first_partner: bool,
}

impl Activity {
    /// Notes that it sends to some tiles, of which `first` is the lowest.
    pub(super) fn address(&mut self, first: TileId, gap: u32, fans_out: bool) {
        let has_other_receivers = self.last_receiver.is_some_and(|last| last != first);
        self.last_receiver = Some(first);
        self.fans_out |= fans_out || has_other_receivers;
        self.gap = self.gap.max(gap);
    }

    /// Adds the code for the home end of a message, and says whether it starts with a jump.
    pub(super) fn visit_home(
        &mut self,
        partner: TileId,
        variable: VariableId,
        hull: Range<isize>,
        message: Message,
    ) -> bool {
        let same_partner = self.home_end.filter(|last| last.partner == partner);
        let end = HomeEnd {
            partner,
            variable,
            address: hull.end,
            messages: same_partner.map_or(1, |last| last.messages + 1),
            is_first_partner: same_partner
                .map_or(self.home_end.is_none(), |last| last.is_first_partner),
        };
        self.home_end = Some(end);

        // The code for the first partner serves the others, with one instruction for each.
        if end.is_first_partner || end.messages > LOOP_BODY_MESSAGES {
            self.add_code(message.runs);
        } else if end.messages == 1 {
            self.add_code(1);
        }
        same_partner.is_some_and(|last| (last.variable, last.address) != (variable, hull.start))
    }

    /// Adds the code for the jumps at the buffer end of a block, and returns their number.
    pub(super) fn visit_buffer(&mut self, block: &Block<2>) -> u64 {
        let hull = block.hull(VIEW);
        let last_end = self.buffer_end.replace(hull.end);
        // The compiler is free to put the start of a buffer after the end of the last.
        let follows_on = hull.start == 0 || last_end.is_none_or(|end| end == hull.start);

        let jumps = runs_in_buffer(block) - u64::from(follows_on);
        self.add_code(jumps);
        jumps
    }

    /// Adds the code for some things that it does one after another, in a regular pattern.
    pub(super) fn add_code(&mut self, things: u64) {
        self.instructions += things.min(LOOP_INSTRUCTIONS);
    }

    /// The cycles after the sync by which its messages have all arrived, or 0 if it has none.
    pub(super) fn finish(&self, target: &Target) -> u64 {
        let sent = match self.sending {
            0 => 0,
            busy => target.sender_cycles(busy, self.gap as usize, self.fans_out),
        };
        let received = match self.receiving {
            0 => 0,
            busy => target.receiver_cycles(busy),
        };
        sent.max(received)
    }

    pub(super) fn copy_cycles(&self, target: &Target) -> u64 {
        match self.copying {
            0 => 0,
            cycles => target.local_copy_cycles + cycles,
        }
    }
}

/// The runs that a block's distinct elements make in its buffer, taken in the order of their home.
fn runs_in_buffer(block: &Block<2>) -> u64 {
    if block.is_run(VIEW) && block.is_run(MEMORY) {
        return 1;
    }
    let mut distinct = block.clone().sorted(MEMORY);
    distinct.dims.retain(|dim| dim.stride[MEMORY] != 0);
    let (starts, _) = distinct.split_dense(VIEW);
    starts.len() as u64
}
