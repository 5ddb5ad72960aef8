name: Lockstock
description: Runs a command while it holds a lock. It needs a Linux or macOS runner, and nothing installed.

inputs:
  url:
    description: The service's address
    required: true
  name:
    description: The lock. Put the repository in it, since each repository numbers its runs by itself
    required: true
  run:
    description: The bash commands to guard. They are stopped before the lock is freed, and if it is lost
    required: true
  audience:
    description: "The audience of the job's ID token, which needs `permissions: id-token: write`"
    default: lockstock
  api-key:
    description: A stored key, for a service that does not trust GitHub's ID tokens
    default: ""
  sequence:
    description: A rising number, such as github.run_number. The step fails if a higher one waits or was granted
    default: ""
  override-freeze:
    description: true to take the lock despite a freeze. The key needs may_override
    default: ""
  priority:
    description: From -100 to 100. Higher waits ahead of lower
    default: ""
  note:
    description: A remark for the event of the grant, such as the version that is deployed
    default: ""
  wait-seconds:
    description: How long to wait for the lock
    default: "1800"
  ttl:
    description: The lease, which is renewed. The command survives an outage of about three quarters of it
    default: 2m
  history:
    description: How long the lock's events are kept
    default: 90d

outputs:
  fence:
    description: A number greater than that of every earlier grant of this lock. The command has it as LOCKSTOCK_FENCE

runs:
  using: node24
  main: main.mjs
