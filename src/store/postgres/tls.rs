//! `sslmode` and the certificate parameters, with the meanings that libpq gives them.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Default)]
pub struct Settings {
    pub mode: Option<String>,
    /// A PEM file, or `system`.
    pub authority: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

impl Settings {
    pub fn connector(&self, binds_channel: bool) -> anyhow::Result<(SslMode, MakeRustlsConnect)> {
        let file = self.authority.as_deref().filter(|name| *name != "system");
        let names_system = self.authority.is_some() && file.is_none();
        let mode =
            self.mode.as_deref().unwrap_or(if names_system { "verify-full" } else { "prefer" });
        let ssl_mode = match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => bail!("sslmode must be disable, prefer, require, verify-ca or verify-full"),
        };
        let trusted = match file {
            Some(file) => Some(certificates("sslrootcert", file)?),
            None if mode == "verify-full" => Some(rustls_native_certs::load_native_certs().certs),
            // Anybody can get a certificate from a public authority, so only its name proves anything.
            None if mode == "verify-ca" || names_system => {
                bail!(
                    "sslmode={mode} verifies nothing without a file in sslrootcert: give one, or use verify-full"
                )
            }
            None => None,
        };
        let provider = CryptoProvider::get_default().expect("main installs one");
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().flatten().cloned());
        let verifier = Verifier {
            checks_signature: trusted.is_some() || binds_channel,
            checks_name: mode == "verify-full",
            trusted: trusted.map(|certificates| (certificates, roots)),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(chain), Some(key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .with_context(|| format!("cannot read sslkey {key}"))?;
                let config = builder.with_client_auth_cert(certificates("sslcert", chain)?, key);
                config.context("cannot use sslcert and sslkey")?
            }
            _ => bail!("sslcert and sslkey go together: give both"),
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok((ssl_mode, MakeRustlsConnect::new(config)))
    }
}

fn certificates(parameter: &str, file: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read {parameter} {file}"))?;
    ensure!(!found.is_empty(), "{parameter} {file} has no PEM certificate");
    Ok(found)
}

#[derive(Debug)]
struct Verifier {
    /// None accepts any server.
    trusted: Option<(Vec<CertificateDer<'static>>, RootCertStore)>,
    checks_name: bool,
    /// Where any server is accepted, its certificate may be of a version that rustls cannot read.
    checks_signature: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some((trusted, roots)) = &self.trusted {
            let parsed = ParsedCertificate::try_from(certificate)?;
            // A self-signed certificate is often given as its own authority.
            if !trusted.contains(certificate) {
                let all = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)?;
            }
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.checks_signature {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.checks_signature {
            return Ok(HandshakeSignatureValid::assertion());
        }
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
