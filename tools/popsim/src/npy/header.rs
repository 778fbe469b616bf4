//! The header of a `.npy` file: a magic string, a version, a length, and a Python dictionary.
//!
//! ```text
//! \x93NUMPY 01 00 76 00 {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
//! ```
//!
//! NumPy evaluates the dictionary, so it reads more than it writes: Python 2's `2L`, either kind of
//! quote, and any name of a type. `npyz` refuses those and trusts the sizes that a header claims,
//! which is why this module reads the dictionary itself.
//!
//! Invariant: a [`Header`] is within the limits.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use npyz::Order;
use poplar_sim::limits::MAX_ELEMENTS;
use winnow::Parser;
use winnow::ascii::{digit1, multispace0};
use winnow::combinator::{alt, delimited, opt, preceded, separated, separated_pair, terminated};
use winnow::error::EmptyError;
use winnow::token::{one_of, take_till};

use super::descr::StoredType;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit. It writes about 128 bytes.
const MAX_HEADER_BYTES: usize = 10_000;
/// NumPy's own limit, which leaves operations room to add axes.
const MAX_RANK: usize = 64;
const DAMAGED: &str = "its .npy header is damaged";

pub(super) struct Header {
    pub stored: StoredType,
    pub shape: Vec<usize>,
    pub order: Order,
    /// The bytes of the file before the data.
    pub size: u64,
}

impl Header {
    /// Leaves `reader` at the start of the data.
    pub(super) fn read(reader: &mut dyn Read) -> Result<Self> {
        let mut start = Vec::new();
        reader.take(MAGIC.len() as u64).read_to_end(&mut start)?;
        ensure!(start == MAGIC, "{}", what_it_is_instead(&start));

        let mut version = [0; 2];
        read_part(reader, &mut version)?;
        let length_bytes = match version {
            [1, 0] => 2,
            [2 | 3, 0] => 4,
            [major, minor] => {
                bail!("it has version {major}.{minor} of the .npy format, not 1 to 3")
            }
        };

        let mut length = [0; 4];
        read_part(reader, &mut length[..length_bytes])?;
        let length = u32::from_le_bytes(length) as usize;
        ensure!(
            length <= MAX_HEADER_BYTES,
            "its header claims {length} bytes; the limit is {MAX_HEADER_BYTES}"
        );

        let mut text = vec![0; length];
        read_part(reader, &mut text)?;
        let size = MAGIC.len() + version.len() + length_bytes + length;
        Self::parse(&String::from_utf8_lossy(&text), size as u64)
    }

    pub(super) fn data_bytes(&self) -> u64 {
        self.shape.iter().product::<usize>() as u64 * self.stored.dtype.size() as u64
    }

    fn parse(text: &str, size: u64) -> Result<Self> {
        ensure!(
            !text.contains("[("),
            "it is a structured array, not a plain one; \
             save one field with `numpy.save('x.npy', array['NAME'])`"
        );
        let entries = dictionary.parse(text).ok().context(DAMAGED)?;
        let value = |key| {
            entries
                .iter()
                .rfind(|entry| entry.0 == key)
                .map(|entry| &entry.1)
        };

        let Some(Value::Text(descr)) = value("descr") else {
            bail!("{DAMAGED}: it gives no type");
        };
        let Some(&Value::Bool(is_fortran)) = value("fortran_order") else {
            bail!("{DAMAGED}: it gives no order");
        };
        let Some(Value::Tuple(lengths)) = value("shape") else {
            bail!("{DAMAGED}: it gives no shape");
        };

        Ok(Self {
            stored: StoredType::parse(descr)?,
            shape: checked_shape(lengths)?,
            order: if is_fortran { Order::Fortran } else { Order::C },
            size,
        })
    }
}

fn read_part(reader: &mut dyn Read, part: &mut [u8]) -> Result<()> {
    reader
        .read_exact(part)
        .context("it is truncated within its .npy header")
}

fn what_it_is_instead(start: &[u8]) -> &'static str {
    match start {
        [] => "it is empty, not a NumPy .npy file",
        [0x80, 2..=5, ..] => {
            "it is a pickle, not a .npy file; if you trust it, \
             convert it with `numpy.save('x.npy', numpy.load(FILE, allow_pickle=True))`"
        }
        _ => {
            "it is not a NumPy .npy file; if it is CSV or other text, \
             convert it with `numpy.save('x.npy', numpy.loadtxt(FILE, delimiter=','))`"
        }
    }
}

fn checked_shape(lengths: &[&str]) -> Result<Vec<usize>> {
    let shape: Result<Vec<usize>, _> = lengths.iter().map(|length| length.parse()).collect();
    let shape = shape.context("its .npy header has a bad shape")?;
    let rank = shape.len();
    ensure!(
        rank <= MAX_RANK,
        "it has {rank} axes; the limit is {MAX_RANK}"
    );

    // An empty axis counts as 1, since a reduction over it has the size of the others.
    let elements = (shape.iter()).fold(1usize, |product, &length| {
        product.saturating_mul(length.max(1))
    });
    ensure!(
        elements <= MAX_ELEMENTS,
        "its shape {shape:?} is over the limit of {MAX_ELEMENTS} elements"
    );
    Ok(shape)
}

/// The Python literals that the header of a plain array has. None of them nests.
#[derive(Clone)]
enum Value<'a> {
    Text(&'a str),
    Bool(bool),
    /// Of integers.
    Tuple(Vec<&'a str>),
}

type Parsed<T> = Result<T, EmptyError>;

fn dictionary<'a>(input: &mut &'a str) -> Parsed<Vec<(&'a str, Value<'a>)>> {
    let value = alt((
        string.map(Value::Text),
        "True".value(Value::Bool(true)),
        "False".value(Value::Bool(false)),
        list_of('(', integer, ')').map(Value::Tuple),
    ));
    list_of('{', separated_pair(string, mark(':'), value), '}').parse_next(input)
}

/// Items between brackets, with commas between them and perhaps one after.
fn list_of<'a, T>(
    open: char,
    item: impl Parser<&'a str, T, EmptyError>,
    close: char,
) -> impl Parser<&'a str, Vec<T>, EmptyError> {
    let items = terminated(separated(0.., item, mark(',')), opt(mark(',')));
    delimited(mark(open), items, mark(close))
}

fn mark<'a>(character: char) -> impl Parser<&'a str, char, EmptyError> {
    delimited(multispace0, character, multispace0)
}

fn string<'a>(input: &mut &'a str) -> Parsed<&'a str> {
    let quote = preceded(opt('u'), one_of(['\'', '"'])).parse_next(input)?;
    terminated(take_till(0.., quote), quote).parse_next(input)
}

fn integer<'a>(input: &mut &'a str) -> Parsed<&'a str> {
    terminated((opt('-'), digit1).take(), opt('L')).parse_next(input)
}
