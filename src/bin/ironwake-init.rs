//! The agent once more, because `cargo install ironwake` installs this package's programs alone.
//! `ironwake assets` packs it together with the shared libraries that it needs.

fn main() -> std::process::ExitCode {
    ironwake_agent::program::main()
}
