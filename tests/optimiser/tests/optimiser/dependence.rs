//! A parallel loop is proved independent, proved dependent or tested, and always gives the result of Java's order.

use crate::common::{Case, SMALL_GPU};
use std::sync::Arc;
use updraft_ir::{Effect, Target};
use updraft_outline::{Options, Program};

const N: i32 = 256;

/// The ints are below 16. `p` becomes a permutation, and `s` rises by 0 to 2.
fn task(body: &str, k: i32) -> Case {
    let arrays = "global a: i32[n]\n global b: i32[n]\n global p: i32[n]\n global s: i32[n]\n global x: f32[n]\n global c: i8[n]";
    let prologue = "for parallel u in 0..n { store p[u], u * 37 & 255\n store s[u], u - (u & 1) * i32(u % 3 == 0) }";
    Case::new(&format!("function t(n: i32, k: i32) {{\n {arrays}\n {prologue}\n {body}\n}}"), &[N, k])
}

/// The program, and the notices that it gives while it runs.
fn run(body: &str) -> (Program, Vec<Arc<str>>) {
    let case = task(body, 3);
    let expected = case.expected().unwrap();
    case.assert_gives(&expected, &Target::CPU, &Options::default());
    let program = case.assert_gives(&expected, &SMALL_GPU, &Options::default());
    let (_, notices) = case.observe(&program, None, true).unwrap();
    (program, notices)
}

fn is_tested(program: &Program) -> bool {
    program.kernels.iter().any(|kernel| kernel.body.any_effect(|effect| matches!(effect, Effect::Notice(_))))
}

#[test]
fn dependences_that_need_no_data_run_in_order_with_a_notice() {
    for (body, reason) in [
        ("for parallel i in 1..n { v = load a[i - 1]\n store a[i], v + 1 }", "at a distance of 1"),
        ("for parallel i in 0..n - k { v = load a[i + k]\n store a[i], v }", "at a distance of 3"),
        ("for parallel i in 0..n { if i > 0 { v = load a[i - 1]\n store a[i], v + i } }", "another uses"),
        ("for parallel i in 0..n { v = load a[n - 1 - i]\n store a[i], v }", "another uses. Give"),
        ("for parallel i in 0..n { v = load a[(i + 1) % n]\n store a[i], v }", "another uses"),
        ("for parallel i in 0..n / 2 { v = load a[2 * i]\n store a[i], v }", "another uses"),
        ("for parallel i in 0..n { v = load a[i % k]\n store a[i % k], v * v + i }", "another uses"),
        ("for parallel i in 0..n { v = load x[(i + 2) / 3]\n store x[(i + 2) / 3], v * v - 1.0f }", "another uses"),
        ("for parallel i in 0..n { j = i32(f32(i) * 0.9f)\n v = load a[j]\n store a[j], v * v + i }", "another uses"),
        (
            "for parallel i in 0..n { if i % 101 == 100 { v = load a[i - 1]\n store a[i], v } else { store a[i], i } }",
            "another uses",
        ),
        ("for parallel i in 0..n / 4 { v = load a[2 * i + 1]\n store a[k * i], v + 1 }", "another uses"),
        ("for parallel i in 0..n - k { for j in 0..k { store a[i + j], i } }", "same element"),
        ("for parallel i in 0..k { for j in 0..k { v = load a[j * k + i]\n store a[i * k + j], v } }", "another uses"),
        ("for parallel i in 0..n { v = load a[k]\n store a[i], v + 1 }", "another uses"),
        ("for parallel i in 0..n { v = load a[i]\n t = load b[0]\n store b[0], t * v }", "@Reduce missing"),
        ("for parallel i in 0..n { v = load a[i]\n store a[i], v + 1\n store b[0], v }", "same element"),
        ("last = for parallel i in 0..n with t = 0 { v = load a[i]\n store b[i], t\n yield t * v }", "carried"),
        ("block out { for parallel i in 0..n { v = load a[i]\n if v == 3 { exit out }\n store b[i], v } }", "early"),
    ] {
        let (program, _) = run(body);
        assert!(
            matches!(&program.notices[..], [notice] if notice.contains(reason)),
            "{:?} for {body}",
            program.notices
        );
    }
}

#[test]
fn the_option_that_allows_races_skips_proofs_and_tests() {
    for index in ["n - 1 - i", "w"] {
        let case =
            task(&format!("for parallel i in 0..n {{ w = load b[i]\n v = load a[{index}]\n store a[i], v }}"), 3);
        let program = case.compile(&SMALL_GPU, &Options { races: true, ..Options::default() });
        assert!(program.notices.is_empty() && !is_tested(&program));
    }
}

