//! Gathers nested parallel loops into one rectangular space of points.

pub(crate) use updraft_analysis::Axis;
use updraft_analysis::{Context, Footprint, Poly, Profile, Variance, defined};
use updraft_ir::{BinaryOp, CompareOp, Effect, End, For, Loc, Op, Region, Stmt, Type, Value};
use updraft_opt::simplify::simplify_region;

/// Code that runs once for each point of a box, in any order.
#[derive(Clone)]
pub struct Nest {
    /// Statements that every thread runs first.
    pub prologue: Vec<Stmt>,
    /// Outermost first.
    pub axes: Vec<Axis>,
    /// The statements.
    pub body: Region,
    /// Where the outermost loop starts.
    pub loc: Option<Loc>,
}

impl Nest {
    /// The nest for a parallel loop.
    pub fn new(cx: &mut Context, prologue: Vec<Stmt>, mut count: For) -> Nest {
        if cx.ty(count.index) == Type::I64 {
            count = with_int_counter(cx, count);
        }
        let For { index, start, end, mut body, loc, .. } = count;
        body.end = End::default();
        let footprint = Footprint::of(&body.stmts);
        let mut nest = Nest { prologue, axes: vec![Axis { index, start, end }], body, loc };
        loop {
            let mut per_point = nest.per_point();
            let mut body = nest.body.clone();
            let Some(axis) = take_axis(cx, &mut body, &footprint, &mut per_point, false) else { break };
            nest.axes.push(axis);
            // Only three dimensions can be counted apart.
            if nest.axes.len() > 3 && !nest.fits_one_counter(cx) {
                nest.axes.pop();
                break;
            }
            nest.body = body;
        }
        simplify_region(cx, &mut nest.body);
        nest.body = cx.copy(&nest.body, &[]);
        nest
    }

    /// The variables that the body defines.
    pub fn variables(&self) -> Vec<Value> {
        self.body.stmts.iter().flat_map(defined).collect()
    }

    /// The present extents, for reports.
    pub fn shape(&self, cx: &mut Context) -> String {
        let extent = |axis: &Axis| {
            let span = cx.span(axis.start, axis.end);
            let most = cx.longest_span(axis.start, axis.end).and_then(|most| cx.peek(most));
            let uncertain = most.map_or("?".into(), |most| format!("up to {most}"));
            cx.peek(span).map_or(uncertain, |trips| trips.to_string())
        };
        self.axes.iter().map(extent).collect::<Vec<String>>().join(" x ")
    }

    /// Tells what differs from point to point.
    pub fn per_point(&self) -> Variance {
        Variance::of(self.axes.iter().map(|axis| axis.index).chain(self.variables()))
    }

    /// Measures the nest. See [`Profile::of`].
    pub fn profile(&self, cx: &mut Context, ignore_sizes: bool) -> Profile {
        Profile::of(cx, &self.axes, &self.body, ignore_sizes)
    }

    /// Whether each point writes an array of its own.
    pub fn has_private_array(&self, cx: &Context) -> bool {
        Footprint::of(&self.body.stmts).written.iter().any(|&buffer| cx.is_private(buffer))
    }

    /// Takes the ranges of the axes and of the inner loops as facts.
    pub fn learn(&self, cx: &mut Context) {
        for axis in &self.axes {
            let (start, end) = (cx.exact(axis.start), cx.exact(axis.end));
            cx.learn_range(axis.index, &start, &end.offset(-1));
        }
        cx.learn_counters(&self.body);
    }

    /// Whether the host knows the number of points, and it is an `I32`.
    pub fn fits_one_counter(&self, cx: &mut Context) -> bool {
        let mut points = Some(Poly::constant(1));
        for axis in &self.axes {
            let span = cx.span(axis.start, axis.end);
            points = points
                .filter(|_| cx.host_within(span, 0, i32::MAX.into()))
                .and_then(|points| points.times(&Poly::atom(span)));
        }
        points.is_some_and(|points| cx.prove(&Poly::constant(i32::MAX).minus(&points)))
    }
}

/// Lets each point of an `I32` loop take every 2^30th trip of a loop on an `I64`.
fn with_int_counter(cx: &mut Context, count: For) -> For {
    let (index, span) = (cx.var(Type::I32), cx.span(count.start, count.end));
    let offset = cx.convert(Type::I64, index);
    let first = cx.add(count.start, offset);
    let (body, points) = if cx.within(span, 0, i32::MAX.into()) {
        (cx.copy(&count.body, &[(count.index, first)]), span)
    } else {
        let step = cx.constant(1_i64 << 30);
        let rest = For { start: first, step, parallel: false, ..count.clone() };
        (Region::new(vec![Stmt::For(rest)]), cx.binary(BinaryOp::Min, span, step))
    };
    For { index, start: cx.int(0), end: cx.convert(Type::I32, points), step: cx.int(1), body, ..count }
}

