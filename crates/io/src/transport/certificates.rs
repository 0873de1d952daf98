//! TLS inside another transport: whom this side trusts, and who it says that it is.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, Resumption, WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore,
    ServerConfig, ServerConnection, SignatureScheme,
};

use super::layered::Layered;
use super::{Nature, Transport};
use crate::problem::{Problem, Result};
use crate::stream::layer::Layer;
use crate::stream::tls::{Admission, Tls};

/// The files are in PEM.
pub struct Certificates<'a> {
    /// In the place of the system's roots.
    pub roots: Option<&'a Path>,
    pub own: Option<&'a Path>,
    /// Unless it is in the file of `own`.
    pub key: Option<&'a Path>,
    pub server_name: Option<&'a str>,
    pub verifies_server: bool,
    pub verifies_client: bool,
}

/// Named in each call, since a program that uses Sparring as a library may link a second one.
#[allow(deprecated, reason = "it lacks post-quantum key exchange, but builds with a C compiler alone")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn bad_file(path: &Path, what: &str, cause: impl Display) -> Problem {
    Problem::usage(format!("cannot read {what} from {}: {cause}", path.display()))
}

fn cannot_set_up(cause: impl Display) -> Problem {
    Problem::usage(format!("cannot set up TLS: {cause}"))
}

fn read_chain(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(chain) if chain.is_empty() => Err(bad_file(path, "a certificate", "it holds none in PEM")),
        chain => chain.map_err(|cause| bad_file(path, "a certificate", cause)),
    }
}

impl Certificates<'_> {
    fn trusted(&self) -> Result<(Arc<RootCertStore>, Vec<CertificateDer<'static>>)> {
        let roots =
            self.roots.map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), read_chain)?;
        let mut store = RootCertStore::empty();
        match (store.add_parsable_certificates(roots.iter().cloned()), self.roots) {
            ((0, _), Some(path)) => Err(bad_file(path, "a certificate", "none in it is well formed")),
            ((0, _), None) => {
                Err(Problem::unreachable("this machine has no trusted roots to verify a certificate by")
                    .help("pass --ca FILE"))
            }
            _ => Ok((store.into(), roots)),
        }
    }

    fn identity(&self) -> Result<Option<Arc<CertifiedKey>>> {
        let Some(own) = self.own else { return Ok(None) };
        let (chain, path) = (read_chain(own)?, self.key.unwrap_or(own));
        let key = PrivateKeyDer::from_pem_file(path).map_err(|cause| {
            bad_file(path, "a private key", cause).help("--key FILE takes one in PEM, with no passphrase")
        })?;
        let key =
            ring::sign::any_supported_type(&key).map_err(|cause| bad_file(path, "a private key", cause))?;
        let identity = CertifiedKey::new(chain, key);
        // Whether the certificate is any good is for the other side to say.
        if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
            return Err(Problem::usage(format!("{} is not the key of {}", path.display(), own.display())));
        }
        Ok(Some(identity.into()))
    }

    /// `address` is `HOST:PORT`, or a port of `localhost`.
    pub fn client(&self, outer: Box<dyn Transport>, address: &str) -> Result<Box<dyn Transport>> {
        let host = address.rsplit_once(':').map(|(host, _)| host.trim_matches(['[', ']']));
        let name = self.server_name.or(host.filter(|host| !host.is_empty())).unwrap_or("localhost");
        let name = ServerName::try_from(name.to_owned())
            .map_err(|_| Problem::usage(format!("`{name}` is not the name of a server")))?;
        let verifier = match self.verifies_server {
            true => {
                let (store, roots) = self.trusted()?;
                Verifier(Some((
                    WebPkiServerVerifier::builder_with_provider(store, provider())
                        .build()
                        .map_err(cannot_set_up)?,
                    roots,
                )))
            }
            false => Verifier(None),
        };
        let admission = Arc::<Admission>::default();
        let mut config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(cannot_set_up)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_cert_resolver(Arc::new(Presenter(self.identity()?, admission.clone())));
        // Each run meets the server as a stranger.
        config.resumption = Resumption::disabled();
        let (config, place) = (Arc::new(config), address.to_owned());
        let layer = move || {
            let connection = ClientConnection::new(config.clone(), name.clone()).map_err(cannot_set_up)?;
            Ok(Box::new(Tls::new(connection.into(), &place, admission.clone())) as Box<dyn Layer>)
        };
        Ok(Box::new(Layered { outer, nature: Nature::default(), layer }))
    }

    pub fn server(&self, outer: Box<dyn Transport>, place: &str) -> Result<Box<dyn Transport>> {
        let identity = self.identity()?.ok_or_else(|| {
            Problem::usage("listening with TLS needs a certificate").help("pass --cert FILE and --key FILE")
        })?;
        let verifier = match self.verifies_client {
            true => WebPkiClientVerifier::builder_with_provider(self.trusted()?.0, provider())
                .build()
                .map_err(cannot_set_up)?,
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(cannot_set_up)?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
        let (config, place) = (Arc::new(config), place.to_owned());
        let layer = move || {
            let connection = ServerConnection::new(config.clone()).map_err(cannot_set_up)?;
            Ok(Box::new(Tls::new(connection.into(), &place, Arc::default())) as Box<dyn Layer>)
        };
        Ok(Box::new(Layered { outer, nature: Nature::default(), layer }))
    }
}

/// Gives the client's certificate, and notes that the server has asked for one.
#[derive(Debug)]
struct Presenter(Option<Arc<CertifiedKey>>, Arc<Admission>);

impl ResolvesClientCert for Presenter {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.1.is_checked.store(true, Relaxed);
        self.0.clone()
    }

    fn has_certs(&self) -> bool {
        self.0.is_some()
    }
}

/// The usual verifier with its roots, or `None` to accept any server.
#[derive(Debug)]
struct Verifier(Option<(Arc<WebPkiServerVerifier>, Vec<CertificateDer<'static>>)>);

impl ServerCertVerifier for Verifier {
    /// A server may present a trusted root itself, as made by `openssl req -x509`.
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some((usual, roots)) = &self.0 else { return Ok(ServerCertVerified::assertion()) };
        match usual.verify_server_cert(own, chain, name, ocsp, now) {
            // Its dates have been checked by then.
            Err(error) if format!("{error:?}").contains("CaUsedAsEndEntity") => match roots.contains(own) {
                true => verify_server_name(&ParsedCertificate::try_from(own)?, name),
                false => Err(rustls::CertificateError::UnknownIssuer.into()),
            }
            .map(|()| ServerCertVerified::assertion()),
            verified => verified,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let verified =
            self.0.as_ref().map(|(usual, _)| usual.verify_tls12_signature(message, own, signature));
        verified.unwrap_or(Ok(HandshakeSignatureValid::assertion()))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let verified =
            self.0.as_ref().map(|(usual, _)| usual.verify_tls13_signature(message, own, signature));
        verified.unwrap_or(Ok(HandshakeSignatureValid::assertion()))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}