#[test]
fn the_option_that_allows_races_changes_nothing_in_a_task_that_has_none() {
    let case = task("for t in 0..50 { for parallel i in 0..n { v = load a[i]\n store a[i], v * t + 1 } }", 3);
    let kernels = |races| case.compile(&Target::H100, &Options { races, ..Options::default() }).kernels;
    assert!(kernels(true) == kernels(false));
}

#[test]
fn independent_loops_are_proved_so() {
    let floor_mod =
        |x: &str| format!("((({x}) ^ (k + 5)) < 0 & ({x}) % (k + 5) != 0 ? ({x}) % (k + 5) + k + 5 : ({x}) % (k + 5))");
    let site = |row, column| format!("(l * 8 + {}) * 8 + {}", floor_mod(row), floor_mod(column));
    let swap = "v = load a[i]\n w = load a[j]\n store a[i], w\n store a[j], v";
    for body in [
        "for parallel i in 0..k { v = load a[i + k]\n store a[i], v }",
        "for parallel i in 0..n { if i < k { v = load a[i + k]\n store a[i], v } }",
        "for parallel i in 0..n / 2 { v = load a[2 * i + 1]\n store a[2 * i], v }",
        "for parallel i in 1..n { v = load b[i]\n if (i & 1) == 1 & v > 2 { w = load a[i - 1]\n store a[i], w } }",
        "for parallel i in 1..n { v = load a[0]\n store a[i], v }",
        "for parallel i in 0..n { v = load a[i]\n if v == 3 { store b[0], 1 } }",
        "for parallel i in 0..n { v = load a[i]\n store b[v], k }",
        "for parallel i in 0..9 { for j in 0..i { v = load a[j * 9 + i]\n store a[i * 9 + j], v } }",
        "for parallel i in 0..n { if i == k { store b[0], i } }",
        "for d in 2..30 { for parallel i in max(1, d - 15)..min(16, d) { v = load a[(i - 1) * 16 + d - i]
            w = load a[i * 16 + d - i - 1]\n store a[i * 16 + d - i], v + w } }",
        "for parallel i in 1..15 { for parallel j in 1..15 { if (i + j) % 2 == 0 { v = load a[i * 16 + j - 16]
            w = load a[i * 16 + j + 1]\n store a[i * 16 + j], v + w } } }",
        &format!("for stage in 0..8 {{ for parallel i in 0..n {{ j = i ^ (1 << stage)\n if i < j {{ {swap} }} }} }}"),
        &format!(
            "loop again with half = 1 {{ if half < n {{ for parallel t in 0..n / 2 {{
                i = t / half * 2 * half + t % half\n j = i + half\n {swap} }}\n exit again half * 2 }} }}"
        ),
        &format!("for parallel i in 0..n {{ j = (i & 85) << 1 | (i >> 1 & 85)\n if i < j {{ {swap} }} }}"),
        &format!(
            "for parallel l in 0..4 {{ for parallel r in 0..k * 8 / 3 {{ for parallel h in 0..4 {{ e = 2 * h + (r + 1) % 2
                u = load a[{}]\n d = load a[{}]\n v = load a[{}]\n w = load a[{}]
                if u + d > v + w {{ store a[{}], u }} }} }} }}",
            site("r - 1", "e"), site("r + 1", "e"), site("r", "e - 1"), site("r", "e + 1"), site("r", "e"),
        ),
        "for parallel i in 0..n { v = load b[i]\n store a[i % 16 * 16 + i / 16], v }",
        "for parallel i in 0..16 { v = load b[i]\n check ult(v, 16)\n store a[i * 16 + v], i }",
        "for parallel i in 0..n { v = load a[i]\n if v > 7 { at = atomic add s[0], 0\n store b[at + i], i } }",
    ] {
        let (program, _) = run(body);
        assert!(program.notices.is_empty() && !is_tested(&program), "{body}\n{:#?}", program.explanation);
    }
}

