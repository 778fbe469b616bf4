use popops::expr::{_1, _2, _3, cast, gt, lt, max, select};
use rand::prelude::*;

use super::*;

#[test]
fn text_means_what_the_same_rust_does() {
    let cases = [
        ("max(_1 * _2 + 1, 0)", max(_1 * _2 + 1, 0)),
        ("_1 - _2 - _3 / _1 % 4", _1 - _2 - _3 / _1 % 4),
        (" -_1 * -(_2)\n", -_1 * -_2),
        (
            "_1-1--2.5e-1+.5*+3.",
            _1 - 1 - -0.25 + 0.5 * Expr::from(3.0),
        ),
        (
            "_1 | _2 ^ ~_3 & 1 << 2 + _1",
            _1 | (_2 ^ (!_3 & (1 << (2 + _1)))),
        ),
        (
            "where(_1 + 1 > _2, _3, -9223372036854775808)",
            select(_3, i64::MIN, gt(_1 + 1, _2)),
        ),
        (
            "_1 < 0 && true",
            Expr::binary(BinaryOp::LogicalAnd, lt(_1, 0), true),
        ),
        (
            "cast(_12, float16) * inf",
            cast(Expr::placeholder(12), DType::F16) * f32::INFINITY,
        ),
    ];
    for (text, expr) in cases {
        assert_eq!(parse(text).unwrap().expr, expr, "{text}");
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
        ("cast(_1, float64)", 9..10, "float32"),
        ("0 < _1 < 1", 7..8, "do not chain"),
    ];
    for (text, span, message) in cases {
        let error = parse(text).unwrap_err();
        assert!(
            error.span == span && error.message.contains(message),
            "{text}: {error:?}"
        );
    }
}

#[test]
fn nesting_and_length_are_limited() {
    for (open, close) in [
        ("(", ")"),
        ("-", ""),
        ("abs(", ")"),
        ("1||1&&1==1|1^1&1<<1+1*(", ")"),
    ] {
        let nest = |depth| parse(&format!("{}_1{}", open.repeat(depth), close.repeat(depth)));
        assert!(nest(MAX_DEPTH).is_ok());
        assert!(nest(MAX_DEPTH + 1).unwrap_err().message.contains("depth"));
        assert!(nest(20_000).unwrap_err().message.contains("depth"));
    }
    let chain = |terms| parse(&vec!["_1"; terms].join("+"));
    assert_eq!(chain(MAX_NODES / 2).unwrap().spans.len(), MAX_NODES - 1);
    assert!(chain(MAX_NODES).unwrap_err().message.contains("too long"));
}

#[test]
fn any_text_gives_an_expression_or_an_error_with_spans_inside_it() {
    let pieces: Vec<_> =
        "_1 _2 _0 _ 1 0.5 1e 1e999 . ( ) ) , + - * < = & ! é \u{0} \n max( abs( where( cast( bool"
            .split(' ')
            .chain([" ", "999999999999999999999999999999999999999999"])
            .collect();
    let mut rng = SmallRng::seed_from_u64(1);
    let mut accepted = 0;
    for _ in 0..50_000 {
        let text: String = (0..rng.random_range(0..9))
            .map(|_| *pieces.choose(&mut rng).unwrap())
            .collect();
        let parsed = parse(&text);
        accepted += usize::from(parsed.is_ok());
        let spans = parsed.map_or_else(|error| vec![error.span], |parsed| parsed.spans);
        assert!(
            spans.into_iter().all(|span| text.get(span).is_some()),
            "{text:?}"
        );
    }
    assert!(accepted > 1000, "only {accepted} texts were expressions");
}
