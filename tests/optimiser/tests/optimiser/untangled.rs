//! Long loops whose iterations do depend on each other are taken apart, and give the result of their order.

use crate::common::{Case, SMALL_GPU, with_assignments};
use crate::unordered::{LONG, assert_explains, task};
use updraft_ir::Stmt;
use updraft_ir::interpret::Stop;
use updraft_outline::Options;

const BY_RUNS: &str = "the state at the start of each run of iterations is found first";

fn carrying(first: &str, next: &str) -> String {
    format!("s = for i in 0..n with t = {first} {{ v = load a[i]\n w = load x[i]\n {next} }}")
}

#[test]
fn states_that_compose_need_no_rounds_of_guesses() {
    for next in
        ["yield t * 31 + v", "store b[i], t\n yield v == 3 ? i32(t == 0) : t", "store b[i], t * t\n yield v - t * 7"]
    {
        let program = assert_explains(&format!("{}\n store b[0], s", carrying("1", next)), LONG, BY_RUNS);
        assert!(!program.explanation.join("\n").contains("the host repeats it"), "{next}");
    }
}

#[test]
fn a_state_that_depends_on_no_data_is_computed_by_each_iteration() {
    let body = carrying("1", "store b[i], t * t\n yield 5 - t * 7");
    assert_explains(&format!("{body}\n store b[0], s"), LONG, "each iteration computes its own seed");
}

#[test]
fn states_that_fade_are_guessed() {
    assert_explains(&carrying("0.0f", "store y[i], t\n yield t * 0.5f + w"), LONG, BY_RUNS);
    assert_explains(&carrying("0", "u = load a[t * 16 + v]\n store b[i], u\n yield u"), LONG, BY_RUNS);
    let filter = "for i in 3..n {\n y[i] <- x[i] + y[i - 1] * 0.5f - y[i - 3] * 0.25f\n }";
    assert_explains(&with_assignments(filter), LONG, BY_RUNS);
    let best_run = "s, r = for i in 0..n with t = 0, top = 0 { v = load a[i]\n u = max(t + v - 8, 0)
        yield u, max(top, u) }\n store b[0], r";
    assert_explains(best_run, LONG, "can be combined in any order");
}

#[test]
fn sums_that_pass_through_a_short_loop_are_not_guessed() {
    let sums = "p, q = for i in 0..n with s = 0.0f, t = 0.0f { w = load x[i]
        c, d = for k in 0..2 with e = s, f = t { u = (k == 0 ? e : f) + w\n yield k == 0 ? u : e, k == 1 ? u : f }
        yield c, d }\n store y[0], p\n store y[1], q";
    let report = task(sums, LONG).compile(&SMALL_GPU, &Options::default()).explanation.join("\n");
    assert!(!report.contains(BY_RUNS), "{report}");
}

#[test]
fn a_state_that_never_fades_is_followed_in_order_with_a_notice() {
    let case = task(&carrying("0.0f", "store y[i], t\n yield t * 0.99999f + w"), LONG);
    let program = case.compile(&SMALL_GPU, &Options::default());
    let (arrays, notices) = case.observe(&program, None, true).unwrap();
    assert!(arrays == case.expected().unwrap());
    assert!(notices.iter().any(|notice| notice.contains("do not forget")), "{notices:?}");
}

#[test]
fn only_the_true_state_can_fail_a_check() {
    // The guess of 0 at the start of a run would be out of bounds, but the true state is never 0 after the first trip.
    let safe = task(&carrying("0", "u = load a[i > 0 ? t - 1 : 0]\n store b[i], u\n yield (u ^ v) + 1"), LONG);
    safe.assert_gives(&safe.expected().unwrap(), &SMALL_GPU, &Options::default());
    let failing = task(&carrying("0", "u = load a[t + i]\n store b[i], u\n yield (t * 2 + v) & 63"), LONG);
    let program = failing.compile(&SMALL_GPU, &Options::default());
    assert!(program.explanation.join("\n").contains(BY_RUNS));
    assert!(matches!(failing.run(&program, None), Err(Stop::Thrown(_))));
}

