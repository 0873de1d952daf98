//! The options of single transports, which `test` and `simulate` share.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How TLS, a WebSocket, a serial port and UDP are used.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[cfg_attr(feature = "cli", command(next_help_heading = "Its transport"))]
#[non_exhaustive]
pub struct TransportOptions {
    /// TLS: trust the roots in this PEM file [default: those of this machine]
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    pub ca: Option<PathBuf>,
    /// TLS: present the certificate in this PEM file
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    pub cert: Option<PathBuf>,
    /// TLS: the private key of --cert [default: in the same file]
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE"))]
    pub key: Option<PathBuf>,
    /// TLS: the name that the server is asked for and must prove [default: the address's host]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub server_name: Option<String>,
    /// TLS: accept any certificate of a server
    #[cfg_attr(feature = "cli", arg(long))]
    pub insecure: bool,
    /// TLS: with --listen, demand a certificate that --ca has signed
    #[cfg_attr(feature = "cli", arg(long))]
    pub verify_client: bool,
    /// WebSocket: offer this subprotocol [default: mqtt for a model of MQTT, else none]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    pub ws_protocol: Vec<String>,
    /// WebSocket: add this header to the handshake
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME: VALUE"))]
    pub ws_header: Vec<String>,
    /// WebSocket: how actions lie in messages [default: stream for frames, else text]
    #[cfg_attr(feature = "cli", arg(long, value_enum, ignore_case = true, value_name = "HOW"))]
    pub ws_framing: Option<WsFraming>,
    /// Serial: the speed [default: 115200]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub baud: Option<u32>,
    /// Serial: the parity bit [default: none]
    #[cfg_attr(feature = "cli", arg(long, value_enum, ignore_case = true))]
    pub parity: Option<Parity>,
    /// Serial: 5 to 8 [default: 8]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub data_bits: Option<u8>,
    /// Serial: 1 or 2 [default: 1]
    #[cfg_attr(feature = "cli", arg(long, value_name = "N"))]
    pub stop_bits: Option<u8>,
    /// UDP: send to the port that has answered last, as in TFTP, until the channel is opened again
    #[cfg_attr(feature = "cli", arg(long))]
    pub udp_follow: bool,
}

/// How actions lie in the messages of a WebSocket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum WsFraming {
    /// One in each text message, without its line end
    Text,
    /// One in each binary message
    Binary,
    /// In binary messages, which may end anywhere
    Stream,
}

/// The parity bit of a serial line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Parity {
    /// No such bit
    #[cfg_attr(feature = "cli", value(alias = "n"))]
    None,
    /// It makes the number of ones even
    #[cfg_attr(feature = "cli", value(alias = "e"))]
    Even,
    /// It makes the number of ones odd
    #[cfg_attr(feature = "cli", value(alias = "o"))]
    Odd,
}
