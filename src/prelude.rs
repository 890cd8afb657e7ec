//! The types that most programs need.
//!
//! Import this rather than `tickflake::*`, which also brings in modules called `serde` and `redis`,
//! and so clashes with the crates of those names.
//!
//! ```
//! use tickflake::prelude::*;
//!
//! let ids = Generator::builder().layout(Layout::JS53).node(1).build()?;
//! println!("{}", ids.next_id()?.encode(Encoding::Base62));
//! # Ok::<(), tickflake::Error>(())
//! ```

// Not `Error`, `Local` or `Status`: other crates' preludes have those names too.
#[doc(no_inline)]
pub use crate::{
    AnyStore, Encoding, FileStore, Generator, Id, Layout, ManualClock, Regression, SequenceStart,
    Store, TypedId,
};
