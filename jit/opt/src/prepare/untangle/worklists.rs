//! Shares among threads each level of a breadth-first search, which is written with two frontiers or with one queue.
//!
//! In `if (depth[w] < 0) { depth[w] = d; next[size++] = w; }`, the first visit to `w` claims it. Every visit bids its
//! place in Java's order, and the least wins (the deterministic reservations of Blelloch and others). What is left of the
//! loop only appends, so a scan gives the next frontier in Java's order too.

use crate::prepare::scan::{append_layout, only_appends, scan_apart};
use crate::prepare::slice::slice;
use updraft_analysis::{
    Context, Footprint, Poly, Variance, accesses, closure, conjuncts, has_parallel_loop, replace_ops, store,
    used_values,
};
use updraft_ir::{
    AtomicOp, BinaryOp, Block, Buffer, CompareOp, DeviceKind, Effect, Element, End, For, If, Loop, Node, Op, Region,
    Stmt, Substitution, Type, Value, ValueList,
};

/// The room of a list that is worth the whole device. The upper limit keeps a bid within an `I64`.
const ROOM: [i64; 2] = [1 << 14, 1 << 28];
/// One thread takes smaller levels, one after another, in less time than the launches of one level need.
const MIN_LEVEL: i64 = 16;
/// The bits of a bid that tell apart the claims in one iteration of the inner loop.
const SITE_BITS: i64 = 3;

/// Tells whether any loop changed. A search inside another loop stays, since it may be one of many small ones.
pub(super) fn share_levels(cx: &mut Context, region: &mut Region) -> bool {
    let mut changed = false;
    for stmt in &mut region.stmts {
        let is_alone = cx.target.kind == DeviceKind::Gpu && !has_parallel_loop(stmt);
        match stmt {
            Stmt::Loop(search) if is_alone => match cx.attempt_some(|cx| by_levels(cx, search)) {
                Some(shared) => (*search, changed) = (shared, true),
                None => warn(cx, search),
            },
            Stmt::Block(block) => changed |= share_levels(cx, &mut block.body),
            Stmt::If(branch) => branch.arms.iter_mut().for_each(|arm| changed |= share_levels(cx, arm)),
            _ => {}
        }
    }
    changed
}

/// The position of the carried end of a list, and its start, if `search` runs until that list is empty.
fn list(cx: &Context, search: &Loop) -> Option<(usize, Value)> {
    let (Stmt::If(exit), End::Exit(again, _)) = (search.body.stmts.first()?, &search.body.end) else { return None };
    let Node::Compare(CompareOp::Le, end, start) = cx[exit.test] else { return None };
    let leaves =
        matches!(exit.arms[0].end, End::Exit(to, _) if to != search.label) && exit.arms[1] == Region::default();
    (leaves && *again == search.label && cx.ty(end) == Type::I32).then_some(())?;
    Some((search.params.iter().position(|&param| param == end)?, start))
}

/// No estimate shows how long a loop takes that adds to its own work.
fn warn(cx: &mut Context, search: &Loop) {
    let Some((end, _)) = list(cx, search) else { return };
    let (mut cursors, mut lengths) = (vec![search.params[end]], Vec::new());
    search.body.walk(&mut |stmt| cursors.extend(if let Stmt::For(count) = stmt { &count.params[..] } else { &[] }));
    let mut with_cursor = Variance::of(cursors);
    search.body.walk(&mut |stmt| {
        let Stmt::If(branch) = stmt else { return };
        branch.arms.iter().for_each(|arm| {
            arm.walk_ops(|op| {
                let list = op.effect.writes().filter(|_| with_cursor.varies(cx, op.args[0]));
                lengths.extend(list.and_then(|list| cx.function.buffers[list].length));
            });
        });
    });
    let text = format!(
        "{}: this loop works through a list that it adds to, on one thread, and leaves most of the GPU idle. Take the \
         items level by level in a @Parallel loop, or run it on the host.",
        cx.place(search.loc)
    );
    if lengths.into_iter().any(|length| cx.peek(length) >= Some(ROOM[0])) && !cx.notices.contains(&text) {
        cx.notices.push(text);
    }
}

