//! Carries variables and private arrays from the kernel that makes them to the kernels that use them.

use super::stages::{Stage, Work};
use rustc_hash::FxHashMap;
use updraft_analysis::{
    Context, Footprint, Variance, closure, element_for, free_variables, has_effect, store, used_values, uses,
    walk_values,
};
use updraft_ir::{Buffer, Effect, Node, Region, Space, Stmt, Value};

/// With more values than this for each result, an expression costs a thread much more than to load that.
const LONG_EXPRESSION: usize = 64;

/// How a kernel gets a variable of another.
enum Source {
    /// By running the statement that defines it, which only loads what never changes.
    Repeat(Stmt),
    /// From a cell, which this stage must fill.
    Cell(usize, Option<Buffer>),
}

pub(super) fn connect(cx: &mut Context, stages: &mut [Stage]) {
    let mut stmts: Vec<Stmt> = stages.iter().map(Stage::to_stmt).collect();
    share_private_arrays(cx, &stmts);
    let whole = Footprint::of(&stmts);
    let mut sources = FxHashMap::default();
    for (number, stage) in stages.iter().enumerate() {
        let (Work::Serial(serial) | Work::Shared(serial)) = &stage.work else { continue };
        // A load is only known to be in bounds where its branches were taken and its checks passed.
        let mut safe = cx.as_const(stage.condition).is_some();
        for stmt in serial {
            safe &= !has_effect(stmt, |effect| matches!(effect, Effect::Check(_)));
            let repeatable = safe && whole.can_repeat(&cx.function, stmt);
            let source = || if repeatable { Source::Repeat(stmt.clone()) } else { Source::Cell(number, None) };
            sources.extend(stmt.results().iter().map(|&result| (result, source())));
        }
    }
    for number in 1..stages.len() {
        if compute_once(cx, &mut stages[number - 1..=number], number - 1, &mut sources).is_some() {
            (number - 1..=number).for_each(|changed| stmts[changed] = stages[changed].to_stmt());
        }
    }
    for (number, stmt) in stmts.iter().enumerate() {
        let mut importer = Importer { sources: &mut sources, stages, imported: Vec::new(), prologue: Vec::new() };
        importer.import(cx, stmt);
        stages[number].prologue = importer.prologue;
    }
}

/// Has a stage that runs once, the `maker`, finish the long expressions that every thread of the next would repeat.
fn compute_once(
    cx: &mut Context,
    pair: &mut [Stage],
    maker: usize,
    sources: &mut FxHashMap<Value, Source>,
) -> Option<()> {
    let [Stage { work: Work::Serial(serial) | Work::Shared(serial), .. }, Stage { work: Work::Nest(nest), .. }] = pair
    else {
        return None;
    };
    let is_makers = |value: &Value| matches!(sources.get(value), Some(&Source::Cell(stage, _)) if stage == maker);
    let made: Vec<Value> = serial.iter().flat_map(|stmt| stmt.results()).copied().filter(is_makers).collect();
    (!made.is_empty()).then_some(())?;
    let used = used_values(cx, &nest.body);
    let is_foreign =
        |value: &Value| matches!(cx[*value], Node::Var(_) | Node::Builtin(_)) && !sources.contains_key(value);
    let (mut with_others, mut with_maker) = (Variance::of(used.into_iter().filter(is_foreign)), Variance::of(made));
    let mut ready = Vec::new();
    walk_values(cx, uses(&nest.body), |value| {
        let varies = with_others.varies(cx, value);
        ready.extend((!varies && with_maker.varies(cx, value) && !sources.contains_key(&value)).then_some(value));
        varies
    });
    (closure(cx, ready.iter().copied()).len() > LONG_EXPRESSION * ready.len()).then_some(())?;
    let variables = cx.vars_like(&ready);
    serial.push(cx.define(&variables, Region::yielding(Vec::new(), &ready)));
    sources.extend(variables.iter().map(|&variable| (variable, Source::Cell(maker, None))));
    cx.replace(&mut nest.body, &ready.into_iter().zip(variables).collect::<Vec<_>>());
    Some(())
}

fn share_private_arrays(cx: &mut Context, stmts: &[Stmt]) {
    let mut seen = Vec::new();
    for buffer in stmts.iter().flat_map(|stmt| Footprint::of([stmt]).buffers()) {
        let data = &mut cx.function.buffers[buffer];
        if data.space == Space::Private && seen.contains(&buffer) {
            data.space = Space::Global;
        }
        seen.push(buffer);
    }
}

struct Importer<'a> {
    sources: &'a mut FxHashMap<Value, Source>,
    stages: &'a mut [Stage],
    imported: Vec<Value>,
    prologue: Vec<Stmt>,
}

impl Importer<'_> {
    fn import(&mut self, cx: &mut Context, user: &Stmt) {
        for variable in free_variables(cx, user) {
            match self.sources.get_mut(&variable) {
                _ if self.imported.contains(&variable) => {}
                None => {}
                Some(Source::Repeat(stmt)) => {
                    let stmt = stmt.clone();
                    self.import(cx, &stmt);
                    self.imported.extend(stmt.results());
                    self.prologue.push(stmt);
                }
                Some(Source::Cell(maker, cell)) => {
                    let (zero, one, ty) = (cx.int(0), cx.int(1), cx.ty(variable));
                    let cell = *cell.get_or_insert_with(|| {
                        let cell = cx.add_scratch("variable", element_for(ty), one);
                        if let Work::Serial(stmts) | Work::Shared(stmts) = &mut self.stages[*maker].work {
                            stmts.push(store(cell, zero, cx.widened(variable)));
                        }
                        cell
                    });
                    self.prologue.push(cx.fetch([cell], zero, &[variable]));
                    self.imported.push(variable);
                }
            }
        }
    }
}
