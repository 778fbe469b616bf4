//! The host's ways in and out: handles for use between runs, and streams for use inside one.
//!
//! Each is a *port*: a name, a type and a shape. The caller holds a typed handle to it, which is
//! good for every engine that is compiled from the graph.

use std::marker::PhantomData;
use std::mem::discriminant;

use super::Graph;
use crate::dtype::{DType, Dyn, Element, Type};
use crate::error::{Result, require};
use crate::ids::{GraphId, PortId};
use crate::tensor::{Tensor, check_shape};

/// Names a [`Port`] of one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Handle {
    pub(crate) graph: GraphId,
    pub(crate) port: PortId,
}

pub(crate) struct Port {
    pub(crate) name: String,
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) kind: PortKind,
    /// See [`Graph::host_borrow`].
    pub(crate) is_borrowed: bool,
}

pub(crate) enum PortKind {
    Write(Tensor),
    Read(Tensor),
    InputStream,
    OutputStream,
}

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<T: Type = Dyn> {
            pub(crate) handle: Handle,
            element: PhantomData<T>,
        }

        impl<T: Type> $name<T> {
            fn new(handle: Handle) -> Self {
                let element = PhantomData;
                Self { handle, element }
            }
        }
    )*};
}

handles! {
    /// Lets the host supply a tensor. With [`Dyn`], it supplies the bytes.
    HostWrite,
    /// Lets the host fetch a tensor. With [`Dyn`], it gets the bytes.
    HostRead,
    /// A stream from the host, which [`Program::receive`](crate::Program::receive) reads.
    InputStream,
    /// A stream to the host, which [`Program::send`](crate::Program::send) writes.
    OutputStream
}

impl Graph {
    /// Declares that the host supplies a tensor, in its row-major order, before a run.
    ///
    /// # Errors
    /// If the tensor cannot be written, or another host write has this name.
    pub fn host_write<T: Type>(&mut self, name: &str, tensor: &Tensor<T>) -> Result<HostWrite<T>> {
        self.check_writeable("host_write", tensor)?;
        let kind = PortKind::Write(tensor.untyped());
        let handle = self.port(name, tensor.dtype(), tensor.shape(), kind)?;
        Ok(HostWrite::new(handle))
    }

    /// Declares that a whole variable has no storage of its own, and is the host's array in every
    /// run. Its length is a capacity: the array may be shorter. No step may write it.
    pub(crate) fn host_borrow(&mut self, name: &str, variable: &Tensor) -> Result<HostWrite> {
        let write = self.host_write(name, variable)?;
        self.ports[write.handle.port].is_borrowed = true;
        Ok(write)
    }

    /// Declares that the host fetches a tensor, in its row-major order, after a run.
    ///
    /// # Errors
    /// If the tensor belongs to another graph, or another host read has this name.
    pub fn host_read<T: Type>(&mut self, name: &str, tensor: &Tensor<T>) -> Result<HostRead<T>> {
        self.check_owner("host_read", tensor.raw.graph, "tensor")?;
        let kind = PortKind::Read(tensor.untyped());
        let handle = self.port(name, tensor.dtype(), tensor.shape(), kind)?;
        Ok(HostRead::new(handle))
    }

    /// Declares a stream that delivers `len` elements at a time.
    ///
    /// # Errors
    /// If another input stream has this name.
    pub fn input_stream<T: Element>(&mut self, name: &str, len: usize) -> Result<InputStream<T>> {
        let handle = self.port(name, T::DTYPE, &[len], PortKind::InputStream)?;
        Ok(InputStream::new(handle))
    }

    /// Declares a stream that takes `len` elements at a time.
    ///
    /// # Errors
    /// If another output stream has this name.
    pub fn output_stream<T: Element>(&mut self, name: &str, len: usize) -> Result<OutputStream<T>> {
        let handle = self.port(name, T::DTYPE, &[len], PortKind::OutputStream)?;
        Ok(OutputStream::new(handle))
    }

    fn port(
        &mut self,
        name: &str,
        dtype: DType,
        shape: &[usize],
        kind: PortKind,
    ) -> Result<Handle> {
        check_shape("host transfer", shape)?;
        let name = self.path(name);
        let is_namesake =
            |port: &Port| discriminant(&port.kind) == discriminant(&kind) && port.name == name;
        let is_taken = self.ports.iter().any(is_namesake);
        require!(!is_taken, "host transfer", "the name `{name}` is taken");

        let port = self.ports.push_and_get_key(Port {
            name,
            dtype,
            shape: shape.to_vec(),
            kind,
            is_borrowed: false,
        });
        Ok(Handle {
            graph: self.id,
            port,
        })
    }
}
