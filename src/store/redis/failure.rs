//! Why a call got no reply, and whether it may be sent again.

use redis::ServerError;

use super::endpoint::{Address, Endpoint};
use crate::store::StoreError;

#[derive(Clone, Debug)]
pub enum Failure {
    /// The caller is told this.
    Final(StoreError),
    /// The call certainly did not run, and is likely to work in a moment.
    Retry(String),
    /// The call did not run, since its slot belongs to this other node.
    Moved(Address),
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Self::Final(error)
    }
}

impl Failure {
    /// What it means that `node` answered a run with `error`.
    pub fn of(error: &ServerError, node: &Endpoint) -> Self {
        let details = error.details().unwrap_or_default();
        let why = format!("Redis at {node} says {} {details}", error.code());
        match error.code() {
            // A script that failed midway keeps its writes. Its error has the code of the command
            // that failed, and differs only in that Redis appends the script's name.
            _ if details.contains(" script: ") => StoreError::Unknown(why).into(),
            "MOVED" => moved_to(details, node).map_or(Self::Retry(why), Self::Moved),
            "ASK" | "TRYAGAIN" | "READONLY" | "MASTERDOWN" | "NOAUTH" => Self::Retry(why),
            "NOPERM" => StoreError::Refused(format!("{why}: widen this user's ACL")).into(),
            "OOM" | "LOADING" | "BUSY" | "CLUSTERDOWN" | "MISCONF" | "NOREPLICAS" => {
                StoreError::Unavailable(why).into()
            }
            _ => StoreError::Unknown(why).into(),
        }
    }
}

/// Reads the `SLOT HOST:PORT` of a `MOVED` error.
fn moved_to(details: &str, asked: &Endpoint) -> Option<Address> {
    let (host, port) = details.split_once(' ')?.1.rsplit_once(':')?;
    asked.announced(host, port.parse().ok()?)
}
