//! The pass manager. It keeps the task simplified and the ranges of its counters known between passes, verifies the IR
//! after each in debug builds, and prints it after those that `-Dupdraft.explain.ir` names.

use crate::simplify::simplify_task;
use updraft_analysis::Context;
use updraft_ir::{Region, verify};

/// The most times that a pass runs in a row.
const MAX_ROUNDS: usize = 3;

/// Changes the body of a task, and tells whether the result needs simplifying.
pub type Rewrite = fn(&mut Context, &mut Region) -> bool;

/// A rewrite of a whole task.
#[derive(Clone, Copy)]
pub struct Pass {
    /// What flags and file tests call it.
    pub name: &'static str,
    rewrite: Rewrite,
    rounds: usize,
}

impl Pass {
    /// A pass that runs once.
    pub const fn once(name: &'static str, rewrite: Rewrite) -> Pass {
        Pass { name, rewrite, rounds: 1 }
    }

    /// A pass whose result, once simplified, may have more for it to do.
    pub const fn repeated(name: &'static str, rewrite: Rewrite) -> Pass {
        Pass { name, rewrite, rounds: MAX_ROUNDS }
    }
}

/// Runs passes on the task of a [`Context`].
pub struct PassManager {
    /// The number of facts that hold throughout the task.
    ambient: usize,
    /// Whether the body is the whole task. A part has free variables, and cannot be verified.
    is_whole: bool,
}

impl PassManager {
    /// Starts on a task that is already simplified. What is known now stays known.
    pub fn new(cx: &mut Context) -> PassManager {
        let manager = PassManager { ambient: cx.facts.depth(), is_whole: true };
        manager.renumber(cx);
        manager.inspect(cx, "simplify");
        manager
    }

    /// Like [`PassManager::new`], while the body is only a part of the task.
    pub fn for_part(cx: &mut Context) -> PassManager {
        let manager = PassManager { ambient: cx.facts.depth(), is_whole: false };
        manager.renumber(cx);
        manager
    }

    /// Runs `passes` in order, and tells whether any changed the task.
    pub fn run(&self, cx: &mut Context, passes: &[Pass]) -> bool {
        let mut changed = false;
        for pass in passes {
            for _ in 0..pass.rounds {
                if !cx.edit_body(pass.rewrite) {
                    break;
                }
                self.check(cx, pass.name);
                simplify_task(cx);
                self.renumber(cx);
                changed = true;
            }
            self.inspect(cx, pass.name);
        }
        changed
    }

    /// Numbers the variables in the order of their definitions, which proofs go by, and learns the counters' ranges.
    pub fn renumber(&self, cx: &mut Context) {
        cx.facts.truncate(self.ambient);
        cx.edit_body(|cx, body| {
            *body = cx.copy(body, &[]);
            cx.learn_loops(body, true);
            cx.learn_own_arrays(body);
        });
    }

    fn inspect(&self, cx: &mut Context, pass: &str) {
        self.check(cx, pass);
        if cx.options.print_after.iter().any(|wanted| wanted == pass || wanted == "all") {
            cx.explanation.push(format!("after the pass `{pass}`:\n{:#}", cx.function));
        }
    }

    fn check(&self, cx: &Context, pass: &str) {
        if cfg!(debug_assertions)
            && self.is_whole
            && let Err(error) = verify(&cx.function)
        {
            panic!("after the pass `{pass}`: {error}\n{:#}", cx.function);
        }
    }
}
