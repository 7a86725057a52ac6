//! The levels of a network of butterflies share passes over memory, however they are spelt, and keep their bits.

use crate::common::{Case, SMALL_GPU, with_assignments};
use updraft_ir::Target;

/// Its tiles are so small that test sizes need several passes.
const GPU: Target = Target { local_memory: 2400, ..SMALL_GPU };

/// Asserts the results, and gives the number of launches if levels were fused.
fn launches(arrays: &str, body: &str, n: i32) -> Option<usize> {
    let arrays: String = arrays.split(", ").map(|array| format!("global {array}\n")).collect();
    let case = Case::new(&format!("function t(n: i32) {{\n{arrays}{}}}", with_assignments(body)), &[n]);
    let program = case.assert_all_shapes(&GPU);
    let is_fused = program.explanation.iter().any(|line| line.contains("levels of butterflies"));
    is_fused.then(|| program.bind(&case.arguments).unwrap().dispatches.len())
}

/// A loop that doubles `name` from `first` while it is below `limit`.
fn doubling(name: &str, first: &str, limit: &str, body: &str) -> String {
    format!(
        "loop each_{name} with {name} = {first} {{ if {name} < {limit} {{\n{body}\n exit each_{name} {name} * 2 }} }}"
    )
}

fn halving(first: &str, body: &str) -> String {
    format!("loop each_gap with gap = {first} {{ if gap > 0 {{\n{body}\n exit each_gap gap / 2 }} }}")
}

#[test]
fn a_bitonic_sort_takes_few_passes() {
    let level = "for parallel i in 0..n { other = i ^ gap
        if other > i { x = load a[i]\n y = load a[other]
            if i32(x > y) == i32((i & run) == 0) { store a[i], y\n store a[other], x } } }";
    let sort = doubling("run", "2", "n + 1", &halving("run / 2", level));
    let body = format!("for parallel i in 0..n {{\n a[i] <- input[i]\n }}\n{sort}");
    assert!(launches("input: f32[n], a: f32[n]", &body, 1 << 11).is_some_and(|launches| launches <= 5));
}

#[test]
fn a_sort_may_mirror_its_runs_and_carry_values_along() {
    let level = |mask: &str| {
        format!(
            "for parallel i in 0..n {{ other = i ^ ({mask})
                if i < other {{ x = load keys[i]\n y = load keys[other]
                    if x > y {{ store keys[i], y\n store keys[other], x
                        held = load values[i]\n values[i] <- values[other]\n store values[other], held }} }} }}"
        )
    };
    let sort = doubling("run", "2", "n + 1", &format!("{}\n{}", level("run - 1"), halving("run / 4", &level("gap"))));
    assert!(launches("keys: i32[n], values: f32[n]", &sort, 1 << 10).is_some());
}

#[test]
fn every_spelling_of_a_hadamard_transform_is_fused() {
    let butterfly = "x = load a[i]\n y = load a[i + h]\n store a[i], x + y\n store a[i + h], x - y";
    for (head, tail) in [
        ("for parallel t in 0..n / 2 { i = t / h * 2 * h + t % h", "}"),
        ("for parallel t in 0..n / 2 { i = 2 * t - (t & (h - 1))", "}"),
        ("for parallel i in 0..n { if (i & h) == 0 {", "} }"),
        ("for parallel b in 0..n / (2 * h) { for i in b * 2 * h..b * 2 * h + h {", "} }"),
    ] {
        let body = doubling("h", "1", "n", &format!("{head}\n{butterfly}\n{tail}"));
        assert_eq!(launches("a: f32[n]", &body, 1 << 12), Some(2), "{head}");
    }
}

#[test]
fn a_fourier_transform_reads_its_table_of_roots() {
    let body = "for s in 0..10 { h = 1 << s
        for parallel t in 0..n / 2 { k = t & (h - 1)\n p = 2 * (2 * (t - k) + k)\n q = p + 2 * h\n w = 2 * k * (n / (2 * h))
            ur = load a[p]\n ui = load a[p + 1]\n xr = load a[q]\n xi = load a[q + 1]\n wr = load roots[w]\n wi = load roots[w + 1]
            vr = xr * wr - xi * wi\n vi = xr * wi + xi * wr
            store a[p], ur + vr\n store a[p + 1], ui + vi\n store a[q], ur - vr\n store a[q + 1], ui - vi } }";
    assert!(launches("a: f64[2 * n], roots: f64[n]", body, 1 << 10).is_some_and(|launches| launches <= 3));
}

#[test]
fn levels_may_go_from_one_array_to_another() {
    let level = |from: &str, to: &str, mask: &str| {
        format!("for parallel i in 0..n {{\n {to}[i] <- {from}[i] * 3 + {from}[i ^ {mask}] + i\n }}")
    };
    let body =
        format!("for s in 0..5 {{\n{}\n{}\n}}", level("a", "b", "(1 << 2 * s)"), level("b", "a", "(2 << 2 * s)"));
    assert!(launches("a: i16[n], b: i16[n]", &body, 1 << 10).is_some());
}

#[test]
fn levels_that_leave_their_cosets_or_depend_on_their_order_are_left_alone() {
    for level in [
        "for parallel i in 0..n {\n b[i] <- a[(i + h) % n]\n }\n for parallel i in 0..n {\n a[i] <- b[i] + 1\n }",
        "for i in 0..n {\n a[i] <- a[i ^ h] * 3 + 1\n }",
        "for parallel i in 0..n {\n b[i] <- a[i == 77 ? 0 : i ^ h]\n }\n for parallel i in 0..n {\n a[i] <- b[i] + 1\n }",
    ] {
        assert_eq!(launches("a: i32[n], b: i32[n]", &doubling("h", "1", "n", level), 1 << 10), None, "{level}");
    }
}
