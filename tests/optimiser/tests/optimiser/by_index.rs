//! Updates by index run in parallel: in Java's order, as a `@Reduce` that repeats, or through atomic operations.

use crate::common::{Case, SMALL_GPU, with_assignments};
use updraft_ir::{Effect, Scalar, Target};
use updraft_outline::{Options, Program};

/// Longer than the shortest loop whose updates are sorted.
const LONG: i32 = 16_411;

fn task(bins: &str, body: &str, n: i32) -> Case {
    Case::new(
        &format!("function t(n: i32) {{\n global a: i32[n]\n global x: f32[n]\n global h: {bins}\n {body}\n }}"),
        &[n],
    )
}

fn assert_explains(case: &Case, target: &Target, wanted: &str) -> Program {
    let program = case.assert_gives(&case.expected().unwrap(), target, &Options::default());
    let report = program.explanation.join("\n");
    assert!(report.contains(wanted) && !report.contains("in order, because"), "wanted `{wanted}`, got\n{report}");
    program
}

#[test]
fn any_update_by_index_keeps_the_order_of_each_element() {
    for (bins, mark, update) in [
        ("f32[16]", "parallel", "t = load h[k]\n store h[k], t + v"),
        ("i8[300]", "", "j = (k * i) % 300\n t = load h[j]\n if t < 99 { store h[j], t * 3 + i }"),
        (
            "f64[32]",
            "parallel",
            "if k > 2 { t = load h[k]\n store h[k], t + f64(v) }\n u = load h[2 * k]\n store h[2 * k], u * 0.5 - f64(i)",
        ),
    ] {
        let body = format!("for {mark} i in 0..n {{ k = load a[i]\n v = load x[i]\n {update} }}");
        assert_explains(&task(bins, &body, LONG), &SMALL_GPU, "sorted by index");
    }
}

#[test]
fn a_very_hot_index_of_a_large_table_takes_linear_time() {
    let update = "j = k < 15 ? 4999 : i % 5000\n t = load h[j]\n store h[j], t * 0.5f + v";
    let body = format!("for i in 0..n {{ k = load a[i]\n v = load x[i]\n {update} }}");
    let case = Case { fuel: 40 * LONG as u64, ..task("f32[5000]", &body, LONG) };
    assert_explains(&case, &SMALL_GPU, "sorted by index");
}

#[test]
fn a_reduction_by_index_is_exact_where_every_order_is() {
    let terms = [
        "v - 7.0f",
        "v * (k == 3 ? 1e-44f : 1048576.0f)",
        "k < 5 ? 1.0f / (v - 3.0f) * (k < 3 & i % 2 == 0 ? -1.0f : 1.0f) * f32(v == 3.0f) : v",
        "k == 7 & i == 99 ? sqrt(-v) : -0.0f",
    ];
    for (ty, term) in ["f32", "f64"].into_iter().flat_map(|ty| terms.map(|term| (ty, term))) {
        let body = format!(
            "for parallel i in 0..n {{ k = load a[i]\n v = load x[i]\n t = load h[k]\n store h[k], t + {ty}({term}) }}"
        );
        let case =
            task(&format!("{ty}[16] reduce"), &format!("for e in 0..16 {{ store h[e], {ty}(-0.0f) }}\n {body}"), 700);
        let (program, expected) = (case.compile(&SMALL_GPU, &Options::default()), case.expected().unwrap());
        assert!(program.explanation.join("").contains("added as integers"));
        let canonical = |it: Scalar| it.as_float().filter(|x| !x.is_nan()).map(f64::to_bits);
        let sums = [case.run(&program, None).unwrap(), expected]
            .map(|it| it[2].elements().into_iter().map(canonical).collect::<Vec<_>>());
        assert_eq!(sums[0], sums[1], "{ty}: {term}");
    }
}