#[test]
fn each_key_takes_its_iterations_in_order() {
    let nearest = "for i in 0..n { k = load a[i]\n w = load x[i]\n d = load y[k * 9 + i % 7]
        if w < d { store y[k * 9 + i % 7], w\n store b[k * 9 + i % 7], i } }";
    assert_explains(nearest, LONG, "sorted by the element that they work on");
}

#[test]
fn both_elements_of_a_pair_keep_the_order_of_their_sums() {
    for others in ["i + 1..n", "0..i"] {
        let pairs = format!(
            "for i in 0..n {{\n for j in {others} {{\n y[i] <- y[i] + x[i] * x[j]\n y[j] <- y[j] - x[i]\n }} }}"
        );
        assert_explains(&with_assignments(&pairs), 200, "each element of a pair takes its own updates");
    }
}

#[test]
fn scores_are_computed_before_the_loop_that_needs_them_in_order() {
    let smoothed = "s = for i in 0..n / 2 with t = 0.0f {
        r = for j in 0..n / 2 with u = 0.0f { w = load x[i + j]\n yield u + w }\n yield t * 0.5f + r }\n store y[0], s";
    assert_explains(smoothed, 300, "computed beforehand");
}

#[test]
fn the_best_pair_is_searched_for_though_the_loop_stores_it() {
    let closest = "s = for i in 0..n with t = 9.0f { r = for j in i + 1..n with u = t {
        p = load x[i]\n q = load x[j]\n d = abs(p - q)\n if d < u { store b[0], i\n store b[1], j }
        yield d < u ? d : u }\n yield r }";
    assert_explains(closest, 200, "searched for in any order");
}

#[test]
fn a_cell_that_earlier_cells_improve_is_found_by_many_threads() {
    let longest = "for i in 0..n { for j in 0..i { p = load a[i]\n q = load a[j]\n c = load b[j]\n d = load b[i]
        if q < p & d <= c { store b[i], c + 1 } } }";
    assert_explains(longest, 300, "cooperate");
}

#[test]
fn a_long_loop_moves_inside_a_short_one_that_is_independent() {
    let column_sums = "for i in 0..n / 20 {\n for j in 0..20 {\n y[j] <- y[j] + x[i * 20 + j]\n } }";
    assert_explains(&with_assignments(column_sums), LONG, "moved inside the parallel loop");
}

#[test]
fn a_state_sees_what_its_iteration_stored_through_another_view() {
    let head = "function t(n: i32) {\n global a: i32[n]\n global view: i32[n]\n global b: i32[1]";
    for next in ["t * 31 + w", "t + w"] {
        let body = format!(
            "s = for i in 0..n with t = 0 {{ v = load a[i]\n store view[i], v + t\n w = load a[i]\n yield {next} }}"
        );
        let mut case = Case::new(&format!("{head}\n {body}\n store b[0], s }}"), &[LONG]);
        case.arguments.buffers[..2].iter_mut().for_each(|facts| facts.alias_class = Some(0));
        let explanation = case.compile(&SMALL_GPU, &Options::default()).explanation.join("\n");
        assert!(!explanation.contains(BY_RUNS) && !explanation.contains("scan"), "{explanation}");
    }
}

#[test]
fn iterations_at_one_distance_go_in_parallel() {
    for (distance, loops) in [("-w", "0..n - 900"), ("w", "900..n"), ("(w - 300)", "900..n - 900"), ("40", "40..n")] {
        let body = format!(
            "for t in 0..3 {{ v = load a[t]\n w = v * 50\n for i in {loops} {{\n y[i] <- y[i] * 0.5f + y[i - {distance}]\n }} }}"
        );
        assert_explains(&with_assignments(&body), 19_000, "at one distance");
    }
    let knapsack = "w = load a[0]\n for i in 0..n - 99 {\n b[n - 1 - i] <- max(b[n - 1 - i], b[n - 1 - i - w] + 3)\n }";
    assert_explains(&with_assignments(knapsack), LONG, "at one distance");
}

