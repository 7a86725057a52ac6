//! A few items whose loops search, scan or count each get a group, and give what they give as written.

use crate::common::Case;
use updraft_ir::interpret::Stop;
use updraft_ir::{Region, Stmt, Target};
use updraft_outline::Options;

const ARRAYS: &str =
    "global x: f32[items * n]\nglobal k: i32[items * n]\nglobal o: i32[items * n]\nglobal r: f32[items * 4]";

const OWN_ARRAYS: &str = "private w: f32[8]\nprivate g: f32[8]";

fn task(body: &str, sizes: [i32; 2]) -> Case {
    Case::new(
        &format!(
            "function t(items: i32, n: i32) {{\n{ARRAYS}\n{OWN_ARRAYS}\nfor parallel b in 0..items {{\n{body}\n}}\n}}"
        ),
        &sizes,
    )
}

/// Every shape gives the right result, and the first is a group for each item.
fn assert_shared(body: &str, lengths: &[i32]) {
    for &length in lengths {
        let report = task(body, [2, length]).assert_all_shapes(&Target::H100).explanation.join("\n");
        assert!(report.contains("each get a group"), "{length}: {report}");
    }
}

#[test]
fn a_search_sees_a_running_total() {
    let body = "left, best, at = for i in 0..n with s = 3, g = 0.0f, p = -1 {
        y = load k[b * n + i]
        t = s + y - 7
        gain = f32(t % 5)
        yield t, g < gain ? gain : g, g < gain ? i : p
    }
    store r[b * 4], best\n store o[b * 2], at\n store o[b * 2 + 1], left";
    assert_shared(body, &[257, 1500]);
}

#[test]
fn totals_of_every_kind_are_scanned() {
    let in_place = "sum = for i in 0..n with s = 5 {\n y = load k[b * n + i]\n store k[b * n + i], s\n yield s + y\n }\n store o[b], sum";
    let longest_run = "run, most = for i in 0..n with u = 2, m = 0 {
        y = load k[b * n + i]
        next = y < 14 ? u + 1 : 0
        yield next, max(m, next)
    }
    store o[b * 2], run\n store o[b * 2 + 1], most";
    // The root is NaN for about half of the elements.
    let drawdown = "peak, worst = for i in 0..n with p = 0.125f, w = 0.0f {
        e = load x[b * n + i]
        v = sqrt(e - 0.75f) * f32(i)
        top = p < v ? v : p
        yield top, w < top - v ? top - v : w
    }
    store r[b * 4], peak\n store r[b * 4 + 1], worst";
    let filter = "kept = for i in 0..n with c = 0 {
        y = load k[b * n + i]
        next: i32 = if y < 5 {\n store o[b * n + c], i\n yield c + 1\n } else {\n yield c\n }
        yield next
    }
    store r[b], f32(kept)";
    for body in [in_place, longest_run, drawdown, filter] {
        assert_shared(body, &[1100]);
    }
}

#[test]
fn a_total_that_feeds_on_itself_stays_in_order() {
    let through_memory = "sum = for i in 1..n with s = 0 {
        y = load k[b * n + i - 1]
        store k[b * n + i], (s + y) & 15
        yield s + y
    }
    store o[b], sum";
    let in_floats = "sum = for i in 0..n with s = 0.0f {\n v = load x[b * n + i]\n store x[b * n + i], s\n yield s + v\n }\n store r[b], sum";
    for body in [through_memory, in_floats] {
        task(body, [2, 700]).assert_all_shapes(&Target::H100);
    }
}

#[test]
fn a_search_over_rows_starts_its_total_again_in_each() {
    let body = "best, row, below = for f in 0..n / 24 with g = -1.0f, w = 0, l = 0 {
        first = load k[f]
        s1, g1, w1, l1 = for i in 0..24 with s = first, g0 = g, w0 = w, l0 = l {
            y = load k[b * n + f * 24 + i]
            gain = f32((s + y) % 101)
            yield s + y, g0 < gain ? gain : g0, g0 < gain ? f : w0, g0 < gain ? s + y : l0
        }
        yield g1, w1, l1
    }
    store r[b], best\n store o[b * 2], row\n store o[b * 2 + 1], below";
    assert_shared(body, &[24 * 12, 24 * 50]);
}

