//! Makes sure that every loop that runs in parallel gives the result of Java's order.
//!
//! A loop that is proved independent stays as it is, and one that is proved dependent runs in order, with a notice. Any
//! other gets a test on the real data, and both forms. The test is ordinary IR, so no back end knows of it.

mod claims;
mod extents;
mod inspector;
mod levels;
mod lift;
mod marks;
mod pivot;
mod rising;
mod rows;
mod speculation;
mod tally;

pub(super) use levels::run_by_levels;

use super::{slice, untangle};
use lift::Movables;
use rustc_hash::FxHashMap;
use updraft_analysis::{Conflict, Context, Dependence, Doubt, Footprint, accesses};
use updraft_ir::{Buffer, CompareOp, Effect, For, If, Loc, Region, Space, Stmt, Type, Value};

const WAY_OUT: &str = "Give each iteration its own place to write, or allow the race with -Dupdraft.races=true.";

/// What must be tested of one loop of a nest and one array.
#[derive(Clone)]
struct Suspect {
    count: For,
    /// The loops around it in the nest, outermost first, without their bodies. One with no count is `None`.
    around: Vec<Option<For>>,
    buffer: Buffer,
    doubt: Doubt,
}

impl Suspect {
    /// Whether each iteration of the parallel loops around it runs it only once.
    fn runs_once(&self) -> bool {
        self.around.iter().all(|outer| outer.as_ref().is_some_and(|outer| outer.parallel))
    }
}

/// Statements that find out whether iterations meet.
struct Test {
    stmts: Vec<Stmt>,
    /// The `Bool` that says that they do.
    fails: Value,
}

/// Deals with dependences through memory. Tells whether any loop changed.
pub(super) fn prove_or_test(cx: &mut Context, body: &mut Region) -> bool {
    let before = body.clone();
    Prover { uses: count_uses(body), movable: Movables::default() }.region(cx, body);
    *body != before
}

/// Makes the parallel loops run in order that still carry a variable or can end early. Tells whether there were any.
pub(super) fn demote_ordered_loops(cx: &mut Context, body: &mut Region) -> bool {
    let mut changed = false;
    body.walk_mut(&mut |stmt| {
        let (parallel, loc, reason) = match stmt {
            Stmt::Loop(it) if it.parallel => {
                (&mut it.parallel, it.loc, "its number of iterations is not known when it starts")
            }
            Stmt::For(it) if it.parallel && it.body.escapes() => {
                (&mut it.parallel, it.loc, "an iteration can end the loop early")
            }
            Stmt::For(it) if it.parallel && !it.params.is_empty() => {
                (&mut it.parallel, it.loc, "a variable is carried from one iteration to the next")
            }
            _ => return,
        };
        cx.notice_in_order(loc, reason);
        (*parallel, changed) = (false, true);
    });
    changed
}

fn count_uses(region: &Region) -> FxHashMap<Buffer, usize> {
    let mut uses = FxHashMap::default();
    region.walk_ops(|op| op.effect.buffer().into_iter().for_each(|b| *uses.entry(b).or_default() += 1));
    uses
}

fn is_candidate(count: &For) -> bool {
    count.parallel && count.params.is_empty() && !count.body.escapes()
}

struct Prover {
    /// How many operations of the task name each buffer.
    uses: FxHashMap<Buffer, usize>,
    /// The tests that may run earlier, if what they read is the same then.
    movable: Movables,
}

impl Prover {
    fn region(&mut self, cx: &mut Context, region: &mut Region) {
        for mut stmt in std::mem::take(&mut region.stmts) {
            if let Stmt::For(count) = &mut stmt
                && is_candidate(count)
                && let Some(stmts) = self.nest(cx, count)
            {
                region.stmts.extend(stmts);
                continue;
            }
            stmt.regions_mut().iter_mut().for_each(|inner| self.region(cx, inner));
            region.stmts.extend(self.movable.take_out(cx, &mut stmt));
            region.stmts.push(stmt);
        }
    }

    /// What stands for a parallel loop outside all others, unless that must run in order.
    fn nest(&mut self, cx: &mut Context, nest: &mut For) -> Option<Vec<Stmt>> {
        loop {
            let mut suspects = Vec::new();
            self.judge(cx, nest, &mut Vec::new(), &mut suspects);
            nest.parallel.then_some(())?;
            let Some(Suspect { count, buffer, .. }) = suspects.last() else {
                return Some(vec![Stmt::For(nest.clone())]);
            };
            if untangle::is_crowded(cx, nest) {
                let name = cx.function.buffers[*buffer].name.clone();
                cx.notice_in_order(
                    nest.loc,
                    format_args!("several iterations use each element of `{name}`. {WAY_OUT}"),
                );
                nest.parallel = false;
                return None;
            }
            if let Some(stmts) = self.tested(cx, nest, &suspects) {
                return Some(stmts);
            }
            // The loops around the innermost one in doubt may still be tested without it.
            let doubt = format!(
                "its iterations may meet in `{}`, and that cannot be tested here",
                cx.function.buffers[*buffer].name
            );
            cx.notice_in_order(count.loc, format_args!("{doubt}. If they never do, use -Dupdraft.races=true."));
            *nest = demoted(nest, &[count.index]);
        }
    }

