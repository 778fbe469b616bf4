//! Numbers and names as the dumps and `popsim` write them.
//!
//! Each type wraps a value to say how it is shown: `format!("{}", Count(1472))`.

use std::fmt::{self, Display, Formatter, Write};

/// An exact count, with its thousands marked: `1,472`.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub u64);

impl Display for Count {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut digits = self.0.to_string();
        for at in (1..digits.len()).rev().skip(2).step_by(3) {
            digits.insert(at, ',');
        }
        f.pad(&digits)
    }
}

/// A count with its noun, given in the singular and the plural: `1 vertex`, `1,472 vertices`.
#[derive(Clone, Copy, Debug)]
pub struct Counted(pub usize, pub &'static str, pub &'static str);

impl Display for Counted {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let &Self(count, one, many) = self;
        let noun = if count == 1 { one } else { many };
        write!(f, "{} {noun}", Count(count as u64))
    }
}

/// A rounded size: `12 B`, `624.0 KiB`.
#[derive(Clone, Copy, Debug)]
pub struct Bytes(pub u64);

impl Display for Bytes {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

        let &Self(bytes) = self;
        let power = (bytes.max(1).ilog(1024) as usize).min(UNITS.len() - 1);
        let scaled = bytes as f64 / 1024f64.powi(power as i32);
        let decimals = if power == 0 { 0 } else { 1 };
        f.pad(&format!("{scaled:.decimals$} {}", UNITS[power]))
    }
}

/// A part of a whole, as a percentage: `12.5%`.
#[derive(Clone, Copy, Debug)]
pub struct Percent(pub u64, pub u64);

impl Display for Percent {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let &Self(part, whole) = self;
        let percent = 100.0 * part as f64 / whole.max(1) as f64;
        f.pad(&format!("{percent:.1}%"))
    }
}

/// A rounded time: `92.8 µs`.
#[derive(Clone, Copy, Debug)]
pub struct Seconds(pub f64);

impl Display for Seconds {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..1e-3 => write!(f, "{:.1} µs", self.0 * 1e6),
            ..1.0 => write!(f, "{:.2} ms", self.0 * 1e3),
            _ => write!(f, "{:.2} s", self.0),
        }
    }
}

/// A user's name with its control characters escaped, so that it can neither break a line nor steer
/// a terminal.
#[derive(Clone, Copy, Debug)]
pub struct Name<'a>(pub &'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if c.is_control() {
                c.escape_default().fmt(f)
            } else {
                f.write_char(c)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_names_read_well() {
        assert_eq!(
            [0, 999, 1000, 123_456, 1_234_567]
                .map(|n| Count(n).to_string())
                .join(" "),
            "0 999 1,000 123,456 1,234,567"
        );
        assert_eq!(
            [0, 1023, 1536, 5 << 20].map(|n| Bytes(n).to_string()),
            ["0 B", "1023 B", "1.5 KiB", "5.0 MiB"]
        );
        assert_eq!(
            format!("{} {} {}", Percent(1, 8), Percent(0, 0), Seconds(0.0025)),
            "12.5% 0.0% 2.50 ms"
        );
        assert_eq!(Name("é\n\u{1b}[2J").to_string(), r"é\n\u{1b}[2J");
    }
}
