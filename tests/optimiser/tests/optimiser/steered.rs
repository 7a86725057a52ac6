//! Nests stay parallel inside loops and branches that data decides.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::Target;
use updraft_ir::interpret::Stop;
use updraft_outline::{Options, Program};

const STEP: &str = "for parallel i in 0..n { v = load a[i]\n store a[i], v + k + 1 }";

fn task(body: &str) -> Case {
    let body = body.replace("STEP", STEP);
    Case::new(&format!("function t(n: i32) {{\n global a: i32[n]\n global b: i32[4]\n {body}\n }}"), &[150])
}

/// Asserts the result, and gives the number of loops that the device steers.
fn repeats(body: &str) -> usize {
    let case = task(body);
    let expected = case.expected().unwrap();
    // So small a task may also get one group for all its steps.
    let is_steered = |program: &&Program| program.explanation.iter().any(|line| line.contains("150 iterations run as"));
    let shapes = case.shapes_that_give(&expected, &SMALL_GPU);
    let on_cpu = case.assert_gives(&expected, &Target::CPU, &Options::default());
    let program = shapes.iter().chain([&on_cpu]).find(is_steered).expect("no program has a kernel for the nest");
    program.bind(&case.arguments).unwrap().repeats.len()
}

#[test]
fn a_while_loop_runs_as_often_as_the_data_says() {
    for limit in [0, 17, 300] {
        let body = format!(
            "r: i32 = loop again with k = 0 {{ e = load a[3]\n if e < {limit} {{ STEP\n exit again k + 1 }}\n yield k }}\n store b[0], r"
        );
        assert_eq!(repeats(&body), 1);
    }
}

#[test]
fn a_counted_loop_may_leave_early_or_have_a_loaded_limit() {
    let leaving = "block out { for k in 0..1000 { STEP\n e = load a[3]\n if e > 99 { store b[0], k\n exit out } } }";
    assert_eq!(repeats(leaving), 1);
    assert_eq!(repeats("m = load b[1]\n for k in 0..m + 2 { STEP\n store a[k], 1 }"), 1);
}

#[test]
fn carried_data_and_results_of_branches_need_no_question() {
    assert_eq!(repeats("r = for j in 0..n / 30 with k = 0 { STEP\n e = load a[j]\n yield e & 3 }\n store b[0], r"), 0);
    assert_eq!(
        repeats(
            "k = load b[1]\n r: i32 = if k < 99 { STEP\n e = load a[1]\n yield e } else { yield 7 }\n store b[0], r"
        ),
        0
    );
}

#[test]
fn an_exit_leaves_several_steered_loops() {
    let body = "block out { loop outer with j = 0 {
        loop inner with k = 0 { STEP\n e = load a[3]\n if e > 200 { store b[0], j\n exit out }\n if e % 4 != 0 { exit inner k + 1 } }
        exit outer j + 1 } }";
    assert_eq!(repeats(body), 2);
}

#[test]
fn a_steered_loop_in_a_branch_that_is_not_taken_does_not_run() {
    assert_eq!(
        repeats(
            "c = load b[1]\n if c > 99 { loop again with k = 0 { STEP\n e = load a[0]\n if e != 0 { exit again k } } }"
        ),
        1
    );
}

#[test]
fn a_throw_in_a_branch_that_is_not_taken_does_not_end_the_program() {
    let throwing = "for k in 0..n / 50 { store b[2], k\n if k == 1 { STEP\n f = load b[-1]\n unreachable } }";
    assert_eq!(
        repeats(&format!("c = load b[1]\n if c > 99 {{ {throwing} }}\n for parallel i in 0..n {{ store a[i], i }}")),
        0
    );
}

#[test]
fn a_failed_check_ends_a_steered_loop() {
    let case = task("loop again with k = 0 { STEP\n e = load a[0]\n f = load a[e]\n if f >= 0 { exit again k + 1 } }");
    assert!(matches!(case.run(&case.compile(&SMALL_GPU, &Options::default()), None), Err(Stop::Thrown(_))));
}
