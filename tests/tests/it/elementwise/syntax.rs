//! How text is read: precedence, limits, and errors that point at their place.

use poplar_sim::DType;
use popops::expr::{
    _1, _2, _3, BinaryOp, Expr, MAX_NODES, TextError, TextExpr, cast, floor_div, floor_mod, gt, lt,
    max, pow, select,
};
use rand::prelude::*;

const MAX_DEPTH: usize = 200;

/// Three `int32` inputs, which need no casts, and then a `float32`.
fn lower(text: &str) -> Result<Expr, TextError> {
    TextExpr::parse(text)?.lower(&[DType::I32, DType::I32, DType::I32, DType::F32])
}

#[test]
fn operators_bind_as_in_python() {
    let x = || Expr::placeholder(4);
    let both = |a, b| Expr::binary(BinaryOp::LogicalAnd, a, b);
    let cases = [
        ("max(_1 * _2 + 1, 0)", max(_1 * _2 + 1, 0)),
        ("_1 - _2 - _3", _1 - _2 - _3),
        ("_1 + _2 // _3 % 4", _1 + floor_mod(floor_div(_2, _3), 4)),
        (" -_1 * -(_2)\n", -_1 * -_2),
        ("-_1 ** 3", -pow(_1, 3)),
        ("_1 ** _2 ** _3", pow(_1, pow(_2, _3))),
        ("_1 ** -_2 * _3", pow(_1, -_2) * _3),
        ("_1|_2^~_3&1<<2+_1", _1 | (_2 ^ (!_3 & (1 << (2 + _1))))),
        ("_1 & 0xFf > _2", gt(_1 & 255, _2)),
        ("_1 < 0 && True", both(lt(_1, 0), true)),
        ("_4-1--2.5e-1+.5*+3.", x() - 1.0 - -0.25 + 1.5),
        ("where(_1 > _2, _3, -5)", select(_3, -5, gt(_1, _2))),
        ("select(_3, -5, _1 > _2)", select(_3, -5, gt(_1, _2))),
        (
            "cast(_1, float16)*inf",
            cast(_1, DType::F16) * f64::INFINITY,
        ),
    ];
    for (text, expr) in cases {
        assert_eq!(lower(text).unwrap(), expr, "{text}");
    }
}

#[test]
fn errors_point_at_the_place() {
    let cases = [
        ("", 0..0, "expected a value"),
        ("_1 + * 2", 5..6, "found `*`"),
        ("(_1 + 2", 7..7, "expected `)`"),
        ("_1 _2", 3..4, "expected an operator"),
        ("_1 × 2", 3..5, "found `×`"),
        ("1 + frob(_1)", 4..8, "unknown function `frob`"),
        ("x + 1", 0..1, "unknown name `x`"),
        ("max(_1)", 0..3, "takes 2 arguments, not 1"),
        ("cast(_1, complex)", 9..10, "float64"),
        ("0 < _1 < 1", 7..8, "do not chain"),
        ("_1 > 0 & _2 > 0", 12..13, "with the brackets"),
        ("_1 + _5", 5..7, "`_5` names no input"),
        ("_1 + (_4 & 1)", 9..10, "not float32"),
        ("_1 + 2 ** 31", 5..12, "2147483648 is not a value of int32"),
        ("_1 ** -1", 3..5, "negative exponent"),
        ("_1 + 1 // 0", 5..11, "zero"),
        ("_1 + 1 / 0", 5..10, "zero"),
        ("_4 * 2 ** 200", 5..13, "128 bits"),
        ("1 << -1", 0..7, "negative count"),
        ("true - false", 5..6, "not bool"),
        ("_1 | cast(_2, uint64)", 3..4, "both int32 and uint64"),
    ];
    for (text, span, words) in cases {
        let error = lower(text).unwrap_err();
        assert_eq!(error.span, span, "{text}");
        assert!(error.message.contains(words), "{text}: {error}");
    }
}