    /// Demotes those of `count` and the loops in it that are dependent, and lists those that are in doubt.
    fn judge(&self, cx: &mut Context, count: &mut For, around: &mut Vec<Option<For>>, suspects: &mut Vec<Suspect>) {
        let known = suspects.len();
        for buffer in if is_candidate(count) { self.shared_and_changed(cx, count) } else { Vec::new() } {
            match cx.conflicts(count, buffer) {
                Dependence::Carried(conflict) if conflict.is_one_element || !cx.options.races => {
                    cx.notice_in_order(count.loc, describe(cx, buffer, conflict));
                    count.parallel = false;
                    suspects.truncate(known);
                    break;
                }
                Dependence::Undecided(doubt) if !cx.options.races => {
                    suspects.push(Suspect { count: count.clone(), around: around.clone(), buffer, doubt });
                }
                Dependence::Carried(_) | Dependence::Undecided(_) => {
                    let name = cx.function.buffers[buffer].name.clone();
                    cx.explain(
                        count.loc,
                        format_args!("its iterations may meet in `{name}`, as -Dupdraft.races allows"),
                    );
                    cx.has_races = true;
                }
                _ => {}
            }
        }
        if count.parallel || !around.is_empty() {
            around.push(Some(For { body: Region::default(), parallel: is_candidate(count), ..count.clone() }));
            self.judge_inside(cx, &mut count.body, around, suspects);
            around.pop();
        }
    }

    fn judge_inside(
        &self,
        cx: &mut Context,
        region: &mut Region,
        around: &mut Vec<Option<For>>,
        suspects: &mut Vec<Suspect>,
    ) {
        for stmt in &mut region.stmts {
            let depth = around.len();
            around.extend(matches!(stmt, Stmt::Loop(_)).then_some(None));
            match stmt {
                Stmt::For(count) => self.judge(cx, count, around, suspects),
                _ => stmt.regions_mut().iter_mut().for_each(|inner| self.judge_inside(cx, inner, around, suspects)),
            }
            around.truncate(depth);
        }
    }

    /// The buffers that `count` stores to and that outlive an iteration. Of those that overlap, it gives the first.
    fn shared_and_changed(&self, cx: &Context, count: &For) -> Vec<Buffer> {
        let (mut stored, own) = (Vec::new(), self.own_arrays(cx, count));
        count.body.walk_ops(|op| {
            if let Effect::Store(buffer) = op.effect
                && !own.contains(&buffer)
                && !cx.expanded.contains(&buffer)
                && !stored.iter().any(|&known| cx.function.may_alias(known, buffer))
            {
                stored.push(buffer);
            }
        });
        stored
    }

    /// The private arrays that only `count` uses, of which each iteration has its own.
    fn own_arrays(&self, cx: &Context, count: &For) -> Vec<Buffer> {
        let mut buffers = Footprint::of(&count.body.stmts).buffers();
        buffers.retain(|&buffer| {
            cx.function.buffers[buffer].space == Space::Private
                && self.uses[&buffer] == accesses(&count.body, buffer).len()
        });
        buffers
    }

    /// The nest with its tests, unless some suspect cannot be tested.
    fn tested(&mut self, cx: &mut Context, nest: &For, suspects: &[Suspect]) -> Option<Vec<Stmt>> {
        let (own, mut tests, mut rest) = (self.own_arrays(cx, nest), Vec::new(), Vec::new());
        for of_loop in suspects.chunk_by(|a, b| a.count.index == b.count.index) {
            match pivot::test(cx, nest, &own, of_loop) {
                Some(test) => tests.push(test),
                None => of_loop.iter().for_each(|suspect| match claims::test(cx, nest, suspect) {
                    Some(test) => tests.push(test),
                    None => rest.push(suspect.clone()),
                }),
            }
        }
        let (mut out, mut parallel) = (Vec::new(), vec![Stmt::For(nest.clone())]);
        let how = match if rest.is_empty() { None } else { Some(inspector::test(cx, nest, &own, &rest)) } {
            None => "a quick test",
            Some(Some(inspections)) => {
                let mut stmts = Vec::new();
                let fails = self.movable.add(cx, &mut stmts, inspections);
                tests.push(Test { stmts, fails });
                "a test of its indices"
            }
            Some(None) => {
                let (test, how) = test_while_running(cx, nest, &own, suspects)?;
                (tests, parallel) = (vec![test], Vec::new());
                how
            }
        };
        let mut fails = cx.constant(false);
        for test in tests {
            out.extend(test.stmts);
            fails = cx.or(fails, test.fails);
        }
        for Suspect { count, buffer, .. } in suspects {
            let name = cx.function.buffers[*buffer].name.clone();
            cx.explain(count.loc, format_args!("{how} shows whether its iterations meet in `{name}`"));
        }
        let arms = [in_order(cx, nest, &own, suspects), Region::new(parallel)];
        out.push(Stmt::If(If { test: fails, arms, results: Default::default() }));
        Some(out)
    }
}

