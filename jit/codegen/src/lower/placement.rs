//! Gives each pure value a place among the statements.
//!
//! This is Click's global code motion ("Global Code Motion / Global Value Numbering", 1995) on the region tree: a
//! value leaves the loops that it does not vary in, and otherwise goes as deep and as late as its uses allow. There
//! are three departures. A value that only a few branches need is computed in each, so that rare paths stay rare. A
//! constant offset stays in its loop, where it costs less than a register. And a value that consumes more registers
//! than it fills goes early, so that an unrolled sum does not keep all its terms alive.

use super::scopes::{Kind, Point, Scope, Scopes};
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use updraft_ir::{End, Function, Label, Region, Stmt, Type, Value, Values};

/// The most branches that each get their own copy of a value.
const MOST_COPIES: usize = 3;

/// A region with its pure values.
pub struct Body<'a> {
    pub steps: Vec<Step<'a>>,
    pub end: &'a End,
}

pub enum Step<'a> {
    /// Computes a value that has operands. It is visible to the later steps of the body and to those inside them.
    Let(Value),
    /// A statement, and its regions.
    Stmt(&'a Stmt, Vec<Body<'a>>),
}

/// `cold` has the labels that only failing threads exit to.
pub fn place<'a>(function: &'a Function, cold: &FxHashSet<Label>) -> Body<'a> {
    let values = &function.values;
    let mut placer =
        Placer { values, scopes: Scopes::of(function, cold), users: SecondaryMap::new(), sources: sources(values) };
    for value in (0..values.count()).map(Value::new) {
        placer.users[value] += placer.scopes.uses[value].len();
        values[value].operands().into_iter().for_each(|operand| placer.users[operand] += 1);
    }

    let mut homes: SecondaryMap<Scope, Vec<(usize, Value)>> = SecondaryMap::new();
    // Users have larger numbers than their operands, so all of a value's uses are known when its turn comes.
    for value in (0..values.count()).rev().map(Value::new) {
        let (operands, mut uses) = (values[value].operands(), std::mem::take(&mut placer.scopes.uses[value]));
        if operands.is_empty() || uses.is_empty() {
            continue;
        }
        uses.iter_mut().for_each(|point| *point = placer.before_barrier(value, placer.out_of_loops(value, *point)));
        for latest in placer.serve(&uses) {
            let home = placer.within_scope(value, latest);
            homes[home.scope].push((home.position, value));
            operands.iter().for_each(|&operand| placer.scopes.uses[operand].push(home));
        }
    }
    assemble(&function.body, &mut homes, &mut 0)
}

fn assemble<'a>(
    region: &'a Region,
    homes: &mut SecondaryMap<Scope, Vec<(usize, Value)>>,
    next: &mut usize,
) -> Body<'a> {
    let mut placed = std::mem::take(&mut homes[Scope::new(*next)]);
    *next += 1;
    placed.sort_unstable();
    let mut placed = placed.into_iter().peekable();
    let mut steps = Vec::new();
    for (position, stmt) in region.stmts.iter().enumerate() {
        steps.extend(std::iter::from_fn(|| placed.next_if(|home| home.0 == position)).map(|home| Step::Let(home.1)));
        steps.push(Step::Stmt(stmt, stmt.regions().iter().map(|inner| assemble(inner, homes, next)).collect()));
    }
    steps.extend(placed.map(|home| Step::Let(home.1)));
    Body { steps, end: &region.end }
}

struct Placer<'a> {
    values: &'a Values,
    scopes: Scopes,
    users: SecondaryMap<Value, usize>,
    sources: Vec<Value>,
}

/// For each value, the earliest one that it is a function of, constants and parameters aside. That may be itself.
fn sources(values: &Values) -> Vec<Value> {
    let mut sources: Vec<Value> = Vec::with_capacity(values.count());
    for value in (0..values.count()).map(Value::new) {
        let varying = values[value].operands().into_iter().filter(|&operand| !values.is_uniform(operand));
        let mut own = varying.map(|operand| sources[operand.index()]);
        sources.push(own.next().filter(|&first| own.all(|other| other == first)).unwrap_or(value));
    }
    sources
}

/// A use, seen from a scope around it.
#[derive(Clone, Copy)]
struct Approach {
    /// The position, in the outer scope, of the statement that holds the use.
    position: usize,
    /// The region of that statement that holds it, unless the use is the statement's own.
    through: Option<Scope>,
    /// Whether control is sure to get to the use once it enters that region.
    certain: bool,
}

