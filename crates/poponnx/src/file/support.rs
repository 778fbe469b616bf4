//! Holds a model against the table of operators, and lists all that it needs beyond it.
//!
//! This comes before any weight is read, so a user learns in one go, and at once, what to change in
//! the export.

use std::collections::BTreeMap;

use super::order::sparse_name;
use super::{damaged, is_standard};
use crate::error::{ModelError, Unsupported};
use crate::limits::OPSETS;
use crate::operators::{self, Operator, Rule};
use crate::proto::{AttributeProto, GraphProto, NodeProto, attribute_type};
use crate::types::element_type;

/// The places that need each feature that is not supported.
#[derive(Default)]
struct Findings(BTreeMap<String, Vec<String>>);

impl Findings {
    fn add(&mut self, feature: impl Into<String>, place: &str) {
        self.0.entry(feature.into()).or_default().push(place.into());
    }

    fn check_type(&mut self, number: i32, place: &str) {
        if let Err(feature) = element_type(number.into()) {
            self.add(feature, place);
        }
    }
}

pub(super) fn check(graph: &GraphProto, opset: Option<i64>) -> Result<(), ModelError> {
    let mut findings = Findings::default();
    let wrong_opset = opset.filter(|opset| !OPSETS.contains(opset));
    if let Some(opset) = wrong_opset {
        let feature = format!(
            "opset {opset}; export or convert the model with one from {} to {}",
            OPSETS.start(),
            OPSETS.end()
        );
        findings.0.insert(feature, Vec::new());
    }

    for input in &graph.input {
        match input.r#type.as_ref().and_then(|of| of.tensor_type.as_ref()) {
            Some(tensor) => findings.check_type(tensor.elem_type, &input.name),
            None => findings.add("an input that is no tensor", &input.name),
        }
    }
    for weight in &graph.initializer {
        findings.check_type(weight.data_type, &weight.name);
    }
    for weight in &graph.sparse_initializer {
        findings.add("sparse weights", sparse_name(weight));
    }

    for node in &graph.node {
        let op_type = &node.op_type;
        match operators::find(op_type) {
            _ if !is_standard(&node.domain) => {
                findings.add(
                    format!("the operator {}.{op_type}", node.domain),
                    &node.name,
                );
            }
            None => findings.add(format!("the operator {op_type}"), &node.name),
            // Its operators have other forms, so what is wrong with them would mislead.
            Some(_) if wrong_opset.is_some() => {}
            Some(operator) => check_node(node, operator, &mut findings)?,
        }
    }

    if findings.0.is_empty() {
        return Ok(());
    }
    let features = findings.0.into_iter();
    let features = features.map(|(feature, places)| Unsupported { feature, places });
    Err(ModelError::Unsupported(features.collect()))
}

fn check_node(
    node: &NodeProto,
    operator: &Operator,
    findings: &mut Findings,
) -> Result<(), ModelError> {
    let op_type = operator.name;
    let required = node.input.iter().take(*operator.inputs.start());
    if !operator.inputs.contains(&node.input.len()) || required.clone().any(String::is_empty) {
        let given = node.input.iter().filter(|name| !name.is_empty()).count();
        let reason = format!("node `{}` gives {op_type} {given} inputs", node.name);
        return Err(damaged(reason));
    }

    let mut extra_outputs = node.output.iter().skip(operator.outputs);
    if extra_outputs.any(|name| !name.is_empty()) {
        let feature = format!("{op_type} with {} outputs", node.output.len());
        findings.add(feature, &node.name);
    }

    for attribute in &node.attribute {
        let mut rules = operator.attributes.iter();
        let rule = rules.find(|(name, _)| *name == attribute.name);
        let feature = match rule {
            Some(&(_, rule)) => objection(op_type, attribute, rule),
            None => Some(format!("the attribute {} of {op_type}", attribute.name)),
        };
        if let Some(feature) = feature {
            findings.add(feature, &node.name);
        }
    }
    Ok(())
}

/// What is not supported about an attribute's value, if anything.
fn objection(op_type: &str, attribute: &AttributeProto, rule: Rule) -> Option<String> {
    let name = &attribute.name;
    let with = |value: &dyn std::fmt::Display| format!("{op_type} with {name} = {value}");

    match (rule, attribute.r#type) {
        (Rule::Int, attribute_type::INT)
        | (Rule::Ints, attribute_type::INTS)
        | (Rule::Float, attribute_type::FLOAT)
        | (Rule::Floats, attribute_type::FLOATS) => None,
        (Rule::Zero, attribute_type::INT) => (attribute.i != 0).then(|| with(&attribute.i)),
        (Rule::Type, attribute_type::INT) => element_type(attribute.i).err(),
        (Rule::Window(most), attribute_type::INTS) => {
            let axes = attribute.ints.len();
            (axes > most).then(|| format!("{op_type} over {axes} spatial axes ({name})"))
        }
        (Rule::OneOf(choices), attribute_type::STRING) => {
            let text = String::from_utf8_lossy(&attribute.s);
            (!choices.contains(&&*text)).then(|| with(&text))
        }
        (Rule::Tensor, attribute_type::TENSOR) => {
            element_type(attribute.t.as_ref()?.data_type.into()).err()
        }
        _ => Some(with(&"a value of another kind")),
    }
}
