//! A Modbus RTU device with 16 registers, on standard input and output. An option plants one fault:
//! `--swapped` stores a register with its low byte first, `--off-by-one` refuses to read the last register, and
//! `--bad-checksum` leaves the last byte of a long reply out of its CRC.

use std::io::{Read, Result, Write, stdin, stdout};

const UNIT: u8 = 0x11;
const READ: u8 = 3;
const WRITE: u8 = 16;
const ILLEGAL_FUNCTION: u8 = 1;
const ILLEGAL_ADDRESS: u8 = 2;
const FAULTS: [&str; 3] = ["--swapped", "--off-by-one", "--bad-checksum"];

fn crc(bytes: &[u8]) -> [u8; 2] {
    let shift = |crc: u16, _| if crc & 1 == 1 { crc >> 1 ^ 0xa001 } else { crc >> 1 };
    bytes.iter().fold(0xffff, |crc, byte| (0..8).fold(crc ^ u16::from(*byte), shift)).to_le_bytes()
}

/// The next request without its CRC. One whose CRC is wrong, or that is for another unit, is passed over.
fn request(line: &mut impl Read) -> Result<Vec<u8>> {
    loop {
        let mut frame = vec![0; 7];
        line.read_exact(&mut frame)?;
        let end = if frame[1] == WRITE { 7 + usize::from(frame[6]) } else { 6 };
        frame.resize(end + 2, 0);
        line.read_exact(&mut frame[7..])?;
        if frame.split_off(end) == crc(&frame) && frame[0] == UNIT {
            return Ok(frame);
        }
    }
}

/// What follows the function code in the reply, or an exception code.
fn answer(request: &[u8], registers: &mut [u16], fault: &str) -> std::result::Result<Vec<u8>, u8> {
    let [at, count] = [2, 4].map(|at| usize::from(u16::from_be_bytes([request[at], request[at + 1]])));
    match request[1] {
        READ => {
            let readable = &registers[..registers.len() - usize::from(fault == "--off-by-one")];
            let values = readable.get(at..at + count).ok_or(ILLEGAL_ADDRESS)?;
            Ok([2 * count as u8].into_iter().chain(values.iter().flat_map(|own| own.to_be_bytes())).collect())
        }
        WRITE => {
            let word = if fault == "--swapped" { u16::from_le_bytes } else { u16::from_be_bytes };
            let written = registers.get_mut(at..at + count).ok_or(ILLEGAL_ADDRESS)?;
            for (register, bytes) in written.iter_mut().zip(request[7..].chunks_exact(2)) {
                *register = word([bytes[0], bytes[1]]);
            }
            Ok(request[2..6].to_vec())
        }
        _ => Err(ILLEGAL_FUNCTION),
    }
}

fn main() -> Result<()> {
    let fault = std::env::args().nth(1).unwrap_or_default();
    if !fault.is_empty() && !FAULTS.contains(&fault.as_str()) {
        eprintln!("unknown option `{fault}`; there are: {}", FAULTS.join(", "));
        std::process::exit(2);
    }
    let (mut registers, mut line) = ([0; 16], stdin().lock());
    while let Ok(request) = request(&mut line) {
        let mut reply = match answer(&request, &mut registers, &fault) {
            Ok(data) => [&request[..2], &data].concat(),
            Err(code) => vec![UNIT, request[1] | 0x80, code],
        };
        let covered = reply.len() - usize::from(fault == "--bad-checksum" && reply.len() > 16);
        reply.extend(crc(&reply[..covered]));
        stdout().write_all(&reply)?;
        stdout().flush()?;
    }
    Ok(())
}
