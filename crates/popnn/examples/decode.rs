//! Decoding an `ndarray` of probabilities, with no graph in sight.
//!
//! `cargo run --release -p popnn --example decode`

use popnn::ctc::{Decoder, InputKind, Params};

const ALPHABET: [char; 4] = ['_', 'a', 'c', 't'];

fn main() -> popnn::Result<()> {
    // The likeliest class of the middle frames is the blank, so a greedy decoder would read "ct".
    let probs = ndarray::array![
        [0.10f32, 0.05, 0.80, 0.05],
        [0.50, 0.45, 0.03, 0.02],
        [0.50, 0.45, 0.02, 0.03],
        [0.10, 0.05, 0.05, 0.80],
    ];
    let params = Params {
        top_paths: 3,
        ..Params::new(InputKind::Probs, 0)
    };

    let mut decoder = Decoder::new(params)?;
    for path in decoder.decode(probs.view())? {
        let text: String = path
            .labels
            .iter()
            .map(|&label| ALPHABET[label as usize])
            .collect();
        println!("{text:4} {:.3}", path.log_prob.exp());
    }
    Ok(())
}
