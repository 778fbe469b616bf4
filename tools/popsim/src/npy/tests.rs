use poplar_sim::Scalar::{self, Bool, Float, Integer};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use zip::CompressionMethod;
use zip::write::SimpleFileOptions;

use super::*;

fn file(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let length = (header.len() as u32).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [
        header::MAGIC,
        &[version, 0],
        length,
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn header(descr: &str, shape: &str) -> String {
    format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}  \n")
}

/// An archive in which each member is one byte: its position.
fn archive(members: &[&str], method: CompressionMethod) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(method);
    for (position, name) in (0..).zip(members) {
        writer.start_file(*name, options).unwrap();
        writer
            .write_all(&file(1, &header("|u1", "()"), &[position]))
            .unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Saves bytes under a name with a colon, and reads the first element of that name and a suffix.
fn read_saved(bytes: &[u8], suffix: &str) -> Result<Scalar, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("12:00.npz"), bytes).unwrap();
    let array = read(&folder.path().join(format!("12:00.npz{suffix}")));
    Ok(array.map_err(|error| format!("{error:#}"))?.scalar(0))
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
        ("<u4", &[0xff; 4], DType::U32, u32::MAX.into()),
        (">i8", &i64::MIN.to_be_bytes(), DType::I64, i64::MIN.into()),
        ("<u8", &[0xff; 8], DType::U64, u64::MAX.into()),
        (">f2", &[0x3e, 0], DType::F16, Float(1.5)),
        ("<f4", &0.1f32.to_le_bytes(), DType::F32, 0.1f32.into()),
        (">f8", &0.1f64.to_be_bytes(), DType::F64, Float(0.1)),
        // As other programs write them.
        ("?", &[1], DType::Bool, Bool(true)),
        ("b", &[0xff], DType::I8, Integer(-1)),
        ("f4", &2f32.to_ne_bytes(), DType::F32, Float(2.0)),
        ("=u2", &9u16.to_ne_bytes(), DType::U16, Integer(9)),
        ("|i4", &9i32.to_ne_bytes(), DType::I32, Integer(9)),
        (">d", &1e300f64.to_be_bytes(), DType::F64, Float(1e300)),
        ("int16", &9i16.to_ne_bytes(), DType::I16, Integer(9)),
    ];
    for (&(descr, data, dtype, value), version) in cases.iter().zip((1..=3).cycle()) {
        let array = parse(&file(version, &header(descr, "()"), data)).unwrap();
        assert_eq!((array.dtype(), array.scalar(0)), (dtype, value), "{descr}");

        let mut written = Vec::new();
        write(&array, &mut written).unwrap();
        let again = parse(&written).unwrap();
        assert_eq!((again.dtype(), again.bytes()), (dtype, array.bytes()));
    }
}

#[test]
fn a_header_may_be_any_python_that_numpy_reads() {
    for header in [
        "{'descr': '|u1', 'fortran_order': True, 'shape': (2L, 3L), }",
        "{u'shape':(2,3,),u'fortran_order':True,u'descr':u'u1'}",
        " { \"descr\" : \"uint8\" ,\n\"fortran_order\" : True , \"shape\" : ( 2 , 3 ) }\r\n",
    ] {
        let array = parse(&file(1, header, &[0; 6])).unwrap();
        assert_eq!(array.shape(), [2, 3]);
        assert_eq!(array.order(), npyz::Order::Fortran);
    }
}

#[test]
fn a_bool_is_zero_or_one() {
    let array = parse(&file(1, &header("|b1", "(3,)"), &[0, 1, 255])).unwrap();
    assert_eq!(array.bytes(), [0, 1, 1]);
}

#[test]
fn an_array_may_be_empty_or_padded() {
    for padding in [&[][..], &[0; 9]] {
        let array = parse(&file(1, &header("<f8", "(3, 0)"), padding)).unwrap();
        assert_eq!(array.shape(), [3, 0]);
    }
}

#[test]
fn an_archive_gives_its_only_array_or_the_named_one() {
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        let one = archive(&["notes.txt", "x.npy"], method);
        assert_eq!(read_saved(&one, ""), Ok(Integer(1)));

        let three = archive(&["left.npy", "right.npy", "dense/bias:0.npy"], method);
        assert_eq!(read_saved(&three, ":left"), Ok(Integer(0)));
        assert_eq!(read_saved(&three, ":right.npy"), Ok(Integer(1)));
        assert_eq!(read_saved(&three, ":dense/bias:0"), Ok(Integer(2)));
    }
}

