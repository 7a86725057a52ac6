//! Sums that are taken in tiles on the whole device give the bits of sums taken term by term.

use crate::common::Case;
use crate::sums::TERMS;
use updraft_ir::{FloatMode, Target};
use updraft_outline::{Options, Program};

const LONG: i32 = 33_333;

fn is_tiled(program: &Program) -> bool {
    program.explanation.iter().any(|line| line.contains("its sums are taken in tiles"))
}

/// `body` has the parameters `m` and `n`, and the arrays below. The contents of `a` lie between 0.25 and 1.25.
fn case(body: &str, sizes: [i32; 2]) -> Case {
    let arrays = "global a: f32[m * n]\nglobal b: f32[m * n]\nglobal singles: f32[m * 2]\nglobal doubles: f64[m * 2]";
    Case::new(&format!("function sums(m: i32, n: i32) {{\n{arrays}\n{body}\n}}"), &sizes)
}

fn assert_tiled(body: &str, sizes: [i32; 2], choice: u32) {
    let (case, options) = (case(body, sizes), Options { choices: vec![choice], ..Options::default() });
    let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &options);
    assert!(is_tiled(&program), "{body}: {:#?}", program.explanation);
}

fn one_sum(step: &str) -> String {
    format!("t = for i in 0..n with s = -0.0f {{\nx = load a[i]\nyield {step}\n}}\nstore singles[0], t")
}

#[test]
fn terms_of_every_size_and_sign() {
    TERMS.into_iter().for_each(|step| assert_tiled(&one_sum(step), [1, LONG], 0));
}

#[test]
fn sums_that_equal_their_guesses() {
    for step in ["s + floor(x * 8.0f - 5.5f)", "s + x * -0.0f", "s + (i == 9000 ? x / 0.0f : x)"] {
        assert_tiled(&one_sum(step), [1, LONG], 0);
    }
}

#[test]
fn several_totals_beside_stores_and_under_tests() {
    let body = "
        t, u, v, w = for i in 3..n with s = 1.0f, d = 0.0, e = 1.0e9, most = 0.0f {
            x = load a[i]
            store b[i], x * x
            next: f64 = if x < 0.9f {
                y = load a[i - 1]
                inner: f64 = if y < 1.0f {
                    z = load a[i - 2]
                    yield d + f64(z) / 3.0
                } else {
                    yield d
                }
                yield inner
            } else {
                yield d - 0.001
            }
            yield s + x, next, e - sqrt(f64(x)), max(most, x)
        }
        store singles[0], t
        store singles[1], w
        store doubles[0], u
        store doubles[1], v";
    assert_tiled(body, [1, LONG], 0);
}

#[test]
fn two_loops_that_carry_one_sum() {
    for start in ["0", "i + 1"] {
        let body = format!(
            "t = for i in 0..m with s = 0.0f {{
                x = load b[i]
                row = for j in {start}..n with r = s {{
                    y = load a[i * n + j]
                    yield r + x * y
                }}
                yield row
            }}
            store singles[0], t"
        );
        assert_tiled(&body, [181, 190], 0);
    }
}

#[test]
fn a_mean_and_then_a_variance_for_each_column() {
    let body = "
        for parallel j in 0..m {
            first = load singles[j]
            total = for i in 0..n with s = first {
                x = load a[i * m + j]
                yield s + x
            }
            store singles[j], total
            spread, size = for k in 0..n with d = 0.0, e = 0.0 {
                y = load a[k * m + j]
                gap = f64(y - total / f32(n))
                yield d + gap * gap, e + abs(gap)
            }
            store doubles[j], spread
            store doubles[m + j], size
        }";
    // The first choice is between a group and a thread for each tile.
    (0..2).for_each(|choice| assert_tiled(body, [2, LONG], choice));
}

#[test]
fn a_sum_that_its_loop_looks_at_keeps_its_loop() {
    for (extra, step) in [("store b[i], s", "s + x"), ("", "s * 0.5f + x")] {
        let case = case(&one_sum(step).replace("yield", &format!("{extra}\nyield")), [1, LONG]);
        assert!(!is_tiled(&case.compile(&Target::H100, &Options::default())), "{extra} {step}");
    }
}

#[test]
fn terms_that_their_loop_overwrites_are_written_down_first() {
    assert_tiled(&one_sum("s + x").replace("yield", "store a[n - 1 - i], x + x\nyield"), [1, LONG], 0);
}

#[test]
fn fast_math_only_adds_the_totals_of_the_tiles() {
    let row = one_sum("s + floor(x * 4.0f)").replace("a[i]", "a[j * n + i]").replace("singles[0]", "singles[j]");
    let case = case(&format!("for parallel j in 0..m {{\n{row}\n}}"), [2, LONG]);
    let options = Options { floats: FloatMode::Fast, ..Options::default() };
    let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &options);
    assert!(is_tiled(&program) && program.kernels.iter().all(|kernel| !format!("{kernel:#}").contains("summaries")));
}

#[test]
fn sums_of_products_share_their_operands_in_each_tile() {
    let body = "
        for parallel i in 0..m {
            for parallel j in 0..m {
                total = for k in 0..n with s = 0.0f {
                    x = load a[i * n + k]
                    y = load b[k * m + j]
                    yield s + floor(x * 2.0f) * floor(y * 2.0f)
                }
                store c[i * m + j], total
            }
        }";
    let gram = |sizes| case(&format!("global c: f32[m * m]\n{body}"), sizes);
    let program = gram([16, 200_000]).compile(&Target::H100, &Options::default());
    let cached = program.explanation.iter().filter(|line| line.contains("run as:") && line.contains("cache"));
    assert!(is_tiled(&program) && cached.count() > 0, "{:#?}", program.explanation);
    let (small, options) =
        (gram([2, LONG]), Options { floats: FloatMode::Fast, choices: vec![1], ..Options::default() });
    assert!(is_tiled(&small.assert_gives(&small.expected().unwrap(), &Target::H100, &options)));
}

#[test]
fn running_sums_are_exact_at_every_element() {
    for (carried, step) in [
        ("t = for i in 2..n with s = -0.0f", "u = s + x\n store b[i], u\n yield u"),
        ("t = for i in 0..n with s = 1.0f", "store b[i], s * x\n yield s + x - 0.75f"),
        ("t, w = for i in 0..n with s = 0.0f, q = 3.0f", "store b[i], s / q\n yield x < 0.9f ? s - x : s, q + x * x"),
    ] {
        let case = case(&format!("{carried} {{ x = load a[i]\n {step} }}\n store singles[0], t"), [1, LONG]);
        let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default());
        assert!(program.explanation.join("\n").contains("its running sums are found"), "{step}");
    }
}