/// A loop that takes small levels as `search` does, and then a large one in parallel.
fn by_levels(cx: &mut Context, search: &Loop) -> Option<Loop> {
    let (end, start) = list(cx, search)?;
    let mut body = queue_by_levels(cx, search, end, start).unwrap_or_else(|| search.body.clone());
    let mut has_level = false;
    for stmt in std::mem::take(&mut body.stmts) {
        match stmt {
            Stmt::For(count) if !count.params.is_empty() => {
                body.stmts.extend(level(cx, &count)?);
                has_level = true;
            }
            // Such a loop copies or clears a frontier.
            Stmt::For(count) => {
                let footprint = Footprint::of(&count.body.stmts);
                let parallel = super::is_plain(cx, &count)
                    && !count.body.any_effect(Effect::is_special)
                    && cx.throws_one_kind(&count)
                    && footprint.buffers().iter().filter(|it| footprint.written.contains(it)).all(|&it| {
                        cx.is_global(it) && footprint.is_alone(&cx.function, it) && cx.trips_are_apart(&count, it)
                    });
                body.stmts.push(Stmt::For(For { parallel, ..count }));
            }
            other => body.stmts.push(other),
        }
    }
    has_level.then_some(())?;

    let (label, size, mut small) = (cx.function.new_label(), cx.sub(search.params[end], start), search.clone());
    let least = cx.int(MIN_LEVEL as i32);
    small.body.stmts.insert(0, Stmt::exit_if(cx.compare(CompareOp::Le, least, size), label, &search.params));
    let params = cx.vars_like(&search.params);
    small.inits = params.clone();
    let (inner, results) = (Region { stmts: vec![Stmt::Loop(small)], end: End::Unreachable }, cx.vars_like(&params));
    let first = cx.copy(
        &Region::yielding(vec![Stmt::Block(Block { label, body: inner, results: results.clone() })], &results),
        &[],
    );
    let reached: Vec<_> = search.params.iter().copied().zip(first.end.args().iter().copied()).collect();
    cx.replace(&mut body, &reached);
    body.stmts.splice(..0, first.stmts);
    cx.learn_counters(&body);
    Some(Loop { params, body, ..search.clone() })
}

/// The body of a loop that takes one item from the `head` of a queue, made to take all that are waiting.
fn queue_by_levels(cx: &mut Context, search: &Loop, tail: usize, head: Value) -> Option<Region> {
    let (slot, next) = (search.params.iter().position(|&param| param == head)?, search.body.end.args());
    let without_head = |values: &[Value]| -> ValueList { [&values[..slot], &values[slot + 1..]].concat()[..].into() };
    let body = Region::yielding(search.body.stmts[1..].to_vec(), &without_head(next));
    (cx.split_offset(next[slot]) == (Some(head), 1) && !body.escapes()).then_some(())?;
    let item = For { params: without_head(&search.params), ..For::sequential(head, [head; 3], body) };
    let (mut stmts, range) = (search.body.stmts[..1].to_vec(), [head, search.params[tail], cx.int(1)]);
    let mut next =
        cx.count(&mut stmts, range, &item.params, |cx, out, index, so_far| cx.trip(out, &item, index, so_far, &[]));
    let Some(Stmt::For(count)) = stmts.last_mut() else { return None };
    count.loc = search.loc;
    // That the tail never goes back is shown by `level`, since it is where the loop appends to the list that it reads.
    Footprint::of(&count.body.stmts).written.contains(&frontier(count)?).then_some(())?;
    let position = tail - usize::from(slot < tail);
    (count.inits.iter().position(|&init| init == count.end) == Some(position)).then_some(())?;
    next.insert(slot, search.params[tail]);
    Some(Region { stmts, end: End::Exit(search.label, next) })
}

/// The array whose elements a loop takes.
fn frontier(count: &For) -> Option<Buffer> {
    count.body.stmts.iter().find_map(|stmt| match stmt {
        Stmt::Op(Op { effect: Effect::Load(list), args, .. }) if args[0] == count.index => Some(*list),
        _ => None,
    })
}

