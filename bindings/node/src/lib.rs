//! The native half of the Node package. `lib/index.ts` is what users see.
//!
//! | file | job |
//! |---|---|
//! | `settings` | the arguments of `open` |
//! | `handles` | a thread's open generators, and their end when it exits |
//! | `generator` | issuing IDs |
//! | `fast_paths` | the frequent calls, without the wrappers of napi-rs |
//! | `waiting`, `background` | waiting for them, on the event loop and off it |
//! | `ids`, `masks` | decoding, text forms and public IDs |
//! | `args`, `errors`, `warnings` | what crosses between the two languages |

mod args;
mod background;
mod errors;
mod fast_paths;
mod generator;
mod handles;
mod ids;
mod masks;
mod settings;
mod waiting;
mod warnings;
