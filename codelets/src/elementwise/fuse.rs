//! Rewrites a kernel's values so that cheap float operations form [chains](super::chain).
//!
//! Each such operation becomes a chain. If an operand is a chain that nothing else reads, the new
//! one takes over its links. A chain also converts `float16` as it loads and stores:
//!
//! ```text
//! widen a --.
//!            mul --> add --> narrow      becomes      chain(a, mul b, add 1, narrow)
//! widen b --'         ^
//!                 1 --'
//! ```
//!
//! A chain chooses each link afresh for every few vectors, which takes longer than one link does. So
//! arithmetic that is then still alone, on floats or on integers, becomes a [pair], and a maximum
//! with a minimum after it becomes a clamp.
//!
//! The values that were taken over stay in the list, and the scheduler drops them as unread.

use poplar_sim::DType;

use super::link::{Chain, ChainOp};
use super::op::{BinaryOp, UnaryOp};
use super::pair;
use super::schedule::{Definition, KernelOutput, ValueId, count_uses};
use super::step::{Action, KernelSource};

/// What is fused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fusion {
    Chains,
    ChainsAndPairs,
    /// Chains and pairs, which read broadcast inputs where they lie.
    ByRows,
    /// The same without chains, so that it takes rows that are too short for one.
    PairsByRows,
}

impl Fusion {
    fn reads_by_rows(self) -> bool {
        matches!(self, Self::ByRows | Self::PairsByRows)
    }
}

/// The same values, under the same ids.
pub(super) fn fuse(
    definitions: &[Definition],
    outputs: &[KernelOutput],
    fusion: Fusion,
) -> Vec<Definition> {
    let mut fuser = Fuser {
        definitions: definitions.to_vec(),
        uses: count_uses(definitions, outputs),
        is_uniform: Vec::new(),
        fusion,
    };
    for (index, definition) in definitions.iter().enumerate() {
        // A uniform value is better computed once, in the prologue.
        let is_uniform = definition.is_uniform(|operand| fuser.is_uniform[operand.index()]);
        fuser.is_uniform.push(is_uniform);

        let may_chain = !is_uniform && fusion != Fusion::PairsByRows;
        if may_chain && let Some(chain) = fuser.as_chain(definition) {
            fuser.definitions[index] = chain;
        }
    }

    for (index, definition) in definitions.iter().enumerate() {
        if fusion == Fusion::Chains || fuser.is_uniform[index] {
            continue;
        }
        let clamp = fuser.as_clamp(definitions, index);
        if let Some(fused) = clamp.or_else(|| fuser.as_pair(definition, index)) {
            fuser.definitions[index] = fused;
        }
    }
    fuser.definitions
}

struct Fuser {
    definitions: Vec<Definition>,
    uses: Vec<usize>,
    is_uniform: Vec<bool>,
    fusion: Fusion,
}

impl Fuser {
    fn as_chain(&mut self, definition: &Definition) -> Option<Definition> {
        let Definition { action, dtype, .. } = *definition;
        let operands = &definition.operands;
        let chain_of = |chain, operands| Definition {
            action: Action::Chain(chain),
            dtype,
            operands,
        };

        if action == Action::Narrow {
            let (mut chain, operands) = self.private_chain(operands[0])?;
            chain.narrows = true;
            return Some(chain_of(chain, operands));
        }
        if !dtype.is_float() {
            return None;
        }

        let continues = |&operand: &ValueId| {
            let chain = self.private_chain(operand);
            chain.filter(|(chain, _)| chain.has_room())
        };
        let mut continued = operands.iter().enumerate();
        let continued = continued.find_map(|(side, operand)| Some((side, continues(operand)?)));
        let running = continued.as_ref().map_or(0, |&(side, _)| side);
        let op = link_for(action, running == 1)?;

        let (mut chain, mut read) = match continued {
            Some((_, earlier)) => earlier,
            None => (Chain::EMPTY, vec![self.source_of(operands[0])]),
        };
        chain.push(op);
        if let Some(&other) = operands.get(1 - running) {
            read.push(self.source_of(other));
        }
        Some(chain_of(chain, read))
    }

