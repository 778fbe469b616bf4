//! A stable radix sort of words by their upper halves, from the lowest field of bits to the
//! highest. Words that would not stay in cache are first split by their highest field.
//!
//! The loops load a batch of words before they store anything, for the reason that
//! [`for_each_loaded`](crate::stream::for_each_loaded) gives. A plain loop takes three times as long.

use bytemuck::cast_slice;
use fearless_simd::Level;
use poplar_sim::Fault;

use super::words::{self, Poll};
use crate::stream::{LINE_BYTES, prefetch_at};

/// The elements that a loop loads together.
pub(super) const BATCH: usize = 8;
/// One pass beats a comparison sort from this length, and each further pass doubles it.
pub(super) const MIN_LEN: usize = 512;

/// The bits of the widest field, whose counters fill a quarter of the nearest cache.
const FIELD_BITS: u32 = 11;
/// The most words that stay in the second cache, with their spare.
const MAX_CACHED_WORDS: usize = 1 << 15;

/// For each value of a field, first the words that have it and then the place of the next one.
type Counters = [u32; 1 << FIELD_BITS];

/// Some bits of a word's upper half, which counts from `i32::MIN`.
#[derive(Clone, Copy)]
struct Field {
    lowest: u32,
    bits: u32,
}

impl Field {
    #[inline(always)]
    fn values(self) -> usize {
        1 << self.bits.min(FIELD_BITS)
    }

    #[inline(always)]
    fn of(self, word: i64) -> usize {
        ((word ^ i64::MIN) as u64 >> (u32::BITS + self.lowest)) as usize & (self.values() - 1)
    }
}

/// Whether `len` words that differ in so many bits are sorted sooner than by comparing them.
pub(super) fn pays(len: usize, bits: u32) -> bool {
    len >= MIN_LEN << (passes(bits) - 1)
}

fn passes(bits: u32) -> u32 {
    bits.div_ceil(FIELD_BITS).max(1)
}

/// Sorts words whose upper halves differ only in their lowest `bits`. The two buffers are equally
/// long, and are swapped whenever the words move to the other.
pub(super) fn sort<'a>(
    level: Level,
    words: &mut &'a mut [i64],
    spare: &mut &'a mut [i64],
    bits: u32,
    poll: Poll<'_>,
) -> Result<(), Fault> {
    let low_bits = (passes(bits) - 1) * FIELD_BITS;
    if words.len() <= MAX_CACHED_WORDS || passes(bits) < 3 {
        return lowest_field_first(words, spare, bits, poll);
    }

    let highest = Field {
        lowest: low_bits,
        bits: bits - low_bits,
    };
    let ends = pass(words, spare, highest);

    let mut start = 0;
    for &end in &ends[..highest.values()] {
        let bucket = start..end as usize;
        start = bucket.end;
        let mut words = &mut words[bucket.clone()];
        let mut spare = &mut spare[bucket];
        if !pays(words.len(), low_bits) {
            words::sort(level, words, spare);
            continue;
        }

        let home = words.as_ptr();
        lowest_field_first(&mut words, &mut spare, low_bits, poll)?;
        if words.as_ptr() != home {
            spare.copy_from_slice(words);
        }
    }
    Ok(())
}

fn lowest_field_first<'a>(
    words: &mut &'a mut [i64],
    spare: &mut &'a mut [i64],
    bits: u32,
    poll: Poll<'_>,
) -> Result<(), Fault> {
    let field_bits = bits.div_ceil(passes(bits));
    for number in 0..passes(bits) {
        poll()?;
        let field = Field {
            lowest: number * field_bits,
            bits: field_bits,
        };
        pass(words, spare, field);
    }
    Ok(())
}

/// Sorts the words by one field, and gives the end of those with each value.
fn pass<'a>(words: &mut &'a mut [i64], spare: &mut &'a mut [i64], field: Field) -> Counters {
    let mut counters = [0; _];
    count(words, |word| field.of(word), &mut counters);
    let is_constant = counters[field.of(words[0])] as usize == words.len();

    let mut end = 0;
    for counter in &mut counters[..field.values()] {
        let start = end;
        end += *counter;
        *counter = if is_constant { end } else { start };
    }
    if !is_constant {
        scatter(words, field, &mut counters, spare);
        std::mem::swap(words, spare);
    }
    counters
}

/// Adds one to the counter of each element.
#[inline(always)]
pub(super) fn count<T: Copy>(elements: &[T], counter: impl Fn(T) -> usize, counters: &mut [u32]) {
    let (batches, rest) = elements.as_chunks::<BATCH>();
    for batch in batches {
        let mut places = [0; BATCH];
        for (at, &element) in places.iter_mut().zip(batch) {
            *at = counter(element);
        }
        for at in places {
            counters[at] += 1;
        }
    }
    for &element in rest {
        counters[counter(element)] += 1;
    }
}

#[inline(always)]
fn scatter(words: &[i64], field: Field, counters: &mut Counters, out: &mut [i64]) {
    let mut next_place = |value: usize| {
        let next = &mut counters[value];
        *next += 1;
        *next as usize - 1
    };

    let (batches, rest) = words.as_chunks::<BATCH>();
    for batch in batches {
        let mut places = [0; BATCH];
        for i in 0..BATCH {
            places[i] = field.of(batch[i]);
        }
        for place in &mut places {
            *place = next_place(*place);
        }
        for i in 0..BATCH {
            out[places[i]] = batch[i];
            // The values' outputs are too many streams for the processor to follow.
            prefetch_at(cast_slice(out), places[i] * size_of::<i64>() + LINE_BYTES);
        }
    }
    for &word in rest {
        out[next_place(field.of(word))] = word;
    }
}
