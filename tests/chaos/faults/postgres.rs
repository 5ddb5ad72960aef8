//! The faults of a Patroni cluster. A fault of a machine strikes both Patroni and PostgreSQL on it.

use rand::RngExt;
use rand::rngs::StdRng;

use super::{Fault, stutter};
use crate::patroni::{MACHINES, Patroni};
use crate::support::*;

pub struct Damage {
    machine: usize,
    fault: Fault,
}

impl Patroni {
    /// After a fault of the primary this returns at the promotion, from which recovery is timed.
    pub(super) async fn inflict(&mut self, fault: Fault, random: &mut StdRng) -> Option<Damage> {
        use Fault::*;
        let primary = self.settle().await;
        let standby = (primary + random.random_range(1..MACHINES)) % MACHINES;
        let number = if matches!(fault, KillReplica | FreezeReplica) { standby } else { primary };
        let machine = &mut self.machines[number];
        match fault {
            KillPrimary | KillReplica => machine.signal(Signal::SIGKILL),
            FreezePrimary | FreezeReplica => machine.signal(Signal::SIGSTOP),
            CutOffPrimary => machine.proxies().for_each(Proxy::black_hole),
            LosePrimaryReplies => machine.for_clients.drop_replies(),
            FailoverWithReplicationCut => {
                machine.for_replication.black_hole();
                sleep_ms(600).await;
                machine.signal(Signal::SIGKILL);
                machine.for_replication.refuse();
            }
            PlannedFailover => self.switch_over(primary).await,
            DropConnections => machine.for_clients.cut(),
            SlowReplication => {
                let proxy = &machine.for_replication;
                stutter(|is_on| if is_on { proxy.black_hole() } else { proxy.heal() }, random)
                    .await;
            }
            _ => panic!("{fault:?} is no fault of PostgreSQL"),
        }
        if deposes(fault) {
            self.promoted(primary).await;
        }
        let is_over = matches!(fault, PlannedFailover | DropConnections | SlowReplication);
        (!is_over).then_some(Damage { machine: number, fault })
    }

    pub(super) async fn repair(&mut self, Damage { machine, fault }: Damage) {
        use Fault::*;
        if deposes(fault) {
            // While the other standby still follows the old primary, that one could commit again.
            // In production Patroni's watchdog resets such a machine.
            self.followed(machine).await;
        }
        let machine = &mut self.machines[machine];
        machine.proxies().for_each(Proxy::heal);
        match fault {
            KillPrimary | KillReplica | FailoverWithReplicationCut => machine.restart(),
            FreezePrimary | FreezeReplica => machine.signal(Signal::SIGCONT),
            _ => {}
        }
    }
}

fn deposes(fault: Fault) -> bool {
    use Fault::*;
    matches!(
        fault,
        KillPrimary | FreezePrimary | CutOffPrimary | FailoverWithReplicationCut | PlannedFailover
    )
}