#[test]
fn sums_are_shared_inside_a_loop_that_data_ends() {
    let body = "root: f32 = loop steps with m = 0.0f {
        g = for i in 0..n with s = 0.0f {
            v = load x[b * n + i]
            yield s + (v - m) / sqrt(v * v + 1.0f)
        }
        if 1.0f < abs(g) {\n exit steps m + g / f32(n)\n }
        yield m
    }
    store r[b], root";
    assert_shared(body, &[300]);
}

#[test]
fn each_item_counts_in_its_own_row_on_the_chip() {
    let body =
        "for i in 0..n {\n y = load k[b * n + i]\n c = load o[b * 8 + (y & 7)]\n store o[b * 8 + (y & 7)], c + i\n }";
    assert_shared(body, &[900]);
}

#[test]
fn a_scan_throws_what_the_first_failing_iteration_does() {
    let body = "sum = for i in 0..n with s = 0 {
        y = load k[b * n + i + 400 * (i / 500)]
        store o[b * n + i], s
        v = load x[s]
        yield s + y / 3
    }
    store r[b], f32(sum)";
    for length in [600, 1200] {
        let case = task(body, [1, length]);
        let program = case.compile(&Target::H100, &Options::default());
        assert!(program.explanation.join("\n").contains("each get a group"), "{:?}", program.explanation);
        let (Err(Stop::Thrown(thrown)), Err(Stop::Thrown(wanted))) = (case.run(&program, None), case.expected()) else {
            panic!("both should throw");
        };
        assert_eq!((thrown.site, thrown.operands[0]), (wanted.site, wanted.operands[0]));
    }
}

fn assert_explains(case: &Case, phrase: &str) {
    let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default());
    assert!(program.explanation.join("\n").contains(phrase), "{:?}", program.explanation);
}

#[test]
fn a_few_rows_that_are_cleared_and_then_added_to_are_sorted_by_index() {
    let body = "for j in 0..4 {\n store r[b * 4 + j], 0.5f\n }
    for i in 0..n {\n y = load k[b * n + i]\n v = load x[b * n + i]\n c = load r[b * 4 + (y & 3)]\n store r[b * 4 + (y & 3)], c + v\n }
    first = load r[b * 4]
    store o[b], i32(first)";
    assert_explains(&task(body, [8, 2100]), "sorted by index");
}

#[test]
fn counts_in_floats_round_as_they_do_one_by_one() {
    // The elements start whole, with a fraction, and where a further one is lost.
    let body =
        "store r[b * 4], 3.0f\n store r[b * 4 + 1], 0.1f\n store r[b * 4 + 2], 16777000.0f\n store r[b * 4 + 3], -77.0f
    for i in 0..n {\n y = load k[b * n + i]\n c = load r[b * 4 + (y & 3)]\n store r[b * 4 + (y & 3)], c + 1.0f\n }";
    assert_explains(&task(body, [8, 2100]), "counted in integers");
    let in_one_table = "for i in 0..n {\n y = load k[b * n + i]\n c = load x[y]\n store x[y], c - 3.0f\n }";
    assert_explains(&task(in_one_table, [8, 2100]), "counted in integers");
}

#[test]
fn very_few_long_scans_take_turns() {
    let body = "sum = for i in 0..n with s = 5 {\n y = load k[b * n + i]\n store o[b * n + i], s\n yield s + y\n }\n store r[b], f32(sum)";
    let report = task(body, [3, 1 << 22]).compile(&Target::H100, &Options::default()).explanation.join("\n");
    assert!(report.contains("take turns") && report.contains("found by a scan"), "{report}");
}

#[test]
fn a_store_after_a_row_does_not_keep_the_row_from_being_an_axis() {
    let body = "for j in 0..n {\n y = load k[j]\n store o[b * n + j], y + b\n }\n store r[b], 1.0f";
    let report = task(body, [1 << 18, 32]).compile(&Target::H100, &Options::default()).explanation.join("\n");
    assert!(report.contains("262144 x 32 iterations"), "{report}");
}

