//! Recognises runs of nodes that one library call can do.
//!
//! ```text
//! x / sqrt(mean(x²) + ε)          ─▶  an RMS norm, or a layer norm if x is y − mean(y)
//! norm × scale + shift            ─▶  the norm's affine part
//! clamp(product + bias + addend)  ─▶  the product's epilogue
//! ```
//!
//! The last value of a run is given the definition of the whole. The others are then no longer
//! needed, unless something else reads them. A norm or a product is taken over only by its one
//! reader, so none is computed twice.

use popops::expr::{_1, _2, _3, Expr, clamp, inv, max, min, pow, relu, sqrt};

use super::readers::Readers;
use crate::constant::to_float;
use crate::trace::{Definition, Kind, Norm, Product, Trace, Value};

pub(super) fn fuse(trace: &mut Trace, outputs: &[Value]) {
    let readers = Readers::new(trace, outputs);
    for &value in &readers.needed {
        let finder = Finder {
            trace,
            readers: &readers,
        };
        let fused = (finder.norm(value))
            .or_else(|| finder.scaled(value))
            .or_else(|| finder.added(value))
            .or_else(|| finder.clamped(value));

        // An operand with more axes would have changed the shape.
        if let Some(fused) = fused.filter(|fused| fused.shape == trace[value].shape) {
            trace[value] = fused;
        }
    }
}

struct Finder<'a> {
    trace: &'a Trace,
    readers: &'a Readers,
}