#[test]
fn sums_of_rows_and_of_columns_get_loops_of_their_own() {
    let both = "for i in 0..130 { s = for j in 0..130 with t = 0 {\n y[j] <- y[j] + x[i * 130 + j]
        v = load a[i * 130 + j]\n yield t * 3 + v }\n store b[i], s }";
    assert_explains(&with_assignments(both), LONG, "get loops of their own");
}

/// Makes `a` and `b` rise, with repeated and with common elements.
const SORTED: &str = "p, q = for i in 0..n with s = 0, t = 0 { v = load a[i]\n w = load b[i]
    store a[i], s\n store b[i], t\n yield s + v, t + (w >> 1) }";

fn assert_walks(body: &str, n: i32) {
    for (start, notices) in [(SORTED, Some(0)), ("", None)] {
        let case = task(&format!("{start}\n {body}"), n);
        let program = case.compile(&SMALL_GPU, &Options::default());
        assert!(program.explanation.join("\n").contains(BY_RUNS), "{:#?}", program.explanation);
        let (arrays, told) = case.observe(&program, None, true).unwrap();
        assert!(arrays == case.expected().unwrap(), "{body}");
        assert!(notices.is_none_or(|count| told.len() == count), "{told:?}");
    }
}

#[test]
fn merges_and_intersections_start_each_run_by_a_bisection() {
    for step in [
        "store y[k], f32(min(u, v))\n exit again u <= v ? i + 1 : i, u <= v ? j : j + 1, k + 1",
        "if u == v { store y[k], f32(i) }\n exit again u <= v ? i + 1 : i, v <= u ? j + 1 : j, u == v ? k + 1 : k",
    ] {
        let merge = format!(
            "ends: i32, count: i32 = block done {{ loop again with i = 0, j = 3, k = 0 {{
                if n / 2 <= i {{ exit done i + j * 3, k }}\n if n / 2 <= j {{ exit done i - j, k }}
                u = load a[i]\n v = load b[j]\n {step} }}\n unreachable }}
             store z[0], f64(ends)\n store z[1], f64(count)"
        );
        assert_walks(&merge, LONG);
    }
}

#[test]
fn a_search_that_goes_on_from_the_last_starts_each_run_by_a_bisection() {
    let bounded = "r = for i in 0..n with c = 0 { u = load b[i]\n f: i32 = block found {
        for j in c..n - 1 { v = load a[j + 1]\n if u < v { exit found j } }\n yield max(c, n - 1) }
        store y[i], f32(f)\n yield f }";
    assert_walks(bounded, 9000);
    let window = "r = for i in 0..n with c = 0 { u = load a[i]\n f: i32 = block found {
        loop again with j = c { v = load a[j]\n if u - v < 40 { exit found j }\n exit again j + 1 }\n unreachable }
        store y[i], f32(f)\n yield f }";
    assert_walks(window, 9000);
}

#[test]
fn two_variables_that_come_towards_each_other_count_a_loop() {
    let reverse = "block done { loop again with i = 2, j = n - 1 { if j <= i { exit done }
        u = load a[i]\n v = load a[j]\n store a[i], v\n store a[j], u\n exit again i + 1, j - 1 }\n unreachable }";
    [4000, 4001].into_iter().for_each(|n| _ = assert_explains(reverse, n, "its iterations are independent"));
}

#[test]
fn the_arrays_of_an_iteration_are_filled_beforehand() {
    let weights = "private w: f32[20] temporary\n for i in 0..n / 20 {
        s = for k in 0..20 with t = 0.0f { v = load x[i * 20 + k]\n store w[k], v * v\n yield t + v }
        for k in 0..20 {\n y[k] <- y[k] + w[19 - k] / s\n } }";
    assert_explains(&with_assignments(weights), LONG, "computed beforehand");
}

#[test]
fn a_cursor_that_inner_loops_move_is_found_by_a_scan() {
    let varints = "r = for i in 0..n / 6 with c = 0 { v = load a[i]\n e: i32, last: i32 = block done {
        loop again with k = c, w = (v << (i & 31)) { if ult(w, 128) { exit done k, w }
        store b[k], w & 127\n exit again k + 1, w >>> 7 }\n unreachable }\n store b[e], last\n yield e + 1 }";
    assert_explains(varints, 24_000, "found by a scan");
    let pairs = "r = for i in 0..180 with c = 0 { for parallel j in i + 1..180 {\n y[c + j - i - 1] <- x[i] - x[j]\n }
        yield c + 179 - i }";
    assert_explains(&with_assignments(pairs), LONG, "found by a scan");
}

