//! A simulator of a tiled processor and its graph programming model.
