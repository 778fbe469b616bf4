//! The host's ways in and out: handles for use between runs, and streams for use inside one.

use std::marker::PhantomData;

use super::{Graph, GraphId};
use crate::tensor::check_shape;
use crate::{DType, Dyn, Element, Result, Tensor, Type, require};

/// Names a [`Port`] of one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Handle {
    pub(crate) graph: GraphId,
    pub(crate) index: usize,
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
        let handle = self.port(
            name,
            tensor.dtype(),
            tensor.shape(),
            PortKind::Write(tensor.untyped()),
        )?;
        Ok(HostWrite {
            handle,
            element: PhantomData,
        })
    }

    /// Declares that a whole variable has no storage of its own, and is the host's array in every
    /// run. Its length is a capacity: the array may be shorter. No step may write it.
    pub(crate) fn host_borrow(&mut self, name: &str, variable: &Tensor) -> Result<HostWrite> {
        let write = self.host_write(name, variable)?;
        self.ports[write.handle.index].is_borrowed = true;
        Ok(write)
    }

    /// Declares that the host fetches a tensor, in its row-major order, after a run.
    ///
    /// # Errors
    /// If the tensor belongs to another graph, or another host read has this name.
    pub fn host_read<T: Type>(&mut self, name: &str, tensor: &Tensor<T>) -> Result<HostRead<T>> {
        self.check_owner("host_read", tensor.raw.graph, "tensor")?;
        let handle = self.port(
            name,
            tensor.dtype(),
            tensor.shape(),
            PortKind::Read(tensor.untyped()),
        )?;
        Ok(HostRead {
            handle,
            element: PhantomData,
        })
    }

    /// Declares a stream that delivers `len` elements at a time.
    ///
    /// # Errors
    /// If another input stream has this name.
    pub fn input_stream<T: Element>(&mut self, name: &str, len: usize) -> Result<InputStream<T>> {
        Ok(InputStream {
            handle: self.port(name, T::DTYPE, &[len], PortKind::InputStream)?,
            element: PhantomData,
        })
    }

    /// Declares a stream that takes `len` elements at a time.
    ///
    /// # Errors
    /// If another output stream has this name.
    pub fn output_stream<T: Element>(&mut self, name: &str, len: usize) -> Result<OutputStream<T>> {
        Ok(OutputStream {
            handle: self.port(name, T::DTYPE, &[len], PortKind::OutputStream)?,
            element: PhantomData,
        })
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
        let same_kind =
            |port: &&Port| std::mem::discriminant(&port.kind) == std::mem::discriminant(&kind);
        let taken = self
            .ports
            .iter()
            .filter(same_kind)
            .any(|port| port.name == name);
        require!(!taken, "host transfer", "the name `{name}` is taken");
        self.ports.push(Port {
            name,
            dtype,
            shape: shape.to_vec(),
            kind,
            is_borrowed: false,
        });
        Ok(Handle {
            graph: self.id,
            index: self.ports.len() - 1,
        })
    }
}
