//! CTC beam search through the reusable decoder, at a usual size and at ten times it.

use criterion::{Criterion, Throughput};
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
                let (logits, lengths) = (
                    random_logits(shape, 10.0, &mut SmallRng::seed_from_u64(0)),
                    vec![frames; batch],
                );
                let params = Params {
                    beam_width,
                    ..Params::new(InputKind::Logits, 0)
                };
                let mut decoder = Decoder::on(target.clone(), Options::default(), params).unwrap();
                b.iter(|| decoder.decode_batch(logits.view(), &lengths).unwrap());
            });
    }
    group.finish();
}
