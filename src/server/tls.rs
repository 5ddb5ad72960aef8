//! The certificate that the service presents.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use parking_lot::RwLock;
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

pub struct Tls {
    chain_file: PathBuf,
    key_file: PathBuf,
    acceptor: RwLock<TlsAcceptor>,
}

impl Tls {
    pub fn load(chain_file: &Path, key_file: &Path) -> anyhow::Result<Self> {
        let acceptor = RwLock::new(read(chain_file, key_file)?);
        Ok(Self { chain_file: chain_file.into(), key_file: key_file.into(), acceptor })
    }

    /// Takes up a renewed certificate for new connections. On an error the old one stays.
    pub fn reload(&self) -> anyhow::Result<()> {
        *self.acceptor.write() = read(&self.chain_file, &self.key_file)?;
        Ok(())
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.acceptor.read().clone()
    }
}

fn read(chain_file: &Path, key_file: &Path) -> anyhow::Result<TlsAcceptor> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(chain_file)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read --tls-cert {}", chain_file.display()))?;
    ensure!(!chain.is_empty(), "--tls-cert {} holds no PEM certificate", chain_file.display());
    let key = PrivateKeyDer::from_pem_file(key_file).with_context(|| {
        format!("cannot read an unencrypted PEM key from --tls-key {}", key_file.display())
    })?;
    let provider = CryptoProvider::get_default().context("no TLS provider is installed")?;
    let mut config = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("--tls-key is not the key of the first certificate in --tls-cert")?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}
