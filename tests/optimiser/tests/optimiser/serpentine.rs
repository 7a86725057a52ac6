//! Which launches may run backwards, and that they give the same bits when they do.

use crate::common::{Case, SMALL_GPU};
use updraft_ir::interpret::Stop;
use updraft_ir::{Stmt, Target};
use updraft_outline::Options;

const TASK: &str = "function task(n: i32) {
    global x: f32[n]
    global y: f32[n]
    global total: f32[1] reduce
    global bins: i32[16] reduce
    for parallel i in 0..n {
        v = load x[i]
        BODY
    }
}";
const COPY: &str = "store y[i], v";
const SUM: &str = "old = load total[0]\n store total[0], old + v";
const COUNT: &str = "old = load bins[i32(v) & 15]\n store bins[i32(v) & 15], old + 1";
const ITERATE: &str = "r = for k in 0..500 with s = v { yield s * s + f32(k) }\n store y[i], r";

fn task(body: &str, n: i32) -> Case {
    Case::new(&TASK.replace("BODY", body), &[n])
}

#[test]
fn only_a_gpu_that_waits_for_large_arrays_turns_round() {
    let turns = |body, n, target: &Target| {
        let case = task(body, n);
        case.compile(target, &Options::default()).bind(&case.arguments).unwrap().dispatches[0].is_reversible
    };
    for body in [COPY, SUM, COUNT] {
        assert!(turns(body, 1 << 25, &Target::H100), "{body}");
        assert!(!turns(body, 1 << 16, &Target::H100), "{body}");
        assert!(!turns(body, 1 << 25, &Target::CPU), "{body}");
    }
    assert!(!turns(ITERATE, 1 << 25, &Target::H100));
}

#[test]
fn groups_that_take_unequal_numbers_of_tiles_miss_none() {
    for (body, n) in [COPY, SUM, COUNT].into_iter().flat_map(|body| [(body, 5003), (body, 41_111)]) {
        let case = task(body, n);
        let options = Options { schedule: Some("tile group=32".into()), ..Options::default() };
        let program = case.assert_gives(&case.expected().unwrap(), &SMALL_GPU, &options);
        assert!(program.bind(&case.arguments).unwrap().dispatches[0].is_reversible, "{body}");
    }
}

#[test]
fn tiles_that_run_backwards_report_the_earliest_failure() {
    // Many iterations fail, in every thread, and each with an index of its own.
    let count = |from: i32| {
        let term = format!("w = load y[i >= {from} ? n + i : i32(v)]");
        task(&format!("{term}\n old = load bins[0]\n store bins[0], old + i32(w)"), 41_111)
    };
    let options = Options { schedule: Some("tile group=32".into()), ..Options::default() };
    let fine = count(1 << 20);
    fine.assert_gives(&fine.expected().unwrap(), &SMALL_GPU, &options);
    let case = count(1234);
    let program = case.compile(&SMALL_GPU, &options);
    assert!(program.kernels[0].body.any(&mut |stmt| matches!(stmt, Stmt::Loop(_))), "{:#}", program.kernels[0]);
    let (Err(Stop::Thrown(thrown)), Err(Stop::Thrown(wanted))) = (case.run(&program, None), case.expected()) else {
        panic!("both must throw")
    };
    assert_eq!(thrown.operands, wanted.operands);
}
