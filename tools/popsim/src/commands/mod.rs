//! The command list. Each command is a module with its flags, `Args`, and a `run` function.
//!
//! The doc comment of `Args` is the command's help, and its `after_help` gives an example.

mod align;
mod calibration;
mod completions;
mod ctc;
mod demo;
mod detect;
mod diff;
mod eval;
mod map;
mod matmul;
mod nms;
mod probe;
mod reduce;
pub(crate) mod report;
mod run;
mod sort;
mod topk;
mod trace;

use std::any::TypeId;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory, FromArgMatches, Parser};

use crate::console;
use crate::run::{Forced, PlanChoice};

/// The flags that ask about a machine. An operation with none of them runs on `host`.
const MACHINE_FLAGS: [&str; 8] = [
    "profile", "tiles", "ipus", "set", "plan", "gather", "strict", "shapes",
];
const TARGET_HELP: &str = "The device: host, mk1, mk2, bow, or a FILE.toml that describes one \
    [default: host, or mk2 with --profile, --tiles, --ipus, --set, --plan, --gather or --strict]";

/// Runs operations on a simulated IPU and shows their placement, memory and cycles
#[derive(Parser)]
#[command(
    name = "popsim",
    version,
    after_help = "RUST_LOG=debug shows plans, and the time of each stage."
)]
enum Command {
    Demo(demo::Args),
    Run(run::Args),
    Ctc(ctc::Args),
    Align(align::Args),
    Nms(nms::Args),
    Detect(detect::Args),
    Matmul(matmul::Args),
    Reduce(reduce::Args),
    Eval(eval::Args),
    Sort(sort::Args),
    Topk(topk::Args),
    Map(map::Args),
    Report(report::Args),
    Trace(trace::Args),
    Diff(diff::Args),
    Probe(probe::Args),
    Calibration(calibration::Args),
    Completions(completions::Args),
}

impl Command {
    fn run(&self) -> Result<()> {
        match self {
            Self::Demo(args) => demo::run(args),
            Self::Run(args) => run::run(args),
            Self::Ctc(args) => ctc::run(args),
            Self::Align(args) => align::run(args),
            Self::Nms(args) => nms::run(args),
            Self::Detect(args) => detect::run(args),
            Self::Matmul(args) => matmul::run(args),
            Self::Reduce(args) => reduce::run(args),
            Self::Eval(args) => eval::run(args),
            Self::Sort(args) => sort::run(args),
            Self::Topk(args) => topk::run(args),
            Self::Map(args) => map::run(args),
            Self::Report(args) => report::run(args),
            Self::Trace(args) => trace::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Probe(args) => probe::run(args),
            Self::Calibration(args) => calibration::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}

/// Runs the command that the arguments name, or exits with help or a usage error.
pub(crate) fn run(arguments: &[OsString]) -> Result<()> {
    // A default that depends on other flags takes two passes: one to see them, and one to apply it.
    let mut matches = matches_of(grammar(), arguments);
    if !MACHINE_FLAGS.iter().any(|flag| is_given(&matches, flag)) {
        matches = matches_of(grammar().mut_subcommands(default_to_host), arguments);
    }

    let command =
        Command::from_arg_matches(&matches).unwrap_or_else(|error| exit_with(&error, arguments));
    command
        .run()
        .map_err(|error| forced(&matches).advise(error))
}

fn grammar() -> clap::Command {
    Command::command().mut_subcommands(|command| {
        let command = command.mut_args(allow_minus_sign);
        edit_target_of_operation(command, |target| target.help(TARGET_HELP))
    })
}

fn default_to_host(command: clap::Command) -> clap::Command {
    edit_target_of_operation(command, |target| target.default_value("host"))
}

/// `demo` and `probe` have a target too, but they always ask about a machine.
fn edit_target_of_operation(command: clap::Command, edit: fn(Arg) -> Arg) -> clap::Command {
    let is_operation = command.get_arguments().any(|arg| arg.get_id() == "repeat");
    command.mut_args(|arg| {
        let is_edited = is_operation && arg.get_id() == "target";
        if is_edited { edit(arg) } else { arg }
    })
}

fn matches_of(grammar: clap::Command, arguments: &[OsString]) -> ArgMatches {
    grammar
        .try_get_matches_from(arguments)
        .unwrap_or_else(|error| exit_with(&error, arguments))
}

/// A usage error quotes the arguments, which may be file names with control characters in them.
fn exit_with(error: &clap::Error, arguments: &[OsString]) -> ! {
    let mut arguments = arguments.iter();
    if !arguments.any(|argument| argument.to_string_lossy().contains(char::is_control)) {
        error.exit();
    }
    console::say(error.render());
    std::process::exit(error.exit_code())
}

/// Whether the command has this flag, and the user gave it.
fn is_given(matches: &ArgMatches, flag: &str) -> bool {
    matches.subcommand().is_some_and(|(_, flags)| {
        flags.ids().any(|id| id == flag)
            && flags.value_source(flag) == Some(ValueSource::CommandLine)
    })
}

fn forced(matches: &ArgMatches) -> Forced {
    let flags = matches.subcommand().map(|(_, flags)| flags);
    let plan = flags.and_then(|flags| flags.try_get_one::<PlanChoice>("plan").ok()?);
    Forced {
        plan: plan.copied().unwrap_or_default(),
        gather: is_given(matches, "gather"),
    }
}

/// Lets a flag take `-1`, `-inf` or `-1,-2`. Paths are left out, or `--out --json` would make a
/// folder.
fn allow_minus_sign(arg: Arg) -> Arg {
    let takes_value = !arg.is_positional() && arg.get_action().takes_values();
    let is_path = arg.get_value_parser().type_id() == TypeId::of::<PathBuf>();
    if takes_value && !is_path {
        arg.allow_hyphen_values(true)
    } else {
        arg
    }
}

#[cfg(test)]
mod tests {
    use clap::value_parser;

    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        for command in grammar().get_subcommands() {
            let help = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            let examples: Vec<_> = help
                .lines()
                .filter(|line| line.trim().starts_with("popsim "))
                .collect();
            assert!(
                !examples.is_empty(),
                "`{}` has no example",
                command.get_name()
            );
            for example in examples {
                let words = shlex::split(example)
                    .unwrap()
                    .into_iter()
                    .take_while(|w| w != ">" && w != "|");
                if let Err(error) = grammar().try_get_matches_from(words) {
                    panic!("{example}\n{error}");
                }
            }
        }
    }

    #[test]
    fn numbers_may_start_with_a_minus_sign_but_paths_may_not() {
        let command = clap::Command::new("test")
            .arg(Arg::new("low").long("low").value_parser(value_parser!(f32)))
            .arg(
                Arg::new("out")
                    .long("out")
                    .value_parser(value_parser!(PathBuf)),
            )
            .mut_args(allow_minus_sign);
        let matches = command.clone().get_matches_from(["test", "--low", "-inf"]);
        assert_eq!(matches.get_one("low"), Some(&f32::NEG_INFINITY));
        assert!(
            command
                .try_get_matches_from(["test", "--out", "--low=1"])
                .is_err()
        );
    }
}
