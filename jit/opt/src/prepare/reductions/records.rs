//! Makes a loop write its updates down, in Java's order, so that they can be made afterwards.

use super::Reduced;
use updraft_analysis::{Assignment, Context, Updates, Variance, element_for, store, walk_values};
use updraft_ir::{Buffer, CompareOp, Effect, Element, For, Loc, Stmt, Substitution, Type, Value};

/// The most updates that are written down, as a power of two.
const MAX_BITS: u32 = 28;

/// For each update that the loop could make: its index, or -1 if it made none, and the operands of its function.
pub(super) struct Records {
    pub keys: Buffer,
    pub columns: Vec<Buffer>,
    /// How many there are, as a uniform `I32`.
    pub count: Value,
    /// The variables for a record's operands, and for the element.
    operands: Vec<Value>,
    old: Value,
    /// What the element becomes.
    new: Value,
}

impl Records {
    /// The number of records that `updates` would need, if it is known and not too great.
    pub fn needed(cx: &mut Context, count: &For, buffer: Buffer, updates: &Updates) -> Option<(Value, Vec<Value>)> {
        let outline = For { body: updates.outline().clone(), ..count.clone() };
        let positions = cx.positions(&outline, &|op| op.effect == Effect::Store(buffer));
        let mut narrow = |value: Value| cx.convert(Type::I32, value);
        let narrow = (narrow(positions.count), positions.of.iter().map(|&position| narrow(position)).collect());
        (positions.are_distinct && cx.is_below(positions.estimate, MAX_BITS)).then_some(narrow)
    }

    /// Rewrites the loop, which then records `assignments` in place of its `updates`.
    pub fn new(
        cx: &mut Context,
        reduced: &mut Reduced,
        buffer: Buffer,
        updates: &Updates,
        assignments: &[Assignment],
    ) -> Option<Records> {
        let (count, positions) = Records::needed(cx, &reduced.count, buffer, updates)?;
        let mut inside = Variance::inside(&Stmt::For(reduced.count.clone()));
        let (old, mut operands, mut functions) = (cx.var_like(assignments[0].old), Vec::<Value>::new(), Vec::new());
        // For each assignment, the variables that it gives a value. Those of one type are shared.
        let mut given: Vec<Vec<(Value, Value)>> = Vec::new();
        for assignment in assignments {
            let mut own = Vec::<(Value, Value)>::new();
            for input in inputs(cx, &mut inside, assignment) {
                let is_free = |it: &Value| cx.ty(*it) == cx.ty(input) && own.iter().all(|taken| taken.1 != *it);
                let variable = operands.iter().copied().find(is_free).unwrap_or_else(|| cx.var_like(input));
                operands.extend((!operands.contains(&variable)).then_some(variable));
                own.push((input, variable));
            }
            functions
                .push(Substitution::of(own.iter().copied().chain([(assignment.old, old)])).value(cx, assignment.new));
            given.push(own);
        }
        let mut new = functions[0];
        if functions.iter().any(|&function| function != new) {
            let which = cx.var(Type::I32);
            operands.push(which);
            for (number, (own, &function)) in (0..).zip(given.iter_mut().zip(&functions)) {
                own.push((cx.int(number), which));
                let is_meant = cx.compare_imm(CompareOp::Eq, which, number);
                new = cx.select(is_meant, function, new);
            }
        }

        let keys = cx.add_scratch("keys", Element::I32, count);
        let columns: Vec<Buffer> =
            operands.iter().map(|&it| cx.add_scratch("operands", element_for(cx.ty(it)), count)).collect();
        cx.expanded.extend(columns.iter().chain([&keys]));
        let none = cx.int(-1);
        cx.each_in_parallel(&mut reduced.before, count, reduced.count.loc, |_, out, place| {
            out.push(store(keys, place, none))
        });
        reduced.count.body = updates.rewritten(cx, |cx, out, number| {
            out.push(store(keys, positions[number], assignments[number].index));
            for (&column, &operand) in columns.iter().zip(&operands) {
                let value =
                    given[number].iter().find(|it| it.1 == operand).map_or_else(|| cx.zero_like(operand), |it| it.0);
                out.push(store(column, positions[number], cx.widened(value)));
            }
        });
        Some(Records { keys, columns, count, operands, old, new })
    }

    /// A parallel loop that makes the updates of `array`, as `around` would have.
    pub fn replay(&self, cx: &mut Context, around: &For, array: Buffer) -> For {
        let mut stmts = Vec::new();
        each_with_key(cx, &mut stmts, (self.keys, self.count), around.loc, |cx, out, place, key| {
            let old = cx.load(out, array, key);
            let new = self.apply(cx, out, &self.columns, place, old);
            out.push(store(array, key, new));
        });
        let Some(Stmt::For(count)) = stmts.pop() else { unreachable!("a loop over the records") };
        count
    }

    /// What the record at `place` of `columns` makes of an element that is `old`.
    pub fn apply(&self, cx: &mut Context, out: &mut Vec<Stmt>, columns: &[Buffer], place: Value, old: Value) -> Value {
        let mut known = Substitution::of([(self.old, old)]);
        for (&column, &operand) in columns.iter().zip(&self.operands) {
            let stored = cx.load(out, column, place);
            known.insert(operand, cx.narrowed(stored, cx.ty(operand)));
        }
        known.value(cx, self.new)
    }
}

/// The values of an iteration that an assignment combines with the element.
fn inputs(cx: &Context, inside: &mut Variance, assignment: &Assignment) -> Vec<Value> {
    let (mut with_old, mut found) = (Variance::of([assignment.old]), Vec::new());
    walk_values(cx, vec![assignment.new], |value| {
        let is_part = with_old.varies(cx, value);
        found.extend((!is_part && inside.varies(cx, value)).then_some(value));
        is_part
    });
    found
}

/// Appends a loop over those of `count` records that have a key. `body` is given each one's place and key.
pub(super) fn each_with_key(
    cx: &mut Context,
    out: &mut Vec<Stmt>,
    (keys, count): (Buffer, Value),
    loc: Option<Loc>,
    body: impl FnOnce(&mut Context, &mut Vec<Stmt>, Value, Value),
) {
    cx.each_in_parallel(out, count, loc, |cx, out, place| {
        let (key, zero, mut stmts) = (cx.load(out, keys, place), cx.int(0), Vec::new());
        body(cx, &mut stmts, place, key);
        out.push(Stmt::when(cx.compare(CompareOp::Le, zero, key), stmts));
    });
}
