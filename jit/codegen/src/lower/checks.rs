//! Turns checks into branches to code that reports the failure (see [`crate::abi`]).
//!
//! A failing thread normally reports and returns. That also serves PTX kernels with barriers, where a thread that has
//! exited counts as arrived. Elsewhere those kernels need [`super::group_checks`].

use super::{divergence, each_region, group_checks, rejoin, rewrite_ops};
use crate::abi::{ENTRIES, ENTRY_WORDS};
use crate::{NOTICE_OFFSET, Options, notice_word};
use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;
use smallvec::smallvec;
use updraft_ir::{
    AtomicOp, BinaryOp, Block, Buffer, BufferData, CodeFormat, CompareOp, Effect, Element, End, Failure, Function, If,
    Label, Op, Region, Scalar, Site, Space, Stmt, Target, Type, Value, ValueList, Values,
};

/// A loop that may depend on a failed thread looks at the flag once in this many trips.
const TRIPS_BETWEEN_POLLS: i64 = 1 << 12;

/// Where failures go.
pub struct Reporting {
    pub record: Buffer,
    pub flag: Buffer,
    /// What this launch sets the flag to.
    own: Value,
    /// The most words that a check of the kernel has in its entry.
    words: usize,
    /// The labels that only failing threads exit to.
    pub cold: FxHashSet<Label>,
}

pub fn lower(function: &mut Function, target: &Target, options: &Options) -> Reporting {
    let mut add = |name, element| function.buffers.push(BufferData::new(name, Space::Global, element, None));
    let (record, flag) = (add("failure_record", Element::I64), add("failure_flag", Element::I64));
    let launch = function.add_param(Type::I64);
    let own = function.values.binary_imm(BinaryOp::Add, launch, 1);
    let mut words = 2;
    function.body.walk_ops(|op| {
        words = words.max(if is_check(&op.effect) { 2 + operands(&function.values, op).len() } else { 0 })
    });
    let mut reporting = Reporting { record, flag, own, words, cold: FxHashSet::default() };

    let mut body = std::mem::take(&mut function.body);
    rewrite_ops(&mut body, &mut |op, out| {
        let Effect::Notice(text) = &op.effect else { return out.push(Stmt::Op(op)) };
        let args =
            [function.values.constant((NOTICE_OFFSET / 8) as i32), function.values.constant(notice_word(text) as i64)];
        out.push(Stmt::op(Effect::Store(record), &args, &[]));
    });
    let can_fail = body.any_effect(is_check);
    let cooperates = can_fail && body.any_effect(Effect::is_convergent);
    let must_stay = cooperates && !matches!(target.format, CodeFormat::Ptx { .. });
    if cooperates {
        reporting.poll_in_loops(function, &mut body, must_stay);
    }
    if !can_fail && !options.follows_failure {
        function.body = body;
        return reporting;
    }

    // A CPU's vectors would run the checks under masks all the same.
    if matches!(target.format, CodeFormat::Ptx { .. }) {
        test_together(&mut function.values, &mut body, &End::Unreachable);
    } else if function.group_size == Some([1; 3]) {
        test_together(&mut function.values, &mut body, &End::default());
    }
    let done = function.new_label();
    reporting.cold.insert(done);
    let mut stmts = Vec::new();
    let failed_before = options.follows_failure.then(|| {
        let (zero, state) = (function.values.constant(0), function.values.var(Type::I64));
        stmts.push(Stmt::op(Effect::Load(flag), &[zero], &[state]));
        // A failure of this very launch stops no thread, which may yet come to an earlier one.
        let is_set = function.values.compare_imm(CompareOp::Ne, state, 0);
        let is_foreign = if can_fail { function.values.compare(CompareOp::Ne, state, own) } else { is_set };
        function.values.and(is_set, is_foreign)
    });
    if must_stay {
        stmts.extend(group_checks::lower(function, &mut reporting, body, done, failed_before).stmts);
    } else {
        stmts.extend(failed_before.map(|failed| Stmt::exit_if(failed, done, &[])));
        let alike = (can_fail && target.quirks.joins_late).then(|| divergence::taken_alike(function, &body));
        body.end = End::Exit(done, smallvec![]);
        stmts.extend(reporting.catch(function, body, alike));
    }
    function.body =
        Region::new(vec![Stmt::Block(Block { label: done, body: Region::new(stmts), results: smallvec![] })]);
    reporting
}

pub fn is_check(effect: &Effect) -> bool {
    matches!(effect, Effect::Check(_))
}

