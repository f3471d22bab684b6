//! The directories and file names of a file system that is held in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

/// The one spelling of a path: without `.` and `..`. The current directory is the empty path.
pub(super) fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

/// Maps paths to files of type `F`. Every path given must have been through [`normalize`].
///
/// The root and the current directory always exist.
#[derive(Clone)]
pub(super) struct Names<F> {
    dirs: BTreeSet<PathBuf>,
    files: BTreeMap<PathBuf, F>,
}

impl<F> Default for Names<F> {
    fn default() -> Self {
        Names { dirs: BTreeSet::new(), files: BTreeMap::new() }
    }
}

impl<F: Clone> Names<F> {
    pub(super) fn create_dir(&mut self, dir: &Path) -> io::Result<()> {
        if self.files.contains_key(dir) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        if self.passes_through_file(dir) {
            return Err(ErrorKind::NotADirectory.into());
        }
        self.dirs.extend(dir.ancestors().map(Path::to_owned));
        Ok(())
    }

    pub(super) fn require_dir(&self, dir: &Path) -> io::Result<()> {
        if self.is_dir(dir) {
            Ok(())
        } else if self.passes_through_file(dir) {
            Err(ErrorKind::NotADirectory.into())
        } else {
            Err(ErrorKind::NotFound.into())
        }
    }

    pub(super) fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.require_dir(dir)?;
        let children = self.dirs.iter().chain(self.files.keys()).filter(|path| path.parent() == Some(dir));
        let mut names: Vec<String> =
            children.filter_map(|path| path.file_name()).map(|name| name.to_string_lossy().into_owned()).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// The file at `path`, if any. Fails if no file could be there.
    pub(super) fn find(&self, path: &Path) -> io::Result<Option<F>> {
        match path.parent() {
            Some(dir) if !self.is_dir(path) => self.require_dir(dir).map(|()| self.files.get(path).cloned()),
            _ => Err(ErrorKind::IsADirectory.into()),
        }
    }

    pub(super) fn get(&self, path: &Path) -> io::Result<F> {
        self.find(path)?.ok_or_else(|| ErrorKind::NotFound.into())
    }

    pub(super) fn remove(&mut self, path: &Path) -> io::Result<F> {
        let file = self.get(path)?;
        self.set(path, None);
        Ok(file)
    }

    /// Returns the file that was moved, and the one that it replaced.
    pub(super) fn rename(&mut self, from: &Path, to: &Path) -> io::Result<(F, Option<F>)> {
        if from.parent() != to.parent() {
            return Err(io::Error::new(ErrorKind::InvalidInput, "a file can be renamed only within its directory"));
        }
        self.find(to)?;
        let file = self.remove(from)?;
        Ok((file.clone(), self.set(to, Some(file))))
    }

    /// Sets or clears a name that [`Names::find`] has accepted, and returns the file that had it.
    pub(super) fn set(&mut self, path: &Path, file: Option<F>) -> Option<F> {
        match file {
            Some(file) => self.files.insert(path.to_owned(), file),
            None => self.files.remove(path),
        }
    }

    pub(super) fn files(&self) -> impl Iterator<Item = (&PathBuf, &F)> {
        self.files.iter()
    }

    fn is_dir(&self, path: &Path) -> bool {
        path.parent().is_none() || self.dirs.contains(path)
    }

    fn passes_through_file(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| self.files.contains_key(ancestor))
    }
}
