//! Lets a kernel's grid run a part at a time. Each part's groups see the ids and the counts of the whole grid.

use super::Operand;
use updraft_ir::{Builtin, Function, Region, Stmt, Substitution, Type, Values};

/// A thread that makes no more trips than this ends soon, whatever its data.
const FEW_TRIPS: i64 = 256;

/// Whether loops may make a launch take much longer than its grid suggests.
pub fn may_run_long(kernel: &Function) -> bool {
    most_trips(&kernel.values, &kernel.body).is_none_or(|trips| trips > FEW_TRIPS)
}

/// How often a statement in `region` can run, if its loops have constant limits.
fn most_trips(values: &Values, region: &Region) -> Option<i64> {
    region.stmts.iter().try_fold(1, |most, stmt| {
        let own = match stmt {
            Stmt::Loop(_) => return None,
            Stmt::For(count) => {
                let [start, end, step] = [count.start, count.end, count.step].map(|value| values.as_int(value));
                end?.checked_sub(start?)?.checked_div(step?)?
            }
            _ => 1,
        };
        stmt.regions()
            .iter()
            .try_fold(most, |most: i64, inner| Some(most.max(own.checked_mul(most_trips(values, inner)?)?)))
    })
}

/// Adds the parameters for [`operands`].
pub fn make_sliceable(kernel: &mut Function) {
    let [counts, firsts] = [(); 2].map(|()| [(); 3].map(|()| kernel.add_param(Type::I32)));
    let (values, mut pairs) = (&mut kernel.values, Vec::new());
    for (axis, (count, first)) in (0..).zip(std::iter::zip(counts, firsts)) {
        let id = values.builtin(Builtin::GroupId(axis));
        pairs.extend([(id, values.add(id, first)), (values.builtin(Builtin::GroupCount(axis)), count)]);
    }
    Substitution::of(pairs).apply(values, &mut kernel.body);
}

/// The last operands of such a kernel, for a whole grid of `groups`.
pub fn operands(groups: [u32; 3]) -> impl Iterator<Item = Operand> {
    groups.into_iter().map(|count| Operand::Scalar(count.into())).chain([Operand::FirstGroup; 3])
}