/// Replaces the parallel loop that ends `region` by its body, and gives its axis.
///
/// What comes before the loop will run at every point, so it must be safe to repeat.
fn take_axis(
    cx: &mut Context,
    region: &mut Region,
    whole: &Footprint,
    per_point: &mut Variance,
    checked: bool,
) -> Option<Axis> {
    let (last, before) = region.stmts.split_last_mut()?;
    let is_check = |stmt: &Stmt| matches!(stmt, Stmt::Op(Op { effect: Effect::Check(_), .. }));
    if !before.iter().all(|stmt| is_check(stmt) || whole.can_repeat(&cx.function, stmt)) || !last.results().is_empty() {
        return None;
    }
    let checked = checked || before.iter().any(is_check);
    let count = match last {
        Stmt::If(branch) => {
            let empty = branch.arms.iter().position(|arm| *arm == Region::default())?;
            return take_axis(cx, &mut branch.arms[1 - empty], whole, per_point, checked);
        }
        Stmt::For(count) if count.parallel && cx.ty(count.index) == Type::I32 && count.body.end == End::default() => {
            count
        }
        _ => return None,
    };
    let span = cx.exact(count.end).minus(&cx.exact(count.start));
    if checked && !cx.prove(&span.offset(-1)) {
        return None;
    }
    let (axis, stmts) = if per_point.varies(cx, count.start) || per_point.varies(cx, count.end) {
        bounding_axis(cx, count, &span)?
    } else {
        (Axis { index: count.index, start: count.start, end: count.end }, std::mem::take(&mut count.body.stmts))
    };
    region.stmts.pop();
    region.stmts.extend(stmts);
    Some(axis)
}

/// An axis that holds all trips of a loop whose limits move, and the loop's body under a test for them.
fn bounding_axis(cx: &mut Context, count: &For, span: &Poly) -> Option<(Axis, Vec<Stmt>)> {
    const MAX_EXTENT: i128 = 1 << 29;
    let (start, end) = (cx.exact(count.start), cx.exact(count.end));
    let (low, high, longest) = (cx.least(&start)?, cx.greatest(&end)?, cx.greatest(span)?);
    let window = cx
        .window(count.start, count.end)
        .filter(|&it| cx.peek(it).map(i128::from) < longest.eval(|atom| cx.peek(atom)));
    let longest = match window {
        Some(window) if cx.within(window, 0, MAX_EXTENT as i64) => Poly::atom(cx.convert(Type::I32, window)),
        _ => longest,
    };
    let [width, most] = [&high.minus(&low), &longest].map(|poly| poly.eval(|atom| cx.peek(atom)));
    // A window that slides is counted from its start, and a triangle keeps its coordinates.
    let slides = most? * 4 <= width?;
    let limits = if slides { [Poly::default(), longest] } else { [low, high] };
    if !limits.iter().all(|limit| cx.prove(&limit.offset(MAX_EXTENT)) && cx.prove(&limit.scaled(-1).offset(MAX_EXTENT)))
    {
        return None;
    }
    let [start, end] = limits.map(|limit| limit.build(cx, Type::I32));
    let index = cx.var(Type::I32);
    let (trip, inside) = if slides {
        let span = cx.span(count.start, count.end);
        (cx.add(count.start, index), cx.less(index, span))
    } else {
        let after = if count.start == start { cx.always() } else { cx.compare(CompareOp::Le, count.start, index) };
        let before = if count.end == end { cx.always() } else { cx.less(index, count.end) };
        (index, cx.and(after, before))
    };
    let body = cx.copy(&count.body, &[(count.index, trip)]);
    Some((Axis { index, start, end }, vec![Stmt::when(inside, body.stmts)]))
}

/// The variables of `body` whose values it computes or loads: all but the counters of its loops.
pub(crate) fn computed_variables(body: &Region) -> Vec<Value> {
    let mut variables = Vec::new();
    body.walk(&mut |stmt| {
        variables.extend(stmt.results());
        variables.extend(if let Stmt::For(count) = stmt { count.params.clone() } else { stmt.params() });
    });
    variables
}
