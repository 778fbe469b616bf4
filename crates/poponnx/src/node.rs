//! One node of a model, and its attributes.

use crate::constant::Constant;

pub(crate) struct Node {
    /// The model's own name for it or, if it has none, one made from its first output.
    pub name: String,
    pub op_type: String,
    /// The names of values. An empty one is an optional input or output that is left out.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// Each has the kind that the operator's table gives it.
    pub attributes: Vec<(String, Attribute)>,
}

pub(crate) enum Attribute {
    Int(i64),
    Ints(Vec<i64>),
    Float(f32),
    Floats(Vec<f32>),
    Text(String),
    Tensor(Constant),
}

impl Node {
    pub(crate) fn attribute(&self, name: &str) -> Option<&Attribute> {
        let found = self.attributes.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value)
    }

    pub(crate) fn int(&self, name: &str) -> Option<i64> {
        match self.attribute(name) {
            Some(&Attribute::Int(value)) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn ints(&self, name: &str) -> Option<&[i64]> {
        match self.attribute(name) {
            Some(Attribute::Ints(values)) => Some(values),
            _ => None,
        }
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> bool {
        self.int(name).map_or(default, |value| value != 0)
    }

    pub(crate) fn float(&self, name: &str, default: f32) -> f64 {
        match self.attribute(name) {
            Some(&Attribute::Float(value)) => value.into(),
            _ => default.into(),
        }
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        match self.attribute(name) {
            Some(Attribute::Text(text)) => Some(text),
            _ => None,
        }
    }
}
