//! Sweeps that are taken in blocks give the bits of their steps taken one by one.

use crate::common::Case;
use updraft_ir::Target;
use updraft_outline::{Options, Program};

/// Two whole blocks and a part of one.
const STEPS: i32 = 75;

/// `body` has `n` and `m`, two square matrices of which `a` has a heavy diagonal, and `x` with `m` columns.
fn case(body: &str, columns: i32) -> Case {
    sized(body, [STEPS, columns])
}

fn sized(body: &str, sizes: [i32; 2]) -> Case {
    let text = format!(
        "function sweep(n: i32, m: i32) {{
            global a: f32[n * n]
            global l: f32[n * n]
            global x: f32[n * m]
            for parallel row in 0..n {{
                store a[row * n + row], f32(n + row)
            }}
            {body}
        }}"
    );
    Case::new(&text, &sizes)
}

/// A sweep this short is left alone by the first choice.
fn in_blocks() -> Options {
    Options { choices: vec![1], ..Options::default() }
}

fn is_blocked(program: &Program) -> bool {
    program.explanation.iter().any(|line| line.contains("it sweeps in blocks"))
}

/// Asserts that a block takes at most so many launches.
fn assert_blocked(body: &str, columns: i32, launches: usize) {
    assert_blocked_by(&in_blocks(), body, columns, launches);
}

fn assert_blocked_by(options: &Options, body: &str, columns: i32, launches: usize) {
    let case = case(body, columns);
    let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, options);
    let all = program.bind(&case.arguments).unwrap().dispatches.len();
    assert!(is_blocked(&program) && all <= 3 * launches + 3, "{all} launches: {:#?}", program.explanation);
}

fn assert_left_alone(body: &str) {
    assert!(!is_blocked(&case(body, 1).compile(&Target::H100, &in_blocks())), "{body}");
}

/// `x[k] /= a[k][k]; for (i in rest) x[i] -= a[i][k] * x[k]`, where the step `t` stands for `k`.
fn by_columns(k: &str, rest: &str) -> String {
    format!(
        "for t in 0..n {{
            k = {k}
            old = load x[k]
            pivot = load a[k * n + k]
            store x[k], old / pivot
            for parallel i in {rest} {{
                own = load x[i]
                factor = load a[i * n + k]
                known = load x[k]
                store x[i], own - factor * known
            }}
        }}"
    )
}

#[test]
fn substitution_by_columns_forwards_and_backwards() {
    assert_blocked(&by_columns("t", "k + 1..n"), 1, 2);
    assert_blocked(&by_columns("n - 1 - t", "0..k"), 1, 2);
}

#[test]
fn divisors_and_quotients_of_every_size_are_divided_exactly() {
    let sizes = "
        for parallel e in 0..n {
            seed = load l[e]
            store a[e * n + e], seed * bitcast.f32((e * 37 & 255) << 23)
            store x[e], (e & 7) == 3 ? -0.0f : seed * seed * bitcast.f32((e * 101 & 127) << 24)
        }";
    // The first block is all moderate numbers and zeros, and so is not taken again.
    let sizes = sizes.replace("(e * 37 & 255)", "(e < 32 ? 110 + e : e * 37 & 255)");
    let sizes = sizes.replace("(e * 101 & 127)", "(e < 32 ? 64 : e * 101 & 127)");
    let steps = by_columns("t", "k + 1..n").replace("own - factor * known", "factor < known * 0.0f ? known : own");
    let case = case(&format!("{sizes}\n{steps}"), 1);
    let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &in_blocks());
    assert!(program.kernels.iter().any(|kernel| format!("{kernel:#}").contains("fma(")), "{:#?}", program.explanation);
}

#[test]
fn substitution_by_rows_for_many_sides() {
    let body = "
        for parallel c in 0..m {
            for i in 0..n {
                first = load l[i * n]
                rest = for k in 0..i with s = first {
                    factor = load a[i * n + k]
                    known = load x[k * m + c]
                    yield s - factor * known
                }
                pivot = load a[i * n + i]
                store x[i * m + c], rest / pivot
            }
        }";
    assert_blocked(body, 5, 2);
    assert_eq!(eager_shapes(body, 5), [false, true, false]);
}

/// Asserts the result of each shape, and tells which add terms eagerly.
fn eager_shapes(body: &str, columns: i32) -> Vec<bool> {
    let case = case(body, columns);
    let is_eager = |program: &Program| program.explanation.iter().any(|line| line.contains("sums of all later steps"));
    case.shapes_that_give(&case.expected().unwrap(), &Target::H100).iter().map(is_eager).collect()
}

