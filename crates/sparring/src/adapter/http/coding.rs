//! Undoes the compression of a body (RFC 9110, section 8.4).

use std::io::Read;

use brotli_decompressor::Decompressor;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use ruzstd::decoding::FrameDecoder;
use ruzstd::decoding::errors::FrameDecoderError;
use sparring_model::diagnostic::clip;
use sparring_model::wire::escape_controls;
use sparring_model::wire::http::Response;

use super::framing::{Fault, MAX_RESPONSE};

const MAX_CODINGS: usize = 8;

/// `codings` are in the order in which they were applied.
pub fn decode(response: &mut Response, codings: &[String]) -> Result<(), Fault> {
    if codings.len() > MAX_CODINGS {
        return Err(Fault::Unreadable(format!("more than the limit of {MAX_CODINGS} encodings")));
    }
    for coding in codings.iter().rev().filter(|coding| *coding != "identity") {
        if response.body.is_empty() {
            break;
        }
        response.body = match undo(coding, &response.body)? {
            Some(plain) => plain,
            // A range is taken from the coded bytes.
            None if response.status == 206 => {
                return Err(Fault::Unreadable(format!("a range of a {coding} body")));
            }
            None => return Err(Fault::Malformed(format!("a broken {coding} body"))),
        };
    }
    Ok(())
}

/// `None` if the bytes are not of that coding.
fn undo(coding: &str, bytes: &[u8]) -> Result<Option<Vec<u8>>, Fault> {
    let decoder: Box<dyn Read> = match coding {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(bytes)),
        "deflate" => Box::new(ZlibDecoder::new(bytes)),
        "br" => Box::new(Decompressor::new(bytes, 4 << 10)),
        "zstd" => return undo_zstd(bytes),
        _ => return Err(Fault::Unreadable(format!("the encoding {}", escape_controls(&clip(coding, 40))))),
    };
    let mut plain = Vec::new();
    match decoder.take(MAX_RESPONSE as u64 + 1).read_to_end(&mut plain) {
        Ok(length) if length > MAX_RESPONSE => Err(Fault::too_long()),
        outcome => Ok(outcome.ok().map(|_| plain)),
    }
}

/// Its streaming decoder stops after one frame, and a body may have several.
fn undo_zstd(bytes: &[u8]) -> Result<Option<Vec<u8>>, Fault> {
    let mut plain = vec![0; MAX_RESPONSE];
    match FrameDecoder::new().decode_all(bytes, &mut plain) {
        Err(FrameDecoderError::TargetTooSmall | FrameDecoderError::WindowSizeTooBig { .. }) => {
            Err(Fault::too_long())
        }
        outcome => Ok(outcome.ok().map(|length| plain[..length].to_vec())),
    }
}

#[cfg(test)]
mod tests {
    use flate2::Compression;
    use flate2::bufread::{GzEncoder, ZlibEncoder};
    use ruzstd::encoding::{CompressionLevel, compress_to_vec};

    use super::*;

    /// One stored block with "tides".
    const BROTLI: &[u8] = b"\x0b\x02\x80tides\x03";

    fn coded(coding: &str, bytes: &[u8]) -> Vec<u8> {
        let mut coded = Vec::new();
        match coding {
            "gzip" => GzEncoder::new(bytes, Compression::fast()).read_to_end(&mut coded),
            "deflate" => ZlibEncoder::new(bytes, Compression::fast()).read_to_end(&mut coded),
            _ => return compress_to_vec(bytes, CompressionLevel::Fastest),
        }
        .unwrap();
        coded
    }

    fn decoded(status: u16, codings: &str, body: &[u8]) -> Result<Vec<u8>, Fault> {
        let mut response = Response { status, body: body.to_vec(), ..Response::default() };
        decode(&mut response, &codings.split(' ').map(String::from).collect::<Vec<_>>())
            .map(|()| response.body)
    }

    #[test]
    fn each_coding_is_undone_and_a_cut_one_is_malformed() {
        let in_two = |coding| [coded(coding, b"ti"), coded(coding, b"des")].concat();
        for (codings, body) in [
            ("gzip", in_two("gzip")),
            ("x-gzip identity", coded("gzip", b"tides")),
            ("deflate", coded("deflate", b"tides")),
            ("br", BROTLI.to_vec()),
            ("zstd", in_two("zstd")),
            ("br gzip", coded("gzip", BROTLI)),
        ] {
            assert_eq!(decoded(200, codings, &body), Ok(b"tides".to_vec()), "{codings}");
            assert_eq!(decoded(200, codings, b""), Ok(Vec::new()));
            let cut = &body[..body.len() - 1];
            assert!(matches!(decoded(200, codings, cut), Err(Fault::Malformed(_))), "{codings}");
            assert!(matches!(decoded(206, codings, cut), Err(Fault::Unreadable(_))), "{codings}");
        }
    }

    #[test]
    fn the_limit_holds_for_the_decoded_body() {
        for coding in ["gzip", "zstd"] {
            let length =
                |length| decoded(200, coding, &coded(coding, &vec![0; length])).map(|body| body.len());
            assert_eq!(length(MAX_RESPONSE), Ok(MAX_RESPONSE));
            assert_eq!(length(MAX_RESPONSE + 1), Err(Fault::too_long()));
        }
    }
}
