//! A model's outputs, by name and in order.

use poplar_sim::Result;
use poplar_sim::profile::display::Name;

use crate::error::refusal;

/// A tensor or an array for each of a model's outputs. Iterating gives each with its name, in the
/// model's order.
#[derive(Clone, Debug)]
pub struct Named<T>(Vec<(String, T)>);

impl<T> Named<T> {
    pub(crate) fn new(outputs: Vec<(String, T)>) -> Self {
        Self(outputs)
    }

    /// Takes away the output with this name.
    ///
    /// # Errors
    /// If there is none, or it has been taken.
    pub fn take(&mut self, name: &str) -> Result<T> {
        let position = self.0.iter().position(|(own, _)| own == name);
        let missing = || {
            refusal(format!(
                "there is no output `{}`, or it has been taken",
                Name(name)
            ))
        };
        Ok(self.0.remove(position.ok_or_else(missing)?).1)
    }
}

impl<T> IntoIterator for Named<T> {
    type Item = (String, T);
    type IntoIter = std::vec::IntoIter<Self::Item>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