    /// `unfused` are the values as they were before any chain formed.
    fn as_clamp(&self, unfused: &[Definition], index: usize) -> Option<Definition> {
        let dtype = unfused[index].dtype;
        let (raised, high) = self.bounded(&unfused[index], BinaryOp::Min)?;
        let (value, low) = self.bounded(&unfused[raised.index()], BinaryOp::Max)?;

        let is_alone = self.uses[raised.index()] == 1 && self.links(index) <= 2;
        (is_alone && dtype != DType::F16 && dtype != DType::Bool).then(|| Definition {
            action: Action::Clamp,
            dtype,
            operands: vec![value, low, high],
        })
    }

    /// How many links a value has, if it is a chain.
    fn links(&self, index: usize) -> usize {
        match self.definitions[index].action {
            Action::Chain(chain) => chain.ops().len(),
            _ => 0,
        }
    }

    /// The operands of a definition that applies `op` to a value and a uniform bound.
    fn bounded(&self, definition: &Definition, op: BinaryOp) -> Option<(ValueId, ValueId)> {
        let &[value, bound] = &definition.operands[..] else {
            return None;
        };
        let is_bounded = definition.action == Action::Binary(op) && self.is_uniform[bound.index()];
        is_bounded.then_some((value, bound))
    }

    /// `definition` is the value at `index` as it was before any chain formed.
    fn as_pair(&mut self, definition: &Definition, index: usize) -> Option<Definition> {
        let Action::Binary(op) = definition.action else {
            return None;
        };

        // A chain earns its cost by a second link, or by converting halves.
        let is_widened = |id: &ValueId| {
            self.definitions[id.index()].action == Action::Widen && !self.is_uniform[id.index()]
        };
        if self.links(index) > 1
            || definition.operands.iter().any(is_widened)
            || !pair::takes(op, definition.dtype)
        {
            return None;
        }

        Some(Definition {
            action: Action::Pair(op),
            dtype: definition.dtype,
            operands: definition
                .operands
                .iter()
                .map(|&id| self.source_of(id))
                .collect(),
        })
    }

    /// The links and the operands of a value that is a chain with one reader.
    fn private_chain(&self, id: ValueId) -> Option<(Chain, Vec<ValueId>)> {
        let definition = &self.definitions[id.index()];
        match definition.action {
            Action::Chain(chain) if self.uses[id.index()] == 1 => {
                Some((chain, definition.operands.clone()))
            }
            _ => None,
        }
    }

    /// What a chain or a pair reads to get a value.
    fn source_of(&mut self, id: ValueId) -> ValueId {
        let definition = &self.definitions[id.index()];
        match definition.action {
            Action::Widen if !self.is_uniform[id.index()] => self.source_of(definition.operands[0]),
            Action::Read(KernelSource::Broadcast(row)) if self.fusion.reads_by_rows() => {
                self.locate(row, definition.dtype)
            }
            _ => id,
        }
    }

    fn locate(&mut self, row: u16, dtype: DType) -> ValueId {
        self.definitions.push(Definition {
            action: Action::Locate(row),
            dtype,
            operands: Vec::new(),
        });
        ValueId::new(self.definitions.len() - 1)
    }
}

/// The form of an action in a chain, if it has one, given which operand is the running value.
fn link_for(action: Action, running_is_right: bool) -> Option<ChainOp> {
    let either = |left, right| if running_is_right { right } else { left };
    Some(match action {
        Action::Binary(BinaryOp::Add) => ChainOp::Add,
        Action::Binary(BinaryOp::Sub) => either(ChainOp::Sub, ChainOp::SubFrom),
        Action::Binary(BinaryOp::Mul) => ChainOp::Mul,
        Action::Binary(BinaryOp::Div) => either(ChainOp::Div, ChainOp::DivFrom),
        Action::Binary(BinaryOp::Max) => either(ChainOp::Max, ChainOp::MaxFrom),
        Action::Binary(BinaryOp::Min) => either(ChainOp::Min, ChainOp::MinFrom),
        Action::Unary(UnaryOp::Abs) => ChainOp::Abs,
        Action::Unary(UnaryOp::Neg) => ChainOp::Neg,
        Action::Unary(UnaryOp::Square) => ChainOp::Square,
        Action::Unary(UnaryOp::Sqrt) => ChainOp::Sqrt,
        Action::Unary(UnaryOp::Relu) => ChainOp::Relu,
        Action::Radicand => ChainOp::Radicand,
        _ => return None,
    })
}