#[test]
fn a_parser_on_one_thread_gets_a_notice() {
    let parser = "block done { loop again with i = 0 { if n <= i { exit done }\n v = load a[i]
        store b[v], i\n exit again v < 3 ? i + 20 : i + 1 }\n unreachable }";
    let notices = |n| task(parser, n).compile(&SMALL_GPU, &Options::default()).notices;
    assert!(notices(1 << 22).iter().any(|notice| notice.contains("much work on one thread")));
    assert!(notices(1000).is_empty());
}

#[test]
fn adjacent_loads_are_joined_past_the_checks_of_a_gather() {
    let lines = (0..4).map(|k| format!("k{k} = load a[4 * i + {k}]\n v{k} = load x[k{k}]\n")).collect::<String>();
    let program = assert_explains(
        &format!("for parallel i in 0..n / 4 {{ {lines} store y[i], v0 + v1 * v2 - v3 }}"),
        4000,
        "remains",
    );
    assert!(program.kernels[0].body.any(&mut |stmt| matches!(stmt, Stmt::Op(op) if op.results.len() == 4)));
}

#[test]
fn a_loop_that_appends_only_while_there_is_room_is_a_scan() {
    const SCAN: &str = "found by a scan";
    for cap in ["n / 9", "n"] {
        let guarded = format!("if (v > 9) & (t < {cap}) {{ store b[t], i }}\n yield (v > 9) & (t < {cap}) ? t + 1 : t");
        assert_explains(&format!("{}\n store y[0], f32(s)", carrying("0", &guarded)), LONG, SCAN);
        let leaving = format!(
            "r: i32 = block full {{ s = for i in 0..n with t = 0 {{ if {cap} <= t {{ exit full t }}
                v = load a[i]\n if v > 9 {{ store b[t], i }}\n yield v > 9 ? t + 1 : t }}\n yield s }}\n store y[0], f32(r)"
        );
        assert_explains(&leaving, LONG, SCAN);
    }
    // These see the count where there is no room, or step over the cap.
    for (seen, step) in [("store y[i], f32(t)", 1), ("", 2)] {
        let next =
            format!("{seen}\n if (v > 9) & (t < 901) {{ store b[t], i }}\n yield (v > 9) & (t < 901) ? t + {step} : t");
        let case = task(&format!("{}\n store z[0], f64(s)", carrying("0", &next)), LONG);
        let program = case.compile(&SMALL_GPU, &Options::default());
        assert!(case.observe(&program, None, true).unwrap().0 == case.expected().unwrap(), "{next}");
    }
}

#[test]
fn what_a_loop_reads_from_a_table_that_it_changes_is_found_beforehand() {
    for body in [
        // Both ends of an edge take the next place in their lists.
        "for i in 0..n { c = load a[i]\n u = c * 199 + i % 199\n p = load b[u]\n store b[u], p + 1\n store y[(u * 999 + p) % n], f32(i)
         v = (u + i) % 4000\n q = load b[v]\n store b[v], q + 1\n store y[(v * 999 + q) % n], f32(-i) }",
        // The first iterations with each key are listed.
        "r = for i in 0..n with c = 0 { u = load a[i]\n k = (u + i) % 5000\n seen = load b[k]
         d: i32 = if seen < 17 { store y[c], f32(i)\n store b[k], seen + 3\n yield c + 1 } else { yield c }\n yield d }
         store z[0], f64(r)",
        // A total starts again, and another element is only read.
        "for i in 0..n { c = load a[i]\n u = c * 199 + i % 199\n w = load x[i]\n if w < 0.26f { store y[u + 1], w }\n t = load y[u]
         store y[u], t + w\n s = load y[u * 2]\n store b[i], i32(s) }",
        "for i in 0..n / 16 { first = load a[i]\n for e in i * 16 + first..i * 16 + 16 { c = load a[e]\n u = c * 199 + i % 199\n p = load b[u]
         store b[u], p + 1\n store y[(u * 999 + p) % n], f32(i) } }",
    ] {
        assert_explains(body, LONG, "is found beforehand, element by element");
    }
}