impl Finder<'_> {
    /// The operands of a value that is just this expression.
    fn operands<const N: usize>(&self, value: Value, expr: Expr) -> Option<[Value; N]> {
        let definition = &self.trace[value];
        let is_match = matches!(&definition.kind, Kind::Map(own) if *own == expr);
        is_match.then(|| definition.operands[..].try_into().ok())?
    }

    /// Tries the operands of a commutative operation in both orders, with the later one first.
    fn either_way<T>(
        &self,
        value: Value,
        expr: Expr,
        attempt: impl Fn(Value, Value) -> Option<T>,
    ) -> Option<T> {
        let [a, b] = self.operands(value, expr)?;
        attempt(a.max(b), a.min(b)).or_else(|| attempt(a.min(b), a.max(b)))
    }

    fn number(&self, value: Value) -> Option<f64> {
        self.trace.literal(value).map(to_float)
    }

    /// A copy of a definition that its one reader may extend.
    fn take_over(&self, value: Value) -> Option<Definition> {
        let definition = &self.trace[value];
        let can_grow = matches!(definition.kind, Kind::Norm(_) | Kind::Product(_));
        (can_grow && self.readers.is_read_once(value)).then(|| definition.clone())
    }

    /// The input and the first axis of a mean over the last axes.
    fn trailing_mean(&self, value: Value) -> Option<(Value, usize)> {
        let Kind::Reduce(reduce) = &self.trace[value].kind else {
            return None;
        };
        let first_axis = *reduce.axes.first()?;
        let is_trailing = first_axis + reduce.axes.len() == self.trace.rank(value);
        (reduce.is_mean && is_trailing).then(|| (self.trace[value].operands[0], first_axis))
    }

    /// A dividend and a divisor, also where the division is a product with a reciprocal.
    fn quotient(&self, value: Value) -> Option<[Value; 2]> {
        let reciprocal_of = |value| {
            let [one, divisor] = match self.operands(value, inv(_1)) {
                Some([divisor]) => return Some(divisor),
                None => self.operands(value, _1 / _2)?,
            };
            (self.number(one)? == 1.0).then_some(divisor)
        };
        self.operands(value, _1 / _2)
            .or_else(|| self.either_way(value, _1 * _2, |a, b| Some([b, reciprocal_of(a)?])))
    }

    fn norm(&self, value: Value) -> Option<Definition> {
        let [input, deviation] = self.quotient(value)?;
        let [variance] = self.operands(deviation, sqrt(_1))?;
        let ((squares, first_axis), epsilon) = self.either_way(variance, _1 + _2, |a, b| {
            Some((self.trailing_mean(a)?, self.number(b)?))
        })?;

        let is_square = self.operands(squares, pow(_1, 2.0)) == Some([input])
            || self.operands(squares, _1 * _2) == Some([input, input]);
        if !is_square || !(0.0..f64::INFINITY).contains(&epsilon) {
            return None;
        }

        let difference = self.operands(input, _1 - _2);
        let uncentred = difference
            .filter(|&[x, mean]| self.trailing_mean(mean) == Some((x, first_axis)))
            .map(|[x, _]| x);
        Some(Definition {
            kind: Kind::Norm(Norm::new(uncentred.is_some(), first_axis, epsilon)),
            operands: vec![uncentred.unwrap_or(input)],
            shape: self.trace.shape(input),
            ..self.trace[value].clone()
        })
    }

    /// Whether a value is the same for every row that a norm of this shape normalises.
    fn suits_norm(&self, value: Value, norm: &Norm, shape: &[usize]) -> bool {
        let mut outer_sizes =
            (self.trace[value].shape.iter().rev()).skip(shape.len() - norm.first_axis);
        outer_sizes.all(|&size| size == 1)
    }

    /// Whether a value has one element for each column or output channel of a product.
    fn suits_bias(&self, value: Value, product: &Product, definition: &Definition) -> bool {
        let shape = &definition.shape;
        let axes_after = match product.convolution {
            Some(_) => shape.len() - 2,
            // The product with a vector has no axis of columns.
            None if self.trace.rank(definition.operands[1]) < 2 => return false,
            None => 0,
        };

        let bias = &self.trace[value];
        let channels = shape[shape.len() - 1 - axes_after];
        bias.len() == channels && bias.shape.iter().rev().nth(axes_after) == Some(&channels)
    }

    fn scaled(&self, value: Value) -> Option<Definition> {
        self.either_way(value, _1 * _2, |source, scale| {
            let mut fused = self.take_over(source)?;
            let Kind::Norm(norm) = &mut fused.kind else {
                return None;
            };
            if norm.has_scale || norm.has_shift || !self.suits_norm(scale, norm, &fused.shape) {
                return None;
            }
            norm.has_scale = true;
            fused.operands.push(scale);
            Some(fused)
        })
    }

    fn added(&self, value: Value) -> Option<Definition> {
        self.either_way(value, _1 + _2, |source, term| {
            let mut fused = self.take_over(source)?;
            match &mut fused.kind {
                Kind::Norm(norm)
                    if !norm.has_shift && self.suits_norm(term, norm, &fused.shape) =>
                {
                    norm.has_shift = true;
                }
                Kind::Product(product) if !product.has_addend && !product.is_clamped() => {
                    if !product.has_bias && self.suits_bias(term, product, &self.trace[source]) {
                        product.has_bias = true;
                    } else if self.trace[term].shape == fused.shape {
                        product.has_addend = true;
                    } else {
                        return None;
                    }
                }
                _ => return None,
            }
            fused.operands.push(term);
            Some(fused)
        })
    }

    /// The input and the bounds of a value that only clamps.
    fn bounds(&self, value: Value) -> Option<(Value, f64, f64)> {
        const NONE: f64 = f64::INFINITY;
        if let Some([input]) = self.operands(value, relu(_1)) {
            return Some((input, 0.0, NONE));
        }
        if let Some([input, low]) = self.operands(value, max(_1, _2)) {
            return Some((input, self.number(low)?, NONE));
        }
        if let Some([input, high]) = self.operands(value, min(_1, _2)) {
            return Some((input, -NONE, self.number(high)?));
        }
        let [input, low, high] = self.operands(value, clamp(_1, _2, _3))?;
        Some((input, self.number(low)?, self.number(high)?))
    }

    fn clamped(&self, value: Value) -> Option<Definition> {
        let (source, low, high) = self.bounds(value)?;
        let mut fused = self.take_over(source)?;
        match &mut fused.kind {
            Kind::Product(product) if !product.is_clamped() && low <= high => {
                product.low = low;
                product.high = high;
                Some(fused)
            }
            _ => None,
        }
    }
}
