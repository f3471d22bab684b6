//! Builds the preloaded wrapper of the sync calls, since Cargo cannot depend on a `cdylib`.

use std::{env, path::PathBuf, process::Command};

const SOURCE: &str = "preload/slow_sync.rs";

fn main() {
    let var = |name| env::var_os(name).expect("Cargo sets this for build scripts");
    let library = PathBuf::from(var("OUT_DIR")).join("libslow_sync.so");
    let status = Command::new(var("RUSTC"))
        .args([SOURCE, "--edition=2024", "--crate-type=cdylib", "-O", "-Cpanic=abort", "--target"])
        .arg(var("TARGET"))
        .arg("-o")
        .arg(&library)
        .status()
        .expect("could not start rustc");
    assert!(status.success(), "could not build {SOURCE}");
    println!("cargo::rerun-if-changed={SOURCE}");
    println!("cargo::rustc-env=SLOW_SYNC_LIBRARY={}", library.display());
}
