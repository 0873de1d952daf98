//! The `sparring` command.

/// Searches over states make and drop many small values, and take up to a third less time with this.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    sparring::main()
}
