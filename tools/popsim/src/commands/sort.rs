//! `popsim sort`: a stable sort of an array, which another may follow.

use std::path::PathBuf;

use anyhow::Result;
use popops::{ArrayOps, Order, SortParams};

use crate::array::Array;
use crate::npy;
use crate::run::{self, RunFlags};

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

    let mut keys = npy::read(&args.keys)?;
    let mut values = args.values.as_deref().map(npy::read).transpose()?;
    let order = if args.descending {
        Order::Descending
    } else {
        Order::Ascending
    };

    // Fortran files are sorted as they are stored and saved in that order, as NumPy would have
    // them. A call that must fail is left as it was given, so that its error names the user's axes.
    let rank = keys.shape().len() as isize;
    let can_mirror =
        |array: &Array| array.order() == npyz::Order::Fortran && array.shape() == keys.shape();
    let is_mirrored =
        [&keys].into_iter().chain(&values).all(can_mirror) && (-rank..rank).contains(&args.axis);
    let mut params = SortParams {
        axis: args.axis,
        order,
    };
    if is_mirrored {
        params.axis = -1 - args.axis;
        keys.transpose();
        values.iter_mut().for_each(Array::transpose);
    }

    let mut outcome = run::call(&args.run, |runner| match &values {
        None => Ok(vec![("keys", runner.sort(keys.any_view(), &params)?)]),
        Some(values) => {
            let sorted = runner.sort_key_value(keys.any_view(), values.any_view(), &params)?;
            Ok(vec![("keys", sorted.keys), ("values", sorted.values)])
        }
    })?;
    if is_mirrored {
        outcome.transpose_outputs();
    }
    outcome.finish()
}
