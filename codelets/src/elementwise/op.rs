//! The table of operations: each one's name, the types that it takes and gives, and what it costs
//! on a tile. The loops themselves are in [`float`](super::float) and [`integer`](super::integer).

use poplar_sim::{DType, Kind};

/// The types that an operation takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// `float16`, `float32` and `float64`.
    Floats,
    /// The signed and the unsigned integers.
    Integers,
    /// Floats and integers.
    Numbers,
    /// `bool` alone.
    Bools,
    /// Integers and `bool`.
    Bits,
    /// Every type.
    Any,
}

impl Domain {
    /// Whether `dtype` is one of the types.
    pub fn contains(self, dtype: DType) -> bool {
        match dtype.kind() {
            Kind::Float => matches!(self, Self::Floats | Self::Numbers | Self::Any),
            Kind::Bool => matches!(self, Self::Bools | Self::Bits | Self::Any),
            Kind::Signed | Kind::Unsigned => !matches!(self, Self::Floats | Self::Bools),
        }
    }
}

impl std::fmt::Display for Domain {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Floats => "floats",
            Self::Integers => "integers",
            Self::Numbers => "numbers",
            Self::Bools => "bool",
            Self::Bits => "integers or bool",
            Self::Any => "any type",
        })
    }
}

/// A worker spends `cycles` on each group of `elements`, which is 1, 2 or 4.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rate {
    pub cycles: u64,
    pub elements: u64,
}

impl Rate {
    pub(super) const fn new(cycles: u64, elements: u64) -> Self {
        Self { cycles, elements }
    }

    pub(super) fn slowed(self, factor: u64) -> Self {
        Self::new(self.cycles * factor, self.elements)
    }
}

/// Declares an enum of operations from rows of `Variant "name" Domain [float32, float16, integer]`.
/// The last three are rates, written `cycles / elements`; those outside the domain are left out.
macro_rules! operations {
    ($(#[$doc:meta])* $kind:ident {
        $($op:ident $name:literal $domain:ident [$($cycles:literal / $elements:literal),+])*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind {
            $(#[doc = concat!("`", $name, "`")] $op,)*
        }

        impl $kind {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$op),*];

            /// The name of the function in an expression.
            pub fn name(self) -> &'static str {
                match self { $(Self::$op => $name,)* }
            }

            /// The types that the operands may have.
            pub fn domain(self) -> Domain {
                match self { $(Self::$op => Domain::$domain,)* }
            }

            /// The rate on a tile that has instructions for `dtype`.
            pub(super) fn rate(self, dtype: DType) -> Rate {
                let rates: &[Rate] = match self {
                    $(Self::$op => &[$(Rate::new($cycles, $elements)),+],)*
                };
                pick_rate(rates, dtype)
            }
        }
    };
}

/// The rate for `dtype` from `[float32, float16]`, `[integer]` or `[float32, float16, integer]`.
fn pick_rate(rates: &[Rate], dtype: DType) -> Rate {
    match dtype {
        DType::F16 => rates[1],
        _ if dtype.is_float() => rates[0],
        _ => rates[rates.len() - 1],
    }
}

// The rates are those of PopLibs' estimators. An operation for which we have no figure takes that
// of its nearest relative, or the sum of its parts.
operations! {
    /// An operation on one operand.
    UnaryOp {
        Abs               "abs"                 Numbers  [5/1, 5/1, 6/1]
        Neg               "neg"                 Numbers  [2/2, 2/4, 6/1]
        Signum            "signum"              Numbers  [5/1, 5/1, 7/1]
        Square            "square"              Numbers  [2/2, 2/4, 6/1]
        Sqrt              "sqrt"                Numbers  [10/2, 23/4, 114/1]
        Rsqrt             "rsqrt"               Floats   [8/2, 19/4]
        Cbrt              "cbrt"                Floats   [312/1, 325/1]
        Inv               "inv"                 Floats   [6/2, 15/4]
        Exp               "exp"                 Floats   [6/2, 4/4]
        Exp2              "exp2"                Floats   [6/2, 4/4]
        Expm1             "expm1"               Floats   [9/2, 7/4]
        Log               "log"                 Floats   [12/2, 4/4]
        Log1p             "log1p"               Floats   [15/2, 7/4]
        ExpUnfused        "exp_unfused"         Floats   [6/2, 4/4]
        LogUnfused        "log_unfused"         Floats   [12/2, 4/4]
        Sin               "sin"                 Floats   [2304/1, 25/1]
        Cos               "cos"                 Floats   [2304/1, 25/1]
        Tan               "tan"                 Floats   [4613/1, 56/1]
        Asin              "asin"                Floats   [2304/1, 25/1]
        Tanh              "tanh"                Floats   [12/2, 4/4]
        Sigmoid           "sigmoid"             Floats   [12/2, 6/4]
        Erf               "erf"                 Floats   [48/2, 55/4]
        GeluErf           "gelu_erf"            Floats   [60/2, 67/4]
        Relu              "relu"                Floats   [3/2, 4/4]
        Ceil              "ceil"                Floats   [5/1, 5/1]
        Floor             "floor"               Floats   [5/1, 5/1]
        Trunc             "trunc"               Floats   [5/1, 5/1]
        Round             "round"               Floats   [5/1, 5/1]
        NearbyInt         "nearby_int"          Floats   [5/1, 5/1]
        IsFinite          "is_finite"           Floats   [14/4, 9/4]
        IsInf             "is_inf"              Floats   [14/4, 9/4]
        IsNan             "is_nan"              Floats   [14/4, 9/4]
        BitwiseNot        "bitwise_not"         Bits     [6/1]
        LogicalNot        "logical_not"         Bools    [6/1]
        Popcount          "popcount"            Integers [6/1]
        CountLeadingZeros "count_leading_zeros" Integers [6/1]
    }
}

