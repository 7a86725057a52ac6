//! Carries variables and private arrays from the kernel that makes them to the kernels that use them.

use super::stages::{Stage, Work};
use rustc_hash::FxHashMap;
use updraft_analysis::{Context, Footprint, element_for, free_variables, has_effect, store};
use updraft_ir::{Buffer, Effect, Space, Stmt, Value};

/// How a kernel gets a variable of another.
enum Source {
    /// By running the statement that defines it, which only loads what never changes.
    Repeat(Stmt),
    /// From a cell, which this stage must fill.
    Cell(usize, Option<Buffer>),
}

pub(super) fn connect(cx: &mut Context, stages: &mut [Stage]) {
    let stmts: Vec<Stmt> = stages.iter().map(Stage::to_stmt).collect();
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
    for (number, stmt) in stmts.iter().enumerate() {
        let mut importer = Importer { sources: &mut sources, stages, imported: Vec::new(), prologue: Vec::new() };
        importer.import(cx, stmt);
        stages[number].prologue = importer.prologue;
    }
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
