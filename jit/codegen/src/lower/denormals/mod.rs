//! Keeps `float` exact on a device that flushes denormals.
//!
//! The kernel's arithmetic is cut into segments. Each is computed natively, and [`sizes`] tests a few of its numbers. A
//! thread that finds one small enough to matter computes that segment again by the routines of [`exact`]. Segments are
//! pure, so nothing has to be undone. Each also gives a `Bool` that casts doubt on its results, and loops carry one for
//! their sums, so a sum needs no test of its own. Where [`margins`] can prove a segment right with fewer tests, those come
//! first.

mod exact;
mod margins;
mod sizes;
#[cfg(test)]
mod tests;

use super::placement::{self, Body, Step};
use super::routines::Routines;
use super::{each_region, indices};
use crate::Options;
use cranelift_entity::{EntityRef, SecondaryMap};
use margins::Proof;
use rustc_hash::{FxHashMap, FxHashSet};
use sizes::{COARSE, Fact, LEAST, Sizing, Tests, is_tiny, join};
use updraft_ir::{
    BinaryOp, Block, Buffer, CodeFormat, CompareOp, Effect, End, FloatMode, Function, Label, Node, Op, Region, Scalar,
    Space, Stmt, Target, Type, UnaryOp, Value, ValueList, Values,
};

/// The most operations that are redone together.
const LONGEST_SEGMENT: usize = 128;

/// A segment keeps its operands in registers until it is tested, so it waits for no more loads once it has this many.
const MOST_LOADED: usize = 16;

/// No driver moves a load across the end of a segment. So that they do not all wait in registers, loads are put off until
/// their first use is this many steps away.
const LOADED_AHEAD: usize = 160;

/// A factor of this many products is cheaper to test than they are.
const SHARED_BY: u32 = 3;

/// So few inputs get the longer test that lets a zero pass at once, as the first trip of a loop often needs.
const FEW_INPUTS: usize = 4;

pub fn guard(function: &mut Function, target: &Target, options: &Options, routines: &mut Routines) {
    if target.denormals || options.float_mode == FloatMode::Fast {
        return;
    }
    let source = function.clone();
    let (uses, (renamed, facts, sums)) = (Uses::of(&source), Default::default());
    let mut guard = Guard { function, target, routines, uses, renamed, facts, sums };
    let mut body = placement::place(&source, &FxHashSet::default());
    follow_loads(&source.values, &mut body);
    function.body = guard.region(&body, &[]);
}

/// Orders each run of values by the last variable that they need, so that a segment finishes with a few loaded numbers
/// before the next one starts on others.
fn follow_loads(values: &Values, body: &mut Body) {
    for run in body.steps.chunk_by_mut(|a, b| matches!((a, b), (Step::Let(_), Step::Let(_)))) {
        run.sort_by_key(|step| if let Step::Let(value) = *step { values.newest_var(value) } else { None });
        if let [Step::Stmt(_, bodies)] = run {
            bodies.iter_mut().for_each(|inner| follow_loads(values, inner));
        }
    }
}

/// Whether flushing denormals could change what `node` gives.
fn is_sensitive(values: &Values, target: &Target, node: Node) -> bool {
    let single = |operand| values.ty(operand) == Type::F32;
    let is_normal = |operand| matches!(values.as_const(operand), Some(Scalar::F32(x)) if x.is_normal());
    match node {
        // Their corrections work on the bits.
        Node::Unary(UnaryOp::Sqrt, _) | Node::Binary(BinaryOp::Div, ..) if !target.exact_division => false,
        Node::Unary(op, a) => single(a) && !op.is_estimate(),
        Node::Compare(_, a, b) => single(a) && !is_normal(a) && !is_normal(b),
        Node::Binary(_, a, _) | Node::Fma(a, ..) => single(a),
        Node::Convert(to, a) => to.is_float() && values.ty(a).is_float() && to != values.ty(a),
        _ => false,
    }
}

/// How the values of the original kernel are used.
#[derive(Default)]
struct Uses {
    all: SecondaryMap<Value, u32>,
    as_factor: SecondaryMap<Value, u32>,
    /// The carried variables that are added to, or compared, and are not simply loaded.
    accumulators: FxHashSet<Value>,
    written: FxHashSet<Buffer>,
}

