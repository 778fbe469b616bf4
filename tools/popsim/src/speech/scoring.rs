//! The flags for a language model and hotwords.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use popnn::ctc::{Alphabet, Scoring, TextError, TextParams, Unit};
use popnn::lm::LanguageModel;

/// The largest file of hotwords, which is about a million of them.
const MAX_HOTWORD_BYTES: u64 = 16 << 20;

// This struct has no doc comment, because clap would show it as the command's help.
#[derive(clap::Args)]
#[command(next_help_heading = "Language model and hotwords")]
#[command(group = clap::ArgGroup::new("scorer").multiple(true).requires("vocab"))]
pub(crate) struct ScoringFlags {
    /// An n-gram model: ARPA, plain or gzipped, or a KenLM binary
    #[arg(long, value_name = "FILE", group = "scorer")]
    lm: Option<PathBuf>,
    /// What the model's words are
    #[arg(long, value_enum, default_value_t = UnitFlag::Word, requires = "lm")]
    lm_unit: UnitFlag,
    /// The weight of the model
    #[arg(long, default_value_t = TextParams::default().alpha, requires = "lm")]
    #[arg(allow_negative_numbers = true)]
    alpha: f32,
    /// The bonus for each word
    #[arg(long, default_value_t = TextParams::default().beta, requires = "scorer")]
    #[arg(allow_negative_numbers = true)]
    beta: f32,
    /// What each character of a word that the model lacks takes from its log-probability
    #[arg(long, value_name = "COST", default_value_t = TextParams::default().spelling_cost)]
    #[arg(requires = "lm", allow_negative_numbers = true)]
    spelling_cost: f32,
    /// Words or phrases to favour, one on each line
    #[arg(long, value_name = "FILE", group = "scorer")]
    hotwords: Option<PathBuf>,
    /// The bonus for each character of a hotword that occurs
    #[arg(long, value_name = "WEIGHT", default_value_t = TextParams::default().hotword_weight)]
    #[arg(requires = "hotwords", allow_negative_numbers = true)]
    hotword_weight: f32,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum UnitFlag {
    /// The words of the text
    Word,
    /// The vocabulary's tokens
    Token,
}

impl ScoringFlags {
    pub(crate) fn files(&self) -> Vec<&PathBuf> {
        self.lm.iter().chain(&self.hotwords).collect()
    }

    /// Reads the files, if there are any. The flags have made sure of an alphabet in that case.
    pub(crate) fn read(&self, alphabet: Option<&Alphabet>) -> Result<Option<Scoring>> {
        let Some(alphabet) = alphabet.filter(|_| !self.files().is_empty()) else {
            return Ok(None);
        };

        let hotwords = self.hotwords.as_deref().map(read_hotwords).transpose()?;
        let params = TextParams {
            hotwords: hotwords.unwrap_or_default(),
            model: self.lm.as_deref().map(read_model).transpose()?,
            unit: match self.lm_unit {
                UnitFlag::Word => Unit::Word,
                UnitFlag::Token => Unit::Token,
            },
            alpha: self.alpha,
            beta: self.beta,
            spelling_cost: self.spelling_cost,
            hotword_weight: self.hotword_weight,
        };
        let scoring = Scoring::text(alphabet, &params).map_err(|error| match error {
            TextError::NoWordIsSpelt => {
                anyhow!("{error}; if its words are tokens, pass --lm-unit token")
            }
            error => error.into(),
        });
        scoring.map(Some)
    }
}

fn read_model(path: &Path) -> Result<LanguageModel> {
    let _span = tracing::info_span!("read", ?path).entered();
    LanguageModel::open(path).with_context(|| format!("cannot read {}", path.display()))
}

fn read_hotwords(path: &Path) -> Result<Vec<String>> {
    let text = poplar_sim::text::read(path, MAX_HOTWORD_BYTES)
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.split(['\n', '\r']).map(String::from).collect())
}
