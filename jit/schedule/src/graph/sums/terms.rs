//! Finds the terms that a loop adds to its sums, and numbers them in Java's order.

use crate::graph::nests::Rows;
use crate::nest::Axis;
use crate::steps::tile;
use updraft_analysis::{Context, Footprint, Update, Variance, identity, store, used_values};
use updraft_ir::{
    BinaryOp, Buffer, CompareOp, Effect, Element, End, FloatMode, For, Loc, Node, Region, Stmt, Type, UnaryOp, Value,
    ValueList,
};
use updraft_opt::update_outside_branch;

/// The most terms that one trip adds to one sum.
const MAX_STEPS: u32 = 8;
/// The most terms of a sum, and the most that are kept in memory.
const MAX_TERMS: i64 = 1 << 28;
/// Terms with more values than this are computed once, and kept in memory.
const CHEAP: usize = 40;

/// What one step adds: a term, or two factors whose product is not rounded.
type Addend = ValueList;

/// Carried values of one type that are combined in one way.
pub(super) struct Family {
    pub ty: Type,
    pub op: BinaryOp,
    /// Whether the order of the steps shows in the result.
    pub is_ordered: bool,
    /// The places of its members among the carried values.
    pub positions: Vec<usize>,
    /// What a trip adds to each member. All have as many addends, of as many values.
    addends: Vec<Vec<Addend>>,
}

impl Family {
    /// The values of an addend.
    pub fn width(&self) -> usize {
        self.addends[0][0].len()
    }

    /// The addends of a trip.
    pub fn steps(&self) -> u32 {
        self.addends[0].len() as u32
    }

    /// The addend that changes nothing.
    pub fn neutral(&self, cx: &mut Context) -> Addend {
        padded(cx, &[], self.op, self.ty, [1, self.width()]).remove(0)
    }

    /// `sum` after one step.
    pub fn step(&self, cx: &mut Context, sum: Value, addend: &[Value]) -> Value {
        match *addend {
            [a, b] => cx.make(Node::Fma(a, b, sum)),
            _ => cx.binary(self.op, sum, addend[0]),
        }
    }
}

/// Loops, each inside the one before, that carry nothing but sums and other totals.
pub(super) struct Sums {
    /// The outermost loop, with nothing carried at any level.
    bare: For,
    /// For each loop, the place of the next in its body.
    path: Vec<usize>,
    /// The most trips of each loop and of all together, as uniform `I64`s.
    spans: Vec<Value>,
    pub trips: Value,
    /// Whether the loops always make that many trips.
    is_dense: bool,
    inits: ValueList,
    pub families: Vec<Family>,
}

impl Sums {
    pub fn of(cx: &mut Context, count: &For) -> Option<Sums> {
        let (mut bare, mut path, mut spans, mut is_dense) = (count.clone(), Vec::new(), Vec::new(), true);
        let (mut level, mut carried, mut sums) = (&mut bare, Vec::new(), count.params.clone());
        let next = loop {
            let is_plain = level.counts_by_ones(cx) && !level.body.escapes();
            let End::Yield(yielded) = std::mem::take(&mut level.body.end) else { return None };
            let most = cx.longest_span(level.start, level.end).filter(|_| is_plain)?;
            spans.push(cx.binary_imm(BinaryOp::Max, most, 0));
            is_dense &= cx.is_uniform(level.start) && cx.is_uniform(level.end);
            let params = std::mem::take(&mut level.params);
            carried.extend(&params);
            let order = sums.iter().map(|sum| params.iter().position(|param| param == sum));
            let next: ValueList = order.map(|position| Some(yielded[position?])).collect::<Option<_>>()?;
            (level.inits, level.results, level.parallel) = (ValueList::new(), ValueList::new(), true);
            let is_inner = |stmt: &Stmt| matches!(stmt, Stmt::For(inner) if inner.inits.contains(&sums[0]));
            let Some(place) = level.body.stmts.iter().position(is_inner) else { break next };
            let Stmt::For(inner) = &mut level.body.stmts[place] else { unreachable!("found above") };
            let passed = sums.iter().zip(next).map(|(sum, next)| {
                let position = inner.inits.iter().position(|init| init == sum)?;
                (inner.results[position] == next && inner.params.len() == sums.len()).then_some(inner.params[position])
            });
            sums = passed.collect::<Option<_>>()?;
            carried.extend(&inner.results);
            path.push(place);
            level = inner;
        };
        level.body.end = End::Yield(next);
        take_out_of_branches(cx, &mut level.body, &sums);
        let next = std::mem::take(&mut level.body.end);
        let mut with_sums = Variance::of(carried);
        let families = families(cx, &mut with_sums, &sums, next.args())?;
        let mut is_seen = false;
        bare.body.walk_uses(&mut |value| is_seen |= with_sums.varies(cx, value));
        let trips = spans.iter().copied().reduce(|a, b| cx.times(a, b)).filter(|_| !is_seen)?;
        Some(Sums { bare, path, spans, trips, is_dense, inits: count.inits.clone(), families })
    }

