//! The Dockerfile, as far as it can be checked without building it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::Sandbox;
use testkit::succeed;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(name: &str) -> String {
    fs::read_to_string(root().join(name)).unwrap()
}

/// What follows `start` on each line of the Dockerfile that has it.
fn after(start: &str) -> Vec<String> {
    read("Dockerfile").lines().filter_map(|line| Some(line.strip_prefix(start)?.into())).collect()
}

#[test]
fn what_it_copies_is_a_whole_workspace() {
    let (sandbox, ignore) = (Sandbox::new(), read(".dockerignore"));
    for line in after("COPY ").iter().filter(|line| !line.starts_with("--from")) {
        let (sources, target) = line.rsplit_once(' ').unwrap();
        for source in sources.split(' ') {
            assert!(ignore.lines().any(|line| line == format!("!{source}")), "{source}");
            let (source, target) = (root().join(source), sandbox.path().join(target));
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            succeed(Command::new("cp").arg("-R").arg(source).arg(target));
        }
    }
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["tree", "--locked", "--offline", "--package=tickflake-cli", "--edges=no-dev"]);
    succeed(cargo.current_dir(sandbox.path()));
}

#[test]
fn its_rust_is_new_enough_and_its_two_stages_have_one_c_library() {
    let [build, run] = <[String; 2]>::try_from(after("FROM ")).unwrap();
    let (version, debian) = build.strip_prefix("rust:").unwrap().split_once('-').unwrap();
    let numbers = |text: &str| Vec::from_iter(text.split('.').map(|n| n.parse::<u32>().unwrap()));
    assert!(numbers(version) >= numbers(env!("CARGO_PKG_RUST_VERSION")));
    assert_eq!(run, format!("debian:{}-slim", debian.strip_suffix(" AS build").unwrap()));
}

#[test]
fn the_manifest_names_it_and_has_its_user() {
    let (manifest, user) = (read("examples/deploy/serve.yaml"), &after("USER ")[0]);
    assert!(manifest.contains(&format!("runAsUser: {}\n", user.split(':').next().unwrap())));
    let image = format!("tickflake:{}", env!("CARGO_PKG_VERSION"));
    assert!(manifest.contains(&format!("image: {image}\n")));
    assert!(read("docs/deployment.md").contains(&format!("--tag {image} ")));
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_program_needs_only_libraries_that_every_debian_has() {
    // From libc6 and libgcc-s1, without which Debian's own tools do not run.
    let present =
        ["linux-vdso.", "ld-linux", "libc.", "libm.", "libdl.", "libpthread.", "libgcc_s."];
    let needed = succeed(Command::new("ldd").arg(env!("CARGO_BIN_EXE_tickflake")));
    assert!(needed.lines().all(|line| present.iter().any(|name| line.contains(name))), "{needed}");
}
