//! Serves the `Vfs` and `File` calls of the simulated disk.

use std::io;
use std::path::{Path, PathBuf};

use super::faults::{CallKind, Verdict};
use super::inode::Change;
use super::luck::Luck;
use super::volume::{FileId, Volume};
use super::{SimulatedDisk, State};
use crate::storage::vfs::names::normalize;
use crate::storage::vfs::{File, Vfs, range_end};

impl SimulatedDisk {
    /// Counts a call, shows it to the observer, and runs `serve` with the verdict on it.
    fn call<T>(&self, kind: CallKind, path: PathBuf, serve: impl FnOnce(&mut State, Verdict) -> T) -> T {
        let mut state = self.state.lock();
        let call = state.faults.count(kind, path);
        state.reboots_since_call = 0;
        if let Some(observer) = state.observer.clone() {
            drop(state);
            observer(self, &call);
            drop(observer);
            state = self.state.lock();
        }
        let verdict = state.faults.judge(&call);
        serve(&mut state, verdict)
    }

    fn call_on_path<T>(
        &self,
        kind: CallKind,
        path: &Path,
        action: impl FnOnce(&mut Volume, &Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let path = normalize(path);
        self.call(kind, path.clone(), |state, verdict| state.whole_or_not(verdict, |volume| action(volume, &path)))
    }

    fn handle(&self, id: FileId) -> Handle {
        Handle { disk: self.clone(), id }
    }
}

impl State {
    /// Serves a call that cannot be half done. If the power goes meanwhile, it may have happened although it fails.
    fn whole_or_not<T>(
        &mut self,
        verdict: Verdict,
        action: impl FnOnce(&mut Volume) -> io::Result<T>,
    ) -> io::Result<T> {
        if verdict == Verdict::Serve {
            return action(&mut self.volume);
        }
        if verdict == Verdict::Interrupt && self.rng.bool() {
            let _ = action(&mut self.volume);
        }
        Err(failure(verdict))
    }
}

fn failure(verdict: Verdict) -> io::Error {
    io::Error::other(if verdict == Verdict::Fail { "simulated I/O error" } else { "simulated power cut" })
}

impl Vfs for SimulatedDisk {
    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.call_on_path(CallKind::CreateDir, dir, Volume::create_dir)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.call_on_path(CallKind::List, dir, |volume, dir| volume.list(dir))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(self.handle(self.call_on_path(CallKind::Open, path, Volume::open)?)))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn File>> {
        Ok(Box::new(self.handle(self.call_on_path(CallKind::Create, path, Volume::create)?)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call_on_path(CallKind::Rename, from, |volume, from| volume.rename(from, &normalize(to)))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.call_on_path(CallKind::Remove, path, Volume::remove)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.call_on_path(CallKind::SyncDir, dir, Volume::sync_dir)
    }

    fn lock(&self, path: &Path) -> io::Result<Box<dyn Send + Sync>> {
        Ok(Box::new(Lock(self.handle(self.call_on_path(CallKind::Lock, path, Volume::lock)?))))
    }
}

struct Handle {
    disk: SimulatedDisk,
    id: FileId,
}

impl Handle {
    fn call<T>(&self, kind: CallKind, serve: impl FnOnce(&mut State, Verdict) -> T) -> T {
        let path = self.disk.state.lock().volume.path(self.id).to_owned();
        self.disk.call(kind, path, serve)
    }

    fn call_whole<T>(&self, kind: CallKind, action: impl FnOnce(&mut Volume) -> io::Result<T>) -> io::Result<T> {
        self.call(kind, |state, verdict| state.whole_or_not(verdict, action))
    }
}

impl File for Handle {
    fn read_at(&self, buf: &mut [u8], offset: u64) -> io::Result<usize> {
        range_end(offset, buf.len() as u64)?;
        let excerpt = |volume: &mut Volume| Ok(volume.inode(self.id).cached().contents.excerpt(offset, buf.len()));
        Ok(self.call_whole(CallKind::Read, excerpt)?.copy_to(buf))
    }

    fn write_at(&self, buf: &[u8], offset: u64) -> io::Result<()> {
        self.call(CallKind::Write, |state, verdict| match verdict {
            Verdict::Serve => state.volume.write(self.id, buf, offset),
            Verdict::Ignore => Ok(()),
            Verdict::Fail | Verdict::Interrupt => {
                let len = buf.len() as u64;
                let done = [0, len, state.rng.u64(..=len)][state.rng.u64(..3) as usize];
                let _ = state.volume.write(self.id, &buf[..done as usize], offset);
                Err(failure(verdict))
            }
            Verdict::Refuse => Err(failure(verdict)),
        })
    }

    fn size(&self) -> io::Result<u64> {
        self.call_whole(CallKind::Size, |volume| Ok(volume.inode(self.id).cached().contents.len()))
    }

    fn allocate(&self, offset: u64, len: u64) -> io::Result<()> {
        self.call_whole(CallKind::Allocate, |volume| volume.allocate(self.id, offset, len))
    }

    fn truncate(&self, len: u64) -> io::Result<()> {
        self.call_whole(CallKind::Truncate, |volume| {
            volume.inode(self.id).change(Change::Truncate(len));
            Ok(())
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.call(CallKind::Sync, |state, verdict| {
            if verdict == Verdict::Fail {
                let mut luck = if state.rng.bool() { Luck::worst() } else { Luck::new(state.rng.u64(..)) };
                state.volume.inode(self.id).fail_sync(&mut luck);
            }
            state.whole_or_not(verdict, |volume| {
                volume.inode(self.id).sync();
                Ok(())
            })
        })
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.disk.state.lock().volume.close(self.id);
    }
}

struct Lock(Handle);

impl Drop for Lock {
    fn drop(&mut self) {
        self.0.disk.state.lock().volume.unlock(self.0.id);
    }
}
