//! Feeds a parser damaged copies of valid input. The tests of both crates use it.
//!
//! `FUZZ_CASES` is the number of copies for each parser, and `FUZZ_SEED` chooses them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const CASES: u64 = 2000;
/// serde reserves up to a mebibyte for each of a few nested lists, whatever length they claim.
const FIXED_ALLOWANCE: usize = 4 << 20;
const ALLOWANCE_PER_BYTE: usize = 1000;

/// Extreme lengths and numbers in each encoding, and text that means something to one of the parsers.
const TOKENS: &[u8] = b"\0\0\0\0 \xff\xff\xff\xff \x7f\xff\xff\xff \x80\0\0\0 \0\xff\xff\0 \xc0 \x90 \x80 \
    \xdd\xff\xff\xff\xff \xdf\xff\xff\xff\xff \xdb\x7f\xff\xff\xff \xc6\x7f\xff\xff\xff \
    \xcf\xff\xff\xff\xff\xff\xff\xff\xff \xc3\xa9 \xf0\x9f\x98\x80 \xe2\x80\x83 \xef\xbb\xbf \r\n \t \
    / // : :: :// @ ? & ; = => != % %2 %2F %3A %40 %3F %26 %3D %25 [ ] { } \" ' \\ * $ , - . .. &a *a ( | \
    null -1 0 65536 2147483648 9223372036854775807 -9223372036854775808 1e999";

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.trim().parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

/// Fails if `accepts` refuses a sample, or if any copy makes it panic or take memory out of proportion.
pub fn survives(samples: &[impl AsRef<[u8]>], accepts: impl Fn(&[u8]) -> bool) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    samples.iter().for_each(|sample| assert!(accepts(sample), "refused {}", sample.escape_ascii()));
    let tokens: Vec<&[u8]> = TOKENS.split(|byte| *byte == b' ').chain([&b" "[..]]).collect();
    let (seed, cases, mut accepted) = (setting("FUZZ_SEED", 0), setting("FUZZ_CASES", CASES), 0);
    let random = &mut StdRng::seed_from_u64(seed);
    for case in 0..cases {
        let mut input = samples.choose(random).unwrap().to_vec();
        for _ in 0..*[1, 1, 1, 2, 2, 3, 8].choose(random).unwrap() {
            mutate(&mut input, &samples, &tokens, random);
        }
        let mut verdict = None;
        let used = allocation_counter::measure(|| verdict = catch_unwind(AssertUnwindSafe(|| accepts(&input))).ok());
        assert!(
            verdict.is_some() && used.bytes_max <= (FIXED_ALLOWANCE + ALLOWANCE_PER_BYTE * input.len()) as u64,
            "FUZZ_SEED={seed}, case {case}, took {} bytes: {}",
            used.bytes_max,
            input.escape_ascii()
        );
        accepted += u64::from(verdict == Some(true));
    }
    println!("{}: {accepted} of {cases} accepted", std::thread::current().name().unwrap_or_default());
}

fn mutate(input: &mut Vec<u8>, samples: &[&[u8]], tokens: &[&[u8]], random: &mut StdRng) {
    let span = |length: usize, random: &mut StdRng| {
        let start = random.random_range(0..=length);
        start..length.min(start + random.random_range(1..=24))
    };
    let (place, donor) = (span(input.len(), random), samples.choose(random).unwrap());
    let piece = match random.random_range(0..8) {
        0 => return drop(input.drain(place)),
        1 if random.random_bool(0.3) => return input.truncate(place.start),
        1 => input[place.clone()].repeat(random.random_range(1..100)),
        2 => vec![random.random()],
        3 => input.get(place.start).map(|byte| byte ^ (1 << random.random_range(0..8))).into_iter().collect(),
        4 => donor[span(donor.len(), random)].to_vec(),
        _ => tokens.choose(random).unwrap().to_vec(),
    };
    // Overwriting keeps the lengths of a binary format right.
    let overwritten = if random.random() { piece.len() } else { 0 };
    input.splice(place.start..input.len().min(place.start + overwritten), piece);
}
