//! Refuses work that is so sequential that the JVM would finish it much sooner.
//!
//! The compiler knows that of some tasks. Of others only the data tells, when a loop fails its test and one thread
//! stands in for it. The data may change, so such a task comes back to the device now and then.

use super::Shared;
use super::unit::Unit;
use crate::compile::Leave;
use crate::{Error, Result};
use std::time::Duration;

/// A smaller gain is not worth leaving the device for.
const LEAST_GAIN: Duration = Duration::from_millis(100);
/// The JVM device copies an array several times in an execution, and other tasks take it over the bus twice.
const NANOS_TO_MOVE_A_BYTE: u64 = 2;
/// A task stays away for this many times as long as its slow execution took.
const ABSENCE: u32 = 10;

/// Whether a gain pays for all the plan's data going to the host and back.
fn pays(shared: &Shared, gain: Duration) -> bool {
    gain > LEAST_GAIN && gain >= Duration::from_nanos(shared.residency.bytes() as u64 * NANOS_TO_MOVE_A_BYTE)
}

pub fn stay_on_device(shared: &Shared, unit: &Unit) -> Result<()> {
    let Some((family, variant)) = unit.family.as_ref().zip(unit.variant.as_ref()) else { return Ok(()) };
    let refuse = |cause: &str| {
        Err(Error::Refused(format!("Most of {} is sequential, so a GPU would be slower. {cause}", unit.name())))
    };
    if pays(shared, variant.program.gain_on_host) && variant.suits(&unit.arguments) {
        return refuse(variant.program.notices.first().map_or("", String::as_str));
    }
    match &*family.leave.lock() {
        Some(Leave { until, gain, scale, cause })
            if shared.host.now() < *until
                && pays(shared, *gain)
                && *scale == variant.program.scale(&unit.arguments) =>
        {
            refuse(cause)
        }
        _ => Ok(()),
    }
}

/// Whether [`judge`] may have anything to say of the unit, so that its executions must be timed.
pub fn may_leave(unit: &Unit) -> bool {
    unit.variant.as_ref().is_some_and(|variant| variant.program.greatest_gain() > LEAST_GAIN)
}

/// Takes note of an execution in which a kernel of the unit left `notice`. Returns whether the next will be refused.
pub fn judge(shared: &Shared, unit: &Unit, notice: &str, elapsed: Duration) -> bool {
    let Some((family, variant)) = unit.family.as_ref().zip(unit.variant.as_ref()) else { return false };
    let gain = variant.program.gain_after(notice, elapsed);
    let leaves = pays(shared, gain) && variant.suits(&unit.arguments);
    if leaves {
        let (until, scale) = (shared.host.now() + elapsed * ABSENCE, variant.program.scale(&unit.arguments));
        *family.leave.lock() = Some(Leave { until, gain, scale, cause: notice.to_owned() });
    }
    leaves
}
