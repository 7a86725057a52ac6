//! Loops whose order cannot be seen, or matters for one trip only, run on many threads and give the result of the order.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::interpret::Stop;
use updraft_ir::{Stmt, Target};
use updraft_outline::{Options, Program};

/// Longer than the shortest loop that gets kernels of its own without `@Parallel`.
pub const LONG: i32 = 17_001;

pub fn task(body: &str, n: i32) -> Case {
    let arrays = "global a: i32[n]\n global b: i32[n]\n global x: f32[n]\n global y: f32[n]\n global z: f64[4]";
    Case::new(&format!("function t(n: i32) {{\n {arrays}\n {body}\n }}"), &[n])
}

pub fn assert_explains(body: &str, n: i32, wanted: &str) -> Program {
    let case = task(body, n);
    let expected = case.expected().unwrap();
    case.assert_gives(&expected, &Target::CPU, &Options::default());
    let program = case.assert_gives(&expected, &SMALL_GPU, &Options::default());
    let report = program.explanation.join("\n");
    assert!(report.contains(wanted) && program.notices.is_empty(), "wanted `{wanted}` for\n{body}\ngot\n{report}");
    program
}

#[test]
fn carried_counts_and_extremes_are_combined_in_any_order() {
    for body in [
        "s = for parallel i in 0..n with t = 5 { v = load a[i]\n store b[i], v\n yield v > 3 ? t - v : t }\n store a[0], s",
        "s = for parallel i in 0..n with t = 0.5f { v = load x[i]\n yield min(t, v) }\n store y[0], s",
        "s = for parallel i in 0..n / 20 with t = 1 { r = for j in 0..20 with u = t { v = load a[i * 20 + j]\n yield u ^ v }
         yield r }\n store b[0], s",
        "for parallel i in 0..n { v = load a[i]\n s = load b[0]\n store b[0], s + v }",
    ] {
        assert_explains(body, 700, "privatised 1 reductions");
    }
    let unmarked = "s = for i in 0..n with t = 0 { v = load a[i]\n yield t + v }\n store b[0], s";
    assert_explains(unmarked, LONG, "privatised 1 reductions");
    for marking in ["parallel", ""] {
        let in_a_cell = format!("for {marking} i in 0..n {{ v = load a[i]\n s = load b[0]\n store b[0], s + v }}");
        assert_explains(&in_a_cell, LONG, "privatised 1 reductions");
    }
    let ended_by_data =
        "m = load b[1]\n s = for i in 0..m * 1000 with t = 0 { v = load a[i]\n yield t + v }\n store b[0], s";
    assert_explains(ended_by_data, LONG, "privatised 1 reductions");
    assert_explains("for i in 0..n { v = load a[i]\n s = load b[v & 7]\n store b[v & 7], s + 1 }", LONG, "only counts");
}

#[test]
fn a_float_sum_and_a_value_that_is_seen_keep_their_order_within_one_group() {
    for body in [
        "s = for i in 0..n with t = 0.0f { v = load x[i]\n yield t + v }\n store y[0], s",
        "s = for i in 0..n with t = 0 { v = load a[i]\n yield t * 3 + v }\n store b[0], s",
    ] {
        assert_explains(body, 700, "1 iterations run as: tile group=1,");
    }
    let running = "s = for i in 0..n with t = 0 { v = load a[i]\n store b[i], t\n yield t + v }";
    assert_explains(running, 700, "1 iterations each get a group");
}

#[test]
fn the_best_trip_wins_with_ties_nans_and_zeros_as_in_order() {
    // Sixteen values repeat. In turn: all are numbers, zeros of both signs are best, some are NaN, and all are.
    let terms =
        ["f32(v)", "f32(v < 8 ? v & 1 : 0) * (i % 3 == 0 ? 0.0f : -0.0f)", "sqrt(f32(v - 4))", "sqrt(f32(v - 99))"];
    let terms = terms.into_iter().map(|term| (term, "0.0f - 1.0f")).chain([("v - 8", "3"), ("f64(v) - 7.0", "0.5")]);
    for (term, first) in terms.chain([("f32(v)", "99.0f"), ("sqrt(f64(v - 99))", "0.5")]) {
        for test in ["best < w", "best <= w", "w < best", "w <= best & v != 0"] {
            let body = format!(
                "top, at = for parallel i in 3..n with best = {first}, place = -1 {{
                    v = load a[i]\n w = {term}\n c = {test}\n yield c ? w : best, c ? i * 2 : place
                }}\n store z[0], f64(top)\n store b[0], at"
            );
            assert_explains(&body, 150, "privatised 1 reductions");
        }
    }
}

#[test]
fn the_last_trip_to_write_wins() {
    for body in [
        "for parallel i in 0..n { store b[0], i }",
        "for parallel i in 0..n { v = load a[i]\n if v == 3 { store b[1], i\n store y[0], f32(i) } }",
        "for parallel i in 0..n { v = load a[i]\n if v == 99 { store b[1], i } }",
        "for parallel i in 0..n { v = load a[i]\n store x[i], 1.0f\n if v == 3 { store b[1], i }\n if v == 4 { store y[0], f32(i) } }",
        "for parallel i in 0..n / 20 { for j in 0..20 { v = load a[i * 20 + j]\n if v == 3 { store b[0], i * 100 + j } } }",
        "s = for parallel i in 0..n with t = -1 { v = load a[i]\n yield v == 3 ? i : t }\n store b[0], s",
    ] {
        assert_explains(body, 300, "privatised");
    }
}

