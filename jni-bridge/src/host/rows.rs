//! Copies rows to and from the buffer in which they are joined.
//!
//! A long row is copied in place, with a call into the JVM. Many short ones are copied by Java code.

use super::Result;
use super::links::with_bytes;
use super::members::{Members, Rows};
use jni::Env;
use updraft_frontend::class::Primitive;
use updraft_runtime::host::{Change, Update};

/// The bytes that are copied in the time of those calls.
const SHORT_ROW: usize = 1024;

/// Fewer are not worth the first use of that code.
const MANY_ROWS: usize = 128;

pub fn pack(
    env: &mut Env<'_>,
    members: &Members<'_>,
    rows: &Rows<'_>,
    primitive: Primitive,
    to: &mut [u8],
) -> Result<()> {
    if are_many_and_short(members, to.len()) {
        return members.pack_rows(env, rows, primitive, to);
    }
    each_row(env, members, rows, primitive, |at, row| to[at..][..row.len()].copy_from_slice(row))
}

fn are_many_and_short(members: &Members<'_>, bytes: usize) -> bool {
    members.count >= MANY_ROWS && bytes < members.count * SHORT_ROW
}

/// With a `change` that leads to `from`, it writes no more than that.
pub fn unpack(
    env: &mut Env<'_>,
    members: &Members<'_>,
    rows: &Rows<'_>,
    primitive: Primitive,
    from: &[u8],
    change: Option<&Change<'_>>,
) -> Result<()> {
    if are_many_and_short(members, from.len()) && change.is_none_or(|change| change.update == Update::Stores) {
        return members.unpack_rows(env, rows, primitive, (from, change.map(|change| change.before)));
    }
    each_row(env, members, rows, primitive, |at, row| {
        let (range, after) = (at..at + row.len(), &from[at..][..row.len()]);
        match change {
            // Rows that were written earlier cannot be taken back.
            Some(change) => {
                let update = if change.update == Update::Swaps { Update::Adds } else { change.update };
                Change { before: &change.before[range], after, update, ..*change }.apply(row);
            }
            None => row.copy_from_slice(after),
        }
    })
}

/// Lends the bytes of each row to `work`, with their offset in the buffer.
fn each_row(
    env: &mut Env<'_>,
    members: &Members<'_>,
    rows: &Rows<'_>,
    primitive: Primitive,
    mut work: impl FnMut(usize, &mut [u8]),
) -> Result<()> {
    rows.spans(env)?.into_iter().try_for_each(|(position, span)| {
        let copy = |row: &mut [u8]| work(span.start * primitive.element().bytes() as usize, row);
        // SAFETY: `rows` has found this member to be an array of that primitive.
        members.with(env, position, |env, row| unsafe { with_bytes(env, row, primitive, copy) })
    })
}
