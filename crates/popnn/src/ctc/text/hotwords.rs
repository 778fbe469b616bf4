//! Finds hotwords in a text as it is spelt, with the automaton of Aho and Corasick.
//!
//! Each hotword is entered with a space after it, and a match may start only where a word does. So
//! only whole words count, and the end of the text acts as one more space. A state is the longest
//! match that is still open:
//!
//! ```text
//! hotwords     NEW YORK, YORK ROAD
//! text         N   E   W   ␣   Y   O   R   K   ␣   R
//! open         1   2   3   4   5   6   7   8   5   6
//! completed                                    8
//! ```

use bytemuck::{Pod, Zeroable};
use codelets::table::Table;

use super::trie::{Node, NodeId, Strings, Trie};
use super::{SPACE, starts_character};

/// What the text so far has of the hotwords.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Progress {
    /// The next shorter match, which starts at a later word.
    fallback: NodeId,
    /// The characters of the longest match that can go on.
    pub(super) open: u32,
    /// The characters of all the hotwords that the last byte completed.
    pub(super) completed: u32,
}

impl Progress {
    /// In the middle of a word that is part of no match.
    const NONE: Self = Self {
        fallback: NodeId::NONE,
        open: 0,
        completed: 0,
    };
}

/// Whether only a space can change a state, as is so in most words of most texts.
#[inline]
pub(super) fn is_idle(state: &Node<Progress>) -> bool {
    let fallback = state.payload.fallback;
    !state.has_children() && fallback == NodeId::NONE
}

/// The mask of the bytes that may go on with some match.
#[inline]
pub(super) fn expected(state: &Node<Progress>) -> u32 {
    let fallback = state.payload.fallback;
    if fallback == NodeId::NONE {
        state.mask()
    } else {
        u32::MAX
    }
}

/// Moves a state on by one byte of the text, and returns its id.
#[inline]
pub(super) fn advance(
    table: &(impl Table + ?Sized),
    state: &mut Node<Progress>,
    byte: u8,
) -> Option<NodeId> {
    loop {
        if let Some(child) = state.descend(table, byte)? {
            return Some(child);
        }
        let fallback = state.payload.fallback;
        if fallback == NodeId::NONE {
            break;
        }
        *state = Node::read(table, fallback)?;
    }

    if byte == SPACE {
        *state = Node::read(table, NodeId::ROOT)?;
        return Some(NodeId::ROOT);
    }
    *state = Node::leaf(Progress::NONE);
    Some(NodeId::NONE)
}

/// The automaton of some hotwords, each of which is words with one space between them.
pub(super) fn build(hotwords: &[String]) -> Trie<Progress> {
    let mut strings = Strings::new();
    for hotword in hotwords {
        strings.push(
            format!("{hotword} ").as_bytes(),
            hotword.chars().count() as u32,
        );
    }
    let mut trie = strings.build(Progress::NONE, |progress, &completed| Progress {
        completed,
        ..progress
    });

    // A node's fallback is shorter than it, and so is done before it.
    let mut characters = vec![0];
    for id in 1..trie.nodes.len() {
        let node = trie.nodes[id];
        let parent = trie.parents[id].index();
        characters.push(characters[parent] + u32::from(starts_character(node.byte)));

        // Without the parent's children, only the shorter matches can go on.
        let mut shorter = Node::leaf(trie.nodes[parent].payload);
        let fallback =
            advance(trie.as_ref(), &mut shorter, node.byte).expect("the whole trie is at hand");
        trie.nodes[id].payload = Progress {
            fallback,
            open: if node.has_children() {
                characters[id]
            } else {
                shorter.payload.open
            },
            completed: node.payload.completed + shorter.payload.completed,
        };
    }
    trie
}

/// The most by which one space can raise the characters that are open or completed. Any other
/// character raises them by at most one.
pub(super) fn most_gained_by_a_space(trie: &Trie<Progress>) -> u32 {
    let nodes = trie.nodes.iter().zip(&trie.parents).skip(1);
    let gains = nodes
        .filter(|(node, _)| node.byte == SPACE)
        .map(|(node, parent)| {
            let before = trie.nodes[parent.index()].payload.open;
            (node.payload.open + node.payload.completed).saturating_sub(before)
        });
    gains.max().unwrap_or(0)
}
