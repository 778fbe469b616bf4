use ndarray::arr2;
use poplar_sim::Scalar::{self, Bool, Float, Integer};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

fn file(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u32).to_le_bytes();
    [
        b"\x93NUMPY",
        &[version, 0][..],
        &length[..if version == 1 { 2 } else { 4 }],
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn header(descr: &str, shape: &str) -> String {
    format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}  \n")
}

#[test]
fn every_stored_type_is_kept_and_survives_writing() {
    let cases: &[(&str, &[u8], DType, Scalar)] = &[
        ("|b1", &[7], DType::Bool, Bool(true)),
        ("|i1", &[0x80], DType::I8, Integer(-128)),
        ("|u1", &[0x80], DType::U8, Integer(128)),
        (">i2", &[0xff, 0xfe], DType::I16, Integer(-2)),
        ("<u2", &[0xff, 0xfe], DType::U16, Integer(0xfeff)),
        (">i4", &(-5i32).to_be_bytes(), DType::I32, Integer(-5)),
        (
            "<u4",
            &u32::MAX.to_le_bytes(),
            DType::U32,
            Integer(u32::MAX.into()),
        ),
        (
            ">i8",
            &i64::MIN.to_be_bytes(),
            DType::I64,
            Integer(i64::MIN.into()),
        ),
        (
            "<u8",
            &u64::MAX.to_le_bytes(),
            DType::U64,
            Integer(u64::MAX.into()),
        ),
        (">f2", &[0x3e, 0], DType::F16, Float(1.5)),
        (
            "<f4",
            &0.1f32.to_le_bytes(),
            DType::F32,
            Float(0.1f32.into()),
        ),
        (">f8", &0.1f64.to_be_bytes(), DType::F64, Float(0.1)),
        ("<f8", &1e300f64.to_le_bytes(), DType::F64, Float(1e300)),
    ];
    for (&(descr, data, dtype, value), version) in cases.iter().zip([1, 2, 3].into_iter().cycle()) {
        let array = parse(&file(version, &header(descr, "()"), data)).unwrap();
        assert_eq!(
            (array.dtype(), array.shape(), array.scalar(0)),
            (dtype, &[][..], value),
            "{descr}"
        );
        assert_eq!(array.bytes().as_ptr().addr() % 64, 0);

        let mut written = Vec::new();
        write(&array, &mut written).unwrap();
        let again = parse(&written).unwrap();
        assert_eq!(
            (again.dtype(), again.bytes()),
            (dtype, array.bytes()),
            "{descr}"
        );
    }
}

#[test]
fn a_bool_is_zero_or_one() {
    assert_eq!(
        parse(&file(1, &header("|b1", "(3,)"), &[0, 1, 255]))
            .unwrap()
            .bytes(),
        [0, 1, 1]
    );
}

#[test]
fn fortran_order_is_a_transposed_view() {
    let header = "{'shape': (2, 3), 'fortran_order': True, 'descr': '|i1'}";
    let array = parse(&file(1, header, &[1, 2, 3, 4, 5, 6])).unwrap();
    assert_eq!(array.view::<i8>(), arr2(&[[1, 3, 5], [2, 4, 6]]).into_dyn());
}

#[test]
fn an_array_may_be_empty() {
    assert_eq!(
        parse(&file(1, &header("<f8", "(3, 0)"), &[]))
            .unwrap()
            .view::<f64>()
            .shape(),
        [3, 0]
    );
}

#[test]
fn a_refusal_names_its_cause() {
    let plain = |descr, shape: &str| file(1, &header(descr, shape), &[0; 8]);
    let structured = "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (2,), }";
    let cases = [
        (vec![], "empty"),
        (b"PK\x03\x04....".to_vec(), ".npz"),
        (b"\x80\x04\x95".to_vec(), "pickle"),
        (b"1.0,2.0\n".to_vec(), "loadtxt"),
        (b"\x93NUMPY\x01".to_vec(), "truncated"),
        (
            b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(),
            "limit is 10000",
        ),
        (file(9, &header("<f8", "()"), &[0; 8]), "version"),
        (file(1, structured, &[0; 8]), "structured"),
        (plain("<c8", "(1,)"), "complex"),
        (plain("|O", "(1,)"), "objects"),
        (plain("<U2", "(1,)"), "strings"),
        (plain("<M8[ns]", "(1,)"), "times"),
        (
            plain("<f4", "(3,)"),
            "truncated: shape [3] takes 12 bytes, and it has 8",
        ),
        (plain("<f4", "(1,)"), "more than one array"),
        (plain("<f4", "(-2,)"), "bad shape"),
        (
            plain("<f4", "(4294967296, 4294967296, 4294967296)"),
            "over the limit",
        ),
        (plain("<f4", "(0, 1000000000000000)"), "over the limit"),
        (plain("<f8", &format!("({})", "1,".repeat(100))), "100 axes"),
        (plain("<f4", &"(".repeat(5000)), "damaged"),
    ];
    for (bytes, cause) in cases {
        let message = format!("{:#}", parse(&bytes).unwrap_err());
        assert!(message.contains(cause), "`{message}` lacks `{cause}`");
    }
}

#[test]
fn a_pipe_that_ends_early_is_refused() {
    let bytes = file(1, &header("<f4", "(3,)"), &[0; 8]);
    assert!(
        decode(&mut bytes.as_slice(), None)
            .unwrap_err()
            .to_string()
            .contains("end early")
    );
}

#[test]
fn a_mutated_file_is_refused_or_read_whole() {
    let pieces = [
        "(",
        ")",
        "[",
        "{",
        ",",
        "'",
        "-",
        "0",
        "9999999999",
        "0x",
        "j",
        "\\",
        "é",
        "shape",
        "f2",
        "",
    ];
    let mut rng = SmallRng::seed_from_u64(1);
    let mut accepted = 0;
    for _ in 0..5000 {
        let mut text =
            header(["<f4", ">i4", "<u4"].choose(&mut rng).unwrap(), "(2, 3)").into_bytes();
        for _ in 0..rng.random_range(0..4) {
            let start = rng.random_range(0..text.len());
            let end = text.len().min(start + rng.random_range(0..3));
            text.splice(start..end, pieces.choose(&mut rng).unwrap().bytes());
        }
        let mut bytes = file(
            rng.random_range(1..4),
            &String::from_utf8_lossy(&text),
            &[1; 24],
        );
        let at = rng.random_range(0..bytes.len());
        match rng.random_range(0..4) {
            0 => bytes[at] = rng.random(),
            1 => bytes.truncate(at),
            _ => {}
        }
        if let Ok(array) = parse(&bytes) {
            assert_eq!(
                array.shape().iter().product::<usize>() * array.dtype().size(),
                array.bytes().len()
            );
            accepted += 1;
        }
    }
    assert!((500..2500).contains(&accepted), "{accepted} were accepted");
}