/// Asserts the result on a GPU, that `wanted` is explained, and that no loop falls back to one thread.
fn assert_stays_parallel(body: &str, n: i32, wanted: &str) {
    let case = task(body, n);
    let program = case.compile(&SMALL_GPU, &Options::default());
    let (report, (arrays, told)) = (program.explanation.join("\n"), case.observe(&program, None, true).unwrap());
    assert!(arrays == case.expected().unwrap(), "{body}\n{report}");
    assert!(report.contains(wanted) && told.is_empty() && program.notices.is_empty(), "{body}\n{report}\n{told:?}");
}

fn contest(wins: &str) -> String {
    format!(
        "e, p, k, r = for i in 0..n with empty = 1, place = -1, key = 99, rest = 0.0f {{ v = load a[i]\n w = load x[i]
        counts = i % 3 == 1\n wins = counts & ((empty != 0) | {wins})\n store b[i], place
        yield counts ? 0 : empty, wins ? i : place, wins ? v : key, wins ? w : rest }}\n store y[0], r + f32(p + k + e)"
    )
}

#[test]
fn the_best_by_any_order_is_found_by_a_tournament() {
    assert_stays_parallel(&contest("(key < v) | (key == v) & (w < rest)"), LONG, BY_RUNS);
    assert_stays_parallel(&contest("(v <= key) & ((v < key) | (rest <= w))"), LONG, BY_RUNS);
}

#[test]
fn a_comparison_that_is_no_order_still_gives_the_result_of_the_loop() {
    let case = task(&contest("(((v - key) & 15) == 1) & (rest < w + 0.9f)"), LONG);
    case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
}

#[test]
fn the_element_before_is_loaded_again() {
    let changes = "g, p = for i in 2..n with c = 0, last = 3 { v = load a[i]\n if last != v { store b[c], last }
        yield last != v ? c + 1 : c, last != v ? v : last }\n store y[0], f32(g * 16 + p)";
    assert_explains(changes, LONG, "computed again there");
    assert_explains(changes, LONG, "found by a scan");
}

#[test]
fn a_filter_in_place_reads_a_copy_unless_its_cursor_is_ahead() {
    let filter = |first: i32| {
        let next = "if v > 5 { store a[t], v + 1 }\n yield v > 5 ? t + 1 : t";
        format!("s = for i in 0..n - 9 with t = {first} {{ v = load a[i]\n {next} }}\n store b[0], s")
    };
    assert_explains(&filter(0), LONG, "reads a copy");
    let ahead = task(&filter(3), LONG);
    ahead.assert_gives(&ahead.expected().unwrap(), &SMALL_GPU, &Options::default());
}

#[test]
fn pieces_that_a_search_ends_are_taken_in_parallel() {
    let search = |name: &str, from: &str, stop: &str| {
        format!(
            "{name}: i32 = block at_{name} {{ for j in {from}..n {{ v = load a[j]\n if {stop} {{ exit at_{name} j }} }}
             yield max({from}, n) }}"
        )
    };
    let runs = format!("u = load a[i]\n {}", search("end", "i", "v >> 3 != u >> 3"));
    let words = |last_letter: &str| {
        let start = search("start", "i", &format!("(v > 3) & (j < {last_letter})"));
        format!("{start}\n if n == start {{ exit done g, i }}\n {}", search("end", "start", "v <= 3"))
    };
    for piece in [runs, words("n"), words("n - 300")] {
        let body = format!(
            "count: i32, last: i32 = block done {{ loop again with g = 0, i = 1 {{ if n <= i {{ exit done g, i }}
             {piece}\n store b[g], end - i\n exit again g + 1, end }}\n unreachable }}
             store y[0], f32(count)\n store y[1], f32(last)"
        );
        assert_stays_parallel(&body, LONG, BY_RUNS);
    }
}

