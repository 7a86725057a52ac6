//! Random control flow, around and inside parallel nests, means the same once it is cut into kernels and scheduled.

use crate::common::{Case, SMALL_GPU};
use updraft_filetests::random::{self, seeds};
use updraft_ir::interpret::{FaultKind, Stop};
use updraft_ir::{Failure, Site, Target, parse};
use updraft_outline::{Error, Options};

#[test]
fn programs_do_what_their_tasks_do() {
    let (mut tried, mut results, mut exceptions) = (0, 0, 0);
    for seed in seeds(0..80) {
        tried += 1;
        let (text, mut random) = (random::task(seed), fastrand::Rng::with_seed(seed));
        let mut case = Case::new(&text, &[0; 4]);
        case.arguments.scalars = random::arguments(&mut random).to_vec();
        case.fuel = 5000;
        let expected = case.expected();
        if matches!(expected, Err(Stop::Fault(_))) {
            continue;
        }
        case.fuel *= 1000;
        let target = [SMALL_GPU, Target::H100, Target::CPU][random.usize(..3)].clone();
        let options = Options { schedule: random.bool().then(|| format!("random:{seed}")), ..Options::default() };
        let compile = std::panic::catch_unwind(|| case.compile(&target, &options));
        let program = compile.unwrap_or_else(|_| panic!("seed {seed} does not compile"));
        // The host sees no data, so it refuses an endless loop that only a check or a branch on data avoids.
        if program.bind(&case.arguments) == Err(Error::TooManyLaunches) {
            continue;
        }
        match (case.run(&program, None), expected) {
            (Ok(actual), Ok(expected)) if actual == expected => results += 1,
            (Err(Stop::Thrown(actual)), Err(Stop::Thrown(expected))) if shown(&actual) == shown(&expected) => {
                exceptions += 1
            }
            (actual, expected) => {
                let kernels: String = program.kernels.iter().map(|kernel| format!("{kernel:#}")).collect();
                let (task, params) = (parse(&text).unwrap(), &case.arguments.scalars);
                panic!("seed {seed} with {params:?}\n{task:#}\n{kernels}\ngives {actual:?}\nnot {expected:?}");
            }
        }
    }
    let is_enough = 4 * (results + exceptions) >= 3 * tried && 3 * results >= tried;
    assert!(is_enough, "of {tried} seeds, {results} gave results to compare and {exceptions} exceptions");
}

/// What the user sees of a failure. No check of a random task has more than two operands.
fn shown(failure: &Failure) -> (Site, &[u64]) {
    (failure.site, &failure.operands[..2])
}

#[test]
fn sanitizing_finds_a_dependence_that_only_the_data_shows() {
    let run = |store: &str| {
        let head = "function f(n: i32) {\n global to: i32[n]\n global x: f32[n]\n global sum: f32[1] reduce";
        let body = format!("k = load to[i]\n v = load x[i] @reader\n s = load sum[0]\n store sum[0], s + v\n {store}");
        let case = Case::new(&format!("{head}\n for parallel i in 0..n {{\n {body}\n }}\n }}"), &[32]);
        let program = case.compile(&Target::H100, &Options { sanitize: true, ..Options::default() });
        (case.run(&program, None), case.expected())
    };
    let (actual, expected) = run("store x[i], v + 1.0f");
    assert_eq!(actual.unwrap(), expected.unwrap());
    let (Err(Stop::Fault(fault)), _) = run("store x[k], v + 1.0f @writer") else { panic!("no race was found") };
    assert_eq!(fault.kind, FaultKind::Race);
    assert!(fault.report.contains("f.reader") && fault.report.contains("f.writer"), "{}", fault.report);
}

#[test]
fn a_nest_smaller_than_one_block_still_runs() {
    let case = Case::new("function f() {\n global x: i32[8]\n for parallel i in 2..4 { store x[i], -i }\n }", &[]);
    let options = Options { schedule: Some("coarsen pack=4 repeat=2, tile group=1".into()), ..Options::default() };
    case.assert_gives(&case.expected().unwrap(), &Target::CPU, &options);
}

#[test]
fn short_rows_stop_early_in_strips_of_one_trip() {
    let text = "function f(n: i32) {
        global lengths: i32[n]
        global x: f32[16]
        global sums: f32[n]
        for parallel i in 0..n {
            length = load lengths[i]
            sum = for k in 0..length with s = 0.0f {
                v = load x[k]
                yield s + v
            }
            store sums[i], sum
        }
    }";
    let case = Case::new(text, &[6]);
    let options = Options { schedule: Some("tile group=4, cooperate threads=1 across=1".into()), ..Options::default() };
    case.assert_gives(&case.expected().unwrap(), &Target::H100, &options);
}
