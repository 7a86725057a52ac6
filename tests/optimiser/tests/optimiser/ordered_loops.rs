//! Inner loops that have an order are shared by lanes, and still give what they give in order.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::Target;
use updraft_ir::interpret::Stop;
use updraft_outline::Options;

/// Each of `n` rows has `m` keys below 16, and room for as many results.
fn rows(arrays: &str, body: &str, sizes: [i32; 2]) -> Case {
    let text = format!(
        "function rows(n: i32, m: i32) {{
            global keys: i32[n * m]\n global x: f32[n * m]\n global out: f32[n * m]\n global last: i32[n]\n {arrays}
            {body}
        }}"
    );
    Case::new(&text, &sizes)
}

/// Asserts that an H100 picks `lockstep` for few long rows, and that ragged ones then give the right results.
fn assert_shared(arrays: &str, body: &str) {
    let report = rows(arrays, body, [16, 4096]).compile(&Target::H100, &Options::default()).explanation.join("\n");
    assert!(report.lines().any(|line| line.contains("run as:") && line.contains("lockstep")), "{report}");
    assert_right_in_lockstep(arrays, body);
}

fn assert_right_in_lockstep(arrays: &str, body: &str) {
    for (sizes, repeat) in [([3, 77], 2), ([2, 32], 1)] {
        let (case, schedule) = (rows(arrays, body, sizes), format!("tile group=1, lockstep repeat={repeat}"));
        let options = Options { schedule: Some(schedule), ..Options::default() };
        case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &options);
    }
}

#[test]
fn a_filter_of_each_row_finds_its_places_by_votes() {
    assert_right_in_lockstep(
        "",
        "for parallel i in 0..n {
            kept = for j in 0..m with c = 0 {
                k = load keys[i * m + j]
                if k > 9 { v = load x[i * m + j]\n store out[i * m + c], v }
                yield k > 9 ? c + 1 : c
            }
            store last[i], kept
        }",
    );
}

#[test]
fn the_best_of_a_row_are_kept_by_the_few_iterations_that_find_one() {
    assert_shared(
        "private top: f32[2]",
        "for parallel i in 0..n {
            store top[0], 0.0f\n store top[1], 0.0f
            for j in 0..m {
                v = load x[i * m + j]\n k = load keys[i * m + j]\n second = load top[1]
                if second < v { old = load top[k & 1]\n store top[0], old\n store top[1], v }
            }
            a = load top[0]\n b = load top[1]\n store out[i], a - b
        }",
    );
}

#[test]
fn a_short_sorted_list_lies_in_registers() {
    let body = "for parallel i in 0..n {
        for k in 0..4 { store top[k], 0.0f }
        for j in 0..m {
            v = load x[i * m + j]\n least = load top[3]
            if least < v {
                place: i32 = block found {
                    for k in 0..3 { above = load top[2 - k]\n if v <= above { exit found 3 - k }\n store top[3 - k], above }
                    yield 0
                }
                store top[place], v
            }
        }
        for k in 0..4 { best = load top[k]\n store out[i * m + k], best }
    }";
    assert_shared("private top: f32[4] temporary", body);
    let case = rows("private top: f32[4] temporary", body, [70, 9]);
    let program = case.assert_gives(&case.expected().unwrap(), &Target::CPU, &Options::default());
    assert!(program.kernels.iter().all(|kernel| !format!("{kernel:#}").contains("top")));
}

#[test]
fn a_test_after_a_store_that_was_not_made_sees_the_real_element() {
    let body = "for parallel i in 0..n {
        store top[0], 9.0f\n store top[1], 9.0f\n store top[2], 9.0f
        for j in 0..m {
            v = load x[i * m + j]\n k = load keys[i * m + j]\n first = load top[0]
            if v < first { store top[k & 1], v }
            other = load top[1 + (k & 1)]
            if v < other { store top[1 + (k & 1)], v }
        }
        a = load top[1]\n b = load top[2]\n store out[i], a - b
    }";
    let options = Options { schedule: Some("tile group=1, lockstep".into()), ..Options::default() };
    let case = rows("private top: f32[3]", body, [5, 90]);
    case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &options);
}

/// A counting sort by chunks. With `slack`, the cursors start too close to each other.
fn counting_sort(slack: i32) -> String {
    format!(
        "for parallel i in 0..n {{
            for d in 0..16 {{ store counts[d], 0 }}
            for j in 0..m {{ k = load keys[i * m + j]\n c = load counts[k & 15]\n store counts[k & 15], c + 1 }}
            for d in 0..16 {{ c = load counts[d]\n store next[d * n + i], c }}
        }}
        all = for e in 0..16 * n with t = 0 {{ c = load next[e]\n store next[e], t\n yield t + max(c - {slack}, 0) }}
        for parallel i in 0..n {{
            for j in 0..m {{
                k = load keys[i * m + j]\n v = load x[i * m + j]
                place = load next[(k & 15) * n + i]\n store next[(k & 15) * n + i], place + 1
                store out[place], v
            }}
        }}"
    )
}

const TABLES: &str = "global next: i32[16 * n]\n private counts: i32[16]";

