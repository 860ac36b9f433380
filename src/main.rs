fn main() -> std::process::ExitCode {
    testcast::cli::main()
}
