//! What text gives on arrays. The expected types and values are those that NumPy 2.3 prints.
//!
//! An array is written as its type and then its elements, such as `u8 7 200`, with `b` for `bool`.

use poplar_sim::{AnyArray, DType, Kind, Runner};
use popops::expr::TextExpr;
use popops::{ArithmeticError, ArrayOps};
use tests::device::Device;
use tests::elementwise::Number;

fn short_name(dtype: DType) -> String {
    let bits = 8 * dtype.size();
    match dtype.kind() {
        Kind::Bool => "b".to_owned(),
        Kind::Signed => format!("i{bits}"),
        Kind::Unsigned => format!("u{bits}"),
        Kind::Float => format!("f{bits}"),
    }
}

fn array(written: &str) -> AnyArray {
    let words: Vec<_> = written.split(' ').collect();
    let is_named = |&dtype: &DType| short_name(dtype) == words[0];
    let dtype = DType::ALL.into_iter().find(is_named).unwrap();

    let mut array = AnyArray::zeros(dtype, &[words.len() - 1]).unwrap();
    for (bytes, word) in array.bytes_mut().chunks_mut(dtype.size()).zip(&words[1..]) {
        let number = if dtype.is_float() {
            Number::Float(word.parse().unwrap())
        } else {
            Number::Int(word.parse().unwrap())
        };
        bytes.copy_from_slice(&number.cast(dtype).to_bytes(dtype));
    }
    array
}

/// The type and the elements, in a form that tells −0 from 0 and finds NaN equal to itself.
fn contents(array: &AnyArray) -> String {
    let elements: Vec<_> = array.view().scalars().collect();
    format!("{} {elements:?}", array.dtype())
}

fn eval(device: Device, text: &str, inputs: &[&str]) -> poplar_sim::Result<AnyArray> {
    let arrays: Vec<_> = inputs.iter().map(|input| array(input)).collect();
    let views: Vec<_> = arrays.iter().map(AnyArray::view).collect();
    Runner::on(device.target, device.options).eval(text, &views)
}

#[track_caller]
fn check(text: &str, inputs: &[&str], want: &str) {
    for device in [Device::new("host", 2, 1), Device::new("mk2", 3, 1).strict()] {
        let got = eval(device, text, inputs).unwrap();
        assert_eq!(contents(&got), contents(&array(want)), "{text}");
    }
}

/// `numpy.result_type` of each pair, with the rows and the columns in the order of the first row.
const RESULT_TYPES: &str = "
    b   i8  i16 i32 i64 u8  u16 u32 u64 f16 f32 f64
    i8  i8  i16 i32 i64 i16 i32 i64 f64 f16 f32 f64
    i16 i16 i16 i32 i64 i16 i32 i64 f64 f32 f32 f64
    i32 i32 i32 i32 i64 i32 i32 i64 f64 f64 f64 f64
    i64 i64 i64 i64 i64 i64 i64 i64 f64 f64 f64 f64
    u8  i16 i16 i32 i64 u8  u16 u32 u64 f16 f32 f64
    u16 i32 i32 i32 i64 u16 u16 u32 u64 f32 f32 f64
    u32 i64 i64 i64 i64 u32 u32 u32 u64 f64 f64 f64
    u64 f64 f64 f64 f64 u64 u64 u64 u64 f64 f64 f64
    f16 f16 f32 f64 f64 f16 f32 f64 f64 f16 f32 f64
    f32 f32 f32 f64 f64 f32 f32 f64 f64 f32 f32 f64
    f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 f64 f64";

#[test]
fn every_pair_of_types_meets_where_numpy_s_does() {
    let text = TextExpr::parse("_1 + _2").unwrap();
    let mut got = Vec::new();
    for a in DType::ALL {
        for b in DType::ALL {
            let expr = text.lower(&[a, b]).unwrap();
            got.push(short_name(expr.result_type(&[a, b]).unwrap()));
        }
    }
    assert_eq!(got, RESULT_TYPES.split_whitespace().collect::<Vec<_>>());
}

#[test]
fn operands_are_promoted() {
    check("_1 - _2", &["u8 7 200", "u8 9 100"], "u8 254 100");
    check("_1 - _2", &["u8 7 200", "i8 9 -100"], "i16 -2 300");
    check(
        "_1 * _2 + _3",
        &["i16 -300 7", "f16 0.5 3", "u8 200 1"],
        "f32 50 22",
    );
    check("(_1 + _1) // 3", &["u8 200"], "u8 48");
    check("(_1 * _1) >> 1", &["i8 100 12"], "i8 8 -56");
    check("_1 + _2", &["u64 1", "i64 -3"], "f64 -2");
    check(
        "_1 - _2",
        &["f64 1700000000.25", "f64 1700000000"],
        "f64 0.25",
    );
    check(
        "clamp(_1, _2, _3)",
        &["i8 -5 9", "u8 1 1", "f16 2.5 2.5"],
        "f16 1 2.5",
    );
    check("atan2(_1, _2)", &["i8 0", "u8 1"], "f16 0");
    check("where(_1, _1, _2)", &["i8 0 3", "u8 200 9"], "i16 200 3");
}