/// Puts each run of checks under one branch. `ptxas` sinks a load below the branches that do not need it, so with a
/// branch for each check, a thread would wait for its loads one by one. No thread comes to the branch's `end`.
fn test_together(values: &mut Values, body: &mut Region, end: &End) {
    each_region(body, &mut |region| {
        let mut stmts = std::mem::take(&mut region.stmts).into_iter().peekable();
        while stmts.peek().is_some() {
            region.stmts.extend(std::iter::from_fn(|| stmts.next_if(|stmt| stmt.checked().is_none())));
            let mut run: Vec<Stmt> = std::iter::from_fn(|| stmts.next_if(|stmt| stmt.checked().is_some())).collect();
            match run.iter().filter_map(Stmt::checked).reduce(|a, b| values.and(a, b)) {
                Some(passes) if run.len() > 1 => {
                    let arms = [Region { stmts: run, end: end.clone() }, Region::default()];
                    region.stmts.push(Stmt::If(If { test: values.not(passes), arms, results: smallvec![] }));
                }
                _ => region.stmts.append(&mut run),
            }
        }
    });
}

impl Reporting {
    /// Statements that run `region`, which must not yield. Control passes the last of them only after a check in the
    /// region has failed and been reported. If it is known which statements threads take `alike`, lanes that fail in
    /// one of the others leave it [with the rest](rejoin::where_checks_part).
    pub fn catch(&mut self, function: &mut Function, mut region: Region, alike: Option<Vec<bool>>) -> Vec<Stmt> {
        let (label, types) = (function.new_label(), word_types(&function.values, &region));
        self.cold.insert(label);
        if let Some(mut alike) = alike {
            let mut join = |stmt| self.with_one_end(function, stmt, label, &types);
            rejoin::where_checks_part(&mut region, &mut alike, false, &mut join);
        }
        let values = &mut function.values;
        exit_on_failure(values, &mut region, label, &types);

        let results: ValueList = types.iter().map(|&ty| values.var(ty)).collect();
        let [launch, earliest, entries] = [0, 1, 2].map(|word| values.constant(word));
        let (end, one) = (values.constant(1_i64 << Failure::POSITION_BITS), values.constant(1_i64));
        let (earliness, known, ticket) = (values.sub(end, results[1]), values.var(Type::I64), values.var(Type::I64));
        let entry = values.convert(Type::I32, ticket);
        let entry = values.binary_imm(BinaryOp::URem, entry, ENTRIES as i64);
        let first = values.binary_imm(BinaryOp::Mul, entry, ENTRY_WORDS as i64);
        let mut enter = vec![
            Stmt::op(Effect::Atomic(AtomicOp::Exchange, self.flag), &[launch, self.own], &[]),
            Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Add), self.flag), &[entries, one], &[ticket]),
        ];
        // An entry that is used again must not keep the operands of another check.
        let zero = values.constant(0);
        let words = results.iter().copied().chain(std::iter::repeat(zero)).take(self.words);
        enter.extend((0..).zip(words).map(|(offset, word)| {
            let args = [values.binary_imm(BinaryOp::Add, first, offset), bits_as(values, Type::I64, word)];
            Stmt::op(Effect::Store(self.record), &args, &[])
        }));
        vec![
            Stmt::Block(Block { label, body: region, results }),
            Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Max), self.flag), &[earliest, earliness], &[known]),
            Stmt::when(values.compare(CompareOp::Lt, known, earliness), enter),
        ]
    }

    /// `stmt` in a block that is also left when one of its checks fails, and then the exit to `label` for that case.
    fn with_one_end(&mut self, function: &mut Function, mut stmt: Stmt, label: Label, types: &[Type]) -> [Stmt; 2] {
        let [failure, meeting] = [(); 2].map(|()| function.new_label());
        self.cold.insert(failure);
        let values = &mut function.values;
        let [noted, words] = [(); 2].map(|()| types.iter().map(|&ty| values.var(ty)).collect::<ValueList>());
        let own: ValueList = stmt.results().iter().map(|&result| values.var_like(result)).collect();
        let results = [&std::mem::replace(stmt.results_mut(), own.clone())[..], &words].concat();
        let zeros: ValueList = results.iter().map(|&result| values.constant(Scalar::zero(values.ty(result)))).collect();
        let (no_results, no_words) = zeros.split_at(own.len());

        let mut body = Region { stmts: vec![stmt], end: End::Exit(meeting, [&own[..], no_words].concat().into()) };
        exit_on_failure(values, &mut body, failure, types);
        // Statements inside it may have got such an end already.
        each_region(&mut body, &mut |inner| match &mut inner.end {
            End::Exit(to, _) if *to == label => *to = failure,
            _ => {}
        });
        let failing = Stmt::Block(Block { label: failure, body, results: noted.clone() });
        let body = Region::yielding(vec![failing], &[no_results, &noted[..]].concat());
        let has_site = values.compare_imm(CompareOp::Ne, words[0], 0);
        [Stmt::Block(Block { label: meeting, body, results: results.into() }), Stmt::exit_if(has_site, label, &words)]
    }

    /// A thread may wait for ever for data that a failed one never wrote, so loops with no count watch the flag. The
    /// check that does so never reports, since it comes after all positions. Only the loops that need it do, because
    /// NVIDIA's lanes do not wait for each other after a loop that watches memory.
    fn poll_in_loops(&self, function: &mut Function, body: &mut Region, group_votes: bool) {
        if !body.any(&mut |stmt| matches!(stmt, Stmt::Loop(_))) {
            return;
        }
        let steered = divergence::steered_by_others(function, body);
        let values = &mut function.values;
        body.walk_mut(&mut |stmt| {
            let Stmt::Loop(repeat) = stmt else { return };
            if !steered.contains(&repeat.label) || group_votes && repeat.body.any_effect(Effect::is_convergent) {
                return;
            }
            let (zero, trips, state) = (values.constant(0), values.var(Type::I32), values.var(Type::I64));
            let next = values.binary_imm(BinaryOp::Add, trips, 1);
            repeat.params.push(trips);
            repeat.inits.push(zero);
            each_region(&mut repeat.body, &mut |region| match &mut region.end {
                End::Exit(label, args) if *label == repeat.label => args.push(next),
                _ => {}
            });
            let phase = values.binary_imm(BinaryOp::And, next, TRIPS_BETWEEN_POLLS - 1);
            let (none, mut args) = (values.constant(0_i64), [zero; 2 + Failure::MAX_OPERANDS]);
            args[0] = values.compare(CompareOp::Eq, state, none);
            args[1 + Failure::MAX_OPERANDS] = values.constant(1_i64 << Failure::POSITION_BITS);
            let poll = vec![
                Stmt::op(Effect::Atomic(AtomicOp::Combine(BinaryOp::Or), self.flag), &[zero, none], &[state]),
                Stmt::op(Effect::Check(Site::new(0)), &args, &[]),
            ];
            repeat.body.stmts.insert(0, Stmt::when(values.compare(CompareOp::Eq, phase, zero), poll));
        });
    }
}

