//! Who reads each value of a trace.

use std::collections::{HashMap, HashSet};

use crate::trace::{Trace, Value};

pub(super) struct Readers {
    /// The values that the outputs need, in order.
    pub needed: Vec<Value>,
    /// A reader is listed once for each of its operands that the value is.
    by_value: HashMap<Value, Vec<Value>>,
    outputs: HashSet<Value>,
}

impl Readers {
    pub(super) fn new(trace: &Trace, outputs: &[Value]) -> Self {
        let needed = trace.needed_by(outputs);
        let mut by_value = HashMap::<_, Vec<_>>::new();
        for &reader in &needed {
            for &operand in &trace[reader].operands {
                by_value.entry(operand).or_default().push(reader);
            }
        }
        Self {
            needed,
            by_value,
            outputs: outputs.iter().copied().collect(),
        }
    }

    /// A needed value's readers, in order, or `None` for an output, which the caller reads too.
    pub(super) fn of(&self, value: Value) -> Option<&[Value]> {
        let readers = self.by_value.get(&value)?;
        (!self.outputs.contains(&value)).then_some(readers)
    }

    pub(super) fn is_read_once(&self, value: Value) -> bool {
        self.of(value).is_some_and(|readers| readers.len() == 1)
    }

    /// Whether every reader of a value passes a test, which the caller never does.
    pub(super) fn all(&self, value: Value, test: impl FnMut(&Value) -> bool) -> bool {
        self.of(value)
            .is_some_and(|readers| readers.iter().all(test))
    }
}
