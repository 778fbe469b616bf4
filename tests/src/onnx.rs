//! Writes small ONNX files, with an encoder that shares nothing with the reader.

/// ONNX's number for `float32`.
pub const FLOAT: i64 = 1;
/// ONNX's number for `int64`.
pub const INT64: i64 = 7;

/// The bytes of a Protocol Buffers message, which is a list of numbered fields.
#[derive(Clone, Debug, Default)]
pub struct Message(Vec<u8>);

impl Message {
    /// Adds a field that is a number.
    pub fn number(self, field: u64, value: i64) -> Self {
        self.varint(field << 3).varint(value as u64)
    }

    /// Adds a field that is a text, bytes or another message.
    pub fn bytes(self, field: u64, bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        let mut message = self.varint(field << 3 | 2).varint(bytes.len() as u64);
        message.0.extend(bytes);
        message
    }

    fn float(self, field: u64, value: f32) -> Self {
        let mut message = self.varint(field << 3 | 5);
        message.0.extend(value.to_le_bytes());
        message
    }

    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }
}

impl AsRef<[u8]> for Message {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// A model under construction.
#[derive(Clone, Debug)]
pub struct Draft {
    graph: Message,
    opset: i64,
}

impl Draft {
    /// A model with no nodes yet.
    pub fn new(opset: i64) -> Self {
        let graph = Message::default();
        Self { graph, opset }
    }

    /// Declares an input. A negative size is an open axis.
    pub fn input(self, name: &str, element_type: i64, shape: &[i64]) -> Self {
        let dim = |size| match size {
            0.. => Message::default().number(1, size),
            _ => Message::default().bytes(2, "n"),
        };
        let dims = (shape.iter()).fold(Message::default(), |dims, &size| dims.bytes(1, dim(size)));
        let tensor = Message::default().number(1, element_type).bytes(2, dims);
        let of_type = Message::default().bytes(1, tensor);
        self.with(11, Message::default().bytes(1, name).bytes(2, of_type))
    }

    /// Declares outputs, whose names have spaces between them.
    pub fn outputs(self, names: &str) -> Self {
        let declare = |draft: Self, name| draft.with(12, Message::default().bytes(1, name));
        names.split_whitespace().fold(self, declare)
    }

    /// Adds a weight, whose `data` are the fields that hold its elements.
    pub fn weight(self, name: &str, element_type: i64, shape: &[usize], data: Message) -> Self {
        let shaped = (shape.iter()).fold(data, |tensor, &size| tensor.number(1, size as i64));
        self.with(5, shaped.number(2, element_type).bytes(8, name))
    }

    /// Adds a `float32` weight as raw bytes.
    pub fn floats(
        self,
        name: &str,
        shape: &[usize],
        values: impl IntoIterator<Item = f64>,
    ) -> Self {
        let bytes = values.into_iter().flat_map(|x| (x as f32).to_le_bytes());
        let data = Message::default().bytes(9, Vec::from_iter(bytes));
        self.weight(name, FLOAT, shape, data)
    }

    /// Adds an `int64` weight as a list of numbers.
    pub fn ints(self, name: &str, shape: &[usize], values: &[i64]) -> Self {
        let data = (values.iter()).fold(Message::default(), |data, &x| data.number(7, x));
        self.weight(name, INT64, shape, data)
    }

    /// Adds a `float32` weight that lies in another file, from an offset on.
    pub fn external(self, name: &str, shape: &[usize], location: &str, offset: usize) -> Self {
        let entry = |key: &str, value: &str| Message::default().bytes(1, key).bytes(2, value);
        let data = Message::default()
            .bytes(13, entry("location", location))
            .bytes(13, entry("offset", &offset.to_string()))
            .number(14, 1);
        self.weight(name, FLOAT, shape, data)
    }

    /// Adds a node for each line, such as `y = Conv x w pads=[1,1] group=2 auto_pad=VALID`. A node
    /// is named after its first output.
    pub fn nodes(self, lines: &str) -> Self {
        let sides = lines.lines().filter_map(|line| line.split_once(" = "));
        sides.fold(self, |draft, (outputs, call)| {
            draft.with(1, node(outputs, call))
        })
    }

    /// The contents of its file.
    pub fn finish(self) -> Vec<u8> {
        let opset = Message::default().number(2, self.opset);
        Message::default()
            .number(1, 8)
            .bytes(7, self.graph)
            .bytes(8, opset)
            .0
    }

    fn with(self, field: u64, message: Message) -> Self {
        let graph = self.graph.bytes(field, message);
        Self { graph, ..self }
    }
}

fn node(outputs: &str, call: &str) -> Message {
    let mut outputs = outputs.split_whitespace().peekable();
    let mut words = call.split_whitespace();
    let node = Message::default()
        .bytes(3, outputs.peek().expect("a node has an output"))
        .bytes(4, words.next().expect("a node has an operator"));

    let node = outputs.fold(node, |node, output| node.bytes(2, output));
    words.fold(node, |node, word| match word.split_once('=') {
        Some((name, value)) => node.bytes(5, attribute(value).bytes(1, name)),
        None => node.bytes(1, word),
    })
}

fn attribute(value: &str) -> Message {
    let of_kind = |kind| Message::default().number(20, kind);
    if let Some(list) = value.strip_prefix('[') {
        let numbers = list.trim_end_matches(']').split(',');
        return numbers.fold(of_kind(7), |ints, x| {
            ints.number(8, x.parse().expect("an integer"))
        });
    }
    match (value.parse(), value.parse()) {
        (Ok(integer), _) => of_kind(2).number(3, integer),
        (_, Ok(float)) => of_kind(1).float(2, float),
        _ => of_kind(3).bytes(4, value),
    }
}
