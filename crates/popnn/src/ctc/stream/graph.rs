//! Wires the programs of a stream, which share the beams and the tree of their labels.
//!
//! ```text
//! start          set up the search and its tree
//! find padding   where a piece's trailing padding starts
//! advance        prepare a piece ─▶ search it ─▶ grow the tree ─▶ send the labels that have settled
//! peek, finish   choose the best paths ─▶ send their labels that have not
//! ```

use codelets::ctc::{
    Bookmark, GrowTree, InputKind, Page, SettleLabels, StartTree, UnwindPaths, tree_words, words,
};
use poplar_sim::{
    Bool, ComputeSet, Element, Engine, Graph, HostRead, HostWrite, OutputStream, Program, Result,
    Sequence, Tensor,
};
use popops::expr::{_1, _2};

use crate::ctc::decoded::per_path;
use crate::ctc::lookups::{create_tables, table_name};
use crate::ctc::params::{Layout, OPERATION};
use crate::ctc::plan::Plan;
use crate::ctc::prepare::{self, Lengths};
use crate::ctc::search::create_input;
use crate::ctc::trace::create_trails;
use crate::ctc::windowed::{Paths, Searches};

/// Data of an unstated kind is refused before the end of a stream once the frames that look like
/// probabilities outnumber the rest by more than this.
const EARLY_VOTES: i64 = 16;

/// The programs, in the order in which they are compiled.
#[derive(Clone, Copy)]
pub(super) enum Task {
    Start,
    FindPadding,
    Advance,
    Peek,
    Finish,
}

pub(super) struct Ports {
    pub(super) tables: Vec<HostWrite<u8>>,
    pub(super) frames: HostWrite,
    /// The piece's frames, the time of its first, and the time after its last.
    pub(super) extent: HostWrite<u32>,
    pub(super) real_frames: HostRead<u32>,
    pub(super) pages: OutputStream<u32>,
    pub(super) log_probs: HostRead<f32>,
    pub(super) totals: HostRead<f32>,

    // What a graph with a larger tree takes over.
    pub(super) memory: Carried<u64>,
    pub(super) tree: Carried<u32>,
    pub(super) votes: Carried<i64>,
}

/// A variable that the host can move to another graph.
pub(super) struct Carried<T: Element> {
    write: HostWrite<T>,
    read: HostRead<T>,
    len: usize,
}

impl<T: Element> Carried<T> {
    fn new(graph: &mut Graph, name: &str, tensor: &Tensor<T>) -> Result<Self> {
        Ok(Self {
            write: graph.host_write(name, tensor)?,
            read: graph.host_read(name, tensor)?,
            len: tensor.len(),
        })
    }

    /// Copies it to its counterpart in another engine, which may be longer.
    pub(super) fn carry(
        &self,
        from: &mut Engine,
        counterpart: &Self,
        to: &mut Engine,
    ) -> Result<()> {
        let mut contents = from.read(&self.read)?;
        contents.resize(counterpart.len, T::zeroed());
        to.write(&counterpart.write, &contents)
    }
}

/// Builds a program for each [`Task`], with a tree that holds `capacity` labels.
pub(super) fn build(
    graph: &mut Graph,
    plan: &Plan,
    capacity: usize,
) -> Result<([Sequence; 5], Ports)> {
    let tables = create_tables(graph, plan)?;
    let data = create_input(graph, "data", plan, Layout::TimeMajor)?;
    let extent = graph.variable_on("extent", [3], plan.home(0))?;
    let graph = &mut *graph.scope(OPERATION);

    let mut start = Sequence::new();
    let state = StreamState::start(graph, &mut start, &tables, plan, capacity)?;

    let mut find_padding = Sequence::new();
    let raw = data.dim_shuffle([1, 0, 2])?;
    let count = Some(extent.slice(0..1)?);
    let real_frames = prepare::find_lengths(graph, &mut find_padding, &raw, count, plan)?;

    let advance = state.advance(graph, &data, &extent)?;
    let peek = state.send_paths(graph, false)?;
    let finish = state.send_paths(graph, true)?;

    let write_table = |(table, bytes)| graph.host_write(&table_name(table), bytes);
    let tables = tables.iter().enumerate().map(write_table);
    let ports = Ports {
        tables: tables.collect::<Result<_>>()?,
        frames: graph.host_write("data", &data)?,
        extent: graph.host_write("extent", &extent)?,
        real_frames: graph.host_read("real_frames", &real_frames)?,
        pages: state.pages,
        log_probs: graph.host_read("log_probs", &state.paths.log_probs)?,
        totals: graph.host_read("totals", &state.paths.totals)?,
        memory: Carried::new(graph, "memory", &state.searches.memory)?,
        tree: Carried::new(graph, "tree", &state.tree)?,
        votes: Carried::new(graph, "votes", &state.votes)?,
    };
    Ok(([start, find_padding, advance, peek, finish], ports))
}

