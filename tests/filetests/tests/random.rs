//! Folding and simplifying never change what a function does.

use updraft_filetests::random::{self, seeds};
use updraft_filetests::run;
use updraft_ir::{Function, parse, parse_unfolded, verify};
use updraft_opt::simplify::{simplify, unroll_small_loops};

const FUEL: u64 = 300;

/// Gives the number of runs that ended, and so were compared.
fn assert_same(seed: u64, text: &str, results: &[&Function]) -> usize {
    let original = parse_unfolded(text).unwrap();
    verify(&original).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
    for result in results {
        verify(result).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{original:#}\n{result:#}"));
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let compares = |_: &usize| {
        let params = random::arguments(&mut random);
        let Ok(expected) = run(&original, &params, FUEL) else { return false };
        for result in results {
            let actual = run(result, &params, 2 * FUEL);
            assert_eq!(actual.as_ref(), Ok(&expected), "seed {seed} with {params:?}\n{original:#}\n{result:#}");
        }
        true
    };
    (0..6).filter(compares).count()
}

#[test]
fn folding_keeps_every_value() {
    for seed in seeds(0..300) {
        let text = random::expressions(seed);
        assert!(assert_same(seed, &text, &[&parse(&text).unwrap()]) > 0);
    }
}

#[test]
fn simplifying_and_unrolling_keep_every_outcome() {
    let (seeds, mut compared) = (seeds(0..600), 0);
    for seed in seeds.clone() {
        let text = random::statements(seed);
        let mut simplified = parse(&text).unwrap();
        simplify(&mut simplified);
        let mut unrolled = simplified.clone();
        unroll_small_loops(&mut unrolled);
        compared += assert_same(seed, &text, &[&simplified, &unrolled]);
    }
    assert!(compared >= seeds.count(), "too few runs ended");
}

#[test]
fn text_reads_back_as_it_was_printed() {
    for seed in seeds(0..100) {
        for text in [random::statements(seed), random::expressions(seed)] {
            let printed = parse(&text).unwrap().to_string();
            assert_eq!(parse_unfolded(&printed).unwrap().to_string(), printed, "seed {seed}");
        }
    }
}
