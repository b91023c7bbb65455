//! A resource quantity, such as `500m` or `1.5Gi`.

use std::{ops::Add, str::FromStr};

/// A non-negative amount in thousandths, the precision that the API server stores.
///
/// The scheduler rounds a pod's sum, not each container's request, so `0.1Gi` keeps its fraction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(u128);

impl Quantity {
    const MAX: Self = Self(i64::MAX as u128 * 1000);

    pub const fn from_millis(millis: u64) -> Self {
        Self(millis as u128)
    }

    /// Capped at `i64::MAX`.
    pub fn to_millis(self) -> i64 {
        self.0.try_into().unwrap_or(i64::MAX)
    }

    /// Rounded up to a whole unit.
    pub fn to_units(self) -> i64 {
        self.0.div_ceil(1000).try_into().unwrap_or(i64::MAX)
    }
}

impl Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0).min(Self::MAX)
    }
}

/// Follows `ParseQuantity` in k8s.io/apimachinery. Validation there refuses a negative amount.
impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_quantity(text.trim())
            .ok_or_else(|| format!("\"{text}\" is not a non-negative quantity"))
    }
}

/// A mantissa below this still fits a `u128` after one more digit and the suffix `Ei`.
const MANTISSA_LIMIT: u128 = 10_u128.pow(19);

fn parse_quantity(text: &str) -> Option<Quantity> {
    if text.is_empty() {
        return None;
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, rest) = split_digits(unsigned);
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    let (binary_exponent, decimal_exponent) = parse_suffix(suffix)?;

    let mut mantissa = 0;
    let mut exponent = i64::from(decimal_exponent) + 3 - fraction.len() as i64;
    let mut is_truncated = false;
    for digit in whole.bytes().chain(fraction.bytes()) {
        if mantissa < MANTISSA_LIMIT {
            mantissa = mantissa * 10 + u128::from(digit - b'0');
        } else {
            exponent += 1;
            is_truncated |= digit != b'0';
        }
    }
    if text.starts_with('-') && mantissa > 0 {
        return None;
    }
    let mantissa = (mantissa + u128::from(is_truncated)) << binary_exponent;
    let scale = 10_u128.saturating_pow(exponent.unsigned_abs().min(64) as u32);
    let millis = if exponent < 0 {
        mantissa.div_ceil(scale)
    } else {
        mantissa.saturating_mul(scale)
    };
    Some(Quantity(millis).min(Quantity::MAX))
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The suffix's exponents of 2 and of 10.
fn parse_suffix(suffix: &str) -> Option<(u32, i32)> {
    Some(match suffix {
        "" => (0, 0),
        "n" => (0, -9),
        "u" => (0, -6),
        "m" => (0, -3),
        "k" => (0, 3),
        "M" => (0, 6),
        "G" => (0, 9),
        "T" => (0, 12),
        "P" => (0, 15),
        "E" => (0, 18),
        "Ki" => (10, 0),
        "Mi" => (20, 0),
        "Gi" => (30, 0),
        "Ti" => (40, 0),
        "Pi" => (50, 0),
        "Ei" => (60, 0),
        _ => (0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_rounded_up_and_capped() {
        for (text, millis, units) in [
            ("0", 0, 0),
            ("-0", 0, 0),
            (" 250m ", 250, 1),
            ("+1.5", 1500, 2),
            (".5k", 500_000, 500),
            ("5.", 5000, 5),
            ("1n", 1, 1),
            ("1500u", 2, 1),
            ("0.1Gi", 107_374_182_400, 107_374_183),
            ("129e6", 129_000_000_000, 129_000_000),
            ("12E-1", 1200, 2),
            ("1E", i64::MAX, 10_i64.pow(18)),
            ("7Ei", i64::MAX, 7 << 60),
            ("9Ei", i64::MAX, i64::MAX),
            ("1e2000000000", i64::MAX, i64::MAX),
            ("1e-2000000000", 1, 1),
            ("0e99", 0, 0),
            ("1.000000000000000000000000000000000000000001", 1001, 2),
            (
                "99999999999999999999999999999999999999999Ei",
                i64::MAX,
                i64::MAX,
            ),
        ] {
            let quantity: Quantity = text.parse().unwrap();
            assert_eq!(
                (quantity.to_millis(), quantity.to_units()),
                (millis, units),
                "{text}"
            );
        }
    }

    #[test]
    fn malformed_and_negative_quantities_are_errors() {
        for text in [
            "", "1K", "1mi", "1GB", "1 Gi", "1,5", "1.2.3", "1e", "1e1.5", "0x10", "-1", "two",
        ] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