    /// Whether the trips are independent but for the sums, and all terms can be numbered.
    pub fn can_spread(&self, cx: &mut Context, rows: Value) -> bool {
        let rows = cx.convert(Type::I64, rows);
        let kept = if self.can_recompute(cx) { self.trips } else { cx.times(self.trips, rows) };
        let has_room = |family: &Family| {
            let each = i64::from(family.steps()) * family.positions.len() as i64;
            cx.within(kept, 1, MAX_TERMS / each)
        };
        self.families.iter().all(has_room) && self.levels().all(|level| cx.can_run_in_parallel(level))
    }

    /// The loops, outermost first.
    pub fn levels(&self) -> impl Iterator<Item = &For> {
        let mut path = self.path.iter();
        std::iter::successors(Some(&self.bare), move |level| match &level.body.stmts[*path.next()?] {
            Stmt::For(inner) => Some(inner),
            _ => None,
        })
    }

    /// Whether computing a term again is both right and cheaper than keeping it.
    pub fn can_recompute(&self, cx: &Context) -> bool {
        let addends = self.families.iter().flat_map(|family| family.addends.iter().flatten().flatten());
        let trip = Region::yielding(self.bare.body.stmts.clone(), &addends.copied().collect::<ValueList>());
        self.is_dense
            && self.families.iter().all(|family| family.steps() == 1)
            && trip.stmts.iter().all(|stmt| Footprint::default().can_repeat(&cx.function, stmt))
            && used_values(cx, &trip).len() <= CHEAP
    }

    /// Whether some load takes neighbouring elements for neighbouring values of `index`.
    pub fn reads_along(&self, cx: &mut Context, index: Value) -> bool {
        let mut found = false;
        self.bare.body.walk_ops(|op| {
            found |= matches!(op.effect, Effect::Load(_)) && cx.poly(op.args[0]).split(index).0.as_constant() == Some(1)
        });
        found
    }

    /// The terms of each family. Appends the nest that does the rest of the loops' work, and stores what is kept.
    pub fn terms(&self, cx: &mut Context, rows: &Rows, out: &mut Vec<Stmt>) -> Vec<Terms> {
        let (trips, row_count, row) = (cx.convert(Type::I32, self.trips), rows.count(cx), rows.number(cx));
        let trip = self.levels().zip(&self.spans).fold(cx.int(0), |number, (level, &span)| {
            let (span, offset) = (cx.convert(Type::I32, span), cx.sub(level.index, level.start));
            let before = cx.mul(number, span);
            cx.add(before, offset)
        });
        let (recomputes, mut all, mut stores) = (self.can_recompute(cx), Vec::new(), Vec::new());
        for family in &self.families {
            let length = cx.linear(&[(trips, family.steps())], 0);
            let lanes = cx.linear(&[(row_count, family.positions.len() as u32)], 0);
            let source = if recomputes {
                let addends: ValueList = family.addends.iter().flatten().flatten().copied().collect();
                let body = Region::yielding(self.bare.body.stmts.clone(), &addends);
                Source::Computed(For { body, ..self.bare.clone() })
            } else {
                let size = cx.mul(lanes, length);
                let add = |_| cx.add_scratch("terms", Element::of(family.ty), size);
                let kept: Vec<Buffer> = (0..family.width()).map(add).collect();
                for (member, addends) in (0..).zip(&family.addends) {
                    let lane = cx.linear(&[(row_count, member), (row, 1)], 0);
                    let first = cx.mul(lane, length);
                    for (step, addend) in (0..).zip(addends) {
                        let place = cx.linear(&[(first, 1), (trip, family.steps())], step);
                        stores.extend(kept.iter().zip(addend).map(|(&cells, &value)| store(cells, place, value)));
                    }
                }
                if !self.is_dense {
                    let neutral = family.neutral(cx);
                    cx.each_in_parallel(out, size, self.bare.loc, |_, out, place| {
                        out.extend(kept.iter().zip(neutral).map(|(&cells, value)| store(cells, place, value)))
                    });
                }
                Source::Kept(kept)
            };
            let inits = family.positions.iter().map(|&position| self.inits[position]).collect();
            all.push(Terms { rows: rows.clone(), inits, lanes, length, source });
        }
        if !recomputes {
            out.extend(self.nest(cx, rows, stores));
        }
        all
    }

