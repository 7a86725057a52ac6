//! A case of a test file.
//!
//! ```text
//! test simplify: what the case shows
//! function f(n: i32) { ... }
//! ; run 8             the function does the same before and after the pass, with these arguments
//! ; check: text       the result has this text, after what the last `check` found
//! ; not: text         it does not have this text
//! ;| function ...     the whole result, which `UPDRAFT_BLESS=1 cargo test -p updraft-filetests` writes
//! ```
//!
//! In place of `simplify` may stand `fold`, or the name of any pass. That is run for the arguments of the first `run`.

use crate::run;
use updraft_analysis::{Arguments, BufferFacts, Context, Options};
use updraft_ir::{Function, Scalar, Target, parse, verify};
use updraft_opt::simplify::{simplify, simplify_task, unroll_small_loops};
use updraft_opt::{Pass, PassManager};

const RESULT: &str = ";| ";

/// Splits a file into cases, each of which starts with `test `.
pub fn split(file: &str) -> Vec<String> {
    format!("\n{file}").split("\ntest ").skip(1).map(|case| format!("test {}\n", case.trim_end())).collect()
}

/// Runs the case's pass and its directives. Gives the case with the result that it should record.
pub fn check(case: &str) -> Result<String, Box<dyn std::error::Error>> {
    let (heading, text) = case.split_once('\n').ok_or("the case is empty")?;
    let before = parse(text)?;
    verify(&before)?;
    let mut after = before.clone();
    match heading.split([' ', ':']).nth(1) {
        Some("fold") => {}
        Some("simplify") => simplify(&mut after),
        Some("unroll") => {
            simplify(&mut after);
            unroll_small_loops(&mut after);
        }
        name => {
            let pass = updraft_opt::passes().find(|pass| Some(pass.name) == name).ok_or("there is no such pass")?;
            let first_run = text.lines().find_map(|line| line.strip_prefix("; run "));
            after = run_alone(pass, &before, literals(first_run.ok_or("the pass needs the arguments of a `run`")?)?);
        }
    }
    verify(&after)?;
    let result = format!("{after:#}");
    let mut unchecked = result.as_str();
    for line in text.lines() {
        if let Some(wanted) = line.strip_prefix("; check: ") {
            unchecked = unchecked.split_once(wanted).ok_or_else(|| format!("no `{wanted}` in\n{result}"))?.1;
        } else if let Some(unwanted) = line.strip_prefix("; not: ").filter(|unwanted| result.contains(unwanted)) {
            return Err(format!("`{unwanted}` is in\n{result}").into());
        } else if let Some(arguments) = line.strip_prefix("; run ") {
            compare(&updraft_ir::parse_unfolded(text)?, &after, arguments)?;
        }
    }
    let source = case.lines().filter(|line| !line.starts_with(RESULT)).map(|line| format!("{line}\n"));
    Ok(source.chain(result.lines().map(|line| format!("{RESULT}{line}\n"))).collect())
}

/// What `pass` makes of `task` for an H100.
fn run_alone(pass: Pass, task: &Function, scalars: Vec<Scalar>) -> Function {
    let buffers = task.global_buffers().map(|_| BufferFacts::default()).collect();
    let (arguments, options) = (Arguments { scalars, buffers, grid: None }, Options::default());
    let mut cx = Context::new(task, &arguments, &arguments.scalars, &Target::H100, &options);
    simplify_task(&mut cx);
    PassManager::new(&mut cx).run(&mut cx, &[pass]);
    cx.function
}

fn literals(text: &str) -> Result<Vec<Scalar>, Box<dyn std::error::Error>> {
    let function = parse(&format!("function arguments() {{ yield {} }}", text.replace(' ', ", ")))?;
    Ok(function.body.end.args().iter().filter_map(|&arg| function.values.as_const(arg)).collect())
}

fn compare(before: &Function, after: &Function, arguments: &str) -> Result<(), Box<dyn std::error::Error>> {
    let params = literals(arguments)?;
    let (expected, actual) = (run(before, &params, u64::MAX)?, run(after, &params, u64::MAX)?);
    if expected == actual { Ok(()) } else { Err(format!("run {arguments} gives {actual:?}, not {expected:?}").into()) }
}