/// What stands for the loop over one level.
fn level(cx: &mut Context, count: &For) -> Option<Vec<Stmt>> {
    let is_plain = super::is_plain(cx, count)
        && !count.body.any_effect(|it| !matches!(it, Effect::Load(_) | Effect::Store(_) | Effect::Check(_)));
    let room = cx.function.buffers[frontier(count).filter(|_| is_plain)?].length?;
    cx.within(room, ROOM[0], ROOM[1]).then_some(())?;
    let (zero, one) = (cx.int(0), cx.int(1));
    let (start, end) = (cx.binary(BinaryOp::Max, count.start, zero), cx.binary(BinaryOp::Min, count.end, room));
    let mut claims = Claims::of(cx, count)?;
    let length = cx.function.buffers[claims.marks].length?;
    let [owners, failed] =
        [("owners", Element::I64, length), ("failed", Element::I32, one)].map(|it| cx.add_scratch(it.0, it.1, it.2));
    let is_cut = crate::prepare::runs::differ(cx, &[start, end], &[count.start, count.end]);
    let (mut out, bounded) = (vec![store(failed, zero, cx.widened(is_cut))], For { start, end, ..count.clone() });

    let fail_if = |test: Value| Stmt::when(test, vec![store(failed, zero, one)]);
    let [mut clearing, mut bidding, mut taking] = [(); 3].map(|()| bounded.clone());
    replace_ops(&mut clearing.body, &mut |op, out| {
        let Some(claim) = claims.all.iter().find(|claim| op.results[..] == [claim.old]) else { return false };
        let [free, taken] = [i64::MAX, -1].map(|bid| cx.constant(bid));
        out.extend([Stmt::Op(op.clone()), store(owners, claim.key, cx.select(claim.is_free, free, taken))]);
        true
    });
    // The loop runs in order if it would throw, if a claim leaves an element free, or if it reads another that is free.
    let mut in_order = claims.all.iter();
    replace_ops(&mut bidding.body, &mut |op, out| {
        match op.effect {
            Effect::Check(_) if !claims.with_order.varies(cx, op.args[0]) => out.push(fail_if(cx.not(op.args[0]))),
            Effect::Store(array) if array == claims.marks => {
                let bid = in_order.next().expect("each store is a claim").bid;
                out.push(Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Min), owners), &[op.args[0], bid], &[]));
                let stored = cx.function.values.as_stored(cx.function.buffers[array].element, op.args[1]);
                out.push(fail_if(claims.all[0].test_of(cx, stored)));
            }
            Effect::Load(array) if array == claims.marks && claims.all.iter().all(|it| it.old != op.results[0]) => {
                out.extend([Stmt::Op(op.clone()), fail_if(claims.all[0].test_of(cx, op.results[0]))]);
            }
            _ => return false,
        }
        true
    });
    for pass in [clearing, bidding] {
        let mut stmts = Vec::new();
        let index = cx.var(Type::I32);
        cx.trip(&mut stmts, &pass, index, &pass.inits, &[]);
        out.extend(slice(cx, vec![super::in_parallel(&For { index, ..pass }, stmts)], count, &[], &claims.apart)?);
    }

    let mut tests = Vec::new();
    replace_ops(&mut taking.body, &mut |op, out| {
        let Some(claim) = claims.all.iter().find(|claim| op.results[..] == [claim.old]) else { return false };
        let owner = cx.load(out, owners, claim.key);
        let is_free = cx.compare(CompareOp::Le, claim.bid, owner);
        tests.extend([(claim.is_free, is_free), (cx.not(claim.is_free), cx.not(is_free))]);
        true
    });
    cx.replace(&mut taking.body, &tests);
    (!used_values(cx, &taking.body).iter().any(|&used| claims.all.iter().any(|it| it.old == used))).then_some(())?;
    let taking = cx.copy(&Region::yielding(vec![Stmt::For(taking)], &count.results), &[]);
    let [Stmt::For(taken)] = &taking.stmts[..] else { return None };
    cx.learn_counters(&taking);
    let shared = Region::yielding(scan_apart(cx, taken, &claims.apart)?, taking.end.args());
    let in_order = cx.copy(&Region::yielding(vec![Stmt::For(count.clone())], &count.results), &[]);
    let cause = "with this data, an element that it has marked does not count as marked";
    let text = format!("{}: the loop runs on one thread, because {cause}.", cx.place(count.loc));
    let stmts = [in_order.stmts, vec![Stmt::op(Effect::Notice(text.into()), &[], &[])]].concat();
    let has_failed = cx.load(&mut out, failed, zero);
    let arms = [shared, Region { stmts, end: in_order.end }];
    out.push(Stmt::If(If { test: cx.compare(CompareOp::Eq, has_failed, zero), arms, results: count.results.clone() }));
    cx.explain(count.loc, "the first visit to each element is found beforehand, so a level may run in parallel");
    Some(out)
}

