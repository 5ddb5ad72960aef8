//! A private certificate authority, and a certificate from it, by default for the loopback address.

use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::support::Port;

pub struct Authority(TempDir);

impl Authority {
    pub fn create() -> Self {
        Self::for_host("127.0.0.1")
    }

    pub fn for_host(host: &str) -> Self {
        let mut root = CertificateParams::default();
        root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        root.distinguished_name.push(DnType::CommonName, "Test authority");
        let root = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let server = CertificateParams::new([host.to_owned()]).unwrap();
        let server = server.signed_by(&key, &root).unwrap();
        let folder = TempDir::new().unwrap();
        let files = [("ca", root.pem()), ("cert", server.pem()), ("key", key.serialize_pem())];
        for (name, pem) in files {
            std::fs::write(folder.path().join(name), pem).unwrap();
        }
        Self(folder)
    }

    pub fn certificate(&self) -> PathBuf {
        self.0.path().join("ca")
    }

    /// The certificate that it issued, and its key. Clients may use them too.
    pub fn issued(&self) -> (PathBuf, PathBuf) {
        (self.0.path().join("cert"), self.0.path().join("key"))
    }

    pub(super) fn redis_config(&self, port: &Port) -> String {
        let (folder, port) = (self.0.path().display(), port.number());
        format!(
            "tls-port {port}
            tls-ca-cert-file \"{folder}/ca\"
            tls-cert-file \"{folder}/cert\"
            tls-key-file \"{folder}/key\"
            tls-auth-clients no
            tls-replication yes
            tls-cluster yes"
        )
    }
}