#[test]
fn a_reduction_by_index_rounds_alike_on_all_devices() {
    let body = "for parallel i in 0..n { k = load a[i]\n t = load h[k]\n store h[k], t + 1.0 / f64(i * i + 1) }";
    let case = task("f64[16] reduce", body, 3000);
    let sums =
        [SMALL_GPU, Target::CPU].map(|target| case.run(&case.compile(&target, &Options::default()), None).unwrap());
    assert!(sums[0] == sums[1]);
    for (sum, expected) in sums[0][2].elements().into_iter().zip(case.expected().unwrap()[2].elements()) {
        assert!((sum.as_float().unwrap() - expected.as_float().unwrap()).abs() < 1e-13);
    }
}

#[test]
fn columns_and_terms_that_change_in_place_are_reduced_too() {
    for body in [
        "for parallel i in 0..n / 70 { for j in 0..70 { v = load x[i * 70 + j]\n t = load h[j]\n store h[j], t + v } }",
        "for parallel i in 0..n { k = load a[i]\n v = load x[i]\n store x[i], v + 1.0f\n t = load h[k]\n store h[k], t + v }",
    ] {
        assert_explains(&task("f32[70] reduce", body, 900), &SMALL_GPU, "added as integers");
    }
}

#[test]
fn indices_that_stay_the_same_over_time_are_sorted_once() {
    let steps = |change: &str| {
        let update = "k = load a[i]\n v = load x[i]\n if k != 3 { s = load h[k]\n store h[k], s + v * f32(t + 1) }";
        let case = task("f32[16]", &format!("for t in 0..2 {{ for i in 0..n {{ {update} }}\n {change} }}"), LONG);
        assert_explains(&case, &SMALL_GPU, "sorted by index").explanation.join("").contains("only once")
    };
    assert!(steps("store x[t], 0.3f") && !steps("store a[t], 5"));
}

#[test]
fn each_thread_has_its_own_copy_of_a_few_bins() {
    let case = task("f64[36]", "for parallel i in 0..n { k = load a[i]\n atomic add h[2 * k], f64(i) }", 9000);
    let program = assert_explains(&case, &SMALL_GPU, "1 histograms");
    let kernel = &program.kernels[0];
    let is_shared =
        |it: &Effect| matches!(*it, Effect::Atomic(_, to) if kernel.buffers[to].space == updraft_ir::Space::Local);
    assert!(!kernel.body.any_effect(is_shared));
}

#[test]
fn sums_in_a_large_table_have_the_bits_of_those_in_a_small_one() {
    let body = "for parallel i in 0..n { k = load a[i]\n t = load h[k]\n store h[k], t + f64(k - 7) / f64(i + 900) }";
    let sums = [16, 5000].map(|length| {
        let case =
            task(&format!("f64[{length}] reduce"), &format!("for e in 0..16 {{ store h[e], 0.0 }}\n {body}"), 900);
        case.run(&case.compile(&SMALL_GPU, &Options::default()), None).unwrap()[2].elements()[..16].to_vec()
    });
    assert_eq!(sums[0], sums[1]);
}

#[test]
fn short_loops_over_a_small_result_become_a_sum_for_each_element() {
    let update = "t = load h[3 * r + c]\n store h[3 * r + c], t + v * f32(r - c)";
    let body =
        format!("for parallel i in 0..n {{ v = load x[i]\n for r in 0..3 {{ for c in 0..r + 1 {{ {update} }} }} }}");
    assert_explains(&task("f32[9] reduce", &body, 700), &SMALL_GPU, "privatised 6 reductions");
}

#[test]
fn a_cpu_shares_the_work_before_updates_that_have_an_order() {
    let term = "w = for j in 0..40 with s = v { yield s * v + 0.1f }";
    let body = format!(
        "for parallel i in 0..n {{ k = load a[i]\n v = load x[i]\n {term}\n t = load h[k]\n store h[k], t + w }}"
    );
    assert_explains(&task("f32[16]", &body, 1700), &Target::CPU, "written down");
}

const BY_ROW: &str = "sorted by row";