impl Uses {
    fn of(function: &Function) -> Uses {
        let (values, mut uses, mut terms) = (&function.values, Uses::default(), FxHashSet::default());
        function.body.walk_uses(&mut |value| uses.all[value] += 1);
        for value in (0..values.count()).rev().map(Value::new) {
            if uses.all[value] == 0 {
                continue;
            }
            values[value].operands().into_iter().for_each(|operand| uses.all[operand] += 1);
            if let Node::Binary(BinaryOp::Mul, a, b) | Node::Fma(a, b, _) = values[value] {
                [a, b].into_iter().for_each(|factor| uses.as_factor[factor] += 1);
            }
            match values[value] {
                Node::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Min | BinaryOp::Max, a, b) => {
                    terms.extend([a, b]);
                }
                Node::Fma(.., addend) => _ = terms.insert(addend),
                _ => {}
            }
        }
        let mut loaded = FxHashSet::default();
        function.body.walk_ops(|op| loaded.extend(op.results.iter().copied()));
        function.body.walk_ops(|op| uses.written.extend(op.effect.writes()));
        each_region(&mut function.body.clone(), &mut |region| {
            for (params, inits, last) in region.stmts.iter().filter_map(carried) {
                for (position, &param) in params.iter().enumerate() {
                    let is_loaded = last.get(position).is_some_and(|next| loaded.contains(next));
                    if values.ty(param) == Type::F32 && terms.contains(&param) && !is_loaded {
                        uses.accumulators.insert(param);
                        terms.insert(inits[position]);
                    }
                }
            }
        });
        uses
    }
}

/// A loop's carried variables, their first values, and their next if it is a counted loop.
fn carried(stmt: &Stmt) -> Option<(&[Value], &[Value], &[Value])> {
    match stmt {
        Stmt::For(count) => Some((&count.params, &count.inits, count.body.end.args())),
        Stmt::Loop(repeat) => Some((&repeat.params, &repeat.inits, &[])),
        _ => None,
    }
}

/// Sensitive operations, and what follows from them, that no statement has needed yet.
#[derive(Default)]
struct Segment {
    /// The original values, in order.
    members: Vec<Value>,
    is_member: FxHashSet<Value>,
    operations: usize,
    loaded: FxHashSet<Value>,
}

/// A segment as the device computes it.
#[derive(Default)]
struct Native {
    /// What each member is.
    of: FxHashMap<Value, Value>,
    /// Those in order, each with whether it is sensitive.
    operations: Vec<(Value, bool)>,
    tests: Tests,
}

struct Guard<'a> {
    function: &'a mut Function,
    target: &'a Target,
    routines: &'a mut Routines,
    uses: Uses,
    /// What stands for each original value, in the place where it was last computed.
    renamed: FxHashMap<Value, Value>,
    facts: FxHashMap<Value, Fact>,
    /// For each uncounted loop, the positions of the variables that it carries a doubt for.
    sums: FxHashMap<Label, Vec<usize>>,
}

