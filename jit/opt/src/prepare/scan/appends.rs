//! Proves that a loop only appends to an array, as `if (test) out[kept++] = x` does.
//!
//! The cursor never goes back, and each store lies between where it is and where it moves next. So no two iterations
//! store to one element.

use updraft_analysis::{Context, Poly, Update, Variance, accesses};
use updraft_ir::{BinaryOp, Buffer, Effect, For, Region, Stmt, Substitution, Type, Value};

/// Whether all that `count` does to `buffer` is to append at one of the sums that it carries at the positions `cursors`.
pub fn only_appends(cx: &mut Context, count: &For, cursors: &[usize], buffer: Buffer) -> bool {
    accesses(&count.body, buffer).iter().all(|op| op.effect == Effect::Store(buffer))
        && cursors.iter().any(|&position| append_layout(cx, count, position, buffer).is_some())
}

/// If the stores to `buffer` append at the sum at `position`: the elements to a step of it, and where a sum of zero points.
pub(in crate::prepare) fn append_layout(
    cx: &mut Context,
    count: &For,
    position: usize,
    buffer: Buffer,
) -> Option<(i128, Poly)> {
    let (cursor, inside) = (count.params[position], Variance::inside(&Stmt::For(count.clone())));
    let mut appender = Appender { buffer, inside, layout: None, tests: Vec::new() };
    (cx.ty(cursor) == Type::I32).then_some(())?;
    cx.attempt_some(|cx| appender.region(cx, &count.body, cursor, count.body.end.args()[position]))?;
    Some(appender.layout.unwrap_or_default())
}

struct Appender {
    buffer: Buffer,
    /// Tells what differs between iterations.
    inside: Variance,
    /// The elements to a step of the cursor, and the index at which a cursor of zero points.
    layout: Option<(i128, Poly)>,
    /// The tests of the enclosing branches, with their outcomes.
    tests: Vec<(Value, bool)>,
}

impl Appender {
    /// Follows the cursor through `region`, which it enters as the variable `cursor` and leaves as `last`.
    fn region(&mut self, cx: &mut Context, region: &Region, mut cursor: Value, last: Value) -> Option<()> {
        // The statements that take the cursor in and give it out again, each with its position among their results.
        let mut handing = Vec::new();
        let mut current = cursor;
        for (place, stmt) in region.stmts.iter().enumerate() {
            let given = match stmt {
                Stmt::For(inner) => &inner.inits[..],
                Stmt::If(branch) => branch.arms[0].end.args(),
                _ => &[],
            };
            let mut with_cursor = Variance::through(cx, [current], &Region::new(vec![stmt.clone()]));
            if let Some(position) = given.iter().position(|&value| with_cursor.varies(cx, value)) {
                handing.push((place, position));
                current = *stmt.results().get(position)?;
            }
        }
        for (place, stmt) in region.stmts.iter().enumerate() {
            let ahead = handing.iter().find(|handing| handing.0 >= place);
            let next = match ahead.map(|&(at, position)| (&region.stmts[at], position)) {
                Some((Stmt::For(inner), position)) => inner.inits[position],
                Some(_) => cursor,
                None => last,
            };
            match (stmt, ahead.filter(|handing| handing.0 == place)) {
                (Stmt::For(inner), Some(&(_, position))) => {
                    self.step(cx, cursor, next)?;
                    self.region(cx, &inner.body, inner.params[position], *inner.body.end.args().get(position)?)?;
                    cursor = inner.results[position];
                }
                (Stmt::If(branch), Some(&(_, position))) => {
                    for (outcome, arm) in [true, false].into_iter().zip(&branch.arms) {
                        let last = *arm.end.args().get(position)?;
                        self.under(branch.test, outcome, |appender| appender.region(cx, arm, cursor, last))?;
                    }
                    cursor = branch.results[position];
                }
                _ => self.stores(cx, stmt, cursor, next)?,
            }
        }
        self.step(cx, cursor, last).map(drop)
    }

    fn under(&mut self, test: Value, outcome: bool, follow: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.tests.push((test, outcome));
        follow(self)?;
        self.tests.pop().map(drop)
    }

    /// Checks the stores in a statement that the cursor passes by.
    fn stores(&mut self, cx: &mut Context, stmt: &Stmt, cursor: Value, next: Value) -> Option<()> {
        match stmt {
            Stmt::Op(op) if op.effect == Effect::Store(self.buffer) => self.store(cx, op.args[0], cursor, next),
            Stmt::If(branch) => [true, false].into_iter().zip(&branch.arms).try_for_each(|(outcome, arm)| {
                self.under(branch.test, outcome, |it| {
                    arm.stmts.iter().try_for_each(|inner| it.stores(cx, inner, cursor, next))
                })
            }),
            _ => stmt
                .regions()
                .iter()
                .flat_map(|inner| &inner.stmts)
                .try_for_each(|it| self.stores(cx, it, cursor, next)),
        }
    }

    fn store(&mut self, cx: &mut Context, index: Value, cursor: Value, next: Value) -> Option<()> {
        let (index, step) = (self.here(cx, index), self.step(cx, cursor, next)?);
        let (index, mut with_cursor) = (cx.poly(index), Variance::of([cursor]));
        let link = index.atoms().find(|&atom| with_cursor.varies(cx, atom))?;
        let (stride, rest) = index.split(link);
        let stride = stride.as_constant().filter(|&stride| stride > 0)?;
        let ahead = rest.plus(&self.step(cx, cursor, link)?.scaled(stride));
        // The first store fixes where a step starts: at the cursor, or one after it for `out[++kept]`.
        let origin = ahead.filter(|term| term.iter().all(|&atom| !self.inside.varies(cx, atom)));
        let skipped = cx.least(&ahead.minus(&origin)).and_then(|least| least.as_constant());
        let origin = origin.offset(skipped.unwrap_or(0).max(0));
        let (known_stride, origin) = self.layout.get_or_insert((stride, origin));
        let within = ahead.minus(origin);
        (*known_stride == stride && cx.prove(&within) && cx.prove(&step.scaled(stride).minus(&within).offset(-1)))
            .then_some(())
    }

    /// How far `next` is ahead of `cursor` here, which must not be negative.
    fn step(&self, cx: &mut Context, cursor: Value, next: Value) -> Option<Poly> {
        let next = self.here(cx, next);
        if next == cursor {
            return Some(Poly::default());
        }
        let update = Update::of(cx, cursor, next).filter(|update| update.op == BinaryOp::Add)?;
        Some(cx.exact(update.term)).filter(|step| cx.prove(step))
    }

    /// What `value` is under the enclosing tests.
    fn here(&self, cx: &mut Context, value: Value) -> Value {
        let mut known = Vec::new();
        for &(test, outcome) in &self.tests {
            let parts = if outcome { updraft_analysis::conjuncts(cx, test) } else { Vec::new() };
            for test in parts.into_iter().chain([test]) {
                known.extend([(test, cx.constant(outcome)), (cx.not(test), cx.constant(!outcome))]);
            }
        }
        Substitution::of(known).value(cx, value)
    }
}