#[test]
fn rows_are_sorted_in_place_of_their_elements() {
    for (bins, body) in [
        ("f32[128]", "for j in 0..8 {\n h[k * 8 + j] <- h[k * 8 + j] + x[i * 8 + j]\n }"),
        // Rows with gaps, that start in the middle of the array.
        ("f32[200]", "if k > 1 { for j in 2..9 {\n h[k * 11 + j + 7] <- h[k * 11 + j + 7] * 0.5f + x[i + j]\n } }"),
        (
            "f32[160]",
            "m = load a[i + 1]\n for parallel j in 0..10 {\n h[k * 10 + j] <- h[k * 10 + j] + x[m + j]
             h[m * 10 + j] <- h[m * 10 + j] - x[i]\n }",
        ),
        // The loop itself makes the operands.
        (
            "f32[128]",
            "for j in 0..8 {\n x[i * 8 + j] <- x[i * 8 + j] * 3.0f\n }
         for j in 0..8 {\n h[k * 8 + j] <- h[k * 8 + j] + x[i * 8 + 7 - j]\n }",
        ),
        ("i8[96]", "for j in 0..6 {\n h[k * 6 + j] <- h[k * 6 + j] * 3 + i\n }"),
    ] {
        let body = with_assignments(&format!("for i in 0..n / 8 {{ k = load a[i]\n {body} }}"));
        assert_explains(&task(bins, &body, 24_000), &SMALL_GPU, BY_ROW);
    }
}

#[test]
fn a_row_whose_index_overflows_is_updated_where_java_does_it() {
    // 715,827,883 * 6 is 2^32 + 2.
    let body = "for i in 0..n / 4 { v = load a[i]\n k = v == 3 ? 715827883 : v
        for j in 0..6 {\n h[k * 6 + j] <- h[k * 6 + j] + x[i + j]\n } }";
    assert_explains(&task("f32[96]", &with_assignments(body), LONG), &SMALL_GPU, BY_ROW);
}

#[test]
fn a_row_out_of_bounds_throws() {
    let body = "for i in 0..n / 4 { k = load a[i]\n for j in 0..8 {\n h[k * 8 + j] <- h[k * 8 + j] + x[i + j]\n } }";
    let case = task("f32[125]", &with_assignments(body), LONG);
    let program = case.compile(&SMALL_GPU, &Options::default());
    assert!(program.explanation.join("\n").contains(BY_ROW));
    assert_eq!(case.run(&program, None).unwrap_err().to_string(), case.expected().unwrap_err().to_string());
}

#[test]
fn the_entries_of_sparse_rows_update_by_index_in_their_order() {
    // The second limits take most entries several times, so the list of updates has no room for them.
    for limits in ["i * 16 + first..i * 16 + last", "first..last * 5"] {
        for (update, wanted) in [
            ("h[k] <- h[k] + x[e] * x[i]", "sorted by index"),
            ("for j in 0..4 {\n h[k * 4 + j] <- h[k * 4 + j] + x[i + j]\n }", BY_ROW),
        ] {
            let body = format!(
                "for t in 0..2 {{ for i in 0..n / 16 {{ first = load a[i]\n last = load a[i + 1]
                 for e in {limits} {{ k = load a[e]\n {update}\n }} }}\n x[t] <- h[1]\n }}"
            );
            let program = assert_explains(&task("f32[64]", &with_assignments(&body), 9000), &SMALL_GPU, wanted);
            assert!(program.explanation.join("\n").contains("sorted only once"));
        }
    }
}

#[test]
fn clamped_windows_around_loaded_places_are_sorted() {
    let body = "for i in 0..n / 2 { k = load a[i]\n for j in max(k * 60 - 2, 0)..min(k * 60 + 3, 901) {
        h[j] <- h[j] + x[i]\n } }";
    assert_explains(&task("f32[901]", &with_assignments(body), 8000), &SMALL_GPU, "sorted by index");
}

#[test]
fn each_element_collects_what_overlapping_windows_add_to_it() {
    for (loops, index) in [
        ("for i in 0..1000 { for j in 0..20 {", "i * 7 + j"),
        ("for i in 3..140 { for j in 1..140 {", "i + j"),
        ("for i in 0..150 { for j in 0..120 {", "200 - i + j * 3"),
        ("for i in 0..1000 { for j in 0..20 {", "i + 19 - j"),
        (
            "for c in 0..3 { for i in 0..30 { for p in 0..25 { for j in 0..3 { for q in 0..3 {",
            "(i * 2 + j) * 60 + p * 2 + q",
        ),
    ] {
        let ends = "}".repeat(loops.matches('{').count());
        let body = format!("{loops}\n h[{index}] <- h[{index}] * 0.75f + x[i * 3 + j]\n {ends}");
        assert_explains(&task("f32[7100]", &with_assignments(&body), 3100), &SMALL_GPU, "collects its own updates");
    }
}

