//! `popsim nms`.

use crate::sandbox::Sandbox;

const INPUTS: &str = "nms --boxes b.npy --scores s.npy";

fn three_boxes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save(
        "b.npy",
        &[3, 4],
        &[0., 0., 10., 10., 1., 0., 11., 10., 30., 30., 40., 40f32],
    );
    sandbox.save("s.npy", &[3], &[0.5, 0.75, 0.25f32]);
    sandbox
}

#[test]
fn prints_a_table_and_saves_padded_arrays() {
    let sandbox = three_boxes();
    sandbox.save("c.npy", &[3], &[7, 7, -2i64]);
    let text = sandbox.run(&format!(
        "{INPUTS} --classes c.npy --max-detections 3 --out kept"
    ));
    let expected = "\
entry 0: 2 detections
      box  class     score  coordinates
        1      7    0.7500  [   1.000,    0.000,   11.000,   10.000]
        2     -2    0.2500  [  30.000,   30.000,   40.000,   40.000]
";
    assert_eq!(text, expected);
    assert_eq!(
        sandbox.load::<i32>("kept/indices.npy"),
        (vec![1, 3], vec![1, 2, -1])
    );
    assert_eq!(sandbox.load::<i32>("kept/classes.npy").1, [7, -2, i32::MAX]);
}

#[test]
fn by_default_the_outputs_hold_every_survivor_and_no_more() {
    let sandbox = Sandbox::new();
    let shelf = (0..600).flat_map(|i| [20 * i, 0, 20 * i + 10, 10]);
    sandbox.save("b.npy", &[600, 4], &shelf.collect::<Vec<i16>>());
    let scores = (0..600).map(|i| 1.0 - f64::from(i) / 1000.0);
    sandbox.save("s.npy", &[600], &scores.collect::<Vec<_>>());

    let text = sandbox.run(&format!("{INPUTS} --score-threshold 0.5 --out kept"));
    let last_row = "499    0.5010  [    9980,        0,     9990,       10]\n";
    assert!(text.ends_with(last_row), "{text}");
    assert_eq!(
        sandbox.load::<i32>("kept/indices.npy").1,
        Vec::from_iter(0..500)
    );
    assert_eq!(sandbox.load::<i16>("kept/boxes.npy").0, [1, 500, 4]);
}

#[test]
fn refuses_what_it_cannot_do() {
    let sandbox = three_boxes();
    sandbox.save("huge.npy", &[3], &[0, 1 << 31, 0u32]);
    sandbox.fails(&format!("{INPUTS} --max-detections 4000000000"), 1, "limit");
    sandbox.fails(&format!("{INPUTS} --iou 45"), 1, "from 0 to 1");
    sandbox.fails(&format!("{INPUTS} --classes huge.npy"), 1, "box 1 of");
    sandbox.fails("nms --boxes s.npy --scores s.npy", 1, "[n, 4]");
    sandbox.fails(
        &format!("{INPUTS} --classes s.npy"),
        1,
        "class 0.5; a class must be a whole number",
    );
    sandbox.save("short.npy", &[2], &[0.5, 0.75f32]);
    sandbox.fails("nms --boxes b.npy --scores short.npy", 1, "no batch axis");
}

#[test]
fn bad_data_is_named_alike_on_every_plan() {
    let sandbox = three_boxes();
    sandbox.save("s.npy", &[3], &[0.5, -1.0, 0.25f32]);
    let [staged, fused] = ["staged", "fused"].map(|plan| {
        sandbox
            .command(&format!("{INPUTS} --sigma 1 --plan {plan}"))
            .output()
            .unwrap()
            .stderr
    });
    assert!(staged.starts_with(b"error: box 1 of batch entry 0"));
    assert_eq!(staged, fused);
}

#[test]
fn a_fused_plan_that_does_not_fit_names_the_flag() {
    let sandbox = three_boxes();
    sandbox.save("s.npy", &[3, 8000], &[0.5f32; 24_000]);
    sandbox.fails(&format!("{INPUTS} --plan fused"), 1, "--plan auto");
    sandbox.run(&format!("{INPUTS} --plan auto"));
}

#[test]
fn an_input_is_never_replaced() {
    let sandbox = three_boxes();
    sandbox.save("scores.npy", &[3], &[0.5, 0.75, 0.25f32]);
    sandbox.fails(
        "nms --boxes b.npy --scores scores.npy --out .",
        1,
        "replace the input scores.npy",
    );
    sandbox.fails(
        "nms --boxes b.npy --scores scores.npy --profile ./scores.npy",
        1,
        "--profile would",
    );
    assert_eq!(sandbox.load::<f32>("scores.npy").1, [0.5, 0.75, 0.25]);
    sandbox.run(&format!("{INPUTS} --out ."));
}

#[test]
fn each_flag_reaches_its_rule() {
    let sandbox = Sandbox::new();
    let boxes = [
        0., 0., 10., 10., 1., 0., 11., 10., 2., 2., 5., 5., 30., 30., 40., 40f32,
    ];
    sandbox.save("b.npy", &[4, 4], &boxes);
    sandbox.save(
        "s.npy",
        &[4, 2],
        &[0.9, 0.6, 0.3, 0.8, 0.7, 0.1, 0.2, 0.4f32],
    );
    sandbox.save("t.npy", &[2], &[0.75, 0.05f64]);

    let cases: [(&str, &[i32]); 8] = [
        ("--best-class", &[0, 1, 2, 3]),
        ("--only-classes 1", &[1, 3, 2]),
        ("--class-thresholds t.npy", &[0, 1, 3, 2]),
        ("--pre-top-k 2", &[0, 1]),
        ("--agnostic", &[0, 2, 3]),
        ("--max-per-class 1", &[0, 1]),
        ("--overlap ios", &[0, 1, 3, 3]),
        (
            "--linear-decay --score-threshold 0.105",
            &[0, 1, 2, 3, 3, 0],
        ),
    ];
    for (flags, expected) in cases {
        sandbox.run(&format!("{INPUTS} {flags} --out kept"));
        assert_eq!(
            sandbox.load::<i32>("kept/indices.npy").1,
            expected,
            "{flags}"
        );
    }
    sandbox.fails(&format!("{INPUTS} --linear-decay --sigma 1"), 2, "--sigma");
    sandbox.fails(
        &format!("{INPUTS} --class-thresholds s.npy"),
        1,
        "[classes]",
    );
}

#[test]
fn rotated_boxes_print_and_draw_their_angle() {
    let sandbox = Sandbox::new();
    sandbox.save(
        "b.npy",
        &[1, 5],
        &[0., 0., 940., 100., std::f64::consts::FRAC_PI_2],
    );
    sandbox.save("s.npy", &[1], &[0.5f32]);
    sandbox.fails(INPUTS, 1, "cxcywha");

    let text = sandbox.run(&format!("{INPUTS} --box-format cxcywha --svg kept.svg"));
    assert!(text.ends_with("100.000,    1.571]\n"), "{text}");
    let svg = sandbox.read("kept.svg");
    assert!(
        svg.contains("130.0,30.0 130.0,970.0 30.0,970.0 30.0,30.0"),
        "{svg}"
    );
}
