//! Random divergent kernels mean the same after predication, with and without subgroup instructions.

use super::runs::holds;
use super::{checks, divergence, predication, rejoin};
use crate::Options;
use updraft_ir::interpret::{Array, Grid, Interpreter};
use updraft_ir::{Effect, Element, Function, Quirks, Scalar, Stmt, Target, parse, verify};

/// Writes statements that thread one `int` through branches, loops and exits.
struct Author {
    random: fastrand::Rng,
    text: String,
    names: u32,
    /// The labels in scope, and for a loop its count of trips.
    labels: Vec<(String, Option<String>)>,
}

impl Author {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn test(&mut self, x: &str) -> String {
        let subject = [x, "local_id.x", "group_id.x"][self.random.usize(..3)];
        format!("(({subject} >> {}) & 3) < {}", self.random.u32(..5), self.random.u32(1..4))
    }

    /// Writes a region's statements, and returns the name of what they make of `x`.
    fn statements(&mut self, x: &str, depth: u32) -> String {
        (0..self.random.u32(1..4)).fold(x.to_owned(), |x, _| self.statement(&x, depth))
    }

    fn region(&mut self, head: &str, x: &str, depth: u32) {
        self.text += &format!("{head} {{\n");
        let last = self.statements(x, depth - 1);
        self.text += &format!("yield {last}\n}}");
    }

    fn statement(&mut self, x: &str, depth: u32) -> String {
        let ([y, label, inner, trips], test) = ([(); 4].map(|()| self.name()), self.test(x));
        match self.random.u32(..if depth == 0 { 4 } else { 9 }) {
            0 => self.text += &format!("{inner}: i32 = ballot {test}\n{y} = {x} * 7 + {inner} + ({inner} >> 16)"),
            1 => self.text += &format!("{inner}: i32 = shuffle {x}, {x} >> 1\n{y} = {x} * 5 + {inner}"),
            2 => {
                self.text +=
                    &format!("check ult(i, 80)\n{inner} = load out[i]\nstore out[i], {inner} * 3 + {x}\n{y} = {x} + 1")
            }
            3 => {
                self.text += &match &self.labels[self.random.usize(..self.labels.len())] {
                    (label, Some(trips)) => format!("if {test} & {trips} < 3 {{ exit {label} {x}, {trips} + 1 }}"),
                    (label, None) => format!("if {test} {{ exit {label} {x} }}"),
                };
                self.text += &format!("\n{y} = {x} + 3");
            }
            4 | 5 => {
                self.region(&format!("{y}: i32 = if {test}"), x, depth);
                self.region(" else", x, depth);
            }
            6 => self.region(&format!("{y} = for {trips} in 0..({test} ? 3 : 1) with {inner} = {x}"), &inner, depth),
            kind => {
                self.labels.push((label.clone(), (kind == 7).then(|| trips.clone())));
                match kind {
                    7 => {
                        self.region(&format!("{y}: i32 = loop {label} with {inner} = {x}, {trips} = 0"), &inner, depth)
                    }
                    _ => self.region(&format!("{y}: i32 = block {label}"), x, depth),
                }
                self.labels.pop();
            }
        }
        self.text.push('\n');
        y
    }
}

/// Two groups, each of a full subgroup and a partial one.
fn run(kernel: &Function) -> Array {
    run_all(kernel).swap_remove(0)
}

/// [`run`], which gives every global array.
fn run_all(kernel: &Function) -> Vec<Array> {
    verify(kernel).unwrap();
    let arrays = kernel.global_buffers().map(|buffer| Array::new(kernel.buffers[buffer].element, [0; 80]));
    let arrays: Vec<Array> = arrays.collect();
    let buffers: Vec<_> = arrays.iter().map(Array::bytes).collect();
    // Lowering the checks adds the launch's number.
    let params = vec![Scalar::I64(0); kernel.params.len()];
    Interpreter::new(kernel).launch(&params, &buffers, Grid::new([2, 1, 1], [40, 1, 1])).unwrap();
    arrays
}

#[test]
fn lanes_meet_where_the_interpreter_says() {
    for seed in 0..40 {
        let labels = vec![("all".to_owned(), None)];
        let mut author = Author { random: fastrand::Rng::with_seed(seed), text: String::new(), names: 0, labels };
        author.region("last: i32 = block all", "i", 3);
        let head = "function f() group 40 1 1 {\nglobal out: i32\ni = group_id.x * 40 + local_id.x";
        let text = format!("{head}\n{}\nold = load out[i]\nstore out[i], old + last\n}}", author.text);
        let kernel = parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        let expected = run(&kernel);
        assert_ne!(expected, Array::new(Element::I32, [0; 80]));
        for target in [Target::H100, Target::CPU] {
            let mut lowered = kernel.clone();
            predication::lower(&mut lowered, &target);
            checks::lower(&mut lowered, &target, &Options::default());
            assert_eq!(run(&lowered), expected, "{text}");
        }
    }
}

