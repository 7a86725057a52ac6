//! Sums that are made of summaries of runs give the bits of sums taken term by term.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::{Region, Stmt, Target};
use updraft_outline::Options;

/// The contents of `a` lie between 0.25 and 1.25.
pub const TERMS: [&str; 12] = [
    "s + x",
    "s - x * x",
    "s + (x - 0.75f)",
    "(s + x * 1000.1f) - x * 1000.0f",
    // These cross zero again and again, with ties on every grid.
    "s + (floor(x * 4096.0f) - 3071.5f) * 2049.0f",
    "s + (x - 0.75f) / (x * x * x * x * x * x)",
    // Few bits make for many ties.
    "s + floor(x * 64.0f) * 1031.0f",
    "(s + x * 1.0e-42f) + x * 1.0e-41f",
    "s + x * 1.0e36f",
    "s + (x < 0.26f ? 1.0e6f : 0.03125f)",
    "s + sqrt(x - 0.2501f)",
    "x < 0.5f ? s : fma(x, x, s)",
];

const SCHEDULES: [&str; 3] = [
    "tile group=1, cooperate threads=32 pack=4 repeat=2 speculate=2, pipeline stages=2 ahead=0",
    "tile group=2, cooperate threads=8 pack=2 repeat=2 speculate=2",
    "tile group=1, cooperate threads=128 pack=4 repeat=4 registers=1 speculate=2",
];

fn task(step: &str) -> String {
    format!(
        "function sums(m: i32, n: i32) {{
            global a: f32[m * n]
            global singles: f32[m]
            global doubles: f64[m]
            for parallel i in 0..m {{
                single, double = for j in 0..n with s = 0.0f, d = 1.0 {{
                    x = load a[i * n + j]
                    yield {step}, d + (sqrt(f64(x)) - 0.85)
                }}
                store singles[i], single
                store doubles[i], double
            }}
        }}"
    )
}

#[test]
fn summaries_keep_every_bit() {
    for (number, step) in TERMS.into_iter().enumerate() {
        for (other, schedule) in SCHEDULES.into_iter().enumerate() {
            let case = Case::new(&task(step), &[[2, 2048], [3, 1531]][(number + other) % 2]);
            let options = Options { schedule: Some(schedule.into()), ..Options::default() };
            let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &options);
            assert!(format!("{:#}", program.kernels[0]).contains("summaries"), "{step}: {:?}", program.explanation);
        }
    }
}

#[test]
fn a_sum_that_keeps_crossing_powers_of_two_is_taken_in_one_summary() {
    let source = "function t(n: i32) {\n global a: f64[n]\n global out: f64[1]
        r = for j in 0..n with s = 0.0 { x = load a[j]\n yield s + (sqrt(x) - 0.8537) }\n store out[0], r\n }";
    let case = Case::new(source, &[4096]);
    let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default());
    // Without the loop that takes a run term by term, a summary that did not suit would spoil the sum.
    let (mut hobbled, mut removed) = (program.clone(), 0);
    hobbled.kernels[0].body.walk_mut(&mut |stmt| {
        let Stmt::Loop(way) = stmt else { return };
        for inner in &mut way.body.stmts {
            if let Stmt::If(branch) = inner
                && !branch.results.is_empty()
                && let Some(arm) = branch.arms.iter_mut().find(|arm| !arm.stmts.is_empty())
            {
                (*arm, removed) = (Region::yielding(Vec::new(), &way.inits), removed + 1);
            }
        }
    });
    assert_eq!(removed, 1, "{:#}", program.kernels[0]);
    let case = Case { fuel: 1 << 20, ..case };
    assert!(case.run(&hobbled, None).is_ok_and(|arrays| arrays == case.expected().unwrap()));
}

#[test]
fn terms_that_need_no_load_can_be_made_several_strips_ahead() {
    let source = "function t(n: i32, m: i32) {\n global a: i32[n]
        for parallel i in 0..n { v = load a[i]\n r = for j in 0..m with s = v { yield s * 3 + (i ^ j) }\n store a[i], r }\n }";
    let case = Case::new(source, &[7, 20]);
    let schedule = Some("tile group=4, cooperate threads=16 repeat=2, pipeline stages=3 ahead=2".into());
    case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options { schedule, ..Options::default() });
}