#[test]
fn literals_are_weak() {
    check("_1 / 255.0", &["u8 0 51 255"], "f64 0 0.2 1");
    check("_1 / 65535", &["u8 0"], "f64 0");
    check("_1 + 1", &["u8 255"], "u8 0");
    check("_1 + 1.0", &["u8 255"], "f64 256");
    check("_1 * 0.1", &["f32 3"], "f32 0.30000001192092896");
    check("_1 * 0.1", &["f64 3"], "f64 0.30000000000000004");
    check("_1 + 1", &["b 0 1"], "i64 1 2");
    check("_1 * (1 / 3)", &["f32 3"], "f32 1");
    check("_1 + 2 ** 10 // -7 % 5", &["i8 1"], "i8 4");
    check("_1 * 2 ** -1", &["i32 3"], "f64 1.5");
    check("where(_1 > 0, 1, 0)", &["f32 -1 1"], "i64 0 1");
    check("where(_1 > 0, _1, 0.5)", &["f16 -1 1"], "f16 0.5 1");
    check("clamp(_1, -5, 300)", &["u8 0 255"], "u8 0 255");
    check("-2 ** 2", &[], "i64 -4");
    check("2 ** 63", &[], "u64 9223372036854775808");
    check("7 / 2", &[], "f64 3.5");
    check("-7.5 // 2", &[], "f64 -4");
    check("2 ** 53 + 1 > 2 ** 53", &[], "b 1");
}

#[test]
fn division_is_python_s() {
    check("_1 / _2", &["i32 7 1 0", "i32 2 0 0"], "f64 3.5 inf nan");
    check(
        "_1 // _2",
        &["i32 7 -7 7 -7", "i32 2 2 -2 -2"],
        "i32 3 -4 -4 3",
    );
    check(
        "_1 % _2",
        &["i32 7 -7 7 -7", "i32 2 2 -2 -2"],
        "i32 1 1 -1 -1",
    );
    check("_1 // _2", &["i8 -128", "i8 -1"], "i8 -128");
    check(
        "_1 // _2",
        &["f64 1 -1 0 1 -1", "f64 0.1 0.1 -3 0 inf"],
        "f64 9 -10 -0 inf -1",
    );
    check(
        "_1 % _2",
        &["f32 -1 1 4 1 -1", "f32 4 -4 -2 0 inf"],
        "f32 3 -3 -0 nan inf",
    );
    check("rem(_1, _2)", &["i8 -7", "u8 2"], "i16 -1");
    check("_1 ** _2", &["u8 2 3", "u8 8 5"], "u8 0 243");
}

#[test]
fn integers_compare_exactly() {
    check(
        "_1 < _2",
        &[
            "i64 -1 9223372036854775807 9007199254740992 0",
            "u64 0 9223372036854775808 9007199254740993 0",
        ],
        "b 1 1 1 0",
    );
    check(
        "_1 == _2",
        &[
            "u64 18446744073709551615 9223372036854775807 9223372036854775808",
            "i64 -1 9223372036854775807 9223372036854775807",
        ],
        "b 0 1 0",
    );
    check("_1 < 300", &["u8 0 255"], "b 1 1");
    check("_1 == 256", &["u8 0 255"], "b 0 0");
    check("-1 >= _1", &["u8 0 255"], "b 0 0");
    check("_1 != 2 ** 64", &["u64 0"], "b 1");
    check("_1 > 2.5", &["i8 2 3"], "b 0 1");
}

#[test]
fn bool_has_numpy_s_arithmetic() {
    check("_1 + _2", &["b 0 1 1", "b 1 1 0"], "b 1 1 1");
    check("_1 * _2", &["b 0 1 1", "b 1 1 0"], "b 0 1 0");
    check("_1 / _2", &["b 0 1 1", "b 1 1 1"], "f64 0 1 1");
    check("_1 // _2", &["b 0 1 1", "b 1 1 1"], "i8 0 1 1");
    check("_1 << _2", &["b 0 1 1", "b 1 1 1"], "i8 0 2 2");
    check("~_1", &["b 0 1"], "b 1 0");
    check("abs(_1)", &["b 0 1"], "b 0 1");
    check("square(_1)", &["b 0 1"], "i8 0 1");
    check("max(_1, _2)", &["b 0 0", "b 0 1"], "b 0 1");
    check(
        "logical_and(_1, _2)",
        &["f32 0.5 nan 0", "i8 2 1 1"],
        "b 1 1 0",
    );
}

#[test]
fn functions_of_integers_take_the_smallest_float_that_holds_them() {
    check("sqrt(_1)", &["u8 2"], "f16 1.4140625");
    check("sqrt(_1)", &["i16 2"], "f32 1.4142135381698608");
    check("sqrt(_1)", &["i32 2 -1"], "f64 1.4142135623730951 nan");
    check("exp(_1)", &["b 0"], "f16 1");
    check("is_nan(_1)", &["i64 1"], "b 0");
    check(
        "floor(_1)",
        &["i64 9007199254740993"],
        "i64 9007199254740993",
    );
    check("relu(_1)", &["i8 -3 3"], "i8 0 3");
    check("nearby_int(_1)", &["i16 3"], "f32 3");
}

/// These are not NumPy's results, for the reasons that the manual gives.
#[test]
fn where_text_differs_from_numpy() {
    check("_1 / 65536", &["f16 2048"], "f16 0.03125");
    check("_1 / sqrt(4)", &["f32 3"], "f32 1.5");
    check("_1 ** 0.5", &["f32 -inf -0"], "f32 inf 0");
    check("cast(_1, uint8)", &["f32 -1 300 nan"], "u8 0 255 0");
    check("div(_1, 2)", &["i8 -7"], "i8 -3");

    let fault = |text| {
        let error = eval(Device::new("host", 1, 1), text, &["i8 0 -1"]).unwrap_err();
        error.fault().copied()
    };
    assert_eq!(fault("1 // _1"), Some(ArithmeticError::ZeroDivisor));
    assert_eq!(fault("1 % _1"), Some(ArithmeticError::ZeroDivisor));
}