fn kernel(body: &str) -> Function {
    let head = "function f() group 40 1 1 {\nglobal out: i32\nglobal data: i32\ni = group_id.x * 40 + local_id.x";
    parse(&format!("{head}\n{body}\n}}")).unwrap()
}

#[test]
fn a_group_that_is_alone_agrees_on_what_it_has_stored() {
    let body = "store out[i], i\n barrier\n y = load out[0]\n if y > 0 { z: i32 = shuffle i, 0\n store out[i], z }";
    for is_alone in [false, true] {
        let kernel = Function { is_alone, ..kernel(body) };
        let alike = divergence::taken_alike(&kernel, &kernel.body);
        assert_eq!(alike.last(), Some(&is_alone));
    }
}

#[test]
fn a_break_under_a_branch_is_taken_after_the_branch() {
    let mut search = kernel(
        "r: i32 = block done { s = for j in 0..9 with t = 0 {
            u: i32 = if ((i >> j) & 1) == 1 { if t > i % 7 { exit done j }\n yield t + j } else { yield t }
            yield u }\n yield 50 + s }\n store out[i], r",
    );
    let expected = run(&search);
    rejoin::lower(&mut search, &Target::H100);
    assert_eq!(run(&search), expected);
    let Stmt::For(count) = &search.body.stmts[0].regions()[0].stmts[0] else { panic!("{search:#}") };
    let escapes = |stmt: &Stmt| stmt.regions().iter().any(|inner| inner.escapes_past(stmt.label()));
    assert_eq!(count.body.stmts.iter().map(escapes).collect::<Vec<_>>(), [false, true], "{search:#}");
}

/// Whether a block holds the loop of `kernel` and every place that the loop exits to, but not the store after it.
fn leaves_with_the_others(kernel: &Function) -> bool {
    kernel.body.any(&mut |stmt| {
        matches!(stmt, Stmt::Block(block) if !block.body.escapes_past(Some(block.label)))
            && stmt.any(&mut |inner| matches!(inner, Stmt::For(_)))
            && !holds(stmt, |effect| matches!(effect, Effect::Store(_)))
    })
}

#[test]
fn lanes_that_fail_in_a_loop_leave_it_with_the_others() {
    for (trips, last_check, meets) in
        [("i % 5", "check i != 70, i", true), ("5", "check i != 70, i", false), ("i % 5", "", false)]
    {
        let source = kernel(&format!(
            "s = for j in 0..{trips} with t = 0 {{ check i + j != 47, i, j\n yield t + j }}\n {last_check}\n store out[i], s"
        ));
        let [late, prompt] = [Target::H100.quirks, Quirks::NONE].map(|quirks| {
            let mut lowered = source.clone();
            checks::lower(&mut lowered, &Target { quirks, ..Target::H100 }, &Options::default());
            lowered
        });
        let arrays = run_all(&late);
        assert_ne!(arrays[2], Array::new(Element::I64, [0; 80]), "no failure was recorded");
        assert_eq!(arrays, run_all(&prompt));
        assert_eq!(leaves_with_the_others(&late), meets, "{late:#}");
    }
}

#[test]
fn lanes_meet_after_a_loop_that_some_leave_for_good() {
    let mut lowered = kernel(
        "block all { s = for j in 0..i % 5 with t = 0 { if i + j == 47 { atomic or data[0], 1\n exit all }\n yield t + j }
            for k in 0..3 { for l in 0..3 { old = load out[i]\n store out[i], old * 3 + s + k * l } } }",
    );
    let expected = run_all(&lowered);
    assert_eq!(rejoin::lower(&mut lowered, &Target::H100).len(), 1);
    assert_eq!(run_all(&lowered), expected);
}

#[test]
fn only_a_loop_that_other_threads_can_prolong_watches_for_their_failure() {
    let halving = "block done { loop again with t = x { if t < 2 { exit done }\n exit again t >> 1 } }";
    for (source, around, watches) in
        [("data", "i > 0", false), ("out", "i > 0", true), ("data", "y > 0", true), ("data", "x > 0", false)]
    {
        let before = "check ult(i, 80)\n store out[i], i\n barrier\n y = load out[i ^ 1]";
        let mut lowered = kernel(&format!("{before}\n x = load {source}[i]\n if {around} {{ {halving} }}"));
        checks::lower(&mut lowered, &Target::H100, &Options::default());
        let polls = |stmt: &Stmt| matches!(stmt, Stmt::Loop(_)) && holds(stmt, |it| matches!(it, Effect::Atomic(..)));
        assert_eq!(lowered.body.any(&mut |stmt| polls(stmt)), watches, "{source}, {around}");
    }
}