/// A store to an element that was just found free.
#[derive(Clone, Copy)]
struct Claim {
    key: Value,
    old: Value,
    is_free: Value,
    /// Its place in Java's order.
    bid: Value,
}

impl Claim {
    /// Whether an element that holds `value` is free.
    fn test_of(&self, cx: &mut Context, value: Value) -> Value {
        Substitution::of([(self.old, value)]).value(cx, self.is_free)
    }
}

/// The claims of a loop that otherwise only appends.
struct Claims {
    marks: Buffer,
    all: Vec<Claim>,
    /// The arrays that the loop writes, but whose loads find what was there before it, once claims have winners.
    apart: Vec<Buffer>,
    /// Tells what the order of iterations may decide.
    with_order: Variance,
    /// The last load of an element that is then claimed, if no store or loop has come since.
    last: Option<Op>,
    /// The bid of the first claim, less its own number.
    origin: Option<Value>,
}

/// How a statement is reached.
#[derive(Clone, Copy)]
struct Path {
    /// Whether no test on the way depends on the order, other than `is_free`.
    is_clear: bool,
    is_free: Option<Value>,
    /// The bid for this iteration of the loops around it, and whether one of them is an inner loop.
    bid: Value,
    is_inner: bool,
}

impl Claims {
    fn of(cx: &mut Context, count: &For) -> Option<Claims> {
        let (footprint, list) = (Footprint::of(&count.body.stmts), frontier(count)?);
        let mut written = footprint.buffers();
        written.retain(|it| footprint.written.contains(it));
        written.iter().all(|&it| cx.is_global(it) && footprint.is_alone(&cx.function, it)).then_some(())?;
        let changing: Vec<Buffer> =
            written.iter().copied().filter(|it| footprint.read.contains(it) && *it != list).collect();
        let [marks] = changing[..] else { return None };
        let (mut roots, ops) = (count.params.to_vec(), accesses(&count.body, marks));
        count.body.walk(&mut |stmt| match stmt {
            Stmt::Op(op) if op.effect == Effect::Load(marks) => {
                let is_claimed = ops.iter().any(|it| it.effect == Effect::Store(marks) && it.args[0] == op.args[0]);
                roots.extend(is_claimed.then_some(op.results[0]));
            }
            Stmt::Op(_) => {}
            Stmt::For(inner) => roots.extend(inner.params.iter().chain(&inner.results)),
            _ => roots.extend(stmt.results()),
        });
        let (with_order, apart) = (Variance::of(roots), vec![marks]);
        let mut claims = Claims { marks, all: Vec::new(), apart, with_order, last: None, origin: None };
        let number = cx.convert(Type::I64, count.index);
        let bid = cx.binary_imm(BinaryOp::Shl, number, 32 + SITE_BITS);
        let mut rest = count.clone();
        claims.take_from(cx, &mut rest.body, Path { is_clear: true, is_free: None, bid, is_inner: false })?;

        let (first, mut inside) = (*claims.all.first()?, Variance::inside(&Stmt::For(count.clone())));
        let is_fixed = |it: Value| it == first.old || !matches!(cx[it], Node::Var(_)) || !inside.varies(cx, it);
        closure(cx, [first.is_free]).into_iter().all(is_fixed).then_some(())?;
        claims.all.iter().all(|claim| first.test_of(cx, claim.old) == claim.is_free).then_some(())?;
        let others = Footprint::of(&rest.body.stmts).written;
        (claims.all.len() <= 1 << SITE_BITS && claims.apart.iter().all(|it| !others.contains(it))).then_some(())?;
        if others.contains(&list) {
            // A queue grows from the end of the level on.
            rest.body.retain_ops(&mut |op| op.effect != Effect::Load(list) || op.args[0] != count.index);
            let tail = count.inits.iter().position(|&init| init == count.end)?;
            let is_behind = append_layout(cx, &rest, tail, list) == Some((1, Poly::default()));
            (is_behind && only_appends(cx, &rest, &[tail], list) && !claims.apart.contains(&list)).then_some(())?;
            claims.apart.push(list);
        } else {
            (!claims.apart.contains(&list)).then_some(())?;
        }
        Some(claims)
    }

