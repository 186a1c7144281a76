//! The agent as a program of its own, which is built static.

fn main() -> std::process::ExitCode {
    ironwake_agent::program::main()
}
