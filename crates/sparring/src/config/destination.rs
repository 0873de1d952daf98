//! `--out FILE`, for the commands that write one file or else to standard output.

use std::path::{Path, PathBuf};

use sparring_io::{Problem, Result};

/// A file with one of these is expected to have that form.
const EXTENSIONS: [&str; 14] = [
    "aut", "csv", "dot", "gv", "html", "json", "markdown", "md", "mermaid", "mmd", "pdf", "png", "spar",
    "svg",
];

#[derive(Debug)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Destination {
    /// Write to this file [default: standard output]
    #[cfg_attr(feature = "cli", arg(long, short, value_name = "FILE"))]
    out: Option<PathBuf>,
}

impl Destination {
    /// `None` for standard output.
    pub fn path(&self) -> Option<&Path> {
        self.out.as_deref().filter(|path| !matches!(path.to_str(), Some("-" | "/dev/stdout")))
    }

    /// For a result.
    pub fn name(&self) -> Option<String> {
        self.path().map(|path| path.display().to_string())
    }

    /// The form that the file's extension asks for, if any. A known form outside `forms` is an error.
    pub fn form<T: Copy>(&self, forms: &[(&str, T)]) -> Result<Option<T>> {
        let extension =
            self.path().and_then(Path::extension).unwrap_or_default().to_string_lossy().to_lowercase();
        let form = forms.iter().find(|(own, _)| *own == extension).map(|(_, form)| *form);
        if form.is_none() && EXTENSIONS.contains(&extension.as_str()) {
            let known: Vec<String> = forms.iter().map(|(own, _)| format!(".{own}")).collect();
            let problem = Problem::usage(format!("--out: this cannot be written as a .{extension} file"))
                .help(format!("the name may end in {}", known.join(", ")));
            return Err(if extension == "svg" {
                problem.help("`sparring draw` makes pictures")
            } else {
                problem
            });
        }
        Ok(form)
    }
}
