//! A beam, and the links that say which extensions spell another beam.
//!
//! A beam's *parent* is the beam that spells its labelling without the last label, if that one is
//! in the list too. Extending the parent by that label gives the same labelling as copying the
//! child, so the two must be merged. No other pair of candidates can, as the beams are distinct.
//!
//! A parent's children form a binary tree whose level `n` branches on bit `n` of the last label, so
//! finding one takes a few steps even where a parent has thousands.

use bytemuck::{Pod, Zeroable};

use crate::ctc::record::{BeamId, Class, IMPOSSIBLE};

/// The log-probabilities of a labelling's paths, by how they end.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Paths {
    /// Those that end in a blank.
    pub blank: f32,
    /// Those that end in the last label.
    pub non_blank: f32,
}

/// A labelling that the search is keeping. Its log-probabilities are relative to the best beam's.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Beam {
    /// Its last label.
    pub last: Class,
    /// Its paths.
    pub paths: Paths,
    /// The log-probability of all its paths.
    pub total: f32,
    /// The beam that spells it without its last label.
    pub parent: BeamId,
    /// The root of the tree of its children.
    pub children: BeamId,
    /// Its two subtrees in the tree of its parent's children.
    pub siblings: [BeamId; 2],
}

impl Beam {
    /// A place in the list that no labelling fills.
    pub const DEAD: Self = Self {
        last: Class::NONE,
        paths: Paths {
            blank: IMPOSSIBLE,
            non_blank: IMPOSSIBLE,
        },
        total: IMPOSSIBLE,
        parent: BeamId::NONE,
        children: BeamId::NONE,
        siblings: [BeamId::NONE; 2],
    };

    /// The empty labelling, before the first frame.
    pub const ROOT: Self = Self {
        paths: Paths {
            blank: 0.0,
            non_blank: IMPOSSIBLE,
        },
        total: 0.0,
        ..Self::DEAD
    };

    /// Enters a beam among its parent's children, if it has a parent.
    #[inline(always)]
    pub fn link(beams: &mut [Self], child: BeamId) {
        let Self { parent, last, .. } = beams[child.index()];
        let Some(parent) = beams.get_mut(parent.index()) else {
            return;
        };

        let mut link = &mut parent.children;
        let mut bits = last.index();
        while *link != BeamId::NONE {
            let sibling = link.index();
            link = &mut beams[sibling].siblings[bits & 1];
            bits >>= 1;
        }
        *link = child;
    }

    /// Whether extending a beam by a class spells another beam, whose copy absorbs the extension.
    #[inline(always)]
    pub(in crate::ctc) fn has_child(beams: &[Self], parent: BeamId, class: Class) -> bool {
        let mut link = beams[parent.index()].children;
        let mut bits = class.index();
        while let Some(child) = beams.get(link.index()) {
            if child.last == class {
                return true;
            }
            link = child.siblings[bits & 1];
            bits >>= 1;
        }
        false
    }
}
