//! Identity, permissions and links of files.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const MAX_LINKS: usize = 40;

/// Whether both are the same regular file, by whatever names.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity =
        |path: &Path| path.metadata().ok().filter(|own| own.is_file()).map(|own| (own.dev(), own.ino()));
    identity(one).is_some_and(|own| identity(other) == Some(own))
}

/// Before the umask.
pub fn new_file_permissions() -> Permissions {
    Permissions::from_mode(0o666)
}

/// The file that `path` leads to. `None` for what must not be replaced: a device, a pipe or an open descriptor.
pub fn replaceable(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        let folder = path.parent().unwrap_or(&path).canonicalize()?;
        if folder.starts_with("/proc") || folder == Path::new("/dev/fd") {
            return Ok(None);
        }
        match path.symlink_metadata() {
            Ok(existing) if existing.is_symlink() => path = folder.join(path.read_link()?),
            Ok(existing) if !existing.is_file() && !existing.is_dir() => return Ok(None),
            _ => return Ok(Some(path)),
        }
    }
    Err(rustix::io::Errno::LOOP.into())
}

/// As the shell finds it.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if name.contains('/') {
        return Some(PathBuf::from(name)).filter(is_program);
    }
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(is_program)
}
