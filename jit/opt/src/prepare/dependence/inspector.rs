//! Tests a nest before it runs, with an inspector that only computes its indices (Saltz, Mirchandaney and Crowley).

use super::lift::Inspection;
use super::marks::Shadow;
use super::slice::slice;
use super::{Flag, Suspect, rising, rows};
use updraft_analysis::{Context, has_loop, replace_ops};
use updraft_ir::{Buffer, For, Op, Region, Stmt};

/// An array with more elements than this for each step of the nest's work is mostly left alone.
const SPARSE: i64 = 4;

/// Appends what a shadow needs in front of an operation.
type Instrument<'a> = dyn Fn(&mut Context, &mut Vec<Stmt>, &Shadow, &Op) + 'a;

/// The inspections, of which a later one is only needed if the one before fails.
///
/// There are none if the indices depend on what the nest writes, or cost about as much as the nest itself.
pub(super) fn test(cx: &mut Context, nest: &For, own: &[Buffer], suspects: &[Suspect]) -> Option<Vec<Inspection>> {
    let is_sparse = suspects.iter().any(|suspect| is_sparse(cx, nest, suspect.buffer));
    let Some(shadows) = Shadow::all(cx, nest, suspects) else {
        return Some(vec![ranges_overlap(cx, nest, own, suspects)?]);
    };
    let flag = Flag::new(cx);
    let work = marking(cx, nest, own, &shadows, flag, is_sparse)?;
    cx.inspecting.extend(shadows.iter().map(|shadow| shadow.marks).chain([flag.0]));
    // Marking an array that is filled anyway costs little more than looking at the indices.
    let is_worth_trying = is_sparse || nest.body.stmts.iter().any(has_loop);
    let cheap = is_worth_trying.then(|| ranges_overlap(cx, nest, own, suspects)).flatten();
    Some(cheap.into_iter().chain([Inspection { flag, work, is_unordered: false }]).collect())
}

fn ranges_overlap(cx: &mut Context, nest: &For, own: &[Buffer], suspects: &[Suspect]) -> Option<Inspection> {
    let (flag, mut work) = (Flag::new(cx), Vec::new());
    for suspect in suspects {
        let rising = rising::test(cx, nest, own, suspect, flag);
        work.extend(rising.or_else(|| rows::test(cx, nest, own, suspect, flag))?);
    }
    cx.inspecting.insert(flag.0);
    Some(Inspection { flag, work, is_unordered: true })
}

fn is_sparse(cx: &mut Context, nest: &For, buffer: Buffer) -> bool {
    let work = cx.loop_work(nest);
    let (work, length) = (cx.peek(work), cx.function.buffers[buffer].length.and_then(|length| cx.peek(length)));
    work.zip(length).is_none_or(|(work, length)| length > SPARSE * work)
}

/// Statements that clear the marks, make them, and set `flag` where two iterations meet.
fn marking(
    cx: &mut Context,
    nest: &For,
    own: &[Buffer],
    shadows: &[Shadow],
    flag: Flag,
    is_sparse: bool,
) -> Option<Vec<Stmt>> {
    let sliced = |cx: &mut Context, add: &Instrument| {
        let mut region = Region::new(vec![Stmt::For(nest.clone())]);
        replace_ops(&mut region, &mut |op, out| {
            shadows.iter().for_each(|shadow| add(cx, out, shadow, op));
            false
        });
        slice(cx, region.stmts, nest, own, &[])
    };
    let clearing = sliced(cx, &|cx, out, shadow, op| out.extend(shadow.unmark(cx, op)))?;
    (!searches(&clearing) || is_sparse).then_some(())?;
    let mut stmts = if is_sparse { clearing } else { Vec::new() };
    shadows.iter().filter(|_| !is_sparse).for_each(|shadow| shadow.clear(cx, &mut stmts));
    stmts.extend(sliced(cx, &|cx, out, shadow, op| {
        if let Some(meets) = shadow.mark(cx, out, op, nest) {
            out.push(Stmt::when(meets, vec![flag.set(cx)]));
        }
    })?);
    Some(stmts)
}

/// Whether a slice has loops that work something out. That is better done once, by the nest itself.
pub(super) fn searches(slice: &[Stmt]) -> bool {
    let works =
        &mut |it: &Stmt| matches!(it, Stmt::Loop(_)) || matches!(it, Stmt::For(count) if !count.results.is_empty());
    slice.iter().any(|stmt| stmt.any(works))
}
