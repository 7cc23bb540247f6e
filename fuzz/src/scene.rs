//! Sound files in a folder, one of which each input stands in for.

use std::fs;
use std::path::{Path, PathBuf};

use perfdig_analyses::{Error, Input};
use perfdig_symbolizer::SymbolOptions;

use crate::Target;
use crate::commands::Command;

/// What a command is run on.
#[derive(Clone)]
pub struct Subject {
    pub path: PathBuf,
    pub symbols: SymbolOptions,
}

impl Subject {
    /// Its symbols come from its own folder, and never from this machine.
    pub fn new(path: PathBuf) -> Self {
        Self { symbols: SymbolOptions { symfs: path.parent().map(Into::into), ..Default::default() }, path }
    }

    pub fn open(&self) -> Result<Input, Error> {
        Input::open(&self.path, &self.symbols)
    }

    /// An error is a proper end for bad input.
    pub fn run(&self, command: Command) {
        if let Err(error) = command(&|| self.open()) {
            assert!(!error.to_string().is_empty());
        }
    }
}

pub fn write(path: &Path, bytes: &[u8]) {
    fs::write(path, bytes).expect("room in the scratch folder");
}

/// The item that a byte of the input stands for.
pub fn pick<T>(items: &[T], byte: u8) -> &T {
    &items[usize::from(byte) % items.len()]
}

struct Part {
    path: PathBuf,
    sound: Vec<u8>,
    subject: Subject,
}

/// An input is a byte that picks the command, one that picks the file, and that file's contents.
pub struct Scene {
    commands: Vec<Command>,
    parts: Vec<Part>,
}

impl Scene {
    pub fn new(commands: &[Command]) -> Self {
        Self { commands: commands.into(), parts: Vec::new() }
    }

    /// Writes a file that is read for `subject`.
    pub fn add(&mut self, path: PathBuf, sound: Vec<u8>, subject: &Subject) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        write(&path, &sound);
        self.parts.push(Part { path, sound, subject: subject.clone() });
    }
}

impl Target for Scene {
    fn run(&self, input: &[u8]) {
        let &[command, part, ref contents @ ..] = input else { return };
        let part = pick(&self.parts, part);
        write(&part.path, contents);
        part.subject.run(*pick(&self.commands, command));
        write(&part.path, &part.sound);
    }

    fn seeds(&self) -> Vec<Vec<u8>> {
        let with =
            |command| self.parts.iter().zip(0..).map(move |(part, number)| [&[command, number], &*part.sound].concat());
        (0..self.commands.len() as u8).flat_map(with).collect()
    }
}
