//! Reductions, sorting and fused element-wise expressions for poplar-sim.
