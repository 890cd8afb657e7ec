//! What the criterion benchmark and the comparison with peers share.

pub mod baselines;
pub mod load;
pub mod rounds;
