//! The readers of responses without a connection, for `cargo fuzz` and for tests.

use sparring_model::action::http::Items;
use sparring_model::wire::http::Response;

use super::framing::{Asked, Fault, Reader};

/// The responses and the parts of streams that `pieces` and the end of their connection give.
pub fn parts<'b>(
    pieces: impl Iterator<Item = &'b [u8]>,
    opens: Option<Items>,
) -> Result<Vec<Response>, Fault> {
    let (mut reader, mut parts, asked) = (Reader::default(), Vec::new(), Asked { is_head: false, opens });
    for mut piece in pieces {
        while let Some(framed) = reader.read(&mut piece, asked)? {
            parts.push(framed);
        }
    }
    parts.extend(reader.finish());
    parts.extend(reader.read(&mut &[][..], asked)?);
    Ok(parts.into_iter().map(|framed| framed.response).collect())
}