#[test]
fn data_decides_whether_a_loop_runs_in_parallel() {
    // Each is run with data for which it is independent, and with data for which it is not.
    for (body, [harmless, harmful], how) in [
        ("for parallel i in 0..n { j = load $[i]\n store b[j], i }", ["p", "a"], "indices"),
        (
            "for parallel i in 0..n { j = load $[i]\n v = load x[j]\n store x[j], v * v - f32(i) }",
            ["p", "a"],
            "indices",
        ),
        (
            "for parallel i in 0..16 { for parallel j in 0..16 { e = load $[i * 16 + j]\n store b[e], i - j } }",
            ["p", "a"],
            "indices",
        ),
        (
            "for parallel i in 1..n { m = load p[i]\n if (m & $) == 1 { v = load a[i - 1]\n store a[i], v + 1 } }",
            ["1", "1 | i32(m > 9)"],
            "indices",
        ),
        (
            "for parallel i in 0..n - 1 { from = load $[i]\n to = load $[i + 1]
            for e in from..to { v = load b[e]\n store b[e], v * v + i } }",
            ["s", "a"],
            "indices",
        ),
        (
            "for parallel q in 0..2 { for t in 0..20 { for parallel e in 0..50 { j = load $[e * 2]\n check ult(j, 128)
            v = load x[q * 128 + j]\n store x[q * 128 + j], v * v - f32(e + t) } } }",
            ["s", "a"],
            "indices",
        ),
        ("for parallel i in 0..n { j = load p[i]\n store p[i], i\n store b[j & $], i }", ["255", "127"], "a count"),
        (
            "for parallel i in 0..n / 2 { j = load s[2 * i]\n v = load s[j + $]\n store s[j], v & 126 }",
            ["0", "1 + i32(i < 99)"],
            "during",
        ),
        (
            "for parallel i in 0..16 { v = load a[i]\n for e in 0..4 { j = load b[i * 4 + e]\n store s[j], v * $ + k } }",
            ["i32(v > 99)", "1"],
            "indices",
        ),
        (
            "for t in 0..16 { for parallel i in 0..16 { for parallel j in 0..16 { v = load a[i * 16 + j]
            u = load a[i * 16 + t]\n w = load a[t * 16 + j]\n store a[i * 16 + j], min(v, u + w - $) } } }",
            ["0", "k"],
            "quick",
        ),
    ] {
        for (data, meets) in [(harmless, false), (harmful, true)] {
            let body = body.replace('$', data);
            let (program, notices) = run(&body);
            let is_told = program.explanation.iter().any(|line| line.contains("shows whether") && line.contains(how));
            assert!(is_told && program.notices.is_empty(), "{body}\n{:#?}", program.explanation);
            assert_eq!(notices.iter().any(|notice| notice.contains("runs in order")), meets, "{body}");
        }
    }
}

#[test]
fn a_search_that_claims_vertices_stays_parallel_unless_a_claim_changes_who_searches() {
    for (step, meets) in [(1, false), (0, true)] {
        let case = task(
            &format!(
                "for parallel v in 0..n {{ depth = load a[v]\n if depth == k {{ w = load p[v]\n other = load a[w]
                if other > 9 {{ store a[w], k + {step}\n store b[0], 1 }} }} }}"
            ),
            3,
        );
        let (arrays, notices) = case.observe(&case.compile(&SMALL_GPU, &Options::default()), None, true).unwrap();
        assert!(arrays == case.expected().unwrap());
        assert_eq!(!notices.is_empty(), meets);
    }
}

#[test]
fn a_test_leaves_a_loop_that_does_not_change_its_indices() {
    let body =
        "for t in 0..50 { for parallel i in 0..n { j = load p[i]\n v = load x[j]\n store x[j], v * 0.5f + f32(t) } }";
    let (program, _) = run(body);
    let marks = |kernel: usize| program.kernels[kernel].body.any_effect(|effect| matches!(effect, Effect::Atomic(..)));
    let bound = program.bind(&task(body, 3).arguments).unwrap();
    assert_eq!(bound.dispatches.iter().filter(|dispatch| marks(dispatch.kernel)).count(), 1);
}

#[test]
fn a_cursor_is_proved_to_keep_to_its_row_only_if_it_must() {
    let filter = |trips: &str, test: &str, step: i32| {
        let body = format!(
            "for parallel i in 0..15 {{ kept = for j in 0..{trips} with c = 0 {{
                v = load a[i + j]\n if {test} {{ store b[16 * i + c], j }}\n yield {test} ? c + {step} : c
            }}\n store s[i], kept }}"
        );
        is_tested(&run(&body).0)
    };
    assert!(!filter("k + 13", "v > 2", 1) && !filter("n - 99", "v > 2 & c < 16", 1));
    assert!(filter("k + 14", "v > 2", 1) && filter("k + 6", "v > 2", 2) && filter("n - 99", "v > 2 & c < 17", 1));
}

