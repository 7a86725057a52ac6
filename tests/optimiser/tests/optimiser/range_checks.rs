//! A loop that walks from a loaded place is checked at its ends, and fails as it would trip by trip.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::{Effect, Stmt};
use updraft_outline::{Grid, Options};

/// The elements of `places` are below 16.
const WALK: &str = "function walk(n: i32, m: i32, stride: i32, shift: i32) {
    global places: i32[1]
    global a: i32[n]
    global b: i32[m]
    global sums: i32[1]
    place = load places[0]
    total = for j in 0..place + 20 with s = 0 {
        x = load a[place + shift + stride * j]
        y = load b[3 * place + j]
        yield s * 31 + x - y
    }
    store sums[0], total
}";

#[test]
fn the_first_failure_is_kept() {
    let mut failures = 0;
    for n in [1, 40, 150, 400] {
        for m in [2, 30, 50, 100] {
            for (stride, shift) in [(1, 0), (7, 0), (7, -16), (i32::MAX, 0), (1 << 30, 3), (2, i32::MAX)] {
                let case = Case::new(WALK, &[n, m, stride, shift]);
                let program = case.compile(&SMALL_GPU, &Options::default());
                let mut checks_each_trip = |stmt: &Stmt| matches!(stmt, Stmt::For(count) if count.body.any_effect(|effect| matches!(effect, Effect::Check(_))));
                assert!(!program.kernels.iter().any(|kernel| kernel.body.any(&mut checks_each_trip)));
                let expected = case.expected();
                failures += u32::from(expected.is_err());
                assert_eq!(case.run(&program, None), expected, "{n} {m} {stride} {shift}");
            }
        }
    }
    assert!((1..96).contains(&failures), "{failures} cases fail, so one outcome goes untested");
}

/// Weighs a list of rows, as attention does.
#[test]
fn sums_of_rows_that_a_loop_without_a_count_finds_lie_in_registers() {
    let text = "function weigh(n: i32, width: i32) {
        global places: i32[1]
        global a: i32[n]
        global out: i32[width]
        private sums: i32[40]
        last = load places[0]
        for c in 0..width { store sums[c], 0 }
        block done {
            loop next with row = 1 {
                if last + 30 < row { exit done }
                for k in 0..row & 3 {
                    for d in 0..width { x = load a[(row + k) * width + d]\n s = load sums[d]\n store sums[d], s * 3 + x }
                }
                exit next row + (row >>> 1) + 1
            }
            unreachable
        }
        for e in local_id.x + last..width { sum = load sums[e]\n store out[e], sum }
    }";
    for n in [100, 2000] {
        let mut case = Case::new(text, &[n, 40]);
        case.arguments.grid = Some(Grid { global: [1; 3], local: Some([1; 3]), offset: [0; 3] });
        let program = case.compile(&SMALL_GPU, &Options::default());
        assert_eq!(case.run(&program, None), case.expected());
        let kernels: String = program.kernels.iter().map(|kernel| format!("{kernel:#}")).collect();
        assert!(!kernels.contains("sums") && kernels.matches("check ").count() < 20, "{kernels}");
    }
}