    /// Finds the claims in `region`, and removes the stores that they make at their keys.
    fn take_from(&mut self, cx: &mut Context, region: &mut Region, path: Path) -> Option<()> {
        let mut key = None;
        for stmt in &mut region.stmts {
            match stmt {
                Stmt::Op(op) => {
                    let is_marks = op.effect.buffer() == Some(self.marks);
                    let is_steady = op.args.iter().all(|&arg| !self.with_order.varies(cx, arg));
                    (!is_marks || path.is_clear).then_some(())?;
                    (is_steady || !is_marks && op.effect.reads().is_none()).then_some(())?;
                    if is_marks && op.effect.writes().is_some() {
                        let (load, is_free) = (self.last.take()?, path.is_free?);
                        let is_own = load.args[0] == op.args[0] && closure(cx, [is_free]).contains(&load.results[0]);
                        (is_own && *self.origin.get_or_insert(path.bid) == path.bid).then_some(())?;
                        let bid = cx.binary_imm(BinaryOp::Add, path.bid, self.all.len() as i64);
                        self.all.push(Claim { key: op.args[0], old: load.results[0], is_free, bid });
                        key = Some(op.args[0]);
                    } else if is_marks && self.with_order.varies(cx, op.results[0]) {
                        self.last.replace(op.clone()).is_none().then_some(())?;
                    }
                }
                Stmt::If(branch) => {
                    for (test, arm) in [branch.test, cx.not(branch.test)].into_iter().zip(&mut branch.arms) {
                        let mut parts = conjuncts(cx, test);
                        parts.retain(|&part| self.with_order.varies(cx, part));
                        let path = match (&parts[..], path.is_free) {
                            ([], _) => path,
                            (&[is_free], None) => Path { is_free: Some(is_free), ..path },
                            _ => Path { is_clear: false, ..path },
                        };
                        // Another element may only be read where the bidding surely reads it too.
                        let claims = Footprint::of(&arm.stmts).written.contains(&self.marks);
                        self.take_from(
                            cx,
                            arm,
                            Path { is_clear: path.is_clear && (claims || parts.is_empty()), ..path },
                        )?;
                    }
                }
                Stmt::For(inner) => {
                    let is_steady = [inner.start, inner.end].iter().all(|&it| !self.with_order.varies(cx, it));
                    let is_first = !path.is_inner && path.is_free.is_none() && self.last.is_none();
                    let is_clear = path.is_clear && is_steady && is_first && super::is_plain(cx, inner);
                    let number = cx.progress(inner);
                    let own = cx.binary_imm(BinaryOp::Shl, number, SITE_BITS);
                    let path = Path { is_clear, bid: cx.add(path.bid, own), is_inner: true, ..path };
                    self.take_from(cx, &mut inner.body, path)?;
                }
                Stmt::Loop(_) | Stmt::Block(_) => return None,
            }
        }
        region.stmts.retain(|stmt| match stmt {
            Stmt::Op(Op { effect: Effect::Store(array), args, .. }) if Some(args[0]) == key => {
                self.apart.push(*array);
                false
            }
            _ => true,
        });
        Some(())
    }
}
