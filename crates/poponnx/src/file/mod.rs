//! Reads an ONNX file into a [`Network`]: the nodes that its outputs need, in an order that works.
//!
//! ```text
//! bytes ─▶ messages ─▶ `order` ─▶ `support` ─▶ `tensors`, `external` ─▶ Network
//!                      drops dead   lists all      weights, as shares
//!                      nodes        that is not    of their files
//! ```
//!
//! The file is untrusted. Invariant: in a `Network`, every name that is read has been given a value
//! before, and every node has a form that its operator's table allows.

mod external;
mod order;
mod support;
mod tensors;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use poplar_sim::profile::display::{Count, Name};
use prost::Message;
use prost::bytes::Bytes;

use self::external::ExternalFiles;
use crate::constant::Constant;
use crate::error::ModelError;
use crate::limits::{MAX_FILE_BYTES, MAX_NODES};
use crate::node::{Attribute, Node};
use crate::port::{Dim, Port};
use crate::proto::{AttributeProto, ModelProto, NodeProto, ValueInfoProto, attribute_type};
use crate::types::element_type;

/// How a small text file begins when Git LFS has left it in place of a large one.
const LFS_POINTER: &[u8] = b"version https://git-lfs";

pub(crate) struct Network {
    pub opset: i64,
    /// The inputs that must be given.
    pub inputs: Vec<Port>,
    /// The inputs that may be given, and are otherwise the weights of the same names.
    pub optional_inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    pub weights: HashMap<String, Constant>,
    pub nodes: Vec<Node>,
    /// The files that the weights came from, besides the model's own.
    pub weight_files: Vec<PathBuf>,
}

pub(crate) fn open(path: &Path) -> Result<Network, ModelError> {
    let file = File::open(path).map_err(ModelError::Io)?;
    let len = file.metadata().map_err(ModelError::Io)?.len();
    check_len(len)?;

    // A pipe has no length beforehand.
    let mut bytes = Vec::with_capacity(len as usize);
    let mut limited = file.take(MAX_FILE_BYTES + 1);
    limited.read_to_end(&mut bytes).map_err(ModelError::Io)?;
    decode(bytes.into(), Some(path))
}

/// `path` is that of the file which the bytes came from, beside which its weights may lie.
pub(crate) fn decode(bytes: Bytes, path: Option<&Path>) -> Result<Network, ModelError> {
    check_len(bytes.len() as u64)?;
    if bytes.starts_with(LFS_POINTER) {
        let reason = "it is a Git LFS pointer, and not the model; fetch that with `git lfs pull`";
        return Err(ModelError::Invalid(reason.into()));
    }

    let model = ModelProto::decode(bytes).map_err(|error| {
        ModelError::Invalid(format!("it is damaged, or is no ONNX model ({error})"))
    })?;
    let mut graph = model.graph.ok_or_else(|| damaged("it has no graph"))?;
    if graph.node.len() > MAX_NODES {
        return Err(past_limit(MAX_NODES as u64, "nodes"));
    }

    let mut opsets = model.opset_import.iter();
    let opset = opsets.find(|opset| is_standard(&opset.domain));
    let opset = opset.map(|opset| opset.version);

    graph.node.iter_mut().for_each(name_if_unnamed);
    order::keep_what_is_needed(&mut graph)?;
    support::check(&graph, opset)?;

    let mut files = ExternalFiles::beside(path);
    let mut weights = HashMap::new();
    for mut tensor in graph.initializer {
        let name = std::mem::take(&mut tensor.name);
        let constant = tensors::read(&name, tensor, &mut files)?;
        weights.insert(name, constant);
    }
    let nodes = graph
        .node
        .into_iter()
        .map(|node| read_node(node, &mut files));
    let nodes = nodes.collect::<Result<_, _>>()?;

    let (optional_inputs, inputs) = read_ports(&graph.input)
        .into_iter()
        .partition(|input| weights.contains_key(&input.name));
    Ok(Network {
        opset: opset.ok_or_else(|| damaged("it names no opset"))?,
        inputs,
        optional_inputs,
        outputs: read_ports(&graph.output),
        weights,
        nodes,
        weight_files: files.into_paths(),
    })
}

fn check_len(bytes: u64) -> Result<(), ModelError> {
    if bytes > MAX_FILE_BYTES {
        return Err(past_limit(MAX_FILE_BYTES, "bytes"));
    }
    Ok(())
}

fn past_limit(limit: u64, unit: &str) -> ModelError {
    ModelError::Invalid(format!("it is past the limit of {} {unit}", Count(limit)))
}

fn damaged(reason: impl AsRef<str>) -> ModelError {
    ModelError::Invalid(format!("it is damaged: {}", Name(reason.as_ref())))
}

/// Whether a domain is that of ONNX's own operators.
fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

fn name_if_unnamed(node: &mut NodeProto) {
    if node.name.is_empty() {
        let output = node.output.first().map_or("", String::as_str);
        node.name = format!("{output}/{}", node.op_type);
    }
}

fn read_node(node: NodeProto, files: &mut ExternalFiles<'_>) -> Result<Node, ModelError> {
    let attributes = node.attribute.into_iter();
    let attributes = attributes.map(|attribute| read_attribute(&node.name, attribute, files));
    Ok(Node {
        attributes: attributes.collect::<Result<_, _>>()?,
        name: node.name,
        op_type: node.op_type,
        inputs: node.input,
        outputs: node.output,
    })
}

fn read_attribute(
    node: &str,
    attribute: AttributeProto,
    files: &mut ExternalFiles<'_>,
) -> Result<(String, Attribute), ModelError> {
    let value = match (attribute.r#type, attribute.t) {
        (attribute_type::INT, _) => Attribute::Int(attribute.i),
        (attribute_type::INTS, _) => Attribute::Ints(attribute.ints),
        (attribute_type::FLOAT, _) => Attribute::Float(attribute.f),
        (attribute_type::FLOATS, _) => Attribute::Floats(attribute.floats),
        (attribute_type::STRING, _) => {
            Attribute::Text(String::from_utf8_lossy(&attribute.s).into())
        }
        (_, Some(tensor)) => Attribute::Tensor(tensors::read(node, *tensor, files)?),
        (_, None) => {
            let reason = format!("`{}` of node `{node}` has no value", attribute.name);
            return Err(damaged(reason));
        }
    };
    Ok((attribute.name, value))
}

/// A name that is listed twice counts once.
fn read_ports(values: &[ValueInfoProto]) -> Vec<Port> {
    let mut seen = HashSet::new();
    let distinct = values.iter().filter(|value| seen.insert(&value.name));
    distinct.map(read_port).collect()
}

fn read_port(value: &ValueInfoProto) -> Port {
    let tensor = value.r#type.as_ref();
    let tensor = tensor.and_then(|of| of.tensor_type.as_ref());
    let shape = tensor.and_then(|tensor| tensor.shape.as_ref());

    // Some exporters write an open axis as −1.
    let dims = shape.map(|shape| {
        let dims = shape.dim.iter();
        dims.map(|dim| match dim.dim_value.map(usize::try_from) {
            Some(Ok(size)) => Dim::Fixed(size),
            _ => Dim::Open(dim.dim_param.clone()),
        })
    });
    Port {
        name: value.name.clone(),
        dtype: tensor.and_then(|tensor| element_type(tensor.elem_type.into()).ok()),
        shape: dims.map(Iterator::collect),
    }
}
