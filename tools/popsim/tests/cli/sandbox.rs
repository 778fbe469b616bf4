//! A scratch folder in which to write inputs, run `popsim` and read its outputs.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use npyz::{AutoSerialize, Deserialize, NpyFile, WriteOptions, WriterBuilder};
use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Writes a `.npy` file.
    pub(crate) fn save<T: AutoSerialize + Copy>(&self, name: &str, shape: &[u64], elements: &[T]) {
        let file = std::io::BufWriter::new(File::create(self.path(name)).unwrap());
        let mut writer = WriteOptions::new()
            .default_dtype()
            .shape(shape)
            .writer(file)
            .begin_nd()
            .unwrap();
        writer.extend(elements.iter().copied()).unwrap();
        writer.finish().unwrap();
    }

    /// Puts files that have been saved into a `.npz` archive.
    pub(crate) fn archive(&self, name: &str, members: &[&str]) {
        let mut writer = ZipWriter::new(File::create(self.path(name)).unwrap());
        for &member in members {
            writer
                .start_file(member, SimpleFileOptions::default())
                .unwrap();
            writer
                .write_all(&fs::read(self.path(member)).unwrap())
                .unwrap();
        }
        writer.finish().unwrap();
    }

    /// The shape and elements of a `.npy` file.
    pub(crate) fn load<T: Deserialize>(&self, name: &str) -> (Vec<u64>, Vec<T>) {
        let bytes = fs::read(self.path(name)).unwrap();
        let file = NpyFile::new(bytes.as_slice()).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }

    /// `popsim` with these arguments, which are split as a shell would.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_popsim"));
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(&self.0)
            .env_remove("RUST_LOG");
        command
    }

    /// A shell that runs a script, in which `popsim` is the program under test.
    #[cfg(target_os = "linux")]
    pub(crate) fn shell(&self, script: &str) -> Command {
        let program = shlex::try_quote(env!("CARGO_BIN_EXE_popsim")).unwrap();
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script.replace("popsim", &program)])
            .current_dir(&self.0)
            .env_remove("RUST_LOG");
        shell
    }

    /// Expects success, and returns stdout.
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(
            output.status.success(),
            "popsim {arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Expects an exit status, and a message that contains `cause`. Returns the message.
    #[track_caller]
    pub(crate) fn fails(&self, arguments: &str, status: i32, cause: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            output.status.code(),
            Some(status),
            "popsim {arguments}: {message}"
        );
        assert!(
            message.contains(cause),
            "popsim {arguments}: `{message}` lacks `{cause}`"
        );
        message.into_owned()
    }
}
