//! The vertices that keep a stream's [tree](crate::ctc::tree), and hand its labels to the host.
//!
//! There can be any number of labels to hand over, so they go a [`Page`] at a time, in a loop.

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use poplar_sim::prelude::*;

use super::trails::Trail;
use crate::ctc::cost;
use crate::ctc::history::{HistoryFormat, TimedLabel};
use crate::ctc::record::words;
use crate::ctc::tree::{NodeId, Tree};

const PAGE_LEN: usize = 32;

/// Some labels of one path.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Page {
    /// Which of the best paths. Settled labels belong to them all, and have 0.
    pub path: u32,
    /// The labels that the tree has room for.
    pub room: u32,
    len: u32,
    labels: [TimedLabel; PAGE_LEN],
}

impl Page {
    /// Its labels.
    pub fn labels(&self) -> &[TimedLabel] {
        &self.labels[..self.len as usize]
    }

    /// Makes a page of the next labels. Returns whether there may be more.
    fn write(
        words: &mut [u32],
        path: u32,
        tree: &mut Tree<'_>,
        mut next: impl FnMut(&mut Tree<'_>) -> Option<TimedLabel>,
    ) -> bool {
        let page = &mut cast_slice_mut(words)[0];
        *page = Self {
            path,
            ..Self::zeroed()
        };
        while let Some(place) = page.labels.get_mut(page.len as usize)
            && let Some(label) = next(tree)
        {
            *place = label;
            page.len += 1;
        }

        page.room = tree.room() as u32;
        page.len as usize == PAGE_LEN
    }
}

fn page_cycles() -> u64 {
    cost::serial(PAGE_LEN, cost::TRACE) + words::<Page>() as u64 / 2
}

codelet! {
    /// Sets up the tree of a new search.
    pub struct StartTree {
        /// [`tree_words`](crate::ctc::tree_words) long.
        tree: Output<u32>,
        /// What the history holds.
        format: Param<HistoryFormat>,
    }
}

impl Codelet for StartTree {
    const WORKERS: Workers = Workers::Supervisor;

    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        Tree::start(v.tree, v.format);
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, target: &Target) -> u64 {
        cost::moving(target, n.tree)
    }
}

codelet! {
    /// Takes the history of a window into a tree, which has room for a label for each record.
    pub struct GrowTree {
        /// The window's history.
        history: Input<u32>,
        /// The time of its first frame.
        first: InputScalar<u32>,
        /// The time after its last.
        end: InputScalar<u32>,
        /// The tree.
        tree: InOut<u32>,
        /// What the history holds.
        format: Param<HistoryFormat>,
    }
}

impl Codelet for GrowTree {
    fn compute<S: Simd>(_: S, cx: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let mut tree = Tree::open(v.tree, v.format);
        let frames = v.history.chunks_exact(v.format.frame_words());
        for (time, history) in (v.first..v.end).zip(frames) {
            tree.grow(history, time);
        }

        let records = (v.first..v.end).len() * v.format.width as usize;
        cx.report_cycles(cost::serial(records, cost::GROW));
        Ok(())
    }

    fn cycles(n: Sizes<'_, Self>, _: &Target) -> u64 {
        let frames = n.history / n.format.frame_words();
        cost::serial(frames * n.format.width as usize, cost::GROW)
    }
}

codelet! {
    /// Takes the next page of settled labels out of a tree.
    pub struct SettleLabels {
        /// The tree.
        tree: InOut<u32>,
        /// A [`Page`], in the order of the text.
        page: InOut<u32>,
        /// Whether to run it again.
        has_more: InOutScalar<Bool>,
        /// What the history holds.
        format: Param<HistoryFormat>,
    }
}

impl Codelet for SettleLabels {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let mut tree = Tree::open(v.tree, v.format);
        *v.has_more = Page::write(v.page, 0, &mut tree, |tree| tree.settle()).into();
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        page_cycles()
    }
}

/// How far the paths have been read. All zeros is the start.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Bookmark {
    path: u32,
    /// The next node, or none if the path has not been begun.
    node: NodeId,
}

codelet! {
    /// Reads the next page of the labels that have not settled, path by path.
    pub struct UnwindPaths {
        /// The tree, which stays as it is.
        tree: InOut<u32>,
        /// A [`Trail`] for each path.
        trails: Input<u32>,
        /// A [`Bookmark`].
        bookmark: InOut<u32>,
        /// A [`Page`]. A path's pages run from its last label to its first.
        page: InOut<u32>,
        /// Whether to run it again.
        has_more: InOutScalar<Bool>,
        /// What the history holds.
        format: Param<HistoryFormat>,
    }
}

impl Codelet for UnwindPaths {
    fn compute<S: Simd>(_: S, _: &mut Context, v: View<'_, Self>) -> Result<(), Fault> {
        let mut tree = Tree::open(v.tree, v.format);
        let trails: &[Trail] = cast_slice(v.trails);
        let Bookmark { path, node } = &mut cast_slice_mut(v.bookmark)[0];
        if *node == NodeId::NONE {
            *node = tree.tip(trails[*path as usize].place());
        }

        let goes_on = Page::write(v.page, *path, &mut tree, |tree| {
            let label;
            (label, *node) = tree.label_at(*node)?;
            Some(label)
        });
        if !goes_on {
            *node = NodeId::NONE;
            *path = (*path + 1) % trails.len() as u32;
        }
        *v.has_more = (goes_on || *path > 0).into();
        Ok(())
    }

    fn cycles(_: Sizes<'_, Self>, _: &Target) -> u64 {
        page_cycles()
    }
}
