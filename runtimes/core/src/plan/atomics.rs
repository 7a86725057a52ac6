//! Keeps a call's atomic updates indivisible for other threads, although the device works on a copy.
//!
//! Additions are handed over as differences. Other updates are optimistic: if another thread has changed one of their
//! elements meanwhile, nothing is written and the task runs again.

use super::residency::{Residency, ViewId};
use super::unit::Unit;
use crate::Result;
use crate::host::Update;
use crate::memory::zeroed_bytes;
use parking_lot::ReentrantMutex;
use rustc_hash::FxHashSet;
use updraft_ir::{AtomicOp, BinaryOp, Effect, Function, Value};

/// Held while updates are handed over, and for the whole of a second attempt, so that calls cannot starve each other.
static TURN: ReentrantMutex<()> = ReentrantMutex::new(());

/// Only a thread that does not go through a plan can spoil the attempts after the first.
const ATTEMPTS: usize = 4;

/// How a unit updates one of its buffers, if it does so atomically.
pub fn update_of(unit: &Unit, position: usize) -> Option<Update> {
    let function = &unit.family.as_ref()?.function;
    let buffer = function.global_buffers().nth(position)?;
    if !function.body.any_effect(|effect| matches!(*effect, Effect::Atomic(_, other) if other == buffer)) {
        return None;
    }
    let (used, mut only_adds) = (used_values(function), function.buffers[buffer].element.ty().is_int());
    function.body.walk_ops(|op| {
        let is_blind_addition = matches!(op.effect, Effect::Atomic(AtomicOp::Combine(BinaryOp::Add), _))
            && !op.results.iter().any(|result| used.contains(result));
        only_adds &= is_blind_addition || ![op.effect.reads(), op.effect.writes()].contains(&Some(buffer));
    });
    Some(if only_adds { Update::Adds } else { Update::Swaps })
}

fn used_values(function: &Function) -> FxHashSet<Value> {
    let (mut used, mut pending) = (FxHashSet::default(), Vec::new());
    function.body.walk_uses(&mut |value| pending.push(value));
    while let Some(value) = pending.pop() {
        if used.insert(value) {
            pending.extend(function.values[value].operands());
        }
    }
    used
}

/// Repeats an execution until it says that its updates held. Returns whether they ever did.
pub fn retrying(mut execute: impl FnMut() -> Result<bool>) -> Result<bool> {
    for attempt in 0..ATTEMPTS {
        let _turn = (attempt > 0).then(|| TURN.lock());
        if execute()? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Hands over the updates that these views have downloaded. Returns false, having written nothing, on a conflict.
pub fn hand_over(residency: &Residency, views: &[ViewId]) -> Result<bool> {
    let pending = views.iter().map(|&id| residency.view(id)).filter_map(|view| Some((view.host(), view.pending()?)));
    let (swaps, adds): (Vec<_>, Vec<_>) = pending.partition(|(_, change)| change.update == Update::Swaps);
    let _turn = TURN.lock();
    for (host, change) in &swaps {
        let mut now = zeroed_bytes(change.before.len())?;
        host.read(0, &mut now)?;
        if change.conflicts_with(&now) {
            return Ok(false);
        }
    }
    let mut has_written = false;
    for (host, mut change) in swaps.into_iter().chain(adds) {
        if has_written {
            change.update = Update::Adds;
        }
        if !host.merge(0, &change)? {
            return Ok(false);
        }
        has_written |= change.before != change.after;
    }
    Ok(true)
}
