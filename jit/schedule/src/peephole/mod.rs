//! Rewrites of a finished kernel, which are a gain whatever its schedule.

pub(crate) mod appends;
pub(crate) mod divisions;
mod early_loads;
mod guarded_loads;
pub(crate) mod reverse;
mod sink_stores;
mod skip_arms;
mod vectorise;

pub use appends::aggregate_appends;
pub use divisions::batch_divisions;
pub use early_loads::load_before_checks;
pub use reverse::make_reversible;
pub use sink_stores::sink_stores;
pub use skip_arms::skip_costly_arms;
pub use vectorise::vectorise;
