//! `popsim detect`, and the drawing that it shares with `popsim nms`.

use std::fs;

use crate::sandbox::Sandbox;

const DETECT: &str = "detect head.npy --layout yolov5 --extras 1";

/// Three boxes in a 64 × 64 input, with objectness, two classes and an extra.
fn head() -> Sandbox {
    let sandbox = Sandbox::new();
    let channels = [
        [32., 32., 16., 8., 1.0, 0.25, 0.75, 7.],
        [33., 32., 16., 8., 0.5, 0.25, 1.00, 8.],
        [8.0, 24., 16., 16., 0.5, 0.75, 0.50, 9f32],
    ];
    sandbox.save("head.npy", &[3, 8], channels.as_flattened());
    sandbox
}

/// As much of a JPEG as says its size, and the orientation that a camera noted.
fn jpeg(width: u8, height: u8, orientation: u8) -> Vec<u8> {
    let exif = b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0";
    let frame = [0xff, 0xc0, 0, 11, 8, 0, height, 0, width, 1, 1, 0x11, 0];
    [b"\xff\xd8", &exif[..], &[orientation], &[0; 6], &frame].concat()
}

#[test]
fn prints_corners_and_names_and_saves_extras() {
    let sandbox = head();
    sandbox.write("names.txt", "\u{feff}cat \r\n\u{1b}[2Jdog\r\n");
    let text = sandbox.run(&format!("{DETECT} --class-names names.txt --out found"));
    let expected = "\
entry 0: 2 detections
      box  class     score  coordinates
        0      1    0.7500  [  24.000,   28.000,   40.000,   36.000]  \\u{1b}[2Jdog
        2      0    0.3750  [   0.000,   16.000,   16.000,   32.000]  cat
";
    assert_eq!(text, expected);
    assert_eq!(
        sandbox.load::<f32>("found/extras.npy"),
        (vec![1, 2, 1], vec![7.0, 9.0])
    );

    sandbox.run(&format!(
        "{DETECT} --multi-label --score-threshold 0.2 --out found"
    ));
    assert_eq!(sandbox.load::<i32>("found/classes.npy").1, [1, 0, 0, 1]);
}

#[test]
fn a_wrong_layout_names_the_flags() {
    let sandbox = head();
    for flags in [
        "--layout yolov5",
        "--layout yolov8",
        "--layout yolov5 --extras 3",
    ] {
        sandbox.fails(
            &format!("detect head.npy {flags}"),
            1,
            "--layout, --transposed and --extras",
        );
    }
    sandbox.fails("detect head.npy", 2, "--layout");
    sandbox.fails(
        &format!("{DETECT} --multi-label --best-class"),
        2,
        "--best-class",
    );
}

#[test]
fn a_drawing_undoes_the_fit_of_its_picture() {
    let sandbox = head();
    fs::write(sandbox.path("wide.jpg"), jpeg(128, 64, 1)).unwrap();
    fs::write(sandbox.path("turned.jpg"), jpeg(64, 128, 6)).unwrap();

    let cases = [
        ("wide.jpg", "24.0,28.0 40.0,28.0 40.0,36.0 24.0,36.0"),
        (
            "wide.jpg --input-size 64",
            "48.0,24.0 80.0,24.0 80.0,40.0 48.0,40.0",
        ),
        (
            "turned.jpg --input-size 64x64",
            "48.0,24.0 80.0,24.0 80.0,40.0 48.0,40.0",
        ),
        (
            "wide.jpg --input-size 64 --stretched",
            "48.0,28.0 80.0,28.0 80.0,36.0 48.0,36.0",
        ),
    ];
    for (flags, points) in cases {
        sandbox.run(&format!("{DETECT} --svg found.svg --picture {flags}"));
        let svg = sandbox.read("found.svg");
        for part in [
            "viewBox=\"0 0 128 64\"",
            "data:image/jpeg;base64,/9j/",
            points,
        ] {
            assert!(svg.contains(part), "{flags}: {svg}");
        }
    }
}

#[test]
fn a_name_stays_text_in_a_drawing() {
    let sandbox = head();
    sandbox.write("names.txt", "<script>&\u{7}\r\r");
    sandbox.run(&format!("{DETECT} --svg found.svg --class-names names.txt"));
    let svg = sandbox.read("found.svg");
    assert!(svg.contains(r">&lt;script&gt;&amp;\u{7} 0.38<"), "{svg}");
    assert!(svg.contains(">1: 0.75<"), "{svg}");
}

#[test]
fn a_drawing_that_fails_leaves_every_file_as_it_was() {
    let sandbox = head();
    let picture = jpeg(9, 9, 1);
    fs::write(sandbox.path("cat.jpg"), &picture).unwrap();
    sandbox.write("empty.txt", "\n");
    let failures = [
        (
            "--svg cat.jpg --picture cat.jpg",
            "--svg would replace the input cat.jpg",
        ),
        ("--svg p.json --profile p.json", "would both write"),
        ("--svg found.svg --picture head.npy", "not a PNG"),
        ("--class-names empty.txt", "names no class"),
        ("--svg found.svg --entry 1", "batch of 1"),
    ];
    for (flags, cause) in failures {
        sandbox.fails(&format!("{DETECT} {flags} --out found"), 1, cause);
    }
    assert_eq!(fs::read(sandbox.path("cat.jpg")).unwrap(), picture);
    assert!(!sandbox.path("found/indices.npy").exists() && !sandbox.path("found.svg").exists());
}