#[test]
fn a_short_loop_has_one_branch_for_all_its_trips() {
    let body = "y = load k[b]
    for j in 0..4 {
        v: f32 = if y < 8 {\n e = load x[b * 4 + j]\n yield e\n } else {\n w = load o[b * 4 + j]\n yield f32(w)\n }
        store r[b * 4 + j], v
    }";
    let case = task(body, [40, 4]);
    let options = Options { schedule: Some("tile group=8, bind".into()), ..Options::default() };
    let (program, mut branches) = (case.assert_gives(&case.expected().unwrap(), &Target::H100, &options), 0);
    let loads = |arm: &Region| arm.any_effect(|effect| effect.reads().is_some());
    program.kernels[0]
        .body
        .walk(&mut |it| branches += u32::from(matches!(it, Stmt::If(it) if it.arms.iter().all(loads))));
    assert_eq!(branches, 1);
}

#[test]
fn very_few_long_recurrences_take_turns() {
    let body = "last = for i in 0..n with s = 0.0f {
        v = load x[b * n + i]
        store x[b * n + i], s * 0.5f + v
        yield s * 0.5f + v
    }
    store r[b], last";
    assert_explains(&task(body, [2, 1 << 16]), "take turns");
}

/// A search among the elements for which `test` holds, of which some are NaN and many are equal.
fn search(test: &str, first: i32, spelling: &str, [items, n]: [i32; 2]) -> Case {
    let body = format!(
        "for i in 0..n {{\n e = load k[b * n + i]\n store x[b * n + i], sqrt(f32((e * 7 + i) % 13 - 1))\n }}
        at, least = for i in 0..n with p = {first}, g = 0.0f {{
            y = load k[b * n + i]
            q: i32, h: f32 = if {test} {{\n v = load x[b * n + i]\n {spelling}\n }} else {{\n yield p, g\n }}
            yield q, h
        }}
        store o[b], at\n store r[b], least == least ? least : -1.0f
        for i in 0..n {{\n store x[b * n + i], 0.0f\n }}"
    );
    task(&body, [items, n])
}

#[test]
fn searches_that_start_with_no_candidate_or_skip_some_are_shared() {
    let by_index =
        "w: i32 = if 0 <= p {\n u = load x[b * n + p]\n yield v < u ? i : p\n } else {\n yield i\n }\n yield w, g";
    let by_value = "wins = (p == -1) | (v < g)\n yield wins ? i : p, wins ? v : g";
    let from_first = "u = load x[b * n + p]\n yield u < v ? i : p, g";
    for (first, spelling) in [(-1, by_index), (-1, by_value), (0, from_first)] {
        for test in ["y < 3", "y < 0", "y * i == 15 * 1099", "0 <= i"] {
            let case = search(test, first, spelling, [5, 1100]);
            let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &Options::default());
            let report = program.explanation.join("\n");
            assert!(report.contains("searched for in any order"), "{test}, {spelling}: {report}");
        }
    }
}

/// Rounds in which a long loop accumulates into `g`, which then changes `w`.
fn training(update: &str, n: i32) -> Case {
    let body = format!(
        "for j in 0..8 {{\n store w[j], f32(j) * 0.25f\n }}
        for round in 0..2 {{
            for j in 0..8 {{\n store g[j], 0.0f\n }}
            loss = for t in 0..n / 8 with l = 0.0f {{
                z = for j in 0..8 with s = 0.0f {{\n a = load w[j]\n v = load x[b * n + t * 8 + j]\n yield s + a * v\n }}
                y = load k[b * n + t]
                {update}
                yield l + z
            }}
            for j in 0..8 {{\n a = load w[j]\n d = load g[j]\n store w[j], a - d / loss\n }}
        }}
        for j in 0..4 {{\n a = load w[2 * j + 1]\n store r[b * 4 + j], a\n }}"
    );
    task(&body, [2, n])
}

