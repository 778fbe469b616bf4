//! A trie of byte strings, laid out for a kernel that pays for each line that it reads.
//!
//! A node's children lie side by side, in the order of their bytes' low five bits, and the node has
//! a mask of those five-bit values. Most steps that a search tries spell no word, and the mask says
//! so without a read. Otherwise it says where the child is, exactly so for letters of one case.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice};
use codelets::table::Table;

/// The bits of a byte that have a place in a mask.
const MASK_BITS: u32 = 5;

/// The position of a node. Parents come before their children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct NodeId(u32);

impl NodeId {
    pub(super) const ROOT: Self = Self(0);
    pub(super) const NONE: Self = Self(u32::MAX);

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A prefix of some strings, with a payload `P`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(super) struct Node<P> {
    pub(super) payload: P,
    first_child: u32,
    mask: u32,
    /// The last byte of the prefix.
    pub(super) byte: u8,
    /// Not zero for its parent's last child.
    is_last: u8,
    unused: u16,
}

impl<P: Pod> Node<P> {
    /// A node without children, which need not be in a trie.
    pub(super) fn leaf(payload: P) -> Self {
        Self {
            payload,
            ..Self::zeroed()
        }
    }

    /// The bits of its children's bytes.
    #[inline]
    pub(super) fn mask(&self) -> u32 {
        self.mask
    }

    #[inline]
    pub(super) fn has_children(&self) -> bool {
        self.mask != 0
    }

    #[inline]
    pub(super) fn read(table: &(impl Table + ?Sized), id: NodeId) -> Option<Self> {
        table.read(id.index() * size_of::<Self>())
    }

    /// Becomes its child for one more byte if it has one, and returns that child's id. The outer
    /// `None` is a failed read.
    #[inline(always)]
    pub(super) fn descend(
        &mut self,
        table: &(impl Table + ?Sized),
        byte: u8,
    ) -> Option<Option<NodeId>> {
        let bit = mask_bit(byte);
        if self.mask & bit == 0 {
            return Some(None);
        }

        // Each lower bit of the mask stands for at least one earlier child.
        let mut id = NodeId(self.first_child + (self.mask & (bit - 1)).count_ones());
        loop {
            let child = Self::read(table, id)?;
            if child.byte == byte {
                *self = child;
                return Some(Some(id));
            }
            if child.is_last != 0 || sort_key(child.byte) > sort_key(byte) {
                return Some(None);
            }
            id.0 += 1;
        }
    }
}

/// The bit that stands for a byte in a mask.
pub(super) fn mask_bit(byte: u8) -> u32 {
    1 << (u32::from(byte) % (1 << MASK_BITS))
}

/// Puts the bits of the mask first.
fn sort_key(byte: u8) -> u8 {
    byte.rotate_right(MASK_BITS)
}

/// The strings of a trie that is being built, each with a value `V`.
pub(super) struct Strings<V> {
    /// The sort keys of their bytes, end to end.
    keys: Vec<u8>,
    strings: Vec<(Range<usize>, V)>,
}

/// A trie in the host's memory.
pub(super) struct Trie<P> {
    pub(super) nodes: Vec<Node<P>>,
    /// The root's is none.
    pub(super) parents: Vec<NodeId>,
}

impl<V> Strings<V> {
    pub(super) fn new() -> Self {
        Self {
            keys: Vec::new(),
            strings: Vec::new(),
        }
    }

    pub(super) fn push(&mut self, string: &[u8], value: V) {
        let start = self.keys.len();
        self.keys.extend(string.iter().copied().map(sort_key));
        self.strings.push((start..self.keys.len(), value));
    }

    /// Builds the trie. Each node's payload starts as `empty`, and `end` gives it the value of each
    /// string that ends there, in the order in which they were pushed.
    pub(super) fn build<P: Pod>(mut self, empty: P, end: impl Fn(P, &V) -> P) -> Trie<P> {
        let keys = |range: &Range<usize>| &self.keys[range.clone()];
        self.strings.sort_by(|a, b| keys(&a.0).cmp(keys(&b.0)));

        let mut trie = Trie {
            nodes: vec![Node::leaf(empty)],
            parents: vec![NodeId::NONE],
        };
        // The nodes that have no children yet, each with its depth and its strings.
        let mut waiting = std::collections::VecDeque::from([(0, &self.strings[..])]);
        let mut id = NodeId::ROOT;
        while let Some((depth, strings)) = waiting.pop_front() {
            let ending = strings.partition_point(|(range, _)| range.len() == depth);
            let (ending, longer) = strings.split_at(ending);
            let mut node = trie.nodes[id.index()];
            node.payload = (ending.iter()).fold(empty, |payload, (_, value)| end(payload, value));
            node.first_child = trie.nodes.len() as u32;

            let next_key = |(range, _): &(Range<usize>, V)| keys(range)[depth];
            let mut children = longer
                .chunk_by(|a, b| next_key(a) == next_key(b))
                .peekable();
            while let Some(strings) = children.next() {
                let byte = next_key(&strings[0]).rotate_left(MASK_BITS);
                node.mask |= mask_bit(byte);
                trie.nodes.push(Node {
                    byte,
                    is_last: children.peek().is_none().into(),
                    ..Node::leaf(empty)
                });
                trie.parents.push(id);
                waiting.push_back((depth + 1, strings));
            }

            trie.nodes[id.index()] = node;
            id.0 += 1;
        }
        trie
    }
}

impl<P: Pod> AsRef<[u8]> for Trie<P> {
    fn as_ref(&self) -> &[u8] {
        cast_slice(&self.nodes)
    }
}
