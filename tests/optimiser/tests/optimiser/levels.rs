//! Loops whose iterations meet where their data says run level by level, and give the result of their order.

use crate::common::{Case, SMALL_GPU, with_assignments};
use crate::unordered::{LONG, task};
use updraft_ir::interpret::Stop;
use updraft_outline::{Options, Program};

const BY_LEVELS: &str = "sorted into levels";

/// A loop in which `u` and `v` are indices below `places` that the data scatters.
fn edges(carried: &str, places: &str, work: &str) -> String {
    format!(
        "for i in 0..n {carried} {{ c = load a[i]
            u = (((c + i * 16) * 40503) >>> 5) % ({places})\n v = (((c * 7 + i) * 69069) >>> 7) % ({places})\n {work} }}"
    )
}

fn compiled(body: &str) -> (Case, Program) {
    let case = task(&with_assignments(body), LONG);
    let program = case.compile(&SMALL_GPU, &Options::default());
    (case, program)
}

/// Asserts that the loop gets levels, and gives the notices of a run that has the right result and no race.
fn notices_of(body: &str) -> Vec<String> {
    let (case, program) = compiled(body);
    assert!(program.explanation.join("\n").contains(BY_LEVELS), "{body}\n{:#?}", program.explanation);
    let (arrays, notices) = case.observe(&program, None, true).unwrap();
    assert!(arrays == case.expected().unwrap(), "{body}");
    notices.iter().map(ToString::to_string).collect()
}

#[test]
fn every_element_sees_its_reads_and_writes_in_order() {
    for work in [
        "p = load y[u]\n q = load y[v]\n store y[u], q\n store y[v], p * 0.5f + 1.0f",
        "p = load b[u]\n if p > 4 { q = load b[v]\n store b[v], (p * 3 + q) & 15\n store x[i], f32(q) }",
        "w = load y[u]\n z1 = load y[v]\n store y[i], w - z1 * 0.25f",
    ] {
        assert_eq!(notices_of(&edges("", "n", work)), [""; 0]);
    }
}

#[test]
fn many_reads_of_one_element_share_a_level() {
    let hub = "p = load y[c < 8 ? 0 : u]\n q = load y[v]\n store y[v], p + q * 0.5f";
    assert_eq!(notices_of(&edges("", "n", hub)), [""; 0]);
}

#[test]
fn a_row_counts_as_one_element() {
    let rows = "for j in 0..4 { p = load y[u * 4 + j]\n q = load x[v * 4 + j]
        store y[u * 4 + j], p * 0.5f + q\n store x[v * 4 + j], q * 0.25f - p }";
    assert_eq!(notices_of(&edges("", "n / 4", rows)), [""; 0]);
}

#[test]
fn repeated_passes_share_one_inspection_and_may_carry_a_flag() {
    let relax = "p = load b[u]\n q = load b[v]\n if p + 6 < q { store b[v], p + 6 }\n yield p + 6 < q ? 1 : changed";
    let pass = edges("with changed = 0", "n", relax);
    let body = format!("block done {{ for pass in 0..n {{ any = {pass}\n if any == 0 {{ exit done }} }} }}");
    assert_eq!(notices_of(&body), [""; 0]);
    let (case, program) = compiled(&body);
    let repeats = program.bind(&case.arguments).unwrap().repeats;
    let inspector = repeats.iter().map(|repeat| &repeat.dispatches).min_by_key(|range| range.end).unwrap();
    assert_eq!(repeats.iter().filter(|repeat| repeat.dispatches.start < inspector.end).count(), 1);
}

#[test]
fn a_chain_runs_in_order_with_a_notice() {
    let notices = notices_of("for i in 2..n { c = load a[i]\n p = load b[i - 1 - (c & 1)]\n store b[i], p * 3 + c }");
    assert!(notices.iter().any(|notice| notice.contains("must wait")), "{notices:?}");
}

#[test]
fn the_first_failure_in_order_is_thrown() {
    let (case, program) =
        compiled(&edges("", "n + 40", "p = load y[u]\n q = load y[v]\n store y[u], q\n store y[v], p"));
    assert!(program.explanation.join("\n").contains(BY_LEVELS));
    let (Err(Stop::Thrown(actual)), Err(Stop::Thrown(expected))) = (case.run(&program, None), case.expected()) else {
        panic!("both must throw");
    };
    assert_eq!(actual.operands[0], expected.operands[0]);
}

#[test]
fn indices_that_the_loop_itself_changes_leave_it_in_order() {
    let (_, program) = compiled(&edges("", "n", "p = load b[u]\n q = load b[p]\n store b[v], q"));
    assert!(!program.explanation.join("\n").contains(BY_LEVELS));
}
