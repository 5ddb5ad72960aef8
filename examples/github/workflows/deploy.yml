# Deploys each push to main: one at a time, and never an older run after a newer one.
#
# For a hotfix during a freeze, or a rollback, start it by hand. That run has the highest number, so no run that was
# waiting, and no re-run of an older one, can undo it. Keep all three in this one file: each file counts its own runs.
name: Deploy
on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      version:
        description: The commit or tag to roll back to. Leave it empty for the head of main
      hotfix:
        description: Pass a freeze
        type: boolean

permissions:
  contents: read
  id-token: write

jobs:
  deploy:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The ID token names the environment, and only `hotfix` may pass a freeze. Give that one required reviewers.
    environment: ${{ inputs.hotfix && 'hotfix' || 'production' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/checkout@v5
        with:
          ref: ${{ inputs.version || github.sha }}
          path: release

      - uses: ./.github/actions/lockstock
        with:
          url: ${{ vars.LOCKSTOCK_URL }}
          name: prod:${{ github.repository }}:deploy
          sequence: ${{ github.run_number }}
          override-freeze: ${{ inputs.hotfix }}
          note: ${{ inputs.version || github.sha }}
          run: cd release && ./deploy.sh