/// Does the work of `nest` and tests it at once, and says how.
fn test_while_running(
    cx: &mut Context,
    nest: &For,
    own: &[Buffer],
    suspects: &[Suspect],
) -> Option<(Test, &'static str)> {
    let counted = tally::run(cx, nest, own, suspects).map(|test| (test, "a count of its stores"));
    let (exact, how) =
        counted.or_else(|| Some((speculation::run(cx, nest, own, suspects)?, "a test during the loop")))?;
    let Some(Test { mut stmts, fails: may_meet }) = extents::run(cx, nest, own, suspects) else {
        return Some((exact, how));
    };
    // Stretches that do not rise may still lie apart.
    let mut again = cx.copy(&Region::yielding(exact.stmts, &[exact.fails]), &[]);
    slice::with_new_arrays(cx, &mut again, own);
    let (fails, passes) = (cx.var(Type::Bool), Region::yielding(Vec::new(), &[cx.constant(false)]));
    stmts.push(Stmt::If(If { test: may_meet, arms: [again, passes], results: [fails][..].into() }));
    Some((Test { stmts, fails }, "a comparison of the stretches that they fill"))
}

/// What runs if a test fails. It ends in its notice.
fn in_order(cx: &mut Context, nest: &For, own: &[Buffer], suspects: &[Suspect]) -> Region {
    let mut counters: Vec<Value> = suspects.iter().map(|suspect| suspect.count.index).collect();
    // The host launches both forms, so this one must not be a launch for each iteration.
    if counters.contains(&nest.index) {
        nest.body.walk(&mut |stmt| counters.extend(if let Stmt::For(inner) = stmt { Some(inner.index) } else { None }));
    }
    let copy = slice::with_own_arrays(cx, vec![Stmt::For(demoted(nest, &counters))], own);
    let mut names: Vec<String> =
        suspects.iter().map(|it| format!("`{}`", cx.function.buffers[it.buffer].name)).collect();
    names.sort_unstable();
    names.dedup();
    let loc = suspects[0].count.loc;
    let cause = format!("with this data, one iteration writes an element of {} that another uses", names.join(" or "));
    let text = format!("{}: the @Parallel loop runs in order, because {cause}. {WAY_OUT}", cx.place(loc));
    Region::new([copy, vec![Stmt::op(Effect::Notice(text.into()), &[], &[])]].concat())
}

/// `nest` with the loops that have these counters in order.
fn demoted(nest: &For, counters: &[Value]) -> For {
    let mut nest = nest.clone();
    nest.parallel &= !counters.contains(&nest.index);
    nest.body.walk_mut(&mut |stmt| {
        if let Stmt::For(count) = stmt {
            count.parallel &= !counters.contains(&count.index);
        }
    });
    nest
}

fn describe(cx: &Context, buffer: Buffer, conflict: Conflict) -> String {
    let data = &cx.function.buffers[buffer];
    let line = |loc: Option<Loc>| {
        let line = cx.function.source.users_frame(loc).and_then(|frame| frame.line);
        line.map_or(String::new(), |line| format!(" (line {line})"))
    };
    let (name, [store, other]) = (&data.name, conflict.locs.map(line));
    let apart = conflict.distance.map_or(String::new(), |distance| format!(", at a distance of {}", distance.abs()));
    match conflict {
        Conflict { is_one_element: true, both_write: true, .. } => {
            format!("several iterations write the same element of `{name}`{store}")
        }
        Conflict { is_one_element: true, .. } => {
            let hint = if data.reduce {
                "@Reduce needs `r = r op x`, with no other use of `r`."
            } else {
                "Is @Reduce missing?"
            };
            format!("every iteration updates the same element of `{name}`{store}. {hint}")
        }
        Conflict { both_write: true, .. } => {
            format!("several iterations write the same element of `{name}`{store}{apart}. {WAY_OUT}")
        }
        _ => format!("one iteration writes an element of `{name}`{store} that another uses{other}{apart}. {WAY_OUT}"),
    }
}

/// A cell of device memory that any thread may set.
#[derive(Clone, Copy)]
struct Flag(Buffer);

impl Flag {
    fn new(cx: &mut Context) -> Flag {
        let one = cx.int(1);
        Flag(cx.add_scratch("conflict", updraft_ir::Element::I32, one))
    }

    fn clear(self, cx: &mut Context) -> Stmt {
        updraft_analysis::store(self.0, cx.int(0), cx.int(0))
    }

    fn set(self, cx: &mut Context) -> Stmt {
        updraft_analysis::store(self.0, cx.int(0), cx.int(1))
    }

    fn is_set(self, cx: &mut Context, out: &mut Vec<Stmt>) -> Value {
        let first = cx.int(0);
        let state = cx.load(out, self.0, first);
        cx.compare_imm(CompareOp::Ne, state, 0)
    }
}