/// What a failure in `region` passes on: its site, counted from 1, its position, and then each operand in the narrowest
/// type that serves all checks.
fn word_types(values: &Values, region: &Region) -> Vec<Type> {
    let mut types = vec![Type::I32, Type::I64];
    region.walk_ops(|op| {
        let words = if is_check(&op.effect) { operands(values, op) } else { &[] };
        types.resize(types.len().max(2 + words.len()), Type::I32);
        let wide = types[2..].iter_mut().zip(words).filter(|(_, word)| values.ty(**word).bits() == 64);
        wide.for_each(|(ty, _)| *ty = Type::I64);
    });
    types
}

/// Replaces each check by an exit to `label`, with words of these [`types`](word_types).
fn exit_on_failure(values: &mut Values, region: &mut Region, label: Label, types: &[Type]) {
    rewrite_ops(region, &mut |op, out| {
        let Effect::Check(site) = op.effect else { return out.push(Stmt::Op(op)) };
        let (zero, site) = (values.constant(0), values.number(Type::I32, site.index() as i64 + 1));
        let mut words = [&[site, op.position().unwrap_or(zero)], operands(values, &op)].concat();
        words.resize(types.len(), zero);
        let words: ValueList = words.iter().zip(types).map(|(&word, &ty)| bits_as(values, ty, word)).collect();
        out.push(Stmt::exit_if(values.not(op.args[0]), label, &words));
    });
}

/// The operands of a check, without the zeros that stand between them and its position.
fn operands<'a>(values: &Values, check: &'a Op) -> &'a [Value] {
    let all = &check.args[1..check.args.len().min(1 + Failure::MAX_OPERANDS)];
    let padding = all.iter().rev().take_while(|&&operand| values.as_int(operand) == Some(0)).count();
    &all[..all.len() - padding]
}

/// The bits of `value`, extended with zeros to the integer type `ty`.
fn bits_as(values: &mut Values, ty: Type, value: Value) -> Value {
    match values.ty(value) {
        Type::Bool => values.convert(ty, value),
        own if own.bits() == ty.bits() => values.bitcast(ty, value),
        _ => {
            let narrow = values.bitcast(Type::I32, value);
            let wide = values.convert(ty, narrow);
            values.binary_imm(BinaryOp::And, wide, u32::MAX.into())
        }
    }
}