#[test]
fn rows_that_data_indexes_need_no_marks_unless_an_index_leaves_its_row() {
    let rows = |column: &str| {
        format!(
            "for parallel i in 0..15 {{ for e in 0..9 {{
                c = load a[9 * i + e]\n v = load x[16 * i + {column}]\n store x[16 * i + {column}], v * v - f32(e)
            }} }}"
        )
    };
    let (program, notices) = run(&rows("c"));
    assert!(is_tested(&program) && notices.is_empty());
    assert!(run(&rows("c + 1")).1.is_empty(), "marks show that rows which are all shifted do not meet");
    assert!(!run(&rows("c + (e & 1) * 9")).1.is_empty());
}

#[test]
fn lists_that_differ_from_trip_to_trip_are_all_tested_beforehand() {
    let lists = |table: &str| {
        format!(
            "for t in 0..3 {{ for c in 0..16 {{ for parallel i in 0..12 {{
                j = load {table}[16 * c + i]\n v = load x[j]\n store x[j], v * 0.5f + f32(t)
            }} }} }}"
        )
    };
    let (program, notices) = run(&lists("p"));
    assert!(notices.is_empty() && program.explanation.join("").contains("tested beforehand"));
    assert!(!run(&lists("s")).1.is_empty(), "one list has an index twice");
}

#[test]
fn updates_whose_order_cannot_be_seen_need_no_test() {
    for body in [
        "for parallel i in 0..n { v = load a[i]\n t = load b[(i + 2) / 3]\n store b[(i + 2) / 3], t + v }",
        "for parallel i in 0..n { j = load a[i]\n t = load c[j]\n store c[j], t + 77 }",
        "for parallel i in 0..n { v = load a[i]\n t = load c[k]\n store c[k], t | i32(v > 14) << 6 }",
        "for parallel i in 0..n { j = load a[i]\n t = load x[j]\n store x[j], max(t, f32(i % 7)) }",
        "for parallel i in 0..n { j = load a[i]\n t = load b[2 * j]\n store b[2 * j], t + 1
            m = load b[2 * j + 1]\n store b[2 * j + 1], max(m, i) }",
    ] {
        let (program, _) = run(body);
        assert!(program.notices.is_empty() && !is_tested(&program), "{body}\n{:#?}", program.explanation);
    }
}

#[test]
fn a_comparison_keeps_the_zero_that_it_would_keep_in_order() {
    for (test, index, first) in
        [("t < w", "k", "-5.0f"), ("t <= w", "j", "-5.0f"), ("t < w", "j", "-0.0f"), ("w < t", "j", "1.0f")]
    {
        let (program, _) = run(&format!(
            "for parallel e in 0..n {{ store x[e], {first} }}
            for parallel i in 0..n {{ j = load a[i]\n v = load b[i]\n w = v > 7 ? 0.0f : -0.0f
                t = load x[{index}]\n if {test} {{ store x[{index}], w }} }}"
        ));
        assert!(program.notices.is_empty() && !is_tested(&program), "{:#?}", program.explanation);
    }
}

#[test]
fn the_limits_of_a_reduction_may_move() {
    let text = "function t(n: i32) {\n global x: f64[n]\n global sums: f64[n] reduce\n for t in 0..4 {
        for parallel i in t * 900..n { v = load x[i]\n s = load sums[t]\n store sums[t], s + v } } }";
    let case = Case::new(text, &[9000]);
    let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &Options::default());
    let adds = |effect: &Effect| matches!(effect, Effect::Atomic(..));
    assert!(!program.kernels.iter().any(|kernel| kernel.body.any_effect(adds)), "atomic sums round by chance");
}

#[test]
fn stretches_that_rise_need_no_marks_and_others_still_get_their_test() {
    // An iteration stores up to four numbers, and some store none.
    let fill = |start: &str| {
        format!(
            "for parallel u in 0..n / 4 {{ store s[u], {start} }}
            for parallel i in 0..n / 4 {{ first = load s[i]
                last = for j in 0..4 with at = first {{ v = load a[i * 4 + j]
                    if v > 6 {{ store b[at], v + i }}\n yield v > 6 ? at + 1 : at }} }}"
        )
    };
    for (start, meets) in
        [("u * 4", false), ("n - 4 - u * 4", false), ("u * 2", true), ("u % 5 == 4 ? 0 : u * 4", true)]
    {
        let (program, notices) = run(&fill(start));
        assert!(program.explanation.join("\n").contains("the stretches that they fill"), "{start}");
        assert_eq!(!notices.is_empty(), meets, "{start}");
    }
}

