//! Compiles and runs the examples of the manual.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../../", $path))]
        mod $name {}
    )*};
}

pages! {
    alignment: "docs/alignment.md",
    arrays: "docs/arrays.md",
    codelets: "docs/codelets.md",
    collectives: "docs/collectives.md",
    ctc: "docs/ctc.md",
    layers: "docs/layers.md",
    language_models: "docs/language-models.md",
    detection: "docs/detection.md",
    indexing: "docs/indexing.md",
    model: "docs/model.md",
    readme: "README.md",
    networks: "docs/networks.md",
    targets: "docs/targets.md",
    nms: "docs/nms.md",
    profiling: "docs/profiling.md",
    elementwise: "docs/elementwise.md",
    random: "docs/random.md",
    reduce: "docs/reduce.md",
    sort: "docs/sort.md",
    speech: "docs/speech.md",
    vocabularies: "docs/vocabularies.md",
}
