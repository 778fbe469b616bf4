//! The commonest reason for an undefined read: its writer was built, and then left out.

/// A compute set that no program executes, and a variable that it would have written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnusedWriter {
    /// The path of the compute set.
    pub compute_set: String,
    /// The variable that was read, or one that was copied into it.
    pub variable: String,
}

impl UnusedWriter {
    /// How the message about an undefined read ends.
    pub(super) fn or(writer: &Option<Self>, otherwise: &str) -> String {
        let Some(Self {
            compute_set,
            variable,
        }) = writer
        else {
            return otherwise.into();
        };
        format!(
            "; the compute set `{compute_set}` would write `{variable}`, \
             but was never added to the program"
        )
    }
}