#[test]
fn a_count_does_not_order_a_loop_whose_stores_data_places() {
    for (stored, meets) in [("store c[v], 1", false), ("w = load p[i]\n store b[w], v", false), ("store b[v], i", true)]
    {
        let (program, notices) = run(&format!(
            "total = for parallel i in 0..n with t = 0 {{ v = load a[i]\n if v > 3 {{ {stored} }}\n yield v > 3 ? t + 1 : t }}
            store s[0], total"
        ));
        assert!(program.notices.is_empty(), "{:?} for {stored}", program.notices);
        assert_eq!(!notices.is_empty(), meets, "{stored}");
    }
}

#[test]
fn an_empty_range_does_not_fail_the_test_of_rising_ranges() {
    let body = "for parallel u in 0..n / 4 { store s[u], u * 4\n store p[u], u % 3 * 2 }
        for parallel i in 0..n / 4 { length = load p[i]\n for j in 0..length { first = load s[i]\n store b[first + j], i } }";
    let (program, notices) = run(body);
    assert!(notices.is_empty() && is_tested(&program));
    // The kernel that marks is made to stop the run, should it ever be due.
    let mut unmarked = program.clone();
    for kernel in &mut unmarked.kernels {
        kernel.body.walk_mut(&mut |stmt| match stmt {
            updraft_ir::Stmt::Op(op) if matches!(op.effect, Effect::Atomic(..)) => {
                op.args[0] = kernel.values.constant(-1)
            }
            _ => {}
        });
    }
    assert!(task(body, 3).run(&unmarked, None).is_ok());
}

#[test]
fn an_index_that_is_put_together_from_bits_is_proved_to_be_its_own() {
    let pairs = |spread: i32| {
        format!(
            "for q in 0..8 {{ for parallel i in 0..n / 2 {{ mask = (1 << q) - 1
                low = ((i & (mask ^ -1)) << {spread}) | (i & mask)\n high = low | (1 << q)
                v = load a[low]\n w = load a[high]\n store a[low], v + w\n store a[high], v - w }} }}"
        )
    };
    let (apart, _) = run(&pairs(1));
    assert!(apart.notices.is_empty() && !is_tested(&apart));
    let (meeting, notices) = run(&pairs(0));
    assert!(!meeting.notices.is_empty() || !notices.is_empty());
}

#[test]
fn a_bit_that_data_chooses_is_tried_in_every_place() {
    let pairs = |test: &str| {
        format!(
            "for g in 0..3 {{ q = load b[g]\n bit = 1 << (q & 7)\n for parallel i in 0..n {{ if {test} {{
                v = load a[i]\n w = load a[i | bit]\n store a[i], v + w\n store a[i | bit], v - w }} }} }}"
        )
    };
    let (apart, _) = run(&pairs("(i & bit) == 0"));
    assert!(apart.notices.is_empty() && !is_tested(&apart));
    // These meet unless the bit is the lowest, and only the data can tell.
    let (doubtful, notices) = run(&pairs("(i & 1) == 0"));
    assert!(doubtful.notices.is_empty() && !notices.is_empty());
}

#[test]
fn rows_whose_elements_change_places_by_a_reversal_of_bits_need_no_test() {
    let text = "function t(n: i32) {\n global a: i32[16777216]
        for parallel r in 0..4096 { for i in 0..4096 {
            s = ((i & 1431655765) << 1) | ((i >>> 1) & 1431655765)\n t = ((s & 858993459) << 2) | ((s >>> 2) & 858993459)
            u = ((t & 252645135) << 4) | ((t >>> 4) & 252645135)
            j = ((u << 24) | ((u & 65280) << 8) | ((u >>> 8) & 65280) | (u >>> 24)) >>> 20
            if i < j { v = load a[r * 4096 + i]\n w = load a[r * 4096 + j]
                store a[r * 4096 + i], w\n store a[r * 4096 + j], v } } } }";
    assert!(!is_tested(&Case::new(text, &[1]).compile(&SMALL_GPU, &Options::default())));
}

#[test]
fn the_stand_in_for_a_tested_loop_is_one_kernel_with_its_notice() {
    let scatter = "function t(n: i32) {
        global a: i32[n]
        global p: i32[n]
        private h: i32[400] temporary
        for parallel i in 0..n {
            w = load p[i]
            for j in 0..400 { store h[j], j * w }
            t = for j in 0..400 with u = 0 { y = load h[(j + w) % 400]\n yield u + y }
            old = load a[w]
            store a[w], old * old + t
        }
    }";
    let report = Case::new(scatter, &[1 << 16]).compile(&Target::H100, &Options::default()).explanation.join("\n");
    assert!(report.contains("no work unless a test") && !report.contains(": 1 iterations each get"), "{report}");
}
