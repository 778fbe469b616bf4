//! CTC beam search through the reusable decoder, at a usual size and at ten times it, and on a
//! stream of inputs whose lengths all differ.

use criterion::{Criterion, Throughput};
use ndarray::{Axis, s};
use poplar_sim::{Options, Target};
use popnn::ctc::{Decoder, InputKind, Params};
use rand::prelude::*;
use tests::ctc::random_logits;

pub(crate) fn benches(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("ctc");
    for (target, shape, beam_width) in [
        (Target::host(), [20, 1, 32], 16),
        (Target::host(), [500, 8, 32], 16),
        (Target::host(), [5000, 8, 32], 16),
        (Target::host(), [500, 8, 32], 100),
        (Target::host(), [500, 8, 32], 1000),
        (Target::host(), [65, 4, 6625], 16),
        (Target::mk2(), [500, 8, 32], 16),
        (Target::mk2(), [5000, 8, 32], 16),
    ] {
        let [frames, batch, classes] = shape;
        let name = format!(
            "{}/{frames}x{batch}x{classes}/width {beam_width}",
            target.name
        );
        group
            .throughput(Throughput::Elements((frames * batch) as u64))
            .bench_function(name, |b| {
                let logits = random_logits(shape, 10.0, &mut SmallRng::seed_from_u64(0));
                let lengths = vec![frames; batch];
                let params = Params {
                    beam_width,
                    ..Params::new(InputKind::Logits, 0)
                };
                let mut decoder = Decoder::on(target.clone(), Options::default(), params).unwrap();
                b.iter(|| decoder.decode_batch(logits.view(), &lengths).unwrap());
            });
    }
    group.finish();

    streams(criterion);
}

/// A thousand entries of one length, and as many of different lengths with the same total.
fn streams(criterion: &mut Criterion) {
    const ENTRIES: usize = 1000;
    const SHORTEST: usize = 50;

    let rng = &mut SmallRng::seed_from_u64(0);
    let logits = random_logits([SHORTEST + ENTRIES, 1, 32], 10.0, rng).remove_axis(Axis(1));
    let fixed = vec![SHORTEST + ENTRIES / 2; ENTRIES];
    let mut varying: Vec<usize> = (SHORTEST..).take(ENTRIES).collect();
    varying.shuffle(rng);

    let mut group = criterion.benchmark_group("ctc/stream");
    group.sample_size(10);
    for (name, lengths) in [("fixed", fixed), ("varying", varying)] {
        group.bench_function(name, |b| {
            b.iter(|| {
                let mut decoder = Decoder::new(Params::new(InputKind::Logits, 0)).unwrap();
                for &length in &lengths {
                    decoder.decode(logits.slice(s![..length, ..])).unwrap();
                }
            });
        });
    }
    group.finish();
}
