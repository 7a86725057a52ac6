//! Unrolls a loop that swaps or rotates arrays by the period of the swap, so that every access names one array.
//!
//! The front end tells apart the arrays that a variable may refer to by a small number, its tag. The tags of such a
//! loop start as constants and come back to them after a few iterations. In each copy of the body they are constants.

use updraft_analysis::{Context, Variance, has_loop, has_parallel_loop, used_values};
use updraft_ir::{
    BinaryOp, Block, CompareOp, End, For, If, Loop, Node, Region, Stmt, Substitution, Type, Value, ValueList,
};

/// Enough for a scheme that keeps three time levels, or four.
const MAX_PERIOD: usize = 4;
/// The most iterations that are taken out before the tags repeat.
const MAX_LEAD: usize = 2;

/// Tells whether any loop changed.
pub(super) fn unroll_by_period(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for place in 0..region.stmts.len() {
        changed |= peel_until_periodic(cx, &mut region.stmts[place]);
        if let Some(cycle) =
            Cycle::of(cx, &region.stmts[place]).or_else(|| Cycle::of_turns(cx, &mut region.stmts[place]))
        {
            let last = match &mut region.stmts[place] {
                Stmt::For(count) => cycle.unroll_counted(cx, count),
                Stmt::Loop(repeat) => cycle.unroll(cx, repeat),
                _ => unreachable!("only loops have cycles"),
            };
            cx.replace(region, &last);
            changed = true;
        }
        region.stmts[place].regions_mut().iter_mut().for_each(|inner| changed |= unroll_by_period(cx, inner));
    }
    changed
}

/// Takes the first iteration out of a loop whose tags only repeat later, as when it starts from an argument and goes on
/// between two new arrays.
fn peel_until_periodic(cx: &mut Context, stmt: &mut Stmt) -> bool {
    if !stmt.regions().iter().any(|body| body.stmts.iter().any(has_loop)) || stmt.params().is_empty() {
        return false;
    }
    let mut later = stmt.clone();
    let repeats_later =
        (0..MAX_LEAD).any(|_| skip_iteration(cx, &mut later).is_some() && Cycle::of(cx, &later).is_some());
    if !repeats_later || Cycle::of(cx, stmt).is_some() {
        return false;
    }
    let results = stmt.results().clone();
    let mut rest = cx.copy(&Region::yielding(vec![stmt.clone()], &results), &[]);
    cx.separate_arrays(&stmt.regions()[0].stmts, &mut rest.stmts[0].regions_mut()[0].stmts);
    match (&*stmt, &mut rest.stmts[0]) {
        (Stmt::For(count), Stmt::For(others)) => {
            let mut first = Vec::new();
            (others.inits, others.start) =
                (cx.trip(&mut first, count, count.start, &count.inits, &[]), cx.add(count.start, count.step));
            cx.separate_arrays(&count.body.stmts, &mut first);
            rest.stmts.splice(..0, first);
            let (test, none) = (cx.less(count.start, count.end), Region::yielding(Vec::new(), &count.inits));
            *stmt = Stmt::If(If { test, arms: [rest, none], results });
        }
        (Stmt::Loop(repeat), Stmt::Loop(others)) => {
            let pairs: Vec<_> = repeat.params.iter().copied().zip(repeat.inits.iter().copied()).collect();
            let mut first = cx.copy(&repeat.body, &pairs);
            cx.separate_arrays(&repeat.body.stmts, &mut first.stmts);
            others.inits = first.end.args().into();
            rest.stmts.splice(..0, first.stmts);
            *stmt = Stmt::Block(Block { label: cx.function.new_label(), body: rest, results });
        }
        _ => unreachable!("only loops have cycles"),
    }
    true
}

/// Makes a loop start with what its first iteration passes on, if that changes a constant.
fn skip_iteration(cx: &mut Context, stmt: &mut Stmt) -> Option<()> {
    let (Stmt::For(For { params, inits, body, .. }) | Stmt::Loop(Loop { params, inits, body, .. })) = stmt else {
        return None;
    };
    let known: Vec<_> =
        params.iter().copied().zip(inits.iter().copied()).filter(|it| cx.as_const(it.1).is_some()).collect();
    let next = passed_on(cx, body, &known);
    (!known.is_empty() && next.len() == inits.len()).then(|| *inits = next)
}

/// The values that some of a loop's carried variables take, over and over.
struct Cycle {
    positions: Vec<usize>,
    /// Their values in each iteration of a period.
    states: Vec<ValueList>,
}

