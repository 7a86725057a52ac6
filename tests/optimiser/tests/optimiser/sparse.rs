//! Sparse rows that are streamed together give what each gives alone, whatever their starts are.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::interpret::Stop;
use updraft_ir::{Speeds, Target};
use updraft_outline::{Options, Program};

/// `noise` and `columns` hold numbers below 16, so the starts rise if `slope` is at least that.
const PRODUCT: &str = "function product(m: i32, slope: i32, first: i32, entries: i32) {
    global noise: i32[m + 1]
    global starts: i32[m + 1]
    global columns: i32[entries]
    global values: f32[entries]
    global x: f32[16]
    global y: f32[m]
    global last: i32[m]
    for parallel i in 0..m + 1 {
        extra = load noise[i]
        store starts[i], first + i * slope + extra + (i > 5 ? 700 : 0)
    }
    for parallel i in 0..m {
        start = load starts[i]
        end = load starts[i + 1]
        sum, place = for k in start..end with s = f32(i), p = -1 {
            column = load columns[k]
            value = load values[k]
            factor = load x[column]
            yield s + value * factor * f32(i + 1), column > 7 ? k : p
        }
        store y[i], sum
        store last[i], place
    }
}";

/// Each row has a start and a length, and some are empty. Those with a `flaw` start that far from the last one's end.
const LISTS: &str = "function lists(m: i32, flaw: i32, first: i32, entries: i32) {
    global noise: i32[m]
    global starts: i32[m]
    global lengths: i32[m]
    global columns: i32[entries]
    global x: f32[16]
    global y: f32[m]
    global last: i32[m]
    total = for i in 0..m with t = first {
        n = load noise[i]
        store starts[i], t + (i % 23 == 9 ? flaw : 0)
        store lengths[i], i == 5 ? 700 : n - 4
        yield t + (i == 5 ? 700 : max(n - 4, 0))
    }
    for parallel i in 0..m {
        length = load lengths[i]
        start: i32 = if 0 < length {
            own = load starts[i]
            yield own
        } else {
            yield 0
        }
        sum, place = for k in 0..length with s = f32(i), p = -1 {
            column = load columns[start + k]
            factor = load x[column]
            yield s + factor * f32(i + 1), column > 7 ? k : p
        }
        store y[i], sum
        store last[i], place
    }
}";

fn assert_as_in_order(case: &Case, program: &Program, what: &str) {
    match (case.run(program, None), case.expected()) {
        (Err(Stop::Thrown(actual)), Err(Stop::Thrown(expected))) => {
            assert_eq!((actual.site, actual.operands[0]), (expected.site, expected.operands[0]), "{what}");
        }
        (actual, expected) => assert!(actual == expected, "{what}: {:?}", actual.err()),
    }
}

fn assert_streamed(source: &str, sizes: &[i32]) {
    let case = Case::new(source, sizes);
    for schedule in [
        "auto",
        "tile group=16, balance threads=64 repeat=8",
        "tile group=8, balance threads=16 repeat=4, pipeline stages=2 ahead=0",
        "tile group=32, balance threads=32",
    ] {
        let program = case.compile(&SMALL_GPU, &Options { schedule: Some(schedule.into()), ..Options::default() });
        let is_streamed = program.explanation.iter().any(|line| line.contains("run as:") && line.contains("balance"));
        assert!(is_streamed, "{:?}", program.explanation);
        assert_as_in_order(&case, &program, &format!("{sizes:?} {schedule}"));
    }
}

#[test]
fn rising_falling_and_overlong_starts() {
    for sizes in [[70, 16, 3, 2000], [33, 0, 0, 800], [40, -9, 400, 1200], [1, 20, 0, 50], [20, 16, -40, 2000]] {
        assert_streamed(PRODUCT, &sizes);
    }
}

#[test]
fn rows_with_their_own_limits_may_be_empty_apart_overlapping_or_out_of_bounds() {
    for (flaw, first) in [(0, 0), (5, 3), (-30, 40), (0, -4), (0, 900), (0, i32::MAX - 20)] {
        assert_streamed(LISTS, &[70, flaw, first, 1600]);
    }
}

#[test]
fn rows_with_a_table_of_lengths_are_estimated_like_rows_with_a_table_of_starts() {
    let explained = |rows: &str| {
        let source = format!(
            "function sums(m: i32, entries: i32) {{
                global starts: i32[m + 1]\n global lengths: i32[m]\n global values: i32[entries]\n global y: i32[m]
                for parallel i in 0..m {{
                    start = load starts[i]\n {rows}\n yield s + value }}\n store y[i], sum
                }}
            }}"
        );
        let program = Case::new(&source, &[20_000, 160_000]).compile(&SMALL_GPU, &Options::default());
        program.explanation.into_iter().find(|line| line.contains("A run takes")).unwrap()
    };
    for rows in [
        "end = load starts[i + 1]\n sum = for k in start..end with s = 0 { value = load values[k]",
        "length = load lengths[i]\n sum = for k in 0..length with s = 0 { value = load values[start + k]",
    ] {
        let line = explained(rows);
        assert!(line.contains("microseconds"), "{line}");
    }
}

#[test]
fn long_rows_that_no_group_can_share_stay_in_their_nest() {
    let is_taken_first = |text: &str| {
        let program = Case::new(text, &[1 << 21, 32, 0, 1 << 26]).compile(&Target::H100, &Options::default());
        program.explanation.join("").contains("taken beforehand")
    };
    assert!(is_taken_first(PRODUCT) && !is_taken_first(&PRODUCT.replace("x[column]", "x[column + p & 15]")));
}

#[test]
fn long_rows_that_are_taken_beforehand_give_the_same_and_throw_the_same() {
    let target = Target { speeds: Speeds { resident_threads: 32, ..SMALL_GPU.speeds }, ..SMALL_GPU };
    // The sixth row has 700 entries. The third case has starts that fall, and the last ends inside that row.
    let products = [[600, 2, 3, 2400], [600, 0, 0, 1200], [600, -1, 600, 1400], [600, 2, 1200, 1500]];
    let lists = [[600, 0, 0, 4000], [600, -3, 7, 4000]];
    for (source, sizes) in products.map(|it| (PRODUCT, it)).into_iter().chain(lists.map(|it| (LISTS, it))) {
        let case = Case::new(source, &sizes);
        for schedule in [None, Some("tile group=8, balance threads=32 repeat=2".into())] {
            let program = case.compile(&target, &Options { choices: vec![1], schedule, ..Options::default() });
            assert!(program.explanation.join("").contains("taken beforehand"), "{:?}", program.explanation);
            assert_as_in_order(&case, &program, &format!("{sizes:?}"));
        }
    }
}
