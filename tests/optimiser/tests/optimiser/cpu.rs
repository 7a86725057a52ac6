//! A CPU gets the forms that its driver vectorises, and they give what the task gives in order.

use crate::common::Case;
use updraft_ir::{Stmt, Target};
use updraft_outline::{Options, Program};

fn run(text: &str, sizes: &[i32]) -> Program {
    let case = Case::new(text, sizes);
    case.assert_gives(&case.expected().unwrap(), &Target::CPU, &Options::default())
}

fn assert_runs_as(text: &str, sizes: &[i32], schedule: &str) {
    let report = run(text, sizes).explanation.join("\n");
    assert!(report.contains(schedule) && !report.contains("declined"), "wanted {schedule}, got\n{report}");
}

#[test]
fn light_rows_are_interleaved_in_one_thread() {
    assert_runs_as(include_str!("nests/row_products.ir"), &[19, 1024], "coarsen pack=8, tile group=1, bind");
}

#[test]
fn heavy_rows_get_a_vector_each() {
    assert_runs_as(include_str!("nests/normalise.ir"), &[3, 1024], "tile group=1, cooperate threads=16");
}

#[test]
fn exits_are_tested_in_batches() {
    assert_runs_as(include_str!("nests/escape.ir"), &[9, 21], "unroll factor=8");
}

#[test]
fn only_a_costly_arm_becomes_a_loop() {
    for (steps, is_costly) in [(2, false), (40, true)] {
        let polynomial = (0..steps).fold("x".to_string(), |inner, step| format!("({inner} * x + {step}.5f)"));
        let text = format!(
            "function rare(n: i32) {{
                global a: f32[n]
                global b: f32[n]
                for parallel i in 0..n {{
                    x = load a[i]
                    y: f32, k: i32 = if (i & 7) == 0 {{
                        z = load a[n - 1 - i]
                        yield {polynomial}, i32(z)
                    }} else {{
                        yield -x, i
                    }}
                    store b[i], y + f32(k)
                }}
            }}"
        );
        let program = run(&text, &[50]);
        let has_loop = |stmt: &Stmt| stmt.any(&mut |inner| matches!(inner, Stmt::Loop(_)));
        assert_eq!(program.kernels[0].body.stmts.iter().any(has_loop), is_costly, "{steps} steps");
    }
}
