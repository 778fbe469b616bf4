//! Keeps the stack of a debug build small.
//!
//! A kernel is inlined whole, so that all of it has the SIMD level. Without optimisation, every
//! value of every inlined call then has its own place in one stack frame, which for the fused
//! kernel in `float64` would be most of a thread's 2 MiB.

/// Evaluates a large part of a kernel. A debug build gives it a stack frame of its own, at the same
/// SIMD level, and a release build leaves it in line.
macro_rules! in_own_frame {
    ($simd:expr, $part:expr) => {{
        #[cfg(debug_assertions)]
        let value = $simd.vectorize(
            #[inline(always)]
            || $part,
        );
        #[cfg(not(debug_assertions))]
        let value = $part;
        value
    }};
}

pub(super) use in_own_frame;