#[test]
fn a_parallel_loop_with_more_iterations_than_keys_is_sorted_by_key() {
    let arrays = "global key: i32[n]\n global x: f32[n]\n global best: f32[160]\n global place: i32[160]";
    let body = "for parallel i in 0..n { c = load key[i]\n k = c * 10 + i % 10\n w = load x[i]\n d = load best[k]
        if d < w { store best[k], w\n store place[k], i } }";
    let case = Case::new(&format!("function t(n: i32) {{\n {arrays}\n {body} }}"), &[LONG]);
    let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
    assert!(program.notices.is_empty() && program.explanation.join("\n").contains("sorted by the element"));
}

#[test]
fn a_loop_that_ends_on_its_running_total_is_a_scan_and_a_search() {
    for (first, term, limit) in [("0", "v", "n * 5"), ("0", "v", "n * 50"), ("0.0f", "w", "f32(n / 2)")] {
        let body = format!(
            "block found {{ s = for i in 0..n with t = {first} {{ v = load a[i]\n w = load x[i]\n u = t + {term}
             if {limit} < u {{ store b[0], i\n store z[0], f64(t)\n exit found }}\n yield u }}\n store z[1], f64(s) }}"
        );
        assert_explains(&body, LONG, "among all its running totals");
    }
}

#[test]
fn a_sum_of_floats_that_lies_in_its_array_is_shared() {
    assert_explains(&with_assignments("for i in 1..n {\n y[i] <- y[i - 1] + x[i]\n }"), 40_000, "tiles go in parallel");
}

#[test]
fn a_sieve_strikes_out_the_multiples_of_each_prime_in_parallel() {
    let sieve = "block done { loop primes with p = 2 { if n <= p * p { exit done }\n v = load a[p]
        if v == 3 { block out { loop multiples with m = p * p { if n <= m { exit out }\n store a[m], 0
        exit multiples m + p }\n unreachable } }\n exit primes p + 1 }\n unreachable }";
    assert_explains(sieve, 530 * 530, "its iterations are independent");
    // The limit is a square, or next to one.
    for n in [48, 49, 50] {
        let roots =
            "block done { loop again with p = 0 { if n < p * p { exit done }\n store b[p], p\n exit again p + 1 }
            unreachable }";
        assert_explains(roots, n, "");
    }
}

#[test]
fn an_inner_loop_may_add_several_terms_to_an_element_that_data_chooses() {
    let scatter = "for i in 0..n / 3 { c = load a[i]\n k = c * 50 + i % 50
        for j in 0..3 {\n y[k] <- y[k] + x[i * 3 + j]\n } }";
    assert_explains(&with_assignments(scatter), LONG, "sorted by index");
}

#[test]
fn a_total_is_taken_apart_from_the_tables_beside_it() {
    let seen = "s = for i in 0..n with t = 0.0f { k = load a[i]\n w = load x[i]\n d = load b[k]
        if d != i >> 3 { store b[k], i >> 3\n y[k] <- y[k] + 1.0f\n }\n yield t + w }\n store z[0], f64(s)";
    assert_explains(&with_assignments(seen), LONG, "get loops of their own");
}

/// A gradient over `n` samples, each with 24 scores of its own, whose loss is summed while they are computed.
fn gradient(after: &str) -> Case {
    let text = format!(
        "function t(n: i32) {{
        global x: f32[n * 48]\n global w: f32[24 * 48]\n global g: f32[24 * 48]\n global bias: f32[24]\n global loss: f32[1]
        private p: f32[24] temporary
        total = for i in 0..n with before = 0.0f {{
            more = for c in 0..24 with so_far = before {{
                s = for j in 0..48 with t = 0.0f {{ u = load w[c * 48 + j]\n v = load x[i * 48 + j]\n yield t + u * v }}
                store p[c], s\n yield so_far + s * s }}
            for parallel d in 0..24 {{ e = load p[d]\n old = load bias[d]\n store bias[d], old + e
                for parallel k in 0..48 {{ sum = load g[d * 48 + k]\n input = load x[i * 48 + k]
                    store g[d * 48 + k], sum + e * input }} }}
            {after}
            yield more }}
        store loss[0], total }}"
    );
    Case::new(&text, &[260])
}

