fn main() -> std::process::ExitCode {
    ironwake::main()
}
