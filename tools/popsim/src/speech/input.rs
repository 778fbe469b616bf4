//! The flags that name a model's output and say what it is.
//!
//! The library settles the layout and checks the data. This module turns flags into its arguments,
//! and adds to each of its errors the flag that mends it.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use popnn::ctc::{Alphabet, Batch, BatchError, InputKind, Layout, Vocabulary};

use crate::array::Array;
use crate::npy;
use crate::run::RunFlags;
use crate::vocab::{ClassMeanings, VocabFlags};

// This struct has no doc comment, because clap would show it as the command's help.
#[derive(clap::Args)]
pub(crate) struct InputFlags {
    /// [time, classes] for one entry, or a batch with time and entries in either order
    #[arg(value_name = "DATA.npy")]
    data: PathBuf,
    /// DATA is [time, batch, classes]. Needed only if the shape and the lengths leave it in doubt
    #[arg(long, conflicts_with = "batch_first")]
    time_major: bool,
    /// DATA is [batch, time, classes]
    #[arg(long)]
    batch_first: bool,
    /// What DATA holds. Logits get log-softmax, which is also right for log-probabilities
    /// [default: logits, unless it looks like probabilities]
    #[arg(long, value_enum)]
    input: Option<KindFlag>,
    /// The valid frames of each entry [default: all but trailing frames of 0 or of -100]
    #[arg(long, value_name = "FILE.npy")]
    lengths: Option<PathBuf>,
    #[command(flatten)]
    vocab: VocabFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum KindFlag {
    Logits,
    LogProbs,
    Probs,
}

/// What the files hold.
pub(crate) struct Files<'a> {
    flags: &'a InputFlags,
    data: Array,
    lengths: Option<Array>,
    vocabulary: Option<Vocabulary>,
}

/// A model's output, with all that the flags say about it.
pub(crate) struct Input<'a> {
    pub batch: Batch<'a>,
    pub kind: InputKind,
    pub blank: usize,
    /// The text of the classes, if there is a vocabulary.
    pub alphabet: Option<Alphabet>,
    /// The data's file.
    pub path: &'a Path,
}

impl InputFlags {
    /// Reads the files. It refuses if one of these `outputs` would replace one of them, or one of
    /// the command's `other_files`.
    pub(crate) fn read<'a>(
        &'a self,
        run: &RunFlags,
        other_files: &[&PathBuf],
        outputs: &[&str],
    ) -> Result<Files<'a>> {
        let vocabulary = self.vocab.read()?;
        let files = [&self.data]
            .into_iter()
            .chain(&self.lengths)
            .chain(vocabulary.iter().flat_map(Vocabulary::files))
            .chain(other_files.iter().copied());
        run.protect(files, outputs)?;

        Ok(Files {
            flags: self,
            data: npy::read(&self.data)?,
            lengths: self.lengths.as_deref().map(npy::read).transpose()?,
            vocabulary,
        })
    }

    fn layout(&self) -> Option<Layout> {
        let time_major = self.time_major.then_some(Layout::TimeMajor);
        time_major.or(self.batch_first.then_some(Layout::BatchMajor))
    }

    fn kind(&self) -> InputKind {
        match self.input {
            None => InputKind::Unstated,
            Some(KindFlag::Logits) => InputKind::Logits,
            Some(KindFlag::LogProbs) => InputKind::LogProbs,
            Some(KindFlag::Probs) => InputKind::Probs,
        }
    }

    fn explain(&self, error: &BatchError) -> anyhow::Error {
        let cure = match (error, self.layout()) {
            (BatchError::UnknownLayout { .. }, _) => {
                "; say which with --time-major or --batch-first"
            }
            (BatchError::LengthsShape { .. }, Some(Layout::TimeMajor)) => {
                "; if the batch axis is first, pass --batch-first instead"
            }
            (BatchError::LengthsShape { .. }, Some(Layout::BatchMajor)) => {
                "; if the time axis is first, pass --time-major instead"
            }
            _ => "",
        };
        anyhow!("{error}{cure}")
    }
}

impl Files<'_> {
    /// Settles the layout, the lengths and the meaning of the classes.
    pub(crate) fn input(&self) -> Result<Input<'_>> {
        let flags = self.flags;
        let lengths = self.lengths.as_ref().map(Array::any_view);
        let batch = Batch::new(self.data.any_view(), flags.layout(), lengths)
            .map_err(|error| flags.explain(&error))?;

        let vocabulary = self.vocabulary.as_ref();
        let classes = batch.shape().classes;
        let ClassMeanings { blank, alphabet } = flags.vocab.classes(vocabulary, classes)?;
        Ok(Input {
            batch,
            kind: flags.kind(),
            blank,
            alphabet,
            path: npy::file_of(&flags.data),
        })
    }
}
