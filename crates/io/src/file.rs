//! Writes results so that a full disk or a kill never harms an earlier one.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use crate::platform;
use crate::problem::{Problem, Result};

pub fn create_folder(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .map_err(|error| Problem::usage(format!("cannot create {}: {error}", folder.display())))
}

/// Fills a temporary file beside `path`, and then renames it. Links and permissions stay.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let attempt = || -> io::Result<()> {
        let Some(path) = platform::replaceable(path)? else {
            let mut stream = BufWriter::new(std::fs::OpenOptions::new().append(true).open(path)?);
            return fill(&mut stream).and_then(|()| stream.flush());
        };
        let file = tempfile::Builder::new()
            .permissions(platform::new_file_permissions())
            .tempfile_in(path.parent().unwrap_or(&path))?;
        if let Ok(existing) = path.metadata() {
            // Some file systems have no permissions to set.
            let _ = file.as_file().set_permissions(existing.permissions());
        }
        let mut writer = BufWriter::new(file);
        fill(&mut writer)?;
        let file = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    attempt().map_err(|error| {
        // The name of the temporary file would only confuse.
        let cause = error.to_string();
        Problem::usage(format!(
            "cannot write {}: {}",
            path.display(),
            cause.split(" at path ").next().unwrap_or_default()
        ))
    })
}