    /// The loops and their rows as one parallel nest, whose innermost body ends with `stores`.
    fn nest(&self, cx: &mut Context, rows: &Rows, stores: Vec<Stmt>) -> Vec<Stmt> {
        let mut stmt = Stmt::For(self.bare.clone());
        let innermost = self.path.iter().fold(&mut stmt, |level, &place| &mut level.regions_mut()[0].stmts[place]);
        innermost.regions_mut()[0].stmts.extend(stores);
        rows.around(cx, vec![stmt], self.bare.loc)
    }
}

fn take_out_of_branches(cx: &mut Context, region: &mut Region, sums: &[Value]) {
    let mut position = 0;
    while let Some(stmt) = region.stmts.get_mut(position) {
        if let Stmt::If(branch) = stmt {
            branch.arms.iter_mut().for_each(|arm| take_out_of_branches(cx, arm, sums));
            update_outside_branch(cx, region, sums, position);
        }
        position += 1;
    }
}

/// Sorts the carried values into families, if each is one, and one of them is a float sum.
fn families(cx: &mut Context, with_sums: &mut Variance, sums: &[Value], next: &[Value]) -> Option<Vec<Family>> {
    let mut families: Vec<Family> = Vec::new();
    for (position, (&sum, &next)) in sums.iter().zip(next).enumerate() {
        let ty = cx.ty(sum);
        let update =
            Update::of(cx, sum, next).filter(|update| !with_sums.varies(cx, update.term) && ty != Type::Bool)?;
        let is_ordered = !update.is_exact(cx) && cx.options.floats != FloatMode::Fast;
        let added =
            if is_ordered { addends(cx, with_sums, sum, next, 2 * MAX_STEPS)? } else { vec![[update.term][..].into()] };
        let place = families.iter().position(|family| (family.ty, family.op) == (ty, update.op)).unwrap_or_else(|| {
            families.push(Family { ty, op: update.op, is_ordered, positions: Vec::new(), addends: Vec::new() });
            families.len() - 1
        });
        families[place].positions.push(position);
        families[place].addends.push(added);
    }
    for family in &mut families {
        let shape = shape_of(&family.addends);
        (shape[0] <= MAX_STEPS as usize).then_some(())?;
        family.addends.iter_mut().for_each(|addends| *addends = padded(cx, addends, family.op, family.ty, shape));
    }
    families.iter().any(|family| family.ty.is_float() && family.op == BinaryOp::Add).then_some(families)
}

/// The steps that make `value` of `sum`, first to last.
fn addends(cx: &mut Context, with_sums: &mut Variance, sum: Value, value: Value, depth: u32) -> Option<Vec<Addend>> {
    let (depth, fuses) = (depth.checked_sub(1)?, cx.options.floats == FloatMode::Contract);
    let (before, term, is_negated) = match cx[value] {
        _ if value == sum => return Some(Vec::new()),
        Node::Binary(BinaryOp::Add, a, b) if with_sums.varies(cx, b) => (b, a, false),
        Node::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), a, b) => (a, b, op == BinaryOp::Sub),
        Node::Fma(_, _, c) => (c, value, false),
        Node::Select(test, a, b) => {
            let mut arms = [addends(cx, with_sums, sum, a, depth)?, addends(cx, with_sums, sum, b, depth)?];
            let shared = arms[0].iter().zip(&arms[1]).take_while(|(a, b)| a == b).count();
            let rests = arms.each_mut().map(|arm| arm.split_off(shared));
            let (shape, ty, [mut steps, _]) = (shape_of(&rests), cx.ty(sum), arms);
            let [first, second] = rests.map(|rest| padded(cx, &rest, BinaryOp::Add, ty, shape));
            for (a, b) in first.into_iter().zip(second) {
                steps.push(a.into_iter().zip(b).map(|(a, b)| cx.select(test, a, b)).collect());
            }
            return Some(steps);
        }
        _ => return None,
    };
    let mut addend: Addend = match cx[term] {
        Node::Fma(a, b, _) if term == value => [a, b][..].into(),
        Node::Binary(BinaryOp::Mul, a, b) if fuses => [a, b][..].into(),
        _ => [term][..].into(),
    };
    if is_negated {
        addend[0] = cx.unary(UnaryOp::Neg, addend[0]);
    }
    let mut steps = addends(cx, with_sums, sum, before, depth)?;
    steps.push(addend);
    Some(steps)
}

