//! `sslmode` and the certificate parameters, with the meanings that libpq gives them.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::version::{TLS12, TLS13};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::parameters::Parameters;

/// As in libpq, a Unix socket never has TLS, whatever the parameters say.
pub fn connector(
    parameters: &Parameters,
    is_socket: bool,
) -> anyhow::Result<(SslMode, MakeRustlsConnect)> {
    let names_system = parameters.get("sslrootcert") == Some("system");
    let default = if names_system { "verify-full" } else { "prefer" };
    let mode = if is_socket { "disable" } else { parameters.get("sslmode").unwrap_or(default) };
    let ssl_mode = match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        _ => SslMode::Require,
    };
    ensure!(
        is_socket
            || ssl_mode == SslMode::Require
            || parameters.get("sslnegotiation") != Some("direct"),
        "sslnegotiation=direct needs an sslmode of require or above"
    );
    let trusted = authorities(parameters, mode)?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().flatten().cloned());
    let provider = CryptoProvider::get_default().expect("main installs one");
    let verifier = Verifier {
        checks_signature: trusted.is_some() || parameters.get("channel_binding") == Some("require"),
        checks_name: mode == "verify-full",
        trusted: trusted.map(|certificates| (certificates, roots)),
        algorithms: provider.signature_verification_algorithms,
    };
    let versions = [
        (parameters.get("ssl_min_protocol_version") != Some("TLSv1.3")).then_some(&TLS12),
        (parameters.get("ssl_max_protocol_version") != Some("TLSv1.2")).then_some(&TLS13),
    ];
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&Vec::from_iter(versions.into_iter().flatten()))
        .context("ssl_min_protocol_version is above ssl_max_protocol_version")?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match own_certificate(parameters, mode)? {
        None => builder.with_no_client_auth(),
        Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(|error| {
            anyhow!("cannot use sslcert and sslkey ({error}): {}", advice(&error))
        })?,
    };
    config.alpn_protocols = vec![b"postgresql".into()];
    config.enable_sni = parameters.get("sslsni") != Some("0");
    Ok((ssl_mode, MakeRustlsConnect::new(config)))
}

/// What to do about an error of TLS. rustls refuses some certificates that libpq accepts.
pub fn advice(error: &Error) -> &'static str {
    use CertificateError::{NotValidForName, NotValidForNameContext, Other, UnknownIssuer};
    let Error::InvalidCertificate(fault) = error else {
        return "check that both sides allow TLS 1.2 or 1.3, and that sslcert goes with sslkey \
                and is one that the server trusts";
    };
    match fault {
        UnknownIssuer => "name the authority that signed the certificate in sslrootcert",
        NotValidForName | NotValidForNameContext { .. } => {
            "the certificate needs this host in its subjectAltName, since its common name does \
             not count. Issue it again, or use sslmode=verify-ca"
        }
        _ if is_out_of_date(error) => "renew the certificate, or correct this machine's clock",
        Other(cause) if format!("{cause:?}").contains("UnsupportedCertVersion") => {
            "the certificate is of X.509 version 1. Issue it again with a subjectAltName, which \
             makes it version 3"
        }
        Other(cause) if format!("{cause:?}").contains("CaUsedAsEndEntity") => {
            "the certificate is marked as an authority. Name that very certificate in \
             sslrootcert, or issue it again with CA:FALSE"
        }
        _ => {
            "the certificate must be of X.509 version 3, with an ECDSA, Ed25519 or RSA key of at \
             least 2048 bits, and be signed by sslrootcert without SHA-1"
        }
    }
}

type Certificates = Vec<CertificateDer<'static>>;

/// Whose signature the server's certificate needs. None accepts any server.
fn authorities(parameters: &Parameters, mode: &str) -> anyhow::Result<Option<Certificates>> {
    let named = parameters.get("sslrootcert");
    if mode == "disable" || (matches!(mode, "allow" | "prefer") && named.is_none()) {
        return Ok(None);
    }
    let file = parameters.file("sslrootcert", ".postgresql/root.crt");
    match file.filter(|_| named != Some("system")) {
        Some(file) => {
            if let Some(list) = parameters.file("sslcrl", ".postgresql/root.crl") {
                bail!("revocation lists are not supported, and {} is one", list.display());
            }
            certificates("sslrootcert", &file).map(Some)
        }
        None if mode == "verify-full" => Ok(Some(rustls_native_certs::load_native_certs().certs)),
        // Anybody can get a certificate from a public authority, so only its name proves anything.
        None if mode == "verify-ca" || named.is_some() => bail!(
            "sslmode={mode} verifies nothing without a file in sslrootcert: give one, or use verify-full"
        ),
        None => Ok(None),
    }
}

fn own_certificate(
    parameters: &Parameters,
    mode: &str,
) -> anyhow::Result<Option<(Certificates, PrivateKeyDer<'static>)>> {
    if mode == "disable" || parameters.get("sslcertmode") == Some("disable") {
        return Ok(None);
    }
    let chain = parameters.file("sslcert", ".postgresql/postgresql.crt");
    match (chain, parameters.file("sslkey", ".postgresql/postgresql.key")) {
        (Some(chain), Some(key)) => {
            let key = PrivateKeyDer::from_pem_file(&key).with_context(|| {
                format!(
                    "cannot read sslkey {}, which must be PEM with no passphrase",
                    key.display()
                )
            })?;
            Ok(Some((certificates("sslcert", &chain)?, key)))
        }
        (None, _) if parameters.get("sslkey").is_none() => Ok(None),
        _ => bail!("sslcert and sslkey go together: give both"),
    }
}

fn certificates(parameter: &str, file: &Path) -> anyhow::Result<Certificates> {
    let found: Vec<_> = CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read {parameter} {}", file.display()))?;
    ensure!(!found.is_empty(), "{parameter} {} has no PEM certificate", file.display());
    Ok(found)
}

fn is_out_of_date(error: &Error) -> bool {
    use CertificateError::{Expired, ExpiredContext, NotValidYet, NotValidYetContext};
    matches!(
        error,
        Error::InvalidCertificate(
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. }
        )
    )
}

#[derive(Debug)]
struct Verifier {
    /// None accepts any server.
    trusted: Option<(Certificates, RootCertStore)>,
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
            let all = self.algorithms.all;
            match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)
            {
                // A self-signed certificate is often given as its own authority. Its dates still count.
                Err(error) if trusted.contains(certificate) && !is_out_of_date(&error) => {}
                outcome => outcome?,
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
