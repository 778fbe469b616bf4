//! `popsim sort`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use popops::{Order, SortParams};

use crate::npy;
use crate::run::{Job, RunFlags};

/// Sorts an array along an axis, stably. NaN is the largest key, and -0 equals +0
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  popsim sort keys.npy\n  \
                        popsim sort scores.npy --values ids.npy --descending --target host --out sorted")]
pub(crate) struct Args {
    /// The keys
    #[arg(value_name = "KEYS.npy")]
    keys: PathBuf,
    /// An array of the same shape and of any type, which moves with the keys
    #[arg(long, value_name = "V.npy")]
    values: Option<PathBuf>,
    /// The axis to sort along; a negative one counts from the end
    #[arg(long, value_name = "A", default_value_t = -1)]
    axis: isize,
    /// Put the largest key first. Equal keys still keep their order
    #[arg(long)]
    descending: bool,
    #[command(flatten)]
    run: RunFlags,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let outputs: &[&str] = if args.values.is_some() {
        &["keys", "values"]
    } else {
        &["keys"]
    };
    args.run
        .protect([&args.keys].into_iter().chain(&args.values), outputs)?;
    let keys = npy::read(&args.keys)?;
    let values = args.values.as_deref().map(npy::read).transpose()?;
    if let Some(values) = &values {
        let (keys, values) = (keys.shape(), values.shape());
        ensure!(
            keys == values,
            "the keys have shape {keys:?}, but --values has shape {values:?}"
        );
    }
    let order = if args.descending {
        Order::Descending
    } else {
        Order::Ascending
    };
    let params = SortParams {
        axis: args.axis,
        order,
    };

    let mut job = Job::new(&args.run)?;
    let key_input =
        popops::create_sort_input(&mut job.graph, "keys", keys.dtype(), keys.shape(), &params)?;
    job.feed("keys", &key_input, &keys)?;
    if let Some(values) = &values {
        let value_input = popops::create_sort_input(
            &mut job.graph,
            "values",
            values.dtype(),
            values.shape(),
            &params,
        )?;
        job.feed("values", &value_input, values)?;
        let sorted = popops::sort_key_value(
            &mut job.graph,
            &mut job.prog,
            &key_input,
            &value_input,
            &params,
        )?;
        job.output("keys", &sorted.keys)?;
        job.output("values", &sorted.values)?;
    } else {
        let sorted = popops::sort(&mut job.graph, &mut job.prog, &key_input, &params)?;
        job.output("keys", &sorted)?;
    }
    job.run()?.finish()
}