#[test]
fn only_the_neighbourhood_of_the_place_is_quoted() {
    let text = format!("{0}$\u{1b}[2J + {0}1", "_1 +\n".repeat(1000));
    let shown = lower(&text).unwrap_err().to_string();

    assert!(shown.len() < 300, "{shown}");
    assert_eq!(shown.lines().count(), 3);
    assert!(!shown.contains('\u{1b}'));
    assert!(shown.ends_with("^ at character 5001"));
}

#[test]
fn nesting_is_limited() {
    let levels = [
        ("(", ")"),
        ("-", ""),
        ("abs(", ")"),
        ("_1**", ""),
        ("1||1&&1==1|1^1&1<<1+1*(", ")"),
    ];
    for (open, close) in levels {
        let nest = |depth| lower(&format!("{}_1{}", open.repeat(depth), close.repeat(depth)));
        assert!(nest(MAX_DEPTH).is_ok(), "{open}");
        for depth in [MAX_DEPTH + 1, 20_000] {
            assert!(nest(depth).unwrap_err().message.contains("depth"));
        }
    }
}

#[test]
fn length_is_limited() {
    let sum = |term, count| lower(&vec![term; count].join("+"));
    assert_eq!(
        sum("_1", MAX_NODES / 2).unwrap().node_count(),
        MAX_NODES - 1
    );

    let too_long = sum("_1", MAX_NODES).unwrap_err();
    assert!(too_long.message.contains("too long"));

    let too_many_casts = sum("sqrt(_1)", MAX_NODES / 3).unwrap_err();
    assert!(too_many_casts.message.contains("with the casts"));
}

/// A random text that is well formed, whatever its types.
fn random_text(depth: u32, rng: &mut SmallRng) -> String {
    let leaves = "_1 _2 _3 0 1 2 -1 300 0.5 -0.5 true nan 9223372036854775808";
    let infix = "+ - * / // % ** & | ^ << >> == < >= && ||";
    let unary = "- ~ abs relu floor square sqrt exp is_nan popcount logical_not";
    let binary = "max div rem atan2 shift_right";
    let mut pick = |words: &'static str| words.split(' ').choose(rng).unwrap();
    let [leaf, infix, unary, binary] = [leaves, infix, unary, binary].map(&mut pick);
    if depth == 0 {
        return leaf.to_owned();
    }

    let [a, b, c] = [0, 1, 2].map(|_| random_text(rng.random_range(0..depth), rng));
    match rng.random_range(0..8) {
        0 => format!("{unary}({a})"),
        1 => format!("{binary}({a}, {b})"),
        2 => format!("where({a}, {b}, {c})"),
        3 => format!("clamp({a}, {b}, {c})"),
        4 => format!("cast({a}, {})", DType::ALL.choose(rng).unwrap()),
        _ => format!("({a}) {infix} ({b})"),
    }
}

#[test]
fn whatever_lowers_is_a_valid_expression() {
    let rng = &mut SmallRng::seed_from_u64(1);
    let mut lowered = 0;
    for _ in 0..20_000 {
        let text = random_text(3, rng);
        let types = [0, 1, 2].map(|_| *DType::ALL.choose(rng).unwrap());
        if let Ok(expr) = TextExpr::parse(&text).unwrap().lower(&types) {
            let checked = expr.result_type(&types);
            assert!(checked.is_ok(), "{text} of {types:?}: {checked:?}");
            lowered += 1;
        }
    }
    assert!(lowered > 10_000, "only {lowered} texts were lowered");
}

#[test]
fn any_text_gives_an_expression_or_an_error_with_a_span_inside_it() {
    let pieces = "_1 _2 _0 _ 1 0.5 1e 1e999 0x . ( ) ) , + - * / < = & ! é \0 \n \
                  max( abs( where( cast( bool 999999999999999999999999999999999999999999";
    let pieces: Vec<_> = pieces.split(' ').chain([" "]).collect();

    let rng = &mut SmallRng::seed_from_u64(1);
    let mut accepted = 0;
    for _ in 0..50_000 {
        let len = rng.random_range(0..9);
        let text: String = (0..len).map(|_| *pieces.choose(rng).unwrap()).collect();
        match lower(&text) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(text.get(error.span).is_some(), "{text:?}"),
        }
    }
    assert!(accepted > 1000, "only {accepted} texts were expressions");
}
