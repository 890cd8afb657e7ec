//! The generators of one JavaScript thread.
//!
//! JavaScript holds an index into this table, and passes it to plain functions. A method of a
//! napi-rs class would cost five times as much to call.

use std::{
    cell::RefCell,
    mem::{self, ManuallyDrop},
};

use napi::Env;
use napi_derive::napi;
use tickflake::{__private::close_together, ErrorKind, Generator};

use crate::errors::fail;

type Table = ManuallyDrop<Vec<Option<Generator>>>;

thread_local! {
    /// It has no destructor, since dropping a generator joins threads. Windows can deadlock on that
    /// in a thread-local's destructor, and some C libraries run none at exit.
    static TABLE: RefCell<Table> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

pub(crate) fn insert(ids: Generator) -> u32 {
    TABLE.with_borrow_mut(|slots| {
        let index = slots.iter().position(Option::is_none).unwrap_or(slots.len());
        let len = slots.len().max(index + 1);
        slots.resize(len, None);
        slots[index] = Some(ids);
        index as u32
    })
}

/// `action` must not call into JavaScript.
#[inline(always)]
pub(crate) fn with<T>(handle: u32, action: impl FnOnce(&Generator) -> T) -> Option<T> {
    let find = |table: &RefCell<Table>| {
        table.try_borrow().ok()?.get(handle as usize)?.as_ref().map(action)
    };
    TABLE.try_with(find).ok()?
}

pub(crate) fn get(env: &Env, handle: u32) -> napi::Result<Generator> {
    let message = "the generator is closed; call open() to get a new one";
    with(handle, Generator::clone).ok_or_else(|| fail(env, ErrorKind::Closed, message))
}

pub(crate) fn remove(handle: u32) -> Option<Generator> {
    TABLE.with_borrow_mut(|slots| slots.get_mut(handle as usize)?.take())
}

/// For the process's `exit` event. It blocks until the nodes are given back.
#[napi(catch_unwind)]
fn close_all() {
    TABLE.with_borrow(|slots| close_together(slots.iter().flatten()));
}

/// For the end of the thread. A worker that is terminated has no `exit` event.
pub(crate) fn drop_all() {
    close_all();
    drop(TABLE.with_borrow_mut(|slots| mem::take(&mut **slots)));
}
