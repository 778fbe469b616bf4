//! The steps of a run that exchange data with the caller: transfers, streams and prints.
//!
//! A transfer copies straight to or from the caller's slice where there is one. A function that
//! produces or consumes the data gets the engine's own array instead, the *relay*.

use ndarray::ArrayViewD;

use super::Run;
use crate::dtype::{DType, with_dtype};
use crate::engine::io::{Data, Producer};
use crate::engine::raw::{Host, Loan};
use crate::error::{Result, RunError};
use crate::executable::TransferArray;
use crate::ids::{PortId, StepId};

impl<'io> Run<'_, 'io> {
    pub(in crate::engine) fn is_stream(&self, port: PortId) -> bool {
        self.executable.ports[port].step.is_none()
    }

    /// Uses the caller's array as a port's variable, or hands it back if that is not possible.
    pub(in crate::engine) fn lend(&mut self, port: PortId, host: Host<'io>) -> Host<'io> {
        self.session.lend(port, host)
    }

    pub(in crate::engine) fn borrow(&mut self, port: PortId, loan: Loan<'io>) {
        self.session.borrow(port, loan);
    }

    /// Fills the tensor of a host write from a function.
    pub(in crate::engine) fn produce(
        &mut self,
        port: PortId,
        fill: &mut Producer<'_>,
    ) -> Result<()> {
        match self.executable.ports[port].step {
            Some(step) => self.relay_in(step, fill),
            None => Ok(()),
        }
    }

    /// Copies between the host's array and the tensor of a host write or read.
    pub(in crate::engine) fn transfer(&mut self, port: PortId, host: Host<'_>) -> Result<()> {
        match self.executable.ports[port].step {
            Some(step) => self.moves_before(step, host),
            None => Ok(()),
        }
    }

    /// Runs the next transfer of a stream, which the run was checked to have a connection for.
    pub(super) fn stream(
        &mut self,
        step: StepId,
        port: PortId,
        streams: &mut [(PortId, &mut Data<'_>)],
    ) -> Result<()> {
        let connection = streams.iter_mut().find(|(other, _)| *other == port);
        match connection.map(|(_, data)| &mut **data) {
            Some(Data::Ring(ring, next)) => {
                let elements = &ring[*next..][..self.transfer_bytes(step)];
                *next = (*next + elements.len()) % ring.len().max(1);
                self.moves_before(step, Host::Source(elements))
            }
            Some(Data::Producer(fill)) => self.relay_in(step, fill),
            Some(Data::Consumer(take)) => self.relay_out(step, take),
            _ => unreachable!("a stream has a stream's data"),
        }
    }

    /// The text of the tensor that a print step transfers.
    pub(super) fn format_tensor(
        &mut self,
        step: StepId,
        dtype: DType,
        shape: &[usize],
    ) -> Result<String> {
        self.relay_out(step, |bytes| {
            with_dtype!(dtype, T => {
                let array = ArrayViewD::<T>::from_shape(shape, bytemuck::cast_slice(bytes));
                array.map_or_else(|error| error.to_string(), |array| format!("{array:#}"))
            })
        })
    }

    fn relay_in(&mut self, step: StepId, fill: &mut Producer<'_>) -> Result<()> {
        self.with_relay(step, |run, array| {
            fill(array);
            run.moves_before(step, Host::Source(array))
        })
    }

    fn relay_out<R>(&mut self, step: StepId, take: impl FnOnce(&[u8]) -> R) -> Result<R> {
        self.with_relay(step, |run, array| {
            run.moves_before(step, Host::Sink(array))?;
            Ok(take(array))
        })
    }

    /// Lends out the relay, at the size of a step's transfer.
    fn with_relay<R>(
        &mut self,
        step: StepId,
        transfer: impl FnOnce(&mut Self, &mut [u8]) -> Result<R>,
    ) -> Result<R> {
        let bytes = self.transfer_bytes(step);
        let words = bytes.div_ceil(size_of::<u64>());
        let mut relay = std::mem::take(&mut self.state.relay);
        if relay.len() < words {
            relay = bytemuck::try_zeroed_vec(words).map_err(|()| RunError::HostMemory { bytes })?;
        }

        let outcome = transfer(self, &mut bytemuck::cast_slice_mut(&mut relay)[..bytes]);
        self.state.relay = relay;
        outcome
    }

    fn transfer_bytes(&self, step: StepId) -> usize {
        let array = self.executable.steps[step].host;
        array.map_or(0, TransferArray::bytes)
    }
}
