//! Estimates what a nest costs.

pub(crate) mod profile;