operations! {
    /// An operation on two operands of one type.
    BinaryOp {
        Add                  "add"                     Numbers  [3/2, 3/4, 7/1]
        Sub                  "sub"                     Numbers  [3/2, 3/4, 7/1]
        Mul                  "mul"                     Numbers  [3/2, 3/4, 7/1]
        Div                  "div"                     Numbers  [10/2, 21/4, 277/1]
        Rem                  "rem"                     Numbers  [133/2, 300/4, 292/1]
        FloorDiv             "floor_div"               Numbers  [155/2, 348/4, 291/1]
        FloorMod             "floor_mod"               Numbers  [139/2, 308/4, 306/1]
        Pow                  "pow"                     Numbers  [312/1, 325/1, 32/1]
        Max                  "max"                     Numbers  [3/2, 4/4, 7/1]
        Min                  "min"                     Numbers  [3/2, 4/4, 7/1]
        Atan2                "atan2"                   Floats   [2309/1, 31/1]
        VarianceToInvStdDev  "variance_to_inv_std_dev" Floats   [11/2, 22/4]
        InvStdDevToVariance  "inv_std_dev_to_variance" Floats   [11/2, 20/4]
        Eq                   "eq"                      Any      [14/4, 9/4, 22/4]
        Neq                  "neq"                     Any      [14/4, 9/4, 22/4]
        Lt                   "lt"                      Any      [14/4, 9/4, 22/4]
        Lteq                 "lteq"                    Any      [14/4, 9/4, 22/4]
        Gt                   "gt"                      Any      [14/4, 9/4, 22/4]
        Gteq                 "gteq"                    Any      [14/4, 9/4, 22/4]
        LogicalAnd           "logical_and"             Bools    [7/1]
        LogicalOr            "logical_or"              Bools    [7/1]
        BitwiseAnd           "bitwise_and"             Bits     [7/1]
        BitwiseOr            "bitwise_or"              Bits     [7/1]
        BitwiseXor           "bitwise_xor"             Bits     [7/1]
        BitwiseXnor          "bitwise_xnor"            Bits     [7/1]
        ShiftLeft            "shift_left"              Integers [7/1]
        ShiftRight           "shift_right"             Integers [7/1]
        ShiftRightSignExtend "shift_right_sign_extend" Integers [7/1]
    }
}

impl UnaryOp {
    /// Whether the result is `bool`, rather than of the operand's type.
    pub fn is_test(self) -> bool {
        matches!(self, Self::IsFinite | Self::IsInf | Self::IsNan)
    }
}

impl BinaryOp {
    /// Whether the result is `bool`, rather than of the operands' type.
    pub fn is_comparison(self) -> bool {
        matches!(
            self,
            Self::Eq | Self::Neq | Self::Lt | Self::Lteq | Self::Gt | Self::Gteq
        )
    }

    /// The same computation with `>` and `>=` turned round, so that they need no loops.
    pub(super) fn mirrored<T>(self, [a, b]: [T; 2]) -> (Self, [T; 2]) {
        match self {
            Self::Gt => (Self::Lt, [b, a]),
            Self::Gteq => (Self::Lteq, [b, a]),
            _ => (self, [a, b]),
        }
    }
}
