//! A loop that walks from a loaded place is checked at its ends, and fails as it would trip by trip.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::{Effect, Stmt};
use updraft_outline::Options;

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
