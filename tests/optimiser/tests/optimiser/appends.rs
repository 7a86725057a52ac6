//! Lists that threads append to through one counter, and indices that are taken apart and put together again.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::{Effect, Space};
use updraft_outline::{Options, Program};

/// `odd` and `even` each hold a count, and then room for two entries from every trip.
fn appending(body: &str) -> Case {
    let arrays = "global a: i32[n]\n global odd: i32[2 * n + 1]\n global even: i32[2 * n + 1]";
    let start = "store odd[0], 0\n store even[0], 0";
    let text =
        format!("function t(n: i32) {{\n{arrays}\n{start}\nfor parallel i in 0..n {{ v = load a[i]\n{body}\n}}\n}}");
    Case::new(&text, &[300])
}

fn scheduled(schedule: String) -> Options {
    Options { schedule: Some(schedule), ..Options::default() }
}

fn counts_locally(program: &Program) -> bool {
    program.kernels.iter().any(|kernel| {
        kernel
            .body
            .any_effect(|effect| matches!(*effect, Effect::Atomic(_, b) if kernel.buffers[b].space == Space::Local))
    })
}

/// Asserts that every array holds the expected elements, in any order.
fn assert_same_sets(case: &Case, options: &Options) -> Program {
    let program = case.compile(&SMALL_GPU, options);
    assert_eq!(program.notices, [""; 0]);
    let [got, expected] = [case.run(&program, None), case.expected()].map(|arrays| {
        let sorted = |array: &updraft_ir::interpret::Array| {
            let mut numbers: Vec<_> = array.elements().iter().map(|value| value.as_int()).collect();
            numbers.sort_unstable();
            numbers
        };
        arrays.unwrap().iter().map(sorted).collect::<Vec<_>>()
    });
    assert_eq!(got, expected, "{:?}", program.explanation);
    program
}

#[test]
fn a_group_appends_with_one_atomic() {
    for body in [
        "s = atomic add odd[0], 1\n store odd[1 + s], i * v",
        "if v > 9 { s = atomic add odd[0], 2\n store odd[1 + s], i\n w = load a[v]\n store odd[2 + s], w }",
        "if (v & 1) == 1 { s = atomic add odd[0], 1\n store odd[1 + s], i } else { t = atomic add even[0], 1\n store even[1 + t], v }",
        "if v > 3 { s = atomic add odd[0], 1\n store odd[1 + s], i }\n if v > 9 { t = atomic add odd[0], 1\n store odd[1 + t], v }",
    ] {
        let case = appending(body);
        assert!(counts_locally(&assert_same_sets(&case, &Options::default())), "{body}");
        for seed in 0..8 {
            assert_same_sets(&case, &scheduled(format!("random:{seed}")));
        }
        assert!(
            counts_locally(&assert_same_sets(&case, &scheduled("coarsen pack=1 repeat=4, tile group=32".into()))),
            "{body}"
        );
    }
}

#[test]
fn appends_that_later_code_depends_on_stay_right() {
    for body in [
        "if v > 3 { s = atomic add odd[0], 1\n store odd[1 + s], i\n store even[i + 1], 1 }\n w = load even[i + 1]\n store a[i], w",
        "p: i32 = if v > 3 { s = atomic add odd[0], 1\n yield s } else { yield -1 }\n if p >= 0 { store odd[1 + p], i }",
        "s = atomic add odd[0], 1\n if s < 100 { t = atomic add even[0], 1\n store even[1 + t], 7 }",
        "for j in 0..(v & 1) + 1 { s = atomic add odd[0], 1\n store odd[1 + s], i + j }",
    ] {
        assert_same_sets(&appending(body), &Options::default());
    }
}

#[test]
fn the_neighbours_of_a_site_on_a_torus_need_no_checks() {
    let text = "function t(s: i32, n: i32) {
        global a: i32[6 * n]
        global b: i32[n]
        for parallel i in 0..n {
            h = s / 2
            row = i / h
            y = row % s
            z = row / s % s
            t = row / s / s
            x = 2 * (i % h) + ((y + z + t) & 1)
            east = ((t * s + z) * s + y) * h + (x + 1 < s ? x + 1 : 0) / 2
            below = ((t * s + (z - 1 >= 0 ? z - 1 : s - 1)) * s + y) * h + x / 2
            u = load a[2 * (2 * n + east) + 1]
            v = load a[2 * (2 * n + below) + 1]
            store b[i], u + v
        }
    }";
    for side in [4, 16] {
        let case = Case::new(text, &[side, side * side * side]);
        let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
        let kernel = &program.kernels[0];
        assert!(!kernel.body.any_effect(|effect| matches!(effect, Effect::Check(_))), "side {side}: {kernel}");
    }
}