#[test]
fn a_refused_archive_names_its_cause() {
    let stored = |members| archive(members, CompressionMethod::Stored);
    let two = stored(&["a.npy", "\x1b[2J.npy"]);
    let mut corrupt = two.clone();
    let end_of_header = corrupt.windows(4).position(|bytes| bytes == b"}  \n");
    corrupt[end_of_header.unwrap() + 4] ^= 1;

    for (bytes, suffix, cause) in [
        (&two[..], "", r"`a`, `\u{1b}[2J`. Choose one"),
        (&two, ":c", "no array `c`, only `a`"),
        (&two[..two.len() / 2], ":a", "truncated"),
        (&corrupt, ":a", "checksum"),
        (&stored(&["model/data.pkl"]), "", "PyTorch"),
        (&file(1, &header("|u1", "()"), &[0]), ":a", "not a .npz"),
    ] {
        let message = read_saved(bytes, suffix).unwrap_err();
        assert!(message.contains(cause), "`{message}` lacks `{cause}`");
    }
}

#[test]
fn a_refusal_names_its_cause() {
    let plain = |descr, shape: &str| file(1, &header(descr, shape), &[0; 8]);
    let structured = "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (2,), }";
    let huge = "(4294967296, 4294967296, 4294967296)";
    let cases = [
        (vec![], "empty"),
        (b"\x80\x04\x95".to_vec(), "pickle"),
        (b"1.0,2.0\n".to_vec(), "loadtxt"),
        (b"\x93NUMPY\x01".to_vec(), "truncated"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff".to_vec(), "is 10000"),
        (file(9, &header("<f8", "()"), &[0; 8]), "version"),
        (file(1, structured, &[0; 8]), "structured"),
        (plain("<c8", "(1,)"), "complex"),
        (plain("<V2", "(4,)"), "bfloat16"),
        (plain("<f16", "(0,)"), "long doubles"),
        (plain("|O", "(1,)"), "objects"),
        (plain("<U2", "(1,)"), "strings"),
        (plain("<M8[ns]", "(1,)"), "times"),
        (plain("\x1b[2J", "(1,)"), r"\u{1b}[2J"),
        (plain("<f4", "(3,)"), "takes 12 bytes, and it has 8"),
        (plain("<f4", "(2,)").repeat(2), "more than one array"),
        (plain("<f4", "(-2,)"), "bad shape"),
        (plain("<f4", huge), "over the limit"),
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
    let error = decode(&mut bytes.as_slice(), None).unwrap_err();
    assert!(error.to_string().contains("end early"));
}

#[test]
fn a_mutated_file_is_refused_or_read_whole() {
    const DATA: [u8; 24] = [1; 24];
    let pieces = Vec::from_iter(r"( ) [ { , ' - 0 9999999999 0x j \ é shape f2 ".split(' '));
    let mut rng = SmallRng::seed_from_u64(1);

    let mut accepted = 0;
    for _ in 0..5000 {
        let descr = ["<f4", ">i4", "<u4"].choose(&mut rng).unwrap();
        let mut text = header(descr, "(2, 3)").into_bytes();
        for _ in 0..rng.random_range(0..4) {
            let start = rng.random_range(0..text.len());
            let end = text.len().min(start + rng.random_range(0..3));
            text.splice(start..end, pieces.choose(&mut rng).unwrap().bytes());
        }

        let version = rng.random_range(1..4);
        let mut bytes = file(version, &String::from_utf8_lossy(&text), &DATA);
        let at = rng.random_range(0..bytes.len() - DATA.len());
        match rng.random_range(0..4) {
            0 => bytes[at] = rng.random(),
            1 => bytes.truncate(at),
            _ => {}
        }

        if let Ok(array) = parse(&bytes) {
            assert!(array.bytes().len() <= DATA.len() + 3, "{bytes:?}");
            accepted += 1;
        }
    }
    assert!((500..2500).contains(&accepted), "{accepted} were accepted");
}