#[test]
fn a_loop_that_only_accumulates_is_not_launched_for_each_iteration() {
    let case = gradient("");
    let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
    assert!(program.explanation.join("\n").contains("computed beforehand"), "{:#?}", program.explanation);
    let bound = program.bind(&case.arguments).unwrap();
    assert!(bound.dispatches.len() < 20 && bound.repeats.is_empty());
}

#[test]
fn a_sum_takes_its_terms_before_the_iteration_changes_them() {
    let case =
        gradient("for r in 0..24 { q = load p[23 - r]\n store p[r], q + 1.0f }\n z = load p[3]\n store x[i * 48], z");
    case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
}

/// Visits the neighbours of `u` among 500 nodes, and appends to `list` those that it gives a `depth`.
fn visits(list: &str, depth: &str) -> String {
    format!(
        "r = for k in 0..5 with size = t {{ c = load edge[u * 5 + k]\n w = (c * 31 + u * 7 + k) % 500\n old = load depth[w]
         if old < 0 {{ {depth}\n store depth[w], new\n store parent[w], u\n store {list}[size], w }}
         yield old < 0 ? size + 1 : size }}"
    )
}

fn graph_search(body: &str) -> Case {
    let arrays = ["edge", "depth", "parent", "now", "next"].map(|name| format!("global {name}: i32[n]\n")).concat();
    let start = "for i in 0..500 { store depth[i], i == 0 ? 0 : -1 }\n store now[0], 0";
    Case::new(&format!("function t(n: i32) {{\n {arrays} {start}\n block done {{ {body}\n unreachable }} }}"), &[LONG])
}

#[test]
fn each_level_of_a_breadth_first_search_is_shared() {
    let frontiers = |depth: &str| {
        format!(
            "loop again with end = 1, d = 1 {{ if end <= 0 {{ exit done }}
             m = for f in 0..end with t = 0 {{ u = load now[f]\n {}\n yield r }}
             for f in 0..m {{ v = load next[f]\n store now[f], v }}\n exit again m, d + 1 }}",
            visits("next", depth)
        )
    };
    let queue = format!(
        "loop again with head = 0, t = 1 {{ if t <= head {{ exit done }}\n u = load now[head]\n {}\n exit again head + 1, r }}",
        visits("now", "own = load depth[u]\n new = own + 1")
    );
    // The last search leaves free what it finds at one depth, so it finds it again.
    for (search, is_shared) in
        [(frontiers("new = d"), true), (queue, true), (frontiers("new = d == 4 ? -1 : d"), false)]
    {
        let case = graph_search(&search);
        let program = case.compile(&SMALL_GPU, &Options::default());
        let (report, (arrays, told)) = (program.explanation.join("\n"), case.observe(&program, None, true).unwrap());
        assert!(arrays == case.expected().unwrap() && report.contains("the first visit"), "{search}\n{report}");
        assert!(program.notices.is_empty() && told.is_empty() == is_shared, "{search}\n{told:?}");
    }
}

#[test]
fn a_depth_first_search_gets_a_notice() {
    let stack = format!(
        "loop again with top = 1 {{ if top <= 0 {{ exit done }}\n t = top - 1\n u = load now[t]\n {}\n exit again r }}",
        visits("now", "new = 1")
    );
    let notices = graph_search(&stack).compile(&SMALL_GPU, &Options::default()).notices;
    assert!(notices.iter().any(|notice| notice.contains("a list that it adds to")), "{notices:?}");
}

