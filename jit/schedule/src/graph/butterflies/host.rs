//! Unrolls the loops over the levels of a network, which only the sizes steer.

use updraft_analysis::{Context, Variance, closure, escapes, has_loop, used_values};
use updraft_ir::{End, For, Node, Region, Scalar, Stmt, Substitution, Value, ValueList};

/// A bitonic sort of 2^30 elements has 465 levels.
const MAX_TRIPS: usize = 1024;
const MAX_SHIFTS: i64 = 32;

/// Whether `stmt` is control flow around loops that may be the levels of a network.
pub(super) fn holds_levels(cx: &Context, stmt: &Stmt) -> bool {
    let has_nests = stmt.regions().iter().any(|region| region.stmts.iter().any(has_loop));
    match stmt {
        Stmt::For(count) => has_nests && !count.parallel && counts_shifts(cx, count),
        _ => has_nests,
    }
}

fn counts_shifts(cx: &Context, count: &For) -> bool {
    let mut counted = Variance::of([count.index]);
    let is_level =
        |&value: &Value| matches!(cx[value], Node::Binary(op, _, by) if op.is_shift() && counted.varies(cx, by));
    used_values(cx, &count.body).iter().any(is_level) || !count.params.is_empty()
}

/// The statements that `stmt` runs, one after another, and its results. The sizes that decide them are pinned.
pub(super) fn unrolled(cx: &mut Context, stmt: &Stmt) -> Option<(Vec<Stmt>, ValueList)> {
    let mut unroller = Unroller::default();
    match unroller.control(cx, stmt)? {
        End::Yield(results) => Some((unroller.out, results)),
        _ => None,
    }
}

#[derive(Default)]
struct Unroller {
    known: Vec<(Value, Value)>,
    trips: usize,
    out: Vec<Stmt>,
}

impl Unroller {
    fn values(&self, cx: &mut Context, values: &[Value]) -> ValueList {
        let mut known = Substitution::of(self.known.iter().copied());
        values.iter().map(|&value| known.value(cx, value)).collect()
    }

    fn decide(&mut self, cx: &mut Context, value: Value) -> Option<Scalar> {
        let value = self.values(cx, &[value])[0];
        for part in
            closure(cx, [value]).into_iter().filter(|&part| matches!(cx[part], Node::Param(..))).collect::<Vec<_>>()
        {
            let now = cx.assume.pin(&cx.function.values, part)?;
            self.known.insert(0, (part, cx.constant(now)));
        }
        cx.assume.peek(&cx.function.values, value)
    }

    /// Runs `region` with these values for `params`, and tells how it ends.
    fn region(&mut self, cx: &mut Context, region: &Region, params: &[Value], args: &[Value]) -> Option<End> {
        self.trips += 1;
        (self.trips < 8 * MAX_TRIPS && self.out.len() < MAX_TRIPS).then_some(())?;
        self.define(params, args);
        for stmt in &region.stmts {
            let is_exit = matches!(stmt, Stmt::If(_)) && escapes(stmt);
            if !is_exit && !holds_levels(cx, stmt) {
                let copy = Substitution::of(self.known.iter().copied()).copy_stmt(&mut cx.function, stmt);
                (!escapes(&copy)).then_some(())?;
                self.define(stmt.results(), copy.results());
                self.out.push(copy);
                continue;
            }
            match self.control(cx, stmt)? {
                End::Yield(results) => self.define(stmt.results(), &results),
                exit => return Some(exit),
            }
        }
        match &region.end {
            End::Yield(values) => Some(End::Yield(self.values(cx, values))),
            End::Exit(label, values) => Some(End::Exit(*label, self.values(cx, values))),
            End::Unreachable => None,
        }
    }

    fn define(&mut self, variables: &[Value], values: &[Value]) {
        self.known.retain(|known| !variables.contains(&known.0));
        self.known.extend(variables.iter().copied().zip(values.iter().copied()));
    }

    fn control(&mut self, cx: &mut Context, stmt: &Stmt) -> Option<End> {
        match stmt {
            Stmt::If(branch) => {
                let arm = usize::from(!self.decide(cx, branch.test)?.is_true());
                self.region(cx, &branch.arms[arm], &[], &[])
            }
            Stmt::Block(block) => Some(match self.region(cx, &block.body, &[], &[])? {
                End::Exit(label, results) if label == block.label => End::Yield(results),
                end => end,
            }),
            Stmt::Loop(repeat) => {
                let mut carried = self.values(cx, &repeat.inits);
                loop {
                    match self.region(cx, &repeat.body, &repeat.params, &carried)? {
                        End::Exit(label, next) if label == repeat.label => carried = next,
                        end => return Some(end),
                    }
                }
            }
            Stmt::For(count) => {
                let [start, end, step] = [count.start, count.end, count.step].map(|it| self.decide(cx, it)?.as_int());
                let (start, end, mut carried) = (start?, end?, self.values(cx, &count.inits));
                (end.checked_sub(start)? <= MAX_SHIFTS).then_some(())?;
                for index in (start..end).step_by(usize::try_from(step?).ok()?.max(1)) {
                    let ty = cx.ty(count.index);
                    carried.insert(0, cx.number(ty, index));
                    match self.region(cx, &count.body, &stmt.params(), &carried)? {
                        End::Yield(next) => carried = next,
                        exit => return Some(exit),
                    }
                }
                Some(End::Yield(carried))
            }
            Stmt::Op(_) => None,
        }
    }
}