#[test]
fn a_counting_sort_by_chunks_is_stable_and_its_stores_are_counted() {
    assert_shared(TABLES, &counting_sort(0));
    // With two slots some cursors overflow and the loop is cut into rounds, and with eight it is not.
    let (plain, [few, many]) = (String::new(), [2, 8].map(|slots| format!("write-combine slots={slots},")));
    for (slack, notices, combining) in [(0, 0, &plain), (1, 1, &plain), (0, 0, &few), (0, 0, &many), (1, 1, &many)] {
        let case = rows(TABLES, &counting_sort(slack), [3, 100]);
        let schedule = Some(format!("stage bytes=256, {combining} tile group=1, lockstep repeat=2"));
        let program = Case { may_decline: true, ..rows(TABLES, &counting_sort(slack), [3, 100]) }
            .compile(&SMALL_GPU, &Options { schedule, ..Options::default() });
        let report = program.explanation.join("\n");
        assert!(report.contains("a count of its stores") && report.contains("run as: stage"), "{report}");
        let (arrays, given) = case.observe(&program, None, true).unwrap();
        assert!(arrays == case.expected().unwrap() && given.len() == notices, "slack {slack}: {given:?}");
    }
}

#[test]
fn a_search_throws_only_if_it_gets_to_the_bad_index() {
    for (wanted, throws) in [(3, false), (99, true)] {
        let body = format!(
            "for parallel i in 0..n {{
                at: i32 = block found {{
                    for j in 0..2 * m {{ k = load keys[i * m + j]\n if k == {wanted} {{ exit found j }} }}
                    yield -1
                }}
                store last[i], at
            }}"
        );
        let case = rows("", &body, [2, 90]);
        let options = Options { schedule: Some("tile group=2, lockstep repeat=4".into()), ..Options::default() };
        match (case.run(&case.compile(&SMALL_GPU, &options), None), case.expected()) {
            (Err(Stop::Thrown(actual)), Err(Stop::Thrown(expected))) => {
                assert!(throws && actual.operands[0] == expected.operands[0])
            }
            (actual, expected) => assert!(!throws && actual == expected),
        }
    }
}

/// Each point searches a range of its own in one of two ways, and `reach` may take that range past the array.
fn bisections(done: &str, middle: &str, [left, right]: [&str; 2], reach: i32) -> Case {
    let search = |name: &str, test: &str| {
        format!(
            "{name}: i32 = block {name}_done {{
                loop {name}_again with {name}_low = k, {name}_high = k + {reach} - i % 40 {{
                    if {done} {{ exit {name}_done {name}_low * 100 + {name}_high }}
                    {name}_mid = {middle}
                    {name}_probe = load x[m + {name}_mid]
                    exit {name}_again {name}_probe {test} v ? {right} : {name}_low, {name}_probe {test} v ? {name}_high : {left}
                }}
                unreachable
            }}
            yield {name}"
        )
        .replace('#', &format!("{name}_"))
    };
    let body = format!(
        "for parallel i in 0..n {{
            k = load keys[i]\n v = load x[i]
            at: i32 = if k < 11 {{ {} }} else {{ {} }}
            store last[i], at
        }}",
        search("first", "<"),
        search("second", "<=")
    );
    rows("", &body, [150, 2])
}

#[test]
fn binary_searches_in_step_find_and_throw_what_they_would_alone() {
    let options =
        Options { schedule: Some("coarsen pack=1 repeat=4, tile group=8, bind".into()), ..Options::default() };
    for (done, middle, halves) in [
        ("#high <= #low", "(#low + #high) >>> 1", ["#mid", "#mid + 1"]),
        ("#high < #low", "#low + (#high - #low) / 2", ["#mid - 1", "#mid + 1"]),
        ("#high - #low <= 1", "(#low + #high) / 2", ["#mid", "#mid"]),
    ] {
        for reach in [30, 200, 330] {
            let case = bisections(done, middle, halves, reach);
            let program = case.compile(&SMALL_GPU, &options);
            assert!(format!("{:#}", program.kernels[0]).contains("leading_zeros"), "{:#}", program.kernels[0]);
            match (case.run(&program, None), case.expected()) {
                (Err(Stop::Thrown(actual)), Err(Stop::Thrown(expected))) => {
                    assert!(reach == 330 && actual.operands[1] == expected.operands[1])
                }
                (actual, expected) => assert!(reach < 330 && actual == expected, "{done}, {reach}"),
            }
        }
    }
}

#[test]
fn a_row_on_chip_also_serves_the_indices_that_leave_it() {
    let body = "for parallel i in 0..n - 2 {
        sum = for j in 0..n with s = 0.0f { k = load keys[j]\n v = load x[i * m + k]\n yield s + v }
        store out[i], sum
    }";
    let (case, steps) = (rows("", body, [70, 8]), "stage bytes=256, tile group=16, bind");
    let options = Options { schedule: Some(steps.into()), ..Options::default() };
    let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &options);
    assert!(program.explanation.iter().any(|line| line.ends_with(steps)), "{:?}", program.explanation);
}
