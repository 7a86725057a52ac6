//! Random divergent kernels mean the same after predication, with and without subgroup instructions.

use super::{checks, predication};
use crate::Options;
use updraft_ir::interpret::{Array, Grid, Interpreter};
use updraft_ir::{Element, Function, Scalar, Target, parse, verify};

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
    verify(kernel).unwrap();
    let arrays = kernel.global_buffers().map(|buffer| Array::new(kernel.buffers[buffer].element, [0; 80]));
    let mut arrays: Vec<Array> = arrays.collect();
    let buffers: Vec<_> = arrays.iter().map(Array::bytes).collect();
    // Lowering the checks adds the launch's number.
    let params = vec![Scalar::I64(0); kernel.params.len()];
    Interpreter::new(kernel).launch(&params, &buffers, Grid::new([2, 1, 1], [40, 1, 1])).unwrap();
    arrays.swap_remove(0)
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