impl Cycle {
    fn of(cx: &mut Context, stmt: &Stmt) -> Option<Cycle> {
        let (params, inits, body) = match stmt {
            Stmt::For(count) if is_plain(cx, count) => (&count.params, &count.inits, &count.body),
            Stmt::Loop(repeat) if is_straight(repeat) => (&repeat.params, &repeat.inits, &repeat.body),
            _ => return None,
        };
        let is_tag = |&position: &usize| {
            matches!(cx.ty(params[position]), Type::I32 | Type::Bool) && cx.as_const(inits[position]).is_some()
        };
        let candidates: Vec<usize> = (0..params.len()).filter(is_tag).collect();
        (!candidates.is_empty() && body.stmts.iter().any(has_loop)).then_some(())?;
        let mut history = vec![inits.clone()];
        for _ in 0..MAX_PERIOD {
            let now = history.last()?;
            let known = candidates.iter().map(|&it| (params[it], now[it])).filter(|it| cx.as_const(it.1).is_some());
            let known: Vec<_> = known.collect();
            history.push(passed_on(cx, body, &known));
        }
        let returns = |position: usize, period: usize| {
            history[period][position] == inits[position]
                && history[..period].iter().all(|state| cx.as_const(state[position]).is_some())
        };
        let period =
            (2..=MAX_PERIOD).find(|&period| candidates.iter().any(|&it| returns(it, period) && !returns(it, 1)))?;
        let positions: Vec<usize> = candidates.into_iter().filter(|&position| returns(position, period)).collect();
        let states = history[..period].iter().map(|state| positions.iter().map(|&it| state[it]).collect()).collect();
        let cycle = Cycle { positions, states };
        (cycle.is_closed(cx, params, body) && cycle.decides_a_branch(cx, params, body)).then_some(cycle)
    }

    /// Makes a tag of the counter's remainder in a loop whose nests use that, as in `t % 2 == 0 ? a : b`.
    fn of_turns(cx: &mut Context, stmt: &mut Stmt) -> Option<Cycle> {
        let Stmt::For(count) = stmt else { return None };
        let start = cx.as_int(count.start).filter(|&start| start >= 0 && is_plain(cx, count))?;
        let nests = Region::new(count.body.stmts.iter().filter(|stmt| has_parallel_loop(stmt)).cloned().collect());
        let remainder = |value: Value| {
            let Node::Binary(op, dividend, divisor) = cx[value] else { return None };
            let period = match (op, cx.as_int(divisor)?) {
                (BinaryOp::Rem, period @ (2 | 3)) => period,
                (BinaryOp::And, 1) => 2,
                _ => return None,
            };
            let (base, offset) = cx.split_offset(dividend);
            (base == Some(count.index) && (0..=period).contains(&offset)).then_some((value, offset, period))
        };
        let remainders: Vec<_> = used_values(cx, &nests).into_iter().filter_map(remainder).collect();
        let period = remainders.first()?.2;
        cx.within(count.end, i32::MIN.into(), i64::from(i32::MAX) - period).then_some(())?;
        let tag = cx.var(Type::I32);
        let ahead = |cx: &mut Context, offset| {
            let later = cx.binary_imm(BinaryOp::Add, tag, offset);
            cx.binary_imm(BinaryOp::Rem, later, period)
        };
        let pairs: Vec<_> = remainders.iter().filter(|it| it.2 == period).map(|it| (it.0, ahead(cx, it.1))).collect();
        cx.replace(&mut count.body, &pairs);
        let states: Vec<ValueList> = (0..period).map(|turn| [cx.int((start + turn) % period)][..].into()).collect();
        count.carry(states[0][0], tag, ahead(cx, 1), cx.var(Type::I32));
        Some(Cycle { positions: vec![count.params.len() - 1], states })
    }

    /// Whether each state leads to the next whatever else the loop carries.
    fn is_closed(&self, cx: &mut Context, params: &[Value], body: &Region) -> bool {
        self.states.iter().zip(self.states.iter().cycle().skip(1)).all(|(state, next)| {
            let known: Vec<_> = self.positions.iter().map(|&it| params[it]).zip(state.iter().copied()).collect();
            let passed = passed_on(cx, body, &known);
            self.positions.iter().map(|&position| passed[position]).eq(next.iter().copied())
        })
    }

    fn decides_a_branch(&self, cx: &Context, params: &[Value], body: &Region) -> bool {
        let mut tagged = Variance::through(cx, self.positions.iter().map(|&position| params[position]), body);
        body.any(&mut |stmt| matches!(stmt, Stmt::If(branch) if tagged.varies(cx, branch.test)))
    }