#[test]
fn a_value_is_on_its_way_before_its_key_is_checked() {
    let text = "function sums(n: i32, m: i32, bins: i32) {
        global keys: i32[n]
        global offsets: i32[bins]
        global values: i32[m]
        global sums: i32[n]
        for parallel i in 0..n {
            key = load keys[i]
            old = load offsets[key * key >>> 24]
            value = load values[i * i]
            store sums[i], old + value
        }
    }";
    // The early load must not reach past `values` when the check after it is going to fail.
    let case = Case::new(text, &[40, 100, 255]);
    let program = case.compile(&SMALL_GPU, &Options::default());
    let kernel = program.kernels[0].to_string();
    assert_eq!(kernel.split("check").next().unwrap().matches("load").count(), 2, "{kernel}");
    assert_eq!(case.run(&program, None).unwrap_err(), case.expected().unwrap_err());
}

#[test]
fn each_element_collects_what_its_neighbours_add_to_it() {
    for body in [
        "for i in 0..n - 1 {\n h[i] <- h[i] * 0.5f + x[i]\n h[i + 1] <- h[i + 1] * 0.75f - x[i]\n }",
        "for i in 1..n / 3 {\n h[2 * i + 3] <- h[2 * i + 3] + x[i]\n h[2 * i - 2] <- h[2 * i - 2] * x[i]
         h[2 * i + 1] <- h[2 * i + 1] * 0.5f\n h[2 * i] <- h[2 * i] - x[i]\n a[i] <- i\n }",
        "for i in 0..140 { for j in 1..150 { p = i * 151 + j\n k = load a[p]\n if k > 3 {\n h[p + 151] <- h[p + 151] * x[p]
         h[p] <- h[p] + x[p]\n h[p - 1] <- h[p - 1] * 0.5f + x[p]\n } } }",
    ] {
        assert_explains(&task("f32[n]", &with_assignments(body), 50_000), &SMALL_GPU, "update their neighbours");
    }
}

#[test]
fn of_the_stores_to_one_element_the_last_counts() {
    let body = "for i in 0..n { k = load a[i]\n v = load x[i]\n store h[k * 2], v
        if v < 0.3f { store h[(k + i) % 40], -v } }";
    assert_explains(&task("f32[41]", body, LONG), &SMALL_GPU, "the last of the stores");
}

#[test]
fn a_marked_loop_that_carries_a_value_or_ends_early_keeps_all_its_updates() {
    let row = "for j in 0..8 {\n h[k * 8 + j] <- h[k * 8 + j] + x[i + j] * w\n }";
    for body in [
        format!("r = for parallel i in 0..n / 4 with w = 1.0f {{ k = load a[i]\n {row}\n yield w * 0.999f }}"),
        format!(
            "block done {{ for parallel i in 0..n / 4 {{ k = load a[i]\n w = load x[i]\n {row}
             if i > 3000 & k == 3 {{ exit done }} }} }}"
        ),
        "block done { for parallel i in 0..n { k = load a[i]\n h[k] <- h[k] + x[i]\n if i > 3000 & k == 3 { exit done } } }"
            .into(),
    ] {
        let case = task("f32[128]", &with_assignments(&body), LONG);
        case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
    }
}

#[test]
fn counts_in_longs_carry_into_their_high_halves() {
    // Each copy of the first bin passes 2^32.
    let body = "for parallel i in 0..n { k = i % 999 == 0 ? i % 4000 : 0\n t = load h[k]\n store h[k], t + 16777215L }";
    assert_explains(&task("i64[4000]", body, 9000), &SMALL_GPU, "1 histograms");
}