/// The most steps in any list, and the most values in any step.
fn shape_of(lists: &[Vec<Addend>]) -> [usize; 2] {
    let (steps, width) = (lists.iter().map(Vec::len).max(), lists.iter().flatten().map(Addend::len).max());
    [steps, width].map(|most| most.unwrap_or(1))
}

/// `addends` in a larger shape, with the same effect.
fn padded(cx: &mut Context, addends: &[Addend], op: BinaryOp, ty: Type, [steps, width]: [usize; 2]) -> Vec<Addend> {
    let (mut addends, one) = (addends.to_vec(), cx.number(ty, 1));
    addends.resize(steps, [identity(cx, op, ty)][..].into());
    addends.iter_mut().for_each(|addend| addend.resize(width, one));
    addends
}

enum Source {
    /// By a trip of this loop, which yields the addends of all members.
    Computed(For),
    Kept(Vec<Buffer>),
}

/// The addends of a family. Each member has a lane for each row.
pub(super) struct Terms {
    rows: Rows,
    inits: ValueList,
    pub lanes: Value,
    /// The addends of a lane, of which there is at least one.
    pub length: Value,
    source: Source,
}

/// One member of a family, in one row.
#[derive(Clone)]
pub(super) struct Lane {
    pub number: Value,
    member: Value,
    /// The counters of the row's axes, and their values.
    counters: Vec<(Value, Value)>,
}

impl Terms {
    /// The lane with this `number`.
    pub fn lane(&self, cx: &mut Context, number: Value) -> Lane {
        let rows = self.rows.count(cx);
        let [member, row] = [BinaryOp::UDiv, BinaryOp::URem].map(|op| cx.binary(op, number, rows));
        Lane { number, member, counters: tile::coordinates(cx, &self.rows.axes, row) }
    }

    /// Appends a nest over the lanes with the axes of the rows, so that a schedule sees which operands they share.
    pub fn each_lane(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        loc: Option<Loc>,
        body: impl FnOnce(&mut Context, &mut Vec<Stmt>, &Lane),
    ) {
        let members = Axis { index: cx.var(Type::I32), start: cx.int(0), end: cx.int(self.inits.len() as u32) };
        let rows = Rows { axes: [&[members], &self.rows.axes[..]].concat(), earlier: Vec::new() };
        let mut stmts = Vec::new();
        let lane = Lane { number: rows.number(cx), member: members.index, counters: Vec::new() };
        body(cx, &mut stmts, &lane);
        out.extend(rows.around(cx, stmts, loc));
    }

    /// Appends what finds the first value of a lane's sum.
    pub fn init(&self, cx: &mut Context, out: &mut Vec<Stmt>, lane: &Lane) -> Value {
        self.of_member(cx, out, lane, Region::yielding(Vec::new(), &self.inits), &[])[0]
    }

    /// Appends what finds the addend with this `number`, which must exist.
    pub fn addend(&self, cx: &mut Context, out: &mut Vec<Stmt>, lane: &Lane, number: Value) -> Addend {
        match &self.source {
            Source::Computed(count) => {
                let index = cx.add(count.start, number);
                self.of_member(cx, out, lane, count.body.clone(), &[(count.index, index)])
            }
            Source::Kept(kept) => {
                let first = cx.mul(lane.number, self.length);
                let place = cx.add(first, number);
                kept.iter().map(|&cells| cx.load(out, cells, place)).collect()
            }
        }
    }

    /// Appends `region` for the row of `lane`, and gives its member's share of what that yields.
    fn of_member(
        &self,
        cx: &mut Context,
        out: &mut Vec<Stmt>,
        lane: &Lane,
        mut region: Region,
        pairs: &[(Value, Value)],
    ) -> ValueList {
        let pairs = [&lane.counters, pairs].concat();
        region.stmts.splice(..0, self.rows.earlier.clone());
        let copy = cx.copy(&region, &pairs);
        out.extend(copy.stmts);
        let mut shares = copy.end.args().chunks(copy.end.args().len() / self.inits.len());
        let first: ValueList = shares.next().expect("a family has a member").into();
        (1..).zip(shares).fold(first, |chosen, (number, share)| {
            let is_it = cx.compare_imm(CompareOp::Eq, lane.member, number);
            chosen.into_iter().zip(share).map(|(other, &own)| cx.select(is_it, own, other)).collect()
        })
    }
}