impl Guard<'_> {
    /// `sums` are the positions of the yielded values that must be followed by a doubt.
    fn region(&mut self, body: &Body, sums: &[usize]) -> Region {
        let outer_facts = self.facts.clone();
        let (mut first_uses, mut last_uses) = (FxHashMap::default(), FxHashMap::default());
        for (position, step) in body.steps.iter().enumerate() {
            self.walk_operands(step, &mut |value| {
                first_uses.entry(value).or_insert(position);
                last_uses.insert(value, position);
            });
        }
        last_uses.extend(body.end.args().iter().map(|&arg| (arg, usize::MAX)));

        let (mut out, mut segment, mut loaded) = (Vec::new(), Segment::default(), FxHashSet::default());
        let (is_refinement, mut later_loads) = (self.is_refinement(body), Vec::new());
        for (position, step) in body.steps.iter().enumerate() {
            let closes = self.must_close(&segment, step);
            let horizon = position + if closes { LOADED_AHEAD } else { 0 };
            out.extend(later_loads.extract_if(.., |&mut (first_use, _)| first_use <= horizon).map(|(_, load)| load));
            if closes {
                let is_needed = |value| last_uses.get(&value).is_some_and(|&last| last >= position);
                self.close(&std::mem::take(&mut segment), is_needed, &mut out);
            }
            match *step {
                Step::Let(value) => self.compute(value, is_refinement, &mut segment, &loaded),
                Step::Stmt(stmt, ref bodies) => {
                    loaded.extend(stmt.results().iter().filter(|_| only_accesses(stmt)));
                    let first_use = stmt.results().iter().filter_map(|result| first_uses.get(result)).min();
                    match first_use.filter(|&&it| it > position + LOADED_AHEAD && self.is_constant_load(stmt)) {
                        Some(&first_use) => later_loads.push((first_use, self.stmt(stmt, bodies))),
                        None => out.push(self.stmt(stmt, bodies)),
                    }
                }
            }
        }
        self.close(&segment, |value| last_uses.get(&value) == Some(&usize::MAX), &mut out);

        let mut end = body.end.clone();
        end.args_mut().iter_mut().for_each(|arg| *arg = self.rename(*arg));
        match &mut end {
            End::Yield(args) => args.extend(self.doubt(args, sums)),
            End::Exit(label, args) => args.extend(self.doubt(args, &self.sums.get(label).cloned().unwrap_or_default())),
            End::Unreachable => {}
        }
        self.facts = outer_facts;
        Region { stmts: out, end }
    }

    fn walk_operands(&self, step: &Step, visit: &mut impl FnMut(Value)) {
        match step {
            Step::Let(value) => self.function.values[*value].operands().into_iter().for_each(visit),
            Step::Stmt(stmt, bodies) => {
                indices::operands(&self.function.values, stmt).into_iter().for_each(&mut *visit);
                for body in bodies {
                    body.steps.iter().for_each(|inner| self.walk_operands(inner, visit));
                    body.end.args().iter().copied().for_each(&mut *visit);
                }
            }
        }
    }

    fn must_close(&self, segment: &Segment, step: &Step) -> bool {
        let Step::Stmt(stmt, _) = step else { return segment.operations >= LONGEST_SEGMENT };
        let mut closes = segment.loaded.len() >= MOST_LOADED || !only_accesses(stmt);
        self.walk_operands(step, &mut |value| closes |= segment.is_member.contains(&value));
        closes
    }

    fn rename(&self, value: Value) -> Value {
        self.renamed.get(&value).copied().unwrap_or(value)
    }

    /// Only the base of an index has been given a place.
    fn rename_index(&mut self, index: Value) -> Value {
        let (base, offset) = indices::split(&self.function.values, index);
        let base = self.rename(base);
        self.function.values.binary_imm(BinaryOp::Add, base, offset.into())
    }

    fn is_constant_load(&self, stmt: &Stmt) -> bool {
        let Stmt::Op(Op { effect: Effect::Load(buffer), .. }) = *stmt else { return false };
        self.function.buffers[buffer].space == Space::Global
            && !self.uses.written.iter().any(|&other| self.function.may_alias(buffer, other))
    }

    /// Whether `body` only refines estimates. Whoever wrote that has bounded its operands, or wants no exact result.
    fn is_refinement(&self, body: &Body) -> bool {
        let mut estimated = FxHashSet::default();
        for step in &body.steps {
            let Step::Let(value) = *step else { return false };
            let node = self.function.values[value];
            if matches!(node, Node::Unary(op, _) if op.is_estimate())
                || node.operands().iter().any(|operand| estimated.contains(operand))
            {
                estimated.insert(value);
            }
        }
        body.end.args().iter().all(|arg| estimated.contains(arg))
    }

    fn compute(&mut self, value: Value, is_refinement: bool, segment: &mut Segment, loaded: &FxHashSet<Value>) {
        let node = self.function.values[value];
        let is_sensitive = !is_refinement && is_sensitive(&self.function.values, self.target, node);
        if !is_sensitive && !node.operands().iter().any(|operand| segment.is_member.contains(operand)) {
            let node = node.map(|operand| self.rename(operand));
            self.renamed.insert(value, self.function.values.intern(node));
            return;
        }
        segment.operations += usize::from(is_sensitive);
        segment.loaded.extend(node.operands().into_iter().filter(|operand| loaded.contains(operand)));
        segment.members.push(value);
        segment.is_member.insert(value);
    }

    /// Computes `segment` natively. Its inputs are replaced by zeros if `never` holds, which hides that they are the same.
    fn natively(&mut self, segment: &Segment, never: Value) -> Native {
        let mut native = Native::default();
        for &member in &segment.members {
            let node = self.function.values[member];
            let is_sensitive = is_sensitive(&self.function.values, self.target, node);
            let copy =
                node.map(|operand| native.of.get(&operand).copied().unwrap_or_else(|| self.input(operand, never)));
            let value = self.function.values.intern(copy);
            if is_sensitive {
                let factors = &node.operands()[..node.operands().len().min(2)];
                let shared = factors.iter().all(|&factor| self.uses.as_factor[factor] >= SHARED_BY);
                Sizing { values: &mut self.function.values, tests: &mut native.tests, facts: &self.facts }
                    .add(value, shared);
                if let Node::Binary(BinaryOp::Mul, ..) = node {
                    let own = factors.iter().filter(|&&factor| self.uses.all[factor] == 1);
                    own.filter_map(|factor| native.of.get(factor)).for_each(|&it| native.tests.cover(it, value));
                }
            }
            native.of.insert(member, value);
            native.operations.push((value, is_sensitive));
        }
        native
    }

    fn input(&mut self, original: Value, never: Value) -> Value {
        let (input, values) = (self.rename(original), &mut self.function.values);
        if values.ty(input) != Type::F32 || values.as_const(input).is_some() {
            return input;
        }
        let zero = values.constant(0.0_f32);
        values.select(never, zero, input)
    }

    /// Appends the statement that gives the needed members of `segment`.
    fn close(&mut self, segment: &Segment, is_needed: impl Fn(Value) -> bool, out: &mut Vec<Stmt>) {
        let needed: Vec<Value> = segment.members.iter().copied().filter(|&member| is_needed(member)).collect();
        let never = self.function.values.constant(false);
        let mut native = self.natively(segment, never);
        let mut usual: ValueList = needed.iter().map(|member| native.of[member]).collect();
        let (values, facts) = (&mut self.function.values, &self.facts);
        let proof = Proof::of(&mut Sizing { values, tests: &mut Tests::default(), facts }, &native.operations, &usual);

        // Each claim is a size that a result or an input has, unless the segment casts doubt on it.
        let has_min = matches!(self.target.format, CodeFormat::Ptx { sm: 80.. });
        let computed: FxHashSet<Value> = native.of.values().copied().collect();
        // Zeros fail a proof by margins more often, so it has to be clearly cheaper.
        let by_margins = 4 * proof.cost() < 3 * native.tests.watched().count();
        let (mut least, mut inputs) = (None, Vec::new());
        let (passes, sizes): (Value, Vec<Option<i32>>) = if by_margins {
            (proof.passes(values, has_min, &mut least), usual.iter().map(|&result| proof.size(result)).collect())
        } else {
            let mut sizing = Sizing { values, tests: &mut native.tests, facts };
            let size = |&it: &Value| (sizing.values.ty(it) == Type::F32).then(|| sizing.size(it, 1)).flatten();
            let sizes = usual.iter().map(size).collect();
            inputs.extend(native.tests.operands.iter().filter(|(it, _)| !computed.contains(it)).map(|(&x, &n)| (x, n)));
            let maybe_zero = if inputs.len() <= FEW_INPUTS { &inputs[..] } else { &[] };
            (native.tests.surely_pass(values, maybe_zero, has_min, &mut least), sizes)
        };
        let watches_results = native.tests.watched().any(|(it, _)| computed.contains(&it));

        let (mut results, mut doubt, unsure) = (usual.clone(), never, values.not(passes));
        if unsure != never {
            // A driver that saw the same operations again would keep all their results in registers for this rare case.
            if let Some(least) = least.filter(|_| watches_results) {
                let bits = values.bitcast(Type::I32, least);
                let is_negative = values.compare_imm(CompareOp::Eq, bits, i64::from((-1.0_f32).to_bits() as i32));
                native = self.natively(segment, is_negative);
            }
            let again: ValueList = needed.iter().map(|member| native.of[member]).collect();
            let exact = self.exactly(segment, &needed);
            let (label, values) = (self.function.new_label(), &mut self.function.values);
            let fails = native.tests.fail(values);
            let mut leave_if = |test, mut results: ValueList| {
                let claims =
                    results.iter().zip(&sizes).filter_map(|(&x, &size)| Some((x, size?))).chain(inputs.clone());
                let broken = claims.map(|(x, size)| is_tiny(values, x, size.max(COARSE))).collect();
                results.push(join(values, BinaryOp::Or, broken));
                Stmt::exit_if(test, label, &results)
            };
            let mut redo = vec![leave_if(fails, exact)];
            redo.extend((by_margins || watches_results).then(|| leave_if(unsure, again)));
            usual.push(never);
            results = usual.iter().map(|&result| values.var_like(result)).collect();
            doubt = results[needed.len()];
            let body = Region::yielding(vec![Stmt::when(unsure, redo)], &usual);
            out.push(Stmt::Block(Block { label, body, results: results.clone() }));
        }
        inputs.extend(results.iter().zip(sizes).filter_map(|(&result, size)| Some((result, size?))));
        self.facts.extend(inputs.into_iter().map(|(value, size)| (value, Fact { size, doubt })));
        self.renamed.extend(needed.into_iter().zip(results));
    }

    fn exactly(&mut self, segment: &Segment, wanted: &[Value]) -> ValueList {
        let mut exact: FxHashMap<Value, Value> = FxHashMap::default();
        for &member in &segment.members {
            let original = self.function.values[member];
            let node = original.map(|operand| exact.get(&operand).copied().unwrap_or_else(|| self.rename(operand)));
            let values = &mut self.function.values;
            let value = match is_sensitive(values, self.target, original) {
                true => exact::operation(values, self.routines, self.target, node),
                false => values.intern(node),
            };
            exact.insert(member, value);
        }
        wanted.iter().map(|member| exact[member]).collect()
    }

    /// A `Bool` that holds if any of the `args` at `positions` may not be coarse, unless there are none.
    fn doubt(&mut self, args: &[Value], positions: &[usize]) -> Option<Value> {
        let (values, facts) = (&mut self.function.values, &self.facts);
        let doubt = |&position: &usize| Sizing { values, tests: &mut Tests::default(), facts }.doubt(args[position]);
        let doubts = positions.iter().map(doubt).collect();
        (!positions.is_empty()).then(|| join(values, BinaryOp::Or, doubts))
    }

    fn stmt(&mut self, original: &Stmt, bodies: &[Body]) -> Stmt {
        let mut stmt = original.clone();
        let indices = if let Stmt::Op(op) = original { indices::count(&op.effect) } else { 0 };
        for (position, arg) in stmt.args_mut().into_iter().enumerate() {
            *arg = if position < indices { self.rename_index(*arg) } else { self.rename(*arg) };
        }
        let params = carried(original).map_or(&[][..], |(params, ..)| params);
        let mut sums: Vec<usize> =
            (0..params.len()).filter(|&it| self.uses.accumulators.contains(&params[it])).collect();
        match &mut stmt {
            Stmt::For(count) => {
                self.carry_doubt(&mut count.params, &mut count.inits, &sums);
                self.add_doubt(&mut count.results, &sums);
            }
            Stmt::Loop(repeat) => {
                self.carry_doubt(&mut repeat.params, &mut repeat.inits, &sums);
                self.sums.insert(repeat.label, std::mem::take(&mut sums));
            }
            _ => {}
        }
        stmt.regions_mut().iter_mut().zip(bodies).for_each(|(region, body)| *region = self.region(body, &sums));
        stmt
    }

    fn carry_doubt(&mut self, params: &mut ValueList, inits: &mut ValueList, sums: &[usize]) {
        inits.extend(self.doubt(inits, sums));
        self.add_doubt(params, sums);
    }

    /// Adds a variable that holds unless those at the positions `sums` are coarse.
    fn add_doubt(&mut self, variables: &mut ValueList, sums: &[usize]) {
        if !sums.is_empty() {
            let doubt = self.function.values.var(Type::Bool);
            self.facts.extend(sums.iter().map(|&position| (variables[position], Fact { size: LEAST, doubt })));
            variables.push(doubt);
        }
    }
}

/// Whether a statement does no more than load and store, perhaps under a test.
fn only_accesses(stmt: &Stmt) -> bool {
    !stmt.any(&mut |inner| match inner {
        Stmt::Op(op) => !matches!(op.effect, Effect::Load(_) | Effect::Store(_) | Effect::Copy { .. }),
        _ => !matches!(inner, Stmt::If(_)),
    })
}
