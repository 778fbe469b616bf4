//! Rust's operators on expressions, with a number allowed on either side.

use std::ops;

use codelets::elementwise::{BinaryOp, UnaryOp};

use super::tree::Expr;

macro_rules! operators {
    ($($Trait:ident $method:ident $op:ident [$($Left:ty),*])*) => {$(
        impl<T: Into<Expr>> ops::$Trait<T> for Expr {
            type Output = Expr;

            fn $method(self, right: T) -> Expr {
                Expr::binary(BinaryOp::$op, self, right)
            }
        }

        $(impl ops::$Trait<Expr> for $Left {
            type Output = Expr;

            fn $method(self, right: Expr) -> Expr {
                Expr::binary(BinaryOp::$op, self, right)
            }
        })*
    )*};
}

operators! {
    Add add Add [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64]
    Sub sub Sub [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64]
    Mul mul Mul [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64]
    Div div Div [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64]
    Rem rem Rem [i8, i16, i32, i64, u8, u16, u32, u64, f32, f64]
    BitAnd bitand BitwiseAnd [i8, i16, i32, i64, u8, u16, u32, u64]
    BitOr bitor BitwiseOr [i8, i16, i32, i64, u8, u16, u32, u64]
    BitXor bitxor BitwiseXor [i8, i16, i32, i64, u8, u16, u32, u64]
    Shl shl ShiftLeft [i8, i16, i32, i64, u8, u16, u32, u64]
    Shr shr ShiftRightSignExtend [i8, i16, i32, i64, u8, u16, u32, u64]
}

impl ops::Neg for Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        Expr::unary(UnaryOp::Neg, self)
    }
}

impl ops::Not for Expr {
    type Output = Expr;

    fn not(self) -> Expr {
        Expr::unary(UnaryOp::BitwiseNot, self)
    }
}