#[test]
fn few_points_share_out_the_search_for_their_last_writers() {
    let body = "for parallel e in 0..3 { w = load a[e]\n for parallel i in 0..4 { for j in i..n {
        v = load a[j]\n if v + i == w { store b[e], i * 1000 + j } } } }";
    assert_explains(body, 300, "3 x 4 iterations");
}

#[test]
fn the_first_trip_to_leave_wins() {
    for wanted in [3, 99] {
        let body = format!(
            "block out {{ for parallel i in 2..n {{ v = load a[i]\n if v == {wanted} {{ store b[0], i\n exit out }} }} }}"
        );
        assert_explains(&body, 300, "the first iteration that leaves");
    }
}

#[test]
fn an_independent_loop_around_a_long_one_is_what_runs_in_parallel() {
    let body = "for r in 0..n { s = for i in 0..n with t = r { v = load a[i]\n yield t ^ v }\n store b[r], s }";
    assert_eq!(task(body, LONG).compile(&Target::H100, &Options::default()).kernels.len(), 1);
}

#[test]
fn rows_are_searched_by_several_threads() {
    let body = "for parallel r in 0..2 { block out { for i in r..n { v = load a[i]\n if v + i > 250 { store b[r], i\n exit out } } } }";
    assert_explains(body, 300, "cooperate");
}

#[test]
fn a_very_long_row_is_cut_into_runs() {
    let body = "for parallel r in 0..n / 60000 { s = for i in 3..n with t = r { v = load a[i]\n yield t + v }\n store b[r], s }";
    let (case, gpu) = (task(body, 66_000), Target { compute_units: 2, ..Target::H100 });
    let program = case.assert_gives(&case.expected().unwrap(), &gpu, &Options::default());
    assert!(program.explanation.iter().any(|line| line.contains("1 x 17 iterations")), "{:?}", program.explanation);
}

#[test]
fn a_loop_with_checks_runs_in_parallel_and_reports_its_first_exception() {
    for body in [
        "s = for i in 0..n with t = 0 { v = load a[i + 100]\n yield t + v }\n store b[0], s",
        "for i in 0..n { v = load a[i]\n check i < 9000 | v != 3, i\n w = load x[v * i / 3]\n store y[i], w }",
        "for parallel i in 0..n { v = load a[i]\n w = load x[v * i / 9]\n store y[i], w }",
        "for i in 0..n / 8 { s = for j in 0..8 with t = 0.0f { v = load a[i * 8 + j]\n w = load x[v * i]\n yield t + w }
            store y[i], s }",
        "s = for i in 0..n with t = n - 900 { v = load a[i]\n w = load a[v * i / 9]\n if w > 9 { store b[t], i }
            yield w > 9 ? t + 1 : t }",
    ] {
        let case = task(body, LONG);
        for target in [SMALL_GPU, Target::CPU] {
            let program = case.compile(&target, &Options::default());
            let (Err(Stop::Thrown(expected)), Err(Stop::Thrown(actual))) = (case.expected(), case.run(&program, None)) else {
                panic!("both must throw in {body}");
            };
            assert_eq!(actual, expected, "{body}");
            let is_shared = program.kernels.iter().any(|kernel| kernel.group_size != Some([1; 3]));
            assert!(is_shared || target == Target::CPU, "{body}");
        }
    }
}

#[test]
fn rows_and_columns_are_told_apart() {
    let independent = |inner: &str| {
        let text = format!(
            "function t(n: i32) {{\n global a: i32[n * n]\n for parallel i in 1..2 {{ for j in i + 1..n {{\n {inner} }} }} }}"
        );
        let case = Case::new(&text, &[40]);
        let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
        program.explanation.iter().any(|line| line.contains("independent"))
    };
    assert!(independent("store a[i * n + j], j\n store a[j * n + i], j"));
    assert!(independent("v = load a[j * n + n - 2]\n store a[j * n + n - 1], v"));
    assert!(independent("v = load a[(n - 1) * n + j]\n store a[i * n + j], v"));
    assert!(!independent("v = load a[j * n - 1]\n store a[j * n + n - 1], v + 1"));
    assert!(!independent("v = load a[n + j - 1]\n store a[i * n + j], v + 1"));
}

#[test]
fn a_program_for_a_short_loop_does_not_serve_a_long_one() {
    let body = "for i in 0..n { store b[i], i }";
    assert!(!task(body, 10).compile(&SMALL_GPU, &Options::default()).accepts(&task(body, LONG).arguments));
}

