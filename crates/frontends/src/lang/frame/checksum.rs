//! CRCs, sums and XOR.

use crc::Crc;
use sparring_model::diagnostic::nearest;

use super::catalogue::{ALIASES, CRCS};
use super::number::lowest;

pub enum Checksum {
    Crc(Box<Crc<u64>>),
    /// Of the bytes, to the width of the piece.
    Sum,
    /// What makes that sum zero.
    Lrc,
    Xor,
    /// RFC 1071: the complement of the ones' complement sum of 16-bit words.
    Internet,
    Fletcher16,
}

/// Letter case and punctuation do not matter.
fn key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_uppercase()).collect()
}

/// As the catalogue spells it, but for its hyphens.
fn spelled(constant: &str) -> String {
    constant.replacen('_', "-", 1).replacen('_', "/", 1).replace('_', "-")
}

impl Checksum {
    /// Or a name that is close.
    pub fn named(name: &str) -> Result<Checksum, Option<String>> {
        let alias = ALIASES.iter().find(|(alias, _)| key(alias) == key(name));
        let wanted = key(alias.map_or(name, |(_, own)| own));
        Ok(match wanted.as_str() {
            "SUM" => Checksum::Sum,
            "LRC" => Checksum::Lrc,
            "XOR" => Checksum::Xor,
            "INTERNET" => Checksum::Internet,
            "FLETCHER16" => Checksum::Fletcher16,
            _ => match CRCS.iter().find(|(own, _)| key(own) == wanted) {
                Some((_, algorithm)) => Checksum::Crc(Crc::<u64>::new(algorithm).into()),
                None => {
                    let known = Vec::from_iter(CRCS.iter().map(|(own, _)| spelled(own)));
                    return Err(nearest(&name.to_ascii_uppercase(), known.iter().map(String::as_str))
                        .map(str::to_owned));
                }
            },
        })
    }

    /// The least that its piece must have.
    pub fn bits(&self) -> u32 {
        match self {
            Checksum::Crc(crc) => crc.algorithm.width.into(),
            Checksum::Sum | Checksum::Lrc | Checksum::Xor => 8,
            Checksum::Internet | Checksum::Fletcher16 => 16,
        }
    }

    /// For a piece of so many bits.
    pub fn of(&self, bytes: &[u8], bits: u32) -> i128 {
        let each = || bytes.iter().map(|byte| i128::from(*byte));
        let whole = match self {
            Checksum::Crc(crc) => crc.checksum(bytes).into(),
            Checksum::Sum => each().sum(),
            Checksum::Lrc => -each().sum::<i128>(),
            Checksum::Xor => each().fold(0, |all, byte| all ^ byte),
            Checksum::Internet => {
                let sum: i128 =
                    each().zip([8, 0].into_iter().cycle()).map(|(byte, shift)| byte << shift).sum();
                0xffff - if sum == 0 { 0 } else { (sum - 1) % 0xffff + 1 }
            }
            Checksum::Fletcher16 => {
                let (low, high) =
                    each().fold((0, 0), |(low, high), byte| ((low + byte) % 255, (high + low + byte) % 255));
                high << 8 | low
            }
        };
        lowest(whole, bits, false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_crc_gives_the_check_value_of_the_catalogue() {
        for (name, algorithm) in CRCS {
            let own = Checksum::named(&spelled(name).to_lowercase()).ok().unwrap();
            assert_eq!(own.of(b"123456789", 64), algorithm.check.into(), "{name}");
        }
        for (alias, name) in ALIASES {
            let [one, other] = [alias, name].map(|own| Checksum::named(own).ok().unwrap().of(b"x", 64));
            assert_eq!(one, other, "{alias}");
        }
    }

    #[test]
    fn sums_give_the_values_of_their_standards() {
        let of = |name: &str, bytes: &[u8], bits| Checksum::named(name).ok().unwrap().of(bytes, bits);
        assert_eq!(of("internet", &[0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7], 16), 0xffff - 0xddf2);
        assert_eq!(of("Fletcher-16", b"abcde", 16), 0xc8f0);
        assert_eq!(of("LRC", &[0x11, 0x03, 0x00, 0x6b, 0x00, 0x03], 8), 0x7e);
        assert_eq!([8, 16].map(|bits| of("SUM", &[0xff, 0x02], bits)), [0x01, 0x101]);
        assert_eq!(of("XOR", &[0x0f, 0xfc], 8), 0xf3);
    }
}