#[test]
fn a_term_is_not_added_before_its_operands_are_final() {
    let recurrence = "
        for i in 3..n {
            sum = for k in 1..i with s = f32(i) {
                weight = load l[i - k]
                known = load x[k]
                yield s * 0.5f + weight * known
            }
            store x[PLACE], sum / f32(i)
        }";
    assert!(eager_shapes(&recurrence.replace("PLACE", "i"), 1).contains(&true));
    assert!(!eager_shapes(&recurrence.replace("PLACE", "i - 1"), 1).contains(&true));
}

#[test]
fn substitution_by_rows_that_accumulates_in_place() {
    let body = "
        for i in 0..n {
            for k in 0..i {
                own = load x[i]
                factor = load a[i * n + k]
                known = load x[k]
                store x[i], own - factor * known
            }
            rest = load x[i]
            pivot = load a[i * n + i]
            store x[i], rest / pivot
        }";
    assert_blocked(body, 1, 2);
}

#[test]
fn gaussian_elimination_with_its_right_side_and_determinant() {
    let body = "
        sum = for k in 0..n with trace = 0.0f {
            pivot = load a[k * n + k]
            for parallel i in k + 1..n {
                below = load a[i * n + k]
                factor = below / pivot
                for parallel j in k..n {
                    own = load a[i * n + j]
                    above = load a[k * n + j]
                    store a[i * n + j], own - factor * above
                }
                side = load x[i]
                known = load x[k]
                store x[i], side - factor * known
            }
            yield trace * 0.5f + pivot
        }
        store l[0], sum";
    assert_blocked(body, 1, 6);
}

#[test]
fn gauss_jordan_elimination_of_all_other_rows() {
    let body = "
        for k in 0..n {
            for parallel i in 0..n {
                if i != k {
                    pivot = load a[k * n + k]
                    below = load a[i * n + k]
                    for parallel j in 0..n {
                        own = load a[i * n + j]
                        above = load a[k * n + j]
                        store a[i * n + j], own - below / pivot * above
                    }
                }
            }
        }";
    assert_blocked(body, 1, 4);
}

#[test]
fn cholesky_that_updates_later_columns() {
    let body = "
        for k in 0..n {
            square = load a[k * n + k]
            store a[k * n + k], sqrt(square)
            for parallel r in k + 1..n {
                below = load a[r * n + k]
                store a[r * n + k], below / sqrt(square)
            }
            for parallel i in k + 1..n {
                for parallel j in k + 1..i + 1 {
                    own = load a[i * n + j]
                    left = load a[i * n + k]
                    right = load a[j * n + k]
                    store a[i * n + j], own - left * right
                }
            }
        }";
    assert_blocked(body, 1, 4);
}

#[test]
fn cholesky_that_gathers_from_earlier_columns() {
    let body = "
        for j in 0..n {
            diagonal = load a[j * n + j]
            square = for k in 0..j with d = diagonal {
                own = load OUT[j * n + k]
                yield d - own * own
            }
            store OUT[j * n + j], sqrt(square)
            for parallel i in j + 1..n {
                first = load a[i * n + j]
                rest = for h in 0..j with s = first {
                    left = load OUT[i * n + h]
                    right = load OUT[j * n + h]
                    yield s - left * right
                }
                pivot = load OUT[j * n + j]
                store OUT[i * n + j], rest / pivot
            }
        }";
    ["l", "a"].into_iter().for_each(|result| assert_blocked(&body.replace("OUT", result), 1, 4));
}

#[test]
fn cholesky_by_rows_is_turned_into_one_by_columns() {
    let body = "
        for i in 0..n {
            for j in 0..i + 1 {
                first = load a[i * n + j]
                rest = for k in 0..j with s = first {
                    left = load l[i * n + k]
                    right = load l[j * n + k]
                    yield s - left * right
                }
                if i == j {
                    store l[i * n + j], sqrt(rest)
                } else {
                    pivot = load l[j * n + j]
                    store l[i * n + j], rest / pivot
                }
            }
        }";
    assert_blocked_by(&Options { choices: vec![0], ..in_blocks() }, body, 1, 4);
    let reads_the_row_above = body.replace("pivot = load l[j * n + j]", "pivot = load l[(i - 1) * n + i - 1]");
    let case = case(&reads_the_row_above, 1);
    case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default());
}

