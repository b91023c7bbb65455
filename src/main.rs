use std::process::ExitCode;

fn main() -> ExitCode {
    misplaced::cli::main()
}
