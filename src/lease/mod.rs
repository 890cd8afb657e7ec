//! Leases, and the thread that renews them.
//!
//! A store grants a *lease*: a node for a range of time. It records the lease's end before the
//! holder may use it. One node's leases never overlap, and a generator stamps no ID outside its
//! own, so a holder that is paused, disconnected or killed cannot collide with its successor.
//!
//! | file | job |
//! |---|---|
//! | `session` | what a store implements, and the errors that all stores share |
//! | `renewer` | the thread that claims, renews and releases |
//! | `scaling` | from a generator's demand and the pool's occupancy to a node count |
//! | `slots` | the leases that the thread has published, which calls read without a lock |
//! | `control` | a generator's requests to the thread, and the thread's reports |
//! | `nodes` | the nodes that a generator may claim |

mod control;
mod nodes;
pub(crate) mod renewer;
mod scaling;
pub(crate) mod session;
mod slots;

pub(crate) use control::{Health, RenewerControl};
pub(crate) use nodes::Nodes;
pub(crate) use renewer::RETRY_INTERVAL;
pub(crate) use scaling::NodeLimits;
pub(crate) use session::{Lease, LeaseRequest, RenewalCallback, Session, check_ttl, pool_in_use};
pub(crate) use slots::{LeaseSlots, PackedLease};
// TEMPORARY
pub(crate) use {LeaseRequest as Terms, RETRY_INTERVAL as RETRY, RenewalCallback as Report};
