//! The interpreter's results, and each fault that it finds.

use updraft_ir::interpret::{Array, FaultKind, Grid, Interpreter, Stop};
use updraft_ir::{Element, parse, verify};

/// Runs `body` over `x`, which holds 0 to 7: in two groups of four threads, or as a task if it has a parallel loop.
fn run(body: &str) -> Result<Vec<i64>, Stop> {
    let text = format!(
        "function f() {{\n global x: i32\n local tile: i32[4]\n me = local_id.x\n id = group_id.x * 4 + me\n{body}\n}}"
    );
    let function = parse(&text).unwrap();
    verify(&function).unwrap();
    let (mut interpreter, x) = (Interpreter::new(&function), Array::new(Element::I32, 0..8));
    interpreter.fuel = 1000;
    if body.contains("parallel") {
        interpreter.run(&[], &[x.bytes()])?;
    } else {
        interpreter.launch(&[], &[x.bytes()], Grid::new([2, 1, 1], [4, 1, 1]))?;
    }
    Ok(x.elements().iter().filter_map(|element| element.as_int()).collect())
}

const REVERSE: &str = "v = load tile[3 - me]\n store x[id], v";

#[test]
fn a_barrier_orders_a_group() {
    let result = run(&format!("a = load x[id]\n store tile[me], a\n barrier\n {REVERSE}"));
    assert_eq!(result.unwrap(), [3, 2, 1, 0, 7, 6, 5, 4]);
}

#[test]
fn an_awaited_copy_has_arrived() {
    let result = run(&format!("copy 1 tile[me], x[id], true\n commit_copies\n await_copies 0\n barrier\n {REVERSE}"));
    assert_eq!(result.unwrap(), [3, 2, 1, 0, 7, 6, 5, 4]);
}

#[test]
fn atomics_equal_stores_and_unused_undefined_values_are_harmless() {
    let result = run("atomic add x[0], id\n store x[1], 9\n v = load tile[me]\n store x[2], me > 7 ? v : 5");
    assert_eq!(result.unwrap(), [28, 9, 5, 3, 4, 5, 6, 7]);
}

#[test]
fn parallel_loops_are_ordered_with_each_other() {
    let result = run("for parallel i in 0..8 { store x[i], i * i }
        for parallel i in 0..4 { v = load x[7 - i]\n store x[i], v }");
    assert_eq!(result.unwrap(), [49, 36, 25, 16, 16, 25, 36, 49]);
}

#[test]
fn a_failed_check_reports_its_operands() {
    let Err(Stop::Thrown(failure)) = run("check id < 5, id, -1") else { panic!("nothing was thrown") };
    assert_eq!(failure.operands[..4], [5, 0xffff_ffff, 0, 0]);
}

#[test]
fn each_fault_is_found() {
    let late_copy = format!("copy 1 tile[me], x[id], true\n commit_copies\n await_copies 1\n barrier\n {REVERSE}");
    for (body, kind) in [
        ("store x[id + 1], 0", FaultKind::OutOfBounds),
        ("a, b = load x[1]", FaultKind::Misaligned),
        (REVERSE, FaultKind::Undefined),
        (&late_copy, FaultKind::Undefined),
        ("store tile[0], me", FaultKind::Race),
        ("if me == 0 { store x[0], id }\n barrier", FaultKind::Race),
        ("if id == 0 { v = load x[0] } else { atomic add x[0], 1 }", FaultKind::Race),
        ("for parallel i in 0..7 { v = load x[i + 1]\n store x[i], v }", FaultKind::Race),
        ("if me < 2 { barrier } else { barrier }", FaultKind::DivergentBarrier),
        ("for i in 2147483646..2147483647 step 2 { }", FaultKind::BrokenPromise),
        ("loop again { exit again }", FaultKind::OutOfFuel),
    ] {
        let Err(Stop::Fault(fault)) = run(body) else { panic!("no fault in {body}") };
        assert_eq!(fault.kind, kind, "{body}");
    }
}

#[test]
fn a_race_names_both_lines() {
    let report = run("v = load tile[0] @reader\n if me == 1 { store tile[0], 1 @writer }").unwrap_err().to_string();
    let expected = "Threads of one work-group race, with no barrier between them, on element 0 of `tile`.
  One reads it
    at f.reader(Unknown Source)
  Another writes it
    at f.writer(Unknown Source)";
    assert_eq!(report, expected);
}
