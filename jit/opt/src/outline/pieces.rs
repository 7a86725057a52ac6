//! Separates a task's nests from the code between them, and from the control flow that the host follows.

use crate::MAX_DISPATCHES;
use crate::analysis::{escapes, has_effect, has_parallel_loop};
use crate::context::Context;
use updraft_ir::{Effect, End, For, Region, Stmt, Value};

pub(super) enum Work {
    /// Statements that run once.
    Serial(Vec<Stmt>),
    /// A parallel loop.
    Nest(For),
}

/// What becomes of one placeholder in the host program.
pub(super) struct Piece {
    /// Statements that fetch what earlier pieces computed. Every thread runs them.
    pub prologue: Vec<Stmt>,
    /// Whether the work is to be done. Only the device can tell.
    pub condition: Value,
    pub work: Work,
}

impl Piece {
    /// The work and its condition, as one statement.
    pub fn to_stmt(&self) -> Stmt {
        let stmts = match &self.work {
            Work::Serial(stmts) => stmts.clone(),
            Work::Nest(count) => vec![Stmt::For(count.clone())],
        };
        Stmt::when(self.condition, stmts)
    }

    pub fn has_effects(&self) -> bool {
        match &self.work {
            Work::Serial(stmts) => {
                stmts.iter().any(|stmt| has_effect(stmt, |effect| !matches!(effect, Effect::Load(_))))
            }
            Work::Nest(_) => true,
        }
    }
}

/// Gives the host program, in which `Launch(k)` stands for the k-th piece, and the pieces.
pub(super) fn cut(cx: &mut Context, mut body: Region) -> (Region, Vec<Piece>) {
    let mut cutter = Cutter { pieces: Vec::new(), repeats: 1 };
    let always = cx.always();
    cutter.region(cx, &mut body, always);
    (body, cutter.pieces)
}

struct Cutter {
    pieces: Vec<Piece>,
    /// How often the host runs the region that is being cut, as far as is known.
    repeats: i64,
}

impl Cutter {
    fn region(&mut self, cx: &mut Context, region: &mut Region, condition: Value) {
        let mut serial = Vec::new();
        for mut stmt in std::mem::take(&mut region.stmts) {
            let structural = has_parallel_loop(&stmt) || escapes(&stmt);
            let is_nest = matches!(&stmt, Stmt::For(count) if count.parallel);
            let trips = if structural && !is_nest { self.host_trips(cx, &stmt) } else { None };
            let is_branch = matches!(&stmt, Stmt::If(branch) if branch.results.is_empty() && !escapes(&stmt));
            if !structural || !is_nest && trips.is_none() && !is_branch {
                stmt.walk(&mut |inner| match inner {
                    Stmt::For(count) if count.parallel => {
                        cx.notice_in_order(count.loc, "the host cannot follow the loop or branch around it");
                    }
                    _ => {}
                });
                serial.push(stmt);
                continue;
            }
            self.add(&mut region.stmts, condition, Work::Serial(std::mem::take(&mut serial)));
            match (stmt, trips) {
                (Stmt::For(count), None) => self.add(&mut region.stmts, condition, Work::Nest(count)),
                (Stmt::If(branch), None) => {
                    for (test, mut arm) in [branch.test, cx.not(branch.test)].into_iter().zip(branch.arms) {
                        let both = cx.and(condition, test);
                        self.region(cx, &mut arm, both);
                        region.stmts.append(&mut arm.stmts);
                    }
                }
                (control, _) => {
                    stmt = control;
                    let outer = self.repeats;
                    self.repeats *= trips.unwrap_or(1);
                    stmt.regions_mut().iter_mut().for_each(|inner| self.region(cx, inner, condition));
                    self.repeats = outer;
                    region.stmts.push(stmt);
                }
            }
        }
        self.add(&mut region.stmts, condition, Work::Serial(serial));
    }

    fn add(&mut self, host: &mut Vec<Stmt>, condition: Value, work: Work) {
        if !matches!(&work, Work::Serial(stmts) if stmts.is_empty()) {
            host.push(Stmt::op(Effect::Launch(self.pieces.len() as u32), &[], &[]));
            self.pieces.push(Piece { prologue: Vec::new(), condition, work });
        }
    }

    /// How often the host would run the regions of `stmt`, if it can follow it. Its variables are then the host's.
    fn host_trips(&self, cx: &mut Context, stmt: &Stmt) -> Option<i64> {
        let mut trips = 1;
        if let Stmt::For(count) = stmt {
            let span = cx.span(count.start, count.end);
            trips = cx.peek(span).zip(cx.peek(count.step)).map_or(1, |(span, step)| (span / step.max(1)).max(1));
        }
        let before = cx.host_variables.clone();
        // A statement that exits was accepted along with the one that it leaves.
        let few = escapes(stmt) || trips.saturating_mul(self.repeats) <= MAX_DISPATCHES as i64 / 4;
        if few && adopt(cx, stmt) {
            return Some(trips.min(MAX_DISPATCHES as i64 / self.repeats).max(1));
        }
        cx.host_variables = before;
        None
    }
}

/// Makes the variables of `stmt` the host's, and tells whether the host can compute all that they are given.
fn adopt(cx: &mut Context, stmt: &Stmt) -> bool {
    cx.host_variables.extend(stmt.params().iter().chain(stmt.results()));
    stmt.args().iter().all(|&arg| cx.is_host(arg))
        && stmt.regions().iter().all(|region| {
            region.stmts.iter().filter(|inner| escapes(inner)).all(|inner| adopt(cx, inner))
                && (region.end == End::Unreachable || region.end.args().iter().all(|&arg| cx.is_host(arg)))
        })
}
