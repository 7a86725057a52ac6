//! Lets a kernel's grid run a part at a time. Each part's groups see the ids and the counts of the whole grid.

use super::Operand;
use updraft_ir::{Builtin, Function, Substitution, Type};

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
