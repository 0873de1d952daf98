//! The options that give addresses, each for all channels or as `CHANNEL=ADDRESS`.

use sparring_io::{Problem, Result};
use sparring_model::{Alphabet, Diagnostic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    Tcp,
    Udp,
    Unix,
    Serial,
    Tls,
    Ws,
    Listen,
    Http,
}

impl Way {
    pub fn option(self) -> String {
        format!("--{self:?}").to_lowercase()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    pub way: Way,
    pub text: &'a str,
}

/// Every value of the `options`, which come in the order of [`Way`].
pub fn wired(options: [&[String]; 7]) -> Vec<Address<'_>> {
    let ways = [Way::Tcp, Way::Udp, Way::Unix, Way::Serial, Way::Tls, Way::Ws, Way::Listen];
    let values = ways.into_iter().zip(options);
    values.flat_map(|(way, texts)| texts.iter().map(move |text| Address { way, text })).collect()
}

/// The address of each channel: its own, or else the one entry that names no channel.
pub fn by_channel<'a>(entries: &[Address<'a>], alphabet: &Alphabet) -> Result<Vec<Address<'a>>> {
    let channels = alphabet.channels();
    let (mut own, mut general) = (vec![None::<Address>; channels.len()], None::<Address>);
    for &Address { way, text } in entries {
        let named =
            text.split_once('=').map(|(name, text)| (name, alphabet.channel_named(name.trim()), text));
        let (slot, text, whom) = match named {
            Some((name, Some(channel), text)) => (&mut own[channel], text.trim(), format!("channel {name}")),
            // A path or a query may hold that sign too.
            Some((name, None, _)) if !name.contains(['/', ':']) => {
                let error =
                    Diagnostic::error(format!("{} {name}=…: the model has no such channel", way.option()));
                return Err(error.help(format!("it has {}", channels.join(", "))).into());
            }
            _ => (&mut general, text, "all channels".to_owned()),
        };
        if let Some(first) = slot.replace(Address { way, text }) {
            let message = match first.way == way {
                true => format!("{} is given twice for {whom}", way.option()),
                false => format!("both {} and {} are given for {whom}", first.way.option(), way.option()),
            };
            return Err(
                Problem::usage(message).help("write CHANNEL=ADDRESS for all but one, with each channel once")
            );
        }
    }
    let address = |(own, channel): (Option<Address<'a>>, &String)| {
        own.or(general).ok_or_else(|| {
            let option = entries.first().map_or(Way::Tcp, |first| first.way).option();
            Problem::usage(format!("{option} gives no address for channel {channel}"))
                .help(format!("add {option} {channel}=ADDRESS, or one address for all the others"))
        })
    };
    own.into_iter().zip(channels).map(address).collect()
}
