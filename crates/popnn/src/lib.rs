//! Fast, exact CTC beam search and non-maximum suppression, built on poplar-sim.