    /// `carried` with the tags as they are in the iteration with this number.
    fn at(&self, iteration: usize, carried: &[Value]) -> ValueList {
        let mut carried = ValueList::from(carried);
        let state = &self.states[iteration % self.states.len()];
        self.positions.iter().zip(state).for_each(|(&position, &tag)| carried[position] = tag);
        carried
    }

    /// Gives what the tags are after the loop.
    fn unroll_counted(&self, cx: &mut Context, count: &mut For) -> Vec<(Value, Value)> {
        let (period, original) = (self.states.len() as u32, count.clone());
        let span = cx.span(count.start, count.end);
        let (whole, left_over) = cx.div_rem(span, period);
        let is_even = !cx.options.generalise && cx.assume.multiple(&cx.function.values, span, period);
        let (left_over, none) = (if is_even { cx.int(0) } else { left_over }, cx.int(0));
        let partial = cx.less(none, left_over);
        let partial = cx.convert(Type::I32, partial);
        (count.index, count.start, count.end) = (cx.var(Type::I32), none, cx.add(whole, partial));
        let (mut stmts, mut carried) = (Vec::new(), count.params.clone());
        for copy in 0..period {
            let number = cx.linear(&[(count.index, period)], copy);
            let (index, mut own) = (cx.add(original.start, number), Vec::new());
            let next = cx.trip(&mut own, &original, index, &self.at(copy as usize, &carried), &[]);
            cx.separate_arrays(&original.body.stmts, &mut own);
            let test = if copy == 0 || is_even { cx.always() } else { cx.compare(CompareOp::ULt, number, span) };
            let arms = [Region::yielding(own, &next), Region::yielding(Vec::new(), &carried)];
            carried = cx.vars_like(&next);
            stmts.push(Stmt::If(If { test, arms, results: carried.clone() }));
        }
        count.body = Region::yielding(stmts, &self.at(0, &carried));
        let last = self.positions.iter().enumerate().map(|(which, &position)| {
            let mut last = self.states[0][which];
            for (steps, state) in (0..).zip(&self.states).skip(1) {
                let stops_here = cx.compare_imm(CompareOp::Eq, left_over, steps);
                last = cx.select(stops_here, state[which], last);
            }
            (count.results[position], last)
        });
        last.collect()
    }

    /// The exits of each copy already pass its tags on.
    fn unroll(&self, cx: &mut Context, repeat: &mut Loop) -> Vec<(Value, Value)> {
        let (mut stmts, mut carried) = (Vec::new(), repeat.params.clone());
        for copy in 0..self.states.len() {
            let pairs: Vec<_> = repeat.params.iter().copied().zip(self.at(copy, &carried)).collect();
            let mut body = cx.copy(&repeat.body, &pairs);
            cx.separate_arrays(&repeat.body.stmts, &mut body.stmts);
            carried = body.end.args().into();
            stmts.extend(body.stmts);
        }
        repeat.body = Region { stmts, end: End::Exit(repeat.label, self.at(0, &carried)) };
        Vec::new()
    }
}

fn is_plain(cx: &Context, count: &For) -> bool {
    count.counts_by_ones(cx) && !count.parallel && matches!(count.body.end, End::Yield(_))
}

/// Whether the end of its body is the only way to a loop's next iteration.
pub(super) fn is_straight(repeat: &Loop) -> bool {
    let goes_on = |region: &Region| matches!(region.end, End::Exit(label, _) if label == repeat.label);
    !repeat.parallel && goes_on(&repeat.body) && !repeat.body.any(&mut |stmt| stmt.regions().iter().any(goes_on))
}

/// What `body` passes to the next iteration, given some `known` variables. An inner loop that swaps the same arrays
/// is followed if it always makes as many swaps.
fn passed_on(cx: &mut Context, body: &Region, known: &[(Value, Value)]) -> ValueList {
    let mut known = Substitution::of(known.iter().copied());
    for stmt in &body.stmts {
        let Stmt::For(inner) = stmt else { continue };
        let inits: ValueList = inner.inits.iter().map(|&init| known.value(cx, init)).collect();
        let span = cx.span(inner.start, inner.end);
        if inits != inner.inits
            && let Some(cycle) = Cycle::of(cx, &Stmt::For(For { inits, ..inner.clone() }))
            && let left_over = cx.binary_imm(BinaryOp::URem, span, cycle.states.len() as i64)
            && let Some(steps) = cx.assume.pin(&cx.function.values, left_over).and_then(|steps| steps.as_int())
        {
            let last = cycle.at(steps as usize, &inner.results);
            inner.results.iter().zip(last).for_each(|(&result, tag)| known.insert(result, tag));
        }
    }
    body.end.args().iter().map(|&next| known.value(cx, next)).collect()
}