impl Placer<'_> {
    /// The place before the outermost loop that repeats `point` and that `value` does not vary in.
    fn out_of_loops(&self, value: Value, point: Point) -> Point {
        if self.values.split_offset(value).1 != 0 {
            return point;
        }
        let (mut best, mut scope, mut repeated_to) = (point, point.scope, u32::MAX);
        while scope != self.scopes.earliest[value].scope {
            let data = &self.scopes.tree[scope];
            assert!(data.depth > 0, "{value} is used where its variables are not visible");
            repeated_to = repeated_to.min(data.end_depth);
            if data.kind == Kind::Loop && data.depth <= repeated_to {
                best = data.owner;
            }
            scope = data.owner.scope;
        }
        best
    }

    /// The latest places that together serve all `uses`.
    fn serve(&self, uses: &[Point]) -> SmallVec<[Point; MOST_COPIES]> {
        let shared = self.before_all(uses.iter().copied());
        let mut branches: SmallVec<[Approach; MOST_COPIES]> = smallvec![];
        for &point in uses {
            let way = self.approach(shared.scope, point);
            let Some(through) = way.through else { return smallvec![shared] };
            let in_both_arms =
                |other: &Approach| other.certain && other.position == way.position && other.through != way.through;
            let inner = &self.scopes.tree[through];
            if inner.is_guard || way.certain && (inner.kind == Kind::Block || branches.iter().any(in_both_arms)) {
                return smallvec![shared];
            }
            match branches.iter().position(|other| other.through == way.through) {
                Some(known) => branches[known].certain |= way.certain,
                None if branches.len() == MOST_COPIES => return smallvec![shared],
                None => branches.push(way),
            }
        }
        let own_place = |branch: &Approach| {
            self.before_all(
                uses.iter().copied().filter(|&point| self.approach(shared.scope, point).through == branch.through),
            )
        };
        branches.iter().map(own_place).collect()
    }

    /// The last place that comes before every one of `points`, which must not be empty.
    fn before_all(&self, points: impl Iterator<Item = Point>) -> Point {
        let before_both = |a: Point, b: Point| {
            let scope = self.scopes.common(a.scope, b.scope);
            Point { scope, position: self.approach(scope, a).position.min(self.approach(scope, b).position) }
        };
        points.reduce(before_both).expect("a placed value is used")
    }

    fn approach(&self, outer: Scope, mut point: Point) -> Approach {
        let (mut through, mut certain) = (None, true);
        while point.scope != outer {
            let data = &self.scopes.tree[point.scope];
            certain &= data.certain_from[point.position] == 0
                && through.is_none_or(|inner| self.scopes.tree[inner].kind == Kind::Block);
            (through, point) = (Some(point.scope), data.owner);
        }
        Approach { position: point.position, through, certain }
    }

    /// Whether `value` takes more registers that `scope` has filled than it fills itself.
    fn frees_register(&self, value: Value, scope: Scope) -> bool {
        let is_local = |operand: &Value| {
            self.values.ty(*operand) != Type::Bool
                && self.values.newest_var(*operand).is_some()
                && self.scopes.earliest[*operand].scope == scope
        };
        let local: SmallVec<[Value; 3]> = self.values[value].operands().into_iter().filter(is_local).collect();
        // A function of one value, such as a polynomial, only takes that value's place.
        local.len() >= 2
            && self.sources[value.index()] == value
            && local.iter().any(|&operand| self.users[operand] <= 1)
    }

    /// Keeps a value that frees a register out of a branch behind a barrier, since no driver can move loads there too.
    fn before_barrier(&self, value: Value, point: Point) -> Point {
        let Point { scope, position: first } = self.scopes.earliest[value];
        let barriers = &self.scopes.tree[scope].barriers;
        match barriers.get(barriers.partition_point(|&at| at < first)) {
            Some(&position)
                if point.scope != scope
                    && position < self.approach(scope, point).position
                    && self.frees_register(value, scope) =>
            {
                Point { scope, position }
            }
            _ => point,
        }
    }

    /// Moves a value that frees a register up to its operands, but never between loads that could overlap in time.
    fn within_scope(&self, value: Value, latest: Point) -> Point {
        if !self.frees_register(value, latest.scope) {
            return latest;
        }
        let data = &self.scopes.tree[latest.scope];
        let ready = data.after_loads[self.scopes.earliest[value].position];
        Point { position: ready.max(data.certain_from[latest.position]).min(latest.position), ..latest }
    }
}