#[test]
fn elimination_that_exchanges_rows() {
    let body = "
        for k in 0..n {
            first = load l[k * n + k]
            p, greatest = for r in k + 1..n with chosen = k, best = abs(first) {
                candidate = load l[r * n + k]
                yield best < abs(candidate) ? r : chosen, best < abs(candidate) ? abs(candidate) : best
            }
            store x[k], f32(p)
            if p != k {
                for parallel c in FROM..n {
                    upper = load l[k * n + c]
                    lower = load l[p * n + c]
                    store l[k * n + c], lower
                    store l[p * n + c], upper
                }
            }
            for parallel i in k + 1..n {
                below = load l[i * n + k]
                pivot = load l[k * n + k]
                store l[i * n + k], below / pivot
                for parallel j in k + 1..n {
                    own = load l[i * n + j]
                    above = load l[k * n + j]
                    store l[i * n + j], own - below / pivot * above
                }
            }
        }";
    // The search for a pivot keeps whole columns in the steps. One group holds them, in five blocks, if it has room.
    ["0", "k"].into_iter().for_each(|from| assert_blocked(&body.replace("FROM", from), 1, 8));
    let (case, small) = (case(&body.replace("FROM", "0"), 1), Target { local_memory: 13 << 10, ..Target::H100 });
    assert!(is_blocked(&case.assert_gives(&case.expected().unwrap(), &small, &in_blocks())));
    // A long search is taken in any order, which spells the chosen row in another way.
    let large = sized(&body.replace("FROM", "0"), [1024, 1]);
    assert!(is_blocked(&large.compile(&Target::H100, &Options::default())));
}

#[test]
fn elimination_that_always_exchanges_rows_and_their_right_sides() {
    let body = "
        for k in 0..n {
            p = for r in k + 1..n with chosen = k {
                candidate = load l[r * n + k]
                best = load l[chosen * n + k]
                yield abs(best) < abs(candidate) ? r : chosen
            }
            for parallel c in k..n {
                upper = load l[k * n + c]
                lower = load l[p * n + c]
                store l[k * n + c], lower
                store l[p * n + c], upper
            }
            first = load x[k]
            second = load x[p]
            store x[k], second
            store x[p], first
            for parallel i in k + 1..n {
                below = load l[i * n + k]
                pivot = load l[k * n + k]
                side = load x[i]
                known = load x[k]
                store x[i], side - below / pivot * known
                for parallel j in k..n {
                    own = load l[i * n + j]
                    above = load l[k * n + j]
                    store l[i * n + j], own - below / pivot * above
                }
            }
        }";
    assert_blocked(body, 1, 8);
}

/// With `change` to the length of one edge from a node to itself.
fn shortest_paths(parallel: &str, update: &str, change: &str) -> String {
    format!(
        "edge = load l[40 * n + 40]
        store l[40 * n + 40], edge + {change}
        for k in 0..n {{
            for {parallel} i in 0..n {{
                for {parallel} j in 0..n {{
                    direct = load l[i * n + j]
                    there = load l[i * n + k]
                    onward = load l[k * n + j]
                    {update}
                }}
            }}
        }}"
    )
}

#[test]
fn shortest_paths_with_and_without_a_negative_cycle() {
    let least = "store l[i * n + j], min(direct, there + onward)";
    let shorter = "if there + onward < direct {\nstore l[i * n + j], there + onward\nstore a[i * n + j], f32(k)\n}";
    for (parallel, update, change) in
        [("parallel", least, "0.0f"), ("", shorter, "0.0f"), ("", least, "-2.0f"), ("parallel", shorter, "-2.0f")]
    {
        let mut case = case(&shortest_paths(parallel, update, change), 1);
        case.arguments.scalars[0] = 66.into();
        let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default());
        assert!(is_blocked(&program), "{update}: {:#?}", program.explanation);
    }
}

#[test]
fn a_step_that_needs_what_would_move_is_left_alone() {
    let forwards = by_columns("t", "k + 1..n");
    assert_left_alone(&forwards.replace("pivot = load a[k * n + k]", "pivot = load x[n - 1]"));
    assert_left_alone(
        "for i in 1..n {
            sum = for k in 0..i with s = 0.0f {
                known = load x[k]
                yield s + known
            }
            store x[i / 2], sum / f32(i)
        }",
    );
}

#[test]
fn a_table_whose_cells_look_along_their_row_and_column_is_filled_by_diagonals() {
    let is_skewed = |reach: &str| {
        let body = format!(
            "for i in 1..n {{ for j in 1..n - 1 {{
                s = for k in 0..min(i, j) with t = 0.0f {{ v = load a[i * n + k]\n w = load a[k * n + j]\n yield max(t, v - w) }}
                u = load a[(i - 1) * n + j + {reach}]\n store a[i * n + j], s * 0.5f + u }} }}"
        );
        let case = case(&body, 1);
        let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default());
        program.explanation.iter().any(|line| line.contains("filled one diagonal at a time"))
    };
    assert!(is_skewed("0") && is_skewed("-1"));
    assert!(!is_skewed("1"), "that neighbour lies on the cell's own diagonal");
}
