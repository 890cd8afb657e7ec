# shellcheck shell=bash
# `select_rust TARGET...` sets the environment so that `cargo` can build for each TARGET. Call it in a subshell.
#
# It uses the installed Rust if that has the targets, as after `rustup target add`, and otherwise conda-forge's.

cross_directory=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

has_standard_library() {
    local target
    for target in "$@"; do
        [[ -d $("${RUSTC:-rustc}" --print target-libdir --target "$target") ]] || return
    done
}

select_rust() {
    local toolchain
    has_standard_library "$@" && return
    # 1.96 is the newest that conda-forge has.
    toolchain=$("$cross_directory/../need" --conda-forge rust=1.96 rust-src \
        rust-std-{aarch64-apple-darwin,x86_64-pc-windows-msvc,wasm32-unknown-unknown}) || return
    export PATH=$cross_directory:$toolchain:$PATH RUSTC=$toolchain/rustc RUSTC_WRAPPER=$cross_directory/rustc-wrapper
    # It has no 1.96 standard library for aarch64 Linux, so Cargo builds that one from source.
    has_standard_library "$@" || export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=std
}
