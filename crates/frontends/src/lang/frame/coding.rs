//! Pieces that change all the bytes of their content.

use sparring_model::diagnostic::count;
use sparring_model::hole::Format;
use sparring_model::types::Type;
use sparring_model::value::Value;

/// RFC 1055.
pub const SLIP_END: u8 = 0xc0;
const ESC: u8 = 0xdb;
const ESC_END: u8 = 0xdc;
const ESC_ESC: u8 = 0xdd;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coding {
    Slip,
    Cobs,
    /// In hexadecimal or base64.
    Spelled(Format),
    Padded {
        size: usize,
        fill: u8,
    },
}

impl Coding {
    /// The byte that ends it, and occurs nowhere inside. Any number of these may come before it.
    pub fn delimiter(self) -> Option<u8> {
        match self {
            Coding::Slip => Some(SLIP_END),
            Coding::Cobs => Some(0),
            Coding::Spelled(_) | Coding::Padded { .. } => None,
        }
    }

    pub fn encode(self, content: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
        match self {
            Coding::Slip if content.is_empty() => return Err("cannot be empty".to_owned()),
            Coding::Slip => {
                out.push(SLIP_END);
                for &byte in content {
                    match byte {
                        SLIP_END => out.extend([ESC, ESC_END]),
                        ESC => out.extend([ESC, ESC_ESC]),
                        _ => out.push(byte),
                    }
                }
            }
            Coding::Cobs => out.extend(cobs::encode_vec(content)),
            Coding::Spelled(format) => out.extend_from_slice(&format.write(&Value::bytes(content))),
            Coding::Padded { size, .. } if content.len() > size => {
                return Err(format!("cannot hold {}", count(content.len(), "byte")));
            }
            Coding::Padded { size, fill } => {
                out.extend(content.iter().copied().chain(std::iter::repeat(fill)).take(size));
            }
        }
        out.extend(self.delimiter());
        Ok(())
    }

    /// `bytes` are without delimiters.
    pub fn decode(self, bytes: &[u8]) -> Option<Vec<u8>> {
        match self {
            Coding::Slip => {
                let (mut rest, mut content) = (bytes.iter(), Vec::with_capacity(bytes.len()));
                while let Some(&byte) = rest.next() {
                    content.push(match (byte, (byte == ESC).then(|| rest.next())) {
                        (_, None) => byte,
                        (_, Some(Some(&ESC_END))) => SLIP_END,
                        (_, Some(Some(&ESC_ESC))) => ESC,
                        _ => return None,
                    });
                }
                Some(content)
            }
            Coding::Cobs => cobs::decode_vec(bytes).ok(),
            Coding::Spelled(format) => match format.read(bytes, &Type::Bytes)? {
                Value::Bytes(content) => Some(content.to_vec()),
                _ => None,
            },
            Coding::Padded { fill, .. } => Some(
                bytes[..bytes.iter().rposition(|byte| *byte != fill).map_or(0, |last| last + 1)].to_vec(),
            ),
        }
    }
}
