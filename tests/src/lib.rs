//! Plain references, and the harnesses that compare the libraries with them.
