//! Philox4x32-10, of Salmon, Moraes, Dror and Shaw, *Parallel Random Numbers: As Easy as 1, 2, 3*
//! (2011). It scrambles a counter under a key, so any part of a stream can be made without the
//! rest.

const ROUNDS: usize = 10;
const MULTIPLIERS: [u64; 2] = [0xD251_1F53, 0xCD9E_8D57];
/// What each round adds to the key.
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

const BLOCK_WORDS: usize = 4;

/// The words of one draw. It keeps the last block, which the next element usually shares.
pub(super) struct Row {
    seed: u64,
    draw: u64,
    block: u64,
    words: [u32; BLOCK_WORDS],
}

impl Row {
    pub(super) fn new(seed: u64, draw: u64) -> Self {
        Self {
            seed,
            draw,
            // No tensor is long enough to reach this one.
            block: u64::MAX,
            words: [0; BLOCK_WORDS],
        }
    }

    /// The `index`th run of `len` words, from the highest bits down. `len` is 1, 2 or 4.
    #[inline(always)]
    pub(super) fn bits(&mut self, index: u64, len: usize) -> u128 {
        let first = index * len as u64;
        let block = first / BLOCK_WORDS as u64;
        if block != self.block {
            self.words = philox([block, self.draw], self.seed);
            self.block = block;
        }

        let word = |i: usize| match i < len {
            true => self.words[(first as usize + i) % BLOCK_WORDS],
            false => 0,
        };
        (0..BLOCK_WORDS).fold(0, |bits, i| bits << u32::BITS | u128::from(word(i)))
    }
}

/// The four words of a counter under a key. Each is given with its first word lowest.
#[inline]
fn philox(counter: [u64; 2], key: u64) -> [u32; 4] {
    let halves = |number: u64| [number as u32, (number >> 32) as u32];
    let [[mut a, mut b], [mut c, mut d]] = counter.map(halves);
    let mut key = halves(key);

    for _ in 0..ROUNDS {
        let [first_low, first_high] = halves(MULTIPLIERS[0] * u64::from(a));
        let [second_low, second_high] = halves(MULTIPLIERS[1] * u64::from(c));
        a = second_high ^ b ^ key[0];
        b = second_low;
        c = first_high ^ d ^ key[1];
        d = first_low;
        key = [0, 1].map(|half| key[half].wrapping_add(KEY_STEPS[half]));
    }
    [a, b, c, d]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The known answers that its authors publish with their library, Random123.
    #[test]
    fn gives_the_published_words() {
        assert_eq!(
            philox([0, 0], 0),
            [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]
        );
        assert_eq!(
            philox([u64::MAX; 2], u64::MAX),
            [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]
        );
        assert_eq!(
            philox(
                [0x85a3_08d3_243f_6a88, 0x0370_7344_1319_8a2e],
                0x299f_31d0_a409_3822
            ),
            [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1]
        );
    }
}
