//! The history of a stream: a tree of the labels that some beam still leads back to.
//!
//! Each node is a label, and its parent is the label before it. A *tip* is the last label of one of
//! the beams' paths. A node counts its holders, which are its children and the tips on it, and is
//! freed when the last of them goes. So the tree's size follows the labels that are in doubt, and
//! not the frames.
//!
//! ```text
//!                     ┌─ R ── E        ◀─ tip
//! root ── T ── H ── E ┤
//!                     └─ I ── R        ◀─ tip
//!         └ settled ┘
//! ```
//!
//! If the root's one holder is a child, every path goes through that child. Its label is *settled*,
//! and it becomes the root.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::history::{Descent, HistoryFormat, Phase, Place, TimedDescent, TimedLabel};
use super::record::{carve, words};

/// The position of a node. Node 0 is not used, so that zeroed memory refers to none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct NodeId(u32);

impl NodeId {
    pub(super) const NONE: Self = Self(0);
    const FIRST_ROOT: Self = Self(1);
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Node {
    label: TimedLabel,
    /// For a free node, the next free one.
    parent: NodeId,
    holders: u32,
    /// The exclusive or of its children's ids. With one child, that is the child.
    children: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    root: NodeId,
    first_free: NodeId,
    /// The nodes from here on have never been used.
    first_unused: u32,
    /// The nodes that are neither free nor unused.
    in_use: u32,
}

/// The tips of a beam: that of its path which ends in a blank, and that of the other.
type Tips = [NodeId; 2];

/// A tree in its memory. More zeros at the end of that memory are room for more nodes.
pub(super) struct Tree<'a> {
    format: HistoryFormat,
    head: &'a mut Head,
    tips: &'a mut [Tips],
    next_tips: &'a mut [Tips],
    nodes: &'a mut [Node],
}

/// The words of a tree that has room for so many labels.
pub fn tree_words(width: usize, labels: usize) -> usize {
    let unused_and_root = 2;
    words::<Head>() + 2 * width * words::<Tips>() + (unused_and_root + labels) * words::<Node>()
}

impl<'a> Tree<'a> {
    /// Sets up the tree of a new search, whose one beam is on the root.
    pub(super) fn start(memory: &mut [u32], format: HistoryFormat) {
        memory.fill(0);
        let tree = Tree::open(memory, format);
        let root = NodeId::FIRST_ROOT;
        *tree.head = Head {
            root,
            first_free: NodeId::NONE,
            first_unused: root.0 + 1,
            in_use: root.0 + 1,
        };
        tree.tips[0][0] = root;
        tree.nodes[root.0 as usize].holders = 1;
    }

    pub(super) fn open(mut memory: &'a mut [u32], format: HistoryFormat) -> Self {
        let room = &mut memory;
        Self {
            format,
            head: &mut carve(room, 1)[0],
            tips: carve(room, format.width as usize),
            next_tips: carve(room, format.width as usize),
            nodes: cast_slice_mut(memory),
        }
    }

    /// The labels that it has room for. A frame takes at most one for each beam.
    pub(super) fn room(&self) -> usize {
        self.nodes.len() - self.head.in_use as usize
    }

    /// Moves the tips on by the history of the frame at this time.
    pub(super) fn grow(&mut self, history: &[u32], time: u32) {
        for beam in 0..self.tips.len() {
            let tips = match self.format.has_times {
                true => self.timed_tips(cast_slice::<u32, TimedDescent>(history)[beam], time),
                false => self.untimed_tips(cast_slice::<u32, Descent>(history)[beam]),
            };
            for tip in tips {
                self.node(tip).holders += u32::from(tip != NodeId::NONE);
            }
            self.next_tips[beam] = tips;
        }

        for beam in 0..self.tips.len() {
            for tip in self.tips[beam] {
                self.release(tip);
            }
        }
        self.tips.copy_from_slice(self.next_tips);
    }

    fn untimed_tips(&mut self, descent: Descent) -> Tips {
        if descent == Descent::NONE {
            return [NodeId::NONE; 2];
        }
        let (beam, label) = self.format.unpack(descent);
        let [before, _] = self.tips[beam];
        let tip = label.map_or(before, |label| self.add(before, TimedLabel::untimed(label)));
        [tip, NodeId::NONE]
    }

    /// A path that ends in a label gets a new node in every frame, with the label's frames so far.
    fn timed_tips(&mut self, record: TimedDescent, time: u32) -> Tips {
        let in_blank = self.tip(record.before_blank);
        let mut before = self.tip(record.before_label);
        if before == NodeId::NONE {
            return [in_blank, NodeId::NONE];
        }

        if record.before_label.phase() == Phase::MidLabel {
            before = self.node(before).parent;
        }
        [in_blank, self.add(before, record.label_ending_at(time))]
    }

    /// The last label of the path at a place.
    pub(super) fn tip(&self, place: Place) -> NodeId {
        if place == Place::NONE {
            return NodeId::NONE;
        }
        self.tips[place.beam()][usize::from(place.phase() != Phase::Blank)]
    }

    /// A node's label and its parent, unless it is the root or none.
    pub(super) fn label_at(&self, id: NodeId) -> Option<(TimedLabel, NodeId)> {
        let node = self.nodes[id.0 as usize];
        (id != NodeId::NONE && id != self.head.root).then_some((node.label, node.parent))
    }

    /// Takes out the next settled label, if there is one.
    pub(super) fn settle(&mut self) -> Option<TimedLabel> {
        let old_root = self.head.root;
        let Node {
            holders, children, ..
        } = *self.node(old_root);
        let child = NodeId(children);
        // With times, a tip on the child may be a label that goes on, and so is not final.
        let is_open = || self.tips.iter().any(|&[_, in_label]| in_label == child);
        if holders != 1 || child == NodeId::NONE || is_open() {
            return None;
        }

        self.free(old_root);
        self.head.root = child;
        self.node(child).parent = NodeId::NONE;
        Some(self.node(child).label)
    }

    fn node(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0 as usize]
    }

    fn add(&mut self, parent: NodeId, label: TimedLabel) -> NodeId {
        let mut id = self.head.first_free;
        if id == NodeId::NONE {
            id = NodeId(self.head.first_unused);
            self.head.first_unused += 1;
        } else {
            self.head.first_free = self.node(id).parent;
        }
        self.head.in_use += 1;

        *self.node(id) = Node {
            label,
            parent,
            holders: 0,
            children: 0,
        };
        self.node(parent).holders += 1;
        self.node(parent).children ^= id.0;
        id
    }

    /// Takes a holder from a node, and frees all that nothing holds any more but for the root.
    fn release(&mut self, mut id: NodeId) {
        while id != NodeId::NONE {
            let node = self.node(id);
            node.holders -= 1;
            let parent = node.parent;
            if node.holders > 0 || parent == NodeId::NONE {
                return;
            }

            self.node(parent).children ^= id.0;
            self.free(id);
            id = parent;
        }
    }

    fn free(&mut self, id: NodeId) {
        self.node(id).parent = self.head.first_free;
        self.head.first_free = id;
        self.head.in_use -= 1;
    }
}