#[test]
fn lines_that_only_a_bounds_check_limits_are_taken_in_parallel() {
    let lines = |last: i32| {
        format!(
            "store a[n - 1], {last}\n block done {{ loop again with i = 0 {{ if n <= i {{ exit done }}
             end: i32, hash: i32 = block line {{ loop on with j = i, h = 0 {{ v = load a[j]
             if v < 3 {{ exit line j, h }}\n exit on j + 1, h * 31 + v }}\n unreachable }}
             c = load b[hash & 63]\n store b[hash & 63], c + 1\n exit again end + 1 }}\n unreachable }}"
        )
    };
    assert_stays_parallel(&lines(0), LONG, BY_RUNS);
    let unended = task(&lines(9), LONG);
    assert!(matches!(unended.run(&unended.compile(&SMALL_GPU, &Options::default()), None), Err(Stop::Thrown(_))));
}

#[test]
fn the_best_pair_is_searched_for_under_branches_in_both_loops() {
    let pairs = "p, q, s = for i in 0..200 with f = -1, g = -1, least = 9.0f { c = load a[i]
        p1: i32, q1: i32, s1: f32 = if c != 0 { p2, q2, s2 = for j in i + 1..200 with f2 = f, g2 = g, l2 = least { e = load a[j]
        p3: i32, q3: i32, s3: f32 = if 2 < e { d = load x[i * 50 + j]\n yield d < l2 ? i : f2, d < l2 ? j : g2, d < l2 ? d : l2
        } else { yield f2, g2, l2 }\n yield p3, q3, s3 }\n yield p2, q2, s2 } else { yield f, g, least }\n yield p1, q1, s1 }
        store b[0], p\n store b[1], q\n store y[0], s";
    assert_explains(pairs, LONG, "searched for in any order");
}

#[test]
fn each_iteration_jumps_to_its_own_seed() {
    const JUMPS: &str = "computes its own seed";
    let draw = |seed: &str| format!("(({seed} * 25214903917L + 11L) & 281474976710655L)");
    let path = |draws| {
        let (twice, first) = (draw(&draw("u")), "i64(c + 3) << 50");
        let inner = format!("r, f = for k in 0..{draws} with u = t, g = 0 {{ yield {twice}, g ^ i32(u >>> 30) }}");
        format!(
            "c = load a[0]\n s = for i in 0..n with t = {first} {{ {inner}\n store b[i], f + i32(t >>> 48)\n yield r }}
            store a[0], i32(s >>> 22)"
        )
    };
    for draws in ["n - 16998", "n - 17001"] {
        assert_explains(&path(draws), LONG, JUMPS);
    }
    assert_explains(&carrying("7", "store b[i], t + v\n yield t * 1664525 + 1013904223"), LONG, JUMPS);
    for next in ["v > 3 ? t * 5 + 1 : t", "((t * 5) & 255) + 1", "(t * 5 + 1) & 254", "t * 5 + i"] {
        let case = task(&carrying("7", &format!("store b[i], t\n yield {next}")), LONG);
        let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
        assert!(!program.explanation.join("\n").contains(JUMPS), "{next}");
    }
}

#[test]
fn a_sweep_in_place_sums_its_changes_afterwards() {
    const AFTERWARDS: &str = "combined afterwards";
    let sweep = |stored: &str, sum: &str| {
        format!(
            "s, top = for i in 1..n / 130 - 1 with a0 = 0.5f, b0 = 0.0f {{ a1, b1 = for j in 1..129 with t = a0, most = b0 {{
                up = load y[i * 130 + j - 130]\n left = load y[i * 130 + j - 1]\n own = load y[i * 130 + j]
                r = (up + left) * 0.5f - own\n store y[i * 130 + j], {stored}\n yield {sum}, max(most, r) }}
                yield a1, b1 }}\n store x[0], s\n store x[1], top"
        )
    };
    for sum in ["t + r * r", "r < 0.0f ? t - r : t"] {
        let program = assert_explains(&sweep("own + r", sum), LONG + 400, AFTERWARDS);
        assert!(program.explanation.join("\n").contains("the table is filled"), "{:#?}", program.explanation);
    }
    for (stored, sum) in [("own + t * 0.001f", "t + r * r"), ("own + r", "t + r + up"), ("own + r", "fma(r, r, t)")] {
        let program = task(&sweep(stored, sum), LONG + 400).compile(&SMALL_GPU, &Options::default());
        assert!(!program.explanation.join("\n").contains(AFTERWARDS), "{stored}, {sum}");
    }
}