#[test]
fn a_loop_up_to_a_loaded_position_is_counted() {
    let body = "for parallel r in 0..2 { last = load a[0]\n s: f32 = block out { loop again with j = 0, t = 0.0f {
        if j > last * 9 { exit out t }\n v = load x[j]\n exit again j + 1, t + v }\n unreachable }\n store y[r], s }";
    assert_explains(body, 200, "cooperate");
}

#[test]
fn the_place_of_the_best_element_may_be_all_that_is_carried() {
    let body =
        "at = for parallel i in 1..n with best = 0 { v = load a[i]\n w = load a[best]\n yield w < v ? i : best }";
    assert!(!assert_explains(&format!("{body}\n store b[0], at"), 300, "privatised").can_fail());
}

#[test]
fn running_totals_and_filters_are_scanned() {
    for trip in [
        "store b[i], t\n yield t + v",
        "store a[i], max(t, v * i)\n yield max(t, v * i)",
        "r = v == 3 ? i : t + v\n store b[i], r\n yield r",
        "store b[i], t\n yield v == 15 & i % 97 == 0 ? i : t",
        "if v > 9 { store b[t], i }\n yield v > 9 ? t + 1 : t",
        "if v > 9 { store b[t + 1], i\n store y[t], f32(v) }\n yield v > 9 ? t + 1 : t",
        "if v > 12 { store b[2 * t], i\n store b[2 * t + 1], v }\n yield v > 12 ? t + 1 : t",
        "r: i32 = if v > 5 { w = load x[v]\n if w < 0.7f { store b[t], i }\n yield w < 0.7f ? t + 1 : t } else { yield t }\n yield r",
        "r = for j in 0..v & 3 with u = t { w = load x[j + v]\n if w < 0.6f { store b[u], i }\n yield w < 0.6f ? u + 1 : u }\n yield r",
        "for j in 0..v & 1 { store b[t + j], i }\n yield t + (v & 1)",
    ] {
        let body = format!("s = for i in 2..n with t = 1 {{ v = load a[i]\n {trip} }}\n store z[0], f64(s)");
        assert_explains(&body, LONG, "found by a scan");
    }
    for body in [
        "for i in 0..n - 1 { t = load b[i]\n v = load a[i]\n store b[i + 1], t + v }",
        "for parallel i in 1..n { t = load a[i - 1]\n v = load a[i]\n store a[i], t + v }",
        "p, q = for i in 0..n with low = 0, high = 0 { v = load a[i]\n if v < 8 { store b[low], i } else { store y[high], f32(i) }
            yield v < 8 ? low + 1 : low, v < 8 ? high : high + 1 }",
    ] {
        assert_explains(body, LONG, "found by a scan");
    }
}

#[test]
fn a_cursor_that_stays_or_goes_back_is_no_append() {
    for trip in [
        "store b[t], i\n yield v > 9 ? t + 1 : t",
        "if v > 9 { store b[t], i }\n yield v > 9 ? t + 1 : t - i32(v == 0)",
    ] {
        let case = task(&format!("s = for i in 0..n with t = 99 {{ v = load a[i]\n {trip} }}"), LONG);
        let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
        assert!(!program.explanation[0].contains("scan"), "{trip}");
    }
}

#[test]
fn few_points_compute_their_distances_beforehand() {
    let body = "for parallel q in 0..n / 20 { least = for p in 0..n / 20 with m = 99.0f {
        d = for k in 0..n / 20 with s = 0.0f { u = load x[q * 20 + k]\n v = load x[p * 19 + k]\n yield s + u * v }
        yield min(m, d) }\n store y[q], least }";
    assert_explains(body, 400, "20 x 20 iterations");
}

#[test]
fn one_thread_loses_no_update_of_a_small_parallel_loop() {
    let text = "function t(n: i32) {\n global x: i32[n]\n global sum: i32[1] reduce\n loop again {
        for parallel i in 0..n { v = load x[i]\n s = load sum[0]\n store sum[0], s + v }
        total = load sum[0]\n if total < 2000 { exit again } } }";
    let case = Case::new(text, &[40]);
    let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
    assert_eq!(program.kernels.len(), 1);
}

#[test]
fn a_new_vector_in_a_solvers_loop_is_filled_in_parallel() {
    let steps = "private next: i32[300] temporary
        for step in 0..3 {
            for i in 0..300 { s = for j in 0..n with t = 0 { v = load b[j]\n yield t + v * (i ^ j) }\n store next[i], s }
            for i in 0..300 { v = load next[i]\n store b[i], v }
        }";
    assert_explains(steps, 300, "300 iterations run as");
}

#[test]
fn blocks_inside_a_triangle_load_whole_packs() {
    for others in ["0..i", "i + 1..n"] {
        let body = format!(
            "s = for i in 0..n with t = 0 {{ u = load x[i]\n r = for j in {others} with c = t {{ v = load x[j]
             yield u < v ? c + j : c }}\n yield r }}\n store b[0], s"
        );
        let program = assert_explains(&body, 600, "privatised 1 reductions");
        let mut is_wide = |stmt: &Stmt| matches!(stmt, Stmt::Op(op) if op.results.len() == 4);
        assert!(program.kernels.iter().any(|kernel| kernel.body.any(&mut is_wide)), "{others}");
    }
}
