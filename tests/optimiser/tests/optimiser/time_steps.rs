//! Sequential loops around small nests and sums give the same bits with fewer launches, and with a matrix transposed.

use crate::common::{Case, with_assignments};
use updraft_ir::Target;
use updraft_outline::{Options, Program};

/// `body` has `m` and `n`, a matrix `a` of `m` rows, and the vectors `x` and `y` of `m` elements.
fn case(body: &str, sizes: [i32; 2]) -> Case {
    let arrays = "global a: f32[m * n]\nglobal x: f32[m]\nglobal y: f32[m]";
    Case::new(&format!("function steps(m: i32, n: i32) {{\n{arrays}\n{}\n}}", with_assignments(body)), &sizes)
}

fn launches(case: &Case, program: &Program) -> usize {
    program.bind(&case.arguments).unwrap().dispatches.len()
}

fn is_transposed(program: &Program) -> bool {
    program.explanation.iter().any(|line| line.contains("transposed copy of `a`"))
}

const ORTHOGONALISE: &str = "
    for k in 0..n {
        square = for r in 0..m with s = 0.0f {
            e = load a[r * n + k]
            yield s + e * e
        }
        for parallel h in 0..m {
            a[h * n + k] <- a[h * n + k] / sqrt(square)
        }
        for parallel j in k + 1..min(n, k + 3) {
            dot = for t in 0..m with d = 0.0f {
                left = load a[t * n + k]
                right = load a[t * n + j]
                yield d + left * right
            }
            for parallel i in 0..m {
                a[i * n + j] <- a[i * n + j] - dot * a[i * n + k]
            }
        }
    }";

#[test]
fn a_loop_over_columns_works_on_a_transposed_copy() {
    let case = case(ORTHOGONALISE, [259, 33]);
    assert!(is_transposed(&case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default())));
}

#[test]
fn a_matrix_stays_if_rows_are_walked_or_a_column_may_spill_into_the_next_row() {
    let by_rows = ORTHOGONALISE.replace("r * n + k", "k * m + r").replace("h * n + k", "k * m + h");
    for body in [by_rows, ORTHOGONALISE.replace("a[r * n + k]", "a[min(r, m - 2) * n + k + 5]")] {
        assert!(!is_transposed(&case(&body, [259, 33]).compile(&Target::H100, &Options::default())), "{body}");
    }
}

/// A step of the power method, with `between` after its norm.
fn normalise(between: &str) -> String {
    format!(
        "for k in 0..3 {{
            for parallel i in 0..m {{
                for parallel j in 0..n {{
                    a[i * n + j] <- a[i * n + j] * x[i]
                }}
            }}
            square = for r in 0..m with s = 0.0f {{
                e = load x[r]
                yield s + e * e
            }}
            for parallel h in 0..m {{
                y[h] <- x[m - 1 - h] / sqrt(square)
            }}
            {between}
            for parallel g in 0..m {{
                x[g] <- y[m - 1 - g] + y[0]
            }}
        }}"
    )
}

#[test]
fn the_small_kernels_between_large_nests_share_one_launch() {
    let case = case(&normalise("y[k] <- y[k + 1] * 2.0f"), [300, 60]);
    let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default());
    assert_eq!(launches(&case, &program), 2 * 3, "{:#?}", program.explanation);
}

#[test]
fn what_follows_a_failed_check_in_a_joined_kernel_does_not_run() {
    let lookup =
        |place: &str| case(&normalise(&format!("first = load x[0]\nstore y[i32(first) + {place}], 1.0f")), [300, 60]);
    let (passing, failing) = (lookup("k"), lookup("k * m"));
    let program = passing.assert_gives(&passing.expected().unwrap(), &Target::H100, &Options::default());
    assert_eq!(launches(&passing, &program), 2 * 3, "{:#?}", program.explanation);
    let stop = failing.run(&failing.compile(&Target::H100, &Options::default()), None).unwrap_err();
    assert_eq!(stop.to_string(), failing.expected().unwrap_err().to_string());
}

#[test]
fn each_copy_of_a_loop_that_swaps_arrays_keeps_its_private_arrays() {
    let text = "function steps(n: i32) {\n global x: i32[n]\n global y: i32[n]\n private own: i32[40] temporary
        last = for t in 0..5 with tag = 0 {
            for parallel i in 0..n { for z in 0..40 { store own[z], i }
                v: i32 = if tag == 0 { e = load x[n - 1 - i]\n yield e } else { f = load y[n - 1 - i]\n yield f }
                store own[v & 31], v * 3\n w = load own[i & 31]
                if tag == 0 { store y[i], w } else { store x[i], w } }
            yield 1 - tag } }";
    let program = Case::new(text, &[300]).assert_all_shapes(&Target::H100);
    assert!(program.notices.is_empty(), "{:?}", program.notices);
}