#[test]
fn each_element_takes_its_terms_of_a_strip_in_order() {
    for update in [
        "for j in 0..8 {\n c = load g[j]\n v = load x[b * n + t * 8 + j]\n store g[j], c + v / z\n }",
        "c = load g[y >> 1]\n store g[y >> 1], c * 0.75f + z",
        // These see the loss so far, and the elements of other threads.
        "for j in 0..8 {\n c = load g[j]\n store g[j], c + l\n }",
        "for j in 0..8 {\n c = load g[(j + t) & 7]\n store g[(j + t) & 7], c * z + f32(j)\n }",
    ] {
        training(update, 8 * 150).assert_all_shapes(&Target::H100);
    }
    let case = training("c = load g[y]\n store g[y], c + z", 8 * 150);
    let program = case.compile(&Target::H100, &Options::default());
    let (Err(Stop::Thrown(thrown)), Err(Stop::Thrown(wanted))) = (case.run(&program, None), case.expected()) else {
        panic!("both should throw");
    };
    assert_eq!((thrown.site, thrown.operands[0]), (wanted.site, wanted.operands[0]));
}

#[test]
fn any_mixture_of_totals_and_searches_gives_what_it_gives_in_order() {
    // `P` is the variable itself, `Q` the one before it, and `V` a term or what an earlier variable has become.
    const UPDATES: [&str; 9] = [
        "P + V",
        "max(P, V)",
        "P ^ (V * i)",
        "y < 2 ? V : P + V",
        "y == 3 ? i : P",
        "V",
        "Q < V ? i : P",
        "min(P, V - i)",
        "P * 3 + V",
    ];
    let (mut random, mut shared) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..40 {
        let (count, mut lines) = (random.usize(1..=3), String::new());
        for own in 0..count {
            let term = if own > 0 && random.bool() { format!("u{}", random.usize(..own)) } else { "(y - 7)".into() };
            let update = UPDATES[random.usize(..UPDATES.len())].replace('V', &term);
            let update = update.replace('P', &format!("p{own}")).replace('Q', &format!("p{}", own.saturating_sub(1)));
            lines += &format!("u{own} = {update}\n");
        }
        if random.bool() {
            lines += &format!("store o[b * n + i], p{}\n", random.usize(..count));
        }
        let each =
            |part: &dyn Fn(usize) -> String, between: &str| (0..count).map(part).collect::<Vec<_>>().join(between);
        let body = format!(
            "{} = for i in 3..n with {} {{\n y = load k[b * n + i]\n {lines} yield {}\n }}\n {}",
            each(&|it| format!("r{it}"), ", "),
            each(&|it| format!("p{it} = {}", 2 * it + 1), ", "),
            each(&|it| format!("u{it}"), ", "),
            each(&|it| format!("store r[b * 4 + {it}], f32(r{it} & 65535)"), "\n"),
        );
        let case = task(&body, [2, random.i32(260..700)]);
        let options = Options { choices: vec![random.u32(..3)], ..Options::default() };
        let program = case.assert_gives(&case.expected().unwrap(), &Target::H100, &options);
        shared += u32::from(program.explanation.join("\n").contains("each get a group"));
    }
    assert!(shared >= 10, "{shared}");
}

#[test]
fn a_search_between_loaded_limits_is_shared_with_ties_to_the_first() {
    let body = |test: &str| {
        format!(
            "first = load k[b]
            end: i32 = loop find with e = first {{\n v = load x[e]\n if (e < 200) | (0.5f < v) {{ exit find e + 1 }}\n yield e\n }}
            best, at = for c in first..end with g = 0, p = -1 {{
                terms = load k[b * n + c]
                score = for j in 0..terms with s = 0 {{\n y = load k[c + j]\n yield s + (y & 1)\n }}
                yield max(g, score), {test}
            }}
            store o[b * 2], best\n store o[b * 2 + 1], at"
        )
    };
    for test in ["score <= g ? p : c", "g < score ? c : p"] {
        assert_shared(&body(test), &[400]);
    }
    for last_wins in ["g <= score ? c : p", "score < g ? p : c"] {
        task(&body(last_wins), [2, 400]).assert_all_shapes(&Target::H100);
    }
}

#[test]
fn a_long_sum_inside_a_short_search_is_shared() {
    let body = "best, at = for s in 0..20 with g = -1, p = 0 {
        t = for i in 0..n with u = 0 { y = load k[b * n + i]\n yield u + (y ^ s) }
        yield g < t ? t : g, g < t ? s : p
    }
    store o[b * 2], best\n store o[b * 2 + 1], at";
    assert_shared(body, &[700]);
}