/// The variables that the programs share. All are on the entry's home tile.
struct StreamState<'a> {
    plan: &'a Plan,
    searches: Searches<'a>,
    tree: Tensor<u32>,
    /// The frames so far that look like probabilities, less those that do not.
    votes: Tensor<i64>,
    paths: Paths,

    // The way of labels to the host.
    bookmark: Tensor<u32>,
    page: Tensor<u32>,
    has_more: Tensor<Bool>,
    pages: OutputStream<u32>,
}

impl<'a> StreamState<'a> {
    /// Makes the variables, and adds the steps that set them up.
    fn start(
        graph: &mut Graph,
        prog: &mut Sequence,
        tables: &[Tensor<u8>],
        plan: &'a Plan,
        capacity: usize,
    ) -> Result<Self> {
        let home = plan.home(0);
        let tree_len = tree_words(plan.params().beam_width, capacity);
        let state = Self {
            plan,
            searches: Searches::start(graph, prog, tables, plan, plan.shape().frames)?,
            tree: graph.variable_on("tree", [tree_len], home)?,
            votes: graph.variable_on("votes", [1], home)?,
            paths: Paths {
                trails: create_trails(graph, plan)?,
                log_probs: per_path(graph, "log_probs", plan)?,
                totals: per_path(graph, "totals", plan)?,
            },
            bookmark: graph.variable_on("bookmark", [words::<Bookmark>()], home)?,
            page: graph.variable_on("page", [words::<Page>()], home)?,
            has_more: graph.variable_on("has_more", [], home)?,
            pages: graph.output_stream("pages", words::<Page>())?,
        };

        let step = graph.compute_set("start");
        let vertex = StartTree {
            tree: state.tree.clone(),
            format: plan.history(),
        };
        graph.add_vertex(step, home, vertex)?;
        prog.add(step);

        popops::zero(graph, prog, &state.votes)?;
        popops::zero(graph, prog, &state.page)?;
        popops::zero(graph, prog, &state.has_more)?;
        Ok(state)
    }

    fn advance(&self, graph: &mut Graph, data: &Tensor, extent: &Tensor<u32>) -> Result<Sequence> {
        let Self { plan, searches, .. } = self;
        let mut prog = Sequence::new();

        let count = Lengths::Given(extent.slice(0..1)?);
        let frames = prepare::prepare_frames(graph, &mut prog, data, count, plan)?;
        if plan.params().input == InputKind::Unstated {
            let cast = prepare::count_votes(graph, &mut prog, &frames)?;
            // A piece that is refused leaves no trace.
            let votes =
                popops::map(graph, &mut prog, &(_1 + _2), &[&self.votes, &cast])?.typed()?;
            prepare::refuse_probabilities(graph, &mut prog, &votes, EARLY_VOTES)?;
            prog.add(Program::copy(&votes, &self.votes));
        }

        prog.add(Program::copy(&extent.index(1)?, &searches.firsts));
        prog.add(Program::copy(&extent.index(2)?, &searches.ends));
        let vertex = GrowTree {
            history: searches.advance(&mut prog, &frames, 0..plan.shape().frames)?,
            first: searches.firsts.clone(),
            end: searches.ends.clone(),
            tree: self.tree.clone(),
            format: plan.history(),
        };
        let grow = graph.compute_set("grow");
        graph.add_vertex(grow, plan.home(0), vertex)?;
        prog.add(grow);

        let vertex = SettleLabels {
            tree: self.tree.clone(),
            page: self.page.clone(),
            has_more: self.has_more.clone(),
            format: plan.history(),
        };
        let settle = graph.compute_set("settle");
        graph.add_vertex(settle, plan.home(0), vertex)?;
        prog.add(self.send_pages(settle));
        Ok(prog)
    }

    /// Sends all the paths that are wanted if `is_final`, and otherwise the best so far.
    fn send_paths(&self, graph: &mut Graph, is_final: bool) -> Result<Sequence> {
        let plan = self.plan;
        let mut prog = Sequence::new();
        if is_final && plan.params().input == InputKind::Unstated {
            prepare::refuse_probabilities(graph, &mut prog, &self.votes, 0)?;
        }
        self.searches
            .choose(graph, &mut prog, &self.paths, is_final)?;

        let wanted = if is_final { plan.params().top_paths } else { 1 };
        let vertex = UnwindPaths {
            tree: self.tree.clone(),
            trails: self.paths.trails.slice_axis(1, 0..wanted)?,
            bookmark: self.bookmark.clone(),
            page: self.page.clone(),
            has_more: self.has_more.clone(),
            format: plan.history(),
        };
        let unwind = graph.compute_set("unwind");
        graph.add_vertex(unwind, plan.home(0), vertex)?;
        popops::zero(graph, &mut prog, &self.bookmark)?;
        prog.add(self.send_pages(unwind));
        Ok(prog)
    }

    /// Runs a step that writes a page, and sends that page, for as long as the step has more.
    fn send_pages(&self, step: ComputeSet) -> Program {
        let send = Sequence::from_iter([step.into(), Program::send(&self.page, &self.pages)]);
        Program::repeat_while_true(send, &self.has_more, Sequence::new())
    }
}
